"""From a spec and its checkpoints' rows to a selection."""

from __future__ import annotations

import math
from collections.abc import Iterable

from decispec.selecting.checkpoints import Checkpoint, assess
from decispec.selecting.selection import Selection
from decispec.solver.head import Head
from decispec.solver.rows import Rows
from decispec.spec.errors import DecispecError, Fault, ScoreError, SpecError
from decispec.spec.heads import one_output
from decispec.spec.loading.reading import SpecLike, load
from decispec.verify.run import sound_spec
from decispec.verify.scoring.declared import metric_of, scoring_faults
from decispec.verify.scoring.penalised import Metric
from decispec.verify.symbolic.catalogue import RuleError

_NO_SCORING = Fault(
    ("scoring",), "there is no `scoring` to select by", "add `scoring: {rule: brier, penalty: published}`"
)


class Selector:
    """Raises SpecError unless the spec has a sound `scoring`."""

    def __init__(self, spec: SpecLike) -> None:
        given = one_output(load(spec), "`select`")
        faults = list(scoring_faults(given))
        if given.scoring is None or faults:
            raise SpecError([given.finding("invalid-spec", "error", fault) for fault in faults or [_NO_SCORING]])
        self.spec = sound_spec(given, needs_policy=False).replace(batch=())
        self._head, self._metric = Head(self.spec.scores_alone(), "plain"), metric_of(given, given.scoring)

    def among(self, named: Iterable[tuple[str, Rows]], patience: int | None) -> Selection:
        """Nothing is read after the checkpoint at which the patience runs out."""
        checkpoints: list[Checkpoint] = []
        sizes, best, has_stopped = set(), 0, False
        for place, (name, rows) in enumerate(named):
            checkpoint, size = assess(self._head, self._metric, name, rows)
            checkpoints.append(checkpoint)
            sizes.add(size)
            if len(sizes) > 1:
                raise ScoreError("it has another number of rows than the checkpoints before it", place=name)
            best = place if checkpoint.score < checkpoints[best].score else best
            if has_stopped := place - best == patience:
                break
        if not checkpoints:
            raise DecispecError("there are no checkpoints to select among")
        marks = _marks(self._metric, len(self.spec.output.labels))
        return Selection(best, tuple(checkpoints), has_stopped, marks, self._metric.costs is not None)


def _marks(metric: Metric, classes: int) -> dict[str, float]:
    """The effective penalties that have a name, as far as they are known and finite."""
    if metric.costs is None:
        spread = metric.uniform_score(classes, classes)
        derived = [spread - metric.uniform_score(support, classes) for support in (2, 1)]
    else:
        from decispec.verify.scoring.under_costs import bounds_under  # sympy is slow to load

        try:
            found = bounds_under(metric.definition, metric.costs)
            derived = [float(found.cost_aware_penalty), float(found.published_penalty)]
        except RuleError:
            derived = [math.inf, math.inf]
    own = metric.penalty_at(classes) / metric.scale
    marks = {"none": 0.0, "infimal": derived[0], "published": derived[1], "the spec's": own}
    return {name: penalty for name, penalty in marks.items() if penalty < math.inf}
