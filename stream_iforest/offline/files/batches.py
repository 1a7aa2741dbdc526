"""Some records of a file that are read but not yet decoded."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from stream_iforest.decode import Decoder, as_events
from stream_iforest.decode.python import unkeyed
from stream_iforest.records import Bytes, Events, Ints, Messages
from stream_iforest.settings.input import InputSettings

BATCH_RECORDS = 16_384
BATCH_VALUES = 2**20


class Batch(NamedTuple):
    records: int
    decode: Callable[[InputSettings, tuple[str, ...]], Events]
    share: float = 0  # how far into the file they end, where its position does not tell


def batch_size(columns: int) -> int:
    return min(BATCH_RECORDS, 1 + BATCH_VALUES // max(1, columns))


def row_batch(rows: Any, offset: int, share: float = 0) -> Batch:
    """A batch of an Arrow table's rows, or of Python objects."""
    return Batch(len(rows), functools.partial(as_events, rows, first_offset=offset), share)


def message_batches(
    found: Iterator[tuple[Bytes, Ints]], kind: Literal["json", "msgpack"], offset: int
) -> Iterator[Batch]:
    """Batches from the spans of messages in each of some buffers."""

    def decode(messages: Messages, settings: InputSettings, paths: tuple[str, ...]) -> Events:
        plain = InputSettings(format=kind, time=settings.time, dates=settings.dates)
        return Decoder(plain).decode(messages, paths)

    for buffer, spans in found:
        for start in range(0, len(spans), BATCH_RECORDS):
            messages = unkeyed(buffer, spans[start : start + BATCH_RECORDS], offset)
            offset += len(messages)
            yield Batch(len(messages), functools.partial(decode, messages))
