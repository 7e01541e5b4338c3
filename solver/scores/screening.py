"""Whether each row's numbers are what the spec declares."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.solver.rows import Block
from decispec.solver.scores.bad_rows import NOT_FINITE, OUT_OF_RANGE, BadRows
from decispec.solver.scores.blocks import Blocks
from decispec.solver.scores.transforms import Transforms
from decispec.spec.arithmetic import evaluate
from decispec.spec.errors import ScoreError
from decispec.spec.fields import LARGEST
from decispec.spec.model import Spec
from decispec.spec.sections.inputs import Input


def _not_finite(text: str, values: Floats) -> BadRows:
    wrong = ~(np.abs(values) <= LARGEST)
    return BadRows(NOT_FINITE, wrong, lambda row: f"{text!r} is {values[row]}, and must be a finite number")


def _out_of_range(name: str, values: Floats, declared: Input) -> BadRows:
    least, most = declared.ends

    def cause(row: int) -> str:
        end = f"below its min of {least:.12g}" if values[row] < least else f"above its max of {most:.12g}"
        return f"the input {name!r} is {values[row]}, {end}"

    return BadRows(OUT_OF_RANGE, (values < least) | (values > most), cause)


class Screen:
    """Tests the scores, the inputs, and the arithmetic on them."""

    def __init__(self, spec: Spec, transforms: Transforms) -> None:
        self._transforms = transforms
        formulas = spec.formulas() if spec.inputs else ()
        self._formulas = list(dict.fromkeys(formula for _, formula in formulas))
        self._ranges = {name: each for name, each in spec.input_ranges.items() if each != Input()}

    def bad_rows(self, block: Block) -> list[BadRows]:
        """A row is reported once, for the first test that it fails."""
        found, seen = [], np.zeros(len(block.rows), bool)
        with np.errstate(all="ignore"):
            for bad in self._tests(block):
                if (rows := bad.rows & ~seen).any():
                    found.append(BadRows(bad.code, rows, bad.cause))
                    seen |= rows
        return found

    def _tests(self, block: Block) -> Iterator[BadRows]:
        if block.values.size:
            yield from self._transforms.bad_rows(block.values)
        for name, values in block.inputs.items():
            yield _not_finite(name, values)
            if name in self._ranges:
                yield _out_of_range(name, values, self._ranges[name])
        for formula in self._formulas if block.inputs else ():
            yield _not_finite(formula, np.broadcast_to(evaluate(formula, block.inputs), len(block.rows)))

    def valid(self, block: Block) -> Mask:
        valid = np.ones(len(block.rows), bool)
        for bad in self.bad_rows(block):
            valid &= ~bad.rows
        return valid

    def passed(self, blocks: Blocks) -> Iterator[Block]:
        """Every block. Raises ScoreError for the first bad row."""
        remaining = iter(blocks)
        for block in remaining:
            if self.bad_rows(block):
                raise self._first_error(block, remaining)
            yield block

    def _first_error(self, block: Block, later: Iterator[Block]) -> ScoreError:
        """Rows are grouped by shape, so a later block may hold an earlier row."""
        errors = [bad.first_error(block) for bad in self.bad_rows(block)]
        first = min(error.row or 0 for error in errors)
        for other in later:
            if other.rows[0] < first:
                errors += [bad.first_error(other) for bad in self.bad_rows(other)]
        return min(errors, key=lambda error: error.row or 0)
