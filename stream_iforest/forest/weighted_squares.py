"""`weighted_squares(values, centres, weights)` in kernels, for three contiguous rows of float32.

It is `np.nansum((values - centres) ** 2 * weights)`, added in one order on every processor. The
compiler's own vectorised loop would finish a row of 30 with six scalar steps.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from stream_iforest.forest.lanes import call, vectors

_LANES = 16
_INDEX, _SIZE = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(ir.FloatType(), _LANES)
_ZERO = _VECTOR(None)


def _places(start: int, stop: int) -> Any:
    return ir.VectorType(_INDEX, stop - start)(list(range(start, stop)))


def _terms(builder: Any, values: Any, centres: Any, weights: Any) -> Any:
    gaps = builder.fsub(values, centres)
    terms = builder.fmul(builder.fmul(gaps, gaps), weights)
    return builder.select(builder.fcmp_ordered(">", terms, _ZERO), terms, _ZERO)  # 0 for NaN


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pairs = zip(signature.args, arguments, strict=True)
    rows = [context.make_array(kind)(context, builder, row) for kind, row in pairs]

    def addresses(at: Any) -> list[Any]:
        return [builder.bitcast(builder.gep(row.data, [at]), _VECTOR.as_pointer()) for row in rows]

    # First the last, partial vector, under a mask so that nothing past a row's end is read.
    size = builder.extract_value(rows[0].shape, 0)
    whole = builder.and_(size, _SIZE(-_LANES))
    rest = builder.trunc(builder.sub(size, whole), _INDEX)
    mask = builder.icmp_signed("<", *vectors(builder, [_places(0, _LANES), rest]))
    name = f"llvm.masked.load.v{_LANES}f32.p0"
    last = [call(builder, name, _VECTOR, at, _INDEX(4), mask, _ZERO) for at in addresses(whole)]
    sums = cgutils.alloca_once_value(builder, _terms(builder, *last))
    with cgutils.for_range_slice(builder, _SIZE(0), whole, _SIZE(_LANES)) as (start, _):
        terms = _terms(builder, *(builder.load(at, align=4) for at in addresses(start)))
        builder.store(builder.fadd(builder.load(sums), terms), sums)
    total = builder.load(sums)
    while half := total.type.count // 2:
        halves = (builder.shuffle_vector(total, total, _places(at, at + half)) for at in (0, half))
        total = builder.fadd(*halves)
    return builder.extract_element(total, _INDEX(0))


def _declare(_: Any, values: Any, centres: Any, weights: Any) -> Any:
    rows = values, centres, weights
    if all(row.dtype == types.float32 and row.ndim == 1 and row.layout == "C" for row in rows):
        return types.float32(*rows), _generate
    return None


weighted_squares = intrinsic(_declare)
