"""The records of an Avro container file."""

import io
from collections.abc import Iterator
from typing import Any

import fastavro

from stream_iforest.decode.schemas.avro import AvroSchema
from stream_iforest.decode.schemas.transcode import Transcoder
from stream_iforest.errors import UserError
from stream_iforest.offline.files.batches import BATCH_RECORDS, Batch, message_batches, row_batch
from stream_iforest.offline.files.blocks import BLOCK_BYTES, as_file


def avro_batches(blocks: Iterator[bytes], offset: int) -> Iterator[Batch]:
    try:
        file = fastavro.block_reader(as_file(blocks))
        schema = AvroSchema(file.metadata["avro.schema"], [])
        transcoder = Transcoder([schema.steps])
        for run in _runs(file):
            data = b"".join(block.bytes_.getvalue() for block in run)
            count = sum(block.num_records for block in run)
            if 0 < count <= len(data) and (maps := transcoder.records(data, count)):
                yield from message_batches(iter([maps]), "msgpack", offset)
            else:
                source = io.BytesIO(data)
                yield row_batch([schema.read_next(source) for _ in range(count)], offset)
            offset += count
    except Exception as error:  # fastavro lets out whatever damaged bytes happen to cause
        raise UserError(f"not a whole Avro container file ({type(error).__name__})") from None


def _runs(blocks: Any) -> Iterator[list[Any]]:
    """A file's own blocks are too small for a batch each."""
    run, size, records = [], 0, 0
    for block in blocks:
        run.append(block)
        size, records = size + len(block.bytes_.getvalue()), records + block.num_records
        if size >= BLOCK_BYTES or records >= BATCH_RECORDS:
            yield run
            run, size, records = [], 0, 0
    if run:
        yield run
