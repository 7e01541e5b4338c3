"""Deployed rules for a choice. Each splits the distributions into regions, and takes one action in each."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.baselines.base import BASELINES, SHORTCUTS, Baseline
from decispec.solver.exact import EPSILON, Whole, whole
from decispec.solver.head import Head
from decispec.solver.outputs.choice import ChoiceSpace
from decispec.spec.fields import in_order
from decispec.spec.sections.deployed import Bands, Deployed, NearestCode, PlainRule, Threshold
from decispec.spec.supply import Supply

Faces = tuple[Whole, Mask]  # (faces, labels), and which of the faces are strict
_CLEAR = 1e-14
_LARGE_INPUT = 1e3  # enough to outweigh the usual fixed costs


def argmax_faces(labels: int, label: int) -> Faces:
    """Ties go to the first label."""
    unit, others = np.eye(labels, dtype=object), np.delete(np.arange(labels), label)
    return unit[label] - unit[others], others < label


class RegionRule(Baseline):
    """Each of its regions is a polytope of distributions."""

    is_argmax = False

    @abstractmethod
    def region_of(self, p: Floats) -> Ints: ...

    @abstractmethod
    def faces(self, region: int, /) -> Faces:
        """The region is where `faces @ p >= 0`, and `> 0` on the strict faces."""

    def clear_of_ties(self, region: int, /) -> Callable[[Floats], bool]:
        """A test of whether a distribution lies in the region by more than rounding."""
        exact, _ = self.faces(region)
        exact = exact[exact.any(1)]  # two labels with one code tie everywhere
        faces: Floats = np.asarray(exact / np.abs(exact).max(1, keepdims=True, initial=1), float)
        return lambda p: bool((faces @ p > _CLEAR * (np.abs(faces) @ p)).all())

    @property
    @abstractmethod
    def actions(self) -> Sequence[str]:
        """One for each region."""

    @cached_property
    def action_of_region(self) -> Ints:
        index = {action: i for i, action in enumerate(self.spec.actions)}
        return np.array([index[action] for action in self.actions])

    def picks(self, merits: Floats) -> Ints:
        return self.action_of_region[self.region_of(merits)][:, None]

    @property
    def is_always_feasible(self) -> bool:
        return True

    def _least_at(self, label: int, at: float) -> float:
        """The least that a probability equal to `at` can come to, once renormalised or taken from 1."""
        labels, positive = self.spec.output.labels, self.spec.scores.positive
        error = at * self.roundings
        if positive is None:
            error += at * min(2 + len(labels), 64)
        elif positive != labels[label]:
            error += 1
        return at - min(error * EPSILON, min(at, 1 - at) / 1000)

    def _face_at(self, label: int, at: float) -> Whole:
        """It is not negative where the label's probability is at least `at`."""
        part, total = at.as_integer_ratio()
        return np.asarray(np.eye(1, len(self.spec.output.labels), label, dtype=object)[0] * total - part)


class LabelPicker(RegionRule):
    """It has a region for each label, and takes that label's action there."""

    @property
    def actions(self) -> Sequence[str]:
        return [self.deployed.actions.get(label, label) for label in self.spec.output.labels]


@BASELINES.register("argmax", on=ChoiceSpace)
class LikeliestLabel(LabelPicker):
    """Under utilities or costs, the best action."""

    is_argmax = True

    @property
    def reads_only_order(self) -> bool:
        return True

    def region_of(self, p: Floats) -> Ints:
        return np.asarray(p.argmax(1))

    def picks(self, merits: Floats) -> Ints:
        if self.spec.supply is Supply.VALUES:
            return self.region_of(merits)[:, None]
        return super().picks(merits)

    def faces(self, label: int) -> Faces:
        return argmax_faces(len(self.spec.output.labels), label)

    def clear_of_ties(self, label: int) -> Callable[[Floats], bool]:
        return lambda p: bool(np.delete(p[label] - p > _CLEAR * (p[label] + p), label).all())

    @property
    def is_optimal_where_feasible(self) -> bool:
        if not self.head.has_probabilities:
            return True
        is_zero_one = self.spec.loss is not None and self.spec.loss.kind == "zero_one"
        keeps_labels = all(label == action for label, action in self.deployed.actions.items())
        return is_zero_one and keeps_labels and len(set(self.head.transforms.prior_weights)) == 1


@BASELINES.register("threshold", on=ChoiceSpace)
class LabelOverThreshold(LabelPicker):
    """Below the threshold, the likeliest of the other labels."""

    deployed: Threshold

    @cached_property
    def _label(self) -> int:
        return self.spec.output.labels.index(self.deployed.label or self.spec.scores.positive or "")

    @property
    def threshold(self) -> float:
        return self.deployed.at

    def region_of(self, p: Floats) -> Ints:
        others = np.where(np.arange(p.shape[1]) == self._label, -1, p).argmax(1)
        return np.where(p[:, self._label] >= self._least_at(self._label, self.deployed.at), self._label, others)

    def faces(self, label: int) -> Faces:
        count = len(self.spec.output.labels)
        over = self._face_at(self._label, self.deployed.at)
        if label == self._label:
            return over[None], np.array([False])
        faces, is_strict = argmax_faces(count, label)
        against_it = np.delete(np.arange(count), label) == self._label
        faces[against_it], is_strict[against_it] = -over, True
        return faces, is_strict


@BASELINES.register("bands", on=ChoiceSpace)
class BandsOfOneLabel(RegionRule):
    """A probability that equals a cut-off is not below it, and so is in the next band."""

    deployed: Bands

    @cached_property
    def _label(self) -> int:
        return self.spec.output.labels.index(self.deployed.label or self.spec.scores.positive or "")

    @property
    def actions(self) -> Sequence[str]:
        return [band.action for band in self.deployed.bands]

    @property
    def threshold(self) -> float:
        """Of the cut-offs, the one whose rounding moves the odds the most."""
        return max((at for at in self.deployed.cutoffs if at < 1), default=0.5)

    def region_of(self, p: Floats) -> Ints:
        starts = [self._least_at(self._label, at) for at in self.deployed.cutoffs]
        return np.searchsorted(starts, p[:, self._label], side="right")

    def faces(self, band: int) -> Faces:
        start, *end = [0.0, *self.deployed.cutoffs][band : band + 2]
        faces = [self._face_at(self._label, start), *(-self._face_at(self._label, at) for at in end)]
        return np.array(faces), np.arange(len(faces)) == 1


@BASELINES.register("nearest_code", on=ChoiceSpace)
class NearestToMeanCode(LabelPicker):
    """What regression on the labels' codes comes to."""

    deployed: NearestCode
    compares_sums = True

    @cached_property
    def _codes(self) -> Floats:
        return np.array(in_order(self.deployed.codes, self.spec.output.labels))

    def region_of(self, p: Floats) -> Ints:
        mean = (p * self._codes).sum(1, keepdims=True)
        return np.asarray(np.abs(mean - self._codes).argmin(1))

    def faces(self, label: int) -> Faces:
        """Against each other label, the mean lies on this one's side of their midpoint."""
        codes, others = whole(self._codes)[0], np.delete(np.arange(len(self._codes)), label)
        own, theirs = codes[label], codes[others, None]
        return (own - theirs) * (2 * codes - own - theirs), others < label


@SHORTCUTS.register("usual", on=ChoiceSpace)
def _argmax(head: Head) -> dict[str, Deployed]:
    """The likeliest label leads to the action of its name, or else to the one that is best when it is certain."""
    spec, labels = head.spec, head.spec.output.labels
    actions = dict(spec.deployed.actions if spec.deployed else {})
    mapped = {*actions, *spec.actions}
    if spec.supply is not Supply.VALUES and not mapped.issuperset(labels):
        best = head.action_loss.best_when_certain(spec.numbers_near(_LARGE_INPUT))
        actions |= {label: spec.actions[at] for label, at in zip(labels, best, strict=True) if label not in mapped}
    return {"argmax": PlainRule(kind="argmax", actions=actions)}
