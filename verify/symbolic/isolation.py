"""Working on a user's formula in a child process, since sympy cannot be stopped from within.

Results come back as JSON trees of known node types: neither pickle nor eval is involved.
"""

from __future__ import annotations

import dataclasses
import json
import subprocess
import sys
from fractions import Fraction

import sympy

from decispec.verify.symbolic.catalogue import Definition, RuleError
from decispec.verify.symbolic.entropy import Entropy, Expr, Term
from decispec.verify.symbolic.premises import Premise
from decispec.verify.symbolic.theorem import SUM, Derivation, stages

SECONDS = 15.0
_RECORDS = {record.__name__: record for record in (Derivation, Entropy, Term, Premise)}
_NODES = {
    name: getattr(sympy, name)
    for name in ("Add", "Mul", "Pow", "log", "exp", "Abs", "Min", "sinh", "cosh", "tanh", "sign")
}
_ATOMS = {type(atom).__name__: atom for atom in (sympy.E, sympy.oo, -sympy.oo, sympy.zoo, sympy.nan, sympy.I, sympy.pi)}
_BUILDERS = {**_RECORDS, **_NODES, "sum": SUM}


def _encode(value: Expr) -> list[object]:
    """A record, a tuple, an expression or plain data, as its kind and then its parts."""
    if dataclasses.is_dataclass(value):
        parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
        return [type(value).__name__, *map(_encode, parts)]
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


def _decode(tree: list[Expr]) -> Expr:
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
    return tuple(parts) if kind == "tuple" else _BUILDERS[kind](*parts)


def last_stage(definition: Definition, classes: int | None, top_k: int) -> Derivation | Premise:
    """The fullest result that the child reached in time."""
    alpha = None if definition.alpha is None else str(definition.alpha)
    output, cause = _run_child(json.dumps([definition.entropy, alpha, classes, top_k]))
    whole_lines = output.split(b"\n")[:-1]
    if not whole_lines:
        raise RuleError(f"the entropy {definition.entropy} could not be worked out: {cause}")
    stage: Derivation | Premise = _decode(json.loads(whole_lines[-1]))
    return stage


def _run_child(task: str) -> tuple[bytes, str]:
    """What the child printed, and why it may have stopped early."""
    command = [sys.executable, "-P", "-m", __name__]
    try:
        done = subprocess.run(command, input=task.encode(), capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired as expired:
        return expired.stdout or b"", f"it took over {SECONDS:g} seconds"
    except OSError as error:
        return b"", f"no process could be started for it: {error}"
    complaints = done.stderr.decode(errors="replace").splitlines()
    return done.stdout, complaints[-1] if complaints else "no result"


def _work_as_child() -> None:
    text, alpha, classes, top_k = json.load(sys.stdin)
    definition = Definition(None, text, None if alpha is None else Fraction(alpha))
    try:
        for stage in stages(definition, classes, top_k):
            print(json.dumps(_encode(stage)), flush=True)
    except RuleError as refusal:
        sys.exit(str(refusal))


if __name__ == "__main__":
    _work_as_child()
