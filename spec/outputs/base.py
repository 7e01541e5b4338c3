"""What every kind of output tells the rest of the language."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from decispec.spec.constraints import Constraint, Occurrences
from decispec.spec.errors import Fault
from decispec.spec.forbid import Forbid
from decispec.spec.kinds import Kind
from decispec.spec.references import Faults, repeats, unknown
from decispec.spec.supply import Supply

Decision = Any  # in the form of `Result.outputs`, which differs by kind


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What goes with a form of output. Every default refuses: a key is accepted only where a trait asks for it."""

    supplies: tuple[Supply, ...]  # the probabilities that describe it, the usual kind first
    losses: tuple[str, ...]  # the kinds of loss that are defined on it
    deployable: tuple[str, ...]  # the kinds of deployed rule that decide it
    is_single: bool = False  # a decision is one action, not a structure
    has_one_true_label: bool = False  # else the truth has the form of a decision
    has_classes: bool = False  # each column scores a class, which a prior or a calibration can name
    has_actions: bool = False  # its actions are declared apart from its labels, with costs and limits of their own
    is_ordered: bool = False  # its labels follow one another
    has_heads: bool = False  # its parts hang from words
    has_lengths: bool = False  # rows may come padded, with their lengths
    token_keys: tuple[str, ...] = ()  # what may come with its rows from a tokeniser
    order_suffices: bool = False  # its likeliest decision can be read off an order of the labels


class Output(Kind):
    """A kind of output."""

    if TYPE_CHECKING:  # each is a field of some kinds and a property of others

        @property
        def labels(self) -> Sequence[str]:
            """What can be true."""

        @property
        def constraints(self) -> Sequence[Any]: ...

    @property
    @abstractmethod
    def traits(self) -> Traits: ...

    @property
    def side_constraints(self) -> Sequence[Constraint]:
        """Those on the labels that occur in a decision, which are the same for every row."""
        return self.constraints

    @property
    def forbids(self) -> Sequence[Forbid]:
        """The constraints that depend on a row's inputs."""
        return ()

    @property
    def rate_kinds(self) -> Sequence[str]:
        """What a guarantee's rates may be `of`."""
        return ()

    # Its names.

    @property
    def form(self) -> str:
        """Which space it is decided in. One kind may have several forms."""
        return self.kind

    @property
    def form_name(self) -> str:
        """What messages call the output, after "a"."""
        return self.form.replace("_", " ")

    @property
    def noun(self) -> str:
        """What messages call one decision."""
        return self.form_name

    @property
    def names(self) -> Sequence[str]:
        """What `Result.indices` index."""
        return self.labels

    @property
    def decidable(self) -> Sequence[str]:
        """What a single decision, or a part of one, may be."""
        return self.names

    @property
    def countable(self) -> Sequence[str]:
        """The labels that constraints may mention."""
        return self.labels

    @property
    def true_labels(self) -> Sequence[str]:
        """What the truth names, and what it has a column of marks for."""
        return self.labels

    @property
    def costed_labels(self) -> Sequence[str]:
        """Those that `hamming` may give costs of their own."""
        return ()

    def scored(self, are_values: bool) -> Sequence[str]:
        """What the last axis of the scores stands for. Utilities and costs are values; other scores are not."""
        return self.labels

    def tabled(self, scored: Sequence[str]) -> Sequence[str]:
        """What the score columns of a table stand for, given what the last axis of the scores does."""
        return scored

    # Its plain definitions. They are slow and simple on purpose: the solvers are tested against them.

    @abstractmethod
    def malformations(self, decision: Decision, width: int) -> list[str]:
        """The names of what the decision breaks, side constraints apart. `width` is a matching's number of columns."""

    @abstractmethod
    def occurrences(self, decision: Decision) -> Occurrences: ...

    @abstractmethod
    def parts(self, decision: Decision) -> set[Hashable]:
        """Two decisions are the same if they have the same parts."""

    def true_parts(self, truth: Decision) -> set[Hashable]:
        return self.parts(truth)

    def label_of(self, part: Any) -> str:
        """Where each label has its own costs."""
        return str(part)

    def distance(self, decision: Decision, truth: Decision, width: int) -> float:
        """The Hamming distance."""
        return len(self.parts(decision) ^ self.true_parts(truth))

    def violations(self, decision: Decision, width: int = 0) -> list[str]:
        """The names of whatever the decision breaks."""
        broken = self.malformations(decision, width)
        for i, constraint in enumerate(self.side_constraints):
            if not constraint.holds(self.occurrences(decision)):
                broken.append(constraint.title(i))
        return broken

    # Its faults.

    def faults(self) -> Faults:
        return repeats(("output", "labels"), self.labels)

    @property
    def has_known_names(self) -> bool:
        """Whether other sections can be held against its names, whatever its own faults."""
        return True

    def loss_faults(self, loss: str) -> Faults:
        """Why a kind of loss that it lists does not fit this very output."""
        yield from ()

    def structure_fault(self) -> Fault:
        """What to say if no decision is feasible even without side constraints."""
        return Fault(("output",), f"no {self.form} over these names exists", "change the names", {"conflict": []})

    @property
    def setting(self) -> str:
        """Words for a key that restricts the decisions beside the constraints, such as "the scheme iob2"."""
        return ""

    @property
    def label_keys(self) -> str:
        """The keys that declare its labels."""
        return "`labels`"

    def constraint_faults(self) -> Faults:
        known = dict.fromkeys(self.countable)
        for i, constraint in enumerate(self.side_constraints):
            at = ("output", "constraints", i)
            if constraint.needs_labels and not known:
                yield Fault(at, f"this {self.form} has no labels to constrain", f"declare its {self.label_keys}")
                continue
            for keys, label in dict.fromkeys(constraint.mentions()):
                yield from unknown((*at, *keys), label, known)
            yield from constraint.faults(at, self.traits)

    def _unmet(self, key: str, value: object) -> Fault:
        message = f"no {self.form} over these names obeys `{key}: {value}`"
        return Fault(("output", key), message, f"change `{key}` or the names", {"conflict": [key]})
