"""Entropies with kinks: what is proved of them, and how they score."""

from fractions import Fraction
from itertools import islice

import numpy as np
import pytest
from by_definition import choice, codes, make, matrix

import decispec
from decispec.verify.symbolic.catalogue import define
from decispec.verify.symbolic.entropy import entropy_of
from decispec.verify.symbolic.numeric import Numeric
from decispec.verify.symbolic.premises import Premise
from decispec.verify.symbolic.theorem import stages

# Ways to write |x - c|. In the last, no polynomial shows where the kink is.
DISTANCES = [
    "sqrt(({x} - {c})**2)",
    "sqrt({x}**2 - 2 * {c} * {x} + {c}**2)",
    "(({x}**2 - 2 * {c} * {x} + {c}**2)**2)**0.25",
    "sqrt(exp(2 * {x}) * ({x}**2 + {c}**2) - 2 * {c} * {x} * exp(2 * {x})) / exp({x})",
]


def premises_of(entropy, classes=3):
    """In this process, and without the last stage, which only shortens formulas."""
    *_, result = islice(stages(define(None, entropy), classes, 1), 2)
    return {each.name: each for each in ([result] if isinstance(result, Premise) else result.premises)}


def scores_of(entropy, p):
    """Of each forecast against each class, (rows, classes)."""
    numeric = Numeric(entropy_of(define(None, entropy)))
    return np.column_stack([numeric.score(p, own) for own in p.T])


@pytest.mark.parametrize("distance", DISTANCES[:3])
@pytest.mark.parametrize("seed", range(3))
def test_a_faint_convex_kink_is_refuted(distance, seed):
    rng = np.random.default_rng(seed)
    c, size = f"0.{rng.integers(100, 9000):04}", f"1e-{rng.integers(3, 10)}"
    concave = premises_of(f"1 - sum(p**2) + {size} * sum({distance.format(x='p', c=c)})")["concave"]
    assert concave.status == "refuted"

    def entropy(p):
        return 1 - sum(x**2 - Fraction(size) * abs(x - Fraction(c)) for x in p)

    a, b = (np.array([Fraction(str(x)) for x in p]) for p in concave.witness["forecasts"])
    assert sum(a) == sum(b) == 1 and entropy((a + b) / 2) < (entropy(a) + entropy(b)) / 2


@pytest.mark.parametrize(
    "kink",
    [
        f"sum({DISTANCES[3].format(x='p', c=0.3141)})",
        *(distance.format(x="sum(p**2)", c=0.4321) for distance in DISTANCES[:2]),
        "sqrt(sum((p - 1/7)**2))",
    ],
)
def test_a_convex_kink_that_no_search_finds_is_not_proved(kink):
    assert premises_of(f"1 - sum(p**2) + 1e-9 * {kink}", classes=7)["concave"].status != "proved"


def test_a_pole_of_the_outer_function_is_not_proved_continuous():
    assert premises_of("-1e-9 / sum((p - 1/17)**2) - sum(p**2)", None)["continuous"].status != "proved"


def test_straight_pieces_are_not_called_constant():
    assert premises_of("-sum(sqrt(p**2 - 0.6 * p + 0.09))")["strictly concave"].status == "unknown"


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("c", [0.25, 0.3])
def test_scores_at_and_beside_a_kink(distance, c):
    rng = np.random.default_rng(0)
    offsets = np.r_[0, rng.choice([-1, 1], 40) * 10 ** rng.uniform(-15, -1, 40)]
    p = np.c_[c + offsets, 0.9 - c - offsets, np.full(len(offsets), 0.1)]
    scores = scores_of(f"-sum({distance.format(x='p', c=c)})", p)

    def by_hand(sides):
        return -np.abs(p - c).sum(1, keepdims=True) - sides + (p * sides).sum(1, keepdims=True)

    np.testing.assert_allclose(scores[1:], by_hand(np.sign(p - c))[1:], atol=1e-7)
    assert any(np.allclose(scores[0], by_hand(np.array([side, 1, -1]))[0]) for side in (-1, 1))


@pytest.mark.parametrize(
    "entropy",
    [
        "-sum(sqrt(p**2 - p / 2 + 1/16))",
        "-sqrt(sum(p**2) - 1/3)",
        "-sqrt(sum((p - 1/3)**2))",
        "-sum(p**2) - sqrt(sum(p**2)**2 - sum(p**2) + 1/4)",
        "-sum(p**2 + sqrt(log(1 + (p - 1/4)**2)))",
        "sqrt(1 - sum(p**2))",
        "sum(sqrt(p)) + sum(p * log(p)) / 10",
    ],
)
def test_a_concave_entropy_scores_properly_on_a_grid_through_its_kinks(entropy):
    grid = np.array([(a, b, 12 - a - b) for a in range(13) for b in range(13 - a)]) / 12
    scores = scores_of(entropy, grid)
    assert not np.isnan(scores).any() and np.isfinite(scores[grid > 0]).all()
    expected = grid @ np.minimum(scores, 1e30).T  # (truths, reports)
    assert (expected >= expected.diagonal()[:, None] - 1e-9).all()


def test_costs_whose_cut_off_is_a_kink():
    entropy, costs = "-sum(sqrt(p**2 - p / 5 + 1/100))", (1, 9)
    q = np.tile(0.1 + np.r_[-0.1, -1e-9, -2e-17, 0, 2e-17, 1e-9, 0.4, 0.9], 2)
    p, y = np.c_[1 - q, q], np.repeat([0, 1], 8)
    for ties in ("first", "last"):
        assert decispec.misranked_pairs(p, y, penalty="published", entropy=entropy, costs=costs, ties=ties).pairs == 0
    with pytest.raises(decispec.RuleError, match="not smooth at the cut-off 1/10"):
        decispec.bounds(entropy=entropy, costs=costs)
    spec = make("logits", choice("AB"), matrix([[0, 9], [1, 0]]), scoring={"entropy": entropy, "penalty": 1})
    assert codes(decispec.check(spec)) == ["not-proved"]


def test_a_forecast_with_no_real_score_is_refused():
    entropy = "-sum(p**2) + 1e-9 * sqrt((sum(p**2) - 0.61234)**2 - 1e-9 * 1e-5)"  # not real in a thin ring
    in_the_ring = 0.5 + np.sqrt((0.61234 - 0.5) / 2)
    with pytest.raises(decispec.RuleError, match="no real score at row 1"):
        decispec.score([[0.5, 0.5], [in_the_ring, 1 - in_the_ring]], [0, 0], entropy=entropy)
