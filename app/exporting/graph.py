"""Printing a decision as an ONNX graph, in which every value is a vector with a float64 for each row."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from decispec.exporting.decision import Decision, ExportError
from decispec.exporting.expression import UNKNOWN, Expr, Op
from decispec.spec.errors import missing_extra
from decispec.spec.model import Spec

try:
    import onnx
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise missing_extra("onnx", "exporting to ONNX") from None

OPSET, _IR_VERSION = 20, 9  # the first in which texts can be matched
_MOST_ALTERNATIVES = 200  # in one regular expression
SCORES, RESULTS = "scores", ("decision", "expected_loss")
_OPERATORS: dict[Op, str] = {
    "+": "Add",
    "-": "Sub",
    "*": "Mul",
    "/": "Div",
    "ieee_divide": "Div",
    "least": "Min",
    "greatest": "Max",
    "and": "And",
    "or": "Or",
    "<": "Less",
    "<=": "LessOrEqual",
    ">": "Greater",
    ">=": "GreaterOrEqual",
    "==": "Equal",
}
_FUNCTIONS: dict[Op, str] = {"negate": "Neg", "abs": "Abs", "exp": "Exp", "ln": "Log", "log": "Log", "not": "Not"}


def _escaped(text: str) -> str:
    """So that each character stands for itself."""
    return "".join(c if c.isascii() and c.isalnum() else rf"\x{{{ord(c):x}}}" for c in text)


def _patterns(texts: Sequence[str]) -> Iterator[str]:
    """ONNX cannot trim a text, so these allow for the spaces around it."""
    escaped = list(map(_escaped, texts))
    for start in range(0, len(escaped), _MOST_ALTERNATIVES):
        yield rf"\s*(?:{'|'.join(escaped[start : start + _MOST_ALTERNATIVES])})\s*"


class _Graph:
    """Its own names hold a slash, which an input's name cannot."""

    def __init__(self, is_one_column: bool) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._is_one_column = is_one_column
        self._values: dict[Expr, str] = {}
        self._scalars: dict[str, str] = {}

    def node(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator}/{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def tensor(self, values: Any) -> str:
        name = f"constant/{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def scalar(self, value: bool | int | float | str) -> str:
        if repr(value) not in self._scalars:
            dtype = {bool: np.bool_, int: np.int64, float: np.float64, str: np.object_}[type(value)]
            self._scalars[repr(value)] = self.tensor(np.array(value, dtype))
        return self._scalars[repr(value)]

    def value(self, expr: Expr) -> str:
        if expr not in self._values:
            self._values[expr] = self._worked_out(expr, [self.value(each) for each in expr.args])
        return self._values[expr]

    def _kept(self, number: float) -> str:
        """As a vector, since onnxruntime's optimiser takes a scalar 1.00000001 for 1, and reorders 1 / x * y."""
        return self.node("Expand", self.scalar(number), self.node("Shape", SCORES, end=1))

    def _folded(self, operator: str, operands: Sequence[str]) -> str:
        return reduce(lambda one, other: self.node(operator, one, other), operands)

    def _worked_out(self, expr: Expr, operands: Sequence[str]) -> str:
        node = self.node
        if expr.op in ("/", "ieee_divide") and expr.args[0].is_constant(1):
            return node("Div", self._kept(1.0), operands[1])
        if expr.op in _OPERATORS:
            return self._folded(_OPERATORS[expr.op], operands)
        if expr.op in _FUNCTIONS:
            return node(_FUNCTIONS[expr.op], *operands)
        match expr.op:
            case "constant":
                is_nearly_idle = isinstance(x := expr.value, float) and (0 < abs(x) < 1e-37 or 0 < abs(x - 1) < 1e-6)
                return self._kept(x) if is_nearly_idle else self.scalar(x)
            case "unknown":
                return self.scalar(float("nan"))
            case "score":
                return SCORES if self._is_one_column else node("Gather", SCORES, self.scalar(expr.value), axis=1)
            case "column" | "text_column":
                return str(expr.value)
            case "step" | "flush":
                return operands[0]
            case "!=":
                return node("Not", node("Equal", *operands))
            case "is_known":
                return node("Not", node("IsNaN", *operands))
            case "between":
                x, low, high = operands
                return node("And", node("LessOrEqual", low, x), node("LessOrEqual", x, high))
            case "among":
                return self._folded("Or", [node("RegexFullMatch", *operands, pattern=p) for p in _patterns(expr.value)])
            case "is_other_date":
                return self._is_other_date(operands[0], expr.value)
            case "case" if len(operands) == 3 and expr.args[2] is UNKNOWN:  # onnxruntime's Where turns -0 into 0
                return node("Mul", operands[1], node("Where", operands[0], self.scalar(1.0), operands[2]))
            case "case":
                branches = reversed(list(zip(operands[:-1:2], operands[1::2], strict=True)))
                return reduce(lambda otherwise, branch: node("Where", *branch, otherwise), branches, operands[-1])
            case "interpolate":
                return self._interpolated(operands[0], expr.value)
        raise ExportError(f"ONNX has no form for {expr.op!r}")

    def _is_other_date(self, text: str, endings: Sequence[str]) -> str:
        date = rf"\s*\d{{4}}-\d\d-\d\d(?:{'|'.join(map(_escaped, endings))})\s*"
        has_digit = self.node("RegexFullMatch", text, pattern=r"(?s).*\d.*")
        return self.node("And", has_digit, self.node("Not", self.node("RegexFullMatch", text, pattern=date)))

    def _interpolated(self, x: str, knots: Sequence[Sequence[float]]) -> str:
        """A binary search for the last knot that is not past x, and then numpy's formula."""
        node, (xs, ys) = self.node, np.array(knots, float).T
        halvings = (len(xs) - 1).bit_length()
        starts = self.tensor(np.pad(xs, (0, 2**halvings - len(xs)), constant_values=np.inf))
        slopes = self.tensor(np.append(np.diff(ys) / np.diff(xs), 0))
        x = node("Min", node("Max", x, self.scalar(float(xs[0]))), self.scalar(float(xs[-1])))
        place = self.scalar(0)
        for power in reversed(range(halvings)):
            further = node("Add", place, self.scalar(2**power))
            place = node("Where", node("LessOrEqual", node("Gather", starts, further), x), further, place)
        rise = node("Mul", node("Gather", slopes, place), node("Sub", x, node("Gather", starts, place)))
        return node("Add", rise, node("Gather", self.tensor(ys), place))


def model(decision: Decision, spec: Spec) -> bytes:
    if clashes := [name for name in spec.inputs if name in (SCORES, *RESULTS)]:
        raise ExportError(f"the input {clashes[0]!r} has the name of one of the model's own tensors; rename it")
    is_one_column = spec.scores.positive is not None
    graph = _Graph(is_one_column)
    for step in decision.steps.needed_by([decision.choice, decision.expected_loss]):
        graph.value(step)  # in order, so that no recursion is deep
    choice = graph.node("Identity", graph.value(decision.choice), name=RESULTS[0])
    graph.node("Expand", graph.value(decision.expected_loss), graph.node("Shape", choice), name=RESULTS[1])

    def vector(name: str, kind: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, ["rows"])

    shape: list[str | int] = ["rows"] if is_one_column else ["rows", len(spec.columns)]
    inputs = [helper.make_tensor_value_info(SCORES, TensorProto.DOUBLE, shape)]
    inputs += [
        vector(name, TensorProto.STRING if name in spec.text_inputs else TensorProto.DOUBLE) for name in spec.inputs
    ]
    outputs = [vector(RESULTS[0], TensorProto.INT64), vector(RESULTS[1], TensorProto.DOUBLE)]
    made = helper.make_model(
        helper.make_graph(graph.nodes, spec.name or "decision", inputs, outputs, graph.constants),
        producer_name="decispec",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
    )
    helper.set_model_props(made, {"names": json.dumps(list(spec.actions)), "scores": json.dumps(list(spec.columns))})
    onnx.checker.check_model(made, full_check=True)
    return bytes(made.SerializeToString())
