"""Every verdict on a deployed rule, replayed or confirmed by enumeration."""

import json
from itertools import product

import numpy as np
import pytest
from by_definition import (
    checked,
    choice,
    codes,
    deployed_decision,
    found,
    hierarchy,
    is_proved,
    make,
    matrix,
    random_scores,
    regret_of,
    sequence,
    sizes,
    subset,
)

import decispec
from decispec.spec.definitions import violations

INDEPENDENT = {"kind": "marginals", "assume": "independent"}
JOINT = {"kind": "logits", "assume": "independent"}
TAGS = ["O", "B-X", "I-X"]
HEURISTICS = [
    *({"kind": kind} for kind in ("argmax", "top_down", "plurality", "hie", "crm")),
    {"kind": "threshold", "at": 0.5},
    {"kind": "expected_information", "lambda": 0.3},
    {"kind": "information_threshold", "at": 0.5},
]


def on_sets():
    weighted = {"kind": "hamming", "false_positive": 1, "false_negative": {"a": 3, "b": 3, "c": 3}}
    prior = {"trained": dict.fromkeys("abc", 0.5), "deployed": dict.fromkeys("abc", 0.1)}
    readings = [
        ("marginals", "hamming"),
        ("log_odds", weighted),
        ("samples", "hamming"),
        ("samples", "zero_one"),
        ("samples", {"kind": "f_beta", "empty": 1}),
        (INDEPENDENT, "zero_one"),
        (INDEPENDENT, {"kind": "f_beta", "empty": 0}),
        ({"kind": "marginals", "prior": prior}, "hamming"),
        ({"kind": "margins", "calibration": {"kind": "platt", "slope": 2, "intercept": -1}}, "hamming"),
    ]
    limits = [
        [],
        [{"kind": "count", "min": 1}],
        [{"kind": "implies", "if": "a", "then": "b"}],
        [{"kind": "linear", "terms": {"a": 0.1, "b": 0.2, "c": -0.1}, "max": 0.25}],
    ]
    rules = [{"kind": "componentwise"}, {"kind": "threshold", "at": 0.25}]
    for (scores, loss), limit, rule in product(readings, limits, rules):
        yield make(scores, subset(*limit), loss, deployed=rule | {"reads": "calibrated"})
    for scores, limit in product(["utilities", "costs"], limits):
        yield make(scores, subset(*limit), deployed="componentwise")


def on_sequences():
    outputs = [
        sequence(),
        sequence(labels=TAGS, scheme="iob2"),
        sequence({"kind": "count", "of": ["a"], "max": 2}),
        sequence({"kind": "pattern", "regex": "a* b* c*"}),
        sequence({"kind": "transitions", "forbid": [["c", "c"]]}),
    ]
    flat, sticky = ({"kind": "potentials", "transitions": (k * np.eye(3) + 1).tolist()} for k in (0, 2))
    readings = [
        ("probabilities", "hamming"),
        ("log_probabilities", matrix([[0, 1, 2], [1, 0, 0.2], [1, 1, 0]])),
        ("probabilities", matrix([[0, 1, 1], [1.001, 0, 1], [1, 1, 0]])),
        ("logits", matrix([[0, 2, 2], [2, 0, 2], [2, 2, 0]])),
        (JOINT, "zero_one"),
        (flat, "zero_one"),
        (sticky, "zero_one"),
        (sticky, "hamming"),
        ("costs", None),
    ]
    for output, (scores, loss) in product(outputs, readings):
        yield make(scores, output, loss, deployed="componentwise")


def on_trees_and_matchings():
    one_subject = {"kind": "count", "of": ["s"], "max": 1, "per": "head"}
    for keys, (scores, loss) in product(
        [{"roots": "one"}, {"roots": "many", "projective": True}, {"roots": "one", "labels": ["s", "o"]}],
        [("probabilities", "hamming"), (JOINT, "zero_one"), ("utilities", None), ("costs", None)],
    ):
        limits = [one_subject] if "labels" in keys else []
        yield make(scores, {"kind": "tree", **keys, "constraints": limits}, loss, deployed="componentwise")
    shapes = [{"cover": cover} for cover in ("rows", "columns", "both", "none")]
    shapes += [{"cover": "none", "rows": ["p"], "columns": ["u", "v"], "unmatched": cost} for cost in (0, 0.2)]
    shapes += [{"cover": "rows", "rows": ["p", "q"], "columns": ["u", "v", "w"]}]
    for keys, (scores, loss) in product(shapes, [("marginals", "hamming"), ("log_odds", "hamming"), ("costs", None)]):
        yield make(scores, {"kind": "matching", **keys}, loss, deployed="componentwise")


def on_hierarchies():
    losses = {
        "leaf": ["zero_one", "tree_distance", "lca_height"],
        "node": ["tree_distance", "wu_palmer", "zhao"],
        "node_set": ["hamming", "hf_beta"],
    }
    for predict, rule in product(losses, HEURISTICS):
        for loss in losses[predict]:
            yield make("probabilities", hierarchy(predict), loss, deployed=rule)
    small = hierarchy("node_set", constraints=[{"kind": "count", "max": 3}])
    yield from (make("logits", small, "hamming", deployed=rule) for rule in HEURISTICS)
    yield from (make("utilities", hierarchy(predict), deployed="argmax") for predict in losses)


def name_of(data):
    parts = (data.get(key, {}) for key in ("output", "scores", "loss", "deployed"))
    return "-".join(part.get("predict") or part.get("kind", "") for part in parts)


@pytest.mark.parametrize(
    "data", [*on_sets(), *on_sequences(), *on_trees_and_matchings(), *on_hierarchies()], ids=name_of
)
def test_each_verdict_holds(data):
    spec, report = checked(data | {"ignore": ["unmatched-unstated"]})
    assert set(codes(report)) <= {"deployed-suboptimal", "deployed-infeasible"}, str(report)
    assert is_proved(report, "`") == report.ok
    for finding in report.findings:
        witness = json.loads(json.dumps(finding.witness, allow_nan=False))
        assert deployed_decision(spec, witness["scores"]) == witness["deployed"]
        broken = violations(spec, witness["deployed"], sizes(spec, witness["scores"])[1])
        if finding.code == "deployed-infeasible":
            assert broken and broken == witness["broken"]
        else:
            assert not broken
            assert regret_of(spec, witness["scores"], witness["deployed"]) == pytest.approx(witness["regret"], abs=1e-9)
            assert regret_of(spec, witness["scores"], witness["optimal"]) < 1e-9 < witness["regret"]
    rng = np.random.default_rng(1)
    for scores in (random_scores(spec, rng) for _ in range(25 * report.ok)):
        decision = deployed_decision(spec, scores)
        assert not violations(spec, decision, sizes(spec, scores)[1])
        assert regret_of(spec, scores, decision) < 1e-9


@pytest.mark.parametrize(
    "data, worst",
    [
        (make("marginals", subset(), {"kind": "hamming", "false_negative": 3}, deployed="componentwise"), 3.0),
        (make("probabilities", hierarchy("leaf"), "tree_distance", deployed="argmax"), 2 / 3),
    ],
)
def test_max_regret_is_held_against_the_exact_worst_case(data, worst):
    def tolerating(regret):
        return checked(data | {"deployed": data["deployed"] | {"max_regret": regret}})

    assert is_proved(tolerating(worst + 1e-6)[1], "`")
    spec, report = tolerating(worst - 1e-5)
    witness = found(report, "deployed-suboptimal").witness
    assert regret_of(spec, witness["scores"], deployed_decision(spec, witness["scores"])) > worst - 1e-5


def test_regret_adds_up_along_a_sequence():
    rule = {"kind": "componentwise", "max_regret": 5}
    report = decispec.check(make("probabilities", sequence(labels="ab"), matrix([[0, 3], [1, 0]]), deployed=rule))
    assert found(report, "deployed-suboptimal").witness["regret"] > 5


def test_a_limit_far_out_is_still_broken():
    output = sequence({"kind": "count", "name": "forty", "of": ["a"], "max": 40})
    witness = found(decispec.check(make("logits", output, "hamming", deployed="argmax")), "deployed-infeasible").witness
    assert witness["broken"] == ["forty"] and witness["deployed"].count("a") > 40


def test_a_fruitless_search_is_not_a_proof():
    rule = {"kind": "top_down", "max_regret": 100}
    report = decispec.check(make("probabilities", hierarchy("leaf"), "lca_height", deployed=rule))
    assert codes(report) == ["not-proved"] and not is_proved(report)


def test_an_order_with_swapped_actions_is_not_proved():
    rule = {"kind": "argmax", "actions": {"A": "B"}}
    assert codes(decispec.check(make("margins", choice(), "zero_one", deployed=rule))) == ["not-proved"]
    assert is_proved(decispec.check(make("margins", choice(), "zero_one", deployed="argmax")))


@pytest.mark.parametrize("seed", range(20))
def test_two_codings_decide_differently(seed):
    rng = np.random.default_rng(seed)
    labels = "ABCDEF"[: rng.integers(3, 7)]
    coding = dict(zip(labels, (rng.permutation(len(labels)) ** rng.integers(1, 5)).tolist(), strict=True))
    scores = ["probabilities", "logits", "log_probabilities"][seed % 3]
    rule = {"kind": "nearest_code", "codes": coding}
    spec, report = checked(make(scores, choice(labels), "zero_one", deployed=rule))
    witness = found(report, "encoding-dependent").witness
    first, second = witness["codings"]
    assert first == coding and sorted(second.values()) == sorted(coding.values())
    assert [deployed_decision(spec, witness["scores"], each) for each in (first, second)] == witness["decisions"]
    assert len(set(witness["decisions"])) == 2


def test_ordinal_codes_are_judged_against_the_loss():
    rule = {"kind": "nearest_code", "codes": {"A": 0, "B": 1, "C": 2}}
    gaps, output = np.abs(np.arange(3) - np.arange(3)[:, None]), choice(ordinal=True)
    squared, absolute = (decispec.check(make("logits", output, matrix(gaps**k), deployed=rule)) for k in (2, 1))
    assert is_proved(squared) and not squared.findings
    assert codes(absolute) == ["deployed-suboptimal"]
