"""Draw docs/images/penalty.png: python docs/make_penalty_plot.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import decispec

CLASSES = 4


def main() -> None:
    bounds = decispec.bounds("brier", CLASSES)
    worst_correct, best_incorrect = float(bounds.sup_correct), float(bounds.inf_incorrect)
    rng = np.random.default_rng(0)
    p = np.vstack([rng.dirichlet(np.full(CLASSES, spread), 100_000) for spread in (0.2, 0.5, 1, 3)])
    truth = rng.integers(CLASSES, size=len(p))
    is_correct = p.argmax(1) == truth
    panels = {
        "No penalty: the ranges overlap": 0.0,
        f"Infimal penalty, {bounds.infimal_penalty}: they touch": float(bounds.infimal_penalty),
        f"Published penalty, {bounds.published_penalty}: they are apart": float(bounds.published_penalty),
    }
    figure = Figure(figsize=(7.5, 5), layout="constrained")
    axes = figure.subplots(len(panels), sharex=True, sharey=True)
    for axis, (title, penalty) in zip(axes, panels.items(), strict=True):
        scores = decispec.score(p, truth, "brier", penalty)
        for name, rows, colour in (("correct", is_correct, "#0072b2"), ("incorrect", ~is_correct, "#d55e00")):
            heights, edges = np.histogram(scores[rows], np.linspace(0, 2.75, 111), density=True)
            axis.stairs(heights, edges, fill=True, color=colour, alpha=0.65, label=name)
        axis.axvline(worst_correct, color="#0072b2", linewidth=1.2, label="sup on correct")
        axis.axvline(best_incorrect + penalty, color="#d55e00", linestyle="--", label="inf on incorrect")
        axis.set_title(title, loc="left", fontsize=10)
        axis.set_yticks([])
        axis.spines[["top", "right", "left"]].set_visible(False)
    axes[0].legend(frameon=False, ncols=2, fontsize=9)
    axes[-1].set_xlabel(f"Penalised Brier score of random forecasts over {CLASSES} classes (lower is better)")
    figure.savefig(Path(__file__).parent / "images" / "penalty.png", dpi=110)


if __name__ == "__main__":
    main()
