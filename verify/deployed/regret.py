"""The worst regret of a deployed rule on a choice.

Where the rule picks a label is a polytope, and the regret against one rival action is linear on it.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.baselines.choice import Faces, LabelPicker, LikeliestLabel, NearestToMeanCode, argmax_faces
from decispec.solver.head import Head
from decispec.solver.outputs.base import UndecidedError
from decispec.solver.scores.transforms import Transforms
from decispec.spec.arithmetic import is_affine
from decispec.verify import budgets
from decispec.verify.context import Context
from decispec.verify.polytopes import Region
from decispec.verify.registry import Undecided
from decispec.verify.witnesses import Witness, approaches, declared_scores

ROUNDING = 1e-11  # of the difference between two costs
_EPSILON = float(np.finfo(float).eps)
_TRIED_INPUTS = (1.0, 10.0, 100.0, 1000.0, 0.1, 10_000.0, 0.0, 1e6)
_AT = ("deployed", "kind")
_COMPARE = "compare on real rows with `decispec evaluate`"


@dataclass(frozen=True)
class Worst:
    """The greatest regret found: where the rule picks `label`, against the action `rival`."""

    regret: float = 0.0
    label: int = -1
    rival: int = -1
    is_complete: bool = True


@dataclass(frozen=True)
class Picker:
    """A rule that picks a label from the model's probabilities, and takes that label's action."""

    actions: Ints  # (labels,)
    faces: Callable[[int], Faces]
    is_argmax: bool
    transforms: Transforms

    @staticmethod
    def of(baseline: LabelPicker) -> Picker:
        is_argmax = isinstance(baseline, LikeliestLabel)
        return Picker(baseline.action_of_label, baseline.faces, is_argmax, baseline.head.transforms)

    @staticmethod
    def argmax(head: Head) -> Picker:
        """For outputs whose first actions are their labels."""
        labels = len(head.spec.output.labels)
        return Picker(np.arange(labels), partial(argmax_faces, labels), True, head.transforms)

    def region(self, label: int) -> Region:
        """Where it picks the label, in the probabilities after the prior."""
        faces, is_strict = self.faces(label)
        return Region(faces / self.transforms.prior_weights, is_strict)


def worst_case(picker: Picker, matrix: Floats, deadline: float) -> Worst:
    worst, weights = Worst(), picker.transforms.prior_weights
    for label, action in enumerate(picker.actions):
        if time.monotonic() > deadline:
            return replace(worst, is_complete=False)
        if picker.is_argmax:
            rivals = np.flatnonzero(_can_exceed(matrix[action] - matrix, weights, label, worst.regret))
            regret, rival = _worst_corner(_firm_regrets(matrix[action], matrix[rivals]), weights, label, worst.regret)
            worst = Worst(regret, label, int(rivals[rival])) if rival >= 0 else worst
            continue
        firm = _firm_regrets(matrix[action], matrix)
        region, ceilings = picker.region(label), firm.max(1)
        if ceilings.max() <= worst.regret or region.centre() is None:
            continue
        for rival in np.argsort(-ceilings).tolist():
            if ceilings[rival] <= worst.regret:
                break
            if time.monotonic() > deadline:
                return replace(worst, is_complete=False)
            point = region.maximise(firm[rival])
            if point is not None and firm[rival] @ point > worst.regret:
                worst = Worst(float(firm[rival] @ point), label, rival)
    return worst


def _firm_regrets(ours: Floats, rivals: Floats) -> Floats:
    """Each cell forgives its own rounding, so that one huge cost does not excuse the small ones."""
    regrets = ours - rivals
    slack = ROUNDING * np.abs(regrets) + 4 * _EPSILON * np.maximum(np.abs(ours), np.abs(rivals))
    return np.where(regrets == 0, 0, regrets - slack)


def _is_well_scaled(picker: Picker, matrix: Floats) -> bool:
    """Whether linear programmes in float64 see every cost. Argmax needs none, and two labels make a segment."""
    steps = np.diff(np.sort(matrix, 0), axis=0)
    steps = steps[steps > 8 * _EPSILON * np.abs(matrix).max(0)]
    return picker.is_argmax or matrix.shape[1] <= 2 or not len(steps) or steps.max() <= 1e9 * steps.min()


def _corners(regrets: Floats, label: int, above: float) -> Mask:
    is_in_corner: Mask = (regrets > above) | (np.arange(regrets.shape[-1]) == label)
    return is_in_corner


def _can_exceed(regrets: Floats, weights: Floats, label: int, regret: float) -> Mask:
    """For each rival, whether some corner of the label's argmax region has a greater regret."""
    surplus = regrets - regret
    own = surplus[:, label].copy()
    np.maximum(surplus, 0, out=surplus)
    surplus[:, label] = own
    return np.asarray(surplus @ weights > 0)


def _worst_corner(regrets: Floats, weights: Floats, label: int, to_beat: float) -> tuple[float, int]:
    """The corners of an argmax region are uniform on a set of labels that holds its own.

    So the programmes of all rivals can be solved at once: a corner beats a regret r if it does so with exactly the
    labels whose own regret is above r. Raising r to the best corner's is the method of Dinkelbach (1967).
    """
    found, rivals = (to_beat, -1), np.arange(len(regrets))
    while True:
        if not (better := _can_exceed(regrets, weights, label, to_beat)).any():
            return found
        regrets, rivals = regrets[better], rivals[better]
        corners = _corners(regrets, label, to_beat) * weights
        values = (regrets * corners).sum(1) / corners.sum(1)
        if values.max() <= to_beat:
            return found
        to_beat = float(values.max())
        found = to_beat, int(rivals[values.argmax()])


def judge(context: Context, baseline: LabelPicker) -> Witness | str | Undecided:
    """A witness, a note of what was proved, or neither."""
    deadline = time.monotonic() + budgets.REGRET_SECONDS
    picker, kind = Picker.of(baseline), baseline.deployed.kind
    if baseline.is_optimal_where_feasible:
        return f"Proved: `{kind}` is the Bayes rule."
    try:
        if context.matrix is None:
            return _judge_with_inputs(context, baseline, deadline)
        worst = worst_case(picker, context.matrix, deadline)
        if _exceeds(worst, baseline):
            return _witness(context, baseline, worst, context.spec.inputs_near())
    except UndecidedError:
        return Undecided(_AT, "a linear programme could not be solved in time", _COMPARE)
    if not worst.is_complete:
        return Undecided(_AT, "time ran out before every pair of actions was compared", _COMPARE)
    if not _is_well_scaled(picker, context.matrix):
        return Undecided(_AT, "no failure was found, but the costs span too many powers of ten for a proof", _COMPARE)
    if worst.regret:
        return f"Proved: `{kind}` wastes at most {worst.regret:.6g} a row, within `max_regret`."
    return f"Proved: `{kind}` is the Bayes rule."


def _exceeds(worst: Worst, baseline: LabelPicker) -> bool:
    return worst.regret > baseline.deployed.max_regret * (1 + 1e-9)


def _tried_inputs(names: Sequence[str]) -> Iterator[dict[str, float]]:
    same = ((value,) * len(names) for value in _TRIED_INPUTS)
    mixed = islice(product(_TRIED_INPUTS[:4], repeat=len(names)), 256)
    for values in (*same, *mixed):
        yield dict(zip(names, values, strict=True))


def _judge_with_inputs(context: Context, baseline: LabelPicker, deadline: float) -> Witness | str | Undecided:
    spec, picker, deployed = context.spec, Picker.of(baseline), baseline.deployed
    for inputs in _tried_inputs(list(spec.inputs)):
        matrix = context.matrix_at(inputs)
        if np.isfinite(matrix).all() and _exceeds(worst := worst_case(picker, matrix, deadline), baseline):
            return _witness(context, baseline, worst, inputs)
    if all(map(is_affine, context.head.action_loss.formulas)):
        # Regret is convex in the costs: none for each input's own matrix means no more than at inputs of 0.
        zeros = dict.fromkeys(spec.inputs, 0.0)
        base = context.matrix_at(zeros)
        slopes = [context.matrix_at(zeros | {name: 1.0}) - base for name in zeros]
        has_none = all(worst_case(picker, slope, deadline) == Worst() for slope in slopes)
        if has_none and all(_is_well_scaled(picker, part) for part in (base, *slopes)) and time.monotonic() < deadline:
            within = "stays within `max_regret`" if deployed.max_regret else "is the Bayes rule"
            return f"Proved: `{deployed.kind}` {within} for all inputs that are not negative."
    message = f"no inputs were found on which `{deployed.kind}` fails, and that proves nothing of the others"
    return Undecided(_AT, message, _COMPARE)


def worst_points(picker: Picker, matrix: Floats, worst: Worst) -> tuple[Floats, Floats]:
    """The model's probabilities at the worst case, which may be a tie, and some at which the rule picks the same."""
    regrets = matrix[picker.actions[worst.label]] - matrix[worst.rival]
    if picker.is_argmax:
        corner = _corners(regrets, worst.label, worst.regret)
        return corner / corner.sum(), 1.0 * (np.arange(len(regrets)) == worst.label)
    region = picker.region(worst.label)
    edge, inside = region.maximise(regrets), region.centre()
    assert edge is not None and inside is not None
    return picker.transforms.without_prior(edge), picker.transforms.without_prior(inside)


def _replayed(context: Context, baseline: LabelPicker, p: Floats, inputs: dict[str, float]) -> Witness | None:
    """What the rule and the decoder make of scores that stand for these probabilities."""
    head, actions = context.head, context.spec.actions
    scores = declared_scores(head, p)
    (block,) = context.blocks([scores], inputs)
    if head.screen.bad_rows(block):
        return None
    picks, answer = baseline.decide(block), context.solve(block)
    return {
        "scores": scores,
        "deployed": actions[picks[0, 0]],
        "optimal": actions[answer.picks[0, 0]],
        "regret": float(head.objective(block).total(picks)[0] - answer.total[0]),
        "is_worst_case": False,
        **({"inputs": inputs} if inputs else {}),
    }


def _witness(context: Context, baseline: LabelPicker, worst: Worst, inputs: dict[str, float]) -> Witness | Undecided:
    """The shortest scores that replay through the rule, ties included, and come near the supremum."""
    scores, picker = context.spec.scores, Picker.of(baseline)
    matrix, weights = context.matrix_at(inputs), picker.transforms.prior_weights
    edge, inside = worst_points(picker, matrix, worst)
    regrets = matrix[picker.actions[worst.label]] - matrix[worst.rival]
    supremum = float(regrets @ (edge * weights) / (edge @ weights))
    faces, _ = picker.faces(worst.label)
    faces = faces[faces.any(1)]  # two labels with one code tie everywhere
    are_as_given = scores.kind == "probabilities" and not scores.calibration
    ties_replay = are_as_given and not isinstance(baseline, NearestToMeanCode)
    best: Witness | None = None
    on_a_tie: Witness | None = None  # a last resort, since rounding may decide a tie either way
    for p in approaches(edge, inside):
        found = _replayed(context, baseline, p, inputs)
        if found is None or found["regret"] <= (best["regret"] if best else baseline.deployed.max_regret):
            continue
        if not (ties_replay or (faces @ p > 1e-15).all()):
            on_a_tie = on_a_tie or found
        elif supremum - found["regret"] <= min(9e-4, supremum / 100):
            regret = float(f"{max(supremum, found['regret']):.13g}")
            return found | {"regret": regret, "is_worst_case": worst.is_complete}
        else:
            best = found
    # A calibration may never give the probabilities on which the rule fails, or fails worst.
    message = f"`{baseline.deployed.kind}` fails on some probabilities, and no scores were found that give them"
    return best or on_a_tie or Undecided(_AT, message, _COMPARE)
