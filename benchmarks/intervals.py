"""How often the intervals of `evaluate` cover the true mean, how wide they are, and how often it blames the scores.

    python benchmarks/intervals.py [--runs N] [WORD ...]

Each run draws new scores, and a truth from the real probabilities. The true means are the expected losses under those
probabilities, over many more rows.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

import decispec

POPULATION = 200_000


@dataclass(frozen=True)
class Case:
    """`draw` gives the real probabilities, as (rows, slots, labels). The scores overstate their odds by `error`."""

    name: str
    rows: int
    draw: Callable
    table: list  # (actions, labels); for a set, what each label's miss costs
    form: str = "choice"
    error: float = 1.0
    has_amounts: bool = False  # the last label's cost under the first action is multiplied by an input
    capacity: float | None = None  # the greatest share of the last action

    @property
    def labels(self):
        return [f"y{i}" for i in range(len(self.table))]

    @property
    def spec(self):
        scores, table = "probabilities", [list(row) for row in self.table] if self.form != "subset" else None
        loss, more = {"kind": "matrix", "rows": "actions", "values": table}, {}
        if self.form == "subset":
            scores, loss = (
                "marginals",
                {"kind": "hamming", "false_negative": dict(zip(self.labels, self.table, strict=True))},
            )
        if self.has_amounts:
            table[0][-1], more["inputs"] = f"{table[0][-1]} * amount", ["amount"]
        if self.capacity:
            more["batch"] = {"kind": "capacity", "action": self.labels[-1], "max_share": self.capacity}
        output = {"kind": self.form, "labels": self.labels}
        return {"decispec": 1, "scores": {"kind": scores}, "output": output, "loss": loss, **more}

    def sample(self, rng, rows):
        real = self.draw(rng, rows)
        stated = real * np.r_[1, np.full(real.shape[2] - 1, self.error)]
        stated /= stated.sum(2, keepdims=True)
        scores = {"choice": stated[:, 0], "subset": stated[..., 1], "sequence": stated}[self.form]
        return real, scores, {"amount": rng.lognormal(0, 1, rows)} if self.has_amounts else None

    def truth(self, rng, real):
        picks = (rng.random((*real.shape[:2], 1)) > real.cumsum(2)[..., :-1]).sum(2)
        if self.form == "subset":
            return picks.astype(bool)
        return np.array(self.labels)[picks[:, 0] if self.form == "choice" else picks]

    def true_means(self):
        """Of the decoder's loss, and of the baseline's."""
        real, scores, inputs = self.sample(np.random.default_rng(0), POPULATION)
        optimal = decispec.Decoder(self.spec).decode(scores, inputs=inputs).indices
        if self.form == "subset":
            risks, usual = np.stack([real[..., 1] * self.table, real[..., 0]], 2), scores >= 0.5
        else:
            risks, usual = real @ np.transpose(self.table), scores.argmax(-1)
        if inputs:
            risks[:, 0, 0] += real[:, 0, -1] * self.table[0][-1] * (inputs["amount"] - 1)
        picks = (each.astype(int).reshape(POPULATION, -1, 1) for each in (optimal, usual))
        return [np.take_along_axis(risks, each, 2).sum(1).mean() for each in picks]


def odds(mean, deviation, slots=1):
    def draw(rng, rows):
        p = expit(rng.normal(mean, deviation, (rows, slots)))
        return np.stack([1 - p, p], 2)

    return draw


def classes(means, deviation, slots=1):
    return lambda rng, rows: softmax(rng.normal(means, deviation, (rows, slots, len(means))), 2)


def costs(labels, miss):
    """A mistake costs 1, but for missing the last label."""
    table = 1.0 - np.eye(labels)
    table[:-1, -1] = miss
    return table.tolist()


RARE = odds(-6, 1.2)
CASES = [
    Case("rare: a miss costs 200", 300, RARE, costs(2, 200)),
    Case("rare: 100 rows", 100, RARE, costs(2, 200)),
    Case("rare: 2,000 rows", 2000, RARE, costs(2, 200)),
    Case("rare: a cost for each row", 300, RARE, costs(2, 200), has_amounts=True),
    Case("rare: one of ten labels", 300, classes([0] * 9 + [-3.5], 1.2), costs(10, 200)),
    Case("rare: sequences of 8", 100, classes([0, -1, -7], 1.2, 8), costs(3, 500), "sequence"),
    Case("rare: sets of 6", 100, odds([-1] * 5 + [-6], 1.2, 6), [1] * 5 + [200], "subset"),
    Case("rare: a capacity of 10%", 300, RARE, costs(2, 200), capacity=0.1),
    Case("easy: a miss costs 5", 300, odds(-1, 1.5), costs(2, 5)),
    Case("easy: 2,000 rows", 2000, odds(-1, 1.5), costs(2, 5)),
    Case("easy: sequences of 8", 300, classes([0, 0, 0], 1.5, 8), costs(3, 3), "sequence"),
    Case("easy: a huge cost that is ruled out", 300, classes([0, 0, -30], 1.5), [[0, 5, 1e6], [1, 0, 1e6], [9, 9, 0]]),
    Case("wrong: odds 10 times too high", 300, odds(-3, 1), costs(2, 5), error=10),
    Case("wrong: rare, odds 10 times too high", 3000, odds(-8, 1.2), costs(2, 200), error=10),
    Case("wrong: rare, odds 5 times too low", 300, RARE, costs(2, 200), error=0.2),
]


def simulate(case, runs):
    """Coverage and mean width of the decoder's loss, the baseline's and its excess; and the share of blame."""
    ours, theirs = case.true_means()
    decoder, ends, blamed = decispec.Decoder(case.spec), [], 0
    for run in range(runs):
        rng = np.random.default_rng(run + 1)
        real, scores, inputs = case.sample(rng, case.rows)
        evaluation = decispec.evaluate(decoder, scores, case.truth(rng, real), inputs=inputs)
        optimal, baseline = evaluation.rules[:2]
        ends.append([optimal.realised_interval, baseline.realised_interval, baseline.excess_interval])
        blamed += "does worse" in evaluation.verdict or "does better" in evaluation.verdict
    low, high = np.moveaxis(ends, 2, 0)
    true = np.array([ours, theirs, theirs - ours])
    return ((low <= true) & (true <= high)).mean(0), (high - low).mean(0), blamed / runs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("words", nargs="*", help="only the cases whose name has one of these")
    options = parser.parse_args()
    print("| Case | Rows | Covers: optimal, baseline, excess | Mean widths | Blames |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for case in CASES:
        if not options.words or any(word in case.name for word in options.words):
            covered, widths, blamed = simulate(case, options.runs)
            cells = ", ".join(f"{share:.1%}" for share in covered), ", ".join(f"{width:.3g}" for width in widths)
            print(f"| {case.name} | {case.rows:,} | {' | '.join(cells)} | {blamed:.1%} |", flush=True)


if __name__ == "__main__":
    main()
