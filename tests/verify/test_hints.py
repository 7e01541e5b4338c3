"""Following a hint never leads to a spec that means something else."""

import numpy as np
import pytest
from by_definition import choice, found, make, subset

import decispec
from decispec.spec.errors import suggest

DOGS = {"kind": "hierarchy", "edges": [["all", "dogs"], ["dogs", "dog"], ["dogs", "pup"]], "labels": ["dog", "pup"]}


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("min_share", ["action", "max_share"]),
        ("min_regret", ["kind", "max_regret"]),
        ("false_negatives", ["kind", "false_positive"]),
        ("not_fraudulent", ["ok", "fraudulent"]),
        ("abnormal", ["ok", "normal"]),
    ],
)
def test_the_opposite_is_never_offered(name, known):
    assert known[1] not in suggest(name, known)


@pytest.mark.parametrize(
    ("name", "other"), [("grade4", "grade3"), ("I-PER", "B-PER"), ("bio", "bioes"), ("iob", "iob1")]
)
def test_a_neighbour_is_not_taken_for_a_slip(name, other):
    assert suggest(name, ["x", other]).startswith("use one of")


@pytest.mark.parametrize(("name", "meant"), [("lables", "labels"), ("kidn", "kind"), ("Max-Share", "max_share")])
def test_a_slip_is_still_mended(name, meant):
    assert suggest(name, ["x", meant]) == f"did you mean {meant!r}?"


@pytest.mark.parametrize("predict", ["leaf", "node", "node_set"])
def test_an_inner_node_in_the_truth_is_not_offered_a_leaf(predict):
    report = decispec.check(make("logits", DOGS | {"predict": predict}, "hamming"), [[0.0, 1.0]], ["dogs"])
    message = found(report, "scores-shape").message
    assert "'dogs' is an inner node" in message and "'dog'" not in message


@pytest.mark.parametrize("output", [DOGS | {"predict": "node"}, choice()])
def test_sigmoids_are_not_told_to_be_a_softmax(output):
    hint = found(decispec.check(make("log_odds", output, "zero_one")), "scores-do-not-fit-output").hint
    assert "calibrate" in hint and "logits" not in hint and "probabilities" not in hint


def test_a_softmax_is_told_apart_from_sigmoids():
    assert (
        "use a `choice`" in found(decispec.check(make("logits", subset(), "hamming")), "scores-do-not-fit-output").hint
    )


def test_a_few_candidate_tokens_are_logits():
    given, scores = make("log_probabilities", choice(), "zero_one"), np.log([[0.3, 0.1, 0.05]])
    hint = found(decispec.check(given, scores), "scores-not-normalised").hint
    assert "`logits`" in hint and "missing" not in hint
    with pytest.raises(decispec.ScoreError, match="declare `logits`"):
        decispec.Decoder(given).decode(scores)
