import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import decispec
from decispec.io.result_table import plain


def test_every_format_holds_the_decisions_of_the_library(cli, problem):
    result = decispec.Decoder(problem.spec).decode(problem.scores)
    for name in ("out.csv", "out.jsonl", "out.parquet"):
        assert cli("decode", "problem.json", "problem.jsonl", "-o", name).out == ""
    table = pd.read_csv("out.csv", dtype=str)
    assert list(table) == ["id", "decision", "expected_loss", "status"]
    assert [json.loads(cell) if cell[0] == "[" else cell for cell in table["decision"]] == result.outputs
    assert list(map(float, table["expected_loss"])) == result.expected_loss.tolist()
    assert [json.loads(line)["decision"] for line in Path("out.jsonl").read_text().splitlines()] == result.outputs
    assert [plain(cell) for cell in pq.read_table("out.parquet")["decision"].to_pylist()] == result.outputs


def test_the_bytes_do_not_depend_on_chunks_or_jobs(cli, problem):
    def outputs(*options):
        assert cli("decode", "problem.json", "problem.jsonl", "-o", "out.parquet", *options).status == 0
        printed = cli("decode", "problem.json", "problem.jsonl", *options).out
        evaluation = cli("evaluate", "problem.json", "problem.jsonl", "--format", "json", *options).json
        return Path("out.parquet").read_bytes(), printed, evaluation

    assert outputs("--jobs", 1) == outputs("--chunk-rows", 1, "--jobs", 3) == outputs("--chunk-rows", 7, "--jobs", 1)


def test_a_large_matrix_gives_the_same_bytes_in_any_chunks(cli, write):
    rng, labels = np.random.default_rng(0), [f"c{i}" for i in range(70)]
    loss = {"kind": "matrix", "rows": "actions", "values": (rng.random((70, 70)) * (1 - np.eye(70))).tolist()}
    output = {"kind": "choice", "labels": labels}
    write("spec.json", {"decispec": 1, "scores": {"kind": "logits"}, "output": output, "loss": loss})
    np.save("s.npy", rng.normal(size=(100, 70)))
    whole, *cut = (cli("decode", "spec.json", "s.npy", "--chunk-rows", rows).rows for rows in (100, 1, 33))
    assert cut == [whole, whole]


def test_parquet_row_groups_do_not_follow_the_chunks(cli, loans):
    np.save("s.npy", np.random.default_rng(0).dirichlet([1, 1], 140_000))
    for rows in (9000, 140_000):
        assert cli("decode", "loans.json", "s.npy", "--chunk-rows", rows, "-o", f"{rows}.parquet").status == 0
    assert Path("9000.parquet").read_bytes() == Path("140000.parquet").read_bytes()
    assert pq.read_table("9000.parquet")["id"].to_pylist() == list(range(140_000))


def test_top_lists_each_rows_answers_together(cli, loans):
    rows = cli("decode", "loans.json", "loans.csv", "--top", 3).rows
    assert [list(row.values()) for row in rows[:4]] == [
        ["007", "1", "approve", "0.625", "optimal"],
        ["007", "2", "decline", "0.875", "optimal"],
        ["007", "3", "", "", "infeasible"],
        ["NA", "1", "decline", "0.25", "optimal"],
    ]


def test_details_name_the_engine(cli, make_problem):
    make_problem("subset", rows=5)
    plain_run = cli("decode", "problem.json", "problem.jsonl")
    forced = cli("decode", "problem.json", "problem.jsonl", "--engine", "cpsat", "--details")
    assert forced.column("decision") == plain_run.column("decision")
    assert set(forced.column("method")) == {"cpsat"}


def test_marked_rows_keep_their_place_and_cause(cli, write, loans):
    write("s.csv", "p_good,p_bad\n1,0\nx,1\n0,1\n")
    outcome = cli("decode", "loans.json", "s.csv", "--on-error", "mark", "--details", "--chunk-rows", 1)
    assert outcome.column("decision") == ["approve", "", "decline"]
    assert outcome.column("error") == ["", "column 'p_good': 'x' is not a number", ""]
    assert "3 rows, 2 optimal, 1 invalid" in outcome.err


def test_utilities_have_a_value_and_no_loss(cli, write):
    spec = {"decispec": 1, "scores": {"kind": "utilities"}, "output": {"kind": "choice", "labels": ["a", "b"]}}
    (row,) = cli("decode", write("spec.json", spec), write("s.csv", "a,b\n-inf,2.5\n")).rows
    assert (row["decision"], row["expected_loss"], row["value"]) == ("b", "", "2.5")


def test_a_batch_is_never_split(cli, write, loans):
    write("spec.json", loans | {"batch": {"kind": "capacity", "action": "decline", "max": 1}})
    outcome = cli("decode", "spec.json", "loans.csv", "--chunk-rows", 1)
    assert outcome.column("decision") == ["approve", "decline", "approve"]
    assert "binds; easing it by one would save 0.5" in outcome.err


def test_limits_that_cannot_be_met_are_explained(cli, write, loans):
    write("spec.json", loans | {"batch": {"kind": "capacity", "name": "quota", "action": "decline", "min": 9}})
    outcome = cli("decode", "spec.json", "loans.csv")
    assert outcome.status == 1
    assert "quota" in outcome.err


def test_a_terminal_gets_a_short_table_without_control_codes(cli, write, loans, monkeypatch):
    write("s.csv", "id,p_good,p_bad\n" + "[bold]\x1b[2J,0.5,0.5\n" * 45)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = cli("decode", "loans.json", "s.csv", "--chunk-rows", 30).out
    assert shown.count("[bold]\\x1b[2J") == 40
    assert "and 5 more" in shown


def test_a_terminal_gets_tags_as_words(cli, write, tagger, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert " B-X I-X " in cli("decode", "tagger.json", write("s.jsonl", "[[0, 9, 0], [0, 0, 9]]")).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("decode nothing.yaml loans.csv", "nothing.yaml: No such file"),
        ("decode loans.json nothing.csv", "nothing.csv: No such file"),
        ("decode loans.json loans.csv -o nowhere/out.csv", "nowhere/out.csv: No such file"),
        ("decode loans.json loans.csv -o out.xls", "the extension must be"),
        ("decode loans.json loans.csv -o loans.csv", "would change the input"),
        ("decode loans.json loans.csv -o .", "Is a directory"),
        ("decode loans.json loans.csv --top 0", "--top"),
        ("decode loans.json loans.csv --time-limit nan", "--time-limit"),
        ("decode loans.json loans.csv --scheduler nonsense://", "needs a Parquet"),
        ("decode . loans.csv", "Is a directory"),
        ("decode loans.json", "SCORES"),
        ("evaluate loans.json loans.csv --report loans.json", "would change the input"),
        ("evaluate loans.json loans.csv --truth nothing.txt", "nothing.txt: No such file"),
        ("calibrate loans.json loans.csv --method magic", "magic"),
        ("check loans.json --truth loans.csv", "--truth needs --scores"),
        ("check loans.json --scores nothing.csv", "nothing.csv: No such file"),
        ("diff loans.json nothing.yaml", "nothing.yaml: No such file"),
        ("init loans.csv -o loans.json", "never replaces"),
        ("bounds", "either --rule or --entropy"),
        ("explain scores-not-probabilitys", "did you mean 'scores-not-probabilities'"),
        ("nonsense", "nonsense"),
    ],
)
def test_wrong_usage_exits_with_2(cli, loans, arguments, message):
    outcome = cli(*arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize("command", ["decode", "evaluate", "calibrate", "select", "diff"])
def test_a_malformed_spec_exits_with_1(cli, write, loans, command):
    outcome = cli(command, write("spec.yaml", "decispec: 1\nscores: {kind: odds}\n"), "loans.csv")
    assert (outcome.status, outcome.out) == (1, "")
    assert "spec.yaml:2" in outcome.err
