"""`evaluate` and `compare`, and what they return."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Generator, Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from decispec.decoder import Decoder, any_problem_of, problem_of
from decispec.evaluation.cases import Options
from decispec.evaluation.comparing import bands_of, columns_of, comparisons_of, losses_of
from decispec.evaluation.heads import heads_against_rules
from decispec.evaluation.measuring import Evaluator
from decispec.evaluation.running import Reader, against_rules, between_models
from decispec.evaluation.summary import Summary, slice_name
from decispec.evaluation.totals import Ledger, Totals
from decispec.evaluation.verdict import Verdict
from decispec.io.files.atomic import whole_file
from decispec.io.frames import as_rows, column_names
from decispec.io.heads import any_rows
from decispec.solver.answer import Control, Status, cores
from decispec.solver.joint.problem import JointProblem
from decispec.solver.problem import Problem
from decispec.solver.rows import Rows, Tokens
from decispec.spec.errors import ScoreError
from decispec.spec.heads import JointSpec
from decispec.spec.loading.reading import SpecLike
from decispec.spec.loading.tables.numbers import parse_number
from decispec.spec.model import Spec
from decispec.verify.reuse import reuses

T = TypeVar("T")
_UNNAMED = "slice"  # what an array that is passed as `by` is called


@dataclass(frozen=True)
class Evaluation(Summary):
    """From `evaluate`, `rules[0]` is the optimal decoder and `rules[1]` the deployed rule, or else the usual shortcut.

    From `compare`, there is a rule for each model. `slices` has an Evaluation for each value of `by`, and `heads` one
    for each head.
    """

    _spec: Spec = field(repr=False, compare=False)
    _totals: Totals = field(repr=False, compare=False)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One self-contained HTML page. Needs the extra `report`."""
        from decispec.evaluation.report.page import render  # matplotlib is slow to load

        page = render(self, self._verdict, self._spec, self._totals)
        with whole_file(Path(path)) as file:
            file.write(page.encode())


def evaluate(
    spec: SpecLike | Decoder,
    scores: Any,
    truth: Any = None,
    *,
    lengths: Any = None,
    inputs: Any = None,
    weights: Any = None,
    by: Any = None,
    skip_unlabelled: bool = False,
    time_limit: float | None = None,
    mask: Any = None,
    word_ids: Any = None,
    offsets: Any = None,
    ignore_index: int | None = None,
) -> Evaluation:
    """Compare the optimal decoder with other rules, on labelled scores.

    `truth` is given by name; a frame may hold it and the weights, in the columns that `table` names. `by` is a value
    for each row, or a column's name. Where the scores are no table, a named column is looked for in `inputs`.
    With `ignore_index` the truth is label indices, laid out as the scores; that value marks what does not count.
    """
    problem, control = any_problem_of(_decoder(spec)), _control(time_limit)
    options = Options(_key_of(problem.spec, by), skip_unlabelled)
    tokens = Tokens(mask, word_ids, offsets, ignore_index)
    rows = _rows(problem.spec, scores, truth, lengths, inputs, weights, by, options, tokens)

    def read(work: Callable[[Rows, int], T]) -> Generator[T, None, None]:
        yield work(rows, 0)

    return _warning(evaluated(problem, read, options, control))


def compare(
    spec: SpecLike | Decoder,
    models: Mapping[str, Any],
    truth: Any = None,
    *,
    lengths: Any = None,
    inputs: Any = None,
    weights: Any = None,
    by: Any = None,
    skip_unlabelled: bool = False,
    time_limit: float | None = None,
    mask: Any = None,
    word_ids: Any = None,
    offsets: Any = None,
    ignore_index: int | None = None,
) -> Evaluation:
    """Compare models by what their optimal decisions cost, each paired against the first.

    `models` has each one's scores for the same rows, by its name. The rest is as for `evaluate`.
    """
    if not isinstance(models, Mapping) or len(set(map(str, models))) < max(len(models), 2):
        raise ValueError("models must map the names of two models or more to their scores")
    problem, control = problem_of(_decoder(spec), "`compare`"), _control(time_limit)
    sound = problem.spec.replace(deployed=None)
    options, (first, *_) = Options(_key_of(sound, by), skip_unlabelled), models
    tokens = Tokens(mask, word_ids, offsets, ignore_index)
    rows = {
        str(name): _rows(sound, scores, truth, lengths, inputs, weights, by, options, tokens)
        if name == first
        else as_rows(sound, scores, with_truth=truth is None, need_inputs=False, tokens=tokens)
        for name, scores in models.items()
    }
    return _warning(evaluation_of(*between_models(problem, rows, options, control), options))


def _decoder(spec: SpecLike | Decoder) -> Decoder:
    return spec if isinstance(spec, Decoder) else Decoder(spec)


def _control(time_limit: float | None) -> Control:
    if time_limit is not None and not time_limit >= 0:
        raise ValueError(f"time_limit must be a number of seconds, not {time_limit!r}")
    return Control(time_limit, cores())


def _key_of(spec: Spec, by: Any) -> str | None:
    if by is None or isinstance(by, str):
        return by
    name = name if isinstance(name := getattr(by, "name", None), str) and name else _UNNAMED
    return f"{name} (by)" if name in Options().columns(spec) else name


def _rows(
    spec: Spec,
    scores: Any,
    truth: Any,
    lengths: Any,
    inputs: Any,
    weights: Any,
    by: Any,
    options: Options,
    tokens: Tokens,
) -> Rows:
    apart = {} if options.by is None or isinstance(by, str) else {options.by: by}
    wanted = [name for name in options.columns(spec) if name not in apart]
    beside = column_names(inputs) or ()
    apart |= {name: inputs[name] for name in wanted if name in beside}
    if weights is None and spec.table.weight in beside:
        weights = inputs[spec.table.weight]
    others = [name for name in wanted if name not in apart]
    rows = any_rows(spec, scores, lengths, inputs, truth, True, weights=weights, others=others, tokens=tokens)
    rows.others = {**rows.others, **apart}
    for name in wanted:
        if name not in rows.others:
            raise ScoreError(f"no column {name!r}: pass a table that has it, or inputs={{{name!r}: ...}}")
    return rows


def _warning(evaluation: Evaluation) -> Evaluation:
    for finding in evaluation.warnings:
        warnings.warn(f"{finding.code}: {finding.message}; {finding.hint}", stacklevel=3)
    return evaluation


def _natural(value: Hashable) -> tuple[bool, bool, float, str]:
    """Numbers by their size, then text, and the missing last."""
    number = parse_number(name := slice_name(value), ".")
    return value is None, number is None, number or 0, name


def evaluated(problem: Problem | JointProblem, read: Reader, options: Options, control: Control) -> Evaluation:
    if isinstance(problem, Problem):
        return evaluation_of(*against_rules(problem, read, options, control), options)
    ledger, measured = heads_against_rules(problem, read, options, control)
    return _of_the_sum(problem.spec, ledger, {name: evaluation_of(*own, options) for name, own in measured.items()})


def _of_the_sum(spec: JointSpec, ledger: Ledger, by_head: Mapping[str, Evaluation]) -> Evaluation:
    """It is of the same rows and rules as each head's."""
    has_expected = all(alone.supply.has_probabilities for alone in spec.alone.values())

    def of(totals: Totals, heads: Mapping[str, Evaluation]) -> Evaluation:
        first = next(iter(heads.values()))
        rules = losses_of(totals, ledger.whole, {rule.name: i for i, rule in enumerate(first.rules)}, has_expected)
        warned = [replace(f, path=f"heads.{name}.{f.path}") for name, own in heads.items() for f in own.warnings]
        return replace(
            first,
            measure="weighted sum of the heads' losses",
            rules=rules,
            by_confidence=[],
            warnings=[finding for finding in warned if finding.code not in spec.ignore],
            slices={
                key: of(ledger.slices[key], {n: own.slices[key] for n, own in heads.items()}) for key in first.slices
            },
            heads=heads,
            _verdict=replace(first._verdict, rules=rules),
            _spec=spec,
            _totals=totals,
        )

    return of(ledger.whole, by_head)


def evaluation_of(evaluator: Evaluator, ledger: Ledger, options: Options) -> Evaluation:
    spec, lineup, whole = evaluator.spec, evaluator.lineup, ledger.whole
    if not len(whole.weights):
        raise ScoreError(f"there are no rows {_what_none_has(whole)} to evaluate")
    promises = evaluator.metrics.promises
    columns = columns_of(evaluator, whole, promises)
    reused = () if "rows-reused" in spec.ignore else reuses(spec, ledger.digest)

    def of(totals: Totals) -> Evaluation:
        rules, uses = comparisons_of(evaluator, totals, whole, columns), ledger.uses if totals is whole else []
        tried = lineup.columns - (1 if lineup.are_models else 2)  # all but the decoder and the usual baseline
        return Evaluation(
            rows=totals.rows,
            skipped=int(totals.statuses[Status.INFEASIBLE]),
            measure=f"{spec.loss.kind} loss" if spec.loss else "share of wrong outputs",
            rules=rules,
            by_confidence=bands_of(totals),
            unlabelled=totals.unlabelled,
            timed_out=int(totals.statuses[Status.UNKNOWN]),
            unproved=int(totals.statuses[Status.FEASIBLE]),
            effective_rows=totals.effective_rows if totals.is_weighted else None,
            rates=promises,
            limits=uses,
            warnings=[spec.finding("rows-reused", "warning", fault) for fault in reused],
            slices={},
            heads={},
            _by=options.by or "",
            _verdict=Verdict(rules, promises, uses, totals.effective_rows, max(tried, 1), lineup.are_models),
            _spec=spec,
            _totals=totals,
        )

    values = sorted((value for value, totals in ledger.slices.items() if len(totals.weights)), key=_natural)
    return replace(of(whole), slices={value: of(ledger.slices[value]) for value in values})


def _what_none_has(totals: Totals) -> str:
    if totals.rows:
        return "with a weight above 0"
    if totals.statuses[Status.UNKNOWN]:
        return "with an output that was found in time"
    return "with a truth" if totals.unlabelled and not totals.statuses.any() else "with a feasible output"
