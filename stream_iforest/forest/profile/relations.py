"""Columns that others predict, and how far each event is from the prediction.

A column is regressed on the few others that predict it best, so scoring costs O(columns).
Positive columns of wide range also take part as logarithms, which makes products and ratios
linear, and squares and cubes let a prediction curve. Together, these are the terms.
"""

from typing import Self

import numpy as np
from msgspec import Struct

from stream_iforest.forest.profile.logarithm import log
from stream_iforest.forest.profile.regression import predict, regress
from stream_iforest.forest.profile.scale import Scale
from stream_iforest.kernel import frugal, inlined
from stream_iforest.records import Floats32, Ints

f32 = np.float32

_ROWS = 1024
_WILD = 8  # spreads; values further out are left out of the regressions
_MOST_CURVED = 40  # columns; with more, choosing among their powers would cost too much
_CURVED_REACH = 4  # spreads; beyond it a power goes flat
_SMALLEST_RATIO = 1e-6  # of a value to its median, for the logarithm


class Relations(Struct, frozen=True):
    columns: Ints  # the column behind each term
    powers: Ints  # of each term
    ratios: Floats32  # spread / centre for a term that is a logarithm, else 0
    terms: Ints  # (relations, k): the predicted term, then its predictors; -1 pads
    weights: Floats32  # (relations, k): the intercept, then the predictors' weights

    @classmethod
    def fit(cls, standard: Floats32, scale: Scale, sources: Ints) -> Self:
        sample = np.ascontiguousarray(standard[:, :: 1 + (standard.shape[1] - 1) // _ROWS])
        varying = np.flatnonzero(~scale.constant)
        with np.errstate(all="ignore"):
            ratio = scale.spread / scale.centre
            positive = np.fmin.reduce(sample, axis=1) * ratio > _SMALLEST_RATIO - 1
        logged = varying[(positive & (ratio > 0.25) & (ratio < 1e6))[varying]]
        curved = varying[: len(varying) * (len(varying) <= _MOST_CURVED)]
        columns = np.concatenate([varying, logged, curved, curved])
        sizes = len(varying), len(logged), len(curved), len(curved)
        powers = np.repeat([1, 1, 2, 3], sizes)
        ratios = np.where(np.repeat([0, 1, 0, 0], sizes), ratio[columns], 0).astype(f32)
        values = _terms(sample, columns, powers, ratios).astype(np.float64)
        values[np.abs(values) > _WILD] = np.nan
        terms, weights = regress(values, sources[columns], targets=len(varying) + len(logged))
        used = np.unique(terms[terms >= 0])
        terms = np.where(terms >= 0, np.searchsorted(used, terms), -1)
        return cls(columns[used], powers[used], ratios[used], terms, weights.astype(f32))

    def __len__(self) -> int:
        return len(self.terms)

    @property
    def predicted(self) -> Ints:
        """The column that each relation predicts."""
        return self.columns[self.terms[:, 0]]

    def residuals(self, standard: Floats32) -> Floats32:
        """(relations, events). Missing where any of a relation's columns is."""
        return self.predict(standard)[1, :]

    def predict(self, standard: Floats32) -> Floats32:
        """Predictions and residuals, as (2, relations, events)."""
        values = _terms(standard, self.columns, self.powers, self.ratios)
        both = np.empty((2, len(self.terms), standard.shape[1]), np.float32)
        fill_predictions(values, self.terms, self.weights, *both)
        return both


def _terms(standard: Floats32, columns: Ints, powers: Ints, ratios: Floats32) -> Floats32:
    terms = np.empty((len(columns), standard.shape[1]), np.float32)
    fill_terms(standard, columns, powers, ratios, terms)
    return terms


@frugal
def fill_terms(
    standard: Floats32, columns: Ints, powers: Ints, ratios: Floats32, terms: Floats32
) -> None:
    for term in range(len(columns)):
        values, out, ratio = standard[columns[term]], terms[term], ratios[term]
        if powers[term] > 1:
            cubed = powers[term] == 3
            for i in range(len(values)):
                size = f32(_CURVED_REACH) if abs(values[i]) > _CURVED_REACH else abs(values[i])
                third = np.copysign(size, values[i]) / f32(4) if cubed else f32(1)
                out[i] = size * size / f32(2) * third
        elif ratio == 0:
            for i in range(len(values)):
                out[i] = values[i]
        else:
            unit = f32(1) / log(f32(1) + ratio)
            for i in range(len(values)):
                share = f32(1) + values[i] * ratio
                out[i] = log(share) * unit if share > f32(_SMALLEST_RATIO) else f32(np.nan)


@frugal
def fill_predictions(
    values: Floats32, terms: Ints, weights: Floats32, predictions: Floats32, residuals: Floats32
) -> None:
    for relation in range(len(terms)):
        predicted, residual = predictions[relation], residuals[relation]
        actual = values[terms[relation, 0]]
        predict(values, terms[relation], weights[relation], predicted)
        for i in range(len(predicted)):
            residual[i] = (actual[i] - predicted[i]) / doubt(predicted[i])


@inlined
def doubt(predicted: np.float32) -> np.float32:
    """The unit of a residual: a prediction far from the centre is less sure."""
    return f32(np.sqrt(f32(1) + predicted * predicted * f32(1 / 16)))
