"""What a decoder returns for several heads."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from decispec.result import NoSuchAttributeError, Result, arrow_numbers
from decispec.solver.answer import Status
from decispec.solver.arrays import Floats
from decispec.solver.joint.problem import JointDecoded, JointProblem, Screened
from decispec.spec.errors import listing
from decispec.spec.outputs.base import Decision

if TYPE_CHECKING:  # it is slow to load
    import pyarrow as pa


class HeadResult(Result):
    """One head's part of the decisions. Its status and method are those of the whole row."""

    @cached_property
    def bound(self) -> None:
        """Only the sum has one: alone, the head might do better."""
        return None

    @property
    def _why_no_runner_up(self) -> str:
        return "a head's next best action depends on the other heads; use `top`"


class JointResult(Result):
    """Each decision is a mapping by head, and the figures are of the weighted sum."""

    def __init__(self, problem: JointProblem, decoded: JointDecoded, rows: Screened, rank: int, ids: Any) -> None:
        self._source, self._rank, self._ids = decoded.whole, rank, ids
        self._has_values_only = problem.spec.has_values_only
        self._sign = -1 if all(member.spec.scores.kind == "utilities" for member in problem.members) else 1
        self._heads: dict[str, Result] = {
            member.name: HeadResult(member.head, own, blocks, rank, ids)
            for member, own, blocks in zip(problem.members, decoded.heads, rows.blocks, strict=True)
        }

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    @property
    def _head(self) -> NoReturn:  # type: ignore[override]
        """Whatever is of one output asks for this."""
        raise NoSuchAttributeError(f"each head has its own: read it from `heads[NAME]`, for {listing(self._heads)}")

    @property
    def heads(self) -> dict[str, Result]:
        for result in self._heads.values():
            result._index = self._index
        return dict(self._heads)

    @cached_property
    def outputs(self) -> list[Decision]:
        by_row = zip(*(result.outputs for result in self._heads.values()), strict=True)
        are_decided = (self._codes <= Status.FEASIBLE).tolist()
        return [
            dict(zip(self._heads, decisions, strict=True)) if is_decided else None
            for decisions, is_decided in zip(by_row, are_decided, strict=True)
        ]

    def _reported(self, totals: Floats) -> Floats:
        return self._sign * totals + 0.0  # adding 0 turns -0 into 0

    @property
    def expected_loss(self) -> Floats | None:
        """A head's costs count as losses, and its utilities as losses below 0."""
        return None if self._has_values_only else self._losses

    @property
    def value(self) -> Floats | None:
        """Where no head has a loss: the total utility, or if any head has costs, the costs less the utilities."""
        return self._losses if self._has_values_only else None

    @cached_property
    def log_probability(self) -> None:
        return None

    @cached_property
    def bound(self) -> Floats:
        return self._bounds

    def _decision_columns(self) -> dict[str, pa.Array]:
        return {f"{name}_decision": own._decision_columns()["decision"] for name, own in self._heads.items()}

    def _detail_columns(self) -> dict[str, pa.Array]:
        columns: dict[str, pa.Array] = {}
        for name, own in self._heads.items():
            figure = {"expected_loss": own.expected_loss} if own.value is None else {"value": own.value}
            details = {key: arrow_numbers(values, len(self)) for key, values in figure.items()} | own._detail_columns()
            columns |= {f"{name}_{key}": column for key, column in details.items()}
        return columns
