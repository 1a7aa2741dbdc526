"""Rows that wait on disk until the type of each column is known.

In JSON, CSV or a folder, a column may appear late, or turn from integers into text, and an output
file has one schema from its first byte.
"""

from collections.abc import Iterator
from typing import IO, Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from stream_iforest.decode.columns import empty_cells, fill_from_texts
from stream_iforest.decode.json.columns import TooManyColumns
from stream_iforest.decode.text_tables import text_and_spans
from stream_iforest.errors import UserError
from stream_iforest.records import MISSING

_BATCH_BYTES = 2**24  # and so the size of a Parquet row group
MOST_LATE_COLUMNS = 2000  # that the first rows do not have


class TypedColumn(NamedTuple):
    values: Any
    kind: Any  # the Arrow type that these values could be given

    @classmethod
    def of(cls, values: Any) -> Self:
        return cls(values, pa.null() if values.null_count == len(values) else values.type)


class Spool:
    """Stores batches of differing columns in `file`, and reads them back under one schema."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._batches = file, 0
        self._kinds: dict[str, Any] = {}
        self._most_columns = 0

    def add(self, columns: dict[str, TypedColumn]) -> None:
        self._most_columns = self._most_columns or len(columns) + MOST_LATE_COLUMNS
        for name, column in columns.items():
            if (kind := self._kinds.setdefault(name, column.kind)) != column.kind:
                self._kinds[name] = _common_type(kind, column.kind)
            if len(self._kinds) > self._most_columns:
                raise TooManyColumns(name)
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
            columns = [_cast(found.get(field.name), field, len(batch)) for field in schema]
            batches.append(pa.record_batch(columns, schema))
            size += batches[-1].nbytes
            if size > _BATCH_BYTES or not left:
                yield pa.Table.from_batches(batches)
                batches, size = [], 0


def is_text(kind: Any) -> bool:
    """Whether an Arrow type is any kind of string, or a dictionary of strings."""
    return "string" in str(kind)


def without_missing(texts: Any) -> Any:
    """`texts` with null in place of `NA` and the other spellings of a missing value."""
    cells = empty_cells(len(texts), 1)
    text, spans = text_and_spans(texts)
    fill_from_texts(text, spans, 0, *cells)
    return pc.if_else(pa.array(cells.kinds[:, 0] == MISSING), None, texts)


def _common_type(first: Any, second: Any) -> Any:
    """The type that holds both; text if there is none."""
    try:
        both = [pa.schema({"": first}), pa.schema({"": second})]
        return pa.unify_schemas(both, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return pa.large_string()


def _cast(values: Any, field: Any, count: int) -> Any:
    """`values` in the type of `field`; `count` nulls if the batch lacks the column."""
    if values is not None and is_text(values.type) and not is_text(field.type):
        values = without_missing(values)
    if values is None or values.null_count == count:
        return pa.nulls(count, field.type)
    try:
        return values.cast(field.type, safe=not pa.types.is_floating(field.type))
    except pa.ArrowException:  # Arrow's message would quote the value
        raise UserError(
            f'the column "{field.name}" has several types, and some of its {values.type} values'
            f" do not fit into {field.type}"
        ) from None
