"""What a step can do, and how steps are put together.

A step is `(operation, a, b, c)`. Steps work on `number`, and a jump counts the steps it passes.
"""

import struct
from collections.abc import Iterable
from typing import Any

import msgspec

(
    WRITE,  # the first `a` bytes of the words `b` and `c`
    EXPECT,  # pass the `a` bytes of the word `b` if they come next, or else jump by `c`
    JUMP,  # by `c`
    CASE,  # jump by `c` unless `number` is `a`
    VARINT,  # read `number`, and keep its low `a` bits: with a sign (`b` is 1), or zigzag (2)
    FIXED,  # read `a` bytes as `number`, with a sign if `b` is 1
    LOAD,  # `a` as `number`
    NUMBER,  # write the head `a`, and the low `b` bytes of `number`
    BOOLEAN,  # write whether `number` is not 0
    TEXT,  # copy a text of `number` bytes
    DECIMAL,  # read `number` bytes, below `a` in size, and write them with `b` decimals
    SECONDS,  # part `number`, of which `a` make a second, into seconds and nanoseconds
    TIME,  # write those with at least `a` decimals or none, and a Z if `b` is 1
    DATE,  # write `number` as days since 1970
    OPEN,  # write the head `a` of an array or a map
    ITEM,  # count one more item of it, from inside `a` ENTERs
    BLOCK,  # begin an Avro block unless one has items left; jump by `c` if there is none
    CLOSE,  # write the count into the head
    ENTER,  # read only the next `number` bytes
    MORE,  # jump by `c` if none of those is left
    LEAVE,  # go on after them
    DONE,  # the event is whole
    MISFIT,  # the message is not of this schema
    UNKNOWN,  # only the library can tell
) = range(24)
UNSIGNED, SIGNED, ZIGZAG = range(3)
FLOAT32, FLOAT64, UINT64, INT64, TEXT32, ARRAY32, MAP32 = b"\xca\xcb\xcf\xd3\xdb\xdd\xdf"

Steps = list[tuple[int, int, int, int]]

# Types that hold each other would make endless steps, so those past these limits are UNKNOWN.
MOST_RECORDS, DEEPEST_RECORD = 200, 8


def step(operation: int, a: int = 0, b: int = 0, c: int = 0) -> Steps:
    return [(operation, a, b, c)]


def constant(value: Any) -> Steps:
    return _write(msgspec.msgpack.encode(value))


def mapping(size: int) -> Steps:
    """The head of a map whose keys and values follow."""
    return _write(struct.pack(">BI", MAP32, size))


def _write(data: bytes) -> Steps:
    pieces = (data[at : at + 16] for at in range(0, len(data), 16))
    words = ((len(piece), *struct.unpack("<qq", piece.ljust(16))) for piece in pieces)
    return [(WRITE, size, first, second) for size, first, second in words]


def expect(data: bytes) -> Steps:
    return step(EXPECT, len(data), int.from_bytes(data, "little", signed=len(data) == 8))


def choice(branches: Iterable[tuple[Steps, Steps]], otherwise: Steps) -> Steps:
    """The steps of the first branch whose test, a step that may jump, does not."""
    backwards = otherwise[::-1]
    for [(operation, a, b, _)], body in reversed(list(branches)):
        skip = step(JUMP, c=len(backwards))
        backwards += [*skip, *reversed(body), (operation, a, b, len(body) + 1)]
    return backwards[::-1]


def loop(test: Steps, body: Steps) -> Steps:
    """The steps of `body`, as long as `test` does not jump."""
    [(operation, a, b, _)] = test
    return step(operation, a, b, len(body) + 1) + body + step(JUMP, c=-len(body) - 2)


def after(start: bytes, steps: Steps) -> Steps:
    """The steps for messages that start with some bytes."""
    return choice([(expect(start), [])], step(MISFIT)) + steps
