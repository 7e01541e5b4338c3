"""What a deployed rule or a shortcut answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cached_property

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.exact import EPSILON
from decispec.solver.head import Head
from decispec.solver.outputs import space_of
from decispec.solver.rows import Block, Rows
from decispec.solver.scores.transforms import Transforms
from decispec.spec.kinds import Registry
from decispec.spec.model import Spec
from decispec.spec.sections.deployed import Deployed

Decider = Callable[[Block], Ints]


def reaches(values: Floats, at: float, roundings: int) -> Mask:
    """Whether each value is at least `at`, or was before it was rounded so many times."""
    return values >= at * (1 - roundings * EPSILON)


class Baseline(ABC):
    """One kind of deployed rule on one class of space. By default nothing is proved of it."""

    decides_each_slot_alone = False  # so that scores can force any decision out of it
    compares_sums = False  # so that rounding may decide a tie, and another way in other code

    def __init__(self, head: Head, deployed: Deployed) -> None:
        self.head, self.deployed = head, deployed
        self.spec, self.space = head.spec, head.space

    @cached_property
    def as_read(self) -> Spec:
        """The spec as this rule sees it: one that reads raw scores knows of no calibration."""
        if self.deployed.reads == "calibrated":
            return self.spec
        return self.spec.replace(scores=self.spec.scores.model_copy(update={"calibration": None}))

    @cached_property
    def _transforms(self) -> Transforms:
        return Transforms(space_of(self.as_read).layout)

    def decide(self, block: Block) -> Ints:
        """(rows, slots): picks, which need not be feasible. It sees the model's scores, before any prior."""
        return self.picks(self._transforms.before_prior(block.values).merits())

    def decider(self, rows: Rows, size: int) -> Decider:
        """For the blocks of these rows."""
        return self.decide

    @abstractmethod
    def picks(self, merits: Floats) -> Ints: ...

    @property
    def threshold(self) -> float:
        """The probability from which a part that stands alone is taken."""
        return 0.5

    @property
    def roundings(self) -> int:
        """How often the probability of a label that stands alone may have been rounded, since it was given."""
        return 64 if self._transforms.reading.is_logarithmic or self._transforms.calibration else 0

    @property
    def cutoff_rounding(self) -> float:
        """How far its threshold's last digit moves the odds at which it fires, as a share of them."""
        return EPSILON / (1 - self.threshold) if self.threshold < 1 else 0.0

    @property
    def reads_only_order(self) -> bool:
        """Whether it asks only which label is likeliest, or whether a part is likelier than not."""
        return False

    @property
    def decides_as_if_calibrated(self) -> bool:
        """If not, nothing below holds of it but `is_always_feasible`."""
        fitted = self.spec.scores.calibration
        return fitted is None or self.deployed.reads == "calibrated" or (fitted.keeps_order and self.reads_only_order)

    # What can be proved. Each holds with no constraints, and constraints only take rivals away.

    @property
    def is_always_feasible(self) -> bool:
        return False

    @property
    def always_has_a_loss(self) -> bool:
        """In some spaces an infeasible decision has none."""
        return self.is_always_feasible or self.space.widened is not None

    @property
    def is_optimal_where_feasible(self) -> bool:
        return False

    def costs_at_threshold(self) -> list[tuple[Fraction, Fraction]] | None:
        """If the loss is a sum over labels that it thresholds: what each costs there, when taken and when left out."""
        return None

    def argmax_table(self) -> Floats | None:
        """If it is an argmax over a distribution in each slot, and the loss a sum over slots: (actions, labels)."""
        return None


BASELINES: Registry[type[Baseline]] = Registry("deployed rule")
SHORTCUTS: Registry[Callable[[Head], Mapping[str, Deployed]]] = Registry("list of shortcuts")
