"""What the report's figures share: their style, and the way to inline SVG."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, cast

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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


def styled() -> AbstractContextManager[None]:
    return matplotlib.rc_context(STYLE)


def new_axes(width: float = NARROW, height: float = 3.6) -> Axes:
    return Figure((width, height), layout="constrained").subplots()


def as_svg(axes: Axes) -> str:
    text = io.StringIO()
    with warnings.catch_warnings(action="ignore"):  # the browser draws the text, with fonts of its own
        cast(Figure, axes.figure).savefig(
            text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return text.getvalue()[text.getvalue().index("<svg") :]


def shortened(name: str) -> str:
    name = "".join(c if c.isprintable() else " " for c in name)
    return name if len(name) <= 28 else name[:27] + "…"


def add_legend(axes: Axes, handles: Sequence[Artist], names: Sequence[str]) -> None:
    shown = [f" {shortened(name)}" for name in names]  # matplotlib hides a name that starts with _
    abreast = max(1, 64 // (max(map(len, shown)) + 6))
    axes.figure.legend(handles, shown, loc="outside lower center", ncols=abreast, handlelength=1, columnspacing=1)
