"""The spans that tags stand for, and their probabilities."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask, Shape
from decispec.solver.kernels.records import Found, Posterior, Roles, by_type
from decispec.spec.outputs.schemes import joins, span_types, split_tag


def roles_of(tags: Sequence[str]) -> Roles:
    names = {name: i for i, name in enumerate(span_types(tags))}
    types = np.array([-1 if tag == "O" else names[split_tag(tag)[1]] for tag in tags])
    is_join = np.array([[joins(before, after) for after in tags] for before in tags])
    befores, afters = np.array(np.nonzero(is_join), np.uint32)
    order, join_starts = by_type(types[befores], len(names))
    return Roles(types, is_join, befores[order], afters[order], join_starts, *by_type(types, len(names)))


def _boundaries(picks: Ints, roles: Roles) -> Mask:
    """(rows, positions + 1): where no span runs on, from before the first position to after the last."""
    is_boundary = np.ones((len(picks), picks.shape[1] + 1), bool)
    is_boundary[:, 1:-1] = ~roles.joins.take(picks[:, :-1] * len(roles.types) + picks[:, 1:])
    return is_boundary


def found_in(picks: Ints, roles: Roles) -> Found:
    """The tags need not obey their scheme: a stray `I-X` opens a span."""
    types, is_boundary = roles.types.take(picks), _boundaries(picks, roles)
    firsts, lasts = (np.flatnonzero((types >= 0) & side) for side in (is_boundary[:, :-1], is_boundary[:, 1:]))
    rows, starts = np.divmod(firsts, max(picks.shape[1], 1))
    return Found(rows, starts, types.take(firsts), starts + lasts - firsts + 1)


@dataclass(frozen=True)
class SpanChances:
    """The probability of every span of some rows. None is worked out until it is asked for."""

    posterior: Posterior
    roles: Roles

    @staticmethod
    def certain(picks: Ints, roles: Roles) -> SpanChances:
        is_boundary, tags = _boundaries(picks, roles)[..., None], np.arange(len(roles.types))
        opens = (picks[..., None] == tags) & is_boundary[:, :-1]
        stays = (np.roll(picks, -1, 1)[..., None] == roles.afters) & ~is_boundary[:, 1:]
        closes = np.repeat(is_boundary[:, 1:], len(tags), 2)
        return SpanChances(Posterior(*(np.ascontiguousarray(each, float) for each in (opens, stays, closes))), roles)

    def __len__(self) -> int:
        return len(self.posterior.opens)

    @property
    def shape(self) -> Shape:
        return self.posterior.opens.shape[1], self.posterior.opens.shape[2]

    def take(self, rows: Ints) -> SpanChances:
        return SpanChances(Posterior(*(each[rows] for each in self.posterior)), self.roles)

    @cached_property
    def counts(self) -> Floats:
        """(rows, types): how many spans are expected."""
        from decispec.solver.kernels.tag_spans import expected_counts

        return expected_counts(self.posterior.opens, self.roles)

    def of(self, found: Found) -> Floats:
        from decispec.solver.kernels.tag_spans import chances_of

        return chances_of(self.posterior, self.roles, found)

    def above(self, least: Floats) -> tuple[Found, Floats]:
        """The spans that are likelier than their type's `least`, and their probabilities."""
        from decispec.solver.kernels.tag_spans import spans_above

        fields, chances = spans_above(self.posterior, self.roles, least)
        return Found(*np.ascontiguousarray(fields.T)), chances
