"""Masks and input ranges are kept on the way in, and a result can be inspected on the way out."""

import inspect
import pickle

import numpy as np
import pytest

import decispec
from decispec.spec import Matching


def spec(output, **more):
    return {"decispec": 1, "scores": {"kind": "costs"}, "output": output, **more}


CHOICE = {"kind": "choice", "labels": ["a", "b"]}
RANGED = spec(CHOICE, inputs={"amount": {"min": 0, "max": 10}, "free": None})


def test_masks_survive_in_lists_at_any_depth():
    masked = np.ma.array([[1.0, -9.0], [1.0, 2.0]], mask=[[0, 1], [0, 0]])
    boxed = np.empty(2, object)
    boxed[:] = [masked[0], masked[1]]
    for rows in (list(masked), tuple(masked), boxed, [masked[0], [1.0, 2.0]]):
        assert decispec.Decoder(spec(CHOICE)).decode(rows, on_error="mark").outputs == [None, "a"]
    tagger = decispec.Decoder(spec(CHOICE | {"kind": "sequence"}))
    for rows in ([masked], [list(masked)], [[[1.0, 2.0], masked[0]]]):
        assert list(tagger.decode(rows, on_error="mark").status) == ["invalid"]


def test_a_result_can_be_inspected():
    result = decispec.Decoder(spec(CHOICE)).decode([[1.0, 2.0]])
    assert not hasattr(result, "most_specific") and dict(inspect.getmembers(result))["outputs"] == ["a"]
    with pytest.raises(decispec.DecispecError, match="only a hierarchy"):
        _ = result.most_specific


def test_a_row_outside_an_inputs_range_is_bad():
    decoder = pickle.loads(pickle.dumps(decispec.Decoder(RANGED))).warm_up()
    scores, inputs = np.zeros((4, 2)), {"amount": [0, 10, -1e-9, 11], "free": -5}
    assert decoder.decode(scores, inputs=inputs, on_error="mark").errors == {
        2: "the input 'amount' is -1e-09, below its min of 0",
        3: "the input 'amount' is 11.0, above its max of 10",
    }
    assert [each.code for each in decispec.check(RANGED, scores, inputs=inputs).findings] == ["scores-out-of-range"]


def test_an_empty_range_is_refused():
    (finding,) = decispec.check(spec(CHOICE, inputs={"amount": {"min": 2, "max": 1}})).findings
    assert (finding.code, finding.path) == ("invalid-spec", "inputs.amount.min")


@pytest.mark.parametrize(("keys", "codes"), [({}, ["unmatched-unstated"]), ({"unmatched": 0}, [])])
def test_what_a_spec_left_unsaid_survives_models_and_pickles(keys, codes):
    given = spec(Matching(cover="none", **keys))
    for each in (given, pickle.loads(pickle.dumps(decispec.load(given)))):
        assert [finding.code for finding in decispec.check(each).findings] == codes
