"""Label sets, sequences, trees and matchings."""

from functools import partial

import numpy as np
from harness import Race, decoder, decoding, names, rng, softmax
from hmmlearn import _hmmc
from ortools.sat.python import cp_model
from scipy.optimize import linear_sum_assignment
from ufal.chu_liu_edmonds import chu_liu_edmonds


def label_sets(mean, rows):
    """50 labels, 2 to 10 of them, with 30 implications and 20 exclusions. The log-odds are N(mean, 1.5^2)."""
    random, labels = rng(), names(50)
    pairs = [sorted(random.choice(50, 2, replace=False).tolist()) for _ in range(50)]
    rules = [{"kind": "count", "min": 2, "max": 10}]
    rules += [{"kind": "implies", "if": labels[b], "then": labels[a]} for a, b in pairs[:30]]
    rules += [{"kind": "excludes", "of": [labels[a], labels[b]]} for a, b in pairs[30:]]
    output = {"kind": "subset", "labels": labels, "constraints": rules}
    ours = decoder({"kind": "marginals"}, output, {"kind": "hamming"})
    p = 1 / (1 + np.exp(-random.normal(mean, 1.5, (rows, 50))))

    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    x = [model.new_bool_var("") for _ in labels]
    model.add_linear_constraint(sum(x), 2, 10)
    for i, (a, b) in enumerate(pairs):
        model.add_implication(x[b], x[a] if i < 30 else ~x[a])
    solver.parameters.parse_text_format(
        "num_workers: 1 cp_model_presolve: false cp_model_probing_level: 0 symmetry_level: 0 absolute_gap_limit: 0"
    )

    def peer():
        totals = []
        for row in p:
            model.clear_objective()
            model.proto.objective.vars.extend(range(50))
            model.proto.objective.coeffs.extend(np.rint((1 - 2 * row) * 2**40).astype(int).tolist())
            solver.solve(model)
            totals.append(solver.objective_value / 2**40 + row.sum())
        return totals

    if rows <= 500:
        assert np.allclose(peer(), ours.decode(p).expected_loss, rtol=0, atol=1e-8)
    return decoding(ours, p), peer


def f1(labels, rows):
    output, loss = {"kind": "subset", "labels": names(labels)}, {"kind": "f_beta", "empty": 1}
    ours = decoder({"kind": "marginals", "assume": "independent"}, output, loss)
    return decoding(ours, rng().random((rows, labels))), None


def tags(count):
    return ["O", *(f"{prefix}-T{kind}" for kind in range(count // 2) for prefix in "BI")]


def best_paths(count, rows, length=25):
    random = rng()
    steps, start = softmax(random.normal(size=(count, count))), softmax(random.normal(size=count))
    emissions = random.normal(size=(rows, length, count)) * 2
    scores = {"kind": "potentials", "transitions": np.log(steps), "start": np.log(start)}
    ours = decoder(scores, {"kind": "sequence", "labels": names(count)}, {"kind": "zero_one"})
    assert (ours.decode(emissions[:1]).indices[0] == _hmmc.viterbi(start, steps, emissions[0])[1]).all()
    return decoding(ours, emissions), lambda: [_hmmc.viterbi(start, steps, row) for row in emissions]


def one_long_path(length):
    return best_paths(9, 1, length)


def counted_tags(count, rows):
    limit = {"kind": "count", "of": ["B-T0"], "max": 1}
    output = {"kind": "sequence", "labels": tags(count), "scheme": "iob2", "constraints": [limit]}
    logits = rng().normal(size=(rows, 25, count)) * 2
    engines = (decoder({"kind": "logits"}, output, {"kind": "hamming"}, engine) for engine in ("auto", "cpsat"))
    return tuple(decoding(each, logits) for each in engines)


def in_logarithms(start, steps, emissions):
    return _hmmc.forward_log(start, steps, emissions)[1], _hmmc.backward_log(start, steps, emissions)


def rescaled(start, steps, emissions):
    weights = np.exp(emissions)
    _, forward, scales = _hmmc.forward_scaling(start, steps, weights)
    return forward, _hmmc.backward_scaling(start, steps, weights, scales)


def entities(peer, rows, count=9, length=25):
    """A CRF that leans to O, as a tagger does, and puts about two entities in a row."""
    random, labels = rng(), tags(count)
    may_follow = np.array([[after[0] != "I" or after[2:] == before[2:] for after in labels] for before in labels])
    steps = softmax(np.where(may_follow, random.normal(size=(count, count)), -np.inf))
    start = softmax(np.where(may_follow[0], random.normal(size=count), -np.inf))
    emissions = random.normal(size=(rows, length, count)) * 3 + 7.5 * (np.arange(count) == 0)
    with np.errstate(divide="ignore"):
        scores = {"kind": "potentials", "transitions": np.log(steps), "start": np.log(start)}
    ours = decoder(scores, {"kind": "sequence", "labels": labels, "scheme": "iob2"}, {"kind": "spans"})
    products = np.multiply(*rescaled(start, steps, emissions[0]))
    assert np.allclose(ours.decode(emissions[:1]).marginals[0], products / products.sum(1, keepdims=True))
    return lambda: ours.decode(emissions).spans, lambda: [peer(start, steps, row) for row in emissions]


def trees(words, rows):
    scores = rng().normal(size=(rows, words + 1, words + 1))
    ours = decoder({"kind": "utilities"}, {"kind": "tree", "roots": "one"})
    # The peer allows many roots. Lowering every root arc alike makes it take one.
    lowered = scores - 1000 * (np.arange(words + 1) == 0)
    assert ours.decode(scores[:1]).outputs[0] == chu_liu_edmonds(lowered[0])[0][1:]
    return decoding(ours, scores), lambda: [chu_liu_edmonds(row) for row in lowered]


def matchings(size, rows):
    costs, ours = rng().random((rows, size, size)), decoder({"kind": "costs"}, {"kind": "matching", "cover": "both"})
    assert (ours.decode(costs[:1]).indices[0] == linear_sum_assignment(costs[0])[1]).all()
    return decoding(ours, costs), lambda: [linear_sum_assignment(row) for row in costs]


RACES = [
    Race("50 labels, 51 constraints, 5 likely", "CP-SAT, model reused", 10_000, partial(label_sets, -2), 500),
    Race("50 labels, 51 constraints, 25 likely", "CP-SAT, model reused", 10_000, partial(label_sets, 0), 500),
    *(Race(f"F1, {n:,} labels", "", 200_000 // n, partial(f1, n)) for n in (100, 1000, 10_000)),
    *(Race(f"CRF path and probability, {n} tags", "hmmlearn Viterbi", 5000, partial(best_paths, n)) for n in (9, 37)),
    Race("one CRF sequence (rows are positions)", "hmmlearn Viterbi", 100_000, one_long_path),
    *(
        Race(f"{n} tags with a count limit", "CP-SAT for every row", 5000, partial(counted_tags, n), 50)
        for n in (9, 37)
    ),
    *(
        Race("entities with probabilities, 9 tags", f"hmmlearn forward-backward, {way}", 5000, partial(entities, peer))
        for way, peer in (("`log` (its default)", in_logarithms), ("`scaling`", rescaled))
    ),
    *(Race(f"one-root tree, {n} words", "`ufal.chu_liu_edmonds`", 1000, partial(trees, n)) for n in (25, 60)),
    Race("matching, 20 x 20", "scipy `linear_sum_assignment`", 5000, partial(matchings, 20)),
    Race("matching, 200 x 200", "scipy `linear_sum_assignment`", 100, partial(matchings, 200)),
]
