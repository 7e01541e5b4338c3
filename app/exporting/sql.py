"""Printing a decision as one SELECT, with a subquery for each layer of steps."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from itertools import pairwise

from decispec.exporting.decision import Decision, ExportError
from decispec.exporting.dialects import DIALECTS
from decispec.exporting.expression import UNKNOWN, Expr, Op, Stage, call, case, lift, literal, steps_in
from decispec.exporting.table import RESULTS
from decispec.spec.errors import missing_extra

try:
    import sqlglot
    from sqlglot import exp
except ImportError:
    raise missing_extra("sql", "exporting to SQL") from None

_WIDTH = 110
_LONGEST_CHAIN = 60  # engines limit the depth of a sum, and the arguments of a function
_MOST_CARRIED = 100  # columns; past it, a subquery lists those that are still needed
_TINY, _TINY_LOG = "1e-150", "-345.0"  # a product of two such numbers is not yet 0
_SOFT = "\0"  # a space at which a long line may be broken; no name or text holds this

# How tightly each operator binds. All else is an atom.
_INFIX: dict[Op, tuple[str, int]] = {
    "or": ("OR", 1),
    "and": ("AND", 2),
    "<": ("<", 4),
    "<=": ("<=", 4),
    ">": (">", 4),
    ">=": (">=", 4),
    "==": ("=", 4),
    "!=": ("<>", 4),
    "+": ("+", 5),
    "-": ("-", 5),
    "*": ("*", 6),
    "/": ("/", 6),
}
_TEST, _SIGNED, _ATOM = 4, 7, 8
_BINDING: dict[Op, int] = {op: binding for op, (_, binding) in _INFIX.items()}
_BINDING |= {"not": 3, "negate": _SIGNED, "between": _TEST, "among": _TEST, "is_known": _TEST, "is_blank": _TEST}


def _segments(knots: Sequence[Sequence[float]], x: Expr) -> Expr:
    """Straight lines between the knots, each as numpy's `interp` works it out."""
    branches = [(x < knots[0][0], lift(knots[0][1]))]
    for (x0, y0), (x1, y1) in pairwise(knots):
        branches.append((x < x1, lift((y1 - y0) / (x1 - x0)) * (x - x0) + y0))
    return case(branches, knots[-1][1])


def _is_written_out(expr: Expr) -> bool:
    """Whether it gives only literal numbers, which an engine would take for decimals."""
    if expr.op == "case":
        return all(map(_is_written_out, (*expr.args[1::2], expr.args[-1])))
    return expr is UNKNOWN or (expr.op == "constant" and isinstance(expr.value, float))


class Printer:
    """Formulas in one dialect. A user's name or text passes only through `name` and `text`."""

    def __init__(self, dialect: str, renamed: Mapping[str, str] | None = None) -> None:
        self._key, self.dialect, self._renamed = dialect, DIALECTS[dialect], renamed or {}
        self._number = cache(self.dialect.number)

    def _writable(self, text: str) -> str:
        for part in self.dialect.unwritable:
            if part in text:
                raise ExportError(
                    f"{text!r} holds {part!r}, which cannot be quoted for {self.dialect.title}; rename it"
                )
        return text

    def name(self, name: str) -> str:
        return exp.to_identifier(self._writable(name), quoted=True).sql(self._key)

    def text(self, text: str) -> str:
        return exp.Literal.string(self._writable(text)).sql(self._key)

    def column(self, name: str) -> str:
        """Qualified, or SQLite would take a column that is not there for a text."""
        return f"t.{self.name(self._renamed.get(name, name))}"

    def _filled(self, template: str, *parts: str, sign: str = "") -> str:
        return template.format(*parts, double=self.dialect.double, text=self.dialect.text, sign=sign)

    def _constant(self, value: bool | int | float | str) -> str:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, int):
            return str(value).upper()
        if math.isinf(value):
            return self._filled(self.dialect.infinity, sign="-" * (value < 0))
        return self._number(value)

    def typed(self, expr: Expr) -> str:
        return f"CAST({self.sql(expr)} AS {self.dialect.double})" if _is_written_out(expr) else self.sql(expr)

    def _within(self, expr: Expr, binding: int) -> str:
        """In brackets, unless it binds at least so tightly."""
        if expr.op == "flush" and not self.dialect.raises_on_underflow:
            return self._within(expr.args[0], binding)
        text = self.typed(expr) if expr.op == "case" else self.sql(expr)
        is_loose = _BINDING.get(expr.op, _SIGNED if text.startswith("-") else _ATOM) < binding
        return f"({text})" if is_loose else text

    def _grouped(self, expr: Expr) -> Expr:
        starts = range(0, len(expr.args), _LONGEST_CHAIN)
        groups = [expr.args[start : start + _LONGEST_CHAIN] for start in starts]
        return Expr(expr.op, tuple(Expr(expr.op, group) if len(group) > 1 else group[0] for group in groups))

    def _infix(self, expr: Expr) -> str:
        sign, binding = _INFIX[expr.op]
        first, *others = expr.args
        tighter = binding + (2 if expr.op == "or" else 1)  # an AND inside an OR is bracketed for the reader
        text = self._within(first, tighter if expr.op == "or" else binding)
        for other in others:
            if expr.op == "/" and (other.op != "constant" or other.value == 0):
                text += f" / NULLIF({self.sql(other)}, 0)"
            elif expr.op in ("+", "-") and other.op == "constant" and other.value < 0:
                text += f" {'-' if expr.op == '+' else '+'} {self._constant(-other.value)}"
            else:
                space = _SOFT if expr.op in ("and", "or", "+") else " "
                text += f"{space}{sign} {self._within(other, tighter)}"
        return text

    def _case(self, expr: Expr) -> str:
        *parts, otherwise = expr.args
        pairs = zip(parts[::2], parts[1::2], strict=True)
        branches = [f"WHEN {self.sql(test)} THEN {self.sql(value)}" for test, value in pairs]
        branches += [] if otherwise is UNKNOWN else [f"ELSE {self.sql(otherwise)}"]
        gap = _SOFT if len(parts) > 2 else " "
        return f"CASE{gap}{gap.join(branches)} END"

    def sql(self, expr: Expr) -> str:
        dialect, op = self.dialect, expr.op
        if op != "case" and len(expr.args) > _LONGEST_CHAIN:
            return self.sql(self._grouped(expr))
        if op in _INFIX:
            return self._infix(expr)
        match op:
            case "constant":
                return self._constant(expr.value)
            case "unknown":
                return "NULL"
            case "step":
                return str(expr.value)
            case "column":
                return self._filled(dialect.read_number, self.column(expr.value))
            case "text_column":
                return self._filled(dialect.read_text, self.column(expr.value))
            case "is_blank":
                return f"{self.column(expr.value)} IS NULL"
            case "case":
                return self._case(expr)
            case "interpolate":
                return self.typed(_segments(expr.value, expr.args[0]))
            case "least" | "greatest":
                function = dialect.least if op == "least" else dialect.greatest
                return f"{function}({f',{_SOFT}'.join(self._within(each, 0) for each in expr.args)})"
        return self._of_operands(expr, *(self._within(each, _TEST + 1) for each in expr.args))

    def _of_operands(self, expr: Expr, *operands: str) -> str:
        x, raises = next(iter(operands), ""), self.dialect.raises_on_underflow
        match expr.op:
            case "negate":
                return f"-{self._within(expr.args[0], _ATOM)}"
            case "not":
                return f"NOT {x}"
            case "abs" | "ln":
                return f"{expr.op.upper()}({x})"
            case "exp":
                return f"CASE WHEN {x} < {_TINY_LOG} THEN 0.0 ELSE EXP({x}) END" if raises else f"EXP({x})"
            case "flush":
                return f"CASE WHEN ABS({x}) < {_TINY} THEN 0.0 ELSE {x} END" if raises else x
            case "log":
                return f"CASE WHEN {x} > 0 THEN LN({x}) ELSE {self._constant(-math.inf)} END"
            case "ieee_divide":
                y, up, down = operands[1], self._constant(math.inf), self._constant(-math.inf)
                infinity = f"CASE WHEN {self._filled(self.dialect.is_minus_zero, y)} THEN {down} ELSE {up} END"
                return f"CASE{_SOFT}WHEN {y} = 0 THEN {x} * {infinity}{_SOFT}ELSE {x} / NULLIF({y}, 0) END"
            case "between":
                return f"{x} BETWEEN {operands[1]} AND {operands[2]}"
            case "among":
                texts = [self.text(each) for each in expr.value]
                return f"{x} IN ({f',{_SOFT}'.join(texts)})" if len(texts) > 1 else f"{x} = {texts[0]}"
            case "is_other_date":
                return self._is_other_date(x, expr.value)
            case "is_known":
                return f"{x} IS NOT NULL"
        raise ExportError(f"SQL has no form for {expr.op!r}")

    def _is_other_date(self, text: str, endings: Sequence[str]) -> str:
        """The dialects share no regular expressions, so each digit is turned into 0."""
        shape = text
        for digit in "123456789":
            shape = f"REPLACE({shape},{_SOFT}'{digit}', '0')"
        listed = f",{_SOFT}".join(map(self.text, endings))
        is_date = f"SUBSTR({shape}, 1, 10) = '0000-00-00'{_SOFT}AND SUBSTR({text}, 11) IN ({listed})"
        return f"({shape} LIKE '%0%'{_SOFT}AND NOT ({is_date}))"


@dataclass
class _Layer:
    """One subquery. Its steps read only those of earlier ones."""

    stage: Stage
    steps: list[Expr] = field(default_factory=list)


def _layers(decision: Decision, results: Sequence[Expr]) -> list[_Layer]:
    layers: list[_Layer] = []
    places: dict[Expr, int] = {}
    for step in decision.steps.needed_by(results):
        stage = decision.steps.stages[step]
        earliest = 1 + max((places[each] for each in steps_in(step.args[0])), default=-1)
        place = next((i for i in range(earliest, len(layers)) if layers[i].stage == stage), len(layers))
        if place == len(layers):
            layers.append(_Layer(stage))
        layers[place].steps.append(step)
        places[step] = place
    return layers


def _wrapped(item: str, indent: str) -> str:
    """Broken at soft spaces if it is long. Each branch of a long CASE then has its own line."""
    if len(indent) + len(item) <= _WIDTH:
        return indent + item.replace(_SOFT, " ")
    first, *pieces = item.split(_SOFT)
    lines = [indent + first]
    for piece in pieces:
        if piece.startswith(("WHEN ", "ELSE ")) or len(lines[-1]) + len(piece) >= _WIDTH:
            lines.append(f"{indent}  {piece}")
        else:
            lines[-1] += f" {piece}"
    return "\n".join(lines)


def _select(items: Sequence[str], source: str, indent: str) -> str:
    listed = ",\n".join(_wrapped(item, f"{indent}  ") for item in items)
    return f"{indent}SELECT\n{listed}\n{indent}FROM {source}"


def _results(decision: Decision, actions: Sequence[str]) -> list[Expr]:
    choice = decision.choice
    name = case((call("==", choice, literal(place)), literal(action)) for place, action in enumerate(actions))
    statuses = [(call(">=", choice, literal(0)), literal("optimal")), (decision.is_valid, literal("infeasible"))]
    return [name, decision.expected_loss, case(statuses, literal("invalid"))]


def query(
    decision: Decision, actions: Sequence[str], printer: Printer, table: Sequence[str], id_column: str | None
) -> str:
    """Only the first subquery sees the table, so its other columns cannot clash with the steps."""
    results = _results(decision, actions)
    layers = _layers(decision, results)
    last_read = {each: i for i, layer in enumerate(layers) for step in layer.steps for each in steps_in(step.args[0])}
    last_read |= {each: len(layers) for result in results for each in steps_in(result)}
    ids = ["row_id"] if id_column else []

    source, taken = f"{'.'.join(map(printer.name, table))} AS t", {part.lower() for part in table}
    subqueries: list[str] = []
    held: list[Expr] = []
    for i, layer in enumerate(layers):
        if not i:
            carried = [f"{printer.column(id_column)} AS row_id"] if id_column else []
        elif len(held) + len(layer.steps) <= _MOST_CARRIED:
            carried = ["*"]
        else:
            held = [step for step in held if last_read[step] > i]
            carried = [f",{_SOFT}".join(names)] if (names := [*ids, *(step.value for step in held)]) else []
        held += layer.steps
        items = [*carried, *(f"{printer.typed(step.args[0])} AS {step.value}" for step in layer.steps)]
        remark = "" if i and layers[i - 1].stage == layer.stage else f"  -- {layer.stage.remark}"
        names = [layer.stage.name, *(f"{layer.stage.name}_{n}" for n in range(2, len(taken) + 2))]
        name = next(each for each in names if each not in taken)
        fence = f" {printer.dialect.fence}" if i and printer.dialect.fence else ""
        subqueries.append(f"{name} AS ({remark}\n{_select(items, source, '  ')}{fence}\n)")
        source = name
        taken.add(name)

    items = [f"row_id AS {printer.name(id_column)}"] if id_column else []
    items += [f"{printer.typed(result)} AS {name}" for result, name in zip(results, RESULTS, strict=True)]
    return "WITH " + ",\n".join(subqueries) + f"\n{_select(items, source, '')}\n"


def parsed_by(text: str, dialect: str) -> str:
    """Raises ExportError unless it is one SELECT. Returns the parser's name."""
    try:
        statements = sqlglot.parse(text, dialect)
    except sqlglot.errors.SqlglotError as error:
        raise ExportError(f"nothing was exported, since the query does not parse: {error}") from None
    if len(statements) != 1 or not isinstance(statements[0], exp.Select):
        raise ExportError("nothing was exported, since the query does not parse as one SELECT")
    return f"sqlglot {version('sqlglot')}"
