"""Which columns of a table are the scores, and which is the truth."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from decispec.io.drafting import names
from decispec.io.drafting.sample import Column, as_bit
from decispec.solver.arrays import Floats

_SUM_TOLERANCE = 0.02
_LARGEST_LOGIT = 30  # a column that goes beyond it and is never negative looks like an amount


def score_columns(columns: Sequence[Column], truths: Sequence[Column]) -> list[Column]:
    """Of columns of numbers, some of which have fractions. `truths` are other columns that may be the truth."""
    if distribution := _summing_to_one(columns):
        return distribution
    reals = [column for column in columns if column.has_fractions]
    groups = [group for group in _alike(reals, columns) if len(group) > 1]
    for group in groups:
        cuts = [template.labels(_names(group)) for template in names.templates(_names(group))]
        if any(holds_labels(truth, labels) and not truth.is_flag for truth in truths for labels in cuts):
            return group

    reals = [column for column in reals if names.is_score(column.name)] or reals
    if any(column.is_share for column in reals):
        reals = [column for column in reals if column.size <= _LARGEST_LOGIT or np.nanmin(column.floats) < 0]
    group = _alike(reals, columns)[0]
    is_binary = any(names.truth_rank(truth.name) and (truth.is_flag or len(truth.values) == 2) for truth in truths)
    is_pair = len(group) == 2 and names.family(group[0].name) and not all(column.is_share for column in group)
    has_marks = marks_template(columns, group, names.templates(_names(group))[0].labels(_names(group)))
    if len(group) > 1 and (not is_binary or is_pair or has_marks):
        return group
    if shares := [column for column in reals if column.is_share]:
        # An interest rate is a share too, but says less of the truth.
        pairs = [truth for truth in truths if len(truth.values) == 2]
        return [max(shares, key=lambda column: max((_closeness(truth, column) for truth in pairs), default=0))]
    return [min(reals, key=lambda column: column.size)]


def whole_score(columns: Sequence[Column]) -> Column | None:
    """A score in points, such as 0 to 999, where the only fractions are those of amounts."""
    reals = [column for column in columns if column.has_fractions]
    if any(names.is_score(column.name) or column.size <= _LARGEST_LOGIT for column in reals):
        return None
    named = [column for column in columns if "score" in names.words(column.name) and len(column.values) > 2]
    return named[0] if len(named) == 1 else None


def _closeness(truth: Column, score: Column) -> float:
    """The share of the score's variance that the classes explain."""
    _, classes = np.unique(truth.cells, return_inverse=True)
    values = np.nan_to_num(score.floats, nan=0, posinf=0, neginf=0).clip(-1e9, 1e9)
    means = np.bincount(classes, values) / np.bincount(classes)
    return float(means[classes].var() / (values.var() or 1))


def _names(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]


def _families(columns: Sequence[Column]) -> dict[str, list[Column]]:
    families: dict[str, list[Column]] = {}
    for column in columns:
        families.setdefault(names.family(column.name), []).append(column)
    return families


def _alike(reals: Sequence[Column], columns: Sequence[Column]) -> list[list[Column]]:
    """Groups of columns whose names are alike: the largest first, then those with the smaller numbers."""
    families = _families(reals)

    def size(group: Sequence[Column]) -> float:
        return max(column.size for column in group)

    def members(family: str) -> list[Column]:
        if family:  # a column that is all 0 in the sample still belongs
            return [each for each in columns if names.family(each.name) == family]
        if len(families[""]) == 1:
            return families[""]
        # `sea_lion` belongs with `cat` and `dog` if its numbers are like theirs.
        lone = [group[0] for group in families.values() if len(group) == 1 and size(group) <= 2 * size(families[""])]
        return [each for each in reals if each in lone or each in families[""]]

    return [members(key) for key in sorted(families, key=lambda key: (-len(families[key]), size(families[key])))]


def _summing_to_one(columns: Sequence[Column]) -> list[Column]:
    """The most columns that are a distribution: a family of names, or else neighbours among the shares."""
    shares = [column for column in columns if column.is_share]

    def gaps(group: Sequence[Column]) -> Floats:
        """(rows,): how far each complete row's sum is from 1."""
        sums = np.sum([column.floats for column in group], 0)
        return np.asarray(np.abs(sums[~np.isnan(sums)] - 1))

    def fits(group: Sequence[Column]) -> bool:
        if len(group) < 2 or not any(column.has_fractions for column in group):
            return False
        return bool(len(gap := gaps(group)) and (gap <= _SUM_TOLERANCE).mean() >= 0.9)

    families = [group for family, group in _families(shares).items() if family and fits(group)]
    # A column of 0 and 1 is a flag, however seldom it is set. One that is always 0 may be a rare class.
    in_line = [
        column for column in shares if column.has_fractions or not (column.size or names.truth_rank(column.name))
    ]
    run = next((group for group in _runs(in_line) if fits(group)), [])
    family = max(families, key=len, default=[])
    if family and (len(family) >= len(run) or (set(family) < set(run) and gaps(family).mean() <= gaps(run).mean())):
        return family
    return run or (shares if fits(shares) else [])


def _runs(columns: Sequence[Column]) -> list[list[Column]]:
    """The runs of neighbours whose means add up to about 1, the longest first."""
    totals = np.cumsum([0, *(np.nanmean(column.floats) for column in columns)])
    starts, ends = np.searchsorted(totals, totals + 0.9), np.searchsorted(totals, totals + 1.1)
    spans = [(first, last) for first in range(len(columns)) for last in range(starts[first], ends[first])]
    spans.sort(key=lambda span: span[0] - span[1])
    return [list(columns[first:last]) for first, last in spans[:200]]


def marks_template(columns: Sequence[Column], scores: Sequence[Column], labels: Sequence[str]) -> names.Template | None:
    """That of a column of 0 and 1 for each label, which would be the truth."""
    flags = {
        each.name for each in columns if each not in scores and each.is_flag and not names.is_prediction(each.name)
    }
    found = [names.Template(*name.rsplit(labels[0], 1)) for name in sorted(flags) if labels[0] in name]
    return next((each for each in found if all(each.prefix + label + each.suffix in flags for label in labels)), None)


def holds_labels(column: Column, labels: Sequence[str]) -> bool:
    return bool(column.values) and set(map(as_bit, column.values)) <= set(map(as_bit, labels))


def likeliest_truths(candidates: Sequence[Column], scores: Sequence[Column]) -> list[Column]:
    """The candidates that their names make the likeliest, the one that goes most closely with the scores first."""
    scored = {word for column in scores for word in names.words(column.name)}

    def rank(column: Column) -> tuple[bool, int]:
        """The scores may name their target, as `fraud_score` and `P (Species=setosa)` do."""
        is_named = bool(scored & (set(names.words(column.name)) - {"is"}))
        return names.truth_rank(column.name) > 1 or is_named, names.truth_rank(column.name)

    best = max(map(rank, candidates), default=None)
    likeliest = [column for column in reversed(candidates) if rank(column) == best]
    return sorted(likeliest, key=lambda column: _closeness(column, scores[0]), reverse=True)
