"""How often the intervals of `evaluate` cover the true value under weights, and in small slices.

    python benchmarks/weighted_intervals.py [--runs N] [WORD ...]

Each run draws new rows of a set of labels, where a miss costs 5. The true values come from many more rows.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

import decispec

POPULATION = 1_000_000
SLICES = 10


@dataclass(frozen=True)
class Case:
    """`weigh` is given a generator, the log-odds and the truth. With `is_sliced`, `rows` is the size of each slice."""

    name: str
    rows: int
    weigh: Callable | None = None
    is_sliced: bool = False
    labels: int = 1
    mean: float = -1.0  # of the log-odds
    miss: float = 5.0
    shock: float = 0.0  # the deviation of what moves a row's labels together, unknown to the scores

    @property
    def decoder(self):
        output = {"kind": "subset", "labels": [f"y{i}" for i in range(self.labels)]}
        loss = {"kind": "hamming", "false_negative": self.miss}
        return decispec.Decoder({"decispec": 1, "scores": {"kind": "log_odds"}, "output": output, "loss": loss})

    def evaluate(self, decoder, rng, rows, by=None):
        scores = rng.normal(self.mean, 1.5, (rows, self.labels))
        truth = rng.random(scores.shape) < expit(scores + rng.normal(0, self.shock, (rows, 1)))
        weights = self.weigh(rng, scores[:, 0], truth[:, 0]) if self.weigh else None
        return decispec.evaluate(decoder, scores, truth, weights=weights, by=by)


def lognormal(deviation):
    return lambda rng, scores, truth: rng.lognormal(0, deviation, len(scores))


def by_class(false, true):
    return lambda rng, scores, truth: np.where(truth, true, false)


CASES = [
    Case("weights: negatives count 10 times", 300, by_class(10, 1)),
    Case("weights: rare positives count 10 times", 300, by_class(1, 10), mean=-4),
    Case("weights: lognormal, deviation 1", 300, lognormal(1)),
    Case("weights: lognormal, deviation 2", 300, lognormal(2)),
    Case("weights: the lowest 5% of scores count 20 times", 300, lambda rng, scores, truth: 1 + 19 * (scores < -3.5)),
    Case("weights: lognormal, a rare miss costs 200", 300, lognormal(1), mean=-6, miss=200),
    Case("no weights: 20 labels that err together", 50, labels=20, shock=1.5),
    Case("slices of 3", 3, is_sliced=True),
    Case("slices of 10", 10, is_sliced=True),
    Case("slices of 30", 30, is_sliced=True),
    Case("slices of 100", 100, is_sliced=True),
    Case("slices of 30: a rare miss costs 200", 30, is_sliced=True, mean=-6, miss=200),
    Case("slices of 10: lognormal weights", 10, lognormal(1), is_sliced=True),
    Case("slices of 10: 20 labels that err together", 10, is_sliced=True, labels=20, shock=1.5),
]


def figures(evaluation):
    """The values, and their intervals."""
    ours, theirs = evaluation.rules
    values = [ours.realised, theirs.excess, *ours.metrics.values()]
    return values, [ours.realised_interval, theirs.excess_interval, *ours.metric_intervals.values()]


def simulate(case, runs):
    """Each figure's coverage, and its mean width over the least that could cover as often: 3.92 deviations."""
    decoder, found = case.decoder, []
    true, _ = figures(case.evaluate(decoder, np.random.default_rng(0), POPULATION // case.labels))
    while len(found) < runs:
        rng = np.random.default_rng(len(found) + 1)
        if case.is_sliced:
            by = np.arange(case.rows * SLICES) % SLICES
            found += map(figures, case.evaluate(decoder, rng, len(by), by).slices.values())
        else:
            found.append(figures(case.evaluate(decoder, rng, case.rows)))
    values, ends = map(np.array, zip(*found, strict=True))
    low, high = np.moveaxis(ends, 2, 0)
    return ((low <= true) & (true <= high)).mean(0), (high - low).mean(0) / (3.92 * values.std(0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("words", nargs="*", help="only the cases whose name has one of these")
    options = parser.parse_args()
    print("| Case | Rows | Covers: loss, excess, precision, recall, F1 | Relative widths |")
    print("| --- | ---: | ---: | ---: |")
    for case in CASES:
        if not options.words or any(word in case.name for word in options.words):
            covered, widths = simulate(case, options.runs)
            cells = ", ".join(f"{share:.1%}" for share in covered), ", ".join(f"{width:.1f}" for width in widths)
            print(f"| {case.name} | {case.rows:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
