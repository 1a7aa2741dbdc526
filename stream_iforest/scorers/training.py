"""The rows that a model is fitted to, standardised and then jittered.

Jitter is how every scorer learns what is too small to matter, with no code of its own for that.
It has two parts: each column's resolution, and how far the columns wander over time.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.random import Generator

from stream_iforest.records import Flags, Floats, Floats32, Ints
from stream_iforest.scorers.scale import Scale

_SERIES_RESOLUTION = 0.2  # spreads, of a measure that is a signal
_WHOLE_RESOLUTION = 0.15  # of a column of whole numbers that is not constant
_FEWEST_RESIDUALS = 128
_STRETCHES = 16
_CHANCE = 4.0  # times the variance that the means of independent values have
_WANDER = 1.5  # times the usual step between the means of two stretches


class Layout(NamedTuple):
    """What the transforms know about the columns. Each array has one entry for each."""

    measure_of: Ints  # columns with the same entry are views of one measure
    resolutions: Floats  # the least difference that can matter
    limits: Floats  # a series learns its own extremes, so the model is shown none beyond these
    is_residual: Flags  # those come last
    is_signal: Flags  # a series judges it by its own past, so its size alone says nothing

    @classmethod
    def plain(cls, width: int) -> Self:
        return cls(
            np.arange(width),
            np.zeros(width),
            np.full(width, np.inf),
            *np.zeros((2, width), np.bool_),
        )

    def limited(self, rows: Floats) -> Floats:
        return np.clip(rows, -self.limits, self.limits) if self.is_signal.any() else rows


class Training(Struct, frozen=True):
    scale: Scale
    exact: Floats32  # (columns, events), standardised
    jittered: Floats32
    layout: Layout
    seed: int
    tree_options: dict[str, Any]  # as `LeafForest.grow` takes them

    @classmethod
    def of(cls, rows: Floats, layout: Layout | None, seed: int, **tree_options: Any) -> Self:
        """With a `layout`, the rows are a stream's, oldest first. Without, they get no jitter."""
        if layout is None:
            layout = Layout.plain(rows.shape[1])
            scale = Scale.fit(rows, layout.resolutions)
            exact = scale.standardise(rows)
            return cls(scale, exact, exact, layout, seed, tree_options)
        rng = np.random.default_rng(seed)
        rows = layout.limited(_with_prior_residuals(rows, layout, rng))
        scale = Scale.fit(rows, layout.resolutions)
        exact = scale.standardise(rows)
        jittered, measures = exact.copy(), np.count_nonzero(~layout.is_residual)
        jittered[:measures] += _wander(exact[:measures], rng)
        sizes = layout.resolutions / scale.spread
        whole = _whole_columns(rows, np.flatnonzero(~scale.constant & ~layout.is_signal))
        sizes[whole] = np.maximum(sizes, _WHOLE_RESOLUTION / scale.spread)[whole]
        sizes[layout.is_signal & ~scale.constant] = _SERIES_RESOLUTION
        for column in np.flatnonzero(sizes):
            jittered[column] += sizes[column] * rng.standard_normal(len(rows), "f4")
        return cls(scale, exact, jittered, layout, seed, tree_options)


def usual_range(signals: Floats32) -> Floats32:
    """(signals, 2): the 1st and 99th percentiles of each."""
    ordered = np.sort(signals)
    counts = signals.shape[1] - np.isnan(ordered).sum(axis=1)
    ranks = np.stack([counts // 100, counts - 1 - counts // 100], axis=1)
    return np.take_along_axis(ordered, ranks, axis=1)


def _whole_columns(rows: Floats, candidates: Ints) -> Ints:
    """The first few rows rule most of the candidates out."""
    for some in rows[:64], rows:
        values = some.take(candidates, axis=1)
        candidates = candidates[~(np.abs(values - np.rint(values)) > 0).any(axis=0)]
    return candidates


def _with_prior_residuals(rows: Floats, layout: Layout, rng: Generator) -> Floats:
    """Top up the residual columns that few rows fill, as when most entities come only once.

    A residual is in units of its own spread, so its rough shape is known beforehand.
    """
    if not layout.is_residual.any():
        return rows
    missing = np.isnan(rows) & layout.is_residual
    lacking = _FEWEST_RESIDUALS - (len(rows) - missing.sum(axis=0))
    made_up = missing & (missing.cumsum(axis=0) <= lacking) if lacking.max() > 0 else None
    if made_up is not None:
        rows = rows.copy()
        rows[made_up] = rng.laplace(scale=1.5 * layout.resolutions[made_up.nonzero()[1]])
    return rows


def _wander(standard: Floats32, rng: Generator) -> Floats32 | float:
    """Random moves like those between one stretch of the rows and the next.

    Ten thousand events of a slow signal hold only a few independent values, and so have not shown
    its whole range. Columns that move together are moved together, which keeps their relations.
    """
    length = standard.shape[1] // _STRETCHES
    values = np.clip(standard[:, standard.shape[1] % _STRETCHES :], -8, 8)
    values = values.reshape(len(standard), _STRETCHES, length)
    missing = np.isnan(values)
    counts, values[missing] = np.maximum(length - np.count_nonzero(missing, axis=2), 1), 0
    means = values.sum(axis=2, dtype=np.float64) / counts
    within = np.einsum("ijk,ijk->ij", values, values, dtype=np.float64) / counts - means**2
    steps = np.diff(means)
    # The few largest may be lasting changes, which are no wandering.
    limit = np.sort(np.abs(steps))[:, -4:-3]
    steps = np.clip(steps, -limit, limit)
    slow = (steps**2).mean(axis=1) > 2 * _CHANCE * (within / counts).mean(axis=1)
    if not slow.any():
        return 0.0
    mixture = rng.normal(0, _WANDER / np.sqrt(_STRETCHES - 1), (_STRETCHES - 1, standard.shape[1]))
    return np.asarray((steps * slow[:, None]) @ mixture, np.float32)
