"""A fitted estimator's scores, of the kind and in the order that a spec declares."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.multiclass import OneVsRestClassifier

from decispec.sklearn.nesting import layers
from decispec.sklearn.targets import is_multilabel, label_places
from decispec.solver.arrays import Array, Floats
from decispec.spec.errors import DecispecError, ScoreError
from decispec.spec.model import Spec

_METHODS = {
    "probabilities": "predict_proba",
    "marginals": "predict_proba",
    "log_probabilities": "predict_log_proba",
    **dict.fromkeys(("logits", "log_odds", "margins", "ranking_scores"), "decision_function"),
}
_ORDERS = ("margins", "ranking_scores")


def method_of(spec: Spec, estimator: Any) -> str:
    if spec.scores.over:
        raise DecispecError("a classifier scores its classes, and `scores.over` asks for a column for each node")
    if spec.scores.kind not in _METHODS or not spec.traits.has_classes or spec.traits.has_lengths:
        raise DecispecError(f"a classifier gives no {spec.scores.kind} for a {spec.output.form_name}")
    if not hasattr(estimator, method := _METHODS[spec.scores.kind]):
        raise DecispecError(
            f"the spec declares {spec.scores.kind}, which come from `{method}`, and {type(estimator).__name__} has none"
        )
    if method == "decision_function" and len(spec.output.labels) > 2 and _scores_pairs(estimator):
        raise DecispecError("decision_function_shape='ovo' scores pairs of classes, not classes; use 'ovr'")
    return method


def _scores_pairs(estimator: Any) -> bool:
    innermost = layers(estimator)[-1]
    settings = innermost.get_params() if hasattr(innermost, "get_params") else {}
    return any(key.endswith("decision_function_shape") and value == "ovo" for key, value in settings.items())


def scores_of(
    spec: Spec,
    estimator: Any,
    X: Any,
    classes: Array | None = None,
    columns: Sequence[str] | None = None,
    mark: object = 1,
) -> Floats:
    """(rows, labels), or (rows,) under `positive`.

    `classes` stand in for the estimator's own. `columns` are the labels in the order of a multilabel `y`, and `mark`
    is its value for a true label.
    """
    given = getattr(estimator, method_of(spec, estimator))(X)
    if not is_multilabel(spec):
        return _by_class(spec, estimator.classes_ if classes is None else classes, given)
    if isinstance(given, list):
        scores = _by_output(spec, estimator.classes_, given, mark)
    else:
        scores = _with_constants(spec, layers(estimator)[-1], np.array(given, float), mark)
    return scores if columns is None else scores[:, [columns.index(label) for label in spec.output.labels]]


def _never(spec: Spec, given: Floats) -> float:
    """A class that a fold never saw has probability 0, or ranks last."""
    if spec.scores.kind in _ORDERS:
        return float(given.min(initial=0)) - 1
    return 0.0 if _METHODS[spec.scores.kind] == "predict_proba" else -np.inf


def _by_class(spec: Spec, classes: Array, given: Floats) -> Floats:
    labels, places = spec.output.labels, label_places(spec, classes)
    if given.ndim == 1:  # the margin of the second class
        given = np.column_stack([-given, given] if spec.scores.positive else [np.zeros(len(given)), given])
    if given.shape[1] != len(places):
        raise ScoreError(f"the estimator gives {given.shape[1]} columns of scores, and was fitted on {len(places)}")
    scores = np.full((len(given), len(labels)), _never(spec, given))
    if len(set(places.tolist())) == len(places):
        scores[:, places] = given
    else:  # several classes stand for one label
        in_logs = np.maximum if spec.scores.kind in _ORDERS else np.logaddexp
        merge = np.add if _METHODS[spec.scores.kind] == "predict_proba" else in_logs
        merge.at(scores.T, places, given.T)
        if spec.scores.positive and _METHODS[spec.scores.kind] == "decision_function":
            scores = scores - scores[:, ::-1]
    return scores[:, labels.index(spec.scores.positive)] if spec.scores.positive else scores


def _by_output(spec: Spec, classes: Sequence[Any], given: list[Floats], mark: object) -> Floats:
    """Each label has classes of its own: one only, if it was never true or always true."""
    scores = np.column_stack([each[:, -1] for each in given]).astype(float)
    is_never_true = [len(own) == 1 and own[0] != mark for own in classes]
    scores[:, is_never_true] = _never(spec, scores)
    return scores


def _with_constants(spec: Spec, estimator: Any, scores: Floats, mark: object) -> Floats:
    """For a label that never varied, OneVsRestClassifier gives the mark itself, and 0 would pass for even odds."""
    if not isinstance(estimator, OneVsRestClassifier):
        return scores
    never = _never(spec, scores)
    always = 1.0 if _METHODS[spec.scores.kind] == "predict_proba" else -_never(spec, -scores)
    for at, part in enumerate(estimator.estimators_):
        if type(part).__name__ == "_ConstantPredictor":
            scores[:, at] = always if part.y_[0] == mark else never
    return scores
