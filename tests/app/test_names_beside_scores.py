"""Names that stand apart from their scores are never passed over."""

import json

import numpy as np
import pandas as pd
import pytest

import decispec

SPEC = {"decispec": 1, "scores": {"kind": "logits"}, "output": {"kind": "choice", "labels": ["a", "b", "c"]}}


@pytest.fixture(autouse=True)
def _spec(_own_folder, write):
    write("spec.json", SPEC | {"loss": {"kind": "zero_one"}})


@pytest.mark.parametrize(
    ("rows", "beside", "decisions"),
    [
        (2, {"labels": list("cab")}, "ca"),
        (3, {"classes_": list("cab")}, "cab"),
        (2, {"labels": [list("cab"), list("abc")]}, "cb"),
        (2, {"labels": list("ca")}, "ab"),  # the truth
        (3, {"labels": list("cca")}, "abc"),
    ],
)
def test_names_in_an_archive(cli, rows, beside, decisions):
    np.savez("s.npz", scores=np.eye(3)[:rows], **beside)
    assert cli("decode", "spec.json", "s.npz").column("decision") == list(decisions)


@pytest.mark.parametrize(
    ("beside", "message"),
    [
        ({"labels": list("cab")}, "may name the scores or go with the rows"),
        ({"classes": list("cax")}, "'x' is not among the labels"),
        ({"classes": list("caa")}, "gives a label twice"),
    ],
)
def test_doubtful_names_in_an_archive(cli, beside, message):
    np.savez("s.npz", scores=np.eye(3), **beside)
    assert message in cli("decode", "spec.json", "s.npz").err


def test_names_inside_another_record(cli, write):
    rows = [{"model": {"head": {"labels": list(names)}}, "scores": [3, 2, 1]} for names in ("cab", "bca")]
    assert cli("decode", "spec.json", write("s.jsonl", "\n".join(map(json.dumps, rows)))).column("decision") == [
        "c",
        "b",
    ]
    assert decispec.Decoder(decispec.load("spec.json")).decode(pd.DataFrame(rows)).outputs == ["c", "b"]


def test_one_text_is_not_a_column_of_its_letters():
    with pytest.raises(decispec.ScoreError, match="a value of 'id' for each row"):
        decispec.Decoder(decispec.load("spec.json")).decode({"id": "xy", "a": [1, 0], "b": [0, 1], "c": [0, 0]})
