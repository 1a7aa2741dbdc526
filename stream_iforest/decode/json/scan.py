"""JSON messages to cells in one kernel, with no Python object for an event."""

from typing import NamedTuple

import numpy as np

from stream_iforest.decode import limits
from stream_iforest.decode.json import envelopes
from stream_iforest.decode.json.envelopes import first_word, open_connect, open_debezium
from stream_iforest.decode.json.framing import WIRE_HEADER
from stream_iforest.decode.json.tokens import INVALID, skip_space, unescape
from stream_iforest.decode.json.verdicts import (
    EVENT,
    IRREGULAR,
    LONG_PATHS,
    NOT_AN_EVENT,
    SKIPPED,
    TOO_DEEP,
    TOO_LARGE,
    TOO_WIDE,
)
from stream_iforest.decode.json.walk import (
    ESCAPED,
    LITERAL,
    OBJECT,
    PAST_DEPTH,
    PAST_WIDTH,
    Workspace,
    allocate,
    walk,
    workspace,
)
from stream_iforest.decode.scalars.intrinsics import (
    address_of,
    bits_of,
    byte_at,
    keep_alive,
    word,
    word_of,
)
from stream_iforest.decode.scalars.shapes import shape_cell
from stream_iforest.decode.scalars.text import NO_CODE, text_cell
from stream_iforest.decode.slots import ABSENT, BARE, SHAPED, WHOLE, Records, plan
from stream_iforest.kernel import inlined, kernel
from stream_iforest.records import MISSING, NUMBER, UNUSABLE, Bytes, Cells, Codes, Floats, Ints

# What a span holds: a message, one that `connect.py` has converted, or an unwrapped event.
MESSAGE, CONVERTED, UNWRAPPED = range(3)

_OPENERS = tuple(b"{[")
_NOT_NUMBERS = tuple(map(word_of, ["", "null", "true", "false"]))


class Scan(NamedTuple):
    """One row for each message. Only the rows of an EVENT have a time and cells."""

    verdicts: Bytes
    spans: Ints  # (n, 2): the event, out of its envelope
    times: Ints  # (n, 2): the text of its time
    values: Floats
    codes: Codes
    kinds: Bytes

    @property
    def cells(self) -> Cells:
        return Cells(self.values, self.codes, self.kinds)


def scan(
    buffer: Bytes,
    spans: Ints,
    paths: tuple[str, ...],
    time: str | None = None,
    content: int = MESSAGE,
) -> Scan:
    """Read `paths`, and find the time, in each span of a read-only buffer."""
    table, slots, slot_count = plan(paths, time, envelopes.PATHS)
    count, shape = len(spans), (len(spans), len(paths))
    verdicts = np.empty(count, np.uint8)
    events, times = np.empty((count, 2), np.int64), np.empty((count, 2), np.int64)
    values, codes, kinds = np.empty(shape), np.empty(shape, np.uint64), np.empty(shape, np.uint8)
    _scan(
        buffer,
        spans,
        table,
        slots,
        slot_count,
        content,
        verdicts,
        events,
        times,
        values,
        codes,
        kinds,
    )
    return Scan(verdicts, events, times, values, codes, kinds)


@inlined
def _scalar_span(tokens: Records, slot: int, otherwise: tuple[int, int]) -> tuple[int, int]:
    if slot >= 0 and LITERAL <= tokens[slot].kind <= ESCAPED:
        return tokens[slot].start, tokens[slot].end
    return otherwise


@inlined
def _find_event(
    at: int, end: int, content: int, time_slot: int, space: Workspace
) -> tuple[int, tuple[int, int], tuple[int, int]]:
    """Walk a message, then what its envelopes hold: Connect's first, and each kind only once.

    Returns the verdict, the span that it is about, and the span of the time. An event that lacks
    the time's path gets it from its Debezium envelope.
    """
    tokens, time = space.tokens, (at, at)
    if end - at > limits.MESSAGE_BYTES:
        return TOO_LARGE, (at, end), time
    if byte_at(at, end) == 0 and byte_at(at + WIRE_HEADER, end) in _OPENERS:
        at += WIRE_HEADER  # a JSON Schema's id, which reading the event does not need
    at, outermost, is_event = skip_space(at, end), True, content == UNWRAPPED
    if byte_at(at, end) == ord("["):
        return IRREGULAR, (at, end), time
    while True:
        stop, members = walk(at, end, space)
        if stop < INVALID:
            wide = TOO_WIDE if stop == PAST_WIDTH else LONG_PATHS
            return TOO_DEEP if stop == PAST_DEPTH else wide, (at, end), time
        if stop == INVALID or (outermost and skip_space(stop, end) != end):
            return IRREGULAR, (at, end), time
        verdict, inner = EVENT, 0
        if tokens[WHOLE].kind != OBJECT:
            tokens[BARE] = tokens[WHOLE]
            verdict = NOT_AN_EVENT if first_word(tokens, WHOLE, LITERAL) in _NOT_NUMBERS else EVENT
        elif not is_event:
            if outermost:
                verdict, inner = open_connect(tokens, members)
            if verdict == EVENT and inner == 0:
                verdict, inner = open_debezium(tokens, members, content == CONVERTED)
                is_event = True
        if is_event or inner == 0:
            time = _scalar_span(tokens, time_slot, time)
        if verdict != EVENT or inner == 0:
            return verdict, (at, stop), time
        at, end, outermost = inner, stop, False


@kernel
def _scan(
    buffer: Bytes,
    messages: Ints,
    table: Ints,
    slots: Ints,
    slot_count: int,
    content: int,
    verdicts: Bytes,
    spans: Ints,
    times: Ints,
    values: Floats,
    codes: Codes,
    kinds: Bytes,
) -> None:
    """Takes a `Plan` and fills a `Scan`, field by field: numba is slow to check a tuple's types."""
    arrays = allocate(slot_count, len(messages), len(buffer))
    space, base = workspace(buffer, table, arrays), address_of(buffer)
    for row in range(len(messages)):
        at, end = messages[row, 0], messages[row, 1]
        verdicts[row] = SKIPPED
        if not 0 <= at <= end <= len(buffer):
            times[row, 0] = times[row, 1] = 0
            continue
        verdict, (at, end), time = _find_event(base + at, base + end, content, slots[-1], space)
        verdicts[row], spans[row, 0], spans[row, 1] = verdict, at - base, end - base
        times[row, 0], times[row, 1] = time[0] - base, time[1] - base
        if verdict != EVENT:
            continue
        for column in range(len(slots) - 1):
            token = space.tokens[word(slots[column] & SHAPED - 1)]
            if token.kind == LITERAL and token.value == token.value and slots[column] < SHAPED:
                values[row, column], codes[row, column] = token.value, bits_of(token.value)
                kinds[row, column] = NUMBER
                continue
            at, end = token.start, token.end
            if token.kind == ESCAPED:
                at, end = space.scratch, unescape(at, end, space.scratch)
            if slots[column] >= SHAPED and LITERAL <= token.kind <= ESCAPED:
                value, code, kind = shape_cell(at, end)
            elif LITERAL <= token.kind <= ESCAPED:
                value, code, kind = text_cell(at, end)
            else:
                value, code, kind = np.nan, NO_CODE, MISSING if token.kind == ABSENT else UNUSABLE
            values[row, column], codes[row, column], kinds[row, column] = value, code, kind
    keep_alive(arrays)
