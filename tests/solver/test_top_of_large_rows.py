"""On a large row, `top` solves only the parts that can hold a runner-up."""

import itertools

import numpy as np
import pytest

import decispec
from decispec.solver.search import partition
from decispec.solver.search.minimise import Search

LABELS = [f"c{i}" for i in range(2000)]
TAGS = ["O", "B-X", "I-X"]
HAMMING = {"kind": "hamming"}


def decoder(scores, output, loss):
    return decispec.Decoder({"decispec": 1, "scores": scores, "output": output, "loss": loss})


@pytest.fixture
def solved(monkeypatch):
    """How many rows each search was asked for."""
    counts, minimise = [], Search.minimise

    def counting(self, objective, request):
        counts.append(len(request.rows))
        return minimise(self, objective, request)

    monkeypatch.setattr(Search, "minimise", counting)
    return counts


@pytest.mark.parametrize("digits", [0, 1, 12])  # with few, nearly all runners-up tie
def test_the_runners_up_of_a_large_set_change_its_least_certain_labels(digits, solved):
    p = np.random.default_rng(0).random(len(LABELS)).round(digits)
    ranks = decoder({"kind": "marginals"}, {"kind": "subset", "labels": LABELS}, HAMMING).top([p], 6)
    least = np.sort(np.abs(2 * p - 1))[:5]
    extras = sorted(least @ changed for changed in itertools.product((0, 1), repeat=5))[:6]
    assert [each.expected_loss[0] for each in ranks] == pytest.approx(np.minimum(p, 1 - p).sum() + extras, abs=1e-11)
    assert len({tuple(each.outputs[0]) for each in ranks}) == 6
    assert sum(solved) < 100


def test_a_long_sequence_ranks_as_if_every_part_were_solved(solved, monkeypatch):
    rng = np.random.default_rng(0)
    scores = {"kind": "potentials", "transitions": (3 * np.eye(3) + rng.normal(size=(3, 3))).tolist()}
    crf = decoder(scores, {"kind": "sequence", "labels": TAGS, "scheme": "iob2"}, {"kind": "zero_one"})
    row = rng.normal(size=(1, 600, 3)) * 2
    outputs = [each.outputs for each in crf.top(row, 4)]
    assert sum(solved) < 100
    monkeypatch.setattr(partition, "FEW_PARTS", 600)
    assert outputs == [each.outputs for each in crf.top(row, 4)]
