"""Working on a user's formula in a child process, since sympy cannot be stopped from within.

The child stops after a fixed number of steps, so its result does not depend on the machine's speed or load.
A clock is only the last guard, against one step that never ends, such as a huge power of an integer.

Results come back as JSON trees of known node types: neither pickle nor eval is involved.
"""

from __future__ import annotations

import dataclasses
import itertools
import json
import os
import subprocess
import sys
from fractions import Fraction
from types import FrameType
from typing import TYPE_CHECKING

import sympy

from decispec.verify import budgets
from decispec.verify.symbolic.catalogue import Definition, RuleError
from decispec.verify.symbolic.entropy import Entropy, Term
from decispec.verify.symbolic.powers import Exponent
from decispec.verify.symbolic.premises import Premise
from decispec.verify.symbolic.symbols import SUM, Expr
from decispec.verify.symbolic.theorem import Derivation, stages

if TYPE_CHECKING:
    from _typeshed import TraceFunction

_POLYNOMIALS = sympy.polys.__path__[0]
_RECORDS = {record.__name__: record for record in (Derivation, Entropy, Term, Premise)}
_NODES = {name: getattr(sympy, name) for name in ("Add", "Mul", "Pow", "log", "exp", "Abs", "Min", "sign")}
_ATOMS = {type(atom).__name__: atom for atom in (sympy.E, sympy.oo, -sympy.oo, sympy.zoo, sympy.nan, sympy.I, sympy.pi)}
_BUILDERS = {**_RECORDS, **_NODES, "sum": SUM, "Exponent": Exponent}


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
    if isinstance(value, Exponent):
        return ["Exponent", _encode(value.value)]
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
    """The best result that the child reached. If it was stopped, the premises that it left unknown say why."""
    alpha = None if definition.alpha is None else str(definition.alpha)
    output, cause = _run_child(json.dumps([definition.entropy, alpha, classes, top_k, budgets.ENTROPY_STEPS]))
    whole_lines = output.split(b"\n")[:-1]
    if not whole_lines:
        raise RuleError(f"the entropy {definition.entropy} could not be worked out: {cause}")
    stage: Derivation | Premise = _decode(json.loads(whole_lines[-1]))
    if cause is None or isinstance(stage, Premise):
        return stage
    premises = [
        dataclasses.replace(premise, reason=f"the work was stopped: {cause}")
        if premise.status == "unknown"
        else premise
        for premise in stage.premises
    ]
    return dataclasses.replace(stage, premises=tuple(premises))


def _run_child(task: str) -> tuple[bytes, str | None]:
    """What the child printed and, if it stopped early, why."""
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONHASHSEED": "0"}  # the order of sets steers sympy's work
    try:
        done = subprocess.run(
            command, input=task.encode(), capture_output=True, timeout=budgets.ENTROPY_SECONDS, env=environment
        )
    except subprocess.TimeoutExpired as expired:
        return expired.stdout or b"", f"it took over {budgets.ENTROPY_SECONDS:g} seconds"
    except OSError as error:
        return b"", f"no process could be started for it: {error}"
    if done.returncode == 0:
        return done.stdout, None
    complaints = done.stderr.decode(errors="replace").splitlines()
    return done.stdout, complaints[-1] if complaints else "its process was killed"


def _stop_after(limit: int) -> None:
    """End this process after so many steps: function calls, and lines of sympy's long loops over polynomials."""
    steps = itertools.count()

    def count_step(frame: FrameType, event: str, argument: object) -> TraceFunction | None:
        if next(steps) > limit:
            print(f"it took over {limit:,} steps", file=sys.stderr, flush=True)
            os._exit(1)  # an exception could be swallowed on its way up
        return count_step if frame.f_code.co_filename.startswith(_POLYNOMIALS) else None

    sys.settrace(count_step)


def _work_as_child() -> None:
    text, alpha, classes, top_k, max_steps = json.load(sys.stdin)
    sympy.core.random.seed(0)  # sympy shuffles the order in which it tries its rules
    _stop_after(max_steps)
    definition = Definition(None, text, None if alpha is None else Fraction(alpha))
    try:
        for stage in stages(definition, classes, top_k):
            print(json.dumps(_encode(stage)), flush=True)
    except RuleError as refusal:
        sys.exit(str(refusal))


if __name__ == "__main__":
    _work_as_child()
