"""Scorers for a spec's loss and for penalised rules. They are classes so that a fitted search can be pickled."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest

from decispec.decoder import Decoder, problem_of
from decispec.scoring_rules import score
from decispec.sklearn.classifier import DecisionClassifier
from decispec.sklearn.inputs import has_column, inputs_of
from decispec.sklearn.nesting import layers, transformed
from decispec.sklearn.scores import scores_of
from decispec.sklearn.targets import is_multilabel, marks_of, named_columns, true_places
from decispec.solver.arrays import Floats
from decispec.solver.rows import Rows
from decispec.spec.errors import DecispecError, ScoreError, listing
from decispec.spec.heads import one_output
from decispec.spec.loading.reading import SpecLike
from decispec.spec.outputs.base import Decision
from decispec.verify.scoring.costs import costs_of


class _Scorer:
    """How scikit-learn learns what to hand a scorer, with metadata routing and without."""

    _requests: Mapping[str, bool | str | None] = {"sample_weight": True}

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """As on scikit-learn's scorers: True, False, None, or the name that the metadata is passed under."""
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError("set_score_request needs sklearn.set_config(enable_metadata_routing=True)")
        if unknown := requests.keys() - self._requests.keys():
            raise TypeError(f"this scorer takes {listing(self._requests)}, not {listing(sorted(unknown))}")
        self._requests = {**self._requests, **requests}
        return self

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner=repr(self))
        for name, alias in self._requests.items():
            request.score.add_request(param=name, alias=alias)
        return request

    def _accept_sample_weight(self) -> bool:
        """A search asks this of each of its scorers when routing is off."""
        return True


def _mean(losses: Floats, sample_weight: Any) -> float:
    if sample_weight is None:
        return float(losses.mean())
    weights = np.asarray(sample_weight, float)
    if weights.shape != losses.shape:
        raise ScoreError(f"there are {len(losses)} rows, and sample_weight has shape {weights.shape}")
    if not (np.isfinite(weights).all() and weights.sum() > 0):
        raise ScoreError("sample_weight must be finite, with a sum above 0")
    counted = weights != 0  # a row with no weight may have an infinite loss
    return float(np.average(losses[counted], weights=weights[counted]))


def _own_decisions(model: DecisionClassifier, seen: Any, true_inputs: Any, given: Any) -> list[Decision]:
    """What `predict` decides, given X as the pipelines around the model hand it over."""
    spec = model.decoder_.spec
    # Where the steps drop the inputs' columns, `predict` has to be given the true ones.
    is_seen = all(has_column(seen, name) for name in spec.inputs)
    inputs = inputs_of(spec, seen, given, true_inputs) if is_seen else true_inputs
    return model.decoder_.decode(model._scores(spec, seen), inputs=inputs).outputs


class _LossScorer(_Scorer):
    """What `loss_scorer` returns."""

    _requests: Mapping[str, bool | str | None] = {"sample_weight": True, "inputs": True}

    def __init__(self, spec: SpecLike) -> None:
        self.decoder = Decoder(spec)
        if one_output(self.decoder.spec, "`loss_scorer`").loss is None:
            raise DecispecError("the spec has no loss to score by")

    def __repr__(self) -> str:
        return f"loss_scorer({self.decoder!r})"

    def __call__(self, estimator: Any, X: Any, y: Any, inputs: Any = None, sample_weight: Any = None) -> float:
        spec, head = self.decoder.spec, problem_of(self.decoder).head
        truth, mark = marks_of(spec, y) if is_multilabel(spec) else (true_places(spec, y), 1)
        columns, true_inputs = named_columns(spec, y), inputs_of(spec, X, inputs)
        if isinstance(model := layers(estimator)[-1], DecisionClassifier):  # its decisions may follow another spec
            model = model._fitted()
            own_inputs = inputs_of(model.decoder_.spec, X, inputs)
            seen = transformed(estimator, X)
            decided, scores = _own_decisions(model, seen, own_inputs, inputs), model._scores(spec, seen)
            columns = columns or model._columns
        else:
            scores = scores_of(spec, estimator, X, columns=columns, mark=mark)
            decided = self.decoder.decode(scores, inputs=true_inputs).outputs
        if len(truth) != len(scores):
            raise ScoreError(f"there are {len(scores)} rows of scores and {len(truth)} of truth")
        if columns and is_multilabel(spec):
            truth = truth[:, [columns.index(label) for label in spec.output.labels]]
        losses = np.empty(len(scores))
        for block in head.blocks(Rows(scores, inputs=true_inputs)):
            picks = np.array([head.space.picks_of(decided[row], head.shape(block)) for row in block.rows], np.int32)
            losses[block.rows] = head.realised(block, truth[block.rows].astype(np.int32), picks)
        return -_mean(losses, sample_weight)


class _PenalisedScorer(_Scorer):
    """What `penalised_scorer` returns."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options

    def __repr__(self) -> str:
        return f"penalised_scorer({', '.join(f'{key}={value!r}' for key, value in self.options.items())})"

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        p, truth = estimator.predict_proba(X), np.asarray(y).ravel().tolist()
        columns = {label: i for i, label in enumerate(dict.fromkeys([*estimator.classes_.tolist(), *truth]))}
        p = np.pad(p, ((0, 0), (0, len(columns) - p.shape[1])))
        return -_mean(score(p, [columns[label] for label in truth], **self.options), sample_weight)


def loss_scorer(spec: SpecLike) -> Any:
    """Minus the mean realised loss. A plain classifier is judged by the spec's decisions on its scores."""
    return _LossScorer(spec)


def penalised_scorer(rule: str = "brier", penalty: Any = "published", **options: Any) -> Any:
    """Minus the mean of `decispec.score`, which takes the same options."""
    classes = costs.classes if (costs := costs_of(options.get("costs"))) else 2
    score(
        [[1 / classes] * classes], [0], rule, penalty, **options
    )  # a search would turn a mistake into a NaN for every fold
    return _PenalisedScorer({"rule": rule, "penalty": penalty, **options})
