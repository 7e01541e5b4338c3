import numpy as np
import pytest

import decispec

ACTIONS = ["pay", "review", "refuse"]
COSTS = [[0, 20], [1, 1], [4, 0]]  # the cut-offs are 0.05 and 0.75


def spec(cutoffs, taken=ACTIONS, costs=COSTS, labels=("ok", "fraud"), scores=None, **deployed):
    bands = [{"below": at, "action": action} for at, action in zip(cutoffs, taken, strict=False)]
    return {
        "decispec": 1,
        "scores": {"kind": "probabilities", **(scores or {})},
        "output": {"kind": "choice", "labels": list(labels), "actions": ACTIONS},
        "loss": {"kind": "matrix", "rows": "actions", "values": costs},
        "deployed": {"kind": "bands", "label": "fraud", "bands": [*bands, {"action": taken[-1]}], **deployed},
    }


def witness(given):
    found = [each for each in decispec.check(given).findings if each.code.startswith(("deployed-s", "not-proved"))]
    assert [each.code for each in found] in ([], ["deployed-suboptimal"])
    return found[0].witness if found else None


def test_the_right_cutoffs_are_proved_and_those_beside_them_refuted():
    assert "Proved: `bands` is the Bayes rule." in decispec.check(spec([0.05, 0.75])).notes
    assert witness(spec([0.05, 0.750001]))["regret"] == pytest.approx(4e-6, rel=1e-4)
    assert witness(spec([0.1, 0.75]))["regret"] == pytest.approx(1)
    assert witness(spec([0.1, 0.75], max_regret=1)) is None
    assert witness(spec([], ["review"]))["regret"] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(12))
def test_the_worst_regret_is_that_on_a_grid(seed):
    rng, labels = np.random.default_rng(seed), ["ok", "fraud", "abuse"][: 2 + seed % 2]
    costs, cutoffs = rng.integers(0, 10, (3, len(labels))), np.sort(rng.choice(19, 3, False) + 1) / 20
    actions = rng.integers(0, 3, 4)
    steps = np.indices([401] * (len(labels) - 1)).reshape(len(labels) - 1, -1).T
    q = np.c_[steps, 400 - steps.sum(1)][steps.sum(1) <= 400] / 400
    risks = q @ costs.T
    worst = (risks[np.arange(len(q)), actions[np.digitize(q[:, 1], cutoffs)]] - risks.min(1)).max()
    found = witness(spec(cutoffs.tolist(), [ACTIONS[each] for each in actions], costs.tolist(), labels))
    assert found["is_worst_case"] and worst - 1e-9 <= found["regret"] <= worst + 20 / 400
    assert found["deployed"] == ACTIONS[actions[np.digitize(found["scores"][1], cutoffs)]]


def test_bands_on_raw_scores():
    scores = {"positive": "fraud", "calibration": {"kind": "temperature", "temperature": 2}}
    raw = [odds**2 / (1 + odds**2) for odds in (1 / 19, 3)]
    assert witness(spec(raw, scores=scores, reads="raw", max_regret=1e-9)) is None
    assert witness(spec([0.05, 0.75], scores=scores, reads="raw"))["is_worst_case"]


def test_a_cutoff_belongs_to_the_band_above_it():
    rule = decispec.evaluate(spec([0.3, 0.7]), [[0.7, 0.3], [0.3, 0.7], [0.71, 0.29], [0, 1]], ["ok"] * 4)["deployed"]
    assert rule.metrics == {"pay": 0.25, "review": 0.25, "refuse": 0.5}


def test_a_band_whose_action_may_be_forbidden():
    given = spec([0.05, 0.75]) | {"inputs": ["amount"]}
    given["output"]["constraints"] = [{"kind": "forbid", "action": "review", "when": "amount < 10"}]
    (finding,) = decispec.check(given).findings
    assert (finding.code, finding.witness["deployed"]) == ("deployed-infeasible", "review")


@pytest.mark.parametrize(
    ("deployed", "message"),
    [
        ({"bands": [{"below": 0.5, "action": "pay"}]}, "no action is given from 0.5 on"),
        ({"bands": [{"action": "pay"}, {"action": "refuse"}]}, "only the last band has no end"),
        ({"bands": [{"below": 0.5, "action": "pay"}] * 2 + [{"action": "pay"}]}, "this band is empty"),
        ({"bands": [{"action": "play"}]}, "unknown action 'play'"),
        ({"label": None}, "whose probability"),
        ({"actions": {"ok": "pay"}}, "each band names its action"),
    ],
)
def test_bands_that_are_refused(deployed, message):
    (finding,) = decispec.check(spec([0.05, 0.75], **deployed)).findings
    assert finding.severity == "error" and message in finding.message
