"""One pass over a JSON value, which checks its syntax and notes where each wanted value is."""

from typing import NamedTuple

import numpy as np

from stream_iforest.decode.json.tokens import (
    INVALID,
    QUOTE,
    read_literal,
    skip_space,
    string_end,
    unescape,
)
from stream_iforest.decode.key_cache import (
    entry_at,
    is_repeated,
    last_block_of,
    new_key_cache,
    remember,
)
from stream_iforest.decode.limits import DEPTH, PATH_BYTES_IN_EVENT, VALUES_IN_EVENT
from stream_iforest.decode.scalars.intrinsics import (
    Word,
    address_of,
    borrowed,
    byte_at,
    word,
)
from stream_iforest.decode.scalars.numbers import LOWER_CASE
from stream_iforest.decode.scalars.text import ROOT, path_hash
from stream_iforest.decode.slots import (
    TOKEN,
    UNWANTED,
    WHOLE,
    Records,
    clear,
    clear_inside,
    item_hash,
    slot_of,
)
from stream_iforest.kernel import inlined
from stream_iforest.records import Bytes, Ints

# The kinds of token. A string's span leaves out its quotes; an ESCAPED one has a backslash.
LITERAL, STRING, ESCAPED, OBJECT, ARRAY = range(1, 6)
# What `walk` gives in place of an end, besides INVALID.
PAST_DEPTH, PAST_WIDTH, PAST_PATH_BYTES = INVALID - 1, INVALID - 2, INVALID - 3

_OPEN_OBJECT, _CLOSE_OBJECT, _COMMA, _COLON = b"{},:"

# An enclosing object or array: the state to go back to when the one in `slot` closes.
_FRAME = np.dtype([(name, np.int64) for name in ("path", "path_size", "members", "closer", "slot")])


class Workspace(NamedTuple):
    table: Ints
    tokens: Records
    stack: Records
    key_cache: Records
    scratch: int  # the address of room for an unescaped string
    last_block: int  # as `key_cache` needs it


@inlined
def allocate(slot_count: int, events: int, size: int) -> tuple[Records, Records, Records, Bytes]:
    """The arrays of a workspace for some events in a buffer of `size` bytes."""
    tokens, stack = np.empty(slot_count, TOKEN), np.empty(DEPTH, _FRAME)
    return tokens, stack, new_key_cache(events), np.empty(size, np.uint8)


@inlined
def workspace(
    buffer: Bytes, table: Ints, arrays: tuple[Records, Records, Records, Bytes]
) -> Workspace:
    """Views of what `allocate` gave, which the caller must `keep_alive`."""
    tokens, stack, key_cache, scratch = arrays
    views = borrowed(table), borrowed(tokens), borrowed(stack), borrowed(key_cache)
    return Workspace(*views, address_of(scratch), last_block_of(buffer))


@inlined
def _read_key(at: int, end: int, parent: Word, scratch: int) -> tuple[int, Word, int]:
    """Pass a key and its colon. Returns where the value starts, its path, and the key's length."""
    if byte_at(at, end) != QUOTE:
        return INVALID, parent, 0
    stop, escaped = string_end(at + 1, end)
    if stop == INVALID:
        return INVALID, parent, 0
    colon = skip_space(stop + 1, end)
    if byte_at(colon, end) != _COLON:
        return INVALID, parent, 0
    at += 1
    if escaped:
        at, stop = scratch, unescape(at, stop, scratch)
    return skip_space(colon + 1, end), path_hash(parent, at, stop), stop - at


@inlined
def _next_member(
    at: int, end: int, parent: Word, members: int, closer: int, scratch: int
) -> tuple[int, Word, int]:
    """Pass the comma and key before a member's value, if it has them. Returns as `_read_key`."""
    if members > 0:
        if byte_at(at, end) != _COMMA:
            return INVALID, parent, 0
        at = skip_space(at + 1, end)
    if closer == _CLOSE_OBJECT:
        return _read_key(at, end, parent, scratch)
    path, digits = item_hash(parent, members)
    return at, path, digits


@inlined
def walk(at: int, end: int, space: Workspace) -> tuple[int, int]:
    """Fill `space.tokens` from the value at `at`.

    Returns the value's end, or a negative reason to refuse it, and its count of members.
    """
    table, tokens, stack, key_cache, scratch, last_block = space
    clear(tokens)
    path = parent = ROOT
    slot = word(WHOLE)
    depth = members = closer = outer_members = parent_size = path_size = path_bytes = 0
    for _ in range(VALUES_IN_EVENT + 1):
        first, start, token = byte_at(at, end), at, tokens[slot]
        if token.kind >= OBJECT and slot != UNWANTED and token.depth == depth:
            clear_inside(tokens, token.start, token.end)
        if first | LOWER_CASE == _OPEN_OBJECT:  # or an array
            if depth == DEPTH:
                return PAST_DEPTH, 0
            frame, token.depth = stack[depth], depth
            frame.path, frame.path_size, frame.slot = np.int64(parent), parent_size, np.int64(slot)
            frame.members, frame.closer = members, closer
            parent, parent_size = path, path_size + (depth > 0)  # with a dot
            depth, members, closer = depth + 1, 0, first + 2
            stop, kind = at + 1, OBJECT if first == _OPEN_OBJECT else ARRAY
            at = stop
        elif first == QUOTE:
            stop, escaped = string_end(at + 1, end)
            start, at, kind = at + 1, stop + 1, STRING + escaped
        else:
            stop, token.value = read_literal(at, end)
            at, kind = stop, LITERAL
        if stop == INVALID:
            return INVALID, 0
        token.start, token.end, token.kind = start, stop, kind

        while depth > 0:
            at = skip_space(at, end)
            if byte_at(at, end) != closer:
                break
            at, depth, outer_members = at + 1, depth - 1, members
            frame = stack[word(depth)]
            parent, parent_size = word(frame.path), frame.path_size
            members, closer, tokens[word(frame.slot)].end = frame.members, frame.closer, at
        if depth == 0:
            return at if path_bytes <= PATH_BYTES_IN_EVENT else PAST_PATH_BYTES, outer_members

        entry, place = entry_at(key_cache, parent, members, closer == _CLOSE_OBJECT)
        key = key_cache[entry]
        if is_repeated(key, place, at, end, last_block):
            at = skip_space(at + key.size, end)
        else:
            start = at
            at, path, size = _next_member(at, end, parent, members, closer, scratch)
            if at == INVALID:
                return INVALID, 0
            remember(key, place, start, at, last_block)
            key.path, key.path_size = np.int64(path), parent_size + size
            key.slot = np.int64(slot_of(table, path))
        path, path_size, slot = word(key.path), key.path_size, word(key.slot)
        members, path_bytes = members + 1, path_bytes + path_size
    return PAST_WIDTH, 0
