"""Whether a policy's prices still belong to the spec."""

from __future__ import annotations

from decispec.spec.errors import Fault
from decispec.spec.fingerprint import stale_parts
from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, rule


@rule("policy-stale", "error", "fit")
def policy_stale(context: Context) -> Outcomes:
    """The policy was fitted for another spec.

    A price is right only for the scores, costs, forbidden actions and limits that it was fitted with. After a change to
    any of them, to a param that they read or to the calibration, the limits would no longer hold.
    `witness["changed"]` names the parts. Names, `table`, `expect` and `deployed` may change freely.

    Fix: run `decispec fit` again. It is not stopped by the old policy.
    """
    if context.is_well_formed and (changed := stale_parts(context.spec)):
        yield Fault(
            ("policy",),
            f"this policy was fitted for other {' and '.join(changed)}",
            "fit it again: `decispec fit SPEC SCORES -o policy.json`" if context.spec.batch else "remove `policy`",
            {"changed": changed},
        )
