"""From a spec to its cut-offs. Nothing here loads sympy."""

from __future__ import annotations

from collections.abc import Iterator

from decispec.solver.kernels.records import TIE
from decispec.spec.arithmetic import inputs_of
from decispec.spec.errors import DecispecError
from decispec.spec.losses import Cells
from decispec.spec.model import Spec
from decispec.verify.context import Context
from decispec.verify.formulas.raw_scores import RawScore
from decispec.verify.formulas.records import Derived, Sheet, Task
from decispec.verify.formulas.result import Cutoffs
from decispec.verify.symbolic import isolation

MOST_ACTIONS = 12
MOST_LABELS = 12


def cutoffs_of(spec: Spec) -> Cutoffs:
    """The spec must be sound."""
    context = Context(spec)
    _refuse_unfit(context)
    raw = RawScore(context.head) if spec.is_binary else None
    task = _task(context, raw)
    derived: Derived | None
    derived, cause = isolation.last_result("decispec.verify.formulas.deriving", task)
    if derived is None:
        raise DecispecError(f"the cut-offs could not be worked out: {cause}")
    notes = list(_notes(spec, task, raw))
    if cause:
        notes.append(f"The work on when each action is the best was stopped: {cause}.")
    if raw and task["raw"] and task["raw"]["line"] is None:
        for sheet in filter(None, (derived["general"], derived["at_params"])):
            _add_raw_values(sheet, raw, spec.ties)
    return Cutoffs(list(spec.actions), task, derived, raw.name if raw and task["raw"] else None, notes)


def _refuse_unfit(context: Context) -> None:
    spec = context.spec
    if not spec.traits.has_actions:
        raise DecispecError(f"cut-offs are for a choice, not for a {spec.form}")
    if not context.has_cost_table:
        raise DecispecError(f"cut-offs are on probabilities, and {spec.scores.kind} give none")
    actions, labels = len(spec.actions), len(spec.output.labels)
    if not (2 <= actions <= MOST_ACTIONS and 2 <= labels <= MOST_LABELS):
        raise DecispecError(
            f"cut-offs are derived for 2 to {MOST_ACTIONS} actions and 2 to {MOST_LABELS} labels, "
            f"and this spec has {actions:,} and {labels:,}"
        )


def _task(context: Context, raw: RawScore | None) -> Task:
    spec = context.spec
    cells: Cells = (spec.loss and spec.loss.cells(spec.output)) or context.matrix_at({}).tolist()
    order = -1 if spec.is_binary and spec.positive_side == 0 else 1
    read = {name for row in cells for cell in row for name in inputs_of(cell)}
    return {
        "labels": list(spec.output.labels)[::order],
        "cells": [row[::order] for row in cells],
        "params": {name: value for name, value in spec.params.items() if name in read},
        "inputs": {name: [each.min, each.max] for name, each in spec.input_ranges.items() if name in read},
        "raw": raw.scale() if raw else None,
    }


def _add_raw_values(sheet: Sheet, raw: RawScore, ties: str) -> None:
    """Where the calibration has no inverse in closed form, a cut-off that is a number still has a raw score.

    The map may be flat at the cut-off. Those scores go to the action that wins a tie.
    """
    for entry in sheet["cutoffs"]:
        winner = entry["actions"][ties == "last"]
        for piece in entry["pieces"]:
            if piece["raw"] and piece["formula"] and (probability := piece["formula"]["value"]) is not None:
                margin = TIE * min(probability, 1 - probability)
                value = raw.at(probability + margin if piece["below"] == winner else probability - margin)
                piece["raw"] = None if value is None else piece["raw"] | {"value": value}


def _assumptions(task: Task) -> Iterator[str]:
    for name, value in task["params"].items():
        if value:
            yield f"{name} {'>' if value > 0 else '<'} 0"
    for name, (least, most) in task["inputs"].items():
        if least is not None and most is not None:
            yield f"{least:.12g} <= {name} <= {most:.12g}"
        elif least is not None or most is not None:
            yield f"{name} >= {least:.12g}" if most is None else f"{name} <= {most:.12g}"


def _notes(spec: Spec, task: Task, raw: RawScore | None) -> Iterator[str]:
    if assumed := list(_assumptions(task)):
        yield f"Assumed: {', '.join(assumed)}."
    if raw and (unranged := [name for name, ends in task["inputs"].items() if ends == [None, None]]):
        yield f"The conditions allow for a negative {unranged[0]}; a `min` under `inputs` would shorten them."
    if spec.scores.calibration or spec.scores.prior:
        yield "P is what decisions rest on, after any calibration and prior."
    if raw and raw.obstacle:
        yield f"There are no cut-offs on the raw score, since {raw.obstacle}."
    elif task["raw"] and task["raw"]["line"] is None:
        yield "uncalibrate(q) is the raw score that the calibration takes to q. Among several, `ties` picks an end."
    if task["raw"] and (task["params"] or task["inputs"]):
        yield "A raw cut-off holds only where the one on P is between 0 and 1. Elsewhere no score reaches it."
    if spec.bans:
        yield "This holds where nothing is forbidden."
    if spec.policy:
        yield "The policy's prices are left out; for two labels, `decispec check` gives the cut-offs with them."
    elif spec.batch or spec.guarantee:
        yield "Batch limits and promised rates are left out. Where one binds, it moves the cut-offs."
