"""Whether a loss table says what its author meant."""

from __future__ import annotations

import time

import numpy as np

from decispec.solver.arrays import Floats
from decispec.solver.outputs.base import UndecidedError
from decispec.spec.arithmetic import evaluate, inputs_of
from decispec.spec.errors import Fault, KeyPath, listing
from decispec.spec.losses import Matrix
from decispec.spec.model import Spec
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.polytopes import Region, normalised
from decispec.verify.registry import Outcomes, Undecided, rule


def _row_of(spec: Spec, action: int) -> KeyPath:
    loss = spec.loss
    if not isinstance(loss, Matrix) or loss.rows != "actions":
        return ("loss", "values")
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
    `witness["action"]` names it.

    Fix: lower its costs, or remove it.
    """
    spec = context.spec
    if not spec.traits.has_actions or not isinstance(spec.loss, Matrix):
        return
    if np.isnan(costs := _costs(spec)).any():
        yield "Skipped: which actions can be optimal, since the costs depend on each row's inputs."
        return
    matrix = normalised(costs)
    doubtful = sorted(set(range(len(matrix))) - _seen_winning(matrix, spec.ties == "last"))
    deadline = time.monotonic() + budgets.ACTIONS_SECONDS
    for done, action in enumerate(doubtful):
        try:
            can_win = _can_win(matrix, action, spec.ties == "last", deadline)
        except UndecidedError:
            left = listing(spec.actions[a] for a in doubtful[done:])
            yield Undecided(
                ("loss", "values"),
                f"time ran out before it was known whether {left} can be optimal",
                "check those actions' costs by hand",
            )
            return
        if not can_win:
            name, beaten = spec.actions[action], (matrix <= matrix[action]).all(1)
            beaten[action] = False
            why = f"{spec.actions[beaten.argmax()]!r} never costs more" if beaten.any() else "another is always as good"
            use = "; only a batch limit can bring it in" if spec.batch else ""
            yield Fault(
                _row_of(spec, action),
                f"no probabilities make {name!r} the best action: {why}{use}",
                f"lower the costs of {name!r}, or remove it",
                {"action": name},
            )


def _seen_winning(matrix: Floats, last: bool) -> set[int]:
    """The actions that win at a corner, or clearly at a random distribution. That spares most specs any programme."""
    at_corners = len(matrix) - 1 - matrix[::-1].argmin(0) if last else matrix.argmin(0)
    rng, labels = np.random.default_rng(0), matrix.shape[1]
    points = np.vstack([rng.dirichlet(np.full(labels, spread), 500) for spread in (0.2, 1, 5)])
    risks = points @ matrix.T
    is_clear = (risks <= risks.min(1, keepdims=True) + 1e-9).sum(1) == 1
    return {*at_corners.tolist(), *risks[is_clear].argmin(1).tolist()}


def _can_win(matrix: Floats, action: int, last: bool, deadline: float) -> bool:
    margins = np.delete(matrix - matrix[action], action, 0)
    wins_ties = (np.arange(len(margins)) >= action) == last
    if (margins.mean(1) > 1e-9).all():  # at the uniform distribution, as most reject options do
        return True
    if ((margins < 0).all(1) | ((margins <= 0).all(1) & wins_ties)).any():
        return False
    if time.monotonic() > deadline:
        raise UndecidedError
    return Region(margins, wins_ties).centre() is not None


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
