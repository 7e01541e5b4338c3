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
from decispec.solver.head import Head
from decispec.solver.rows import Rows
from decispec.verify.reliability import clearest_gap
from decispec.verify.sample import Sample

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


# Calibration that the loss hides.

FLAT_REVIEW = make(ONE_COLUMN, choice("AB", actions=["pass", "review"]), matrix([[0, 1000], [1, 1]]))


def gap_in(data, scores, truth):
    return found(decispec.check(data, scores, truth), "miscalibrated")


def test_a_flat_review_cost_hides_no_miscalibration():
    p, truth = np.random.default_rng(0).uniform(0.22, 0.8, 1000), ["B"] * 30 + ["A"] * 970
    finding = gap_in(FLAT_REVIEW, p, truth)
    assert finding.witness["realised"] == pytest.approx(finding.witness["expected"])
    assert (finding.witness["label"], finding.witness["range"]) == ("B", [0, 1])
    assert (finding.witness["mean"], finding.witness["rate"]) == pytest.approx((p.mean(), 0.03))
    assert "--method platt" in finding.hint


def test_a_right_mean_hides_no_overconfidence():
    logits = np.random.default_rng(0).normal(0, 0.7, 2000)
    p, happened = sigmoid(2.5 * logits), flipped(sigmoid(logits))
    witness = gap_in(FLAT_REVIEW, p, np.where(happened, "B", "A")).witness
    both, true = np.r_[p, 1 - p], np.r_[happened, ~happened]
    inside = (witness["range"][0] <= both) & (both < witness["range"][1])
    assert (witness["mean"], witness["rate"]) == pytest.approx((both[inside].mean(), true[inside].mean()))
    assert codes(decispec.check(FLAT_REVIEW, sigmoid(logits), np.where(happened, "B", "A"))) == []


def test_calibration_is_audited_without_the_inputs():
    data = make(ONE_COLUMN, choice("AB"), matrix([[0, "amount"], [50, 0]]), inputs=["amount"])
    assert gap_in(data, np.full(100, 0.4), ["A"] * 100).witness["rate"] == 0


CRF = {"kind": "potentials", "transitions": np.zeros((3, 3)).tolist()}
LIKELIEST_IS_RIGHT = [0.5, 0.45, 0.05]  # half of the time, while the third is true far more often than the second


@pytest.mark.parametrize(
    "scores, output, loss, row, truths",
    [
        ("probabilities", choice(), "zero_one", LIKELIEST_IS_RIGHT, ["A", "C"]),
        ("probabilities", hierarchy("leaf"), "zero_one", [*LIKELIEST_IS_RIGHT, 0], ["x", "z"]),
        ("probabilities", sequence(), "hamming", [LIKELIEST_IS_RIGHT], [["a"], ["c"]]),
        (CRF, sequence(), "hamming", np.log([LIKELIEST_IS_RIGHT]), [["a"], ["c"]]),
        ("marginals", subset(), "hamming", [0.4, 0.1, 0], [[], ["c"]]),
        ("samples", subset(), "hamming", np.arange(10)[:, None] < [4, 1, 0], [[], ["c"]]),
        ("marginals", {"kind": "matching", "cover": "none"}, "hamming", [[0.4, 0.1, 0]], [[None], [2]]),
        (
            "probabilities",
            {"kind": "tree", "roots": "many"},
            "hamming",
            [[0, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0], [*LIKELIEST_IS_RIGHT, 0]],
            [[0, 0, 0], [0, 0, 2]],
        ),
    ],
)
def test_every_form_shows_what_its_loss_hides(scores, output, loss, row, truths):
    finding = gap_in(make(scores, output, loss), np.array([row] * 200), truths * 100)
    assert finding.witness["realised"] == pytest.approx(finding.witness["expected"])
    assert abs(finding.witness["mean"] - finding.witness["rate"]) > 0.2
    assert ("decispec calibrate" in finding.hint) == (scores not in (CRF, "samples"))


@pytest.mark.parametrize("seed", range(5))
def test_rare_labels_that_come_together_are_no_miscalibration(seed):
    labels = [str(i) for i in range(40)]
    truth = np.repeat(flipped(np.full((60, 1), 0.01), seed), 40, 1)
    data = make("marginals", subset(labels=labels), {"kind": "hamming"})
    assert clearest_gap(*audited(data, np.full((60, 40), 0.01), truth)) is None


def test_a_few_sound_draws_are_no_miscalibration():
    p = sigmoid(drawn(shape=(3000,))[0])
    draws = flipped(np.repeat(p[:, None], 5, 1), seed=2)
    assert clearest_gap(*audited(make("samples", subset(), "hamming"), draws, flipped(p))) is None


def audited(data, scores, truth):
    head = Head(decispec.load(data))
    return head, Sample(head, [Rows(scores, truth=truth)])


def test_a_rare_label_that_rounds_to_zero_is_no_miscalibration():
    p = np.random.default_rng(0).uniform(0, 0.006, 20_000)
    assert clearest_gap(*audited(FLAT_REVIEW, p.round(2), np.where(flipped(p), "B", "A"))) is None


# Rounding.


def saved(p, form):
    if form == "bfloat16":
        significand, exponent = np.frexp(p)
        return np.ldexp((significand * 256).round() / 256, exponent)
    return p.astype(form) if isinstance(form, str) else p.round(form).astype(np.float32)


@pytest.mark.parametrize("form", [2, 3, 4, "float16", "bfloat16"])
@pytest.mark.parametrize("classes", [2, 3, 10])
def test_rounding_neither_hides_a_second_softmax_nor_feigns_one(form, classes):
    labels = [str(i) for i in range(classes)]
    logits = drawn(labels, (200,), strength=4)[0]
    for kind, written in (("probabilities", np.asarray), ("log_probabilities", np.log)):
        data = make({"kind": kind, "tolerance": 0.06}, choice(labels), "zero_one")
        assert codes(decispec.check(data, saved(written(softmax(softmax(logits))), form))) == ["squashed-twice"]
        for weakness in (10, 100):
            assert codes(decispec.check(data, saved(written(softmax(logits / weakness)), form))) == []


@pytest.mark.parametrize("form", [2, 4, "float16"])
def test_a_few_distinct_rows_show_a_second_squashing(form):
    sure = np.tile(0.01 + 0.97 * np.eye(3), (10, 1))
    for data, twice in [
        (triage("probabilities"), softmax(sure)),
        (make("marginals", subset(), "hamming"), sigmoid(sure)),
        (make(ONE_COLUMN, choice("AB"), "zero_one"), sigmoid(sure[:, 0])),
        (make(ONE_COLUMN, choice("AB"), "zero_one"), sigmoid(2 * sure[:, 0] - 1)),  # a column of a second softmax
    ]:
        assert codes(decispec.check(data, saved(twice, form))) == ["squashed-twice"]


def test_the_leaves_of_a_weak_tree_are_no_second_softmax():
    data = make("probabilities", choice("AB"), "zero_one")
    p = np.tile([0.35, 0.62, 0.69], 1000)
    assert codes(decispec.check(data, np.c_[1 - p, p])) == []
    p = np.tile([0.28, 0.72], 500)  # at the edge, where only the truth can clear them
    assert codes(decispec.check(data, np.c_[1 - p, p], np.where(flipped(p), "B", "A"))) == []


# The winner's confidence.


@pytest.mark.parametrize("offset", [0, -2, 1])
def test_the_winners_confidence(offset):
    logits = drawn(shape=(500,))[0][:, 0] + offset
    truth = np.where(flipped(sigmoid(logits)), "B", "A")
    for kind, written in (("probabilities", sigmoid), ("log_odds", np.asarray)):
        data = make(ONE_COLUMN | {"kind": kind}, choice("AB"), "zero_one")
        assert codes(decispec.check(data, written(np.abs(logits)))) == ["looks-like-confidence"]
        hints = {each.code: each.hint for each in decispec.check(data, written(np.abs(logits)), truth).findings}
        assert "looks-like-confidence" in hints
        assert "confidence" in hints.get("columns-permuted", "confidence")
        assert codes(decispec.check(data, written(logits), truth)) == []


def test_a_common_label_is_no_confidence():
    data, rng = make(ONE_COLUMN, choice("AB"), "zero_one"), np.random.default_rng(0)
    p = rng.uniform(0.5, 1, 300)
    assert codes(decispec.check(data, p, np.where(flipped(p), "B", "A"))) == []
    assert "columns-permuted" in codes(decispec.check(data, p, np.where(flipped(p), "A", "B")))
    report = decispec.check(data, rng.uniform(0.8, 1, 300))
    assert codes(report) == [] and any("never under 1/2" in note for note in report.notes)


# Transposed axes.


def parsed(labels=(), rows=60, words=5):
    """Logits of arcs, with an offset for each word that the softmax ignores, and trees drawn from them."""
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (rows, words + 1, words + 1, len(labels) or 1))
    logits += 10 * np.arange(words + 1)[::-1, None, None] - 30 * np.triu(np.ones((words + 1, words + 1)))[..., None]
    picks = (logits + rng.gumbel(size=logits.shape)).reshape(rows, words + 1, -1).argmax(-1)[:, 1:]
    if not labels:
        return logits[..., 0], picks.tolist()
    return logits, [[[int(pick) // len(labels), labels[pick % len(labels)]] for pick in row] for row in picks]


@pytest.mark.parametrize("labels", [(), ("s", "o")])
def test_transposed_arcs(labels):
    logits, truth = parsed(labels)
    data = make("logits", {"kind": "tree", "roots": "many", "labels": list(labels)}, "hamming")
    assert codes(decispec.check(data, logits, truth)) == []
    assert (
        "scores[dependent, head]" in found(decispec.check(data, logits.swapaxes(1, 2), truth), "axes-transposed").hint
    )


def test_transposed_arcs_are_named_beside_the_errors_of_their_mask():
    logits, truth = parsed()
    logits[:, 0] = -np.inf
    data = make("logits", {"kind": "tree", "roots": "many"}, "hamming")
    report = decispec.check(data, logits.swapaxes(1, 2), [[0], *truth[1:]], lengths=[1] + [5] * 59)
    assert codes(report) == ["axes-transposed", "scores-not-finite"]


@pytest.mark.parametrize("rows, items", [(100, 4), (2, 40)])
@pytest.mark.parametrize("kind, sign, loss", [("log_odds", 1, "hamming"), ("utilities", 1, None), ("costs", -1, None)])
def test_transposed_pairs(rows, items, kind, sign, loss):
    rng = np.random.default_rng(0)
    truth = rng.permuted(np.tile(np.arange(items), (rows, 1)), axis=1)
    scores = sign * (rng.normal(-2, 1, (rows, items, items)) + 3 * np.eye(items)[truth])
    data = make(kind, {"kind": "matching", "cover": "both"}, loss)
    witness = found(decispec.check(data, scores.swapaxes(1, 2), truth), "axes-transposed").witness
    outscored = (sign * scores < sign * np.take_along_axis(scores, truth[..., None], 2)).sum(2)
    assert witness["transposed"] == pytest.approx(outscored.mean() / (items - 1))
    for other in (scores, -scores, scores + scores.swapaxes(1, 2), np.concatenate([scores, scores], 2)):
        assert "axes-transposed" not in codes(decispec.check(data, other, truth))
