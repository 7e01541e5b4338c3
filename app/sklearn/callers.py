"""What is calling an estimator. scikit-learn tells it nothing of that, so the stack is asked.

The answers only ever decide whether to warn, or when to raise. No decision depends on them.
"""

from __future__ import annotations

import inspect
import traceback
from types import FrameType
from typing import Any

from sklearn.pipeline import Pipeline


def _frames() -> list[FrameType]:
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return [frame for frame in frames if frame.f_globals.get("__name__", "").startswith("sklearn.")]


def is_called_by_sklearn() -> bool:
    return bool(_frames())


def given_to_pipelines() -> list[Any]:
    """The X of each Pipeline that is at work. None where a step may have overwritten it."""
    scopes = (frame.f_locals for frame in _frames())
    at_work = [
        (scope["self"], scope["X"]) for scope in scopes if isinstance(scope.get("self"), Pipeline) and "X" in scope
    ]
    return [None if _works_in_place(pipeline) else X for pipeline, X in at_work]


def _works_in_place(pipeline: Pipeline) -> bool:
    settings = Pipeline(pipeline.steps[:-1]).get_params()
    return any(key.endswith("__copy") and value is False for key, value in settings.items())
