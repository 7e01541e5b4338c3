"""Working on a user's formula in a child process, since sympy cannot be stopped from within.

Results come back as JSON trees of known node types: neither pickle nor eval is involved.
"""

from __future__ import annotations

import dataclasses
import json
import subprocess
import sys
from fractions import Fraction
from typing import Any

import sympy

from decispec.verify.symbolic import derivation
from decispec.verify.symbolic.catalogue import Definition, RuleError
from decispec.verify.symbolic.entropy import Entropy, Term
from decispec.verify.symbolic.premises import Premise

SECONDS = 15.0
_RECORDS = {record.__name__: record for record in (derivation.Derivation, Entropy, Term, Premise)}
_NODES = {
    name: getattr(sympy, name)
    for name in ("Add", "Mul", "Pow", "log", "exp", "Abs", "Min", "sinh", "cosh", "tanh", "sign")
}
_ATOMS = {type(atom).__name__: atom for atom in (sympy.E, sympy.oo, -sympy.oo, sympy.zoo, sympy.nan, sympy.I, sympy.pi)}


def _encode(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return [
            type(value).__name__,
            *(_encode(getattr(value, field.name)) for field in dataclasses.fields(value)),
        ]
    if isinstance(value, tuple):
        return ["tuple", *map(_encode, value)]
    if not isinstance(value, sympy.Basic):
        return ["plain", value]
    if value.is_Rational:
        return ["Rational", value.p, value.q]
    if value.is_Symbol:
        return ["Symbol", value.name, value.assumptions0]
    if type(value).__name__ not in (*_NODES, *_ATOMS, "sum"):
        raise NotImplementedError(type(value).__name__)
    return [type(value).__name__, *map(_encode, value.args)]


def _decode(tree: list[Any]) -> Any:
    kind, *parts = tree
    if kind == "plain":
        return parts[0]
    if kind == "Rational":
        return sympy.Rational(*parts)
    if kind == "Symbol":
        return sympy.Symbol(parts[0], **parts[1])
    if kind in _ATOMS:
        return _ATOMS[kind]
    parts = [_decode(part) for part in parts]
    return tuple(parts) if kind == "tuple" else {**_RECORDS, **_NODES, "sum": derivation.SUM}[kind](*parts)


def last_stage(definition: Definition, classes: int | None, top_k: int) -> Any:
    """The fullest result that the child reached in time."""
    task = json.dumps([definition.entropy, definition.alpha and str(definition.alpha), classes, top_k])
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__], input=task.encode(), capture_output=True, timeout=SECONDS
        )
        output, cause = done.stdout, (done.stderr.decode(errors="replace").splitlines() or ["no result"])[-1]
    except subprocess.TimeoutExpired as expired:
        output, cause = expired.stdout or b"", f"it took over {SECONDS:g} seconds"
    except OSError as error:
        output, cause = b"", f"no process could be started for it: {error}"
    lines = output.split(b"\n")[:-1]
    if not lines:
        raise RuleError(f"the entropy {definition.entropy} could not be worked out: {cause}")
    return _decode(json.loads(lines[-1]))


if __name__ == "__main__":
    text, alpha, count, k = json.load(sys.stdin)
    try:
        for stage in derivation.stages(Definition(None, text, alpha and Fraction(alpha)), count, k):
            print(json.dumps(_encode(stage)), flush=True)
    except RuleError as refusal:
        sys.exit(str(refusal))
