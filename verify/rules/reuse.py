"""Whether the audited rows are new to the spec."""

from __future__ import annotations

from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, rule
from decispec.verify.reuse import reuses


@rule("rows-reused", "warning", "audit")
def rows_reused(context: Context) -> Outcomes:
    """The rows are those that fitted the calibration or the policy.

    What was fitted on some rows does better on them than on new ones, so an audit, an evaluation or a guarantee on
    those rows promises too much. They are told by a digest in the fitted file, in any order and format. So is an
    overlap of about a tenth or more, unless the scores are so coarse that most of them recur anyway. A file with no
    digest gets no warning.

    Fix: split the rows, with one part for each fit and one to judge the result.
    """
    if context.sample:
        yield from reuses(context.spec, context.sample.digest)
