"""Calibrations at probabilities of 0 and 1 and at large log-odds, against arithmetic in 400 digits."""

import json

import mpmath
import numpy as np
import pytest

import decispec
from decispec.cli.main import run

MAPS = [
    {"kind": "platt", "slope": 0.01, "intercept": 0},
    {"kind": "isotonic", "knots": [[-700, 0.05], [-40, 0.3], [40, 0.7], [700, 0.95]]},
]


def spec(labels, **scores):
    output = {"kind": "choice", "labels": list(labels)}
    return {"decispec": 1, "scores": scores, "output": output, "loss": {"kind": "zero_one"}}


def probabilities(labels, rows, **scores):
    return 1 - decispec.Decoder(spec(labels, **scores)).risks(rows)


def by_definition(logits, calibration):
    with mpmath.workdps(400):
        weights = [mpmath.exp(x) for x in logits]
        rests = [sum(weights[:i] + weights[i + 1 :]) for i in range(len(weights))]
        x = np.clip(
            [float(mpmath.log(w) - mpmath.log(rest)) for w, rest in zip(weights, rests, strict=True)], -745, 745
        )
    if calibration["kind"] == "platt":
        each = 1 / (1 + np.exp(-calibration["slope"] * x))
    else:
        each = np.interp(x, *np.transpose(calibration["knots"]))
    return each / each.sum()


@pytest.mark.parametrize("calibration", MAPS)
def test_confident_logits_keep_their_log_odds(calibration):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(200, 4)) * rng.choice([1, 30, 300], (200, 1))
    logits[:, 1:][rng.random((200, 3)) < 0.3] = -np.inf
    found = probabilities("abcd", logits, kind="logits", calibration=calibration)
    assert found == pytest.approx(np.array([by_definition(row, calibration) for row in logits]), abs=1e-12)


@pytest.mark.parametrize("calibration", [*MAPS, {"kind": "temperature", "temperature": 20}])
def test_one_column_and_two_agree(calibration):
    p = np.array([0, 1e-300, 1e-20, 0.3, 1 - 1e-12, 1])
    x = np.array([-np.inf, -2000, -38, 0, 38, 500])
    forms = [("probabilities", p, "probabilities", np.c_[1 - p, p]), ("log_odds", x, "logits", np.c_[np.zeros(6), x])]
    for one_kind, one, two_kind, two in forms:
        alone = probabilities("ab", one, kind=one_kind, positive="b", calibration=calibration)
        assert probabilities("ab", two, kind=two_kind, calibration=calibration) == pytest.approx(alone, abs=1e-9)


def fitted_log_loss(folder, capsys, scores, columns, truth, *options):
    names = list(columns)
    lines = [",".join(map(str, row)) for row in [[*names, "truth"], *zip(*columns.values(), truth, strict=True)]]
    (folder / "scores.csv").write_text("\n".join(lines))
    (folder / "spec.json").write_text(json.dumps(spec(sorted(set(truth)), **scores)))
    assert run(["calibrate", str(folder / "spec.json"), str(folder / "scores.csv"), *options]) == 0
    printed = capsys.readouterr().err
    return float(printed.splitlines()[3].split()[1]), printed


@pytest.mark.parametrize("method", ["platt", "isotonic"])
def test_votes_are_fitted_alike_from_one_column_and_two(tmp_path, capsys, method):
    rng = np.random.default_rng(0)
    chance = rng.beta(0.5, 0.5, 600)
    votes, truth = rng.binomial(3, chance) / 3, np.where(rng.random(600) < chance, "b", "a")
    forms = [({"positive": "b"}, {"b": votes}), ({}, {"a": 1 - votes, "b": votes})]
    one, two = (
        fitted_log_loss(tmp_path, capsys, {"kind": "probabilities", **keys}, columns, truth, "--method", method)[0]
        for keys, columns in forms
    )
    assert one == pytest.approx(two, abs=2e-4) and two < 0.55


def test_a_temperature_says_that_it_cannot_raise_a_zero(tmp_path, capsys):
    votes = dict(zip("abc", np.tile(np.eye(3), 10), strict=True))
    truth = [*"abc" * 9, *"bca"]
    assert (
        "3 true labels have probability 0"
        in fitted_log_loss(tmp_path, capsys, {"kind": "probabilities"}, votes, truth)[1]
    )


@pytest.mark.parametrize("calibration", MAPS)
def test_a_word_is_never_its_own_head_and_needs_some_head(calibration):
    tree = {"decispec": 1, "output": {"kind": "tree", "roots": "one"}, "loss": {"kind": "hamming"}}
    decoder = decispec.Decoder(tree | {"scores": {"kind": "probabilities", "calibration": calibration}})
    assert decoder.decode([[[0, 0], [1, 0]]]).expected_loss.tolist() == [0]
    decoder = decispec.Decoder(tree | {"scores": {"kind": "margins", "calibration": calibration}})
    assert decoder.decode([[[0, 0], [-np.inf, 0]]], on_error="mark").errors == {0: "the scores of word 1 are all -inf"}
