import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import decispec

LIBRARIES = pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table, dict])


@LIBRARIES
def test_columns_are_matched_by_name(loans, table):
    spec = loans | {"inputs": ["amount"], "loss": loans["loss"] | {"values": [[0, "amount"], [1, 0]]}}
    frame = table(
        {"p_bad": [0.25, 0.25], "note": ["x", "y"], "amount": [2, 8], "p_good": [0.75, 0.75], "id": ["a", "b"]}
    )
    result = decispec.Decoder(spec).decode(frame)
    assert result.to_frame("arrow").to_pydict() == {
        "id": ["a", "b"],
        "decision": ["approve", "decline"],
        "expected_loss": [0.5, 0.75],
        "status": ["optimal", "optimal"],
    }
    assert decispec.Decoder(spec).decode(frame, inputs={"amount": [8, 2]}).outputs == ["decline", "approve"]


@LIBRARIES
def test_a_missing_value_or_column_is_named(loans, table):
    decoder = decispec.Decoder(loans)
    with pytest.raises(decispec.ScoreError, match="row 1"):
        decoder.decode(table({"good": [0.5, None], "bad": [0.5, 0.5]}))
    with pytest.raises(decispec.ScoreError, match="no column 'p_good'"):
        decoder.decode(table({"a": [0.5], "b": [0.5]}))


@LIBRARIES
def test_a_column_of_lists(problem, table):
    decoder = decispec.Decoder(problem.spec)
    assert decoder.decode(table({"scores": problem.scores.tolist()})).outputs == decoder.decode(problem.scores).outputs


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.Table.from_pandas, lambda frame: frame.astype({"id": "category"})]
)
def test_a_long_table(cli, tagger, words, convert):
    words.to_csv("words.csv")
    assert cli("decode", "tagger.json", "words.csv", "-o", "out.parquet").status == 0
    decided = decispec.Decoder(tagger).decode(convert(words)).to_frame("polars")
    assert decided.to_dicts() == pl.read_parquet("out.parquet").to_dicts()


def test_to_frame_keeps_the_outputs_and_the_pandas_index(problem):
    frame = pd.DataFrame({"scores": list(problem.scores)}, index=np.arange(60)[::-1] * 2)
    result = decispec.Decoder(problem.spec).decode(frame)
    assert result.to_frame()["decision"].tolist() == result.outputs
    assert result.to_frame().index.equals(frame.index)
    assert result.to_frame("polars")["expected_loss"].to_list() == result.expected_loss.tolist()


class Bfloat16Tensor:
    """As in PyTorch, numpy can have it only once it is detached and widened."""

    def __init__(self, values, dtype="torch.bfloat16", has_gradient=True):
        self.values, self.dtype, self.has_gradient = values, dtype, has_gradient

    def detach(self):
        return Bfloat16Tensor(self.values, self.dtype, False)

    def cpu(self):
        return self

    def float(self):
        return Bfloat16Tensor(self.values, "torch.float32", self.has_gradient)

    def numpy(self):
        if self.has_gradient or self.dtype != "torch.float32":
            raise TypeError("unsupported tensor")
        return np.array(self.values, np.float32)


def test_tensors(tagger):
    decoder, rows = decispec.Decoder(tagger), [[[0, 4, 0], [0, 0, 4]], [[4, 0, 0], [0, 4, 0]]]
    assert decoder.decode(Bfloat16Tensor(rows), lengths=Bfloat16Tensor([2, 1])).outputs == [["B-X", "I-X"], ["O"]]
    assert decoder.decode([Bfloat16Tensor(row) for row in rows]).outputs == [["B-X", "I-X"], ["O", "B-X"]]


def test_the_named_entity_example_prints_spans_where_the_likeliest_tags_fail(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/ner/spans.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "B-MISC I-ORG I-MISC O O B-LOC I-LOC O O)\n  MISC Spirit of Tasmania\n" in printed


def test_a_warm_decoder_and_its_result_pickle(problem):
    decoder = decispec.Decoder("problem.json").warm_up()
    result = decoder.decode(problem.scores)
    assert pickle.loads(pickle.dumps(decoder)).decode(problem.scores).outputs == result.outputs
    assert pickle.loads(pickle.dumps(result)).outputs == result.outputs


@pytest.mark.parametrize("engine", ["auto", "cpsat"])
@pytest.mark.parametrize("kind", ["choice", "subset", "sequence", "tree"])
def test_threads_share_a_fresh_decoder(make_problem, kind, engine):
    problem = make_problem(kind, rows=32)
    shared = decispec.Decoder(problem.spec, engine)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(shared.decode, np.split(problem.scores, 16)))
    alone = decispec.Decoder(problem.spec).decode(problem.scores)
    assert [output for result in results for output in result.outputs] == alone.outputs
