"""Expected F on many independent labels, in time that is linear in their number.

In a set of size k, label i is worth E[y_i / x], where x = (k + weight |Y|) / (1 + weight) is from 1 to the number of
labels. 1 / x is the integral of exp(-t x) over t, and the expectation of exp(-t x) is a product over the labels. So
about a hundred rates t do the work of all the sizes that Y may have.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from decispec.solver.kernels.arrays import Floats, Ints
from decispec.solver.kernels.jit import allocating_helper, helper, inline, kernel
from decispec.solver.kernels.sums import dot

_RATES_IN_A_DOUBLING = 3
_BITS_BELOW, _BITS_ABOVE = 17, 6  # the rates run from about 2^-17 / labels to 2^6
_NEGLIGIBLE = 1e-40  # a product this small adds nothing to any sum, and denormals are slow
_FRESH_EVERY = 32  # sizes; a running product would drift from the power that it stands for


class Rates(NamedTuple):
    """1 / x is the sum of `weights * exp(-t x)`, to within the rounding of a float. All are (rates,), by rising t."""

    weights: Floats
    by_size: Floats  # t / (1 + weight)
    kept: Floats  # the share of exp(-t x) that one more true label leaves
    lost: Floats  # 1 - kept


def rates_for(labels: int, weight: float) -> Rates:
    """The trapezoid rule in log t (Beylkin and Monzón, 2010).

    With step h it errs by about 2 |Gamma(1 + 2 pi i / h)| of 1 / x, here 1e-17. One rate stands for all those below
    the least, with their weight and their mean, and errs by under 2^-51 / 16. All terms are positive, so these shares
    bound the error of an expectation too.
    """
    step, ratio = math.log(2) / _RATES_IN_A_DOUBLING, 2 ** (1 / _RATES_IN_A_DOUBLING)
    doublings = np.arange(-labels.bit_length() - _BITS_BELOW, _BITS_ABOVE)
    rates = np.ldexp(ratio ** np.arange(_RATES_IN_A_DOUBLING), doublings[:, None]).ravel()
    weights = step * np.append(rates[0] / (ratio - 1), rates)
    rates = np.append(rates[0] / (ratio + 1), rates)
    by_truth = rates * (weight / (1 + weight))
    return Rates(weights, rates / (1 + weight), np.exp(-by_truth), -np.expm1(-by_truth))


@inline
def _factor(chance: float, kept: float, lost: float) -> float:
    """A label's factor in the product. It is at least `kept`, which rounding must not undo."""
    return max(1 - chance * lost, kept)


@allocating_helper
def _terms(p: Floats, rates: Rates) -> Floats:
    """What all the labels of a row share at each rate, as far as that is not negligible. `p` is (labels,)."""
    kept, lost = rates.kept, rates.lost
    terms = np.ones(len(kept))
    for chance in p:
        for j in range(len(terms)):
            terms[j] = terms[j] * _factor(chance, kept[j], lost[j]) if terms[j] > _NEGLIGIBLE else 0.0
    count = 0
    while count < len(terms) and terms[count] > 0:
        terms[count] *= rates.weights[count] * kept[count]
        count += 1
    return terms[:count]


@helper
def _fill_at_size(size: int, terms: Floats, by_size: Floats, sized: Floats) -> None:
    for j in range(len(terms)):
        sized[j] = terms[j] * np.exp(-size * by_size[j])


@kernel
def best_independent(marginals: Floats, rising: Floats, rates: Rates) -> Floats:
    """The greatest expected F at each size, (rows, labels + 1). `rising` is the marginals with each row sorted."""
    rows, labels = marginals.shape
    best, kept, lost = np.zeros((rows, labels + 1)), rates.kept, rates.lost
    decay = np.empty(len(kept))
    _fill_at_size(1, np.ones(len(kept)), rates.by_size, decay)
    for row in range(rows):
        terms = _terms(marginals[row], rates)
        sized = np.empty(len(terms))
        taken = np.zeros(len(terms))  # over the labels so far, the sum of each one's chance over its factor
        for k in range(labels):
            if k % _FRESH_EVERY == 0:
                _fill_at_size(k, terms, rates.by_size, sized)
            chance = rising[row, labels - 1 - k]
            for j in range(len(terms)):
                taken[j] += chance / _factor(chance, kept[j], lost[j])
                sized[j] *= decay[j]
            best[row, k + 1] = dot(taken, sized)
    return best


@kernel
def worth_independent(marginals: Floats, rates: Rates, set_sizes: Ints) -> Floats:
    """What each label adds to the expected F of a set of the row's size, (rows, labels)."""
    worth, kept, lost = np.empty(marginals.shape), rates.kept, rates.lost
    for row in range(len(marginals)):
        terms = _terms(marginals[row], rates)
        sized, own = np.empty(len(terms)), np.empty(len(terms))
        _fill_at_size(max(set_sizes[row], 1), terms, rates.by_size, sized)
        for label in range(marginals.shape[1]):
            chance = marginals[row, label]
            for j in range(len(terms)):
                own[j] = chance / _factor(chance, kept[j], lost[j])
            worth[row, label] = dot(own, sized)
    return worth
