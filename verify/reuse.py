"""Whether some rows are those that fitted a spec's calibration or policy.

    digest = Digest()
    digest.add(block, truth)  # for each block, in any order; or `merge` the digests of chunks
    faults = reuses(spec, digest)

Stored files hold these hashes, so the way in which they are made must never change.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from decispec.solver.arrays import Floats, Ints
from decispec.solver.rows import Block
from decispec.spec.errors import Fault, KeyPath
from decispec.spec.fitted_on import RowsDigest
from decispec.spec.model import Spec

Hashes: TypeAlias = NDArray[np.uint64]
_STORED = 256  # hashes in a file's sketch
_KEPT = 4096  # in memory, so that the rows may be many more than those in the file
_CUT_OFF = 16  # bits that a short hash lacks
_SHORT_HASHES = 1 << (64 - _CUT_OFF)  # how many there are
_AT_ONCE = 1 << 15  # rows
_BY_CHANCE = 1e-3  # how seldom new rows may look so much like the old
_MATTERS = 0.1  # of the rows


def _mix(x: Hashes) -> Hashes:
    """The finaliser of SplitMix64, in place."""
    x ^= x >> np.uint64(30)
    x *= np.uint64(0xBF58476D1CE4E5B9)
    x ^= x >> np.uint64(27)
    x *= np.uint64(0x94D049BB133111EB)
    x ^= x >> np.uint64(31)
    return x


@lru_cache(maxsize=16)
def _factors(words: int) -> Hashes:
    return _mix(np.arange(1, words + 1, dtype=np.uint64)) | np.uint64(1)


def _hashes(words: Ints, start: Hashes | None = None) -> Hashes:
    """Of each row of (rows, words)."""
    factors, wide = _factors(words.shape[1]), words.astype(np.uint64)
    sums: Hashes = wide[:, 0] * factors if len(factors) == 1 else np.einsum("rw,w->r", wide, factors)
    sums += factors.sum()  # as if each word were one more
    if start is not None:
        sums += start
    return _mix(sums)


def _words(values: Floats) -> Ints:
    with np.errstate(over="ignore"):
        singles = values.reshape(len(values), -1).astype(np.float32) + np.float32(0)  # -0 becomes 0
    return singles.view(np.uint32)


def _short_up_to(most: int, pieces: Sequence[Hashes]) -> tuple[Hashes, Ints]:
    """The distinct short hashes that are no greater, and how often each occurs."""
    greatest = np.uint64(((most + 1) << _CUT_OFF) - 1)
    low = np.concatenate([each.compress(each <= greatest) for each in pieces])
    return np.unique(low >> np.uint64(_CUT_OFF), return_counts=True)


class _Tally:
    """The sum of some hashes, and how often each of the least occurs: a uniform sample of the distinct ones."""

    def __init__(self) -> None:
        self.total = 0
        self.least: Hashes = np.zeros(0, np.uint64)
        self.counts: Ints = np.zeros(0, np.int64)

    def add(self, pieces: Sequence[Hashes]) -> None:
        if not pieces:
            return
        known = int(self.least[-1]) if len(self.least) == _KEPT else _SHORT_HASHES - 1
        likely = _SHORT_HASHES * 2 * _KEPT // sum(map(len, pieces))  # unless rows repeat, enough lie under it
        least, counts = _short_up_to(min(known, likely), pieces)
        while likely < known and len(least) < _KEPT:
            likely *= 2 * _KEPT // max(len(least), 1)
            least, counts = _short_up_to(min(known, likely), pieces)
        self.merge(sum(int(each.sum()) for each in pieces), least, counts)

    def merge(self, total: int, least: Hashes, counts: Ints) -> None:
        self.total = (self.total + total) % 2**64
        both = np.r_[self.least, least[:_KEPT]]
        # To give indices numpy uses a merge sort, which is quick on two sorted runs.
        distinct, _, places = np.unique(both, return_index=True, return_inverse=True)
        self.least = distinct[:_KEPT]
        self.counts = np.bincount(places, np.r_[self.counts, counts[:_KEPT]])[:_KEPT].astype(np.int64)

    @property
    def sum(self) -> str:
        return f"{self.total:016x}"

    def is_seldom_repeated(self) -> bool:
        """Whether new rows would seldom have just these counts. With few distinct rows, they often would."""
        counts, rows = self.counts.tolist(), int(self.counts.sum())
        log_chance = math.lgamma(rows + 1) + sum(n * math.log(n / rows) - math.lgamma(n + 1) for n in counts)
        return bool(log_chance < math.log(_BY_CHANCE))


class Digest:
    """Gathers rows. Scores count at single precision, so that the type in which a file holds them does not."""

    def __init__(self) -> None:
        self._scores, self._labelled = _Tally(), _Tally()

    def add(self, block: Block, truth: Ints | None = None) -> None:
        """`truth` is the block's true picks."""
        self.add_all([block], [] if truth is None else [truth])

    def add_all(self, blocks: Sequence[Block], truths: Sequence[Ints]) -> None:
        """`truths` is empty, or has the true picks of each block."""
        hashes, labelled = [], []
        for block, truth in zip_longest(blocks, truths):
            for start in range(0, len(block.rows) if block.values.size else 0, _AT_ONCE):
                piece = slice(start, start + _AT_ONCE)
                hashes.append(_hashes(_words(block.values[piece])))
                if truth is not None:
                    labelled.append(_hashes(truth[piece], hashes[-1]))
        self._scores.add(hashes)
        self._labelled.add(labelled)

    def merge(self, other: Digest) -> None:
        for own, given in ((self._scores, other._scores), (self._labelled, other._labelled)):
            own.merge(given.total, given.least, given.counts)

    def stored(self) -> RowsDigest:
        pairs = zip(self._scores.least[:_STORED].tolist(), self._scores.counts.tolist(), strict=False)
        return RowsDigest(
            scores=self._scores.sum,
            labelled=self._labelled.sum if len(self._labelled.least) else None,
            sketch="".join(f"{key:012x}{min(count, 3)}" for key, count in pairs),
        )

    def share_in(self, fitted: RowsDigest) -> float:
        """About what share of these rows are among the fitted ones. 0 unless chance is ruled out."""
        is_labelled = fitted.labelled is not None and len(self._labelled.least) > 0
        tally, total = (self._labelled, fitted.labelled) if is_labelled else (self._scores, fitted.scores)
        if tally.sum == total and tally.is_seldom_repeated():
            return 1.0
        return self._overlap(fitted.sketch)

    def _overlap(self, sketch: str) -> float:
        """Coarse scores recur by chance. But of those that occur just twice in all, chance puts at most half once on
        each side, however the two sources differ: `2ab <= a² + b²`. Rows that are reused put them all there.
        """
        old = {int(sketch[at : at + 12], 16): int(sketch[at + 12]) for at in range(0, len(sketch), 13)}
        new = dict(zip(self._scores.least.tolist(), self._scores.counts.tolist(), strict=True))
        known = min((max(side) for side, room in ((old, _STORED), (new, _KEPT)) if len(side) >= room), default=math.inf)
        pairs = [(old.get(key, 0), new.get(key, 0)) for key in old | new if key <= known]
        across, within = pairs.count((1, 1)), pairs.count((2, 0)) + pairs.count((0, 2))
        if across <= within:
            return 0.0
        chance = sum(math.comb(across + within, k) for k in range(within + 1)) / (1 << (across + within))
        return (across - within) / (across + pairs.count((0, 1))) if chance < _BY_CHANCE else 0.0


def reuses(spec: Spec, digest: Digest) -> list[Fault]:
    """The faults of `rows-reused`: one for the calibration and one for the policy, if these rows fitted it."""
    record = spec.scores.calibration.fitted_on if spec.scores.calibration else None
    fitted: dict[KeyPath, RowsDigest | None] = {
        ("scores", "calibration"): record.digest if record else None,
        ("policy",): spec.policy.digest if spec.policy else None,
    }
    faults = []
    for at, stored in fitted.items():
        if stored and (share := digest.share_in(stored)) >= _MATTERS:
            which = "these rows" if share == 1 else f"about {round(share, 1):.0%} of these rows"
            message = f"{which} fitted the {at[-1]}, so they flatter it"
            faults.append(Fault(at, message, "use rows that fitted nothing", {"fitted": at[-1], "share": share}))
    return faults
