"""The estimators inside pipelines, searches and frozen estimators."""

from __future__ import annotations

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline


def layers(estimator: Any) -> list[Any]:
    """From the estimator itself to the one that does the predicting."""
    if isinstance(estimator, FrozenEstimator):
        inner = estimator.estimator
    elif isinstance(estimator, Pipeline):
        inner = estimator[-1]
    else:
        inner = getattr(estimator, "best_estimator_", None)
    return [estimator] if inner is None else [estimator, *layers(inner)]


def transformed(estimator: Any, X: Any) -> Any:
    """X as it reaches the last of the layers."""
    for layer in layers(estimator):
        if isinstance(layer, Pipeline):
            for _, step in layer.steps[:-1]:
                X = step.transform(X) if hasattr(step, "transform") else X  # else "passthrough", or a sampler
    return X
