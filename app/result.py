"""What a decoder returns."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from html import escape
from typing import Any, Literal

import numpy as np

from decispec.solver.answer import Answer, Method, Status
from decispec.solver.arrays import Array, Floats, Ints
from decispec.solver.batch.allocation import LimitUse
from decispec.solver.head import Program
from decispec.solver.problem import Decoded, Piece
from decispec.spec.errors import DecispecError, missing_extra
from decispec.spec.fit import Supply

STATUSES = np.array([status.name.lower() for status in Status], object)
METHODS = np.array([method.name.lower().replace("_", "-") for method in Method], object)


class Result:
    """One decision for each row. Everything is made on demand; a row with no decision has None, -1 or NaN."""

    _index: Any = None  # of the pandas frame that was decoded

    def __init__(
        self, program: Program, decoded: Decoded | tuple[Ints, Floats], rank: int = 0, ids: Any = None
    ) -> None:
        self._program, self._source, self._rank, self._ids = program, decoded, rank, ids

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_program": self._program.spec}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _program=Program(state["_program"]))

    def __len__(self) -> int:
        return len(self._source[0]) if isinstance(self._source, tuple) else self._source.size

    @cached_property
    def _decoded(self) -> Decoded:
        if not isinstance(self._source, tuple):
            return self._source
        picks, risks = self._source
        answer = Answer.optimal(picks[:, None], risks, Method.BAYES)
        return Decoded(len(picks), [[Piece(np.arange(len(picks)), (1, len(self._program.spec.actions)), answer)]])

    @property
    def _pieces(self) -> list[Piece]:
        return self._decoded.ranks[self._rank]

    def _gather(self, read: Callable[[Answer], Array], dtype: type = np.float64) -> Array:
        values = np.empty(len(self), dtype)  # type: ignore[var-annotated]
        for piece in self._pieces:
            values[piece.rows] = read(piece.answer)
        return values

    @cached_property
    def _codes(self) -> Ints:
        return self._gather(lambda answer: answer.status, np.int8)

    @cached_property
    def _totals(self) -> Floats:
        return self._gather(lambda answer: np.where(answer.decided, answer.total, np.nan))

    @cached_property
    def outputs(self) -> list[Any]:
        """Plain Python: an action or node, or a list of labels, columns or heads."""
        outputs: list[Any] = [None] * len(self)
        for piece in self._pieces:
            decided = piece.answer.decided
            decisions = self._program.space.outputs(piece.answer.picks[decided], piece.shape)
            for row, decision in zip(piece.rows[decided].tolist(), decisions, strict=True):
                outputs[row] = decision
        return outputs

    @property
    def indices(self) -> Array:
        """The decisions as an array over `Decoder.names`."""
        return self._source[0] if isinstance(self._source, tuple) else self._padded

    @cached_property
    def _padded(self) -> Array:
        spec, space = self._program.spec, self._program.space
        slots = max((piece.shape[0] for piece in self._pieces), default=(space.fixed_shape or (0,))[0])
        slots = max(slots, self._decoded.padded_length)
        if spec.form in ("subset", "node_set"):
            indices = np.zeros((len(self), slots), bool)
        else:
            arcs = (2,) if spec.form == "tree" and spec.output.labels else ()
            indices = np.full((len(self),) if spec.is_single else (len(self), slots, *arcs), -1, np.int32)
        for piece in self._pieces:
            kept = slice(None) if (decided := piece.answer.decided).all() else decided
            where = piece.rows[kept] if spec.is_single else (piece.rows[kept], slice(piece.shape[0]))
            indices[where] = space.indices(piece.answer.picks[kept], piece.shape)
        return indices

    @property
    def expected_loss(self) -> Floats | None:
        """None where the scores define none."""
        return self._source[1] if isinstance(self._source, tuple) else self._losses if self._program.has_loss else None

    @property
    def value(self) -> Floats | None:
        """The total utility or cost, for scores of those kinds."""
        return self._losses if self._program.supply is Supply.VALUES else None

    @cached_property
    def _losses(self) -> Floats:
        return self._program.loss(self._totals)

    @cached_property
    def log_probability(self) -> Floats | None:
        """Of the decision, under `zero_one` on a structure."""
        return np.minimum(0.0 - self._totals, 0) if self._program.is_mode else None

    @cached_property
    def status(self) -> Array:
        """For each row: "optimal", "feasible", "infeasible", "invalid" or "unknown"."""
        return STATUSES[self._codes]

    @cached_property
    def method(self) -> Array:
        """What settled each row, such as "viterbi" or "cpsat"."""
        return METHODS[self._gather(lambda answer: answer.method, np.int8)]

    @cached_property
    def bound(self) -> Floats | None:
        """No output has a better expected loss or value than this. Under batch limits only the sum is a bound."""
        if self._program.supply is Supply.ORDER:
            return None
        bounds = self._gather(lambda answer: np.where(answer.status == Status.OPTIMAL, answer.total, answer.bound))
        bounds[np.isin(self._codes, (Status.INFEASIBLE, Status.INVALID))] = np.nan
        return self._program.loss(bounds)

    @property
    def errors(self) -> dict[int, str]:
        """Why each invalid row is so, under `on_error="mark"`."""
        return dict(sorted(self._decoded.causes.items()))

    @cached_property
    def limits(self) -> list[LimitUse]:
        """For each batch limit: how much of it is used, whether it binds, and what one more slot would save."""
        if self._decoded.allocation is None:
            return []
        allocation, plan = self._decoded.allocation
        return allocation.uses(plan)

    @cached_property
    def most_specific(self) -> list[dict[str, float | None] | None]:
        """For node sets: the nodes with no child in the set, each with its probability."""
        nodes, names = self._program.nodes, self._program.spec.output.names
        if nodes is None or self._program.spec.is_single:
            raise DecispecError("only a node set has most specific nodes")
        found: list[Any] = [{} if code <= Status.FEASIBLE else None for code in self._codes]
        for piece in self._pieces:
            rows, members = np.nonzero(piece.answer.picks)
            is_parent = np.zeros(piece.answer.picks.shape, bool)
            below_root = members != nodes.tree.root
            is_parent[rows[below_root], nodes.parent[members[below_root]]] = True
            for i in np.flatnonzero(~is_parent[rows, members]):
                found[piece.rows[rows[i]]][names[members[i]]] = None if piece.masses is None else float(piece.masses[i])
        return found

    def to_frame(self, library: Literal["pandas", "polars", "arrow"] = "pandas", details: bool = False) -> Any:
        """The columns of `decispec decode`. `details` adds the method, the bound and the cause of each error."""
        from decispec.io.result_table import result_table, to_pandas

        table = result_table([self], details=details)
        if library == "arrow":
            return table
        if library not in ("pandas", "polars"):
            raise ValueError(f"library must be 'pandas', 'polars' or 'arrow', not {library!r}")
        try:
            module = __import__(library)
        except ImportError:
            raise missing_extra(library, f"to_frame({library!r})") from None
        if library == "polars":
            return module.from_arrow(table)
        frame = to_pandas(table)
        return frame if self._index is None else frame.set_axis(self._index)

    def __repr__(self) -> str:
        counts = np.bincount(self._codes, minlength=len(STATUSES))
        parts = [
            f"{len(self):,} rows",
            *(f"{n:,} {name}" for n, name in zip(counts, STATUSES, strict=True) if n),
        ]
        if self.expected_loss is not None and counts[:2].any():
            parts.append(f"mean expected loss {np.nanmean(self.expected_loss):.4g}")
        return f"Result({', '.join(parts)})"

    def _repr_html_(self) -> str:
        from decispec.io.result_table import result_table

        table = result_table([self]).slice(0, 10)

        def line(tag: str, cells: Any) -> str:
            texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
            return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

        rows = "".join(line("td", row.values()) for row in table.to_pylist())
        return f"<table>{line('th', table.column_names)}{rows}</table><p>{escape(repr(self))}</p>"
