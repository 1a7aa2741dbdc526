"""Events that are the rows of an Arrow table: a data frame, or a part of a Parquet file."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stream_iforest.decode import columns
from stream_iforest.decode.objects import strict_each
from stream_iforest.decode.read_ahead import ReadAhead
from stream_iforest.decode.scalars.times import DATE_STYLES, FIRST_SECOND, LAST_SECOND
from stream_iforest.decode.table_layout import Layout, Sources, is_numeric, layout_of, sources_of
from stream_iforest.decode.text_tables import text_and_spans
from stream_iforest.records import Bytes, Cells, Floats, Ints
from stream_iforest.settings.input import InputSettings

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class TableEvents(ReadAhead):
    """The rows of a record batch whose layout `has_scalar_leaves`."""

    def __init__(self, table: Any, settings: InputSettings, offsets: Ints) -> None:
        layout = layout_of(table.schema)
        layout.check_names()
        self.table, self._normalized = table, _normalized(table, layout)
        self.leaves = self._normalized  # a batch with a plain column for each path
        if not layout.is_flat:
            self.leaves = pa.record_batch(dict(_leaves(table.schema.names, self.leaves.columns)))
        self._layout = layout if self.leaves is table else layout_of(self.leaves.schema)
        self.offsets, self.indexes = offsets, np.zeros(len(offsets), np.int64)
        self.times = np.full(len(offsets), np.nan)
        if (place := self._layout.places.get(settings.time_path)) is not None:
            self.times = _times(self.leaves.column(place), DATE_STYLES[settings.dates])

    def originals(self, rows: Sequence[int]) -> list[Any]:
        if len(rows) == 1:  # as each checkpoint asks; `take` is slow for each column
            return strict_each(_rows(self._normalized.slice(rows[0], 1)))
        return strict_each(_rows(self._normalized.take(np.asarray(rows, np.int64))))

    def _read(self, paths: tuple[str, ...], rows: range) -> Cells:
        part = self.leaves.slice(rows.start, len(rows))
        return _cells(part.column, len(rows), sources_of(paths, self._layout))


def rows_of(table: Any) -> list[dict[str, Any]]:
    """The rows of any table, as dicts."""
    return _rows(_normalized(table, layout_of(table.schema)))


def _cells(column_at: Callable[[int], Any], rows: int, sources: Sources) -> Cells:
    matrix = np.empty((len(sources.numbers), rows))
    for pick, column in enumerate(sources.numbers):
        matrix[pick] = _floats(column_at(column))
    cells = columns.cells_of_matrix(matrix.T, sources.picks)
    is_long = np.abs(matrix[: len(sources.integers)]) >= 2**53
    for pick in np.flatnonzero(is_long.any(axis=1)).tolist():
        place, column = sources.integers[pick]
        columns.mark_long_integers(column_at(column).fill_null(0).to_numpy(), place, cells.codes)
    for place, column in sources.texts:
        buffer, spans = _texts(column_at(column))
        columns.fill_from_texts(buffer, spans, place, *cells)
    for place, column in sources.shapes:
        columns.fill_shapes(*_texts(column_at(column)), place, cells.codes)
    return cells


def _times(column: Any, date_style: int) -> Floats:
    if pa.types.is_timestamp(column.type):
        seconds = _seconds(column)
        return np.where((seconds >= FIRST_SECOND) & (seconds <= LAST_SECOND), seconds, np.nan)
    if is_numeric(column.type):
        return columns.times_from_numbers(np.array(_floats(column), np.float64), date_style)
    return columns.times_from_texts(*_texts(column), date_style)


def _leaves(names: list[str], arrays: list[Any]) -> Iterator[tuple[str, Any]]:
    for name, array in zip(names, arrays, strict=True):
        if pa.types.is_struct(array.type):
            yield from _leaves([f"{name}.{field.name}" for field in array.type], array.flatten())
        else:
            yield name, array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _floats(column: Any) -> Any:
    return column.to_numpy(zero_copy_only=False)


def _seconds(column: Any) -> Any:
    return _floats(column.cast(pa.int64())) / _PER_SECOND[column.type.unit]


def _texts(column: Any) -> tuple[Bytes, Ints]:
    """A column as a buffer of text and its spans, in which null is empty."""
    if pa.types.is_temporal(column.type):  # spelled as the same moment in any other format is
        column = pa.array(strict_each(_objects(column)), pa.string())
    return text_and_spans(column)


def _rows(table: Any) -> list[dict[str, Any]]:
    names, values = table.schema.names, map(_objects, table.columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]


def _objects(column: Any) -> list[Any]:
    maps = "lossy" if pa.types.is_nested(column.type) else None  # asking makes Arrow far slower
    try:
        return column.to_pylist(maps_as_pydicts=maps)  # type: ignore[no-any-return]
    except (OverflowError, ValueError):  # such as a date past the year 9999
        if len(column) == 1:
            return [None]
        return _objects(column[: len(column) // 2]) + _objects(column[len(column) // 2 :])


def _normalized(table: Any, layout: Layout) -> Any:
    """The same table with durations in seconds, and in types that Python and Arrow can read."""
    for place, kind in layout.casts.items():
        column = table.column(place).cast(kind, safe=False)
        if pa.types.is_duration(kind):
            column = pa.array(_seconds(column), from_pandas=True)
        table = table.set_column(place, table.field(place).name, column)
    return table
