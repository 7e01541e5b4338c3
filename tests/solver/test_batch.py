"""Limits on a whole batch, against enumeration and against scipy's MILP."""

from itertools import product

import numpy as np
import pytest
from scipy import optimize, sparse
from work_limits import AN_HOUR, limit_work

import decispec

ACTIONS = ["pass", "block", "review"]


def decoder(limits, engine="auto"):
    output = {"kind": "choice", "labels": ACTIONS}
    spec = {"decispec": 1, "scores": {"kind": "costs"}, "output": output, "inputs": ["amount"], "batch": limits}
    return decispec.Decoder(spec, engine)


def capacity(action, **bounds):
    return {"kind": "capacity", "action": action, **bounds}


@pytest.mark.parametrize("seed", range(40))
def test_plans_and_savings_match_enumeration(seed, monkeypatch):
    limit_work(monkeypatch, np.inf)  # a saving gets only a few seconds otherwise
    rng = np.random.default_rng(seed)
    costs, amount = rng.integers(0, 4, (6, 3)) + rng.integers(0, 5, (6, 3)) * 1e-9, rng.integers(1, 4, 6)
    costs[rng.random(costs.shape) < 0.1] = [np.inf, 1e15, 7][seed % 3]
    costs[:, 2] = np.minimum(costs[:, 2], 9)
    plans = np.array(list(product(range(3), repeat=6)))
    totals, blocked = costs[range(6), plans].sum(1), plans == 1
    most, least, tenths = rng.integers(0, 4, 3).tolist()
    limits = [capacity("review", max=most), capacity("block", min=least)]
    limits += [{"kind": "budget", "spend": {"block": "amount / 10"}, "max": tenths * 2 / 10}] * (seed % 2)

    def best(more=0, fewer=0, extra=0):
        fits = ((plans == 2).sum(1) <= most + more) & (blocked.sum(1) >= least - fewer)
        return totals[fits & ((blocked @ amount <= tenths * 2 + extra) | (seed % 2 == 0))].min(initial=np.inf)

    for engine in ("auto", "cpsat"):
        result = decoder(limits, engine).decode(costs, inputs={"amount": amount}, on_error="mark")
        if best() == np.inf:
            assert set(result.status) == {"infeasible"}
            continue
        assert set(result.status) == {"optimal"}
        assert result.value.sum() == pytest.approx(best(), abs=1e-12, rel=1e-15)
        eased = [best(more=1), *[best(fewer=1)] * bool(least), *[best(extra=10)] * (seed % 2)]
        assert [use.saving for use in result.limits] == pytest.approx([best() - x for x in eased], abs=1e-8, rel=1e-12)


@pytest.mark.parametrize("seed", range(30))
def test_a_few_places_for_many_rows_match_an_assignment(seed):
    rng, rows = np.random.default_rng(seed), 80
    costs = rng.integers(0, [6, 1000][seed % 2], (rows, 3)) * 1.0
    costs[:, 1:][rng.random((rows, 2)) < [0, 0.5, 0.95][seed % 3]] = np.inf
    costs[: rng.integers(8), :2] = np.inf, 3  # these must not pass
    blocks, reviews = rng.integers(1, 8, 2).tolist()
    limits = [capacity("block", min=blocks, max=blocks), capacity("review", max=reviews)]
    result = decoder(limits).decode(costs, inputs={"amount": np.ones(rows)}, on_error="mark")

    places = costs[:, np.repeat([0, 1, 2], [rows, blocks, reviews])].clip(max=1e9)
    places[:, rows : rows + blocks] -= 1e6  # so that each is filled
    best = places[optimize.linear_sum_assignment(places)].sum() + 1e6 * blocks
    assert set(result.status) == {"optimal" if best < 1e6 else "infeasible"}
    assert best >= 1e6 or result.value.sum() == best


@pytest.mark.parametrize("budget", [None, 3000])
def test_a_larger_batch_matches_milp(budget):
    rng, rows = np.random.default_rng(0), 600
    p, amount = rng.beta(0.5, 3, rows), rng.lognormal(4, 1, rows).round(2)
    costs = np.column_stack([p * amount, 9 * (1 - p), np.ones(rows)])
    limits = [
        capacity("review", max_share=0.05),
        *([{"kind": "budget", "spend": {"block": "amount"}, "max": budget}] if budget else []),
    ]
    result = decoder(limits).decode(costs, inputs={"amount": amount}, time_limit=AN_HOUR)
    uses = np.array([np.tile([0, 0, 1], rows), np.outer(amount, [0, 1, 0]).ravel()])
    one_each = optimize.LinearConstraint(sparse.kron(sparse.eye(rows), np.ones((1, 3))), 1, 1)
    constraints = [one_each, optimize.LinearConstraint(uses, 0, [30, budget or np.inf])]
    exact = optimize.milp(
        costs.ravel(), integrality=1, bounds=(0, 1), constraints=constraints, options={"mip_rel_gap": 0}
    )
    assert result.value.sum() == pytest.approx(exact.fun, rel=1e-9)
    assert (set(result.status), set(result.method)) == ({"optimal"}, {"cpsat" if budget else "min-cost-flow"})


def test_one_huge_forced_cost_does_not_erase_the_small_ones():
    costs = np.random.default_rng(0).random((2000, 3))
    costs[:, 1] = 1e18
    result = decoder([capacity("block", min=1), capacity("review", max=100)]).decode(
        np.vstack([costs, [0, 9e17, 1]]), inputs={"amount": 1}
    )
    assert set(np.flatnonzero(result.indices == 2)) == set(np.argsort(costs[:, 2] - costs[:, 0])[:100])


def test_limits_that_cannot_be_met_are_explained():
    limits = [capacity("pass", min=2, name="quota"), capacity("block", max=1), capacity("review", min=2)]
    with pytest.raises(
        decispec.InfeasibleError,
        match=r"3 rows cannot have at least 2 x pass \(quota\) together with at least 2 x review",
    ):
        decoder(limits).decode(np.zeros((3, 3)), inputs={"amount": 1})


def test_bad_and_stuck_rows_take_no_slot():
    costs = [[np.nan, 0, 0], [np.inf] * 3, [5, 5, 0], [2, 2, 0]]
    result = decoder([capacity("review", max=1)]).decode(costs, inputs={"amount": 1}, on_error="mark")
    assert list(result.status) == ["invalid", "infeasible", "optimal", "optimal"]
    assert result.outputs == [None, None, "review", "pass"]
    with pytest.raises(decispec.InfeasibleError, match="row 0"):
        decoder([capacity("review", max=1)]).decode(costs[1:], inputs={"amount": 1})


def test_a_budget_that_runs_out_of_time_says_so(monkeypatch):
    asked = limit_work(monkeypatch, 0.02)
    rng = np.random.default_rng(0)
    amount = rng.random(3000) * 1000
    costs = np.column_stack([amount + 100, np.zeros(3000), amount + 200])
    limit = [{"kind": "budget", "spend": {"block": "amount"}, "max": 500_000}]
    result = decoder(limit).decode(costs, inputs={"amount": amount}, time_limit=AN_HOUR)
    assert 0 < min(asked) <= max(asked) <= AN_HOUR
    assert set(result.status) == {"feasible"}
    assert amount[result.indices == 1].sum() <= 500_000
    assert 0 < (result.value - result.bound).sum() < 200
    # Blocking a row saves its amount and 100 more, so the smallest rows make a good plan. No bound may beat it.
    smallest = np.sort(amount)
    assert result.bound.sum() <= (smallest[smallest.cumsum() > 500_000] + 100).sum()
