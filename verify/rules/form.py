"""Form, and the finding for what could not be decided."""

from __future__ import annotations

from decispec.spec.errors import Fault, suggest
from decispec.spec.fingerprint import stale_parts
from decispec.spec.model import Spec
from decispec.verify.context import Context
from decispec.verify.registry import RULES, Outcomes, rule
from decispec.verify.scoring.declared import scoring_faults

_SOMETIMES_WARNINGS = ("training-not-proper", "infeasible-output")


def ignore_faults(spec: Spec) -> Outcomes:
    for i, code in enumerate(spec.ignore):
        if code not in RULES:
            yield Fault(("ignore", i), f"unknown code {code!r}", suggest(code, RULES))
        elif RULES[code].severity == "error" and code not in _SOMETIMES_WARNINGS:
            yield Fault(("ignore", i), f"{code} is an error, and errors cannot be silenced", "remove it")


@rule("invalid-spec", "error", "fit")
def invalid_spec(context: Context) -> Outcomes:
    """The spec is malformed.

    A key is unknown, repeated or missing; a name is unknown or repeated; a table has a missing cell, a wrong shape
    or a number that is not finite; a hierarchy has a cycle or two roots, or a tree a node with two parents; or a key
    is given where it would do nothing.

    Fix: follow the hint at the marked place. `decispec schema` gives an editor the list of keys.
    """
    yield from ignore_faults(context.spec)
    yield from scoring_faults(context.spec)
    if context.is_well_formed and not stale_parts(context.spec):
        yield from context.spec.policy_faults()


@rule("not-proved", "warning", "advice")
def not_proved(context: Context) -> Outcomes:
    """A check ended with neither a proof nor a counterexample.

    It used up its budget of work, or a search found nothing where finding nothing proves nothing. The message says
    which check it was. Any rule may end this way.

    Fix: simplify what the message names, compare on real scores with `decispec evaluate`, or accept the doubt with
    `ignore: [not-proved]`.
    """
    return ()
