"""Random small problems for every output space, and their answers by enumeration from the plain definitions.

To put a new space under contract, add its generator to GENERATORS.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

import decispec
from decispec.spec.definitions import loss_of, violations

REGIMES = ["smooth", "ties", "near ties", "zeros", "huge"]
TAGS = {
    "iob1": ["O", "B-X", "I-X", "I-Y"],
    "iob2": ["B-X", "O", "I-X"],
    "bioes": ["O", "B-X", "E-X", "S-X"],
    "bilou": ["U-X", "B-X", "I-X", "L-X"],
}


@dataclass
class Case:
    """`ranked[row]` lists every feasible output with what is minimised, best first."""

    spec: dict
    scores: list
    ranked: list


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


def marginals(rng, shape, regime):
    if regime in ("zeros", "huge"):
        return rng.choice([0, 1, 0.5, 0.3, 1e-20, 1 - 1e-12], shape)
    return 1 / (1 + np.exp(-numbers(rng, shape, regime)))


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


def matrix(rng, actions, labels):
    return {"kind": "matrix", "rows": "actions", "values": rng.integers(0, 6, (actions, labels)).tolist()}


def assemble(scores, output, loss, rows, outputs, truths=None, parts=None):
    """With a loss, `truths(row)` gives each true output's probability. Without, `parts` gives an output's values."""
    document = {"decispec": 1, "scores": scores, "output": output, **({"loss": loss} if loss else {})}
    spec, ranked = decispec.load(document), []
    for row in rows:
        width = row.shape[-1]
        feasible = [each for each in outputs(row) if not violations(spec, each, width)]
        if loss:
            world = [(truth, p) for truth, p in truths(row) if p]
            totals = [sum(p * loss_of(spec, each, truth, width=width) for truth, p in world) for each in feasible]
        else:
            sign = -1 if scores["kind"] == "utilities" else 1
            totals = [sign * math.fsum(parts(row, each)) for each in feasible]
        ranked.append(
            sorted((pair for pair in zip(totals, feasible, strict=True) if pair[0] < np.inf), key=lambda p: p[0])
        )
    return Case(document, rows, ranked)


def valued(rng, shapes, regime):
    kind = pick(rng, "utilities", "costs")
    return {"kind": kind}, [numbers(rng, shape, regime, np.inf if kind == "costs" else -np.inf) for shape in shapes]


def sets_of(names):
    return [
        [name for name, is_in in zip(names, bits, strict=True) if is_in] for bits in product((0, 1), repeat=len(names))
    ]


def choice(rng, regime):
    labels = list("abcde"[: rng.integers(1, 6)])
    actions = [*labels, "refer"]
    output = {"kind": "choice", "labels": labels, "actions": actions}
    if rng.random() < 0.3:
        scores, rows = valued(rng, [len(actions)] * 4, regime)
        return assemble(scores, output, None, rows, lambda _: actions, parts=lambda row, a: [row[actions.index(a)]])
    rows = list(logits(rng, (4, len(labels)), regime))
    loss = matrix(rng, len(actions), len(labels))
    return assemble(
        {"kind": "logits"}, output, loss, rows, lambda _: actions, lambda row: zip(labels, softmax(row), strict=True)
    )


def subset(rng, regime):
    labels = list("abcde"[: rng.integers(1, 6)])
    output, every = {"kind": "subset", "labels": labels, "constraints": side_constraints(rng, labels)}, sets_of(labels)
    loss = pick(
        rng,
        None,
        {"kind": "zero_one"},
        {"kind": "hamming", "false_positive": 2, "false_negative": {y: int(rng.integers(5)) for y in labels}},
        {"kind": "f_beta", "beta": pick(rng, 0.5, 1, 2), "empty": pick(rng, 0, 1)},
        {"kind": "f_beta", "empty": 1},
    )
    if loss is None:
        scores, rows = valued(rng, [len(labels)] * 4, regime)
        return assemble(scores, output, None, rows, lambda _: every, parts=lambda row, s: row[np.isin(labels, s)])
    if rng.random() < 0.4:
        rows = [1.0 * (rng.random((draws, len(labels))) < rng.random(len(labels))) for draws in (1, 5, 5, 8)]

        def drawn(row):
            return [([y for y, bit in zip(labels, draw, strict=True) if bit], 1 / len(row)) for draw in row]

        return assemble({"kind": "samples"}, output, loss, rows, lambda _: every, drawn)

    def independent(row):
        return [(s, np.where(np.isin(labels, s), row, 1 - row).prod()) for s in every]

    rows = list(marginals(rng, (4, len(labels)), regime))
    return assemble({"kind": "marginals", "assume": "independent"}, output, loss, rows, lambda _: every, independent)


def sequence(rng, regime):
    scheme = pick(rng, None, None, *TAGS)
    labels = TAGS.get(scheme, ["a", "b c", "d"])
    rules = side_constraints(rng, labels)
    if scheme is None:
        rules += pick(
            rng,
            [],
            [{"kind": "pattern", "regex": pick(rng, 'a* ("b c" d? | d)+ .?', "(a | d d)*", ". a .*")}],
            [{"kind": "transitions", "forbid": [["a", "d"], ["d", "d"]], "start": ["a", "b c"]}],
            [{"kind": "transitions", "allow": [["a", "d"], ["d", "a"], ["d", "b c"]], "end": ["b c", "d"]}],
        )
    output = {"kind": "sequence", "labels": labels, "scheme": scheme, "constraints": rules}
    shapes = [(n, len(labels)) for n in (1, 3, 2, 3)]

    def every(row):
        return [list(each) for each in product(labels, repeat=len(row))]

    def along(row, tags):
        return [row[t, labels.index(tag)] for t, tag in enumerate(tags)]

    loss = pick(rng, None, {"kind": "zero_one"}, {"kind": "hamming"}, matrix(rng, len(labels), len(labels)))
    if loss is None:
        scores, rows = valued(rng, shapes, regime)
        return assemble(scores, output, None, rows, every, parts=along)
    if rng.random() < 0.5:
        rows = [logits(rng, shape, regime) for shape in shapes]
        scores = {"kind": "logits", "assume": "independent"}
        return assemble(
            scores, output, loss, rows, every, lambda row: [(s, math.prod(along(softmax(row), s))) for s in every(row)]
        )

    def potentials(shape):
        return logits(rng, shape, "smooth") * 500 if regime == "huge" else logits(rng, shape, regime)

    steps, start, end = potentials((len(labels),) * 2), potentials(len(labels)), potentials(len(labels))

    def chain(row):
        paths = [[labels.index(tag) for tag in tags] for tags in every(row)]
        sums = [row[range(len(y)), y].sum() + steps[y[:-1], y[1:]].sum() + start[y[0]] + end[y[-1]] for y in paths]
        return zip(every(row), softmax(np.array(sums)), strict=True)

    scores = {"kind": "potentials", "transitions": steps, "start": start, "end": end}
    return assemble(scores, output, loss, [potentials(shape) for shape in shapes], every, chain)


def matching(rng, regime):
    left, right = list("abc"[: rng.integers(1, 4)]), list("xyz"[: rng.integers(1, 4)])
    pairs = [f"{a}->{x}" for a in left for x in right]
    loss = pick(rng, None, None, {"kind": "hamming"}, {"kind": "zero_one"})
    output = {
        "kind": "matching",
        "cover": pick(rng, "rows", "columns", "both", "none", "none"),
        "rows": left,
        "columns": right,
        "unmatched": 0 if loss == {"kind": "zero_one"} else pick(rng, 0, 0.25, 1),
        "constraints": side_constraints(rng, pairs),
    }
    every = [list(each) for each in product([*right, None], repeat=len(left))]

    def taken(decision):
        return np.array(decision, object)[:, None] == np.array(right, object)

    def left_out(decision):
        return output["unmatched"] * (len(left) + len(right) - 2 * taken(decision).sum())

    if loss is None:
        scores, rows = valued(rng, [(len(left), len(right))] * 4, regime)
        sign = -1 if scores["kind"] == "utilities" else 1
        return assemble(
            scores, output, None, rows, lambda _: every, parts=lambda row, m: [*row[taken(m)], sign * left_out(m)]
        )

    # The true pairs need not be a matching, so their expectation is written out.
    def risk(row, decision):
        if loss["kind"] == "zero_one":
            return 1 - np.where(taken(decision), row, 1 - row).prod()
        return np.where(taken(decision), 1 - row, row).sum() + left_out(decision)

    rows = list(marginals(rng, (4, len(left), len(right)), regime))
    case = assemble({"kind": "costs"}, output, None, rows, lambda _: every, parts=lambda row, m: [risk(row, m)])
    case.spec |= {"scores": {"kind": "marginals", "assume": "independent"}, "loss": loss}
    return case


def tree(rng, regime):
    labels = pick(rng, [], [], ["subj", "obj"])
    rules = side_constraints(rng, labels)[:1] if labels else []
    if rng.random() < 0.5:
        rules.append({"kind": "count", "per": "head", "max": pick(rng, 0, 1, 1), "of": labels[:1] or None})
    output = {"kind": "tree", "roots": pick(rng, "one", "many"), "projective": pick(rng, True, False)}
    output |= {"labels": labels, "constraints": rules}
    loss = pick(rng, None, None, {"kind": "hamming"}, {"kind": "zero_one"})
    lengths = (1, 2, 3) if labels and not loss else (1, 2, 2) if labels else (1, 3, 3) if loss else (1, 3, 4, 5)
    shapes = [(n + 1, n + 1, len(labels)) if labels else (n + 1, n + 1) for n in lengths]

    def every(row):
        heads = [[h for h in range(len(row)) if h != d] for d in range(1, len(row))]
        return [list(t) for t in product(*([[h, y] for h in own for y in labels] if labels else own for own in heads))]

    def arcs(row, decision):
        return [row[(d, arc[0], labels.index(arc[1])) if labels else (d, arc)] for d, arc in enumerate(decision, 1)]

    def world(row):
        masked = np.nan_to_num(row, nan=-np.inf, neginf=-np.inf)
        p = np.zeros(row.shape)
        p[1:] = softmax(masked[1:].reshape(len(row) - 1, -1)).reshape(p[1:].shape)
        return [(each, math.prod(arcs(p, each))) for each in every(row)]

    scores, rows = valued(rng, shapes, regime)
    if loss:
        scores, rows = {"kind": "logits", "assume": "independent"}, [logits(rng, shape, regime) for shape in shapes]
    for row in rows:  # these are never read
        row[0] = row[range(len(row)), range(len(row))] = np.nan
    return assemble(scores, output, loss, rows, every, world, arcs)


def uneven_tree(rng, size):
    """Edges in any order, with chains and leaves at many depths."""
    edges = [
        [f"n{rng.integers(max(0, child - pick(rng, 1, 3, size)), child)}", f"n{child}"] for child in range(1, size)
    ]
    leaves = sorted({child for _, child in edges} - {parent for parent, _ in edges})
    return [edges[i] for i in rng.permutation(len(edges))], [str(leaf) for leaf in rng.permutation(leaves)]


def hierarchy(rng, regime):
    predict = pick(rng, "leaf", "node", "node_set", "node_set")
    edges, leaves = uneven_tree(rng, int(rng.integers(2, 9 if predict == "node_set" else 16)))
    nodes = list(dict.fromkeys([*leaves, *(node for edge in edges for node in edge)]))
    output = {"kind": "hierarchy", "edges": edges, "labels": leaves, "predict": predict}
    hf = {"kind": "hf_beta", "beta": pick(rng, 0.3, 1, 2), "root": pick(rng, "counted", "ignored")}
    losses, every = (
        [hf, hf, hf, {"kind": "hamming"}, {"kind": "zero_one"}, None],
        leaves if predict == "leaf" else nodes,
    )
    if predict == "node_set":
        output["constraints"], every = pick(rng, [], side_constraints(rng, nodes)), sets_of(nodes)
    else:
        losses += [{"kind": kind} for kind in ("tree_distance", "lca_height", "wu_palmer", "zhao")]
        losses += [matrix(rng, len(every), len(leaves))]
    if (loss := pick(rng, *losses)) is None:
        names = leaves if predict == "leaf" else nodes
        scores, rows = valued(rng, [len(names)] * 4, regime)
        return assemble(scores, output, None, rows, lambda _: every, parts=lambda row, s: row[np.isin(names, s)])
    rows = list(softmax(logits(rng, (4, len(leaves)), regime)))
    return assemble(
        {"kind": "probabilities"}, output, loss, rows, lambda _: every, lambda row: zip(leaves, row, strict=True)
    )


GENERATORS = {each.__name__: each for each in (choice, subset, sequence, matching, tree, hierarchy)}
