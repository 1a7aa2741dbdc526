"""What a file's event times show: their span, pace and direction, and the holes in them."""

import numpy as np

from stream_iforest.pages import count, duration
from stream_iforest.pages.charts import moment
from stream_iforest.records import Floats

# A hole is this share of the span, so that a chart can show it, and this many usual steps.
_SHARE, _STEPS = 1 / 200, 30


class EventTimes:
    def __init__(self) -> None:
        self.timed, self.earliest, self.latest = 0, np.inf, -np.inf
        self._paces: list[float] = []  # the usual seconds between events, in some batches
        self._last, self._longest = np.empty(0), np.empty((0, 2))
        self._rises = self._falls = 0
        self._risen = 0.0  # seconds

    def add(self, times: Floats) -> None:
        times = times[np.isfinite(times)]
        self.timed += len(times)
        self.earliest = times.min(initial=self.earliest)
        self.latest = times.max(initial=self.latest)
        if len(times) > 100 and len(self._paces) < 1000:  # percentiles, as some clocks are wrong
            self._paces.append(np.ptp(np.percentile(times, [5, 95])) / (0.9 * len(times)))
        times = np.concatenate([self._last, times])
        self._last = times[-3:].copy()
        if len(times) > 3:  # a running median of three leaves out a single wrong time
            low, high = np.minimum(times[:-2], times[1:-1]), np.maximum(times[:-2], times[1:-1])
            self._follow(np.clip(times[2:], low, high))

    def _follow(self, times: Floats) -> None:
        """Keep the longest steps forward behind which time does not fall back."""
        steps = np.diff(times)
        self._rises += int(np.count_nonzero(steps > 0))
        self._falls += int(np.count_nonzero(steps < 0))
        self._risen += steps[steps > 0].sum()
        at = np.flatnonzero(steps > _SHARE * self._risen)
        if len(at):
            at = at[np.minimum.accumulate(times[::-1])[::-1][at + 1] > times[at] + steps[at] / 2]
        kept = self._longest[self._longest.mean(axis=1) < times[1:].min()]
        spans = np.vstack([kept, np.column_stack([times[at], times[at + 1]])])
        self._longest = spans[spans[:, 1] - spans[:, 0] > _SHARE * self._risen]

    @property
    def holes(self) -> Floats:
        """A row `(start, end)` for each long stretch without events, in order."""
        lengths = self._longest[:, 1] - self._longest[:, 0]
        others = self._rises - len(lengths)
        usual = (self._risen - lengths.sum()) / others if others > len(lengths) else np.inf
        return self._longest[lengths > _STEPS * usual]

    @property
    def per_day(self) -> float | None:
        pace = float(np.median(self._paces)) if self._paces else 0
        return 86_400 / pace if pace else None

    @property
    def span(self) -> str:
        return f"{moment(self.earliest)} to {moment(self.latest)} UTC"

    def warnings(self) -> list[str]:
        found = []
        if self._falls > 1 + 4 * self._rises:
            found.append(
                "the file is sorted newest first, so rollups and the daily budget cannot follow its"
                " time: sort it oldest first"
            )
        if holes := self.holes.tolist():
            start, end = max(holes, key=lambda hole: hole[1] - hole[0])
            rest = f", nor in {count(len(holes) - 1, 'other gap')}" if holes[1:] else ""
            span = f"from {moment(start)} to {moment(end)} UTC"
            found.append(f"there are no events for {duration(end - start)}, {span}{rest}")
        return found
