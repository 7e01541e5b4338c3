"""A spec around any scikit-learn classifier, and scorers for its loss and for penalised rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from decispec.decoder import Decoder, problem_of
from decispec.io.frames import column_names
from decispec.result import Result
from decispec.scoring_rules import score
from decispec.solver.arrays import Array, Floats
from decispec.solver.rows import Rows
from decispec.solver.scores.blocks import as_array
from decispec.solver.truth import Truth
from decispec.spec.errors import DecispecError, ScoreError, listing, missing_extra
from decispec.spec.loading.reading import SpecLike
from decispec.spec.model import Spec

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
    from sklearn.pipeline import Pipeline
    from sklearn.utils import get_tags
    from sklearn.utils.metadata_routing import MetadataRequest
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.validation import check_is_fitted
except ImportError:
    raise missing_extra("sklearn", "decispec.sklearn") from None

__all__ = ["DecisionClassifier", "loss_scorer", "penalised_scorer"]

_METHODS = {
    "probabilities": "predict_proba",
    "marginals": "predict_proba",
    "log_probabilities": "predict_log_proba",
    **dict.fromkeys(("logits", "log_odds", "margins", "ranking_scores"), "decision_function"),
}


def _name(value: Any, labels: Sequence[str]) -> str:
    """A class of 1.0 is the label "1", unless there is one called "1.0"."""
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value)) if is_whole and str(value) not in labels else str(value)


def _is_multilabel(spec: Spec) -> bool:
    return not spec.traits.has_one_true_label


def _scores(spec: Spec, estimator: Any, X: Any) -> Floats:
    """The estimator's scores of the declared kind, in the spec's order of columns."""
    method, labels = _method(spec, estimator), spec.output.labels
    given = getattr(estimator, method)(X)
    if _is_multilabel(spec):  # the columns of a multilabel y have no names
        return np.column_stack([each[:, -1] for each in given]) if isinstance(given, list) else np.asarray(given)
    classes = _classes(spec, estimator)
    if given.ndim == 1:  # the margin of the second class
        given = np.column_stack([-given, given] if spec.scores.positive else [np.zeros(len(given)), given])
    # A class that a fold never saw has probability 0, or ranks last.
    if spec.scores.kind in ("margins", "ranking_scores"):
        unseen = given.min(initial=0) - 1
    else:
        unseen = 0.0 if method == "predict_proba" else -np.inf
    scores = np.full((len(given), len(labels)), unseen)
    scores[:, [labels.index(name) for name in classes]] = given
    return scores[:, labels.index(spec.scores.positive)] if spec.scores.positive else scores


def _method(spec: Spec, estimator: Any) -> str:
    if spec.scores.kind not in _METHODS or not spec.traits.has_classes or spec.traits.has_lengths:
        raise DecispecError(f"a classifier gives no {spec.scores.kind} for a {spec.output.kind}")
    if not hasattr(estimator, method := _METHODS[spec.scores.kind]):
        raise DecispecError(
            f"the spec declares {spec.scores.kind}, which come from `{method}`, and {type(estimator).__name__} has none"
        )
    settings = estimator.get_params() if method == "decision_function" and hasattr(estimator, "get_params") else {}
    if len(spec.output.labels) > 2 and any(
        key.endswith("decision_function_shape") and value == "ovo" for key, value in settings.items()
    ):
        raise DecispecError("decision_function_shape='ovo' scores pairs of classes, not classes; use 'ovr'")
    return method


def _classes(spec: Spec, estimator: Any) -> list[str]:
    classes = [_name(each, spec.output.labels) for each in estimator.classes_]
    if unknown := [name for name in classes if name not in spec.output.labels]:
        raise ScoreError(
            f"the estimator's classes {listing(unknown)} are not among the labels {listing(spec.output.labels)}"
        )
    return classes


def _inputs(spec: Spec, X: Any, given: Any) -> Any:
    """By name from a mapping or a frame, by position from an array, or else from the columns of X."""
    if given is None or not spec.inputs:
        return X if spec.inputs and column_names(X) else None
    if column_names(given) is not None:
        return given
    values = np.atleast_1d(as_array(given, "inputs"))
    columns = values.reshape(len(values), -1).T
    if len(columns) != len(spec.inputs):
        raise ScoreError(f"expected a column for each of the inputs {listing(spec.inputs)}, found {len(columns)}")
    return dict(zip(spec.inputs, columns, strict=True))


def _delegate(method: str) -> Any:
    def call(self: Any, X: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.estimator_, method)(X)

    call.__name__, call.__doc__ = method, "The wrapped estimator's own scores."
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))(call)


class DecisionClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Fits a clone of `estimator`, and predicts the spec's optimal decisions.

    A spec that is a dict may leave out `output`, for a choice among the classes seen in `fit`. With no spec at all,
    the likeliest class is predicted.
    """

    def __init__(self, estimator: Any, spec: SpecLike | None = None) -> None:
        self.estimator = estimator
        self.spec = spec

    def fit(self, X: Any, y: Any, **fit_params: Any) -> DecisionClassifier:
        estimator, spec = clone(self.estimator).fit(X, y, **fit_params), self.spec
        if spec is None:
            spec = {"decispec": 1, "scores": {"kind": "probabilities"}, "loss": {"kind": "zero_one"}}
        if isinstance(spec, dict) and "output" not in spec:
            spec = {
                **spec,
                "output": {"kind": "choice", "labels": [str(each) for each in estimator.classes_]},
            }
        decoder = Decoder(spec)
        _method(decoder.spec, estimator)
        if not _is_multilabel(decoder.spec):
            _classes(decoder.spec, estimator)
        self.estimator_, self.decoder_, self.classes_ = estimator, decoder, estimator.classes_
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(estimator, name):
                setattr(self, name, getattr(estimator, name))
        return self

    def decide(self, X: Any, inputs: Any = None) -> Result:
        """The decoder's whole Result."""
        check_is_fitted(self)
        spec = self.decoder_.spec
        return self.decoder_.decode(_scores(spec, self.estimator_, X), inputs=_inputs(spec, X, inputs))

    def predict(self, X: Any, inputs: Any = None) -> Array:
        """Classes, where every action is one; else the actions' names. A set is a row of 0 and 1."""
        result, spec = self.decide(X, inputs), self.decoder_.spec
        if not spec.is_single:
            return result.indices.astype(int)
        places = {name: i for i, name in enumerate(_classes(spec, self.estimator_))}
        if all(action in places for action in spec.actions):
            classes: Array = self.classes_[[places[action] for action in spec.actions]][result.indices]
            return classes
        return np.array(result.outputs, object)

    predict_proba = _delegate("predict_proba")
    predict_log_proba = _delegate("predict_log_proba")
    decision_function = _delegate("decision_function")

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        return tags


def _own_decoder(estimator: Any) -> Decoder | None:
    """That of a DecisionClassifier, also at the end of a pipeline or as the winner of a search."""
    if isinstance(estimator, Pipeline):
        return _own_decoder(estimator[-1])
    if hasattr(estimator, "best_estimator_"):
        return _own_decoder(estimator.best_estimator_)
    return estimator.decoder_ if isinstance(estimator, DecisionClassifier) else None


class _LossScorer:
    """What `loss_scorer` returns. It is a class so that a fitted search can be pickled."""

    def __init__(self, spec: SpecLike) -> None:
        self.decoder = Decoder(spec)
        if self.decoder.spec.loss is None:
            raise DecispecError("the spec has no loss to score by")

    def __call__(self, estimator: Any, X: Any, y: Any, inputs: Any = None) -> float:
        spec, head = self.decoder.spec, problem_of(self.decoder).head
        scores = _scores(spec, estimator, X)
        decoder = _own_decoder(estimator) or self.decoder  # its own decisions may follow another spec
        own_scores = scores if decoder is self.decoder else _scores(decoder.spec, estimator, X)
        decided = decoder.decode(own_scores, inputs=_inputs(decoder.spec, X, inputs)).outputs
        blocks, total = head.blocks(Rows(scores, inputs=_inputs(spec, X, inputs))), 0.0
        truth = Truth(head, np.asarray(y).astype(bool) if _is_multilabel(spec) else y, blocks.size)
        for block in blocks:
            picks = np.array([head.space.picks_of(decided[row], head.shape(block)) for row in block.rows], np.int32)
            total += head.realised(block, truth.picks(block), picks).sum()
        return -total / blocks.size

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner="loss_scorer")
        request.score.add_request(param="inputs", alias=True)
        return request


class _PenalisedScorer:
    """What `penalised_scorer` returns."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        p, truth = estimator.predict_proba(X), np.asarray(y).tolist()
        columns = {label: i for i, label in enumerate(dict.fromkeys([*estimator.classes_.tolist(), *truth]))}
        p = np.pad(p, ((0, 0), (0, len(columns) - p.shape[1])))
        return -float(score(p, [columns[label] for label in truth], **self.options).mean())

    def get_metadata_routing(self) -> Any:
        return MetadataRequest(owner="penalised_scorer")


def loss_scorer(spec: SpecLike) -> Any:
    """Minus the mean realised loss. A plain classifier is judged by the spec's decisions on its scores."""
    return _LossScorer(spec)


def penalised_scorer(rule: str = "brier", penalty: Any = "published", **options: Any) -> Any:
    """Minus the mean of `decispec.score`, which takes the same options."""
    score([[0.5, 0.5]], [0], rule, penalty, **options)  # a search would turn a mistake into a NaN for every fold
    return _PenalisedScorer({"rule": rule, "penalty": penalty, **options})
