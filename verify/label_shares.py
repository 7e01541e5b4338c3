"""The labels' shares in scores that have no truth, if only those shares have changed (Saerens et al., 2002)."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.head import Head
from decispec.spec.fields import in_order
from decispec.spec.model import Spec
from decispec.spec.supply import Supply
from decispec.verify.evidence import DECISIVE, ODDS_MATTER
from decispec.verify.sample import Sample

_LEAST = 1e-12  # a share that is divided by
_MOST_ROUNDS = 200
_SETTLED = 1e-9


def are_exclusive(spec: Spec) -> bool:
    """Whether one label is true, so that the shares sum to 1. Otherwise each label has a share of its own."""
    return spec.traits.supplies[0] is Supply.DISTRIBUTION


def shares_in(spec: Spec, by_label: Mapping[str, float]) -> Floats:
    """In the labels' order, from shares or counts."""
    shares: Floats = np.array(in_order(by_label, spec.output.labels))
    return shares / (shares.sum() or 1) if are_exclusive(spec) else shares


def odds_apart(first: Floats, second: Floats) -> Floats:
    """The factor between the odds of two shares, whichever is the greater."""
    a, b = (np.clip(each, _LEAST, 1 - _LEAST) for each in (first, second))
    factors: Floats = np.exp(np.abs(np.log(a / (1 - a) * (1 - b) / b)))
    return factors


def nats_against(stated: Floats, found: Floats, rows: float) -> Floats:
    """For each label: the evidence against its stated share, from the share that was found in so many rows."""
    seen, said = np.maximum([[found, 1 - found], [stated, 1 - stated]], 1e-300)
    nats: Floats = rows * (seen * np.log(seen / said)).sum(0)
    return nats


def worth(weights: Floats) -> float:
    """How many rows of equal weight would give as good a mean (Kish)."""
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / (scaled @ scaled))


def decisive(labels: int) -> float:
    """The nats that one of so many shares must be off by, up or down."""
    return DECISIVE + math.log(2 * labels)


def share_tests(spec: Spec) -> int:
    """Of two labels, one mirrors the other."""
    return 1 if are_exclusive(spec) and len(spec.output.labels) == 2 else len(spec.output.labels)


def most_surely_off(spec: Spec, nats: Floats, apart: Floats) -> int | None:
    """The label whose share is most surely off, if any is by enough."""
    nats = np.where(apart >= ODDS_MATTER, nats, 0)
    label = spec.positive_side if share_tests(spec) == 1 and len(nats) == 2 else int(nats.argmax())
    return label if nats[label] > decisive(share_tests(spec)) else None


class Base(NamedTuple):
    """The shares under which the calibrated probabilities hold, and how many rows those were taken from."""

    shares: Floats
    rows: float


def base_of(spec: Spec) -> Base | None:
    """The probabilities' own mean, and not the truth's: a calibration that misses that would look like a shift."""
    scores = spec.scores
    if (record := scores.calibration and scores.calibration.fitted_on) and record.mean_probabilities:
        return Base(shares_in(spec, record.mean_probabilities), record.rows)
    return Base(shares_in(spec, scores.prior.trained), math.inf) if scores.prior else None


class Forecasts:
    """A sample's probabilities before any prior. A case is a row, or a position of a sequence."""

    def __init__(self, head: Head, sample: Sample, base: Base) -> None:
        self._are_exclusive, self._base = are_exclusive(head.spec), base
        found = [head.transforms.before_prior(block.values).probabilities() for block in sample.blocks()]
        found = [head.layout.without_overhang(p) for p in found]
        self._p = np.concatenate([p.reshape(-1, p.shape[-1]) for p in found])
        lengths = np.concatenate([np.full(len(p), p[0].size // p.shape[-1]) for p in found])
        self._starts = lengths.cumsum() - lengths
        weights = np.repeat(np.concatenate(list(sample.weights())), lengths)
        self._weights = weights / weights.sum()
        self.rows = worth(np.add.reduceat(self._weights, self._starts))

    def _questions(self, shares: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For each choice among options: their likelihoods in each case, their base shares and these shares."""
        base = np.clip(self._base.shares, _LEAST, 1 - _LEAST)
        if self._are_exclusive:
            yield self._p / base, base, shares
            return
        for p, old, new in zip(self._p.T, base, shares, strict=True):
            yield np.stack([p / old, (1 - p) / (1 - old)], 1), np.array([old, 1 - old]), np.array([new, 1 - new])

    def _by_label(self, answers: list[Floats]) -> Floats:
        return answers[0] if self._are_exclusive else np.array([each[0] for each in answers])

    def estimate(self) -> Floats:
        """The likeliest shares."""
        questions = self._questions(self._base.shares)
        return self._by_label([_likeliest(likelihoods, self._weights, base) for likelihoods, base, _ in questions])

    def errors(self, estimate: Floats) -> Floats:
        """Standard errors, from the information in these rows and, roughly, in those that gave the base."""
        errors = []
        for likelihoods, base, shares in self._questions(estimate):
            slopes = likelihoods / np.maximum(likelihoods @ shares, _LEAST)[:, None]
            information = (slopes.T * self._weights) @ slopes
            ridge = _LEAST * np.diag(1 + information.diagonal())  # labels that no score tells apart get a huge error
            variances = np.maximum(np.linalg.inv(information + ridge).diagonal() - shares**2, 0)
            errors.append(np.sqrt(variances * (1 / self.rows + (shares**2 / base).sum() / self._base.rows)))
        return self._by_label(errors)

    def evidence_against(self, assumed: Floats) -> Floats:
        """In nats, for each label. Probabilities that are corrected to the right shares average those."""
        return self._by_label([self._evidence(*question) for question in self._questions(assumed)])

    def _evidence(self, likelihoods: Floats, base: Floats, shares: Floats) -> Floats:
        joint = likelihoods * np.maximum(shares, _LEAST)
        corrected = joint / joint.sum(1, keepdims=True)
        gaps = corrected - shares
        by_row = np.add.reduceat(gaps * self._weights[:, None], self._starts)  # a row's positions vary together
        gap = np.abs(by_row.sum(0))
        # The base's rows were a sample too, and a label that was rare among them weighs more now.
        leverage = self._weights * (corrected @ (shares / base)) / self._base.rows
        variance = np.square(by_row).sum(0) + leverage @ np.square(gaps)
        # As in Bernstein's bound. A sample that lacks a rare label's sure rows shows no variance for them.
        unseen = gap * (1 / self.rows + leverage.sum()) / 2
        nats: Floats = gap**2 / np.maximum(2 * (variance + unseen), _LEAST**2)
        return nats


def _likeliest(likelihoods: Floats, weights: Floats, start: Floats) -> Floats:
    """EM, which crawls where the scores say little. So each round leaps ahead (Varadhan and Roland's SQUAREM)."""

    def fit(shares: Floats) -> float:
        return float(weights @ np.log(likelihoods @ shares))

    def step(shares: Floats) -> Floats:
        moved: Floats = np.maximum(shares * ((weights / (likelihoods @ shares)) @ likelihoods), _LEAST**2)
        return moved

    shares = start
    for _ in range(_MOST_ROUNDS):
        twice = step(once := step(shares))
        first, bend = once - shares, twice - 2 * once + shares
        if np.abs(first).max() < _SETTLED or not bend.any():
            return twice
        stride, to_beat = math.sqrt((first @ first) / (bend @ bend)), fit(twice)
        while stride > 1.5:
            leap = step(np.maximum(shares + 2 * stride * first + stride**2 * bend, twice / 100))
            if fit(leap) >= to_beat:
                twice = leap
                break
            stride /= 2
        shares = twice
    return shares
