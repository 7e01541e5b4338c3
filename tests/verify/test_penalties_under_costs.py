"""The penalty under a cost matrix, against numerical optimisation of scoring rules that are written out here."""

import json
import math
from fractions import Fraction
from itertools import combinations, permutations

import numpy as np
import pytest
import sympy
from scipy.optimize import minimize

import decispec
from decispec.cli.main import run
from decispec.sklearn import penalised_scorer
from decispec.verify import budgets

# Older releases of scipy warn as they clip a step to the bounds.
pytestmark = pytest.mark.filterwarnings("ignore:Values in x were outside bounds")

RULES = {
    "brier": ({"rule": "brier"}, lambda p, y: 1 - 2 * p[y] + p @ p),
    "log": ({"rule": "log"}, lambda p, y: -math.log(p[y]) if p[y] > 1e-12 else math.inf),
    "spherical": ({"rule": "spherical"}, lambda p, y: 1 - p[y] / np.sqrt(p @ p)),
    "tsallis": ({"rule": "tsallis", "alpha": 3}, lambda p, y: (1 - 3 * p[y] ** 2) / 2 + (p**3).sum()),
    "roots": (
        {"entropy": "sum(sqrt(p)) - 1"},
        lambda p, y: (np.sqrt(p.clip(0)).sum() + max(p[y], 1e-99) ** -0.5) / 2 - 1,
    ),
}
COSTS = [[0, 1, 2], [1, 0, 0.2], [1, 1, 0]]
ORDINAL = [[0, 1, 9], [1, 0, 1], [9, 1, 0]]


def drawn(seed, classes, dearest):
    """Whole numbers, so that many walls meet in one corner."""
    return np.random.default_rng(seed).integers(3, dearest, (classes, classes)) * (1 - np.eye(classes))


def corners(costs, action):
    size = len(costs)
    walls = np.r_[np.eye(size), np.delete(costs - costs[action], action, 0)]
    systems = np.array([[*chosen, np.ones(size)] for chosen in combinations(walls, size - 1)])
    points = np.linalg.inv(systems[np.abs(np.linalg.det(systems)) > 1e-6])[..., -1]
    return points[(points @ walls.T > -1e-9).all(1)].clip(0)


def least(score, costs, action):
    """From the best corner, and from the middle."""
    points = corners(costs, action)
    inside = [
        {"type": "ineq", "fun": lambda p: (costs - costs[action]) @ p},
        {"type": "eq", "fun": lambda p: p.sum() - 1},
    ]
    best = min(points, key=score)
    if math.isinf(score(best)):
        return score(best)
    options = {"bounds": [(0, 1)] * len(costs), "constraints": inside, "tol": 1e-13}
    ends = [minimize(lambda p: min(score(p), 1e3), start, **options).x for start in (best, points.mean(0))]
    return min(score(p) for p in (best, *ends) if inside[0]["fun"](p).min() > -1e-9 and abs(p.sum() - 1) < 1e-9)


def by_optimisation(score, costs):
    worst = max(-least(lambda p, y=y: -score(p, y), costs, y) for y in range(len(costs)))
    if worst > 1e3:
        return math.inf
    errors = permutations(range(len(costs)), 2)
    return max((worst - least(lambda p, y=y: score(p, y), costs, a)) / costs[a, y] for a, y in errors)


def attained(found, score, costs):
    """The penalty that the two forecasts call for."""
    scores = []
    for side in ("correct", "incorrect"):
        forecast = found.forecasts[f"{side} at these costs"]
        p = np.array([float(Fraction(share)) for share in forecast["probabilities"]])
        action, truth = forecast["action"], forecast["truth"]
        assert p.min() >= 0 and p.sum() == pytest.approx(1) and (action == truth) == (side == "correct")
        assert (costs @ p)[action] == pytest.approx((costs @ p).min())
        scores.append(score(p, truth))
    return (scores[0] - scores[1]) / costs[action, truth]


@pytest.mark.parametrize("name", ["brier", "log"])
@pytest.mark.parametrize("seed, classes, dearest", [(0, 2, 9), (1, 3, 6), (2, 3, 30), (3, 4, 5), (4, 4, 12)])
def test_exact_penalties(name, seed, classes, dearest):
    costs, (keys, score) = drawn(seed, classes, dearest), RULES[name]
    found = decispec.bounds(costs=costs, **keys)
    assert found.enclosure is None and not found.cost_aware_penalty.atoms(sympy.Float)
    assert float(found.cost_aware_penalty) == pytest.approx(by_optimisation(score, costs), abs=1e-7)
    assert float(found.cost_aware_penalty) == pytest.approx(attained(found, score, costs))


@pytest.mark.parametrize(
    "name, seed, classes, dearest",
    [
        *((name, *case) for name in ("spherical", "tsallis", "roots") for case in [(1, 3, 6), (2, 3, 30)]),
        ("tsallis", 3, 4, 5),
    ],
)
def test_enclosures(name, seed, classes, dearest, monkeypatch):
    monkeypatch.setattr(budgets, "ENCLOSURE_BOXES", 200)
    monkeypatch.setattr(budgets, "ENCLOSURE_ROUNDS", 40)
    costs, (keys, score) = drawn(seed, classes, dearest), RULES[name]
    found = decispec.bounds(costs=costs, **keys)
    low, high = found.enclosure
    assert low - 1e-8 <= by_optimisation(score, costs) <= high + 1e-8
    assert float(found.cost_aware_penalty) == high == pytest.approx(low, rel=0.02)
    if high < math.inf:
        assert attained(found, score, costs) == pytest.approx(low, abs=1e-7)
        assert "NUMERIC" in found.conclusion and json.loads(found.to_json())["enclosure"] == [low, high]


def test_equal_costs_give_the_theorems_penalty_and_the_same_scores():
    costs, rng = 3 * (1 - np.eye(4)), np.random.default_rng(0)
    found = decispec.bounds("spherical", costs=costs)
    assert found.enclosure is None and found.cost_aware_penalty == found.infimal_penalty / 3
    weights, y = rng.integers(1, 4, (200, 4)), rng.integers(0, 4, 200)
    p = weights / weights.sum(1, keepdims=True)
    for ties in ("first", "last", "split", "correct", "incorrect"):
        with_costs = decispec.score(p, y, penalty="published", ties=ties, costs=costs)
        np.testing.assert_allclose(with_costs, decispec.score(p, y, penalty="published", ties=ties))


def test_the_penalty_is_the_least_that_parts_the_scores():
    rng, needed = np.random.default_rng(0), 20 / 3
    p, y = rng.dirichlet([0.2, 1, 3], 20_000), rng.integers(0, 3, 20_000)
    plain = ((p - np.eye(3)[y]) ** 2).sum(1)
    charged = np.array(COSTS)[(p @ np.transpose(COSTS)).argmin(1), y]
    np.testing.assert_allclose(decispec.score(p, y, penalty=2, costs=COSTS), plain + 2 * charged)
    penalties = "published", needed * 1.0001, needed * 0.99
    pairs = [decispec.misranked_pairs(p, y, penalty=each, costs=COSTS).pairs for each in penalties]
    assert pairs[0] == pairs[1] == 0 < pairs[2]
    assert "costs=" in repr(penalised_scorer(costs=COSTS))


@pytest.mark.parametrize("rule, costs", [("log", ORDINAL), ("brier", [[0, 0, 3], [1, 0, 1], [1, 1, 0]])])
def test_where_no_penalty_is_finite(rule, costs):
    found = decispec.bounds(rule, costs=costs)
    assert found.cost_aware_penalty == sympy.oo and "No finite penalty" in str(found) and "infty" in found.to_latex()
    with pytest.raises(decispec.RuleError, match="no finite penalty"):
        decispec.score(np.eye(3), [0, 1, 2], rule, "published", costs=costs)


@pytest.mark.parametrize("near, far", [(0.7, 0.1), (1 / 3, 2 / 3), (1000.8 - 1000.1, 0.1 + 1e-14)])
def test_rounding_does_not_make_an_infinite_penalty_finite(near, far):
    costs = [[0, near, far], [near, 0, near + far - 1e-15], [far, near + far - 1e-15, 0]]
    found = decispec.bounds("log", costs=costs)
    p = [float(Fraction(share)) for share in found.forecasts["correct at these costs"]["probabilities"]]
    assert found.cost_aware_penalty == sympy.oo and p[0] == 0
    assert decispec.misranked_pairs([p, [1, 0, 0]], [0, 1], "log", 1e9, costs=costs) == (1, 1)


def test_costs_are_the_numbers_that_were_meant():
    whole = decispec.bounds("brier", costs=ORDINAL).cost_aware_penalty
    assert decispec.bounds("brier", costs=np.divide(ORDINAL, 3)).cost_aware_penalty == 3 * whole
    assert decispec.bounds("log", costs=(True, 5 / 3)).cost_aware_penalty == sympy.log(5) - sympy.log(3)


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({"costs": drawn(0, 11, 9)}, "at most 10 classes"),
        ({"costs": drawn(0, 6, 9), "rule": "spherical"}, "5 with other rules"),
        ({"costs": [[0, 1, 2], [1, 0, 2]]}, "square"),
        ({"costs": [[0, 1, 1e16], *COSTS[1:]]}, "times the cheapest"),
        ({"costs": [[0, 1], [1]]}, "square"),
        ({"costs": [[1, 2], [2, 0]]}, r"costs\[0\]\[0\] is 1"),
        ({"costs": [[0, math.nan], [2, 0]]}, r"costs\[0\]\[1\] is nan"),
        ({"costs": [[0, 0], [2, 0]]}, "never the only best"),
        ({"costs": COSTS, "classes": 4}, "for 3 classes"),
        ({"costs": COSTS, "top_k": 2}, "top_k"),
        ({"costs": COSTS, "rule": "tsallis"}, "needs `alpha`"),
    ],
)
def test_bad_costs(keys, cause):
    with pytest.raises(decispec.RuleError, match=cause):
        decispec.bounds(**{"rule": "brier"} | keys)


def spec_of(costs, **scoring):
    return {
        "decispec": 1,
        "scores": {"kind": "probabilities"},
        "output": {"kind": "choice", "labels": list("abcdefghijk"[: len(costs[0])])},
        "loss": {"kind": "matrix", "rows": "actions", "values": costs},
        "scoring": {"rule": "brier", "penalise": "loss", "require": "superior"} | scoring,
    }


@pytest.mark.parametrize("ties", ["first", "last"])
@pytest.mark.parametrize(
    "costs, rule, penalty",
    [(COSTS, "brier", 6.66), (COSTS, "spherical", 1), (ORDINAL, "log", 5), ([[0, 5], [1, 0]], "log", 1.6)],
)
def test_check_refutes_a_small_penalty_with_forecasts(costs, rule, penalty, ties):
    (finding,) = decispec.check(spec_of(costs, rule=rule, penalty=penalty, ties=ties)).findings
    p, y = ([finding.witness[side][key] for side in ("correct", "incorrect")] for key in ("probabilities", "truth"))
    assert finding.code == "penalty-too-small"
    assert decispec.misranked_pairs(p, y, rule, penalty, ties=ties, costs=costs) == (1, 1)


@pytest.mark.parametrize(
    "spec, codes, note",
    [
        (spec_of(COSTS, penalty=6.67), [], "Proved: the metric is superior"),
        (spec_of(np.add(COSTS, [5, 0, -1])[::-1].tolist(), penalty=6.67), [], "infimal one is 20/3"),
        (spec_of(np.round(np.add(COSTS, 1000.1), 1).tolist(), penalty=6.67), [], "infimal one is 20/3"),
        (spec_of(COSTS, penalty="published", rule="spherical"), [], "Shown numerically"),
        (spec_of(COSTS, penalty=1, penalise="argmax"), [], "not by the argmax, the infimal penalty is 20/3"),
        (spec_of([[0, 3], [1, 0]], penalty=1), ["not-proved"], "infimal one is 1."),
        (spec_of([[0, 3], [1, 0]], penalty=1, ties="last"), ["penalty-too-small"], "infimal one is 1."),
        (spec_of(drawn(0, 11, 9).tolist(), penalty=99), ["not-proved"], ""),
        (spec_of(COSTS, ties="correct"), ["invalid-spec"], ""),
        (spec_of(COSTS) | {"loss": {"kind": "zero_one"}}, ["invalid-spec"], ""),
    ],
)
def test_what_check_says_of_a_penalty_on_the_loss(spec, codes, note):
    report = decispec.check(spec)
    assert [finding.code for finding in report.findings if finding.path.startswith("scoring")] == codes
    assert note in "\n".join(report.notes)


def test_bounds_takes_the_matrix_of_a_spec(tmp_path, capsys):
    for costs, penalty, note in ((COSTS, "20/3", ""), (drawn(0, 11, 9).tolist(), None, "at most 10 classes")):
        (path := tmp_path / "spec.json").write_text(json.dumps(spec_of(costs)))
        assert run(["bounds", "--spec", str(path), "--format", "json"]) == 0
        out, err = capsys.readouterr()
        assert json.loads(out)["cost_aware_penalty"] == penalty and note in err
