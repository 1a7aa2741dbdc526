"""The items of the messages that are arrays."""

import numpy as np

from stream_iforest.decode.limits import EVENTS_IN_MESSAGE, MESSAGE_BYTES
from stream_iforest.decode.msgpack.heads import ARRAY, MAP, OTHER, TEXT, read_head
from stream_iforest.decode.scalars.machine import address_of
from stream_iforest.kernel import inlined, kernel
from stream_iforest.records import Bytes, Ints


@inlined
def _open_array(at: int, end: int) -> tuple[int, int]:
    """Where a message's items start, and their count; 0 unless it is an array within limits."""
    first, kind, count = read_head(at, end)
    fits = end - at <= MESSAGE_BYTES and count <= min(end - at, EVENTS_IN_MESSAGE)
    return first, count if kind == ARRAY and fits else 0


@inlined
def _value_end(at: int, end: int) -> int:
    """Past `end` if the value is cut off, or holds a type that only the library knows."""
    left = 1
    while left > 0:
        at, kind, number = read_head(at, end)
        if kind == OTHER:
            return end + 1
        at += number if kind == TEXT else 0
        left += (number if kind == ARRAY else 2 * number if kind == MAP else 0) - 1
    return at


@kernel
def split(buffer: Bytes, messages: Ints) -> Ints:
    """A row (start, end, message, index) for each item. A message of another shape gives none."""
    base, count, size = address_of(buffer), 0, 0
    for row in range(len(messages)):
        size += _open_array(base + messages[row, 0], base + messages[row, 1])[1]
    items = np.empty((size, 4), np.int64)
    for row in range(len(messages)):
        end = base + messages[row, 1]
        at, length = _open_array(base + messages[row, 0], end)
        for item in range(count, count + length):
            items[item, 0] = at - base
            at = _value_end(at, end)
            items[item, 1], items[item, 2], items[item, 3] = at - base, row, item - count
        count += length if at == end else 0
    return items[:count]
