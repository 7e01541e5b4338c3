"""Every row of a folder is decided, and every id comes out as it went in."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from decispec import Decoder

SAFE = {"p_good": [0.9], "p_bad": [0.1]}


@pytest.fixture
def decode(cli, loans, write):
    def call(parts, *options):
        for name, content in parts.items():
            (path := Path("out", name)).parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(pa.table(content), path) if isinstance(content, dict) else write(path, content)
        return cli("decode", "loans.json", "out", *options)

    return call


def test_parts_of_any_name_and_format(decode):
    outcome = decode(
        {
            "_SUCCESS": "",
            "part-1.csv": "id,p_good,p_bad\na,0.9,0.1\n",
            "part-2.csv.gz": gzip.compress(b"p_bad;p_good;id\n0.9;0.1;b\n"),
            "part-3.csv": "",
            "part-4.csv": "id,p_good,p_bad\n",
            "part-10": {"id": ["c"], **SAFE},
            "year=1/d.jsonl": json.dumps({"id": "d", "p_good": 0, "p_bad": 1}),
        }
    )
    assert outcome.column("id") == list("abcd")
    assert outcome.column("decision") == ["approve", "decline"] * 2
    assert "note" not in outcome.err


def test_parts_with_no_header(decode):
    outcome = decode({"a.csv.out": "0.9,0.1\n", "b.csv.out": "0.1,0.9\n1,0\n"})
    assert outcome.column("decision") == ["approve", "decline", "approve"]


def test_a_header_in_only_some_parts(decode):
    assert "b.csv: there is no header, and" in decode({"a.csv": "p_bad,p_good\n1,0\n", "b.csv": "0.9,0.1\n"}).err


def test_sentences_are_numbered_through_the_parts(cli, write, tagger):
    Path("out").mkdir()
    for name in "ab":
        write(f"out/{name}.txt", "O B-X I-X\n0 9 0\n0 0 9\n\n9 0 0\n")
    assert cli("decode", "tagger.json", "out").column("id") == list("0123")


def test_what_is_not_read_is_told(decode):
    outcome = decode({"a.parquet": SAFE, "README.md": "Scores", "_old.parquet": SAFE})
    assert len(outcome.rows) == 1
    assert outcome.err.startswith("note: out: not read")
    assert "'README.md', '_old.parquet'" in outcome.err


@pytest.mark.parametrize("stranger", [{"b.parquet": {"p_good": [1.0]}}, {"b.csv": "x,y\n1,2\n"}, {"b.parquet": "text"}])
def test_a_part_that_does_not_fit_is_named(decode, stranger):
    outcome = decode({"a.parquet": SAFE, **stranger})
    assert outcome.status == 1
    assert next(iter(stranger)) in outcome.err


def test_bad_rows_of_a_part(decode):
    parts = {"a.csv": "p_good,p_bad\n1,0\n", "b.csv": "p_good,p_bad\n1,0\n1,0,7\n0,1\n1,0\n"}
    assert "b.csv:3: this row has 3 cells" in decode(parts).err
    assert decode(parts, "--on-error", "mark").column("decision") == ["approve", "approve", "", "decline", "approve"]


@pytest.mark.parametrize(
    "ids",
    [
        [pa.array([1], pa.int8()), pa.array([2**62 + 1])],
        [pa.array([-1]), pa.array([2**64 - 1], pa.uint64())],
        [pa.array([2**62 + 1]), pa.array([0.5])],
        [pa.array([None]), pa.array(["007"])],
        [pa.array(["x"]).dictionary_encode(), pa.array(["y"], pa.large_string())],
        [pa.array([7]), pa.array(["007"]).dictionary_encode()],
    ],
)
def test_types_are_widened(decode, ids):
    parts = {f"{i}.parquet": {"id": own, **SAFE} for i, own in enumerate(ids, 1)}
    parts["0.parquet"] = {name: pa.array([], pa.string()) for name in ("id", *SAFE)}
    expected = ["" if (value := own[0].as_py()) is None else str(value) for own in ids]
    assert decode(parts).column("id") == expected


@pytest.mark.parametrize("chunk_rows", [1, 9])
def test_large_ids_beside_missing_ones(cli, loans, write, chunk_rows):
    ids = [2**62 + 1, None, 5]
    frame = pd.DataFrame({"id": pd.array(ids, "Int64"), "p_good": 0.9, "p_bad": 0.1})
    frame.to_parquet("s.parquet")
    write("s.jsonl", "\n".join(json.dumps({"id": each, "p_good": 0.9, "p_bad": 0.1}) for each in ids))
    for name in ("s.parquet", "s.jsonl"):
        assert cli("decode", "loans.json", name, "-o", "out.parquet", "--chunk-rows", chunk_rows).status == 0
        assert pq.read_table("out.parquet")["id"].to_pylist() == ids
    assert Decoder(loans).decode(frame).to_frame()["id"].tolist() == [ids[0], pd.NA, 5]


@pytest.mark.parametrize("index", [pd.RangeIndex(10, 16, 2), pd.Index([9, 4, 7]), pd.Index(["007", " x", "NA"])])
def test_ids_in_an_index(cli, loans, index):
    frame = pd.DataFrame({"p_good": 0.9, "p_bad": 0.1}, index.rename("id"))
    frame.to_parquet("s.parquet", row_group_size=2)
    frame.to_csv("s.csv")
    for name in ("s.parquet", "s.csv"):
        assert cli("decode", "loans.json", name, "--chunk-rows", 1).column("id") == list(map(str, index))
    assert Decoder(loans).decode(frame).to_frame()["id"].tolist() == list(index)


def test_blank_parts_are_passed_over_and_hidden_ones_are_told(cli, loans, write):
    Path("parts").mkdir()
    for name, content in {
        "a.csv": "\n",
        "b.csv.gz": gzip.compress(b""),
        "_c.txt": "1,0",
        "d.csv": "p_good,p_bad\n1,0",
    }.items():
        write(f"parts/{name}", content)
    outcome = cli("decode", "loans.json", "parts")
    assert outcome.column("decision") == ["approve"]
    assert "not read, as hidden or no table: '_c.txt'" in outcome.err
