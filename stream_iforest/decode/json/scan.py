"""JSON messages to cells in one kernel, with no Python object for an event."""

import functools
from typing import NamedTuple

import numpy as np

from stream_iforest.decode import limits
from stream_iforest.decode.json.framing import WIRE_HEADER
from stream_iforest.decode.json.tokens import INVALID, skip_space, unescape
from stream_iforest.decode.json.walk import (
    ABSENT,
    ESCAPED,
    LITERAL,
    OBJECT,
    PAST_DEPTH,
    STRING,
    WHOLE,
    slot_table,
    walk,
    workspace,
)
from stream_iforest.decode.scalars.machine import (
    Word,
    address_of,
    borrowed,
    byte_at,
    keep_until_here,
    spelled,
    word,
    word_at,
)
from stream_iforest.decode.scalars.text import NO_CODE, text_cell
from stream_iforest.kernel import inlined, kernel
from stream_iforest.paths import BARE_VALUE
from stream_iforest.records import MISSING, UNUSABLE, Bytes, Cells, Codes, Floats, Ints

# What a message turned out to be. `mending` takes up all but the first.
EVENT, SKIPPED, IRREGULAR, DECIMALS, NOT_AN_EVENT, TOO_LARGE, TOO_DEEP, TOO_WIDE = range(8)

_ALWAYS_WANTED = ("schema", "payload", "op", "before", "after", "source", BARE_VALUE)
_SCHEMA, _PAYLOAD, _OP, _BEFORE, _AFTER, _SOURCE, _BARE = range(WHOLE + 1, WHOLE + 8)
FIXED_SLOTS = _BARE + 1
ENVELOPE_SLOTS = (_SCHEMA, _PAYLOAD), (_OP, _BEFORE), (_OP, _SOURCE)  # each envelope fills a pair
_CHANGES, _DELETES = tuple(map(spelled, "cru")), tuple(map(spelled, "dt"))
_DECIMAL, _NULL, _NOTHING = map(spelled, ['Decimal"', "null", ""])
_OPENERS = tuple(b"{[")
_NOT_NUMBERS = tuple(map(spelled, ["", "null", "true", "false"]))


class Scan(NamedTuple):
    """One row for each message. Only the rows of an EVENT have more than a verdict."""

    verdicts: Bytes
    spans: Ints  # (n, 4): the event, out of its envelope, and then the text of its time
    values: Floats
    codes: Codes
    kinds: Bytes

    @property
    def cells(self) -> Cells:
        return Cells(self.values, self.codes, self.kinds)


def scan(
    buffer: Bytes, spans: Ints, paths: tuple[str, ...], time: str | None = None, *, unwrap: bool
) -> Scan:
    """Read `paths`, and find the time, in each span of a read-only buffer."""
    table, slots = plan(paths, time)
    count, shape = len(spans), (len(spans), len(paths))
    verdicts, found = np.empty(count, np.uint8), np.empty((count, 4), np.int64)
    values, codes, kinds = np.empty(shape), np.empty(shape, np.uint64), np.empty(shape, np.uint8)
    _scan(buffer, spans, table, slots, unwrap, verdicts, found, values, codes, kinds)
    return Scan(verdicts, found, values, codes, kinds)


@functools.lru_cache(maxsize=512)
def plan(paths: tuple[str, ...], time: str | None) -> tuple[Ints, Ints]:
    """The table of wanted paths, and the slot of each of `paths` and then of the time, or -1."""
    wanted = dict.fromkeys((*_ALWAYS_WANTED, *paths, *([] if time is None else [time])))
    slots: dict[str | None, int] = {path: slot for slot, path in enumerate(wanted, _SCHEMA)}
    table = slot_table(list(wanted), _SCHEMA)
    return table, np.array([slots.get(path, -1) for path in (*paths, time)])


@inlined
def _spelling(tokens: Ints, slot: int, form: int) -> Word:
    """The start of a token of one form, as a word; 0 for any other."""
    if tokens[slot, 2] != form:
        return _NOTHING
    return word_at(tokens[slot, 0], tokens[slot, 1])


@inlined
def _envelope(tokens: Ints, members: int, end: int) -> tuple[int, int]:
    """The verdict on an object, and where the event starts if the object only wraps it."""
    typed = tokens[_SCHEMA, 2] == OBJECT
    if members == 2 and tokens[_PAYLOAD, 2] != ABSENT:  # Kafka Connect
        if typed:
            schema, payload = tokens[_SCHEMA, 0], tokens[_PAYLOAD, 0]
            for at in range(schema, payload if payload > schema else end):
                if word_at(at, end) == _DECIMAL:
                    return DECIMALS, 0
        if typed or _spelling(tokens, _SCHEMA, LITERAL) == _NULL:
            if _spelling(tokens, _PAYLOAD, LITERAL) == _NULL:
                return SKIPPED, 0
            quoted = STRING <= tokens[_PAYLOAD, 2] <= ESCAPED
            return NOT_AN_EVENT if quoted else EVENT, tokens[_PAYLOAD, 0]
    if tokens[_BEFORE, 2] != ABSENT or tokens[_SOURCE, 2] == OBJECT:  # Debezium
        operation = _spelling(tokens, _OP, STRING)
        if operation in _CHANGES and tokens[_AFTER, 2] == OBJECT:
            return EVENT, tokens[_AFTER, 0]
        if operation in _DELETES and tokens[_AFTER, 2] <= LITERAL:
            return SKIPPED, 0
    return EVENT, 0


@inlined
def _find_event(
    at: int,
    end: int,
    unwrap: bool,
    table: Ints,
    tokens: Ints,
    stack: Ints,
    leads: Ints,
    scratch: int,
) -> tuple[int, int, int]:
    """Walk a message, then what its envelopes hold. Returns the verdict and the event's span."""
    if end - at > limits.MESSAGE_BYTES:
        return TOO_LARGE, at, end
    if byte_at(at, end) == 0 and byte_at(at + WIRE_HEADER, end) in _OPENERS:
        at += WIRE_HEADER  # a JSON Schema's id, which reading the event does not need
    at, outermost = skip_space(at, end), True
    while True:
        if outermost and byte_at(at, end) == ord("["):
            return IRREGULAR, at, end
        stop, members = walk(at, end, table, tokens, stack, leads, scratch)
        if stop < INVALID:
            return TOO_DEEP if stop == PAST_DEPTH else TOO_WIDE, at, end
        if stop == INVALID or (outermost and skip_space(stop, end) != end):
            return IRREGULAR, at, end
        if tokens[WHOLE, 2] != OBJECT:
            for part in range(3):
                tokens[_BARE, part] = tokens[WHOLE, part]
            name = _spelling(tokens, WHOLE, LITERAL)
            return NOT_AN_EVENT if name in _NOT_NUMBERS else EVENT, at, stop
        verdict, inner = _envelope(tokens, members, stop) if unwrap else (EVENT, 0)
        if verdict != EVENT or inner == 0:
            return verdict, at, stop
        at, end, outermost = inner, stop, False


@kernel
def _scan(
    buffer: Bytes,
    messages: Ints,
    table: Ints,
    slots: Ints,
    unwrap: bool,
    verdicts: Bytes,
    spans: Ints,
    values: Floats,
    codes: Codes,
    kinds: Bytes,
) -> None:
    owned = workspace(FIXED_SLOTS + len(slots), len(messages), len(buffer))
    tokens, stack, leads = borrowed(owned[0]), borrowed(owned[1]), borrowed(owned[2])
    table, base, scratch = borrowed(table), address_of(buffer), address_of(owned[3])
    for row in range(len(messages)):
        at, end = messages[row, 0], messages[row, 1]
        verdicts[row] = SKIPPED
        if not 0 <= at <= end <= len(buffer):
            continue
        verdict, at, end = _find_event(
            base + at, base + end, unwrap, table, tokens, stack, leads, scratch
        )
        verdicts[row], spans[row, 0], spans[row, 1] = verdict, at - base, end - base
        if verdict != EVENT:
            continue
        for column in range(len(slots) - 1):
            slot = word(slots[column])
            at, end, form = tokens[slot, 0], tokens[slot, 1], tokens[slot, 2]
            if form == ESCAPED:
                at, end = scratch, unescape(at, end, scratch)
            if LITERAL <= form <= ESCAPED:
                value, code, kind = text_cell(at, end)
            else:
                value, code, kind = np.nan, NO_CODE, MISSING if form == ABSENT else UNUSABLE
            values[row, column], codes[row, column], kinds[row, column] = value, code, kind
        time, spans[row, 2], spans[row, 3] = slots[-1], 0, 0
        if time >= 0 and LITERAL <= tokens[time, 2] <= ESCAPED:
            spans[row, 2], spans[row, 3] = tokens[time, 0] - base, tokens[time, 1] - base
    keep_until_here(owned)
