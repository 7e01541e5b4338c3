"""The derived bounds, against numerical optimisation of scoring rules that are written out here."""

import json
import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy
from scipy.optimize import minimize

import decispec
from decispec.verify import budgets
from decispec.verify.symbolic import isolation

# Older releases of scipy warn as they clip a step to the bounds.
pytestmark = pytest.mark.filterwarnings("ignore:Values in x were outside bounds")

ROOTS = "sum(sqrt(p)) - 1"
RULES = {
    "brier": ({"rule": "brier"}, lambda p: 1 - 2 * p[0] + p @ p),
    "log": ({"rule": "log"}, lambda p: -np.log(p[0])),
    "spherical": ({"rule": "spherical"}, lambda p: 1 - p[0] / np.sqrt(p @ p)),
    "tsallis 3": ({"rule": "tsallis", "alpha": 3}, lambda p: (1 - 3 * p[0] ** 2) / 2 + (p**3).sum()),
    "tsallis 1.5": ({"rule": "tsallis", "alpha": 1.5}, lambda p: 2 - 3 * p[0] ** 0.5 + (p**1.5).sum()),
    "pseudospherical": ({"rule": "pseudospherical", "alpha": 3}, lambda p: 1 - (p[0] / (p**3).sum() ** (1 / 3)) ** 2),
    "roots": ({"entropy": ROOTS}, lambda p: (np.sqrt(p).sum() + p[0] ** -0.5) / 2 - 1),
}


def extreme(score, classes, sign, ahead=(), behind=()):
    """The least `sign * score` of class 0, with some classes at least as likely as it and some at most."""
    unit, rng = np.eye(classes), np.random.default_rng(0)
    faces = np.array([*(unit[j] - unit[0] for j in ahead), *(unit[0] - unit[j] for j in behind)])
    limits = [{"type": "eq", "fun": lambda p: p.sum() - 1}, {"type": "ineq", "fun": lambda p: faces @ p}]
    settings = {"method": "SLSQP", "bounds": [(1e-12, 1)] * classes, "constraints": limits, "tol": 1e-12}
    ends = [minimize(lambda p: sign * score(p), start, **settings).x for start in rng.dirichlet([2] * classes, 6)]
    return sign * min(sign * score(p) for p in ends if abs(p.sum() - 1) < 1e-7 and (faces @ p > -1e-7).all())


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("classes", [2, 3, 6])
def test_closed_forms(name, classes):
    keys, score = RULES[name]
    bounds = decispec.bounds(**keys)
    worst, best = extreme(score, classes, -1, behind=range(1, classes)), extreme(score, classes, 1, ahead=[1])
    derived = bounds.sup_correct, bounds.inf_incorrect, bounds.infimal_penalty, bounds.published_penalty
    values = [float(value.subs("K", classes)) for value in derived]
    assert values == pytest.approx([worst, best, worst - best, worst], abs=1e-4)
    assert not bounds.conditional and {premise.status for premise in bounds.premises} == {"proved"}


@pytest.mark.parametrize("rule", ["tsallis", "pseudospherical"])
def test_alpha_may_stay_open(rule):
    general = decispec.bounds(rule)
    exact = decispec.bounds(rule, 5, alpha=3).infimal_penalty
    assert sympy.simplify(general.infimal_penalty.subs({"K": 5, "alpha": 3}) - exact) == 0
    assert not general.conditional and not exact.atoms(sympy.Float)


def test_brier_ratios():
    assert [round(float(decispec.bounds("brier", k).ratio), 2) for k in (3, 20)] == [4.00, 2.11]
    two = decispec.bounds("brier", 2)
    assert two.infimal_penalty == 0 and two.ratio is None


@pytest.mark.parametrize("name", ["brier", "spherical", "tsallis 3", "pseudospherical"])
def test_top_two(name):
    keys, score = RULES[name]
    bounds = decispec.bounds(classes=4, top_k=2, **keys)
    assert float(bounds.inf_incorrect) == pytest.approx(extreme(score, 4, 1, ahead=[1, 2]), abs=1e-4)
    assert float(bounds.sup_correct) == pytest.approx(extreme(score, 4, -1, behind=[2, 3]), abs=1e-4)
    assert not bounds.conditional


def test_log_has_no_penalty_for_top_k():
    bounds = decispec.bounds("log", top_k=2)
    assert bounds.infimal_penalty == sympy.oo and bounds.inf_incorrect == sympy.log(3)
    assert "No finite penalty" in str(bounds) and json.loads(bounds.to_json())["infimal_penalty"] == "oo"


def test_cost_aware_closed_forms():
    assert decispec.bounds("brier", costs=(1, 5)).cost_aware_penalty == sympy.Rational(4, 3)
    assert decispec.bounds("log", costs=(1, 5)).cost_aware_penalty == sympy.log(5)
    assert decispec.bounds("brier", 2).cost_aware_penalty.subs({"fp": 5, "fn": 1}) == sympy.Rational(4, 3)


@pytest.mark.parametrize("name", ["brier", "log", "spherical", "tsallis 3", "roots"])
@pytest.mark.parametrize("costs", [(1, 5), (3, 0.5)])
def test_the_cost_aware_penalty_is_the_least_that_parts_the_scores(name, costs):
    keys = RULES[name][0]
    penalty = float(decispec.bounds(costs=costs, **keys).cost_aware_penalty)
    q = np.tile(np.linspace(1e-4, 1 - 1e-4, 5000), 2)
    p, truth = np.c_[1 - q, q], np.repeat([0, 1], 5000)
    above, below = (decispec.misranked_pairs(p, truth, penalty=k * penalty, costs=costs, **keys) for k in (1.001, 0.99))
    assert above.pairs == 0 < below.pairs


def test_an_entropy_that_is_not_concave_gets_a_witness():
    with pytest.raises(decispec.RuleError, match="not concave") as caught:
        decispec.bounds(entropy="sum(p**2 * (1 - p)**2)")
    a, b = map(np.array, caught.value.witness["forecasts"])
    at_a, halfway, at_b = ((p**2 * (1 - p) ** 2).sum() for p in (a, (a + b) / 2, b))
    assert halfway < (at_a + at_b) / 2 and [a.sum(), b.sum()] == pytest.approx([1, 1])


def test_unknown_concavity_is_marked_conditional():
    bounds = decispec.bounds(entropy="(1 - sum(p**2)) / (3 - sum(p**3) / 100)", classes=3)
    assert bounds.conditional and "CONDITIONAL" in str(bounds) and json.loads(bounds.to_json())["conditional"]


@pytest.mark.parametrize(
    "entropy",
    [
        "__import__('os').getcwd()",
        "sum(p).real",
        "p",
        "sum(sum(p))",
        "sum(p**9**9**9)",
        "sum(((p**10)**10)**10)",
        "1e400 * sum(p)",
        "sum(p) + " * 40 + "1",
        "(" * 140 + "1" + ")" * 139,
        "sum(p for p in [1])",
        "sum(p**alpha)",
        "",
    ],
)
def test_formulas_outside_the_grammar_never_reach_sympy(entropy, monkeypatch):
    monkeypatch.setattr(isolation, "last_result", None)
    with pytest.raises(decispec.RuleError):
        decispec.bounds(entropy=entropy)


@pytest.mark.parametrize("entropy", ["sum(log(p))", "-exp(exp(1000 * sum(p**2)))"])
def test_an_entropy_must_be_finite(entropy):
    with pytest.raises(decispec.RuleError, match="finite"):
        decispec.bounds(entropy=entropy)


@pytest.mark.parametrize("limit, value, unit", [("ENTROPY_STEPS", 1000, "steps"), ("ENTROPY_SECONDS", 0, "seconds")])
def test_long_work_is_stopped(monkeypatch, limit, value, unit):
    monkeypatch.setattr(budgets, limit, value)
    with pytest.raises(decispec.RuleError, match=f"took over .* {unit}"):
        decispec.bounds(entropy="2 - sum(p**4)")


def test_work_that_is_stopped_keeps_its_formulas_and_says_why(monkeypatch):
    monkeypatch.setattr(budgets, "ENTROPY_STEPS", 1_000_000)
    bounds = decispec.bounds(entropy="-sum(exp(p**3) * log(2 + p) / (1 + sqrt(p)) + 9 * p**2)", classes=3)
    at_two, at_three = (-n * (math.exp(n**-3) * math.log(2 + 1 / n) / (1 + n**-0.5) + 9 / n**2) for n in (2, 3))
    assert float(bounds.infimal_penalty) == pytest.approx(at_three - (at_two - math.log(2)))
    assert bounds.conditional and "stopped: it took over 1,000,000 steps" in str(bounds)


def exact_score(rule, alpha, p):
    """Of the first class, in mpmath's numbers."""
    total = sum(x**alpha for x in p)
    if rule == "tsallis":
        return (1 - alpha * p[0] ** (alpha - 1)) / (alpha - 1) + total
    return 1 - (p[0] / total ** (1 / alpha)) ** (alpha - 1)


def long_alphas():
    rng = np.random.default_rng(0)
    drawn = [round(1 + 99 * rng.random() ** 4, int(digits)) for digits in rng.integers(3, 15, 6)]
    return [1.3333333333, 2.345, 1.0000000001, 99.75, 100, *drawn]


@pytest.mark.parametrize("rule", ["tsallis", "pseudospherical"])
@pytest.mark.parametrize("alpha", long_alphas())
def test_any_alpha_is_derived_and_scored(rule, alpha):
    many = mpmath.MPContext()
    many.dps = 100
    exact = many.mpf(str(alpha))
    at_two, at_twelve = (exact_score(rule, exact, [many.mpf(1) / n] * n) for n in (2, 12))
    infimal = pytest.approx(float(at_twelve - at_two), rel=1e-12, abs=0)
    fixed, general = decispec.bounds(rule, 12, alpha=alpha), decispec.bounds(rule, alpha=alpha)
    assert json.loads(fixed.to_json())["values"]["infimal_penalty"] == infimal
    assert float(general.infimal_penalty.subs("K", 12)) == infimal
    assert not fixed.conditional and not fixed.infimal_penalty.atoms(sympy.Float)
    assert pickle.loads(pickle.dumps(fixed.infimal_penalty)) == fixed.infimal_penalty

    cut_off = [many.mpf(1) / 12, many.mpf(11) / 12]
    gap = exact_score(rule, exact, cut_off) - exact_score(rule, exact, cut_off[::-1])
    assert float(decispec.bounds(rule, alpha=alpha, costs=(1, 11)).cost_aware_penalty) == pytest.approx(float(gap))

    p = np.random.default_rng(0).dirichlet(np.ones(3), 10)
    expected = [float(exact_score(rule, exact, list(map(many.mpf, row)))) for row in p]
    np.testing.assert_allclose(decispec.score(p, [0] * 10, rule, alpha=alpha), expected, atol=1e-13)


def test_a_long_exponent_in_a_users_entropy():
    own = decispec.bounds(entropy="(1 - sum(p**alpha)) / (alpha - 1)", classes=12, alpha=1.3333333333)
    built_in = decispec.bounds("tsallis", 12, alpha=1.3333333333)
    assert float(own.infimal_penalty) == pytest.approx(float(built_in.infimal_penalty)) and not own.conditional


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"rule": "brier", "classes": 1},
        {"rule": "brier", "classes": 2.5},
        {"rule": "brier", "alpha": 2},
        {"rule": "tsallis", "alpha": 1},
        {"rule": "brier", "classes": 3, "top_k": 3},
        {"rule": "brier", "classes": 3, "costs": (1, 5)},
        {"rule": "brier", "costs": (0, 5)},
    ],
)
def test_bad_arguments(keys):
    with pytest.raises(decispec.RuleError):
        decispec.bounds(**keys)


def test_text_json_and_latex():
    bounds = decispec.bounds("log", 6)
    content, latex = json.loads(bounds.to_json()), bounds.to_latex()
    assert "infimal penalty = log(3) = 1.09861" in str(bounds)
    assert content["values"]["infimal_penalty"] == pytest.approx(math.log(3))
    for side, endpoint in (("correct", "sup_correct"), ("incorrect", "inf_incorrect")):
        forecast = content["forecasts"][side]
        p = [float(sympy.Rational(share)) for share in forecast["probabilities"]]
        assert (np.argmax(p) == forecast["truth"]) == (side == "correct")
        assert -math.log(p[forecast["truth"]]) == pytest.approx(content["values"][endpoint])
    assert r"\text{infimal penalty} &= \ln{\left(3 \right)}" in latex and latex.count("{") == latex.count("}")
