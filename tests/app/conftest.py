"""Fixtures for the tests of the command line and the adapters. Every test runs in a folder of its own."""

import csv
import io
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax

from decispec.cli.main import run


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out, newline="")))

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    def column(self, name):
        return [row[name] for row in self.rows]


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def write():
    """Writes bytes as they are, text as UTF-8 and anything else as JSON."""

    def call(name, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return call


@pytest.fixture
def loans(write):
    """A spec that declines above a risk of 1/6. It is also saved as loans.json, beside three rows in loans.csv."""
    spec = {
        "decispec": 1,
        "scores": {"kind": "probabilities"},
        "output": {"kind": "choice", "labels": ["good", "bad"], "actions": ["approve", "decline"]},
        "loss": {"kind": "matrix", "rows": "actions", "values": [[0, 5], [1, 0]]},
        "table": {"scores": "p_{label}"},
    }
    write("loans.json", spec)
    write("loans.csv", "id,p_good,p_bad,truth\n007,0.875,0.125,good\nNA,0.25,0.75,bad\nZoë,0.75,0.25,good\n")
    return spec


@pytest.fixture
def tagger(write):
    spec = {
        "decispec": 1,
        "scores": {"kind": "logits"},
        "output": {"kind": "sequence", "labels": ["O", "B-X", "I-X"], "scheme": "iob2"},
        "loss": {"kind": "hamming"},
    }
    write("tagger.json", spec)
    return spec


@pytest.fixture
def words():
    """A long table of 30 sentences for `tagger`."""
    import pandas as pd

    rng = np.random.default_rng(0)
    places = [(f"s{i}", position) for i in range(30) for position in range(rng.integers(1, 8))]
    table = pd.DataFrame(places, columns=["id", "position"])
    table[["O", "B-X", "I-X"]] = rng.normal(size=(len(table), 3)).round(3)
    table["truth"] = rng.choice(["O", "B-X"], len(table))
    return table


@dataclass
class Problem:
    spec: dict
    scores: np.ndarray
    truth: list


ANIMALS = [["all", "pet"], ["all", "c"], ["pet", "a"], ["pet", "b"]]
LABELS = ["a", "b", "c"]
KINDS = {
    "choice": ({"kind": "choice", "labels": LABELS, "actions": [*LABELS, "ask"]}, "matrix"),
    "subset": ({"kind": "subset", "labels": LABELS, "constraints": [{"kind": "count", "min": 1}]}, "hamming"),
    "f_beta": ({"kind": "subset", "labels": LABELS}, "f_beta"),
    "sequence": ({"kind": "sequence", "labels": ["O", "B-X", "I-X"], "scheme": "iob2"}, "hamming"),
    "whole_sequence": ({"kind": "sequence", "labels": ["O", "B-X", "I-X"], "scheme": "iob2"}, "zero_one"),
    "entities": ({"kind": "sequence", "labels": ["O", "B-X", "I-X"], "scheme": "iob2"}, "spans"),
    "spans": ({"kind": "spans", "labels": LABELS, "overlap": "nested"}, "hamming"),
    "matching": ({"kind": "matching", "cover": "none", "rows": ["x", "y"], "columns": LABELS}, "hamming"),
    "tree": ({"kind": "tree", "roots": "one"}, "hamming"),
    "labelled_tree": ({"kind": "tree", "roots": "one", "labels": ["s", "o"]}, "hamming"),
    "leaf": ({"kind": "hierarchy", "edges": ANIMALS, "labels": LABELS, "predict": "leaf"}, "tree_distance"),
    "node": ({"kind": "hierarchy", "edges": ANIMALS, "labels": LABELS, "predict": "node"}, "wu_palmer"),
    "node_set": ({"kind": "hierarchy", "edges": ANIMALS, "labels": LABELS, "predict": "node_set"}, "hf_beta"),
}
LOSS_KEYS = {
    "matrix": {"rows": "actions", "values": [[0, 1, 2], [1, 0, 0.3], [1, 1, 0], [0.45, 0.45, 0.45]]},
    "f_beta": {"empty": 1},
}


def _draw(rng, probabilities):
    return (rng.random((*probabilities.shape[:-1], 1)) > probabilities.cumsum(-1)[..., :-1]).sum(-1)


def _scores_and_truth(output, rows, rng):
    """Calibrated scores: for flat outputs and sequences, the truth is drawn from them."""
    labels = np.array(output.get("labels", []))
    if output["kind"] == "subset":
        scores = rng.normal(0, 1.5, (rows, 3))
        return scores, [labels[marks].tolist() for marks in rng.random(scores.shape) < expit(scores)]
    if output["kind"] == "spans":
        scores = rng.normal(-2.5, 1.5, (rows, 3, 2, 3))
        true = _draw(rng, np.concatenate([expit(scores), np.zeros((rows, 3, 2, 1))], -1))  # 3 is no span
        places = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3)]
        cells = [[(start, end, row[start, end - start - 1]) for start, end in places] for row in true]
        return scores, [[[start, end, LABELS[y]] for start, end, y in row if y < 3] for row in cells]
    if output["kind"] == "matching":
        return rng.normal(0, 1.5, (rows, 2, 3)), [rng.permutation([*LABELS, None])[:2].tolist() for _ in range(rows)]
    if output["kind"] == "tree":
        heads = [[0, 1, int(rng.integers(1, 3))] for _ in range(rows)]
        if not len(labels):
            return rng.normal(0, 1.5, (rows, 4, 4)), heads
        return rng.normal(0, 1.5, (rows, 4, 4, 2)), [[[h, str(rng.choice(labels))] for h in row] for row in heads]
    scores = rng.normal(0, 1.5, (rows, 4, 3) if output["kind"] == "sequence" else (rows, 3))
    return scores, labels[_draw(rng, softmax(scores, -1))].tolist()


@pytest.fixture
def make_problem(write):
    """Seeded scores with their truth. They are also saved as problem.json and problem.jsonl."""

    def make(kind, rows=60, sharpened=1.0):
        output, loss = KINDS[kind]
        declared = {"kind": "log_odds" if output["kind"] in ("subset", "spans", "matching") else "logits"}
        if loss in ("f_beta", "spans", "zero_one"):
            declared["assume"] = "independent"
        spec = {"decispec": 1, "scores": declared, "output": output, "loss": {"kind": loss, **LOSS_KEYS.get(loss, {})}}
        scores, truth = _scores_and_truth(output, rows, np.random.default_rng(1))
        scores *= sharpened
        write("problem.json", spec)
        lines = (json.dumps({"scores": row.tolist(), "truth": true}) for row, true in zip(scores, truth, strict=True))
        write("problem.jsonl", "\n".join(lines))
        return Problem(spec, scores, truth)

    return make


@pytest.fixture(params=KINDS)
def problem(request, make_problem):
    """Every kind of output in turn."""
    return make_problem(request.param)
