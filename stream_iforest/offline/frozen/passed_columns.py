"""The input's own columns, such as ids and labels, on their way to the output of `score`."""

import contextlib
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_iforest.decode.json.columns import leaf_columns
from stream_iforest.decode.tables import TableEvents
from stream_iforest.decode.text_tables import TextEvents
from stream_iforest.offline.frozen.as_json import as_json
from stream_iforest.offline.frozen.spool import TypedColumn, without_missing
from stream_iforest.records import Events

# Texts that convert to numbers without loss. 007 and a 20-digit id stay text.
_NUMBERS = {
    pa.int64(): r"^(0|-?[1-9]\d{0,17})$",
    pa.float64(): r"^-?((0|[1-9]\d{0,14})|(0|[1-9]\d{0,14})\.\d+([eE][-+]?\d\d?)?)$",
}


def passed_columns(events: Events, is_passed: Callable[[str], bool]) -> dict[str, TypedColumn]:
    """The columns of `events` for which `is_passed` holds, by dotted path."""
    if isinstance(events, TextEvents):
        names = filter(is_passed, events.table.column_names)
        return {name: _from_text(events.table[name]) for name in names}
    if isinstance(events, TableEvents):
        leaves, places = events.leaves, enumerate(events.leaves.schema.names)
        arrays = {path: leaves.column(place) for place, path in places if is_passed(path)}
        if leaves is not events.table:
            arrays |= {p: times for p, times in _exact_times(events.table).items() if p in arrays}
        return {path: TypedColumn.of(array) for path, array in arrays.items()}
    found = leaf_columns(*as_json(events, np.arange(len(events))), is_passed)
    return {path: _from_values(values) for path, values in found.items()}


def _exact_times(batch: Any) -> dict[str, Any]:
    """The temporal columns by path, with the nanoseconds that the decoder drops."""
    table = pa.Table.from_batches([batch])
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns = zip(table.column_names, table.columns, strict=True)
    return {path: c.combine_chunks() for path, c in columns if pa.types.is_temporal(c.type)}


def _from_text(texts: Any) -> TypedColumn:
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    present = without_missing(texts)
    if present.null_count == len(texts):
        return TypedColumn(texts, pa.null())
    for kind, pattern in _NUMBERS.items():
        if pc.all(pc.match_substring_regex(present, pattern)).as_py():
            return TypedColumn(texts, kind)
    return TypedColumn.of(texts)


def _from_values(values: list[Any]) -> TypedColumn:
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        with contextlib.suppress(pa.ArrowException, OverflowError):
            return TypedColumn.of(pa.array(values))
    return TypedColumn.of(pa.array(map(_as_text, values), pa.string()))


def _as_text(value: Any) -> str | None:
    return value if isinstance(value, str | None) else msgspec.json.encode(value).decode()
