"""Limits by group, parity, and fitted policies."""

from functools import partial
from itertools import permutations

import numpy as np
from harness import Race, decoder, decoding, names, rng
from scipy import optimize, sparse

import decispec

REGIONS = names(4)
CAP = {"kind": "capacity", "action": "refer", "max_share": 0.05}
TWO_CAPS = [CAP, {"kind": "capacity", "action": "decline", "max_share": 0.2}]
PARITY = {"kind": "parity", "action": "approve", "by": "region", "max_difference": 0.02}
BUDGET = {"kind": "budget", "spend": {"approve": "amount * p(bad)"}, "max": "50 * rows"}


def lender(limits, rows=1):
    return decoder(
        {"kind": "probabilities", "positive": "bad"},
        {"kind": "choice", "labels": ["good", "bad"], "actions": ["approve", "refer", "decline"]},
        {"kind": "matrix", "rows": "actions", "values": [[0, "0.6 * amount"], [70, 70], ["0.2 * amount", 0]]},
        inputs={"amount": {"min": 0}, "region": {"values": REGIONS}, "branch": {"kind": "text"}},
        params={"rows": rows},
        batch=limits,
    )


def loans(rows, random):
    region = random.integers(len(REGIONS), size=rows)
    inputs = {
        "amount": random.lognormal(7, 0.6, rows).round(2),
        "region": np.array(REGIONS)[region],
        "branch": random.integers(1000, size=rows),
    }
    return random.beta(1 + region / 4, 4), inputs


def by_branch(rows, caps=(CAP,)):
    p, inputs = loans(rows, rng())
    lenders = (lender([cap | {"per": per} for cap in caps]) for per in (["branch"], []))
    return tuple(decoding(each, p, inputs=inputs) for each in lenders)


def parity(rows):
    (p, inputs), ours = loans(rows, rng()), lender([PARITY, CAP])
    result, risks = ours.decode(p, inputs=inputs), lender([]).risks(p, inputs=inputs)
    assert set(result.status) == {"optimal"}
    shares = [np.outer((own := inputs["region"] == region) / own.sum(), [rows, 0, 0]).ravel() for region in REGIONS]

    def milp():
        limits = [
            optimize.LinearConstraint(sparse.kron(sparse.eye(rows), np.ones((1, 3))), 1, 1),
            optimize.LinearConstraint(sparse.csr_array([a - b for a, b in permutations(shares, 2)]), ub=0.02 * rows),
            optimize.LinearConstraint(sparse.kron(np.ones((1, rows)), [[0, 1, 0]]), ub=rows // 20),
        ]
        options = {"time_limit": 120}  # it may not finish, and then the ratio is a lower bound
        found = optimize.milp(risks.ravel(), integrality=1, bounds=(0, 1), constraints=limits, options=options)
        assert found.fun is None or result.expected_loss.sum() <= found.fun * (1 + 1e-9)

    return decoding(ours, p, inputs=inputs), milp


def priced(limits, rows):
    past, inputs = loans(rows, np.random.default_rng(1))
    return decispec.Decoder(decispec.fit(lender(limits, rows).spec, past, inputs=inputs), jobs=1).warm_up()


def under_policy(limits):
    def make(rows):
        p, inputs = loans(rows, rng())
        return decoding(priced(limits, 20_000), p, inputs=inputs), decoding(lender([]), p, inputs=inputs)

    return make


RACES = [
    Race("a cap in each of 1,000 groups", "one pooled cap", 1_000_000, by_branch),
    Race("two caps in each of 1,000 groups", "two pooled caps", 1_000_000, partial(by_branch, caps=TWO_CAPS)),
    Race("parity among 4 groups, and a cap", "scipy `milp`", 100_000, parity),
    Race("a policy for a cap", "no policy", 1_000_000, under_policy([CAP])),
    Race("a policy for parity, a cap and a budget", "no policy", 1_000_000, under_policy([PARITY, CAP, BUDGET])),
]


def _at_the_same_use(limit, picks, p, inputs):
    approved = picks == 0
    if limit is CAP:
        return {"kind": "capacity", "action": "refer", "max": int((picks == 1).sum())}
    if limit is BUDGET:
        return limit | {"max": float((inputs["amount"] * p)[approved].sum())}
    return limit | {"max_difference": np.ptp([approved[inputs["region"] == each].mean() for each in REGIONS]) + 1e-12}


def policy_costs(rows=20_000):
    """The exact plan is given just what the policy used."""
    print("| Policy for | Expected loss over the exact plan's |\n| --- | ---: |")
    p, inputs = loans(rows, rng())
    for limits in ([CAP], [PARITY, CAP], [PARITY, CAP, BUDGET]):
        ours = priced(limits, rows).decode(p, inputs=inputs)
        exact = lender([_at_the_same_use(each, ours.indices, p, inputs) for each in limits]).decode(p, inputs=inputs)
        excess = ours.expected_loss.sum() / exact.bound.sum() - 1
        print(f"| {', '.join(each['kind'] for each in limits)} | {excess:.4%} |", flush=True)


if __name__ == "__main__":
    policy_costs()
