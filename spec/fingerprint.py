"""Digests of the parts of a spec that a policy's prices depend on.

Stored policies hold them, so what goes into one must never change for a spec that an earlier release accepted.
"""

from __future__ import annotations

import ast
import hashlib
import json
from collections.abc import Mapping

from decispec.spec.arithmetic import syntax_tree
from decispec.spec.model import Spec
from decispec.spec.sections.batch import BatchLimit
from decispec.spec.sections.guarantee import Guarantee, Rate, Selection


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]


def _formula(text: float | str, params: Mapping[str, float]) -> object:
    """Apart from its spaces and spare brackets, and with the values of the params that it reads."""
    if not isinstance(text, str) or (tree := syntax_tree(f"({text}\n)")) is None:
        return text
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return [ast.unparse(tree), {name: params[name] for name in names if name in params}]


def _limit(spec: Spec, limit: BatchLimit) -> object:
    data = limit.model_dump(exclude={"name", "spend"}, exclude_defaults=True)
    listed = {name: spec.declared_inputs[name].values for name in (*limit.per, *limit.compared)}
    return data | {
        "kind": limit.kind,
        "per": sorted(limit.per),
        "use": {action: _formula(cell, spec.params) for action, cell in limit.use.items()},
        "values": {name: sorted(values) for name, values in listed.items() if values},
        **{key: _formula(size, spec.params) for key, size in limit.sizes.items()},
    }


def _rows(picked: Selection | str) -> object:
    return picked if isinstance(picked, str) else [sorted(picked.action or ()), sorted(picked.label or ())]


def _rate(rate: Rate) -> object:
    return [_rows(rate.of), _rows(rate.among), rate.min, rate.max]


def _promise(spec: Spec, guarantee: Guarantee) -> dict[str, str]:
    """Only a guarantee prices a structure, whose decisions depend on all of its output and its loss."""
    parts = {"rates": _digest([guarantee.confidence, list(map(_rate, guarantee.rates))])}
    if not spec.traits.has_actions:
        output = spec.output.model_dump(exclude={"constraints": {"__all__": {"name"}}}, exclude_defaults=True)
        kinds = [spec.form, *(each.kind for each in spec.output.constraints)]
        parts["outputs"] = _digest([output, kinds])
        parts["losses"] = _digest(spec.loss and not spec.cells and spec.loss.model_dump(exclude_defaults=True))
    return parts


def _order_for_ties(spec: Spec) -> object:
    """Rows that tie all go one way, and the prices were fitted for that way."""
    if not spec.traits.has_actions:
        return spec.ties
    return list(spec.actions)[:: -1 if spec.ties == "last" else 1]


def fingerprint(spec: Spec) -> dict[str, str]:
    labels = spec.output.labels
    cells = spec.loss.cells(spec.output) if spec.loss else []
    costs = {
        action: {label: _formula(cell, spec.params) for label, cell in zip(labels, row, strict=True)}
        for action, row in zip(spec.actions, cells, strict=False)
    }
    forbids = [[sorted(each.action), _formula(each.when, spec.params)] for each in spec.output.forbids]
    return {
        "scores": _digest(spec.scores.without_record().model_dump(exclude={"tolerance"}, exclude_defaults=True)),
        "costs": _digest([sorted(labels), sorted(spec.actions), costs or (spec.loss and spec.loss.kind)]),
        "forbidden actions": _digest(sorted(map(_digest, forbids))),
        "limits": _digest(sorted(_digest(_limit(spec, limit)) for limit in spec.batch)),
        "ties": _digest(_order_for_ties(spec)),
        **(_promise(spec, spec.guarantee) if spec.guarantee else {}),
    }


def stale_parts(spec: Spec) -> list[str]:
    """What has changed since the spec's policy was fitted."""
    if spec.policy is None:
        return []
    now = fingerprint(spec)
    return [part for part in {**now, **spec.policy.fitted_for} if now.get(part) != spec.policy.fitted_for.get(part)]
