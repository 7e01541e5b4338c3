"""What changed in meaning between two specs, and scores on which they decide differently."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from decispec.solver.answer import Status
from decispec.solver.scores.blocks import Block
from decispec.spec.errors import ScoreError, listing
from decispec.spec.model import Spec
from decispec.verify.context import Context
from decispec.verify.polytopes import Region
from decispec.verify.probes import random_probes
from decispec.verify.witnesses import approaches, declared_scores, prior_weights, shown

SECONDS = 8.0
_UNORDERED = ("of", "then", "present", "absent", "forbid", "allow", "start", "end")


def _settings(spec: Spec) -> dict[str, Any]:
    """What the spec says, by key path, apart from how it was written."""
    data = spec.model_dump(exclude={"name", "expect", "ignore", "decispec"})
    if spec.form == "choice":
        data["output"]["actions"] = spec.actions
    if spec.cells:
        cells = product(enumerate(spec.actions), enumerate(spec.output.labels))
        data["loss"] = {"kind": "matrix"} | {f"cost of {a!r} when {y!r}": spec.cells[i][j] for (i, a), (j, y) in cells}

    def rules(listed: Any) -> frozenset[str]:
        tidy = (
            {k: sorted(v) if k in _UNORDERED else v for k, v in rule.items() if k != "name" and v is not None}
            for rule in listed
        )
        return frozenset(json.dumps(rule, sort_keys=True, ensure_ascii=False).replace('"', "") for rule in tidy)

    data["batch"], data["output"]["constraints"] = (
        rules(data["batch"]),
        rules(data["output"].get("constraints", ())),
    )
    if "edges" in data["output"]:
        data["output"]["edges"] = frozenset(f"{parent} > {child}" for parent, child in data["output"]["edges"])

    def flat(prefix: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from flat(f"{prefix}{': ' if key.startswith('cost of ') else '.'}{key}", item)
        else:
            yield prefix[1:], value

    return dict(flat("", data))


def changes(old: Spec, new: Spec) -> list[str]:
    before, after, found = _settings(old), _settings(new), []
    for key in {**before, **after}:
        was, now = before.get(key), after.get(key)
        if was == now:
            continue
        if isinstance(was, frozenset) and isinstance(now, frozenset):
            found += [f"{key}: removed {item}" for item in sorted(was - now)]
            found += [f"{key}: added {item}" for item in sorted(now - was)]
        elif key in ("output.labels", "output.actions") and was and now:
            sides = (
                ("removed", [n for n in was if n not in set(now)]),
                ("added", [n for n in now if n not in set(was)]),
            )
            effect = "so the columns of an array mean other labels" if key == "output.labels" else "which moves ties"
            found += [f"{key}: {verb} {listing(names)}" for verb, names in sides if names] or [
                f"{key}: reordered, {effect}"
            ]
        else:
            was, now = (
                "nothing" if x is None else shown(list(x) if isinstance(x, tuple | frozenset) else x)
                for x in (was, now)
            )
            found.append(f"{key}: {was} -> {now}")
    return found


def comparable(spec: Spec, decision: Any) -> Any:
    """A set is the same in any order."""
    return sorted(decision) if decision is not None and spec.form in ("subset", "node_set") else decision


def _decisions(context: Context, block: Block) -> list[Any]:
    """Rows that are bad, or undecided, get False."""
    good = context.valid_rows(block)
    decisions: list[Any] = [False] * len(good)
    if good.any():
        answer = context.solve(block.take(good))
        for i, row in enumerate(np.flatnonzero(good)):
            if answer.status[i] == Status.OPTIMAL:
                decisions[row] = context.output(block, answer.picks[i])
            elif answer.status[i] == Status.INFEASIBLE:
                decisions[row] = None
    return decisions


class Difference:
    """Scores are matched by label, as a file's are."""

    def __init__(self, old: Spec, new: Spec) -> None:
        self.old, self.new = Context(old), Context(new)
        self._is_comparable = old.output.kind == new.output.kind and set(old.columns) == set(new.columns)
        self._order = [old.columns.index(name) for name in new.columns] if self._is_comparable else []

    def find(self) -> dict[str, Any] | str:
        """A witness, or why there is none."""
        old, new = self.old.spec, self.new.spec
        if not self._is_comparable:
            return "The two specs take different scores, so their decisions cannot be compared."
        if self._has_regions():
            with suppress(TimeoutError):
                if verdict := self._between_regions():
                    return verdict
        names = list(dict.fromkeys([*old.inputs, *new.inputs]))
        for level in (1.0, 100.0, 10_000.0) if names else (1.0,):
            for scores, _ in random_probes(self.old):
                if witness := self._among(scores, dict.fromkeys(names, level)):
                    return witness
        return "A search found no scores on which one row is decided differently. That is no proof."

    def _has_regions(self) -> bool:
        """Whether both specs read the same distribution off the scores, and cut it up by a small, fixed table."""
        old, new = self.old.spec, self.new.spec
        if self.old.matrix is None or self.new.matrix is None or len(old.actions) * len(new.actions) > 2500:
            return False
        if old.scores.model_copy(update={"prior": None}) != new.scores.model_copy(update={"prior": None}):
            return False
        if old.scores.calibration:  # it may be listed in the labels' order
            return old.output.labels == new.output.labels
        return set(old.output.labels) == set(new.output.labels)

    def _among(self, scores: list[Any], inputs: dict[str, float]) -> dict[str, Any] | None:
        reordered = np.array(scores)[..., self._order] if len(self._order) > 1 else scores

        def decide(context: Context, rows: Any) -> list[Any]:
            own_inputs = {name: inputs[name] for name in context.spec.inputs}
            return [decision for block in context.blocks(rows, own_inputs) for decision in _decisions(context, block)]

        try:
            sides = decide(self.old, scores), decide(self.new, reordered)
        except ScoreError:  # the new kind of score has another shape
            return None
        for row, was, now in zip(scores, *sides, strict=True):
            are_decided = was is not False and now is not False
            if are_decided and comparable(self.old.spec, was) != comparable(self.new.spec, now):
                return {"scores": row, "old": was, "new": now, **({"inputs": inputs} if inputs else {})}
        return None

    def _between_regions(self) -> dict[str, Any] | str | None:
        """None where the regions differ, and no scores were found in the difference."""
        old, new, deadline = self.old.spec, self.new.spec, time.monotonic() + SECONDS

        def regions(context: Context) -> list[Region]:
            spec, matrix = context.spec, context.matrix
            assert matrix is not None
            weighted = (matrix * prior_weights(spec))[:, [spec.output.labels.index(y) for y in old.output.labels]]
            places = np.arange(len(matrix))
            return [Region(weighted - weighted[a], places > a if spec.ties == "last" else places < a) for a in places]

        is_proved = True
        inputs = dict.fromkeys([*old.inputs, *new.inputs], 1.0)
        before, after = (zip(side.spec.actions, regions(side), strict=True) for side in (self.old, self.new))
        for (was, ours), (now, theirs) in product(before, after):
            if time.monotonic() > deadline:
                raise TimeoutError
            centre = None if was == now else (ours & theirs).centre()
            if centre is not None:
                is_proved = False
                if witness := self._among([declared_scores(old, p) for p in approaches(centre, centre)], inputs):
                    return witness
        if not is_proved:
            return None
        return "Proved: apart from any batch limits, the two specs decide every row alike, up to rounding."
