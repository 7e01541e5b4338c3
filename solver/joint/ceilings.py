"""The limits between heads as inequalities, on many partly decided outputs at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from decispec.solver.arrays import Ints, Mask, Shape
from decispec.solver.constraints.checking import tally
from decispec.solver.joint.product import Product


class Ceilings:
    """Each is `sum of weight * occurrences <= bound`, with weights that are small.

    Only the labels that some term mentions have a *column*. One more column, the last, stands for all other picks.
    """

    def __init__(self, product: Product) -> None:
        self.product = product
        found = [(terms, bound, limit.presence) for limit in product.limits for terms, bound in limit.ceilings()]
        terms = [(i, label, weight) for i, (own, _, _) in enumerate(found) for label, weight in own.items()]
        self.owners, labels, self.weights = np.array(terms, np.int64).reshape(-1, 3).T  # each is (terms,)
        self.labels, self.columns = np.unique(labels, return_inverse=True)
        self.width = len(self.labels) + 1
        self.bounds = np.array([bound for _, bound, _ in found], np.int64)
        self.on_presence = np.array([presence for _, _, presence in found], bool)
        self._starts = np.searchsorted(self.owners, np.arange(len(found)))
        self._caps = np.where(self.on_presence[self.owners], 1, np.iinfo(np.int64).max)
        self.heads = np.zeros((len(found), len(product.members)), bool)  # which of them each ceiling mentions
        for head, own in enumerate(product.labels_of):
            self.heads[self.owners[(labels >= own.start) & (labels < own.stop)], head] = True

    def _values(self, counts: Ints) -> Ints:
        """(outputs, terms), from (outputs, columns)."""
        return np.minimum(counts[:, self.columns], self._caps)

    def _slack(self, values: Ints) -> Ints:
        return self.bounds - np.add.reduceat(values * self.weights, self._starts, 1)

    def broken(self, counts: Ints) -> Mask:
        """(outputs, ceilings)"""
        return self._slack(self._values(counts)) < 0

    def ruled_out(self, least: Ints, most: Ints) -> tuple[Mask, Mask]:
        """From bounds on the counts: (outputs,) those with no hope, and (outputs, columns) what can no longer occur."""
        fewest = self._values(least)
        slack = self._slack(np.where(self.weights > 0, fewest, self._values(most)))
        outputs, terms = np.nonzero((fewest == 0) & (self.weights > np.maximum(slack, 0)[:, self.owners]))
        barred = np.zeros(least.shape, bool)
        barred[outputs, self.columns[terms]] = True
        return np.asarray((slack < 0).any(1)), barred

    def weights_of(self, ceilings: Ints) -> Ints:
        """(outputs, columns), for one ceiling of each output."""
        outputs, terms = np.nonzero(self.owners == ceilings[:, None])
        weights = np.zeros((len(ceilings), self.width), np.int64)
        weights[outputs, self.columns[terms]] = self.weights[terms]
        return weights


class Cells:
    """Which column each option of each slot counts for, in heads of given shapes."""

    def __init__(self, ceilings: Ceilings, shapes: Sequence[Shape]) -> None:
        product, self._width = ceilings.product, ceilings.width
        column_of = np.full(len(product.names), self._width - 1)
        column_of[ceilings.labels] = np.arange(self._width - 1)
        self.columns = [  # (slots, options) for each head
            np.append(column_of[own], self._width - 1)[member.occurrences(shape)]
            for member, own, shape in zip(product.members, product.labels_of, shapes, strict=True)
        ]
        self._by_column = [self._sorted(columns.ravel()) for columns in self.columns]

    def _sorted(self, columns: Ints) -> tuple[Ints, Ints, Ints]:
        """The cells that count, by column; those columns; and where the cells of each start."""
        cells = np.flatnonzero(columns < self._width - 1)
        cells = cells[np.argsort(columns[cells], kind="stable")]
        used, starts = np.unique(columns[cells], return_index=True)
        return cells, used, starts

    def picked(self, head: int, picks: Ints) -> Ints:
        """(outputs, slots): the column of each pick."""
        return self.columns[head][np.arange(picks.shape[1]), picks]

    def counts(self, picks: Sequence[Ints]) -> Ints:
        """(outputs, columns)"""
        return tally(np.hstack([self.picked(head, own) for head, own in enumerate(picks)]), self._width)

    def count_range(self, masks: Sequence[Mask]) -> tuple[Ints, Ints]:
        """(outputs, columns) twice: no output within these masks has a smaller count, nor a greater one."""
        forced, most = [], np.zeros((len(masks[0]), self._width), np.int64)
        for head, mask in enumerate(masks):
            first, last = mask.argmax(2), mask.shape[2] - 1 - mask[..., ::-1].argmax(2)
            forced.append(np.where(first == last, self.picked(head, first), self._width - 1))
            cells, used, starts = self._by_column[head]
            if len(cells):
                most[:, used] = np.add.reduceat(mask.reshape(len(mask), -1).take(cells, 1), starts, 1, np.int64)
        return tally(np.hstack(forced), self._width), most
