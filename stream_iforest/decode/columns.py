"""Cells and times from one column: of numbers, or of texts that are spans of a buffer."""

import numpy as np

from stream_iforest.decode.machine import address_of, float_of, word, word_at
from stream_iforest.decode.numbers import integer_code
from stream_iforest.decode.text import float_cell, text_cell
from stream_iforest.decode.times import epoch_seconds, text_seconds
from stream_iforest.kernel import kernel
from stream_iforest.records import Bytes, Cells, Codes, Floats, Ints


def empty_cells(rows: int, columns: int) -> Cells:
    shape = rows, columns
    return Cells(np.empty(shape), np.empty(shape, np.uint64), np.empty(shape, np.uint8))


def read_only(buffer: Bytes | bytes) -> Bytes:
    """numba would compile a kernel a second time for a writable array."""
    return np.frombuffer(memoryview(buffer).toreadonly(), np.uint8)  # type: ignore[arg-type]


@kernel
def fill_from_texts(
    buffer: Bytes, spans: Ints, column: int, values: Floats, codes: Codes, kinds: Bytes
) -> None:
    base = address_of(buffer)
    for row in range(len(spans)):
        at, end = spans[row, 0], spans[row, 1]
        cell = text_cell(base + at, base + (end if 0 <= at <= end <= len(buffer) else at))
        values[row, column], codes[row, column], kinds[row, column] = cell


def cells_of_matrix(matrix: Floats, picks: Ints) -> Cells:
    """Column `picks[i]` of a matrix gives column `i`; a pick of -1 gives missing cells."""
    cells = empty_cells(len(matrix), len(picks))
    _fill_from_floats(matrix.ctypes.data, *matrix.strides, picks, *cells)
    return cells


@kernel
def _fill_from_floats(
    base: int, down: int, across: int, picks: Ints, values: Floats, codes: Codes, kinds: Bytes
) -> None:
    for row in range(len(values)):
        for column in range(len(picks)):
            at = base + row * down + picks[column] * across
            cell = float_cell(float_of(word_at(at, at + 8)) if picks[column] >= 0 else np.nan)
            values[row, column], codes[row, column], kinds[row, column] = cell


@kernel
def mark_long_integers(source: Ints, column: int, codes: Codes) -> None:
    """Tell apart the integers that share a float."""
    for row in range(len(source)):
        if not -(2**53) <= source[row] <= 2**53:
            codes[row, column] = integer_code(float(source[row]), word(abs(source[row])))


@kernel
def times_from_texts(buffer: Bytes, spans: Ints, date_style: int) -> Floats:
    base, times = address_of(buffer), np.empty(len(spans))
    for row in range(len(spans)):
        times[row] = text_seconds(base + spans[row, 0], base + spans[row, 1], date_style)
    return times


@kernel
def times_from_numbers(numbers: Floats, date_style: int) -> Floats:
    times = np.empty(len(numbers))
    for row in range(len(numbers)):
        times[row] = epoch_seconds(numbers[row], date_style)
    return times
