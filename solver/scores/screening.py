"""Whether each row's numbers are what the spec declares."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.solver.scores.belief import calibrated
from decispec.solver.scores.blocks import Block
from decispec.solver.scores.chain import Chain
from decispec.spec.arithmetic import evaluate
from decispec.spec.errors import ScoreError
from decispec.spec.fields import LARGEST, in_order
from decispec.spec.model import Spec
from decispec.spec.sections import Budget

# Rounding may leave a probability this far below 0 or above 1.
BELOW, ABOVE = 1e-9, 1e-6
NOT_FINITE, OUT_OF_RANGE, NOT_NORMALISED = "scores-not-finite", "scores-out-of-range", "scores-not-normalised"

_RANGES = {
    "probabilities": (-BELOW, 1 + ABOVE, "outside [0, 1]"),
    "marginals": (-BELOW, 1 + ABOVE, "outside [0, 1]"),
    "log_probabilities": (-np.inf, ABOVE, "above 0"),
}
_MEANINGFUL = {
    "log_probabilities": (-np.inf,),
    "logits": (-np.inf,),
    "potentials": (-np.inf,),
    "utilities": (-np.inf,),
    "costs": (np.inf,),
    "log_odds": (-np.inf, np.inf),
}


@dataclass(frozen=True)
class Flaw:
    """The rows of a block that fail one test, and how to say why."""

    code: str
    rows: Mask
    cause: Callable[[int], str]

    def error(self, block: Block, index: int) -> ScoreError:
        return ScoreError(self.cause(index), int(block.rows[index]), self.code)


class Screen:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        spends = [cell for limit in spec.batch if isinstance(limit, Budget) for cell in limit.spend.values()]
        cells = [cell for row in (*spec.cells, spends) for cell in row] if spec.inputs else []
        self._formulas = list(dict.fromkeys(cell for cell in cells if isinstance(cell, str)))

    @cached_property
    def _chain(self) -> Chain:
        return Chain.of(self.spec)

    def flaws(self, block: Block) -> list[Flaw]:
        """A row is reported once, for the first test that it fails."""
        found, seen = [], np.zeros(len(block.rows), bool)
        with np.errstate(all="ignore"):
            for flaw in (*self._of_scores(block.values), *self._of_inputs(block)):
                if (rows := flaw.rows & ~seen).any():
                    found.append(Flaw(flaw.code, rows, flaw.cause))
                    seen |= rows
        return found

    def _of_scores(self, values: Floats) -> Iterator[Flaw]:
        if not values.size:
            return
        scores, kind = self.spec.scores, self.spec.scores.kind
        low, high = values.min(), values.max()  # clean blocks pay for two passes only
        infinities = _MEANINGFUL.get(kind, (-np.inf,) if self.spec.form == "tree" else ())
        if not all(np.isfinite(end) or end in infinities for end in (low, high)):
            wrong = ~np.isfinite(values) & ~np.isin(values, infinities)
            yield self._flaw(NOT_FINITE, values, wrong, f"which has no meaning for {kind}")
        if kind in _RANGES:
            least, most, text = _RANGES[kind]
            if not least <= low <= high <= most:
                yield self._flaw(OUT_OF_RANGE, values, (values < least) | (values > most), f"{text}; {kind} cannot be")
        if kind == "samples":
            yield self._flaw(OUT_OF_RANGE, values, (values != 0) & (values != 1), "and a draw holds only 0 and 1")
        if kind in ("probabilities", "log_probabilities") and scores.positive is None:
            yield from self._of_sums(values if kind == "probabilities" else np.exp(values))
        if kind in ("logits", "potentials") and not low > -np.inf:
            yield self._of_slots(NOT_FINITE, values.max(-1) == -np.inf, lambda _: "are all -inf")
        yield from self._of_support(values)

    def _of_sums(self, probabilities: Floats) -> Iterator[Flaw]:
        tolerance = self.spec.scores.tolerance
        sums = np.einsum("...k->...", probabilities)
        if not (wrong := np.abs(sums - 1) > tolerance + BELOW).any():
            return
        transposed = probabilities.shape[-2] > 1 and np.allclose(probabilities.sum(-2), 1, atol=tolerance)
        advice = "; the columns sum to 1, so the array may be transposed" if transposed else ""
        yield self._of_slots(
            NOT_NORMALISED,
            wrong,
            lambda at: f"have probabilities that sum to {sums[at]:.6g}, not to 1 within {tolerance:g}{advice}",
        )

    def _of_support(self, values: Floats) -> Iterator[Flaw]:
        """Rows on which the spec's own zeros leave no probability at all."""
        scores, labels = self.spec.scores, self.spec.output.labels
        if scores.prior and 0 in scores.prior.deployed.values():
            left = calibrated(self.spec, values).logs()[..., np.array(in_order(scores.prior.deployed, labels)) > 0]
            yield self._of_slots(
                OUT_OF_RANGE, left.max(-1) == -np.inf, lambda _: "are all on labels whose deployed share is 0"
            )
        if scores.kind == "potentials":
            yield Flaw(NOT_FINITE, self._chain.is_void(values), lambda _: "every sequence has potential -inf")

    def _of_inputs(self, block: Block) -> Iterator[Flaw]:
        for text in (*block.inputs, *self._formulas) if block.inputs else ():
            values = np.broadcast_to(evaluate(text, block.inputs), len(block.rows))
            yield Flaw(
                NOT_FINITE,
                ~(np.abs(values) <= LARGEST),
                lambda i, text=text, values=values: f"{text!r} is {values[i]}, and must be a finite number",  # type: ignore[misc]
            )

    def _flaw(self, code: str, values: Floats, wrong: Mask, why: str) -> Flaw:
        def cause(row: int) -> str:
            at = tuple(np.argwhere(wrong[row])[0])
            return f"the score {self._name(at)} is {values[row][at]:.6g}, {why}"

        return Flaw(code, wrong.reshape(len(wrong), -1).any(1), cause)

    def _of_slots(self, code: str, wrong: Mask, why: Callable[[tuple[int, ...]], str]) -> Flaw:
        def cause(row: int) -> str:
            if wrong.ndim == 1:
                return f"the scores {why((row,))}"
            slot = int(wrong[row].argmax())
            where = f"of word {slot + 1}" if self.spec.form == "tree" else f"at position {slot}"
            return f"the scores {where} {why((row, slot))}"

        return Flaw(code, wrong.reshape(len(wrong), -1).any(1), cause)

    def _name(self, at: tuple[int, ...]) -> str:
        columns, form = self.spec.columns, self.spec.form
        if form == "tree":
            return f"of head {at[1] // max(1, len(columns))} for word {at[0] + 1}"
        if form == "matching":
            return f"of the pair ({at[0]}, {at[1]})"
        label = f"of {columns[at[-1] if at else 0]!r}"
        return label if len(at) < 2 else f"{label} {'at position' if form == 'sequence' else 'in draw'} {at[0]}"
