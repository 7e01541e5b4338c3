"""The kernels for choices against plain numpy, and each way in against the others."""

import numpy as np
import pytest
from draws import pick, softmax

from decispec import Decoder, InfeasibleError, ScoreError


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
