"""Sums in vector registers. The order of adding is written out, so it is the same on every machine and in Python.

Each is written twice. Python runs the plain function. In compiled code, numba's `overload` puts an `intrinsic` in its
place, which emits the same steps as LLVM instructions. They take contiguous float64 arrays only.
"""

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
VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def are_plain(*arrays: Any) -> bool:
    return all(each.layout == "C" and each.dtype == types.float64 for each in arrays)


def vector_at(builder: Any, array: Any, place: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [place]), vector.as_pointer())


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
    kinds = zip(signature.args[1], cgutils.unpack_tuple(builder, factors), strict=True)
    arrays = [context.make_array(kind)(context, builder, each) for kind, each in kinds]
    total = cgutils.alloca_once_value(builder, VECTOR([0.0] * LANES))
    with cgutils.for_range(builder, count) as loop:
        start = builder.mul(loop.index, count.type(LANES))
        items = [builder.load(vector_at(builder, array, start, VECTOR), align=8) for array in arrays]
        builder.store(builder.fadd(builder.load(total), functools.reduce(builder.fmul, items)), total)
    lanes = [builder.extract_element(builder.load(total), ir.IntType(32)(lane)) for lane in range(LANES)]
    while half := len(lanes) // 2:
        lanes = list(map(builder.fadd, lanes[:half], lanes[half:]))
    return lanes[0]


def _typed(context: Any, count: Any, factors: Any) -> Any:
    return (types.float64(types.intp, factors), _emit) if are_plain(*factors) else None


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
