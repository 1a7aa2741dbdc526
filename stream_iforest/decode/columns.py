"""Cells and times from one column: of numbers, or of texts that are spans of a buffer."""

from collections.abc import Callable, Sequence

import numpy as np

from stream_iforest.decode.scalars.intrinsics import address_of, float_of, load_word, word
from stream_iforest.decode.scalars.numbers import integer_code
from stream_iforest.decode.scalars.shapes import shape_cell
from stream_iforest.decode.scalars.text import float_cell, text_cell
from stream_iforest.decode.scalars.times import (
    UNPARSED,
    dateutil_seconds,
    epoch_seconds,
    text_seconds,
)
from stream_iforest.kernel import kernel
from stream_iforest.paths import KAFKA_KEY
from stream_iforest.records import Bytes, Cells, Codes, Floats, Ints

PREFETCH_CELLS = 2**20  # of 17 bytes each
_ROWS_IN_LINE = 8  # of a column of floats, in a cache line


def piece_size(width: int) -> int:
    """How many events have their cells read at one time, with this many paths."""
    return 1 + PREFETCH_CELLS // max(1, width)


def pieces(count: int, width: int) -> list[slice]:
    """Cut `count` events into pieces of `piece_size`."""
    size = piece_size(width)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def paths_to_prefetch(paths: tuple[str, ...], spans: Ints) -> tuple[str, ...]:
    """`paths`, or none if their cells in these messages would take far more room than those do.

    That is so for many small events and many paths. Their cells are read when asked for.
    """
    cells = len(spans) * len(paths)
    fit = cells <= PREFETCH_CELLS or 4 * cells <= spans[:, 1].sum() - spans[:, 0].sum()
    return paths if fit else ()


def empty_cells(rows: int, columns: int) -> Cells:
    """Cells that are not yet filled in."""
    shape = rows, columns
    return Cells(np.empty(shape), np.empty(shape, np.uint64), np.empty(shape, np.uint8))


def read_only(buffer: Bytes | bytes | bytearray) -> Bytes:
    """A read-only view, as numba would compile a kernel a second time for a writable array."""
    return np.frombuffer(memoryview(buffer).toreadonly(), np.uint8)  # type: ignore[arg-type]


def key_at(buffer: Bytes, span: Ints) -> str | None:
    """A Kafka key as text, or None if its span is null."""
    start, end = span.tolist()
    return str(buffer.data[start:end], "utf-8", "backslashreplace") if start >= 0 else None


def fill_keys(cells: Cells, paths: tuple[str, ...], buffer: Bytes, keys: Ints) -> Cells:
    """The same cells, with the Kafka keys in their column if `paths` asks for them."""
    if KAFKA_KEY in paths:
        spans = np.ascontiguousarray(keys)
        fill_from_texts(read_only(buffer), spans, paths.index(KAFKA_KEY), *cells)
    return cells


@kernel
def fill_from_texts(
    buffer: Bytes, spans: Ints, column: int, values: Floats, codes: Codes, kinds: Bytes
) -> None:
    """Write the cell of each span's text into one column. A null span gives a missing cell."""
    base = address_of(buffer)
    for row in range(len(spans)):
        at, end = spans[row, 0], spans[row, 1]
        cell = text_cell(base + at, base + (end if 0 <= at <= end <= len(buffer) else at))
        values[row, column], codes[row, column], kinds[row, column] = cell


@kernel
def fill_shapes(buffer: Bytes, spans: Ints, column: int, codes: Codes) -> None:
    """Write the code of each span's shape into one column."""
    base = address_of(buffer)
    for row in range(len(spans)):
        codes[row, column] = shape_cell(base + spans[row, 0], base + spans[row, 1])[1]


def cells_of_matrix(matrix: Floats, picks: Ints) -> Cells:
    """Column `picks[i]` of a matrix gives column `i`; a pick of -1 gives missing cells."""
    cells = empty_cells(len(matrix), len(picks))
    down, across = matrix.strides
    _fill_from_floats(matrix.ctypes.data, down, across, picks, *cells)
    return cells


@kernel
def _fill_from_floats(
    base: int, down: int, across: int, picks: Ints, values: Floats, codes: Codes, kinds: Bytes
) -> None:
    """Gathers a few rows at a time, and then goes over them in a loop that is vectorised."""
    count, width = values.shape
    flat_values, flat_codes, flat_kinds = values.ravel(), codes.ravel(), kinds.ravel()
    for first in range(0, count, _ROWS_IN_LINE):
        rows = range(word(first), word(min(first + _ROWS_IN_LINE, count)))
        for column in range(width):
            at, is_there = base + first * down + picks[column] * across, picks[column] >= 0
            for row in rows:
                values[row, column] = float_of(load_word(at)) if is_there else np.nan
                at += down
        for i in range(rows.start * word(width), rows.stop * word(width)):
            flat_values[i], flat_codes[i], flat_kinds[i] = float_cell(flat_values[i])


@kernel
def mark_long_integers(source: Ints, column: int, codes: Codes) -> None:
    """Give the integers beyond 2**53, which share floats, codes of their own in one column."""
    for row in range(len(source)):
        if not -(2**53) <= source[row] <= 2**53:
            codes[row, column] = integer_code(float(source[row]), word(abs(source[row])))


def packed(texts: Sequence[bytes]) -> tuple[Bytes, Ints]:
    """Texts as one buffer, and their spans."""
    sizes = np.fromiter(map(len, texts), np.int64, len(texts))
    ends = sizes.cumsum()
    return read_only(b"".join(texts)), np.column_stack([ends - sizes, ends])


def line_spans(buffer: Bytes) -> Ints:
    """The span of each line, with its newline."""
    edges = np.concatenate([[0], np.flatnonzero(buffer == ord("\n")) + 1])
    return np.column_stack([edges[:-1], edges[1:]])


def times_from_texts(
    buffer: Bytes, spans: Ints, date_style: int, read: Callable[[bytes], str] = bytes.decode
) -> Floats:
    """The epoch seconds of each span's text, or NaN. `read` undoes the format's escapes."""
    times = np.empty(len(spans))
    if _fill_times(buffer, spans, date_style, times):
        rows = np.flatnonzero(times == UNPARSED)
        texts = [read(buffer[start:end].tobytes()) for start, end in spans[rows].tolist()]
        again = np.empty(len(rows))
        _fill_times(*packed(list(map(str.encode, texts))), date_style, again)
        times[rows] = [
            dateutil_seconds(text, date_style) if seconds == UNPARSED else seconds
            for text, seconds in zip(texts, again.tolist(), strict=True)
        ]
    return times


@kernel
def _fill_times(buffer: Bytes, spans: Ints, date_style: int, times: Floats) -> bool:
    base, unparsed = address_of(buffer), False
    for row in range(len(spans)):
        times[row] = text_seconds(base + spans[row, 0], base + spans[row, 1], date_style)
        unparsed |= times[row] == UNPARSED
    return unparsed


@kernel
def times_from_numbers(numbers: Floats, date_style: int) -> Floats:
    """The epoch seconds of each number, or NaN."""
    times = np.empty(len(numbers))
    for row in range(len(numbers)):
        times[row] = epoch_seconds(numbers[row], date_style)
    return times
