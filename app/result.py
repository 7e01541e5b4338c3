"""What a decoder returns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from html import escape
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from decispec.entities import Entity, entities_of, to_arrow
from decispec.io.result_table import to_pandas
from decispec.rereading import reread
from decispec.runners_up import RunnersUp, runners_up
from decispec.solver.answer import Answer, Method, Status
from decispec.solver.arrays import Array, Floats, Ints, as_run
from decispec.solver.batch.plan import LimitUse
from decispec.solver.head import Head
from decispec.solver.losses.base import Decided
from decispec.solver.outputs.hierarchy.closed import ClosedSetSpace
from decispec.solver.outputs.hierarchy.spaces import NodeSpace
from decispec.solver.problem import Decoded, Piece
from decispec.solver.rows import Block, Rows
from decispec.solver.scores.blocks import Blocks
from decispec.spec.errors import DecispecError, missing_extra
from decispec.spec.outputs.base import Decision
from decispec.spec.supply import Supply

if TYPE_CHECKING:  # it is slow to load
    import pyarrow as pa

STATUSES = np.array([status.name.lower() for status in Status], object)
METHODS = np.array([method.name.lower().replace("_", "-") for method in Method], object)


class NoSuchAttributeError(DecispecError, AttributeError):
    """This kind of result has no such attribute. `hasattr` and `inspect` expect an AttributeError."""


def arrow_numbers(values: Floats | None, rows: int) -> pa.Array:
    import pyarrow as pa

    return pa.nulls(rows, pa.float64()) if values is None else pa.array(values, from_pandas=True)


class Result:
    """One decision for each row. Everything is made on demand; a row with no decision has None, -1 or NaN."""

    _index: Any = None  # of the pandas frame that was decoded

    def __init__(
        self,
        head: Head,
        decoded: Decoded | Decided,
        scores: Blocks | Floats,
        rank: int = 0,
        ids: Any = None,
    ) -> None:
        """The scores are for later details."""
        self._head, self._source, self._rank, self._ids = head, decoded, rank, ids
        self._scores: Blocks | Floats | None = scores

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_head": self._head.spec, "_scores": None}
        if self._scores is not None and not self._why_no_runner_up:
            state["_runners_up"] = self._runners_up
        if self._scores is not None and self._head.space.span_types is not None:
            state["spans"] = self.spans
        if self._scores is not None and isinstance(self._head.space, NodeSpace):
            state["probability"] = self.probability
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _head=Head(state["_head"]))

    def __len__(self) -> int:
        return len(self._source[0]) if isinstance(self._source, tuple) else self._source.size

    @cached_property
    def _decoded(self) -> Decoded:
        if not isinstance(self._source, tuple):
            return self._source
        picks, risks, _ = self._source
        answer = Answer.optimal(picks[:, None], risks, Method.PRICED if self._head.spec.policy else Method.BAYES)
        return Decoded(len(picks), [[Piece(np.arange(len(picks)), (1, len(self._head.spec.actions)), answer)]])

    @property
    def _pieces(self) -> list[Piece]:
        return self._decoded.ranks[self._rank]

    def _gather(self, read: Callable[[Answer], Array], dtype: type = np.float64) -> Array:
        values: Array = np.empty(len(self), dtype)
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
    def outputs(self) -> list[Decision]:
        """Plain Python: an action or node, or a list of labels, columns or heads."""
        outputs: list[Decision] = [None] * len(self)
        for piece in self._pieces:
            kept = slice(None) if (decided := piece.answer.decided).all() else decided
            rows, decisions = piece.rows[kept], self._head.space.outputs(piece.answer.picks[kept], piece.shape)
            run = as_run(rows)
            if run == slice(0, len(self)):  # this piece is the whole batch
                return decisions
            if run is not None:
                outputs[run] = decisions
            else:
                for row, decision in zip(rows.tolist(), decisions, strict=True):
                    outputs[row] = decision
        return outputs

    @property
    def indices(self) -> Array:
        """The decisions as an array over `Decoder.names`."""
        return self._source[0] if isinstance(self._source, tuple) else self._padded

    @cached_property
    def _padded(self) -> Array:
        space = self._head.space
        indices = space.blank_for(len(self), self._decoded.padded_length, [piece.shape for piece in self._pieces])
        for piece in self._pieces:
            kept = slice(None) if (decided := piece.answer.decided).all() else decided
            found = space.indices(piece.answer.picks[kept], piece.shape)
            window = indices[:, *(slice(size) for size in found.shape[1:])]  # a view, without the padding
            window[piece.rows[kept]] = found
        return indices

    @property
    def expected_loss(self) -> Floats | None:
        """None where the scores define none."""
        if isinstance(self._source, tuple):
            return self._source[1]
        return self._losses if self._head.has_probabilities else None

    @property
    def value(self) -> Floats | None:
        """The total utility or cost, for scores of those kinds."""
        return self._losses if self._head.spec.supply is Supply.VALUES else None

    @cached_property
    def _losses(self) -> Floats:
        return self._reported(self._totals)

    def _reported(self, totals: Floats) -> Floats:
        return self._head.loss.reported(totals)

    @cached_property
    def log_probability(self) -> Floats | None:
        """Of the decision, under `zero_one` on a structure."""
        return np.minimum(0.0 - self._totals, 0) if self._head.loss.is_mode else None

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
        """No output has a better expected loss or value than this.

        Under batch limits only the sum is a bound. Under a policy there is none.
        """
        if self._head.spec.supply is Supply.ORDER or self._head.spec.policy:
            return None
        return self._bounds

    @property
    def _bounds(self) -> Floats:
        bounds = self._gather(lambda answer: np.where(answer.status == Status.OPTIMAL, answer.total, answer.bound))
        bounds[np.isin(self._codes, (Status.INFEASIBLE, Status.INVALID))] = np.nan
        return self._reported(bounds)

    @property
    def errors(self) -> dict[int, str]:
        """Why each invalid row is so, under `on_error="mark"`."""
        return dict(sorted(self._decoded.causes.items()))

    @cached_property
    def limits(self) -> list[LimitUse]:
        """For each batch limit and group: how much of it is used, whether it binds, and what easing it would save."""
        return [] if self._decoded.schedule is None else self._decoded.schedule.uses()

    @property
    def _blocks(self) -> Blocks:
        if self._scores is None:
            raise NoSuchAttributeError("a result is pickled without its scores; read this before it is pickled")
        if isinstance(self._scores, Blocks):
            return self._scores
        assert isinstance(self._source, Decided)
        return self._head.blocks(Rows(self._scores, inputs=self._source.inputs))

    def _reread(self) -> Iterator[tuple[Piece, Block]]:
        blocks = self._blocks
        for piece in self._pieces:
            yield from reread(self._head, blocks, piece)

    @cached_property
    def marginals(self) -> list[Floats | None] | None:
        """The probabilities of each row's parts, shaped as its scores without padding. None for an invalid row."""
        head = self._head
        if not head.has_probabilities:
            return None
        by_row: list[Floats | None] = [None] * len(self)
        for _, block in self._reread():
            found = np.array(head.transforms.reading.by_column(head.probabilities(block)))  # never the caller's own
            for row, each in zip(block.rows.tolist(), found, strict=True):
                by_row[row] = head.layout.as_given(each)
        return by_row

    @cached_property
    def spans(self) -> list[list[Entity] | None]:
        """Each row's entities: `label`, `start`, `end`, `probability`, and with offsets `start_char` and `end_char`."""
        if self._head.space.span_types is None:
            raise NoSuchAttributeError("only a `spans` output, or a sequence with a `scheme`, has spans")
        return entities_of(self._head, self._blocks, self._pieces)

    @property
    def heads(self) -> dict[str, Result]:
        """For a spec with `heads`: each one's part of the decisions, with its own loss and without its weight."""
        raise NoSuchAttributeError("only a spec with `heads` has a result for each")

    @property
    def _why_no_runner_up(self) -> str:
        return "" if self._head.spec.is_single else "only a single decision has a runner-up; for a structure, use `top`"

    @cached_property
    def _runners_up(self) -> RunnersUp:
        if self._why_no_runner_up:
            raise NoSuchAttributeError(self._why_no_runner_up)
        blocks = self._blocks
        taken = [Result(self._head, self._decoded, blocks, rank).indices for rank in range(self._rank + 1)]
        return runners_up(self._head, blocks, taken, self._totals)

    @property
    def runner_up(self) -> list[str | None]:
        """For a single decision: the best other action that the row may have."""
        names = [*self._head.spec.actions, None]
        return [names[action] for action in self._runners_up.actions.tolist()]

    @property
    def margin(self) -> Floats | None:
        """How much worse the runner-up is expected to be. Limits or prices can make it negative."""
        margins = self._runners_up.margins
        return None if self._head.spec.supply is Supply.ORDER else margins

    @cached_property
    def probability(self) -> Floats | None:
        """For a node or a leaf: the probability that the truth lies under it. None where the scores give none."""
        head, space = self._head, self._head.space
        if not isinstance(space, NodeSpace):
            raise NoSuchAttributeError("only a node or a leaf has one probability; see `marginals`")
        if not head.has_probabilities:
            return None
        found, nodes = np.full(len(self), np.nan), self.indices
        for _, block in self._reread():
            if len((decided := block.take(nodes[block.rows] >= 0)).rows):
                found[decided.rows] = space.probability_of(nodes[decided.rows], head.belief(decided))
        return found

    @cached_property
    def most_specific(self) -> list[dict[str, float | None] | None]:
        """For hierarchies: the decided nodes that have no child in the decision, each with its probability."""
        space = self._head.space
        if isinstance(space, NodeSpace):
            chances = [None] * len(self) if self.probability is None else self.probability.tolist()
            return [None if node is None else {node: p} for node, p in zip(self.outputs, chances, strict=True)]
        if not isinstance(space, ClosedSetSpace):
            raise NoSuchAttributeError("only a hierarchy has most specific nodes")
        found: list[dict[str, float | None] | None] = [None] * len(self)
        for piece in self._pieces:
            decided = piece.answer.decided
            sets = space.most_specific(piece.answer.picks[decided], piece.member_probabilities)
            for row, nodes in zip(piece.rows[decided].tolist(), sets, strict=True):
                found[row] = nodes
        return found

    def _table(self, first_id: int = 0, details: bool = False, rank: int | None = None) -> pa.Table:
        """Its schema depends on the spec alone, so that chunks always fit together."""
        import pyarrow as pa

        numbers = partial(arrow_numbers, rows=len(self))
        columns = {"id": pa.array(np.arange(first_id, first_id + len(self))) if self._ids is None else self._ids}
        if rank is not None:
            columns["rank"] = pa.array(np.full(len(self), rank))
        columns |= self._decision_columns()
        columns["expected_loss"] = numbers(self.expected_loss)
        columns["status"] = pa.array(STATUSES, pa.string()).take(self._codes)
        if self.value is not None:
            columns["value"] = numbers(self.value)
        if details:
            if self.log_probability is not None:
                columns["log_probability"] = numbers(self.log_probability)
            columns["method"] = pa.array(self.method, pa.string())
            columns["bound"] = numbers(self.bound)
            errors = self.errors
            columns["error"] = pa.array([errors.get(row) for row in range(len(self))], pa.string())
            columns |= self._detail_columns()
        return pa.table(columns)

    def _decision_columns(self) -> dict[str, pa.Array]:
        return {"decision": self._head.space.to_arrow(lambda: self.outputs, lambda: self.indices)}

    def _detail_columns(self) -> dict[str, pa.Array]:
        columns = {}
        if not self._why_no_runner_up:
            columns["runner_up"] = self._head.space.to_arrow(list, lambda: self._runners_up.actions)
            columns["margin"] = arrow_numbers(self.margin, len(self))
        if isinstance(self._head.space, NodeSpace):
            columns["probability"] = arrow_numbers(self.probability, len(self))
        if self._head.space.span_types is not None:
            columns["spans"] = to_arrow(self.spans)
        return columns

    def to_frame(self, library: Literal["pandas", "polars", "arrow"] = "pandas", details: bool = False) -> Any:
        """The columns of `decispec decode`. `details` adds the method, the bound, errors, spans and the runner-up."""
        table = self._table(details=details)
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
        table = self._table().slice(0, 10)

        def line(tag: str, cells: Iterable[object]) -> str:
            texts = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells)
            return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

        rows = "".join(line("td", row.values()) for row in table.to_pylist())
        return f"<table>{line('th', table.column_names)}{rows}</table><p>{escape(repr(self))}</p>"
