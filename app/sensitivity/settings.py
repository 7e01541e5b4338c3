"""The spec's decoder with a param at another value, and what it decides for some rows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from decispec.solver.answer import Control
from decispec.solver.arrays import Floats, Ints
from decispec.solver.problem import Problem
from decispec.solver.rows import Block, Rows
from decispec.spec.errors import DecispecError, RowError
from decispec.spec.model import Spec


class Plan(NamedTuple):
    """A decision for every row, block by block."""

    blocks: list[Block]
    picks: list[Ints]  # each (rows, slots)

    def in_order(self, by_block: list[Floats]) -> Floats:
        """(rows,), as the rows came in."""
        values = np.empty(sum(len(block.rows) for block in self.blocks))
        for block, own in zip(self.blocks, by_block, strict=True):
            values[block.rows] = own
        return values

    def differs_from(self, other: Plan) -> Floats:
        """(rows,), 1 or 0."""
        return self.in_order([(own != theirs).any(1) for own, theirs in zip(self.picks, other.picks, strict=True)])


class Setting:
    """One value of one param. The spec is sound at its own."""

    def __init__(self, spec: Spec, name: str, value: float) -> None:
        self.value = value
        self._context = "" if value == spec.params[name] else f"with {name} = {value:.12g}: "
        varied = spec.replace(params={**spec.params, name: value})
        for fault in varied.faults():
            raise DecispecError(self._context + fault.message)
        self._problem = Problem(varied, "plain" if spec.traits.has_actions else "auto")
        self.head = self._problem.head

    @contextmanager
    def _naming_the_value(self) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            raise type(error)(self._context + error.cause, error.row, error.code, error.place) from None

    def plan(self, rows: Rows, control: Control) -> Plan:
        """The blocks are the same at every value."""
        with rows.placing_errors(), self._naming_the_value():
            given = self.head.blocks(rows)
            (pieces,) = self._problem.decode(given, control).ranks
        # Under batch limits the pieces are not the blocks, so the picks are laid end to end, and then dealt out.
        slots = np.zeros(given.size, int)
        for piece in pieces:
            slots[piece.rows] = piece.shape[0]
        starts, flat = slots.cumsum() - slots, np.empty(slots.sum(), np.int32)
        for piece in pieces:
            flat[starts[piece.rows, None] + np.arange(piece.shape[0])] = piece.answer.picks
        blocks = list(given)
        return Plan(blocks, [flat[starts[each.rows, None] + np.arange(self.head.shape(each)[0])] for each in blocks])

    def losses(self, *plans: Plan) -> list[Floats]:
        """Each plan's expected losses, (rows,), if this value is the right one."""
        objectives = [self.head.objective(block) for block in plans[0].blocks]
        return [plan.in_order(list(map(self.head.expected, objectives, plan.picks))) for plan in plans]
