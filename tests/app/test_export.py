"""Exported SQL and ONNX decide as the decoder does, on real engines."""

import json
import logging
import sqlite3
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import onnx
import pytest
import sqlglot
from exportable import (
    NAMES,
    assert_as_decoded,
    assert_rows_as_decoded,
    columns_for,
    on_duckdb,
    on_onnxruntime,
    on_sqlite,
    rows_for,
    sound_spec,
)
from scipy.special import expit

import decispec
from decispec import DecispecError, Decoder, export
from decispec.exporting import databases, decision, dialects, losses, targets, transforms
from decispec.spec import Choice
from decispec.spec.scores import CALIBRATIONS

ENGINES = {"duckdb": on_duckdb, "sqlite": on_sqlite}
each_engine = pytest.mark.parametrize("dialect", ENGINES)


def lending(when=None, values=((0, "0.6 * amount"), (4, 4), ("0.1 * amount", 0)), **more):
    forbids = [{"kind": "forbid", "action": "approve", "when": when}] if when else []
    actions = ["approve", "refer", "decline"]
    return {
        "decispec": 1,
        "scores": {"kind": "probabilities", "positive": "bad"},
        "output": {"kind": "choice", "labels": ["good", "bad"], "actions": actions, "constraints": forbids},
        "loss": {"kind": "matrix", "rows": "actions", "values": values},
        "inputs": {"amount": {"min": 0}},
        "table": {"scores": "p"},
    } | more


def classes(labels, kind="logits", **more):
    output = {"kind": "choice", "labels": labels}
    return {"decispec": 1, "scores": {"kind": kind}, "output": output, "loss": {"kind": "zero_one"}} | more


def assert_all_agree(given, scores, inputs, columns):
    spec = decispec.load(given)
    for dialect, run in ENGINES.items():
        assert_rows_as_decoded(spec, scores, inputs, run(export(spec, "sql", dialect), columns))
    assert_as_decoded(spec, scores, inputs, *on_onnxruntime(export(spec, "onnx"), spec, scores, inputs))


@pytest.mark.parametrize("seed", range(8))
def test_generated_specs_decide_as_the_decoder_does(seed):
    rng = np.random.default_rng(seed)
    spec = sound_spec(rng)
    scores, inputs = rows_for(spec, rng)
    assert_all_agree(spec, scores, inputs, columns_for(spec, scores, inputs))


@pytest.mark.parametrize("positive", [None, "b"])
@pytest.mark.parametrize("kind", ["probabilities", "margins"])
def test_a_temperature_with_offsets(kind, positive):
    offset = -0.8 if positive else {"c": 1.5, "a": -0.4, "b": 0}
    scores = {"kind": kind, "positive": positive, "calibration": {"kind": "bias", "temperature": 0.6, "offset": offset}}
    table = {"id": "row id", "scores": "p {label}"}
    spec = decispec.load(classes(["a", "b"] if positive else ["a", "b", "c"], scores=scores, table=table))
    scores, _ = rows_for(spec, np.random.default_rng(0))
    assert_all_agree(spec, scores, {}, columns_for(spec, scores, {}))


def test_a_policy_with_prices_by_group_and_on_expected_loss():
    rng = np.random.default_rng(0)
    inputs = {"amount": rng.lognormal(4.5, 0.7, 600), "region": rng.choice(["north", "south"], 600)}
    p = expit(rng.normal(-2, 1.3, (600, 1)) + (inputs["region"] == "south")[:, None])
    limits = [
        {"kind": "capacity", "action": "refer", "max": 40, "per": ["region"]},
        {"kind": "budget", "spend": {"approve": "amount * p(bad)"}, "max": 900},
    ]
    given = lending(inputs={"amount": {"min": 0}, "region": {"values": ["north", "south"]}}, batch=limits)
    with pytest.raises(DecispecError, match="prices with `fit`"):
        export(given, "sql")
    fitted = decispec.fit(given, p, inputs=inputs)
    assert all(each.price for charge in fitted.policy.charges for each in charge.prices)
    assert_all_agree(fitted, p, inputs, {"p": p[:, 0], **inputs})
    with pytest.raises(decispec.SpecError, match="policy-stale"):
        export(fitted.replace(params={"unused": 1}, batch=fitted.batch[:1]), "onnx")


def test_a_policy_that_keeps_a_guarantee():
    rng = np.random.default_rng(0)
    inputs = {"amount": rng.lognormal(4.5, 0.7, 3000), "region": rng.choice(["north", "south"], 3000)}
    p = expit(rng.normal(-1, 2, (3000, 1)))
    rates = [{"of": {"label": "bad"}, "among": {"action": "approve"}, "max": 0.02}]
    declared = {"amount": {"min": 0}, "region": {"values": ["north", "south"]}}
    given = lending(inputs=declared, guarantee={"confidence": 0.5, "rates": rates})
    with pytest.raises(decispec.SpecError, match="policy-missing"):
        export(given, "sql")
    fitted = decispec.fit(given, p, np.where(rng.random(3000) < p[:, 0], "bad", "good"), inputs=inputs)
    assert fitted.policy.rates[0].price > 0
    assert_all_agree(fitted, p, inputs, {"p": p[:, 0], **inputs})
    with_rebate = fitted.policy.model_dump() | {"rates": [{"name": "rates[0]", "price": 200, "rebate": 4}]}
    assert_all_agree(decispec.load(given | {"policy": with_rebate}), p, inputs, {"p": p[:, 0], **inputs})


@pytest.mark.parametrize("when", ["amount * 1.00000001 > 5", "amount + 1e-60 == 0", "1 / amount * amount < 1"])
def test_no_optimiser_changes_the_arithmetic(when):
    inputs, p = {"amount": np.array([0, 5, 49, 1e-60])}, np.zeros((4, 1))
    assert_all_agree(lending(when, [[0, 9], [4, 4], [9, 0]]), p, inputs, {"p": p[:, 0], **inputs})


def test_sqlite_reads_every_decimal_as_its_own_float():
    database, write = sqlite3.connect(":memory:"), dialects.DIALECTS["sqlite"].number
    numbers = np.random.default_rng(0).random(8000).round(6).tolist()
    assert [database.execute(f"SELECT {write(each)}").fetchone()[0] for each in numbers] == numbers


@each_engine
def test_whole_numbers_decimals_and_texts_in_columns(dialect):
    given = lending("day == 3", [[0, "min(amount, 3) / max(n, 4)"], [1, 1], [9, 9]])
    given["inputs"] = {"amount": {}, "n": {}, "day": {"kind": "text"}}
    p = ["1", "1", "", "high"]
    amounts = [Decimal("7.00")] * 4 if dialect == "duckdb" else [7] * 4
    columns = {"p": p, "amount": amounts, "n": [2] * 4, "day": [2.0, 3.0, 2.0, 2.0]}
    rows = ENGINES[dialect](export(given, "sql", dialect), columns)
    assert rows == [("approve", 0.75, "optimal"), ("refer", 1, "optimal"), *[(None, None, "invalid")] * 2]


def test_a_text_is_read_however_it_was_saved():
    given = lending("day in ['2025-01-31', 3, 'true', 'a.b'] or shop == 7", [[0, 1], [4, 4], [9, 0]])
    given["inputs"] = {"day": {"kind": "text"}, "shop": {"values": ["7", "07"]}}
    days = ["2025-01-31 00:00:00", "3.0", "TRUE", " a.b\r\n", "axb", "30", "\t", "x", "x"]
    inputs = {"day": np.array(days, object), "shop": np.array(["07"] * 7 + ["7.0", "007"], object)}
    assert Decoder(given).decode([0.0] * 9, inputs=inputs, on_error="mark").indices.tolist() == [
        1,
        1,
        1,
        1,
        0,
        0,
        -1,
        1,
        -1,
    ]
    assert_all_agree(given, np.zeros((9, 1)), inputs, {"p": np.zeros(9), **inputs})


@pytest.mark.parametrize("written", ["s\u00fcd", "su\u0308d"])
def test_an_accent_matches_however_it_is_stored(written):
    given = lending(f"town == '{written}'", [[0, 1], [4, 4], [9, 0]], inputs={"town": {"kind": "text"}})
    inputs, p = {"town": np.array(["s\u00fcd", "su\u0308d", "sud"], object)}, np.zeros((3, 1))
    assert_all_agree(given, p, inputs, {"p": p[:, 0], **inputs})


def test_a_nan_among_numbered_groups_is_missing():
    query = export(lending("shop == 3", [[0, 1], [4, 4], [9, 0]], inputs={"shop": {"kind": "text"}}), "sql")
    database = duckdb.connect()
    database.execute("CREATE TABLE scores AS SELECT 0 AS p, UNNEST([3, 4, 'nan'::DOUBLE]) AS shop")
    assert [row[0] for row in database.execute(query).fetchall()] == ["refer", "approve", None]


def test_a_rule_on_a_date_passes_over_no_date_in_another_form():
    given = lending("day == '2025-01-31'", [[0, 1], [4, 4], [9, 0]], inputs={"day": {"kind": "text"}})
    sound = ["2025-01-31", "2025-01-31 00:00:00", " 2025-02-01T00:00:00.000", "unknown"]
    bad = ["31/01/2025", "Jan 31, 2025", "45688", "2025-01-31 10:00:00", "2025-1-31"]
    inputs, p = {"day": np.array(sound + bad, object)}, np.zeros((9, 1))
    assert Decoder(given).decode(p, inputs=inputs, on_error="mark").indices.tolist() == [1, 1, 0, 0] + [-1] * 5
    assert_all_agree(given, p, inputs, {"p": p[:, 0], **inputs})
    for dialect in dialects.DIALECTS:
        assert "0000-00-00" in export(given, "sql", dialect)


@each_engine
def test_the_predicted_label_and_missing_scores(dialect):
    run = ENGINES[dialect]
    query = export(classes(["no", "yes"], "probabilities", table={"predicted": "label"}), "sql", dialect)
    rows = run(query, {"score": [0.75, 0.25, 0.75, 2.0], "label": ["no", "no", "maybe", "no"]})
    assert rows == [("no", 0.25, "optimal"), ("yes", 0.25, "optimal"), *[(None, None, "invalid")] * 2]
    query = export(classes(["no", "yes"], "probabilities", table={"missing": 0}), "sql", dialect)
    assert run(query, {"no": [None, None], "yes": [1.0, 0.5]}) == [("yes", 0, "optimal"), (None, None, "invalid")]


@each_engine
@pytest.mark.parametrize("table", ["given", "CHECKED", 'a "b".c; --'])
def test_no_name_of_the_users_clashes_with_a_step(dialect, table):
    spec = classes(["A", "a", "choice"], table={"id": "choice", "scores": ["p_a", "row_id", "t"]})
    columns = {"choice": [7], "p_a": [0.0], "row_id": [900.0], "t": [1.0], "status": ["x"], "raw_a": [1e9]}
    assert ENGINES[dialect](export(spec, "sql", dialect, table), columns, table) == [(7, "a", 0, "optimal")]


def test_a_table_in_a_schema_and_a_column_that_is_not_there():
    database = duckdb.connect()
    database.execute('CREATE SCHEMA "my risk"; CREATE TABLE "my risk".loans AS SELECT 0.9 AS p, 100 AS amount')
    assert database.execute(export(lending(), "sql", table=["my risk", "loans"])).fetchone()[0] == "decline"
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        on_sqlite(export(lending(), "sql", "sqlite"), {"p": [0.5]})


@pytest.mark.parametrize("dialect", dialects.DIALECTS)
def test_names_stay_text_in_every_dialect(dialect):
    spec = classes(NAMES, table={"id": "the 'id'\\"})
    (tree,) = sqlglot.parse(export(spec, "sql", dialect, "my\n`table`"), dialect)
    assert {each.name for each in tree.find_all(sqlglot.exp.Column) if each.table} == {*NAMES, "the 'id'\\"}
    assert {each.name for each in tree.find_all(sqlglot.exp.Literal) if each.is_string} >= set(NAMES)
    assert "my\n`table`" in {each.name for each in tree.find_all(sqlglot.exp.Table)}
    assert tree.named_selects == ["the 'id'\\", "decision", "expected_loss", "status"]


@pytest.mark.parametrize("dialect", ["postgres", "bigquery", "snowflake", "spark"])
def test_other_dialects_decide_alike_once_translated(dialect, caplog):
    spec = decispec.load(lending("amount / (amount - 3) > 2"))
    spec = spec.replace(scores=spec.scores.model_copy(update={"kind": "log_odds"}))
    with caplog.at_level(logging.INFO, "decispec"):
        (query,) = sqlglot.transpile(export(spec, "sql", dialect), dialect, "duckdb")
    said = {record.levelname: record.message for record in caplog.records}
    assert "only parsed" in said["WARNING"] and "the same formulas" in said["INFO"]
    rng = np.random.default_rng(0)
    scores, inputs = rng.normal(0, 4, (200, 1)), {"amount": rng.integers(-1, 99, 200) * 1.0}
    assert_rows_as_decoded(spec, scores, inputs, on_duckdb(query, {"p": scores[:, 0], **inputs}))


def test_many_labels_make_a_query_that_grows_with_them_alone():
    labels = [f"l{i}" for i in range(130)]
    spec = decispec.load(classes(labels))
    query, scores = export(spec, "sql", "sqlite"), np.random.default_rng(0).normal(size=(20, 130))
    assert len(query) < 800 * len(labels)
    assert_rows_as_decoded(spec, scores, {}, on_sqlite(query, dict(zip(labels, scores.T, strict=True))))


@pytest.mark.parametrize(
    ("spec", "options", "reason"),
    [
        (classes(["a", "b"], "log_odds", output={"kind": "subset", "labels": ["a"]}), ["sql"], "only a choice"),
        (classes([f"l{i}" for i in range(401)]), ["onnx"], "401 labels are too many"),
        (classes(["a", "A"]), ["sql"], "DuckDB takes 'a' and 'A' for one column"),
        (classes(["a" * 63 + "b", "a" * 64]), ["sql", "postgres"], "for one column"),
        (classes(["a", "b"], table={"scores": "logits"}), ["sql"], "a column for each score"),
        (classes(["a", "b"], table={"id": "Status"}), ["sql"], "name of a column of the result"),
        (classes(["a", "${b}"]), ["sql", "spark"], "cannot be quoted for Spark"),
        (classes(["a", "b\0"]), ["sql"], "cannot be quoted for DuckDB"),
        (classes(["a", "b"], inputs=["scores"]), ["onnx"], "the input 'scores'"),
    ],
)
def test_what_cannot_be_exported_is_refused_with_the_reason(spec, options, reason):
    with pytest.raises(DecispecError, match=reason):
        export(spec, *options)


def test_every_kind_has_a_formula_and_one_with_none_is_refused(monkeypatch):
    transforms.CALIBRATIONS.require(CALIBRATIONS.kinds)
    losses.RISKS.require(Choice.traits.losses)
    monkeypatch.delitem(losses.RISKS._answers, ("zero_one", object))
    with pytest.raises(DecispecError, match="cannot be exported: no formula is registered for 'zero_one'"):
        export(classes(["a", "b"]), "sql")


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("> 9000.0", ">= 9000.0"),
        ("> 9000.0", "> 9000.000001"),
        ("1e-12 *", "0.0 *"),
        ("1e-12 *", "1e-9 *"),
        ("0.6 *", "0.60000001 *"),
        ("BETWEEN 0.0", "BETWEEN -1.0"),
        ("1.010000001", "1.01"),
        ("'invalid'", "'infeasible'"),
    ],
)
def test_the_probes_catch_a_query_that_is_slightly_wrong(right, wrong, monkeypatch, cli, write):
    def run(query, *table):
        assert right in query
        return databases._on_sqlite(query.replace(right, wrong), *table)

    monkeypatch.setattr(databases, "installed", lambda: {"sqlite": databases.Database("SQLite", run)})
    outcome = cli("export", write("a.json", lending("amount > 9000")), "--to", "sql", "--dialect", "sqlite", "-o", "a")
    assert outcome.status == 1 and "where the decoder gives" in outcome.err and not Path("a").exists()


def test_the_probes_catch_the_wrong_order_for_ties(monkeypatch):
    choose = decision._choice
    monkeypatch.setattr(decision, "_choice", lambda *given: choose(*given[:3], decision.Ties(True, given[3].tolerance)))
    for kind in ("probabilities", "margins"):
        with pytest.raises(DecispecError, match="where the decoder gives"):
            export(classes(["a", "b", "c"], kind), "onnx")


def test_the_command_says_what_was_and_was_not_run(cli, write, monkeypatch):
    spec = write("spec.json", lending())
    outcome = cli("export", spec, "--to", "sql")
    assert outcome.out == export(spec, "sql") and "Ran on DuckDB" in outcome.err and "Not run" not in outcome.err
    outcome = cli("export", spec, "--to", "sql", "--dialect", "spark", "--schema", "risk", "--table", "loans")
    assert "FROM `risk`.`loans`" in outcome.out and "Not run on Spark" in outcome.err
    assert "Ran on onnxruntime" in cli("export", spec, "--to", "onnx", "-o", "a.onnx").err
    about = {each.key: json.loads(each.value) for each in onnx.load("a.onnx").metadata_props}
    assert about == {"names": Decoder(spec).names, "scores": ["bad"]}

    monkeypatch.setattr(targets, "find_spec", lambda name: None)
    monkeypatch.setattr(databases, "installed", dict)
    for to in ("sql", "onnx"):
        outcome = cli("export", spec, "--to", to, "-o", "b")
        assert outcome.status == 0 and "Not run" in outcome.err and "Ran" not in outcome.err


@pytest.mark.parametrize(
    "options", ["onnx", "onnx -o a --table t", "sql --dialect postgresql", "sql --table=", "sql -o spec.json"]
)
def test_wrong_usage(options, cli, write):
    outcome = cli("export", write("spec.json", lending()), "--to", *options.split())
    assert (outcome.status, outcome.out) == (2, "") and outcome.err.startswith("error")


@pytest.mark.parametrize(("to", "library", "module"), [("sql", "sqlglot", "sql"), ("onnx", "onnx", "graph")])
def test_a_missing_extra_is_named(to, library, module, cli, write, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"decispec.exporting.{module}", raising=False)
    monkeypatch.delattr(decispec.exporting, module, raising=False)
    outcome = cli("export", write("spec.json", lending()), "--to", to, "-o", "a")
    assert outcome.status == 2 and f"decispec[{to}]" in outcome.err
