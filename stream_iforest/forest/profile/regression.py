"""Sparse least squares of every term on the others, for `relations.py`."""

import numpy as np

from stream_iforest.records import Flags, Floats, Ints

MOST_PREDICTORS = 8
MOST_UNEXPLAINED = 0.3  # share of variance; a looser relation says little that the forest misses
_FEWEST_ROWS = 50


def regress(values: Floats, groups: Ints, targets: int) -> tuple[Ints, Floats]:
    """The tight relations among `values` (terms, events), laid out as in `Relations`.

    NaN is missing. The first `targets` terms are predicted, each from terms of other groups.
    """
    known = ~np.isnan(values)
    values = np.where(known, values, 0)
    terms = _choose_predictors(values, known, groups, targets)
    terms = terms[terms[:, 1] >= 0]
    terms = terms[:, : max(2, (terms >= 0).sum(axis=1).max(initial=0))]

    padding = (terms < 0)[:, :, None]
    design = np.where(padding, 0, values[terms])
    target = design[:, 0].copy()
    design[:, 0] = 1
    rows = np.asarray((known[terms] | padding).all(axis=1))
    _, errors = _least_squares(design, target, rows)
    # Once more without the worst rows, which may be the very faults to find.
    worst = np.sort(errors)[:, -1 - values.shape[1] // 100, None]
    weights, errors = _least_squares(design, target, rows := rows & (errors <= worst))

    count = np.maximum(rows.sum(axis=1), 1)
    mean = (target * rows).sum(axis=1) / count
    variance = ((target - mean[:, None]) ** 2 * rows).sum(axis=1)
    tight = (errors.sum(axis=1) < MOST_UNEXPLAINED * variance) & (count >= _FEWEST_ROWS)
    return np.ascontiguousarray(terms[tight]), weights[tight]


def _least_squares(design: Floats, target: Floats, rows: Flags) -> tuple[Floats, Floats]:
    """Weights, and squared errors, of a stack of regressions."""
    masked = design * rows[:, None]
    gram = masked @ masked.transpose(0, 2, 1) + 1e-6 * np.eye(design.shape[1])
    weights = np.linalg.solve(gram, masked @ target[:, :, None]).transpose(0, 2, 1)
    return weights[:, 0].astype(np.float64), ((weights @ design)[:, 0] - target) ** 2 * rows


def _choose_predictors(values: Floats, known: Flags, groups: Ints, targets: int) -> Ints:
    """Forward selection for all terms at once, by Gram-Schmidt on their covariance."""
    count = np.maximum(known.sum(axis=1, keepdims=True), 1)
    centred = (values - values.sum(axis=1, keepdims=True) / count) * known / np.sqrt(count)
    covariance = centred @ centred.T
    terms = np.full((targets, 1 + MOST_PREDICTORS), -1)
    terms[:, 0] = active = np.arange(targets)
    # For each term still being explained: what the chosen predictors leave of its covariance
    # with every candidate, and of every candidate's variance.
    shared, left = covariance[:targets].copy(), np.tile(covariance.diagonal(), (targets, 1))
    basis = np.empty((0, targets, len(values)))
    least_gain = max(0.05, 25 / values.shape[1])
    for step in range(1, 1 + MOST_PREDICTORS):
        if not len(active):
            break
        each = np.arange(len(active))
        gain = shared**2 / np.maximum(left, 1e-6) * (groups[active, None] != groups)
        best = gain.argmax(axis=1)
        go_on = gain[each, best] > least_gain * left[each, active] + 1e-6
        active, best, basis = active[go_on], best[go_on], basis[:, go_on]
        shared, left, each = shared[go_on], left[go_on], np.arange(len(active))
        terms[active, step] = best
        direction = covariance[best] - np.einsum("ka,kat->at", basis[:, each, best], basis)
        direction /= np.sqrt(np.maximum(left[each, best, None], 1e-6))
        shared -= direction[each, active, None] * direction
        left -= direction**2
        basis = np.concatenate([basis, direction[None]])
    return terms
