"""Whether a loss table says what its author meant."""

from __future__ import annotations

import time

import numpy as np

from decispec.solver.arrays import Floats
from decispec.spec.errors import Fault, KeyPath, listing
from decispec.spec.losses import Matrix
from decispec.spec.model import Spec
from decispec.verify.context import Context
from decispec.verify.polytopes import Region, normalised
from decispec.verify.registry import Outcomes, Undecided, rule

SECONDS = 5.0


def _row_of(spec: Spec, action: int) -> KeyPath:
    loss = spec.loss
    if not isinstance(loss, Matrix) or loss.rows != "actions":
        return ("loss", "values")
    return ("loss", "values", spec.actions[action] if isinstance(loss.values, dict) else action)


@rule("action-never-optimal", "warning", "advice")
def action_never_optimal(context: Context) -> Outcomes:
    """No probabilities make this action the best.

    Typically a reject option costs more than the worst risk of deciding. No single action need beat it: it is enough
    that some action does at every distribution. An action that at best ties with one that wins ties counts too.
    `witness["action"]` names it.

    Fix: lower its costs, or remove it.
    """
    spec = context.spec
    if spec.form != "choice" or not isinstance(spec.loss, Matrix):
        return
    if context.matrix is None:
        yield "Skipped: which actions can be optimal, since the costs depend on each row's inputs."
        return
    matrix = normalised(context.matrix)
    sure_winners = set(context.program.bayes.pick(context.matrix.T.copy()).picks[:, 0].tolist())
    doubtful = [action for action in range(len(matrix)) if action not in sure_winners]
    deadline = time.monotonic() + SECONDS
    for done, action in enumerate(doubtful):
        try:
            can_win = _can_win(matrix, action, spec.ties == "last", deadline)
        except TimeoutError:
            yield Undecided(
                ("loss", "values"),
                f"time ran out before it was known whether {listing(spec.actions[a] for a in doubtful[done:])} can be optimal",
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


def _can_win(matrix: Floats, action: int, last: bool, deadline: float) -> bool:
    margins = np.delete(matrix - matrix[action], action, 0)
    wins_ties = (np.arange(len(margins)) >= action) == last
    if (margins.mean(1) > 1e-9).all():  # at the uniform distribution, as most reject options do
        return True
    if ((margins < 0).all(1) | ((margins <= 0).all(1) & wins_ties)).any():
        return False
    if time.monotonic() > deadline:
        raise TimeoutError
    return Region(margins, wins_ties).centre() is not None


@rule("loss-rewards-error", "warning", "advice")
def loss_rewards_error(context: Context) -> Outcomes:
    """A wrong label costs less than the right one.

    The table may hold gains where costs are expected, or its cells may have shifted. Only actions that carry a
    label's name, or that `deployed.actions` gives to one, are compared.

    Fix: negate a table of gains, or put the cells back in place.
    """
    spec = context.spec
    matrix = context.program.bayes.matrix if spec.is_single else np.array(spec.cells) if spec.cells else None
    if matrix is None:
        return
    matrix = matrix.copy()
    for cell in context.program.bayes.formulas:
        matrix[cell] = np.nan
    renamed, index = (
        spec.deployed.actions if spec.deployed else {},
        {name: a for a, name in enumerate(spec.actions)},
    )
    right = {
        y: index[name] for y, label in enumerate(spec.output.labels) if (name := renamed.get(label, label)) in index
    }
    named = np.array(sorted(set(right.values())), int)
    wrong = [
        (y, int(named[cheaper.argmax()])) for y in right if (cheaper := matrix[named, y] < matrix[right[y], y]).any()
    ]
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
