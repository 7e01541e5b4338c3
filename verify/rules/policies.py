"""Whether a policy's prices still belong to the spec."""

from __future__ import annotations

from decispec.spec.errors import Fault
from decispec.spec.fingerprint import stale_parts
from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, rule


@rule("policy-missing", "error", "fit")
def policy_missing(context: Context) -> Outcomes:
    """The spec has a guarantee, and no policy that keeps it.

    The rates hold only under prices that were certified on labelled rows. Without them the decoder would return the
    cheapest decisions, which promise nothing.

    Fix: run `decispec fit SPEC SCORES -o policy.json`, and add `policy: {file: policy.json}`.
    """
    if context.is_well_formed and context.spec.guarantee and not context.spec.policy:
        hint = "run `decispec fit SPEC SCORES -o policy.json` on labelled scores; add `policy: {file: policy.json}`"
        yield Fault(("guarantee",), "nothing keeps this guarantee until it is fitted", hint)


@rule("policy-stale", "error", "fit")
def policy_stale(context: Context) -> Outcomes:
    """The policy was fitted for another spec.

    A price is right only for the scores, costs, forbidden actions, limits and rates that it was fitted with.
    After a change to any of them, to a param that they read or to the calibration, those would no longer hold.
    `witness["changed"]` names the parts. Names, `table`, `expect` and `deployed` may change freely.

    Fix: run `decispec fit` again. It is not stopped by the old policy.
    """
    if context.is_well_formed and (changed := stale_parts(context.spec)):
        has_work = context.spec.batch or context.spec.guarantee
        yield Fault(
            ("policy",),
            f"this policy was fitted for other {' and '.join(changed)}",
            "fit it again: `decispec fit SPEC SCORES -o policy.json`" if has_work else "remove `policy`",
            {"changed": changed},
        )
