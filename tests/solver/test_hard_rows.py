"""Rows whose side constraints bind: prices against CP-SAT and a recursion, and what a time limit leaves."""

import functools
import itertools
import os

import numpy as np
import pytest
from draws import REGIMES, numbers, pick
from work_limits import AN_HOUR

import decispec
from decispec.solver.kernels import counted_trees, waiting
from decispec.solver.search import partition, pricing

SEEDS = int(os.environ.get("SEEDS", 1))
LABELS = list("abcd")
TWO_CHILDREN = {"kind": "count", "per": "head", "max": 2}


def spec_of(output, scores="utilities", **rest):
    return {"decispec": 1, "scores": {"kind": scores} if isinstance(scores, str) else scores, "output": output, **rest}


def budget(rng, labels, most):
    return {"kind": "linear", "terms": {label: int(rng.integers(-2000, 9000)) for label in labels}, "max": most}


def tree(rng):
    rules = [TWO_CHILDREN, {"kind": "count", "of": ["a", "b"], "per": "head", "max": 1}]
    rules += [pick(rng, {"kind": "count", "of": ["c"], "min": 3}, {"kind": "excludes", "of": ["a", "d"]})]
    output = {"kind": "tree", "labels": LABELS, "projective": pick(rng, True, False), "constraints": rules}
    return spec_of(output | {"roots": pick(rng, "one", "many")}), (7, 7, 4)


def matching(rng):
    rows, columns = list("stuvwx"), list("abcdef")
    pairs = [f"{row}->{column}" for row in rows for column in columns]
    rules = [{"kind": "excludes", "of": rng.permutation(pairs)[:6].tolist()} for _ in range(3)]
    rules += [{"kind": "implies", "if": pairs[0], "then": pairs[7]}, budget(rng, pairs, 18_000)]
    output = {"kind": "matching", "rows": rows, "columns": columns, "cover": pick(rng, "both", "rows", "none")}
    return spec_of(output | {"constraints": rules}), (6, 6)


def chain(rng):
    rules = [budget(rng, LABELS, 20_000), {"kind": "transitions", "forbid": [["a", "a"]]}]
    scores = {"kind": "potentials", "transitions": rng.normal(size=(4, 4))}
    output = {"kind": "sequence", "labels": LABELS, "constraints": rules}
    return pick(rng, spec_of(output), spec_of(output, scores, loss={"kind": "zero_one"})), (9, 4)


def spans(rng):
    rules = [budget(rng, LABELS, 8000), {"kind": "count", "min": 2, "max": 4}]
    return spec_of({"kind": "spans", "labels": LABELS, "overlap": "nested", "constraints": rules}), (6, 3, 4)


def loss_of(result):
    return -result.value if result.expected_loss is None else result.expected_loss


@functools.cache
def solved_by_cpsat(kind, regime, seed):
    rng = np.random.default_rng([seed, REGIMES.index(regime)])
    spec, shape = kind(rng)
    scores = numbers(rng, (3, *shape), regime)
    if regime == "huge":  # as masks, which prices can work beside
        scores[:2] = np.where(np.abs(scores[:2]) > 100, -np.abs(scores[:2]), scores[:2])
    return decispec.Decoder(spec), scores, decispec.Decoder(spec, "cpsat").decode(scores, on_error="mark")


@pytest.mark.parametrize("kind", [tree, matching, chain, spans])
@pytest.mark.parametrize("stop_early", [False, True])
def test_prices_agree_with_cpsat_wherever_they_hand_over(kind, stop_early, monkeypatch):
    if stop_early:
        monkeypatch.setattr(pricing, "calls_for", lambda space, cells: 1)
    methods = set()
    for regime, seed in itertools.product(REGIMES, range(SEEDS)):
        decoder, scores, theirs = solved_by_cpsat(kind, regime, seed)
        ours = decoder.decode(scores, on_error="mark")
        assert list(ours.status) == list(theirs.status), (regime, seed)
        np.testing.assert_allclose(loss_of(ours), loss_of(theirs), rtol=1e-14, atol=1e-10, err_msg=f"{regime} {seed}")
        methods |= set(ours.method)
    assert ("cpsat" if stop_early else "priced-branching") in methods


def best_binary_tree(worth):
    """Of the projective trees with one root. A phrase is its head and up to two phrases, which may be on one side."""

    @functools.cache
    def phrases(first, end, head, most):
        if first == end or not most:
            return 0.0 if first == end else -np.inf
        return max(
            worth[word, head] + phrase(first, cut, word) + phrases(cut, end, head, most - 1)
            for cut in (range(first + 1, end + 1) if most > 1 else [end])
            for word in range(first, cut)
        )

    @functools.cache
    def phrase(first, end, word):
        return max(phrases(first, word, word, left) + phrases(word + 1, end, word, 2 - left) for left in range(3))

    return phrases(1, len(worth), 0, 1)


@functools.cache
def binary_trees(jobs=1):
    output = {"kind": "tree", "projective": True, "roots": "one", "constraints": [TWO_CHILDREN]}
    return decispec.Decoder(spec_of(output), jobs=jobs)


@pytest.fixture
def by_prices(monkeypatch):
    """As for a sentence that is too long for the kernel that counts children."""
    monkeypatch.setattr("decispec.solver.outputs.tree_kernels._MOST_STEPS", 0)


def test_a_tree_whose_words_prefer_the_same_heads_needs_no_search():
    rng = np.random.default_rng(0)
    worth = rng.normal(size=(2, 31, 31)) + 2 * rng.normal(size=(2, 1, 31))
    result = binary_trees().decode(worth, time_limit=0)
    assert (set(result.status), set(result.method)) == ({"optimal"}, {"eisner"})
    np.testing.assert_allclose(result.value, [best_binary_tree(row) for row in worth], rtol=0, atol=1e-10)


@pytest.mark.parametrize("roots", ["one", "many"])
@pytest.mark.parametrize(("counted", "most"), [(None, 1), (None, 3), (["a"], 0), (["a"], 1), (["c", "a"], 2)])
def test_counted_children_agree_with_cpsat(counted, most, roots):
    rule = {"kind": "count", "per": "head", "of": counted, "max": most}
    output = {"kind": "tree", "labels": LABELS[:3], "projective": True, "roots": roots, "constraints": [rule]}
    rng = np.random.default_rng([most, len(roots)])
    worth = np.array([numbers(rng, (8, 8, 3), regime) for regime in REGIMES[:4] * SEEDS])
    worth[:, :, 4, 0] += 3  # so that the limit binds
    ours, theirs = (decispec.Decoder(spec_of(output), each).decode(worth) for each in ("auto", "cpsat"))
    assert set(ours.method) == {"eisner"}
    np.testing.assert_allclose(ours.value, theirs.value, rtol=0, atol=1e-10)


@pytest.mark.parametrize("loose", [10, 10**6])
def test_a_limit_that_does_not_bind_is_not_counted(loose, monkeypatch):
    held, kernel = set(), counted_trees.counted_trees

    def watched(costs, most, one_root):
        held.update([most] * len(costs))
        return kernel(costs, most, one_root)

    monkeypatch.setattr(counted_trees, "counted_trees", watched)
    rules = [TWO_CHILDREN | {"max": loose}, TWO_CHILDREN | {"of": ["a"], "max": 1}]
    rules += [{"kind": "count", "of": ["b"], "max": 1}]
    output = {"kind": "tree", "labels": LABELS, "projective": True, "roots": "one", "constraints": rules}
    worth = np.random.default_rng(0).normal(size=(4, 21, 21, 4)) + np.eye(4)[0]
    result = decispec.Decoder(spec_of(output)).decode(worth)
    assert (set(result.status), held) == ({"optimal"}, {1})


def test_long_trees_are_proved_and_do_not_depend_on_their_batch(by_prices):
    worth = np.random.default_rng(0).normal(size=(3, 26, 26))
    worth[1] = worth[1].round()
    worth[2, :, 7] = -1e30
    result = binary_trees(2).decode(worth)
    assert (set(result.status), set(result.method)) == ({"optimal"}, {"priced-branching"})
    np.testing.assert_allclose(result.value, [best_binary_tree(row) for row in worth], rtol=0, atol=1e-10)
    assert binary_trees().decode(worth[1:2]).outputs == result.outputs[1:2]


@pytest.fixture
def looks(monkeypatch):
    """A clock on which a second passes at each look, so that a limit counts those."""
    count, start = itertools.count(), waiting.monotonic()
    monkeypatch.setattr(waiting, "monotonic", lambda: start + next(count))
    return count


def test_a_tree_that_is_stopped_has_a_sound_bound(looks, by_prices):
    worth = np.random.default_rng(0).normal(size=(31, 31))
    best = best_binary_tree(worth)
    results = [binary_trees().decode([worth], time_limit=limit) for limit in (0, 10, 30, 100, 200, 300, AN_HOUR * 100)]
    assert [status for status, _ in itertools.groupby(each.status[0] for each in results)] == [
        "unknown",
        "feasible",
        "optimal",
    ]
    bounds = [each.bound[0] for each in results]
    assert bounds == sorted(bounds, reverse=True)
    assert bounds[0] > bounds[2] > best == pytest.approx(bounds[-1])
    assert not any(each.value[0] > best + 1e-10 for each in results)


def test_a_limit_stops_the_sizes_of_f_beta(looks):
    rng, labels = np.random.default_rng(0), [f"c{i}" for i in range(30)]
    rules = [{"kind": "implies", "if": a, "then": b} for a, b in rng.choice(labels, (40, 2)).tolist() if a != b]
    output, scores = {"kind": "subset", "labels": labels, "constraints": rules}, rng.random((1, 30)) ** 3
    decoder = decispec.Decoder(
        spec_of(output, {"kind": "marginals", "assume": "independent"}, loss={"kind": "f_beta", "empty": 1})
    )
    stopped, whole = decoder.decode(scores, time_limit=10), decoder.decode(scores)
    assert stopped.status[0] in ("feasible", "unknown")
    assert 0 < stopped.bound[0] < whole.expected_loss[0]


def test_a_limit_stops_the_building_of_a_model_and_the_next_call_starts_anew(looks):
    rng = np.random.default_rng(0)
    spec, shape = tree(rng)
    decoder, worth = decispec.Decoder(spec, "cpsat"), rng.normal(size=(1, *shape))
    before = next(looks)
    stopped = decoder.decode(worth, time_limit=50)
    assert next(looks) - before < 60
    assert stopped.status[0] == "unknown"
    assert (
        stopped.bound[0]
        >= decoder.decode(worth).value[0]
        == pytest.approx(decispec.Decoder(spec).decode(worth).value[0])
    )


def test_a_limit_stops_the_runners_up(looks):
    decoder = decispec.Decoder(spec_of({"kind": "matching", "cover": "both"}))
    worth = np.random.default_rng(0).normal(size=(1, 6, 6))
    assert [rank.status[0] for rank in decoder.top(worth, 3, time_limit=0)] == ["optimal", "unknown", "unknown"]


def test_loading_code_is_charged_to_no_row(looks):
    with waiting.loading():
        assert waiting.now() == waiting.now()
    assert waiting.now() < waiting.now()


def test_mild_masks_on_most_slots_do_not_blur_the_others():
    rng, weights = np.random.default_rng(0), [-1, 1001, 2003, 4007]
    rule = {"kind": "linear", "terms": dict(zip(LABELS, weights, strict=True)), "max": 9000}
    decoder = decispec.Decoder(spec_of({"kind": "sequence", "labels": LABELS, "constraints": [rule]}))
    worth = np.tile([0, -9e5, -9e5, -9e5], (4, 200, 1))
    worth[:, :5] = np.arange(4) + rng.integers(0, 9, (4, 5, 4)) * 1e-9
    fitting = [each for each in itertools.product(range(4), repeat=5) if np.take(weights, each).sum() <= 9000 + 195]
    result = decoder.decode(worth)
    assert set(result.method) <= {"priced-branching", "cpsat"}
    np.testing.assert_allclose(result.value, worth[:, np.arange(5), fitting].sum(2).max(1), rtol=0, atol=1e-10)


def test_a_limit_stops_the_runners_up_within_a_batch_of_parts(looks, monkeypatch):
    monkeypatch.setattr(partition, "BLOCK_NUMBERS", 1)
    made, parting = itertools.count(), partition.Region.parting
    monkeypatch.setattr(partition.Region, "parting", lambda *given: (next(made), parting(*given))[1])
    decoder = decispec.Decoder(spec_of({"kind": "sequence", "labels": LABELS}))
    first, second, third = decoder.top(np.random.default_rng(0).normal(size=(1, 80, 4)), 3, time_limit=10)
    assert [first.status[0], second.status[0], third.status[0]] == ["optimal", "unknown", "unknown"]
    assert next(made) <= 10
