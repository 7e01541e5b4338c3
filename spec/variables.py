"""Whether the names in a spec's arithmetic and conditions are declared, and are of the right kind."""

from __future__ import annotations

import keyword
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from decispec.spec.arithmetic import inputs_of, labels_of, with_params
from decispec.spec.conditions import Among, Comparison, Condition, parse_condition
from decispec.spec.errors import Fault, KeyPath, suggest
from decispec.spec.references import Faults, unknown
from decispec.spec.sections.inputs import Input


def name_faults(at: KeyPath, name: str) -> Faults:
    if not name.isidentifier():
        yield Fault(at, f"{name!r} cannot stand in arithmetic", "use letters, digits and _")


@dataclass(frozen=True)
class Variables:
    """The params and the inputs."""

    params: Mapping[str, float]
    inputs: Mapping[str, Input]

    def condition(self, text: str) -> Condition:
        return parse_condition(text, {name for name, each in self.inputs.items() if each.is_text}, self.params)

    def param_faults(self) -> Faults:
        for name in self.params:
            yield from name_faults(("params", name), name)
            if keyword.iskeyword(name):
                yield Fault(("params", name), f"{name!r} is a reserved word", f"rename it, for example to {name}_")
            if name in self.inputs:
                yield Fault(("params", name), f"{name!r} is both a param and an input", "rename one of them")

    def formula_faults(self, at: KeyPath, formula: float | str, labels: Sequence[str] | None = None) -> Faults:
        """`labels` are those whose probability it may read. None where it may read no probability."""
        for name in sorted(inputs_of(formula) - set(self.params)):
            if name not in self.inputs:
                known = [*self.inputs, *self.params]
                hint = suggest(name, known) if known else f"write a number, or add `inputs: [{name}]`"
                yield Fault(at, f"{name!r} is neither a number nor a declared input or param", hint)
            elif self.inputs[name].is_text:
                yield Fault(at, f"{name!r} is text, and cannot stand in arithmetic", "pass the number as an input")
        for label in sorted(labels_of(formula)):
            if labels is None:
                message = "`p(...)` stands only in a budget's `spend`, and only where the scores give probabilities"
                yield Fault(at, message, "write it without the probability")
            else:
                yield from unknown(at, label, labels)
        try:
            with_params(formula, self.params)
        except ValueError as error:
            yield Fault(at, f"with these params, {formula!r} cannot be worked out: {error}", "correct the params")

    def condition_faults(self, at: KeyPath, text: str) -> Faults:
        try:
            tests = list(dict.fromkeys(self.condition(text).tests()))
        except ValueError as error:
            yield Fault(at, str(error), "correct the condition, or the inputs that it reads")
            return
        for test in tests:
            if isinstance(test, Comparison):
                yield from self.formula_faults(at, test.left)
                yield from self.formula_faults(at, test.right)
            elif isinstance(test, Among) and (listed := self.inputs[test.name].values):
                for value in test.values:
                    yield from unknown(at, value, listed, f"value of {test.name!r}")
