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
    }


def stale_parts(spec: Spec) -> list[str]:
    """What has changed since the spec's policy was fitted."""
    if spec.policy is None:
        return []
    now = fingerprint(spec)
    return [part for part in {**now, **spec.policy.fitted_for} if now.get(part) != spec.policy.fitted_for.get(part)]
