"""The spec's own tests."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from decispec.solver.answer import Status
from decispec.solver.kernels.records import TIE
from decispec.solver.outputs.base import UndecidedError
from decispec.solver.work import Work
from decispec.spec.errors import Fault, ScoreError
from decispec.spec.fields import in_order
from decispec.spec.heads import JointExpectation
from decispec.spec.losses import Matrix
from decispec.spec.model import Spec
from decispec.spec.outputs.base import Decision
from decispec.spec.sections import Expectation
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, Undecided, rule

Example = TypeVar("Example", Expectation, JointExpectation)


@rule("expectation-failed", "error", "sound")
def expectation_failed(context: Context) -> Outcomes:
    """An example under `expect` decodes to something else.

    Examples are the cheapest guard against a table that was read the wrong way round; the message says so if the
    transposed table would pass. On a structure, an example passes if its decision is one of several optimal ones.

    Fix: correct the loss, or the example.
    """

    def advice(example: Expectation) -> tuple[str, str]:
        turned = _transposed(context.spec)
        if turned and isinstance(turned.loss, Matrix) and _decode(Context(turned), example)[0]:
            hint = f"the matrix may be transposed: try `rows: {turned.loss.rows}`"
            return "; it would pass with the transposed matrix", hint
        return "", "correct the loss, or the example"

    return outcomes_of(context.spec.expect, partial(_decode, context), advice)


def outcomes_of(
    examples: Sequence[Example],
    decode: Callable[[Example], tuple[bool, Decision]],
    advice: Callable[[Example], tuple[str, str]],
) -> Outcomes:
    """`decode` says if an example is met, and what it gets. `advice` ends a failure's message and gives its hint."""
    passed = 0
    for i, example in enumerate(examples):
        name = f"the example {example.name!r}" if example.name else "this example"
        try:
            is_met, found = decode(example)
        except ScoreError as error:
            yield Fault(("expect", i, "scores"), f"{name} has bad scores: {error.cause}", "correct its scores")
        except ValueError as error:
            yield Fault(("expect", i, "decision"), f"{name} can never pass: {error}", "correct its decision")
        except UndecidedError:
            yield Undecided(("expect", i), f"the work ran out on {name}", "use a smaller example")
        else:
            passed += is_met
            if not is_met:
                expected, (ending, hint) = as_plain(example.decision), advice(example)
                message = f"{name} decodes to {found!r}, not to {expected!r}{ending}"
                witness = {"scores": as_plain(example.scores), "expected": expected, "decision": found}
                yield Fault(("expect", i, "decision"), message, hint, witness)
    if passed:
        yield f"{passed} of {len(examples)} examples under `expect` pass."


def as_plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: as_plain(item) for key, item in value.items()}
    return [as_plain(item) for item in value] if isinstance(value, tuple) else value


def row_of(spec: Spec, example: Expectation) -> object:
    """Its scores in the order of the columns."""
    if not isinstance(example.scores, dict):
        return example.scores
    return in_order(dict.fromkeys(spec.scores.unread(spec.output), 0.0) | example.scores, spec.columns)


def _decode(context: Context, example: Expectation) -> tuple[bool, Decision]:
    spec, head = context.spec, context.head
    (block,) = context.blocks([row_of(spec, example)], example.inputs)
    for bad in head.screen.bad_rows(block):
        raise bad.first_error(block)
    answer, shape = context.solve(block, Work(budgets.EXAMPLE_WORK)), head.shape(block)
    if answer.status[0] == Status.INFEASIBLE:
        return example.decision in (None, "null"), None
    if answer.status[0] != Status.OPTIMAL:
        raise UndecidedError
    wanted = np.array([head.space.picks_of(example.decision, shape)], np.int32)
    is_met = (wanted == answer.picks).all()
    if not is_met and not spec.is_single and head.space.feasible(wanted, shape)[0]:
        is_met = head.objective(block).total(wanted)[0] <= answer.total[0] + TIE * abs(answer.total[0])
    return bool(is_met), context.output(block, answer.picks[0])


def _transposed(spec: Spec) -> Spec | None:
    loss = spec.loss
    if not isinstance(loss, Matrix) or len(spec.actions) != len(spec.output.labels):
        return None
    by_name = isinstance(loss.values, dict) or any(isinstance(row, dict) for row in loss.values)
    if by_name and set(spec.actions) != set(spec.output.labels):
        return None
    return spec.replace(loss=loss.model_copy(update={"rows": "labels" if loss.rows == "actions" else "actions"}))
