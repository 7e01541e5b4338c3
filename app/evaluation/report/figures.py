"""The report's figures, as inline SVG."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon

from decispec.solver.arrays import Floats, Ints
from decispec.solver.head import Head
from decispec.solver.scores.belief import Distribution

BLUE, ORANGE, GREY = "#1f6fb2", "#d9730d", "#8a94a0"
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


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(STYLE)


def _axes(width: float = 4.6, height: float = 3.6) -> Axes:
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


def comparison(names: Sequence[str], means: Sequence[float], intervals: Sequence[tuple[float, float]]) -> str:
    axes, places = _axes(9, 0.8 + 0.4 * len(names)), np.arange(len(names))
    axes.barh(places, means, 0.6, color=[BLUE] + ["#c3cad2"] * (len(names) - 1))
    axes.hlines(places, *np.transpose(intervals), color="#1c2733")
    axes.set_yticks(places, [_short(name) for name in names])
    axes.invert_yaxis()
    axes.set_xlabel("realised loss per row, with its 95% interval")
    return _svg(axes)


def reliability(bins: Sequence[tuple[int, float, float]], subject: str) -> str:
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


def regions(head: Head, inputs: dict[str, Floats]) -> str:
    """Where each action is the best, for two or three labels."""
    spec, axes = head.spec, _axes()
    labels, grid = [_short(label) for label in spec.output.labels], np.linspace(0, 1, 501)

    def decide(q: Floats) -> tuple[Floats, Ints]:
        risks = head.action_loss.risks(Distribution(q), inputs)
        return risks, head.action_loss.ties.pick(risks).picks[:, 0]

    if len(labels) == 2:
        side = spec.positive_side
        risks, picks = decide(np.column_stack([1 - grid, grid][:: 1 if side else -1]))
        for i, action in enumerate(shown := np.unique(picks)):
            colour = PALETTE[i % len(PALETTE)]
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
        shown, places = np.unique(decide(q)[1], return_inverse=True)
        colours = ListedColormap([PALETTE[i % len(PALETTE)] for i in range(len(shown))])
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
    handles = [Patch(color=PALETTE[i % len(PALETTE)]) for i in range(len(shown))]
    names = [f" {_short(spec.actions[a])}" for a in shown]  # matplotlib hides a name that starts with _
    abreast = max(1, 64 // (max(map(len, names)) + 6))
    axes.figure.legend(handles, names, loc="outside lower center", ncols=abreast, handlelength=1, columnspacing=1)
    return _svg(axes)
