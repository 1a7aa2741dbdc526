"""LLVM operations that numba lacks, and helpers that search text eight bytes at a time (SWAR).

The parsers take text as raw addresses `(at, end)`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stream_iforest.kernel import inlined

Word = Any  # an unsigned 64-bit integer; numba turns a mix with a signed one into a float
word = np.uint64
EACH_BYTE = word(0x0101_0101_0101_0101)
HIGH_BITS = word(0x8080_8080_8080_8080)
BLOCK = 32  # bytes that are compared at once

_BYTE, _WORD, _WIDE = ir.IntType(8), ir.IntType(64), ir.IntType(128)
_PAGE = 4096


def _operation(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function of one or two arguments from `emit(builder, *arguments)`."""

    def define(emit: Callable[..., Any]) -> Any:
        typed = signature, lambda context, builder, _, arguments: emit(builder, *arguments)
        unary = len(signature.args) == 1
        return intrinsic((lambda context, a: typed) if unary else (lambda context, a, b: typed))

    return define


@_operation(types.int64(types.int64))
def load_byte(builder: Any, at: Any) -> Any:
    return builder.zext(builder.load(builder.inttoptr(at, _BYTE.as_pointer())), _WORD)


@_operation(types.uint64(types.int64))
def load_word(builder: Any, at: Any) -> Any:
    return builder.load(builder.inttoptr(at, _WORD.as_pointer()), align=1)


@_operation(types.void(types.int64, types.int64))
def store_byte(builder: Any, at: Any, byte: Any) -> None:
    builder.store(builder.trunc(byte, _BYTE), builder.inttoptr(at, _BYTE.as_pointer()))


@_operation(types.int64(types.int64, types.int64))
def common_bytes(builder: Any, one: Any, other: Any) -> Any:
    """How many bytes are equal at the start of two blocks of BLOCK bytes."""
    block = ir.VectorType(_BYTE, BLOCK).as_pointer()
    blocks = (builder.load(builder.inttoptr(at, block), align=1) for at in (one, other))
    unequal = builder.bitcast(builder.icmp_unsigned("!=", *blocks), ir.IntType(BLOCK))
    return builder.zext(builder.cttz(unequal, cgutils.false_bit), _WORD)


@_operation(types.uint64(types.uint64, types.uint64))
def high_product(builder: Any, a: Any, b: Any) -> Any:
    product = builder.mul(builder.zext(a, _WIDE), builder.zext(b, _WIDE))
    return builder.trunc(builder.lshr(product, _WIDE(64)), _WORD)


@_operation(types.int64(types.uint64))
def leading_zeros(builder: Any, bits: Any) -> Any:
    return builder.ctlz(bits, cgutils.false_bit)


@_operation(types.int64(types.uint64))
def first_set_byte(builder: Any, marks: Any) -> Any:
    """The place of the first byte that is not zero, or 8."""
    return builder.lshr(builder.cttz(marks, cgutils.false_bit), _WORD(3))


@_operation(types.uint64(types.float64))
def bits_of(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, _WORD)


@_operation(types.float64(types.uint64))
def float_of(builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, ir.DoubleType())


@_operation(types.float64(types.uint64))
def single_of(builder: Any, bits: Any) -> Any:
    """The value of a 32-bit float."""
    single = builder.bitcast(builder.trunc(bits, ir.IntType(32)), ir.FloatType())
    return builder.fpext(single, ir.DoubleType())


@_operation(types.uint64(types.uint64))
def reversed_bytes(builder: Any, eight: Any) -> Any:
    return builder.bswap(eight)


def _borrow(context: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, value=arguments[0])
        view.meminfo = cgutils.get_null_value(view.meminfo.type)
        return view._getvalue()

    return array(array), emit


# An array without its reference count, which each call of a helper would update.
borrowed = intrinsic(_borrow)
# numba frees an array after its last use, and a borrowed view or an address does not count as one.
keep_alive = intrinsic(lambda context, value: (types.void(value), lambda *_: None))


@inlined
def address_of(array: Any) -> int:
    """The address of an array's first element."""
    return np.int64(array.ctypes.data)  # type: ignore[return-value]


@inlined
def byte_at(at: int, end: int) -> int:
    """The byte at `at`, or 0 past the end."""
    return load_byte(at) if at < end else 0


@inlined
def word_at(at: int, end: int) -> Word:
    """Eight bytes from `at`, the first in the lowest place, with zeros past the end."""
    spare = 8 * (at + 8 - end)
    if spare <= 0:
        return load_word(at)
    if spare >= 64:
        return word(0)
    if at & (_PAGE - 1) > _PAGE - 8:  # the next page may not be ours to read
        return load_word(end - 8) >> word(spare)
    return load_word(at) << word(spare) >> word(spare)


@inlined
def byte_of(eight: Word, place: int) -> int:
    """A word's byte at `place` modulo 8."""
    return np.int64(eight >> word(8 * place & 63) & word(255))  # type: ignore[return-value]


@inlined
def leading(eight: Word, count: int) -> Word:
    """Only the first `count` bytes, moved to the highest places."""
    half = word(32 - 4 * count)  # in two steps, as a shift by 64 is undefined
    return eight << half << half


@inlined
def mask_below(eight: Word, limit: int) -> Word:
    """A word whose first set byte is at the first byte below `limit`. Ignore its later bytes."""
    return (eight - EACH_BYTE * word(limit)) & ~eight & HIGH_BITS


@inlined
def mask_equal(eight: Word, byte: int) -> Word:
    """As `mask_below`, for the first byte that equals `byte`."""
    return mask_below(eight ^ (EACH_BYTE * word(byte)), 1)


@inlined
def find_byte(at: int, end: int, byte: int) -> int:
    """The address of the next such byte, or one from `end` on."""
    step = 8
    while step == 8 and at < end:
        step = first_set_byte(mask_equal(word_at(at, end), byte))
        at += step
    return at


def word_of(text: str) -> Word:
    """What `word_at` gives for a text of at most eight bytes."""
    return word(int.from_bytes(text.encode(), "little"))
