"""Asking for memory ahead of its use, so that the wait for it overlaps with arithmetic."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from decispec.solver.kernels.arrays import Floats

LINE = 8  # float64 numbers in a line of the cache
_TO_READ, _INTO_LEVEL_TWO, _AS_DATA = map(ir.IntType(32), (0, 2, 1))


def prefetch(values: Floats, at: int) -> None:
    """A hint, which changes no result. Python has no use for it."""


def _emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    values = context.make_array(signature.args[0])(context, builder, arguments[0])
    place = builder.bitcast(builder.gep(values.data, [arguments[1]]), ir.IntType(8).as_pointer())
    given = [place, _TO_READ, _INTO_LEVEL_TWO, _AS_DATA]
    kind = ir.FunctionType(ir.VoidType(), [each.type for each in given])
    builder.call(builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind), given)


_hint = intrinsic(lambda context, values, at: (types.none(values, types.intp), _emit))
overload(prefetch, jit_options={"_nrt": False, "forceinline": True})(
    lambda values, at: lambda values, at: _hint(values, at)
)
