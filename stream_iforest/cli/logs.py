"""Logging for the commands: readable at a terminal, one JSON object a line elsewhere."""

import json
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

# Which of several detectors a task works for. Its tasks and threads inherit that.
DETECTOR: ContextVar[str | None] = ContextVar("detector", default=None)
_MOST_RECORDED = 200
_KERNELS = "stream_iforest.kernel"


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "logger": record.name}
        if detector := DETECTOR.get():
            entry["detector"] = detector
        return json.dumps(entry | {"message": super().format(record)})


class PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """The line with control characters escaped, since field names come from events."""
        from stream_iforest.pages import printable

        text = super().format(record)
        if detector := DETECTOR.get():
            text = text.replace(record.message, f"{detector}: {record.message}", 1)
        if record.levelno >= logging.WARNING and not self.usesTime():
            text = f"{record.levelname}: {text}"
        return "\n".join(printable(line, 2000) for line in text.split("\n"))


def start_logging(*, service: bool = False) -> None:
    """Log to standard error: as JSON for a service with no terminal, else as text."""
    from stream_iforest.jit_warm_up import IS_WARMING_UP

    handler = logging.StreamHandler()
    handler.addFilter(lambda record: record.name.startswith(_KERNELS) or not IS_WARMING_UP.get())
    if service and not sys.stderr.isatty():
        handler.setFormatter(JsonFormatter())
    elif service:
        handler.setFormatter(PlainFormatter("%(asctime)s %(levelname)s %(message)s", "%X"))
    else:
        handler.setFormatter(PlainFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("stream_iforest").setLevel(logging.INFO)


class _Recorder(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        message = re.sub(r"^partition \d+: ", "", record.getMessage())
        is_new = message not in self.messages and len(self.messages) < _MOST_RECORDED
        if is_new and not record.name.startswith(_KERNELS):
            self.messages.append(message)


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Yields a list that gains each warning on the input or the settings, once, for a report."""
    logger, recorder = logging.getLogger("stream_iforest"), _Recorder()
    logger.addHandler(recorder)
    try:
        yield recorder.messages
    finally:
        logger.removeHandler(recorder)
