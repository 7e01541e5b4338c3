"""True outputs, and the loss that a decision realises against them."""

from __future__ import annotations

from typing import Any

import numpy as np

from decispec.solver.arrays import Array, Floats, Ints
from decispec.solver.head import Program
from decispec.solver.objectives import Objective
from decispec.solver.outputs.base import as_list, look_up
from decispec.solver.scores.belief import Belief
from decispec.solver.scores.blocks import Block
from decispec.spec.errors import ScoreError
from decispec.spec.fit import PROBABILITIES, Supply


class Truth:
    """Given by name, in the form of `Result.outputs`. A label set may also be a row of booleans."""

    def __init__(self, program: Program, given: Any, rows: int) -> None:
        self._program = program
        if not isinstance(given, np.ndarray | list | tuple):
            given = given.to_pylist() if hasattr(given, "to_pylist") else given
            given = given.to_numpy() if hasattr(given, "to_numpy") else given
            given = given.tolist() if hasattr(given, "tolist") else given
        if not isinstance(given, np.ndarray | list | tuple) or getattr(given, "ndim", 1) == 0:
            raise ScoreError(f"the truth must be a list with an entry for each row, not {type(given).__name__}")
        if len(given) != rows:
            raise ScoreError(f"there are {rows} rows of scores and {len(given)} of truth")
        self._given = given
        spec = program.spec
        self.is_label = spec.is_single or spec.form == "node_set"
        names = spec.columns if program.supply is Supply.VALUES and spec.is_single else spec.output.labels
        self._index = {name: i for i, name in enumerate(names)}

    def picks(self, block: Block) -> Ints:
        """(rows, slots). Where the truth is one label or leaf, the one slot holds its column."""
        given, shape = self._given, self._program.shape(block)
        if self._program.spec.form == "subset" and self._is_indicator(shape[0]):
            return np.asarray(given)[block.rows].astype(np.int32)
        known: dict[Any, list[int]] = {}
        picks = np.empty((len(block.rows), 1 if self.is_label else shape[0]), np.int32)
        entries = given[block.rows].tolist() if isinstance(given, np.ndarray) else [given[i] for i in block.rows]
        try:
            if self.is_label and all(isinstance(entry, str | int) for entry in entries):
                known = {entry: [self._index.get(str(entry), -1)] for entry in set(entries)}
                if [-1] not in known.values():
                    return np.array([known[entry][0] for entry in entries], np.int32).reshape(-1, 1)
            for i, entry in enumerate(entries):
                picks[i] = self._leaf(entry) if self.is_label else self._structure(entry, shape, given)
        except ValueError as error:
            raise ScoreError(f"the truth: {error}", int(block.rows[i])) from None
        return picks

    def _is_indicator(self, labels: int) -> bool:
        given = self._given
        if not isinstance(given, np.ndarray) or given.shape[1:] != (labels,) or given.dtype.kind not in "biuf":
            return False
        return given.dtype == bool or (not {"0", "1"} & set(self._index) and bool(np.isin(given, (0, 1)).all()))

    def _leaf(self, entry: Any) -> int:
        if self._program.spec.form == "node_set" and isinstance(entry, list | tuple | np.ndarray):
            leaves = [name for name in entry if str(name) in self._index]
            if len(leaves) != 1:
                raise ValueError(f"expected one leaf and its ancestors, found {len(leaves)} leaves")
            entry = leaves[0]
        return look_up(entry, self._index)

    def _structure(self, entry: Any, shape: tuple[int, int], given: Any) -> Any:
        form = self._program.spec.form
        if isinstance(given, np.ndarray) and given.ndim > 1 and form in ("sequence", "tree"):
            # A padded array; a tree's may have a place for the root, marked -1.
            entry = as_list(entry)[int(form == "tree" and entry[:1] in ([-1], ["-1"])) :][: shape[0]]
        return self._program.space.picks_of(entry, shape)


def indicator(program: Program, block: Block, truth: Ints) -> Array:
    """The truth as probabilities of 0 and 1, in the shape of the scores' probabilities."""
    spec = program.spec
    if spec.form == "subset":
        return truth.astype(float)
    if spec.is_single or spec.form == "node_set":
        return (truth == np.arange(len(spec.output.labels))).astype(float)
    options = program.shape(block)[1] - (spec.form == "matching")
    return (truth[..., None] == np.arange(options)).astype(float)


def hindsight(program: Program, block: Block, truth: Ints) -> Objective:
    """The objective of one who knows the truth: its expected loss is the realised loss."""
    return program.objective(block, Belief(PROBABILITIES[program.spec.form][0], indicator(program, block, truth)))


def realised(program: Program, block: Block, truth: Ints, picks: Ints) -> Floats:
    return program.expected(hindsight(program, block, truth), picks)
