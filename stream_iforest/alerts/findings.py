"""Why events were flagged, in terms of the user's fields."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, structs

from stream_iforest.features.clues import clues
from stream_iforest.features.columns import Column, Encoded
from stream_iforest.features.encoder import Features
from stream_iforest.forest.model import Model
from stream_iforest.forest.profile.blame import (
    BASIS,
    DETAIL,
    LOW,
    ORDINARY,
    RELATION,
    WEIGHT,
    Blame,
)
from stream_iforest.forest.profile.scale import Scale
from stream_iforest.records import Flags, Floats, Ints

MOST_REASONS = 5
_LEAST_SHARE = 0.1


class Fault(NamedTuple):
    """What an incident is about. A field's absence and its value are different faults."""

    field: str
    missing: bool = False


class Finding(Struct, gc=False):
    weight: float
    column: Column
    direction: str
    expected: list[Any]
    value: float | None = None  # of a measure; a category's value is read from the event
    basis: int | None = None  # as in `profile.blame`; None for a clue
    detail: Any = None  # the far side of a hole, or the predictor in a relation

    @property
    def is_outside(self) -> bool:
        """Whether the value is other than expected."""
        if self.value is None or self.direction not in ("high", "low"):
            return True
        return not self.expected[0] <= self.value <= self.expected[1]

    @property
    def fault(self) -> Fault:
        return Fault(self.column.field, self.direction == "missing")


class Case(Struct, gc=False):
    """The findings on one event, weightiest first and one for each field."""

    findings: list[Finding]
    total: float  # the weight of these and of all lesser ones
    culprits: set[Fault]  # those that would have flagged the event by themselves


def investigate(
    model: Model, features: Features, encoded: Encoded, events: Ints, threshold: float
) -> list[Case]:
    """A case for each of `events`, which index `encoded`."""
    columns, scale, rows = features.columns, model.profile.scale, encoded.rows[events]
    blame = model.blame(scale.standardise(rows))
    weight = blame[WEIGHT]
    weight[np.isnan(rows.T) | (not columns[0].field)] = 0
    conclusive = threshold + 1 + math.log10(len(columns)) - ORDINARY
    # Only the weightiest few of each event become Python objects.
    ordered = np.sort(weight, axis=0)
    least = np.minimum(_LEAST_SHARE * ordered[-1], conclusive)
    telling = (weight >= np.maximum(least, ordered[-2 * MOST_REASONS :][0])) & (weight > 0)

    found: list[list[Finding]] = [[] for _ in events]
    for event, finding in _of_the_model(blame, telling, scale, features, encoded, events):
        found[event].append(_possible(finding, features))
    for event, finding in _of_the_clues(features, encoded, events):
        found[event].append(_possible(finding, features))
    cases = [_weigh(findings, conclusive) for findings in found]
    for column, event in zip(*((weight > conclusive) & ~telling).nonzero(), strict=True):
        cases[event].culprits.add(Fault(columns[column].field))
    return cases


def _possible(finding: Finding, features: Features) -> Finding:
    """Without a negative bound for what is never negative."""
    negative = finding.direction in ("high", "low") and finding.expected[0] < 0
    if negative and features.measures.is_unsigned(finding.column):
        return structs.replace(finding, expected=[max(bound, 0.0) for bound in finding.expected])
    return finding


def _of_the_model(
    blame: Blame, telling: Flags, scale: Scale, features: Features, encoded: Encoded, events: Ints
) -> Iterator[tuple[int, Finding]]:
    columns, places = features.columns, telling.nonzero()
    values = encoded.observed.rows[events].T[features.sources]
    bounds = _in_users_units(blame, scale, encoded, events)
    planes: list[Any] = [blame[WEIGHT], values, *bounds, blame[BASIS], blame[DETAIL]]
    for column, event, weight, value, low, high, far_side, basis, predictor in zip(
        *(array.tolist() for array in (*places, *(plane[places] for plane in planes))), strict=True
    ):
        direction = "high" if value / 2 > low / 4 + high / 4 else "low"
        detail = columns[int(predictor)] if basis == RELATION else far_side
        yield (
            event,
            Finding(weight, columns[column], direction, [low, high], value, int(basis), detail),
        )


def _in_users_units(blame: Blame, scale: Scale, encoded: Encoded, events: Ints) -> Floats:
    """(3, columns, events): the expected range, and the far side of a hole."""
    bounds = scale.restore(blame[LOW:])
    if residuals := encoded.centres.shape[1]:
        centres, spreads = encoded.centres[events].T, encoded.spreads[events].T
        with np.errstate(over="ignore"):
            bounds[:, -residuals:] = np.nan_to_num(centres + spreads * bounds[:, -residuals:])
    return bounds


def _of_the_clues(
    features: Features, encoded: Encoded, events: Ints
) -> Iterator[tuple[int, Finding]]:
    for clue in clues(features, encoded, events):
        notable = clue.surprise > ORDINARY
        facts = clue.column, clue.direction, clue.expected, clue.value, None, clue.detail
        weights = (clue.surprise[notable] - ORDINARY).tolist()
        for event, weight in zip(clue.events[notable].tolist(), weights, strict=True):
            yield event, Finding(weight, *facts)


def _weigh(findings: list[Finding], conclusive: float) -> Case:
    if len(findings) > 1:
        # A range that is this entity's or this hour's own says more than the population's.
        findings.sort(
            key=lambda found: (
                found.weight > conclusive and bool(found.column.context),
                found.weight,
            )
        )
        by_field = {finding.column.field: finding for finding in findings}
        findings = sorted(by_field.values(), key=lambda finding: -finding.weight)
    total = sum([finding.weight for finding in findings])
    culprits = {finding.fault for finding in findings if finding.weight > conclusive}
    least = min(_LEAST_SHARE * total, conclusive)
    others = [finding for finding in findings[1:MOST_REASONS] if finding.weight >= least]
    return Case(findings[:1] + others, total, culprits)
