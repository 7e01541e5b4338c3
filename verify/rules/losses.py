"""Whether a loss table says what its author meant."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.outputs.base import UndecidedError
from decispec.spec.arithmetic import evaluate, inputs_of
from decispec.spec.errors import Fault, KeyPath, listing
from decispec.spec.losses import Matrix
from decispec.spec.model import Spec
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.ranges import Ranges, corners, read_by, table_at, tried_inputs, unranged
from decispec.verify.registry import Outcomes, Undecided, rule
from decispec.verify.steps import Steps
from decispec.verify.winners import Winners

_VALUES = ("loss", "values")
_BY_HAND = "check the costs by hand"


def _row_of(spec: Spec, action: int) -> KeyPath:
    loss = spec.loss
    if not isinstance(loss, Matrix) or loss.rows != "actions":
        return _VALUES
    return ("loss", "values", spec.actions[action] if isinstance(loss.values, dict) else action)


def _costs(spec: Spec) -> Floats:
    """With a row for each action, and NaN where a cost depends on the inputs."""

    def value(cell: float | str) -> float:
        if not isinstance(cell, str):
            return cell
        return np.nan if inputs_of(cell) else float(evaluate(cell, {}))

    return np.array([[value(cell) for cell in row] for row in spec.cells])


@rule("action-never-optimal", "warning", "table")
def action_never_optimal(context: Context) -> Outcomes:
    """No probabilities make this action the best.

    Typically a reject option costs more than the worst risk of deciding. No single action need beat it: it is enough
    that some action does at every distribution. An action that at best ties with one that wins ties counts too.
    `witness["action"]` names it. Costs that depend on inputs are taken over the inputs' ranges; an input with no range
    may be any number. An action that may be the best once others are forbidden is not named.

    Fix: lower its costs, or remove it.
    """
    spec = context.spec
    if not spec.traits.has_actions or not isinstance(spec.loss, Matrix):
        return
    if spec.guarantee:
        yield "Skipped: whether each action can be optimal, since the guarantee's prices may bring any in."
        return
    ranges, last, work = read_by(spec.input_ranges, spec.cells), spec.ties == "last", Steps(budgets.ACTIONS_STEPS)
    doubtful = set(range(len(spec.actions))) - _needed_as_fallbacks(spec, ranges, work)
    try:
        for matrix in _tried_tables(spec, ranges):
            work.spend(1000 + matrix.size / 10)
            if not (doubtful := doubtful - Winners(matrix, last).seen()):
                return
        for action, outcome in _settled(spec, ranges, sorted(doubtful), work):
            doubtful.remove(action)
            yield from outcome
    except UndecidedError:
        left = listing(spec.actions[action] for action in sorted(doubtful))
        yield Undecided(
            _VALUES, f"the work allowed ran out before it was known whether {left} can be optimal", _BY_HAND
        )


def _needed_as_fallbacks(spec: Spec, ranges: Ranges, work: Steps) -> set[int]:
    """The actions that are not proved useless when all the others that can be forbidden are."""
    forbiddable = {action for ban in spec.bans for action in ban.actions}
    found, needed = corners(ranges, spec.cells) if forbiddable else None, set()
    for action in range(len(spec.actions)):
        if not forbiddable - {action}:
            continue
        kept = [other for other in range(len(spec.actions)) if other == action or other not in forbiddable]
        needed.add(action)
        if found and len(kept) > 1:
            winners = Winners(np.hstack([corner.tables[0][kept] for corner in found]), spec.ties == "last")
            with suppress(UndecidedError):
                if not winners.can_win(kept.index(action), work):
                    needed.remove(action)
    return needed


def _tried_tables(spec: Spec, ranges: Ranges) -> Iterator[Floats]:
    tables = (table_at(spec.cells, inputs) for inputs in tried_inputs(ranges)) if ranges else [np.array(spec.cells)]
    return (table for table in tables if np.isfinite(table).all())


def _settled(spec: Spec, ranges: Ranges, actions: list[int], work: Steps) -> Iterator[tuple[int, Outcomes]]:
    """Side by side, the tables at the ranges' corners are one table in which every row of inputs has its place."""
    last, found = spec.ties == "last", corners(ranges, spec.cells)
    winners = Winners(np.hstack([corner.tables[0] for corner in found]), last) if found else None
    for action in actions:
        name = spec.actions[action]
        if winners and not winners.can_win(action, work):
            if winners.may_win_by_rounding(action, work):
                message = f"{name!r} at best ties, where gains and costs cancel, so rounding alone may pick it"
                yield action, [Undecided(_row_of(spec, action), message, f"lower the costs of {name!r}, or remove it")]
            else:
                yield action, [_never_optimal(spec, action, winners.matrix, bool(ranges))]
        elif not ranges or any(Winners(each, last).can_win(action, work) for each in _tried_tables(spec, ranges)):
            yield action, []
        elif open_ended := unranged(ranges):
            yield action, [f"Skipped: whether {name!r} can be optimal, since {listing(open_ended)} may be any number."]
        else:
            message = f"no inputs were found on which {name!r} is the best action, and no proof that there are none"
            yield action, [Undecided(_row_of(spec, action), message, _BY_HAND)]


def _never_optimal(spec: Spec, action: int, matrix: Floats, has_inputs: bool) -> Fault:
    name, beaten = spec.actions[action], (matrix <= matrix[action]).all(1)
    beaten[action] = False
    why = f"{spec.actions[beaten.argmax()]!r} never costs more" if beaten.any() else "another is always as good"
    where = ", for any inputs in range" if has_inputs else ""
    use = "; only a batch limit can bring it in" if spec.batch else ""
    return Fault(
        _row_of(spec, action),
        f"no probabilities make {name!r} the best action{where}: {why}{use}",
        f"lower the costs of {name!r}, or remove it",
        {"action": name},
    )


@rule("loss-rewards-error", "warning", "table")
def loss_rewards_error(context: Context) -> Outcomes:
    """A wrong label costs less than the right one.

    The table may hold gains where costs are expected, or its cells may have shifted. Only actions that carry a
    label's name, or that `deployed.actions` gives to one, are compared.

    Fix: negate a table of gains, or put the cells back in place.
    """
    spec = context.spec
    if not isinstance(spec.loss, Matrix):
        return
    matrix, index = _costs(spec), {name: a for a, name in enumerate(spec.actions)}
    renamed = spec.deployed.actions if spec.deployed else {}
    meant = [renamed.get(label, label) for label in spec.output.labels]
    right = {y: index[name] for y, name in enumerate(meant) if name in index}
    named = np.array(sorted(set(right.values())), int)
    wrong = []
    for y, action in right.items():
        if (cheaper := matrix[named, y] < matrix[action, y]).any():
            wrong.append((y, int(named[cheaper.argmax()])))
    if wrong:
        (y, action), names = wrong[0], spec.actions
        more = f" (and likewise for {len(wrong) - 1} more labels)" if len(wrong) > 1 else ""
        yield Fault(
            _row_of(spec, right[y]),
            f"when the truth is {spec.output.labels[y]!r}, deciding {names[action]!r} costs {matrix[action, y]:g} "
            f"and deciding {names[right[y]]!r} costs {matrix[right[y], y]:g}{more}",
            "the table must hold costs: negate it if it holds gains, and check the order of its rows and columns",
            {"truth": spec.output.labels[y], "action": names[action]},
        )
