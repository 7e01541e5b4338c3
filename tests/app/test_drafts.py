"""`init` on the tables that tools export."""

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

ROWS = 60


def drafted(cli, columns, *options):
    """The draft's data and text, and the inputs that it offers."""
    pd.DataFrame(columns).to_csv("export.csv", index=False)
    outcome = cli("init", "export.csv", *options)
    assert outcome.status == 0, outcome.err
    offered = [line.removeprefix("# ") for line in outcome.out.splitlines() if line.startswith("# inputs:")]
    return YAML(typ="base").load("\n".join([outcome.out, *offered])), outcome.out


def evaluates(cli, write, text, kind="probabilities"):
    write("draft.yaml", text.replace("kind: FILL_IN", f"kind: {kind}"))
    return cli("evaluate", "draft.yaml", "export.csv").status == 0


@pytest.fixture
def payments():
    rng = np.random.default_rng(0)
    score = rng.random(ROWS).round(3)
    return {
        "customer_id": rng.integers(9, size=ROWS),
        "txn_id": np.arange(ROWS),
        "amount": rng.uniform(1, 900, ROWS).round(2),
        "score": score,
        "is_fraud": (rng.random(ROWS) < score).astype(int),
        "is_abroad": rng.integers(2, size=ROWS),
    }


@pytest.mark.parametrize(
    ("score", "truth", "cast"),
    [
        ("score", "is_fraud", int),
        ("risk", "isFraud", float),
        ("fraud_probability", "fraud", int),
        ("y_pred", "y_true", int),
        ("model_score", "Class", int),
        ("p", "is_chargeback", bool),
    ],
)
def test_a_fraud_export(cli, write, payments, score, truth, cast):
    payments["is_fraud"] = payments["is_fraud"].astype(cast)
    spec, text = drafted(cli, pd.DataFrame(payments).rename(columns={"score": score, "is_fraud": truth}))
    assert spec["table"] == {"id": "txn_id", "scores": score, "truth": truth}
    assert spec["output"]["labels"] == (["False", "True"] if cast is bool else ["0", "1"])
    assert (spec["scores"]["positive"], spec["inputs"]) == (spec["output"]["labels"][1], ["amount"])
    assert cast is float or evaluates(cli, write, text)


def test_a_second_column_that_could_be_the_truth_is_named(cli, payments):
    assert "truth: is_fraud  # or one of [is_abroad]" in drafted(cli, payments)[1]


@pytest.mark.parametrize(("column", "label"), [("p_0", "0"), ("P (y=0)", "0"), ("P (y=-1)", "-1")])
def test_a_column_named_after_a_label_scores_it(cli, column, label):
    spec, _ = drafted(cli, {column: [0.2, 0.9], "y": [1, label]})
    assert spec["scores"]["positive"] == label


@pytest.mark.parametrize("values", [["No", "Yes"], ["N", "Y"], ["-1", "1"]])
def test_a_truth_that_says_no_and_yes(cli, write, payments, values):
    spec, text = drafted(cli, {"score": payments["score"], "churn": np.take(values, payments["is_fraud"])})
    assert (spec["table"]["truth"], spec["output"]["labels"], spec["scores"]["positive"]) == (
        "churn",
        values,
        values[1],
    )
    assert evaluates(cli, write, text)


def test_neither_an_amount_nor_a_rate_is_the_score(cli, payments):
    assert drafted(cli, payments | {"score": (999 * payments["score"]).astype(int)})[0]["table"]["scores"] == "score"
    columns = {"int_rate": np.linspace(0.05, 0.3, ROWS), "pd": payments["score"], "default": payments["is_fraud"]}
    assert drafted(cli, columns)[0]["table"] == {"scores": "pd", "truth": "default"}


@pytest.mark.parametrize(
    ("template", "labels", "truth", "predicted"),
    [
        (".pred_{label}", ["Class1", "Class2"], "Class", ".pred_class"),
        (".pred_{label}", ["sea_lion", "sea_otter"], "animal", ".pred_class"),
        ("P (Species={label})", ["Iris-setosa", "Iris-virginica", "Iris-other"], "Species", "Prediction (Species)"),
        ("P (churned={label})", ["0", "1"], "churned", "Prediction (churned)"),
        ("confidence({label})", ["yes", "no"], "Play", "prediction(Play)"),
        ("{label}_prob", ["cat", "dog", "emu"], "animal", "predicted"),
        ("prediction_score_{label}", ["low risk", "high risk"], "band", "prediction_label"),
        ("{label}", ["Grade1", "Grade2", "Grade3"], "graded", "predict"),
    ],
)
@pytest.mark.parametrize("has_truth", [True, False])
def test_a_column_for_each_class(cli, write, template, labels, truth, predicted, has_truth):
    rng = np.random.default_rng(1)
    p = rng.dirichlet(np.ones(len(labels)), ROWS).round(3)
    columns = {"row ID": [f"Row{i}" for i in range(ROWS)], "width": rng.random(ROWS)}
    columns |= {predicted: np.take(labels, p.argmax(1))}
    columns |= {template.format(label=label): p[:, j] for j, label in enumerate(labels)}
    columns |= {"prob_any": 1 - p[:, 0], "prob_cost": 300 * p[:, 0]} if len(labels) > 2 else {}
    columns |= {truth: rng.choice(labels, ROWS)} if has_truth else {}
    spec, text = drafted(cli, columns)
    assert spec["output"]["labels"] == labels
    assert spec["table"] == {"id": "row ID", "scores": template} | ({"truth": truth} if has_truth else {})
    assert not {truth, predicted} & set(spec["inputs"])
    assert not has_truth or evaluates(cli, write, text)


def test_the_truth_shows_where_to_cut_the_names(cli):
    spec, _ = drafted(cli, {"m_a": [2.5, -1.5], "m_b": [0.5, 3.5], "cost": [80.5, 9.5], "kind": ["a", "b"]})
    assert (spec["output"]["labels"], spec["table"]) == (["a", "b"], {"scores": "m_{label}", "truth": "kind"})


def test_a_rare_flag_is_no_class(cli):
    p = np.random.default_rng(2).random(ROWS)
    spec, _ = drafted(cli, {"stay": p, "leave": 1 - p, "left": np.arange(ROWS) == 7, "vip": 1 * (np.arange(ROWS) == 9)})
    assert spec["output"]["labels"] == ["stay", "leave"]
    assert "inputs" not in spec


@pytest.mark.parametrize("options", [["--scores", "m_a,m_b"], ["--scores", "m_a", "--scores", "M_B"]])
def test_columns_may_be_named(cli, options):
    columns = {"p_a": [0.5, 0.1], "p_b": [0.5, 0.9], "m_a": [3, 1], "m_b": [0, 2], "label": ["b", "b"], "z": ["a", "b"]}
    for given in (options, ["--scores", "m_{label}"]):
        spec, _ = drafted(cli, columns, *given, "--truth", "z")
        assert (spec["output"]["labels"], spec["table"]) == (["a", "b"], {"scores": "m_{label}", "truth": "z"})


def test_a_named_truth_is_no_input(cli, payments):
    spec, _ = drafted(cli, payments | {"days": np.arange(ROWS)}, "--scores", "amount", "--truth", "days")
    assert (spec["table"]["scores"], spec["table"]["truth"], spec["inputs"]) == ("amount", "days", ["score"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--scores", "scor"], "did you mean 'score'"),
        (["--truth", "is_frad"], "did you mean 'is_fraud'"),
        (["--scores", "q_{label}"], "no column of numbers fits"),
        (["--scores", "note"], "must hold numbers"),
        (["--scores", "score", "--truth", "score"], "both a score and the truth"),
    ],
)
def test_a_wrong_name_is_refused(cli, write, options, message):
    outcome = cli("init", write("s.csv", "score,is_fraud,note\n0.5,1,x\n"), *options)
    assert (outcome.status, message in outcome.err) == (1, True)


def test_the_keys_of_an_archive_may_be_named(cli):
    np.savez("s.npz", hidden=np.full((4, 9), 0.5), out=np.full((4, 2), 0.5), answer=np.zeros(4, int))
    spec = YAML(typ="base").load(cli("init", "s.npz", "--scores", "out", "--truth", "answer").out)
    assert (spec["output"]["labels"], spec["table"]) == (["0", "1"], {"scores": "out", "truth": "answer"})


def test_labels_that_stand_beside_a_list_of_scores(cli, write):
    rows = '{"labels": ["b", "a"], "scores": [0.6, 0.4]}\n{"labels": ["a", "b"], "scores": [0.9, 0.1]}\n'
    assert YAML(typ="base").load(cli("init", write("s.jsonl", rows)).out)["output"]["labels"] == ["b", "a"]


@pytest.mark.parametrize(("tags", "scheme"), [("B M E S", "bmes"), ("O I-X E-X", "ioe2"), ("O B-X I-X", "iob2")])
def test_the_scheme_that_fits_is_suggested(cli, tags, scheme):
    columns = {"id": ["s", "s"], "position": [0, 1]} | {tag: [1.5, -2.5] for tag in tags.split()}
    spec, text = drafted(cli, columns)
    assert spec["output"]["labels"] == tags.split()
    assert f"scheme: FILL_IN  # the labels look like span tags; the likeliest first: {scheme}" in text
