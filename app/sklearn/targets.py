"""What the values of `y`, and an estimator's classes, stand for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
from scipy.sparse import issparse

from decispec.io.frames import column_names
from decispec.solver.arrays import Array, Ints, Mask
from decispec.spec.errors import ScoreError, listing
from decispec.spec.model import Spec


def is_multilabel(spec: Spec) -> bool:
    return not spec.traits.has_one_true_label


def _value(text: str) -> Decimal | str:
    """1, 1.0 and true are one value."""
    with suppress(InvalidOperation):
        if (number := Decimal({"true": "1", "false": "0"}.get(text.lower(), text))).is_finite():
            return number
    return text


def label_of(spec: Spec, given: object) -> str | None:
    """The label that a class stands for. None unless exactly one fits."""
    text = str(given)
    for meanings in (spec.table.truth_values or {}, {label: label for label in spec.output.labels}):
        if text in meanings:
            return meanings[text]
        if fitting := {label for key, label in meanings.items() if _value(key) == _value(text)}:
            return fitting.pop() if len(fitting) == 1 else None
    return None


def label_places(spec: Spec, classes: Iterable[object], what: str = "the estimator's classes") -> Ints:
    """(classes,): where each stands among the labels."""
    index = {label: i for i, label in enumerate(spec.output.labels)}
    found = [(each, str(each) if _is_plain(spec, each, index) else label_of(spec, each)) for each in classes]
    if unknown := [each for each, label in found if label not in index]:
        raise ScoreError(
            f"{what} {listing(unknown)} are not among the labels {listing(index)}; "
            "say what they stand for with `table.truth_values`"
        )
    return np.array([index[str(label)] for _, label in found], np.int32)


def _is_plain(spec: Spec, given: object, index: dict[str, int]) -> bool:
    """Spares a search through the labels for each of many classes."""
    return not spec.table.truth_values and str(given) in index


def true_places(spec: Spec, y: Any) -> Ints:
    """(rows, 1): where each row's true label stands among the labels."""
    given = np.asarray(y)
    if given.shape[1:] not in ((), (1,)):
        raise ScoreError(f"expected one true label for each row, and y has shape {given.shape}")
    codes: dict[object, int] = {}
    rows = [codes.setdefault(each, len(codes)) for each in given.ravel().tolist()]
    return label_places(spec, codes, "the values of y")[rows].reshape(-1, 1)


def classes_of_actions(spec: Spec, classes: Array) -> Array | None:
    """(actions,): each as `y` would write it. None unless every action is a label that can be so written."""
    labels = spec.output.labels
    if not set(spec.actions) <= set(labels):
        return None
    written = {labels[at]: each for at, each in zip(label_places(spec, classes), classes.tolist(), strict=True)}
    values = [written[action] if action in written else _unseen(spec, action, written) for action in spec.actions]
    if any(value is None for value in values):
        return None
    return np.array(values, None if classes.dtype.kind == "U" else classes.dtype)


def _unseen(spec: Spec, label: str, written: dict[str, Any]) -> object:
    """A class that a fold lacks, in the type of the others, so that the folds' predictions fit together."""
    seen_label, seen = next(iter(written.items()))
    keys = [key for key, meaning in (spec.table.truth_values or {}).items() if meaning == label]
    for text in [label, *keys] if str(seen) == seen_label else [*keys, label]:
        with suppress(ValueError, TypeError):
            value = text if isinstance(seen, str) else type(seen)(_value(text))
            if label_of(spec, value) == label:
                return value
    return None


def has_columns(y: Any) -> bool:
    return (y.ndim if issparse(y) else np.ndim(y)) == 2


def marks_of(spec: Spec, y: Any) -> tuple[Mask, object]:
    """(rows, labels) from a dense or sparse multilabel `y`, and the value that marks a true label."""
    given, labels = np.asarray(y.toarray() if issparse(y) else y), spec.output.labels
    if given.shape[1:] != (len(labels),):
        raise ScoreError(f"expected a column of y for each of the labels {listing(labels)}, found shape {given.shape}")
    values = np.unique(given).tolist()
    if set(values) <= {0, 1} or values == [-1]:
        return given == 1, 1
    if len(values) != 2 or any(value != value for value in values):  # NaN is no mark
        raise ScoreError(f"a multilabel y holds 0 and 1, or -1 and 1; found {listing(values)}")
    return given == values[1], values[1]


def named_columns(spec: Spec, y: Any) -> Sequence[str] | None:
    """The labels in the order of a frame's columns, if they are named so."""
    names = column_names(y) or []
    is_named = all(isinstance(name, str) for name in names) and sorted(names) == sorted(spec.output.labels)
    return names if is_named else None
