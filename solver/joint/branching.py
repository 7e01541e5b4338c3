"""Settling rows on which the heads clash, by best-first branch and bound (Land and Doig, 1960).

A *node* is a mask for each head. Its bound is the sum of the heads' own optima within the masks, which their kernels
find. If those agree, they are the node's optimum. If not, a constraint that they break says how to cut the node up.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from decispec.solver.answer import Answer, Method, Status
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.joint.ceilings import Ceilings, Cells
from decispec.solver.joint.product import Sum
from decispec.solver.search.minimise import Request

# What a row may use before it is left to CP-SAT. Each action of a single decision adds a round and two nodes.
_ROUNDS, _NODES = 24, 400
_WIDEST = 8  # nodes of one row that are cut up in one round
CELLS_AT_ONCE = 1 << 19


@dataclass
class Nodes:
    """Some nodes, each with the best outputs of the heads alone."""

    owners: Ints  # (nodes,): the place of each one's row in the request
    masks: list[Mask]  # (nodes, slots, options) for each head
    picks: list[Ints]  # (nodes, slots) for each head
    totals: Floats  # (nodes, heads)

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, which: Ints | Mask) -> Nodes:
        masks, picks = [mask[which] for mask in self.masks], [own[which] for own in self.picks]
        return Nodes(self.owners[which], masks, picks, self.totals[which])

    def keep(self, which: Mask) -> Nodes:
        return self if which.all() else self.take(which)

    @staticmethod
    def join(some: Sequence[Nodes]) -> Nodes:
        return Nodes(
            np.concatenate([each.owners for each in some]),
            [np.concatenate(masks) for masks in zip(*(each.masks for each in some), strict=True)],
            [np.concatenate(picks) for picks in zip(*(each.picks for each in some), strict=True)],
            np.concatenate([each.totals for each in some]),
        )


def _ranks(owners: Ints, bounds: Floats) -> Ints:
    """The place of each node among those of its row, the lowest bound first. Ties keep their order."""
    order = np.lexsort((bounds, owners))
    ranks = np.empty(len(owners), int)
    ranks[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
    return ranks


class Branching:
    """One search, over many rows side by side. What a row gets does not depend on the others."""

    def __init__(self, ceilings: Ceilings, objective: Sum, request: Request) -> None:
        self._ceilings, self._objective, self._request = ceilings, objective, replace(request, kernels_only=True)
        self._cells = Cells(ceilings, objective.shapes)
        self._is_single = np.array([part.member.spec.is_single for part in objective.parts])
        self._sizes = [slots * options for slots, options in objective.shapes]
        self._actions = int(np.dot(self._sizes, self._is_single))
        rows = len(request.rows)
        self._best = Answer.blank(rows, objective.shape[0])
        self._is_drowned = np.zeros(rows, bool)  # whether the best so far was told from the others by unsafe sums
        self._left_out = np.full(rows, np.inf)  # the least bound of the nodes that were given up
        self._nodes_left = np.full(rows, _NODES + 2 * self._actions)

    def run(self, roots: Nodes) -> Answer:
        """From one node for each row. A row that is not settled keeps the best output found, and a bound."""
        waiting = roots
        for turn in range(_ROUNDS + self._actions):
            is_late = self._request.take(waiting.owners).is_late()
            self._give_up(waiting.take(is_late))
            if not len(waiting := waiting.keep(~is_late)):
                break
            self._request.control.check()
            is_due = _ranks(waiting.owners, self._bounds(waiting)) < min(1 + turn // 4, _WIDEST)
            children = [self._clashing(self._solved(some)) for some in self._children(waiting.keep(is_due))]
            waiting = self._hopeful(Nodes.join([waiting.take(~is_due), *children]))
        self._give_up(waiting)
        return self._verdict(roots)

    def _verdict(self, roots: Nodes) -> Answer:
        best, objective = self._best, self._objective
        is_unsafe = self._is_drowned | objective.drowns(roots.totals)
        is_open = is_unsafe | (self._left_out < best.total)
        is_found = best.total < np.inf
        best.status[:] = np.where(is_found, Status.OPTIMAL, Status.INFEASIBLE)
        best.status[is_open] = np.where(is_found, Status.FEASIBLE, Status.UNKNOWN)[is_open]
        best.bound = np.where(is_unsafe, objective.floor(roots.totals), np.minimum(self._left_out, best.total))
        best.method[:] = Method.BRANCH_AND_BOUND
        return best

    def _bounds(self, nodes: Nodes) -> Floats:
        return self._objective.floor(nodes.totals)

    def _hopeful(self, nodes: Nodes) -> Nodes:
        return nodes.keep(self._bounds(nodes) < self._best.total[nodes.owners])

    def _give_up(self, nodes: Nodes) -> None:
        np.minimum.at(self._left_out, nodes.owners, self._bounds(nodes))

    # Cutting nodes up.

    def _children(self, parents: Nodes) -> Iterator[Nodes]:
        """Child i makes a change at the i-th slot that has one, and none before it. They keep their parents' picks."""
        changes, may_stay = self._changes(parents)
        can_change = np.column_stack([*(each.any(2) for each in changes), may_stay])
        np.subtract.at(self._nodes_left, parents.owners, can_change.sum(1))
        is_too_many = self._nodes_left[parents.owners] < 0
        self._give_up(parents.take(is_too_many))
        all_parents, all_slots = np.nonzero(can_change & ~is_too_many[:, None])
        step = max(1, 2 * CELLS_AT_ONCE // max(1, sum(self._sizes)))
        for start in range(0, len(all_parents), step):
            parent, slot = all_parents[start : start + step], all_slots[start : start + step, None]
            children = parents.take(parent)
            for mask, change, slots in zip(children.masks, changes, self._objective.slots_of, strict=True):
                if change.any():
                    places, own = np.arange(slots.start, slots.stop), change[parent]
                    mask &= (own == (places == slot)[..., None]) | (places > slot)[..., None]
            yield self._narrowed(children)

    def _changes(self, nodes: Nodes) -> tuple[list[Mask], Mask]:
        """For each head, the options to branch on; and the nodes that also get a child which takes none of them.

        Where a structure clashes with a single decision, the action is either kept or changed: keeping it settles
        every rule about it at once. Otherwise a change is whatever eases the broken ceiling, and one must be made.
        """
        counts = self._cells.counts(nodes.picks)
        broken = self._ceilings.broken(counts).argmax(1)
        heads = self._ceilings.heads[broken]
        is_free = np.zeros(heads.shape, bool)
        for head in np.flatnonzero(self._is_single):
            is_free[:, head] = nodes.masks[head][:, 0].sum(1) > 1
        is_free &= heads & heads[:, ~self._is_single].any(1, keepdims=True)
        on_action = np.asarray(is_free.any(1))

        changes = [np.zeros_like(mask) for mask in nodes.masks]
        for head in np.flatnonzero(is_free.any(0)):
            which = np.flatnonzero(on_action & (is_free.argmax(1) == head))
            changes[head][which] = nodes.masks[head][which]
            changes[head][which, 0, nodes.picks[head][which, 0]] = False
        if len(rest := np.flatnonzero(~on_action)):
            for change, eases in zip(changes, self._easing(nodes.take(rest), broken[rest], counts[rest]), strict=True):
                change[rest] = eases
        return changes, on_action

    def _easing(self, nodes: Nodes, broken: Ints, counts: Ints) -> Iterator[Mask]:
        """For each head, the options without one of which the sum of each node's broken ceiling cannot fall."""
        weights, on_presence = self._ceilings.weights_of(broken), self._ceilings.on_presence[broken, None, None]
        is_wanted = (weights < 0) & (counts == 0)
        for head, columns in enumerate(self._cells.columns):
            picked = self._cells.picked(head, nodes.picks[head])
            now = np.take_along_axis(weights, picked, 1)[..., None]
            leaves_or_brings = ((now > 0) & (columns != picked[..., None])) | is_wanted[:, columns]
            yield nodes.masks[head] & np.where(on_presence, leaves_or_brings, weights[:, columns] < now)

    def _narrowed(self, nodes: Nodes) -> Nodes:
        """Without the labels that would break a ceiling, whatever else is picked."""
        is_hopeless, barred = self._ceilings.ruled_out(*self._cells.count_range(nodes.masks))
        for mask, columns in zip(nodes.masks, self._cells.columns, strict=True):
            mask &= ~barred.take(columns, 1)
        return nodes.keep(~is_hopeless)

    # Solving them.

    def _solved(self, nodes: Nodes) -> Nodes:
        """A head whose picks are still allowed keeps them. The small heads go first, and may spare the large ones."""
        for head in np.argsort(self._sizes, kind="stable").tolist():
            is_stale = ~np.take_along_axis(nodes.masks[head], nodes.picks[head][..., None], 2).all((1, 2))
            if not len(stale := np.flatnonzero(is_stale)):
                continue
            part, rows = self._objective.parts[head], self._request.rows[nodes.owners[stale]]
            found = part.member.solve(
                part.objective, replace(self._request, rows=rows, allowed=nodes.masks[head][stale])
            )
            nodes.picks[head][stale] = found.picks
            nodes.totals[stale, head] = np.where(
                found.decided, found.total, np.fmax(found.bound, nodes.totals[stale, head])
            )
            status = np.full(len(nodes), Status.OPTIMAL, np.int8)
            status[stale] = found.status
            self._give_up(nodes.take(status == Status.UNKNOWN))  # the head's own constraints need CP-SAT
            nodes = self._hopeful(nodes.keep(status == Status.OPTIMAL))
        return nodes

    def _clashing(self, nodes: Nodes) -> Nodes:
        """The others are outputs, and the best of each row is noted."""
        clashes = np.asarray(self._ceilings.broken(self._cells.counts(nodes.picks)).any(1))
        agreed = np.flatnonzero(~clashes)
        owners, totals = nodes.owners[agreed], self._objective.weighed(nodes.totals[agreed])
        self._is_drowned[owners[~np.isfinite(totals)]] = True
        is_better = (_ranks(owners, totals) == 0) & (totals < self._best.total[owners])
        better, owners = agreed[is_better], owners[is_better]
        self._best.picks[owners] = np.hstack([picks[better] for picks in nodes.picks])
        self._best.total[owners] = totals[is_better]
        self._is_drowned[owners] = self._objective.drowns(nodes.totals[better])
        return nodes.keep(clashes)
