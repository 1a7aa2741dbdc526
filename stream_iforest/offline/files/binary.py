"""The records of Parquet, Avro and msgpack files."""

import functools
import io
import itertools
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO, Any

import msgpack
import numpy as np

from stream_iforest.decode import as_events
from stream_iforest.decode.columns import read_only
from stream_iforest.decode.limits import MESSAGE_BYTES
from stream_iforest.errors import UserError
from stream_iforest.offline.files.blocks import BATCH_RECORDS, BLOCK_BYTES, Batch, BlockFile
from stream_iforest.offline.files.json import message_batches
from stream_iforest.records import Bytes, Ints

_BATCH_VALUES = 2**20


def _batch(rows: Any, offset: int, share: float = 0) -> Batch:
    return Batch(len(rows), functools.partial(as_events, rows, first_offset=offset), share)


def parquet_batches(file: IO[bytes], blocks: Iterator[bytes], offset: int) -> Iterator[Batch]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with tempfile.TemporaryFile() as copy:
        # Parquet is read from its end, which a pipe or a compressed file does not have.
        if not _is_plain_parquet(file):
            shutil.copyfileobj(BlockFile(blocks), copy)
            file = copy
        try:
            table = pq.ParquetFile(file, buffer_size=BLOCK_BYTES // 16, pre_buffer=False)
            size = min(BATCH_RECORDS, 1 + _BATCH_VALUES // max(1, table.metadata.num_columns))
            done = 0
            for rows in table.iter_batches(size, use_threads=False):
                yield _batch(rows, offset + done, (done + len(rows)) / table.metadata.num_rows)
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


def avro_batches(blocks: Iterator[bytes], offset: int) -> Iterator[Batch]:
    import fastavro

    try:
        records = fastavro.reader(io.BufferedReader(BlockFile(blocks)))
        while rows := list(itertools.islice(records, BATCH_RECORDS)):
            yield _batch(rows, offset)
            offset += len(rows)
    except Exception as error:  # fastavro lets out whatever damaged bytes happen to cause
        raise UserError(f"not a whole Avro container file ({type(error).__name__})") from None


def msgpack_batches(blocks: Iterator[bytes], offset: int) -> Iterator[Batch]:
    return message_batches(_msgpack_values(blocks), "msgpack", offset)


def _msgpack_values(blocks: Iterator[bytes]) -> Iterator[tuple[Bytes, Ints]]:
    rest, opening = b"", b""
    for block in blocks:
        if len(rest) > MESSAGE_BYTES:
            raise UserError(f"a msgpack value in it does not end within {MESSAGE_BYTES >> 20} MiB")
        text, edges = rest + block, [0]
        while not _find_ends(text, edges):
            # msgpack marks no records, so damage reaches to what opens as the one before did.
            opening = opening or text[: min(edges[1], 3) if len(edges) > 1 else 0]
            resumed = text.find(opening, edges[-1] + 1)
            if resumed < 0:
                break
            edges.append(resumed)
        rest = text[edges[-1] :]
        yield read_only(text), np.column_stack([edges[:-1], edges[1:]]).astype(np.int64)
    if rest:
        yield read_only(rest), np.array([(0, len(rest))])


def _find_ends(text: bytes, edges: list[int]) -> bool:
    """Add the end of each whole value after the last edge. False if one is damaged."""
    start, source = edges[-1], io.BytesIO(text)
    source.seek(start)
    unpacker = msgpack.Unpacker(source, read_size=4096, max_buffer_size=2 * MESSAGE_BYTES)
    try:
        while True:
            unpacker.skip()
            edges.append(start + unpacker.tell())
    except msgpack.OutOfData:
        return True
    except ValueError:
        return False
