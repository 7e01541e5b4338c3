"""Random numbers, constraints and hierarchies, from which cases are put together."""

import numpy as np

REGIMES = ["smooth", "ties", "near ties", "zeros", "huge"]


def pick(rng, *options):
    return options[rng.integers(len(options))]


def numbers(rng, shape, regime, forbid=-np.inf):
    if regime == "smooth":
        return rng.normal(size=shape) * 2
    values = rng.integers(-1, 2, shape).astype(float)
    if regime == "near ties":
        values += rng.integers(0, 9, shape) * 1e-9
    elif regime == "zeros":
        values[rng.random(shape) < 0.25] = forbid
    elif regime == "huge":
        values = np.where(rng.random(shape) < 0.3, values * pick(rng, 1e9, 1e18, 1e30), rng.normal(size=shape))
    return values


def logits(rng, shape, regime):
    values = numbers(rng, shape, regime)
    values[..., 0] = np.where(np.isinf(values[..., 0]), 0, values[..., 0])
    return values


def softmax(values):
    weights = np.exp(values - values.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def side_constraints(rng, labels):
    def some(least=1):
        return [str(label) for label in rng.permutation(labels)[: rng.integers(min(least, len(labels)), 4)]]

    makers = [
        lambda: {"kind": "count", "min": int(rng.integers(2)), "max": int(rng.integers(1, 4))},
        lambda: {"kind": "count", "of": some(), pick(rng, "min", "max"): int(rng.integers(1, 3))},
        lambda: {"kind": "count", "of": some(), "per": "label", "max": 1},
        lambda: {"kind": "implies", "if": some()[0], "then": some()},
        lambda: {"kind": "excludes", "of": some(2)},
        lambda: {"kind": "any_of", "present": some(), "absent": some(0)},
        lambda: {
            "kind": "linear",
            "terms": {label: pick(rng, 0.1, 0.2, -0.1, -0.3, 1 / 3, 1e-15, 0) for label in some(2)},
            pick(rng, "min", "max"): pick(rng, 0.3, 0.1, 0, -0.1),
        },
    ]
    return [pick(rng, *makers)() for _ in range(rng.integers(4))]


def uneven_tree(rng, size):
    """Edges in any order, with chains and leaves at many depths."""
    edges = [
        [f"n{rng.integers(max(0, child - pick(rng, 1, 3, size)), child)}", f"n{child}"] for child in range(1, size)
    ]
    leaves = sorted({child for _, child in edges} - {parent for parent, _ in edges})
    return [edges[i] for i in rng.permutation(len(edges))], [str(leaf) for leaf in rng.permutation(leaves)]


def uneven_graph(rng, size):
    """Likewise, but a node may have two parents. The root is n0."""
    edges = [[f"n{parent}", f"n{child}"] for child in range(1, size) for parent in np.unique(rng.integers(0, child, 2))]
    leaves = sorted({child for _, child in edges} - {parent for parent, _ in edges})
    return [edges[i] for i in rng.permutation(len(edges))], [str(leaf) for leaf in rng.permutation(leaves)]
