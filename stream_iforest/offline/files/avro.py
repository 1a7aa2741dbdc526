"""The records of an Avro container file."""

import itertools
from collections.abc import Iterator

import fastavro

from stream_iforest.errors import UserError
from stream_iforest.offline.files.batches import Batch, batch_size, row_batch
from stream_iforest.offline.files.blocks import as_file
from stream_iforest.paths import leaves


def avro_batches(blocks: Iterator[bytes], offset: int) -> Iterator[Batch]:
    try:
        records = fastavro.reader(as_file(blocks))
        for first in records:
            rows = [first, *itertools.islice(records, batch_size(len(leaves(first))) - 1)]
            yield row_batch(rows, offset)
            offset += len(rows)
    except Exception as error:  # fastavro lets out whatever damaged bytes happen to cause
        raise UserError(f"not a whole Avro container file ({type(error).__name__})") from None
