"""Signs and premises that are called proved, against fractions and against samples to many digits."""

import math
import os
import random
from fractions import Fraction
from itertools import islice

import mpmath
import pytest
import sympy

from decispec.verify.symbolic.catalogue import RuleError, define
from decispec.verify.symbolic.entropy import limit_at
from decispec.verify.symbolic.precise import sign_of_number
from decispec.verify.symbolic.signs import sign
from decispec.verify.symbolic.symbols import P
from decispec.verify.symbolic.theorem import Derivation, stages

SEEDS = int(os.environ.get("SEEDS", 25))


@pytest.mark.parametrize("terms", [5, 20, 60, 200])
def test_a_constant_beside_its_series(terms):
    below = sum(Fraction(1, math.factorial(n)) for n in range(terms))
    above = below + Fraction(2, math.factorial(terms))
    assert [sign_of_number(sympy.E - sympy.Rational(x)) for x in (below, above)] == [1, -1]


def test_zero_is_shown_by_algebra_alone():
    assert sign_of_number(sympy.log(6) - sympy.log(2) - sympy.log(3)) == 0
    assert sign_of_number(sympy.exp(sympy.exp(-(10**5))) - 1) in (1, None)
    for undefined in (sympy.nan, sympy.zoo, sympy.I, sympy.log(1 - sympy.E, evaluate=False)):
        assert sign_of_number(undefined) is None


def test_a_dip_of_any_depth_is_seen():
    rng = random.Random(0)
    for _ in range(10):
        square = sympy.expand((P - sympy.Rational(rng.randrange(1, 997), 997)) ** 2)
        tiny = sympy.Rational(1, 10 ** rng.randrange(7, 200))
        assert [sign(square + lift) for lift in (tiny, 0, -tiny)] == [1, 1, None]
        assert [sign(square + lift, strict=True) for lift in (tiny, 0, -tiny)] == [1, None, None]


def test_a_limit_is_not_read_off_0_to_the_0():
    assert limit_at(P ** (1 / sympy.log(P / 2)), 0) == sympy.E
    assert limit_at(sympy.Abs(P - 1).diff(P), 1) == -1


def test_every_digit_of_a_literal_counts():
    *_, found = stages(define(None, " (1.00000000000000000001 - 1) * sum(p**2)"), 3, 1)
    assert (found.name, found.status) == ("concave", "refuted")


def random_entropy(rng):
    """Its text, and the same function in mpmath."""
    c, a, w = rng.choice([0.25, 0.5, 1, 2]), rng.choice([0.37, 0.5, 1.5, 2, 2.345, 3]), rng.choice([0.01, 1, 9])
    inner = {
        f"p**{a}": lambda p: p**a,
        f"(p - {c})**2": lambda p: (p - c) ** 2,
        f"p * (1 - p)**{a}": lambda p: p * (1 - p) ** a,
        f"log({c} + p)": lambda p: mpmath.log(c + p),
        f"exp({a} * p)": lambda p: mpmath.exp(a * p),
        f"p / ({c} + p)": lambda p: p / (c + p),
        f"sqrt(p**2 + {c})": lambda p: mpmath.sqrt(p**2 + c),
    }
    outer = {
        "{}": lambda s: s,
        "{}**2": lambda s: s**2,
        "sqrt({})": mpmath.sqrt,
        "log(1 + {})": lambda s: mpmath.log(1 + s),
        "exp({})": mpmath.exp,
        "1 / {}": lambda s: 1 / s,
    }
    parts = [(rng.choice([-w, w]), rng.choice(list(outer)), rng.choice(list(inner))) for _ in range(rng.choice([1, 2]))]
    text = " + ".join(f"{weight} * " + g.format(f"sum({f})") for weight, g, f in parts)
    return text, lambda p: sum(weight * outer[g](sum(map(inner[f], p))) for weight, g, f in parts)


def test_what_is_proved_holds_on_samples():
    proved = 0
    for seed in range(SEEDS):
        rng = random.Random(seed)
        text, entropy = random_entropy(rng)
        classes = rng.choice([2, 3, 5])
        try:
            *_, found = islice(stages(define(None, text), classes, 1), 2)
        except RuleError:
            continue
        if not isinstance(found, Derivation) or found.premise("strictly concave").status != "proved":
            continue
        proved += 1
        with mpmath.workdps(80):
            flat, pair = ([mpmath.mpf(i < n) / n for i in range(classes)] for n in (classes, 2))
            assert float(found.infimal_penalty) == pytest.approx(float(entropy(flat) - entropy(pair))), text
            for _ in range(40):
                weights = [mpmath.mpf(rng.random()) ** rng.choice([1, 9]) for _ in range(classes)]
                p = mpmath.matrix(weights) / sum(weights)
                step = (p - mpmath.matrix(flat)) * min(p) / 1000
                assert entropy(p - step) + entropy(p + step) < 2 * entropy(p) + 1e-70, text
    assert proved >= SEEDS // 10
