"""`allowed=`: a mask in the shape of utilities. It is read as utilities of 0 and -inf would be, for any output."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from decispec.solver.arrays import Array, Ints, Mask
from decispec.solver.losses import expected_loss_of
from decispec.solver.objectives import Costs, Risks
from decispec.solver.outputs import Space, space_of
from decispec.solver.rows import Kept, Rows
from decispec.solver.scores.belief import Values
from decispec.solver.scores.blocks import Blocks, as_array
from decispec.solver.scores.layouts import Sizes
from decispec.solver.scores.named import has_labelled_axes, is_record, plain
from decispec.spec.errors import ScoreError, suggest


def _is_named(row: object) -> bool:
    return is_record(row) or (has_labelled_axes(row) and not hasattr(row, "columns"))


def _by_name(given: Any) -> Any:
    """One named row, or a list of them, as a mapping: numpy would read them by position. All else stays as it is."""
    if _is_named(given):
        return plain(given)
    if not isinstance(given, list | tuple) or not any(map(_is_named, given)):
        return given
    if not all(map(_is_named, given)):
        raise ScoreError("some rows have names, and others have none")
    rows = [plain(row) for row in given]
    return {name: [row.get(name, True) for row in rows] for name in {name for row in rows for name in row}}


class Permits:
    """Turns users' masks into masks over a space's slots and options."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._valued = space_of(space.under_utilities)
        self._loss = expected_loss_of(self._valued)

    def reader(self, rows: Rows, size: int, kept: Kept | None) -> Callable[[Ints, Sizes], Mask]:
        """From some rows, and the dense shape of their scores, to (rows, slots, options)."""
        try:
            given = self._for_each_row(rows.allowed, size)
            if self._space.spec.is_single:  # a result reads it later, for the runners-up
                given = as_array(given, "mask").copy()
            masks = Blocks(self._valued.layout, Rows(given, rows.lengths), kept=kept)
        except ScoreError as error:
            cause = error.cause.replace("scores", "a mask")
            raise ScoreError(f"`allowed` must be shaped as utilities would be: {cause}", error.row) from None
        if masks.size != size:
            raise ScoreError(f"`allowed` has {masks.size} rows, and the scores have {size}")
        return lambda chosen, dense_row: self._options(masks, chosen, dense_row)

    def _for_each_row(self, given: Any, size: int) -> Any:
        """A mask by name leaves the other names allowed, and one row's mask stands for all."""
        layout, columns = self._valued.layout, self._valued.spec.columns
        if len(layout.axes) == 1:
            given = _by_name(given)
        if not isinstance(given, Mapping) and not hasattr(given, "columns"):
            is_one_row = len(layout.axes) == 1 and hasattr(given, "__len__") and np.ndim(next(iter(given), [])) == 0
            return np.broadcast_to(as_array(given, "mask"), (size, len(given))) if is_one_row else given
        if len(layout.axes) != 1:
            raise ScoreError("only a single decision or a set takes a mask by name")
        names = given if isinstance(given, Mapping) else getattr(given, "column_names", given.columns)
        mask = np.ones((size, len(columns)))
        for name in names:
            if str(name) not in columns:
                raise ScoreError(f"unknown name {name!r}; {suggest(str(name), columns)}")
            values = as_array(given[name], "mask")
            if values.shape not in ((), (size,)):
                raise ScoreError(f"expected {size} values for {name!r}, found {values.shape}")
            mask[:, columns.index(str(name))] = values
        return mask

    def _options(self, masks: Blocks, rows: Ints, dense_row: Sizes) -> Mask:
        wanted = self._space.shape_of(dense_row)
        allowed = np.empty((len(rows), *wanted), bool)
        for places, given in masks.by_shape(rows):
            if (wrong := ((given != 0) & (given != 1)).reshape(len(given), -1).any(1)).any():
                raise ScoreError("`allowed` must hold only true and false", int(rows[places[wrong.argmax()]]))
            utilities = self._valued.layout.dense(np.where(given, 0.0, -np.inf))
            if self._valued.shape_of(utilities.shape[1:]) != wanted:
                raise ScoreError(f"`allowed` has shape {given.shape[1:]}, which does not fit", int(rows[places[0]]))
            allowed[places] = self._costs(-utilities) < np.inf
        return allowed

    def _costs(self, values: Array) -> Array:
        objective = self._loss.objective(Values(values), {})
        assert isinstance(objective, Risks | Costs)  # values are summed over parts
        return objective.table[:, None] if isinstance(objective, Risks) else objective.table
