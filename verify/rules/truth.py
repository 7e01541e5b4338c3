"""Whether the truth is an output that the spec allows."""

from __future__ import annotations

from decispec.spec.errors import Fault, listing
from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, rule


@rule("truth-infeasible", "warning", "audit")
def truth_infeasible(context: Context) -> Outcomes:
    """True outputs break the constraints.

    The decoder can never be right on those rows. That may be meant, as with a cap on a list's length; or the
    constraint, the scheme or the labels may be wrong.

    Fix: correct the constraint or the labels, or ignore this code if the constraint is a policy.
    """
    spec, head = context.spec, context.head
    if spec.is_single or context.sample is None:  # any one label can be true
        return
    count, unscored, example = 0, 0, None
    for block, truth in context.sample.labelled():
        picks, shape = head.space.right_picks(truth), head.shape(block)
        is_scored = head.space.is_all_scored(truth)
        broken = is_scored & ~head.space.feasible(picks, shape)
        count, unscored = count + int(broken.sum()), unscored + int((~is_scored).sum())
        if example is None and broken.any():
            example = context.output(block, picks[broken.argmax()]), shape[1] - 1
    if unscored:
        yield f"In {unscored:,} of {context.sample.size:,} rows a true part has no score, so it is always missed."
    if example:
        names = spec.output.violations(*example)
        yield Fault(
            ("output", "constraints") if spec.output.side_constraints else ("output",),
            f"{count:,} of {context.sample.size:,} true outputs are infeasible; one breaks {listing(names)}",
            "correct the constraint or the labels; if it is a policy, add `ignore: [truth-infeasible]`",
            {"truth": example[0], "broken": names},
        )
