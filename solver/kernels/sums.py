"""Sums in vector registers. The order of adding is written out, so it is the same on every machine and in Python.

Each is written twice. Python runs the plain function. In compiled code, numba's `overload` puts an `intrinsic` in its
place, which emits the same steps as LLVM instructions. They take contiguous float64 arrays only.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from decispec.solver.kernels.arrays import Floats
from decispec.solver.kernels.jit import kernel

LANES = 16
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def _are_plain(*arrays: Any) -> bool:
    return all(each.layout == "C" and each.dtype == types.float64 for each in arrays)


def _vector_at(builder: Any, array: Any, place: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [place]), _VECTOR.as_pointer())


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


# One sum over a vector.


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
    total = cgutils.alloca_once_value(builder, _VECTOR([0.0] * LANES))
    with cgutils.for_range(builder, count) as loop:
        start = builder.mul(loop.index, count.type(LANES))
        items = [builder.load(_vector_at(builder, array, start), align=8) for array in arrays]
        builder.store(builder.fadd(builder.load(total), functools.reduce(builder.fmul, items)), total)
    lanes = [builder.extract_element(builder.load(total), ir.IntType(32)(lane)) for lane in range(LANES)]
    while half := len(lanes) // 2:
        lanes = list(map(builder.fadd, lanes[:half], lanes[half:]))
    return lanes[0]


def _typed(context: Any, count: Any, factors: Any) -> Any:
    return (types.float64(types.intp, factors), _emit) if _are_plain(*factors) else None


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


# A vector times a table, whose lines are whole vectors. Both arrays that go with it are flat, with a place in each.


def least_sums(values: Floats, start: np.uint64, table: Floats, result: Floats, at: np.uint64) -> None:
    """For each column, the least sum of a value and the cell in that value's line."""
    result[at:][: table.shape[1]] = (values[start:][: len(table), None] + table).min(0)


def sums_of_products(values: Floats, start: np.uint64, table: Floats, result: Floats, at: np.uint64) -> None:
    """For each column, the sum of those products, from the first line on."""
    result[at:][: table.shape[1]] = (values[start:][: len(table), None] * table).cumsum(0)[-1]


def _by_columns(function: Callable[..., None], first: float, step: Callable[[Any, Any, Any, Any], Any]) -> None:
    """Gives LLVM the function. `step` takes a builder, the columns' results so far, a value and its line."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, table, result = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2, 3)
        )
        lines, width = cgutils.unpack_tuple(builder, table.shape)
        with cgutils.for_range_slice(builder, width.type(0), width, width.type(LANES)) as (column, _):
            total = cgutils.alloca_once_value(builder, _VECTOR([first] * LANES))
            with cgutils.for_range(builder, lines) as loop:
                value = builder.load(builder.gep(values.data, [builder.add(arguments[1], loop.index)]))
                line = _vector_at(builder, table, builder.add(builder.mul(loop.index, width), column))
                builder.store(
                    step(builder, builder.load(total), _repeated(builder, value), builder.load(line, align=8)), total
                )
            builder.store(builder.load(total), _vector_at(builder, result, builder.add(arguments[4], column)), align=8)

    def typed(context: Any, values: Any, start: Any, table: Any, result: Any, at: Any) -> Any:
        return (
            (types.none(values, types.uint64, table, result, types.uint64), emit)
            if _are_plain(values, table, result)
            else None
        )

    in_registers = intrinsic(typed)
    overload(function, jit_options={"_nrt": False, "forceinline": True})(
        lambda values, start, table, result, at: (
            lambda values, start, table, result, at: in_registers(values, start, table, result, at)
        )
    )


def _lesser_sum(builder: Any, least: Any, value: Any, line: Any) -> Any:
    total = builder.fadd(value, line)
    return builder.select(builder.fcmp_ordered("<", total, least), total, least)


_by_columns(least_sums, np.inf, _lesser_sum)
_by_columns(sums_of_products, 0.0, lambda builder, total, value, line: builder.fadd(total, builder.fmul(value, line)))
