"""Large sound specs are proved, and a verdict does not depend on the clock."""

import itertools
import time

import numpy as np
import pytest
from by_definition import codes, found, make

import decispec
from decispec.verify import budgets

PROVED = "Proved: the constraints can be met, and keep no label out."
LABELS = [f"l{i}" for i in range(1000)]
FIVE = {"kind": "count", "min": 5, "max": 5}


def subset(*constraints, labels=LABELS):
    return make("log_odds", {"kind": "subset", "labels": labels, "constraints": list(constraints)}, "hamming")


def matching(*constraints, cover="both", size=50):
    sides = {"rows": [f"r{i}" for i in range(size)], "columns": [f"c{i}" for i in range(size)]}
    return make("utilities", {"kind": "matching", "cover": cover, **sides, "constraints": list(constraints)})


EXCLUSIONS = [{"kind": "excludes", "of": [f"r{i}->c{i}", f"r{i + 1}->c{i + 2}"]} for i in range(10)]
IMPLICATIONS = [{"kind": "implies", "if": f"l{i}", "then": f"l{i + 1}"} for i in range(0, 60, 2)]
PARENTS = [{"kind": "implies", "if": f"l{i}", "then": f"l{i // 4}"} for i in range(4, 1000)]
SOUND = {
    "at most five, each with its parent": subset({"kind": "count", "max": 5}, *PARENTS),
    "exactly five": subset(FIVE),
    "exactly five, with implications": subset(FIVE, *IMPLICATIONS),
    "one from each half": subset(*({"kind": "count", "of": LABELS[i::2], "min": 1, "max": 1} for i in (0, 1))),
    "a perfect matching": matching(*EXCLUSIONS),
    "a matching that is no diagonal": matching({"kind": "excludes", "of": ["r0->c0", "r1->c1"]}),
    "a partial matching": matching(*EXCLUSIONS, cover="none"),
}


@pytest.fixture
def racing_clock(monkeypatch):
    """A machine so loaded that an hour passes between any two looks at the clock."""
    hours = itertools.count(time.monotonic(), 3600)
    monkeypatch.setattr(time, "monotonic", lambda: next(hours))


@pytest.mark.parametrize("name", SOUND)
def test_a_large_sound_spec_is_proved_under_any_load(name, racing_clock):
    report = decispec.check(SOUND[name])
    assert not report.findings and PROVED in report.notes


def test_the_one_label_that_is_kept_out_is_still_found():
    trap = [{"kind": "implies", "if": "l7", "then": LABELS[100:105]}]
    assert found(decispec.check(subset(FIVE, *trap)), "label-unreachable").witness["labels"] == ["l7"]


@pytest.mark.parametrize("seed", range(30))
def test_unreachable_pairs_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    pairs = [f"r{i}->c{j}" for i in range(4) for j in range(4)]
    constraints = [{"kind": "implies", "if": a, "then": b} for a, b in rng.choice(pairs, (5, 2)).tolist()]
    given = matching(*constraints, size=4)
    output = decispec.load(given).output
    feasible = [each for each in itertools.permutations(output.columns) if not output.violations(each)]
    seen = {label for each in feasible for label in output.occurrences(each).labels}
    out = [finding.witness.get("labels", pairs) for finding in decispec.check(given).findings]
    assert out == ([[pair for pair in pairs if pair not in seen]] if len(seen) < 16 else [])


def test_work_that_runs_out_is_no_proof(monkeypatch):
    monkeypatch.setattr(budgets, "FEASIBILITY_WORK", 0)
    report = decispec.check(SOUND["a matching that is no diagonal"])
    assert set(codes(report)) == {"not-proved"} and PROVED not in report.notes


def test_a_label_too_deep_for_the_size_is_found_among_many():
    report = decispec.check(subset({"kind": "count", "max": 4}, *PARENTS))
    assert found(report, "label-unreachable").witness["labels"] == LABELS[256:]


@pytest.mark.parametrize(("review", "expected"), [([], []), ([0.9], ["deployed-suboptimal"])])
def test_argmax_on_a_large_table_of_equal_mistakes(review, expected, monkeypatch):
    monkeypatch.setattr(budgets, "REGRET_STEPS", budgets.REGRET_STEPS / 100)
    labels = LABELS[:300]
    output = {"kind": "choice", "labels": labels, "actions": labels + ["review"] * len(review)}
    values = (1 - np.eye(300)).tolist() + [review * 300] * len(review)
    loss = {"kind": "matrix", "rows": "actions", "values": values}
    assert codes(decispec.check(make("probabilities", output, loss, deployed={"kind": "argmax"}))) == expected


def test_the_proof_admits_to_nodes_that_are_too_deep():
    constraints = [{"kind": "count", "max": 2}, {"kind": "excludes", "of": ["b", "x"]}]
    edges = [["root", "x"], ["x", "a"], ["root", "b"]]
    output = {"kind": "hierarchy", "labels": ["a", "b"], "edges": edges, "predict": "node_set"}
    report = decispec.check(make("logits", output | {"constraints": constraints}, "hamming"))
    assert not report.findings and PROVED not in report.notes
    assert any("too deep" in note for note in report.notes)
