"""Whether the constraints leave the outputs that the user expects."""

from __future__ import annotations

import math
import re
from typing import Any

from decispec.solver.outputs.sets import NodeSetSpace
from decispec.solver.search.feasibility import titles
from decispec.spec.errors import Fault, listing
from decispec.spec.model import Spec
from decispec.spec.outputs import Matching, Sequence
from decispec.spec.outputs.schemes import PREFIXES, is_tag
from decispec.verify.context import Context
from decispec.verify.registry import Outcomes, Undecided, rule

_AT = ("output", "constraints")


@rule("infeasible-output", "error", "space")
def infeasible_output(context: Context) -> Outcomes:
    """No output obeys the constraints.

    `witness["conflict"]` names a minimal set of them: they cannot all hold, and without any one of them the others
    can. A sequence or tree that is feasible at some lengths only is not rejected; its other rows are infeasible.

    Fix: relax or remove one of the named constraints.
    """
    spec = context.spec
    if spec.is_single:
        return
    try:
        if context.prover.any_output():
            return
    except TimeoutError:
        yield Undecided(_AT, "no feasible output was found, and none was ruled out", "simplify the constraints")
        return
    conflict, is_minimal = context.prover.conflict()
    names, scheme = titles(spec, conflict), getattr(spec.output, "scheme", None)
    if not conflict:
        key = "cover" if isinstance(spec.output, Matching) else "scheme"
        message = f"no {spec.form} over these names obeys `{key}: {getattr(spec.output, key)}`"
        yield Fault(("output", key), message, f"change `{key}` or the names", {"conflict": [key]})
        return
    together = "cannot hold" if len(names) == 1 else "cannot all hold"
    yield Fault(
        (*_AT, conflict[-1]),
        f"no output is feasible: {listing(names, 20)} {together}{f' under the scheme {scheme}' if scheme else ''}",
        "relax or remove " + ("it" if len(names) == 1 else "one of them"),
        {"conflict": names},
    )
    if not is_minimal:
        yield Undecided(_AT, "time ran out before the conflict was proved minimal", "some of it may be spare")


@rule("label-unreachable", "warning", "reach")
def label_unreachable(context: Context) -> Outcomes:
    """The constraints keep a label out of every output.

    No score, however high, will ever bring it in. That is often the work of two constraints that look harmless
    apart, such as `a implies b` beside `a excludes b`. Nodes that are only too deep for a greatest size are not
    reported.

    Fix: relax the constraints that mention the label, or ignore this code if that is meant.
    """
    spec, space = context.spec, context.prover.space
    if spec.is_single or (isinstance(space, NodeSetSpace) and not space.beyond_size):
        return
    try:
        labels = context.prover.unreachable()
    except TimeoutError:
        yield Undecided(
            _AT, "time ran out before every label was seen in a feasible output", "simplify the constraints"
        )
        return
    if isinstance(space, NodeSetSpace):
        labels = [node for node in labels if space.nodes.depth[node] < space.most]
    if names := [spec.countable[label] for label in labels]:
        yield Fault(
            _AT if spec.output.constraints else ("output", "labels"),
            f"no feasible output holds {listing(names)}",
            "relax the constraints on it, or add `ignore: [label-unreachable]` if that is meant",
            {"label": names[0], "labels": names},
        )
    elif spec.output.constraints:
        yield "Proved: the constraints can be met, and keep no label out."


@rule("scheme-missing", "warning", "space")
def scheme_missing(context: Context) -> Outcomes:
    """Labels look like span tags, and nothing restricts their order.

    Without a scheme, `I-PER` may follow `O` or `B-LOC`, and the spans cannot be read back.

    Fix: add `scheme` under `output`.
    """
    output = context.spec.output
    if not isinstance(output, Sequence) or output.scheme or _order_is_restricted(context.spec):
        return
    tags = [match.groups() for label in output.labels if (match := re.fullmatch(r"([BI])[-_](.+)", label))]
    if kinds := [kind for prefix, kind in tags if prefix == "I" and ("B", kind) in tags]:
        fitting = [scheme for scheme in list(PREFIXES)[1:] if all(is_tag(scheme, tag) for tag in output.labels)]
        yield Fault(
            ("output", "labels"),
            f"the labels look like span tags, and nothing keeps I-{kinds[0]} from opening a span",
            f"add `scheme: {fitting[0]}` under `output`" if fitting else "add a `transitions` constraint",
        )


def _order_is_restricted(spec: Spec) -> bool:
    if any(constraint.kind in ("transitions", "pattern") for constraint in spec.output.constraints):
        return True
    # A CRF's best path never takes a step of potential -inf. Its marginals may.
    if spec.scores.transitions is None or spec.loss is None or spec.loss.kind != "zero_one":
        return False
    return any(-math.inf in _values(row) for row in _values(spec.scores.transitions))


def _values(vector: Any) -> Any:
    return vector.values() if isinstance(vector, dict) else vector
