"""The worst regret of a rule on a choice, in exact arithmetic.

Where the rule picks a label, or a band, is a polytope, and the regret against one rival action is linear on it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, Context
from fractions import Fraction
from functools import cache, cached_property

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.baselines import Baseline
from decispec.solver.baselines.choice import RegionRule
from decispec.solver.exact import EPSILON, Whole, shares_of, whole
from decispec.solver.head import Head
from decispec.solver.outputs.base import UndecidedError
from decispec.solver.scores.belief import Distribution, Marginals
from decispec.spec.fields import LARGEST
from decispec.verify.polytopes import Region
from decispec.verify.simplex import Programme, maximise
from decispec.verify.steps import Steps
from decispec.verify.winners import MOST_FORGIVEN

ROUNDING = 1e-11  # of the difference between two costs, and of `max_regret`
_NEXT = 1 + Fraction(1, 10**12)  # a regret must be this much greater to count as another


def is_within(regret: Fraction, tolerated: float) -> bool:
    return regret <= Fraction(tolerated) * (1 + Fraction(ROUNDING))


def rounded_up(regret: Fraction) -> str:
    """To six digits, so that "at most" stays true."""
    regret /= 1 + Fraction(ROUNDING)
    return f"{float(Context(6, ROUND_CEILING).divide(regret.numerator, regret.denominator)):.6g}"


def _forgiven(ours: Floats, rivals: Floats, rounding: float) -> Floats:
    """Each cell's own rounding, but never so much that a huge cost excuses the small ones. Labels are the last axis."""
    gaps, noise = np.abs(ours - rivals), 4 * EPSILON * np.maximum(np.abs(ours), np.abs(rivals))
    least = np.where(gaps > noise, gaps, np.inf).min(-1, keepdims=True)
    most = MOST_FORGIVEN * np.where(least < np.inf, least, 0)
    return np.where(gaps == 0, 0, np.minimum(noise + rounding * gaps, most))


@dataclass(frozen=True)
class Worst:
    """The greatest regret found: where the rule is in `region`, against the action `rival`."""

    regret: Fraction = Fraction()
    region: int = -1
    rival: int = -1
    # The probabilities that the rule sees there, which may be a tie, and some at which it picks the same.
    edge: Floats = field(default_factory=lambda: np.empty(0))
    inside: Floats = field(default_factory=lambda: np.empty(0))
    # The probabilities that the loss is taken over there.
    believed: Floats = field(default_factory=lambda: np.empty(0))
    is_complete: bool = True


class Regrets(ABC):
    """The regrets of one rule, which takes `actions[i]` in its i-th region."""

    def __init__(self, baseline: Baseline, actions: Ints) -> None:
        self.actions = actions
        self._weights = baseline.head.transforms.prior_weights
        self._rounding = ROUNDING + baseline.cutoff_rounding

    @abstractmethod
    def _ever_worse(self, matrix: Floats, work: Steps) -> Iterator[Worst]:
        """Cases of rising regret, up to the worst."""

    def worst(self, matrix: Floats, work: Steps) -> Worst:
        """`matrix` is (actions, labels)."""
        worst = Worst()
        with suppress(UndecidedError):
            for worst in self._ever_worse(matrix, work):  # noqa: B007
                pass
            return worst
        return replace(worst, is_complete=False)

    def _exact(self, ours: Floats, rival: Floats, work: Steps) -> tuple[Whole, Fraction]:
        """The regret under each label, less what is forgiven, and its unit."""
        work.spend(100 + len(ours))
        (own, theirs, forgiven), unit = whole(np.array([ours, rival, _forgiven(ours, rival, self._rounding)]))
        return own - theirs - forgiven, unit


class OverCorners(Regrets):
    """For an argmax. The corners of its region are uniform on a set of labels that holds its own.

    A corner beats a regret r if it does so with exactly the labels whose own regret is above r. Raising r to the best
    corner's is the method of Dinkelbach (1967).
    """

    def _ever_worse(self, matrix: Floats, work: Steps) -> Iterator[Worst]:
        to_beat, labels = Fraction(), np.arange(matrix.shape[1])
        others = np.arange(len(matrix))
        if self._is_zero_one(matrix):  # then no label's action beats the likeliest label's
            others = np.setdiff1d(others, self.actions)
        their_costs = matrix[others]
        is_shared = np.bincount(self.actions) > 1

        @cache
        def hopeless(action: int, to_beat: Fraction) -> Mask:
            """Of every label at once, where many lead to one action."""
            work.spend(50 + their_costs.size / 50)
            _, may_beat = self._screened(self._firm(matrix[action], their_costs), slice(None), to_beat)
            return np.asarray(~may_beat.any(0))

        for label, action in enumerate(self.actions):
            if is_shared[action] and hopeless(action, to_beat)[label]:
                continue
            work.spend(50 + their_costs.size / 150)
            rivals = others[self._suspects(matrix[action] - their_costs, label, to_beat)]
            work.spend(50 + len(rivals) * len(labels) / 50)
            firm = self._firm(matrix[action], matrix[rivals])
            left = self._suspects(firm, label, to_beat)
            while len(left):
                rival, left = int(rivals[left[0]]), left[1:]
                regrets, unit = self._exact(matrix[action], matrix[rival], work)
                while True:
                    corner = (labels == label) | (regrets > int(to_beat / unit))
                    believed = np.where(corner, self._weights, 0)
                    regret = unit * Fraction(regrets @ believed, believed.sum() or 1)
                    if regret <= to_beat:
                        break
                    yield Worst(
                        regret, label, rival, corner / corner.sum(), 1.0 * (labels == label), shares_of(believed)
                    )
                    to_beat = regret * _NEXT
                    work.spend(50 + len(left) * len(labels) / 150)
                    left = left[self._suspects(firm[left], label, to_beat)]

    def _is_zero_one(self, matrix: Floats) -> bool:
        """Whether every mistake costs the same, and no less than being right, with no prior to tilt it."""
        if len(matrix) < len(self.actions):
            return False
        square = matrix[self.actions]
        right, wrong = np.diag(square), square[~np.eye(len(square), dtype=bool)]
        is_even = all(len(np.unique(each)) == 1 for each in (right, wrong, self._weights))
        return is_even and bool(right[0] <= wrong[0])

    @cached_property
    def _shares(self) -> Floats:
        return shares_of(self._weights)

    def _firm(self, ours: Floats, rivals: Floats) -> Floats:
        """(rivals, labels): no less than the regrets that count."""
        return ours - rivals - _forgiven(ours, rivals, self._rounding) / 2

    def _suspects(self, regrets: Floats, label: int, to_beat: Fraction) -> Ints:
        """The rivals that may beat a regret in this label's region, likeliest first."""
        bounds, may_beat = self._screened(regrets, slice(label, label + 1), to_beat)
        doubtful = np.flatnonzero(may_beat)
        return doubtful[np.argsort(-bounds[doubtful, 0], kind="stable")]

    def _screened(self, regrets: Floats, labels: slice, to_beat: Fraction) -> tuple[Floats, Mask]:
        """(rivals, labels): by how much each may beat a regret in those labels' regions, and whether it may at all.

        The others fall short by more than floats can err. `regrets` has a column for every label, and is within two
        roundings of numbers that are no less than the true ones.
        """
        shares, floor = self._shares, float(to_beat) * (1 - 8 * EPSILON)
        gains = (np.maximum(regrets - floor, 0) @ shares)[:, None]
        own_loss = np.maximum(floor - regrets[:, labels], 0) * shares[labels]
        bounds = gains - own_loss + (len(shares) + 16) * EPSILON * (gains + own_loss)
        may_underflow = (shares[self._weights > 0] < 1e-100).any() or (gains < 1e-200) & (own_loss < 1e-200)
        return bounds, ((bounds > 0) | may_underflow) & (regrets > floor).any(1, keepdims=True)


class OverRegions(Regrets):
    """For any rule whose regions have faces: a linear programme for each region and rival."""

    def __init__(self, baseline: RegionRule) -> None:
        super().__init__(baseline, baseline.action_of_region)
        self._faces = baseline.faces

    def _ever_worse(self, matrix: Floats, work: Steps) -> Iterator[Worst]:
        to_beat, weights = Fraction(), self._weights
        for place, action in enumerate(self.actions):
            work.spend(50 + matrix.size / 150)
            ceilings = np.nextafter((matrix[action] - matrix).max(1), np.inf)
            if ceilings.max() <= to_beat:
                continue
            work.spend(len(weights) ** 2 / 4)
            region = Region(*self._faces(place))
            # Where every label with any probability has a deployed share of 0, the row is refused.
            if (inside := (region & Region.above(np.sign(weights))).centre(work)) is None:
                continue
            binding: list[int] = []  # the faces that held one rival back are likely to hold the next
            for rival in np.argsort(-ceilings, kind="stable").tolist():
                if ceilings[rival] <= to_beat:
                    break
                regrets, unit = self._exact(matrix[action], matrix[rival], work)
                if region.is_plainly_below((regrets - int(to_beat / unit)) * weights, work):
                    continue
                value, edge, binding = maximise(Programme(regrets * weights, region.faces, weights), work, binding)
                if value * unit > to_beat:
                    to_beat = value * unit
                    yield Worst(to_beat, place, rival, shares_of(edge), shares_of(inside), shares_of(edge * weights))


class OverSegments(Regrets):
    """For two labels, where the rule reads raw scores and the calibration is monotone in them.

    The scores in a region are then calibrated to a segment, and a regret is greatest at its ends.
    """

    def __init__(self, baseline: RegionRule) -> None:
        super().__init__(baseline, baseline.action_of_region)
        self._baseline = baseline

    def _ever_worse(self, matrix: Floats, work: Steps) -> Iterator[Worst]:
        to_beat = Fraction()
        for place, action in enumerate(self.actions):
            region = Region(*self._baseline.faces(place))
            if (inside := region.centre(work)) is None:
                continue
            crossings = [np.abs(face[::-1]) for face in region.faces if face[0] * face[1] < 0]
            ends = [end for end in (*crossings, *np.eye(2, dtype=object)) if (region.faces @ end >= 0).all()]
            for end in map(shares_of, ends):
                believed = whole(_calibrated(self._baseline.head, end))[0] * self._weights
                if not believed.any():  # such a row is refused, but those beside it are certain of the other label
                    believed = self._weights
                for rival, costs in enumerate(matrix):
                    regrets, unit = self._exact(matrix[action], costs, work)
                    if (regret := unit * Fraction(regrets @ believed, believed.sum())) > to_beat:
                        to_beat = regret
                        yield Worst(regret, place, rival, end, shares_of(inside), shares_of(believed))


def _calibrated(head: Head, raw: Floats) -> Floats:
    """What the calibration makes of the scores that stand for these probabilities of two labels."""
    logs = np.maximum(Distribution(raw).logs(), -LARGEST)
    side, transforms = head.spec.positive_side, head.transforms
    one_column = Marginals(np.asarray(logs[side] - logs[1 - side]), is_log=True)
    scores = transforms.reading.scores_for(one_column if transforms.both_labels else Distribution(logs, is_log=True))
    calibrated: Floats = transforms.before_prior(np.asarray(scores)[None]).probabilities()[0]
    return calibrated


def regrets_of(baseline: RegionRule) -> Regrets | None:
    """None where nothing is known of how the scores that the rule reads bear on the loss."""
    if baseline.decides_as_if_calibrated:
        return OverCorners(baseline, baseline.action_of_region) if baseline.is_argmax else OverRegions(baseline)
    scores = baseline.spec.scores
    has_one_number = scores.positive is not None or scores.declared.supply.has_probabilities
    is_monotone = scores.calibration is not None and scores.calibration.is_monotone
    return OverSegments(baseline) if baseline.spec.is_binary and has_one_number and is_monotone else None
