"""Events repeat their keys, so the JSON and msgpack kernels remember where each key led.

An entry has the bytes that stood before the value that was last seen at a `place`, which is a
parent and a count of members. If the same bytes stand there again, so do its path and slot.
"""

import numpy as np

from stream_iforest.decode.scalars.intrinsics import BLOCK, Word, address_of, common_bytes, word
from stream_iforest.decode.slots import Records
from stream_iforest.kernel import inlined
from stream_iforest.records import Bytes

_KEY = np.dtype(
    [(name, np.int64) for name in ("place", "address", "size", "path", "path_size", "slot")]
)
_NO_KEY = 2**40  # a size that is too long to match
_ENTRIES, _FEWEST_EVENTS = 1024, 9  # fewer events would not repay the clearing


@inlined
def new_key_cache(events: int) -> Records:
    cache = np.empty(_ENTRIES if events >= _FEWEST_EVENTS else 1, _KEY)
    for row in range(len(cache)):
        cache[row].size = _NO_KEY
    return cache


@inlined
def last_block_of(buffer: Bytes) -> int:
    """The last address in a buffer from which a BLOCK can be read."""
    return address_of(buffer) + len(buffer) - BLOCK


@inlined
def entry_at(cache: Records, parent: Word, members: int, has_keys: bool) -> tuple[Word, int]:
    """For a member of an object or an array: its row in the cache, and its place."""
    place = np.int64(parent) + 2 * members + has_keys
    return word(place >> 1 & len(cache) - 1), place  # type: ignore[return-value]


@inlined
def is_repeated(key: Records, place: int, at: int, end: int, last_block: int) -> bool:
    """Whether the entry is for `place`, and its bytes stand at `at`."""
    earlier, size = key.address, key.size
    if key.place != place or at + size > min(end, last_block):
        return False
    while size > BLOCK and common_bytes(at, earlier) == BLOCK:
        at, earlier, size = at + BLOCK, earlier + BLOCK, size - BLOCK
    return common_bytes(at, earlier) >= size  # type: ignore[no-any-return]


@inlined
def remember(key: Records, place: int, start: int, stop: int, last_block: int) -> None:
    """Note the bytes of an entry. The caller sets its `path`, `path_size` and `slot`."""
    key.place, key.address = place, start
    key.size = stop - start if stop <= last_block else _NO_KEY
