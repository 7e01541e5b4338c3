"""What an evaluation shows beside the mean losses: weights, slices, operating figures, limits, other models."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import decispec
from decispec.evaluation.report.figures import net_benefits
from decispec.evaluation.tuning import _folds_of
from decispec.spec.outputs.schemes import PREFIXES

COSTS = {"kind": "matrix", "rows": "actions", "values": [[0, 5], [1, 0]]}
SPEC = {
    "decispec": 1,
    "scores": {"kind": "probabilities", "positive": "bad"},
    "output": {"kind": "choice", "labels": ["good", "bad"]},
    "loss": COSTS,
    "table": {"scores": "p"},
}
REFERRING = SPEC | {
    "output": SPEC["output"] | {"actions": ["good", "bad", "refer"]},
    "loss": COSTS | {"values": [*COSTS["values"], [0.1, 0.1]]},
    "inputs": {"day": {"kind": "text"}},
}


def cases(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    p = rng.random(rows).round(2)
    truth = np.where(rng.random(rows) < p, "bad", "good")
    return pd.DataFrame({"p": p, "truth": truth, "day": rng.integers(0, 10, rows), "w": rng.integers(0, 4, rows)})


def cost(frame, refused):
    return np.where(refused, frame.truth == "good", 5.0 * (frame.truth == "bad"))


def means(rule):
    return [rule.realised, rule.expected, rule.excess, rule.infeasible, *rule.metrics.values()]


def test_a_weight_is_as_many_rows_in_every_mean(problem):
    weights = np.arange(60) % 3
    repeated = np.repeat(np.arange(60), weights)
    weighted = decispec.evaluate(problem.spec, problem.scores, problem.truth, weights=weights)
    plain = decispec.evaluate(problem.spec, problem.scores[repeated], [problem.truth[row] for row in repeated])
    for ours, theirs in zip(weighted.rules, plain.rules, strict=True):
        assert ours.name == theirs.name and means(ours) == pytest.approx(means(theirs))
    assert [band.gain for band in weighted.by_confidence] == pytest.approx([band.gain for band in plain.by_confidence])
    assert weighted.effective_rows == pytest.approx(60**2 / 100)


def test_the_size_of_the_weights_adds_no_evidence():
    frame = cases()
    plain, heavy = decispec.evaluate(SPEC, frame), decispec.evaluate(SPEC, frame, weights=np.full(300, 1e6))
    assert heavy["argmax"].excess_interval == pytest.approx(plain["argmax"].excess_interval)
    assert heavy["argmax"].metric_intervals["bad"] == pytest.approx(plain["argmax"].metric_intervals["bad"])
    assert "too few" in decispec.evaluate(SPEC, frame, weights=[1e6] + [1] * 299).verdict
    with pytest.raises(decispec.ScoreError, match="no rows with a weight above 0"):
        decispec.evaluate(SPEC, frame, weights=np.zeros(300))


def test_a_slice_is_an_evaluation_of_its_rows(make_problem):
    problem, by = make_problem("subset", 250), np.arange(250) % 2 == 0
    sliced = decispec.evaluate(problem.spec, problem.scores, problem.truth, by=by)
    assert list(sliced.slices) == [False, True]
    assert sliced.slices[True] == decispec.evaluate(problem.spec, problem.scores[::2], problem.truth[::2])
    sliced.slices[True].write_report("slice.html")
    assert "over 125 rows" in Path("slice.html").read_text("utf-8")


def test_slices_and_weights_from_a_file_under_any_chunking(cli, write):
    frame = cases().assign(region=["10", " 2", "2", "", "<b>"] * 60, w=lambda own: own.w / 7)
    frame.to_csv("s.csv", index=False)
    write("spec.json", SPEC | {"table": {"scores": "p", "weight": "w"}})
    call = "evaluate", "spec.json", "s.csv", "--by", "region"
    whole, chunked = (cli(*call, "--format", "json", "--chunk-rows", rows).json for rows in (1000, 37))
    assert whole == chunked and list(whole["slices"]) == ["2", "10", "<b>", ""]
    own = frame[frame.region.str.strip() == "2"]
    wanted = np.average(cost(own, own.p > 1 / 6), weights=own.w)
    assert whole["slices"]["2"]["rules"][0]["realised"] == pytest.approx(wanted)
    assert "(missing)" in cli(*call, "--report", "page.html").out
    page = Path("page.html").read_text("utf-8")
    assert "<b>" not in page and "Slices" in page and "Decision curve" in page
    assert "no column 'regoin'" in cli(*call[:-1], "regoin").err


def test_a_small_slice_in_which_two_rules_agree_leaves_room_for_a_difference():
    frame = cases()
    evaluation = decispec.evaluate(SPEC, frame, by=frame.p > 0.97)
    low, high = evaluation.slices[True]["argmax"].excess_interval
    assert low < evaluation.slices[True]["argmax"].excess == 0 < high


@pytest.mark.parametrize(("by", "cause"), [([1, 2], "for each of the 1100"), (range(1100), "more than 1,000 values")])
def test_slices_that_are_refused(by, cause):
    with pytest.raises(decispec.ScoreError, match=cause):
        decispec.evaluate(SPEC, cases(1100), by=by)


def test_rows_with_no_truth_are_counted_and_left_out(cli, problem):
    truth = [None if row % 3 == 0 else each for row, each in enumerate(problem.truth)]
    kept = np.flatnonzero(np.arange(60) % 3)
    skipping = decispec.evaluate(problem.spec, problem.scores, truth, skip_unlabelled=True)
    assert (skipping.rows, skipping.unlabelled, skipping.skipped) == (40, 20, 0)
    assert skipping.rules == decispec.evaluate(problem.spec, problem.scores[kept], [truth[row] for row in kept]).rules
    with pytest.raises(decispec.ScoreError, match=r"row 0: the truth: .*--skip-unlabelled"):
        decispec.evaluate(problem.spec, problem.scores, truth)


@pytest.mark.parametrize(
    ("kind", "table", "content"),
    [
        ("choice", {}, "a,b,c,truth\n1,0,0,\n1,0,0,NA\n9,0,0,a\n"),
        ("choice", {"truth": "y_{label}"}, "a,b,c,y_a,y_b,y_c\n1,0,0,,,\n1,0,0,,,\n9,0,0,1,0,0\n"),
        ("subset", {}, "a,b,c,truth\n1,0,0,\n1,0,0,\n9,-9,-9,['a']\n"),
        ("subset", {"truth": "y_{label}"}, "a,b,c,y_a,y_b,y_c\n1,0,0,,,\n1,0,0,,,\n9,-9,-9,1,0,0\n"),
        ("sequence", {}, "id,O,B-X,I-X,truth\n1,1,0,0,\n1,1,0,0,\n2,1,0,0,\n3,1,0,0,O\n"),
    ],
)
def test_empty_cells_of_truth(cli, write, make_problem, kind, table, content):
    call = "evaluate", write("spec.json", make_problem(kind).spec | {"table": table}), write("s.csv", content)
    found = cli(*call, "--skip-unlabelled", "--format", "json").json
    assert (found["rows"], found["unlabelled"], found["rules"][0]["realised"]) == (1, 2, 0)
    assert (refused := cli(*call)).status == 1 and "s.csv:" in refused.err and "--skip-unlabelled" in refused.err


def test_rows_with_no_truth_use_a_limit_too():
    spec = SPEC | {"batch": {"kind": "capacity", "action": "bad", "max": 1}}
    assert decispec.evaluate(spec, [0.9, 0.8], [None, "bad"], skip_unlabelled=True)["optimal"].realised == 5


def test_rows_that_run_out_of_time_are_told_from_infeasible_ones(make_problem):
    problem = make_problem("subset", 8)
    with pytest.raises(decispec.ScoreError, match="found in time"):
        decispec.evaluate(decispec.Decoder(problem.spec, "cpsat"), problem.scores, problem.truth, time_limit=0)


@pytest.mark.parametrize("scheme", PREFIXES)
def test_spans_are_counted_as_they_are_read(scheme):
    tags = np.array(["O", *(f"{prefix}-{kind}" for kind in "XY" for prefix in PREFIXES[scheme])])
    rng, output = np.random.default_rng(0), {"kind": "sequence", "labels": tags.tolist(), "scheme": scheme}
    scores = [rng.normal(size=(rng.integers(0, 6), len(tags))) for _ in range(80)]
    truth = [tags[(row + rng.normal(0, 0.5, row.shape)).argmax(1)].tolist() for row in scores]
    spec = {"decispec": 1, "scores": {"kind": "logits"}, "output": output, "loss": {"kind": "hamming"}}
    rule = decispec.evaluate(spec, scores, truth)["part-by-part"]
    found, true = (
        {(span.type, row, span[1:]) for row, own in enumerate(side) for span in decispec.spans(own)}
        for side in ([tags[row.argmax(1)].tolist() for row in scores], truth)
    )
    counts = [Counter(kind for kind, *_ in each) for each in (found & true, found, true)]
    for kinds, metrics in (("XY", rule.metrics), ("X", rule.type_metrics["X"]), ("Y", rule.type_metrics["Y"])):
        right, decided, wanted = (sum(each[kind] for kind in kinds) for each in counts)
        plain = {"precision": right / decided, "recall": right / wanted, "f1": 2 * right / (decided + wanted)}
        assert metrics == pytest.approx(plain)


def test_labels_are_counted_as_scikit_learn_does(make_problem):
    from sklearn.metrics import precision_recall_fscore_support as plain

    problem = make_problem("subset")
    marks = [[label in own for label in "abc"] for own in problem.truth]
    rule = decispec.evaluate(problem.spec, problem.scores, problem.truth)["threshold 0.5"]
    assert list(rule.metrics.values()) == pytest.approx(plain(marks, problem.scores >= 0, average="micro")[:3])
    each = [list(own.values()) for own in rule.type_metrics.values()]
    assert np.transpose(each) == pytest.approx(np.array(plain(marks, problem.scores >= 0)[:3]))


@pytest.mark.parametrize("count", [0, 3, 10])
def test_a_shares_interval_is_that_of_clopper_and_pearson(count):
    rule = decispec.evaluate(SPEC, [0.9] * count + [0.0] * (10 - count), ["good"] * 10)["optimal"]
    exact = (
        np.nan_to_num(beta.ppf(0.025, count, 11 - count)),
        np.nan_to_num(beta.ppf(0.975, count + 1, 10 - count), nan=1),
    )
    assert rule.metrics == {"good": (10 - count) / 10, "bad": count / 10}
    assert rule.metric_intervals["bad"] == pytest.approx(exact)


def test_each_row_gets_the_threshold_that_was_best_on_the_other_folds():
    frame = cases()
    weights, folds, cuts = np.random.default_rng(1).random(300), _folds_of(np.arange(300)), [*np.unique(frame.p), 2]
    losses = np.zeros(300)
    for fold in range(5):
        spent = np.array([(weights * cost(frame, frame.p >= cut))[folds != fold].sum() for cut in cuts])
        best = np.flatnonzero(np.isclose(spent, spent.min(), rtol=0, atol=1e-9))
        losses[folds == fold] = cost(frame, frame.p >= cuts[best[len(best) // 2]])[folds == fold]
    evaluation = decispec.evaluate(SPEC, frame, weights=weights)
    assert evaluation["tuned threshold"].realised == pytest.approx(np.average(losses, weights=weights))
    assert evaluation["argmax"].excess_interval[0] > 0
    assert evaluation.verdict.startswith("These rows do not tell the optimal decoder from the strongest baseline")


def test_a_tuned_threshold_keeps_to_a_limit_and_nearly_fills_it():
    spec = SPEC | {"batch": {"kind": "capacity", "action": "bad", "max_share": 0.2}}
    evaluation = decispec.evaluate(spec, cases())
    assert (evaluation["argmax"].infeasible, evaluation["tuned threshold"].infeasible) == (1, 0)
    assert 0.18 < evaluation["tuned threshold"].metrics["bad"] <= 0.2


def test_shortcuts_give_way_where_they_are_forbidden_and_the_deployed_rule_does_not():
    frame, forbid = cases(), {"kind": "forbid", "action": "bad", "when": "w > 1"}
    spec = SPEC | {
        "inputs": ["w"],
        "output": SPEC["output"] | {"constraints": [forbid]},
        "deployed": {"kind": "argmax"},
    }
    evaluation = decispec.evaluate(spec, frame)
    assert [rule.name for rule in evaluation.rules if rule.infeasible] == ["deployed"]
    assert evaluation["deployed"].infeasible == pytest.approx(((frame.p > 0.5) & (frame.w > 1)).mean())
    assert evaluation["argmax"].realised == pytest.approx(cost(frame, (frame.p > 0.5) & (frame.w <= 1)).mean())
    assert evaluation["always bad"].realised == pytest.approx(cost(frame, frame.w <= 1).mean())


def test_a_backtest_holds_every_rule_to_the_limits_and_shows_their_use(cli):
    limit = {"kind": "capacity", "name": "desk", "action": "refer", "per": "day", "max": 30}
    fitted, frame = decispec.fit(REFERRING | {"batch": limit}, cases(1000, 1)), cases(1000)
    evaluation = decispec.evaluate(fitted, frame)
    assert "always refer" not in str(evaluation) and not any(rule.infeasible for rule in evaluation.rules)
    daily = (np.array(decispec.Decoder(fitted).decode(frame).outputs) == "refer") @ pd.get_dummies(frame.day, dtype=int)
    (use,) = evaluation.limits
    assert (use.limit, use.used, use.lowest, use.highest) == (30, daily.mean(), daily.min(), daily.max())
    assert (use.groups, use.groups_beyond, use.is_broken) == (10, (daily > 30).sum(), False)
    fitted.save("live.json")
    frame.to_csv("s.csv", index=False)
    assert cli("evaluate", "live.json", "s.csv", "--chunk-rows", 7).out == f"{evaluation}\n"
    assert "breaks 'desk' by more than chance" in decispec.evaluate(fitted, cases(2000)).verdict
    with pytest.warns(UserWarning, match="rows-reused: these rows fitted the policy"):
        decispec.evaluate(fitted, cases(1000, 1))


def test_logged_decisions_of_every_output(problem):
    decoder, other = decispec.Decoder(problem.spec), problem.scores[::-1]
    logged = problem.spec | {"deployed": {"kind": "logged", "column": "did"}}
    assert not decispec.check(logged).findings
    evaluation = decispec.evaluate(logged, problem.scores, problem.truth, inputs={"did": decoder.decode(other).outputs})
    assert evaluation["deployed"].realised == pytest.approx(
        decispec.evaluate(decoder, other, problem.truth)["optimal"].realised
    )


def test_logged_tags_in_a_long_table(tagger, words):
    spec = tagger | {"deployed": {"kind": "logged", "column": "did"}}
    assert decispec.evaluate(spec, words.assign(did=words.truth))["deployed"].metrics["f1"] == 1


def test_strict_fails_where_production_did_clearly_better(cli, write):
    frame = cases()
    write("spec.json", SPEC | {"deployed": {"kind": "logged", "column": "did", "actions": {"1": "bad", "0": "good"}}})
    for did, status in ((frame.truth == "bad", 1), (frame.p > 0.2, 0)):
        frame.assign(did=did.astype(int)).to_csv("s.csv", index=False)
        assert cli("evaluate", "spec.json", "s.csv").status == 0
        outcome = cli("evaluate", "spec.json", "s.csv", "--strict")
        assert (outcome.status, "clearly better" in outcome.err) == (status, bool(status))
    frame.assign(did="maybe").to_csv("s.csv", index=False)
    assert "s.csv:2: column 'did': unknown action 'maybe'" in cli("evaluate", "spec.json", "s.csv").err


def test_each_model_has_the_figures_that_it_has_alone(problem):
    models = {"sharp": problem.scores, "other": problem.scores[::-1]}
    compared = decispec.compare(problem.spec, models, problem.truth, weights=np.arange(60))
    for name, scores in models.items():
        alone = decispec.evaluate(problem.spec, scores, problem.truth, weights=np.arange(60))["optimal"]
        assert (compared[name].realised, compared[name].expected) == pytest.approx((alone.realised, alone.expected))
        assert compared[name].metrics == pytest.approx(alone.metrics)


def test_comparing_files(cli, write):
    frame = cases().assign(id=range(300))
    frame.to_csv("new.csv", index=False)
    np.save("flat.npy", np.full(300, 0.1))
    call = "compare", write("spec.json", SPEC), "new.csv"
    outcome = cli(*call, "flat.npy", "--by", "day", "--report", "page.html")
    assert outcome.out.startswith("The model 'new' beats the model 'flat'") and "Slices" in outcome.out
    assert cli("compare", "spec.json", "flat.npy", "new.csv").out.startswith("The model 'flat' does worse")
    frame[::-1].to_csv("turned.csv", index=False)
    assert "turned.csv:2: for the model 'turned', the id is '299'" in cli(*call, "turned.csv").err
    frame[::-1].drop(columns="id").to_csv("turned.csv", index=False)
    assert "the truth differs" in cli(*call, "turned.csv").err
    np.save("short.npy", np.full(299, 0.1))
    assert "'short', there are 299 rows of scores and 300" in cli(*call, "short.npy").err
    assert cli(*call).status == 2


def test_the_decision_curve_is_the_net_benefit():
    frame = cases()
    thresholds, (by_scores,), of_all = net_benefits(
        decispec.evaluate(SPEC, frame, weights=frame.w)._totals.tables.curves
    )
    for at, ours, theirs in zip(thresholds, by_scores, of_all, strict=True):
        gains = np.where(frame.truth == "bad", 1, -at / (1 - at))
        wanted = np.average([gains * (frame.p >= at), gains], 1, frame.w)
        assert (ours, theirs) == pytest.approx(wanted)
