"""A CP-SAT model whose building can run out of time. A large one takes seconds, all of them in Python."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from ortools.sat.python import cp_model

from decispec.solver.kernels.waiting import now

_deadline = ContextVar("deadline", default=math.inf)


class _LateError(Exception):
    """The deadline has passed."""


@contextmanager
def building_until(deadline: float) -> Iterator[None]:
    """The block is left early if it adds to a `Model` after the deadline."""
    token = _deadline.set(deadline)
    try:
        with suppress(_LateError):
            yield
    finally:
        _deadline.reset(token)


def _look_at_clock() -> None:
    if now() >= _deadline.get():
        raise _LateError


class Model(cp_model.CpModel):
    """Every long loop of an encoding calls one of these."""

    def new_bool_var(self, name: str) -> cp_model.IntVar:
        _look_at_clock()
        return super().new_bool_var(name)

    def add(self, ct: Any) -> cp_model.Constraint:
        _look_at_clock()
        return super().add(ct)

    def add_bool_or(self, *literals: Any) -> cp_model.Constraint:
        _look_at_clock()
        return super().add_bool_or(*literals)

    def add_implication(self, a: Any, b: Any) -> cp_model.Constraint:
        _look_at_clock()
        return super().add_implication(a, b)

    def add_at_most_one(self, *literals: Any) -> cp_model.Constraint:
        _look_at_clock()
        return super().add_at_most_one(*literals)

    def clone(self) -> Model:
        _look_at_clock()
        copy = Model()
        copy.proto.copy_from(self.proto)
        copy.rebuild_constant_map()
        return copy
