"""The audits on seeded scores, healthy and with each fault put in."""

import numpy as np
import pytest
from by_definition import (
    TRIAGE,
    choice,
    codes,
    found,
    hierarchy,
    make,
    matrix,
    sequence,
    sigmoid,
    softmax,
    subset,
)

import decispec

ONE_COLUMN = {"kind": "probabilities", "positive": "B"}


def drawn(labels="ABC", shape=(1000,), strength=2.0, seed=0):
    """Logits, and a truth that is drawn from them."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, strength, (*shape, len(labels)))
    return logits, np.array(list(labels))[(logits + rng.gumbel(size=logits.shape)).argmax(-1)].tolist()


def flipped(p, seed=1):
    return np.random.default_rng(seed).random(np.shape(p)) < p


def triage(kind):
    return make(kind, choice(), matrix(TRIAGE))


@pytest.mark.parametrize("rows", [1, 5, 30, 1000])
@pytest.mark.parametrize("strength", [0.1, 1, 8])
def test_healthy_scores_get_no_finding(rows, strength):
    logits, truth = drawn(shape=(rows,), strength=strength)
    assert codes(decispec.check(triage("logits"), logits, truth)) == []
    assert codes(decispec.check(triage("probabilities"), softmax(logits).astype(np.float16), truth)) == []
    assert (
        codes(decispec.check(make("marginals", subset(), "hamming"), sigmoid(logits), flipped(sigmoid(logits)))) == []
    )


def test_probabilities_declared_as_something_else():
    logits, _ = drawn()
    for data, scores in [
        (triage("logits"), softmax(logits)),
        (make("marginals", subset(), "hamming"), softmax(logits)),
        (make("log_odds", subset(), "hamming"), sigmoid(logits)),
        (make(ONE_COLUMN | {"kind": "log_odds"}, choice("AB"), "zero_one"), sigmoid(logits[:, 0] / 8)),
    ]:
        assert codes(decispec.check(data, scores)) == ["looks-like-probabilities"]


@pytest.mark.parametrize("classes, digits", [(2, 3), (3, 2), (10, 4), (200, 7)])
def test_a_second_softmax_shows_through_rounding(classes, digits):
    labels = [str(i) for i in range(classes)]
    twice = softmax(softmax(drawn(labels, (200,))[0])).round(digits)
    for kind, scores in (("probabilities", twice), ("log_probabilities", np.log(twice))):
        data = make({"kind": kind, "tolerance": 0.02}, choice(labels), "zero_one")
        assert codes(decispec.check(data, scores)) == ["squashed-twice"]


def test_a_second_sigmoid():
    twice = sigmoid(sigmoid(drawn()[0])).round(3)
    assert codes(decispec.check(make("marginals", subset(), "hamming"), twice)) == ["squashed-twice"]
    assert codes(decispec.check(make(ONE_COLUMN, choice("AB"), "zero_one"), twice[:, 0])) == ["squashed-twice"]


def test_the_truth_tells_a_weak_model_from_a_squashed_one():
    logits, truth = drawn(strength=0.25, shape=(3000,))
    assert "squashed-twice" in codes(decispec.check(triage("probabilities"), softmax(softmax(logits)), truth))
    p = np.random.default_rng(0).uniform(0.55, 0.7, 1000)
    assert codes(decispec.check(make(ONE_COLUMN, choice("AB"), "zero_one"), p, np.where(flipped(p), "B", "A"))) == []


@pytest.mark.parametrize(
    "output, loss, shape",
    [
        (choice("xyzw"), "zero_one", (300,)),
        (sequence(labels="xyzw"), "hamming", (100, 3)),
        (hierarchy("node_set"), "hf_beta", (300,)),
    ],
)
def test_the_order_that_is_named_mends_the_spec(output, loss, shape):
    logits, truth = drawn("xyzw", shape)
    scores = logits[..., [2, 0, 1, 3]]
    order = found(decispec.check(make("logits", output, loss), scores, truth), "columns-permuted").witness["labels"]
    assert order == list("zxyw")
    assert codes(decispec.check(make("logits", output | {"labels": order}, loss), scores, truth)) == []


def test_sorted_columns_are_named_from_one_row_a_label():
    labels = [str(i) for i in range(300)]
    logits = np.random.default_rng(0).normal(size=(300, 300)) + 8 * np.eye(300)
    report = decispec.check(make("logits", choice(labels), "zero_one"), logits[:, np.argsort(labels)], labels)
    assert found(report, "columns-permuted").witness["labels"] == sorted(labels)


def test_the_wrong_positive_label():
    margins = drawn()[0][:, 0]
    data = make({"kind": "margins", "positive": "B"}, choice("AB"), "zero_one")
    report = decispec.check(data, margins, np.where(flipped(sigmoid(margins)), "A", "B"))
    assert "positive: A" in found(report, "columns-permuted").hint


def test_shifted_class_shares_are_not_a_permutation():
    logits = drawn()[0][:, 0] - 3
    truth = np.where(flipped(sigmoid(logits)), "B", "A")
    report = decispec.check(make(ONE_COLUMN, choice("AB"), "zero_one"), sigmoid(logits + 6), truth)
    assert codes(report) == ["miscalibrated"]


@pytest.mark.parametrize("factor", [3, 1 / 3])
def test_miscalibration_and_its_cure(factor):
    logits, truth = drawn()
    witness = found(decispec.check(triage("logits"), logits * factor, truth), "miscalibrated").witness
    risks = softmax(logits * factor) @ np.transpose(TRIAGE)
    realised = np.array(TRIAGE)[risks.argmin(1), ["ABC".index(y) for y in truth]].mean()
    assert [witness["expected"], witness["realised"]] == pytest.approx([risks.min(1).mean(), realised])
    assert not witness["interval"][0] <= realised <= witness["interval"][1]
    cured = {"kind": "logits", "calibration": {"kind": "temperature", "temperature": factor}}
    assert codes(decispec.check(triage(cured), logits * factor, truth)) == []


@pytest.mark.parametrize("output, loss", [(choice("AB"), matrix([[0, 5000], [50, 0]])), (sequence(labels="AB"), None)])
def test_a_rare_dear_error_that_does_not_come_is_no_miscalibration(output, loss):
    shape = (100,) if loss else (100, 1)
    data = make("probabilities", output, loss or matrix([[0, 5000], [50, 0]]))
    assert codes(decispec.check(data, np.tile([0.998, 0.002], (*shape, 1)), np.full(shape, "A").tolist())) == []


def test_a_rare_dear_error_that_depends_on_the_inputs():
    data = make(ONE_COLUMN, choice("AB"), matrix([[0, "amount"], [50, 0]]), inputs=["amount"])
    assert codes(decispec.check(data, np.full(100, 0.002), ["A"] * 100, inputs={"amount": np.full(100, 5000)})) == []


@pytest.mark.parametrize(
    "output, shape, truth, broken",
    [
        (subset({"kind": "count", "name": "one", "max": 1}), (3,), ["a", "b"], "one"),
        (sequence(labels=["O", "B-X", "I-X"], scheme="iob2"), (2, 3), ["O", "I-X"], "scheme: iob2"),
        ({"kind": "tree", "roots": "one"}, (3, 3), [0, 0], "roots: one"),
        ({"kind": "matching", "cover": "rows"}, (2, 2), [1, 1], "one row for each column"),
    ],
)
def test_infeasible_truths(output, shape, truth, broken):
    report = decispec.check(make("costs", output), np.zeros((1, *shape)), [truth])
    assert found(report, "truth-infeasible").witness == {"truth": truth, "broken": [broken]}


def test_every_row_is_screened_though_the_audits_sample():
    logits, truth = drawn(shape=(50_000,))
    assert any("a random sample of 20,000" in note for note in decispec.check(triage("logits"), logits, truth).notes)
    logits[49_998, 1] = np.nan
    assert found(decispec.check(triage("logits"), logits), "scores-not-finite").witness == {"row": 49_998}
