"""Choices, batch limits, serving and scoring rules."""

from functools import partial

import numpy as np
from harness import Race, decoder, decoding, names, rng
from scipy import optimize, sparse, special
from sklearn.metrics import log_loss

import decispec


def dense(labels, rows, calls=1):
    matrix, p = rng().random((labels, labels)), rng().dirichlet(np.ones(labels), rows)
    loss = {"kind": "matrix", "rows": "actions", "values": matrix}
    ours = decoder({"kind": "probabilities"}, {"kind": "choice", "labels": names(labels)}, loss)
    assert (ours.decode(p[:1000]).indices == (p[:1000] @ matrix.T).argmin(1)).all()
    if calls == 1:
        return decoding(ours, p), lambda: (p @ matrix.T).argmin(1)

    def serve():
        for _ in range(calls):
            _ = ours.decode(p).indices

    def bare():
        for _ in range(calls):
            _ = (p @ matrix.T).argmin(1)

    return serve, bare


def from_logits(labels, has_matrix, rows, spread=3, costs=np.float32):
    """With float32 costs the peer keeps to float32 throughout."""
    matrix = rng().random((labels, labels), costs)
    logits = rng().standard_normal((rows, labels), np.float32) * spread
    loss = {"kind": "matrix", "rows": "actions", "values": matrix.tolist()} if has_matrix else {"kind": "zero_one"}
    ours = decoder({"kind": "logits"}, {"kind": "choice", "labels": names(labels)}, loss)
    if has_matrix:
        return decoding(ours, logits), lambda: (special.softmax(logits, 1) @ matrix.T).argmin(1)
    return decoding(ours, logits), lambda: special.softmax(logits, 1).argmax(1)


flat_logits = partial(from_logits, 1000, True, spread=1)


def by_amount(rows, calls=1):
    p, amount, ours = payments(rows)

    def serve():
        for _ in range(calls):
            _ = ours.decode(p, inputs={"amount": amount}).indices

    def bare():
        for _ in range(calls):
            _ = risks_of(p, amount).argmin(1)

    assert (ours.decode(p, inputs={"amount": amount}).indices == risks_of(p, amount).argmin(1)).all()
    return serve, bare


def risks_of(p, amount):
    return np.column_stack([p * amount, 9 * (1 - p), np.ones(len(p))])


def fraud(rows, limits):
    p, amount, ours = payments(rows, limits)
    return decoding(ours, p, inputs={"amount": amount}), risks_of(p, amount)


def payments(rows, limits=()):
    random = rng()
    p, amount = random.beta(0.5, 4, rows), random.lognormal(3, 1, rows).round(2)
    ours = decoder(
        {"kind": "probabilities", "positive": "fraud"},
        {"kind": "choice", "labels": ["fine", "fraud"], "actions": ["pass", "block", "review"]},
        {"kind": "matrix", "rows": "actions", "values": [[0, "amount"], [9, 0], [1, 1]]},
        inputs=["amount"],
        batch=limits,
    )
    return p, amount, ours


def capacities(rows):
    most = {"block": rows // 50, "review": rows // 20}
    ours, risks = fraud(rows, [{"kind": "capacity", "action": action, "max": n} for action, n in most.items()])

    def milp():
        limits = [
            optimize.LinearConstraint(sparse.kron(sparse.eye(rows), np.ones((1, 3))), 1, 1),
            optimize.LinearConstraint(sparse.kron(np.ones((1, rows)), np.eye(3)[1:]), 0, list(most.values())),
        ]
        best = optimize.milp(risks.ravel(), integrality=1, bounds=(0, 1), constraints=limits).fun
        assert total <= best * (1 + 1e-9)

    total = ours()[1].sum()
    return ours, milp


def scoring(rows):
    p, truth = rng().dirichlet(np.ones(10), rows), rng().integers(10, size=rows)
    return partial(decispec.score, p, truth, "log", 1.0), partial(log_loss, truth, p)


RACES = [
    Race("choice, 10 labels", "numpy `(P @ L.T).argmin(1)`", 1_000_000, partial(dense, 10)),
    Race("choice, 1,000 labels", "numpy `(P @ L.T).argmin(1)`", 10_000, partial(dense, 1000)),
    Race("choice, 3 labels, one row a call", "numpy `(P @ L.T).argmin(1)`", 10_000, partial(dense, 3, 1)),
    Race("float32 logits, 10 labels", "scipy `softmax`, product, argmin", 1_000_000, partial(from_logits, 10, True)),
    Race("float32 logits, `zero_one`", "scipy `softmax`, argmax", 1_000_000, partial(from_logits, 10, False)),
    Race("float32 logits, 1,000 labels", "scipy `softmax`, product, argmin", 10_000, partial(from_logits, 1000, True)),
    Race("flat float32 logits, 1,000 labels", "scipy `softmax`, product, argmin", 10_000, flat_logits),
    Race(
        "flat float32 logits, 1,000 labels, float64 costs",
        "scipy `softmax`, product, argmin",
        10_000,
        partial(flat_logits, costs=float),
    ),
    Race("costs from `amount`", "the formulas in numpy", 1_000_000, by_amount),
    Race("costs from `amount`, one row a call", "the formulas in numpy", 10_000, partial(by_amount, 1)),
    Race("choice under two capacities", "scipy `milp`", 100_000, capacities),
    Race("`score`, 10 classes", "scikit-learn `log_loss`", 1_000_000, scoring),
]
