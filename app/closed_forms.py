"""The cut-offs of a spec's own costs."""

from __future__ import annotations

from decispec.spec.heads import one_output
from decispec.spec.loading.reading import SpecLike
from decispec.verify.formulas.cutoffs import cutoffs_of
from decispec.verify.formulas.result import Cutoffs
from decispec.verify.run import sound_spec


def cutoffs(spec: SpecLike) -> Cutoffs:
    """`{(action, later action): expression}`: the probability at which the two cost the same, as a sympy expression.

    For more than two labels each is an inequality. Printed, the result also says when each action is ever the best.
    """
    return cutoffs_of(one_output(sound_spec(spec, needs_policy=False), "`cutoffs`"))
