"""One walk over a JSON value: it checks the syntax and notes where each wanted value stands."""

from collections.abc import Sequence

import numpy as np

from stream_iforest.decode.json.tokens import (
    INVALID,
    QUOTE,
    literal_end,
    skip_space,
    string_end,
    unescape,
)
from stream_iforest.decode.limits import DEPTH, VALUES_IN_EVENT
from stream_iforest.decode.scalars.machine import (
    Word,
    address_of,
    byte_at,
    leading,
    load_word,
    word,
    word_at,
)
from stream_iforest.decode.scalars.numbers import LOWER_CASE, ZERO
from stream_iforest.decode.scalars.text import ROOT, mix, path_hash
from stream_iforest.kernel import inlined, kernel
from stream_iforest.records import Bytes, Ints

# A token is a row (start, end, form) of `tokens`. A string's span leaves out its quotes.
ABSENT, LITERAL, STRING, ESCAPED, OBJECT, ARRAY = range(6)
# The slots that have a fixed meaning. Values that nobody wants are noted in the first.
UNWANTED, WHOLE = range(2)
PAST_DEPTH, PAST_WIDTH = INVALID - 1, INVALID - 2

_OPEN_OBJECT, _CLOSE_OBJECT, _COMMA, _COLON = b"{},:"


@kernel
def _hash_of(path: Bytes) -> int:
    at = address_of(path)
    return np.int64(path_hash(ROOT, at, at + len(path)))  # type: ignore[return-value]


def slot_table(paths: Sequence[str], first_slot: int) -> Ints:
    """An open-addressed table whose rows are (hash of a path, its slot)."""
    table = np.zeros((8 << len(paths).bit_length(), 2), np.int64)
    for slot, path in enumerate(paths, first_slot):
        hashed = _hash_of(np.frombuffer(path.encode(errors="replace"), np.uint8))
        place = hashed % len(table)
        while table[place, 1] != UNWANTED:
            place = (place + 1) % len(table)
        table[place] = hashed, slot
    return table


@inlined
def slot_of(table: Ints, path: Word) -> Word:
    last = word(len(table) - 1)
    place = path & last
    while table[place, 0] != np.int64(path) and table[place, 1] != UNWANTED:
        place = place + word(1) & last
    return word(table[place, 1])


@inlined
def item_hash(parent: Word, index: int) -> Word:
    """As `path_hash` gives for the index in digits."""
    digits, size = word(ZERO + index % 10), 1
    while index >= 10:
        index //= 10
        digits, size = digits << word(8) | word(ZERO + index % 10), size + 1
    return mix(parent + word(size), leading(digits, size))


@inlined
def _read_key(at: int, end: int, parent: Word, scratch: int) -> tuple[int, Word]:
    """Pass a key and its colon. Returns where the value starts, and its path."""
    if byte_at(at, end) != QUOTE:
        return INVALID, parent
    stop, escaped = string_end(at + 1, end)
    if stop == INVALID:
        return INVALID, parent
    colon = skip_space(stop + 1, end)
    if byte_at(colon, end) != _COLON:
        return INVALID, parent
    at += 1
    if escaped:
        at, stop = scratch, unescape(at, stop, scratch)
    return skip_space(colon + 1, end), path_hash(parent, at, stop)


@inlined
def _read_lead(
    at: int, end: int, parent: Word, members: int, closer: int, scratch: int
) -> tuple[int, Word]:
    """Pass what stands before a member's value: a comma, a key. Returns its start and path."""
    if members > 0:
        if byte_at(at, end) != _COMMA:
            return INVALID, parent
        at = skip_space(at + 1, end)
    if closer == _CLOSE_OBJECT:
        return _read_key(at, end, parent, scratch)
    return at, item_hash(parent, members)


@inlined
def _repeats(at: int, end: int, earlier: int, size: int) -> bool:
    """Whether the text at `at` starts as the `size` bytes at `earlier` do."""
    if at + size > end:
        return False
    while size > 8 and load_word(at) == load_word(earlier):
        at, earlier, size = at + 8, earlier + 8, size - 8
    return size <= 8 and leading(word_at(at, end) ^ word_at(earlier, earlier + size), size) == 0


@inlined
def workspace(slots: int, events: int, size: int) -> tuple[Ints, Ints, Ints, Bytes]:
    """The `tokens`, `stack`, `leads` and `scratch` for some events in a buffer of `size` bytes."""
    leads = np.empty((1024 if events > 8 else 1, 5), np.int64)
    for row in range(len(leads)):
        leads[row, 2] = size + 1  # too long to repeat
    tokens, stack = np.empty((slots, 3), np.int64), np.empty((DEPTH, 3), np.int64)
    return tokens, stack, leads, np.empty(size, np.uint8)


@inlined
def walk(
    at: int, end: int, table: Ints, tokens: Ints, stack: Ints, leads: Ints, scratch: int
) -> tuple[int, int]:
    """Fill `tokens` from the value at `at`. Returns its end, or why it is refused, and its members.

    `stack` has a row (path, members so far, closing byte) for each enclosing value. Events repeat
    their keys, so `leads` keeps, by place, the last (place, address, size, path, slot) of a lead.
    `scratch` is the address of room for an unescaped string.
    """
    for unseen in range(len(tokens)):
        tokens[unseen, 2] = ABSENT
    path = parent = ROOT
    slot = word(WHOLE)
    depth = members = closer = outer_members = 0
    for _ in range(VALUES_IN_EVENT + 1):
        first, start = byte_at(at, end), at
        if first | LOWER_CASE == _OPEN_OBJECT:  # or an array
            if depth == DEPTH:
                return PAST_DEPTH, 0
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = np.int64(parent), members, closer
            depth, parent, members, closer = depth + 1, path, 0, first + 2
            stop, form = at + 1, OBJECT if first == _OPEN_OBJECT else ARRAY
            at = stop
        elif first == QUOTE:
            stop, escaped = string_end(at + 1, end)
            start, at, form = at + 1, stop + 1, STRING + escaped
        else:
            at = stop = literal_end(at, end)
            form = LITERAL
        if stop == INVALID:
            return INVALID, 0
        tokens[slot, 0], tokens[slot, 1], tokens[slot, 2] = start, stop, form

        while depth > 0:
            at = skip_space(at, end)
            if byte_at(at, end) != closer:
                break
            at, depth, outer_members = at + 1, depth - 1, members
            parent, members, closer = word(stack[depth, 0]), stack[depth, 1], stack[depth, 2]
        if depth == 0:
            return at, outer_members

        place = np.int64(parent) + 2 * members + (closer == _CLOSE_OBJECT)
        row = word(place >> 1 & len(leads) - 1)
        if leads[row, 0] == place and _repeats(at, end, leads[row, 1], leads[row, 2]):
            at, path, slot = (
                skip_space(at + leads[row, 2], end),
                word(leads[row, 3]),
                word(leads[row, 4]),
            )
        else:
            start = at
            at, path = _read_lead(at, end, parent, members, closer, scratch)
            if at == INVALID:
                return INVALID, 0
            slot = slot_of(table, path)
            leads[row, 0], leads[row, 1], leads[row, 2] = place, start, at - start
            leads[row, 3], leads[row, 4] = np.int64(path), np.int64(slot)
        members += 1
    return PAST_WIDTH, 0
