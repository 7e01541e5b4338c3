"""Turning scores into the optimal feasible decisions."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from decispec.io.frames import as_data
from decispec.result import Result
from decispec.solver.answer import Control, cores
from decispec.solver.arrays import Floats
from decispec.solver.head import Program
from decispec.solver.problem import decode, screened
from decispec.solver.scores.belief import believe
from decispec.solver.scores.blocks import Batch
from decispec.solver.warmup import warm_up
from decispec.spec.errors import DecispecError, RowError
from decispec.spec.loading.reading import SpecLike
from decispec.spec.model import Spec
from decispec.verify.run import sound_spec
from decispec.verify.sample import Data

OnError = Literal["raise", "mark"]
_FLOAT64 = np.dtype(np.float64)


class Decoder:
    """A validated spec, ready to decide. It pickles, and threads may share it.

    `engine="cpsat"` sends every row to OR-Tools. `jobs` is the number of threads for the rows that go there; the
    default is all cores. Raises SpecError if the spec has an error.
    """

    def __init__(self, spec: SpecLike, engine: Literal["auto", "cpsat"] = "auto", *, jobs: int | None = None) -> None:
        if engine not in ("auto", "cpsat"):
            raise ValueError(f"engine must be 'auto' or 'cpsat', not {engine!r}")
        if jobs is not None and jobs < 1:
            raise ValueError(f"jobs must be at least 1, not {jobs}")
        self.__setstate__((sound_spec(spec), engine, jobs))

    def __getstate__(self) -> tuple[Spec, str, int | None]:
        return self.spec, self.engine, self._jobs

    def __setstate__(self, state: tuple[Spec, Any, int | None]) -> None:
        self.spec, self.engine, self._jobs = state
        self._program = Program(self.spec, self.engine)
        is_raw = self.engine == "auto" and self.spec.form == "choice" and self._program.bayes.reads_raw_scores
        self._raw_shape = (len(self.spec.columns),) if is_raw else None

    def __repr__(self) -> str:
        loss = self.spec.loss.kind if self.spec.loss else "no loss"
        return f"Decoder({self.spec.scores.kind} -> {self.spec.form}, {loss}, engine={self.engine!r})"

    @property
    def names(self) -> list[str]:
        """What `Result.indices` index."""
        return list(self.spec.output.names)

    def decode(
        self,
        scores: Any,
        lengths: Any = None,
        inputs: Any = None,
        on_error: OnError = "raise",
        time_limit: float | None = None,
    ) -> Result:
        """The optimal feasible output of each row.

        A bad row raises ScoreError and one with no feasible output InfeasibleError, unless `on_error="mark"`.
        `time_limit` is the seconds of CP-SAT that one row may use, or a whole batch that has limits.
        """
        # Plain probabilities for a small choice are screened and decided in one pass, with no set-up.
        if (
            type(scores) is np.ndarray
            and scores.shape[1:] == self._raw_shape
            and scores.dtype is _FLOAT64
            and lengths is time_limit is None
            and on_error in ("raise", "mark")
            and scores.flags.c_contiguous
            and (decided := self._program.bayes.decide_raw(scores))
        ):
            return Result(self._program, decided)
        return self._rank(scores, 1, lengths, inputs, on_error, time_limit)[0]

    def top(
        self,
        scores: Any,
        k: int,
        lengths: Any = None,
        inputs: Any = None,
        on_error: OnError = "raise",
        time_limit: float | None = None,
    ) -> list[Result]:
        """The k best outputs of each row, best first. A row that runs out is "infeasible" from there on."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise ValueError(f"k must be a whole number of at least 1, not {k!r}")
        return self._rank(scores, int(k), lengths, inputs, on_error, time_limit)

    def risks(self, scores: Any, inputs: Any = None) -> Floats:
        """(rows, actions): the expected loss of every action, leaf or node."""
        program = self._program
        if not (self.spec.is_single and program.has_loss):
            raise DecispecError("only a single decision under a loss has an expected loss for each action")
        data = as_data(self.spec, scores, None, inputs)
        batch = Batch(self.spec, data.scores, None, data.inputs)
        risks = np.empty((batch.size, len(self.spec.actions)))
        for block, _ in screened(program, batch, None):
            risks[block.rows] = program.bayes.risks(believe(self.spec, block.values), block.inputs)
        return risks

    def warm_up(self) -> Decoder:
        """Compile, or load from the cache, the kernels that this spec can use, so that no request waits for that."""
        warm_up(self._program)
        return self

    def _rank(
        self, scores: Any, k: int, lengths: Any, inputs: Any, on_error: OnError, time_limit: float | None
    ) -> list[Result]:
        if on_error not in ("raise", "mark"):
            raise ValueError(f"on_error must be 'raise' or 'mark', not {on_error!r}")
        if time_limit is not None and not time_limit >= 0:
            raise ValueError(f"time_limit must be a number of seconds, not {time_limit!r}")
        data = as_data(self.spec, scores, lengths, inputs)
        results = decide(self, data, Control(time_limit, self._jobs or cores()), k, on_error == "mark")
        if hasattr(scores, "iloc") and len(scores) == len(results[0]):
            for result in results:
                result._index = scores.index
        return results


def program_of(decoder: Decoder) -> Program:
    return decoder._program


def decide(decoder: Decoder, data: Data, control: Control, k: int = 1, mark: bool = False) -> list[Result]:
    """What every way in comes down to: arrays, frames, files and partitions."""
    program = decoder._program
    if k > 1 and program.spec.batch:
        raise DecispecError("under batch limits a row has no second-best action of its own; remove `batch` to rank")
    try:
        batch = Batch(program.spec, data.scores, data.lengths, data.inputs)
        decoded = decode(program, batch, control, k, mark)
    except RowError as error:
        raise data.placed(error) from None
    decoded.causes.update(data.unread)
    return [Result(program, decoded, rank, data.ids) for rank in range(k)]
