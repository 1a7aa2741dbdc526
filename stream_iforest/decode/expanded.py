"""Messages that are expanded into several events each, which are then read as JSON."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from stream_iforest.decode import limits
from stream_iforest.decode.columns import line_spans, read_only
from stream_iforest.decode.json.events import JsonEvents
from stream_iforest.decode.json.fallback import raw_value
from stream_iforest.decode.json.framing import BadPart, Part
from stream_iforest.decode.library_formats import CHUNK_BYTES, in_chunks
from stream_iforest.decode.limits import Unreadable
from stream_iforest.decode.merged import take_messages
from stream_iforest.decode.objects import to_json, to_lines
from stream_iforest.records import Bytes, Events, Ints, Messages
from stream_iforest.settings.input import InputSettings

# Gives a message's events and its BadParts, one by one, or raises Unreadable.
Expander = Callable[[bytes], Iterable[Any]]

# Events are written together while they cannot take far more than this: none is much larger
# than its message.
_PIECE_BYTES = 2**23


class Parts(NamedTuple):
    """The events of some messages as JSON, in order."""

    text: Bytes
    spans: Ints
    counts: Ints  # in each message
    bad: dict[int, BadPart]  # by their place in `spans`, where they are blank


def decode_expanded(
    expand: Expander,
    messages: Messages,
    settings: InputSettings,
    paths: tuple[str, ...],
    own_time: str | None = None,
) -> Events:
    """Without `input.time`, an event has the time at its path `own_time`, or else its message's."""

    def decode_chunk(some: Messages, hint: tuple[str, ...]) -> tuple[Events, int]:
        parts = _first_parts(expand, some)
        return events_of_parts(parts, some, settings, hint, own_time), len(parts.counts)

    return in_chunks(decode_chunk, messages, paths)


def events_of_parts(
    parts: Parts,
    messages: Messages,
    settings: InputSettings,
    paths: tuple[str, ...],
    own_time: str | None,
) -> Events:
    """A message without parts counts as skipped."""
    text, spans, counts, bad = parts
    rows = np.repeat(np.arange(len(counts)), counts)
    indexes = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]

    def irregular(at: int) -> list[Part]:
        return [bad.get(at) or text[slice(*spans[at])].tobytes()]

    # Each part is read as a message of its own, whose offset is its place.
    spread = replace(take_messages(messages, rows), offsets=np.arange(len(rows)))
    timed = replace(settings, time=settings.time_path or own_time)
    events = JsonEvents(spread, text, spans, timed, paths, irregular, split=False)
    kept, offsets = events.offsets, messages.offsets[rows]
    events.offsets, events.indexes = offsets[kept], indexes[kept]
    events.refusals = [
        each._replace(offset=offsets.item(each.offset), part=indexes.item(each.offset))
        for each in events.refusals
    ]
    events.skipped += int(np.count_nonzero(counts == 0))
    if settings.time is None:
        events.times = np.where(np.isnan(events.times), spread.times[kept], events.times)
    return events


def _first_parts(expand: Expander, messages: Messages) -> Parts:
    """Those of the first messages, up to CHUNK_BYTES."""
    texts, counts, data = [], [], messages.buffer.data
    bad: dict[int, BadPart] = {}
    lines = size = 0
    for row, (start, end) in enumerate(messages.values.tolist()):
        try:
            if end - start > limits.MESSAGE_BYTES:
                raise Unreadable(*limits.TOO_LARGE)
            parts = iter(expand(data[start:end].tobytes()) if start >= 0 else ())
            text, count, own = _as_lines(parts, 1 + _PIECE_BYTES // (1 + end - start))
        except (Unreadable, RecursionError) as error:
            why = (error.cause, error.reason) if isinstance(error, Unreadable) else limits.TOO_DEEP
            text, count, own = b"\n", 1, {0: BadPart(*why, raw_value(messages, row))}
        if own:
            bad |= {lines + index: part for index, part in own.items()}
        texts.append(text)
        counts.append(count)
        lines, size = lines + count, size + len(text)
        if size > CHUNK_BYTES:
            break
    buffer = read_only(b"".join(texts))
    return Parts(buffer, line_spans(buffer), np.array(counts, np.int64), bad)


def _as_lines(parts: Iterator[Any], together: int) -> tuple[bytes, int, dict[int, BadPart]]:
    """A line for each part of one message, their count, and the bad ones by their index."""
    texts, count, size = [], 0, 0
    bad: dict[int, BadPart] = {}
    while piece := list(islice(parts, min(together, 1024))):
        text = None if BadPart in map(type, piece) else to_lines(piece)
        if text is None:
            bad |= {count + at: part for at, part in enumerate(piece) if type(part) is BadPart}
            text = b"".join(b"\n" if type(p) is BadPart else to_json(p) + b"\n" for p in piece)
        texts.append(text)
        count, size = count + len(piece), size + len(text)
        if count > limits.EVENTS_IN_MESSAGE:
            raise Unreadable(*limits.TOO_MANY_EVENTS)
        if size > limits.EXPANDED_BYTES:
            raise Unreadable(*limits.TOO_LARGE_EXPANDED)
    return b"".join(texts), count, bad
