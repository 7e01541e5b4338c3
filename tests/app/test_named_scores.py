"""Scores that carry names are bound by them, however they are nested and wherever they come from."""

import json
from collections import namedtuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import decispec
from decispec import Decoder, ScoreError

LABELS = ["ash", "elm", "oak"]
# Each row is sorted by score, so that reading by position would always give the first label.
RANKED = [{"oak": 0.7, "ash": 0.2, "elm": 0.1}, {"elm": 0.6, "oak": 0.3, "ash": 0.1}]
BEST = ["oak", "elm"]


def trees(table=None, labels=LABELS, **scores):
    output = {"kind": "choice", "labels": labels}
    spec = {"decispec": 1, "scores": {"kind": "probabilities", **scores}, "output": output}
    return spec | {"loss": {"kind": "zero_one"}, "table": table or {}}


def records(row, name="label", number="score"):
    return [{name: label, number: score} for label, score in row.items()]


def beside(row, names="labels", numbers="scores"):
    return {names: list(row), numbers: list(row.values())}


FORMS = {
    "columns": (lambda row: row, None),
    "mapping": (lambda row: {"scores": row}, None),
    "zero_shot": (lambda row: {"sequence": "a leaf", **beside(row)}, None),
    "pipeline": (lambda row: {"scores": records(row)}, None),
    "big_query": (lambda row: {"predicted": "oak", "probs": records(row, "label", "prob")}, "probs"),
    "big_query_unsaid": (lambda row: {"predicted": "oak", "probs": records(row, "label", "prob")}, None),
    "vertex": (lambda row: {"instance": {"x": 1.5}, "prediction": beside(row, "classes")}, "prediction"),
    "vertex_images": (
        lambda row: {"prediction": {"ids": ["7", "8", "9"], **beside(row, "displayNames", "confidences")}},
        None,
    ),
    "wrapped": (lambda row: {"out": [{"tables": each} for each in records(row, "value")]}, "out"),
    "deep": (lambda row: {"body": {"result": {"all": records(row)}}}, "body"),
    "fields": (lambda row: beside(row, "classes", "probabilities"), None),
}


@pytest.fixture
def decode(cli, write):
    return lambda spec, path, *options: cli("decode", write("spec.json", spec), path, *options)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_from_every_source(decode, write, form):
    wrap, column = FORMS[form]
    spec, rows = trees(column and {"scores": column}), [wrap(row) for row in RANKED]
    table, frame = pa.Table.from_pylist(rows), pd.DataFrame(rows)
    pq.write_table(table, "s.parquet")
    frame.to_csv("s.csv")
    for path in (write("s.jsonl", lines(rows)), write("s.json", rows), "s.parquet", "s.csv"):
        assert decode(spec, path, "--chunk-rows", 1).column("decision") == BEST, path
    decoder = Decoder(spec)
    for given in (rows, table, frame, pd.read_parquet("s.parquet"), table.to_pydict()):
        assert decoder.decode(given).outputs == BEST, given
    assert [decoder.decode(row).outputs for row in rows] == [["oak"], ["elm"]]


@pytest.mark.parametrize("wrap", [records, lambda row: list(row.items()), lambda row: [records(row)]])
def test_bare_rows(decode, write, wrap):
    rows = [wrap(row) for row in RANKED]
    assert Decoder(trees()).decode(rows).outputs == BEST
    assert Decoder(trees()).decode(pd.Series(rows)).outputs == BEST
    assert decode(trees(), write("s.jsonl", lines(rows))).column("decision") == BEST
    assert decode(trees(), write("s.json", rows)).column("decision") == BEST


def test_series_and_named_tuples():
    decoder = Decoder(trees())
    assert decoder.decode([pd.Series(row) for row in RANKED]).outputs == BEST
    assert decoder.decode([namedtuple("Row", row)(**row) for row in RANKED]).outputs == BEST
    assert decoder.decode([[0, 0, 1], pd.Series(RANKED[1])]).outputs == BEST
    assert decoder.decode(pd.Series(RANKED[0])).outputs == ["oak"]


def test_an_arrow_map(decode):
    cells = pa.array([list(row.items()) for row in RANKED], pa.map_(pa.string(), pa.float64()))
    pq.write_table(pa.table({"scores": cells}), "s.parquet")
    assert decode(trees(), "s.parquet").column("decision") == BEST


def test_one_of_two_labels_is_picked_by_name():
    rows = [{"yes": 0.9, "no": 0.1}, {"no": 0.8, "yes": 0.2}]
    decoder = Decoder(trees(labels=["no", "yes"], positive="yes"))
    for wrap in (dict, records, beside):
        assert decoder.decode([wrap(row) for row in rows]).outputs == ["yes", "no"]


def test_labels_that_are_numbers():
    decoder = Decoder(trees(labels=["0", "1"]))
    for wrap in (dict, records, beside, lambda row: list(row.items())):
        assert decoder.decode([wrap({1: 0.9, 0: 0.1}), wrap({0: 0.8, 1: 0.2})]).outputs == ["1", "0"]


def test_named_positions_of_a_sequence(decode, write, tagger):
    words = [{"B-X": 9, "O": 0, "I-X": 0}, {"I-X": 9, "O": 1, "B-X": 0}]
    for wrap in (dict, records):
        assert Decoder(tagger).decode([[wrap(word) for word in words]]).outputs == [["B-X", "I-X"]]
        long = write("s.jsonl", lines({"id": "s", "scores": wrap(word)} for word in words))
        assert decode(tagger, long).column("decision") == ['["B-X", "I-X"]']


def test_dask_binds_by_name():
    import dask.dataframe as dd

    from decispec.dask import decode

    pq.write_table(pa.Table.from_pylist([beside(row) for row in RANKED]), "s.parquet", row_group_size=1)
    assert decode(trees(), "s.parquet").compute(scheduler="sync")["decision"].tolist() == BEST
    frame = dd.from_pandas(pd.DataFrame([beside(row) for row in RANKED]), 2)
    assert decode(trees(), frame).compute(scheduler="sync")["decision"].tolist() == BEST


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (beside({"oak": 0.7, "ash": 0.2, "elk": 0.1}), "'elk' is not among the labels"),
        (beside({"oak": 0.7, "ash": 0.3}), "there is no score for 'elm'"),
        ({"labels": ["oak", "oak", "elm"], "scores": [0.7, 0.2, 0.1]}, "'oak' is scored twice"),
        ({"labels": ["oak", "ash"], "scores": [0.7, 0.2, 0.1]}, "2 names"),
        ({"scores": [0.7, 0.2, 0.1]}, "column 'labels': the cell is empty"),
    ],
)
def test_a_row_that_cannot_be_bound_is_a_bad_row(decode, write, row, message):
    rows = [beside(RANKED[0]), row, beside(RANKED[1])]
    path = write("s.jsonl", lines(rows))
    refused = decode(trees(), path)
    assert refused.status == 1
    assert "s.jsonl:2" in refused.err
    assert message in refused.err
    assert decode(trees(), path, "--on-error", "mark").column("decision") == ["oak", "", "elm"]
    assert Decoder(trees()).decode(rows, on_error="mark").outputs == ["oak", None, "elm"]


def test_names_that_are_all_unknown_are_not_read_by_position():
    with pytest.raises(ScoreError, match="'LABEL_2' is not among the labels"):
        Decoder(trees()).decode([beside({"LABEL_2": 0.7, "LABEL_0": 0.2, "LABEL_1": 0.1})])


@pytest.mark.parametrize("odd", [[0.5, 0.5], [[0.2, 0.3, 0.5]] * 2, 0.5, None, "text", []])
def test_a_row_of_the_wrong_shape_is_marked(decode, write, odd):
    rows = [[0, 0, 1], odd, [0, 1, 0]]
    assert Decoder(trees()).decode(rows, on_error="mark").outputs == ["oak", None, "elm"]
    for content in (rows, [{"scores": row} for row in rows]):
        for size in (1, 9):
            marked = decode(trees(), write("s.jsonl", lines(content)), "--on-error", "mark", "--chunk-rows", size)
            assert marked.column("decision") == ["oak", "", "elm"]


@pytest.mark.parametrize("wrap", [dict, records, beside])
def test_labels_that_are_left_out(decode, write, wrap):
    rows = [wrap({"oak": 1.0}), wrap({"elm": 0.6, "oak": 0.4})]
    path = write("s.jsonl", lines(rows))
    assert Decoder(trees({"missing": 0})).decode(rows).outputs == BEST
    assert decode(trees({"missing": 0}), path).column("decision") == BEST
    assert "table.missing" in decode(trees(), path).err
    with pytest.raises(ScoreError, match=r"table\.missing"):
        Decoder(trees()).decode(rows)


@pytest.mark.parametrize("positive", [{}, {"positive": "no"}, {"positive": "yes"}])
def test_the_score_of_the_predicted_label(decode, write, positive):
    spec = trees({"predicted": "label"}, ["no", "yes"], **positive)
    rows = [{"label": "yes", "score": 0.9}, {"label": "no", "score": 0.8}]
    pd.DataFrame(rows).to_csv("s.csv")
    np.savez("s.npz", label=["yes", "no"], score=[0.9, 0.8])
    for path in ("s.csv", "s.npz", write("s.jsonl", lines(rows))):
        assert decode(spec, path).column("decision") == ["yes", "no"]
    assert Decoder(spec).risks(rows) == pytest.approx(np.array([[0.9, 0.1], [0.2, 0.8]]))


def test_a_winners_score_is_not_taken_for_the_positive_labels(decode, write):
    rows = [{"label": "yes", "score": 0.9}, {"label": "no", "score": 0.8}]
    assert "table.predicted" in decode(trees(None, ["no", "yes"], positive="yes"), write("s.jsonl", lines(rows))).err


@pytest.mark.parametrize("table", [{"predicted": "label"}, {"missing": 2}])
def test_keys_that_cannot_be_acted_on(table):
    (finding,) = decispec.check(trees(table)).findings
    assert next(iter(table)) in finding.path


@pytest.mark.parametrize(
    "cell",
    [
        "[0.1 0.2 0.7]",
        "[1.e-01 2.e-01\n 7.e-01]",
        "array([0.1, 0.2, 0.7], dtype=float32)",
        "[np.float64(0.1), np.float64(0.2), np.float64(0.7)]",
        "tensor([0.1000, 0.2000, 0.7000])",
        "(0.1, 0.2, 0.7)",
        "(3,[2],[1.0])",
        "{'oak': 0.7, 'elm': 0.2, 'ash': 0.1}",
    ],
)
def test_cells_as_they_are_printed(decode, cell):
    pd.DataFrame({"scores": [cell] * 2}).to_csv("s.csv", index=False)
    assert decode(trees(), "s.csv").column("decision") == ["oak"] * 2


@pytest.mark.parametrize(("cell", "message"), [("[0.1 ... 0.7]", "cut short"), ("[0,1 0,2 0,7]", "found '[0,1")])
def test_cells_that_are_not_whole(decode, cell, message):
    pd.DataFrame({"id": [1], "scores": [cell]}).to_csv("s.csv", index=False)
    assert message in decode(trees(), "s.csv").err


def test_spark_vectors_and_arrow_tensors(decode, tagger):
    dense = {"type": 1, "size": None, "indices": None, "values": [0.1, 0.2, 0.7]}
    sparse = {"type": 0, "size": 3, "indices": [1], "values": [1.0]}
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray
    for spec, column, expected in (
        (trees(), pa.array([dense, sparse]), BEST),
        (trees(), tensors(np.eye(3)[[2, 1]]), BEST),
        (tagger, tensors(9 * np.eye(3)[[[1, 2], [0, 1]]]), [["B-X", "I-X"], ["O", "B-X"]]),
    ):
        pq.write_table(pa.table({"scores": column}), "s.parquet")
        assert decode(spec, "s.parquet", "-o", "out.parquet").status == 0
        assert pq.read_table("out.parquet")["decision"].to_pylist() == expected
        assert Decoder(spec).decode(pa.table({"scores": column})).outputs == expected
