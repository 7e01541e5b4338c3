"""Constraints on an output, each with its plain definition."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field

from decispec.spec.errors import KeyPath
from decispec.spec.fields import ByName, Label, Mentions, Model, Number, SomeMentions, Whole
from decispec.spec.pattern import compile_pattern


@dataclass(frozen=True)
class Occurrences:
    """The labels in one decision."""

    declared: Sequence[str]
    labels: Sequence[str]
    heads: Sequence[int] = ()


def exact(number: float) -> Fraction:
    """The decimal that the user wrote, not the nearest binary fraction."""
    return Fraction(repr(number))


def _within(value: Fraction | int, low: float | None, high: float | None) -> bool:
    return (low is None or value >= exact(low)) and (high is None or value <= exact(high))


class _Constraint(Model):
    name: Label | None = None
    """Used in messages."""

    def mentions(self) -> Iterator[tuple[KeyPath, str]]:
        """Every label that the constraint names, with its key path."""
        for key, info in type(self).model_fields.items():
            value = getattr(self, key)
            if key == "if_":
                yield ("if",), value
            elif isinstance(value, dict):
                yield from (((key, label), label) for label in value)
            elif isinstance(value, tuple):
                for i, item in enumerate(value):
                    for label in item if isinstance(item, tuple) else (item,):
                        yield (info.alias or key, i), label


class Count(_Constraint):
    """The occurrences are in range: in all, for each label, or under each word."""

    kind: Literal["count"]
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


class Implies(_Constraint):
    """If the one label occurs, all of the others do."""

    kind: Literal["implies"]
    if_: Label = Field(alias="if")
    then: SomeMentions

    def holds(self, seen: Occurrences) -> bool:
        return self.if_ not in seen.labels or set(self.then) <= set(seen.labels)


class Excludes(_Constraint):
    """At most one of these labels occurs."""

    kind: Literal["excludes"]
    of: SomeMentions

    def holds(self, seen: Occurrences) -> bool:
        return len(set(self.of) & set(seen.labels)) <= 1


class AnyOf(_Constraint):
    """One of `present` occurs, or one of `absent` does not."""

    kind: Literal["any_of"]
    present: Mentions = ()
    absent: Mentions = ()

    def holds(self, seen: Occurrences) -> bool:
        return bool(set(self.present) & set(seen.labels) or set(self.absent) - set(seen.labels))


class Linear(_Constraint):
    """The weighted occurrences are in range. Decimals are exact."""

    kind: Literal["linear"]
    terms: Annotated[ByName[Number], Field(min_length=1)]
    min: Number | None = None
    max: Number | None = None

    def holds(self, seen: Occurrences) -> bool:
        return _within(sum(exact(self.terms.get(label, 0)) for label in seen.labels), self.min, self.max)


class Transitions(_Constraint):
    """Which labels may follow one another, open a sequence, and close it."""

    kind: Literal["transitions"]
    forbid: tuple[tuple[Label, Label], ...] | None = None
    allow: tuple[tuple[Label, Label], ...] | None = None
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


class Pattern(_Constraint):
    """The whole sequence matches a regular expression over labels."""

    kind: Literal["pattern"]
    regex: Label

    def holds(self, seen: Occurrences) -> bool:
        return compile_pattern(self.regex).matches(seen.labels)


Constraint = Annotated[Count | Implies | Excludes | AnyOf | Linear | Transitions | Pattern, Field(discriminator="kind")]


def title(constraint: Constraint, index: int) -> str:
    """What messages call a constraint."""
    return constraint.name or f"constraints[{index}]"
