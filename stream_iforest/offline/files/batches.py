"""Some records of a file that are read but not yet decoded."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_iforest.decode import Decoder, as_events
from stream_iforest.decode.columns import piece_size
from stream_iforest.decode.python import unkeyed
from stream_iforest.records import Bytes, Events, Ints, Messages
from stream_iforest.settings.input import InputSettings

BATCH_RECORDS = 16_384
BATCH_BYTES = 2**24
# A message that is an array can hold an event, or a reject, in each of its bytes.
BATCH_ARRAY_BYTES = 2**17

_ARRAY_STARTS = {"json": list(b"["), "msgpack": [*range(0x90, 0xA0), 0xDC, 0xDD]}


class FileBatch(NamedTuple):
    """`decode(settings, paths)` gives the events of `records` records."""

    records: int
    decode: Callable[[InputSettings, tuple[str, ...]], Events]
    share: float = 0  # how far into the file they end, where its position does not tell


def batch_size(values: int, size: int) -> int:
    """How many records make a batch, if each has about this many values and bytes."""
    return min(BATCH_RECORDS, piece_size(values), 1 + BATCH_BYTES // max(1, size))


def row_batch(rows: Any, offset: int, share: float = 0) -> FileBatch:
    """A batch of an Arrow table's rows, or of Python objects."""
    return FileBatch(len(rows), functools.partial(as_events, rows, first_offset=offset), share)


def message_batches(
    found: Iterator[tuple[Bytes, Ints]], kind: Literal["json", "msgpack", "influx"], offset: int
) -> Iterator[FileBatch]:
    """Batches from the spans of messages in each of some buffers."""

    def decode(messages: Messages, settings: InputSettings, paths: tuple[str, ...]) -> Events:
        is_otlp = kind == "json" and settings.format == "otlp" and not settings.payload
        return Decoder(settings if is_otlp else replace(settings, format=kind)).decode(
            messages, paths
        )

    for buffer, spans in found:
        starts, ends = spans.T
        array_sizes = (ends - starts) * np.isin(buffer[starts], _ARRAY_STARTS.get(kind, []))
        cuts = np.flatnonzero(np.diff(array_sizes.cumsum() // BATCH_ARRAY_BYTES)) + 1
        edges = sorted({*range(0, len(spans), BATCH_RECORDS), *cuts.tolist(), len(spans)})
        for start, stop in itertools.pairwise(edges):
            messages = unkeyed(buffer, spans[start:stop], offset)
            offset += len(messages)
            yield FileBatch(len(messages), functools.partial(decode, messages))
