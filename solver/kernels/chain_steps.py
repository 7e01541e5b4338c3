"""One step along a chain, with its states side by side in vector registers. Each is written twice, as in `sums`.

`before` has a number for each line of `table`, and `own` one for each column; both may be longer. The table's lines
are whole vectors. Two lines are filled: `after`, which is `before` for the next step, and `other`, which each
function names last.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.sums import are_plain, vector_at

LANES = 8  # with more, a few states would be mostly padding
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_PLACES = ir.VectorType(ir.IntType(64), LANES)  # as wide as the numbers, so that a comparison's mask needs no packing


def least_sums(before: Floats, table: Floats, own: Floats, after: Floats, other: Ints) -> None:
    """For each column: the least sum of a line's number and its cell, plus its own; and the first line that has it."""
    sums = before[: len(table), None] + table
    after[:], other[:] = sums.min(0) + own[: table.shape[1]], sums.argmin(0)


def sums_of_products(before: Floats, table: Floats, own: Floats, after: Floats, other: Floats) -> None:
    """For each column: the sum of those products, from the first line on, times its own; and that sum alone."""
    sums = (before[: len(table), None] * table).cumsum(0)[-1]
    after[:], other[:] = sums * own[: table.shape[1]], sums


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, LANES)(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _by_columns(
    function: Callable[..., None], first: float, step: Callable[..., Any], join: Callable[..., Any]
) -> None:
    """Gives LLVM the function.

    `step` takes a builder, a line's place, number and cells, and the two results so far, and gives the new ones.
    `join` takes a builder, the first result and `own`.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds = zip(signature.args, arguments, strict=True)
        before, table, own, *results = (context.make_array(kind)(context, builder, each) for kind, each in kinds)
        lines, width = cgutils.unpack_tuple(builder, table.shape)
        stored = ir.VectorType(results[1].data.type.pointee, LANES)
        held = VECTOR if stored == VECTOR else _PLACES  # places are narrowed only when they are stored
        with cgutils.for_range_slice(builder, width.type(0), width, width.type(LANES)) as (column, _):
            starts = VECTOR([first] * LANES), held(None)
            found = [cgutils.alloca_once_value(builder, each) for each in starts]
            with cgutils.for_range(builder, lines) as loop:
                number = _repeated(builder, builder.load(builder.gep(before.data, [loop.index])))
                first_cell = builder.add(builder.mul(loop.index, width), column)
                cells = builder.load(vector_at(builder, table, first_cell, VECTOR), align=8)
                updated = step(builder, loop.index, number, cells, *map(builder.load, found))
                for each, register in zip(updated, found, strict=True):
                    builder.store(each, register)
            total, other = map(builder.load, found)
            total = join(builder, total, builder.load(vector_at(builder, own, column, VECTOR), align=8))
            other = other if held == stored else builder.trunc(other, stored)
            for each, line in zip((total, other), results, strict=True):
                builder.store(each, vector_at(builder, line, column, each.type), align=2)  # as a uint16 is

    def typed(context: Any, before: Any, table: Any, own: Any, after: Any, other: Any) -> Any:
        is_plain = are_plain(before, table, own, after) and other.layout == "C"
        return (types.none(before, table, own, after, other), emit) if is_plain else None

    in_registers = intrinsic(typed)
    overload(function, jit_options={"_nrt": False, "forceinline": True})(
        lambda before, table, own, after, other: (
            lambda before, table, own, after, other: in_registers(before, table, own, after, other)
        )
    )


def _lesser_sum(builder: Any, place: Any, number: Any, cells: Any, least: Any, source: Any) -> tuple[Any, Any]:
    total = builder.fadd(number, cells)
    lesser = builder.select(builder.fcmp_ordered("<", total, least), total, least)
    # Sharing the comparison above would keep LLVM from making that line a single minimum.
    return lesser, builder.select(builder.fcmp_ordered("!=", lesser, least), _repeated(builder, place), source)


def _one_more_product(builder: Any, place: Any, number: Any, cells: Any, total: Any, _: Any) -> tuple[Any, Any]:
    total = builder.fadd(total, builder.fmul(number, cells))
    return total, total


_by_columns(least_sums, np.inf, _lesser_sum, ir.IRBuilder.fadd)
_by_columns(sums_of_products, 0.0, _one_more_product, ir.IRBuilder.fmul)
