"""How often each audit warns of healthy scores, and how often it catches its fault.

    python benchmarks/false_alarms.py [--seeds N] [SPEC SCORES ...]

Healthy scores are calibrated by construction: each truth is drawn from its row. A SPEC SCORES pair is audited as it
is, with whatever truth the file holds.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import expit, softmax

import decispec

AUDITS = ("looks-like-probabilities", "squashed-twice", "columns-permuted", "miscalibrated", "truth-infeasible")
ROWS = (30, 100, 300, 1000, 5000)
CLASSES = (2, 3, 10, 50)
WEAK, STRENGTHS = 0.3, (1, 2, 4)  # standard deviations of the logits
FORMS = ("choice", "costly choice", "one column", "subset", "sequence", "hierarchy", "tree")
WORDS = 4


@dataclass(frozen=True)
class Case:
    """`logits` are what the truth was drawn from."""

    form: str
    output: dict
    loss: dict
    logits: np.ndarray
    truth: list

    @property
    def is_sigmoid(self):
        return self.form in ("one column", "subset")

    def squash(self, values):
        if self.form == "tree":  # no word is its own head
            values = np.where(np.eye(WORDS + 1, dtype=bool), -np.inf, values)
        return expit(values) if self.is_sigmoid else softmax(values, -1)

    def warnings(self, kind, scores):
        """`kind` is named as for a softmax."""
        if self.is_sigmoid:
            kind = "log_odds" if kind == "logits" else "marginals" if self.form == "subset" else kind
        declared = {"kind": kind} | ({"positive": "1"} if self.form == "one column" else {})
        spec = {"decispec": 1, "scores": declared, "output": self.output, "loss": self.loss}
        codes = {finding.code for finding in decispec.check(spec, scores, self.truth).findings}
        if others := codes - {*AUDITS, "action-never-optimal"}:
            raise RuntimeError(f"a case is not valid: {others}")
        return codes & set(AUDITS)


def draw(rng, form, rows, classes, strength):
    labels = [str(i) for i in range(2 if form == "one column" else classes)]
    shape = {"one column": (), "sequence": (WORDS, classes), "tree": (WORDS + 1, WORDS + 1)}.get(form, (classes,))
    offsets = rng.normal(0, strength / 3, shape[-1:])  # some classes are commoner than others
    logits = rng.normal(0, strength, (rows, *shape)) + offsets
    output, loss = {"kind": "choice", "labels": labels}, {"kind": "zero_one"}
    if form == "costly choice":
        costs = rng.uniform(1, 5, (classes, classes)) * (1 - np.eye(classes))
        loss = {"kind": "matrix", "rows": "actions", "values": costs.tolist()}
    elif form in ("subset", "sequence"):
        output, loss = {"kind": form, "labels": labels}, {"kind": "hamming"}
    elif form == "hierarchy":
        edges = [["root", "even"], ["root", "odd"], *([("even", "odd")[int(y) % 2], y] for y in labels)]
        output, loss = {"kind": form, "edges": edges, "labels": labels, "predict": "node"}, {"kind": "wu_palmer"}
    elif form == "tree":  # heads stand to the left, so any draw of them is a tree
        output, loss = {"kind": form, "roots": "many"}, {"kind": "hamming"}
        logits -= 30 * np.triu(np.ones(shape))

    if form == "subset":
        truth = [[labels[i] for i in np.flatnonzero(row)] for row in rng.random(logits.shape) < expit(logits)]
    elif form == "one column":
        truth = np.where(rng.random(rows) < expit(logits), "1", "0").tolist()
    else:
        picks = (logits + rng.gumbel(size=logits.shape)).argmax(-1)
        truth = (picks[:, 1:] if form == "tree" else picks.astype(str)).tolist()
    return Case(form, output, loss, logits, truth)


def healthy(rng, case):
    kind = rng.choice(["logits", "probabilities", "rounded", "log_probabilities"][: 3 if case.is_sigmoid else 4])
    if kind == "logits":
        return case.warnings("logits", case.logits)
    p = case.squash(case.logits)
    if kind == "log_probabilities":
        with np.errstate(divide="ignore"):
            return case.warnings("log_probabilities", np.log(p))
    return case.warnings("probabilities", p.astype(np.float16) if kind == "rounded" else p)


def faulty(rng, case):
    """Each audit's code, and whether it came up once its fault was put in."""
    p = case.squash(case.logits)
    faults = {
        "looks-like-probabilities": (case, "logits", p),
        "squashed-twice": (case, "probabilities", case.squash(p).astype(np.float32)),
        "miscalibrated": (case, "logits", case.logits * rng.choice([1 / 3, 3])),
    }
    if case.form != "tree":
        moved = -case.logits if case.form == "one column" else case.logits[..., shuffled(rng, case.logits.shape[-1])]
        faults["columns-permuted"] = (case, "logits", moved)
    if case.form in ("subset", "sequence"):  # a constraint that some true output breaks
        example = max(case.truth, key=len)
        limit = {"kind": "count", "max": len(example) - 1} if case.form == "subset" else no_step(example)
        faults["truth-infeasible"] = (
            replace(case, output=case.output | {"constraints": [limit]}),
            "logits",
            case.logits,
        )
    return {code: code in changed.warnings(kind, scores) for code, (changed, kind, scores) in faults.items()}


def shuffled(rng, count):
    """Any order but the right one."""
    while True:
        if ((order := rng.permutation(count)) != np.arange(count)).any():
            return order


def no_step(tags):
    return {"kind": "transitions", "forbid": [tags[:2]]}


def measure(seeds):
    """For each (audit, column of the table): how often it warned, and out of how many cases."""
    warned, cases = Counter(), Counter()
    for seed, (_, form, rows, classes, strength) in enumerate(
        product(range(seeds), FORMS, ROWS, CLASSES, (WEAK, *STRENGTHS))
    ):
        rng = np.random.default_rng(seed)
        case = draw(rng, form, rows, classes, strength)
        alarms = healthy(rng, case)
        outcomes = {(code, "false alarms"): code in alarms for code in AUDITS}
        if rows in (100, 1000) and (rows == 1000 or strength != WEAK):
            column = f"caught, {rows:,} rows" + (", weak model" if strength == WEAK else "")
            outcomes |= {(code, column): is_caught for code, is_caught in faulty(rng, case).items()}
        warned.update(key for key, has_warned in outcomes.items() if has_warned)
        cases.update(list(outcomes))
    return warned, cases


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=2, help="repeats of each setting")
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
    columns = ("false alarms", "caught, 1,000 rows", "caught, 100 rows", "caught, 1,000 rows, weak model")
    print("| Audit | " + " | ".join(column.capitalize() for column in columns) + " |\n|" + " --- |" * 5)
    for code in AUDITS:
        keys = [(code, column) for column in columns]
        print(
            f"| `{code}` | " + " | ".join(f"{warned[k] / cases[k]:.1%} ({warned[k]}/{cases[k]})" for k in keys) + " |"
        )


def on_file(spec, scores):
    command = [sys.executable, "-m", "decispec", "check", spec, "--scores", scores, "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return [finding["code"] for finding in json.loads(done.stdout)["findings"]]


if __name__ == "__main__":
    main()
