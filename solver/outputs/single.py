"""What choices and hierarchies share: a truth that is one label, and a decision that is one action."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np

from decispec.solver.arrays import Array, Floats, Ints, Mask, Shape, as_run
from decispec.solver.objectives import Costs
from decispec.solver.outputs.base import Reach, Space
from decispec.solver.outputs.names import look_up
from decispec.solver.scores.layouts import Sizes
from decispec.spec.outputs.base import Decision

if TYPE_CHECKING:  # both are slow to load
    import pyarrow as pa

    from decispec.solver.cpsat.encoding import PickEncoding

_FEW_NAMES = 3  # are sooner compared with each entry than searched
_FIRST_ROWS = 256
_SHORT_TEXT = 48  # bytes


def _are_equal(entries: Array, name: Array) -> Mask:
    """`name` is (1,), and one of them. numpy compares short texts slowly, so they are read as numbers."""
    if entries.dtype.kind != "U" or entries.itemsize > _SHORT_TEXT:
        return np.asarray(entries == name)
    word = np.uint32 if entries.itemsize % 8 else np.uint64
    columns = entries.view(word).reshape(len(entries), -1).T
    return np.asarray(reduce(np.logical_and, map(np.equal, columns, name.astype(entries.dtype).view(word))))


def _places_among(distinct: Array, entries: Array) -> Ints:
    """Of each entry, or -1. `distinct` is sorted."""
    if len(distinct) <= _FEW_NAMES:
        marks = (_are_equal(entries, name) * np.int8(i + 1) for i, name in enumerate(distinct[:, None]))
        return np.asarray(sum(marks, np.int8(-1)))
    places = np.minimum(np.searchsorted(distinct, entries), len(distinct) - 1)
    return np.where(distinct[places] == entries, places, -1)


class OneTrueLabel(Space):
    """The truth is (rows, 1), and holds the place of the true one among `true_names`."""

    @property
    def true_names(self) -> Sequence[str]:
        return self.output.labels

    @cached_property
    def _true_index(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.true_names)}

    def true_picks(self, entry: Decision, shape: Shape) -> Sequence[int]:
        return [look_up(entry, self._true_index)]

    def true_picks_at_once(self, given: Array | Sequence[Decision], rows: Ints) -> Ints | None:
        run = as_run(rows)
        wanted = rows if run is None else run
        if type(given) is np.ndarray and given.dtype.kind in "Uiub" and given.ndim == 1:  # not a masked one
            return self._picks_in_array(np.ascontiguousarray(given[wanted]))
        if isinstance(given, np.ndarray):
            entries = given[wanted].tolist()
        else:
            entries = [given[row] for row in rows] if run is None else given[run]
        if not (types := set(map(type, entries))) <= {str, int, float, bool}:
            return None
        texts = entries if types == {str} else list(map(str, entries))  # True and 1 are one key, and may be two labels
        try:
            places = {text: look_up(text, self._true_index) for text in set(texts)}
        except ValueError:
            return None
        return np.fromiter(map(places.__getitem__, texts), np.int32, len(texts)).reshape(-1, 1)

    def _picks_in_array(self, entries: Array) -> Ints | None:
        """Few names recur, so they are found in the first rows, and the rest are matched without Python objects."""
        distinct = np.unique(entries[:_FIRST_ROWS])
        places = _places_among(distinct, entries)
        if (is_new := places < 0).any():
            distinct = np.union1d(distinct, entries[is_new])
            places = np.searchsorted(distinct, entries)
        try:
            picks = np.array([look_up(name, self._true_index) for name in distinct.tolist()], np.int32)
        except ValueError:
            return None
        return picks.take(places)[:, None]

    def truth_is_listed(self, cells_hold_lists: bool) -> bool:
        return False

    def indicator(self, truth: Ints, shape: Shape) -> Floats:
        return np.equal(truth, np.arange(len(self.output.labels))).astype(float)


class SingleSpace(OneTrueLabel):
    """One slot, whose options are the actions."""

    @cached_property
    def fixed_shape(self) -> Shape:
        return 1, len(self.spec.actions)

    def shape_of(self, dense_row: Sizes) -> Shape:
        return self.fixed_shape

    @property
    def true_names(self) -> Sequence[str]:
        """Under utilities or costs the truth is the right action."""
        return self.output.labels if self.spec.scores.positive else self.spec.classes

    def occurrences(self, shape: Shape) -> Ints:
        return np.full(shape, -1)

    def costs_of_parts(self, taken: Floats, left_out: Floats | None = None) -> Costs:
        return Costs.of(taken[:, None])

    def well_formed(self, picks: Ints, shape: Shape) -> Mask:
        return picks[:, 0] < shape[1]  # a heuristic may answer an inner node where a leaf is asked for

    def reach(self) -> Reach:
        return Reach(True, range(self.label_count), is_complete=True)

    @property
    def may_hide_labels(self) -> bool:
        return False

    def why_empty(self, forbidden: Mask) -> str:
        return "no action is left"

    def encode(self, encoding: PickEncoding) -> None:
        """Picking one option is all there is to it."""

    @cached_property
    def _names(self) -> Array:
        return np.array(self.output.names, object)

    @cached_property
    def _actions(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.spec.actions)}

    def outputs(self, picks: Ints, shape: Shape) -> list[Decision]:
        outputs: list[Decision] = self._names.take(picks[:, 0]).tolist()
        return outputs

    def picks_of(self, decision: Decision, shape: Shape) -> list[int]:
        return [look_up(decision, self._actions, "action")]

    def indices(self, picks: Ints, shape: Shape) -> Array:
        return picks[:, 0]

    def blank_indices(self, rows: int, slots: int) -> Array:
        return np.full(rows, -1, np.int32)

    def to_arrow(self, outputs: Callable[[], list[Decision]], indices: Callable[[], Array]) -> pa.Array:
        import pyarrow as pa

        actions = indices()
        return pa.array(self.spec.actions, pa.string()).take(pa.array(actions, mask=actions < 0))
