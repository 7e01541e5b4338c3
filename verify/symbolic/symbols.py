"""The symbols in which entropies and their bounds are written."""

from typing import Any, TypeAlias

import sympy

Expr: TypeAlias = Any  # a sympy expression; sympy has no type stubs

P = sympy.Symbol("p", positive=True)  # one class's probability
OWN = sympy.Symbol("p_y", positive=True)  # that of the true class
K = sympy.Symbol("K", positive=True, integer=True)  # the number of classes
ALPHA = sympy.Symbol("alpha", positive=True)
EXCESS = sympy.Symbol("excess", positive=True)  # alpha - 1, since sympy cannot assume alpha > 1
FP, FN = sympy.symbols("fp fn", positive=True)  # the costs of a false positive and a false negative
SUM = sympy.Function("sum")  # over the classes; only for display
