"""Whether each row's numbers are what the spec declares."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from decispec.solver.arrays import Floats, Mask
from decispec.solver.rows import Block
from decispec.solver.scores.bad_rows import NOT_FINITE, OUT_OF_RANGE, BadRows
from decispec.solver.scores.blocks import Blocks
from decispec.solver.scores.inputs import is_other_date, named_dates
from decispec.solver.scores.transforms import Transforms
from decispec.spec.arithmetic import evaluate, labels_of, with_params
from decispec.spec.errors import ScoreError, listing
from decispec.spec.fields import LARGEST
from decispec.spec.forbid import Ban
from decispec.spec.model import Spec
from decispec.spec.sections.inputs import Input
from decispec.spec.texts import Texts


def _not_finite(text: str, values: Floats) -> BadRows:
    wrong = ~(np.abs(values) <= LARGEST)
    sound = f"a finite number, at most {LARGEST:g} in size"
    return BadRows(NOT_FINITE, wrong, lambda row: f"{text!r} is {values[row]}, and must be {sound}")


def _out_of_range(name: str, values: Floats, declared: Input) -> BadRows:
    least, most = declared.ends

    def cause(row: int) -> str:
        end = f"below its min of {least:.12g}" if values[row] < least else f"above its max of {most:.12g}"
        return f"the input {name!r} is {values[row]}, {end}"

    return BadRows(OUT_OF_RANGE, (values < least) | (values > most), cause)


def _not_listed(name: str, texts: Texts, listed: Sequence[str] | None) -> BadRows:
    def cause(row: int) -> str:
        if not (text := texts.at(row)):
            return f"the input {name!r} is missing"
        return f"the input {name!r} is {text!r}, which is not one of {listing(listed or ())}"

    return BadRows(OUT_OF_RANGE, ~texts.among(set(listed)) if listed else texts.among({""}), cause)


def _other_dates(name: str, texts: Texts, named: Collection[str]) -> BadRows:
    """A rule about a date would pass over the same date in another form."""
    others = {text for text in texts.distinct if is_other_date(text)}
    why = f"and the spec compares it with dates such as {min(named)}; write it in that form"
    return BadRows(OUT_OF_RANGE, texts.among(others), lambda row: f"the input {name!r} is {texts.at(row)!r}, {why}")


def _undecided(ban: Ban, block: Block) -> BadRows:
    verdict = ban.condition.on(block.inputs, block.texts)
    cause = f"whether {ban.title!r} forbids an action hangs on arithmetic that is not finite, such as a division by 0"
    return BadRows(NOT_FINITE, np.broadcast_to(~(verdict.holds | verdict.fails), len(block.rows)), lambda _: cause)


class Screen:
    """Tests the scores, the inputs, and the arithmetic on them."""

    def __init__(self, spec: Spec, transforms: Transforms) -> None:
        self._spec, self._transforms = spec, transforms
        written = spec.formulas() if spec.inputs or spec.batch else ()
        self._formulas = {formula: with_params(formula, spec.params) for _, formula in written}
        self._ranges = {name: each for name, each in spec.input_ranges.items() if each != Input()}
        self._dates = {name: dates for name in spec.text_inputs if (dates := named_dates(spec, name))}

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
        for name, texts in block.texts.items():
            yield _not_listed(name, texts, self._spec.text_inputs[name])
            if name in self._dates:
                yield _other_dates(name, texts, self._dates[name])
        if self._spec.inputs and not (block.inputs or block.texts):
            return  # an audit of scores that came without their inputs
        variables = dict(block.inputs)
        if any(map(labels_of, self._formulas.values())):
            variables |= self._transforms.chances(block.values)
        for written, formula in self._formulas.items():
            yield _not_finite(written, np.broadcast_to(evaluate(formula, variables), len(block.rows)))
        for ban in self._spec.bans:
            yield _undecided(ban, block)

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
