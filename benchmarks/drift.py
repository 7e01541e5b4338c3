"""How often the audits that need a fitted calibration warn of healthy scores, and how often they catch their fault.

    python benchmarks/drift.py [--seeds N]

An overconfident, lopsided model is calibrated on some rows. New rows are then audited with no truth: as they are, or
drawn again so that the odds of one label are so many times greater, or smaller.
"""

import argparse
import warnings
from collections import Counter
from itertools import product

import numpy as np
from false_alarms import print_table
from scipy.special import expit, softmax

import decispec
from decispec.fitting import prior
from decispec.solver.rows import Rows

FORMS = {"one column": 1, "rare positives": 1, "choice of 3": 3, "choice of 10": 10, "subset": 5, "sequence": 4}
METHODS = ("temperature", "bias", "platt", "isotonic")
WEAK, STRENGTHS = 0.3, (1, 2, 4)  # standard deviations of the logits
FITTED_ROWS = (300, 3000)
ROWS = (100, 1000, 10_000)
WORDS = 4


class Model:
    """Its scores are twice the true logits, plus an offset for each label."""

    def __init__(self, rng, form, strength):
        self.rng, self.form, self.strength, self.width = rng, form, strength, FORMS[form]
        self.is_sigmoid = self.width == 1 or form == "subset"
        self.centres = rng.normal(0, strength / 3, self.width) - (form == "rare positives") * (3 + strength)
        self.offsets = rng.normal(0, 0.5, self.width)
        self.labels = np.array([f"l{i}" for i in range(max(2, self.width))])
        self.watched = "l1" if self.width == 1 else "l0"
        kind = form if form in ("subset", "sequence") else "choice"
        self.spec = {
            "decispec": 1,
            "scores": {
                "kind": "log_odds" if self.is_sigmoid else "logits",
                "positive": "l1" if self.width == 1 else None,
            },
            "output": {"kind": kind, "labels": self.labels.tolist()},
            "loss": {"kind": "zero_one" if kind == "choice" else "hamming"},
        }

    def _cases(self, count):
        """Scores, and which columns are true."""
        logits = self.rng.normal(self.centres, self.strength, (count, self.width))
        if self.is_sigmoid:
            return 2 * logits + self.offsets, self.rng.random(logits.shape) < expit(logits)
        picks = (softmax(logits, 1).cumsum(1) < self.rng.random((count, 1))).sum(1)
        return 2 * logits + self.offsets, picks[:, None] == np.arange(self.width)

    def draw(self, rows, odds=1.0):
        """Scores, their truth, and the share of each label in the population that they come from."""
        count = rows * (WORDS if self.form == "sequence" else 1)
        scores, marks = self._cases(max(5 * count, 50_000))
        chances = np.where(marks[:, 0], odds, 1.0)
        chances /= chances.sum()
        shares, kept = chances @ marks, self.rng.choice(len(scores), count, p=chances)
        scores, marks = scores[kept], marks[kept]
        if self.width == 1:
            return scores[:, 0], self.labels[marks[:, 0].astype(int)], np.r_[1 - shares, shares]
        if self.form == "subset":
            return scores, marks, shares
        truth = self.labels[marks.argmax(1)]
        if self.form == "sequence":
            return scores.reshape(rows, WORDS, -1), truth.reshape(rows, WORDS), shares
        return scores, truth, shares

    def with_prior(self, spec, trained, deployed):
        sides = {"trained": trained, "deployed": deployed}
        stated = {key: dict(zip(self.labels, side.clip(1e-6, 1 - 1e-6), strict=True)) for key, side in sides.items()}
        return spec.stated() | {"scores": spec.scores.stated() | {"prior": stated}}


def warns(code, spec, scores=None):
    return code in {finding.code for finding in decispec.check(spec, scores).findings}


def outcomes(model, method, fitted_rows, rows):
    """For each line of a table: whether it came true."""
    old, truth, usual = model.draw(fitted_rows)
    spec = decispec.calibrate(model.spec, old, truth, method)
    way = model.rng.choice([-1, 1])
    same, (twice, _, _), (shifted, _, shares) = (
        model.draw(rows)[0],
        *(model.draw(rows, odds**way) for odds in (2.0, 4.0)),
    )
    declared = model.with_prior(spec, usual, shares)
    yield "`prior-shifted`, false alarm: the same shares", warns("prior-shifted", spec, same)
    if method != "temperature":  # it cannot mend the offsets, and so no prior comes out right
        yield (
            "`prior-shifted`, false alarm: odds times 4, declared as `prior`",
            warns("prior-shifted", declared, shifted),
        )
    yield "`prior-shifted`, caught: odds times 2", warns("prior-shifted", spec, twice)
    yield "`prior-shifted`, caught: odds times 4", warns("prior-shifted", spec, shifted)
    yield "`corrected-twice`, false alarm: `trained` is the population's", warns("corrected-twice", declared)
    wrong = model.with_prior(spec, shares, usual)
    yield "`corrected-twice`, caught: odds times 4 in `trained`", warns("corrected-twice", wrong)
    if method == "bias":
        found, at = prior.estimate(spec, [Rows(shifted)]), model.labels.tolist().index(model.watched)
        yield "`estimate-prior`: the 95% interval holds the share", abs(found.shares - shares)[at] <= found.margins[at]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=1, help="repeats of each setting")
    settings = product(range(parser.parse_args().seeds), FORMS, METHODS, (WEAK, *STRENGTHS), FITTED_ROWS, ROWS)
    warnings.simplefilter("error", RuntimeWarning)
    true, cases = Counter(), Counter()
    for seed, (_, form, method, strength, fitted_rows, rows) in enumerate(settings):
        model = Model(np.random.default_rng(seed), form, strength)
        try:
            found = list(outcomes(model, method, fitted_rows, rows))
        except decispec.ScoreError:  # no positive among the rows to fit on
            continue
        for line, outcome in found:
            line += f", fitted on {fitted_rows:,}" * ("caught" in line)
            key = line, "Weak model" if strength == WEAK else f"{rows:,} rows"
            cases[key] += 1
            true[key] += bool(outcome)
    columns = [*(f"{rows:,} rows" for rows in ROWS), "Weak model"]

    def rate(key):
        return f"{true[key] / cases[key]:.1%} ({true[key]}/{cases[key]})"

    lines = sorted(
        dict.fromkeys(line for line, _ in cases), key=lambda line: ("shifted" not in line, line.split(", fit")[0])
    )
    print_table(["", *columns], [[line, *(rate((line, column)) for column in columns)] for line in lines])


if __name__ == "__main__":
    main()
