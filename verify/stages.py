"""Running the rules, stage by stage, and gathering all that they find."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial

from decispec.solver.rows import Rows
from decispec.spec.errors import Fault, Finding
from decispec.spec.kinds import UnknownKindError
from decispec.spec.model import Spec
from decispec.verify import rules
from decispec.verify.context import Context
from decispec.verify.meaning import meaning
from decispec.verify.registry import Outcomes, Rule, Stage, Undecided
from decispec.verify.sample import Sample

# Sections that a decoder does not read. An error in one fails a check, and stops nothing else.
UNUSED_BY_DECODERS = ("deployed", "scoring")
REPORT_IT = "this is a fault in decispec; please report it, with the spec"
NEEDS_MENDING = "The checks that need a decoder run once the errors are mended."
_CORE = {"scores", "output", "loss", "params", "inputs", "ties", "table"}


def section(finding: Finding) -> str:
    return finding.path.partition(".")[0].partition("[")[0]


@dataclass
class Run:
    """One pass of the rules over one spec. `findings` starts with its faults of form."""

    context: Context
    findings: list[Finding]
    never_raises: bool
    skipped: Collection[str] = ()  # the codes of rules that do not apply
    notes: list[str] = field(default_factory=list)
    is_solvable: bool = False  # whether the spec can be given to a solver

    def begin(self) -> None:
        """Form and fit."""
        self.context.is_well_formed = not self.findings
        loss_is_malformed = any(section(f) == "loss" for f in self.findings)
        self._stage("fit")
        if loss_is_malformed:
            self.findings[:] = [finding for finding in self.findings if finding.code != "loss-missing"]
        self.is_solvable = self._drop_faulty_sections()

    def for_a_decoder(self) -> None:
        """Only what can stop one."""
        if self.is_solvable and not self._stage("space"):
            self._stage("sound")

    def on_the_spec(self) -> None:
        if not self._has_error(["invalid-spec"], ["output", "params", "inputs"]):
            if self._stage("space"):
                self.is_solvable = False
            else:
                self._stage("reach")
        if not self._has_error(["invalid-spec", "loss-does-not-fit-output"], ["output", "loss", "params", "inputs"]):
            self._stage("table")
        self._stage("setup")
        if self.is_solvable:
            self.context.head.require_every_piece()
            self.notes[:0] = meaning(self.context)
            self._stage("sound")
            self._stage("advice")
        else:
            self.notes.append(NEEDS_MENDING)

    @property
    def can_read_scores(self) -> bool:
        return not self._has_error(["invalid-spec", "scores-do-not-fit-output"], _CORE)

    def on_the_scores(self, data: Callable[[Spec], Iterable[Rows]] | None) -> None:
        if self.can_read_scores:
            if data is not None:
                self.context.sample = Sample(self.context.head, data(self.context.spec))
            self.on_the_sample()

    def on_the_sample(self) -> None:
        if not self._stage("scores") and self.is_solvable:
            self._stage("audit")

    def _stage(self, stage: Stage) -> list[Finding]:
        """Run one stage's rules. Returns the errors that they found."""
        due = [rule for rule in rules.in_stage(stage) if rule.code not in self.skipped]
        return [error for rule in due for error in self.apply(rule, partial(rule.check, self.context))]

    def apply(self, rule: Rule, check: Callable[[], Outcomes]) -> list[Finding]:
        """Note what a check finds, under the rule's code. Returns the errors."""
        spec, before = self.context.spec, len(self.findings)
        for outcome in self._outcomes(rule, check):
            if isinstance(outcome, str):
                self.notes.append(outcome)
            elif isinstance(outcome, Undecided):
                fault = Fault(outcome.keys, outcome.message, outcome.hint)
                self.findings.append(spec.finding("not-proved", "warning", fault))
            else:
                self.findings.append(spec.finding(rule.code, rule.severity, outcome))
        return [finding for finding in self.findings[before:] if finding.severity == "error"]

    def _outcomes(self, rule: Rule, check: Callable[[], Outcomes]) -> Outcomes:
        """In a check, a rule that breaks down is reported and the others still run."""
        try:
            yield from check()
        except Exception as error:
            if not self.never_raises or isinstance(error, UnknownKindError):
                raise
            message = f"the check for {rule.code} broke down: {type(error).__name__}: {error}"
            yield Undecided((), message, REPORT_IT)

    def _has_error(self, codes: Collection[str], sections: Collection[str]) -> bool:
        return any(finding.code in codes and section(finding) in sections for finding in self.findings)

    def _drop_faulty_sections(self) -> bool:
        """Leave out the optional sections that are malformed. False if one that all else rests on is."""
        faulty = {section(f) for f in self.findings if f.severity == "error" and f.code != "policy-missing"}
        optional = {"expect": (), "batch": (), "ignore": ()} | dict.fromkeys(
            ("training", "guarantee", "policy", *UNUSED_BY_DECODERS)
        )
        faulty |= {"policy"} if faulty & {"batch", "guarantee"} else set()
        if dropped := {key: empty for key, empty in optional.items() if key in faulty}:
            self.context = Context(self.context.spec.replace(**dropped))
        return not faulty & _CORE
