"""Turning scores into the optimal feasible decisions."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from decispec.io.frames import as_rows
from decispec.io.heads import any_rows
from decispec.joint_result import JointResult
from decispec.ranks import Ranks
from decispec.result import NoSuchAttributeError, Result
from decispec.solver.answer import Control, cores
from decispec.solver.arrays import Floats
from decispec.solver.head import Head
from decispec.solver.joint.problem import JointProblem
from decispec.solver.problem import Problem
from decispec.solver.rows import Rows, Tokens
from decispec.solver.warmup import warm_up
from decispec.spec.errors import DecispecError, listing
from decispec.spec.heads import JointSpec, SeveralHeadsError
from decispec.spec.loading.reading import SpecLike
from decispec.spec.model import Spec
from decispec.verify.run import sound_spec

Engine = Literal["auto", "cpsat"]
OnError = Literal["raise", "mark"]
ONE_ROW = (
    "this batch is one row, so its limits count no other call: a `max` is never reached, and a share rounds to all or "
    "nothing. To serve rows one at a time, turn the limits into prices with `fit`"
)
_LONGEST_LIST = 1 << 20


class Decoder:
    """A validated spec, ready to decide. It pickles, and threads may share it.

    `engine="cpsat"` sends every row to OR-Tools. `jobs` is the number of threads for those rows and for large
    batches; the default is all cores. Raises SpecError if the spec has an error.
    """

    def __init__(self, spec: SpecLike, engine: Engine = "auto", *, jobs: int | None = None) -> None:
        if engine not in ("auto", "cpsat"):
            raise ValueError(f"engine must be 'auto' or 'cpsat', not {engine!r}")
        if jobs is not None and jobs < 1:
            raise ValueError(f"jobs must be at least 1, not {jobs}")
        self.__setstate__((sound_spec(spec), engine, jobs))

    def __getstate__(self) -> tuple[Spec, Engine, int | None]:
        return self.spec, self.engine, self._jobs

    def __setstate__(self, state: tuple[Spec, Engine, int | None]) -> None:
        self.spec, self.engine, self._jobs = state
        self._joint = JointProblem(self.spec, self.engine) if isinstance(self.spec, JointSpec) else None
        self._single = None if self._joint else Problem(self.spec, self.engine)
        self._threads = self._jobs or cores()  # asked once, as it takes as long as deciding a row

    @property
    def _problem(self) -> Problem:
        if self._single is None:
            raise NoSuchAttributeError(f"each head has its own: ask `alone[NAME]`, for {listing(self.alone)}")
        return self._single

    @cached_property
    def alone(self) -> dict[str, Decoder]:
        """For a spec with `heads`: a decoder for each, which knows nothing of the others."""
        if not self._joint:
            raise NoSuchAttributeError("only a spec with `heads` has a decoder for each")
        return {name: Decoder(own, self.engine, jobs=self._jobs) for name, own in self._joint.spec.alone.items()}

    def __repr__(self) -> str:
        if self._joint:
            return f"Decoder(heads {listing(self._joint.spec.heads)}, engine={self.engine!r})"
        loss = self.spec.loss.kind if self.spec.loss else "no loss"
        return f"Decoder({self.spec.scores.kind} -> {self.spec.form}, {loss}, engine={self.engine!r})"

    @property
    def names(self) -> list[str]:
        """What `Result.indices` index."""
        return list(self._problem.spec.output.names)

    def decode(
        self,
        scores: Any,
        lengths: Any = None,
        inputs: Any = None,
        on_error: OnError = "raise",
        time_limit: float | None = None,
        *,
        allowed: Any = None,
        mask: Any = None,
        word_ids: Any = None,
        offsets: Any = None,
        ignore_index: int | None = None,
    ) -> Result:
        """The optimal feasible output of each row.

        A bad row raises ScoreError and one with no feasible output InfeasibleError, unless `on_error="mark"`.
        `time_limit` is the seconds that one row may use, or a whole batch that has limits.
        `allowed` is a mask in the shape of utilities: false forbids that action or part.
        For a tokenised batch, `mask` or `word_ids` says which positions count, and `offsets` their characters.
        With `heads`, the scores and all that goes with them are mappings by head.
        """
        # The scores of a small choice are screened and decided in one pass, with no set-up.
        if (
            type(scores) is np.ndarray
            and lengths is time_limit is allowed is mask is word_ids is offsets is ignore_index is None
            and on_error in ("raise", "mark")
            and (problem := self._single)
            and (fast_path := problem.fast_path)
            and (decided := fast_path(scores, inputs, self._threads))
        ):
            return Result(problem.head, decided, scores)
        tokens = Tokens(mask, word_ids, offsets, ignore_index)
        return self._rank(scores, 1, lengths, inputs, on_error, time_limit, allowed, tokens)[0]

    def top(
        self,
        scores: Any,
        k: int,
        lengths: Any = None,
        inputs: Any = None,
        on_error: OnError = "raise",
        time_limit: float | None = None,
        *,
        allowed: Any = None,
        mask: Any = None,
        word_ids: Any = None,
        offsets: Any = None,
        ignore_index: int | None = None,
    ) -> Sequence[Result]:
        """The k best outputs of each row, best first. A row that runs out is "infeasible" from there on.

        It is a list, unless k is over a million or so.
        """
        if not isinstance(k, int | np.integer) or k < 1:
            raise ValueError(f"k must be a whole number of at least 1, not {k!r}")
        tokens = Tokens(mask, word_ids, offsets, ignore_index)
        ranks = self._rank(scores, int(k), lengths, inputs, on_error, time_limit, allowed, tokens)
        return list(ranks) if k <= _LONGEST_LIST else ranks

    def risks(self, scores: Any, inputs: Any = None) -> Floats:
        """(rows, actions): the expected loss of every action, leaf or node. It is infinite where forbidden."""
        head = self._problem.head
        if not (self.spec.is_single and head.has_probabilities):
            raise DecispecError("only a single decision under a loss has an expected loss for each action")
        rows = as_rows(self.spec, scores, None, inputs)
        with rows.placing_errors():
            blocks = head.blocks(rows)
            risks = np.empty((blocks.size, len(self.spec.actions)))
            for block in head.screen.passed(blocks):
                risks[block.rows] = head.risks(block)
        return risks

    def probabilities(
        self, scores: Any, lengths: Any = None, inputs: Any = None, *, mask: Any = None, word_ids: Any = None
    ) -> Floats | list[Floats]:
        """What decisions rest on, after the calibration and the prior: (rows, labels), with every label's column.

        For sequences, trees and matchings it is a list, with each row's parts laid out as its scores without padding.
        """
        head = self._problem.head
        if not head.has_probabilities:
            raise DecispecError(f"{self.spec.scores.kind} give no probabilities")
        rows = as_rows(self.spec, scores, lengths, inputs, need_inputs=False, tokens=Tokens(mask, word_ids))
        blocks = self._bare_head.blocks(replace(rows, inputs=None))
        with rows.placing_errors():
            found = [(block.rows, head.probabilities(block)) for block in self._bare_head.screen.passed(blocks)]
        if self.spec.scores.over or (self.spec.traits.has_classes and not self.spec.traits.has_lengths):
            labels = self.spec.classes if self.spec.scores.over else self.spec.output.labels
            return np.concatenate([np.empty((0, len(labels))), *(values for _, values in found)])
        by_row = {row: each for places, values in found for row, each in zip(places.tolist(), values, strict=True)}
        return [head.layout.as_given(by_row[row]) for row in range(blocks.size)]

    @cached_property
    def _bare_head(self) -> Head:
        """For the scores alone."""
        return Head(self.spec.scores_alone())

    def warm_up(self) -> Decoder:
        """Compile, or load from the cache, the kernels that this spec can use, so that no request waits for that."""
        if self._joint:
            self._joint.warm_up()
        else:
            warm_up(self._problem)
        return self

    def _rank(
        self,
        scores: Any,
        k: int,
        lengths: Any,
        inputs: Any,
        on_error: OnError,
        time_limit: float | None,
        allowed: Any,
        tokens: Tokens,
    ) -> Ranks:
        if on_error not in ("raise", "mark"):
            raise ValueError(f"on_error must be 'raise' or 'mark', not {on_error!r}")
        if time_limit is not None and not time_limit >= 0:
            raise ValueError(f"time_limit must be a number of seconds, not {time_limit!r}")
        rows = any_rows(self.spec, scores, lengths, inputs, tokens=tokens, allowed=allowed)
        results = decide(self, rows, Control(time_limit, self._threads, spreads_blocks=True), k, on_error == "mark")
        if self.spec.decides_together and len(results[0]) == 1:
            warnings.warn(ONE_ROW, stacklevel=3)
        given = scores.values() if self._joint and isinstance(scores, Mapping) else [scores]
        if frames := [each for each in given if hasattr(each, "iloc") and len(each) == len(results[0])]:
            for result in results.distinct:
                result._index = frames[0].index
        return results


def problem_of(decoder: Decoder, what: str = "this") -> Problem:
    """For `what` works on one output."""
    if decoder._joint:
        raise SeveralHeadsError(what)
    return decoder._problem


def any_problem_of(decoder: Decoder) -> Problem | JointProblem:
    return decoder._joint or decoder._problem


def decide(decoder: Decoder, rows: Rows, control: Control, k: int = 1, mark: bool = False) -> Ranks:
    """What every way in comes down to: arrays, frames, files and partitions."""
    if joint := decoder._joint:
        screened = joint.screen(rows, mark)
        found = joint.decode(screened, control, k, mark)
        return Ranks([JointResult(joint, found, screened, rank, rows.ids) for rank in range(len(found.whole.ranks))], k)
    problem = decoder._problem
    if k > 1 and problem.spec.decides_together:
        raise DecispecError("under batch limits a row has no second-best action of its own; remove `batch` to rank")
    with rows.placing_errors():
        blocks = problem.head.blocks(rows, mark)
        decoded = problem.decode(blocks, control, k, mark)
    decoded.causes.update({**blocks.misfits, **rows.unread})
    return Ranks([Result(problem.head, decoded, blocks, rank, rows.ids) for rank in range(len(decoded.ranks))], k)
