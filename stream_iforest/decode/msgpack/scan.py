"""Plain msgpack maps to cells in one kernel. Every other message is left to the library."""

import numpy as np

from stream_iforest.decode.json.scan import ENVELOPE_SLOTS, FIXED_SLOTS
from stream_iforest.decode.json.tokens import is_utf8
from stream_iforest.decode.json.walk import UNWANTED, item_hash, slot_of
from stream_iforest.decode.limits import DEPTH, MESSAGE_BYTES, VALUES_IN_EVENT
from stream_iforest.decode.scalars.machine import (
    Word,
    address_of,
    bits_of,
    byte_at,
    float_of,
    reversed_bytes,
    single_of,
    word,
    word_at,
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

_OTHER, _NIL, _BOOLEAN, _FLOAT, _UNSIGNED, _SIGNED, _TEXT, _ARRAY, _MAP = range(9)


def _heads() -> Ints:
    """By first byte: the type, how many bytes its number takes, and the number if none."""
    heads = {0xC0: (_NIL, 0, 0), 0xC2: (_BOOLEAN, 0, 0), 0xC3: (_BOOLEAN, 0, 1)}
    for first, kind, count in [
        (0, _UNSIGNED, 128),
        (0x80, _MAP, 16),
        (0x90, _ARRAY, 16),
        (0xA0, _TEXT, 32),
    ]:
        heads |= {first + number: (kind, 0, number) for number in range(count)}
    heads |= {256 + number: (_SIGNED, 0, number) for number in range(-32, 0)}
    sizes = {
        _FLOAT: (4, 8),
        _UNSIGNED: (1, 2, 4, 8),
        _SIGNED: (1, 2, 4, 8),
        _TEXT: (1, 2, 4),
        _ARRAY: (2, 4),
        _MAP: (2, 4),
    }
    for first, kind in [
        (0xCA, _FLOAT),
        (0xCC, _UNSIGNED),
        (0xD0, _SIGNED),
        (0xD9, _TEXT),
        (0xDC, _ARRAY),
        (0xDE, _MAP),
    ]:
        heads |= {first + step: (kind, size, 0) for step, size in enumerate(sizes[kind])}
    return np.array([heads.get(first, (_OTHER, 0, 0)) for first in range(256)])


_HEADS = _heads()


@inlined
def _read_head(at: int, end: int) -> tuple[int, int, int]:
    """Where a value's head ends, its type, and its number: a value, a length or a float's bits."""
    first = word(byte_at(at, end))
    kind, size, number = _HEADS[first, 0], _HEADS[first, 1], _HEADS[first, 2]
    if size > 0:
        eight, spare = reversed_bytes(word_at(at + 1, end)), 64 - 8 * size
        number = np.int64(eight) >> spare if kind == _SIGNED else np.int64(eight >> word(spare))
        if kind == _FLOAT and size == 4:
            number = np.int64(bits_of(single_of(word(number))))
    at += 1 + size
    if at > end or (kind == _TEXT and not (at + number <= end and is_utf8(at, at + number))):
        return at, _OTHER, 0
    return at, kind, number


@inlined
def _walk(at: int, end: int, table: Ints, tokens: Ints, stack: Ints) -> bool:
    """Note (end of head, type, number) of each wanted value. False unless it is a plain map."""
    for unseen in range(len(tokens)):
        tokens[unseen, 1] = _OTHER
    path = parent = ROOT
    slot = word(UNWANTED)
    depth = members = count = enclosing = 0
    for _ in range(VALUES_IN_EVENT + 1):
        at, kind, number = _read_head(at, end)
        if kind == _OTHER or (depth == 0 and kind != _MAP) or (depth == DEPTH and kind >= _ARRAY):
            return False
        tokens[slot, 0], tokens[slot, 1], tokens[slot, 2] = at, kind, number
        if kind == _TEXT:
            at += number
        elif kind >= _ARRAY:
            stack[depth, 0], stack[depth, 1] = np.int64(parent), members
            stack[depth, 2], stack[depth, 3] = count, enclosing
            depth, parent, members, count, enclosing = depth + 1, path, 0, number, kind
        while members == count:
            depth -= 1
            if depth == 0:
                return at == end
            parent, members = word(stack[depth, 0]), stack[depth, 1]
            count, enclosing = stack[depth, 2], stack[depth, 3]
        if enclosing == _MAP:
            at, kind, number = _read_head(at, end)
            if kind != _TEXT:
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
    if kind == _FLOAT and abs(value) < np.inf:
        return value, bits_of(value), NUMBER
    if kind == _BOOLEAN:
        return float(number), FALSE_CODE + word(number), BOOLEAN
    if kind in (_UNSIGNED, _SIGNED):
        negative = kind == _SIGNED and number < 0
        value = float(number) if negative else float(word(number))
        return value, integer_code(value, word(-number if negative else number)), NUMBER
    return np.nan, NO_CODE, MISSING if kind <= _NIL else UNUSABLE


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
        for mark in ENVELOPE_SLOTS:
            plain[row] &= tokens[mark, 1] == _OTHER
        if not plain[row]:
            all_plain = False
            continue
        for column in range(len(slots) - 1):
            slot = word(slots[column])
            at, kind, number = tokens[slot, 0], tokens[slot, 1], tokens[slot, 2]
            cell = text_cell(at, at + number) if kind == _TEXT else _number_cell(kind, number)
            values[row, column], codes[row, column], kinds[row, column] = cell
        time = slots[-1]
        if time >= 0 and tokens[time, 1] == _TEXT:
            time_texts[row, 0] = tokens[time, 0] - base
            time_texts[row, 1] = time_texts[row, 0] + tokens[time, 2]
        elif time >= 0 and _FLOAT <= tokens[time, 1] <= _SIGNED:
            time_numbers[row] = _number_cell(tokens[time, 1], tokens[time, 2])[0]
    return all_plain
