"""Holding what an engine made of the probes against the decoder."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from decispec.decoder import Decoder, problem_of
from decispec.exporting.decision import ExportError
from decispec.exporting.probes import Probes
from decispec.solver.arrays import Array, Floats, Ints, Mask
from decispec.solver.head import Head

_NUDGE = 1e-14  # of a score: about what two libraries' EXP and LN differ by, and far below the tolerance for ties
_NUDGES = 16
_SUM_ERROR = 2e-14  # of a risk, as a share of the sizes of its terms
_NEGLIGIBLE = 1e-140  # engines differ on numbers near the smallest that there are


@dataclass(frozen=True)
class Answers:
    """An engine's, for each probe. A row with no decision has -1 and NaN."""

    choices: Ints
    losses: Floats
    statuses: Array | None = None  # ONNX has none


def _decoded(decoder: Decoder, probes: Probes) -> Answers:
    result = decoder.decode(probes.scores, inputs=probes.inputs, on_error="mark")
    losses = np.full(len(probes), np.nan) if result.expected_loss is None else result.expected_loss
    return Answers(result.indices, losses, result.status)


def _nudged(head: Head, row: Probes) -> Probes:
    """The row itself, and copies whose scores differ in their last digits."""
    rows = row.take(np.zeros(2 * _NUDGES + 1, np.int64))
    noise = np.random.default_rng(0).uniform(-_NUDGE, _NUDGE, (_NUDGES, row.scores.shape[1]))
    sizes = np.nan_to_num(np.abs(row.scores), posinf=0) + head.transforms.reading.is_logarithmic
    return replace(rows, scores=rows.scores + np.vstack([0 * noise[0], noise, -noise]) * sizes)


def _is_rounding(decoder: Decoder, row: Probes, choice: int, loss: float, may_be_invalid: bool) -> bool:
    """Whether the last digits of the scores, or of a sum, explain this answer."""
    head = problem_of(decoder).head
    rows = _nudged(head, row)
    near = _decoded(decoder, rows).choices
    if choice < 0 or near[0] < 0:
        return may_be_invalid and choice in near
    block = rows.take(near >= 0).block(head)
    risks, criteria = head.risks(block), head.criteria(block)
    if not np.isfinite(criteria[0, choice]):
        return False
    costs = np.abs(head.action_loss.table_at({name: float(values[0]) for name, values in block.inputs.items()}))
    both = [choice, near[0]]
    sizes = costs[both] @ head.probabilities(block)[0] + np.abs(criteria[0, both] - risks[0, both])
    least = criteria[0].min()
    beyond = criteria[0, both] - least - head.action_loss.ties.tolerance * abs(least)
    error = _SUM_ERROR * sizes.sum() + _NEGLIGIBLE
    is_close = choice in near or (beyond[0] <= error and np.abs(beyond).min() <= error)
    spread = 4 * np.ptp(risks[:, choice]) + 1e-12 * costs[choice].max()
    return bool(is_close and abs(loss - risks[0, choice]) <= spread + 1e-9 * abs(loss))


def _in_words(decoder: Decoder, answers: Answers, row: int) -> str:
    if (choice := answers.choices[row]) < 0:
        return "no decision" if answers.statuses is None else str(answers.statuses[row])
    return f"{decoder.names[choice]!r} at {answers.losses[row]:.15g}"


def hold_against(decoder: Decoder, probes: Probes, are_checks: Mask, found: Answers, engine: str) -> str:
    """Raises ExportError at a row where the two differ by more than rounding. Otherwise says how it went.

    `are_checks` marks the probes that test whether a row is sound, which rounding does not excuse.
    """
    with np.errstate(all="ignore"):
        right = _decoded(decoder, probes)
        differs = found.choices != right.choices
        is_wrong = differs | ~np.isclose(found.losses, right.losses, 1e-9, 1e-12, equal_nan=True)
        is_misnamed = np.zeros(len(probes), bool) if found.statuses is None else found.statuses != right.statuses
        for row in np.flatnonzero(is_wrong | is_misnamed).tolist():
            probe = probes.take(np.array([row]))
            may_round = decoder.spec.supply.has_probabilities and (differs[row] or not is_misnamed[row])
            if not (
                may_round and _is_rounding(decoder, probe, found.choices[row], found.losses[row], not are_checks[row])
            ):
                inputs = "".join(f", {name} = {values.tolist()[0]!r}" for name, values in probe.inputs.items())
                raise ExportError(
                    f"nothing was exported, since {engine} gives {_in_words(decoder, found, row)} where the decoder "
                    f"gives {_in_words(decoder, right, row)}, for the scores {probe.scores[0].tolist()}{inputs}"
                )
    said = f"Ran on {engine}: {len(probes):,} probe rows agree with the decoder"
    if count := int(differs.sum()):
        return f"{said}, except {count:,} so near a boundary that rounding decides."
    return f"{said}."
