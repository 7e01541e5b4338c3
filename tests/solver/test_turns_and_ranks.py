"""Who gets the last slot, and ranks beyond the last output."""

import subprocess
import sys
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from draws import REGIMES, numbers
from work_limits import AN_HOUR, limit_work

import decispec
from decispec.solver.search.minimise import Search

ACTIONS = ["a", "b", "c", "d"]
LIMITS = [{"kind": "capacity", "action": "b", "max": 2}, {"kind": "budget", "spend": {"b": 1.5}, "max": 3}]


def spec(actions, **keys):
    return {"decispec": 1, "scores": {"kind": "costs"}, "output": {"kind": "choice", "labels": actions}, **keys}


def command(tmp_path, given, frame, *flags):
    (tmp_path / "spec.json").write_text(pd.Series(given).to_json())
    frame.to_csv(tmp_path / "in.csv", index=False)
    words = [sys.executable, "-m", "decispec", "decode", "spec.json", "in.csv", "-o", "out.csv", *flags]
    subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)
    return pd.read_csv(tmp_path / "out.csv")


@pytest.mark.parametrize("seed", range(30))
def test_each_row_in_turn_gets_the_best_that_an_optimal_plan_gives_it(seed):
    rng, ties = np.random.default_rng(seed), ("first", "last")[seed % 2]
    costs, plans = rng.integers(0, 3, (6, 4)), np.array(list(product(range(4), repeat=6)))
    limits, fits = [], np.ones(len(plans), bool)
    for action in rng.permutation(4)[: rng.integers(1, 5)]:
        least, most = int(rng.integers(2)), int(rng.integers(2, 4) if limits else 1)
        limits.append({"kind": "capacity", "action": ACTIONS[action], "min": least, "max": most})
        fits &= np.isin((plans == action).sum(1), range(least, most + 1))

    def merit(plan):
        own = costs[range(6), plan]
        return own.sum(), *zip(own, plan if ties == "first" else -plan, strict=True)

    best = min(plans[fits], key=merit)
    for engine in ("auto", "cpsat"):
        frame = pd.DataFrame(costs, columns=ACTIONS).assign(id=range(6)).iloc[rng.permutation(6)]
        result = decispec.Decoder(spec(ACTIONS, batch=limits, ties=ties), engine).decode(frame)
        assert result.indices.tolist() == best[frame["id"]].tolist()


@pytest.mark.parametrize("seed", range(10))
def test_under_a_budget_no_row_holds_what_an_earlier_one_could_have_for_nothing(seed):
    rng = np.random.default_rng(seed)
    costs, amount = rng.integers(0, 3, (12, 3)) + np.array([1, 0, 1]), rng.integers(1, 3, 12)
    given = spec(ACTIONS[:3], inputs=["amount"], batch=[{"kind": "budget", "spend": {"b": "amount"}, "max": 4}])
    frame = pd.DataFrame(costs, columns=ACTIONS[:3]).assign(id=range(12), amount=amount)
    for engine in ("auto", "cpsat"):
        decoder, order = decispec.Decoder(given, engine), rng.permutation(12)
        picks = decoder.decode(frame).indices
        assert decoder.decode(frame.iloc[order]).indices.tolist() == picks[order].tolist()
        for early, late, action in product(range(12), range(12), range(3)):
            other = picks.copy()
            other[early], other[late] = picks[late], action
            if early < late and costs[early, other[early]] < costs[early, picks[early]] and amount @ (other == 1) <= 4:
                assert costs[range(12), other].sum() > costs[range(12), picks].sum()


@pytest.mark.parametrize("engine", ["auto", "cpsat"])
@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize(
    ("ids", "served"),
    [
        (None, [0, 1]),
        ([10, 9, 100, 2], [1, 3]),
        (["10", "9", "100", "2"], [1, 3]),
        (["z", None, "y", "x"], [2, 3]),
        ([7, 1, 1, 1], [1, 2]),
        (pd.to_datetime(["2024-03-01", "2024-01-01", "2024-04-01", "2024-02-01"]), [1, 3]),
    ],
)
def test_the_order_of_ids(engine, limit, ids, served):
    frame = pd.DataFrame({"a": [1] * 4, "b": 0} | ({} if ids is None else {"id": ids}))
    result = decispec.Decoder(spec(["a", "b"], batch=[limit]), engine).decode(frame)
    assert np.flatnonzero(result.indices).tolist() == served


def test_many_equal_rows_under_a_budget(monkeypatch):
    limit_work(monkeypatch, 1.0)
    given = spec(["a", "b"], batch=[{"kind": "budget", "spend": {"b": 2}, "max": 2001}])
    result = decispec.Decoder(given).decode(np.tile([1.0, 0], (3000, 1)), time_limit=AN_HOUR)
    assert (set(result.status), result.indices.tolist()) == ({"optimal"}, [1] * 1000 + [0] * 2000)


def test_files_and_dask_serve_the_same_rows(tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    from decispec.dask import decode

    given, frame = spec(["a", "b"], batch=LIMITS[:1]), pd.DataFrame({"id": [10, 9, 100, 2], "a": 1, "b": 0})
    for table in (command(tmp_path, given, frame), decode(given, dd.from_pandas(frame, 2)).compute()):
        assert table["decision"].tolist() == ["a", "b", "a", "b"]


@pytest.mark.parametrize("k", [9, 10**6, 10**9])
def test_ranks_beyond_the_last_output_take_no_work(k, monkeypatch):
    minimise, calls = Search.minimise, []
    monkeypatch.setattr(Search, "minimise", lambda *given: calls.append(1) or minimise(*given))
    decoder = decispec.Decoder(spec([]) | {"output": {"kind": "sequence", "labels": ["a", "b"]}})
    results = decoder.top([[[0, 1]], [[0, 1], [0, 2]], [[np.nan, 0]]], k, on_error="mark")
    assert len(results) == k
    assert len(calls) < 10
    assert [each.outputs[1] for each in results[:5]] == [["a", "a"], ["b", "a"], ["a", "b"], ["b", "b"], None]
    assert [each.status[0] for each in results[:4]] == ["optimal", "optimal", "infeasible", "infeasible"]
    assert list(results[-1].status) == ["infeasible", "infeasible", "invalid"]
    assert decispec.Decoder(spec(["a", "b"])).top([[1, 0]], k)[k - 1].outputs == [None]


def test_the_command_writes_every_rank(tmp_path):
    k = 140_000  # more lines than go in one table
    table = command(tmp_path, spec(["a", "b"]), pd.DataFrame({"a": [0, 1], "b": [1, 0]}), "--top", str(k))
    assert table["rank"].tolist() == [*range(1, k + 1)] * 2
    assert table["id"].tolist() == [0] * k + [1] * k
    assert table["decision"].dropna().to_dict() == {0: "a", 1: "b", k: "b", k + 1: "a"}


@pytest.mark.parametrize("regime", REGIMES)
@pytest.mark.parametrize("seed", range(12))
def test_one_limited_action_in_groups_against_enumeration(seed, regime):
    rng, ties = np.random.default_rng([seed, REGIMES.index(regime)]), ("first", "last")[seed % 2]
    costs, action = numbers(rng, (8, 5, 3), regime, np.inf), int(rng.integers(3))  # (groups, rows, actions)
    costs[np.isinf(costs).all(2)] = 0
    least, most = rng.integers(0, 4, 8), rng.integers(0, 6, 8)
    limit = {"kind": "capacity", "action": ACTIONS[action], "per": ["desk"]}
    limits = [limit | {"min": "least", "max_share": 0.8}, limit | {"max": "most"}]
    decoder = decispec.Decoder(spec(ACTIONS[:3], batch=limits, ties=ties, inputs=["desk", "least", "most"]))
    inputs = {"desk": np.tile(range(8), 5), "least": np.tile(least, 5), "most": np.tile(most, 5)}
    result = decoder.decode(costs.swapaxes(0, 1).reshape(-1, 3), inputs=inputs, on_error="mark")

    def merit(group, plan):
        own = costs[group, range(5), plan]
        return sum(map(Fraction, own)), *zip(own, plan if ties == "first" else -plan, strict=True)

    plans = np.array(list(product(range(3), repeat=5)))
    for group in range(8):
        fits = np.isin((plans == action).sum(1), range(least[group], min(most[group], 4) + 1))
        fits &= np.isfinite(costs[group, range(5), plans]).all(1)
        assert set(result.status[group::8]) == {"optimal" if fits.any() else "infeasible"}
        if fits.any():
            assert result.indices[group::8].tolist() == min(plans[fits], key=partial(merit, group)).tolist()


@pytest.mark.parametrize(("bound", "other", "taken"), [({"max": 1}, 1e30, [0, 1, 0]), ({"min": 2}, -1e30, [1, 1, 0])])
def test_gains_that_round_to_one_number_are_still_ranked(bound, other, taken):
    costs = [[other, 2], [other, 1], [other, 3]]
    decoder = decispec.Decoder(spec(ACTIONS[:2], batch=[{"kind": "capacity", "action": "b", **bound}]))
    assert decoder.decode(costs).indices.tolist() == taken


@pytest.mark.parametrize("costs", [[[0, 5e-324], [0, 1e-323]], [[-1.7e308, 1.6e308], [-1.7e308, 1.7e308]]])
def test_the_least_and_the_greatest_gains_are_ranked(costs):
    decoder = decispec.Decoder(spec(ACTIONS[:2], batch=[{"kind": "capacity", "action": "a", "max": 1}]))
    assert decoder.decode(costs).outputs == ["b", "a"]
