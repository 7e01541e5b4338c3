"""Several heads through frames, files, `evaluate` and the other commands."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import decispec
from decispec.spec.definitions import loss_of

ASSISTANT = Path(__file__).parents[2] / "examples/assistant"
SPEC, SCORES = ASSISTANT / "spec.yaml", ASSISTANT / "scores.jsonl"
QUESTION = {
    "scores": {"kind": "probabilities"},
    "output": {"kind": "choice", "labels": ["no", "yes"]},
    "loss": {"kind": "zero_one"},
}
QUESTIONS = {"decispec": 1, "heads": {"a": QUESTION, "a_b": QUESTION}}


@pytest.fixture(scope="module")
def decoder():
    return decispec.Decoder(SPEC)


@pytest.fixture
def requests():
    return pd.read_json(SCORES, lines=True, precise_float=True)


@pytest.fixture
def refunds(write):
    """Two questions, of which one has a cost by amount. Alone, the heads clash on rows a and c."""
    one_column = QUESTION | {"scores": {"kind": "probabilities", "positive": "yes"}}
    by_amount = {"inputs": ["amount"], "loss": {"kind": "matrix", "rows": "actions", "values": [[0, "amount"], [4, 0]]}}
    spec = {
        "decispec": 1,
        "heads": {"refund": one_column | by_amount, "complaint": one_column | {"table": {"scores": "p", "id": "case"}}},
        "constraints": [{"kind": "implies", "if": "refund.yes", "then": "complaint.yes"}],
    }
    write("refunds.json", spec)
    write("refunds.csv", "case,refund,p,amount\na,0.75,0.25,8\nb,0.125,0.25,2\nc,0.5,0.125,5\n")
    return spec


def by_head(frame, suffix=""):
    return {name: frame[name + suffix].tolist() for name in ("intent", "slots")}


def test_a_mapping_a_frame_records_and_a_pickle_decide_alike(decoder, requests):
    result = decoder.decode(by_head(requests))
    assert decoder.decode(requests).outputs == decoder.decode(requests.to_dict("records")).outputs == result.outputs
    assert pickle.loads(pickle.dumps(decoder)).decode(requests).outputs == result.outputs
    assert pickle.loads(pickle.dumps(result)).heads["slots"].outputs == [row["slots"] for row in result.outputs]
    decoder.spec.save("saved.yaml")
    assert decispec.load("saved.yaml") == decoder.spec
    frame = decoder.decode(requests[5:7]).to_frame()
    assert frame.index.tolist() == [5, 6]
    assert frame["intent_decision"].tolist() == [row["intent"] for row in result.outputs[5:7]]


@pytest.mark.parametrize("name", ["scores.csv", "scores.parquet", "scores.npz"])
def test_every_format_decides_as_python_does(name, cli, decoder, requests):
    requests.to_csv("scores.csv")
    requests.to_parquet("scores.parquet")
    lengths = requests["slots"].map(len)
    padded = [np.pad(row, [(0, lengths.max() - len(row)), (0, 0)]) for row in requests["slots"]]
    np.savez("scores.npz", intent=requests["intent"].tolist(), slots=padded, slots_lengths=lengths)
    rows = cli("decode", SPEC, name, "--chunk-rows", 64).rows
    found = [{"intent": row["intent_decision"], "slots": json.loads(row["slots_decision"])} for row in rows]
    assert found == decoder.decode(requests).outputs


def test_each_head_finds_its_columns_and_inputs(cli, refunds):
    rows = cli("decode", "refunds.json", "refunds.csv", "--details").rows
    shown = ("id", "refund_decision", "complaint_decision", "expected_loss", "refund_expected_loss")
    assert [[row[key] for key in shown] for row in rows] == [
        ["a", "yes", "yes", "1.75", "1"],
        ["b", "no", "no", "0.5", "0.25"],
        ["c", "no", "no", "2.625", "2.5"],
    ]
    in_python = decispec.Decoder(refunds).decode(
        {"refund": [0.75], "complaint": [0.25]}, inputs={"refund": {"amount": [8]}}
    )
    assert in_python.expected_loss.tolist() == [1.75]


def test_a_row_that_is_bad_in_one_head_is_named_or_marked(cli, write, refunds):
    write("bad.csv", "case,refund,p,amount\na,0.75,0.25,8\nb,0.125,high,2\n")
    assert (
        "bad.csv:3: head 'complaint': column 'p': 'high' is not a number"
        in cli("decode", "refunds.json", "bad.csv").err
    )
    marked = cli("decode", "refunds.json", "bad.csv", "--on-error", "mark")
    assert (marked.column("status"), marked.column("refund_decision")) == (["optimal", "invalid"], ["yes", ""])


@pytest.mark.parametrize("turned", ["a", "a_b"])
def test_the_names_beside_one_heads_scores_are_not_anothers(turned, cli, write):
    row = {"a": [0.9, 0.1], "a_b": [0.9, 0.1], f"{turned}_classes": ["yes", "no"]}
    expected = {"a": "no", "a_b": "no", turned: "yes"}
    write("questions.json", QUESTIONS)
    write("scores.jsonl", row)
    np.savez("scores.npz", **row | {name: [row[name]] for name in expected})
    assert decispec.Decoder(QUESTIONS).decode([row]).outputs == [expected]
    for name in ("scores.jsonl", "scores.npz"):
        (found,) = cli("decode", "questions.json", name).rows
        assert {head: found[f"{head}_decision"] for head in expected} == expected


def test_a_mask_is_for_every_head_that_has_none_of_its_own(cli, write, tagger):
    del tagger["decispec"]
    spec = {"decispec": 1, "heads": {"x": tagger, "y": tagger, "a": QUESTION}}
    tags = [[9, 0, 0], [0, 9, 0], [0, 0, 9]]
    row = {"x": tags, "y": tags, "a": [0.9, 0.1], "mask": [1, 1, 0], "y_mask": [0, 1, 1]}
    expected = {"x": ["O", "B-X"], "y": ["B-X", "I-X"], "a": "no"}
    write("spec.json", spec)
    write("scores.jsonl", row)
    np.savez("scores.npz", **{key: [value] for key, value in row.items()})
    masks = {"x": [row["mask"]], "y": [row["y_mask"]]}
    assert decispec.Decoder(spec).decode({name: [row[name]] for name in expected}, mask=masks).outputs == [expected]
    for name in ("scores.jsonl", "scores.npz"):
        (found,) = cli("decode", "spec.json", name).rows
        assert [json.loads(found[f"{head}_decision"]) for head in "xy"] == [expected["x"], expected["y"]]


def test_two_taggers_share_a_long_table(cli, write, tagger, words):
    del tagger["decispec"]
    other = tagger | {"output": {"kind": "sequence", "labels": ["noun", "verb"]}}
    rules = [{"kind": "implies", "if": "names.B-X", "then": "parts.noun"}]
    write("spec.json", {"decispec": 1, "heads": {"names": tagger, "parts": other}, "constraints": rules})
    words.assign(noun=0, verb=0.01).to_csv("words.csv", index=False)
    rows = cli("decode", "spec.json", "words.csv", "--chunk-rows", 9).rows
    assert [len(json.loads(row["parts_decision"])) for row in rows] == words.groupby("id", sort=False).size().tolist()
    assert all(row["parts_decision"].count("noun") == ("B-X" in row["names_decision"]) for row in rows)


ROW = [[0.5, 0.5]]


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (np.array(ROW), "give `scores` as a mapping by head"),
        ({"a": ROW}, "no scores for the head 'a_b'"),
        ({"a": ROW, "a_b": ROW, "ab": ROW}, "no head 'ab'"),
        ({"a": ROW, "a_b": ROW * 2}, "'a' has 1, 'a_b' has 2"),
        (pd.DataFrame(ROW, columns=["no", "yes"]), "head 'a': no column 'a_no', 'a_yes'"),
        ({name: pd.DataFrame(ROW * 2, index) for name, index in (("a", [1, 2]), ("a_b", [2, 1]))}, "another order"),
    ],
)
def test_scores_that_do_not_line_up_are_refused(scores, message):
    with pytest.raises(decispec.ScoreError, match=message):
        decispec.Decoder(QUESTIONS).decode(scores)


def test_evaluate_gives_the_weighted_loss_of_each_rule(cli, decoder, requests):
    spec, truth = decoder.spec, by_head(requests, "_truth")
    alone = {name: decoder.alone[name].decode(own).outputs for name, own in by_head(requests).items()}
    together = {name: own.outputs for name, own in decoder.decode(requests).heads.items()}
    evaluation = decispec.evaluate(spec, by_head(requests), truth, by=requests["intent_truth"])
    for rule, decisions in (("optimal", together), ("head-by-head", alone)):
        losses = {
            name: np.array([loss_of(own, *pair) for pair in zip(decisions[name], truth[name], strict=True)])
            for name, own in spec.alone.items()
        }
        total = 2 * losses["intent"] + losses["slots"]
        clashes = [bool(spec.violations(row)) for row in pd.DataFrame(decisions).to_dict("records")]
        assert (evaluation[rule].realised, evaluation[rule].infeasible) == pytest.approx(
            (total.mean(), np.mean(clashes))
        )
        assert evaluation.heads["slots"][rule].realised == pytest.approx(losses["slots"].mean())
        assert evaluation.slices["music"][rule].realised == pytest.approx(
            total[requests["intent_truth"] == "music"].mean()
        )
    assert evaluation["optimal"].expected == pytest.approx(decoder.decode(requests).expected_loss.mean())

    shown = cli("evaluate", SPEC, SCORES, "--chunk-rows", 64, "--report", "report.html")
    assert shown.out.startswith(evaluation.verdict)
    assert "slots" in Path("report.html").read_text("utf-8")


def test_each_head_is_calibrated_by_itself(cli, requests):
    spec = decispec.load(SPEC)
    alone = decispec.calibrate(spec.alone["slots"], requests["slots"].tolist(), requests["slots_truth"].tolist())
    assert decispec.calibrate(spec, requests).heads["slots"].scores == alone.scores
    assert cli("calibrate", SPEC, SCORES, "-o", "map.json").status == 2
    assert cli("calibrate", SPEC, SCORES, "-o", "map.json", "--head", "slots").status == 0
    assert json.loads(Path("map.json").read_text())["temperature"] == pytest.approx(
        alone.scores.calibration.temperature
    )


def test_diff_shows_scores_that_a_new_weight_decides_otherwise(cli, write, refunds):
    changed = refunds | {"heads": refunds["heads"] | {"complaint": refunds["heads"]["complaint"] | {"weight": 20}}}
    found = cli("diff", "refunds.json", write("new.json", changed), "--format", "json").json
    assert found["changes"] == ["heads.complaint.weight: 1 -> 20"]
    witness = found["witness"]
    scores = {name: [own] for name, own in witness["scores"].items()}
    decided = [
        decispec.Decoder(spec).decode(scores, inputs=witness["inputs"]).outputs[0] for spec in (refunds, changed)
    ]
    assert decided == [witness["old"], witness["new"]]
    assert witness["old"] != witness["new"]
    assert "1 of 3 rows change" in cli("diff", "refunds.json", "new.json", "--scores", "refunds.csv").out


@pytest.mark.parametrize(
    "command",
    [
        "fit refunds.json refunds.csv -o policy.json",
        "export refunds.json --to sql",
        "compare refunds.json refunds.csv other.csv",
        "select refunds.json refunds.csv",
        "bounds --spec refunds.json",
        "cutoffs refunds.json",
    ],
)
def test_what_needs_one_output_says_so(command, cli, write, refunds):
    write("other.csv", Path("refunds.csv").read_text())
    outcome = cli(*command.split())
    assert outcome.status == 1
    assert f"`{command.split()[0]}` works on one output" in outcome.err


def test_the_adapters_refuse_heads(refunds):
    from sklearn.dummy import DummyClassifier

    from decispec import dask, sklearn

    with pytest.raises(decispec.DecispecError, match="works on one output"):
        sklearn.DecisionClassifier(DummyClassifier(), refunds).fit([[0], [1]], ["no", "yes"])
    with pytest.raises(decispec.DecispecError, match="works on one output"):
        dask.decode(refunds, "refunds.csv")


def test_heads_that_are_all_empty_and_clash_are_infeasible():
    tags = {"scores": {"kind": "utilities"}, "output": {"kind": "sequence", "labels": ["x", "y"]}}
    some = {"kind": "count", "of": ["a.x", "b.x"], "min": 1}
    decoder = decispec.Decoder({"decispec": 1, "heads": {"a": tags, "b": tags}, "constraints": [some]})
    scores = dict.fromkeys("ab", np.zeros((2, 1, 2)))
    assert decoder.decode(scores, lengths=[0, 1], on_error="mark").status.tolist() == ["infeasible", "optimal"]
    with pytest.raises(decispec.InfeasibleError, match="row 0"):
        decoder.decode(scores, lengths=[0, 1])
