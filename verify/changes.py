"""What changed in meaning between two specs."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from decispec.spec.errors import listing
from decispec.spec.model import Spec
from decispec.spec.outputs import Hierarchy
from decispec.spec.sections.policy import Policy
from decispec.spec.taxonomy import tops_of
from decispec.verify.witnesses import shown

_UNORDERED = ("of", "then", "present", "absent", "forbid", "allow", "start", "end", "per", "action")
_REORDERED = {"output.labels": "so the columns of an array mean other labels", "output.actions": "which moves ties"}


def _is_unordered(key: str, value: object) -> bool:
    return key in _UNORDERED and not isinstance(value, str)


def unordered(limits: Iterable[Mapping[str, Any]]) -> frozenset[str]:
    """Constraints or batch limits, apart from their names and their order."""
    texts = []
    for limit in limits:
        stated = {key: value for key, value in limit.items() if key != "name" and (key, value) != ("per", ())}
        tidy = {key: sorted(value) if _is_unordered(key, value) else value for key, value in stated.items()}
        texts.append(json.dumps(tidy, sort_keys=True, ensure_ascii=False).replace('"', ""))
    return frozenset(texts)


def _flat(path: str, value: object) -> Iterator[tuple[str, object]]:
    if not isinstance(value, dict):
        yield path.removeprefix("."), value
        return
    for key, item in value.items():
        joint = ": " if key.startswith(("cost of ", "price of ")) else "."
        yield from _flat(f"{path}{joint}{key}", item)


def _prices(policy: Policy) -> Iterator[tuple[str, object]]:
    for rate in policy.rates:
        yield f"price of {rate.name!r}", rate.price
        yield f"price of {rate.name!r}, its rebate", rate.rebate
    for charge in policy.charges:
        for each in charge.prices:
            group = "".join(f", {name} = {value}" for name, value in zip(charge.per, each.group, strict=True))
            yield f"price of {charge.name!r} on {shown(dict(charge.use))}{group}", each.price


def _settings(spec: Spec) -> dict[str, object]:
    """What the spec says, by key path, apart from how it was written."""
    data = spec.model_dump(exclude={"name", "expect", "ignore", "decispec"})
    data["scores"] = spec.scores.without_record().model_dump()
    output = data["output"]
    if spec.traits.has_actions:
        output["actions"] = spec.actions
    if spec.cells:
        data["loss"] = {"kind": "matrix"}
        for action, row in zip(spec.actions, spec.cells, strict=True):
            for label, cell in zip(spec.output.labels, row, strict=True):
                data["loss"][f"cost of {action!r} when {label!r}"] = cell
    data["inputs"] = frozenset(spec.inputs)
    data |= {f"inputs.{name}": each.model_dump() for name, each in spec.input_ranges.items()}
    for name, values in spec.text_inputs.items():
        data[f"inputs.{name}"] = {"kind": "text", "values": frozenset(values) if values else None}
    data["policy"] = dict(_prices(spec.policy)) if spec.policy else {}
    if spec.guarantee:
        data["guarantee"]["rates"] = unordered(data["guarantee"]["rates"])
    data["batch"] = unordered(data["batch"])
    output["constraints"] = unordered(output.get("constraints", ()))
    if "edges" in output:
        output["root"] = tops_of(output["edges"])[0]
        output["edges"] = frozenset(f"{parent} > {child}" for parent, child in output["edges"])
    return dict(_flat("", data))


def _name_changes(key: str, was: Sequence[str], now: Sequence[str]) -> Iterator[str]:
    old, new = set(was), set(now)
    if old == new:
        yield f"{key}: reordered, {_REORDERED[key]}"
    if removed := [name for name in was if name not in new]:
        yield f"{key}: removed {listing(removed)}"
    if added := [name for name in now if name not in old]:
        yield f"{key}: added {listing(added)}"


def _edge_order(old: Spec, new: Spec) -> Iterator[str]:
    """Inner nodes are numbered as the edges first name them, and children are met in the order of their edges."""
    if not isinstance(old.output, Hierarchy) or not isinstance(new.output, Hierarchy):
        return

    def moved(was: Sequence[object], now: Sequence[object]) -> bool:
        common = set(was) & set(now)
        return [each for each in was if each in common] != [each for each in now if each in common]

    def siblings(output: Hierarchy) -> list[object]:
        return [tuple(edge) for edge in sorted(output.edges, key=lambda edge: edge[0])]

    leaves = len(old.output.labels), len(new.output.labels)
    if moved(old.columns[leaves[0] :], new.columns[leaves[1] :]):
        yield "output.edges: reordered, so the columns of an array mean other nodes"
    elif moved(old.actions[leaves[0] :], new.actions[leaves[1] :]):
        yield "output.edges: reordered, which renumbers the inner nodes and moves ties"
    elif new.deployed and new.deployed.follows_edges and moved(siblings(old.output), siblings(new.output)):
        yield "output.edges: reordered, which moves the deployed rule's ties"


def _worded(value: object) -> str:
    if value is None:
        return "nothing"
    return shown(list(value) if isinstance(value, tuple | frozenset) else value)


def changes(old: Spec, new: Spec) -> list[str]:
    before, after = _settings(old), _settings(new)
    found: list[str] = []
    for key in before | after:
        was, now = before.get(key), after.get(key)
        if was == now:
            continue
        if isinstance(was, frozenset) and isinstance(now, frozenset):
            found += [f"{key}: removed {item}" for item in sorted(was - now)]
            found += [f"{key}: added {item}" for item in sorted(now - was)]
        elif key in _REORDERED and isinstance(was, tuple) and isinstance(now, tuple) and was and now:
            found += _name_changes(key, was, now)
        else:
            found.append(f"{key}: {_worded(was)} -> {_worded(now)}")
    return [*found, *_edge_order(old, new)]
