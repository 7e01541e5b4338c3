"""The public result of a derivation, and its text, JSON and LaTeX."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import sympy

from decispec.verify.symbolic.catalogue import Definition
from decispec.verify.symbolic.derivation import FN, FP, SUM, derive
from decispec.verify.symbolic.entropy import Expr
from decispec.verify.symbolic.premises import STRICT, Premise


@dataclass(frozen=True)
class Step:
    name: str
    reason: str
    value: Expr


@dataclass(frozen=True)
class Bounds:
    """Sympy expressions, in the plain symbols `K` and `alpha` where those were left open.

    `conditional` is true if a premise is unknown. `ratio` is None where the infimal penalty is 0 or infinite.
    """

    title: str
    sup_correct: Expr
    inf_incorrect: Expr
    infimal_penalty: Expr
    published_penalty: Expr
    ratio: Expr
    cost_aware_penalty: Expr
    conditional: bool
    premises: tuple[Premise, ...] = field(repr=False)
    steps: tuple[Step, ...] = field(repr=False)
    forecasts: dict[str, Any] = field(repr=False)

    @property
    def conclusion(self) -> str:
        if self.infimal_penalty == sympy.oo:
            return "No finite penalty exists: a correct forecast can score arbitrarily badly."
        claim = "Any penalty above the infimal one makes the rule superior; with one winner at ties, that one does not."
        return f"CONDITIONAL on the premises that are unknown. {claim}" if self.conditional else claim

    def __str__(self) -> str:
        lines = [self.title, "", "Premises"]
        lines += [f"  {premise.name:<18}{premise.status:<9}{premise.reason}" for premise in self.premises]
        lines += ["", "Derivation"]
        for step in self.steps:
            is_inexact = step.value.is_number and step.value.is_finite and not step.value.is_Integer
            lines += [f"  {step.name} = {step.value}" + (f" = {float(step.value):.6g}" if is_inexact else "")]
            lines += [f"      {step.reason}"]
        lines += ["", "Attained by (ties to the first class; classes count from 0)"]
        for name, forecast in self.forecasts.items():
            lines += [f"  {name:<11}({', '.join(forecast['probabilities'])}), true class {forecast['truth']}"]
        return "\n".join([*lines, "", self.conclusion])

    def to_json(self) -> str:
        names = (
            "sup_correct",
            "inf_incorrect",
            "infimal_penalty",
            "published_penalty",
            "ratio",
            "cost_aware_penalty",
        )
        exact = {name: getattr(self, name) for name in names}
        content = {
            "title": self.title,
            **{name: None if value is None else str(value) for name, value in exact.items()},
            "values": {name: float(v) for name, v in exact.items() if v is not None and v.is_number and v.is_finite},
            "conditional": self.conditional,
            "premises": [asdict(premise) for premise in self.premises],
            "steps": [{"name": step.name, "value": str(step.value), "reason": step.reason} for step in self.steps],
            "forecasts": self.forecasts,
            "conclusion": self.conclusion,
        }
        return json.dumps(content, indent=2)

    def to_latex(self) -> str:
        def formula(value: Expr) -> str:
            index = sympy.Symbol("p_j")
            sums = {
                s: sympy.Symbol(rf"\sum_j \left[{sympy.latex(s.args[0].subs('p', index))}\right]")
                for s in value.atoms(SUM)
            }
            return str(sympy.latex(value.xreplace(sums), ln_notation=True))

        rows = [rf"\text{{{premise.name}}} &: \text{{{premise.status}}}" for premise in self.premises]
        rows += [rf"\text{{{step.name}}} &= {formula(step.value)}" for step in self.steps]
        for name, forecast in self.forecasts.items():
            point = ", ".join(forecast["probabilities"]).replace("...", r"\dots")
            rows.append(rf"\text{{{name} forecast}} &: p = ({point}),\ y = {forecast['truth']}")
        rows.append(rf"& \text{{{self.conclusion}}}")
        return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"


def _plain(value: Expr) -> Expr:
    """Symbols without assumptions, so that `subs("K", 5)` finds them."""
    if value is None:
        return None
    return value.xreplace({symbol: sympy.Symbol(symbol.name) for symbol in value.free_symbols})


def _uniform(support: int | None, classes: int | None, truth: int) -> dict[str, Any]:
    share = "1" if support == 1 else f"1/{support or 'K'}"
    head = [share] * support if support and support <= 12 else [share, "...", share]
    zeros = None if classes is None or support is None else classes - support
    tail = [] if support == classes else ["0"] * zeros if zeros and zeros <= 12 else ["0", "...", "0"]
    return {"probabilities": head + tail, "truth": truth}


def bounds_of(definition: Definition, classes: int | None, top_k: int, costs: tuple[Any, Any] | None) -> Bounds:
    found = derive(definition, classes, top_k)
    worst = "S <= H(p) <= H(uniform on K) when the true class is the likeliest"
    rivals = "1 other class is" if top_k == 1 else f"{top_k} other classes are"
    steps = [
        Step("entropy H(p)", "the definition", found.formula),
        Step("score S(p, y)", "H + dH/dp_y - sum_j p_j dH/dp_j", found.score),
        Step(
            "sup on correct",
            worst if top_k == 1 else "the rule's worst value: the true class may have probability 0",
            found.sup_correct,
        ),
        Step(
            "inf on incorrect",
            f"S >= H(uniform on {top_k + 1}), since {rivals} as likely",
            found.inf_incorrect,
        ),
        Step("infimal penalty", "the overlap: sup on correct - inf on incorrect", found.infimal_penalty),
        Step(
            "published penalty",
            "the sup on correct, counted from the best possible score",
            found.published_penalty,
        ),
        Step("ratio", "published / infimal", found.ratio),
    ]
    cost_penalty = found.cost_penalty if classes == 2 else None
    if cost_penalty is not None:
        reason = (
            "infimal, on the loss of the Bayes action: |dH/dp| at the cut-off fp / (fp + fn), over the cheaper error"
        )
        steps.append(Step("cost-aware penalty", reason, cost_penalty))
        if costs is not None:
            cost_penalty = cost_penalty.subs({FP: sympy.Rational(str(costs[0])), FN: sympy.Rational(str(costs[1]))})
            # Simplifying a user's formula could hang, and this process cannot be stopped.
            cost_penalty = sympy.simplify(cost_penalty) if definition.name else cost_penalty.doit()
            steps.append(Step("at these costs", f"fp = {costs[0]}, fn = {costs[1]}", cost_penalty))
    name = definition.name or definition.entropy
    settings = [f"alpha = {definition.alpha}"] * bool(definition.alpha) + ["alpha > 1"] * definition.is_open
    settings += [f"{classes or 'K'} classes"] + [f"top-{top_k}"] * (top_k > 1)
    return Bounds(
        ", ".join([name, *settings]),
        _plain(found.sup_correct),
        _plain(found.inf_incorrect),
        _plain(found.infimal_penalty),
        _plain(found.published_penalty),
        _plain(found.ratio),
        _plain(cost_penalty),
        any(premise.status == "unknown" and premise.name != STRICT for premise in found.premises),
        found.premises,
        tuple(Step(step.name, step.reason, _plain(step.value)) for step in steps if step.value is not None),
        {
            "correct": _uniform(classes, classes, 0) if top_k == 1 else _uniform(1, classes, 1),
            "incorrect": _uniform(top_k + 1, classes, top_k),
        },
    )
