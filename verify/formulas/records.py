"""What passes between the two processes. It is all plain JSON."""

from __future__ import annotations

from typing import Any, TypedDict


class RawScale(TypedDict):
    """How the raw score x, as log-odds or a margin, becomes the odds that decisions rest on."""

    line: list[float] | None  # the calibrated log-odds are `slope * x + intercept`; None if they are no line
    prior: str  # the factor on the odds, as a fraction
    is_probability: bool  # the score is the sigmoid of x


class Task(TypedDict):
    """A table of costs. Of two labels, the positive comes second."""

    labels: list[str]
    cells: list[list[float | str]]  # (actions, labels)
    params: dict[str, float]  # those that the cells read, as are the inputs
    inputs: dict[str, list[float | None]]  # the ends of each range
    raw: RawScale | None


class Printed(TypedDict):
    """An expression or a condition."""

    text: str
    decimal: str  # with its fractions rounded
    latex: str
    value: float | None  # if it is a number


class Piece(TypedDict):
    """What holds on one side of each `min` and `max`."""

    where: Printed | None  # None if there is just one piece
    formula: Printed | None  # None for two actions whose costs never cross
    raw: Printed | None
    below: int | None  # the action that is the cheaper under the cut-off, if that is always the same one
    beaten_by: int | None  # an action that is cheaper than both at the cut-off; sought only in a table of numbers


class Entry(TypedDict):
    """The formula for one action or for a pair, which are given by their places."""

    actions: list[int]
    pieces: list[Piece]


class Sheet(TypedDict):
    """Two labels have `cutoffs` and `best_if`, and more have `regions`."""

    cutoffs: list[Entry]
    best_if: list[Entry]
    regions: list[Entry]  # where the first of a pair costs no more than the second


class Derived(TypedDict):
    """The formulas in the params' names, and with their values."""

    general: Sheet
    at_params: Sheet | None
    trees: list[Any]  # the expression for each action and each later one, or None
