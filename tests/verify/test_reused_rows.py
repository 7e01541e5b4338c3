"""Rows that fitted something are known again, and new rows are not mistaken for them."""

import numpy as np
import pytest
from scipy.special import expit

import decispec
from decispec.solver.rows import Block
from decispec.verify.reuse import Digest

QUEUE = {
    "decispec": 1,
    "scores": {"kind": "probabilities", "positive": "bad"},
    "output": {"kind": "choice", "labels": ["good", "bad"]},
    "loss": {"kind": "zero_one"},
    "batch": {"kind": "capacity", "action": "bad", "max_share": 0.1},
}


def digest_of(scores, truth=None):
    digest = Digest()
    digest.add(Block(np.arange(len(scores)), np.asarray(scores, float)), None if truth is None else truth[:, None])
    return digest


def share(new, old):
    return digest_of(new).share_in(digest_of(old).stored())


def risks(seed, rows, mean=-1.0, spread=2.0):
    return expit(np.random.default_rng(seed).normal(mean, spread, rows))


@pytest.mark.parametrize("decimals", [1, 3, 15])
def test_a_digest_does_not_depend_on_order_chunks_or_type(decimals):
    p = risks(0, 50_000).round(decimals)
    truth = (p > risks(1, 50_000)).astype(np.int32)
    merged = Digest()
    for part in np.array_split(np.random.default_rng(0).permutation(len(p)), 7):
        merged.merge(digest_of(p[part].astype(np.float32), truth[part]))
    assert merged.stored() == digest_of(p, truth).stored()
    assert merged.share_in(digest_of(p, truth).stored()) == merged.share_in(digest_of(p).stored()) == 1


def test_the_hashes_are_those_that_stored_files_hold():
    narrow = digest_of([0.25, 0.5, 0.5], np.array([0, 1, 1])).stored()
    assert (narrow.scores, narrow.labelled) == ("1d1a59f70b6fd998", "d1425cd75a31ba80")
    assert narrow.sketch == "1cdb7c9e03412e36360bb04ec1"
    wide = digest_of([[0.25, 0.75]], np.array([1])).stored()
    assert (wide.scores, wide.labelled) == ("2fb1e737cacca9e9", "ac0f2b197797064f")


def test_blocks_that_are_added_together_leave_the_same_digest():
    p, truth, together = risks(0, 90_000), np.arange(90_000) % 2, Digest()
    parts = np.split(np.arange(len(p)), [0, 50_000, 50_001])
    together.add_all([Block(rows, p[rows]) for rows in parts], [truth[rows, None] for rows in parts])
    assert together.stored() == digest_of(p, truth).stored()


@pytest.mark.parametrize("decimals", [2, 4, 5, 15])
def test_many_rows_at_once_leave_the_hashes_that_a_few_at_a_time_do(decimals):
    p, slowly = risks(0, 40_000).round(decimals), Digest()
    for part in np.array_split(p, 10):
        slowly.merge(digest_of(part))
    own, others = digest_of(p)._scores, slowly._scores
    assert np.array_equal(own.least, others.least) and np.array_equal(own.counts, others.counts)


@pytest.mark.parametrize(
    ("start", "stop", "reused"),
    [(0, 1000, 1), (0, 10_000, 0.5), (2500, 7500, 0.5), (4000, 8000, 0.25), (4990, 9990, 0), (5000, 10_000, 0)],
)
def test_an_overlap_is_measured(start, stop, reused):
    p = risks(0, 10_000)
    assert share(p[start:stop], p[:5000]) == pytest.approx(reused, abs=0.1)


@pytest.mark.parametrize("decimals", [0, 1, 2, 3, 4, 5])
def test_coarse_scores_recur_and_are_not_reused(decimals):
    for seed, (old, new) in enumerate([(30, 30), (300, 300), (3000, 3000), (20_000, 300), (300, 20_000)] * 4):
        drift = (-1.0, 2.0) if seed < 10 else (3.0, 0.5)
        assert share(risks(100 + seed, new, *drift).round(decimals), risks(seed, old).round(decimals)) == 0


def test_few_distinct_scores_are_told_by_their_truth():
    p, rng = np.tile([0.2, 0.8], 1000), np.random.default_rng(0)
    first, second = ((rng.random(2000) < p).astype(np.int32) for _ in range(2))
    stored = digest_of(p, first).stored()
    assert [digest_of(p, truth).share_in(stored) for truth in (first, second, None)] == [1, 0, 0]


def test_a_policy_knows_its_rows():
    fitted = decispec.fit(QUEUE, risks(0, 500))
    (finding,) = decispec.check(fitted, risks(0, 500)[::-1]).findings
    assert (finding.code, finding.path, finding.witness["share"]) == ("rows-reused", "policy", 1)
    assert not decispec.check(fitted, risks(1, 500)).findings
    older = fitted.replace(policy=fitted.policy.model_copy(update={"digest": None}))
    assert not decispec.check(older, risks(0, 500)).findings
