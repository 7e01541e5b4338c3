"""What a deployed rule or a shortcut answers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from decispec.solver.arrays import Floats, Ints
from decispec.solver.head import Head
from decispec.solver.rows import Block
from decispec.spec.kinds import Registry
from decispec.spec.sections.deployed import Deployed


class Baseline(ABC):
    """One kind of deployed rule on one class of space. By default nothing is proved of it."""

    decides_each_slot_alone = False  # so that scores can force any decision out of it
    compares_sums = False  # so that rounding may decide a tie, and another way in other code

    def __init__(self, head: Head, deployed: Deployed) -> None:
        self.head, self.deployed = head, deployed
        self.spec, self.space = head.spec, head.space

    def decide(self, block: Block) -> Ints:
        """(rows, slots): picks, which need not be feasible. It sees the model's scores, before any prior."""
        return self.picks(self.head.transforms.before_prior(block.values).merits())

    @abstractmethod
    def picks(self, merits: Floats) -> Ints: ...

    @property
    def threshold(self) -> float:
        """The probability from which a part that stands alone is taken."""
        return 0.5

    # What can be proved. Each holds with no constraints, and constraints only take rivals away.

    @property
    def is_always_feasible(self) -> bool:
        return False

    @property
    def is_optimal_where_feasible(self) -> bool:
        return False

    def costs_at_threshold(self) -> tuple[Floats, Floats] | None:
        """If the loss is a sum over labels that it thresholds: what each costs there, when taken and when left out."""
        return None

    def argmax_table(self) -> Floats | None:
        """If it is an argmax over a distribution in each slot, and the loss a sum over slots: (actions, labels)."""
        return None


BASELINES: Registry[type[Baseline]] = Registry("deployed rule")
SHORTCUTS: Registry[Callable[[Head], Mapping[str, Deployed]]] = Registry("list of shortcuts")
