"""Events that are the rows of an Arrow table: a data frame, or a part of a CSV or Parquet file."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stream_iforest.decode import columns
from stream_iforest.decode.objects import strict
from stream_iforest.decode.scalars.times import DATE_STYLES
from stream_iforest.records import BOOLEAN, NUMBER, TEXT, Bytes, Cells, Events, Ints
from stream_iforest.settings.input import InputSettings

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def has_scalar_leaves(kind: Any) -> bool:
    """Whether TableEvents can read a column: lists and maps have paths that differ by row."""
    if pa.types.is_struct(kind):
        return all(has_scalar_leaves(field.type) for field in kind)
    if pa.types.is_dictionary(kind):
        return has_scalar_leaves(kind.value_type)
    names = ("int", "uint", "float", "double", "half", "decimal", "bool", "null", "date", "time")
    return str(kind).startswith((*names, "duration", "string", "large_string"))


class TableEvents(Events):
    def __init__(
        self, table: Any, settings: InputSettings, offsets: Ints, *, untyped: bool = False
    ) -> None:
        """`untyped` says that texts stand for values of any type, as they do in CSV."""
        self.table, self.untyped = table, untyped
        self._columns = _columns_of(table)
        self.leaves = dict(_leaves(table.column_names, self._columns))
        self.offsets, self.indexes = offsets, np.zeros(len(offsets), np.int64)
        self.times = np.full(len(offsets), np.nan)
        if settings.time in self.leaves:
            self._read_times(settings.time, DATE_STYLES[settings.dates])

    def cells(self, paths: tuple[str, ...]) -> Cells:
        found = [self.leaves.get(path) for path in paths]
        numeric = [place for place, column in enumerate(found) if _is_numeric(column)]
        # Gathered column by column and written row by row, so that both run along memory.
        matrix, picks = np.empty((len(numeric), len(self))), np.full(len(paths), -1)
        for pick, place in enumerate(numeric):
            matrix[pick], picks[place] = _floats(found[place]), pick
        cells = columns.cells_of_matrix(matrix.T, picks)
        for place, column in enumerate(found):
            if column is not None:
                _finish(column, place, cells)
        return cells

    def originals(self, rows: Sequence[int]) -> list[Any]:
        chosen = pa.array(np.asarray(rows, np.int64))
        values = (_naturals(column.take(chosen), self.untyped) for column in self._columns)
        return _rows(self.table, values)

    def _read_times(self, path: str, date_style: int) -> None:
        column = self.leaves[path]
        if pa.types.is_timestamp(column.type):
            self.times = _floats(column.cast(pa.int64())) / _PER_SECOND[column.type.unit]
            self.times[~((self.times > -62e9) & (self.times < 253.4e9))] = np.nan  # years 1 to 9999
        elif _is_numeric(column):
            self.times = columns.times_from_numbers(self.cells((path,)).values[:, 0], date_style)
        else:
            self.times = columns.times_from_texts(
                *_texts(column),
                date_style,
                lambda rows: list(map(str, column.take(rows).to_pylist())),
            )


def _leaves(names: list[str], arrays: list[Any]) -> Iterator[tuple[str, Any]]:
    for name, array in zip(names, arrays, strict=True):
        if pa.types.is_struct(array.type):
            yield from _leaves([f"{name}.{field.name}" for field in array.type], array.flatten())
        else:
            yield name, array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _is_numeric(column: Any) -> bool:
    if column is None or column.type == pa.uint64():
        return False
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def _floats(column: Any) -> Any:
    return column.to_numpy(zero_copy_only=False)


def _texts(column: Any) -> tuple[Bytes, Ints]:
    """Any column as text, in which null is empty."""
    if pa.types.is_temporal(column.type):  # spelled as the same moment in any other format is
        column = pa.array(_naturals(column, False), pa.string())
    column = column.cast(pa.large_string()).fill_null("")
    _, edges, text = column.buffers()
    edges = np.frombuffer(edges, np.int64, len(column) + 1, column.offset * 8)
    return columns.read_only(text or b""), np.column_stack([edges[:-1], edges[1:]])


def _finish(column: Any, place: int, cells: Cells) -> None:
    """Fill in whatever a float cannot say about a column."""
    if column.type == pa.int64():
        integers = column.fill_null(0).to_numpy()
        columns.mark_long_integers(integers, place, cells.codes)
    elif not _is_numeric(column):
        buffer, spans = _texts(column)
        columns.fill_from_texts(buffer, spans, place, *cells)


def rows_of(table: Any) -> list[dict[str, Any]]:
    """Any table as dicts."""
    return _rows(table, map(_objects, _columns_of(table)))


def _columns_of(table: Any) -> list[Any]:
    return [_in_seconds(each.cast(_readable(each.type), safe=False)) for each in table.columns]


def _in_seconds(column: Any) -> Any:
    if not pa.types.is_duration(column.type):
        return column
    return pa.array(
        _floats(column.cast(pa.int64())) / _PER_SECOND[column.type.unit], from_pandas=True
    )


def _rows(table: Any, values: Iterable[list[Any]]) -> list[dict[str, Any]]:
    names = table.column_names
    return [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]


def _objects(column: Any) -> list[Any]:
    try:
        return column.to_pylist(maps_as_pydicts="lossy")  # type: ignore[no-any-return]
    except (OverflowError, ValueError):  # such as a date past the year 9999
        if len(column) == 1:
            return [None]
        return _objects(column[: len(column) // 2]) + _objects(column[len(column) // 2 :])


def _readable(kind: Any) -> Any:
    """Python's times have no nanoseconds, and few of Arrow's functions take Polars' strings."""
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _readable(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_readable(field.type)) for field in kind])
    if getattr(kind, "unit", None) != "ns":
        return kind
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")


def _naturals(column: Any, untyped: bool) -> list[Any]:
    """A column's values as the equal JSON would have them."""
    values = _objects(column)
    if pa.types.is_integer(column.type):
        return values
    if not untyped and not pa.types.is_decimal(column.type):
        return strict(values)  # type: ignore[no-any-return]
    cells = columns.empty_cells(len(column), 1)
    _finish(column, 0, cells)
    numbers, kinds = cells.values[:, 0].tolist(), cells.kinds[:, 0].tolist()
    return list(map(_natural, map(str, values), numbers, kinds))


def _natural(text: str, number: float, kind: int) -> Any:
    if kind == NUMBER:
        digits = text.strip().lstrip("+-")
        if not digits.isdigit():
            return number
        return text if digits[0] == "0" and len(digits) > 1 else int(text)  # 007 is a code
    return bool(number) if kind == BOOLEAN else text if kind == TEXT else None
