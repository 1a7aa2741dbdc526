"""Vectors as numba values, with one lane for each row of a tile.

They are generic LLVM vectors, which the compiler splits into the registers of any processor.
A vector is `BYTES` long, and `load` and `store` count places in an array in whole vectors.
Wherever a vector is expected after the first argument, a scalar stands for itself in every lane.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from stream_iforest.kernel import kernel

BYTES = 256
SIDE = 8  # of the squares that `turn_square` takes
_ALIGNMENT = 64
_INDEX = ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, BYTES * 8 // kind.dtype.bitwidth))


def _operation(like: int | None) -> Callable[[Callable[..., Any]], Any]:
    """Make a function of an IR builder and values callable in kernels.

    It returns a vector with the lanes of argument number `like`. Arrays arrive as pointers.
    """

    def define(build: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0])
            for i, kind in enumerate(signature.args[0]):
                if isinstance(kind, types.Array):
                    data = context.make_array(kind)(context, builder, values[i]).data
                    vector = context.get_value_type(_Vector(kind.dtype))
                    values[i] = builder.bitcast(data, vector.as_pointer())
            return build(builder, *values)

        def declare(_: Any, *kinds: Any) -> Any:
            lane = None if like is None else getattr(kinds[like], "dtype", kinds[like])
            result = types.none if lane is None else _Vector(lane)
            return result(types.StarArgTuple.from_types(kinds)), generate

        return intrinsic(declare)

    return define


def vectors(builder: Any, operands: Any) -> Iterator[Any]:
    """The operands as vectors like the first, with a scalar in every lane."""
    count = operands[0].type.count
    for value in operands:
        if not isinstance(value.type, ir.VectorType):
            first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INDEX(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(_INDEX, count)(None))
        yield value


def _is_float(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.FloatType)


def _address(builder: Any, array: Any, place: Any) -> Any:
    return builder.gep(array, [builder.zext(place, ir.IntType(64))])


@kernel
def allocate(count: int, dtype: Any) -> NDArray[Any]:
    """A flat array with room for `count` vectors, which start on cache lines."""
    room = np.empty(count * BYTES + _ALIGNMENT, np.uint8)
    start = np.int64(-room.ctypes.data % _ALIGNMENT)
    aligned: NDArray[Any] = room[start : start + count * BYTES].view(dtype)
    return aligned


def _on_stack(_: Any, count: Any, like: Any) -> Any:
    kind = types.Array(getattr(like, "dtype", like), 1, "C")

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        item, size = context.get_data_type(kind.dtype), cgutils.intp_t(kind.dtype.bitwidth // 8)
        data = cgutils.alloca_once(builder, item, size=count.literal_value)
        data.align, array = _ALIGNMENT, context.make_array(kind)(context, builder)
        shape = [cgutils.intp_t(count.literal_value)]
        populate_array(array, data, shape, strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return kind(count, like), generate


# `on_stack(count, like)`: room for so many items of a scalar's or an array's type,
# until the kernel returns.
on_stack = intrinsic(prefer_literal=True)(_on_stack)


@_operation(like=0)
def load(builder: Any, array: Any, place: Any) -> Any:
    return builder.load(_address(builder, array, place), align=1)


@_operation(like=None)
def store(builder: Any, array: Any, place: Any, value: Any) -> None:
    builder.store(value, _address(builder, array, place), align=1)


@_operation(like=2)
def where_at_most(builder: Any, *operands: Any) -> Any:
    """`where(value <= limit, if_true, if_false)`, for floats or signed integers."""
    value, limit, if_true, if_false = vectors(builder, operands)
    compare = builder.fcmp_ordered if _is_float(value) else builder.icmp_signed
    return builder.select(compare("<=", value, limit), if_true, if_false)


@_operation(like=0)
def add_where_above(builder: Any, *operands: Any) -> Any:
    """`total + amount * (value > limit)`, for float32 values and an int32 or float32 total."""
    total, amount, value, limit = vectors(builder, operands)
    add = builder.fadd if _is_float(total) else builder.add
    return builder.select(builder.fcmp_ordered(">", value, limit), add(total, amount), total)


@_operation(like=0)
def add_product(builder: Any, *operands: Any) -> Any:
    """`value + factor * other`, rounded twice as the scalar expression is."""
    value, factor, other = vectors(builder, operands)
    return builder.fadd(value, builder.fmul(factor, other))


@_operation(like=0)
def filled(builder: Any, value: Any) -> Any:
    """A float32 or an int32 in every lane."""
    return list(vectors(builder, [ir.VectorType(value.type, BYTES // 4)(None), value]))[1]


@_operation(like=0)
def distance(builder: Any, *operands: Any) -> Any:
    """`abs(value - centre)`."""
    offset = builder.fsub(*vectors(builder, operands))
    return call(builder, f"llvm.fabs.v{offset.type.count}f32", offset.type, offset)


@_operation(like=0)
def gather(builder: Any, array: Any, start: Any, indexes: Any) -> Any:
    """`array[start + indexes]` of any float32 array, for int32 indexes."""
    vector, count = array.type.pointee, indexes.type.count
    first = builder.gep(builder.bitcast(array, vector.element.as_pointer()), [start])
    addresses = builder.gep(first, [indexes], source_etype=vector.element)
    addresses.type = ir.VectorType(first.type, count)  # llvmlite takes it for one pointer
    everywhere = ir.VectorType(ir.IntType(1), count)([1] * count)
    name = f"llvm.masked.gather.v{count}f32.v{count}p0"
    return call(builder, name, vector, addresses, _INDEX(4), everywhere, vector(ir.Undefined))


@_operation(like=None)
def turn_square(builder: Any, *operands: Any) -> None:
    """Copy a square of items, transposed. Each of the two arrays has a start and a stride."""

    def lines(array: Any, start: Any, stride: Any) -> Iterator[Any]:
        item = array.type.pointee.element
        for line in range(SIDE):
            place = builder.add(start, builder.mul(stride, stride.type(line)))
            first = builder.gep(builder.bitcast(array, item.as_pointer()), [place])
            yield builder.bitcast(first, ir.VectorType(item, SIDE).as_pointer())

    square, half = [builder.load(line, align=1) for line in lines(*operands[:3])], SIDE // 2
    weaves = [
        ir.VectorType(_INDEX, SIDE)([start + i // 2 + i % 2 * SIDE for i in range(SIDE)])
        for start in (0, half)
    ]
    for _ in range(half.bit_length()):
        pairs = zip(square[:half], square[half:], strict=True)
        square = [builder.shuffle_vector(*pair, weave) for pair in pairs for weave in weaves]
    for value, line in zip(square, lines(*operands[3:]), strict=True):
        builder.store(value, line, align=1)


@_operation(like=None)
def prefetch(builder: Any, address: Any) -> None:
    """Ask for a cache line, for reading, without waiting for it."""
    pointer = builder.inttoptr(address, cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _INDEX(0), _INDEX(2), _INDEX(1))


def call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    """Call one of LLVM's own functions."""
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)
