"""Formats that a library turns into Python objects, which are written as msgpack or JSON."""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from stream_iforest.decode import limits
from stream_iforest.decode.columns import read_only
from stream_iforest.decode.json.events import JsonEvents
from stream_iforest.decode.json.framing import Part, json_parts, limited
from stream_iforest.decode.limits import Unreadable
from stream_iforest.decode.merged import Merged, merged, take_messages
from stream_iforest.decode.msgpack.maps import Maps
from stream_iforest.decode.objects import append_map, to_json
from stream_iforest.records import Bytes, Events, Ints, Messages
from stream_iforest.settings.input import InputSettings

Reader = Callable[[bytes], Any]  # gives an event or a list of them, or raises Unreadable

# A schema's names can make JSON thousands of times larger than its messages. Past this size, only
# one chunk of it is held at a time, and a chunk is decoded again when its values are asked for.
CHUNK_BYTES = 32 * 2**20
_FEWEST_AS_MAPS = 16  # messages; fewer would not repay the trial of the first
_LARGEST_MAP = limits.MESSAGE_BYTES // 8  # so that its JSON would be within the limit too


def decode_with(
    read: Reader, messages: Messages, settings: InputSettings, paths: tuple[str, ...]
) -> Events:
    """The events that `read` finds. A schema id from a record header is put before its value."""
    return in_chunks(functools.partial(_json_chunk, read, settings), messages, paths)


def decode_records(
    read: Reader, messages: Messages, settings: InputSettings, paths: tuple[str, ...]
) -> Events:
    """As `decode_with`, through msgpack, which is written several times as quickly as JSON.

    A message that is no plain map is read a second time, so the first decides for the batch.
    """
    if len(messages) < _FEWEST_AS_MAPS or not _maps(read, settings, messages[:1], ()).all_plain:
        return decode_with(read, messages, settings, paths)
    return in_chunks(functools.partial(_maps_chunk, read, settings), messages, paths)


def in_chunks(
    decode_chunk: Callable[[Messages, tuple[str, ...]], tuple[Events, int]],
    messages: Messages,
    paths: tuple[str, ...],
) -> Events:
    """`decode_chunk` gives the events of the first messages, and how many messages those are."""
    events, count = decode_chunk(messages, paths)
    if count == len(messages):
        return events
    starts = [0, count]

    def chunks() -> Iterator[Events]:
        yield events
        while starts[-1] < len(messages):
            following, count = decode_chunk(messages[starts[-1] :], ())
            starts.append(starts[-1] + count)
            yield following

    @functools.lru_cache(maxsize=2)
    def chunk_at(number: int) -> Events:
        return decode_chunk(messages[starts[number] :], ())[0]

    return Merged(chunks(), chunk_at)


def _json_chunk(
    read: Reader, settings: InputSettings, messages: Messages, paths: tuple[str, ...]
) -> tuple[Events, int]:
    buffer, spans, failures = _written(read, _append_json, messages)

    def parts_of(row: int) -> list[Part]:
        if row in failures:
            raise Unreadable(*failures[row])
        return json_parts(buffer[slice(*spans[row])].tobytes())

    return JsonEvents(messages[: len(spans)], buffer, spans, settings, paths, parts_of), len(spans)


def _maps_chunk(
    read: Reader, settings: InputSettings, messages: Messages, paths: tuple[str, ...]
) -> tuple[Events, int]:
    maps = _maps(read, settings, messages, paths)
    if maps.all_plain:
        return maps, len(maps)
    rest = decode_with(read, take_messages(messages, np.flatnonzero(~maps.plain)), settings, paths)
    return merged([maps.where(maps.plain), rest]), len(maps)


def _maps(
    read: Reader, settings: InputSettings, messages: Messages, paths: tuple[str, ...]
) -> Maps:
    buffer, spans, _ = _written(read, append_map, messages)
    spans[spans[:, 1] - spans[:, 0] > _LARGEST_MAP] = -1
    return Maps(messages[: len(spans)], buffer, spans, settings, paths)


def _written(
    read: Reader, write: Callable[[Any, bytearray], None], messages: Messages
) -> tuple[Bytes, Ints, dict[int, tuple[str, str]]]:
    """The first messages rewritten, up to CHUNK_BYTES: a buffer, spans, and why some are empty."""
    starts, ends = messages.values.T
    too_large = ends - starts > limits.MESSAGE_BYTES
    values = _cut(messages.buffer, starts, np.where(too_large, starts, ends))
    if messages.schema_ids is not None and messages.schema_ids.max(initial=-1) >= 0:
        values = map(operator.add, _cut(messages.buffer, *messages.schema_ids.T), values)
    out, edges = bytearray(), [0]
    failures = {}  # not the errors, whose tracebacks hold this frame
    for value in values:
        try:
            write(read(value), out)
        except Unreadable as error:
            failures[len(edges) - 1] = error.cause, error.reason
        edges.append(size := len(out))
        if size > CHUNK_BYTES:
            break
    spans = np.array(edges).repeat(2)[1:-1].reshape(-1, 2)
    for row in np.flatnonzero(too_large[: len(spans)]).tolist():
        spans[row], failures[row] = 0, limits.TOO_LARGE
    spans[starts[: len(spans)] < 0] = -1
    return read_only(out), spans, failures


def _cut(buffer: Bytes, starts: Ints, ends: Ints) -> Iterator[bytes]:
    """The bytes of each span. A null span has none."""
    data, spans = buffer.data, zip(starts.tolist(), ends.tolist(), strict=True)
    return (data[start:end].tobytes() for start, end in spans)


def _append_json(value: Any, out: bytearray) -> None:
    if type(value) is list:
        text = b"[%s]" % b",".join(map(to_json, limited(value)))
    else:
        text = to_json(value)
    if len(text) > limits.MESSAGE_BYTES:
        raise Unreadable(*limits.TOO_LARGE_AS_JSON)
    out += text
