"""Watches the events for fields that nothing has been decided about.

The first events are all sampled. After that one event is looked at for each review, and an
unknown path or a changed type in it starts a new sample. Samples that add nothing come ever more
seldom.
"""

import logging
from functools import cached_property
from typing import Any

from msgspec import Struct, field

from stream_iforest.features.fields.inference import MOST_FIELDS, Field, infer, is_wanted, table
from stream_iforest.features.fields.sample import Sample, SampledEvents
from stream_iforest.paths import leaves
from stream_iforest.records import Events, Floats
from stream_iforest.settings import Settings

log = logging.getLogger(__name__)

SURVEY_SIZE = 1000
_FIRST_PAUSE = 2000  # events
_LONGEST_PAUSE = 1_000_000


def survey_size(settings: Settings) -> int:
    """How many events the warm-up lasts, and later decisions rest on."""
    return 256 if settings.series else SURVEY_SIZE


class Survey(Struct, dict=True):
    fields: dict[str, Field] = field(default_factory=dict)
    sample: Sample | None = field(default_factory=Sample)
    pause: int = _FIRST_PAUSE
    resume_at: int = 0

    def watch(self, events: Events, rows: range, now: Floats) -> None:
        if self.sample is not None:
            self.sample.add(events, rows[: SURVEY_SIZE - len(self.sample)], now)

    def glance(self, events: Events, row: int, ordinal: int, settings: Settings) -> None:
        if self.sample is None and ordinal >= self.resume_at and len(self.fields) < 2 * MOST_FIELDS:
            values = leaves(events.originals([row])[0])
            numbers = self._numbers
            if any(
                self._is_news(path, value, settings)
                for path, value in values.items()
                if type(value) is str or path not in numbers
            ):
                self.sample = Sample()

    @cached_property
    def _numbers(self) -> set[str]:
        return {path for path, known in self.fields.items() if known.role in ("number", "counter")}

    def _is_news(self, path: str, value: Any, settings: Settings) -> bool:
        known = self.fields.get(path)
        if known is None:
            return value not in (None, "") and is_wanted(path, settings)
        if known.role == "category":
            return type(value) in (int, float) and known.why.endswith("text that repeats")
        return bool(known.role) and isinstance(value, str) and value[:1].isalpha()

    def reconsider(self) -> None:
        """Forget which fields were left out."""
        self.fields = {path: known for path, known in self.fields.items() if known.role}
        self.resume_at = 0

    def conclude(self, ordinal: int, settings: Settings) -> tuple[list[Field], SampledEvents]:
        """The new decisions, and the events that they rest on."""
        assert self.sample is not None
        sample, self.sample = SampledEvents(self.sample), None
        found = infer(sample, settings, self.fields)
        if found:
            log.info("%s:\n%s", "new fields" if self.fields else "fields", table(found))
        self.fields |= {new.path: new for new in found}
        self.__dict__.clear()
        self.pause = (
            _FIRST_PAUSE if any(new.role for new in found) else min(2 * self.pause, _LONGEST_PAUSE)
        )
        self.resume_at = ordinal + self.pause
        return found, sample
