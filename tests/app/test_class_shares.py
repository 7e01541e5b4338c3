"""Calibrating in Python, what a calibration records, and what is told from that with no truth."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax

import decispec

METHODS = ["temperature", "bias", "platt", "isotonic"]
CLINIC = {
    "decispec": 1,
    "scores": {"kind": "probabilities", "positive": "sick"},
    "output": {"kind": "choice", "labels": ["well", "sick"]},
    "loss": {"kind": "matrix", "rows": "actions", "values": [[0, 3], [1, 0]]},
    "table": {"scores": "p"},
}
QUEUE = CLINIC | {"batch": {"kind": "capacity", "action": "sick", "max_share": 0.2}}
THREE = CLINIC | {"scores": {"kind": "logits"}, "output": {"kind": "choice", "labels": ["a", "b", "c"]}, "table": {}}
THREE |= {"loss": {"kind": "zero_one"}}


def patients(seed, rows=3000, share=None):
    """The model is overconfident, and leans to `sick`. A third are sick, unless that share is given."""
    rng = np.random.default_rng(seed)
    z = rng.normal(-1, 2, 8 * rows)
    is_sick = rng.random(len(z)) < expit(z)
    kept = np.arange(rows)
    if share is not None:
        sick = round(share * rows)
        kept = np.r_[np.flatnonzero(is_sick)[:sick], np.flatnonzero(~is_sick)[: rows - sick]]
    return expit(2 * z[kept] + 1), np.where(is_sick[kept], "sick", "well")


def codes(*arguments, **keywords):
    return [finding.code for finding in decispec.check(*arguments, **keywords).findings]


def with_scores(spec, **keys):
    data = decispec.load(spec).stated()
    return data | {"scores": data["scores"] | keys}


def prior(trained, deployed):
    return {"trained": {"sick": trained, "well": 1 - trained}, "deployed": {"sick": deployed, "well": 1 - deployed}}


@pytest.fixture(scope="module")
def calibrated():
    return decispec.calibrate(CLINIC, *patients(0), method="bias")


@pytest.mark.parametrize(("kind", "unit", "origin"), [("logits", 1, 0), ("margins", 1000, 5e4), ("margins", 1e-4, 0)])
def test_bias_finds_the_temperature_and_the_offsets(make_problem, kind, unit, origin):
    problem, lean = make_problem("choice", rows=5000), np.array([2.0, 0, -2])
    scores = unit * (3 * problem.scores + lean) + origin * np.arange(3)
    fitted = decispec.calibrate(problem.spec | {"scores": {"kind": kind}}, scores, problem.truth, "bias")
    assert fitted.scores.calibration.temperature == pytest.approx(3 * unit, rel=0.07)
    assert np.abs(decispec.Decoder(fitted).probabilities(scores) - softmax(problem.scores, 1)).max() < 0.04
    record = fitted.scores.calibration.fitted_on
    assert record.shares == pytest.approx(pd.Series(problem.truth).value_counts(normalize=True).to_dict())
    assert record.mean_probabilities == pytest.approx(record.shares, abs=1e-3)


@pytest.mark.parametrize("mask", [-np.inf, -1e30])
def test_bias_is_finite_with_masks_and_a_label_that_is_never_true(make_problem, mask):
    problem = make_problem("choice", rows=1000)
    scores, truth = 2 * problem.scores, np.array(problem.truth)
    scores[:100, 0] = mask  # some of these are true
    fitted = decispec.calibrate(THREE, scores[truth != "c"], truth[truth != "c"], "bias").scores.calibration
    assert fitted.temperature == pytest.approx(2, rel=0.2)
    assert -15 < fitted.offset["c"] < -3


def test_an_offset_that_would_do_nothing_is_refused(make_problem):
    tree = make_problem("tree")
    with pytest.raises(decispec.DecispecError, match="use `temperature`"):
        decispec.calibrate(tree.spec, tree.scores, tree.truth, "bias")
    for spec in (tree.spec, THREE):
        assert codes(with_scores(spec, calibration={"kind": "bias", "temperature": 1, "offset": 2})) == ["invalid-spec"]
    with pytest.raises(ValueError, match="one of temperature, bias"):
        decispec.calibrate(CLINIC, *patients(0), "beta")


@pytest.mark.parametrize("method", METHODS)
def test_a_weight_is_a_number_of_repeats(cli, write, method):
    p, truth = patients(0, 400)
    weights = np.where(truth == "well", 4, 1) * (np.arange(400) % 5 > 0)
    repeated = decispec.calibrate(CLINIC, p.repeat(weights), truth.repeat(weights), method)
    weighted = decispec.calibrate(CLINIC, p, truth, method, weights=weights)
    expected = decispec.Decoder(repeated).probabilities(p)
    assert decispec.Decoder(weighted).probabilities(p) == pytest.approx(expected, abs=1e-4)
    assert weighted.scores.calibration.fitted_on.shares == repeated.scores.calibration.fitted_on.shares
    tiny = decispec.calibrate(CLINIC, p, truth, method, weights=weights * 1e-9)
    assert np.abs(decispec.Decoder(tiny).probabilities(p) - expected).mean() < 0.01

    pd.DataFrame({"p": p, "truth": truth, "n": weights}).to_csv("s.csv")
    write("spec.json", CLINIC | {"table": {"scores": "p", "weight": "n"}})
    stored = cli("calibrate", "spec.json", "s.csv", "--method", method).json
    assert decispec.Decoder(with_scores(CLINIC, calibration=stored)).probabilities(p) == pytest.approx(
        expected, abs=1e-4
    )
    with pytest.raises(decispec.ScoreError, match="no column 'n'"):
        decispec.calibrate("spec.json", p, truth)


def test_audits_count_a_row_by_its_weight(calibrated):
    p, truth = patients(1, 4000, share=0.8)
    rows = pd.DataFrame({"p": p, "truth": truth, "n": np.where(truth == "sick", 0.35 / 0.8, 0.65 / 0.2)})
    weighted = calibrated.stated() | {"table": {"scores": "p", "weight": "n"}}
    assert (codes(calibrated, rows), codes(calibrated, rows[["p"]])) == (["miscalibrated"], ["prior-shifted"])
    assert codes(weighted, rows) == codes(weighted, rows[["p", "n"]]) == []
    assert decispec.estimate_prior(calibrated, p, weights=rows.n)["sick"] == pytest.approx(0.35, abs=0.04)


def test_every_output_is_calibrated_and_knows_its_rows(problem):
    fitted = decispec.calibrate(problem.spec, problem.scores, problem.truth)
    fitted.save("saved.yaml")
    assert decispec.load("saved.yaml").scores == pickle.loads(pickle.dumps(fitted)).scores == fitted.scores
    assert "rows-reused" in codes("saved.yaml", problem.scores[::-1])
    assert codes(fitted, problem.scores * 1.001) == codes(fitted)


def test_rows_are_known_in_any_file(cli, write):
    p, truth = patients(0)
    rows = pd.DataFrame({"p": p, "truth": truth})
    rows.to_csv("s.csv")
    rows.sample(frac=0.5, random_state=0).astype({"p": "float32"}).to_parquet("half.parquet")
    np.save("s.npy", p)
    write("spec.json", CLINIC | {"scores": CLINIC["scores"] | {"calibration": {"file": "map.json"}}})
    assert cli("calibrate", "spec.json", "s.csv", "-o", "map.json").status == 0
    for name in ("s.csv", "half.parquet", "s.npy"):
        assert "these rows fitted the calibration" in cli("check", "spec.json", "--scores", name).out


def test_a_record_is_no_change_of_meaning(cli, write, calibrated):
    fitted = decispec.fit(with_scores(QUEUE, calibration=calibrated.scores.calibration), patients(1, 300)[0])
    bare = json.loads(json.dumps(fitted.stated()))
    del bare["scores"]["calibration"]["fitted_on"], bare["policy"]["digest"]
    assert codes(bare) == []
    assert (
        cli("diff", write("old.json", bare), write("new.json", fitted.stated())).out == "Nothing changed in meaning.\n"
    )
    for data, name in ((bare, "old.json"), (fitted.stated(), "new.json")):
        write(name, data | {"batch": [], "policy": None, "name": name, "table": {"id": name}})
    assert "Proved" in cli("diff", "old.json", "new.json").out


@pytest.mark.parametrize("policy", ["stale", "not there"])
def test_neither_a_policy_nor_an_old_map_is_in_the_way(write, calibrated, policy):
    if policy == "stale":
        write("policy.json", decispec.fit(QUEUE, patients(1, 300)[0]).policy.stated())
    given = QUEUE | {"policy": {"file": "policy.json"}}
    fitted = decispec.calibrate(
        given | {"scores": given["scores"] | {"calibration": {"file": "no.json"}}}, *patients(0)
    )
    assert codes(fitted) == ["policy-stale"] * (policy == "stale")
    assert decispec.calibrate(fitted, *patients(0), "bias").scores == calibrated.scores
    shifted = patients(1, share=0.7)[0]
    for spec in (fitted, given | {"scores": fitted.scores}):
        assert decispec.estimate_prior(spec, shifted)["sick"] == pytest.approx(0.7, abs=0.04)


@pytest.mark.parametrize("method", METHODS)
def test_a_guarantee_that_is_not_fitted_yet_is_not_in_the_way(make_problem, method):
    problem = make_problem("choice", rows=1000, sharpened=2)
    spec = THREE | {"output": THREE["output"] | {"kind": "shortlist"}, "loss": {"kind": "hamming"}}
    spec["guarantee"] = {"confidence": 0.9, "rates": [{"of": "covered", "min": 0.8}]}
    fitted = decispec.calibrate(spec, problem.scores, problem.truth, method)
    assert fitted.scores == decispec.calibrate(THREE, problem.scores, problem.truth, method).scores
    assert codes(fitted) == ["policy-missing"]
    record = fitted.scores.calibration.fitted_on
    assert decispec.estimate_prior(fitted, problem.scores) == pytest.approx(record.mean_probabilities, abs=1e-4)
    with pytest.warns(UserWarning, match="fitted the calibration"):
        decispec.fit(fitted, problem.scores, problem.truth)


def test_the_estimate_is_the_likeliest_even_where_scores_say_little():
    p = expit(np.random.default_rng(0).normal(0.003, 0.1, 2000))
    best = minimize_scalar(lambda q: -np.log(q * p + (1 - q) * (1 - p)).sum(), bounds=(0, 1), options={"xatol": 1e-9})
    with pytest.warns(UserWarning, match="say little"):
        found = decispec.estimate_prior(with_scores(CLINIC, prior=prior(0.5, 0.0)), p)
    assert found == pytest.approx({"sick": best.x, "well": 1 - best.x}, abs=1e-4)


@pytest.mark.parametrize("kind", ["choice", "subset", "sequence", "node"])
def test_shares_are_estimated_for_every_output_with_classes(cli, write, make_problem, kind):
    problem = make_problem(kind, rows=6000, sharpened=2)
    fitted = decispec.calibrate(problem.spec, problem.scores[:3000], problem.truth[:3000], "bias")
    label, truths = problem.spec["output"]["labels"][0], [np.atleast_1d(each) for each in problem.truth]
    kept = [row for row in range(3000, 6000) if (truths[row] == label).sum() > (kind == "sequence") or row % 5 == 0]
    share = np.mean([(truths[row] == label).sum() for row in kept]) / (4 if kind == "sequence" else 1)
    assert decispec.estimate_prior(fitted, problem.scores[kept])[label] == pytest.approx(share, abs=0.06)
    assert codes(fitted, problem.scores[3000:]) == codes(fitted)
    assert "prior-shifted" in codes(fitted, problem.scores[kept])

    # What the command prints is a sound prior, which ends the warning.
    fitted.save("spec.json")
    np.save("s.npy", problem.scores[kept])
    printed = json.loads(cli("estimate-prior", "spec.json", "s.npy").out.partition("prior: ")[2])
    assert codes(with_scores(fitted, prior=printed), problem.scores[kept]) == codes(fitted)
    found = cli("estimate-prior", "spec.json", "s.npy", "--format", "json").json
    assert found["deployed"] == pytest.approx(printed["deployed"], rel=1e-5)


def test_a_temperature_that_misses_its_shares_shows_no_shift():
    (old, truth), (new, _) = patients(0), patients(1)
    old, new = (4 * p / (1 + 3 * p) for p in (old, new))
    fitted = decispec.calibrate(CLINIC, old, truth, "temperature")
    share = fitted.scores.calibration.fitted_on.shares["sick"]
    assert codes(fitted, new) == codes(with_scores(fitted, prior=prior(share, share)), new) == []
    with pytest.warns(UserWarning, match="use the method `bias`"):
        decispec.estimate_prior(fitted, new)


def test_a_declared_prior_is_what_is_assumed(calibrated):
    spec = with_scores(calibrated, prior=prior(0.35, 0.1))
    assert codes(spec, patients(1, share=0.1)[0]) == []
    (finding,) = decispec.check(spec, patients(1)[0]).findings
    assert (finding.code, finding.path) == ("prior-shifted", "scores.prior.deployed")
    assert finding.witness["estimated"]["sick"] == pytest.approx(0.35, abs=0.04)


@pytest.mark.parametrize(("trained", "is_wrong"), [(0.35, False), (0.33, False), (0.5, True), (0.1, True)])
def test_a_prior_must_start_where_the_calibration_ends(calibrated, trained, is_wrong):
    counts = prior(trained, 0.1) | {"trained": {"sick": 1000 * trained, "well": 1000 * (1 - trained)}}
    assert codes(with_scores(calibrated, prior=counts)) == ["corrected-twice"] * is_wrong


def test_what_has_no_estimate(make_problem, calibrated):
    tree = make_problem("tree")
    older = with_scores(CLINIC, calibration={"kind": "temperature", "temperature": 2})
    assert any("does not record its class shares" in note for note in decispec.check(older, patients(1)[0]).notes)
    for spec, scores, message in [
        (tree.spec, tree.scores, "has no classes"),
        (CLINIC, [0.5], "the spec has none"),
        (older, [0.5], "the spec has none"),
        (calibrated, [], "no rows"),
        (calibrated, [0.5, 1.5], "row 1"),
        (with_scores(THREE, calibration=calibrated.scores.calibration), [[0, 0, 0]], "fitted for other labels"),
    ]:
        with pytest.raises(decispec.DecispecError, match=message):
            decispec.estimate_prior(spec, scores)


def test_a_stored_record_keeps_its_meaning():
    """The file was written by `decispec calibrate`, from these rows."""
    path = Path(__file__).parent / "stored/bias.json"
    spec = CLINIC | {"scores": CLINIC["scores"] | {"calibration": {"file": str(path)}}}
    p = np.arange(1, 400) / 400
    assert decispec.load(spec).scores.calibration.model_dump() == json.loads(path.read_text())
    assert codes(spec, p) == codes(spec, p[::2]) == ["rows-reused"]
    assert codes(spec, p**3 + 1e-9) == ["prior-shifted"]
