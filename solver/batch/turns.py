"""Choosing among equally good plans, so that rows which tie are served in turn."""

from __future__ import annotations

import heapq
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from decispec.solver.answer import Control
from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.batch.system import System
from decispec.solver.scaling import quarter_gaps


def _trimmed(ids: Any) -> Any:
    """None unless the ids are text."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not (pa.types.is_string(ids.type) or pa.types.is_large_string(ids.type)):
        return None
    text = pc.utf8_trim_whitespace(ids)
    return pc.if_else(pc.equal(text, ""), None, text)


def has_words(ids: Any) -> bool:
    """Whether some id is text that is no number."""
    import pyarrow.compute as pc

    text, number = _trimmed(ids), r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
    return text is not None and not pc.all(pc.match_substring_regex(text, number), min_count=0).as_py()


def in_turn(rows: Ints, ids: Any, among_words: bool = False) -> Ints:
    """The order that sorts `rows` by their ids, and then by position. Missing ids come last.

    Text is compared as numbers if it all is, so that a CSV file gives the order that its frame does.
    `among_words` says that these ids are part of a batch in which it is not.
    """
    if ids is None:
        return np.argsort(rows)
    import pyarrow as pa
    import pyarrow.compute as pc

    keys = {"id": ids, "row": np.arange(len(ids))}
    if (text := _trimmed(ids)) is not None:
        keys["id"] = text
        if not (among_words or has_words(ids)):
            keys = {"number": text.cast(pa.float64()), **keys}
    order: Ints = pc.sort_indices(pa.table(keys).take(rows), [(key, "ascending") for key in keys]).to_numpy()
    return order.astype(np.int64)


class Turns:
    """Under capacities: each row in turn gets the best of its options that the later rows can make room for."""

    def __init__(self, nodes: list[int], wanted: list[list[int]], spare: list[int], room: list[int]) -> None:
        """`wanted` has each row's options, best first. A node may lose `spare` rows, or gain `room`."""
        self._nodes, self._wanted, self._spare, self._room = nodes, wanted, spare, room
        self._sink, self._turn = len(spare), 0
        # From a node to another: a heap of the rows that could go, negated, so that the last comes first.
        self._movers: list[dict[int, list[int]]] = [defaultdict(list) for _ in spare]
        for row, node in enumerate(nodes):
            self._place(row, node)

    def serve(self, control: Control) -> list[int]:
        closed = set()  # serving a row opens no new way
        for row, wanted in enumerate(self._wanted):
            control.check()
            self._turn, here = row, self._nodes[row]
            for node in wanted[: wanted.index(here)]:
                if (node, here) not in closed and self._make_room(node, here):
                    self._nodes[row] = node
                    break
                closed.add((node, here))
        return self._nodes

    def _place(self, row: int, node: int) -> None:
        self._nodes[row] = node
        for other in self._wanted[row]:
            if other != node:
                heapq.heappush(self._movers[node][other], -row)

    def _mover(self, source: int, target: int) -> int | None:
        """The last row that can make this move, if it is still to be served."""
        heap = self._movers[source][target]
        while heap and self._nodes[-heap[0]] != source:
            heapq.heappop(heap)
        return -heap[0] if heap and -heap[0] > self._turn else None

    def _next_to(self, node: int) -> list[int]:
        if node == self._sink:
            return [other for other, spare in enumerate(self._spare) if spare]
        moves = [other for other in self._movers[node] if self._mover(node, other) is not None]
        return [self._sink, *moves] if self._room[node] else moves

    def _make_room(self, start: int, end: int) -> bool:
        """Pass one row's place along a shortest path, if there is one."""
        paths, queue = {start: [start]}, [start]
        for node in queue:
            for other in self._next_to(node):
                if other not in paths:
                    paths[other] = [*paths[node], other]
                    queue.append(other)
            if end in paths:
                break
        else:
            return False
        for source, target in reversed(list(pairwise(paths[end]))):
            if self._sink in (source, target):
                node, gained = (source, 1) if target == self._sink else (target, -1)
                self._spare[node] += gained
                self._room[node] -= gained
            elif (row := self._mover(source, target)) is not None:
                self._place(row, target)
        return True


class HandOvers:
    """Under any limits: a row hands its action to an earlier one that gains just what it loses, if the limits allow."""

    def __init__(self, risks: Floats, system: System, picks: Ints) -> None:
        self._risks, self._system, self._picks = risks, system, picks.copy()
        self._cells = system.matrix.tocoo()
        self._set_sums(system.sums(picks))

    def _set_sums(self, sums: Ints) -> None:
        """And how far each could rise, or fall, if the others stayed."""
        cells, self._sums = self._cells, sums
        steps = self._system.room(sums)[cells.row] // np.abs(cells.data)
        self._leeway = np.full((2, len(sums)), np.iinfo(np.int64).max)
        np.minimum.at(self._leeway, ((cells.data < 0).astype(int), cells.col), steps)

    def _may_change(self, sums: Ints, by: Ints) -> Mask:
        return np.asarray((by <= self._leeway[0, sums]) & (-by <= self._leeway[1, sums]))

    def serve(self, control: Control) -> Ints:
        while sum(self._share_out(action, control) for action in range(self._risks.shape[1])):
            pass
        return self._picks

    def _share_out(self, action: int, control: Control) -> bool:
        risks, picks = self._risks, self._picks
        own = risks[np.arange(len(picks)), picks]
        takers = np.flatnonzero(risks[:, action] < own)
        gains = quarter_gaps(own[takers], risks[takers, action])
        givers, others = np.nonzero((picks == action)[:, None] & (risks > own[:, None]))
        losses = quarter_gaps(risks[givers, others], own[givers])
        order = np.argsort(losses, kind="stable")
        givers, others, losses = givers[order], others[order], losses[order]
        starts, ends = np.searchsorted(losses, gains), np.searchsorted(losses, gains, "right")
        holds, moved = np.ones(len(picks), bool), False
        system, refused = self._system, set()  # a later row that asks for the same would be refused too
        needs = system.weights[:, takers, action] - system.weights[:, takers, picks[takers]]
        asked = np.vstack([takers, starts, ends, system.targets[:, takers], needs]).T[starts < ends]
        for taker, start, end, *effects in asked.tolist():
            if (start, *effects) in refused:
                continue
            control.check()
            later = slice(start + np.searchsorted(givers[start:end], taker), end)
            willing = holds[givers[later]]
            if (giver := self._hand_over(action, taker, givers[later][willing], others[later][willing])) is not None:
                holds[giver], moved = False, True
            else:
                refused.add((start, *effects))
        return moved

    def _hand_over(self, action: int, taker: int, givers: Ints, others: Ints) -> int | None:
        """From the last giver for which the limits allow it, if there is one. It gets its other action."""
        targets, weights = self._system.targets, self._system.weights
        needed = weights[:, taker, action] - weights[:, taker, self._picks[taker]]  # (limits,)
        freed = weights[:, givers, action] - weights[:, givers, others]  # (limits, givers)
        is_shared = targets[:, givers] == targets[:, taker, None]
        fits = self._may_change(targets[:, taker, None], needed[:, None] - freed * is_shared).all(0)
        fits &= self._may_change(targets[:, givers], -freed * ~is_shared).all(0)
        while fits.any():  # two sums may each have room, and not both at once
            last = np.flatnonzero(fits)[-1]
            giver, sums = int(givers[last]), self._sums.copy()
            np.add.at(sums, targets[:, taker], needed)
            np.subtract.at(sums, targets[:, giver], freed[:, last])
            if (self._system.room(sums) >= 0).all():
                self._picks[taker], self._picks[giver] = action, others[last]
                self._set_sums(sums)
                return giver
            fits &= ((targets[:, givers] != targets[:, giver, None]) | (freed != freed[:, last, None])).any(0)
        return None
