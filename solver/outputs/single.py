"""One action, leaf or node: a single slot."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from decispec.solver.arrays import Array, Ints, Mask, Shape
from decispec.solver.outputs.base import Space, look_up

if TYPE_CHECKING:
    from decispec.solver.cpsat.encoding import Encoding


class SingleSpace(Space):
    @cached_property
    def fixed_shape(self) -> Shape:
        return 1, len(self.spec.actions)

    @cached_property
    def _names(self) -> Array:
        return np.array(self.spec.output.names, object)

    @cached_property
    def _actions(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.spec.actions)}

    def shape_of(self, scores: tuple[int, ...]) -> Shape:
        return self.fixed_shape

    def occurrences(self, shape: Shape) -> Ints:
        return np.full(shape, -1)

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        return picks[:, 0] < shape[1]  # a heuristic may answer an inner node where a leaf is asked for

    def encode(self, encoding: Encoding) -> None:
        """Picking one option is all there is to it."""

    def indices(self, picks: Ints, shape: Shape) -> Array:
        return picks[:, 0]

    def outputs(self, picks: Ints, shape: Shape) -> list[Any]:
        return list(self._names[picks[:, 0]].tolist())

    def picks_of(self, decision: Any, shape: Shape) -> list[int]:
        return [look_up(decision, self._actions, "action")]
