"""Fitted prices: what they decide, what they use, and when they are stale."""

import json
import pickle
import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from limits_by_definition import ACTIONS, document, draw_limit, parts, risks_of
from scipy.special import expit

import decispec
from decispec.cli.main import run

CAP = {"kind": "capacity", "name": "bench", "action": "inspect", "max_share": 0.1}
BUDGET = {"kind": "budget", "spend": {"ship": "value * p(faulty)"}, "max": 900}
PARITY = {"kind": "parity", "action": "ship", "by": "line", "max_difference": 0.02}


def rows(seed=0, count=3000):
    return parts(np.random.default_rng(seed), count, is_coarse=False)


def fitted(limits, **more):
    p, inputs = rows()
    return decispec.fit(document(limits, **more), p, inputs=inputs)


def charges_of(policy, p, inputs):
    known = {"value": inputs["value"], "value * p(faulty)": inputs["value"] * p}
    charges = np.zeros((len(p), len(ACTIONS)))
    for charge in policy.charges:
        prices = {tuple(each.group): each.price for each in charge.prices}
        own = np.array([prices.get(tuple(inputs[name][row] for name in charge.per), 0) for row in range(len(p))])
        for action, cell in charge.use.items():
            charges[:, ACTIONS.index(action)] += own * known.get(cell, cell)
    return charges


@pytest.mark.parametrize("engine", ["auto", "cpsat"])
def test_each_row_gets_its_cheapest_priced_action(engine):
    count, priced = 200 if engine == "auto" else 10, 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        limits = [limit for _ in range(3) if (limit := draw_limit(rng, 20)).get("by") != "shift"]
        p, inputs = parts(rng, 200, is_coarse=False)
        try:
            with warnings.catch_warnings(action="ignore"):
                spec = decispec.fit(document(limits, forbid=seed % 2), p, inputs=inputs)
        except decispec.InfeasibleError:
            continue
        p, inputs = parts(rng, count, is_coarse=False)
        risks, places = risks_of(p, inputs, seed % 2 == 1), np.arange(count)
        order = np.argsort(risks + charges_of(spec.policy, p, inputs), axis=1, kind="stable")
        result = decispec.Decoder(spec, engine).decode(p, inputs=inputs)
        assert result.indices.tolist() == order[:, 0].tolist(), seed
        assert result.runner_up == [ACTIONS[second] for second in order[:, 1]]
        assert result.expected_loss == pytest.approx(risks[places, order[:, 0]])
        assert result.margin == pytest.approx(risks[places, order[:, 1]] - risks[places, order[:, 0]])
        assert set(result.method) == {"priced"}
        priced += 1
    assert priced > 15


def test_an_array_is_reported_as_a_list_is():
    loss = {"kind": "matrix", "rows": "actions", "values": [[0, 9], [1, 1], [3, 0]]}
    p, _ = rows(count=200)
    decoder = decispec.Decoder(decispec.fit(document([CAP], forbid=False, loss=loss, inputs={}, params={}), p))
    assert decoder._problem.fast_path(p, None, 1)
    fast, usual = (decoder.decode(each).to_frame(details=True) for each in (p, p.tolist()))
    pd.testing.assert_frame_equal(fast, usual, check_exact=True)


@pytest.mark.parametrize("limits", [[CAP], [CAP, BUDGET], [CAP, PARITY]])
def test_on_its_own_rows_a_policy_is_nearly_the_exact_plan(limits):
    p, inputs = rows()
    priced = decispec.Decoder(fitted(limits)).decode(p, inputs=inputs)
    exact = decispec.Decoder(document(limits)).decode(p, inputs=inputs, time_limit=1)
    assert 295 <= np.count_nonzero(priced.indices == 1) <= 300
    assert priced.expected_loss.sum() == pytest.approx(exact.bound.sum(), rel=0.003)


def test_a_row_is_decided_alike_alone_and_after_pickling():
    decoder, (p, inputs) = decispec.Decoder(fitted([CAP, BUDGET, PARITY])), rows(1, 50)
    again = pickle.loads(pickle.dumps(decoder))
    with warnings.catch_warnings(action="error"):
        alone = [again.decode([p[i]], inputs={k: v[i] for k, v in inputs.items()}).outputs[0] for i in range(50)]
    assert alone == decoder.decode(p, inputs=inputs).outputs


def test_a_full_queue_is_closed_with_allowed():
    decoder, (p, inputs) = decispec.Decoder(fitted([CAP])), rows(1, 200)
    assert "inspect" in decoder.decode(p, inputs=inputs).outputs
    assert "inspect" not in decoder.decode(p, inputs=inputs, allowed=np.tile([True, False, True], (200, 1))).outputs


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"params": {"recall": 4}}, "costs"),
        ({"batch": [CAP | {"max_share": 0.2}]}, "limits"),
        ({"scores": {"kind": "log_odds", "positive": "faulty"}}, "scores"),
        ({"output": document([], forbid=False)["output"]}, "forbidden actions"),
        ({"ties": "last"}, "ties"),
        ({"name": "renamed", "batch": [CAP | {"name": "desk"}], "params": {"recall": 3.0, "unused": 1}}, None),
    ],
)
def test_a_policy_is_stale_when_what_it_priced_has_changed(change, part):
    changed = document([CAP]) | {"policy": fitted([CAP]).policy.model_dump()} | change
    stale = [finding.message for finding in decispec.check(changed).findings if finding.code == "policy-stale"]
    assert stale == [f"this policy was fitted for other {part}"] * bool(part)
    p, inputs = rows()
    assert decispec.check(decispec.fit(changed, p, inputs=inputs)).ok


def test_limits_that_no_plan_meets_are_named():
    limits = [CAP, {"kind": "capacity", "name": "bins", "action": "scrap", "max": 5}, PARITY]
    with pytest.raises(decispec.InfeasibleError, match=r"\(bench\) together with .*\(bins\), as some .* forbidden$"):
        fitted(limits)


def test_scores_that_tie_get_a_warning():
    inputs = {"value": 6, "staff": 1, "line": "x", "shift": "a"}
    with pytest.warns(UserWarning, match="rows that tie all go one way"):
        decispec.fit(document([CAP]), np.full(100, 0.5), inputs=inputs)


def test_the_command_writes_the_same_policy(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    p, inputs = rows()
    pd.DataFrame({"faulty": p, **inputs}).to_csv("rows.csv", index=False)
    (tmp_path / "spec.json").write_text(json.dumps(document([CAP, PARITY], policy={"file": "policy.json"})))
    assert run(["fit", "spec.json", "rows.csv", "-o", "policy.json"]) == 0
    assert decispec.load("spec.json").policy == fitted([CAP, PARITY]).policy
    assert "for each inspect" in capsys.readouterr().err


def test_a_policy_that_leaves_out_a_limit_is_refused():
    given = document([CAP]) | {"policy": fitted([CAP]).policy.model_dump() | {"charges": []}}
    with pytest.raises(decispec.SpecError, match="a charge for each of 1 batch limits"):
        decispec.Decoder(given)


def screening(limit, values=((0, "value"), (0, 0))):
    """Inspecting is free, so a confident score leaves next to nothing to lose."""
    output = {"kind": "choice", "labels": ["sound", "faulty"], "actions": ACTIONS[:2]}
    return document([limit], output=output, loss={"kind": "matrix", "rows": "actions", "values": values}, params={})


@pytest.mark.parametrize("spread", [8, 30])
def test_prices_are_found_among_regrets_of_every_size(spread):
    _, inputs = rows(count=1000)
    p = expit(np.random.default_rng(0).normal(-2 * spread, spread, 1000))
    given = screening(CAP | {"max_share": 0.02})
    priced = decispec.Decoder(decispec.fit(given, p, inputs=inputs)).decode(p, inputs=inputs)
    assert 19 <= priced.outputs.count("inspect") <= 20
    parity = PARITY | {"action": "inspect", "max_difference": 0.005}
    exact = decispec.Decoder(given | {"batch": [*given["batch"], parity]}).decode(p, inputs=inputs, time_limit=20)
    assert set(exact.status) == {"optimal"}


def test_groups_whose_prices_are_far_apart_each_get_their_own():
    p, inputs = rows(count=900)
    p *= np.select([inputs["line"] == "x", inputs["line"] == "y"], [1e-30, 1e-12], 1)
    given = screening({"kind": "capacity", "action": "inspect", "per": "line", "max": 30})
    picks = decispec.Decoder(decispec.fit(given, p, inputs=inputs)).decode(p, inputs=inputs).indices
    assert [picks[inputs["line"] == line].sum() for line in "xyz"] == pytest.approx([30] * 3, abs=1)


@pytest.mark.parametrize("size", [{"max_difference": 0.05}, {"min_ratio": 0.9}])
def test_parity_that_holds_only_over_all_the_shifts_gets_a_warning(size):
    rng, (p, inputs) = np.random.default_rng(0), rows()
    is_early = inputs["shift"] == "early"
    given = screening({"kind": "parity", "action": "ship", "by": "line", "per": "shift", **size}, [[0, 3], [1, 0]])
    p = np.where(is_early, p / 2, p + (1 - p) / 8)
    for share_of_x, count in ((0.5, 0), (np.where(is_early, 0.9, 0.1), 1)):
        inputs["line"] = np.where(rng.random(len(p)) < share_of_x, "x", "y")
        with warnings.catch_warnings(record=True, action="always") as caught:
            decispec.fit(given, p, inputs=inputs)
        assert sum("within each shift the policy does not keep" in str(each.message) for each in caught) == count


def test_weights_that_play_no_part_get_a_warning():
    with pytest.warns(UserWarning, match="the weights in 'times' play no part"):
        fitted([CAP], table={"weight": "times"})


def test_forbidden_actions_are_not_blamed_for_limits_that_clash_anyway():
    given, (p, inputs) = document([CAP, {"kind": "capacity", "action": "inspect", "min_share": 0.5}]), rows(count=100)
    for call in (decispec.Decoder(given).decode, partial(decispec.fit, given)):
        with pytest.raises(decispec.InfeasibleError, match=r"at least 50 x inspect \(batch\[1\]\)$"):
            call(p, inputs=inputs)
