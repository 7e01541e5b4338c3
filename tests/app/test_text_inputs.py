"""Inputs that are text mean the same in every format."""

import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from decispec import Decoder, ScoreError, load

DAYS = [datetime.date(2024, 1, day) for day in (5, 5, 6, 6)]
SAVERS = {
    "csv": lambda frame, name: frame.to_csv(name, index=False),
    "tsv": lambda frame, name: frame.to_csv(name, index=False, sep="\t"),
    "jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True, date_format="iso"),
    "parquet": lambda frame, name: frame.to_parquet(name),
    "xlsx": lambda frame, name: frame.to_excel(name, index=False),
}
# For each, the spec's word for the first two rows.
COLUMNS = {
    "words": ("south", ["south", " south ", "north", "NA"]),
    "zeros": ("007", ["007", "007", "7", "07"]),
    "versions": ("1.10", ["1.10", "1.10", "1.1", "1,5"]),
    "categories": ("south", pd.Categorical(["south", "south", "north", "east"])),
    "whole": ("3", [3, 3, 30, 4]),
    "floats": ("3", [3.0, 3.0, 30.0, 3.5]),
    "named floats": ("3.0", [3.0, 3.0, 30.0, 3.5]),
    "dates": ("2024-01-05", DAYS),
    "timestamps": ("2024-01-05", pd.to_datetime(DAYS)),
    "booleans": ("true", [True, True, False, False]),
}
BANNED = ["decline", "decline", "approve", "approve"]


@pytest.fixture
def banning(loans, write):
    def make(value, declared=None, **more):
        forbid = {"kind": "forbid", "action": "approve", "when": f"group == '{value}'"}
        output = {**loans["output"], "constraints": [forbid]}
        spec = {**loans, "inputs": {"group": declared or {"kind": "text"}}, "output": output, **more}
        return Decoder(load(write("spec.json", spec)))

    return make


def table(group):
    return pd.DataFrame({"p_good": [0.9375, 0.875] * 2, "p_bad": [0.0625, 0.125] * 2, "group": group})


@pytest.mark.parametrize("kind", COLUMNS)
def test_every_format_gives_the_same_text(cli, banning, kind):
    value, column = COLUMNS[kind]
    decoder, frame = banning(value), table(column)
    for suffix, save in SAVERS.items():
        save(frame, f"s.{suffix}")
        assert cli("decode", "spec.json", f"s.{suffix}").column("decision") == BANNED, suffix
    records = frame.to_dict("records")
    for given in (frame, frame.set_index("group"), pa.table(frame), records, frame.to_dict("list")):
        assert list(decoder.decode(given).outputs) == BANNED
    assert [decoder.decode(record).outputs[0] for record in records] == BANNED


@pytest.mark.parametrize(
    ("value", "column"),
    [("007", ["007", "007 ", "7", "x"]), ("3", [3.0, 3, 4, 5]), ("2024-01-05", np.array(DAYS, "datetime64[D]"))],
)
def test_an_archive_holds_texts(cli, banning, value, column):
    banning(value)
    np.savez("s.npz", scores=table("").iloc[:, :2].to_numpy(), group=column)
    assert cli("decode", "spec.json", "s.npz").column("decision") == BANNED


@pytest.mark.parametrize(("suffix", "place"), [("csv", ":4"), ("jsonl", ":3"), ("parquet", ", row 2"), ("xlsx", ":4")])
@pytest.mark.parametrize(
    ("third", "declared", "cause"),
    [(None, None, "is missing"), (None, {"values": [3, 4]}, "is missing"), (5, {"values": [3, 4]}, "is '5', which")],
)
def test_a_gap_or_a_stranger_is_a_bad_row(cli, banning, suffix, place, third, declared, cause):
    banning("3", declared)
    SAVERS[suffix](table([3, 3, third, 4]), f"s.{suffix}")
    assert f"s.{suffix}{place}: the input 'group' {cause}" in cli("decode", "spec.json", f"s.{suffix}").err
    marked = cli("decode", "spec.json", f"s.{suffix}", "--on-error", "mark", "-o", "out.csv")
    assert pd.read_csv("out.csv")["decision"].fillna("").tolist() == ["decline", "decline", "", "approve"], marked.err


def test_nan_among_words_is_a_gap(cli, banning, write):
    decoder, records = banning("south"), table(["south", "south", np.nan, "north"]).to_dict("records")
    with pytest.raises(ScoreError, match="row 2: the input 'group' is missing"):
        decoder.decode(records)
    write("s.jsonl", "\n".join(map(json.dumps, records)))
    assert "s.jsonl:3: the input 'group' is missing" in cli("decode", "spec.json", "s.jsonl").err


def test_one_text_beside_columns_stands_for_every_row(banning):
    given = {"p_good": [0.9] * 4, "p_bad": [0.1] * 4, "group": "east"}
    assert list(banning("east").decode(given).outputs) == ["decline"] * 4


def test_an_input_may_be_the_id(cli, banning):
    decoder, frame = banning("007", table={"scores": "p_{label}", "id": "group"}), table(["007", "007", "7", "3.0"])
    for suffix, save in SAVERS.items():
        save(frame, f"s.{suffix}")
        decided = cli("decode", "spec.json", f"s.{suffix}")
        assert (decided.column("id"), decided.column("decision")) == (["007", "007", "7", "3.0"], BANNED)
    assert list(decoder.decode(frame).outputs) == BANNED


def test_parts_in_different_formats_share_their_groups(cli, loans, write, tmp_path):
    limit = {"kind": "capacity", "action": "approve", "max": 1, "per": ["group"]}
    write("spec.json", {**loans, "inputs": {"group": {"kind": "text"}}, "batch": [limit]})
    (tmp_path / "parts").mkdir()
    for suffix, save in SAVERS.items():
        save(table(pd.to_datetime(DAYS)), f"parts/s.{suffix}")
    assert cli("decode", "spec.json", "parts").column("decision").count("approve") == 2


def test_an_accent_matches_however_it_is_stored(banning):
    assert list(banning("s\u00fcd").decode(table(["su\u0308d", "s\u00fcd", "sud", "x"])).outputs) == BANNED


@pytest.mark.parametrize("day", ["05/01/2024", "5 Jan 2024", "Jan 5, 2024", "45296", "2024-01-05 10:30"])
def test_a_rule_about_a_date_does_not_pass_over_another_form(banning, day):
    with pytest.raises(ScoreError, match=r"row 2: .* dates such as 2024-01-05"):
        banning("2024-01-05").decode(table(["2024-01-05", "unknown", day, day]))
    assert list(banning(day).decode(table([day, day, "2024-01-05", "unknown"])).outputs) == BANNED


def test_the_folders_of_a_partitioned_table_hold_inputs_and_ids(cli, banning):
    banning("a/b")
    table(["a/b", "a/b", "c", "c"]).assign(id=["007", "x", "y", "z"]).to_parquet("s", partition_cols=["group", "id"])
    decided = cli("decode", "spec.json", "s")
    assert (decided.column("id"), decided.column("decision")) == (["007", "x", "y", "z"], BANNED)
