"""The way of rows through an evaluation: of one model against other rules, or of several models."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, Protocol, TypeVar

import numpy as np

from decispec.evaluation.cases import Cases, Options
from decispec.evaluation.decisions import Decisions, only
from decispec.evaluation.lineup import DEPLOYED, OPTIMAL, TUNED, Lineup, baselines_of, constant_count
from decispec.evaluation.measuring import Evaluator, Measurement
from decispec.evaluation.totals import Ledger
from decispec.evaluation.tuning import Tuner
from decispec.solver.answer import Control
from decispec.solver.problem import Problem
from decispec.solver.rows import Rows
from decispec.solver.scores.names import value_of
from decispec.spec.errors import RowError, ScoreError

T = TypeVar("T")


class Reader(Protocol):
    """Goes through all the rows, as often as it is called. Under batch limits they are one chunk."""

    def __call__(self, work: Callable[[Rows, int], T]) -> Generator[T, None, None]:
        """What `work` makes of each chunk and the place of its first row, in order."""


def against_rules(problem: Problem, read: Reader, options: Options, control: Control) -> tuple[Evaluator, Ledger]:
    head = problem.head

    def over_cases(work: Callable[[Cases], T], add: Callable[[T], None]) -> None:
        def placing_errors(rows: Rows, first: int) -> T:
            with rows.placing_errors():
                return work(Cases(head, rows, options, first))

        with closing(read(placing_errors)) as parts:
            for part in parts:
                add(part)

    if tuner := Tuner.of(problem):
        over_cases(tuner.savings, tuner.add)
    tuned, baselines = tuner.tuned() if tuner else None, baselines_of(head)
    lineup = Lineup(head, [OPTIMAL, *baselines, *[TUNED] * bool(tuned)], constant_count(head))
    evaluator, ledger = Evaluator(problem, lineup), Ledger(lineup.columns, options.by is not None)

    def measure(cases: Cases) -> Measurement:
        rivals = {name: baseline.decider(cases.rows, cases.size) for name, baseline in baselines.items()}
        rivals |= {TUNED: tuned(cases)} if tuned else {}
        # The deployed rule is taken as it is, also where it does what is forbidden.
        deciders = [decide if name == DEPLOYED else lineup.permitting(decide) for name, decide in rivals.items()]
        own = Decisions(problem, cases.blocks, cases.is_labelled, control)
        return evaluator.measure(cases, own, [own, *deciders], own.status)

    over_cases(measure, ledger.add)
    return evaluator, ledger


def between_models(
    problem: Problem, models: Mapping[str, Rows], options: Options, control: Control
) -> tuple[Evaluator, Ledger]:
    """The models score the same rows. All that goes with the scores is the first one's, and the truth anyone's.

    A model with a tokeniser of its own has its own positions, and its truth is laid out by them.
    """
    head, (first, *_) = problem.head, models.values()
    lineup = Lineup(head, list(models), are_models=True)
    evaluator, ledger = Evaluator(problem, lineup), Ledger(lineup.columns, options.by is not None)
    labelled = next((rows for rows in models.values() if rows.truth is not None), first)
    shared = replace(first, truth=labelled.truth, truth_place=labelled.truth_place)
    cases: list[Cases] = []
    decisions: list[Decisions] = []
    for name, given in models.items():
        lengths = first.lengths if given.lengths is None else given.lengths
        rows = replace(shared, scores=given.scores, lengths=lengths, place=given.place, unread=given.unread)
        if given.tokens.mask is not None or given.tokens.word_ids is not None:
            rows = replace(rows, lengths=given.lengths, tokens=given.tokens)
        if given.truth is not None:
            rows = replace(rows, truth=given.truth, truth_place=given.truth_place, tokens=given.tokens)
        with _in_model(name, rows):
            _require_same_ids(first.ids, given.ids)
            cases.append(own := Cases(head, rows, options))
            decisions.append(Decisions(problem, own.blocks, own.is_labelled, control))
            if (differs := (decisions[-1].shapes != decisions[0].shapes).any(1)).any():
                raise ScoreError("the scores have another shape than the first model's", int(differs.argmax()))
            if given.truth is not None and given is not labelled:
                _require_same_truth(cases[0], own)
    status, parts = np.max([each.status for each in decisions], 0), []
    for name, own, decided in zip(models, cases, decisions, strict=True):
        with _in_model(name, own.rows):
            parts.append(evaluator.measure(own, decided, decisions, status))
    ledger.add(_joined(parts))
    return evaluator, ledger


@contextmanager
def _in_model(name: str, rows: Rows) -> Iterator[None]:
    try:
        with rows.placing_errors():
            yield
    except RowError as error:
        raise type(error)(f"for the model {name!r}, {error.cause}", error.row, error.code, error.place) from None


def _require_same_ids(first: Any, own: Any) -> None:
    if first is not None and own is not None and len(first) == len(own) and not first.equals(own):
        for row, (wanted, given) in enumerate(zip(map(str, first.to_pylist()), map(str, own.to_pylist()), strict=True)):
            if value_of(wanted) != value_of(given):
                raise ScoreError(f"the id is {given!r}, and the first model's is {wanted!r}; sort both alike", row)


def _require_same_truth(cases: Cases, own: Cases) -> None:
    for whole in cases.blocks:
        block = only(whole, cases.is_labelled & own.is_labelled)
        if (differs := (cases.truth(block) != own.truth(replace(block, kept=own.blocks.kept))).any(1)).any():
            cause = "the truth differs from that beside another model's scores; sort both alike"
            raise ScoreError(cause, int(block.rows[differs.argmax()]))


def _joined(parts: list[Measurement]) -> Measurement:
    """From a measurement under each model's scores: each expects its own loss, and all say what else could be."""
    whole = parts[0]
    for column, part in enumerate(parts):
        whole.figures.expected[:, column] = part.figures.expected[:, column]
    return replace(
        whole,
        alternatives=np.concatenate([part.alternatives for part in parts], 1),
        chances=np.hstack([part.chances for part in parts]) / len(parts),
        tables=whole.tables._replace(curves=np.concatenate([part.tables.curves for part in parts], 1)),
    )
