"""`fit`."""

from __future__ import annotations

import warnings
from typing import Any

from decispec.fitting.cautions import cautions
from decispec.fitting.policy import fit_policy, without_policy
from decispec.io.frames import as_rows
from decispec.solver.answer import Control, cores
from decispec.solver.rows import Tokens
from decispec.spec.loading.reading import SpecLike
from decispec.spec.model import Spec


def fit(
    spec: SpecLike,
    scores: Any,
    truth: Any = None,
    *,
    lengths: Any = None,
    inputs: Any = None,
    allowed: Any = None,
    mask: Any = None,
    word_ids: Any = None,
    offsets: Any = None,
    ignore_index: int | None = None,
) -> Spec:
    """The spec with a `policy`: prices under which each row is decided alone, `batch` holds on average, and the
    `guarantee` is certified.

    A limit with no `per` takes all these rows as one batch. Only a guarantee needs the `truth`.
    It warns where no price meets a limit closely. It raises InfeasibleError where no plan meets the limits, and
    GuaranteeError where nothing can be certified.
    """
    sound = without_policy(spec)
    tokens = Tokens(mask, word_ids, offsets, ignore_index)
    rows = as_rows(sound, scores, lengths, inputs, truth, with_truth=bool(sound.guarantee), tokens=tokens)
    rows.allowed = allowed
    fitted = fit_policy(sound, rows, Control(jobs=cores()))
    for caution in cautions(fitted):
        warnings.warn(caution, stacklevel=2)
    return fitted.spec
