"""Checking a spec, or making sure that it is sound."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from decispec.solver.rows import Rows
from decispec.spec.errors import Fault, Finding, SpecError
from decispec.spec.heads import JointSpec
from decispec.spec.kinds import UnknownKindError
from decispec.spec.loading.reading import SpecLike, read
from decispec.spec.model import Spec
from decispec.verify.context import Context
from decispec.verify.joint.stages import JointRun
from decispec.verify.report import Report
from decispec.verify.stages import REPORT_IT, UNUSED_BY_DECODERS, Run, section


def _begin(spec: Spec, findings: list[Finding], never_raises: bool = False) -> Run:
    run = (JointRun if isinstance(spec, JointSpec) else Run)(Context(spec), findings, never_raises)
    run.begin()
    return run


def sound_spec(source: SpecLike, needs_policy: bool = True) -> Spec:
    """The spec, if a decoder can be built on it. Raises SpecError with every error if not."""
    spec, findings = read(source)
    if spec is None:
        raise SpecError(findings)
    run = _begin(spec, findings)
    run.for_a_decoder()
    errors = [f for f in findings if f.severity == "error" and section(f) not in UNUSED_BY_DECODERS]
    if errors := [f for f in errors if needs_policy or f.code != "policy-missing"]:
        raise SpecError(errors)
    return run.context.spec


def check(source: SpecLike, data: Callable[[Spec], Iterable[Rows]] | None = None) -> Report:
    """`data` reads the scores, once the spec is known to be one that they can be held against."""
    spec, findings = read(source)
    if spec is None:
        return Report(findings, [])
    run = _begin(spec, findings, never_raises=True)
    try:
        run.on_the_spec()
        run.on_the_scores(data)
    except UnknownKindError as error:
        findings.append(run.context.spec.finding("invalid-spec", "error", Fault((), str(error), REPORT_IT)))
    ignored = run.context.spec.ignore
    kept = [f for f in findings if f.severity == "error" or f.code not in ignored]
    if silenced := sorted({f.code for f in findings if f.severity != "error" and f.code in ignored}):
        run.notes.append(f"Silenced by `ignore`: {', '.join(silenced)}.")
    return Report(sorted(kept, key=lambda f: (f.severity != "error", f.line or 0)), run.notes)
