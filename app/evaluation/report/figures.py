"""The report's figures, as inline SVG."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, cast

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon
from matplotlib.ticker import PercentFormatter

from decispec.evaluation.figures import Interval, Promise
from decispec.solver.arrays import Floats, Ints
from decispec.solver.head import Head
from decispec.solver.scores.belief import Distribution

BLUE, ORANGE, GREY, INK = "#1f6fb2", "#d9730d", "#8a94a0", "#1c2733"
NARROW, WIDE = 4.6, 9.0  # inches
PALETTE = [BLUE, ORANGE, "#2e9c6a", "#b8508f", "#c9a400", "#5ab4e0", "#7a5cc7", GREY]
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "decispec",
    "text.parse_math": False,  # a label with two dollar signs is still text
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
}


class Estimate(NamedTuple):
    """One line of a figure."""

    name: str
    mean: float
    interval: Interval


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(STYLE)


def _axes(width: float = NARROW, height: float = 3.6) -> Axes:
    return Figure((width, height), layout="constrained").subplots()


def _svg(axes: Axes) -> str:
    text = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # the browser draws the text, with fonts of its own
        cast(Figure, axes.figure).savefig(
            text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return text.getvalue()[text.getvalue().index("<svg") :]


def _short(name: str) -> str:
    name = "".join(c if c.isprintable() else " " for c in name)
    return name if len(name) <= 28 else name[:27] + "…"


def _listed(names: Sequence[str], width: float) -> tuple[Axes, Ints]:
    """With a line for each name, from the top down."""
    axes, places = _axes(width, 0.8 + 0.34 * len(names)), np.arange(len(names))
    axes.set_yticks(places, [_short(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    return axes, places


def comparison(estimates: Sequence[Estimate], width: float) -> str:
    names, means, intervals = zip(*estimates, strict=True)
    axes, places = _listed(names, width)
    axes.barh(places, means, 0.6, color=[BLUE] + ["#c3cad2"] * (len(names) - 1))
    axes.hlines(places, *np.transpose(intervals), color=INK)
    axes.set_xlabel("realised loss per row")
    return _svg(axes)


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
    axes.set_xlabel(f"{_short(promise.name)}: {promise.text}")
    return _svg(axes)


def savings(estimates: Sequence[Estimate], against: str, width: float) -> str:
    """Of each slice."""
    axes, places = _listed([each.name for each in estimates], width)
    axes.axvline(0, color=GREY, linewidth=1)
    _dots(axes, places, estimates, [each.mean >= 0 for each in estimates])
    axes.set_xlabel(f"saved per row on {_short(against)}")
    return _svg(axes)


def net_benefits(counts: Floats) -> tuple[Floats, Floats, Floats]:
    """The thresholds, and the net benefit at each of acting by the scores, and of acting on every row.

    `counts` is (models, 2, steps): the negative and the positive rows, by probability (Vickers and Elkin, 2006).
    """
    thresholds = np.arange(counts.shape[2]) / counts.shape[2]
    from_there = counts[..., ::-1].cumsum(2)[..., ::-1] / counts[0].sum()
    odds = thresholds / (1 - thresholds)
    return thresholds, from_there[:, 1] - odds * from_there[:, 0], from_there[0, 1, 0] - odds * from_there[0, 0, 0]


def decision_curve(counts: Floats, names: Sequence[str], label: str, cutoffs: Sequence[float]) -> str:
    axes, (thresholds, by_scores, of_all) = _axes(), net_benefits(counts)
    lines = [axes.plot(thresholds, own, color=PALETTE[i % len(PALETTE)])[0] for i, own in enumerate(by_scores)]
    lines += axes.plot(thresholds, of_all, color=GREY, linestyle="--", linewidth=1)
    lines.append(axes.axhline(0, color=INK, linewidth=1))
    for cutoff in cutoffs:
        axes.axvline(cutoff, color=GREY, linestyle=":", linewidth=1)
    top = of_all[0] or 1
    axes.set(
        xlim=(0, 1),
        ylim=(-0.25 * top, 1.08 * top),
        xlabel=f"threshold on the probability of {_short(label)}",
        ylabel="net benefit",
    )
    _legend(axes, lines, [*names, "every row", "no row"])
    return _svg(axes)


def _legend(axes: Axes, handles: Sequence[Artist], names: Sequence[str]) -> None:
    shown = [f" {_short(name)}" for name in names]  # matplotlib hides a name that starts with _
    abreast = max(1, 64 // (max(map(len, shown)) + 6))
    axes.figure.legend(handles, shown, loc="outside lower center", ncols=abreast, handlelength=1, columnspacing=1)


def reliability(bins: Sequence[tuple[float, float, float]], subject: str) -> str:
    axes, (counts, stated, observed) = _axes(), np.transpose(bins)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    axes.plot(stated, observed, color=BLUE, linewidth=1)
    axes.scatter(stated, observed, 12 + 140 * counts / counts.max(), BLUE, clip_on=False, zorder=3)
    axes.set(
        xlim=(0, 1),
        ylim=(0, 1),
        xlabel=f"stated probability of {_short(subject)}",
        ylabel="share that was true (area: cases)",
    )
    return _svg(axes)


def gains(lows: Sequence[float], width: float, values: Sequence[float], rows: Sequence[int]) -> str:
    axes = _axes()
    bars = axes.bar(np.add(lows, width / 2), values, width * 0.85, color=[BLUE if v >= 0 else ORANGE for v in values])
    axes.bar_label(bars, [f"{n:,}" for n in rows], fontsize=8, color="#55606c", padding=2)
    axes.axhline(0, color=GREY, linewidth=1)
    axes.margins(y=0.12)
    axes.set_xlim(min(0.5, *lows), 1)
    axes.set(xlabel="confidence (rows are counted at each bar)", ylabel="loss saved per row")
    return _svg(axes)


def _best_actions(head: Head, q: Floats, inputs: dict[str, Floats]) -> tuple[Floats, Ints]:
    risks = head.action_loss.risks(Distribution(q), inputs)
    return risks, head.action_loss.ties.pick(risks).picks[:, 0]


def _along(head: Head, grid: Floats) -> Floats:
    """The distributions in which the positive one of two labels has these probabilities."""
    return np.column_stack([1 - grid, grid][:: 1 if head.spec.positive_side else -1])


def cutoffs(head: Head, inputs: dict[str, Floats]) -> list[float]:
    """Where the best action changes, as nearly as a figure shows."""
    grid = np.linspace(0, 1, 2001)
    return list(grid[1:][np.diff(_best_actions(head, _along(head, grid), inputs)[1]) != 0])


def _spans(head: Head, name: str, values: Floats) -> tuple[Floats, Floats]:
    """(values, actions), twice: the probabilities from and up to which each action is the best. NaN if it never is."""
    at_0, at_1 = (
        head.action_loss.risks(Distribution(_along(head, np.full(len(values), end))), {name: values})
        for end in (0.0, 1.0)
    )
    extra_at_0, extra_at_1 = (risks[:, :, None] - risks[:, None, :] for risks in (at_0, at_1))  # over each rival
    with np.errstate(all="ignore"):
        crossing = extra_at_0 / (extra_at_0 - extra_at_1)
    lows = np.where(extra_at_0 > 0, np.where(extra_at_1 < 0, crossing, np.inf), 0).max(2)
    highs = np.where(extra_at_1 > 0, np.where(extra_at_0 < 0, crossing, -np.inf), 1).min(2)
    order = np.arange(at_0.shape[1]) * (-1 if head.spec.ties == "last" else 1)
    loses_ties = ((extra_at_0 == 0) & (extra_at_1 == 0) & (order[:, None] > order)).any(2)
    is_ever_best = (lows < highs) & ~loses_ties & np.isfinite(at_0 + at_1).all(1, keepdims=True)
    return np.where(is_ever_best, lows, np.nan), np.where(is_ever_best, highs, np.nan)


def cutoffs_by_input(head: Head, name: str, ends: Interval, mean: float) -> str:
    """For two labels, and costs that read one input."""
    spec, axes, values = head.spec, _axes(), np.linspace(*ends, 601)
    lows, highs = _spans(head, name, values)
    shown = np.flatnonzero(np.isfinite(lows).any(0)).tolist()
    handles = [
        axes.fill_between(values, lows[:, action], highs[:, action], color=_colour(action), alpha=0.6, lw=0.5)
        for action in shown
    ]
    axes.axvline(mean, color=INK, linestyle=":", linewidth=1)
    label = spec.output.labels[spec.positive_side]
    axes.set(xlim=ends, ylim=(0, 1), xlabel=_short(name), ylabel=f"probability of {_short(label)}")
    _legend(axes, handles, [spec.actions[action] for action in shown])
    return _svg(axes)


def _colour(action: int) -> str:
    """The same in every figure."""
    return PALETTE[action % len(PALETTE)]


def regions(head: Head, inputs: dict[str, Floats]) -> str:
    """Where each action is the best, for two or three labels."""
    spec, axes = head.spec, _axes()
    labels, grid = [_short(label) for label in spec.output.labels], np.linspace(0, 1, 501)

    if len(labels) == 2:
        side = spec.positive_side
        risks, picks = _best_actions(head, _along(head, grid), inputs)
        for action in (shown := np.unique(picks)):
            colour = _colour(action)
            axes.plot(grid, risks[:, action], color=colour)
            axes.fill_between(
                grid,
                0,
                1,
                where=picks == action,
                color=colour,
                alpha=0.14,
                lw=0,
                transform=axes.get_xaxis_transform(),
            )
        low, high = min(risks.min(), 0), risks.min(1).max()
        axes.set(
            xlim=(0, 1),
            ylim=(low, high + (high - low or 1)),
            xlabel=f"probability of {labels[side]}",
            ylabel="expected loss",
        )
    else:
        x, y = np.meshgrid(grid, grid)
        q = np.maximum(np.stack([1 - x - y / 2, x - y / 2, y], -1).reshape(-1, 3), 0)
        shown, places = np.unique(_best_actions(head, q, inputs)[1], return_inverse=True)
        colours = ListedColormap(list(map(_colour, shown)))
        image = axes.imshow(
            places.reshape(x.shape),
            colours,
            origin="lower",
            extent=(0, 1, 0, 0.866),
            alpha=0.75,
            interpolation="nearest",
        )
        image.set_clip_path(Polygon([(0, 0), (1, 0), (0.5, 0.866)], transform=axes.transData))
        for label, at in zip(labels, [(0, -0.06), (1, -0.06), (0.5, 0.89)], strict=True):
            axes.text(*at, label, ha="center")
        axes.set_axis_off()
    handles = [Patch(color=_colour(action)) for action in shown]
    _legend(axes, handles, [spec.actions[action] for action in shown])
    return _svg(axes)
