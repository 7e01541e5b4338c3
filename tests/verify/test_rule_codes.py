"""Every code fires where it should, on nothing that is sound, and a check never raises."""

import json
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from by_definition import (
    TRIAGE,
    checked,
    choice,
    codes,
    found,
    hierarchy,
    make,
    matrix,
    random_scores,
    sequence,
    subset,
)
from scipy.optimize import linprog

import decispec
from decispec.verify import budgets
from decispec.verify.deployed import regret
from decispec.verify.rules import all_rules

PLAIN = make("probabilities", choice(), matrix(TRIAGE))
TAGS = ["O", "B-X", "I-X"]
NEEDS_A = {"kind": "count", "name": "needs a", "of": ["a"], "min": 1}
NO_A = {"kind": "count", "name": "no a", "of": ["a"], "max": 0}


def review(cost):
    output = choice(["ok", "bad"], actions=["pass", "block", "review"])
    return make({"kind": "probabilities", "positive": "bad"}, output, matrix([[0, 10], [10, 0], [cost, cost]]))


def scored(**keys):
    return PLAIN | {"scoring": {"rule": "brier"} | keys}


CAPPED = PLAIN | {"batch": {"kind": "capacity", "action": "A", "max": 1}}
FITTED_ELSEWHERE = {"version": 1, "fitted_for": {"costs": "0"}, "rows": 9, "charges": []}
CODED = {"kind": "nearest_code", "codes": {"A": 0, "B": 1, "C": 2}, "max_regret": 9}
ERRORS = [
    ("invalid-spec", PLAIN | {"los": 1}),
    ("invalid-spec", PLAIN | {"output": choice("ABA")}),
    ("invalid-spec", PLAIN | {"loss": {"kind": "matrix", "values": TRIAGE}}),
    ("invalid-spec", PLAIN | {"loss": matrix([[0, 1, 2], [1, 0], [1, 1, 0]])}),
    ("invalid-spec", PLAIN | {"loss": matrix([[0, 1, 2], [1, 0, float("nan")], [1, 1, 0]])}),
    ("invalid-spec", PLAIN | {"ignore": ["loss-missing"]}),
    ("invalid-spec", PLAIN | {"ignore": ["no-such-code"]}),
    ("invalid-spec", make("logits", hierarchy("node", edges=[["r", "x"], ["s", "y"]], labels=["x", "y"]), "zhao")),
    ("invalid-spec", scored(ties="split", require="superior")),
    ("invalid-spec", scored(rule="tsallis")),
    ("invalid-spec", scored(rule="briar")),
    ("scores-not-probabilities", make("margins", choice(), matrix(TRIAGE))),
    ("scores-not-probabilities", make("ranking_scores", subset(), "hamming")),
    ("loss-on-action-scores", make("costs", choice(), "zero_one")),
    ("loss-missing", make("logits", choice())),
    ("scores-do-not-fit-output", make("logits", subset(), "hamming")),
    ("scores-do-not-fit-output", make("marginals", choice(), "zero_one")),
    ("loss-does-not-fit-output", make("logits", choice(), "hf_beta")),
    ("loss-does-not-fit-output", make("logits", choice(actions=[*"ABC", "refer"]), "zero_one")),
    ("joint-needed", make("marginals", subset(), {"kind": "f_beta", "empty": 1})),
    ("joint-needed", make("logits", {"kind": "tree", "roots": "one"}, "zero_one")),
    ("infeasible-output", make("marginals", subset(NEEDS_A, NO_A), "hamming")),
    ("expectation-failed", PLAIN | {"expect": [{"scores": [0.46, 0.35, 0.19], "decision": "A"}]}),
    ("expectation-failed", PLAIN | {"expect": [{"scores": [0.2, 0.1, 0.2], "decision": "A"}]}),
    ("expectation-failed", PLAIN | {"expect": [{"scores": [0.5, 0.5], "decision": "A"}]}),
    ("expectation-failed", PLAIN | {"expect": [{"scores": [1, 0, 0], "decision": "D"}]}),
    ("deployed-suboptimal", PLAIN | {"deployed": {"kind": "argmax", "max_regret": 0.59}}),
    ("deployed-infeasible", make("marginals", subset(NEEDS_A), "hamming", deployed="componentwise")),
    ("encoding-dependent", PLAIN | {"deployed": CODED}),
    *(
        ("training-not-proper", PLAIN | {"training": {"loss": k}})
        for k in ("hinge", "ranking", "squared_error_on_codes")
    ),
    ("policy-stale", CAPPED | {"policy": FITTED_ELSEWHERE}),
    ("rule-not-proper", PLAIN | {"scoring": {"entropy": "sum(p**2)"}}),
    ("penalty-too-small", scored(penalty=0.16, require="superior")),
    ("ties-break-propriety", scored(penalty=1, ties="incorrect", require="strictly_proper")),
]
COOLED = {"kind": "logits", "calibration": {"kind": "temperature", "temperature": 2}}
WARNINGS = [
    ("unmatched-unstated", make("costs", {"kind": "matching", "cover": "none"})),
    ("label-unreachable", make("marginals", subset(NO_A), "hamming")),
    ("label-unreachable", make("logits", sequence(labels=["O", "I-X"], scheme="iob2"), "hamming")),
    ("scheme-missing", make("logits", sequence(labels=TAGS), "hamming")),
    ("action-never-optimal", review(6)),
    ("loss-rewards-error", make("logits", choice("AB"), matrix([[5, 0], [0, 1]]))),
    ("loss-rewards-error", make("logits", sequence(labels="ab"), matrix([[5, 0], [0, 1]]))),
    ("training-not-proper", PLAIN | {"training": {"loss": "focal"}}),
    ("prior-not-corrected", PLAIN | {"training": {"class_weights": {"B": 9}}}),
    ("prior-not-corrected", PLAIN | {"training": {"resampled": True}}),
    ("deployed-scale-unstated", make(COOLED, choice(), "zero_one", deployed="argmax")),
    ("not-proved", make("margins", choice(), "zero_one", deployed={"kind": "threshold", "at": 0.3, "label": "A"})),
]
BAD_SCORES = [
    ("scores-shape", "probabilities", [[0.5, 0.5]]),
    ("scores-not-finite", "logits", [[0, 1, np.nan]]),
    ("scores-not-finite", "logits", [[0, 1, np.inf]]),
    ("scores-out-of-range", "probabilities", [[2.4, 1.8, 0.5]]),
    ("scores-out-of-range", "probabilities", [[-1.5, 2.5, 0]]),
    ("scores-out-of-range", "log_probabilities", [[0.1, -3, -3]]),
    ("scores-not-normalised", "probabilities", [[0.2, 0.1, 0.2]]),
]
AUDITS = {"looks-like-probabilities", "squashed-twice", "columns-permuted", "miscalibrated", "truth-infeasible"}
AUDITS |= {"axes-transposed", "looks-like-confidence"}
AUDITS |= {"rows-reused"}


def test_no_code_is_left_untested():
    assert {case[0] for case in [*ERRORS, *WARNINGS, *BAD_SCORES]} | AUDITS == set(all_rules())


@pytest.mark.parametrize("code, data", ERRORS)
def test_errors(code, data):
    report = decispec.check(data)
    assert codes(report) == [code] and not report.ok
    assert report.findings[0].hint and report.findings[0].path


@pytest.mark.parametrize("code, data", WARNINGS)
def test_warnings_can_be_silenced(code, data):
    report, silenced = decispec.check(data), decispec.check(data | {"ignore": [code]})
    assert codes(report) == [code] and report.ok and report.findings[0].hint
    assert not silenced.findings and code in silenced.notes[-1]


@pytest.mark.parametrize("code, kind, scores", BAD_SCORES)
def test_bad_scores(code, kind, scores):
    report = decispec.check(make(kind, choice(), "zero_one"), scores)
    assert codes(report) == [code] and not report.ok


def test_a_crf_that_rules_steps_out_needs_no_scheme_for_its_best_path():
    scores = {"kind": "potentials", "transitions": [[0, 0, -np.inf], [0, 0, 0], [0, 0, 0]], "start": [0, 0, -np.inf]}
    reports = [decispec.check(make(scores, sequence(labels=TAGS), loss)) for loss in ("zero_one", "hamming")]
    assert [codes(report) for report in reports] == [[], ["scheme-missing"]]


def test_transposed_things_are_named():
    p = np.random.default_rng(0).dirichlet(np.ones(3), 5)
    assert "transposed" in found(decispec.check(PLAIN, p.T), "scores-shape").message
    assert "transposed" in found(decispec.check(PLAIN, p[:3].T), "scores-not-normalised").message
    example = {"scores": [0.7, 0.3], "decision": "B"}
    report = decispec.check(make("probabilities", choice("AB"), matrix([[0, 1], [5, 0]]), expect=[example]))
    assert "transposed" in found(report, "expectation-failed").message


def sound_specs():
    distributions = ["probabilities", "log_probabilities", "logits"]
    chain = {"kind": "potentials", "transitions": np.eye(3).tolist()}
    outputs = [
        (choice(), distributions),
        (choice("AB"), [{"kind": kind, "positive": "A"} for kind in ("probabilities", "log_odds")]),
        (subset({"kind": "count", "min": 1, "max": 2}), ["marginals", "log_odds", "samples"]),
        (sequence(labels=TAGS, scheme="iob2"), [*distributions, chain]),
        ({"kind": "matching", "cover": "none", "unmatched": 0}, ["marginals", "log_odds"]),
        ({"kind": "tree", "roots": "one"}, distributions),
        ({"kind": "tree", "roots": "many", "projective": True, "labels": ["s", "o"]}, distributions),
        *((hierarchy(predict), distributions) for predict in ("leaf", "node", "node_set")),
    ]
    for output, kinds in outputs:
        form = output.get("predict", output["kind"])
        yield from (make(kind, output) for kind in ("utilities", "costs"))
        for kind, loss in product(kinds, decispec.load(make("costs", output)).traits.losses):
            is_per_part = form in ("subset", "sequence", "tree", "matching") and kind not in ("samples", chain)
            scores = {"kind": kind, "assume": "independent"} if is_per_part and loss != "hamming" else kind
            if loss in ("absolute", "quadratic"):
                yield make(scores, output | {"ordinal": True}, loss)
            elif loss != "matrix":
                yield make(scores, output, {"kind": loss, "empty": 1} if loss == "f_beta" else loss)
    for kind, output in product(["margins", "ranking_scores"], [choice(), hierarchy("leaf")]):
        yield make(kind, output, "zero_one")
    yield from (PLAIN, review(1), make("logits", sequence(), matrix(TRIAGE)))
    yield PLAIN | {"training": {"loss": "brier", "class_weights": [2, 2, 2]}}
    yield make("margins", choice(), "zero_one", training={"loss": "hinge", "resampled": True})
    fitted = {"kind": "margins", "calibration": {"kind": "temperature", "temperature": 2}}
    yield make(fitted, choice(), matrix(TRIAGE), training={"loss": "hinge", "class_weights": "balanced"})


@pytest.mark.parametrize("data", list(sound_specs()))
def test_sound_specs_get_no_finding(data):
    spec, report = checked(data)
    assert not report.findings and any("for want of scores" in note for note in report.notes)
    rng = np.random.default_rng(0)
    scores = np.array([random_scores(spec, rng, 3) for _ in range(40)])
    assert not decispec.check(spec, scores).findings
    if spec.loss is not None:  # its own decisions are a truth of the right form, though too good to be calibrated
        truth = decispec.Decoder(spec).decode(scores).outputs
        truth = list(rng.choice(spec.output.labels, 40)) if spec.output.kind in ("choice", "hierarchy") else truth
        assert set(codes(decispec.check(spec, scores, truth))) <= {"miscalibrated"}


def test_all_findings_come_in_one_run():
    data = make("margins", choice("AB", actions=["A", "B", "C"]), matrix([[5, 0], [0, 1], [9, 9]]), deployed="nothing")
    assert codes(decispec.check(data, [[0, np.nan]])) == [
        "action-never-optimal",
        "invalid-spec",
        "loss-rewards-error",
        "scores-not-finite",
        "scores-not-probabilities",
    ]
    output = sequence({"kind": "count", "of": ["O"], "max": 0}, labels=TAGS)
    report = decispec.check(make("probabilities", output, "zero_one", training={"loss": "hinge"}), [[[2, 0, 0]]])
    assert codes(report) == [
        "joint-needed",
        "label-unreachable",
        "scheme-missing",
        "scores-out-of-range",
        "training-not-proper",
    ]


JUNK = [None, 3, "text", [], {}, [[]], [None], {"kind": []}, [["a", 1]], [[1, 2], [3]], object(), b"x", float("nan")]


@pytest.mark.parametrize("key", ["scores", "output", "loss", "deployed", "scoring", "training", "expect", "inputs"])
def test_a_malformed_section_is_reported(key):
    for junk in JUNK:
        report = decispec.check(PLAIN | {key: junk}, [[0.2, 0.3, 0.5]], ["A"])
        assert set(codes(report)) <= {"invalid-spec", "loss-missing"}, junk


@pytest.mark.parametrize("data", [PLAIN, make("logits", sequence(), "hamming"), make("marginals", subset(), "hamming")])
def test_malformed_data_is_reported(data):
    good = [random_scores(decispec.load(data), np.random.default_rng(0))] * 2
    for junk in JUNK[1:]:
        reports = decispec.check(data, junk), decispec.check(data, good, junk), decispec.check(data, good, lengths=junk)
        assert all(code.startswith("scores-") for report in reports for code in codes(report)), junk
        assert not reports[1].ok and not decispec.check(junk).ok


def test_a_rule_that_breaks_down_is_reported(monkeypatch):
    monkeypatch.setattr(regret, "regrets_of", None)
    report = decispec.check(PLAIN | {"deployed": {"kind": "argmax"}, "training": {"loss": "hinge"}})
    assert codes(report) == ["not-proved", "training-not-proper"]


@pytest.mark.parametrize("seed", range(30))
def test_actions_that_never_win_against_a_linear_programme(seed):
    rng = np.random.default_rng(seed)
    costs = rng.uniform(0, 1, (7, rng.integers(2, 6)))
    count, never = costs.shape[1], []
    for action, row in enumerate(costs):  # the widest margin by which it can beat all others
        rivals = np.c_[row - np.delete(costs, action, 0), np.ones(6)]
        bounds = [(0, 1)] * count + [(None, None)]
        if linprog(np.r_[np.zeros(count), -1], rivals, np.zeros(6), [[1] * count + [0]], [1], bounds).fun > 0:
            never.append(f"a{action}")
    output = choice("ABCDE"[:count], actions=[f"a{i}" for i in range(7)])
    report = decispec.check(make("logits", output, matrix(costs * 10.0 ** rng.integers(-6, 7, count))))
    assert [finding.witness["action"] for finding in report.findings] == never


def test_an_action_that_only_ties_wins_by_the_rule_for_ties():
    assert codes(decispec.check(review(5))) == ["action-never-optimal"]
    assert codes(decispec.check(review(5) | {"ties": "last"})) == []


def test_running_out_of_work_on_actions_is_reported(monkeypatch):
    monkeypatch.setattr(budgets, "ACTIONS_STEPS", -1)
    assert codes(decispec.check(review(6))) == ["not-proved"]


def test_cut_offs_are_printed():
    assert (
        "Cut-offs on P(bad): 'pass' up to 0.1, then 'review' up to 0.9, then 'block'."
        in decispec.check(review(1)).notes
    )


def test_checking_a_small_choice_loads_no_solver_library(tmp_path):
    data = make("probabilities", choice(actions=[*"ABC", "refer"]), matrix([*TRIAGE, [0.45] * 3]))
    data["expect"] = [{"scores": [0.46, 0.35, 0.19], "decision": "refer"}]
    (tmp_path / "spec.json").write_text(json.dumps(data))
    command = [sys.executable, "-X", "importtime", "-m", "decispec", "check", "spec.json"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "numpy" in loaded
    assert not loaded & {"ortools", "sympy", "numba"}
