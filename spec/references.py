"""Faults of form that lie between keys: unknown names, wrong shapes, keys that would do nothing."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from decispec.spec import constraints as c
from decispec.spec import outputs as o
from decispec.spec.arithmetic import inputs_of
from decispec.spec.errors import Fault, KeyPath, listing, suggest
from decispec.spec.fit import LOSS_FORMS, SUPPLIES, Supply
from decispec.spec.losses import Hamming, Matrix
from decispec.spec.model import Spec
from decispec.spec.outputs.schemes import PREFIXES, is_tag
from decispec.spec.pattern import compile_pattern
from decispec.spec.sections import Budget, NearestCode, Threshold
from decispec.spec.taxonomy import tree_faults

Faults = Iterator[Fault]
_HEURISTICS = ("top_down", "plurality", "expected_information", "information_threshold", "hie", "crm")
DEPLOYABLE = {
    "choice": ("argmax", "threshold", "nearest_code"),
    "subset": ("componentwise", "threshold"),
    "sequence": ("componentwise", "argmax"),
    "tree": ("componentwise", "argmax"),
    "matching": ("componentwise",),
    "hierarchy": ("argmax", "threshold", *_HEURISTICS),
}


def reference_faults(spec: Spec) -> list[Fault]:
    faults = list(_output(spec.output))
    if faults and isinstance(spec.output, o.Hierarchy):
        return faults  # its nodes are not known
    for section in (_scores, _constraints, _loss, _inputs, _batch, _table, _deployed, _training):
        faults += section(spec)
    return faults


def _repeats(at: KeyPath, names: Iterable[str]) -> Faults:
    seen = set()
    for i, name in enumerate(names):
        if name in seen:
            yield Fault((*at, i), f"{name!r} is listed twice", "remove or rename one")
        seen.add(name)


def _unknown(at: KeyPath, name: str, known: Collection[str], what: str = "label") -> Faults:
    if name not in known:
        yield Fault(at, f"unknown {what} {name!r}", suggest(name, known))


def _one_each(at: KeyPath, vector: Any, names: Sequence[str], what: str = "label") -> Faults:
    """A list or a mapping has exactly one entry for each name."""
    if isinstance(vector, Mapping):
        known = dict.fromkeys(names)
        for name in [name for name in vector if name not in known][:20]:
            yield from _unknown((*at, name), name, known, what)
        if missing := [name for name in known if name not in vector]:
            yield Fault(at, f"no entry for the {what} {listing(missing)}", f"give one for every {what}")
    elif isinstance(vector, tuple) and len(vector) != len(names):
        yield Fault(
            at,
            f"expected {len(names)} entries, one for each {what}, found {len(vector)}",
            f"give them in the order {listing(names)}",
        )


def _grid(at: KeyPath, table: Any, down: tuple[Sequence[str], str], across: tuple[Sequence[str], str]) -> Faults:
    yield from _one_each(at, table, *down)
    rows = table.items() if isinstance(table, Mapping) else enumerate(table)
    yield from [fault for key, row in rows for fault in _one_each((*at, key), row, *across)][:20]


def _idle(at: KeyPath, why: str) -> Fault:
    return Fault(at, f"`{at[-1]}` {why}", "remove it")


def _output(output: o.Output) -> Faults:
    for key in ("rows", "columns", "labels", "actions"):
        yield from _repeats(("output", key), getattr(output, key, None) or ())
    if isinstance(output, o.Hierarchy):
        yield from tree_faults(output.edges, output.labels)
    if isinstance(output, o.Sequence) and output.scheme:
        tags = ", ".join(f"{prefix}-X" for prefix in PREFIXES[output.scheme])
        for i, label in enumerate(output.labels):
            if not is_tag(output.scheme, label):
                yield Fault(
                    ("output", "labels", i),
                    f"{label!r} is not a tag of the scheme {output.scheme}",
                    f"its tags are O, {tags}; rename the label or change the scheme",
                )


def _scores(spec: Spec) -> Faults:
    scores, labels, declared = spec.scores, spec.output.labels, SUPPLIES[spec.scores.kind]
    if scores.positive is not None:
        at = ("scores", "positive")
        yield from _unknown(at, scores.positive, labels)
        if spec.form != "choice" or len(labels) != 2:
            yield _idle(at, "is for a choice between two labels")
        elif scores.kind not in ("probabilities", "log_odds", "margins"):
            yield Fault(
                at,
                f"one column cannot hold {scores.kind}",
                "declare it as probabilities, log_odds (a single logit) or margins",
            )
    if scores.kind != "potentials":
        for key in ("transitions", "start", "end"):
            if getattr(scores, key) is not None:
                yield _idle(("scores", key), "belongs to potentials")
    elif scores.transitions is None:
        yield Fault(("scores",), "potentials need `transitions`", "add the CRF's table; row = from, column = to")
    elif spec.form == "sequence":
        yield from _grid(("scores", "transitions"), scores.transitions, (labels, "label"), (labels, "label"))
        yield from _one_each(("scores", "start"), scores.start, labels)
        yield from _one_each(("scores", "end"), scores.end, labels)
    if scores.assume and declared in (Supply.CHAIN, Supply.DRAWS):
        yield _idle(("scores", "assume"), f"contradicts {scores.kind}, which give the joint distribution")
    if scores.tolerance != 0.01 and scores.kind not in ("probabilities", "log_probabilities"):
        yield _idle(("scores", "tolerance"), f"is for rows that sum to 1, and {scores.kind} need not")
    for key in ("prior", "calibration"):
        if getattr(scores, key) and declared in (Supply.VALUES, Supply.CHAIN, Supply.DRAWS):
            yield _idle(("scores", key), f"cannot be applied to {scores.kind}")
    yield from _prior(spec)
    for key, value in scores.calibration or ():
        if isinstance(value, dict) and spec.form in ("tree", "matching"):
            yield Fault(("scores", "calibration", key), f"a {spec.form} takes one map for all", "give one")
        elif isinstance(value, dict):
            yield from _one_each(("scores", "calibration", key), value, spec.columns)


def _prior(spec: Spec) -> Faults:
    if spec.scores.prior and spec.form in ("tree", "matching"):
        yield _idle(("scores", "prior"), f"needs classes, and a {spec.form} has none")
        return
    for key, shares in spec.scores.prior or ():
        at = ("scores", "prior", key)
        yield from _one_each(at, shares, spec.output.labels)
        if spec.form == "subset" and not all(0 < share < 1 for share in shares.values()):
            yield Fault(at, "a label's share of the rows lies strictly between 0 and 1", "give shares")
        elif not any(shares.values()):
            yield Fault(at, "every share is 0", "give the share, or the count, of each label")


def _range(at: KeyPath, limit: Any, keys: Sequence[str]) -> Faults:
    if all(getattr(limit, key) in (None, ()) for key in keys):
        yield Fault(at, f"this {limit.kind} restricts nothing", f"give one of {listing(keys)}")


def _constraints(spec: Spec) -> Faults:
    if spec.is_single and spec.output.constraints:
        yield _idle(("output", "constraints"), "on a hierarchy need `predict: node_set`")
        return
    known = dict.fromkeys(spec.countable)
    needs = {
        "count": ("min", "max"),
        "linear": ("min", "max"),
        "any_of": ("present", "absent"),
        "transitions": ("forbid", "allow", "start", "end"),
    }
    for i, constraint in enumerate(spec.output.constraints):
        at = ("output", "constraints", i)
        mentions = list(constraint.mentions())
        if isinstance(constraint, c.Pattern):
            try:
                mentions = [(("regex",), label) for label in compile_pattern(constraint.regex).reads if label]
            except ValueError as error:
                yield Fault((*at, "regex"), str(error), "write labels apart, with ( ) | * + ? and .")
        if not known and (mentions or getattr(constraint, "per", None) == "label"):
            keys = "`rows` and `columns`" if spec.form == "matching" else "`labels`"
            yield Fault(at, f"this {spec.form} has no labels to constrain", f"declare its {keys}")
            continue
        for keys_below, label in dict.fromkeys(mentions):
            yield from _unknown((*at, *keys_below), label, known)
        yield from _repeats((*at, "of"), getattr(constraint, "of", None) or ())
        if constraint.kind in needs and getattr(constraint, "allow", None) != ():
            yield from _range(at, constraint, needs[constraint.kind])
        if isinstance(constraint, c.Transitions | c.Pattern) and spec.form != "sequence":
            yield Fault((*at, "kind"), f"`{constraint.kind}` is for sequences", "remove the constraint")
        if isinstance(constraint, c.Transitions) and None not in (constraint.forbid, constraint.allow):
            yield Fault(at, "`forbid` and `allow` are both given", "keep one of them")
        if isinstance(constraint, c.Count) and constraint.per == "head" and spec.form != "tree":
            yield Fault((*at, "per"), "only a tree has heads", "use `per: label`, or remove it")


def _loss(spec: Spec) -> Faults:
    loss = spec.loss
    if isinstance(loss, Matrix) and spec.form in LOSS_FORMS["matrix"]:
        axes = (spec.actions, "action"), (spec.output.labels, "label")
        down, across = axes if loss.rows == "actions" else axes[::-1]
        faults = list(_grid(("loss", "values"), loss.values, down, across))
        if faults and not list(_grid((), loss.values, across, down)):
            yield Fault(
                ("loss", "rows"),
                f"the table has a row for each {across[1]}, not for each {down[1]}",
                f"write `rows: {across[1]}s`",
            )
        else:
            yield from faults
    if isinstance(loss, Hamming):
        for key in ("false_positive", "false_negative"):
            if spec.form == "subset":
                yield from _one_each(("loss", key), getattr(loss, key), spec.output.labels)
            elif getattr(loss, key) != 1:
                yield _idle(("loss", key), "is for subsets")


def _formulas(spec: Spec) -> Iterator[tuple[KeyPath, str]]:
    def entries(vector: Any) -> Any:
        return vector.items() if isinstance(vector, Mapping) else enumerate(vector)

    for down, row in entries(spec.loss.values) if isinstance(spec.loss, Matrix) else ():
        yield from ((("loss", "values", down, key), cell) for key, cell in entries(row) if type(cell) is str)
    for i, limit in enumerate(spec.batch):
        for action, cell in limit.spend.items() if isinstance(limit, Budget) else ():
            if isinstance(cell, str):
                yield ("batch", i, "spend", action), cell


def _inputs(spec: Spec) -> Faults:
    yield from _repeats(("inputs",), spec.inputs)
    if spec.inputs and spec.form != "choice":
        yield _idle(("inputs",), "are for choices")
    for i, name in enumerate(spec.inputs):
        if not name.isidentifier():
            yield Fault(("inputs", i), f"{name!r} cannot stand in arithmetic", "use letters, digits and _")
    for at, formula in _formulas(spec):
        for name in sorted(inputs_of(formula) - set(spec.inputs)):
            hint = suggest(name, spec.inputs) if spec.inputs else f"write a number, or add `inputs: [{name}]`"
            yield Fault(at, f"{name!r} is neither a number nor a declared input", hint)
    for i, example in enumerate(spec.expect):
        yield from _one_each(("expect", i, "inputs"), example.inputs, spec.inputs, "input")
        if isinstance(example.scores, dict):
            yield from _one_each(("expect", i, "scores"), example.scores, spec.columns)


def _batch(spec: Spec) -> Faults:
    if spec.batch and spec.form != "choice":
        yield _idle(("batch",), "limits are for choices")
        return
    for i, limit in enumerate(spec.batch):
        if isinstance(limit, Budget):
            for action in limit.spend:
                yield from _unknown(("batch", i, "spend", action), action, spec.actions, "action")
        else:
            yield from _unknown(("batch", i, "action"), limit.action, spec.actions, "action")
            yield from _range(("batch", i), limit, ("min", "max", "max_share"))
            if limit.max is not None and (limit.min or 0) > limit.max:
                yield Fault(("batch", i, "min"), f"min {limit.min} is above max {limit.max}", "lower it, or raise max")


def _table(spec: Spec) -> Faults:
    table = spec.table
    if isinstance(table.scores, tuple):
        yield from _repeats(("table", "scores"), table.scores)
        yield from _one_each(
            ("table", "scores"), table.scores, spec.countable if spec.form == "matching" else spec.columns
        )
    if isinstance(table.truth, tuple):
        yield from _one_each(("table", "truth"), table.truth, spec.output.labels)
    if table.position and spec.form != "sequence":
        yield _idle(("table", "position"), "is for sequences")
    if table.lengths and spec.form not in ("sequence", "tree"):
        yield _idle(("table", "lengths"), "are for sequences and trees")


def _deployed(spec: Spec) -> Faults:
    rule, labels = spec.deployed, spec.output.labels
    if rule is None:
        return
    if rule.kind not in DEPLOYABLE[spec.output.kind]:
        yield Fault(
            ("deployed", "kind"),
            f"`{rule.kind}` does not decide a {spec.output.kind}",
            f"use one of {listing(DEPLOYABLE[spec.output.kind])}",
        )
        return
    if spec.form != "choice":
        for key in ("actions", "label"):
            if getattr(rule, key, None):
                yield _idle(("deployed", key), "is for choices")
    if rule.kind not in ("argmax", "componentwise") and SUPPLIES[spec.scores.kind] is Supply.VALUES:
        yield Fault(("deployed", "kind"), f"`{rule.kind}` needs probabilities", "use argmax or componentwise")
    if spec.form != "choice" or SUPPLIES[spec.scores.kind] is Supply.VALUES:
        return
    for label, action in rule.actions.items():
        yield from _unknown(("deployed", "actions", label), label, labels)
        yield from _unknown(("deployed", "actions", label), action, spec.actions, "action")
    if unmapped := [label for label in labels if label not in rule.actions and label not in spec.actions]:
        yield Fault(
            ("deployed",),
            f"the rule picks a label, and no action is named {listing(unmapped)}",
            f"map each label to its action, as in `actions: {{{unmapped[0]}: {spec.actions[0]}}}`",
        )
    if isinstance(rule, NearestCode):
        yield from _one_each(("deployed", "codes"), rule.codes, labels)
    if isinstance(rule, Threshold) and rule.label is not None:
        yield from _unknown(("deployed", "label"), rule.label, labels)
    elif isinstance(rule, Threshold) and spec.scores.positive is None:
        yield Fault(("deployed",), "which label does the threshold pick?", f"add `label: {labels[-1]}`")


def _training(spec: Spec) -> Faults:
    weights = spec.training.class_weights if spec.training else False
    if isinstance(weights, dict):
        for label in weights:
            yield from _unknown(("training", "class_weights", label), label, spec.output.labels)
    else:
        yield from _one_each(("training", "class_weights"), weights, spec.output.labels)
