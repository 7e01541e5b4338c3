"""The plain definitions of "feasible" and "loss", on one decision in the form of `Result.outputs`.

They are slow and simple on purpose: the solvers are tested against them.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import combinations, pairwise
from typing import Any

from decispec.spec import losses, outputs
from decispec.spec.arithmetic import evaluate
from decispec.spec.constraints import Occurrences, title
from decispec.spec.fields import for_each
from decispec.spec.model import Spec
from decispec.spec.outputs.schemes import may_follow
from decispec.spec.taxonomy import Taxonomy


def violations(spec: Spec, decision: Any, width: int = 0) -> list[str]:
    """The names of whatever the decision breaks. `width` is a matching's number of columns."""
    output = spec.output
    heads: Any = []
    if spec.is_single:
        return [] if decision in spec.actions else [f"predict: {spec.form}"]
    labels, broken = decision, []
    if isinstance(output, outputs.Sequence) and output.scheme:
        if not all(may_follow(output.scheme, *step) for step in pairwise(["O", *decision, "O"])):
            broken = [f"scheme: {output.scheme}"]
    elif isinstance(output, outputs.Tree):
        heads, labels = zip(*decision, strict=True) if output.labels else (decision, [""] * len(decision))
        broken = _tree_violations(output, heads)
    elif isinstance(output, outputs.Matching):
        rows = output.rows or range(len(decision))
        labels = [f"{row}->{column}" for row, column in zip(rows, decision, strict=True) if column is not None]
        broken = _matching_violations(output, decision, len(output.names) or width)
    elif isinstance(output, outputs.Hierarchy):
        tree = output.taxonomy
        nodes = {tree.index[name] for name in decision}
        if tree.root not in nodes or any(tree.parent[node] not in nodes for node in nodes - {tree.root}):
            broken = ["closed under ancestors"]
    seen = Occurrences(spec.countable, labels, heads)
    return broken + [title(rule, i) for i, rule in enumerate(output.constraints) if not rule.holds(seen)]


def _tree_violations(output: outputs.Tree, heads: list[int]) -> list[str]:
    above = [0, *heads]
    for _ in range(len(heads).bit_length()):
        above = [above[head] for head in above]
    arcs = [sorted((head, word)) for word, head in enumerate(heads, 1)]
    checks = {
        "no cycles": any(above),
        "roots: one": output.roots == "one" and heads.count(0) != 1,
        "projective": output.projective and any(a < c < b < d for (a, b), (c, d) in combinations(sorted(arcs), 2)),
    }
    return [name for name, is_broken in checks.items() if is_broken]


def _matching_violations(output: outputs.Matching, decision: list[Any], width: int) -> list[str]:
    used = [column for column in decision if column is not None]
    checks = {
        "one row for each column": len(set(used)) < len(used),
        f"cover: {output.cover}": (output.cover in ("rows", "both") and len(used) < len(decision))
        or (output.cover in ("columns", "both") and len(set(used)) < width),
    }
    return [name for name, is_broken in checks.items() if is_broken]


def loss_of(spec: Spec, decision: Any, truth: Any, inputs: Mapping[str, float] | None = None, width: int = 0) -> float:
    """What the decision costs when `truth` is true. For a hierarchy the truth is a leaf."""
    loss, output = spec.loss, spec.output
    if isinstance(loss, losses.Matrix):
        pairs = [(decision, truth)] if spec.is_single else zip(decision, truth, strict=True)
        cells = (spec.cells[spec.actions.index(a)][output.labels.index(y)] for a, y in pairs)
        return float(sum(evaluate(cell, inputs or {}) for cell in cells))
    if isinstance(output, outputs.Hierarchy):
        return _hierarchy_loss(spec, output.taxonomy, decision, truth)
    if isinstance(output, outputs.Subset):
        return _set_loss(spec, set(decision), set(truth))
    if isinstance(loss, losses.ZeroOne):
        return float(decision != truth)
    wrong = [(ours, true) for ours, true in zip(decision, truth, strict=True) if ours != true]
    if isinstance(output, outputs.Matching):
        used = {column for column in decision if column is not None}
        left_out = decision.count(None) + (len(output.names) or width) - len(used)
        return float(sum(column is not None for pair in wrong for column in pair) + output.unmatched * left_out)
    return float(len(wrong))


def _f(chosen: set[Any], true: set[Any], beta: float) -> float:
    return (1 + beta**2) * len(chosen & true) / (len(chosen) + beta**2 * len(true))


def _set_loss(spec: Spec, chosen: set[str], true: set[str]) -> float:
    loss, labels = spec.loss, spec.output.labels
    if isinstance(loss, losses.FBeta):
        return 1 - (_f(chosen, true, loss.beta) if chosen or true else loss.empty)
    if isinstance(loss, losses.Hamming):
        costs = zip(labels, for_each(loss.false_positive, labels), for_each(loss.false_negative, labels), strict=True)
        return sum(fp if y in chosen else fn for y, fp, fn in costs if (y in chosen) != (y in true))
    return float(chosen != true)


def _hierarchy_loss(spec: Spec, tree: Taxonomy, decision: Any, truth: str) -> float:
    loss, leaf = spec.loss, tree.index[truth]
    assert loss is not None
    true = set(tree.lineage(leaf))
    path = tree.lineage(tree.index[decision]) if spec.is_single else [tree.index[name] for name in decision]
    chosen = set(path)
    if isinstance(loss, losses.HFBeta):
        ignored = {tree.root} if loss.root == "ignored" else set()
        return 1 - _f(chosen - ignored, true - ignored, loss.beta)
    if loss.kind == "zero_one":
        return float(chosen != true)
    if loss.kind in ("hamming", "tree_distance"):
        return float(len(chosen ^ true))
    common = next(node for node in path if node in true)
    if loss.kind == "lca_height":
        return float(tree.height[common])
    node, shared, end = (
        tree.depth[n] if loss.kind == "wu_palmer" else math.log(tree.leaves / tree.leaves_under[n])
        for n in (path[0], common, leaf)
    )
    return 1 - 2 * shared / (node + end) if node + end else 0.0
