"""Follow the steps of `steps.py` through each message."""

import numpy as np

from stream_iforest.decode.limits import DEPTH, MESSAGE_BYTES
from stream_iforest.decode.scalars.machine import (
    Word,
    address_of,
    bits_of,
    leading,
    load_byte,
    reversed_bytes,
    store_byte,
    store_word,
    word,
    word_at,
)
from stream_iforest.decode.scalars.numbers import EXACT_TENS
from stream_iforest.decode.scalars.times import FIRST_SECOND, LAST_SECOND
from stream_iforest.decode.schemas.transcode import steps as op
from stream_iforest.decode.schemas.transcode.writing import (
    DAY,
    NANOSECONDS,
    write_date,
    write_number,
    write_time,
)
from stream_iforest.kernel import frugal, inlined, kernel
from stream_iforest.records import Bytes, Ints

_FULL = -1  # an outcome, as DONE, MISFIT and UNKNOWN are
_SPARE = 64  # bytes; more than any step but TEXT writes
_FALSE = 0xC2


@inlined
def _varint(at: int, end: int, bits: int, form: int) -> tuple[int, int]:
    """Where it ends, which is past `end` if it does not, and its value."""
    total = word(0)
    for shift in range(0, 64, 7):
        if at >= end:
            break
        at, total = at + 1, total | word(load_byte(at) & 0x7F) << word(shift)
        if load_byte(at - 1) < 0x80:
            number = _narrowed(total << word(64 - bits), bits, form == op.SIGNED)
            halved = _narrowed(number, 63, False)
            return at, halved ^ -(number & 1) if form == op.ZIGZAG else number
    return end + 1, 0


@inlined
def _narrowed(high: Word, bits: int, signed: int) -> int:
    """The number in the highest bits of a word."""
    return np.int64(high) >> 64 - bits if signed else np.int64(word(high) >> word(64 - bits))  # type: ignore[return-value]


@frugal
def _run(
    steps: Ints, now: int, at: int, end: int, out: int, limit: int, stack: Ints
) -> tuple[int, int, int]:
    """From step `now`. Returns the outcome, and how far it has read and written.

    `stack` has the earlier end for each ENTER, and (head, count, items left) for each OPEN.
    """
    number = seconds = depth = 0
    while at <= end and out <= limit and depth < len(stack) - 1:
        row, now = word(now), now + 1
        operation, a, b, c = steps[row, 0], steps[row, 1], steps[row, 2], steps[row, 3]
        if operation == op.WRITE:
            store_word(out, word(b))
            store_word(out + 8, word(c))
            out += a
        elif operation == op.EXPECT:
            if at + a <= end and leading(word_at(at, end) ^ word(b), a) == 0:
                at += a
            else:
                now += c
        elif operation == op.JUMP:
            now += c
        elif operation == op.CASE:
            now += c if number != a else 0
        elif operation == op.VARINT:
            at, number = _varint(at, end, a, b)
        elif operation == op.FIXED:
            at, number = at + a, _narrowed(leading(word_at(at, end), a), 8 * a, b)
        elif operation == op.LOAD:
            number = a
        elif operation == op.NUMBER:
            out = write_number(out, a, number, b)
        elif operation == op.BOOLEAN:
            store_byte(out, _FALSE + (number != 0))
            out += 1
        elif operation in (op.TEXT, op.DECIMAL, op.ENTER) and not 0 <= number <= end - at:
            return op.MISFIT, at, out
        elif operation == op.TEXT:
            out = write_number(out, op.TEXT32, number, 4)
            for done in range(0, min(number, limit - out), 8):
                store_word(out + done, word_at(at + done, end))
            at, out = at + number, out + number
        elif operation == op.DECIMAL and 0 < number <= 8:
            at, number = at + number, _narrowed(reversed_bytes(word_at(at, end)), 8 * number, 1)
            if not -a < number < a:
                return op.UNKNOWN, at, out
            if b:
                out = write_number(out, op.FLOAT64, bits_of(number / EXACT_TENS[b]), 8)
            else:
                out = write_number(out, op.INT64, number, 8)
        elif operation == op.SECONDS:
            seconds, number = number // a, number % a * (NANOSECONDS // a)
        elif operation == op.TIME and FIRST_SECOND <= seconds <= LAST_SECOND:
            if not 0 <= number < NANOSECONDS:
                return op.UNKNOWN, at, out
            out = write_time(out, seconds, number, a, b)
        elif operation == op.DATE and FIRST_SECOND // DAY <= number <= LAST_SECOND // DAY:
            out = write_date(out, number)
        elif operation == op.OPEN:
            depth += 1
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = out, 0, 0
            out = write_number(out, a, 0, 4)
        elif operation == op.ITEM:
            stack[depth - a, 1] += 1
        elif operation == op.BLOCK:
            if stack[depth, 2] == 0:
                at, count = _varint(at, end, 64, op.ZIGZAG)
                at = _varint(at, end, 64, op.ZIGZAG)[0] if count < 0 else at  # the block's size
                now, stack[depth, 2] = now + (c if count == 0 else 0), abs(count)
            stack[depth, 2] -= 1
        elif operation == op.CLOSE:
            for place in range(4):
                store_byte(stack[depth, 0] + 4 - place, stack[depth, 1] >> 8 * place)
            depth -= 1
        elif operation == op.ENTER:
            depth += 1
            stack[depth, 0], end = end, at + number
        elif operation == op.MORE:
            now += c if at == end else 0
        elif operation == op.LEAVE and at == end:
            depth, end = depth - 1, stack[depth, 0]
        else:
            return operation if operation in (op.DONE, op.MISFIT) else op.UNKNOWN, at, out
    return op.MISFIT if at > end else _FULL if out > limit else op.UNKNOWN, at, out


@kernel
def run_all(
    starts: Ints, steps: Ints, buffer: Bytes, messages: Ints, in_a_row: bool
) -> tuple[Bytes, Ints, int]:
    """The msgpack, its spans, and where the last message ends, or -1 if it was not read.

    `in_a_row` says that each message starts where the one before ends.
    """
    base, found = address_of(buffer), np.zeros((len(messages), 2), np.int64)
    stack, out = np.empty((2 * DEPTH, 3), np.int64), np.empty(512 * len(messages) + 4096, np.uint8)
    size = used = 0
    for row in range(len(messages)):
        at, end = used if in_a_row else messages[row, 0], messages[row, 1]
        used, program = -1, 0
        if not 0 <= at <= end <= min(len(buffer), at + MESSAGE_BYTES):
            continue
        while program < len(starts):
            room = address_of(out)
            outcome, read, written = _run(
                steps, starts[program], base + at, base + end,
                room + size, room + len(out) - _SPARE, stack,
            )  # fmt: skip
            if outcome == _FULL and len(out) - size < MESSAGE_BYTES:
                out = _doubled(out, size)
            elif outcome == op.DONE and (in_a_row or read == base + end):
                found[row, 0], found[row, 1] = size, written - room
                size, used = written - room, read - base
                break
            elif outcome in (op.DONE, op.MISFIT):
                program += 1
            else:
                break
    return out[:size], found, used


@inlined
def _doubled(out: Bytes, size: int) -> Bytes:
    larger = np.empty(2 * len(out), np.uint8)
    for at in range(size):
        larger[at] = out[at]
    return larger
