"""Finding a few demands that cannot be met together."""

from __future__ import annotations

from collections.abc import Callable, Sequence


def minimal_conflict(count: int, clash: Callable[[Sequence[int]], bool]) -> list[int]:
    """Delete demands while the rest still clash: in runs first, then one by one.

    This is the deletion filter of Chinneck and Dravnieks (1991).
    """
    kept, step = list(range(count)), max(1, count // 2)
    while True:
        for run in [set(kept[at : at + step]) for at in range(0, len(kept), step)]:
            rest = [i for i in kept if i not in run]
            if clash(rest):
                kept = rest
        if step == 1:
            return kept
        step = max(1, min(step, len(kept)) // 2)
