import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import f1_score

import decispec

METHODS = ["temperature", "bias", "platt", "isotonic"]


def with_map(spec, path):
    return spec | {"scores": spec["scores"] | {"calibration": {"file": path}}}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["choice", "subset", "sequence", "node"])
def test_a_map_mends_overconfident_scores(cli, make_problem, kind, method):
    problem = make_problem(kind, rows=1000, sharpened=4)
    outcome = cli("calibrate", "problem.json", "problem.jsonl", "--method", method, "-o", "map.json")
    before, after = (float(line.split()[-3]) for line in outcome.err.splitlines()[2:4])
    assert after < 0.8 * before
    fitted = json.loads(Path("map.json").read_text())
    assert (fitted["kind"], fitted["version"]) == (method, 1)
    assert fitted.get("temperature", 4) == pytest.approx(4, rel=0.15)

    # The scores before they were sharpened are the true probabilities.
    true = decispec.Decoder(problem.spec).decode(problem.scores / 4).expected_loss
    mended = decispec.Decoder(with_map(problem.spec, "map.json")).decode(problem.scores).expected_loss
    unmended = decispec.Decoder(problem.spec).decode(problem.scores).expected_loss
    assert np.abs(mended - true).mean() < 0.5 * np.abs(unmended - true).mean()


@pytest.mark.parametrize(
    ("kind", "method"),
    [*(("matching", m) for m in METHODS[1:]), *(("labelled_tree", m) for m in METHODS if m != "bias")],
)
def test_scores_that_say_nothing_get_a_humble_map(cli, make_problem, kind, method):
    problem = make_problem(kind, sharpened=4)
    assert cli("calibrate", "problem.json", "problem.jsonl", "--method", method, "-o", "map.json").status == 0
    mapped, raw = (
        decispec.evaluate(spec, problem.scores, problem.truth)["optimal"]
        for spec in (with_map(problem.spec, "map.json"), problem.spec)
    )
    assert abs(mapped.expected - mapped.realised) < 0.5 * abs(raw.expected - raw.realised)


@pytest.mark.parametrize("positive", ["good", "bad"])
def test_margins_go_from_rejected_to_calibrated(cli, write, loans, positive):
    rng, other = np.random.default_rng(0), {"good": "bad", "bad": "good"}[positive]
    margins = rng.normal(size=3000)
    truth = np.where(rng.random(3000) < expit(2 * margins - 1), positive, other)
    pd.DataFrame({"margin": margins, "truth": truth}).to_csv("s.csv")
    spec = loans | {"scores": {"kind": "margins", "positive": positive}, "table": {"scores": "margin"}}
    assert "decispec calibrate" in cli("decode", write("spec.json", spec), "s.csv").err
    Path("maps").mkdir()
    assert "{file: maps/m.json}" in cli("calibrate", "spec.json", "s.csv", "-o", "maps/m.json").err
    fitted = json.loads(Path("maps/m.json").read_text())
    assert (fitted["slope"], fitted["intercept"]) == pytest.approx((2, -1), rel=0.1)
    assert len(cli("decode", write("spec.json", with_map(spec, "maps/m.json")), "s.csv").rows) == 3000
    # The map that a spec already names can be fitted again.
    assert cli("calibrate", "spec.json", "s.csv", "-o", "maps/m.json").status == 0
    assert json.loads(Path("maps/m.json").read_text()) == fitted


@pytest.mark.parametrize(
    ("stored", "risk"),
    [
        ('{"kind": "temperature", "version": 1, "temperature": 2.0}', expit(0.5)),
        ('{"kind": "bias", "version": 1, "temperature": 2.0, "offset": -0.25}', expit(0.25)),
        ('{"kind": "platt", "version": 1, "slope": 2.0, "intercept": -0.5}', expit(1.5)),
        ('{"kind": "isotonic", "version": 1, "knots": [[0.0, 0.25], [2.0, 0.75]]}', 0.5),
    ],
)
def test_stored_maps_of_version_1_keep_their_meaning(write, loans, stored, risk):
    spec = with_map(loans | {"scores": {"kind": "margins", "positive": "bad"}}, write("map.json", stored))
    assert decispec.Decoder(spec).decode([1.0]).expected_loss[0] == pytest.approx(1 - risk)
    write("map.json", stored.replace('"version": 1', '"version": 2'))
    with pytest.raises(decispec.SpecError, match="version 1, not 2"):
        decispec.load(spec)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("p_good,p_bad,truth\n0.9,0.1,good\n", "at least 20 labelled rows"),
        ("p_good,p_bad\n" + "0.9,0.1\n" * 30, "the truth is missing"),
        ("p_good,p_bad,truth\n" + "0.9,0.1,good\n" * 30 + "1,1,bad\n", "s.csv:32"),
        ("p_good,p_bad,truth\n" + "0.9,0.1,good\n" * 30, "every row has the same truth"),
    ],
)
def test_what_cannot_be_calibrated(cli, write, loans, content, message):
    outcome = cli("calibrate", "loans.json", write("s.csv", content))
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err


def test_scores_that_never_vary_are_mapped_to_the_base_rate(cli, write, loans):
    write("s.csv", "p_good,p_bad,truth\n" + "0.9,0.1,good\n0.9,0.1,bad\n" * 15)
    assert cli("calibrate", "loans.json", "s.csv", "-o", "map.json").status == 0
    assert decispec.Decoder(with_map(loans, "map.json")).decode([[0.95, 0.05]]).expected_loss == pytest.approx([0.5])


@pytest.fixture
def checkpoints(write, loans):
    """The first has the better Brier score, and the second is more often right."""
    write("spec.json", loans | {"scoring": {"rule": "brier", "penalty": "published"}})
    risks = np.array([[0.05, 0.05, 0.95, 0.45], [0.4, 0.4, 0.6, 0.6]])
    return np.stack([1 - risks, risks], -1), ["good", "good", "bad", "bad"]


def test_select_among_files(cli, checkpoints):
    stack, truth = checkpoints
    for name, scores in zip(("sharp.csv", "right.csv"), stack, strict=True):
        pd.DataFrame(scores, columns=["p_good", "p_bad"]).assign(truth=truth).to_csv(name)
    found = cli("select", "spec.json", "sharp.csv", "right.csv", "--format", "json").json
    briers = ((stack - np.eye(2)[[0, 0, 1, 1]]) ** 2).sum(2).mean(1)
    assert found["checkpoints"][0] == {
        "name": "sharp.csv",
        "score": pytest.approx(briers[0] + 0.5 / 4),
        "plain": pytest.approx(briers[0]),
        "accuracy": 0.75,
        "macro_f1": pytest.approx(f1_score([0, 0, 1, 1], stack[0].argmax(1), average="macro")),
        "calibration_error": pytest.approx((3 * 0.05 + 0.55) / 4),
        "charged": 0.25,
    }
    assert cli("select", "spec.json", "sharp.csv", "right.csv").out.startswith("Selected: sharp.csv\n")


def test_select_in_a_stack_shows_where_the_choice_changes(cli, write, loans, checkpoints):
    stack, truth = checkpoints
    np.savez("stack.npz", scores=stack, truth=truth)
    np.save("stack.npy", stack)
    write("spec.json", loans | {"scoring": {"rule": "brier", "penalty": 1}})
    found = cli("select", "spec.json", "stack.npz", "--format", "json").json
    briers = ((stack - np.eye(2)[[0, 0, 1, 1]]) ** 2).sum(2).mean(1)
    assert found["selected"] == "[1]"
    assert found["switches"] == [
        {"from_penalty": 0, "selected": "[0]"},
        {"from_penalty": pytest.approx((briers[1] - briers[0]) / 0.25), "selected": "[1]"},
    ]
    apart = write("truth.txt", "\n".join(truth))
    assert cli("select", "spec.json", "stack.npy", "--truth", apart, "--format", "json").json == found


def test_what_cannot_be_selected(cli, write, checkpoints):
    np.save("stack.npy", checkpoints[0])
    write("short.csv", "p_good,p_bad,truth\n1,0,good\n")
    for arguments, message in [
        ("loans.json loans.csv", "no `scoring`"),
        ("spec.json stack.npy", "the truth is missing"),
        ("spec.json loans.csv short.csv", "short.csv: it has another number of rows"),
    ]:
        outcome = cli("select", *arguments.split())
        assert outcome.status == 1
        assert message in outcome.err


def run_of_epochs(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 3, 50)
    logits = rng.normal(size=(12, 50, 3)) + np.eye(3)[y] * np.linspace(0.5, 1.2, 12)[:, None, None]
    return softmax(logits, -1), y


THREE = {
    "decispec": 1,
    "scores": {"kind": "probabilities"},
    "output": {"kind": "choice", "labels": ["a", "b", "c"]},
    "loss": {"kind": "matrix", "rows": "actions", "values": [[0, 1, 4], [2, 0, 1], [1, 3, 0]]},
    "scoring": {"rule": "brier", "penalty": 2},
}


@pytest.mark.parametrize(
    "seed, patience, penalise", [(0, 1, "argmax"), (1, 2, "loss"), (2, 3, "argmax"), (3, None, "loss")]
)
def test_select_replays_a_training_loop(cli, write, seed, patience, penalise):
    stack, y = run_of_epochs(seed)
    costs = np.array(THREE["loss"]["values"]) if penalise == "loss" else 1 - np.eye(3)
    means, waited = [], 0
    for p in stack:
        mean = ((p - np.eye(3)[y]) ** 2).sum(1).mean() + 2 * costs[(p @ costs.T).argmin(1), y].mean()
        waited = 0 if mean < min(means, default=np.inf) else waited + 1
        means.append(mean)
        if waited == patience:
            break
    spec, truth, epochs = (
        THREE | {"scoring": THREE["scoring"] | {"penalise": penalise}},
        np.array(list("abc"))[y],
        iter(stack),
    )
    found = decispec.select(spec, epochs, truth, patience)
    assert (found.best, found.stopped) == (np.argmin(means), waited == patience)
    assert [each.score for each in found.checkpoints] == pytest.approx(means)
    assert len(list(epochs)) == 12 - len(means)
    assert found.to_dict()["penalties"][-1]["selected"] == f"[{found.best}]"

    np.savez("stack.npz", scores=stack, truth=truth)
    options = ["--patience", patience] if patience else []
    assert cli("select", write("three.json", spec), "stack.npz", *options).out == f"{found}\n"
    assert "calibration error" in str(found) and ("mean cost" in str(found)) == (penalise == "loss")


def test_patience_warns_of_files_in_a_shells_order(cli, write):
    stack, y = run_of_epochs(0)
    for epoch in (2, 10):
        np.savez(f"epoch{epoch}.npz", scores=stack[epoch], truth=np.array(list("abc"))[y])
    command = "select", write("three.json", THREE), "--patience", 1
    assert "epoch10.npz before epoch2.npz" in cli(*command, "epoch10.npz", "epoch2.npz").err
    assert not cli(*command, "epoch2.npz", "epoch10.npz").err


def test_select_among_named_frames_counts_a_row_by_its_weight():
    stack, y = run_of_epochs(0)
    weights = np.arange(50) % 3
    frames = {
        name: pd.DataFrame(p, columns=list("abc")).assign(truth=np.array(list("abc"))[y], w=weights)
        for name, p in (("old", stack[0]), ("new", stack[-1]))
    }
    weighted = decispec.select(THREE | {"table": {"weight": "w"}}, frames)
    repeated = decispec.select(THREE, {name: frame.loc[frame.index.repeat(weights)] for name, frame in frames.items()})
    assert weighted.to_dict()["checkpoints"] == list(map(pytest.approx, repeated.to_dict()["checkpoints"]))
    assert weighted.checkpoints[weighted.best].name == "new"


def test_what_select_refuses_in_python():
    stack, y = run_of_epochs(0)
    truth = np.array(list("abc"))[y]
    stack[1, 4] = 2
    with pytest.raises(decispec.ScoreError, match=r"\[1\], row 4"):
        decispec.select(THREE, stack, truth)
    with pytest.raises(decispec.ScoreError, match="for each checkpoint"):
        decispec.select(THREE, stack[0], truth)
    with pytest.raises(ValueError, match="patience"):
        decispec.select(THREE, stack, truth, patience=0)
