"""Problems too large to enumerate: the kernels against CP-SAT, a dense product or another library."""

import numpy as np
import pytest
from draws import side_constraints, softmax, uneven_tree
from scipy.optimize import linear_sum_assignment
from scipy.special import logsumexp
from work_limits import AN_HOUR, limit_work

import decispec
from decispec.spec.definitions import loss_of


def make(scores, output, loss=None, engine="auto", **rest):
    scores = {"kind": scores} if isinstance(scores, str) else scores
    return decispec.Decoder({"decispec": 1, "scores": scores, "output": output, "loss": loss, **rest}, engine)


def names(count):
    return [f"c{i}" for i in range(count)]


def assert_engines_agree(kind, output, loss, scores, methods):
    ours, theirs = (make(kind, output, loss, engine).decode(scores, on_error="mark") for engine in ("auto", "cpsat"))
    assert list(ours.status) == list(theirs.status)
    np.testing.assert_allclose(ours.bound, theirs.bound, atol=1e-9, rtol=0)
    assert set(ours.method) <= methods
    assert set(theirs.method) == {"cpsat"}


@pytest.mark.parametrize(("labels", "actions"), [(1, 1), (7, 3), (10, 10), (11, 33), (90, 70)])
@pytest.mark.parametrize("ties", ["first", "last"])
def test_choices_match_whole_number_arithmetic_ties_included(labels, actions, ties):
    rng = np.random.default_rng(labels)
    matrix, counts = rng.integers(-1, 3, (actions, labels)) + 2, rng.multinomial(10, np.ones(labels) / labels, 301)
    output = {"kind": "choice", "labels": names(labels), "actions": names(actions)}
    decoder = make("probabilities", output, {"kind": "matrix", "rows": "actions", "values": matrix}, ties=ties)
    risks = counts @ matrix.T
    best = risks.argmin(1) if ties == "first" else actions - 1 - risks[:, ::-1].argmin(1)
    for scores in (counts / 10, np.asfortranarray(counts / 10), (counts * 0.0995).tolist()):
        result = decoder.decode(scores)
        np.testing.assert_array_equal(result.indices, best)
        np.testing.assert_allclose(result.expected_loss, risks.min(1) / 10)
    np.testing.assert_allclose(decoder.risks(counts / 10), risks / 10)
    alone = [decoder.decode(counts[row : row + 1] / 10).expected_loss[0] for row in range(70)]
    assert alone == decoder.decode(counts / 10).expected_loss[:70].tolist()


@pytest.mark.parametrize("seed", range(6))
def test_branch_and_bound_matches_cpsat(seed):
    rng, labels = np.random.default_rng(seed), names(30)
    rules = [
        rule
        for _ in range(25)
        for rule in side_constraints(rng, labels)
        if "min" not in rule and rule.keys() != {"kind", "max"}
    ]
    rules = [rule for rule in rules if rule["kind"] != "linear"]
    rules += [{"kind": "count", "min": 2 * seed, "max": 3 * seed + 6}]
    rules += [{"kind": "linear", "terms": dict(zip(labels, rng.normal(size=30).round(1), strict=True)), "max": 1}]
    scores = rng.normal(seed % 3 - 1, 1, (30, 30)).round(seed % 2 * 5 + 1)
    output = {"kind": "subset", "labels": labels, "constraints": rules}
    assert_engines_agree("utilities", output, None, scores, {"top-gains", "branch-and-bound"})


@pytest.mark.parametrize("roots", ["one", "many"])
@pytest.mark.parametrize("projective", [False, True])
def test_tree_kernels_match_cpsat(roots, projective):
    rng = np.random.default_rng(0)
    scores = np.where(rng.random((20, 10, 10)) < 0.4, -np.inf, rng.normal(size=(20, 10, 10)).round(1))
    output = {"kind": "tree", "roots": roots, "projective": projective}
    assert_engines_agree("utilities", output, None, scores, {"eisner", "chu-liu-edmonds"})


def test_the_product_automaton_matches_cpsat():
    rules = [{"kind": "count", "of": ["B-X"], "min": 1, "max": 2}, {"kind": "implies", "if": "B-Y", "then": "I-X"}]
    output = {"kind": "sequence", "labels": ["O", "B-X", "I-X", "B-Y", "I-Y"], "scheme": "iob2", "constraints": rules}
    scores = np.random.default_rng(0).normal(size=(70, 12, 5))
    assert_engines_agree("logits", output, {"kind": "hamming"}, scores, {"part-by-part", "viterbi", "product-viterbi"})


@pytest.mark.parametrize(("left", "right", "cover"), [(30, 30, "both"), (12, 40, "rows"), (40, 12, "columns")])
def test_matchings_match_scipy(left, right, cover):
    rng = np.random.default_rng(0)
    costs = np.concatenate([rng.normal(size=(10, left, right)), rng.integers(0, 3, (10, left, right))])
    costs[rng.random(costs.shape) < 0.3] = np.inf
    result = make("costs", {"kind": "matching", "cover": cover}).decode(costs)
    np.testing.assert_allclose(result.value, [row[linear_sum_assignment(row)].sum() for row in costs])
    assert set(result.method) == {"augmenting-paths"}


@pytest.mark.parametrize("level", [0.5, 0.02, 0.999])
def test_f1_is_stable_over_many_labels(level):
    p = np.clip(np.random.default_rng(0).normal(level, 0.01, 300), 0, 1)
    scores, output = {"kind": "marginals", "assume": "independent"}, {"kind": "subset", "labels": names(300)}
    result = make(scores, output, {"kind": "f_beta", "empty": 0}).decode([p])

    def sizes(chances):
        distribution = np.ones(1)
        for chance in chances:
            distribution = np.convolve(distribution, [1 - chance, chance])
        return distribution

    def expected_f1(k, ranked):
        hits, misses = np.ogrid[: k + 1, : 300 - k + 1]
        return sizes(ranked[:k]) @ (2 * hits / (k + hits + misses)) @ sizes(ranked[k:])

    best = max(expected_f1(k, np.sort(p)[::-1]) for k in range(1, 301))
    assert 1 - result.expected_loss[0] == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize("length", [3000, 100_000])
def test_a_long_crf_sequence_does_not_underflow(length):
    emissions = np.random.default_rng(0).normal(size=(length, 3)) * 5
    scores, output = (
        {"kind": "potentials", "transitions": np.full((3, 3), -7.0)},
        {"kind": "sequence", "labels": names(3)},
    )
    logs = emissions - logsumexp(emissions, 1, keepdims=True)
    mode, least = (make(scores, output, {"kind": loss}).decode([emissions]) for loss in ("zero_one", "hamming"))
    assert mode.log_probability[0] == pytest.approx(logs.max(1).sum(), rel=1e-9)
    assert least.expected_loss[0] == pytest.approx((1 - np.exp(logs).max(1)).sum(), rel=1e-9)
    np.testing.assert_array_equal([mode.indices[0], least.indices[0]], [emissions.argmax(1)] * 2)


def sharp_and_flat(rng, leaves):
    return softmax(rng.normal(size=(120, leaves)) * np.repeat([0.3, 2, 6], 40)[:, None])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("loss", ["tree_distance", "wu_palmer", "zhao", "lca_height", "hf_beta"])
def test_pruned_nodes_match_the_dense_product(seed, loss):
    rng = np.random.default_rng(seed)
    edges, leaves = uneven_tree(rng, 70)
    output = {"kind": "hierarchy", "edges": edges, "labels": leaves, "predict": "node"}
    decoder, p = make("probabilities", output, {"kind": loss}), sharp_and_flat(rng, len(leaves))
    matrix = np.array([[loss_of(decoder.spec, node, leaf) for leaf in leaves] for node in decoder.names])
    by_matrix = make("probabilities", output, {"kind": "matrix", "rows": "actions", "values": matrix})
    np.testing.assert_allclose(decoder.risks(p), p @ matrix.T, atol=1e-12)
    for result in (decoder.decode(p), by_matrix.decode(p)):
        np.testing.assert_allclose(result.expected_loss, (p @ matrix.T).min(1), atol=1e-12)
        np.testing.assert_allclose((p * matrix[result.indices]).sum(1), result.expected_loss, atol=1e-12)
    if loss == "tree_distance":
        assert set(by_matrix.decode(p).method) == {"hierarchy"}


@pytest.mark.parametrize("seed", range(12))
def test_pruned_node_sets_match_the_best_of_every_size(seed):
    rng = np.random.default_rng(seed)
    edges, leaves = uneven_tree(rng, 60)
    weight, root, (least, most) = [0.25, 1, 9][seed % 3], seed % 2, [(1, 60), (1, 4), (9, 60), (1, 60)][seed // 3]
    output = {"kind": "hierarchy", "edges": edges, "labels": leaves, "predict": "node_set"}
    output["constraints"] = [{"kind": "count", "min": least, "max": most}]
    loss = {"kind": "hf_beta", "beta": weight**0.5, "root": ["ignored", "counted"][root]}
    decoder, p = make("probabilities", output, loss), sharp_and_flat(rng, len(leaves))
    tree, under = decoder.spec.output.taxonomy, np.zeros((len(leaves), 60))
    for leaf in range(len(leaves)):
        under[leaf, tree.lineage(leaf)] = 1
    result, masses = decoder.decode(p), p @ under
    under[:, tree.root] = root
    scores = [
        -np.sort(-(p * (1 + weight) / (k + weight * under.sum(1))) @ under)[:, :k].sum(1)
        for k in range(least - 1 + root, most + root)
    ]
    np.testing.assert_allclose(1 - result.expected_loss, np.max(scores, 0), atol=1e-12)
    for members, mass, lowest in zip(result.indices, masses, result.most_specific, strict=True):
        ends = [node for node in np.flatnonzero(members) if not members[tree.children[node]].any()]
        assert lowest == pytest.approx({tree.names[node]: mass[node] for node in ends}, abs=1e-12)


def test_a_hierarchy_ten_thousand_deep():
    edges = [[f"n{i}", child] for i in range(10_000) for child in (f"n{i + 1}", f"leaf{i}")]
    leaves = [*(f"leaf{i}" for i in range(10_000)), "n10000"]
    p = np.zeros((1, len(leaves)))
    p[0, [9000, 9990]] = 0.3, 0.7
    output = {"kind": "hierarchy", "edges": edges, "labels": leaves}
    assert make("probabilities", output | {"predict": "node"}, {"kind": "wu_palmer"}).decode(p).outputs == ["leaf9990"]
    result = make("probabilities", output | {"predict": "node_set"}, {"kind": "hf_beta"}).decode(p)
    assert result.most_specific == [{"leaf9990": pytest.approx(0.7)}]


def test_warming_up_a_tree_too_large_for_two_rows_in_a_block():
    leaves = names(70_000)
    output = {"kind": "hierarchy", "edges": {"root": leaves}, "labels": leaves, "predict": "node_set"}
    decoder = make("probabilities", output, {"kind": "hf_beta"}).warm_up()
    assert decoder.decode(np.eye(1, 70_000)).outputs == [["c0", "root"]]


def test_a_time_limit_gives_an_honest_status_and_bound(monkeypatch):
    rng, labels = np.random.default_rng(0), names(120)
    weights = rng.integers(1, 1000, (25, 120))
    rules = [{"kind": "linear", "terms": dict(zip(labels, row, strict=True)), "max": row.sum() // 2} for row in weights]
    decoder, worth = (
        make("utilities", {"kind": "subset", "labels": labels, "constraints": rules}),
        weights.mean(0) + rng.random(120),
    )
    asked = limit_work(monkeypatch, 0.05)
    stopped, unstarted = (decoder.decode([worth], time_limit=seconds) for seconds in (AN_HOUR, 0))
    assert 0 < min(asked) <= max(asked) <= AN_HOUR
    assert (stopped.status[0], unstarted.status[0], unstarted.outputs) == ("feasible", "unknown", [None])
    assert (weights @ stopped.indices[0] <= weights.sum(1) // 2).all()
    assert stopped.value[0] < stopped.bound[0] <= unstarted.bound[0] == pytest.approx(worth.sum())
