"""One step along a chain, with its states side by side in vector registers. Each is written twice, as in `sums`.

`before` has a number for each line of `table`, and `own` one for each column; both may be longer. The table's width
is a multiple of `LANES`. Two lines are filled: `after`, which is `before` for the next step, and `other`, which each
function names last.

Each step waits for the one before it. To shorten that wait, the lines after the first are merged in pairs, and only
then into the result.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.sums import are_plain, vector_at

LANES = 4  # in the narrowest vector

# The vectors that go down the lines together, by their columns in all. LLVM makes slow code for one vector of 12.
_VECTORS = {4: (4,), 8: (8,), 12: (8, 4), 16: (8, 8)}
_WIDEST = max(_VECTORS)

_Partial = tuple[Any, Any]  # two vectors: each column's result over some lines, and for a minimum the line that has it


def least_sums(before: Floats, table: Floats, own: Floats, after: Floats, other: Ints) -> None:
    """For each column: the least sum of a line's number and its cell, plus its own; and the first line that has it.

    If a sum is NaN, any line may be named. That takes gains which overflow, and `precision` rejects such rows.
    """
    sums = before[: len(table), None] + table
    after[:], other[:] = sums.min(0) + own[: table.shape[1]], sums.argmin(0)


def sums_of_products(before: Floats, table: Floats, own: Floats, after: Floats, other: Floats) -> None:
    """For each column: the sum of each line's number times its cell, times its own; and that sum alone."""
    products = before[: len(table), None] * table
    sums = products[0]
    for line in range(1, len(table), 2):  # in the order of the compiled code
        sums = sums + products[line : line + 2].sum(0)
    after[:], other[:] = sums * own[: table.shape[1]], sums


def _repeated(builder: Any, number: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))


class _Step(NamedTuple):
    """A function's arithmetic. Each part takes a builder first."""

    times: Callable[[Any, Any, Any], Any]  # joins a cell to its line's number, and a column's result to its own
    merge: Callable[[Any, _Partial, _Partial], _Partial]  # of earlier lines and of later ones


class _Columns:
    """Emits the work on one vector of columns. Its result starts as that of the first line."""

    def __init__(self, builder: Any, step: _Step, arrays: list[Any], first: Any, lanes: int) -> None:
        self._builder, self._step, self._first, self._lanes = builder, step, first, lanes
        self._before, self._table, self._own, self._after, self._other = arrays
        self._found = [cgutils.alloca_once_value(builder, each) for each in self._line(first.type(0))]

    def _load(self, array: Any, start: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), self._lanes)
        return self._builder.load(vector_at(self._builder, array, start, vector), align=8)

    def _line(self, line: Any) -> _Partial:
        builder = self._builder
        _, width = cgutils.unpack_tuple(builder, self._table.shape)
        number = _repeated(builder, builder.load(builder.gep(self._before.data, [line])), self._lanes)
        cells = self._load(self._table, builder.add(builder.mul(line, width), self._first))
        places = _repeated(builder, line, self._lanes)  # 64 bits wide, so that a comparison's mask needs no packing
        return self._step.times(builder, number, cells), places

    def take(self, *lines: Any) -> None:
        """Merges these lines with each other, and then into the result."""
        builder = self._builder
        new, *more = map(self._line, lines)
        for each in more:
            new = self._step.merge(builder, new, each)
        merged = self._step.merge(builder, tuple(map(builder.load, self._found)), new)
        for each, register in zip(merged, self._found, strict=True):
            builder.store(each, register)

    def store(self) -> None:
        builder = self._builder
        result, places = map(builder.load, self._found)
        after = self._step.times(builder, result, self._load(self._own, self._first))
        stored = ir.VectorType(self._other.data.type.pointee, self._lanes)
        wants_places = stored != result.type
        other = builder.trunc(places, stored) if wants_places else result
        for each, array in ((after, self._after), (other, self._other)):
            builder.store(each, vector_at(builder, array, self._first, each.type), align=2)  # as a uint16 is


def _emit_pass(builder: Any, step: _Step, arrays: list[Any], first: Any, count: int) -> None:
    """So many columns from the first on, in one pass down the lines."""
    lines, _ = cgutils.unpack_tuple(builder, arrays[1].shape)
    one, two = lines.type(1), lines.type(2)
    vectors = []
    for lanes in _VECTORS[count]:
        vectors.append(_Columns(builder, step, arrays, first, lanes))
        first = builder.add(first, first.type(lanes))
    with cgutils.for_range_slice(builder, two, lines, two) as (second, _):  # line 0 is taken, so pairs start at 1
        for vector in vectors:
            vector.take(builder.sub(second, one), second)
    with builder.if_then(cgutils.is_null(builder, builder.urem(lines, two))):  # so an even count leaves one over
        for vector in vectors:
            vector.take(builder.sub(lines, one))
    for vector in vectors:
        vector.store()


def _by_columns(function: Callable[..., None], step: _Step) -> None:
    """Gives LLVM the function."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds = zip(signature.args, arguments, strict=True)
        arrays = [context.make_array(kind)(context, builder, each) for kind, each in kinds]
        _, width = cgutils.unpack_tuple(builder, arrays[1].shape)
        rest = builder.urem(width, width.type(_WIDEST))
        whole = builder.sub(width, rest)
        with cgutils.for_range_slice(builder, width.type(0), whole, width.type(_WIDEST)) as (first, _):
            _emit_pass(builder, step, arrays, first, _WIDEST)
        for count in range(LANES, _WIDEST, LANES):
            with builder.if_then(builder.icmp_unsigned("==", rest, rest.type(count))):
                _emit_pass(builder, step, arrays, whole, count)

    def typed(context: Any, before: Any, table: Any, own: Any, after: Any, other: Any) -> Any:
        is_plain = are_plain(before, table, own, after) and other.layout == "C"
        return (types.none(before, table, own, after, other), emit) if is_plain else None

    in_registers = intrinsic(typed)
    overload(function, jit_options={"_nrt": False, "forceinline": True})(
        lambda before, table, own, after, other: (
            lambda before, table, own, after, other: in_registers(before, table, own, after, other)
        )
    )


def _lesser(builder: Any, earlier: _Partial, later: _Partial) -> _Partial:
    (old, old_place), (new, new_place) = earlier, later
    least = builder.select(builder.fcmp_ordered("<", new, old), new, old)
    # Sharing the comparison above would keep LLVM from making that line a single minimum.
    return least, builder.select(builder.fcmp_ordered("!=", least, old), new_place, old_place)


def _sum(builder: Any, earlier: _Partial, later: _Partial) -> _Partial:
    return builder.fadd(earlier[0], later[0]), earlier[1]


_by_columns(least_sums, _Step(ir.IRBuilder.fadd, _lesser))
_by_columns(sums_of_products, _Step(ir.IRBuilder.fmul, _sum))
