"""Masks beside small costs, taken or not, against exact arithmetic. Set SEEDS for a longer run."""

import math
import os
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import score_kinds
from cases import GENERATORS, exact_sum, sets_of
from draws import pick
from work_limits import limit_work

import decispec

SEEDS = int(os.environ.get("SEEDS", 6))
ENGINES = ("auto", "cpsat")
ACTIONS = ["a", "b", "c"]


def masked(rng, shape, share=None):
    """Small costs are multiples of 1/64, so that no two totals are closer than the stated rounding."""
    masks = rng.choice([1e9, 1e12, 1e15, 1e18, 1e30, 1e100, 1e300], 2) * rng.choice([-1, 1], 2)
    is_mask = rng.random(shape) < (share or pick(rng, 0.15, 0.5, 0.8))
    return np.where(is_mask, rng.choice(masks, shape), rng.integers(-200, 200, shape) / 64)


def decoder(kind, output, engine="auto", **keys):
    scores = {"kind": kind} if isinstance(kind, str) else kind
    return decispec.Decoder({"decispec": 1, "scores": scores, "output": output, **keys}, engine)


def batch_decoder(limits, engine="auto", actions=ACTIONS):
    return decoder("costs", {"kind": "choice", "labels": actions}, engine, batch=limits)


TAKE_NO_COSTS = ("entities", "node_graph")


@pytest.mark.parametrize("space", [each for each in GENERATORS if each not in TAKE_NO_COSTS])
def test_the_k_best_of_every_output(space, monkeypatch):
    monkeypatch.setattr(score_kinds, "numbers", lambda rng, shape, *_, **__: masked(rng, shape))
    monkeypatch.setattr(score_kinds, "in_some_dtype", lambda _, rows, **__: rows)
    checked = 0
    for seed in range(SEEDS * 20):
        case = GENERATORS[space](np.random.default_rng(seed), "smooth")
        if case.spec["scores"]["kind"] not in ("utilities", "costs") or not any(case.ranked):
            continue
        for engine, k in zip(ENGINES, (5, 2), strict=True):
            results = decispec.Decoder(case.spec, engine).top(case.scores, k, on_error="mark")
            for row, ranked in enumerate(case.ranked):
                totals = {repr(output): total for total, output in ranked}
                found = [totals[repr(each.outputs[row])] for each in results if each.status[row] == "optimal"]
                assert found == [total for total, _ in ranked[:k]], (seed, engine, row)
        if (checked := checked + 1) == SEEDS // 2:
            break
    assert checked


@pytest.mark.parametrize("seed", range(SEEDS * 2))
def test_a_crf_has_the_exact_modes_and_marginals(seed):
    rng = np.random.default_rng(seed)
    steps, start, end, emissions = (masked(rng, shape) for shape in ((3, 3), 3, 3, (rng.integers(1, 5), 3)))
    steps, start, end = (np.clip(each, -1e150, 1e150) for each in (steps, start, end))  # the most that a spec takes
    scores = {"kind": "potentials", "transitions": steps, "start": start, "end": end}
    paths = [list(path) for path in product(range(3), repeat=len(emissions))]
    sums = [exact_sum([*emissions[range(len(y)), y], *steps[y[:-1], y[1:]], start[y[0]], end[y[-1]]]) for y in paths]
    logs = np.array([float(each - max(sums)) for each in sums])
    logs -= np.logaddexp.reduce(logs)
    most = pick(rng, 0, 1, 9)
    allowed = [i for i, path in enumerate(paths) if path.count(0) <= most]
    output = {"kind": "sequence", "labels": ACTIONS, "constraints": [{"kind": "count", "of": ["a"], "max": most}]}
    wrong = (np.array(paths)[:, None] != np.array(paths)).sum(2) @ np.exp(logs)
    for engine in ENGINES:
        modes = decoder(scores, output, engine, loss={"kind": "zero_one"}).top([emissions], min(4, len(allowed)))
        found = [paths.index(result.indices[0].tolist()) for result in modes]
        assert [sums[i] for i in found] == sorted((sums[i] for i in allowed), reverse=True)[:4]
        assert [result.log_probability[0] for result in modes] == pytest.approx(logs[found], abs=1e-9, rel=1e-12)
        result = decoder(scores, output, engine, loss={"kind": "hamming"}).decode([emissions])
        own = wrong[paths.index(result.indices[0].tolist())]
        assert [own, result.expected_loss[0]] == pytest.approx([wrong[allowed].min()] * 2, abs=1e-9)


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("kind", ["f_beta", "zero_one", "hamming"])
def test_sets_with_sure_labels_or_dear_errors(kind, seed):
    rng, labels = np.random.default_rng(seed), list("abcde")
    rules = [{"kind": "excludes", "of": pair} for pair in (["b", "c"], ["c", "d"], ["d", "e"])]
    every = [np.isin(labels, each) for each in sets_of(labels)]
    allowed = [each for each in every if not (each[1:-1] & each[2:]).any()]
    odds, dear = masked(rng, (6, 5), 0.2), pick(rng, 1e9, 1e18, 1e30, 1e150)
    loss = {"kind": kind} | {
        "hamming": {"false_negative": dict.fromkeys(labels, 1) | {"a": dear}},
        "f_beta": {"empty": 1},
    }.get(kind, {})

    def total(row, chosen):
        no, yes = -np.logaddexp(0, row), -np.logaddexp(0, -row)
        if kind == "zero_one":
            return -exact_sum(np.where(chosen, yes, no))
        if kind == "hamming":
            return exact_sum(np.where(chosen, np.exp(no), np.exp(yes) * [dear, 1, 1, 1, 1]))
        worth = [Fraction(2 * int(sum(chosen & y)), int(n)) if (n := sum(chosen) + sum(y)) else 1 for y in every]
        return -sum(Fraction(math.exp(np.where(y, yes, no).sum())) * f for y, f in zip(every, worth, strict=True))

    scores, output = {"kind": "log_odds", "assume": "independent"}, {"kind": "subset", "labels": labels}
    best = [sorted(total(row, each) for each in allowed) for row in odds]
    for engine in ENGINES:
        for rank, result in enumerate(decoder(scores, output | {"constraints": rules}, engine, loss=loss).top(odds, 2)):
            for row, chosen, ranked in zip(odds, result.indices, best, strict=True):
                assert abs(total(row, chosen) - ranked[rank]) < 1e-6


@pytest.mark.parametrize("seed", range(SEEDS * 6))
def test_plans_and_savings(seed, monkeypatch):
    limit_work(monkeypatch, np.inf)
    if seed % 4 == 3:  # so that prices settle some rows
        monkeypatch.setattr("decispec.solver.batch.doubtful.FIRST_CORE", 1)
    rng = np.random.default_rng(seed)
    costs, plans = masked(rng, (5, 3)), np.array(list(product(range(3), repeat=5)))
    costs = costs[rng.integers(5, size=5)] if seed % 3 == 0 else costs  # equal rows
    totals = np.array([exact_sum(costs[range(5), plan]) for plan in plans])
    most, least, tenths = rng.integers(0, 3), rng.integers(1, 3), rng.integers(0, 80)
    spend = rng.choice([0, 3, 20, 500, -7], 3)
    limits = [{"kind": "capacity", "action": "a", "max": most}, {"kind": "capacity", "action": "b", "min": least}]
    if seed % 2:
        limits.append({"kind": "budget", "spend": dict(zip(ACTIONS, spend / 10, strict=True)), "max": tenths / 10})

    def fits(more=0, fewer=0, extra=0):
        counted = ((plans == 0).sum(1) <= most + more) & ((plans == 1).sum(1) >= least - fewer)
        return counted & ((spend[plans].sum(1) <= tenths + extra) | (seed % 2 == 0))

    for engine in ENGINES:
        result = batch_decoder(limits, engine).decode(costs, on_error="mark")
        assert set(result.status) == {"optimal" if fits().any() else "infeasible"}
        if fits().any():
            best = totals[fits()].min()
            assert exact_sum(costs[range(5), result.indices]) == best
            eased = [fits(more=1), fits(fewer=1), fits(extra=10)][: len(limits)]
            savings = [float(best - totals[each].min()) for each in eased]
            assert [use.saving for use in result.limits] == savings


@pytest.mark.parametrize("mask", [1e9, 1e30, np.finfo(float).max])
@pytest.mark.parametrize("limit", [{"kind": "capacity", "action": "b"}, {"kind": "budget", "spend": {"b": 1}}])
def test_a_large_batch_beside_masks(mask, limit, monkeypatch):
    limit_work(monkeypatch, np.inf)
    gains = np.random.default_rng(0).permutation(3000) + 1
    costs = np.column_stack([np.zeros(3000), gains * -1e-12, np.full(3000, mask)])
    result = batch_decoder([limit | {"max": 100}]).decode(costs)
    assert (set(result.status), result.indices.tolist()) == ({"optimal"}, (gains > 2900).tolist())


@pytest.mark.parametrize(("spend", "most", "saving"), [(2, 5, 10), (2, 4, 0), (50, 0.3, 0), (0.25, 0, 40)])
def test_a_budget_saves_what_one_more_unit_buys(spend, most, saving):
    result = batch_decoder([{"kind": "budget", "spend": {"b": spend}, "max": most}]).decode([[10, 0, 10]] * 10)
    assert result.limits[0].saving == saving


def chain_of_actions(length, width):
    """Each row would rather move down one action, and the first action has no room."""
    actions = [f"a{i}" for i in range(length)]
    own = np.repeat(np.arange(length - 1), width)
    costs = np.full((len(own), length), np.inf)
    costs[range(len(own)), own], costs[range(len(own)), own + 1] = 0, 1
    limits = [{"kind": "capacity", "action": action, "max": width * bool(i)} for i, action in enumerate(actions)]
    return batch_decoder(limits, actions=actions).decode(costs), own + 1


def test_a_long_chain_of_actions():
    result, only_plan = chain_of_actions(40, 50)
    assert (set(result.method), result.indices.tolist()) == ({"min-cost-flow"}, only_plan.tolist())


@pytest.mark.parametrize(
    "status", ["NOT_SOLVED", "FEASIBLE", "UNBALANCED", "BAD_RESULT", "BAD_COST_RANGE", "BAD_CAPACITY_RANGE"]
)
@pytest.mark.parametrize("failures", [1, 99])
def test_the_plan_is_found_whatever_the_flow_says(status, failures, monkeypatch):
    from ortools.graph.python import min_cost_flow

    class Failing(min_cost_flow.SimpleMinCostFlow):
        left = failures

        def solve(self):
            Failing.left -= 1
            return getattr(self, status) if Failing.left >= 0 else super().solve()

    monkeypatch.setattr(min_cost_flow, "SimpleMinCostFlow", Failing)
    result, only_plan = chain_of_actions(4, 2)
    assert (set(result.status), result.indices.tolist()) == ({"optimal"}, only_plan.tolist())
    assert set(result.method) == {"min-cost-flow" if (status, failures) == ("BAD_COST_RANGE", 1) else "cpsat"}


@pytest.mark.parametrize("seed", range(SEEDS * 2))
def test_matchings_under_a_huge_fee_for_what_is_left_out(seed):
    rng = np.random.default_rng(seed)
    kind, cover = ("marginals", "costs")[seed % 2], ("none", "none", "rows")[seed % 3]
    left, right = (2, 4) if cover == "rows" or seed % 4 == 3 else (4, 2)
    fee, scores = pick(rng, 1e12, 1e20, 1e100), rng.integers(0, 65, (left, right)) / 64
    output = {"kind": "matching", "cover": cover, "unmatched": fee}
    if seed >= SEEDS:  # so that some ranks are first known by a bound
        output |= {"rows": list("abcd")[:left], "columns": list("wxyz")[:right]}
        output["constraints"] = [{"kind": "excludes", "of": ["a->w", "b->x", "a->x"]}]
    totals = {}
    for picks in product(range(-(cover == "none"), right), repeat=left):
        taken = np.equal(np.array(picks)[:, None], range(right))
        if taken.sum(0).max() <= 1 and not ("constraints" in output and taken[0, 0] and taken[1, 1]):
            parts = taken * scores if kind == "costs" else np.abs(taken - scores)
            totals[picks] = exact_sum(parts.ravel()) + Fraction(fee) * int(left + right - 2 * taken.sum())
    loss = {} if kind == "costs" else {"loss": {"kind": "hamming"}}
    for engine in ENGINES:
        results = decoder(kind, output, engine, **loss).top([scores], 5)
        assert [totals[tuple(each.indices[0].tolist())] for each in results] == sorted(totals.values())[:5]
