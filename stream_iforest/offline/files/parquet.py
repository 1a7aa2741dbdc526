"""The records of a Parquet file."""

import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from stream_iforest.errors import UserError
from stream_iforest.offline.files.batches import Batch, batch_size, row_batch
from stream_iforest.offline.files.blocks import as_file

_BUFFER_BYTES = 2**16  # for each column; without one, Arrow holds a whole row group


def parquet_batches(file: IO[bytes], blocks: Iterator[bytes], offset: int) -> Iterator[Batch]:
    with tempfile.TemporaryFile() as copy:
        # Parquet is read from its end, which a pipe or a compressed file does not have.
        if not _is_plain_parquet(file):
            shutil.copyfileobj(as_file(blocks), copy)
            file = copy
        try:
            table = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            done, about = 0, table.metadata
            for rows in table.iter_batches(batch_size(about.num_columns)):
                yield row_batch(rows, offset + done, (done + len(rows)) / about.num_rows)
                done += len(rows)
        except pa.ArrowException as error:
            raise UserError(f"not a whole Parquet file: {error}") from None


def _is_plain_parquet(file: IO[bytes]) -> bool:
    if not file.seekable():
        return False
    position = file.tell()
    file.seek(0)
    magic = file.read(4)
    file.seek(position)
    return magic == b"PAR1"
