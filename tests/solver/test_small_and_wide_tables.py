"""The kernels for choices against plain numpy, and each way in against the others."""

import numpy as np
import pytest
from draws import pick, softmax

from decispec import Decoder, InfeasibleError, ScoreError
from decispec.solver.kernels.sums import dot
from decispec.solver.kernels.wide_choice import OPEN, Sketch, decide_sharp


def choice(scores, values, **keys):
    labels, actions = [f"y{i}" for i in range(len(values[0]))], [f"a{i}" for i in range(len(values))]
    output = {"kind": "choice", "labels": labels, "actions": actions}
    loss = {"kind": "matrix", "rows": "actions", "values": values}
    return {"decispec": 1, "scores": scores, "output": output, "loss": loss, **keys}


BY_AMOUNT = [[0, "amount"], ["9 / (1 + amount)", 0], [1, 1]]


@pytest.mark.parametrize("seed", range(12))
def test_an_array_gets_the_digits_that_a_list_gets(seed):
    rng = np.random.default_rng(seed)
    kind, positive = [("probabilities", None), ("probabilities", "y0"), ("logits", None), ("log_odds", "y1")][seed % 4]
    given = choice({"kind": kind, "positive": positive}, BY_AMOUNT, inputs=["amount"], ties=pick(rng, "first", "last"))
    logits, inputs = rng.normal(size=(300, 2)).round(1) * 3, {"amount": rng.integers(0, 5, 300)}
    scores = softmax(logits) if kind == "probabilities" else logits
    scores = (scores[:, 0] if positive else scores).astype(pick(rng, np.float16, np.float32, np.float64))
    decoder = Decoder(given)
    assert decoder._problem.fast_path(scores, inputs, 1)
    fast, usual = decoder.decode(scores, inputs=inputs), decoder.decode(scores.tolist(), inputs=inputs)
    assert fast.to_frame(details=True).equals(usual.to_frame(details=True))
    np.testing.assert_allclose(fast.expected_loss, decoder.risks(scores, inputs).min(1), rtol=1e-13)


@pytest.mark.parametrize(
    ("row", "amount", "cause"),
    [
        ([np.nan, 0], 1.0, "is nan"),
        ([0, np.inf], 1.0, "is inf"),
        ([-np.inf, -np.inf], 1.0, "are all -inf"),
        ([0, 0], np.nan, "'amount' is nan"),
        ([0, 0], 101.0, "above its max"),
        ([0, 0], -1.0, "must be a finite number"),
    ],
)
@pytest.mark.parametrize("jobs", [1, 2])
def test_one_bad_row_among_many_is_found(row, amount, cause, jobs):
    decoder = Decoder(choice({"kind": "logits"}, BY_AMOUNT, inputs={"amount": {"max": 100}}), jobs=jobs)
    scores, amounts = np.zeros((50_000, 2), np.float32), np.ones(50_000)
    scores[40_001], amounts[40_001] = row, amount
    with pytest.raises(ScoreError, match=f"row 40001: .*{cause}"):
        decoder.decode(scores, inputs={"amount": amounts})


@pytest.mark.parametrize("seed", range(16))
def test_float32_rules_out_no_action_that_could_win(seed):
    """The actions differ by less than float32 can tell, beside costs that may be huge, tiny or negative."""
    rng, labels = np.random.default_rng(seed), 60
    matrix = rng.random(labels) - seed % 2 / 2 + rng.random((40, labels)) * pick(rng, 1e-9, 1e-7, 1)
    matrix[:, 0] *= pick(rng, 1, 1e12, 1e40)
    matrix *= pick(rng, 1, 1e-60, 1e60)
    logits = rng.normal(size=(30, labels)) * pick(rng, 1, 30)
    logits[::2, 0] = -np.inf
    result = Decoder(choice({"kind": "logits"}, matrix.tolist())).decode(logits)
    risks, sizes = softmax(logits) @ matrix.T, (softmax(logits) @ np.abs(matrix.T)).min(1)
    assert (risks[np.arange(30), result.indices] - risks.min(1) <= 2e-12 * sizes).all()
    assert (np.abs(result.expected_loss - risks.min(1)) <= 2e-12 * sizes).all()


def hard_to_sketch(rng, size):
    """Some actions are copies of others, or differ from them by less than a level, or only on unlikely labels."""
    matrix = rng.random((size, size)) if rng.random() < 0.5 else rng.integers(0, 4, (size, size)) / 3
    twins = rng.integers(size, size=size // 2)
    nudges = rng.normal(size=(size // 2, size)) * pick(rng, 0, 1e-15, 1e-9, 2e-3)
    matrix[: size // 2] = matrix[twins] + nudges
    matrix[: size // 8, size // 4 :] = rng.integers(2, size=(size // 8, 1))
    matrix[:, rng.integers(size)] *= pick(rng, 1, 0, 1e-320, 1e9)
    return (matrix + pick(rng, 0, 0, -0.5, 1e6, 1e11)) * pick(rng, 1, 1, 1e-60, 1e60)


def test_a_look_at_the_likely_labels_rules_out_no_action_that_could_win_or_tie():
    size, settled = 200, []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        matrix, last = hard_to_sketch(rng, size), seed % 2 == 0
        logits = rng.normal(size=(40, size)) * pick(rng, 3, 5, 30)
        logits[:, : size // 4] += pick(rng, 0, 6)
        weights = softmax(logits)
        picks, risks = decide_sharp(weights, Sketch.of(matrix), matrix, last)
        for row in np.flatnonzero(picks != OPEN):
            of_each = np.array([dot(weights[row], costs) for costs in matrix])
            ties = np.flatnonzero(of_each <= of_each.min() + 1e-12 * abs(of_each.min()))
            assert picks[row] == ties[-1 if last else 0]
            assert risks[row] == pytest.approx(of_each.min(), rel=2e-12, abs=0)
        settled.append((picks != OPEN).mean())
    assert 0.3 < np.mean(settled) < 0.9


@pytest.mark.parametrize(("cost", "best"), [(0.052, 1), (0.053, 0)])
def test_many_unlikely_labels_together_can_turn_a_decision(cost, best):
    matrix, p = np.ones((200, 200)), np.r_[0.95, [0.05 / 199] * 199]
    matrix[0, 0], matrix[1] = 0, np.r_[cost, [0] * 199]
    assert decide_sharp(p[None], Sketch.of(matrix), matrix, False)[0].tolist() == [best]


def test_sharp_and_flat_rows_in_one_batch_get_the_digits_that_each_gets_alone():
    rng = np.random.default_rng(0)
    matrix, logits = rng.random((210, 200)), rng.normal(size=(30, 200)) * rng.choice([0.5, 6], (30, 1))
    decoder = Decoder(choice({"kind": "logits"}, matrix.tolist()))
    together, risks = decoder.decode(logits), softmax(logits) @ matrix.T
    np.testing.assert_array_equal(together.indices, risks.argmin(1))
    np.testing.assert_allclose(together.expected_loss, risks.min(1), rtol=1e-12)
    alone = [decoder.decode(row[None]).expected_loss[0] for row in logits]
    np.testing.assert_array_equal(together.expected_loss, alone)


@pytest.mark.parametrize("ties", ["first", "last"])
def test_the_likeliest_of_many_labels(ties):
    logits, labels = np.random.default_rng(0).integers(-9, 0, (50, 80)), [f"y{i}" for i in range(80)]
    output = {"kind": "choice", "labels": labels, "actions": labels[:9:-1]}
    spec = {"decispec": 1, "scores": {"kind": "logits"}, "output": output, "loss": {"kind": "zero_one"}, "ties": ties}
    result, p = Decoder(spec).decode(logits), softmax(logits * 1.0)[:, :9:-1]
    np.testing.assert_array_equal(result.indices, p.argmax(1) if ties == "first" else 69 - p[:, ::-1].argmax(1))
    np.testing.assert_allclose(result.expected_loss, 1 - p.max(1))


def test_threads_change_neither_the_answers_nor_the_first_row_at_fault():
    output = {"kind": "subset", "labels": list("abcdefgh"), "constraints": [{"kind": "count", "min": 1}]}
    spec = {"decispec": 1, "scores": {"kind": "utilities"}, "output": output}
    scores = np.random.default_rng(0).normal(size=(140_000, 8))
    scores[[50_000, 70_000]] = -np.inf
    alone, together = (Decoder(spec, jobs=jobs).decode(scores, on_error="mark") for jobs in (1, 2))
    np.testing.assert_array_equal(alone.indices, together.indices)
    with pytest.raises(InfeasibleError, match="row 50000: no"):
        Decoder(spec, jobs=2).decode(scores)


@pytest.mark.parametrize("spread", [1, 60])
def test_a_long_chain_has_the_probability_of_the_forward_algorithm(spread):
    rng = np.random.default_rng(0)
    steps, start, emissions = rng.normal(size=(3, 3)) * spread, rng.normal(size=3) * 9, rng.normal(size=(5000, 3))
    scores = {"kind": "potentials", "transitions": steps, "start": start}
    output = {"kind": "sequence", "labels": list("abc")}
    result = Decoder({"decispec": 1, "scores": scores, "output": output, "loss": {"kind": "zero_one"}}).decode(
        [emissions]
    )
    best = total = start + emissions[0]
    for each in emissions[1:]:
        best, total = (best[:, None] + steps).max(0) + each, np.logaddexp.reduce(total[:, None] + steps) + each
    assert result.log_probability[0] == pytest.approx(best.max() - np.logaddexp.reduce(total), abs=1e-6)
