"""The public result of a derivation, and its text, JSON and LaTeX."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, field
from typing import NotRequired, TypedDict

import sympy

from decispec.verify.rationals import meant
from decispec.verify.symbolic.catalogue import Definition, RuleError
from decispec.verify.symbolic.derivation import Derivation, derive
from decispec.verify.symbolic.precise import sign_of_number
from decispec.verify.symbolic.premises import CONTINUOUS, STRICT, Premise
from decispec.verify.symbolic.smoothness import is_smooth
from decispec.verify.symbolic.symbols import SUM, Expr, P
from decispec.verify.symbolic.theorem import slope_on_two

CORRECT_AT_COSTS, INCORRECT_AT_COSTS = "correct at these costs", "incorrect at these costs"
_MAX_SHOWN = 12  # equal probabilities in a row; more are elided


@dataclass(frozen=True)
class Step:
    """One line of a derivation."""

    name: str
    reason: str
    value: Expr


class Forecast(TypedDict):
    """A forecast that attains an endpoint, as text, and the index of its true class."""

    probabilities: list[str]
    truth: int
    action: NotRequired[int]  # under costs: the Bayes action that it is judged by, of those that tie there


@dataclass(frozen=True)
class Bounds:
    """Sympy expressions, in the plain symbols `K` and `alpha` where those were left open.

    `conditional` is true if a premise is unknown. `ratio` is None where the infimal penalty is 0 or infinite.
    Given costs, `published_penalty` and `cost_aware_penalty` multiply the cost of an error; the rest ignore costs.
    `enclosure` is None unless those two are numeric. They then rest on its upper end.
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
    forecasts: dict[str, Forecast] = field(repr=False)
    enclosure: tuple[float, float] | None = None
    has_costs: bool = field(default=False, repr=False)

    @property
    def conclusion(self) -> str:
        if self.infimal_penalty == sympy.oo:
            return "No finite penalty exists: a correct forecast can score arbitrarily badly."
        claim = "Any penalty above the infimal one makes the rule superior; with one winner at ties, that one does not."
        if self.has_costs:
            claim = self._conclusion_at_costs()
        return f"CONDITIONAL on the premises that are unknown. {claim}" if self.conditional else claim

    def _conclusion_at_costs(self) -> str:
        low, high = self.enclosure or (self.cost_aware_penalty,) * 2
        if low in (math.inf, sympy.oo):
            return "No finite penalty exists under these costs."
        if self.enclosure:
            enough = "Any penalty above that is enough." if high < math.inf else "No penalty was shown to be enough."
            return f"NUMERIC: under these costs the infimal penalty is from {low:.10g} to {high:.10g}. {enough}"
        return (
            "Under these costs, any penalty above the cost-aware one makes the rule superior, and none below it does."
        )

    def __str__(self) -> str:
        lines = [self.title, "", "Premises"]
        lines += [f"  {premise.name:<18}{premise.status:<9}{premise.reason}" for premise in self.premises]
        lines += ["", "Derivation"]
        for step in self.steps:
            has_decimal = _is_finite_number(step.value) and not (step.value.is_Integer or step.value.is_Float)
            decimal = f" = {float(step.value):.6g}" if has_decimal else ""
            lines += [f"  {step.name} = {step.value}{decimal}"]
            lines += [f"      {step.reason}"]
        lines += ["", "Attained by (ties to the first class; classes count from 0)"]
        width = max(map(len, self.forecasts)) + 2
        for name, forecast in self.forecasts.items():
            action = f", action {forecast['action']}" if "action" in forecast else ""
            lines += [
                f"  {name:<{width}}({', '.join(forecast['probabilities'])}), true class {forecast['truth']}{action}"
            ]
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
            "values": {name: float(value) for name, value in exact.items() if _is_finite_number(value)},
            "enclosure": self.enclosure and [end if end < math.inf else "inf" for end in self.enclosure],
            "conditional": self.conditional,
            "premises": [asdict(premise) for premise in self.premises],
            "steps": [{"name": step.name, "value": str(step.value), "reason": step.reason} for step in self.steps],
            "forecasts": self.forecasts,
            "conclusion": self.conclusion,
        }
        return json.dumps(content, indent=2)

    def to_latex(self) -> str:
        rows = [rf"\text{{{premise.name}}} &: \text{{{premise.status}}}" for premise in self.premises]
        rows += [rf"\text{{{step.name}}} &= {_latex(step.value)}" for step in self.steps]
        for name, forecast in self.forecasts.items():
            point = ", ".join(forecast["probabilities"]).replace("...", r"\dots")
            rows.append(rf"\text{{{name} forecast}} &: p = ({point}),\ y = {forecast['truth']}")
        rows.append(rf"& \text{{{self.conclusion}}}")
        return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"


def _is_finite_number(value: Expr) -> bool:
    return bool(value is not None and value.is_number and value.is_finite)


def _latex(value: Expr) -> str:
    sums = {}
    for total in value.atoms(SUM):
        summand = sympy.latex(total.args[0].subs("p", sympy.Symbol("p_j")))
        sums[total] = sympy.Symbol(rf"\sum_j \left[{summand}\right]")
    return str(sympy.latex(value.xreplace(sums), ln_notation=True))


def _plain(value: Expr) -> Expr:
    """Symbols without assumptions, so that `subs("K", 5)` finds them."""
    if value is None:
        return None
    return value.xreplace({symbol: sympy.Symbol(symbol.name) for symbol in value.free_symbols})


def _uniform(support: int | None, classes: int | None, truth: int) -> Forecast:
    """The forecast that is uniform on the first classes. None stands for K."""
    share = "1" if support == 1 else f"1/{support or 'K'}"
    zeros = None if classes is None or support is None else classes - support
    tail = [] if support == classes else _repeated("0", zeros)
    return {"probabilities": _repeated(share, support) + tail, "truth": truth}


def _repeated(text: str, count: int | None) -> list[str]:
    return [text] * count if count and count <= _MAX_SHOWN else [text, "...", text]


def _title(definition: Definition, classes: int | None, top_k: int) -> str:
    parts = [definition.name or definition.entropy]
    if definition.alpha is not None:
        parts.append(f"alpha = {definition.alpha}")
    if definition.is_open:
        parts.append("alpha > 1")
    parts.append(f"{classes or 'K'} classes")
    if top_k > 1:
        parts.append(f"top-{top_k}")
    return ", ".join(parts)


def _steps(found: Derivation, top_k: int) -> list[Step]:
    if top_k == 1:
        why_sup = "S <= H(p) <= H(uniform on K) when the true class is the likeliest"
        rivals = "1 other class is"
    else:
        why_sup = "the rule's worst value: the true class may have probability 0"
        rivals = f"{top_k} other classes are"
    return [
        Step("entropy H(p)", "the definition", found.formula),
        Step("score S(p, y)", "H + dH/dp_y - sum_j p_j dH/dp_j", found.score),
        Step("sup on correct", why_sup, found.sup_correct),
        Step("inf on incorrect", f"S >= H(uniform on {top_k + 1}), since {rivals} as likely", found.inf_incorrect),
        Step("infimal penalty", "the overlap: sup on correct - inf on incorrect", found.infimal_penalty),
        Step("published penalty", "the sup on correct, counted from the best possible score", found.published_penalty),
        Step("ratio", "published / infimal", found.ratio),
    ]


def _at_costs(found: Derivation, fp: Expr, fn: Expr) -> Expr:
    """The cost-aware penalty as a number."""
    entropy = found.entropy
    cut_off = [fp / (fp + fn), fn / (fp + fn)]
    if found.premise(CONTINUOUS).status != "proved":
        are_terms_smooth = all(is_smooth(term.f, {P: p}) for term in entropy.terms for p in cut_off)
        if not (are_terms_smooth and is_smooth(entropy.outer, entropy.sums_at(cut_off))):
            raise RuleError(f"the entropy is not smooth at the cut-off {cut_off[0]}, so no formula is given for costs")
    slope = sympy.expand_log(slope_on_two(entropy, cut_off[0]))
    side = sign_of_number(slope)
    size = sympy.Abs(slope, evaluate=False) if side is None else side * slope
    return size / min(fp, fn)


def _at_the_cut_off(fp: Expr, fn: Expr) -> dict[str, Forecast]:
    """The less likely class is taken: rightly in one, and by the cheaper error in the other."""
    cut_off, taken = [str(fn / (fp + fn)), str(fp / (fp + fn))], int(bool(fp < fn))
    return {
        CORRECT_AT_COSTS: {"probabilities": cut_off, "truth": taken, "action": taken},
        INCORRECT_AT_COSTS: {"probabilities": cut_off, "truth": 1 - taken, "action": taken},
    }


def bounds_of(definition: Definition, classes: int | None, top_k: int, costs: tuple[float, float] | None) -> Bounds:
    """`costs` are (false positive, false negative), for two classes."""
    found = derive(definition, classes, top_k)
    steps = _steps(found, top_k)
    cost_penalty = found.cost_penalty
    published = found.published_penalty
    forecasts = {
        "correct": _uniform(classes, classes, 0) if top_k == 1 else _uniform(1, classes, 1),
        "incorrect": _uniform(top_k + 1, classes, top_k),
    }
    if cost_penalty is not None:
        reason = (
            "infimal, on the loss of the Bayes action: |dH/dp| at the cut-off fp / (fp + fn), over the cheaper error"
        )
        steps.append(Step("cost-aware penalty", reason, cost_penalty))
    if costs is not None:
        fp, fn = (sympy.Rational(meant(cost) if isinstance(cost, float | int) else str(cost)) for cost in costs)
        cost_penalty = _at_costs(found, fp, fn)
        published = cost_penalty + published / min(fp, fn)
        steps.append(Step("at these costs", f"fp = {costs[0]}, fn = {costs[1]}", cost_penalty))
        reason = "the cost-aware penalty, plus the published one over the cheaper error"
        steps.append(Step("published at these costs", reason, published))
        forecasts |= _at_the_cut_off(fp, fn)
    return Bounds(
        title=_title(definition, classes, top_k),
        sup_correct=_plain(found.sup_correct),
        inf_incorrect=_plain(found.inf_incorrect),
        infimal_penalty=_plain(found.infimal_penalty),
        published_penalty=_plain(published),
        ratio=_plain(found.ratio),
        cost_aware_penalty=_plain(cost_penalty),
        conditional=any(premise.status == "unknown" and premise.name != STRICT for premise in found.premises),
        premises=found.premises,
        steps=tuple(Step(step.name, step.reason, _plain(step.value)) for step in steps if step.value is not None),
        forecasts=forecasts,
        has_costs=costs is not None,
    )
