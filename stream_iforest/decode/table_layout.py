"""What an Arrow schema says about its tables, worked out once for all batches that share it."""

import functools
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stream_iforest.decode.limits import PATH_BYTES_IN_EVENT
from stream_iforest.decode.scalars.shapes import source_of
from stream_iforest.errors import UserError
from stream_iforest.records import Ints


class Layout:
    def __init__(self, schema: Any) -> None:
        self.types = schema.types
        self.places = {name: place for place, name in enumerate(schema.names)}
        # Lists and maps have paths that differ by row, so a table with them is read as dicts.
        self.has_scalar_leaves = all(map(_has_scalar_leaves, self.types))
        self.is_flat = not any(
            pa.types.is_struct(kind) or pa.types.is_dictionary(kind) for kind in self.types
        )
        self.casts = {
            place: normal
            for place, kind in enumerate(self.types)
            if (normal := _normalized_type(kind)) != kind or pa.types.is_duration(kind)
        }
        self._path_bytes = _path_bytes(schema, 0)

    def check_names(self) -> None:
        """Raise UserError if the columns' paths are too long for an event."""
        if self._path_bytes > PATH_BYTES_IN_EVENT:
            most = PATH_BYTES_IN_EVENT >> 20
            raise UserError(f"the names of the columns total more than {most} MiB")


def layout_of(schema: Any) -> Layout:
    return _layout(schema.remove_metadata())  # a schema with metadata may have no hash


_layout = functools.lru_cache(maxsize=8)(Layout)


class Sources(NamedTuple):
    """The columns of a flat table that some paths are read from. A pair is (path, column)."""

    numbers: list[int]  # the columns that are read as floats, those of int64 first
    picks: Ints  # for each path, its place among `numbers`, or -1
    integers: list[tuple[int, int]]  # int64, which floats may not hold exactly
    texts: list[tuple[int, int]]
    shapes: list[tuple[int, int]]


@functools.lru_cache(maxsize=16)
def sources_of(paths: tuple[str, ...], layout: Layout) -> Sources:
    integers, floats, texts, shapes = [], [], [], []
    for place, (path, is_shape) in enumerate(map(source_of, paths)):
        if (column := layout.places.get(path)) is None:
            continue
        if layout.types[column] == pa.int64():
            integers.append((place, column))
        elif is_numeric(layout.types[column]):
            floats.append((place, column))
        else:
            texts.append((place, column))
        if is_shape:
            shapes.append((place, column))
    numbers, picks = integers + floats, np.full(len(paths), -1)
    picks[[place for place, _ in numbers]] = np.arange(len(numbers))
    return Sources([column for _, column in numbers], picks, integers, texts, shapes)


def is_numeric(kind: Any) -> bool:
    """Whether a column is read as floats. One of uint64 is read as text, to keep its digits."""
    return bool(kind != pa.uint64() and (pa.types.is_floating(kind) or pa.types.is_integer(kind)))


def _has_scalar_leaves(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return all(_has_scalar_leaves(field.type) for field in kind)
    if pa.types.is_dictionary(kind):
        return _has_scalar_leaves(kind.value_type)
    names = ("int", "uint", "float", "double", "half", "decimal", "bool", "null", "date", "time")
    return str(kind).startswith((*names, "duration", "string", "large_string"))


def _path_bytes(fields: Any, parent_size: int) -> int:
    total = 0
    for field in fields:
        size, kind = parent_size + len(field.name), field.type
        total += size + (_path_bytes(kind, size + 1) if pa.types.is_struct(kind) else 0)
    return total


def _normalized_type(kind: Any) -> Any:
    """A type without nanoseconds, which Python lacks, or string views, which Arrow seldom takes."""
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _normalized_type(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_normalized_type(field.type)) for field in kind])
    if getattr(kind, "unit", None) != "ns":
        return kind
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")
