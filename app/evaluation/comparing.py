"""From totals to means with intervals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from decispec.evaluation.figures import Band, Comparison, Interval, Promise
from decispec.evaluation.intervals import Ratios, intervals, ratio_intervals
from decispec.evaluation.measuring import BINS, Evaluator
from decispec.evaluation.metrics import Metric
from decispec.evaluation.totals import Totals
from decispec.solver.arrays import Floats, Ints

_SMALL_SLICE = 100  # rows; with fewer, a slice may well lack the kinds of row that the whole has
_DIGITS = 11  # of a sum whose order depends on the chunks


def columns_of(evaluator: Evaluator, totals: Totals, promises: Sequence[Promise]) -> dict[str, int]:
    """Each named rule's column, and that of the best constant action: one within the limits and rates, if any is."""
    lineup = evaluator.lineup
    columns = {name: column for column, name in enumerate(lineup.names)}
    if lineup.constants:
        constants = np.arange(len(columns), lineup.columns)
        losses, is_out = totals.sums.realised[:, constants].sum(0), totals.sums.infeasible[:, constants].any(0)
        if promises and lineup.columns_with_metrics == lineup.columns:
            rates = _metrics(evaluator.metrics.listed, totals, totals, constants)[0]
            are_met = [all(each.is_met_within(own[i], own[i]) for i, each in enumerate(promises)) for own in rates]
            is_out |= ~np.array(are_met)
        best = int(np.lexsort((losses, is_out))[0])
        columns[f"always {evaluator.spec.actions[best]}"] = len(columns) + best
    return columns


def _reaches(totals: Totals) -> tuple[Floats, Floats]:
    """The low and the high outcome, (2, columns), of the realised loss and of the excess."""
    expected = totals.sums.expected.sum(0) / totals.weights.sum()
    of_excess = totals.excess_extremes.reach(expected - expected[0])
    return np.array(totals.realised_extremes.reach(expected)), np.array(of_excess)


def _intervals(totals: Totals, wider: Totals, columns: Ints) -> list[list[Interval]]:
    """Of each rule's realised loss, and of its excess. `wider` has rows that could as well have been among these."""
    own = np.hstack([reach[:, columns] for reach in _reaches(totals)])
    if wider is not totals:  # but no further than the costs of these rows go
        least, most = totals.realised_extremes.range
        of_realised, of_excess = (reach[:, columns] for reach in _reaches(wider))
        lent = np.hstack([of_realised.clip(least, most), of_excess.clip(least - most, most - least)])
        own = np.array([np.minimum(own[0], lent[0]), np.maximum(own[1], lent[1])])
    sums = totals.sums.realised[:, columns]
    ends = intervals(np.hstack([sums, sums - sums[:, :1]]), totals.weights, own[0], own[1], wider.heaviest_row)
    return [[(low, high) for low, high in half.tolist()] for half in np.split(ends, 2)]


def _steady(sums: Floats) -> Floats:
    """Without the last digits. Counts have none to lose."""
    fractions, exponents = np.frexp(sums)
    scale = 2.0 ** round(_DIGITS / np.log10(2))
    return np.asarray(np.ldexp(np.rint(fractions * scale) / scale, exponents))


def _metrics(metrics: Sequence[Metric], totals: Totals, wider: Totals, columns: Ints) -> tuple[Floats, Floats]:
    """(columns, metrics), and the intervals."""
    sums = Ratios(*np.moveaxis(totals.tables.metrics[columns], -1, 0))
    is_a_share, is_among_fixed = np.array([(m.is_a_share, m.is_among_fixed) for m in metrics], bool).reshape(-1, 2).T
    sums.among[:, is_a_share] = totals.weights.sum()
    sums.among_squared[:, is_a_share] = sums.weight_times_among[:, is_a_share] = totals.squared_weight
    sums = Ratios(*map(_steady, sums))
    values = np.broadcast_to([metric.when_empty for metric in metrics], sums.of.shape).copy()
    np.divide(sums.of, sums.among, out=values, where=sums.among > 0)
    return np.minimum(values, 1), ratio_intervals(
        sums, np.where(is_among_fixed, wider.heaviest[columns], wider.heaviest_row)
    )


def _with_metrics(rule: Comparison, metrics: Sequence[Metric], values: Floats, ends: Floats) -> Comparison:
    rule = replace(rule, metrics={}, metric_intervals={}, type_metrics={}, type_intervals={})
    for metric, value, (low, high) in zip(metrics, values.tolist(), ends.tolist(), strict=True):
        own = rule.metrics if metric.type is None else rule.type_metrics.setdefault(metric.type, {})
        ranges = rule.metric_intervals if metric.type is None else rule.type_intervals.setdefault(metric.type, {})
        own[metric.name], ranges[metric.name] = value, (low, high)
    return rule


def _wider(totals: Totals, whole: Totals) -> Totals:
    return whole if totals.effective_rows < _SMALL_SLICE else totals


def losses_of(totals: Totals, whole: Totals, columns: Mapping[str, int], has_expected: bool) -> list[Comparison]:
    """Without their metrics."""
    places, wider = np.array([*columns.values()]), _wider(totals, whole)
    realised, expected, infeasible = (sums[:, places].sum(0) / totals.weights.sum() for sums in totals.sums)
    of_realised, of_excess = _intervals(totals, wider, places)
    return [
        Comparison(
            name,
            float(realised[i]),
            of_realised[i],
            float(expected[i]) if has_expected else None,
            float(realised[i] - realised[0]),
            of_excess[i],
            min(float(infeasible[i]), 1.0),
        )
        for i, name in enumerate(columns)
    ]


def comparisons_of(evaluator: Evaluator, totals: Totals, whole: Totals, columns: Mapping[str, int]) -> list[Comparison]:
    rules = losses_of(totals, whole, columns, evaluator.head.has_probabilities)
    if metrics := evaluator.metrics.listed:
        places, wider = np.array([*columns.values()]), _wider(totals, whole)
        measured = _metrics(metrics, totals, wider, places[places < evaluator.lineup.columns_with_metrics])
        for i, (values, ends) in enumerate(zip(*measured, strict=True)):
            rules[i] = _with_metrics(rules[i], metrics, values, ends)
    return rules


def bands_of(totals: Totals) -> list[Band]:
    bands = enumerate(totals.bands.T.tolist())
    return [Band(i / BINS, (i + 1) / BINS, int(rows), gain / weight) for i, (rows, weight, gain) in bands if rows]
