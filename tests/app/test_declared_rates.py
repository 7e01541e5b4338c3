"""A guarantee's rates in an evaluation: the figures against their definitions, the gate and the report."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from scipy.stats import beta

import decispec
from decispec.evaluation.report import regions

FOUND = {"name": "found", "of": {"action": "treat"}, "among": {"label": "ill"}, "min": 0.8}
RIGHT = {"name": "right", "of": {"label": "ill"}, "among": {"action": "treat"}, "min": 0.5}
ACTIONS = {"well": "home", "ill": "treat"}
CLOSED = {"kind": "forbid", "action": ["home", "treat"], "when": "age > 90"}


def clinic(*rates, constraints=(), **more):
    return {
        "decispec": 1,
        "scores": {"kind": "probabilities", "positive": "ill"},
        "inputs": ["age"],
        "output": {
            "kind": "choice",
            "labels": ["well", "ill"],
            "actions": ["home", "treat"],
            "constraints": constraints,
        },
        "loss": {"kind": "matrix", "rows": "actions", "values": [[0, 1], [1, 0]]},
        "guarantee": {"confidence": 0.9, "rates": list(rates)},
        **more,
    }


def patients(seed, rows=2000, drift=0.0):
    rng = np.random.default_rng(seed)
    z = rng.normal(-1, 2, rows)
    truth = np.where(rng.random(rows) < expit(z), "ill", "well")
    return pd.DataFrame({"ill": expit(2 * z - drift), "age": rng.uniform(0, 100, rows), "truth": truth})


@pytest.mark.parametrize("constraints", [[], [CLOSED]], ids=["all decided", "some with no action left"])
def test_each_rate_is_its_weighted_share_in_the_whole_and_in_each_slice(constraints):
    spec, rows = decispec.fit(clinic(FOUND, RIGHT, constraints=constraints), patients(0)), patients(1)
    weights, is_old = np.random.default_rng(2).integers(0, 4, len(rows)), (rows.age > 50).to_numpy()
    evaluation = decispec.evaluate(spec, rows, weights=weights, by=is_old)
    is_treated = decispec.Decoder(spec).decode(rows, on_error="mark").indices == 1
    is_ill = (rows.truth == "ill").to_numpy()
    for own, counts in ((evaluation, weights), (evaluation.slices[True], weights * is_old)):
        both = counts @ (is_treated & is_ill)
        assert own["optimal"].metrics["found"] == pytest.approx(both / (counts @ is_ill))
        assert own["optimal"].metrics["right"] == pytest.approx(both / (counts @ is_treated))
    assert ("no feasible output count too" in str(evaluation)) == bool(constraints)


def test_a_rate_has_the_interval_of_clopper_and_pearson():
    spec, rows = decispec.fit(clinic(FOUND), patients(0)), patients(1)
    is_treated = decispec.Decoder(spec).decode(rows[rows.truth == "ill"]).indices == 1
    found, missed = is_treated.sum(), (~is_treated).sum()
    exact = beta.ppf(0.025, found, missed + 1), beta.ppf(0.975, found + 1, missed)
    assert decispec.evaluate(spec, rows)["optimal"].metric_intervals["found"] == pytest.approx(exact)


def test_tags_that_cannot_be_decided_cover_nothing():
    tags, rng = ["O", "B-X", "I-X"], np.random.default_rng(0)
    two = {"kind": "count", "of": ["B-X"], "min": 2}
    spec = {
        "decispec": 1,
        "scores": {"kind": "probabilities"},
        "output": {"kind": "sequence", "labels": tags, "scheme": "iob2", "constraints": [two]},
        "loss": {"kind": "hamming"},
        "guarantee": {"confidence": 0.9, "rates": [{"name": "hidden", "of": "covered", "min": 0.3}]},
    }
    spec = decispec.fit(spec, softmax(rng.normal(size=(20, 2, 3)), -1), [["B-X", "O"]] * 20)
    scores = [np.full((length, 3), 1 / 3) for length in (2, 2, 2, 1)]
    evaluation = decispec.evaluate(spec, scores, [["B-X", "O"]] * 3 + [["B-X"]])
    assert (evaluation.skipped, evaluation["optimal"].metrics["hidden"]) == (1, 0.75)


@pytest.mark.parametrize(("drift", "status", "standing"), [(0, 0, "met"), (4, 1, "clearly missed")])
def test_strict_fails_only_on_a_rate_that_is_clearly_missed(cli, drift, status, standing):
    # The deployed rule is cheaper, but misses the rate, so it is no reason to fail.
    spec = clinic(FOUND | {"min": 0.95}, deployed={"kind": "threshold", "at": 0.5, "actions": ACTIONS})
    policy = decispec.fit(spec, patients(0)).policy.model_dump()
    Path("spec.json").write_text(json.dumps(spec | {"policy": policy}))
    patients(1, drift=drift).to_csv("rows.csv", index=False)
    outcome = cli("evaluate", "spec.json", "rows.csv", "--strict", "--report", "report.html")
    assert outcome.status == status and "That rule misses 'found'" in outcome.out
    assert ("clearly misses 'found'" in outcome.err) == bool(status)
    for shown in (outcome.out, Path("report.html").read_text()):
        assert "at least 95%" in shown and standing in shown
        assert ("clearly missed" in shown) == bool(status)


@pytest.mark.parametrize("batch", [[], [{"kind": "capacity", "action": "treat", "max_share": 0.9}]])
def test_the_report_draws_the_cutoff_that_the_policy_takes(batch):
    spec, rows = decispec.fit(clinic(FOUND | {"min": 0.95}, batch=batch), patients(0)), patients(1)
    (cutoff,) = regions.cutoffs(regions.DrawnCosts(spec), {"age": np.array([50.0])})
    around = decispec.Decoder(spec).decode(np.array([cutoff - 1e-3, cutoff + 1e-3]), inputs={"age": [50, 50]})
    assert around.outputs == ["home", "treat"] and spec.policy.rates[0].price
    decispec.evaluate(spec, rows).write_report("report.html")
    assert Path("report.html").read_text().count("under the policy&#39;s prices") == 2


def test_the_reports_regions_say_that_they_leave_out_what_is_forbidden():
    spec = decispec.fit(clinic(FOUND, constraints=[CLOSED | {"action": "home"}]), patients(0))
    decispec.evaluate(spec, patients(1)).write_report("report.html")
    assert "where nothing is forbidden" in Path("report.html").read_text().split("Decision regions")[1].split("</p>")[0]


@pytest.mark.parametrize(("least", "is_priced"), [(0.01, False), (0.9, True)])
def test_a_policy_on_a_large_hierarchy_builds_no_table_of_nodes_by_leaves(least, is_priced):
    rng, leaves = np.random.default_rng(0), [f"leaf{i}" for i in range(3000)]
    edges = [*(["root", f"n{i}"] for i in range(10)), *([f"n{i % 10}", leaf] for i, leaf in enumerate(leaves))]
    spec = {
        "decispec": 1,
        "scores": {"kind": "logits"},
        "output": {"kind": "hierarchy", "labels": leaves, "edges": edges, "predict": "node"},
        "loss": {"kind": "wu_palmer"},
        "guarantee": {"confidence": 0.8, "rates": [{"of": "covered", "min": least}]},
    }
    logits = rng.normal(0, 4, (60, len(leaves)))
    truth = np.array(leaves)[(logits + rng.gumbel(size=logits.shape)).argmax(1)]
    fitted = decispec.fit(spec, logits[:50], truth[:50])
    assert bool(fitted.policy.rates[0].price) == is_priced
    evaluation = decispec.evaluate(fitted, logits[50:], truth[50:])
    tracemalloc.start()
    decispec.Decoder(fitted).decode(logits[:2])
    evaluation.write_report("report.html")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(leaves) ** 2 * 8 / 2
