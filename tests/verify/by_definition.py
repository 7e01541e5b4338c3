"""Specs for the validator's tests, and decisions worked out by enumeration, with nothing from the solver."""

import math
from itertools import combinations, product

import numpy as np

import decispec
from decispec.spec.definitions import loss_of, violations

TRIAGE = [[0, 1, 2], [1, 0, 0.2], [1, 1, 0]]
EDGES = [["r", "x"], ["r", "m"], ["m", "y"], ["m", "n"], ["n", "z"], ["n", "w"]]
LEAVES = ["x", "y", "z", "w"]


def make(scores, output, loss=None, **others):
    """A kind alone stands for its section."""
    sections = {"scores": scores, "output": output, "loss": loss, **others}
    return {"decispec": 1} | {
        key: {"kind": value} if isinstance(value, str) and key != "ties" else value
        for key, value in sections.items()
        if value is not None
    }


def choice(labels="ABC", **keys):
    return {"kind": "choice", "labels": list(labels), **keys}


def subset(*constraints, labels="abc"):
    return {"kind": "subset", "labels": list(labels), "constraints": list(constraints)}


def sequence(*constraints, labels="abc", **keys):
    return {"kind": "sequence", "labels": list(labels), "constraints": list(constraints), **keys}


def hierarchy(predict, **keys):
    return {"kind": "hierarchy", "edges": EDGES, "labels": LEAVES, "predict": predict, **keys}


def matrix(values):
    return {"kind": "matrix", "rows": "actions", "values": values.tolist() if hasattr(values, "tolist") else values}


def codes(report):
    return sorted(finding.code for finding in report.findings)


def found(report, code):
    matches = [finding for finding in report.findings if finding.code == code]
    assert matches, str(report)
    return matches[0]


def is_proved(report, about=""):
    return any(note.startswith(f"Proved: {about}") for note in report.notes)


def softmax(x):
    e = np.exp(x - np.max(x, -1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-np.asarray(x, float)))


def model_belief(spec, scores):
    """The model's probabilities, before any prior. Utilities come back as they are, and costs negated."""
    kind, x, fitted = spec.scores.kind, np.array(scores, float), spec.scores.calibration
    if spec.form == "tree":  # as (word, head, label), with no word its own head
        x = x.reshape(len(x), len(x), -1)[1:]
        nothing = {"probabilities": 0, "costs": np.inf}.get(kind, -np.inf)
        x[np.arange(len(x)), np.arange(1, len(x) + 1)] = nothing
        x = x.reshape(len(x), -1)
    if kind in ("utilities", "costs"):
        return -x if kind == "costs" else x
    if kind == "samples":
        return x.mean(0)
    is_alone = spec.scores.positive is not None or spec.form in ("subset", "matching")
    with np.errstate(divide="ignore"):
        if kind in ("probabilities", "marginals") and fitted:
            x = np.log(x) - np.log(1 - x) if is_alone else np.log(x)
    if fitted and fitted.kind == "isotonic":
        p = np.interp(x, *np.transpose(fitted.knots))
    elif fitted and fitted.kind == "platt":
        p = sigmoid(fitted.slope * x + fitted.intercept)
    elif fitted or kind not in ("probabilities", "marginals"):
        p = (sigmoid if is_alone else softmax)(x / (fitted.temperature if fitted else 1))
    else:
        p = x
    if spec.scores.positive:
        return np.array([p if label == spec.scores.positive else 1 - p for label in spec.output.labels])
    return p if is_alone else p / p.sum(-1, keepdims=True)


def corrected(spec, p):
    if not (prior := spec.scores.prior):
        return p
    trained, deployed = (np.array([shares[y] for y in spec.output.labels]) for _, shares in prior)
    if spec.form == "subset":
        present, absent = p * deployed / trained, (1 - p) * (1 - deployed) / (1 - trained)
        return present / (present + absent)
    return p * deployed / trained / (p * deployed / trained).sum(-1, keepdims=True)


def options(spec, size):
    """What each position, word or left item may get. `size` is a length, or a matching's number of columns."""
    labels = spec.output.labels
    if spec.form == "tree":
        return [[head, label] if labels else head for head in range(size + 1) for label in labels or [None]]
    return [*(spec.output.names or range(size)), None] if spec.form == "matching" else list(labels)


def all_outputs(spec, length=1, width=0):
    """Feasible or not."""
    if spec.is_single:
        return list(spec.actions)
    if spec.form in ("subset", "node_set"):
        names = spec.countable
        return [list(some) for size in range(len(names) + 1) for some in combinations(names, size)]
    return [list(each) for each in product(options(spec, width or length), repeat=length)]


def sizes(spec, scores):
    """The length of one row's outputs, and a matching's number of columns."""
    shape = np.shape(scores)
    return (shape[0] if shape else 1) - (spec.form == "tree"), shape[1] if spec.form == "matching" else 0


def truths(spec, scores):
    """Every possible truth, with its probability."""
    labels, (length, width) = spec.output.labels, sizes(spec, scores)
    if spec.scores.kind == "samples":
        return [([y for y, bit in zip(labels, draw, strict=True) if bit], 1 / len(scores)) for draw in scores]
    if spec.scores.kind == "potentials":
        paths, steps = list(product(range(len(labels)), repeat=length)), np.array(spec.scores.transitions)
        totals = [np.array(scores)[range(length), y].sum() + steps[y[:-1], y[1:]].sum() for y in paths]
        return list(zip(all_outputs(spec, length), softmax(np.array(totals)), strict=True))
    p = corrected(spec, model_belief(spec, scores))
    if spec.output.kind in ("choice", "hierarchy"):
        return list(zip(labels, p, strict=True))
    if spec.form == "subset":
        return [(y, np.where(np.isin(labels, y), p, 1 - p).prod()) for y in all_outputs(spec)]
    chances = (math.prod(each) for each in product(*p))
    return [(y, chance) for y, chance in zip(all_outputs(spec, length, width), chances, strict=True) if chance]


def risk_function(spec, scores, inputs=None):
    """What a decision is expected to cost on these scores."""
    length, width = sizes(spec, scores)
    if spec.loss is not None and spec.form != "matching":
        possible = truths(spec, scores)
        return lambda decision: sum(chance * loss_of(spec, decision, y, inputs) for y, chance in possible)
    p = model_belief(spec, scores)

    def of_parts(decision):
        taken = np.zeros(p.shape, bool)
        if spec.is_single or spec.form in ("subset", "node_set"):
            taken = np.isin(spec.columns, decision)
        else:
            for slot, pick in enumerate(decision):
                if pick is not None:
                    taken[slot, options(spec, width or length).index(pick)] = True
        left_out = spec.output.unmatched * (length + width - 2 * taken.sum()) if width else 0
        if spec.loss is None:
            return left_out - p[taken].sum()
        right = np.where(taken, p, 1 - p)
        return 1 - right.prod() if spec.loss.kind == "zero_one" else (1 - right).sum() + left_out

    return of_parts


def regret_of(spec, scores, decision, inputs=None):
    risk, (length, width) = risk_function(spec, scores, inputs), sizes(spec, scores)
    feasible = [each for each in all_outputs(spec, length, width) if not violations(spec, each, width)]
    return risk(decision) - min(map(risk, feasible))


def deployed_decision(spec, scores, coding=None):
    rule, labels, p = spec.deployed, spec.output.labels, model_belief(spec, scores)
    is_valued = spec.loss is None
    if spec.output.kind == "hierarchy":
        node = spec.columns[p.argmax()] if is_valued else _heuristic(spec, dict(zip(labels, p, strict=True)))
        return node if spec.is_single else [name for name in spec.countable if name in _lineage(spec, node)]
    if spec.form == "subset":
        return [y for y, x in zip(labels, p, strict=True) if (x > 0 if is_valued else x >= getattr(rule, "at", 0.5))]
    if spec.form != "choice":
        length, width = sizes(spec, scores)
        picks = [options(spec, width or length)[row.argmax()] for row in p]
        if spec.form == "matching" and spec.output.cover in ("none", "columns"):
            least = -2 * spec.output.unmatched if is_valued else 0.5
            return [pick if row.max() >= least else None for pick, row in zip(picks, p, strict=True)]
        return picks
    if is_valued:
        return spec.actions[p.argmax()]
    label = labels[p.argmax()]
    if rule.kind == "nearest_code":
        coding = coding or rule.codes
        mean = sum(coding[y] * x for y, x in zip(labels, p, strict=True))
        label = min(labels, key=lambda y: abs(coding[y] - mean))
    elif rule.kind == "threshold":
        chance, label = dict(zip(labels, p, strict=True)), rule.label or spec.scores.positive
        if chance.pop(label) < rule.at:
            label = max(chance, key=chance.get)
    return rule.actions.get(label, label)


def _lineage(spec, node):
    parent = {child: above for above, child in spec.output.edges}
    return [node, *_lineage(spec, parent[node])] if node in parent else [node]


def _heuristic(spec, p):
    rule, nodes, leaves = spec.deployed, spec.countable, list(p)
    up = {n: _lineage(spec, n) for n in nodes}
    mass = {n: sum(p[y] for y in leaves if n in up[y]) for n in nodes}
    info = {n: math.log(len(leaves) / sum(n in up[y] for y in leaves)) for n in nodes}
    match rule.kind:
        case "argmax":
            return max(leaves, key=p.get)
        case "hie":
            return max(leaves, key=lambda y: p[y] * mass[up[y][1]])
        case "crm":
            return min(leaves, key=lambda n: sum(p[y] * len(set(up[n]) ^ set(up[y])) for y in leaves))
        case "threshold":
            return max((n for n in nodes if mass[n] >= rule.at), key=lambda n: (info[n], mass[n], len(up[n])))
        case "expected_information":
            return max(nodes, key=lambda n: (mass[n] * (info[n] + rule.lambda_), len(up[n])))
        case "information_threshold":
            return max((n for n in nodes if info[n] >= rule.at), key=lambda n: (mass[n], len(up[n])))
        case "plurality":
            rivals = {n: [mass[m] for m in nodes if m not in up[n] and n not in up[m]] for n in nodes}
            return max((n for n in nodes if mass[n] > max(rivals[n], default=-1)), key=lambda n: len(up[n]))
    node = up[leaves[0]][-1]
    while node not in leaves:
        node = max((child for above, child in spec.output.edges if above == node), key=mass.get)
    return node


def random_scores(spec, rng, length=2):
    """One valid row of the declared kind."""
    kind, labels = spec.scores.kind, len(spec.output.labels)
    shape = (len(spec.columns),) if spec.scores.positive is None else ()
    if spec.form == "sequence":
        shape = (length, labels)
    elif spec.form == "tree":
        shape = (length + 1, length + 1, labels)[: 3 if labels else 2]
    elif spec.form == "matching":
        shape = (len(spec.output.rows or "ab"), len(spec.output.columns or "ab"))
    x = rng.normal(0, 1.5, shape)
    if kind == "samples":
        return (rng.random((9, labels)) < sigmoid(x)).astype(int).tolist()
    if kind == "marginals" or (kind == "probabilities" and not shape):
        return sigmoid(x).tolist()
    if kind in ("probabilities", "log_probabilities"):
        rows = x.reshape(len(x), -1) if spec.form == "tree" else x
        if spec.form == "tree":
            x[np.arange(1, length + 1), np.arange(1, length + 1)] = -40
        x = softmax(rows).reshape(shape)
        return (x if kind == "probabilities" else np.log(x)).tolist()
    return x.tolist()


def checked(data):
    return decispec.load(data), decispec.check(data)
