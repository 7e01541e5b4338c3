"""Limits by group, in any mix, against enumeration and against scipy's MILP."""

import os
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from limits_by_definition import KINDS, document, draw_limit, keeps_to, parts, risks_of
from scipy import optimize, sparse
from work_limits import AN_HOUR

import decispec
from decispec.solver.batch.ceilings import rounded_up
from decispec.spec.sections.batch import BATCH_LIMITS

SEEDS = int(os.environ.get("SEEDS", 120))
PLANS = np.array(list(product(range(3), repeat=7)))


@pytest.mark.parametrize(("engine", "core"), [("auto", 64), ("auto", 1), ("cpsat", 2)])
def test_any_mix_against_enumeration(engine, core, monkeypatch):
    monkeypatch.setattr("decispec.solver.batch.doubtful.FIRST_CORE", core)  # so that prices settle rows here too
    seen = set()
    for seed in range(SEEDS):
        rng = np.random.default_rng([seed, core])
        p, inputs = parts(rng, 7, is_coarse=seed % 2)
        limits = [draw_limit(rng) for _ in range(rng.integers(1, 4))]
        totals = risks_of(p, inputs)[np.arange(7), PLANS].sum(1)
        totals[~np.all([keeps_to(limit, PLANS, p, inputs) for limit in limits], 0)] = np.inf
        result = decispec.Decoder(document(limits), engine).decode(p, inputs=inputs, on_error="mark")
        seen |= {*result.status, *(limit["kind"] for limit in limits)}
        if totals.min() == np.inf:
            assert "infeasible" in result.status, seed
            assert all("cannot have" in cause for cause in result.errors.values())
        else:
            assert set(result.status) == {"optimal"}, seed
            assert totals[(result.indices == PLANS).all(1)][0] == pytest.approx(totals.min(), abs=1e-11), seed
    assert seen == {"optimal", "infeasible", *BATCH_LIMITS.kinds} == {"optimal", "infeasible", *KINDS}


@pytest.mark.parametrize("seed", range(4))
def test_parity_and_caps_on_many_rows_against_a_milp(seed):
    rng, rows = np.random.default_rng(seed), 400
    p, inputs = parts(rng, rows, is_coarse=seed == 3)
    limits = [
        {"kind": "parity", "action": "ship", "by": "line", "max_difference": 0.03},
        {"kind": "capacity", "action": "inspect", "per": ["shift"], "max": 30},
    ]
    risks = risks_of(p, inputs)
    shares = [np.outer((own := inputs["line"] == line) / own.sum(), [1, 0, 0]).ravel() for line in "xyz"]
    counts = [np.outer(inputs["shift"] == shift, [0, 1, 0]).ravel() for shift in ("early", "late")]
    constraints = [
        optimize.LinearConstraint(sparse.kron(sparse.eye(rows), np.ones((1, 3))), 1, 1),
        optimize.LinearConstraint([(a - b) * 1e4 for a, b in product(shares, shares)], ub=300),
        optimize.LinearConstraint(counts, ub=30),
    ]
    is_open = np.isfinite(risks).ravel()
    best = optimize.milp(
        np.where(is_open, risks.ravel(), 0),
        integrality=1,
        bounds=optimize.Bounds(0, is_open * 1.0),
        constraints=constraints,
        options={"mip_rel_gap": 0},
    )
    result = decispec.Decoder(document(limits)).decode(p, inputs=inputs, time_limit=AN_HOUR)
    assert set(result.status) == {"optimal"}
    assert all(keeps_to(limit, result.indices[None], p, inputs)[0] for limit in limits)
    assert result.expected_loss.sum() == pytest.approx(best.fun, abs=1e-6)


@pytest.mark.parametrize("searches", [2, 12])
def test_parity_by_cases_against_one_search(searches, monkeypatch):
    monkeypatch.setattr("decispec.solver.batch.bands._MOST_SEARCHES", searches)
    for seed in range(10):
        rng = np.random.default_rng([seed, searches])
        p, inputs = parts(rng, 90, is_coarse=seed % 2)
        sizes = [{"max_difference": 0.04}, {"min_ratio": 0.9}, {"max_difference": 0.1, "min_ratio": 0.8}][seed % 3]
        limits = [{"kind": "parity", "action": "ship", "by": "line", **sizes}]
        limits.append({"kind": "capacity", "action": "inspect", "per": ["shift"], "max": int(rng.integers(15))})
        decoder = decispec.Decoder(document(limits))
        by_cases = decoder.decode(p, inputs=inputs, time_limit=AN_HOUR)
        with monkeypatch.context() as patch:
            patch.setattr("decispec.solver.batch.bands.compared_counts", lambda ceilings: ())
            at_once = decoder.decode(p, inputs=inputs, time_limit=AN_HOUR)
        assert {*by_cases.status, *at_once.status} == {"optimal"}
        assert by_cases.expected_loss.sum() == pytest.approx(at_once.expected_loss.sum(), abs=1e-9), seed


def test_a_ratio_is_rounded_to_the_next_fraction_that_counts_can_have():
    rng = np.random.default_rng(0)
    for value, most in zip(map(Fraction, rng.random(200) * 3), rng.integers(1, 30, 200).tolist(), strict=True):
        assert rounded_up(value, most) == min(Fraction(-(-value * d // 1), d) for d in range(1, most + 1))


def test_the_order_of_the_rows_does_not_matter():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        p, inputs = parts(rng, 30)
        frame = pd.DataFrame({"id": range(30), "faulty": p, **inputs})
        decoder = decispec.Decoder(document([draw_limit(rng, 3), draw_limit(rng, 3)], table={"id": "id"}))
        one, other = (
            decoder.decode(each, on_error="mark").to_frame() for each in (frame, frame.sample(frac=1, random_state=0))
        )
        pd.testing.assert_frame_equal(one, other.sort_index())


def test_the_last_slot_goes_to_the_first_id_across_groups():
    limits = [
        {"kind": "capacity", "action": "inspect", "max": size, "per": per} for size, per in ((3, []), (2, ["line"]))
    ]
    inputs = {"value": 6, "staff": 1, "shift": "early", "line": list("xxxyyy")}
    result = decispec.Decoder(document(limits)).decode([0.5] * 6, inputs=inputs)
    assert np.flatnonzero(result.indices == 1).tolist() == [0, 1, 3]


def test_an_infeasible_group_is_named_and_the_others_are_decided():
    limits = [
        {"kind": "capacity", "name": "audit", "action": "inspect", "per": ["shift"], "min": 2},
        {"kind": "capacity", "name": "yield", "action": "ship", "per": ["shift"], "min_share": 0.5},
        {"kind": "capacity", "name": "bins", "action": "scrap", "per": ["shift"], "max": 9},
    ]
    decoder = decispec.Decoder(document(limits))
    inputs = {"value": 1, "staff": 1, "line": "x", "shift": ["early"] * 4 + ["late"] * 3}
    cause = r"at least 2 x inspect \(audit, where shift = late\) together with at least 2 x ship \(yield, .* late\)$"
    with pytest.raises(decispec.InfeasibleError, match=f"a group of 3 rows cannot have {cause}"):
        decoder.decode([0.1] * 7, inputs=inputs)
    marked = decoder.decode([0.1] * 7, inputs=inputs, on_error="mark")
    assert marked.status.tolist() == ["optimal"] * 4 + ["infeasible"] * 3


def test_a_limit_from_an_input_is_one_number_in_its_group():
    decoder = decispec.Decoder(
        document([{"kind": "capacity", "action": "inspect", "per": "shift", "max": "0.1 * staff"}])
    )
    inputs = {"value": 6, "line": "x", "shift": list("aabbbb"), "staff": [10, 20, 30, 30, 30, 30]}
    with pytest.raises(decispec.ScoreError, match=r"row 1: .* is both 1 and 2 where shift = a"):
        decoder.decode([0.5] * 6, inputs=inputs)
    marked = decoder.decode([0.5] * 6, inputs=inputs, on_error="mark")
    assert marked.outputs == [None, None, "inspect", "inspect", "inspect", "scrap"]
    assert [(use.group, use.used, use.binds, use.saving) for use in marked.limits] == [({"shift": "b"}, 3, True, 2)]


def test_what_a_point_of_parity_would_save():
    def decided(difference):
        limit = {"kind": "parity", "action": "ship", "by": "line", "max_difference": difference}
        return decispec.Decoder(document([limit])).decode(p, inputs=inputs, time_limit=AN_HOUR)

    p, inputs = parts(np.random.default_rng(0), 300, is_coarse=False)
    tight, eased = decided(0.02), decided(0.03)
    (use,) = tight.limits
    assert use.binds and use.used <= 0.02
    assert use.saving == pytest.approx(tight.expected_loss.sum() - eased.expected_loss.sum())


def test_one_row_under_limits_warns():
    decoder = decispec.Decoder(document([{"kind": "capacity", "action": "inspect", "max_share": 0.5}]))
    with pytest.warns(UserWarning, match="`fit`"):
        assert decoder.decode([0.5], inputs={"value": 6, "staff": 1, "line": "x", "shift": "a"}).outputs == ["scrap"]
