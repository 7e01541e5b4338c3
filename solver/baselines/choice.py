"""The rules that people deploy in place of the optimal one. They see the model's scores, before any prior."""

from __future__ import annotations

import numpy as np

from decispec.solver.arrays import Floats, Ints
from decispec.solver.baselines import hierarchy as heuristics
from decispec.solver.head import Program
from decispec.solver.scores.belief import calibrated
from decispec.solver.scores.blocks import Block
from decispec.spec.fields import in_order
from decispec.spec.fit import Supply
from decispec.spec.model import Spec
from decispec.spec.outputs import Matching
from decispec.spec.sections import Deployed, NearestCode, Threshold


def applies(program: Program, rule: Deployed) -> bool:
    """Most rules read probabilities, which an order or a utility does not give."""
    return program.has_loss or rule.kind in ("argmax", "componentwise")


def follow(program: Program, rule: Deployed, block: Block) -> Ints:
    """What the rule decides, as picks. They need not be feasible."""
    spec, belief = program.spec, calibrated(program.spec, block.values)
    if belief.supply in (Supply.VALUES, Supply.ORDER, Supply.CHAIN):
        merits, neutral = -belief.values if spec.scores.kind == "costs" else belief.values, 0.0
    else:
        merits, neutral = belief.probabilities(), rule.at if isinstance(rule, Threshold) else 0.5
    is_valued = belief.supply is Supply.VALUES
    if spec.form == "choice":
        picks = merits.argmax(1) if is_valued else actions_of(spec, rule)[label_picked(spec, rule, merits)]
        return picks[:, None]
    if program.nodes is not None:
        nodes = heuristics.node_picked(program.nodes, rule, merits)
        return nodes[:, None] if spec.is_single else program.nodes.lineages(nodes)
    if spec.form == "subset":
        return (merits > 0 if is_valued else merits >= neutral).astype(np.int32)
    if isinstance(spec.output, Matching):
        # Each left item takes its best column, or none where that is allowed and looks better.
        alone = -2 * spec.output.unmatched if is_valued else neutral
        alone = -np.inf if spec.output.cover in ("rows", "both") else alone
        merits = np.concatenate([merits, np.full((*merits.shape[:2], 1), alone)], 2)
    return merits.argmax(2).astype(np.int32)


def actions_of(spec: Spec, rule: Deployed) -> Ints:
    """The action that the rule takes for each label."""
    index = {action: i for i, action in enumerate(spec.actions)}
    return np.array([index[rule.actions.get(label, label)] for label in spec.output.labels])


def threshold_label(spec: Spec, rule: Threshold) -> int:
    return spec.output.labels.index(rule.label or spec.scores.positive or "")


def label_picked(spec: Spec, rule: Deployed, p: Floats) -> Ints:
    """Ties go to the first label. Below a threshold, the likeliest of the other labels is picked."""
    if isinstance(rule, NearestCode):
        codes = np.array(in_order(rule.codes, spec.output.labels))
        return np.abs((p * codes).sum(1, keepdims=True) - codes).argmin(1)
    if isinstance(rule, Threshold):
        label = threshold_label(spec, rule)
        others = np.where(np.arange(p.shape[1]) == label, -1, p).argmax(1)
        return np.where(p[:, label] >= rule.at, label, others)
    return p.argmax(1)
