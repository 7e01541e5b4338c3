"""A classifier that predicts a spec's decisions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from decispec.decoder import Decoder
from decispec.result import Result
from decispec.sklearn.callers import is_called_by_sklearn
from decispec.sklearn.inputs import inputs_of
from decispec.sklearn.scores import method_of, scores_of
from decispec.sklearn.targets import (
    classes_of_actions,
    has_columns,
    is_multilabel,
    label_places,
    marks_of,
    named_columns,
    true_places,
)
from decispec.solver.arrays import Array, Floats
from decispec.spec.heads import one_output
from decispec.spec.loading.reading import SpecLike
from decispec.spec.model import Spec

_LIKELIEST = {"decispec": 1, "scores": {"kind": "probabilities"}, "loss": {"kind": "zero_one"}}


def _delegate(method: str) -> Any:
    def call(self: Any, X: Any) -> Any:
        return getattr(self._fitted().estimator_, method)(X)

    call.__name__, call.__doc__ = method, "The wrapped estimator's own scores."
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))(call)


def _fit(estimator: Any, X: Any, y: Any, params: dict[str, Any]) -> tuple[Any, Array | None]:
    """A fitted clone and, if it had to be given the codes 0..n-1 as XGBoost must, the classes that they stand for.

    No tag tells such an estimator. The classes are offered first, since settings such as `class_weight` name them.
    """
    try:
        return clone(estimator).fit(X, y, **params), None
    except ValueError:
        if y is None or _weighs_classes(estimator) or not _holds_classes(y):
            raise
        encoder = LabelEncoder().fit(y)
        if encoder.classes_.tolist() == list(range(len(encoder.classes_))):
            raise
        if params.get("eval_set"):
            params = params | {"eval_set": [(rows, encoder.transform(truth)) for rows, truth in params["eval_set"]]}
        return clone(estimator).fit(X, encoder.transform(y), **params), encoder.classes_


def _holds_classes(y: Any) -> bool:
    with np.errstate(invalid="ignore"):  # NaN is cast before it is refused
        return type_of_target(y, "y") in ("binary", "multiclass")


def _weighs_classes(estimator: Any) -> bool:
    """Weights that do not fit the classes must not be taken for weights of the codes."""
    return any(key.endswith("class_weight") and isinstance(each, dict) for key, each in estimator.get_params().items())


def _as_choice(spec: dict[str, Any], classes: Array) -> dict[str, Any]:
    return {**spec, "output": {"kind": "choice", "labels": [str(each) for each in classes]}}


def _may_be_codes(spec: Spec, classes: Array) -> bool:
    """`cross_val_predict` and stacking fit on codes of their own, and then ask only for scores."""
    are_codes = classes.dtype.kind == "i" and set(classes.tolist()) <= set(range(len(spec.output.labels)))
    return are_codes and is_called_by_sklearn()


class DecisionClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Fits a clone of `estimator`, and predicts the spec's optimal decisions.

    A spec that is a dict may leave out `output`, for a choice among the classes seen in `fit`. With no spec at all,
    the likeliest class is predicted.
    """

    __metadata_request__fit = {"sample_weight": UNUSED}  # noqa: RUF012  # it is the estimator's to request
    _coded: Array | None = None  # the classes, where the estimator knows them only as 0..n-1
    _columns: Sequence[str] | None = None  # the labels, in the order of a multilabel y that names them

    def __init__(self, estimator: Any, spec: SpecLike | None = None) -> None:
        self.estimator = estimator
        self.spec = spec

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> DecisionClassifier:
        """The weights and other parameters go to the estimator."""
        if sample_weight is not None:
            fit_params["sample_weight"] = sample_weight
        if get_config()["enable_metadata_routing"]:
            fit_params = process_routing(self, "fit", **fit_params)["estimator"]["fit"]
        given, columns = _LIKELIEST if self.spec is None else self.spec, None
        if isinstance(given, dict) and not given.keys() & {"output", "heads"}:
            estimator, coded = _fit(self.estimator, X, y, dict(fit_params))
            decoder = Decoder(_as_choice(given, estimator.classes_ if coded is None else coded))
        else:
            decoder = Decoder(given)
            one_output(decoder.spec, "`DecisionClassifier`")
            if is_multilabel(decoder.spec) and has_columns(y):  # many estimators misread -1, or refuse a sparse y
                columns, y = named_columns(decoder.spec, y), marks_of(decoder.spec, y)[0].astype(int)
            estimator, coded = _fit(self.estimator, X, y, dict(fit_params))
        method_of(decoder.spec, estimator)
        if not is_multilabel(decoder.spec):
            classes = np.asarray(estimator.classes_ if coded is None else coded)
            if not _may_be_codes(decoder.spec, classes):
                label_places(decoder.spec, classes)
        self.estimator_, self.decoder_, self._coded, self._columns = estimator, decoder, coded, columns
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(estimator, name):
                setattr(self, name, getattr(estimator, name))
        return self

    def __sklearn_is_fitted__(self) -> bool:
        is_frozen = isinstance(self.estimator, FrozenEstimator)
        return hasattr(self, "estimator_") or (is_frozen and self.estimator.__sklearn_is_fitted__())

    def _fitted(self) -> DecisionClassifier:
        """Around a FrozenEstimator, `fit` is optional."""
        check_is_fitted(self)
        return self if hasattr(self, "estimator_") else clone(self).fit(None, None)

    @property
    def classes_(self) -> Any:
        """As `y` writes them, in the order of the columns of `predict_proba`."""
        fitted = self._fitted()
        return fitted.estimator_.classes_ if fitted._coded is None else fitted._coded

    def _scores(self, spec: Spec, X: Any) -> Floats:
        return scores_of(spec, self.estimator_, X, self._coded, self._columns)

    def decide(self, X: Any, inputs: Any = None) -> Result:
        """The decoder's whole Result."""
        fitted = self._fitted()
        spec = fitted.decoder_.spec
        inputs = inputs_of(spec, X, inputs)  # before the estimator can change X
        return fitted.decoder_.decode(fitted._scores(spec, X), inputs=inputs)

    def predict(self, X: Any, inputs: Any = None) -> Array:
        """Classes, where every action is one; else the actions' names. A set is a row of 0 and 1."""
        fitted = self._fitted()
        result, spec = fitted.decide(X, inputs), fitted.decoder_.spec
        if not spec.is_single:
            marks, columns = result.indices.astype(int), fitted._columns
            return marks if columns is None else marks[:, [spec.output.labels.index(label) for label in columns]]
        classes = classes_of_actions(spec, np.asarray(fitted.classes_))
        return np.array(result.outputs, object) if classes is None else classes[result.indices]

    def score(self, X: Any, y: Any, sample_weight: Any = None, inputs: Any = None) -> float:
        """Accuracy, as of any classifier: a set must be exactly right. `loss_scorer` gives the spec's loss."""
        fitted = self._fitted()
        spec = fitted.decoder_.spec
        if is_multilabel(spec):
            y, _ = marks_of(spec, y)
        elif not spec.is_single:  # a shortlist, which is right if it has the true label alone
            y = true_places(spec, y) == np.arange(len(spec.output.labels))
        return float(accuracy_score(y, fitted.predict(X, inputs), sample_weight=sample_weight))

    predict_proba = _delegate("predict_proba")
    predict_log_proba = _delegate("predict_log_proba")
    decision_function = _delegate("decision_function")

    def get_metadata_routing(self) -> Any:
        """`fit` hands on what the estimator requests; `predict` and `score` take their own."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        return tags
