"""The report's figures of where each action is taken."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch, Polygon

from decispec.evaluation.figures import Interval
from decispec.evaluation.report.canvas import (
    INK,
    PALETTE,
    add_legend,
    as_svg,
    new_axes,
    shortened,
)
from decispec.solver.arrays import Floats, Ints
from decispec.solver.priced import PricedHead, head_of
from decispec.solver.scores.belief import Distribution
from decispec.spec.model import Spec


class DrawnCosts:
    """The costs, and a policy's prices where they are the same for every row."""

    def __init__(self, spec: Spec) -> None:
        self.head = head_of(spec, "plain")

    @cached_property
    def prices(self) -> Floats | None:
        """(actions, labels), so it is left until a figure asks."""
        return self.head.flat_cells if isinstance(self.head, PricedHead) else None

    @property
    def setting(self) -> str:
        """For a caption: what the figures make of forbidden actions, a policy and limits."""
        spec = self.head.spec
        bans = ", where nothing is forbidden" if spec.bans else ""
        if spec.policy:
            return bans + (", before the policy's prices" if self.prices is None else ", under the policy's prices")
        return bans + (", before the batch limits" if spec.batch else "")

    def risks(self, q: Floats, inputs: dict[str, Floats]) -> Floats:
        risks = self.head.action_loss.risks(Distribution(q), inputs)
        return risks if self.prices is None else np.asarray(risks + q @ self.prices.T)


def _best_actions(costs: DrawnCosts, q: Floats, inputs: dict[str, Floats]) -> tuple[Floats, Ints]:
    risks = costs.risks(q, inputs)
    return risks, costs.head.action_loss.ties.winners(risks)


def _along(costs: DrawnCosts, grid: Floats) -> Floats:
    """The distributions in which the positive one of two labels has these probabilities."""
    return np.column_stack([1 - grid, grid][:: 1 if costs.head.spec.positive_side else -1])


def cutoffs(costs: DrawnCosts, inputs: dict[str, Floats]) -> list[float]:
    """Where the best action changes, as nearly as a figure shows."""
    grid = np.linspace(0, 1, 2001)
    return list(grid[1:][np.diff(_best_actions(costs, _along(costs, grid), inputs)[1]) != 0])


def _spans(costs: DrawnCosts, name: str, values: Floats) -> tuple[Floats, Floats]:
    """(values, actions), twice: the probabilities from and up to which each action is the best. NaN if it never is."""
    at_0, at_1 = (costs.risks(_along(costs, np.full(len(values), end)), {name: values}) for end in (0.0, 1.0))
    extra_at_0, extra_at_1 = (risks[:, :, None] - risks[:, None, :] for risks in (at_0, at_1))  # over each rival
    with np.errstate(all="ignore"):
        crossing = extra_at_0 / (extra_at_0 - extra_at_1)
    lows = np.where(extra_at_0 > 0, np.where(extra_at_1 < 0, crossing, np.inf), 0).max(2)
    highs = np.where(extra_at_1 > 0, np.where(extra_at_0 < 0, crossing, -np.inf), 1).min(2)
    order = np.arange(at_0.shape[1]) * (-1 if costs.head.spec.ties == "last" else 1)
    loses_ties = ((extra_at_0 == 0) & (extra_at_1 == 0) & (order[:, None] > order)).any(2)
    is_ever_best = (lows < highs) & ~loses_ties & np.isfinite(at_0 + at_1).all(1, keepdims=True)
    return np.where(is_ever_best, lows, np.nan), np.where(is_ever_best, highs, np.nan)


def cutoffs_by_input(costs: DrawnCosts, name: str, ends: Interval, mean: float) -> str:
    """For two labels, and costs that read one input."""
    spec, axes, values = costs.head.spec, new_axes(), np.linspace(*ends, 601)
    lows, highs = _spans(costs, name, values)
    shown = np.flatnonzero(np.isfinite(lows).any(0)).tolist()
    handles = [
        axes.fill_between(values, lows[:, action], highs[:, action], color=_colour(action), alpha=0.6, lw=0.5)
        for action in shown
    ]
    axes.axvline(mean, color=INK, linestyle=":", linewidth=1)
    label = spec.output.labels[spec.positive_side]
    axes.set(xlim=ends, ylim=(0, 1), xlabel=shortened(name), ylabel=f"probability of {shortened(label)}")
    add_legend(axes, handles, [spec.actions[action] for action in shown])
    return as_svg(axes)


def _colour(action: int) -> str:
    """The same in every figure."""
    return PALETTE[action % len(PALETTE)]


def by_probability(costs: DrawnCosts, inputs: dict[str, Floats]) -> str:
    """Where each action is the best, for two or three labels."""
    spec, axes = costs.head.spec, new_axes()
    labels, grid = [shortened(label) for label in spec.output.labels], np.linspace(0, 1, 501)

    if len(labels) == 2:
        side = spec.positive_side
        risks, picks = _best_actions(costs, _along(costs, grid), inputs)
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
            ylabel="expected loss" if costs.prices is None else "expected loss, with prices",
        )
    else:
        x, y = np.meshgrid(grid, grid)
        q = np.maximum(np.stack([1 - x - y / 2, x - y / 2, y], -1).reshape(-1, 3), 0)
        shown, places = np.unique(_best_actions(costs, q, inputs)[1], return_inverse=True)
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
    add_legend(axes, handles, [spec.actions[action] for action in shown])
    return as_svg(axes)
