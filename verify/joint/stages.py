"""Running the rules on each head, and then on the heads together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from decispec.solver.joint.problem import JointProblem, require_same_sizes
from decispec.solver.rows import Rows
from decispec.spec.errors import Fault, Finding, RowError
from decispec.spec.heads import JointSpec
from decispec.spec.model import Spec
from decispec.verify.context import Context
from decispec.verify.joint import agreement, alone, examples
from decispec.verify.joint.meaning import by_head, joint_meaning
from decispec.verify.joint.truth import TruthTally
from decispec.verify.registry import RULES, Outcomes
from decispec.verify.rules.form import ignore_faults
from decispec.verify.sample import Sample
from decispec.verify.stages import NEEDS_MENDING, Run, section

_UNTRUE_OF_LINKED_HEADS = ("action-never-optimal",)  # the other heads may leave that action the only one


class JointRun(Run):
    """Each head has a run of its own, whose findings are moved under its key."""

    @cached_property
    def _spec(self) -> JointSpec:
        assert isinstance(self.context.spec, JointSpec)
        return self.context.spec

    @cached_property
    def _problem(self) -> JointProblem:
        return JointProblem(self._spec, "plain")

    def begin(self) -> None:
        self._runs, self._moved = dict[str, Run](), dict[str, int]()
        for name, spec in self._spec.alone.items():
            at = f"heads.{name}."
            own = [replace(f, path=f.path.removeprefix(at)) for f in self.findings if f.path.startswith(at)]
            skipped = _UNTRUE_OF_LINKED_HEADS if name in self._spec.linked_heads else ()
            self._runs[name], self._moved[name] = Run(Context(spec), own, self.never_raises, skipped), len(own)
        self._on_each_head(Run.begin)
        self._apply("invalid-spec", partial(ignore_faults, self._spec))
        self._malformed = {section(finding) for finding in self.findings if finding.severity == "error"}

    def _on_each_head(self, step: Callable[[Run], None]) -> None:
        notes = {}
        for name, run in self._runs.items():
            step(run)
            new, self._moved[name] = run.findings[self._moved[name] :], len(run.findings)
            self.findings += [replace(f, path=f"heads.{name}.{f.path}".removesuffix(".")) for f in new]
            notes[name], run.notes = [note for note in run.notes if note != NEEDS_MENDING], []
        self.notes += by_head(notes)

    def _apply(self, code: str, check: Callable[[], Outcomes]) -> list[Finding]:
        return self.apply(RULES[code], check)

    def _can_agree(self) -> bool:
        """Whether the heads and the constraints are sound, so that a solver can be given them."""
        if any(f.severity == "error" and section(f) in ("heads", "constraints") for f in self.findings):
            return False
        return not self._apply("infeasible-output", partial(agreement.conflicts, self._problem))

    def _examples(self) -> None:
        if "expect" not in self._malformed:
            self._apply("expectation-failed", partial(examples.failures, self._problem))

    def for_a_decoder(self) -> None:
        self._on_each_head(Run.for_a_decoder)
        if self._can_agree():
            self._examples()

    def on_the_spec(self) -> None:
        self._on_each_head(Run.on_the_spec)
        self.is_solvable = self._can_agree()
        if not self.is_solvable:
            self.notes.append(NEEDS_MENDING)
            return
        self.notes[:0] = joint_meaning(self._spec)
        self._apply("label-unreachable", partial(agreement.hidden_labels, self._problem, set(self._hidden_alone())))
        self._examples()
        if self._spec.deployed and "deployed" not in self._malformed:
            contexts = {name: run.context for name, run in self._runs.items()}
            self._apply("deployed-infeasible", partial(alone.judge, self._problem, contexts))

    def _hidden_alone(self) -> Iterator[str]:
        for name, run in self._runs.items():
            for finding in run.findings:
                if finding.code == "label-unreachable" and finding.witness:
                    yield from (f"{name}.{label}" for label in finding.witness["labels"])

    def on_the_scores(self, data: Callable[[Spec], Iterable[Rows]] | None) -> None:
        if data is None or not all(run.can_read_scores for run in self._runs.values()):
            return
        samples = {name: Sample(run.context.head, ()) for name, run in self._runs.items()}
        tally = TruthTally(self._problem) if self.is_solvable else None
        try:
            for rows in data(self._spec):
                if not all([sample.extend([rows.heads[name]]) for name, sample in samples.items()]):  # noqa: C419
                    break
                require_same_sizes({name: sample.rows for name, sample in samples.items()})
                if tally and not any(sample.errors for sample in samples.values()):
                    tally.add(rows)
        except RowError as error:
            fault = Fault(("heads",), str(error), "give every head its scores, or name its columns under its `table`")
            self.findings.append(self._spec.finding(error.code, "error", fault))
            return
        for name, run in self._runs.items():
            run.context.sample = samples[name]
        self._on_each_head(Run.on_the_sample)
        if tally:
            self._apply("truth-infeasible", tally.outcomes)
