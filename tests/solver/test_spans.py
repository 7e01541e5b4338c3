"""The probabilities of spans against enumeration, and what is special to a span scorer."""

import gc
from collections import Counter
from itertools import product

import numpy as np
import pytest
from cases import exact_sum
from draws import pick, softmax
from scipy.special import expit

import decispec
from decispec.spec import Sequence
from decispec.spec.definitions import violations
from decispec.spec.outputs.schemes import PREFIXES

INDEPENDENT = {"kind": "logits", "assume": "independent"}
IOB2 = {"kind": "sequence", "labels": ["O", "B-X", "I-X"], "scheme": "iob2"}


def document(scores, output, loss=None, **keys):
    scores, loss = ({"kind": each} if isinstance(each, str) else each for each in (scores, loss))
    return {"decispec": 1, "scores": scores, "output": output, "loss": loss, **keys}


def scorer(overlap="none", *constraints):
    return {"kind": "spans", "labels": ["X", "Y"], "overlap": overlap, "constraints": list(constraints)}


def chances_by_enumeration(output, emissions, steps):
    """Of each span, given the scheme, and of each tag, whatever the scheme."""
    labels, sequence = output["labels"], Sequence(**output)
    paths = [list(path) for path in product(range(len(labels)), repeat=len(emissions))]
    sums = [exact_sum([*emissions[range(len(y)), y], *steps[y[:-1], y[1:]]]) for y in paths]

    def weighted(chosen):
        top = max(sums[i] for i in chosen)
        return zip([paths[i] for i in chosen], softmax(np.array([float(sums[i] - top) for i in chosen])), strict=True)

    valid = [i for i, path in enumerate(paths) if not sequence.violations([labels[y] for y in path], 0)]
    of_spans, of_tags = Counter(), np.zeros(emissions.shape)
    for path, p in weighted(valid):
        of_spans.update(dict.fromkeys(decispec.spans([labels[y] for y in path]), p))
    for path, p in weighted(range(len(paths))):
        of_tags[range(len(path)), path] += p
    return of_spans, of_tags


@pytest.mark.parametrize("scheme", PREFIXES)
@pytest.mark.parametrize("scale", [1, 400, 1e18], ids=["ordinary", "underflowing", "drowning"])
def test_spans_and_marginals_have_the_probabilities_of_enumeration(scheme, scale):
    labels = ["O", *(f"{prefix}-{kind}" for kind in "XY" for prefix in PREFIXES[scheme])]
    output, rng = IOB2 | {"labels": labels, "scheme": scheme}, np.random.default_rng(0)
    for loss, is_crf in product(["spans", "hamming"], [False, True]):
        shape = (4 if len(labels) == 5 else 3, len(labels))
        emissions = rng.normal(size=shape) * np.where(rng.random(shape) < 0.6, scale, 1)
        steps = rng.normal(size=(len(labels), len(labels))) * is_crf
        scores = {"kind": "potentials", "transitions": steps} if is_crf else INDEPENDENT
        of_spans, of_tags = chances_by_enumeration(output, emissions, steps)
        for result in decispec.Decoder(document(scores, output, loss)).top([emissions], 3):
            assert [span[:3] for span in result.spans[0]] == decispec.spans(result.outputs[0])
            wanted = [of_spans[span[:3]] for span in result.spans[0]]
            assert [span.probability for span in result.spans[0]] == pytest.approx(wanted, abs=1e-12)
            assert result.marginals[0] == pytest.approx(of_tags, abs=1e-12)


def test_the_likeliest_entity_may_be_too_doubtful_to_keep():
    row = np.array([[0.1, 0.9, 0], [0.3, 0.3, 0.4]])  # the valid tags have 0.96, of which B-X O and B-X B-X have 0.54
    scores = {"kind": "probabilities", "assume": "independent"}
    assert decispec.Decoder(document(scores, IOB2, "zero_one")).decode([row]).spans == [
        [("X", 0, 2, pytest.approx(0.36 / 0.96), None, None)]
    ]
    result = decispec.Decoder(document(scores, IOB2, "spans")).decode([row])
    assert result.spans == [[("X", 0, 1, pytest.approx(0.54 / 0.96), None, None)]]
    assert result.expected_loss[0] == pytest.approx((0.42 + 0.36 + 0.3) / 0.96)


def test_where_no_valid_tags_are_possible_the_fewest_impossible_ones_share_the_probability():
    row = [[-np.inf, -np.inf, 0], [0, -np.inf, 0]]
    result = decispec.Decoder(document(INDEPENDENT, IOB2, {"kind": "spans", "false_negative": 9})).decode([row])
    assert [span.probability for span in result.spans[0]] == pytest.approx([1 / 3])


def test_a_long_text_loses_no_digits():
    rng, decoder = np.random.default_rng(0), decispec.Decoder(document(INDEPENDENT, IOB2, "spans"))
    sentence = np.vstack([rng.normal(0, 3, (9, 3)), [0, -np.inf, -np.inf]])
    alone, repeated = (decoder.decode([np.tile(sentence, (times, 1))]) for times in (1, 2000))
    assert repeated.outputs[0] == alone.outputs[0] * 2000
    assert [span.probability for span in repeated.spans[0]] == pytest.approx(
        [span.probability for span in alone.spans[0]] * 2000, abs=1e-13
    )


@pytest.mark.parametrize("overlap", ["none", "nested"])
def test_the_kernels_and_cpsat_agree_on_longer_texts(overlap):
    rng = np.random.default_rng(0)
    for limits in ([], [{"kind": "count", "max": 3}], [{"kind": "count", "of": ["Y"], "min": 6}]):
        spec = document("utilities", scorer(overlap, *limits))
        scores = rng.normal(-0.5, 1, (3, 10, pick(rng, 4, 12), 2))
        ours, theirs = (decispec.Decoder(spec, engine).decode(scores) for engine in ("auto", "cpsat"))
        assert ours.outputs == theirs.outputs
        assert not any(violations(decispec.load(spec), each) for each in ours.outputs)


def test_a_span_scorers_spans_have_their_own_probabilities():
    scores = np.full((1, 4, 2, 2), -3.0)
    scores[0, 1, 1, 1], scores[0, 2, 0, 0], scores[0, 2, 1] = 2, 1, np.nan
    flat, nested = (
        decispec.Decoder(document("log_odds", scorer(overlap), "hamming")).decode(scores, lengths=[3])
        for overlap in ("none", "nested")
    )
    assert (flat.outputs, nested.outputs) == ([[[1, 3, "Y"]]], [[[1, 3, "Y"], [2, 3, "X"]]])
    assert [span.probability for span in nested.spans[0]] == pytest.approx(expit([2, 1]))
    assert nested.marginals[0] == pytest.approx(np.nan_to_num(expit(scores[0, :3])))
    assert nested.indices[0].tolist() == [[-1, -1], [-1, 1], [0, -1], [-1, -1]]


@pytest.mark.parametrize(("scores", "loss"), [("log_odds", "hamming"), ("utilities", None)])
def test_a_true_span_that_is_wider_than_the_scores_is_missed(scores, loss):
    row = np.full((3, 1, 2), -5.0)
    row[0, 0, 0] = 5
    truth = [[0, 1, "X"], {"start": 1, "end": 3, "label": "Y"}]
    rule = decispec.evaluate(document(scores, scorer(), loss), [row], [truth])["optimal"]
    assert (rule.realised, rule.metrics["precision"], rule.metrics["recall"]) == (1, 1, 0.5)


@pytest.mark.parametrize("overlap", ["none", "nested"])
def test_a_threshold_on_each_span_is_refuted(overlap):
    spec = document("marginals", scorer(overlap), "hamming", deployed={"kind": "threshold", "at": 0.3})
    witnesses = {finding.code: finding.witness for finding in decispec.check(spec).findings}
    assert set(witnesses) == {"deployed-suboptimal", "deployed-infeasible"}
    for witness in witnesses.values():
        p = np.array(witness["scores"])
        taken = np.argwhere(p.max(2) >= 0.3).tolist()
        assert witness["deployed"] == [[at, at + last + 1, "XY"[p[at, last].argmax()]] for at, last in taken]
    assert violations(decispec.load(spec), witnesses["deployed-infeasible"]["deployed"]) == [f"overlap: {overlap}"]


def test_a_label_that_a_limit_keeps_out_is_found():
    limits = [{"kind": "count", "of": ["X"], "min": 1}, {"kind": "excludes", "of": ["X", "Y"]}]
    report = decispec.check(document("utilities", scorer("nested", *limits)))
    assert [finding.code for finding in report.findings] == ["label-unreachable"]


def test_a_spare_sigmoid_is_seen_among_the_cells_that_are_read():
    probabilities = expit(np.random.default_rng(0).normal(-2, 2, (30, 5, 3, 2)))
    report = decispec.check(document("log_odds", scorer(), "hamming"), probabilities)
    assert [finding.code for finding in report.findings] == ["looks-like-probabilities"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (document(INDEPENDENT, IOB2 | {"scheme": None}, "spans"), "add `scheme: iob"),
        (document("logits", IOB2, "spans"), "joint-needed"),
        (document(INDEPENDENT, IOB2, {"kind": "spans", "false_negative": {"B-X": 2}}), "'B-X'"),
        (document("logits", IOB2, {"kind": "hamming", "false_negative": 2}), "the `spans` loss"),
        (document("log_odds", scorer(), "spans"), "not defined for a set of spans"),
        (document("logits", scorer(), "hamming"), "a set of spans needs a probability for each"),
    ],
)
def test_what_does_not_fit_is_refused(spec, message):
    with pytest.raises(decispec.SpecError, match=message):
        decispec.Decoder(spec)


@pytest.mark.parametrize("collects", [True, False])
def test_reading_spans_leaves_the_garbage_collector_as_it_was(collects):
    result = decispec.Decoder(document(INDEPENDENT, IOB2, "spans")).decode([[[0, 9, 0], [0, 0, 9]]])
    (gc.enable if collects else gc.disable)()
    try:
        assert [span[:3] for span in result.spans[0]] == [("X", 0, 2)]
        assert gc.isenabled() == collects
    finally:
        gc.enable()
