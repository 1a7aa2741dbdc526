"""Rows that wait on disk until the type of each column is known.

In JSON, CSV or a folder, a column may appear late, or turn from integers into text, and an output
file has one schema from its first byte.
"""

from collections.abc import Iterator
from typing import IO, Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream_iforest.decode.columns import empty_cells, fill_from_texts
from stream_iforest.decode.text_tables import text_and_edges
from stream_iforest.records import MISSING

_BATCH_BYTES = 2**24  # and so the size of a Parquet row group


class Column(NamedTuple):
    values: Any
    kind: Any  # the Arrow type that these values could be given

    @classmethod
    def of(cls, values: Any) -> Self:
        return cls(values, pa.null() if values.null_count == len(values) else values.type)


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._batches = file, 0
        self._kinds: dict[str, Any] = {}

    def add(self, columns: dict[str, Column]) -> None:
        for name, column in columns.items():
            self._kinds[name] = _widest(self._kinds.get(name, column.kind), column.kind)
        batch = pa.record_batch({name: column.values for name, column in columns.items()})
        with pa.ipc.new_stream(self._file, batch.schema) as stream:
            stream.write_batch(batch)
        self._batches += 1

    @property
    def schema(self) -> Any:
        return pa.schema(self._kinds)

    def tables(self) -> Iterator[Any]:
        """All rows, in order, as tables of `schema`."""
        self._file.seek(0)
        schema, batches, size = self.schema, [], 0
        for left in reversed(range(self._batches)):
            (batch,) = pa.ipc.open_stream(self._file)
            found = dict(zip(batch.column_names, batch.columns, strict=True))
            columns = [_as(found.get(field.name), field.type, len(batch)) for field in schema]
            batches.append(pa.record_batch(columns, schema))
            size += batches[-1].nbytes
            if size > _BATCH_BYTES or not left:
                yield pa.Table.from_batches(batches)
                batches, size = [], 0


def without_missing(texts: Any) -> Any:
    """With null for `NA` and its like, which only a column that stays text keeps."""
    text, edges = text_and_edges(texts.cast(pa.large_string()).fill_null(""))
    cells = empty_cells(len(texts), 1)
    fill_from_texts(text, np.column_stack([edges[:-1], edges[1:]]), 0, *cells)
    return pc.if_else(pa.array(cells.kinds[:, 0] == MISSING), None, texts)


def _widest(first: Any, second: Any) -> Any:
    """The type that holds both; text if there is none."""
    try:
        both = [pa.schema({"": first}), pa.schema({"": second})]
        return pa.unify_schemas(both, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return pa.large_string()


def _as(values: Any, kind: Any, count: int) -> Any:
    if values is None or values.null_count == count:
        return pa.nulls(count, kind)
    if "string" in str(values.type) and "string" not in str(kind):
        values = without_missing(values)
        if values.null_count == count:
            return pa.nulls(count, kind)
    return values.cast(kind, safe=not pa.types.is_floating(kind))
