"""Sums in vector registers. The order of adding is written out, so it is the same on every machine and in Python."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from decispec.solver.kernels.arrays import Floats
from decispec.solver.kernels.jit import kernel

LANES = 16


def _in_lanes(count: int, factors: tuple[Floats, ...]) -> float:
    """The sum of the products of the first `count * LANES` items: down each lane, and then the lanes by halves."""
    lanes = np.zeros(LANES)
    for start in range(0, count * LANES, LANES):
        lanes += np.prod([each[start : start + LANES] for each in factors], 0)
    while len(lanes) > 1:
        lanes = lanes[: len(lanes) // 2] + lanes[len(lanes) // 2 :]
    return float(lanes[0])


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The same, for LLVM. numba's own vectoriser may not keep an order."""
    count, factors = arguments
    vector = ir.VectorType(ir.DoubleType(), LANES)
    arrays = zip(signature.args[1], cgutils.unpack_tuple(builder, factors), strict=True)
    starts = [
        builder.bitcast(context.make_array(kind)(context, builder, each).data, vector.as_pointer())
        for kind, each in arrays
    ]
    total = cgutils.alloca_once_value(builder, vector([0.0] * LANES))
    with cgutils.for_range(builder, count) as loop:
        items = [builder.load(builder.gep(start, [loop.index]), align=8) for start in starts]
        builder.store(builder.fadd(builder.load(total), functools.reduce(builder.fmul, items)), total)
    lanes = [builder.extract_element(builder.load(total), ir.IntType(32)(lane)) for lane in range(LANES)]
    while half := len(lanes) // 2:
        lanes = list(map(builder.fadd, lanes[:half], lanes[half:]))
    return lanes[0]


def _typed(context: Any, count: Any, factors: Any) -> Any:
    are_plain = all(each.layout == "C" and each.dtype == types.float64 for each in factors)
    return (types.float64(types.intp, factors), _emit) if are_plain else None


_in_registers = intrinsic(_typed)
overload(_in_lanes)(lambda count, factors: lambda count, factors: _in_registers(count, factors))


@kernel
def dot(a: Floats, b: Floats) -> float:
    """The inner product of two contiguous vectors, (n,) each."""
    result = _in_lanes(len(a) // LANES, (a, b))
    for i in range(len(a) - len(a) % LANES, len(a)):
        result += a[i] * b[i]
    return result


@kernel
def add_up(values: Floats) -> float:
    """The sum of a contiguous vector, (n,)."""
    result = _in_lanes(len(values) // LANES, (values,))
    for i in range(len(values) - len(values) % LANES, len(values)):
        result += values[i]
    return result
