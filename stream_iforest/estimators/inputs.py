"""Whatever scikit-learn takes as X, as dense rows in pieces of bounded size."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import issparse
from sklearn.utils.validation import validate_data

from stream_iforest.forest.units import TILE, Rows
from stream_iforest.records import Floats

Matrix = Any  # an array of floats, or a CSR matrix

_FLOATS = np.dtype(np.float64), np.dtype(np.float32)
_PIECE_CELLS = 2**20
_MOST_COPIED_CELLS = 2**25


def checked(estimator: Any, data: Any, *, fitting: bool = False) -> Matrix:
    """`data` as a validated matrix of floats, in which a masked value is NaN.

    A plain array skips `validate_data`, which takes longer than scoring a row.
    """
    if (
        type(data) is np.ndarray
        and data.ndim == 2
        and data.size
        and data.dtype in _FLOATS
        and not hasattr(estimator, "feature_names_in_")
    ):
        if fitting:
            estimator.n_features_in_ = data.shape[1]
        if data.shape[1] == estimator.n_features_in_:
            return data
    return validate_data(
        estimator,
        _unmasked(data),
        reset=fitting,
        accept_sparse="csr",
        dtype=_FLOATS,
        ensure_all_finite=False,
    )


def weighted(matrix: Matrix, weights: Floats, rng: np.random.Generator) -> Matrix:
    """Rows drawn evenly in proportion to `weights`. Whole weights repeat their rows exactly."""
    ends = np.cumsum(weights)
    count = int(np.count_nonzero(weights))
    if not np.any(weights % 1):
        count = min(int(ends[-1]), max(count, _MOST_COPIED_CELLS // matrix.shape[1]))
    marks = (np.arange(count) + rng.uniform(0.01, 0.99)) * (ends[-1] / count)
    return matrix[np.searchsorted(ends, marks)]


def training_rows(matrix: Matrix, sample_size: int, seed: int) -> Rows:
    """All rows, or a sample of a sparse matrix that is too large to make dense."""
    count, width = matrix.shape
    if issparse(matrix) and count > (most := max(sample_size, _MOST_COPIED_CELLS // width)):
        matrix = matrix[np.random.default_rng(seed).choice(count, most, replace=False)]
    rows = _dense(matrix)
    # When nothing is sampled, the order of the rows should not matter either.
    return rows[np.lexsort(rows.T)] if count <= sample_size else rows


def in_pieces(compute: Callable[[Rows], Floats], matrix: Matrix, n_jobs: int | None) -> Floats:
    """`compute` of all rows, on `n_jobs` threads."""
    count, width = matrix.shape
    if count * width <= _PIECE_CELLS // 16:
        return compute(_dense(matrix))
    threads = effective_n_jobs(n_jobs)
    size = TILE * max(1, min(_PIECE_CELLS // width, count // threads + TILE) // TILE)

    def piece(start: int) -> Floats:
        return compute(_dense(matrix[start : start + size]))

    starts = range(0, count, size)
    if threads == 1:
        return np.concatenate(list(map(piece, starts)))
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(piece, starts)))


def _unmasked(data: Any) -> Any:
    """A masked array, or a list of masked rows, with NaN for its masked values."""
    if isinstance(data, list | tuple) and any(map(np.ma.isMaskedArray, data)):
        return list(map(_unmasked, data))
    if np.ma.isMaskedArray(data):
        numbers = data.data if data.dtype.kind in "fiub" else data.data.astype(object)
        return np.where(np.ma.getmaskarray(data), np.nan, numbers)
    return data


def _dense(matrix: Matrix) -> Rows:
    rows: Rows = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return rows
