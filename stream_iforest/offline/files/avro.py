"""The records of an Avro container file."""

from collections.abc import Iterator

from stream_iforest.decode.columns import PREFETCH_CELLS
from stream_iforest.decode.schemas.avro import container_records
from stream_iforest.offline.files.batches import BATCH_BYTES, BATCH_RECORDS, FileBatch, row_batch
from stream_iforest.offline.files.blocks import as_file


def avro_batches(blocks: Iterator[bytes], offset: int) -> Iterator[FileBatch]:
    """Batches numbered from `offset`, each ended by the first of the bounds that it reaches."""
    rows, values, size = [], 0, 0
    for record in container_records(as_file(blocks)):
        rows.append(record.value)
        values, size = values + record.values, size + record.size
        if len(rows) == BATCH_RECORDS or values > PREFETCH_CELLS or size > BATCH_BYTES:
            yield row_batch(rows, offset)
            rows, values, size, offset = [], 0, 0, offset + len(rows)
    if rows:
        yield row_batch(rows, offset)
