"""Working through chunks or blocks on several cores, in order and in bounded memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import TypeVar

from decispec.solver.answer import Control

T = TypeVar("T")
R = TypeVar("R")
_NUMBERS_A_THREAD = 1 << 19  # with fewer, threads mostly wait for one another


def shared_out(control: Control, numbers: int) -> tuple[Control, Control]:
    """The jobs for the blocks of a batch of so many numbers, and for the hard rows of each block."""
    outer = max(1, min(control.jobs, numbers // _NUMBERS_A_THREAD)) if control.spreads_blocks else 1
    return replace(control, jobs=outer), replace(control, jobs=control.jobs // outer)


def _awaited(future: Future[R]) -> R:
    """A signal that lands on another thread does not wake this one, so it waits in short turns."""
    while wait([future], timeout=0.1).not_done:
        pass
    return future.result()


def in_order(work: Callable[[T], R], items: Iterable[T], control: Control) -> Generator[R, None, None]:
    """Kernels, pyarrow and CP-SAT all release the GIL. Close the iterator to stop the workers."""
    if control.jobs == 1:
        yield from map(work, items)
        return
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(control.jobs) as pool:
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > control.jobs:
                    yield _awaited(pending.popleft())
            while pending:
                yield _awaited(pending.popleft())
        except BaseException:
            control.cancelled.set()
            pool.shutdown(cancel_futures=True)
            raise
