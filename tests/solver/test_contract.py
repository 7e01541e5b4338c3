"""One contract for every space: enumeration, the kernels and CP-SAT agree. Set SEEDS for a longer run."""

import os

import numpy as np
import pytest
from cases import GENERATORS, REGIMES

import decispec

SEEDS = int(os.environ.get("SEEDS", "16"))
every_space = pytest.mark.parametrize("space", GENERATORS)


def sound_cases(space, regime, count):
    for seed in range(count):
        case = GENERATORS[space](np.random.default_rng([seed, REGIMES.index(regime)]), regime)
        try:
            decispec.Decoder(case.spec)
        except decispec.SpecError as error:
            assert {finding.code for finding in error.findings} == {"infeasible-output"}
            assert not any(case.ranked), f"seed {seed}: a feasible spec was rejected"
        else:
            yield seed, case


def assert_ranked(case, results, where):
    sign = -1 if case.spec["scores"]["kind"] == "utilities" else 1
    for row, ranked in enumerate(case.ranked):
        found = [result for result in results if result.status[row] == "optimal"]
        assert len(found) == min(len(results), len(ranked)), (where, row)
        assert all(
            result.status[row] == "infeasible" and result.outputs[row] is None for result in results[len(found) :]
        )
        assert len({repr(result.outputs[row]) for result in found}) == len(found), (where, row)
        totals = {repr(output): total for total, output in ranked}
        for result, (best, _) in zip(found, ranked, strict=False):
            assert totals[repr(result.outputs[row])] == pytest.approx(best, rel=1e-15, abs=1e-11), (where, row)
            reported = result.expected_loss[row] if result.value is None else sign * result.value[row]
            assert reported == pytest.approx(best, rel=1e-12, abs=1e-10), (where, row)


@every_space
@pytest.mark.parametrize("regime", REGIMES)
def test_both_engines_give_the_k_best_of_enumeration(space, regime):
    for seed, case in sound_cases(space, regime, SEEDS):
        for engine, k in (("auto", 4), ("cpsat", 2)):
            decoder = decispec.Decoder(case.spec, engine)
            assert_ranked(case, [decoder.decode(case.scores, on_error="mark")], (seed, engine))
            assert_ranked(case, decoder.top(case.scores, k, on_error="mark"), (seed, engine, k))


@every_space
def test_a_row_gets_the_same_answer_in_any_batch(space):
    for _, case in sound_cases(space, "ties", 8):
        together = decispec.Decoder(case.spec, jobs=2).decode(case.scores[::-1] * 20, on_error="mark")
        alone = [decispec.Decoder(case.spec, jobs=1).decode([row], on_error="mark") for row in case.scores[::-1]]
        assert together.outputs == [result.outputs[0] for result in alone] * 20
        np.testing.assert_array_equal(together.bound, [result.bound[0] for result in alone] * 20)


@every_space
@pytest.mark.parametrize("engine", ["auto", "cpsat"])
def test_an_empty_batch_gives_an_empty_result(space, engine):
    for _, case in sound_cases(space, "smooth", 6):
        decoder = decispec.Decoder(case.spec, engine).warm_up()
        for empty in ([], np.zeros((0, *case.scores[0].shape))):
            for result in (decoder.decode(empty), *decoder.top(empty, 2)):
                assert (len(result), result.outputs, len(result.indices), len(result.to_frame())) == (0, [], 0, 0)


@every_space
def test_a_bad_row_is_named_or_marked_and_scores_are_not_changed(space):
    for _, case in sound_cases(space, "smooth", 6):
        decoder, scores = decispec.Decoder(case.spec), [row.copy() for row in case.scores]
        scores[1][...] = np.nan
        before = [row.copy() for row in scores]
        with pytest.raises(decispec.ScoreError, match=r"row 1: .* is nan"):
            decoder.decode(scores)
        marked, clean = decoder.decode(scores, on_error="mark"), decoder.decode(case.scores, on_error="mark")
        assert (marked.status[1], list(marked.errors)) == ("invalid", [1])
        assert marked.outputs == [clean.outputs[0], None, *clean.outputs[2:]]
        assert (marked.indices[1] == (False if marked.indices.dtype == bool else -1)).all()
        np.testing.assert_equal(scores, before)


@pytest.mark.parametrize("space", ["subset", "sequence", "matching", "tree"])
def test_the_first_infeasible_row_raises(space):
    raised = 0
    for _, case in sound_cases(space, "zeros", 30):
        if [] in case.ranked:
            with pytest.raises(decispec.InfeasibleError, match=f"row {case.ranked.index([])}: (no|every) "):
                decispec.Decoder(case.spec).decode(case.scores)
            raised += 1
    assert raised
