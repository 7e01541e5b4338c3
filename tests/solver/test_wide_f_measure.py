"""F-beta as an integral, against enumeration, against the sum over sizes and against a closed form."""

from itertools import product

import numpy as np
import pytest
from draws import REGIMES
from scipy.stats import binom
from test_contract import SEEDS, assert_ranked, sound_cases

import decispec
from decispec.solver.kernels import f_measure, wide_f_measure
from decispec.solver.kernels.interpreting import interpret
from decispec.solver.losses import expected_f


def decoder(labels, beta=1):
    scores = {"kind": "marginals", "assume": "independent"}
    output = {"kind": "subset", "labels": [f"c{i}" for i in range(labels)]}
    loss = {"kind": "f_beta", "beta": beta, "empty": 1}
    return decispec.Decoder({"decispec": 1, "scores": scores, "output": output, "loss": loss})


def mixed_rows(labels):
    p = np.random.default_rng(0).random((6, labels))
    p[1] **= 100
    p[2, ::4], p[2, 1::4] = 0, 1
    p[3] = p[3].round()
    p[4] = 1 - p[4] ** 4
    return p


@pytest.mark.parametrize("labels", [1, 129, 10**6])
def test_the_rates_give_a_reciprocal_to_its_last_digits(labels):
    rates, x = wide_f_measure.rates_for(labels, 0), np.geomspace(1, labels, 2000)
    np.testing.assert_allclose(np.exp(-x[:, None] * rates.by_size) @ rates.weights, 1 / x, rtol=1e-15)


def test_small_cases_against_enumeration(monkeypatch):
    monkeypatch.setattr(expected_f, "WIDE_VARIANCE", -1)
    cases = [each for regime in REGIMES for each in sound_cases("subset", regime, SEEDS)]
    cases = [(seed, case) for seed, case in cases if (case.spec.get("loss") or {}).get("kind") == "f_beta"]
    assert any(case.spec["scores"].get("assume") for _, case in cases)
    for seed, case in cases:
        assert_ranked(case, decispec.Decoder(case.spec).top(**case.as_list(), k=3, on_error="mark"), seed)


@pytest.mark.parametrize("beta", [1e-6, 0.5, 1, 3, 1e6])
def test_wide_rows_against_the_sum_over_sizes(beta, monkeypatch):
    p = mixed_rows(600)
    ours = decoder(600, beta).decode(p)
    monkeypatch.setattr(expected_f, "WIDE_VARIANCE", np.inf)
    np.testing.assert_allclose(ours.expected_loss, decoder(600, beta).decode(p).expected_loss, rtol=0, atol=1e-13)


def test_equal_labels_against_the_binomial():
    true = np.arange(20_001)
    result = decoder(20_000).decode(np.full((1, 20_000), 0.3))
    assert len(result.outputs[0]) == 20_000
    assert 1 - result.expected_loss[0] == pytest.approx(
        binom.pmf(true, 20_000, 0.3) @ (2 * true / (20_000 + true)), abs=2e-12
    )


def test_a_row_gets_the_same_digits_in_any_batch():
    p, ours = mixed_rows(600), decoder(600)
    assert [ours.decode(row[None]).expected_loss[0] for row in p] == ours.decode(p).expected_loss.tolist()


def test_python_gets_the_digits_of_compiled_code():
    p, rates = mixed_rows(40), wide_f_measure.rates_for(40, 4.0)
    for kernel, arguments in (
        (wide_f_measure.best_independent, (p, np.sort(p), rates)),
        (wide_f_measure.worth_independent, (p, rates, np.arange(6) * 7)),
    ):
        np.testing.assert_array_equal(interpret(kernel.py_func, arguments, 60), kernel(*arguments))


@pytest.mark.parametrize(("labels", "modules"), [(128, {f_measure}), (129, {f_measure, wide_f_measure})])
def test_warming_up_runs_the_kernels_that_a_row_could_need(labels, modules, monkeypatch):
    ours, called = decoder(labels), set()

    def watch(module, name):
        kernel = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: (called.add((module, name)), kernel(*given))[1])

    names = ("best_independent", "worth_independent")
    for module, name in product((f_measure, wide_f_measure), names):
        watch(module, name)
    ours.warm_up()
    assert called == set(product(modules, names))
