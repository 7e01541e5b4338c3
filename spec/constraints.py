"""Constraints on an output, each with its plain definition."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Literal, Protocol

from pydantic import Field

from decispec.spec.errors import Fault, KeyPath
from decispec.spec.fields import ByName, Label, Many, Mentions, Number, Pair, SomeMentions, Whole
from decispec.spec.kinds import Kind, OneOf
from decispec.spec.pattern import compile_pattern
from decispec.spec.references import Faults, needs_one_of, repeats

Mentioned = Iterator[tuple[KeyPath, str]]


@dataclass(frozen=True)
class Occurrences:
    """The labels in one decision."""

    declared: Sequence[str]
    labels: Sequence[str]
    heads: Sequence[int] = ()


class Constrained(Protocol):
    """What a constraint asks of the output that it is put on."""

    @property
    def is_ordered(self) -> bool: ...

    @property
    def has_heads(self) -> bool: ...


def exact(number: float) -> Fraction:
    """The decimal that the user wrote, not the nearest binary fraction."""
    return Fraction(repr(number))


def _within(value: Fraction | int, low: float | None, high: float | None) -> bool:
    return (low is None or value >= exact(low)) and (high is None or value <= exact(high))


def _listed(key: str, labels: Sequence[str] | None) -> Mentioned:
    for i, label in enumerate(labels or ()):
        yield (key, i), label


class Constraint(Kind):
    """A condition on the labels that occur in a decision."""

    name: Label | None = None
    """Used in messages."""

    @abstractmethod
    def holds(self, seen: Occurrences) -> bool:
        """The plain definition."""

    @abstractmethod
    def mentions(self) -> Mentioned:
        """Every label that the constraint names, with its key path."""

    @abstractmethod
    def faults(self, at: KeyPath, output: Constrained) -> Faults:
        """What is wrong with it, apart from unknown labels."""

    @property
    def needs_labels(self) -> bool:
        return any(True for _ in self.mentions())

    def title(self, index: int) -> str:
        """What messages call it."""
        return self.name or f"constraints[{index}]"


class Count(Constraint):
    """The occurrences are in range: in all, for each label, or under each word."""

    kind: Literal["count"] = "count"
    of: SomeMentions | None = None
    min: Whole | None = None
    max: Whole | None = None
    per: Literal["label", "head"] | None = None

    def holds(self, seen: Occurrences) -> bool:
        counted = [self.of is None or label in self.of for label in seen.labels]
        if self.per == "label":
            times = Counter(seen.labels)
            counts = [times[label] for label in self.of or seen.declared]
        elif self.per == "head":
            under = Counter(head for head, counts in zip(seen.heads, counted, strict=True) if counts)
            counts = [under[word] for word in range(1, len(seen.heads) + 1)]
        else:
            counts = [sum(counted)]
        return all(_within(count, self.min, self.max) for count in counts)

    def mentions(self) -> Mentioned:
        return _listed("of", self.of)

    @property
    def needs_labels(self) -> bool:
        return self.of is not None or self.per == "label"

    def faults(self, at: KeyPath, output: Constrained) -> Faults:
        yield from repeats((*at, "of"), self.of or ())
        yield from needs_one_of(at, self, "min", "max")
        if self.per == "head" and not output.has_heads:
            yield Fault((*at, "per"), "only a tree has heads", "use `per: label`, or remove it")


class Implies(Constraint):
    """If the one label occurs, all of the others do."""

    kind: Literal["implies"] = "implies"
    if_: Annotated[Label, Field(alias="if")]
    then: SomeMentions

    def holds(self, seen: Occurrences) -> bool:
        return self.if_ not in seen.labels or set(self.then) <= set(seen.labels)

    def mentions(self) -> Mentioned:
        yield ("if",), self.if_
        yield from _listed("then", self.then)

    def faults(self, at: KeyPath, output: Constrained) -> Faults:
        yield from ()


class Excludes(Constraint):
    """At most one of these labels occurs."""

    kind: Literal["excludes"] = "excludes"
    of: SomeMentions

    def holds(self, seen: Occurrences) -> bool:
        return len(set(self.of) & set(seen.labels)) <= 1

    def mentions(self) -> Mentioned:
        return _listed("of", self.of)

    def faults(self, at: KeyPath, output: Constrained) -> Faults:
        return repeats((*at, "of"), self.of)


class AnyOf(Constraint):
    """One of `present` occurs, or one of `absent` does not."""

    kind: Literal["any_of"] = "any_of"
    present: Mentions = ()
    absent: Mentions = ()

    def holds(self, seen: Occurrences) -> bool:
        return bool(set(self.present) & set(seen.labels) or set(self.absent) - set(seen.labels))

    def mentions(self) -> Mentioned:
        yield from _listed("present", self.present)
        yield from _listed("absent", self.absent)

    def faults(self, at: KeyPath, output: Constrained) -> Faults:
        return needs_one_of(at, self, "present", "absent")


class Linear(Constraint):
    """The weighted occurrences are in range. Decimals are exact."""

    kind: Literal["linear"] = "linear"
    terms: Annotated[ByName[Number], Field(min_length=1)]
    min: Number | None = None
    max: Number | None = None

    def holds(self, seen: Occurrences) -> bool:
        return _within(sum(exact(self.terms.get(label, 0)) for label in seen.labels), self.min, self.max)

    def mentions(self) -> Mentioned:
        for label in self.terms:
            yield ("terms", label), label

    def faults(self, at: KeyPath, output: Constrained) -> Faults:
        return needs_one_of(at, self, "min", "max")


class OrderConstraint(Constraint):
    """A condition on the order in which labels occur."""

    def faults(self, at: KeyPath, output: Constrained) -> Faults:
        if not output.is_ordered:
            yield Fault((*at, "kind"), f"`{self.kind}` is for sequences", "remove the constraint")


class Transitions(OrderConstraint):
    """Which labels may follow one another, open a sequence, and close it."""

    kind: Literal["transitions"] = "transitions"
    forbid: Many[Pair[Label]] | None = None
    allow: Many[Pair[Label]] | None = None
    start: SomeMentions | None = None
    end: SomeMentions | None = None

    def holds(self, seen: Occurrences) -> bool:
        steps = set(pairwise(seen.labels))
        return (
            steps.isdisjoint(self.forbid or ())
            and (self.allow is None or steps <= set(self.allow))
            and (self.start is None or seen.labels[0] in self.start)
            and (self.end is None or seen.labels[-1] in self.end)
        )

    def mentions(self) -> Mentioned:
        for key, pairs in (("forbid", self.forbid), ("allow", self.allow)):
            for i, pair in enumerate(pairs or ()):
                yield from (((key, i), label) for label in pair)
        yield from _listed("start", self.start)
        yield from _listed("end", self.end)

    def faults(self, at: KeyPath, output: Constrained) -> Faults:
        if self.allow is None:  # an empty `allow` does restrict: it allows no step
            yield from needs_one_of(at, self, "forbid", "allow", "start", "end")
        yield from super().faults(at, output)
        if self.forbid is not None and self.allow is not None:
            yield Fault(at, "`forbid` and `allow` are both given", "keep one of them")


class Pattern(OrderConstraint):
    """The whole sequence matches a regular expression over labels."""

    kind: Literal["pattern"] = "pattern"
    regex: Label

    def holds(self, seen: Occurrences) -> bool:
        return compile_pattern(self.regex).matches(seen.labels)

    def mentions(self) -> Mentioned:
        if not self._syntax_error:
            yield from ((("regex",), label) for label in compile_pattern(self.regex).reads if label)

    def faults(self, at: KeyPath, output: Constrained) -> Faults:
        if error := self._syntax_error:
            yield Fault((*at, "regex"), error, "write labels apart, with ( ) | * + ? and .")
        yield from super().faults(at, output)

    @property
    def _syntax_error(self) -> str | None:
        try:
            compile_pattern(self.regex)
        except ValueError as error:
            return str(error)
        return None


CONSTRAINTS = OneOf(Count, Implies, Excludes, AnyOf, Linear, Transitions, Pattern)
Constraints = Many[Annotated[Constraint, CONSTRAINTS]]
