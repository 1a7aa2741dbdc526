"""Plain msgpack maps to cells in one kernel. Every other message is left to the library."""

import numpy as np

from stream_iforest.decode.json.scan import ENVELOPE_SLOTS, FIXED_SLOTS
from stream_iforest.decode.json.tokens import is_utf8
from stream_iforest.decode.json.walk import UNWANTED, item_hash, slot_of
from stream_iforest.decode.limits import DEPTH, MESSAGE_BYTES, VALUES_IN_EVENT
from stream_iforest.decode.msgpack.heads import (
    ARRAY,
    BOOL,
    FLOAT,
    MAP,
    NIL,
    OTHER,
    SIGNED,
    TEXT,
    UNSIGNED,
    read_head,
)
from stream_iforest.decode.scalars.machine import (
    Word,
    address_of,
    bits_of,
    float_of,
    word,
)
from stream_iforest.decode.scalars.numbers import integer_code
from stream_iforest.decode.scalars.text import FALSE_CODE, NO_CODE, ROOT, path_hash, text_cell
from stream_iforest.kernel import frugal, inlined
from stream_iforest.records import (
    BOOLEAN,
    MISSING,
    NUMBER,
    UNUSABLE,
    Bytes,
    Codes,
    Flags,
    Floats,
    Ints,
)


@inlined
def _walk(at: int, end: int, table: Ints, tokens: Ints, stack: Ints) -> bool:
    """Note (end of head, type, number) of each wanted value. False unless it is a plain map."""
    for unseen in range(len(tokens)):
        tokens[unseen, 1] = OTHER
    path = parent = ROOT
    slot = word(UNWANTED)
    depth = members = count = enclosing = 0
    for _ in range(VALUES_IN_EVENT + 1):
        at, kind, number = read_head(at, end)
        if kind == OTHER or (depth == 0 and kind != MAP) or (depth == DEPTH and kind >= ARRAY):
            return False
        tokens[slot, 0], tokens[slot, 1], tokens[slot, 2] = at, kind, number
        if kind == TEXT:
            if not is_utf8(at, at + number):
                return False
            at += number
        elif kind >= ARRAY:
            stack[depth, 0], stack[depth, 1] = np.int64(parent), members
            stack[depth, 2], stack[depth, 3] = count, enclosing
            depth, parent, members, count, enclosing = depth + 1, path, 0, number, kind
        while members == count:
            depth -= 1
            if depth == 0:
                return at == end
            parent, members = word(stack[depth, 0]), stack[depth, 1]
            count, enclosing = stack[depth, 2], stack[depth, 3]
        if enclosing == MAP:
            at, kind, number = read_head(at, end)
            if kind != TEXT or not is_utf8(at, at + number):
                return False
            at, path = at + number, path_hash(parent, at, at + number)
        else:
            path = item_hash(parent, members)
        members, slot = members + 1, slot_of(table, path)
    return False


@inlined
def _number_cell(kind: int, number: int) -> tuple[float, Word, int]:
    """The cell of any value but a text."""
    value = float_of(word(number)) + 0.0
    if kind == FLOAT and abs(value) < np.inf:
        return value, bits_of(value), NUMBER
    if kind == BOOL:
        return float(number), FALSE_CODE + word(number), BOOLEAN
    if kind in (UNSIGNED, SIGNED):
        negative = kind == SIGNED and number < 0
        value = float(number) if negative else float(word(number))
        return value, integer_code(value, word(-number if negative else number)), NUMBER
    return np.nan, NO_CODE, MISSING if kind <= NIL else UNUSABLE


def room_for(slots: Ints) -> Ints:
    return np.empty((DEPTH + FIXED_SLOTS + len(slots), 4), np.int64)


@frugal
def scan_maps(
    buffer: Bytes,
    messages: Ints,
    table: Ints,
    slots: Ints,
    room: Ints,
    plain: Flags,
    time_texts: Ints,
    time_numbers: Floats,
    values: Floats,
    codes: Codes,
    kinds: Bytes,
) -> bool:
    """Whether all are plain; what may be an envelope is not. `slots` ends in the time's, or -1."""
    tokens, stack = room[DEPTH:], room[:DEPTH]
    base, all_plain = address_of(buffer), True
    for row in range(len(messages)):
        at, end = messages[row, 0], messages[row, 1]
        fits = 0 <= at <= end <= min(len(buffer), at + MESSAGE_BYTES)
        plain[row] = fits and _walk(base + at, base + end, table, tokens, stack)
        for one, other in ENVELOPE_SLOTS:
            plain[row] &= tokens[one, 1] == OTHER or tokens[other, 1] == OTHER
        if not plain[row]:
            all_plain = False
            continue
        for column in range(len(slots) - 1):
            slot = word(slots[column])
            at, kind, number = tokens[slot, 0], tokens[slot, 1], tokens[slot, 2]
            cell = text_cell(at, at + number) if kind == TEXT else _number_cell(kind, number)
            values[row, column], codes[row, column], kinds[row, column] = cell
        time = slots[-1]
        if time >= 0 and tokens[time, 1] == TEXT:
            time_texts[row, 0] = tokens[time, 0] - base
            time_texts[row, 1] = time_texts[row, 0] + tokens[time, 2]
        elif time >= 0 and FLOAT <= tokens[time, 1] <= SIGNED:
            time_numbers[row] = _number_cell(tokens[time, 1], tokens[time, 2])[0]
    return all_plain
