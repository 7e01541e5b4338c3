"""One contract for every space: enumeration, the kernels and CP-SAT agree. Set SEEDS for a longer run."""

import functools
import os
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from cases import GENERATORS
from draws import REGIMES
from features import CONSTRAINTS, REQUIRED, features_of
from head_cases import heads
from masks import masked

import decispec
from decispec.solver.search import partition
from decispec.spec.outputs import OUTPUTS

USUAL_SEEDS = 16
SEEDS = int(os.environ.get("SEEDS", USUAL_SEEDS))
every_space = pytest.mark.parametrize("space", GENERATORS)


@functools.cache
def sound_case(space, regime, seed):
    """None if the spec is rightly rejected. Enumeration is slow, so the tests share their cases."""
    rng = np.random.default_rng([seed, REGIMES.index(regime)])
    if space == "heads":
        case = heads(rng, lambda own: sound_case(own, regime, int(rng.integers(max(seed, USUAL_SEEDS)))))
    else:
        case = GENERATORS[space](rng, regime)
    try:
        decispec.Decoder(case.spec)
    except decispec.SpecError as error:
        assert {finding.code for finding in error.findings} == {"infeasible-output"}
        assert not any(case.ranked), f"seed {seed}: a feasible spec was rejected"
        return None
    return case


def sound_cases(space, regime, count):
    count = count // 2 if space in ("entities", "spans") else count  # their cases take twice as long
    cases = [(seed, case) for seed in range(count) if (case := sound_case(space, regime, seed))]
    assert cases, f"no sound {space} in {count} draws"
    return cases


def reported_total(case, result, row):
    """None for an order, which gives no figure."""
    if "heads" in case.spec:
        if all(head["scores"]["kind"] == "utilities" for head in case.spec["heads"].values()):
            return -result.value[row]
        return (result.value if result.expected_loss is None else result.expected_loss)[row]
    scores = case.spec["scores"]
    if scores["kind"] in ("margins", "ranking_scores") and not scores.get("calibration"):
        assert result.expected_loss is None
        return None
    if scores["kind"] == "utilities":
        return -result.value[row]
    return result.value[row] if scores["kind"] == "costs" else result.expected_loss[row]


def assert_ranked(case, results, where):
    for row, ranked in enumerate(case.ranked):
        found = [result for result in results if result.status[row] == "optimal"]
        assert len(found) == min(len(results), len(ranked)), (where, row)
        assert all(
            result.status[row] == "infeasible" and result.outputs[row] is None for result in results[len(found) :]
        )
        assert len({repr(result.outputs[row]) for result in found}) == len(found), (where, row)
        totals = {repr(output): total for total, output in ranked}
        for result, (best, _) in zip(found, ranked, strict=False):
            own = totals[repr(result.outputs[row])]
            assert abs(own - best) <= 1e-11, (where, row)
            if (reported := reported_total(case, result, row)) is not None:
                assert reported == pytest.approx(float(best), rel=1e-12, abs=1e-10), (where, row)
        if case.is_single and (tied := case.tied(row)):
            winner = tied[0] if case.spec["ties"] == "first" else tied[-1]
            assert results[0].outputs[row] == winner, (where, row)


@pytest.mark.parametrize("space", [*GENERATORS, "heads"])
@pytest.mark.parametrize("regime", REGIMES)
def test_both_engines_give_the_k_best_of_enumeration(space, regime):
    for seed, case in sound_cases(space, regime, SEEDS // 2 if space == "heads" else SEEDS):
        given = case.as_array() if seed % 2 else case.as_list()
        for engine, k in (("auto", 4), ("cpsat", 2)):
            decoder = decispec.Decoder(case.spec, engine)
            assert_ranked(case, [decoder.decode(**given, on_error="mark")], (seed, engine))
            assert_ranked(case, decoder.top(**given, k=k, on_error="mark"), (seed, engine, k))


@every_space
@pytest.mark.parametrize("regime", REGIMES)
def test_a_mask_takes_outputs_away_and_changes_nothing_else(space, regime):
    for seed, unmasked in sound_cases(space, regime, SEEDS // 2):
        case, masks = masked(unmasked, np.random.default_rng(seed))
        given = case.as_list() | {"allowed": masks}
        if seed % 2 and space in ("sequence", "entities", "spans", "tree"):
            given = case.as_array() | {"allowed": replace(case, scores=[x * 1.0 for x in masks]).as_array()["scores"]}
        decoder = decispec.Decoder(case.spec, "cpsat" if seed % 4 == 0 else "auto")
        assert_ranked(case, [decoder.decode(**given, on_error="mark")], seed)
        assert_ranked(case, decoder.top(**given, k=3, on_error="mark"), seed)


@every_space
def test_small_rows_that_are_taken_for_large_get_the_k_best_of_enumeration(space, monkeypatch):
    monkeypatch.setattr(partition, "FEW_PARTS", 1)
    monkeypatch.setattr(partition, "FEW_CELLS", 0)
    for regime in REGIMES:
        for seed, case in sound_cases(space, regime, SEEDS // 4):
            assert_ranked(case, decispec.Decoder(case.spec).top(**case.as_list(), k=4, on_error="mark"), (regime, seed))


@every_space
def test_the_cases_draw_every_feature(space):
    cases = [case for regime in REGIMES for _, case in sound_cases(space, regime, USUAL_SEEDS)]
    drawn = {feature for case in cases for feature in features_of(case)}
    assert REQUIRED[space] - drawn == set()


@every_space
def test_an_array_and_lists_get_the_same_answer(space):
    for _, case in sound_cases(space, "ties", USUAL_SEEDS):
        decoder = decispec.Decoder(case.spec)
        from_array = decoder.decode(**case.as_array(), on_error="mark")
        for scores in (case.scores, [row.tolist() for row in case.scores]):
            from_list = decoder.decode(scores, inputs=case.inputs, on_error="mark")
            assert from_list.outputs == from_array.outputs
            np.testing.assert_array_equal(from_list.indices, from_array.indices)
            np.testing.assert_equal(from_list.bound, from_array.bound)


@every_space
def test_a_row_gets_the_same_answer_in_any_batch(space):
    for _, case in sound_cases(space, "ties", 8):
        rows = list(range(len(case.scores)))[::-1]
        together = decispec.Decoder(case.spec, jobs=2).decode(**case.take(rows * 20).as_list(), on_error="mark")
        alone = [
            decispec.Decoder(case.spec, jobs=1).decode(**case.take([row]).as_list(), on_error="mark") for row in rows
        ]
        assert together.outputs == [result.outputs[0] for result in alone] * 20
        if together.bound is not None:  # an order has none
            np.testing.assert_array_equal(together.bound, [result.bound[0] for result in alone] * 20)


@every_space
@pytest.mark.parametrize("engine", ["auto", "cpsat"])
def test_an_empty_batch_gives_an_empty_result(space, engine):
    for _, case in sound_cases(space, "smooth", 6):
        decoder, inputs = decispec.Decoder(case.spec, engine).warm_up(), case.take([]).inputs
        for empty in ([], np.zeros((0, *case.scores[0].shape))):
            for result in (decoder.decode(empty, inputs=inputs), *decoder.top(empty, 2, inputs=inputs)):
                assert (len(result), result.outputs, len(result.indices), len(result.to_frame())) == (0, [], 0, 0)


@every_space
def test_a_bad_row_is_named_or_marked_and_scores_are_not_changed(space):
    for _, case in sound_cases(space, "smooth", 6):
        decoder, scores = decispec.Decoder(case.spec), [row.copy() for row in case.scores]
        scores[1] = np.full(scores[1].shape, np.nan)
        before = [row.copy() for row in scores]
        with pytest.raises(decispec.ScoreError, match=r"row 1: .* is nan"):
            decoder.decode(scores, inputs=case.inputs)
        marked = decoder.decode(scores, inputs=case.inputs, on_error="mark")
        clean = decoder.decode(**case.as_list(), on_error="mark")
        assert (marked.status[1], list(marked.errors)) == ("invalid", [1])
        assert marked.outputs == [clean.outputs[0], None, *clean.outputs[2:]]
        assert (marked.indices[1] == (False if marked.indices.dtype == bool else -1)).all()
        np.testing.assert_equal(scores, before)


@pytest.mark.parametrize("space", ["subset", "sequence", "entities", "spans", "matching", "tree"])
def test_the_first_infeasible_row_raises(space):
    cases = (sound_case(space, "zeros", seed) for seed in range(500))  # such rows are rare among subsets
    stuck = list(islice((case for case in cases if case and [] in case.ranked), 3))
    assert stuck
    for case in stuck:
        with pytest.raises(decispec.InfeasibleError, match=f"row {case.ranked.index([])}: (no|every) "):
            decispec.Decoder(case.spec).decode(case.scores)


@pytest.mark.parametrize("regime", REGIMES)
def test_masks_on_heads_take_outputs_away(regime):
    for seed, unmasked in sound_cases("heads", regime, SEEDS // 3):
        case, masks = unmasked.masked(np.random.default_rng(seed))
        decoder = decispec.Decoder(case.spec, "cpsat" if seed % 4 == 0 else "auto")
        assert_ranked(case, decoder.top(**case.as_list(), allowed=masks, k=3, on_error="mark"), seed)


def test_heads_get_the_same_answer_in_any_batch():
    for _, case in sound_cases("heads", "ties", SEEDS // 2):
        decoder, rows = decispec.Decoder(case.spec), list(range(case.rows))[::-1]
        together = decoder.decode(**case.take(rows * 20).as_array(), on_error="mark")
        alone = [decoder.decode(**case.take([row]).as_list(), on_error="mark") for row in rows]
        assert together.outputs == [result.outputs[0] for result in alone] * 20
        assert decoder.decode(**case.take([]).as_list()).outputs == []


@pytest.mark.parametrize("space", ["sequence", "spans", "matching", "tree"])
def test_the_cases_reach_the_pricing_of_constraints(space):
    cases = (case for regime in REGIMES for _, case in sound_cases(space, regime, USUAL_SEEDS))
    ranks = (rank for case in cases for rank in decispec.Decoder(case.spec).top(**case.as_list(), k=4, on_error="mark"))
    assert any("priced-branching" in rank.method for rank in ranks)


def test_the_cases_with_heads_mix_every_space_and_reach_every_solver():
    cases = [case for regime in REGIMES for _, case in sound_cases("heads", regime, USUAL_SEEDS // 2)]
    specs = [head for case in cases for head in case.spec["heads"].values()]
    results = [decispec.Decoder(case.spec).decode(**case.as_list(), on_error="mark") for case in cases]
    assert {spec["output"]["kind"] for spec in specs} >= set(GENERATORS) & set(OUTPUTS.kinds)
    assert {f"constraint: {rule['kind']}" for case in cases for rule in case.constraints} == CONSTRAINTS
    assert {method for result in results for method in result.method} >= {"heads-alone", "branch-and-bound", "cpsat"}
    assert any("infeasible" in result.status for result in results)
