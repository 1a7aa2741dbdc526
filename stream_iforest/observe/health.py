"""Ready and alive, judged by a clock that runs on even when the service's loop does not."""

import time

SILENCE_SECONDS = 10


class Health:
    def __init__(self, stalled_after: float) -> None:
        self._stalled_after = stalled_after
        self.report("starting", 0)

    def report(self, trouble: str | None, stalled_seconds: float) -> None:
        self._last = time.monotonic(), trouble, stalled_seconds

    def why_not_ready(self) -> str | None:
        reported_at, trouble, _ = self._last
        silent = time.monotonic() - reported_at > SILENCE_SECONDS
        return "the service is not responding" if silent else trouble

    def why_not_alive(self) -> str | None:
        reported_at, _, stalled_seconds = self._last
        stalled = stalled_seconds + time.monotonic() - reported_at
        if stalled > self._stalled_after:
            return f"no progress for {stalled:.0f} s: {self.why_not_ready() or 'busy'}"
        return None

    def is_ready(self) -> bool:
        return self.why_not_ready() is None
