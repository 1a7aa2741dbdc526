"""Why events were flagged, in terms of the user's fields."""

from typing import Any, NamedTuple

import numpy as np

from stream_iforest.features.columns import Column, Encoded
from stream_iforest.features.encoder import Features
from stream_iforest.forest.blame import RELATION
from stream_iforest.forest.model import Model
from stream_iforest.forest.profile import ORDINARY
from stream_iforest.records import Ints

MOST_REASONS = 5
_LEAST_SHARE = 0.1


class Finding(NamedTuple):
    weight: float
    column: Column
    direction: str
    expected: list[Any]
    value: float | None = None  # of a measure; a clue's value is read from the event
    basis: int | None = None  # as in `forest.blame`; None for a clue
    detail: Any = None  # the far side of a hole, or the predictor in a relation


class Case(NamedTuple):
    """The findings on one event, weightiest first and one for each field."""

    findings: list[Finding]
    total: float  # the weight of these and of all lesser ones
    culprits: set[str]  # the fields that would have flagged the event by themselves


def investigate(
    model: Model, features: Features, encoded: Encoded, events: Ints, threshold: float
) -> list[Case]:
    """A case for each of `events`, which index `encoded`."""
    columns, scale = features.columns, model.profile.scale
    rows = encoded.rows[events]
    blame = model.blame(scale.standardise(rows))
    weight = np.where(np.isnan(rows.T) | (not columns[0].field), 0, blame.weight)
    values, (low, high, far_side) = (
        rows.T,
        map(scale.restore, (blame.low, blame.high, blame.detail)),
    )
    if encoded.deviations:
        residuals = slice(len(features.measures.columns), None)
        centres = np.hstack([found.centres[events] for found in encoded.deviations]).T
        spreads = np.hstack([found.spreads[events] for found in encoded.deviations]).T
        with np.errstate(over="ignore"):
            for bound in (low, high, far_side):
                bound[residuals] = np.nan_to_num(centres + spreads * bound[residuals])
        values = values[features.sources]

    conclusive = threshold + 1 + np.log10(len(columns)) - ORDINARY
    top = np.argsort(-weight, axis=0, kind="stable")[: 2 * MOST_REASONS]
    order = np.broadcast_to(np.arange(len(events)), top.shape)
    heaviest = weight[top, order]
    telling = (heaviest >= _LEAST_SHARE * heaviest[0]) | (heaviest > conclusive)
    telling &= heaviest > 0
    chosen = top.T[telling.T], order.T[telling.T]
    found: list[list[Finding]] = [[] for _ in events]
    planes = weight, values, low, high, blame.basis, far_side, blame.detail
    for column, event, heft, value, least, most, basis, far, predictor in zip(
        *(array.tolist() for array in (*chosen, *(plane[chosen] for plane in planes))), strict=True
    ):
        direction = "high" if value / 2 > least / 4 + most / 4 else "low"
        detail = columns[int(predictor)] if basis == RELATION else far
        found[event].append(
            Finding(heft, columns[column], direction, [least, most], value, basis, detail)
        )
    for clue in features.clues(encoded.observed, events):
        notable, column_of_clue = clue.surprise > ORDINARY, Column(clue.field)
        for event, surprise in zip(
            clue.events[notable].tolist(), clue.surprise[notable].tolist(), strict=True
        ):
            found[event].append(
                Finding(surprise - ORDINARY, column_of_clue, clue.direction, clue.expected)
            )

    cases = [_weigh(findings, conclusive) for findings in found]
    for event in np.flatnonzero(heaviest[-1] > conclusive):
        cases[event].culprits.update(
            columns[i].field for i in np.flatnonzero(weight[:, event] > conclusive)
        )
    return cases


def _weigh(findings: list[Finding], conclusive: float) -> Case:
    if len(findings) > 1:
        findings.sort(key=lambda finding: finding.weight)
        by_field = {finding.column.field: finding for finding in findings}
        findings = sorted(by_field.values(), key=lambda finding: -finding.weight)
    total = sum([finding.weight for finding in findings])
    culprits = {finding.column.field for finding in findings if finding.weight > conclusive}
    least = min(_LEAST_SHARE * total, conclusive)
    kept = findings[:1] + [
        finding for finding in findings[1:MOST_REASONS] if finding.weight >= least
    ]
    return Case(kept, total, culprits)
