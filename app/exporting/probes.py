"""Rows on which an export is tried: ordinary ones, bad ones, ties, and both sides of each boundary that is found."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np

from decispec.solver.arrays import Array, Floats, Ints, Mask
from decispec.solver.head import Head
from decispec.solver.rows import Block, Rows
from decispec.solver.scores.belief import Distribution, Marginals
from decispec.spec.arithmetic import syntax_tree
from decispec.spec.conditions import Among, Comparison, SameText
from decispec.spec.fields import LARGEST
from decispec.spec.texts import Texts

_DRAWS = 1500
_MOST_BOUNDARIES = 150  # in each round
_ROUNDS = 4  # a line between two rows may cross several boundaries
_HALVINGS = 56
_SIDESTEPS = (0, 1e-13, 1e-12, 1e-11, 1e-9, 1e-5)  # from a boundary, as shares of the line; the first are within a tie
_MOST_CELLS = 30_000  # rows that are drawn, times labels
_RESPELLINGS: Sequence[Callable[[str], str]] = (" {}\r".format, "{}.0".format, "{} 00:00:00".format, str.upper)
_ODD = (np.nan, np.inf, -np.inf, 0.0, 1.0, -1.0, 1e-300, 800.0, -800.0, 3e38, -3e38)


@dataclass(frozen=True)
class Probes:
    """`scores` is (rows, columns), even where there is one column."""

    scores: Floats
    inputs: dict[str, Array]

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: Ints | Mask) -> Probes:
        return Probes(self.scores[rows], {name: values[rows] for name, values in self.inputs.items()})

    def block(self, head: Head) -> Block:
        blocks = head.blocks(Rows(self.scores, inputs=self.inputs), mark=True)
        values = np.concatenate([block.values for block in blocks])
        return Block(np.arange(len(self)), values, blocks.inputs, blocks.texts)


def _joined(parts: Sequence[Probes]) -> Probes:
    inputs = {name: np.concatenate([part.inputs[name] for part in parts]) for name in parts[0].inputs}
    return Probes(np.concatenate([part.scores for part in parts]), inputs)


def _with_neighbours(values: Sequence[float] | Floats) -> Floats:
    return np.concatenate([values, np.nextafter(values, np.inf), np.nextafter(values, -np.inf)])


class Prober:
    """Rows are drawn and blended as logits, which stand for sound scores of any kind. It is seeded."""

    def __init__(self, head: Head) -> None:
        self._head, self._spec = head, head.spec
        self._rng = np.random.default_rng(0)
        self._width = len(self._spec.columns)
        self._most_rows = _MOST_CELLS // max(self._width, len(self._spec.actions))
        self._tests = list(dict.fromkeys(test for ban in self._spec.bans for test in ban.condition.tests()))

    def probes(self) -> tuple[Probes, Mask]:
        """And which of them try the checks on a row, where rounding excuses nothing."""
        drawn = self._draw(min(_DRAWS, self._most_rows))
        with np.errstate(all="ignore"):
            sound = [self._scored(each) for each in (drawn, *self._boundaries(drawn))] + [self._ties(drawn)]
            odd = list(self._odd_rows(self._scored(drawn)))
        probes = _joined([*sound, *odd])
        return probes, np.arange(len(probes)) >= sum(map(len, sound))

    def _scored(self, rows: Probes) -> Probes:
        belief = (Distribution if self._spec.scores.positive is None else Marginals)(rows.scores, is_log=True)
        reading = self._head.transforms.reading
        return replace(rows, scores=reading.scores_for(belief) if self._head.has_probabilities else rows.scores)

    def _logits(self, count: int) -> Floats:
        scales = self._rng.choice([0.3, 1, 1, 3, 3, 10, 30, 1000], (count, 1))
        return np.asarray(self._rng.normal(size=(count, self._width)) * scales)

    def _landmarks(self) -> Floats:
        """The numbers that are written in conditions and arithmetic."""
        cells = [side for test in self._tests if isinstance(test, Comparison) for side in (test.left, test.right)]
        cells += [formula for _, formula in self._spec.formulas()]
        nodes = [node for cell in dict.fromkeys(cells) if (tree := syntax_tree(str(cell))) for node in ast.walk(tree)]
        found = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, int | float)]
        return np.unique([0.0, 1.0, *found, *self._spec.params.values()])

    def _numbers(self, name: str, count: int) -> Floats:
        rng, (low, high) = self._rng, self._spec.input_ranges[name].ends
        marks = rng.choice(self._landmarks(), count) * rng.choice([1, 1, 1, -1], count)
        spread = 10 ** rng.uniform(-2, 5, count) * rng.choice([1, 1, 1, -1], count)
        values = np.choose(
            rng.integers(4, size=count), [marks, marks * rng.uniform(0, 2, count), spread, spread.round()]
        )
        if np.isfinite(high - low):
            inside = rng.uniform(low, high, count)
        else:
            inside = low + np.abs(values) if np.isfinite(low) else high - np.abs(values)
        return np.where((low <= values) & (values <= high), values, inside) + 0.0  # of -0 and 0, `max` may give either

    def _texts(self, name: str, count: int) -> Array:
        named = [value for test in self._tests if isinstance(test, Among) for value in test.values]
        others = [value for values in self._spec.text_inputs.values() for value in values or ()]
        pool = self._spec.text_inputs[name] or [*named, *others[:5], "any", "other"]
        return self._rng.choice(np.array(pool, object), count)

    def _draw(self, count: int) -> Probes:
        inputs = {name: self._numbers(name, count) for name in self._spec.input_ranges}
        return Probes(self._logits(count), inputs | {name: self._texts(name, count) for name in self._spec.text_inputs})

    def _outcomes(self, rows: Probes, texts: Mapping[str, Texts]) -> Ints:
        """(rows, facts): the action, and how each comparison in a condition comes out."""
        head, numbers = self._head, {name: rows.inputs[name] for name in self._spec.input_ranges}
        values = head.layout.dense(head.layout.tidy_rows(self._scored(rows).scores))
        block = Block(np.arange(len(rows)), values, numbers, texts)
        answer = head.action_loss.ties.pick(head.criteria(block))
        facts = [test.run(block.inputs, block.texts).holds for test in self._tests if isinstance(test, Comparison)]
        return np.column_stack([answer.picks[:, 0], *(np.broadcast_to(each, len(rows)) for each in facts)])

    def _boundaries(self, drawn: Probes) -> Iterator[Probes]:
        """Along lines on which only the scores change, or only one input."""
        yield from self._crossings(drawn, replace(drawn, scores=self._logits(len(drawn))))
        if names := list(self._spec.input_ranges):
            moved = self._rng.integers(len(names), size=len(drawn))
            inputs = {
                name: np.where(moved == i, self._numbers(name, len(drawn)), drawn.inputs[name])
                for i, name in enumerate(names)
            }
            yield from self._crossings(drawn, replace(drawn, inputs=drawn.inputs | inputs))

    def _blend(self, start: Probes, end: Probes, shares: Floats) -> Probes:
        numbers = {
            name: start.inputs[name] + shares * (end.inputs[name] - start.inputs[name])
            for name in self._spec.input_ranges
        }
        return Probes(start.scores + shares[:, None] * (end.scores - start.scores), start.inputs | numbers)

    def _crossings(self, start: Probes, end: Probes) -> Iterator[Probes]:
        for _ in range(_ROUNDS):
            texts = start.block(self._head).texts
            first = self._outcomes(start, texts)
            if not len(lines := self._varied(start, first, self._outcomes(end, texts))):
                return
            start, end, first = start.take(lines), end.take(lines), first[lines]
            texts = {name: each.take(lines) for name, each in texts.items()}
            low, high = np.zeros(len(lines)), np.ones(len(lines))
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                is_same = (self._outcomes(self._blend(start, end, middle), texts) == first).all(1)
                low, high = np.where(is_same, middle, low), np.where(is_same, high, middle)
            for sidestep in _SIDESTEPS:
                yield self._blend(start, end, low - sidestep)
                yield self._blend(start, end, high + sidestep)
            start = self._blend(start, end, high)

    def _varied(self, rows: Probes, first: Ints, last: Ints) -> Ints:
        """Lines that cross a boundary: one for each pair of outcomes and group of texts, before a second of any."""
        texts = [rows.inputs[name] for name in self._spec.text_inputs]
        seen: dict[object, int] = {}
        ranked = []
        for row in np.flatnonzero((first != last).any(1)).tolist():
            pair = frozenset([first[row].tobytes(), last[row].tobytes()])
            in_group = (pair, *(each[row] for each in texts))
            for key in ((pair, None), in_group):
                seen[key] = seen.get(key, 0) + 1
            ranked.append((seen[in_group], seen[pair, None], row))
        most = min(_MOST_BOUNDARIES, self._most_rows // 4)
        return np.array([row for repeat, _, row in sorted(ranked) if repeat <= 8][:most], np.int64)

    def _ties(self, drawn: Probes) -> Probes:
        """Round probabilities, with zeros and equal ones, before the calibration and after it."""
        rows = drawn.take(np.arange(min(len(drawn), 300)))
        options, parts = max(self._width, 2), self._rng.choice([1, 2, 4, 8, 10], len(rows))
        shares = self._rng.multinomial(parts, np.full(options, 1 / options)) / parts[:, None]
        if not self._head.has_probabilities:
            return replace(rows, scores=shares[:, : self._width] - 0.5)
        transforms = self._head.transforms
        belief = Distribution(shares) if self._spec.scores.positive is None else Marginals(shares[:, :1])
        scores = np.array(transforms.reading.scores_for(belief))
        for row in range(0, len(rows), 3):
            scores[row] = transforms.scores_for(shares[row])
        return replace(rows, scores=scores)

    def _some(self, rows: Probes, count: int) -> Probes:
        return rows.take(self._rng.integers(len(rows), size=count))

    def _odd_rows(self, sound: Probes) -> Iterator[Probes]:
        """At and past the ends of what each score and input may be."""
        reading, tolerance = self._head.transforms.reading, self._spec.scores.tolerance
        ends = [end for end in (reading.allowed or ())[:2] if isinstance(end, float) and np.isfinite(end)]
        values = np.concatenate([_ODD, _with_neighbours(ends)])
        for column in self._rng.permutation(self._width)[:6]:
            rows = self._some(sound, len(values))
            rows.scores[:, column] = values
            yield rows
        yield replace(self._some(sound, len(values)), scores=np.tile(values[:, None], self._width))
        if self._spec.scores.declared.sums_to_one:
            sums = 1 + np.outer([1, -1], tolerance + np.array([0, -1e-7, 1e-7])).reshape(-1, 1)
            rows = self._some(sound, len(sums))
            yield replace(rows, scores=rows.scores + np.log(sums) if reading.is_logarithmic else rows.scores * sums)
        for name, declared in self._spec.input_ranges.items():
            limits = _with_neighbours([end for end in declared.ends if end and np.isfinite(end)])
            marks = self._rng.permutation([mark for mark in self._landmarks() if mark])[:50]
            values = np.concatenate([_ODD[:6], [2 * LARGEST, -2 * LARGEST, -1e-30], limits, _with_neighbours(marks)])
            rows = self._some(sound, 3 * len(values))
            yield replace(rows, inputs=rows.inputs | {name: np.tile(values, 3)})
        paired = {name for test in self._tests if isinstance(test, SameText) for name in test.inputs}
        for name in self._spec.text_inputs:
            rows = self._some(sound, 40)
            texts = list(rows.inputs[name][4:])
            if name not in paired:  # two inputs are compared as they are written
                texts = [respell(text) for respell, text in zip(cycle(_RESPELLINGS), texts)]
            yield replace(rows, inputs=rows.inputs | {name: np.array([None, "", " ", "no such value", *texts], object)})
