"""The Bayes decision where a decision is one action, leaf or node."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from decispec.solver.answer import TIE, Answer, Method, Status
from decispec.solver.arrays import Floats, Ints
from decispec.solver.losses.hierarchy import NodeRisks, Nodes
from decispec.solver.losses.pruning import Pruning, pruning_of
from decispec.solver.scores.belief import Belief
from decispec.solver.scores.screening import ABOVE, BELOW
from decispec.spec.arithmetic import evaluate
from decispec.spec.fit import Supply, supply
from decispec.spec.losses import Matrix
from decispec.spec.model import Spec

_SMALL_MATRIX = 1024  # cells; above it BLAS wins


class Bayes:
    def __init__(self, spec: Spec, nodes: Nodes | None) -> None:
        self.spec, self.nodes = spec, nodes
        self.last = spec.ties == "last"
        self.tie = 0.0 if supply(spec) in (Supply.VALUES, Supply.ORDER) else TIE
        self.matrix: Floats | None = None  # (actions, labels), with 0 in the cells that are formulas
        self.formulas: dict[tuple[int, int], str] = {}
        if isinstance(spec.loss, Matrix):
            cells = spec.cells
            if spec.inputs:
                self.formulas = {
                    (a, y): c for a, row in enumerate(cells) for y, c in enumerate(row) if isinstance(c, str)
                }
                cells = [[0.0 if isinstance(cell, str) else cell for cell in row] for row in cells]
            self.matrix = np.array(cells, float)
        self._is_small = self.matrix is not None and self.matrix.size <= _SMALL_MATRIX and not self.formulas
        scores = spec.scores
        as_given = scores.kind == "probabilities" and not (scores.positive or scores.prior or scores.calibration)
        self.reads_raw_scores = self._is_small and as_given and not spec.inputs and not spec.batch
        self._slack = scores.tolerance + BELOW

    @cached_property
    def _node_risks(self) -> NodeRisks | None:
        if self.nodes is None or self.spec.loss is None or self.matrix is not None:
            return None
        return NodeRisks(self.nodes, self.spec.loss, len(self.spec.actions))

    @cached_property
    def pruning(self) -> Pruning | None:
        if self.nodes is None or self.matrix is None or self.spec.form != "node" or self._is_small:
            return None
        return pruning_of(self.nodes, self.matrix)

    def risks(self, belief: Belief, inputs: Mapping[str, Floats]) -> Floats:
        """(rows, actions): what is minimised. For choices this needs numpy only."""
        if belief.supply in (Supply.VALUES, Supply.ORDER):
            risks = belief.values.copy() if self.spec.scores.kind == "costs" else -belief.values
            return risks if belief.supply is Supply.VALUES else risks[:, self._label_of_action]
        q = belief.probabilities()
        if self._node_risks is not None:
            return self._node_risks.all(q)
        if self.matrix is None:
            return 1 - q[:, self._label_of_action]
        # BLAS rounds a row differently from one batch to the next, so it is kept for where it is needed.
        risks = np.einsum("ry,ay->ra", q, self.matrix) if self.matrix.size <= _SMALL_MATRIX else q @ self.matrix.T
        for (action, label), formula in self.formulas.items():
            risks[:, action] += evaluate(formula, inputs) * q[:, label]
        return risks

    @cached_property
    def _label_of_action(self) -> Ints | slice:
        """Under zero-one loss the actions are labels, though maybe not all, or in another order."""
        labels, actions = self.spec.output.labels, self.spec.actions
        position = {label: i for i, label in enumerate(labels)}
        return slice(None) if actions == labels else np.array([position[action] for action in actions])

    def pick(self, risks: Floats) -> Answer:
        """The least risk of each row, under the rule for ties."""
        least = risks.min(1, keepdims=True)
        with np.errstate(invalid="ignore", over="ignore"):
            tied = (risks == least) | (risks <= least + self.tie * np.abs(least))
        picks = risks.shape[1] - 1 - tied[:, ::-1].argmax(1) if self.last else tied.argmax(1)
        answer = Answer.optimal(picks[:, None].astype(np.int32), risks[np.arange(len(risks)), picks], Method.BAYES)
        answer.status[answer.total == np.inf] = Status.INFEASIBLE
        return answer

    def ranked(self, risks: Floats, k: int) -> list[Answer]:
        ranks = []
        for _ in range(k):
            ranks.append(self.pick(risks))
            risks[np.arange(len(risks)), ranks[-1].picks[:, 0]] = np.inf
        return ranks

    def decide_raw(self, scores: Floats) -> tuple[Ints, Floats] | None:
        """Screen and decide probabilities in one pass. None if any row needs a closer look."""
        picks, risks, clean = self._small_kernel(scores, self.matrix, self.last, 1 + ABOVE, self._slack)
        return (picks, risks) if clean else None

    @cached_property
    def _small_kernel(self) -> Callable[..., tuple[Ints, Floats, bool]]:
        from decispec.solver.kernels.choice import decide_small

        return decide_small

    def decide(self, belief: Belief, inputs: Mapping[str, Floats]) -> Answer:
        """The same as `pick(risks(...))`, through a kernel where there is one."""
        method = Method.BAYES
        if self._node_risks is not None and self._node_risks.ratio is not None and self.nodes is not None:
            from decispec.solver.kernels.hierarchy import best_nodes

            ratio, candidates = self._node_risks.ratio, len(self.spec.actions)
            picks, risks = best_nodes(belief.weights(), self.nodes.layout, ratio, candidates, self.last)
            method = Method.HIERARCHY
        elif self.matrix is None or self.formulas:
            return self.pick(self.risks(belief, inputs))
        elif self._is_small:
            picks, risks, _ = self._small_kernel(belief.weights(), self.matrix, self.last, np.inf, np.inf)
        elif self.pruning is not None and self.nodes is not None:
            from decispec.solver.kernels.choice import decide_pruned

            q = belief.probabilities()
            picks, risks = decide_pruned(q, self.nodes.masses(q), self.matrix, self.pruning, self.last)
            method = Method.HIERARCHY
        else:
            from decispec.solver.kernels.choice import decide_large

            weights = belief.weights()
            picks, risks = decide_large(weights, weights @ self.matrix.T, self.matrix, self._largest_cells, self.last)
        return Answer.optimal(picks[:, None], risks, method)

    @cached_property
    def _largest_cells(self) -> tuple[float, bool]:
        assert self.matrix is not None
        return float(np.abs(self.matrix).max()), bool(self.matrix.min() < 0)
