"""Deciding under a small table of costs: rows that were screened, and arrays as they come from a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from decispec.solver.answer import Control
from decispec.solver.arrays import Array, Floats, Ints
from decispec.solver.losses.base import Decided
from decispec.solver.rows import Inputs
from decispec.solver.scores.belief import Belief
from decispec.solver.scores.readings import BELOW, highest_probability
from decispec.solver.threads import in_order
from decispec.spec.arithmetic import compiled
from decispec.spec.fields import LARGEST
from decispec.spec.model import Spec

SMALL = 1024  # cells; above it BLAS wins
_NUMBERS_AT_ONCE = 1 << 16  # so that what is converted or worked out for them stays in cache
_NOTHING: Floats = np.zeros((0, 0))
_NO_SIDE = -1  # every label has a column
_NO_CELL = -1, -1  # the variable is an input, and no cost
_Reading = tuple[bool, int, float, float]  # as `decide_small` takes it


class Surcharges(NamedTuple):
    """What a policy adds to the risks. It counts in the choice, and not in the expected loss."""

    by_action: Floats  # (actions, rows or 1), contiguous
    by_cell: Floats = _NOTHING  # (actions, labels)


_FREE = Surcharges(_NOTHING)


class SmallTable:
    """Both ways in end in one kernel, so a row gets the same digits by either."""

    def __init__(self, spec: Spec, numbers: Floats, formulas: Mapping[tuple[int, int], str]) -> None:
        from decispec.solver.kernels.small_choice import decide_small

        self._kernel, self._numbers, self._last = decide_small, numbers, spec.ties == "last"
        self._inputs, self._formulas = list(spec.input_ranges), [compiled(each) for each in formulas.values()]
        roles = [(*each.ends, *_NO_CELL) for each in spec.input_ranges.values()]
        roles += [(-np.inf, np.inf, *cell) for cell in formulas]
        self._roles = np.array(roles, float).reshape(-1, 4).clip(-LARGEST, LARGEST)

    def _variables(self, inputs: Inputs) -> Floats:
        if not self._inputs:
            return _NOTHING
        with np.errstate(all="ignore"):
            return np.array([inputs[name] for name in self._inputs] + [each(inputs) for each in self._formulas])

    def fill(
        self, scores: Floats, reading: _Reading, inputs: Inputs, added: Surcharges, picks: Ints, risks: Floats
    ) -> bool:
        """Fills `picks` and `risks`, and returns whether the scores and inputs were sound."""
        variables = self._variables(inputs)
        return self._kernel(scores, reading, self._numbers, self._last, variables, self._roles, *added, picks, risks)

    def decide(self, belief: Belief, inputs: Inputs, added: Surcharges = _FREE) -> tuple[Ints, Floats]:
        """For rows that passed the screen."""
        scores, is_log = belief.weights_or_logits()
        picks, risks = np.empty(len(scores), np.int32), np.empty(len(scores))
        self.fill(scores, (is_log, _NO_SIDE, np.inf, np.inf), inputs, added, picks, risks)
        return picks, risks


class ArraysAsTheyCome:
    """The fast path. It gives None for whatever it is not sure of, and the usual way then says what is wrong."""

    def __init__(self, spec: Spec, table: SmallTable, added: Surcharges = _FREE) -> None:
        self._table, self._added, self._names = table, added, list(spec.input_ranges)
        side = _NO_SIDE if spec.scores.positive is None else spec.positive_side
        if spec.scores.kind == "probabilities":
            self._reading = False, side, highest_probability(spec), spec.scores.tolerance + BELOW
        else:
            self._reading = True, side, np.inf, np.inf
        self._shapes = [(len(spec.columns),), *([] if side == _NO_SIDE else [()])]
        self._step = max(1, _NUMBERS_AT_ONCE // (len(spec.columns) + len(spec.input_ranges)))

    def __call__(self, scores: Array, given: Any, jobs: int) -> Decided | None:
        if scores.shape[1:] not in self._shapes or not scores.ndim or scores.dtype.kind != "f":
            return None
        rows = len(scores)
        inputs = self._own_inputs(given, rows) if self._names else {}
        if inputs is None:
            return None
        picks, risks = np.empty(rows, np.int32), np.empty(rows)
        table = scores if scores.ndim == 2 else scores[:, None]
        if rows <= self._step:
            is_sound = self._fill(table, inputs, picks, risks)
        else:

            def fill_from(start: int) -> bool:
                part = slice(start, start + self._step)
                own = {name: column[part] for name, column in inputs.items()}
                return self._fill(table[part], own, picks[part], risks[part])

            is_sound = all(in_order(fill_from, range(0, rows, self._step), Control(jobs=jobs)))
        return Decided(picks, risks, inputs) if is_sound else None

    def _fill(self, scores: Array, inputs: Inputs, picks: Ints, risks: Floats) -> bool:
        return self._table.fill(np.ascontiguousarray(scores, float), self._reading, inputs, self._added, picks, risks)

    def _own_inputs(self, given: Any, rows: int) -> Inputs | None:
        """Copies, since a result reads them later, for the runners-up."""
        if type(given) is not dict:
            return None
        inputs = {}
        for name in self._names:
            column = given.get(name)
            if type(column) is float:
                inputs[name] = np.full(rows, column)
            elif type(column) is np.ndarray and column.shape == (rows,) and column.dtype.kind in "fiu":
                inputs[name] = column.astype(float)
            else:
                return None
        return inputs
