"""The hash table from paths to slots, and the tokens that the JSON and msgpack kernels put there.

A kernel builds no path as text. It extends the parent's hash by each key, looks that hash up, and
notes the value's position as the token of the slot that it finds.
"""

import functools
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from stream_iforest.decode.limits import DEPTH
from stream_iforest.decode.scalars.intrinsics import Word, address_of, leading, word
from stream_iforest.decode.scalars.numbers import ZERO
from stream_iforest.decode.scalars.shapes import source_of
from stream_iforest.decode.scalars.text import ROOT, mix, path_hash
from stream_iforest.kernel import inlined, kernel
from stream_iforest.paths import BARE_VALUE
from stream_iforest.records import Bytes, Ints

Records = Any  # an array of a structured dtype, whose fields numba reads as attributes

# `kind` is one of the format's own, or ABSENT. An object or array has a `depth`, and a msgpack
# scalar has its header's `number`, and a JSON literal its `value` or NaN, in the same place. That
# keeps a token to 32 bytes.
TOKEN = np.dtype(
    {
        "names": ["start", "end", "kind", "depth", "number", "value"],
        "formats": [np.int64] * 5 + [np.float64],
        "offsets": [0, 8, 16, 24, 24, 24],
    }
)
ABSENT = 0

# Every value that is not in the table goes to the first slot, and the outermost to the second.
UNWANTED, WHOLE, FIRST_PATH = range(3)
BARE = FIRST_PATH  # the path of a bare number
_ENVELOPE_PATHS = ("schema", "payload", "op", "before", "after", "source")
SCHEMA, PAYLOAD, OP, BEFORE, AFTER, SOURCE = range(BARE + 1, BARE + 1 + len(_ENVELOPE_PATHS))

SHAPED = 1 << 32  # added to the slot of a wanted path whose cells are the shapes of texts

_HASH, _SLOT = range(2)  # the columns of a table


class Plan(NamedTuple):
    """What a kernel is to read."""

    table: Ints
    slots: Ints  # of each wanted path, and last of the time, or -1 if there is none
    slot_count: int


@functools.lru_cache(maxsize=64)
def plan(paths: tuple[str, ...], time: str | None, extra: tuple[str, ...] = ()) -> Plan:
    """The plan for `paths` and a time. The slots of `extra` follow SOURCE, in their order."""
    return make_plan(paths, time, (*_ENVELOPE_PATHS, *extra))


def make_plan(paths: tuple[str, ...], time: str | None = None, fixed: tuple[str, ...] = ()) -> Plan:
    """A plan in which the slots of `fixed` follow BARE."""
    sources = [source_of(path) for path in paths]
    paths = tuple(path for path, _ in sources)
    wanted = (*paths, *([] if time is None else [time]))
    # A parent has a slot too, so that a repeated key can be seen to replace it.
    parents = (each for path in wanted for each in _parents(path))
    known = dict.fromkeys((BARE_VALUE, *fixed, *wanted, *parents))
    slots: dict[str | None, int] = {path: slot for slot, path in enumerate(known, FIRST_PATH)}
    picks = np.array([slots.get(path, -1) for path in (*paths, time)])
    picks[:-1] += SHAPED * np.array([is_shape for _, is_shape in sources], np.int64)
    return Plan(_table(list(known)), picks, FIRST_PATH + len(known))


def _parents(path: str) -> list[str]:
    return list(accumulate(path.split(".", DEPTH)[:-1], "{}.{}".format))


def _table(paths: Sequence[str]) -> Ints:
    """An open-addressed table, with a slot for each path from FIRST_PATH on."""
    table = np.zeros((8 << len(paths).bit_length(), 2), np.int64)
    for slot, path in enumerate(paths, FIRST_PATH):
        hashed = _hash_of(np.frombuffer(path.encode(errors="replace"), np.uint8))
        place = hashed % len(table)
        while table[place, _SLOT] != UNWANTED:
            place = (place + 1) % len(table)
        table[place] = hashed, slot
    return table


@kernel
def _hash_of(path: Bytes) -> int:
    at = address_of(path)
    return np.int64(path_hash(ROOT, at, at + len(path)))  # type: ignore[return-value]


@inlined
def slot_of(table: Ints, path: Word) -> Word:
    """The slot of a path's hash, or UNWANTED."""
    last = word(len(table) - 1)
    place = path & last
    while table[place, _HASH] != np.int64(path) and table[place, _SLOT] != UNWANTED:
        place = place + word(1) & last
    return word(table[place, _SLOT])


@inlined
def item_hash(parent: Word, index: int) -> tuple[Word, int]:
    """What `path_hash` gives for an array index written in digits, and how many those are."""
    digits, size = word(ZERO + index % 10), 1
    while index >= 10:
        index //= 10
        digits, size = digits << word(8) | word(ZERO + index % 10), size + 1
    return mix(parent + word(size), leading(digits, size)), size


@inlined
def clear(tokens: Records) -> None:
    """Mark every token ABSENT."""
    for slot in range(len(tokens)):
        tokens[slot].kind = ABSENT


@inlined
def clear_inside(tokens: Records, start: int, end: int) -> None:
    """Drop the tokens inside an object or array that a repeat of its key has replaced."""
    for slot in range(FIRST_PATH, len(tokens)):
        if start < tokens[slot].start <= end:
            tokens[slot].kind = ABSENT
