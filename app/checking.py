"""Validating a spec, alone or with scores."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from decispec.io.heads import any_rows
from decispec.solver.rows import Rows, Tokens
from decispec.spec.errors import Finding
from decispec.spec.loading.reading import SpecLike
from decispec.spec.model import Spec
from decispec.verify import run
from decispec.verify.report import Report


def check(
    spec: SpecLike,
    scores: Any = None,
    truth: Any = None,
    *,
    lengths: Any = None,
    inputs: Any = None,
    mask: Any = None,
    word_ids: Any = None,
    offsets: Any = None,
    ignore_index: int | None = None,
) -> Report:
    """Every finding on a spec, and on its scores and their truth if those are given. It reports; it never raises."""

    def data(spec: Spec) -> Iterator[Rows]:
        tokens = Tokens(mask, word_ids, offsets, ignore_index)
        yield any_rows(spec, scores, lengths, inputs, truth, with_truth=True, need_inputs=False, tokens=tokens)

    try:
        return run.check(spec, None if scores is None else data)
    except OSError as error:
        message = f"cannot open {error.filename}: {error.strerror}"
        return Report([Finding("invalid-spec", "error", message, hint="check the path")], [])
