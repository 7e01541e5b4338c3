"""The usual heuristics for picking a node of a hierarchy from its leaves' probabilities."""

from __future__ import annotations

import numpy as np

from decispec.solver.arrays import Floats, Ints, Mask
from decispec.solver.losses.hierarchy import NodeRisks, Nodes
from decispec.spec.losses import NodeLoss
from decispec.spec.sections import Deployed, ExpectedInformation, InformationThreshold, PlainRule, Threshold


def usual_heuristics(nodes: Nodes) -> dict[str, Deployed]:
    """All eight, with the settings that they are compared at."""
    half = float(np.log(nodes.leaves) / 2)
    return {
        "argmax": PlainRule(kind="argmax"),
        "top_down": PlainRule(kind="top_down"),
        "threshold 0.5": Threshold(kind="threshold", at=0.5),
        "plurality": PlainRule(kind="plurality"),
        "expected_information 0": ExpectedInformation.model_validate({"kind": "expected_information"}),
        f"information_threshold {half:.3g}": InformationThreshold(kind="information_threshold", at=half),
        "hie": PlainRule(kind="hie"),
        "crm": PlainRule(kind="crm"),
    }


def node_picked(nodes: Nodes, rule: Deployed, q: Floats) -> Ints:
    if rule.kind == "argmax":
        return _best(q)
    if rule.kind == "crm":
        return _best(-NodeRisks(nodes, NodeLoss(kind="tree_distance"), nodes.leaves).all(q))
    mass = nodes.masses(q)
    if isinstance(rule, Threshold):
        likely = (mass >= rule.at) | (nodes.depth == 0)
        return _best(nodes.information, mass, nodes.depth, among=likely)
    if isinstance(rule, ExpectedInformation):
        return _best(mass * (nodes.information + rule.lambda_), nodes.depth)
    if isinstance(rule, InformationThreshold):
        return _best(mass, nodes.depth, among=nodes.information >= min(rule.at, nodes.information.max()))
    if rule.kind == "hie":
        return _best(q * mass[:, nodes.parent[: nodes.leaves]])
    leaf = _top_down(nodes, mass)
    return leaf if rule.kind == "top_down" else _plurality(nodes, mass, leaf)


def _best(*keys: Floats, among: Mask | bool = True) -> Ints:
    """The greatest by the first key, then by the next, then the first."""
    for key in keys:
        key = np.where(among, key, -np.inf)
        among = key == key.max(-1, keepdims=True)
    return np.argmax(among, axis=-1)


def _top_down(nodes: Nodes, mass: Floats) -> Ints:
    at = np.full(len(mass), nodes.tree.root)
    while len(inner := np.unique(at[at >= nodes.leaves])):
        for node in inner:
            rows, children = np.flatnonzero(at == node), np.array(nodes.tree.children[node])
            at[rows] = children[mass[np.ix_(rows, children)].argmax(1)]
    return at


def _plurality(nodes: Nodes, mass: Floats, leaf: Ints) -> Ints:
    """A node that beats all its rivals lies on the top-down path, and its likeliest rival branches off that path."""
    on_path = nodes.lineages(leaf).astype(bool)
    rows, rivals = np.nonzero(~on_path & on_path[:, nodes.parent])
    strongest = np.full((len(mass), nodes.depth.max() + 1), -1.0)
    np.maximum.at(strongest, (rows, nodes.depth[rivals]), mass[rows, rivals])
    return _best(nodes.depth, among=on_path & (mass > np.maximum.accumulate(strongest, 1)[:, nodes.depth]))
