"""A spec's per-row inputs, from an argument or from the columns of X."""

from __future__ import annotations

import warnings
from copy import deepcopy
from typing import Any

import numpy as np

from decispec.io.frames import column_names
from decispec.sklearn.callers import given_to_pipelines
from decispec.solver.scores.blocks import as_array
from decispec.spec.errors import ScoreError, listing
from decispec.spec.model import Spec


def inputs_of(spec: Spec, X: Any, given: Any, original: Any = None) -> Any:
    """By name from a mapping or a frame, by position from an array, or else from the columns of X.

    `original` holds the inputs as they were before any transformer, where the caller has them. Columns of X are
    copied, since a transformer may work in place.
    """
    if not spec.inputs:
        return None
    if given is None:
        if not column_names(X):
            return None
        _warn_of_changes(spec, X, [*given_to_pipelines(), *([] if original is None else [original])])
        return {name: deepcopy(X[name]) for name in spec.inputs if has_column(X, name)}
    if column_names(given) is not None:
        return given
    values = np.atleast_1d(np.asarray(given, object) if spec.text_inputs else as_array(given, "inputs"))
    columns = values.reshape(len(values), -1).T
    if len(columns) != len(spec.inputs):
        raise ScoreError(f"expected a column for each of the inputs {listing(spec.inputs)}, found {len(columns)}")
    return dict(zip(spec.inputs, columns, strict=True))


def has_column(X: Any, name: str) -> bool:
    return name in (column_names(X) or ())


def _is_unchanged(name: str, X: Any, original: Any) -> bool:
    if not has_column(original, name):
        return False
    now, before = np.asarray(X[name]), np.asarray(original[name])
    if len(now) == len(before):
        return bool(np.array_equal(now, before))
    return set(now.tolist()) <= set(before.tolist())  # a fold of a search within the pipeline


def _warn_of_changes(spec: Spec, X: Any, originals: list[Any]) -> None:
    read = [name for name in spec.inputs if has_column(X, name)]
    if changed := [name for name in read if not all(_is_unchanged(name, X, each) for each in originals)]:
        warnings.warn(
            f"the inputs {listing(changed)} are read as a Pipeline's earlier steps changed or made them, so the costs "
            "may be in the wrong units. Put the pipeline inside, as in DecisionClassifier(pipeline, spec), or pass "
            "the true values as `inputs`",
            stacklevel=4,
        )
