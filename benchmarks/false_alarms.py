"""How often each audit warns of healthy scores, and how often it catches its fault.

    python benchmarks/false_alarms.py [--seeds N] [SPEC SCORES ...]

Healthy scores are calibrated by construction: each truth is drawn from its row. They are audited as they are, rounded,
and rounded with no truth. A SPEC SCORES pair is audited as it is, with whatever truth the file holds.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, replace
from itertools import permutations, product

import numpy as np
from scipy.special import expit, logit, softmax

import decispec

AUDITS = (
    "looks-like-probabilities",
    "squashed-twice",
    "looks-like-confidence",
    "columns-permuted",
    "axes-transposed",
    "miscalibrated",
    "truth-infeasible",
)
ROWS = (30, 100, 300, 1000, 5000)
CLASSES = (2, 3, 10, 50)
WEAK, STRENGTHS = 0.3, (1, 2, 4)  # standard deviations of the logits
ONE_COLUMN = ("one column", "lopsided column", "leafy column")  # lopsided: one label is far commoner
SIGMOIDS = (*ONE_COLUMN, "subset", "tied subset", "matching")  # a tied subset's labels are true together
FORMS = ("choice", "costly choice", "leafy choice", "sequence", "hierarchy", "tree", *SIGMOIDS)
ROUNDINGS = (2, 3, 4, "float16")
WORDS = 4
HEALTHY = ("as they are", "rounded", "rounded, no truth")
FAULTY = ("1,000 rows", "100 rows", "1,000 rows, weak model")


@dataclass(frozen=True)
class Case:
    """`logits` are what the truth was drawn from."""

    form: str
    output: dict
    loss: dict
    logits: np.ndarray
    truth: list | None

    @property
    def is_sigmoid(self):
        return self.form in SIGMOIDS

    def squash(self, values):
        if self.form == "tree":  # no word is its own head
            values = np.where(np.eye(WORDS + 1, dtype=bool), -np.inf, values)
        return expit(values) if self.is_sigmoid else softmax(values, -1)

    def warnings(self, kind, scores, tolerance=None):
        """`kind` is named as for a softmax."""
        if self.is_sigmoid:
            kind = "log_odds" if kind == "logits" else kind if self.form in ONE_COLUMN else "marginals"
        declared = {"kind": kind} | ({"positive": "1"} if self.form in ONE_COLUMN else {})
        if tolerance and not self.is_sigmoid:
            declared["tolerance"] = tolerance
        spec = {"decispec": 1, "scores": declared, "output": self.output, "loss": self.loss}
        codes = {finding.code for finding in decispec.check(spec, scores, self.truth).findings}
        if others := codes - {*AUDITS, "action-never-optimal"}:
            raise RuntimeError(f"a case is not valid: {others}")
        return codes & set(AUDITS)

    def warnings_rounded(self, p, rounding):
        """With as much tolerance as the rounded sums need."""
        rounded = p.astype(np.float16) if rounding == "float16" else p.round(rounding)
        return self.warnings("probabilities", rounded, tolerance=0.01 + 0.005 * p.shape[-1])


def draw(rng, form, rows, classes, strength):
    labels = [str(i) for i in range(2 if form in ONE_COLUMN else classes)]
    shapes = {"sequence": (WORDS, classes), "tree": (WORDS + 1, WORDS + 1), "matching": (WORDS, WORDS)}
    shape = () if form in ONE_COLUMN else shapes.get(form, (classes,))
    offsets = rng.normal(0, strength / 3, shape[-1:])  # some classes are commoner than others
    logits = rng.normal(0, strength, (rows, *shape)) + offsets
    if form.startswith("leafy"):  # a few distinct rows, as from a small decision tree
        logits = logits[np.arange(rows) % rng.integers(3, 9)]
    output, loss = {"kind": "choice", "labels": labels}, {"kind": "zero_one"}
    if form == "costly choice":
        costs = rng.uniform(1, 5, (classes, classes)) * (1 - np.eye(classes))
        loss = {"kind": "matrix", "rows": "actions", "values": costs.tolist()}
    elif form == "lopsided column":
        logits += rng.uniform(-4, 4)
    elif form == "matching":
        return draw_matching(rng, logits)
    elif form in ("subset", "tied subset", "sequence"):
        output, loss = {"kind": form.split()[-1], "labels": labels}, {"kind": "hamming"}
    elif form == "hierarchy":
        edges = [["root", "even"], ["root", "odd"], *([("even", "odd")[int(y) % 2], y] for y in labels)]
        output, loss = {"kind": form, "edges": edges, "labels": labels, "predict": "node"}, {"kind": "wu_palmer"}
    elif form == "tree":  # heads stand to the left, so any draw of them is a tree
        output, loss = {"kind": form, "roots": "many"}, {"kind": "hamming"}
        logits -= 30 * np.triu(np.ones(shape))

    if output["kind"] == "subset":
        luck = rng.random((rows, 1) if form == "tied subset" else logits.shape)
        truth = [[labels[i] for i in np.flatnonzero(row)] for row in luck < expit(logits)]
    elif form in ONE_COLUMN:
        truth = np.where(rng.random(rows) < expit(logits), "1", "0").tolist()
    else:
        picks = (logits + rng.gumbel(size=logits.shape)).argmax(-1)
        truth = (picks[:, 1:] if form == "tree" else picks.astype(str)).tolist()
    return Case(form, output, loss, logits, truth)


def draw_matching(rng, weights):
    """A permutation is as likely as the exponential of its weight, and the scores are the exact marginals."""
    orders = np.array(list(permutations(range(WORDS))))
    totals = weights[:, np.arange(WORDS), orders].sum(-1)
    marginals = np.einsum("ro,oij->rij", softmax(totals, -1), np.eye(WORDS)[orders])
    truth = orders[(totals + rng.gumbel(size=totals.shape)).argmax(-1)].tolist()
    output = {"kind": "matching", "cover": "both"}
    return Case("matching", output, {"kind": "hamming"}, logit(marginals.clip(1e-12, 1 - 1e-12)), truth)


def healthy(rng, case):
    """The codes that came up, for each column of HEALTHY."""
    kind = rng.choice(["logits", "probabilities", "log_probabilities"][: 2 if case.is_sigmoid else 3])
    p, rounding = case.squash(case.logits), ROUNDINGS[rng.integers(len(ROUNDINGS))]
    with np.errstate(divide="ignore"):
        scores = {"logits": case.logits, "probabilities": p, "log_probabilities": np.log(p)}[kind]
    unlabelled = replace(case, truth=None)
    return case.warnings(kind, scores), case.warnings_rounded(p, rounding), unlabelled.warnings_rounded(p, rounding)


def faulty(rng, case):
    """For each audit and fault that suits the case: the codes that came up once the fault was put in."""
    p, unlabelled = case.squash(case.logits), replace(case, truth=None)
    twice, rounding = case.squash(p), ROUNDINGS[rng.integers(len(ROUNDINGS))]
    yield "looks-like-probabilities", "Probabilities declared as logits or log-odds", case.warnings("logits", p)
    yield "squashed-twice", "A second softmax or sigmoid", case.warnings("probabilities", twice.astype(np.float32))
    yield "squashed-twice", "The same, rounded", case.warnings_rounded(twice, rounding)
    yield "squashed-twice", "The same, rounded, with no truth", unlabelled.warnings_rounded(twice, rounding)
    scaled = case.logits * rng.choice([1 / 3, 3])
    yield "miscalibrated", "Logits times 3, or over 3", case.warnings("logits", scaled)
    if case.form in ("choice", "one column"):
        shifted = case.logits + 2 * (1 if case.is_sigmoid else np.arange(p.shape[-1]) == 0)
        yield "miscalibrated", "The same, under a flat cost", at_flat_cost(case).warnings("logits", scaled)
        yield "miscalibrated", "One logit plus 2, under a flat cost", at_flat_cost(case).warnings("logits", shifted)
    if case.form == "one column":
        winners = np.maximum(p, 1 - p)
        yield "looks-like-confidence", "The greater of p and 1 - p", case.warnings("probabilities", winners)
        yield "looks-like-confidence", "The same, with no truth", unlabelled.warnings("probabilities", winners)
    if case.form in ("tree", "matching"):
        yield "axes-transposed", "Arcs or pairs transposed", case.warnings("logits", case.logits.swapaxes(1, 2))
    else:
        moved = -case.logits if case.form in ONE_COLUMN else case.logits[..., shuffled(rng, case.logits.shape[-1])]
        yield "columns-permuted", "A random order", case.warnings("logits", moved)
    if case.form in ("subset", "sequence"):
        example = max(case.truth, key=len)
        limit = {"kind": "count", "max": len(example) - 1} if case.form == "subset" else no_step(example)
        limited = replace(case, output=case.output | {"constraints": [limit]})
        yield "truth-infeasible", "A constraint that some truth breaks", limited.warnings("logits", case.logits)


def at_flat_cost(case):
    """A review is so cheap that nearly every row gets one, and then the loss says nothing of the scores."""
    labels = case.output["labels"]
    costs = [*(1e6 * (1 - np.eye(len(labels)))).tolist(), [1] * len(labels)]
    loss = {"kind": "matrix", "rows": "actions", "values": costs}
    return replace(case, output=case.output | {"actions": [*labels, "review"]}, loss=loss)


def shuffled(rng, count):
    """Any order but the right one."""
    while True:
        if ((order := rng.permutation(count)) != np.arange(count)).any():
            return order


def no_step(tags):
    return {"kind": "transitions", "forbid": [tags[:2]]}


def measure(seeds):
    """For each (audit, fault or None, column of a table): how often it warned, and out of how many cases."""
    warned, cases = Counter(), Counter()
    for seed, (_, form, rows, classes, strength) in enumerate(
        product(range(seeds), FORMS, ROWS, CLASSES, (WEAK, *STRENGTHS))
    ):
        rng = np.random.default_rng(seed)
        case = draw(rng, form, rows, classes, strength)
        outcomes = {}
        for column, codes in zip(HEALTHY, healthy(rng, case), strict=True):
            outcomes |= {(code, None, column): code in codes for code in AUDITS} | {("any", None, column): bool(codes)}
        if (column := f"{rows:,} rows" + (", weak model" if strength == WEAK else "")) in FAULTY:
            outcomes |= {(code, fault, column): code in codes for code, fault, codes in faulty(rng, case)}
        warned.update(key for key, has_warned in outcomes.items() if has_warned)
        cases.update(list(outcomes))
    return warned, cases


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=1, help="repeats of each setting")
    parser.add_argument("files", nargs="*", metavar="SPEC SCORES")
    arguments = parser.parse_args()
    if len(arguments.files) % 2:
        parser.error("files come in pairs: SPEC SCORES")
    if arguments.files:
        print("| Spec | Scores | Findings |\n| --- | --- | --- |")
        for spec, scores in zip(arguments.files[::2], arguments.files[1::2], strict=True):
            print(f"| {spec} | {scores} | {', '.join(on_file(spec, scores)) or 'none'} |")
        return
    warned, cases = measure(arguments.seeds)

    def rates(code, fault, columns):
        keys = [(code, fault, column) for column in columns]
        return [f"{warned[key] / cases[key]:.1%} ({warned[key]}/{cases[key]})" for key in keys]

    names = {code: f"`{code}`" for code in AUDITS} | {"any": "Any of them"}
    alarms = [[name, *rates(code, None, HEALTHY)] for code, name in names.items()]
    print_table(["False alarms", *map(str.capitalize, HEALTHY)], alarms)
    print()
    faults = sorted(dict.fromkeys(key[:2] for key in cases if key[1]), key=lambda key: AUDITS.index(key[0]))
    caught = [[names[code], fault, *rates(code, fault, FAULTY)] for code, fault in faults]
    print_table(["Caught by", "Fault put in", *FAULTY], caught)


def on_file(spec, scores):
    command = [sys.executable, "-m", "decispec", "check", spec, "--scores", scores, "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return [finding["code"] for finding in json.loads(done.stdout)["findings"]]


if __name__ == "__main__":
    main()
