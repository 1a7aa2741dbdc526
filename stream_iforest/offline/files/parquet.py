"""The records of a Parquet file."""

import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from stream_iforest.decode.table_layout import layout_of
from stream_iforest.errors import UserError
from stream_iforest.offline.files.batches import FileBatch, batch_size, row_batch
from stream_iforest.offline.files.blocks import as_file

_BUFFER_BYTES = 2**16  # for each column; without one, Arrow holds a whole row group
_BATCHES_A_READ = 4  # each read has a cost for each column


def parquet_batches(file: IO[bytes], blocks: Iterator[bytes], offset: int) -> Iterator[FileBatch]:
    """A file's rows, numbered from `offset`. `blocks` are its decompressed bytes."""
    with tempfile.TemporaryFile() as copy:
        # Parquet is read from its end, which a pipe or a compressed file does not have.
        if not _is_plain_parquet(file):
            shutil.copyfileobj(as_file(blocks), copy)
            file = copy
        try:
            table = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            layout_of(table.schema_arrow).check_names()
            done, total, size = 0, table.metadata.num_rows, _batch_size(table)
            for read in table.iter_batches(_BATCHES_A_READ * size):
                for start in range(0, len(read), size):
                    rows = read.slice(start, size)
                    yield row_batch(rows, offset + done, (done + len(rows)) / total)
                    done += len(rows)
        except pa.ArrowException as error:
            raise UserError(f"not a whole Parquet file: {error}") from None


def _batch_size(table: Any) -> int:
    """The rows in a batch, from the average row of the row group in which that is largest."""
    about, columns = table.metadata, list(table.schema)
    lists = {at: len(each.path) for at, each in enumerate(columns) if each.max_repetition_level}
    # A table with lists is read as dicts, each of which is written out with all its names.
    name_bytes = sum(len(column.path) for column in columns) if lists else 0
    size = batch_size(len(columns), name_bytes)
    for group in map(about.row_group, range(about.num_row_groups)):
        items = {at: group.column(at).num_values for at in lists}
        data_bytes = group.total_byte_size + sum(items[at] * lists[at] for at in lists)
        rows = max(1, group.num_rows)
        values = len(columns) + sum(items.values()) // rows
        size = min(size, batch_size(values, name_bytes + data_bytes // rows))
    return size


def _is_plain_parquet(file: IO[bytes]) -> bool:
    if not file.seekable():
        return False
    position = file.tell()
    file.seek(0)
    magic = file.read(4)
    file.seek(position)
    return magic == b"PAR1"
