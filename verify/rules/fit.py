"""Whether the kinds of scores, output and loss go together."""

from __future__ import annotations

from decispec.spec.errors import Fault, listing
from decispec.spec.model import Spec
from decispec.spec.supply import SCORE_KINDS, Supply
from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, rule

_JOINT_SCORES = {Supply.DRAWS: "give `samples`, ", Supply.CHAIN: "give CRF `potentials`, "}


def _scores_fit(spec: Spec) -> bool:
    return spec.supply in (Supply.ORDER, Supply.VALUES, *spec.traits.supplies)


def _order_suffices(spec: Spec) -> bool:
    """Only the likeliest label can be read off an order."""
    is_zero_one = spec.loss is None or spec.loss.kind == "zero_one"
    return is_zero_one and spec.traits.order_suffices and not (spec.scores.prior or spec.batch or spec.guarantee)


@rule("scores-not-probabilities", "error", "fit")
def scores_not_probabilities(context: Context) -> Outcomes:
    """An expected loss is taken over scores that give only an order.

    Margins and ranking scores say which label is likelier, not how likely it is. Any rising function of them is as
    good a score, and gives other expected losses. Only the likeliest label (`zero_one` on a choice or a leaf) can be
    read off them.

    Fix: fit a map to probabilities with `decispec calibrate SPEC SCORES -o calibration.json`, and add
    `calibration: {file: calibration.json}` under `scores`.
    """
    spec = context.spec
    if spec.supply is not Supply.ORDER or _order_suffices(spec):
        return
    what = "a prior" if spec.scores.prior else "a batch limit" if spec.batch else "this loss"
    what = "a guarantee" if spec.guarantee else what
    yield Fault(
        ("scores", "kind"),
        f"{spec.scores.kind} give only an order, and {what} needs probabilities: "
        "a margin of 1 may mean 51% or 99%, and the best decision depends on which",
        "run `decispec calibrate SPEC SCORES -o calibration.json` on labelled scores, "
        "then add `calibration: {file: calibration.json}` under `scores`",
    )


@rule("loss-on-action-scores", "error", "fit")
def loss_on_action_scores(context: Context) -> Outcomes:
    """A loss is declared over utilities or costs.

    Those scores already value each action. They are no distribution over what is true, so there is nothing to take
    the expectation of a loss over.

    Fix: remove `loss`; or, if the scores are probabilities or logits, declare that.
    """
    spec = context.spec
    if spec.supply is Supply.VALUES and spec.loss is not None:
        yield Fault(
            ("loss",),
            f"{spec.scores.kind} already value each action, so a loss would count the costs twice",
            "remove `loss`, or declare the scores as what the model really gives, such as probabilities or logits",
        )


@rule("loss-missing", "error", "fit")
def loss_missing(context: Context) -> Outcomes:
    """Probabilities are declared with no loss.

    They say what is likely, not what to do: the same probabilities call for different decisions under different
    costs.

    Fix: add a `loss`. `zero_one` picks the likeliest output.
    """
    spec = context.spec
    if spec.supply is not Supply.VALUES and spec.loss is None:
        yield Fault(
            ("loss",),
            f"{spec.scores.kind} do not determine a decision until each mistake has a cost",
            f"add a `loss` of one of the kinds {listing(spec.traits.losses)}",
        )


@rule("scores-do-not-fit-output", "error", "fit")
def scores_do_not_fit_output(context: Context) -> Outcomes:
    """The kind of score describes another kind of output.

    A softmax shares one unit of probability among the labels, so it cannot say that two labels of a set are both
    likely. One-against-rest sigmoids need not sum to 1, so they are no distribution over a choice.

    Fix: declare what the model's last layer really gives, or change the kind of output.
    """
    spec = context.spec
    if _scores_fit(spec):
        return
    yield Fault(
        ("scores", "kind"),
        f"{spec.scores.kind} give {spec.supply.value}, "
        f"and a {spec.output.form_name} needs {spec.traits.supplies[0].value}",
        _how_to_fit(spec),
    )


def _how_to_fit(spec: Spec) -> str:
    """Declaring the scores as a kind that fits would pass the check, and be wrong unless the model gives that kind."""
    if spec.supply is Supply.MARGINALS:
        calibrate = "declare the sigmoids as `margins` and run `decispec calibrate`"
        if spec.is_binary:
            return f"for one column, add `positive` with the label that it scores; for two, {calibrate}"
        return f"if exactly one label is true, {calibrate}; if several can be, use a `subset`"
    if spec.supply is Supply.DISTRIBUTION:
        return (
            "if the model ends in a sigmoid for each part, declare `marginals` (after it) or `log_odds` (before it); "
            "if it ends in a softmax, one label is true: use a `choice`"
        )
    fitting = [name for name, kind in SCORE_KINDS.items() if kind.supply in spec.traits.supplies]
    return f"change the kind of output; a {spec.output.form_name} is for a model that gives {listing(fitting)}"


@rule("loss-does-not-fit-output", "error", "fit")
def loss_does_not_fit_output(context: Context) -> Outcomes:
    """The loss is not defined on this output.

    For instance `hf_beta` needs a hierarchy, and `zero_one` cannot price an action that is no label.

    Fix: pick one of the losses that the hint lists; a `matrix` prices any action.
    """
    spec, loss = context.spec, context.spec.loss
    if loss is None:
        return
    if loss.kind not in spec.traits.losses:
        yield Fault(
            ("loss", "kind"),
            f"{loss.kind} is not defined for a {spec.output.form_name}",
            f"use one of {listing(spec.traits.losses)}",
        )
    else:
        yield from spec.output.loss_faults(loss.kind)


@rule("joint-needed", "error", "fit")
def joint_needed(context: Context) -> Outcomes:
    """Probabilities for each part do not determine this loss.

    `f_beta`, `spans`, and `zero_one` on a structure depend on how the parts vary together. Two labels at 0.5 each
    may always come together or never; the best set differs.

    Fix: add `assume: independent` under `scores` if that is fair; give joint scores (`samples`, `potentials`); or
    use `hamming`, which needs only the parts.
    """
    spec = context.spec
    if spec.loss is None or spec.loss.kind not in spec.traits.losses or not _scores_fit(spec):
        return
    if spec.needs_joint and not spec.scores.assume:
        joint = "".join(_JOINT_SCORES.get(supply, "") for supply in spec.traits.supplies)
        yield Fault(
            ("loss", "kind"),
            f"{spec.loss.kind} depends on how the parts of a {spec.form} vary together, and {spec.scores.kind} "
            "describe each alone: two parts at 0.5 may always come together, or never",
            f"add `assume: independent` under `scores` if that is fair, {joint}or use `hamming`",
        )
