"""`decispec.score`, and the `scoring` section of a spec."""

import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from by_definition import choice, codes, found, is_proved, make, matrix

import decispec
from decispec.verify.symbolic.catalogue import define
from decispec.verify.symbolic.derivation import derive
from decispec.verify.symbolic.numeric import Numeric

BUILT_IN = [("brier", None), ("log", None), ("spherical", None), ("tsallis", 2.5), ("pseudospherical", 3)]
TIES = ["first", "last", "split", "correct", "incorrect"]


def forecasts(classes=4, rows=300):
    """In eighths, so that ties and zeros are common."""
    rng = np.random.default_rng(0)
    return rng.multinomial(8, rng.dirichlet(np.ones(classes), rows)) / 8, rng.integers(classes, size=rows)


def wrong(p, y, ties, k=1):
    ahead, tied = sum(x > p[y] for x in p), [i for i, x in enumerate(p) if x == p[y]]
    places = {"first": [tied.index(y)], "last": [tied[::-1].index(y)], "correct": [0], "incorrect": [len(tied) - 1]}
    return np.mean([ahead + place >= k for place in places.get(ties, range(len(tied)))])


def by_hand(rule, p, y, penalty, ties, scale=1):
    base = -np.log(p[y]) if rule == "log" else 1 - 2 * p[y] + np.dot(p, p)
    return scale * base + penalty * wrong(p, y, ties)


@pytest.mark.parametrize("rule, alpha", BUILT_IN)
def test_each_fast_rule_is_the_one_derived_from_its_entropy(rule, alpha):
    p, y = forecasts()
    derived = Numeric(derive(define(rule, alpha=alpha)).entropy).score(p, p[np.arange(len(p)), y])
    np.testing.assert_allclose(decispec.score(p, y, rule, alpha=alpha), derived, atol=1e-12)


@pytest.mark.parametrize("ties, k", list(product(TIES, [1, 2])))
def test_tie_conventions(ties, k):
    p, y = forecasts()
    charged = decispec.score(p, y, penalty=2, ties=ties, top_k=k, scale=0.5) - decispec.score(p, y) / 2
    np.testing.assert_allclose(charged, [2 * wrong(*row, ties, k) for row in zip(p, y, strict=True)], atol=1e-12)


def test_zero_probability_under_log():
    assert decispec.score([[1, 0], [1, 0]], [0, 1], "log", "published").tolist() == [0, np.inf]


@pytest.mark.parametrize("rule, ties", list(product(["brier", "log"], TIES)))
def test_misranked_pairs_against_every_pair(rule, ties):
    p, y = forecasts()
    scores = decispec.score(p, y, rule, ties=ties)
    states = np.array([wrong(*row, ties) for row in zip(p, y, strict=True)])
    no_better = scores[states == 0, None] >= scores[states == 1]
    assert decispec.misranked_pairs(p, y, rule, ties=ties) == (no_better.sum(), no_better.size)


@pytest.mark.parametrize("rule, alpha", BUILT_IN)
def test_superior_just_above_the_infimal_penalty_and_not_at_it(rule, alpha):
    p, y = forecasts(rows=3000)
    infimal = float(decispec.bounds(rule, 4, alpha=alpha).infimal_penalty)
    assert decispec.misranked_pairs(p, y, rule, infimal + 1e-9, alpha=alpha).pairs == 0
    assert decispec.misranked_pairs(p, y, rule, "published", alpha=alpha).pairs == 0
    correct, incorrect = decispec.score([[0.25] * 4, [0.5, 0.5, 0, 0]], [0, 1], rule, infimal, alpha=alpha)
    assert correct == pytest.approx(incorrect, abs=1e-14)


def test_the_published_penalty_follows_top_k():
    p, y = forecasts(rows=3000)
    assert decispec.misranked_pairs(p, y, penalty="published", top_k=2).pairs == 0
    with pytest.raises(decispec.RuleError, match="no finite penalty"):
        decispec.score(p, y, "log", "published", top_k=2)


@pytest.mark.parametrize("rule, alpha", [*BUILT_IN, ("pseudospherical", 100), ("tsallis", 1.0000000001)])
def test_the_published_penalty_is_enough_under_costs(rule, alpha):
    rng = np.random.default_rng(0)
    for fp, fn in [(1, 5), (2, 2), *(10 ** rng.uniform(-6, 6, (6, 2))).tolist()]:
        cut_off = fp / (fp + fn)
        q = np.r_[0, 1, cut_off, cut_off * (1 - np.logspace(-16, -1, 30)), rng.random(50)]
        q = np.r_[q, 1 - (1 - cut_off) * (1 - np.logspace(-16, -1, 30))]
        p, y = np.tile(np.c_[1 - q, q], (2, 1)), np.repeat([0, 1], len(q))
        derived = float(decispec.bounds(rule, alpha=alpha, costs=(fp, fn)).published_penalty)
        options = {"alpha": alpha, "costs": (fp, fn)}
        for ties in ("first", "last", "correct", "incorrect"):
            misranked = decispec.misranked_pairs(p, y, rule, "published", ties=ties, **options)
            assert misranked.pairs == 0 < misranked.out_of
        by_name, by_value = (decispec.score(p, y, rule, penalty, **options) for penalty in ("published", derived))
        np.testing.assert_allclose(by_name, by_value, rtol=1e-9)


def test_equal_costs_leave_the_published_score_as_it_is():
    p, y = forecasts(classes=2)
    with_costs = decispec.score(p, y, penalty="published", costs=np.array([3, 3]))
    np.testing.assert_allclose(with_costs, decispec.score(p, y, penalty="published"))


@pytest.mark.parametrize(
    "p, y",
    [([[0.5, 0.4]], [0]), ([[0.5, np.nan]], [0]), ([[0.5, 0.5]], [2]), ([[0.5, 0.5]], [0.5]), ([0.5, 0.5], [0, 1])],
)
def test_bad_rows(p, y):
    with pytest.raises(decispec.ScoreError):
        decispec.score(p, y)


def test_built_in_rules_load_no_sympy():
    code = f"""
import sys, decispec
for rule, alpha in {BUILT_IN}:
    decispec.score([[0.3, 0.7]], [0], rule, "published", alpha=alpha)
print("sympy" in sys.modules)"""
    assert subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True).stdout == "False\n"


def report_on(classes, **scoring):
    return decispec.check(make("probabilities", choice(map(str, range(classes))), "zero_one", scoring=scoring))


@pytest.mark.parametrize(
    "rule, classes, penalty, scale",
    [("brier", 3, 0, 1), ("brier", 3, 0.16666, 1), ("brier", 10, 0.7, 2), ("log", 3, 0.4054651, 1), ("log", 20, 2, 1)],
)
@pytest.mark.parametrize("ties", ["first", "last", "correct", "incorrect"])
def test_a_small_penalty_has_a_witness(rule, classes, penalty, scale, ties):
    report = report_on(classes, rule=rule, penalty=penalty, scale=scale, ties=ties, require="superior")
    witness = found(report, "penalty-too-small").witness
    pair = [(witness[side]["probabilities"], witness[side]["truth"]) for side in ("correct", "incorrect")]
    assert [wrong(p, y, ties) for p, y in pair] == [0, 1]
    assert all(min(p) >= 0 and sum(p) == pytest.approx(1) for p, _ in pair)
    correct, incorrect = (by_hand(rule, p, y, penalty, ties, scale) for p, y in pair)
    assert correct >= incorrect


@pytest.mark.parametrize("classes, penalty, scale", [(2, 0, 1), (4, 0.25, 1), (5, 0.3, 1), (10, 0.04, 0.1), (3, 1, 6)])
def test_exactly_the_infimal_penalty(classes, penalty, scale):
    def verdict(ties, extra=0.0):
        return report_on(classes, rule="brier", penalty=penalty + extra, scale=scale, ties=ties, require="superior")

    assert codes(verdict("first")) == codes(verdict("last")) == ["penalty-too-small"]
    for report in (verdict("correct"), verdict("incorrect"), verdict("first", 1e-15)):
        assert is_proved(report, "the metric is superior") and not report.findings


@pytest.mark.parametrize("rule, alpha", [("tsallis", 1.3333333333), ("pseudospherical", 2.345)])
def test_a_long_alpha_in_a_spec(rule, alpha):
    infimal = float(decispec.bounds(rule, 12, alpha=alpha).infimal_penalty)
    small, enough = (
        report_on(12, rule=rule, alpha=alpha, penalty=infimal + extra, require="superior") for extra in (-1e-15, 1e-15)
    )
    assert codes(small) == ["penalty-too-small"] and is_proved(enough, "the metric is superior")


def test_a_penalty_that_is_short_by_almost_nothing_is_not_proved():
    entropy = "1 - sum(p**2) - exp(-300) * sum(p**3)"  # its infimal penalty is just above Brier's 1/4
    assert codes(report_on(4, entropy=entropy, penalty=0.25, ties="correct", require="superior")) == [
        "penalty-too-small"
    ]


@pytest.mark.parametrize("rule, ties, penalty", list(product(["brier", "log"], ["correct", "incorrect"], [1e-6, 3])))
def test_ties_that_break_propriety(rule, ties, penalty):
    report = report_on(3, rule=rule, penalty=penalty, ties=ties, require="strictly_proper")
    witness = found(report, "ties-break-propriety").witness
    honest, dishonest = (
        sum(q * by_hand(rule, p, y, penalty, ties) for y, q in enumerate(witness["truth"]) if q)
        for p in (witness["truth"], witness["report"])
    )
    assert dishonest < honest and [honest, dishonest] == pytest.approx([witness["honest"], witness["dishonest"]])


@pytest.mark.parametrize("ties, penalty", [("first", 1), ("last", 1), ("split", 1), ("correct", 0)])
def test_proved_propriety_holds_on_a_grid(ties, penalty):
    assert is_proved(report_on(3, rule="brier", penalty=penalty, ties=ties, require="strictly_proper"))
    grid = np.array([(a, b, 12 - a - b) for a in range(13) for b in range(13 - a)]) / 12
    scores = np.array([[by_hand("brier", p, y, penalty, ties) for y in range(3)] for p in grid])
    excess = grid @ scores.T - (grid * scores).sum(1, keepdims=True)
    assert (excess + np.eye(len(grid)) > 1e-9).all()


def test_a_users_entropy_in_a_spec():
    small, enough = (report_on(4, entropy="sum(sqrt(p)) - 1", penalty=x, require="superior") for x in (0.58, 0.59))
    assert codes(small) == ["penalty-too-small"] and is_proved(enough) and not enough.findings
    doubtful = report_on(3, entropy="(1 - sum(p**2)) / (3 - sum(p**3) / 100)", penalty=9, require="superior")
    assert codes(doubtful) == ["not-proved"] and not is_proved(doubtful)


def test_notes_give_the_effective_and_the_cost_aware_penalty():
    scoring = {"rule": "brier", "penalty": 0.1, "scale": 0.5}
    notes = " ".join(decispec.check(make("logits", choice("AB"), matrix([[0, 5], [1, 0]]), scoring=scoring)).notes)
    assert "(penalty / scale) is 0.2;" in notes and "4/3" in notes
