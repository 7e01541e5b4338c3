"""What an output space is. Side constraints, k-best and conflicts are written once, over this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from decispec.solver.answer import FOUND, IMPOSSIBLE, Method
from decispec.solver.arrays import Array, Ints, Mask, Shape
from decispec.solver.constraints.limits import Limit, LimitCheck, limits_of
from decispec.solver.objectives import Costs
from decispec.spec.errors import suggest
from decispec.spec.model import Spec

if TYPE_CHECKING:
    from decispec.solver.cpsat.encoding import Encoding

# Solves the problem, or a relaxation of it, to optimality: (picks, verdicts).
Kernel = Callable[[Costs], tuple[Ints, Ints]]


class Reach(NamedTuple):
    """Whether a feasible output was seen, the labels seen in any, and whether there is no more to see."""

    any_output: bool = False
    labels: Collection[int] = ()
    is_complete: bool = False


class Space(ABC):
    """A decision picks one option for each slot. Each pick may be an occurrence of a label."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.index = {name: i for i, name in enumerate(spec.countable)}
        self.label_count = len(self.index) or 1
        self.limits: list[Limit] = [
            limit for constraint in spec.output.constraints for limit in limits_of(constraint, self.index)
        ]

    @abstractmethod
    def occurrences(self, shape: Shape) -> Ints:
        """(slots, options): the label that each pick is an occurrence of, or -1."""

    @abstractmethod
    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        """Whether each row is a structure of this kind, side constraints apart."""

    @abstractmethod
    def encode(self, encoding: Encoding) -> None:
        """Write the same condition to CP-SAT."""

    def kernels(self, costs: Costs) -> Iterator[tuple[Method, Kernel]]:
        """Cheapest first. Each gets only the rows that the ones before it did not settle."""
        return iter(())

    @abstractmethod
    def outputs(self, picks: Ints, shape: Shape) -> list[Any]:
        """Plain Python, one decision for each row."""

    @abstractmethod
    def picks_of(self, decision: Any, shape: Shape) -> Sequence[int]:
        """The inverse of `outputs`, for one decision. Raises ValueError on one that has no such form."""

    def indices(self, picks: Ints, shape: Shape) -> Array:
        """The public array form."""
        return picks

    def shape_of(self, scores: tuple[int, ...]) -> Shape:
        """From the shape of a block of scores."""
        return scores[1], scores[2]

    @property
    def fixed_shape(self) -> Shape | None:
        """The shape of every row, if the spec fixes it."""
        return None

    def census(self, encoding: Encoding) -> None:
        """Where the shape is not fixed: tie `encoding.counts` to the label counts of outputs of any size."""
        raise NotImplementedError

    def reach(self) -> Reach:
        """What can be told of the feasible outputs without CP-SAT."""
        return Reach()

    def shortfall(self, costs: Costs) -> str | None:
        """Why one row has no output even without side constraints, if the space can put that in words."""
        return None

    @cached_property
    def _check(self) -> LimitCheck | None:
        overall = [limit for limit in self.limits if not limit.per_head]
        return LimitCheck(overall, self.label_count) if overall else None

    def counts(self, picks: Ints, shape: Shape) -> Ints:
        labels = self.occurrences(shape)[np.arange(shape[0]), picks]
        return tally(labels + 1, self.label_count + 1)[:, 1:]

    def feasible(self, picks: Ints, shape: Shape) -> Mask:
        well_formed = self.well_formed(picks, shape)
        return well_formed if self._check is None else well_formed & self._check.holds(self.counts(picks, shape))


def tally(values: Ints, bins: int) -> Ints:
    """For each row, how often each of 0 .. bins - 1 stands in it."""
    rows = len(values)
    return np.bincount((values + bins * np.arange(rows)[:, None]).ravel(), minlength=rows * bins).reshape(rows, bins)


def part_by_part(costs: Costs) -> tuple[Ints, Ints]:
    """The relaxation that ignores all structure."""
    picks = costs.table.argmin(2).astype(np.int32)
    return picks, np.where((costs.chosen(picks) == np.inf).any(1), IMPOSSIBLE, FOUND)


def look_up(name: Any, index: dict[str, int], what: str = "label") -> int:
    if isinstance(name, float | np.floating) and str(name) not in index and float(name).is_integer():
        name = int(name)  # a column of whole numbers with gaps is read as floats
    if str(name) not in index:
        raise ValueError(f"unknown {what} {str(name)!r}; {suggest(str(name), index)}")
    return index[str(name)]


def as_list(decision: Any, length: int | None = None) -> list[Any]:
    if isinstance(decision, str | bytes | dict) or not isinstance(decision, Collection):
        raise ValueError(f"expected a list, found {decision!r}")
    if length is not None and len(decision) != length:
        raise ValueError(f"expected {length} entries, as in the scores, found {len(decision)}")
    return list(decision)


def whole_number(value: Any, below: int, what: str) -> int:
    text = str(value).removesuffix(".0")
    if not (text.isdecimal() and int(text) < below):
        raise ValueError(f"expected a {what} from 0 to {below - 1}, found {str(value)!r}")
    return int(text)
