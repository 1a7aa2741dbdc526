"""The records of an Avro container file."""

import itertools
from collections.abc import Iterator

from stream_iforest.decode.schemas.avro import container_records
from stream_iforest.offline.files.batches import Batch, batch_size, row_batch
from stream_iforest.offline.files.blocks import as_file
from stream_iforest.paths import leaves


def avro_batches(blocks: Iterator[bytes], offset: int) -> Iterator[Batch]:
    records = container_records(as_file(blocks))
    for first in records:
        rows = [first, *itertools.islice(records, batch_size(len(leaves(first))) - 1)]
        yield row_batch(rows, offset)
        offset += len(rows)
