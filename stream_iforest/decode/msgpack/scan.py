"""Plain msgpack maps to cells in one kernel. Every other message is left to the library.

A plain map has text keys, holds only what JSON can, is within the limits, and is no envelope.
"""

import numpy as np

from stream_iforest.decode import limits
from stream_iforest.decode.json.tokens import is_utf8
from stream_iforest.decode.key_cache import (
    entry_at,
    is_repeated,
    last_block_of,
    new_key_cache,
    remember,
)
from stream_iforest.decode.msgpack.headers import (
    ARRAY,
    BOOL,
    FLOAT,
    MAP,
    NIL,
    OTHER,
    SIGNED,
    TEXT,
    UNSIGNED,
    read_header,
)
from stream_iforest.decode.scalars.intrinsics import (
    Word,
    address_of,
    bits_of,
    borrowed,
    float_of,
    keep_alive,
    word,
)
from stream_iforest.decode.scalars.numbers import integer_code
from stream_iforest.decode.scalars.shapes import shape_cell
from stream_iforest.decode.scalars.text import FALSE_CODE, NO_CODE, ROOT, path_hash, text_cell
from stream_iforest.decode.slots import (
    ABSENT,
    BEFORE,
    OP,
    PAYLOAD,
    SCHEMA,
    SHAPED,
    SOURCE,
    TOKEN,
    UNWANTED,
    Records,
    clear,
    clear_inside,
    item_hash,
    slot_of,
)
from stream_iforest.kernel import inlined, kernel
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

# An enclosing map or array: the state to go back to when the one in `slot` ends.
_FRAME = np.dtype(
    [(name, np.int64) for name in ("path", "path_size", "members", "count", "kind", "slot")]
)


@inlined
def _walk(
    at: int,
    end: int,
    table: Ints,
    tokens: Records,
    stack: Records,
    key_cache: Records,
    last_block: int,
) -> bool:
    """Fill `tokens`, each of which starts after its header. False unless it is a plain map."""
    clear(tokens)
    path = parent = ROOT
    slot = word(UNWANTED)
    depth = members = count = enclosing = parent_size = path_size = path_bytes = 0
    for _ in range(limits.VALUES_IN_EVENT + 1):
        at, kind, number = read_header(at, end)
        if kind == OTHER or (depth == 0 and kind != MAP):
            return False
        token = tokens[slot]
        if token.kind >= ARRAY and slot != UNWANTED and token.depth == depth:
            clear_inside(tokens, token.start, token.end)
        token.start, token.kind, token.number = at, kind, number
        if kind == TEXT:
            if not is_utf8(at, at + number):
                return False
            at += number
        elif kind >= ARRAY:
            if depth == limits.DEPTH:
                return False
            frame, token.depth = stack[word(depth)], depth
            frame.path, frame.path_size, frame.slot = np.int64(parent), parent_size, np.int64(slot)
            frame.members, frame.count, frame.kind = members, count, enclosing
            parent, parent_size = path, path_size + (depth > 0)  # with a dot
            depth, members, count, enclosing = depth + 1, 0, number, kind
        while members == count:
            depth -= 1
            if depth == 0:
                return at == end and path_bytes <= limits.PATH_BYTES_IN_EVENT
            frame = stack[word(depth)]
            parent, parent_size, members = word(frame.path), frame.path_size, frame.members
            count, enclosing, tokens[word(frame.slot)].end = frame.count, frame.kind, at
        entry, place = entry_at(key_cache, parent, members, enclosing == MAP)
        key = key_cache[entry]
        if is_repeated(key, place, at, end, last_block):
            at += key.size
        else:
            start = at
            if enclosing == MAP:
                at, kind, size = read_header(at, end)
                if kind != TEXT or not is_utf8(at, at + size):
                    return False
                at, path = at + size, path_hash(parent, at, at + size)
            else:
                path, size = item_hash(parent, members)
            remember(key, place, start, at, last_block)
            key.path, key.path_size = np.int64(path), parent_size + size
            key.slot = np.int64(slot_of(table, path))
        path, path_size, slot = word(key.path), key.path_size, word(key.slot)
        members, path_bytes = members + 1, path_bytes + path_size
    return False


@inlined
def _may_be_envelope(tokens: Records) -> bool:
    connect = tokens[SCHEMA].kind != ABSENT and tokens[PAYLOAD].kind != ABSENT
    sourced = tokens[BEFORE].kind != ABSENT or tokens[SOURCE].kind == MAP
    return connect or (sourced and tokens[OP].kind == TEXT)  # type: ignore[no-any-return]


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


@kernel
def scan_maps(
    buffer: Bytes,
    messages: Ints,
    table: Ints,
    slots: Ints,
    slot_count: int,
    plain: Flags,
    time_texts: Ints,
    time_numbers: Floats,
    values: Floats,
    codes: Codes,
    kinds: Bytes,
) -> bool:
    """Read the spans in `messages` by the fields of a `Plan`. Returns whether all are `plain`.

    A plain map gets its cells, and its time as the span of a text or as a number.
    """
    arrays = (
        np.empty(slot_count, TOKEN),
        np.empty(limits.DEPTH, _FRAME),
        new_key_cache(len(messages)),
    )
    table, tokens, stack = borrowed(table), borrowed(arrays[0]), borrowed(arrays[1])
    key_cache, last_block = borrowed(arrays[2]), last_block_of(buffer)
    base, all_plain = address_of(buffer), True
    for row in range(len(messages)):
        at, end = messages[row, 0], messages[row, 1]
        fits = 0 <= at <= end <= min(len(buffer), at + limits.MESSAGE_BYTES)
        is_map = fits and _walk(base + at, base + end, table, tokens, stack, key_cache, last_block)
        plain[row] = is_map and not _may_be_envelope(tokens)
        if not plain[row]:
            all_plain = False
            continue
        for column in range(len(slots) - 1):
            token = tokens[word(slots[column] & SHAPED - 1)]
            at, kind, number = token.start, token.kind, token.number
            if kind != TEXT:
                cell = _number_cell(kind, number)
            elif slots[column] >= SHAPED:
                cell = shape_cell(at, at + number)
            else:
                cell = text_cell(at, at + number)
            values[row, column], codes[row, column], kinds[row, column] = cell
        if slots[-1] >= 0:
            time = tokens[slots[-1]]
            if time.kind == TEXT:
                time_texts[row, 0] = time.start - base
                time_texts[row, 1] = time.start - base + time.number
            elif FLOAT <= time.kind <= SIGNED:
                time_numbers[row] = _number_cell(time.kind, time.number)[0]
    keep_alive(arrays)
    return all_plain
