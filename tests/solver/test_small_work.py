"""Small work runs the kernels as Python. It gets the very digits that compiled code gives."""

import functools
import math
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from cases import GENERATORS
from draws import REGIMES
from test_contract import sound_cases

import decispec
from decispec.solver.kernels import forward, jit, long_chain, viterbi, waiting
from decispec.solver.kernels.choice import fill_weights
from decispec.solver.kernels.interpreting import GaveUpError, interpret
from decispec.solver.kernels.jit import kernel
from decispec.solver.kernels.precision import drowns_small_costs
from decispec.solver.kernels.records import FOUND, Automaton
from decispec.solver.kernels.sets import sort_into
from decispec.solver.kernels.sums import add_up, dot


def as_python(compiled):
    def call(*arguments):
        try:
            return interpret(compiled.py_func, arguments, 60)
        except GaveUpError:
            return compiled(*arguments)

    call.py_func = compiled.py_func
    return call


def figures(case):
    results = decispec.Decoder(case.spec).top(**case.as_list(), k=2, on_error="mark")
    results.append(decispec.Decoder(case.spec).decode(**case.as_list(), on_error="mark"))
    return [(each.outputs, each.bound, each.marginals, getattr(each, "spans", None)) for each in results]


@pytest.mark.parametrize("space", GENERATORS)
def test_python_and_compiled_code_agree_to_the_last_digit(space, monkeypatch):
    cases = [case for regime in REGIMES for _, case in sound_cases(space, regime, 4)]
    compiled = list(map(figures, cases))
    for module in [each for name, each in sys.modules.items() if name.startswith("decispec.solver.kernels.")]:
        for name, value in list(vars(module).items()):
            if hasattr(value, "py_func"):
                monkeypatch.setattr(module, name, as_python(value))
    np.testing.assert_equal(list(map(figures, cases)), compiled)


@pytest.mark.parametrize("size", [0, 15, 16, 50, 1000])
def test_long_sums_and_sorts(size):
    a, b = np.random.default_rng(size).normal(size=(2, size))
    assert dot(a, b) == interpret(dot.py_func, (a, b), 60) == pytest.approx(a @ b)
    assert add_up(a) == interpret(add_up.py_func, (a,), 60) == pytest.approx(a.sum())
    order = np.empty(size, np.uint32)
    sort_into(order, a.round(1), size)
    np.testing.assert_array_equal(order, np.argsort(a.round(1), kind="stable"))


def test_the_exponential_is_right_to_two_ulps():
    halfway = (np.arange(1009) + 0.5) * np.log(2)  # where the power of two changes
    costs = np.r_[0, np.random.default_rng(0).uniform(0, 700, 2000), halfway, 700, 1e300, np.inf]
    compiled, interpreted = np.empty((2, len(costs)))
    fill_weights(-costs, True, compiled)
    interpret(fill_weights.py_func, (-costs, True, interpreted), 60)
    np.testing.assert_array_equal(compiled, interpreted)
    np.testing.assert_array_max_ulp(compiled, [math.exp(-cost) * (cost < 700) for cost in costs], 2)


LENGTHS = [(2, 600), (9, 320), (16, 321), (20, 322)]  # the last stretch is partial, full or one position
WIDTHS = [(states, 320 + states) for states in (1, 2, 3, 4, 7, 8, 9, 12, 15, 16, 20, 23, 26, 33)]


@pytest.mark.parametrize(("states", "positions"), LENGTHS + WIDTHS)
def test_the_kernels_for_one_long_row_agree_with_those_for_many(states, positions, monkeypatch):
    rng = np.random.default_rng(states)
    table, pairs = rng.integers(0, 4, (2, positions, states)) / 3, rng.integers(0, 3, (states, states)) / 3
    table[1, 300] = np.inf
    ends = rng.permuted(np.tile(np.arange(states) % 2 == 0, (2, 1)), axis=1)
    automaton = Automaton.of(range(states), *ends, *np.nonzero(rng.random((states, states)) < 0.9))
    (picks, verdicts), (usual, expected) = (each.viterbi(table, pairs, automaton) for each in (long_chain, viterbi))
    np.testing.assert_equal((picks[0], verdicts), (usual[0], expected))
    found, expected = (each.scaled_log_normalisers(table[:1], pairs) for each in (long_chain, forward))
    assert found == pytest.approx(expected)
    for name in ("_best_path", "_log_weight"):
        monkeypatch.setattr(long_chain, name, as_python(getattr(long_chain, name)))
    np.testing.assert_equal(long_chain.viterbi(table, pairs, automaton), (picks, verdicts))
    assert long_chain.scaled_log_normalisers(table[:1], pairs) == found


def test_a_long_row_whose_gains_overflow_is_not_trusted():
    states = np.arange(5)
    automaton = Automaton.of(states, states >= 0, states >= 0, *np.nonzero(states[:, None] != states))
    table = np.random.default_rng(0).choice([-1e308, 0, np.inf], (20, 50, 5), p=[0.2, 0.7, 0.1])
    picks, verdicts = long_chain.viterbi(table, np.zeros((5, 5)), automaton)
    assert np.isin(picks, states).all()
    assert drowns_small_costs(table, picks, verdicts == FOUND).all()


def test_a_long_rows_normaliser_is_right_or_is_left_to_logarithms():
    declined = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        labels, spreads = rng.choice([2, 5, 16]), rng.choice([1, 20, 100, 400], 2)
        table, pairs = rng.random((1, 100, labels)) * spreads[0], rng.random((labels, labels)) * spreads[1]
        table -= table.min(2, keepdims=True)
        table[0, [0, -1]] += rng.uniform(-100, 300, (2, labels)) * (seed % 2)  # to start and to end
        table[rng.random(table.shape) < seed % 3 * 0.02] = np.inf
        (found,), (expected,) = long_chain.scaled_log_normalisers(table, pairs), forward.log_normalisers(table, pairs)
        declined.append(np.isnan(found))
        assert declined[-1] or found == pytest.approx(expected, rel=1e-12, abs=1e-11)
    assert 0 < np.mean(declined) < 0.5


def count_up(counts, rounds):
    for _ in range(rounds):
        for i in range(len(counts)):
            counts[i] += 1


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Makes the kernel as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(waiting, "SECONDS", 0.05)
    return functools.partial(kernel, count_up)


def test_a_kernel_is_compiled_once_python_has_taken_too_long(fresh):
    counting, counts, told = fresh(), np.zeros(3), []
    with waiting.listening(lambda: told.append(counts.tolist())):
        counting(counts, 2)
        assert not counting.signatures
        counting(counts, 10**7)
    assert (told, counts.tolist()) == ([[2] * 3], [10**7 + 2] * 3)
    (later := fresh())(counts, 1)
    assert later.stats.cache_hits


def test_warming_up_and_large_work_compile_at_once(fresh):
    with waiting.compiling_at_once():
        (warmed := fresh())(np.zeros(3), 1)
    (large := fresh())(np.zeros(200_000, int), 0)
    assert warmed.signatures and large.signatures


def test_threads_share_the_time_that_a_kernel_may_run_as_python(fresh, monkeypatch):
    counting, counts, granted = fresh(), np.zeros((8, 3)), []

    def watched(function, arguments, seconds):
        granted.append(max(seconds, 0))
        return interpret(function, arguments, seconds)

    monkeypatch.setattr(jit, "interpret", watched)
    with ThreadPoolExecutor(len(counts)) as pool:
        list(pool.map(lambda own: counting(own, 10**6), counts))
    assert sum(granted) == waiting.SECONDS
    assert (counts == 10**6).all()


def test_threads_announce_the_compiler_in_turn():
    told = []
    once = functools.cache(lambda: told.append(time.sleep(0.02)))
    with waiting.listening(once), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: waiting.announce(), range(4)))
    assert len(told) == 1


def test_a_timeout_of_the_caller_is_not_swallowed():
    def alarmed():
        raise TimeoutError

    with pytest.raises(TimeoutError):
        interpret(alarmed, (), 60)
