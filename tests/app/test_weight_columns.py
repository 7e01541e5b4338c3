from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import decispec
from decispec.io.files.opening import open_scores
from decispec.io.files.scores import read_all
from decispec.io.frames import as_rows
from decispec.solver.weights import weights_of

FRAME = pd.DataFrame({"p_good": [0.5, 0.25], "p_bad": [0.5, 0.75], "w": [1.5, 0]})


@pytest.fixture
def weighted(loans):
    return decispec.load(loans | {"table": loans["table"] | {"weight": "w"}})


def weights_in(spec, file):
    with open_scores(spec, Path(file)) as source, (rows := read_all(spec, source)).placing_errors():
        return weights_of(spec, rows, len(rows.scores)).tolist()


def test_weights_come_from_any_table(weighted):
    FRAME.to_csv("s.csv", sep=";", decimal=",", index=False)
    FRAME.to_parquet("s.parquet")
    FRAME.to_json("s.jsonl", orient="records", lines=True)
    np.savez("s.npz", scores=FRAME.to_numpy()[:, :2], w=FRAME.w)
    assert [weights_in(weighted, f"s.{kind}") for kind in ("csv", "parquet", "jsonl", "npz")] == [[1.5, 0]] * 4
    assert weights_of(weighted, as_rows(weighted, FRAME), 2).tolist() == [1.5, 0]
    assert weights_of(weighted, as_rows(weighted, FRAME, weights=FRAME.p_bad), 2).tolist() == [0.5, 0.75]


@pytest.mark.parametrize("cell", ["", "heavy", "-1", "inf"])
def test_a_bad_weight_is_placed_and_does_not_stop_a_decode(cli, write, weighted, cell):
    write("s.csv", f"p_good,p_bad,w\n1,0,1\n1,0,{cell}\n")
    with pytest.raises(decispec.ScoreError, match=r"s\.csv:3: the weight is"):
        weights_in(weighted, "s.csv")
    weighted.save("spec.json")
    assert cli("decode", "spec.json", "s.csv").column("decision") == ["approve"] * 2


def test_declared_weights_must_be_there(weighted):
    with pytest.raises(decispec.ScoreError, match="no column 'w'"):
        weights_in(weighted, "loans.csv")


def test_a_sequence_has_one_weight(tagger, words):
    spec = decispec.load(tagger | {"table": {"weight": "w"}})
    words["w"] = words.id.str[1:].astype(int)
    assert weights_of(spec, as_rows(spec, words), 30).tolist() == list(range(30))
    with pytest.raises(decispec.ScoreError, match="'w' must be the same all along a sequence"):
        as_rows(spec, words.assign(w=words.position))
