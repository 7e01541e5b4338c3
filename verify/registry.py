"""How a rule is declared. Its code, severity and explanation stand beside it, and nowhere else."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from decispec.spec.errors import Fault, KeyPath, Severity
from decispec.verify.context import Context


@dataclass(frozen=True)
class Undecided:
    """A check that ended with neither a proof nor a counterexample. It becomes `not-proved`."""

    keys: KeyPath
    message: str
    hint: str


# A string is a note: something that was proved, assumed or skipped.
Outcomes = Iterable[Fault | Undecided | str]
Check = Callable[[Context], Outcomes]

# In the order in which they run. A stage is skipped if what it rests on has an error.
#   fit:    the kinds of scores, output and loss; runs even where other keys are malformed
#   space:  whether any output is feasible; needs only the output
#   reach:  which labels the feasible outputs hold
#   table:  the loss matrix; needs only the output and the loss
#   setup:  training and scoring; needs no decoder
#   sound:  the spec's own tests; with fit and space, all that can stop a decoder
#   advice: the deployed rule
#   scores: whether the scores are what the spec declares; needs no loss
#   audit:  heuristics on valid scores, and on the truth
Stage = Literal["fit", "space", "reach", "table", "setup", "sound", "advice", "scores", "audit"]


@dataclass(frozen=True)
class Rule:
    """A rule of the validator: one check, and the code of what it finds."""

    code: str
    severity: Severity
    stage: Stage
    check: Check

    @property
    def explanation(self) -> str:
        """The function's docstring, in Markdown: one line that sums it up, then why, then the fix."""
        return inspect.getdoc(self.check) or ""


RULES: dict[str, Rule] = {}


def rule(code: str, severity: Severity, stage: Stage) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        RULES[code] = Rule(code, severity, stage, check)
        return check

    return register
