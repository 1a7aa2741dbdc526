"""Why events were flagged: the scorers' attributions, in terms of the user's fields and units."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from stream_iforest.frame import DRIFT, LEVEL, STUCK, Column, Frame, Records
from stream_iforest.records import Flags, Floats, Ints
from stream_iforest.scorers import categories as outcomes
from stream_iforest.scorers.base import ORDINARY
from stream_iforest.scorers.categories import Categories
from stream_iforest.scorers.model import Attributed, Model
from stream_iforest.settings.paging import RuleSettings
from stream_iforest.transforms import Transforms

MOST_REASONS = 5
_LEAST_SHARE = 0.1
_MOST_COUNTED_WEIGHT = 16.0  # a first passes any threshold, and yet a far number may say more
_DIRECTIONS = {
    outcomes.ABSENT: "missing",
    outcomes.BROKEN: "missing",
    outcomes.VALUE: "rare",
    outcomes.ZERO: "rare",
}


class Fault(NamedTuple):
    """What an incident is about. A field's absence and its value are different faults."""

    field: str
    missing: bool = False


_fault = lru_cache(maxsize=4096)(Fault)  # a flood makes the same few again and again


class Departure(NamedTuple):
    """A measure that has left its usual range. It is still off beyond `limit`, on that side."""

    measure: int
    limit: float
    sign: int

    def share_of(self, values: Floats) -> float:
        """How many of the values are still off."""
        return float((self.sign * values > self.sign * self.limit).mean())

    def or_milder(self, other: "Departure | None") -> "Departure":
        is_alike = other and (other.measure, other.sign) == (self.measure, self.sign)
        return other if other and is_alike and self.sign * (self.limit - other.limit) > 0 else self


class Evidence(Struct, gc=False):
    """What one scorer holds against one column of one event."""

    weight: float
    column: Column
    direction: str
    expected: list[Any]
    value: float | None = None  # of a measure; a category's value is read from the event
    far_side: float | None = None  # of the gap that it lies in
    phrase: str = ""  # as `Scorer` has them
    is_conditional: bool = False
    predictor: str | None = None  # the field that `expected` mostly follows from
    share: float | None = None  # the usual share of a value that comes in a crowd
    is_unusable: bool = False  # the field is there, but its value cannot be used
    measure: int = 0  # with a `value`: the place of its measure, and that measure's usual range
    usual: Sequence[float] = ()

    @property
    def is_outside(self) -> bool:
        """Whether the value is other than expected."""
        if self.value is None or self.direction not in ("high", "low"):
            return True
        return (
            self.column.context == DRIFT or not self.expected[0] <= self.value <= self.expected[1]
        )

    def is_excused_by(self, rule: RuleSettings) -> bool:
        if rule.field != self.column.field or self.direction not in ("high", "low"):
            return False
        return self.value is not None and rule.excuses(self.direction, self.value, *self.expected)

    @property
    def fault(self) -> Fault:
        return _fault(self.column.field, self.direction == "missing")

    @property
    def departure(self) -> Departure | None:
        """If the value is outside its measure's usual range, it is off until it is halfway back."""
        if self.value is None:
            return None
        low, high = self.usual
        if self.value > high:
            return Departure(self.measure, high / 2 + self.value / 2, 1)
        return Departure(self.measure, low / 2 + self.value / 2, -1) if self.value < low else None

    @property
    def halfway(self) -> Departure | None:
        """The same, from the range that was expected of this event."""
        if self.value is None or self.direction not in ("high", "low"):
            return None
        sign = 1 if self.direction == "high" else -1
        return Departure(self.measure, self.expected[sign > 0] / 2 + self.value / 2, sign)


class Diagnosis(Struct, gc=False):
    """The findings on one event, weightiest first and one for each field."""

    findings: list[Evidence]
    total: float  # the weight of these and of all lesser ones
    culprits: set[Fault]  # those that would have flagged the event by themselves

    @property
    def departure(self) -> Departure | None:
        return self.findings[0].departure if self.findings else None

    @property
    def halfway(self) -> Departure | None:
        return self.findings[0].halfway if self.findings else None

    def without(self, rules: list[RuleSettings]) -> "Diagnosis | None":
        """Less the findings that the rules excuse. None if the rest is no reason to flag."""
        excused = [each for each in self.findings if any(map(each.is_excused_by, rules))]
        if not excused:
            return self
        kept = [each for each in self.findings if each not in excused]
        culprits = self.culprits - {each.fault for each in excused}
        total = self.total - sum(each.weight for each in excused)
        if not kept or not (culprits or total > self.total / 2):
            return None
        is_same = kept[0] is self.findings[0] and culprits == self.culprits
        return self if is_same else Diagnosis(kept, total, culprits)


class Diagnoser(NamedTuple):
    model: Model
    transforms: Transforms
    categories: Categories
    threshold: float

    def diagnose(self, frame: Frame, sightings: Records, events: Ints) -> list[Diagnosis]:
        """One for each of `events`, which index the frame."""
        columns, rows = self.transforms.columns, frame.scored[events]
        attributed = self.model.attribute(rows)
        weight = attributed.best.weight
        weight[np.isnan(rows.T) | (not columns[0].field)] = 0
        conclusive = self.threshold + 1 + math.log10(len(columns)) - ORDINARY
        # Only the weightiest few of each event become Python objects.
        ordered = np.sort(weight, axis=0)
        least = np.minimum(_LEAST_SHARE * ordered[-1], conclusive)
        telling = (weight >= np.maximum(least, ordered[-2 * MOST_REASONS :][0])) & (weight > 0)

        found: list[list[Evidence]] = [[] for _ in events]
        for event, finding in self._of_numbers(attributed, telling, frame, events):
            found[event].append(finding)
        for event, finding in self._of_categories(sightings, events):
            found[event].append(finding)
        diagnoses = [_weigh(findings, conclusive) for findings in found]
        for column, event in zip(*((weight > conclusive) & ~telling).nonzero(), strict=True):
            diagnoses[event].culprits.add(Fault(columns[column].field))
        return diagnoses

    def _of_numbers(
        self, attributed: Attributed, telling: Flags, frame: Frame, events: Ints
    ) -> Iterator[tuple[int, Evidence]]:
        columns, usual, best = self.transforms.columns, self.model.usual.tolist(), attributed.best
        indexes, places = at = telling.nonzero()
        measures, rows = np.take(self.transforms.measure_of, indexes), events[places]
        values, is_drift = frame.values[rows, measures], self._has_context(DRIFT)[indexes]
        low, high, far_sides = self._in_users_units(attributed, frame, events)[:, indexes, places]
        is_high = np.where(
            is_drift, frame.values[rows, indexes] > 0, values / 2 > low / 4 + high / 4
        )
        is_cut = (low < 0) & self.model.scale.unsigned[measures]
        ranges = np.column_stack([low, high])
        ranges[is_cut] = np.maximum(ranges[is_cut], 0.0)
        arrays = places, indexes, measures, best.weight[at], values, is_high, ranges, far_sides
        for place, index, measure, weight, value, up, expected, far_side, by, predictor in zip(
            *(each.tolist() for each in (*arrays, attributed.scorer[at], best.predictor[at])),
            strict=True,
        ):
            if (column := columns[index]).context == STUCK:
                finding = Evidence(weight, column, "stuck", [], value)
            else:
                finding = Evidence(weight, column, "high" if up else "low", expected, value)
                scorer = self.model.scorers[by]
                finding.phrase, finding.is_conditional = scorer.phrase, scorer.is_conditional
                finding.far_side = None if math.isnan(far_side) else far_side
                finding.predictor = None if math.isnan(predictor) else columns[int(predictor)].field
            finding.measure, finding.usual = measure, usual[measure]
            yield place, finding

    def _has_context(self, context: str) -> Flags:
        return np.array([column.context == context for column in self.transforms.columns])

    def _in_users_units(self, attributed: Attributed, frame: Frame, events: Ints) -> Floats:
        """(3, columns, events): the expected range, and the far side of a gap."""
        bounds = self.model.scale.restore(np.stack(attributed.best[1:4]))
        if residuals := frame.expected.shape[1]:
            expected, own = frame.expected[events].T, bounds[:, -residuals:]
            is_level = self._has_context(LEVEL)[-residuals:, None]
            with np.errstate(all="ignore"):
                own[0] = np.nan_to_num(expected["low"] + expected["spread"] * np.nan_to_num(own[0]))
                own[1] = np.nan_to_num(
                    expected["high"] + expected["spread"] * np.nan_to_num(own[1])
                )
            own[2] = np.where(is_level, expected["beyond"], np.nan)
        return bounds

    def _of_categories(self, sightings: Records, events: Ints) -> Iterator[tuple[int, Evidence]]:
        if not len(sightings):
            return
        places = {event: place for place, event in enumerate(events.tolist())}
        for event, field, outcome, surprise, share in sightings.tolist():
            if event in places:
                path, direction = self.categories.paths[field], _DIRECTIONS.get(outcome, "new")
                usual = [] if direction == "missing" else self.categories.usual.get(path, [])
                weight = min(surprise - ORDINARY, _MOST_COUNTED_WEIGHT)
                finding = Evidence(weight, Column(path), direction, usual)
                finding.share = None if math.isnan(share) else share
                finding.is_unusable = outcome == outcomes.BROKEN
                yield places[event], finding


def _weigh(findings: list[Evidence], conclusive: float) -> Diagnosis:
    if len(findings) == 1:
        weight = findings[0].weight
        return Diagnosis(findings, weight, {findings[0].fault} if weight > conclusive else set())
    # A range that is this entity's or this hour's own says more than the population's.
    findings.sort(
        key=lambda found: (
            found.is_outside,
            found.weight > conclusive and bool(found.column.context or found.value is None),
            found.weight,
        )
    )
    heaviest: dict[str, float] = {}
    for finding in findings:
        path = finding.column.field
        finding.weight = heaviest[path] = max(finding.weight, heaviest.get(path, 0))
    by_field = {finding.column.field: finding for finding in findings}
    findings = sorted(by_field.values(), key=lambda finding: -finding.weight)
    total = sum([finding.weight for finding in findings])
    culprits = {finding.fault for finding in findings if finding.weight > conclusive}
    least = min(_LEAST_SHARE * total, conclusive)
    others = [finding for finding in findings[1:MOST_REASONS] if finding.weight >= least]
    return Diagnosis(findings[:1] + others, total, culprits)
