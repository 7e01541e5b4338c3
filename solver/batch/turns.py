"""Choosing among equally good plans, so that rows which tie are served in turn."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from decispec.solver.answer import Control
from decispec.solver.arrays import Floats, Ints
from decispec.solver.batch.limits import Ceiling
from decispec.solver.scaling import quarter_gaps


def in_turn(rows: Ints, ids: Any) -> Ints:
    """The order that sorts `rows` by their ids, and then by position. Missing ids come last.

    Text is compared as numbers if it all is, so that a CSV file gives the order that its frame does.
    """
    if ids is None:
        return np.argsort(rows)
    import pyarrow as pa
    import pyarrow.compute as pc

    keys = {"id": ids, "row": np.arange(len(ids))}
    if pa.types.is_string(ids.type) or pa.types.is_large_string(ids.type):
        text = pc.utf8_trim_whitespace(ids)
        keys["id"] = text = pc.if_else(pc.equal(text, ""), None, text)
        if pc.all(pc.match_substring_regex(text, r"^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")).as_py():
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
    """Under budgets: a row hands its action to an earlier one that gains just what it loses, if the limits allow."""

    def __init__(self, risks: Floats, ceilings: Sequence[Ceiling], picks: Ints) -> None:
        self._risks, self._picks = risks, picks.copy()
        self._weights = np.stack([ceiling.weights for ceiling in ceilings], 2)  # (rows, actions, limits)
        self._room = np.array([ceiling.bound - ceiling.used(picks) for ceiling in ceilings])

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
        freed = self._weights[givers, action] - self._weights[givers, others]
        holds, moved = np.ones(len(picks), bool), False
        for taker, start, end in np.column_stack([takers, starts, ends])[starts < ends].tolist():
            control.check()
            later = slice(start + np.searchsorted(givers[start:end], taker), end)
            needed = self._weights[taker, action] - self._weights[taker, picks[taker]]
            fits = np.flatnonzero(holds[givers[later]] & (freed[later] >= needed - self._room).all(1))
            if len(fits):
                last = later.start + fits[-1]
                picks[taker], picks[givers[last]], holds[givers[last]], moved = action, others[last], False, True
                self._room += freed[last] - needed
        return moved
