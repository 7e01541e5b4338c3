"""Random small problems for every output space, and their answers by enumeration from the plain definitions.

To put a new space under contract, add its generator to GENERATORS and what it must draw to features.py.
To add a key, draw it here (or in score_kinds.py, if it changes what scores mean) and name it in features.py.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import score_kinds
from draws import pick, side_constraints, softmax, uneven_graph, uneven_tree

import decispec
from decispec.spec.definitions import loss_of, violations
from decispec.spec.fields import for_each

ROWS = 4
TAGS = {
    "iob1": ["O", "B-X", "I-X", "I-Y"],
    "iob2": ["B-X", "O", "I-X"],
    "bioes": ["O", "B-X", "E-X", "S-X"],
    "bilou": ["U-X", "B-X", "I-X", "L-X"],
    "bmes": ["B-X", "M-X", "E-X", "S-X"],
    "ioe2": ["I-X", "O", "E-X", "E-Y"],
}
FORMULAS = {
    "amount": lambda amount, rate: amount,
    "1 + rate * amount": lambda amount, rate: 1 + rate * amount,
    "min(amount, 3) / 2": lambda amount, rate: min(amount, 3) / 2,
    "max(0, (amount - 2) * rate)": lambda amount, rate: max(0, (amount - 2) * rate),
    "fee * amount": lambda amount, rate: 0.75 * amount,
    "2 - fee": lambda amount, rate: 1.25,
}
PARAMS = {"fee": 0.75}
CONDITIONS = {
    "amount * fee >= 3": lambda amount, rate, site: amount >= 4,
    "1 < amount <= 5 and not site == 'east'": lambda amount, rate, site: 1 < amount <= 5 and site != "east",
    'site in ["it\'s"] or rate not in [0.25, 1]': lambda amount, rate, site: site == "it's" or rate == 0.1,
    "amount > 0 and rate / amount > 0.1": lambda amount, rate, site: amount > 0 and rate / amount > 0.1,
}


@dataclass(frozen=True)
class Case:
    """`totals[row]` pairs each feasible output, in declared order, with what is minimised."""

    spec: dict
    scores: list
    inputs: dict
    totals: list

    @property
    def ranked(self):
        """For each row, its (total, output) pairs, best first."""
        return [sorted(pairs, key=lambda pair: pair[0]) for pairs in self.totals]

    @property
    def is_single(self):
        output = self.spec["output"]
        return output["kind"] == "choice" or output.get("predict") in ("leaf", "node")

    def tied(self, row):
        """The outputs that share the best total, in declared order. Empty if rounding could settle it either way."""
        if not self.totals[row]:
            return []
        best = min(total for total, _ in self.totals[row])
        equal = [output for total, output in self.totals[row] if total - best <= 1e-14 * abs(best)]
        near = [output for total, output in self.totals[row] if total - best <= 1e-11 * max(1, abs(best))]
        return equal if equal == near else []

    def take(self, rows):
        inputs = {name: column[list(rows)] for name, column in self.inputs.items()}
        scores, totals = [self.scores[row] for row in rows], [self.totals[row] for row in rows]
        return replace(self, scores=scores, inputs=inputs, totals=totals)

    def as_list(self):
        """The keywords of `decode`, with an array for each row."""
        return {"scores": self.scores, "inputs": self.inputs}

    def as_array(self):
        """The keywords of `decode`, with one array. It is padded where rows differ in length."""
        kind, shapes = self.spec["output"]["kind"], [row.shape for row in self.scores]
        if kind not in ("sequence", "spans", "tree"):
            is_ragged = len(set(shapes)) > 1  # samples have no lengths
            return self.as_list() if is_ragged else {"scores": np.array(self.scores), "inputs": self.inputs}
        padded = unread((len(shapes), *max(shapes)), self.scores[0].dtype)
        for room, row in zip(padded, self.scores, strict=True):
            room[tuple(slice(size) for size in row.shape)] = row
        lengths = [len(row) - (kind == "tree") for row in self.scores]
        return {"scores": padded, "lengths": lengths}


def unread(shape, dtype):
    """Numbers that would spoil the answer if they were read."""
    return np.full(shape, 127 if np.issubdtype(dtype, np.integer) else np.nan, dtype)


def assemble(keys, scores, outputs, total, inputs=None):
    """`outputs(meaning)` lists a row's outputs, feasible or not. `total(spec, row, output)` is what is minimised."""
    document = {"decispec": 1, "scores": scores.section, **keys}
    spec, totals = decispec.load(document), []
    for row, meaning in enumerate(scores.meanings):
        feasible = [each for each in outputs(meaning) if not violations(spec, each, meaning.shape[-1])]
        pairs = [(total(spec, row, each), each) for each in feasible]
        totals.append([pair for pair in pairs if pair[0] < np.inf])
    return Case(document, scores.rows, inputs or {}, totals)


def exact_sum(terms):
    infinite = [term for term in terms if math.isinf(term)]
    return infinite[0] if infinite else sum(Fraction(float(term)) for term in terms)


def summed(scores, parts):
    """A total that adds up `parts(meaning, output)` exactly."""
    return lambda spec, row, output: exact_sum(parts(scores.meanings[row], output))


def expected_loss(scores, truths):
    """A total that averages the loss over `truths(meaning)`, the true outputs with their probabilities."""
    worlds = [[(truth, p) for truth, p in truths(meaning) if p] for meaning in scores.meanings]
    return lambda spec, row, output: sum(p * loss_of(spec, output, truth) for truth, p in worlds[row])


def independent(scores):
    return replace(scores, section=scores.section | {"assume": "independent"})


def matrix(rng, actions, labels):
    return {"kind": "matrix", "rows": "actions", "values": rng.integers(0, 6, (actions, labels)).tolist()}


def sets_of(names):
    return [
        [name for name, is_in in zip(names, bits, strict=True) if is_in] for bits in product((0, 1), repeat=len(names))
    ]


def one_of(keys, scores, names):
    """A single decision whose costs are the scores' own."""
    return assemble(keys, scores, lambda _: names, summed(scores, lambda costs, name: [costs[names.index(name)]]))


def choice(rng, regime):
    labels = list("abcde"[: pick(rng, 1, 2, 2, 2, 3, 4, 5)])
    loss = pick(rng, None, "zero_one", "zero_one", "matrix", "matrix", "matrix", "matrix", "absolute", "quadratic")
    actions = [*labels, "refer"] if loss in (None, "matrix") else labels
    keys = {"output": {"kind": "choice", "labels": labels, "actions": actions}, "ties": pick(rng, "first", "last")}
    if loss is None:
        return one_of(keys, score_kinds.values(rng, regime, [len(actions)] * ROWS), actions)
    if loss == "zero_one" and rng.random() < 0.3:
        scores = score_kinds.order(rng, regime, [len(labels)] * ROWS)
        return one_of(keys | {"loss": {"kind": loss}}, scores, actions)

    if len(labels) == 2 and rng.random() < 0.8:
        scores = score_kinds.one_column(rng, regime, ROWS, labels)
    else:
        scores = score_kinds.distributions(rng, regime, [len(labels)] * ROWS, labels)
    inputs = {}
    if loss != "matrix":
        distances = np.abs(np.subtract.outer(range(len(labels)), range(len(labels))))
        cells = {"zero_one": distances > 0, "absolute": distances, "quadratic": distances**2}[loss].tolist()
        keys["loss"], keys["output"]["ordinal"] = {"kind": loss}, True
    else:
        cells = rng.integers(0, 6, (len(actions), len(labels))).tolist()
        if rng.random() < 0.5:
            inputs = {"amount": rng.integers(0, 8, ROWS), "rate": rng.choice([0.25, 0.1, 1], ROWS)}
            cells = [[pick(rng, cell, pick(rng, *FORMULAS)) for cell in line] for line in cells]
        by_label = [list(column) for column in zip(*cells, strict=True)]
        rows, values = pick(rng, ("actions", cells), ("labels", by_label))
        keys |= {"loss": {"kind": loss, "rows": rows, "values": values}, "inputs": list(inputs), "params": PARAMS}
    forbid = {"kind": "forbid", "action": [], "when": pick(rng, *CONDITIONS)}
    if inputs and rng.random() < 0.7:
        inputs["site"] = rng.choice(["east", "west", "it's"], ROWS)
        keys["inputs"] = {
            "amount": {"min": 0},
            "rate": None,
            "site": pick(rng, {"kind": "text"}, {"values": ["east", "west", "it's"]}),
        }
        forbid["action"] = rng.permutation(actions)[: rng.integers(1, 4)].tolist()
        keys["output"]["constraints"] = [forbid]

    def risk(spec, row, action):
        own = {name: column[row] for name, column in inputs.items()}
        if action in forbid["action"] and CONDITIONS[forbid["when"]](**own):
            return np.inf
        own.pop("site", None)
        costs = [FORMULAS[cell](**own) if cell in FORMULAS else cell for cell in cells[actions.index(action)]]
        return scores.meanings[row] @ costs

    return assemble(keys, scores, lambda _: actions, risk, inputs)


def subset(rng, regime):
    labels = list("abcde"[: rng.integers(1, 6)])
    loss = pick(
        rng,
        None,
        None,
        {"kind": "zero_one"},
        {"kind": "hamming", "false_positive": 2, "false_negative": {y: int(rng.integers(5)) for y in labels}},
        {"kind": "f_beta", "beta": pick(rng, 0.5, 1, 2), "empty": pick(rng, 0, 1)},
        {"kind": "f_beta", "empty": 1},
    )
    output = {"kind": "subset", "labels": labels, "constraints": side_constraints(rng, labels)}
    every, shapes = sets_of(labels), [len(labels)] * ROWS

    def drawn(draws):
        return [([y for y, bit in zip(labels, draw, strict=True) if bit], 1 / len(draws)) for draw in draws]

    def label_by_label(p):
        return [(each, np.where(np.isin(labels, each), p, 1 - p).prod()) for each in every]

    if loss is None:
        scores = score_kinds.values(rng, regime, shapes)
        total = summed(scores, lambda costs, chosen: costs[np.isin(labels, chosen)])
    elif rng.random() < 0.3:
        scores = score_kinds.samples(rng, len(labels))
        total = expected_loss(scores, drawn)
    else:
        scores = independent(score_kinds.marginals(rng, regime, shapes, labels))
        total = expected_loss(scores, label_by_label)
    return assemble({"output": output, "loss": loss}, scores, lambda _: every, total)


def shortlist(rng, regime):
    labels = list("abcde"[: rng.integers(2, 6)])
    costs = {"false_positive": pick(rng, 0.25, 1), "false_negative": {y: int(rng.integers(5)) for y in labels}}
    loss = pick(rng, None, {"kind": "hamming"}, {"kind": "hamming", **costs})
    output = {"kind": "shortlist", "labels": labels, "constraints": side_constraints(rng, labels)}
    if loss is None:
        scores = score_kinds.values(rng, regime, [len(labels)] * ROWS)
        total = summed(scores, lambda costs, chosen: costs[np.isin(labels, chosen)])
    else:
        scores = score_kinds.distributions(rng, regime, [len(labels)] * ROWS, labels)
        total = expected_loss(scores, lambda p: zip(labels, p, strict=True))
    return assemble({"output": output, "loss": loss}, scores, lambda _: sets_of(labels), total)


def taggings(labels, row):
    return [list(each) for each in product(labels, repeat=len(row))]


def tagger(rng, regime, shapes, labels):
    """Scores for sequences, and what gives the true sequences of a row with their probabilities."""

    def position_by_position(p):
        every = taggings(labels, p)
        return [(tags, math.prod(p[t, labels.index(tag)] for t, tag in enumerate(tags))) for tags in every]

    def chain(row):
        steps, start, end = (scores.section[key] for key in ("transitions", "start", "end"))
        paths = [[labels.index(tag) for tag in tags] for tags in taggings(labels, row)]
        sums = [exact_sum([*row[range(len(y)), y], *steps[y[:-1], y[1:]], start[y[0]], end[y[-1]]]) for y in paths]
        top = max(sums)
        return zip(taggings(labels, row), softmax(np.array([float(each - top) for each in sums])), strict=True)

    if rng.random() < 0.4:
        scores = score_kinds.potentials(rng, regime, shapes)
        return scores, chain
    return independent(score_kinds.distributions(rng, regime, shapes, labels)), position_by_position


def sequence(rng, regime):
    scheme = pick(rng, None, None, None, *TAGS)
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
    loss = pick(rng, None, {"kind": "zero_one"}, {"kind": "hamming"}, matrix(rng, len(labels), len(labels)))
    shapes = [(n, len(labels)) for n in (1, 3, 2, 3)]

    if loss is None:
        scores = score_kinds.values(rng, regime, shapes)
        total = summed(scores, lambda row, tags: [row[t, labels.index(tag)] for t, tag in enumerate(tags)])
    else:
        scores, truths = tagger(rng, regime, shapes, labels)
        total = expected_loss(scores, truths)
    return assemble({"output": output, "loss": loss}, scores, partial(taggings, labels), total)


def two_costs(rng, types):
    by_type = {each: pick(rng, 0, 0.5, 1, 6, 1000) for each in types}
    return {"false_positive": pick(rng, 1, 1, 0.25, 0), "false_negative": pick(rng, 1, by_type)}


def entities(rng, regime):
    """A sequence under the spans loss."""
    scheme = pick(rng, *TAGS)
    labels = TAGS[scheme]
    loss = {"kind": "spans", **two_costs(rng, sorted({tag[2:] for tag in labels} - {""}))}
    steps = {"kind": "transitions", "forbid": [[pick(rng, *labels), pick(rng, *labels)]]}
    rules = side_constraints(rng, labels)[:2] + pick(rng, [], [], [steps], [{"kind": "pattern", "regex": ". | . . .+"}])
    output = {"kind": "sequence", "labels": labels, "scheme": scheme, "constraints": rules}
    bare = decispec.spec.Sequence(labels=labels, scheme=scheme)
    while True:
        scores, truths = tagger(rng, regime, [(n, len(labels)) for n in (1, 3, 2, 3)], labels)
        valid = [{tuple(tags): p for tags, p in truths(row) if not bare.violations(tags, 0)} for row in scores.meanings]
        if min(sum(each.values()) for each in valid) > 1e-200:  # else floats cannot say which valid tags are likely
            break
    given_the_scheme = [[(tags, p / sum(each.values())) for tags, p in each.items()] for each in valid]

    def risk(spec, row, tags):
        return sum(p * loss_of(spec, tags, truth) for truth, p in given_the_scheme[row])

    return assemble({"output": output, "loss": loss}, scores, partial(taggings, labels), risk)


def spans(rng, regime):
    labels, width = pick(rng, ["X"], ["X"], ["X", "Y"]), pick(rng, 1, 2, 2, 3)
    overlap, lengths = pick(rng, "none", "nested"), (1, 3, 2, 4 - len(labels) + (width < 3))
    output = {"kind": "spans", "labels": labels, "overlap": overlap, "constraints": side_constraints(rng, labels)}
    loss = pick(rng, None, {"kind": "hamming"}, {"kind": "hamming", **two_costs(rng, labels)})

    def places(length):
        return [(start, end) for start in range(length) for end in range(start + 1, min(start + width, length) + 1)]

    # Scores are drawn only for the places that lie within the text: (places, labels).
    shapes = [(len(places(length)), len(labels)) for length in lengths]
    places_by_count = {len(places(length)): places(length) for length in lengths}

    def every(row):
        options = [[None, *([*place, label] for label in labels)] for place in places_by_count[len(row)]]
        return [list(filter(None, each)) for each in product(*options)]

    # The true spans may overlap in any way, so their expectation is written out.
    def parts(meaning, decision):
        taken = np.array([[[*place, y] in decision for y in labels] for place in places_by_count[len(meaning)]])
        if loss is None:
            return meaning[taken]
        wrong, missed = (for_each(loss.get(key, 1), labels) for key in ("false_positive", "false_negative"))
        return np.where(taken, (1 - meaning) * wrong, meaning * missed).ravel()

    def by_start_and_width(row, length):
        cells = unread((length, width, len(labels)), row.dtype)
        for (start, end), own in zip(places(length), row, strict=True):
            cells[start, end - start - 1] = own
        return cells

    scores = score_kinds.marginals(rng, regime, shapes, labels) if loss else score_kinds.values(rng, regime, shapes)
    scores = replace(scores, rows=list(map(by_start_and_width, scores.rows, lengths)))
    return assemble({"output": output, "loss": loss}, scores, every, summed(scores, parts))


def matching(rng, regime):
    left, right = list("abc"[: rng.integers(1, 4)]), list("xyz"[: rng.integers(1, 4)])
    loss = pick(rng, None, {"kind": "hamming"}, {"kind": "zero_one"})
    output = {
        "kind": "matching",
        "cover": pick(rng, "rows", "columns", "both", "none", "none"),
        "rows": left,
        "columns": right,
        "unmatched": 0 if loss == {"kind": "zero_one"} else pick(rng, 0, 0.25, 1),
        "constraints": side_constraints(rng, [f"{a}->{x}" for a in left for x in right]),
    }
    every = [list(each) for each in product([*right, None], repeat=len(left))]
    shapes = [(len(left), len(right))] * ROWS

    # The true pairs need not be a matching, so their expectation is written out.
    def parts(meaning, decision):
        taken = np.array(decision, object)[:, None] == np.array(right, object)
        left_out = output["unmatched"] * (len(left) + len(right) - 2 * taken.sum())
        if loss is None:
            return [*meaning[taken], left_out]
        if loss["kind"] == "zero_one":
            return [1 - np.where(taken, meaning, 1 - meaning).prod()]
        return [np.where(taken, 1 - meaning, meaning).sum(), left_out]

    if loss is None:
        scores = score_kinds.values(rng, regime, shapes)
    else:
        scores = independent(score_kinds.marginals(rng, regime, shapes))
    return assemble({"output": output, "loss": loss}, scores, lambda _: every, summed(scores, parts))


def tree(rng, regime):
    labels = pick(rng, [], [], ["subj", "obj"])
    rules = side_constraints(rng, labels)[:1] if labels else []
    if rng.random() < 0.5:
        rules.append({"kind": "count", "per": "head", "max": pick(rng, 0, 1, 1, 2), "of": labels[:1] or None})
    output = {"kind": "tree", "roots": pick(rng, "one", "many"), "projective": pick(rng, True, False)}
    output |= {"labels": labels, "constraints": rules}
    loss = pick(rng, None, None, {"kind": "hamming"}, {"kind": "hamming"}, {"kind": "zero_one"})
    lengths = (1, 2, 3) if labels else (1, 3, 4, 5)
    if loss:  # every output is then weighed against every truth
        lengths = (1, 2, 2) if labels else (1, 3, 3)
    # Scores are drawn only for the arcs that exist: (words, other heads x labels).
    shapes = [(n, n * max(1, len(labels))) for n in lengths]

    def options(words):
        """For each word, its arcs."""
        heads = [[head for head in range(words + 1) if head != word] for word in range(1, words + 1)]
        return [[[head, y] for head in own for y in labels] if labels else own for own in heads]

    arcs_by_length = {n: options(n) for n in lengths}

    def every(row):
        return [list(each) for each in product(*arcs_by_length[len(row)])]

    def along(row, decision):
        return [row[word, arcs_by_length[len(row)][word].index(arc)] for word, arc in enumerate(decision)]

    def square(row):
        """The layout that `decode` takes, with a row for the root and a diagonal."""
        size = len(row) + 1
        exists = ~np.eye(size, dtype=bool)
        exists[0] = False
        full = unread((size, size, len(labels)) if labels else (size, size), row.dtype)
        full[exists] = row.reshape(-1, *full.shape[2:])
        return full

    if loss is None:
        scores = score_kinds.values(rng, regime, shapes)
        total = summed(scores, along)
    else:
        scores = independent(score_kinds.distributions(rng, regime, shapes))
        total = expected_loss(scores, lambda p: [(each, math.prod(along(p, each))) for each in every(p)])
    scores = replace(scores, rows=[square(row) for row in scores.rows])
    return assemble({"output": output, "loss": loss}, scores, every, total)


def hierarchy(rng, regime):
    predict = pick(rng, "leaf", "node", "node", "node_set", "node_set")
    edges, leaves = uneven_tree(rng, int(rng.integers(2, 9 if predict == "node_set" else 16)))
    nodes = list(dict.fromkeys([*leaves, *(node for edge in edges for node in edge)]))
    names = leaves if predict == "leaf" else nodes
    output = {"kind": "hierarchy", "edges": edges, "labels": leaves, "predict": predict}
    hf = {"kind": "hf_beta", "beta": pick(rng, 0.3, 1, 2), "root": pick(rng, "counted", "ignored")}
    losses = [hf, {"kind": "hamming"}, {"kind": "zero_one"}, None]
    if predict == "node_set":
        losses += [hf, hf]
        output["constraints"] = pick(rng, [], side_constraints(rng, nodes))
        keys, every = {"output": output}, sets_of(nodes)
    else:
        losses += [{"kind": kind} for kind in ("tree_distance", "lca_height", "wu_palmer", "zhao")]
        losses += [matrix(rng, len(names), len(leaves))]
        keys, every = {"output": output, "ties": pick(rng, "first", "last")}, names
    if predict == "leaf" and rng.random() < 0.15:
        scores = score_kinds.order(rng, regime, [len(leaves)] * ROWS)
        return one_of(keys | {"loss": {"kind": "zero_one"}}, scores, leaves)

    loss = pick(rng, *losses)
    if loss is None:
        scores = score_kinds.values(rng, regime, [len(names)] * ROWS)
        total = summed(scores, lambda costs, chosen: costs[np.isin(names, chosen)])
    else:
        if rng.random() < 0.35:
            scores = score_kinds.under_each_parent(rng, regime, ROWS, edges, nodes, leaves)
        else:
            scores = score_kinds.distributions(rng, regime, [len(leaves)] * ROWS, leaves)
        total = expected_loss(scores, lambda p: zip(leaves, p, strict=True))
    return assemble(keys | {"loss": loss}, scores, lambda _: every, total)


def node_graph(rng, regime):
    edges, leaves = uneven_graph(rng, int(rng.integers(2, 8)))
    nodes = list(dict.fromkeys([*leaves, *(node for edge in edges for node in edge)]))
    below = [node for node in nodes if node != "n0"]
    output = {"kind": "hierarchy", "edges": edges, "labels": leaves, "predict": "node_set"}
    output["constraints"] = pick(rng, [], side_constraints(rng, nodes))
    wrong, missed = pick(rng, 0.25, 1), {node: int(rng.integers(5)) for node in below}
    loss = {"kind": "hamming", "false_positive": wrong, "false_negative": missed}
    scores = score_kinds.sigmoids_on_nodes(rng, regime, ROWS, nodes)

    def parts(p, chosen):
        return [wrong * (1 - p[nodes.index(y)]) if y in chosen else missed[y] * p[nodes.index(y)] for y in below]

    return assemble({"output": output, "loss": loss}, scores, lambda _: sets_of(nodes), summed(scores, parts))


GENERATORS = {
    each.__name__: each
    for each in (choice, subset, shortlist, sequence, entities, spans, matching, tree, hierarchy, node_graph)
}
