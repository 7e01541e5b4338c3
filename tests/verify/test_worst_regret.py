"""The worst regret on a choice, against linear programmes written apart and solved by scipy."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from by_definition import (
    TRIAGE,
    checked,
    choice,
    codes,
    deployed_decision,
    found,
    is_proved,
    make,
    matrix,
    random_scores,
    regret_of,
)
from scipy.optimize import linprog

import decispec
from decispec.solver.losses.actions import ActionLoss
from decispec.verify import budgets
from decispec.verify.deployed import regret

READINGS = [
    {"kind": "probabilities"},
    {"kind": "logits"},
    {"kind": "log_probabilities"},
    {"kind": "probabilities", "calibration": {"kind": "temperature", "temperature": 2}},
    {"kind": "ranking_scores", "calibration": {"kind": "temperature", "temperature": 0.5}},
    {"kind": "margins", "calibration": {"kind": "platt", "slope": 1.5, "intercept": -0.3}},
    {"kind": "probabilities", "positive": "A"},
    {"kind": "log_odds", "positive": "B"},
    {"kind": "margins", "positive": "B", "calibration": {"kind": "platt", "slope": 2, "intercept": 1}},
    {"kind": "margins", "positive": "A", "calibration": {"kind": "isotonic", "knots": [[-2, 0], [0, 0.3], [2, 1]]}},
]


def supremum(spec, costs):
    rule, labels = spec.deployed, spec.output.labels
    unit, prior, worst = np.eye(len(labels)), spec.scores.prior, 0
    weights = np.array([prior.deployed[y] / prior.trained[y] if prior else 1 for y in labels])
    for i, label in enumerate(labels):
        below = list(unit - unit[i])  # rows f, with f @ p <= 0 wherever the rule picks the label
        if rule.kind == "threshold":
            chosen = labels.index(rule.label)
            below[chosen] = unit[chosen] - rule.at
            below = [rule.at - unit[chosen]] if i == chosen else below
        elif rule.kind == "nearest_code":
            coding = np.array([rule.codes[y] for y in labels])
            below = [(coding - coding[i]) ** 2 - (coding - other) ** 2 for other in coding]
        for rival in costs:
            gains = costs[spec.actions.index(rule.actions.get(label, label))] - rival
            best = linprog(-gains, np.array(below) / weights, np.zeros(len(below)), [np.ones(len(labels))], [1])
            worst = max(worst, -best.fun)
    return worst


@pytest.mark.parametrize(
    "seed, case", list(enumerate(product(READINGS, ["argmax", "threshold", "nearest_code"], [False, True], range(2))))
)
def test_the_witness_replays_and_reaches_the_supremum(seed, case):
    (scores, kind, has_prior, _), rng = case, np.random.default_rng(seed)
    labels = list("ABCDE"[: 2 if "positive" in scores else rng.integers(2, 6)])
    costs = rng.uniform(1, 6, (len(labels), len(labels))).round(1) * (1 - np.eye(len(labels)))
    costs = np.vstack([costs, np.full(len(labels), 0.9)]) * rng.choice([1, 1, 1000, 0.01])

    def by_label(values):
        return dict(zip(labels, values.tolist(), strict=True))

    rule = {"kind": kind}
    rule |= {"at": round(rng.uniform(0.1, 0.9), 2), "label": "B"} if kind == "threshold" else {}
    rule |= {"codes": by_label(rng.permutation(len(labels)) ** 2)} if kind == "nearest_code" else {}
    if has_prior:
        scores = scores | {"prior": {key: by_label(rng.integers(1, 9, len(labels))) for key in ("trained", "deployed")}}
    output = choice(labels, actions=[*labels, "refer"], ordinal=True)
    spec, report = checked(make(scores, output, matrix(costs), deployed=rule, ties=["first", "last"][seed % 2]))
    witness, worst = found(report, "deployed-suboptimal").witness, supremum(spec, costs)
    assert witness["regret"] == pytest.approx(worst, rel=1e-7) and witness["is_worst_case"]
    assert deployed_decision(spec, witness["scores"]) == witness["deployed"]
    assert regret_of(spec, witness["scores"], witness["deployed"]) == pytest.approx(worst, abs=1e-3)
    assert regret_of(spec, witness["scores"], witness["optimal"]) == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_many_labels_that_lead_to_one_action(seed):
    rng, labels, actions = np.random.default_rng(seed), list("ABCDEFGH"), ["keep", "drop"]
    costs = rng.uniform(0, 5, (2, 8)).round(seed % 2)
    rule = {"kind": "argmax", "actions": {y: actions[at] for y, at in zip(labels, costs.argmin(0), strict=True)}}
    shares = {key: {y: int(rng.integers(1, 9)) for y in labels} for key in ("trained", "deployed")}
    scores = {"kind": "probabilities", "prior": shares if seed > 2 else None}
    spec, report = checked(make(scores, choice(labels, actions=actions), matrix(costs), deployed=rule))
    witness = found(report, "deployed-suboptimal").witness
    assert witness["regret"] == pytest.approx(supremum(spec, costs), rel=1e-7) and witness["is_worst_case"]


def test_zero_one_on_many_labels_needs_no_table(monkeypatch):
    monkeypatch.delattr(ActionLoss, "table_at")
    labels = [f"l{i}" for i in range(2000)]
    kept = {"kind": "argmax", "actions": {label: label for label in labels}}
    assert is_proved(decispec.check(make("probabilities", choice(labels), "zero_one", deployed=kept)))
    merged = {"kind": "argmax", "actions": dict.fromkeys(labels, "l0")}
    report = decispec.check(make("probabilities", choice(labels), "zero_one", deployed=merged))
    assert found(report, "deployed-suboptimal").witness["deployed"] == "l0"


def test_the_worked_example():
    report = decispec.check(make("probabilities", choice(), matrix(TRIAGE), deployed="argmax"))
    witness = found(report, "deployed-suboptimal").witness
    assert witness["regret"] == 0.6 and witness["scores"] == pytest.approx([1 / 3] * 3, abs=0.01)


def binary(values, rule, **others):
    return make({"kind": "probabilities", "positive": "B"}, choice("AB"), matrix(values), deployed=rule, **others)


@pytest.mark.parametrize("missed", [1, 4, 5, 0.3, 1e6, 1e12])
def test_the_right_threshold_is_proved_and_one_beside_it_is_not(missed):
    at = 1 / (1 + missed)
    spec, report = checked(binary([[0, missed], [1, 0]], {"kind": "threshold", "at": at}))
    assert is_proved(report) and not report.findings
    for scores in (random_scores(spec, np.random.default_rng(seed)) for seed in range(20)):
        assert regret_of(spec, scores, deployed_decision(spec, scores)) < 1e-9
    for factor in (0.99, 1.01):
        assert not is_proved(decispec.check(binary([[0, missed], [1, 0]], {"kind": "threshold", "at": at * factor})))


def test_a_threshold_may_make_up_for_the_prior():
    prior = {"trained": {"A": 0.5, "B": 0.5}, "deployed": {"A": 0.9, "B": 0.1}}
    scores = {"kind": "probabilities", "positive": "B", "prior": prior}
    reports = [
        decispec.check(make(scores, choice("AB"), "zero_one", deployed={"kind": "threshold", "at": at}))
        for at in (0.9, 0.5)
    ]
    assert [codes(report) for report in reports] == [[], ["deployed-suboptimal"]]


def test_one_huge_cost_does_not_hide_a_small_regret():
    values = [[0, 1, 1], [1, 0, 1], [1, 1, 0], [0.6, 0.6, 0.6], [1e13, 1e13, 1e13]]
    data = make("probabilities", choice(actions=[*"ABC", "refer", "never"]), matrix(values), deployed="argmax")
    assert found(decispec.check(data), "deployed-suboptimal").witness["regret"] == pytest.approx(2 / 3 - 0.6)


@pytest.mark.parametrize("cell", ["0.75 * amount", "min(amount, 50)", "1 + amount * rate", "max(5, amount - 500)"])
def test_inputs_are_part_of_the_witness(cell):
    inputs = [name for name in ("amount", "rate") if name in cell]
    spec, report = checked(binary([[0, cell], [1, 0]], {"kind": "threshold", "at": 1 / 6}, inputs=inputs))
    witness = found(report, "deployed-suboptimal").witness
    assert deployed_decision(spec, witness["scores"]) == witness["deployed"]
    replayed = regret_of(spec, witness["scores"], witness["deployed"], witness["inputs"])
    assert replayed == pytest.approx(witness["regret"], abs=1e-3) and replayed > 0


def test_costs_in_proportion_are_proved_for_all_inputs_and_curved_ones_are_not():
    rule = {"kind": "threshold", "at": 0.2}
    straight = decispec.check(binary([[0, "0.4 * x + 4"], ["0.1 * x + 1", 0]], rule, inputs=["x"]))
    curved = decispec.check(binary([[0, "4 * min(x, 1e9)"], ["x", 0]], rule, inputs=["x"]))
    assert is_proved(straight) and not straight.findings
    assert found(curved, "deployed-suboptimal").witness["inputs"]["x"] > 1e9


def test_running_out_of_work_is_not_a_proof(monkeypatch):
    monkeypatch.setattr(budgets, "REGRET_STEPS", -1)
    assert codes(decispec.check(binary([[0, 1], [1, 0]], "argmax"))) == ["not-proved"]


def test_a_regret_found_before_the_work_ran_out_is_not_called_the_worst(monkeypatch):
    complete = regret.Regrets.worst
    monkeypatch.setattr(regret.Regrets, "worst", lambda *given: replace(complete(*given), is_complete=False))
    finding = found(decispec.check(binary([[0, 5], [1, 0]], "argmax")), "deployed-suboptimal")
    assert not finding.witness["is_worst_case"] and "other rows may waste more" in finding.message


def test_a_long_witness_is_told_by_label():
    costs = 1 - np.eye(40)
    costs[30, 35] = 3
    report = decispec.check(make("probabilities", choice(f"l{i}" for i in range(40)), matrix(costs), deployed="argmax"))
    assert "{l30: 0.5, l35: 0.5} (the others 0)" in found(report, "deployed-suboptimal").message


def test_a_refuted_rule_does_not_stop_a_decoder():
    decoder = decispec.Decoder(make("probabilities", choice(), matrix(TRIAGE), deployed="argmax"))
    assert decoder.decode([[0.46, 0.35, 0.19]]).outputs == ["B"]
