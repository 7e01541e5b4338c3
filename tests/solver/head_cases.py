"""Random problems with several heads. Any case of `cases.py` may be a head; their outputs are enumerated together."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import product

import numpy as np
from cases import GENERATORS, ROWS, Case
from draws import pick, side_constraints
from masks import masked

import decispec

MOST_OUTPUTS = 600  # of one row, over all the heads


@dataclass(frozen=True)
class HeadsCase:
    """It answers what the contract asks of a `Case`."""

    heads: dict
    weights: dict
    constraints: list
    is_single = False

    @property
    def spec(self):
        heads = {name: case.spec | {"weight": self.weights[name]} for name, case in self.heads.items()}
        for head in heads.values():
            del head["decispec"]
        return {"decispec": 1, "heads": heads, "constraints": self.constraints}

    @property
    def rows(self):
        return len(next(iter(self.heads.values())).scores)

    def outputs(self, row):
        """(total, decisions by head) for the heads' own feasible outputs, whether they agree or not."""
        by_head = [
            [(Fraction(self.weights[name]) * Fraction(total), output) for total, output in case.totals[row]]
            for name, case in self.heads.items()
        ]
        for each in product(*by_head):
            totals, outputs = zip(*each, strict=True)
            yield sum(totals), dict(zip(self.heads, outputs, strict=True))

    @cached_property
    def ranked(self):
        spec = decispec.load(self.spec)
        agreed = ([pair for pair in self.outputs(row) if not spec.violations(pair[1])] for row in range(self.rows))
        return [sorted(pairs, key=lambda pair: pair[0]) for pairs in agreed]

    def take(self, rows):
        return replace(self, heads={name: case.take(rows) for name, case in self.heads.items()})

    def _by_head(self, keywords):
        by_keyword = defaultdict(dict)
        for name, case in self.heads.items():
            for keyword, value in keywords(case).items():
                by_keyword[keyword][name] = value
        return dict(by_keyword)

    def as_list(self):
        return self._by_head(Case.as_list)

    def as_array(self):
        return self._by_head(Case.as_array)

    def masked(self, rng):
        found = {name: masked(case, rng) for name, case in self.heads.items()}
        cases, masks = ({name: pair[i] for name, pair in found.items()} for i in (0, 1))
        return replace(self, heads=cases), masks


def _can_be_a_head(case):
    spec = decispec.load(case.spec)
    is_an_order = spec.scores.kind in ("margins", "ranking_scores") and not spec.scores.calibration
    adds_up = spec.is_single or not spec.loss or spec.loss.kind in ("hamming", "matrix", "spans")
    return adds_up and not is_an_order and any(case.totals)


def _head(rng, draw, most_outputs):
    """Of each case, the rows with few enough outputs."""
    while True:
        if case := draw(pick(rng, *GENERATORS)):
            small = [row for row, pairs in enumerate(case.totals) if len(pairs) <= most_outputs]
            if small and _can_be_a_head(case := case.take((small * ROWS)[:ROWS])):
                return case


def heads(rng, draw):
    """`draw(space)` gives a case with one output, or None."""
    cases = {}
    for name in "xyz"[: pick(rng, 2, 2, 3)]:
        so_far = math.prod(max(map(len, case.totals)) for case in cases.values())
        cases[name] = _head(rng, draw, min(40, max(4, MOST_OUTPUTS // so_far)))
    case = HeadsCase(cases, {name: pick(rng, 1, 1, 0.3, 4) for name in cases}, [])
    labels = list(decispec.load(case.spec).countable)
    if not labels:
        return case
    # Rules on the labels that each head prefers make the heads clash.
    spec, usual = decispec.load(case.spec), set()
    for name, own in cases.items():
        for pairs in filter(None, own.ranked):
            usual |= {f"{name}.{label}" for label in spec.alone[name].output.occurrences(pairs[0][1]).labels}
    usual = [label for label in labels if label in usual] or labels
    clash = {"kind": "excludes", "of": np.unique([pick(rng, *usual) for _ in range(4)]).tolist()}
    return replace(
        case, constraints=[*side_constraints(rng, pick(rng, labels, usual)), *pick(rng, [], [clash], [clash])]
    )
