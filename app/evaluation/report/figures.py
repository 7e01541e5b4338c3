"""The report's figures of what happened on the rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from decispec.evaluation.figures import Interval, Promise
from decispec.evaluation.report.canvas import (
    BLUE,
    GREY,
    INK,
    NARROW,
    ORANGE,
    PALETTE,
    add_legend,
    as_svg,
    new_axes,
    shortened,
)
from decispec.solver.arrays import Floats, Ints


class Estimate(NamedTuple):
    """One line of a figure."""

    name: str
    mean: float
    interval: Interval


def _listed(names: Sequence[str], width: float) -> tuple[Axes, Ints]:
    """With a line for each name, from the top down."""
    axes, places = new_axes(width, 0.8 + 0.34 * len(names)), np.arange(len(names))
    axes.set_yticks(places, [shortened(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    return axes, places


def comparison(estimates: Sequence[Estimate], width: float) -> str:
    names, means, intervals = zip(*estimates, strict=True)
    axes, places = _listed(names, width)
    axes.barh(places, means, 0.6, color=[BLUE] + ["#c3cad2"] * (len(names) - 1))
    axes.hlines(places, *np.transpose(intervals), color=INK)
    axes.set_xlabel("realised loss per row")
    return as_svg(axes)


def _dots(axes: Axes, places: Ints, estimates: Sequence[Estimate], are_good: Sequence[bool]) -> None:
    _, means, intervals = zip(*estimates, strict=True)
    colours = [BLUE if is_good else ORANGE for is_good in are_good]
    lows, highs = np.transpose(intervals)
    axes.hlines(places, lows, highs, colours)
    axes.scatter(means, places, 36, colours, zorder=3)


def rate(promise: Promise, estimates: Sequence[Estimate]) -> str:
    """Each rule's rate, against a shaded side that misses the limit."""
    axes, places = _listed([each.name for each in estimates], NARROW)
    _dots(axes, places, estimates, [promise.is_met_within(each.mean, each.mean) for each in estimates])
    limits = [(limit, end) for limit, end in ((promise.min, -1), (promise.max, 2)) if limit is not None]
    for limit, _ in limits:
        axes.axvline(limit, color=INK, linestyle="--", linewidth=1)
    low, high = axes.get_xlim()
    for limit, end in limits:
        axes.axvspan(limit, end, color=ORANGE, alpha=0.1, lw=0)
    axes.set_xlim(low, high)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.locator_params("x", nbins=5)
    axes.set_xlabel(f"{shortened(promise.name)}: {promise.text}")
    return as_svg(axes)


def savings(estimates: Sequence[Estimate], against: str, width: float) -> str:
    """Of each slice."""
    axes, places = _listed([each.name for each in estimates], width)
    axes.axvline(0, color=GREY, linewidth=1)
    _dots(axes, places, estimates, [each.mean >= 0 for each in estimates])
    axes.set_xlabel(f"saved per row on {shortened(against)}")
    return as_svg(axes)


def net_benefits(counts: Floats) -> tuple[Floats, Floats, Floats]:
    """The thresholds, and the net benefit at each of acting by the scores, and of acting on every row.

    `counts` is (models, 2, steps): the negative and the positive rows, by probability (Vickers and Elkin, 2006).
    """
    thresholds = np.arange(counts.shape[2]) / counts.shape[2]
    from_there = counts[..., ::-1].cumsum(2)[..., ::-1] / counts[0].sum()
    odds = thresholds / (1 - thresholds)
    return thresholds, from_there[:, 1] - odds * from_there[:, 0], from_there[0, 1, 0] - odds * from_there[0, 0, 0]


def decision_curve(counts: Floats, names: Sequence[str], label: str, cutoffs: Sequence[float]) -> str:
    axes, (thresholds, by_scores, of_all) = new_axes(), net_benefits(counts)
    lines = [axes.plot(thresholds, own, color=PALETTE[i % len(PALETTE)])[0] for i, own in enumerate(by_scores)]
    lines += axes.plot(thresholds, of_all, color=GREY, linestyle="--", linewidth=1)
    lines.append(axes.axhline(0, color=INK, linewidth=1))
    for cutoff in cutoffs:
        axes.axvline(cutoff, color=GREY, linestyle=":", linewidth=1)
    top = of_all[0] or 1
    axes.set(
        xlim=(0, 1),
        ylim=(-0.25 * top, 1.08 * top),
        xlabel=f"threshold on the probability of {shortened(label)}",
        ylabel="net benefit",
    )
    add_legend(axes, lines, [*names, "every row", "no row"])
    return as_svg(axes)


def reliability(bins: Sequence[tuple[float, float, float]], subject: str) -> str:
    axes, (counts, stated, observed) = new_axes(), np.transpose(bins)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    axes.plot(stated, observed, color=BLUE, linewidth=1)
    axes.scatter(stated, observed, 12 + 140 * counts / counts.max(), BLUE, clip_on=False, zorder=3)
    axes.set(
        xlim=(0, 1),
        ylim=(0, 1),
        xlabel=f"stated probability of {shortened(subject)}",
        ylabel="share that was true (area: cases)",
    )
    return as_svg(axes)


def gains(lows: Sequence[float], width: float, values: Sequence[float], rows: Sequence[int]) -> str:
    axes = new_axes()
    bars = axes.bar(np.add(lows, width / 2), values, width * 0.85, color=[BLUE if v >= 0 else ORANGE for v in values])
    axes.bar_label(bars, [f"{n:,}" for n in rows], fontsize=8, color="#55606c", padding=2)
    axes.axhline(0, color=GREY, linewidth=1)
    axes.margins(y=0.12)
    axes.set_xlim(min(0.5, *lows), 1)
    axes.set(xlabel="confidence (rows are counted at each bar)", ylabel="loss saved per row")
    return as_svg(axes)
