"""Decides which scored rows are learned. It reads their rarities, and never their alerts.

1. An ordinary row goes to the reservoir. So does one just past the threshold, or the tails of
   healthy data would be cut off.
2. A row that is far out is held. So are all rows while the stream has shifted, which is when far
   more of them are unusual than their rarity promises. A rare row that keeps recurring counts as
   far out.
3. When the disturbance ends, the held rows are dropped, unless it was a mild one, or such
   disturbances have become a habit of the stream.
4. Held rows that have waited for `alerts.new_normal_after` are learned. Those of a mild shift wait
   a quarter of that, so that drift is followed, while a fault that builds up meets the old model.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct, field

from stream_iforest.clock import FEWEST_LASTING, Moment, is_quiet
from stream_iforest.frame import Column, Records
from stream_iforest.learning.recurrence import Recurrence
from stream_iforest.learning.reservoir import LABEL, Reservoir, Rows
from stream_iforest.records import Flags, Floats, Floats32
from stream_iforest.scorers.scale import Scale

UNUSUAL = 2.0  # the rarity of one healthy event in a hundred
NEAR = 1.0  # decades past the threshold within which nine healthy flagged events in ten lie
_SHIFTED_SHARE, _FEWEST_SHIFTED = 0.1, 8  # of the rows since the last checkpoint that are UNUSUAL
_MILD_SHARE = 0.02  # of the held rows, at most, are far out
_MILD_WAIT = 0.25
_FIRST_PART = 0.25  # rows from this part of the wait go first; later ones may be a second fault
_RELAPSES, _HABIT_SHARE = 12, 0.02  # so many disturbances that fill this much of their time
# Rare rows get up to this many decades more weight. A rare kind of event that dropped out of the
# reservoir would be far out from then on, and so could not come back.
_RARE_WEIGHT = 0.8


class Pending(Struct, array_like=True, gc=False):
    """A run of scored events that waits for the next checkpoint."""

    values: Floats
    surprise: Floats32
    rarity: Floats
    elapsed: Floats
    progress: Floats


class Admitted(NamedTuple):
    labels: Records  # of the rows that were learned
    sampled: int  # how many of them the reservoir took
    habit: bool  # far rows were learned, so the model is stale


class Admission(Struct):
    reservoir: Reservoir
    held: Reservoir
    columns: list[Column] = field(default_factory=list)  # of the rows in both
    pending: list[Pending] = field(default_factory=list)
    age: float = 0.0  # the log weight of a row that comes now
    # The first ordinal of each of the last disturbances, and the events that it counts for.
    relapses: list[tuple[int, float]] = field(default_factory=list)
    shifted: bool = False
    disturbed: Moment = Moment(0, math.nan, 0.0)  # at the last row that was held
    recurrence: Recurrence = field(default_factory=Recurrence)

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(Reservoir.empty(size), Reservoir.empty(size))

    def take_pending(self, stop: int, half_life: float, rng: np.random.Generator) -> Rows:
        """The rows since the last checkpoint. The ordinal after the last of them is `stop`."""
        runs, self.pending = self.pending, []
        values = runs[0].values if len(runs) == 1 else np.concatenate([run.values for run in runs])
        rows = self.labelled(values, stop, half_life, rng)
        for name in "surprise", "rarity", "elapsed", "progress":
            rows.labels[name] = np.concatenate([getattr(run, name) for run in runs])
        return rows

    def labelled(
        self, values: Floats, stop: int, half_life: float, rng: np.random.Generator
    ) -> Rows:
        """The next rows, with their priorities. `half_life` is in events."""
        labels, steps = np.zeros(len(values), LABEL), np.arange(1, len(values) + 1)
        ages = self.age + steps * (math.log(2) / half_life)
        labels["priority"] = ages - np.log(rng.standard_exponential(len(values)) + 1e-300)
        labels["ordinal"], self.age = stop - len(values) - 1 + steps, float(ages[-1])
        return Rows(values, labels)

    def triage(self, rows: Rows, threshold: float, moment: Moment, scale: Scale) -> Admitted:
        """Learn or hold the latest rows: rules 1 to 3. `scale` is the model's."""
        rarity = rows.labels["rarity"]
        unusual = np.count_nonzero(rarity > min(UNUSUAL, threshold + NEAR))
        self.shifted = bool(unusual >= max(_FEWEST_SHIFTED, _SHIFTED_SHARE * len(rarity)))
        if not self.shifted:
            rarity[self.recurrence.follow(rows.labels, threshold)] = np.inf
        waiting = _is_far(rows, threshold) | self.shifted
        rows.labels["priority"] += (
            np.clip(rarity - UNUSUAL, 0, _RARE_WEIGHT) * math.log(10) * ~waiting
        )
        labels, sampled = rows.labels.compress(~waiting), self.reservoir.offer(rows, ~waiting)
        if not self.shifted and len(self.held):
            # The shift is over, and only far rows go on waiting.
            mild = self._is_mild(threshold)
            released = self.held.remove(~_is_far(self.held, threshold))
            if mild:
                labels = np.concatenate([labels, released.labels])
                sampled += self.reservoir.offer(released)
        habit = False
        if len(self.held) or waiting.any():
            for ended in self._hold(rows.where(waiting), threshold, moment):
                if self._is_habit(ended, threshold, scale):
                    ended.labels["priority"] += _RARE_WEIGHT * math.log(10)
                    habit |= self.reservoir.offer(self._without_residuals(ended)) > 0
        return Admitted(labels, sampled, habit)

    def accept_lasting(self, threshold: float, moment: Moment) -> Rows | None:
        """Learn the oldest held rows if they have waited long enough: rule 4. Returns them."""
        if len(self.held) < FEWEST_LASTING:
            return None
        ages = moment.progress - self.held.labels["progress"]
        if self._is_mild(threshold):
            waited = ages.max()
            wait = _MILD_WAIT * min(1.0, moment.progress - waited)  # less in a young stream
        else:
            waited, wait = ages[_is_far(self.held, threshold)].max(), 1.0
        oldest = ages >= (1 - _FIRST_PART) * wait
        if waited < wait or np.count_nonzero(oldest) < FEWEST_LASTING:
            return None
        rows = self.held.remove(oldest)
        self.reservoir.offer(self._without_residuals(rows))
        return rows

    def accept_explained(self, rarity: Floats, threshold: float) -> int:
        """Learn the held rows that are not far out by this new `rarity`. Counts those sampled."""
        explained = self.held.remove(rarity <= threshold + NEAR)
        return self.reservoir.offer(self._without_residuals(explained))

    def align(self, columns: list[Column]) -> None:
        """Give the rows these columns, matched by name. New ones are missing in old rows."""
        places = {column: place for place, column in enumerate(self.columns)}
        for rows in self.reservoir, self.held:
            rows.rearrange([places.get(column, -1) for column in columns])
        self.columns = list(columns)

    def _hold(self, rows: Rows, threshold: float, moment: Moment) -> list[Rows]:
        """Hold these rows too. Takes out and returns those of each disturbance that has ended."""
        ordinals = np.concatenate(
            [[self.disturbed.ordinal], rows.labels["ordinal"], [moment.ordinal]]
        )
        seconds = np.concatenate(
            [[self.disturbed.elapsed], rows.labels["elapsed"], [moment.elapsed]]
        )
        if len(rows.labels):
            self.held.offer(rows)
            self.disturbed = Moment(*rows.labels[["ordinal", "elapsed", "progress"]][-1].item())
        ends = ordinals[1:][is_quiet(np.diff(ordinals), np.diff(seconds), threshold)]
        if not len(ends):
            return []
        ended = self.held.remove(self.held.labels["ordinal"] < ends[-1])
        which = np.searchsorted(ends, ended.labels["ordinal"], side="right")
        return [ended.where(which == each) for each in np.unique(which)]

    def _is_habit(self, ended: Rows, threshold: float, scale: Scale) -> bool:
        """Count a disturbance, and tell whether the last dozen were too frequent to be faults.

        A constant has shown no tail, so its moves need only be more frequent than the budget.
        """
        moved = (np.abs(scale.standardise(ended.values)[scale.constant]) > 1).any()
        first = int(ended.labels["ordinal"].min())
        self.relapses.append(
            (first, len(ended.labels) / (10**-threshold if moved else _HABIT_SHARE))
        )
        del self.relapses[: -_RELAPSES - 1]
        earlier = self.relapses[:-1]
        return (
            len(earlier) == _RELAPSES and sum(size for _, size in earlier) > first - earlier[0][0]
        )

    def _is_mild(self, threshold: float) -> bool:
        return bool(_is_far(self.held, threshold).mean() <= _MILD_SHARE)

    def _without_residuals(self, rows: Rows) -> Rows:
        """Baselines adapt by themselves, and the model must not expect their error of everyone."""
        rows.values[:, [bool(column.context) for column in self.columns]] = np.nan
        return rows


def _is_far(rows: Rows | Reservoir, threshold: float) -> Flags:
    return np.asarray(rows.labels["rarity"] > threshold + NEAR)
