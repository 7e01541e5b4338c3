"""Running the rules, stage by stage, and gathering all that they find."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from decispec.solver.rows import Rows
from decispec.spec.errors import Fault, Finding, SpecError
from decispec.spec.kinds import UnknownKindError
from decispec.spec.loading.reading import SpecLike, read
from decispec.spec.model import Spec
from decispec.verify import rules
from decispec.verify.context import Context
from decispec.verify.meaning import meaning
from decispec.verify.registry import Outcomes, Rule, Stage, Undecided
from decispec.verify.report import Report
from decispec.verify.sample import Sample

# Sections that a decoder does not read. An error in one fails a check, and stops nothing else.
_UNUSED_BY_DECODERS = ("deployed", "scoring")
_REPORT_IT = "this is a fault in decispec; please report it, with the spec"
_CORE = {"scores", "output", "loss", "params", "inputs", "ties", "table"}


def _section(finding: Finding) -> str:
    return finding.path.partition(".")[0].partition("[")[0]


@dataclass
class _Run:
    """One pass of the rules over one spec."""

    context: Context
    findings: list[Finding]
    never_raises: bool
    notes: list[str] = field(default_factory=list)

    def stage(self, stage: Stage) -> list[Finding]:
        """Run one stage's rules. Returns the errors that they found."""
        spec, before = self.context.spec, len(self.findings)
        for rule in rules.in_stage(stage):
            for outcome in self._outcomes(rule):
                if isinstance(outcome, str):
                    self.notes.append(outcome)
                elif isinstance(outcome, Undecided):
                    fault = Fault(outcome.keys, outcome.message, outcome.hint)
                    self.findings.append(spec.finding("not-proved", "warning", fault))
                else:
                    self.findings.append(spec.finding(rule.code, rule.severity, outcome))
        return [finding for finding in self.findings[before:] if finding.severity == "error"]

    def _outcomes(self, rule: Rule) -> Outcomes:
        """In a check, a rule that breaks down is reported and the others still run."""
        try:
            yield from rule.check(self.context)
        except Exception as error:
            if not self.never_raises or isinstance(error, UnknownKindError):
                raise
            message = f"the check for {rule.code} broke down: {type(error).__name__}: {error}"
            yield Undecided((), message, _REPORT_IT)

    def has_error(self, codes: Collection[str], sections: Collection[str]) -> bool:
        return any(finding.code in codes and _section(finding) in sections for finding in self.findings)

    def drop_faulty_sections(self) -> bool:
        """Leave out the optional sections that are malformed. False if one that all else rests on is."""
        faulty = {_section(f) for f in self.findings if f.severity == "error" and f.code != "policy-missing"}
        optional = {"expect": (), "batch": (), "ignore": ()} | dict.fromkeys(
            ("training", "guarantee", "policy", *_UNUSED_BY_DECODERS)
        )
        faulty |= {"policy"} if faulty & {"batch", "guarantee"} else set()
        if dropped := {key: empty for key, empty in optional.items() if key in faulty}:
            self.context = Context(self.context.spec.replace(**dropped))
        return not faulty & _CORE


def _begin(source: SpecLike, never_raises: bool = False) -> tuple[_Run | None, list[Finding], bool]:
    """Form and fit. The flag tells whether the spec can be given to a solver."""
    spec, findings = read(source)
    if spec is None:
        return None, findings, False
    run = _Run(Context(spec), findings, never_raises)
    run.context.is_well_formed = not findings
    loss_is_malformed = any(_section(f) == "loss" for f in findings)
    run.stage("fit")
    if loss_is_malformed:
        findings[:] = [finding for finding in findings if finding.code != "loss-missing"]
    return run, findings, run.drop_faulty_sections()


def sound_spec(source: SpecLike, needs_policy: bool = True) -> Spec:
    """The spec, if a decoder can be built on it. Raises SpecError with every error if not."""
    run, findings, is_solvable = _begin(source)
    if run is not None and is_solvable and not run.stage("space"):
        run.stage("sound")
    errors = [f for f in findings if f.severity == "error" and _section(f) not in _UNUSED_BY_DECODERS]
    errors = [f for f in errors if needs_policy or f.code != "policy-missing"]
    if run is None or errors:
        raise SpecError(errors or findings)
    return run.context.spec


def check(source: SpecLike, data: Callable[[Spec], Iterable[Rows]] | None = None) -> Report:
    """`data` reads the scores, once the spec is known to be one that they can be held against."""
    run, findings, is_solvable = _begin(source, never_raises=True)
    if run is None:
        return Report(findings, [])
    try:
        _check(run, is_solvable, data)
    except UnknownKindError as error:
        findings.append(run.context.spec.finding("invalid-spec", "error", Fault((), str(error), _REPORT_IT)))
    ignored = run.context.spec.ignore
    kept = [f for f in findings if f.severity == "error" or f.code not in ignored]
    if silenced := sorted({f.code for f in findings if f.severity != "error" and f.code in ignored}):
        run.notes.append(f"Silenced by `ignore`: {', '.join(silenced)}.")
    return Report(sorted(kept, key=lambda f: (f.severity != "error", f.line or 0)), run.notes)


def _check(run: _Run, is_solvable: bool, data: Callable[[Spec], Iterable[Rows]] | None) -> None:
    if not run.has_error(["invalid-spec"], ["output", "params", "inputs"]):
        if run.stage("space"):
            is_solvable = False
        else:
            run.stage("reach")
    if not run.has_error(["invalid-spec", "loss-does-not-fit-output"], ["output", "loss", "params", "inputs"]):
        run.stage("table")
    run.stage("setup")
    if is_solvable:
        run.context.head.require_every_piece()
        run.notes[:0] = meaning(run.context)
        run.stage("sound")
        run.stage("advice")
    else:
        run.notes.append("The checks that need a decoder run once the errors are mended.")
    if not run.has_error(["invalid-spec", "scores-do-not-fit-output"], _CORE):
        if data is not None:
            run.context.sample = Sample(run.context.head, data(run.context.spec))
        if not run.stage("scores") and is_solvable:
            run.stage("audit")
