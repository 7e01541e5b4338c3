"""`select`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from decispec.io.frames import as_rows, column_names
from decispec.selecting.selection import Selection
from decispec.selecting.selector import Selector
from decispec.solver.rows import Rows
from decispec.spec.errors import ScoreError
from decispec.spec.loading.reading import SpecLike
from decispec.spec.model import Spec

_FORMS = "expected scores for each checkpoint: a list, a mapping by name, or an array with a leading axis for them"


def select(spec: SpecLike, scores: Any, truth: Any = None, patience: int | None = None) -> Selection:
    """The checkpoint with the lowest mean of the spec's `scoring`; the first among equals.

    `scores` has the same rows' scores for each checkpoint: any iterable, or a mapping by name. With `patience`, early
    stopping is replayed: reading stops once so many checkpoints in a row have not beaten the best.
    """
    if patience is not None and (not isinstance(patience, int | np.integer) or patience < 1):
        raise ValueError(f"patience must be a whole number of at least 1, not {patience!r}")
    selector = Selector(spec)
    return selector.among(_named_rows(selector.spec, scores, truth), patience)


def _named_rows(spec: Spec, scores: Any, truth: Any) -> Iterator[tuple[str, Rows]]:
    if isinstance(scores, Mapping):
        named: Iterable[tuple[str, Any]] = ((str(name), own) for name, own in scores.items())
    elif column_names(scores) is None and isinstance(scores, Iterable) and not isinstance(scores, str):
        named = ((f"[{place}]", own) for place, own in enumerate(scores))
    else:
        raise ScoreError(_FORMS)
    for name, own in named:
        if getattr(own, "ndim", 2) < (1 if spec.scores.positive else 2):
            raise ScoreError(_FORMS)
        try:
            rows = as_rows(spec, own, truth=truth, with_truth=True, need_inputs=False)
        except ScoreError as error:
            raise ScoreError(error.cause, error.row, error.code, name) from None
        rows.place = partial("{}, row {}".format, name)
        yield name, rows
