"""The public result of `cutoffs`, and its text, JSON and LaTeX."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, NamedTuple

from decispec.spec.errors import printable
from decispec.verify.formulas.latex import as_text
from decispec.verify.formulas.records import Derived, Entry, Piece, Printed, Sheet, Task

_NONE: Printed = {"text": "none", "decimal": "none", "latex": as_text("none"), "value": None}


class _Row(NamedTuple):
    """One line of the output."""

    title: str
    formula: Printed
    where: Printed | None
    remark: str = ""


class _Section(NamedTuple):
    """Some lines under a heading."""

    heading: str
    rows: list[_Row]
    is_rounded: bool


class Cutoffs(Mapping[tuple[str, str], Any]):
    """A sympy expression for each action and each later one, in plain symbols named as the params and inputs.

    For two labels it is the probability of the positive one at which the two actions cost the same; a pair whose costs
    never cross is left out. For more, it is the inequality in `P(label)` under which the first costs no more.
    """

    def __init__(self, actions: list[str], task: Task, derived: Derived, raw: str | None, notes: list[str]) -> None:
        self._actions, self._task, self._derived, self._raw, self._notes = actions, task, derived, raw, notes

    @cached_property
    def _expressions(self) -> dict[tuple[str, str], Any]:
        from decispec.verify.symbolic import trees  # sympy is slow to load

        pairs = zip(combinations(self._actions, 2), self._derived["trees"], strict=True)
        return {pair: trees.decode(tree) for pair, tree in pairs if tree is not None}

    def __getitem__(self, pair: tuple[str, str]) -> Any:
        return self._expressions[pair]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._expressions)

    def __len__(self) -> int:
        return len(self._expressions)

    def __repr__(self) -> str:
        return repr(self._expressions)

    def _crossing(self, entry: Entry, piece: Piece, is_falling: bool) -> str:
        first, second = (self._actions[place] for place in entry["actions"])
        if piece["below"] is None:
            return f"{first} and {second}"
        is_in_order = (piece["below"] == entry["actions"][0]) != is_falling
        below, above = (first, second) if is_in_order else (second, first)
        return f"{below} below, {above} above"

    def _name(self, place: int | None) -> str | None:
        return None if place is None else self._actions[place]

    def _sections_of(self, sheet: Sheet) -> Iterator[tuple[str, list[_Row]]]:
        def crossings(key: Literal["formula", "raw"]) -> list[_Row]:
            line = self._task["raw"] and self._task["raw"]["line"]
            is_falling = bool(key == "raw" and line and line[0] < 0)
            found = []
            for entry in sheet["cutoffs"]:
                for piece in entry["pieces"]:
                    best = self._name(piece["beaten_by"])
                    remark = "" if best is None else f" (unused: {best} is cheaper there)"
                    title = self._crossing(entry, piece, is_falling)
                    found.append(_Row(title, piece[key] or _NONE, piece["where"], remark))
            return found

        def rows(entries: list[Entry], title: str) -> list[_Row]:
            named = [(title + self._actions[entry["actions"][-1]], entry["pieces"]) for entry in entries]
            return [_Row(name, piece["formula"] or _NONE, piece["where"]) for name, pieces in named for piece in pieces]

        yield f"Cut-offs on P({self._task['labels'][-1]}), at which two actions cost the same", crossings("formula")
        if self._raw:
            yield f"Cut-offs on {self._raw}", crossings("raw")
        yield "When each action is the best at some probability", rows(sheet["best_if"], "")
        for place, action in enumerate(self._actions):
            walls = [entry for entry in sheet["regions"] if entry["actions"][0] == place]
            yield f"The region of {action}", rows(walls, "against ")

    def _blocks(self) -> Iterator[tuple[str, list[_Section]]]:
        """In the params' names, and then under a title with their values."""
        values = ", ".join(f"{name} = {value:.12g}" for name, value in self._task["params"].items())
        for title, sheet in (("", self._derived["general"]), (f"With {values}:", self._derived["at_params"])):
            if sheet:
                yield (
                    title,
                    [_Section(heading, rows, bool(title)) for heading, rows in self._sections_of(sheet) if rows],
                )

    def __str__(self) -> str:
        lines = []
        for title, sections in self._blocks():
            lines += [title, ""] if title else []
            for heading, rows, is_rounded in sections:
                width = max(len(printable(row.title)) for row in rows)
                lines += [
                    heading,
                    *(f"  {printable(row.title):<{width}}  {_text(row, is_rounded)}" for row in rows),
                    "",
                ]
        return "\n".join(map(printable, [*lines, *self._notes])).rstrip()

    def to_latex(self) -> str:
        lines = []
        for title, sections in self._blocks():
            lines += [f"& {as_text(title)}"] if title else []
            for section in sections:
                lines += [f"& {as_text(section.heading)}", *map(_latex, section.rows)]
        lines += [f"& {as_text(note)}" for note in self._notes]
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"

    def _as_data(self, sheet: Sheet) -> dict[str, list[dict[str, object]]]:
        def line(entry: Entry, piece: Piece) -> dict[str, object]:
            where, formula = piece["where"], piece["formula"]
            actions = [self._actions[place] for place in entry["actions"]]
            return {"actions": actions, "where": where and where["text"], "formula": formula and formula["text"]}

        def numbers(piece: Piece) -> dict[str, object]:
            formula, raw = piece["formula"], piece["raw"]
            return {
                "value": formula and formula["value"],
                "below": self._name(piece["below"]),
                "beaten_by": self._name(piece["beaten_by"]),
                "raw_formula": raw and raw["text"],
                "raw_value": raw and raw["value"],
            }

        return {
            "cutoffs": [line(entry, piece) | numbers(piece) for entry in sheet["cutoffs"] for piece in entry["pieces"]],
            "best_if": [line(entry, piece) for entry in sheet["best_if"] for piece in entry["pieces"]],
            "regions": [line(entry, piece) for entry in sheet["regions"] for piece in entry["pieces"]],
        }

    def to_json(self) -> str:
        labels, at_params = self._task["labels"], self._derived["at_params"]
        content = {
            "positive": labels[-1] if len(labels) == 2 else None,
            "raw_score": self._raw,
            **self._as_data(self._derived["general"]),
            "params": self._task["params"],
            "at_params": self._as_data(at_params) if at_params else None,
            "notes": self._notes,
        }
        return json.dumps(content, indent=2)


def _text(row: _Row, is_rounded: bool) -> str:
    key: Literal["decimal", "text"] = "decimal" if is_rounded else "text"
    text = row.formula[key]
    if (value := row.formula["value"]) is not None:
        is_short = len(text) <= 24 and not is_rounded and text != f"{value:.6g}"
        text = f"{text} = {value:.6g}" if is_short else f"{value:.6g}"
    return f"{text}, where {row.where[key]}" if row.where else text + row.remark


def _latex(row: _Row) -> str:
    formula = row.formula["latex"]
    if (value := row.formula["value"]) is not None and formula != f"{value:.6g}":
        digits, _, power = f"{value:.6g}".partition("e")
        formula += rf" \approx {digits}" + (rf" \cdot 10^{{{int(power)}}}" if power else "")
    where = rf" \quad \text{{where }} {row.where['latex']}" if row.where else ""
    return f"{as_text(row.title)} &: {formula}{where}" + (as_text(row.remark) if row.remark else "")
