"""What a score file seems to hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from decispec.io.drafting import names
from decispec.io.drafting.choosing import holds_labels, likeliest_truths, marks_template, score_columns, whole_score
from decispec.io.drafting.sample import SAMPLE_ROWS, Column, as_bit, has_fractions, sample
from decispec.io.files.arrays import ArrayFile
from decispec.io.files.opening import Source
from decispec.solver.arrays import Floats
from decispec.spec.errors import ScoreError, listing, suggest
from decispec.spec.loading.tables.dialect import fold

FILL_IN = "FILL_IN"


@dataclass(frozen=True)
class Named:
    """The columns, or the keys of an archive, that the user has named."""

    scores: Sequence[str] = ()  # names, lists with commas, or a template
    truth: str | None = None

    @property
    def columns(self) -> list[str]:
        """Names that the header may be known by."""
        return [name for text in (*self.scores, self.truth) if text for name in text.split(",")]


@dataclass
class Guess:
    """What a draft says."""

    values: Floats  # (rows, columns): a sample of the scores
    labels: list[str]
    output: str = "choice"
    positive: str | None = None
    table: dict[str, str] = field(default_factory=dict)  # the spec's `table` section
    inputs: list[str] = field(default_factory=list)  # columns of numbers that a cost may depend on
    other_truths: list[str] = field(default_factory=list)  # columns that could as well be the truth


def guess_from(source: Source, named: Named) -> Guess:
    if isinstance(source, ArrayFile):
        return _from_arrays(source, named)
    return _Table(sample(source), source.name, named).guess()


def _find(name: str, known: Sequence[str], option: str, file: str) -> str:
    matches = [each for each in known if each == name] or [each for each in known if fold(each) == fold(name)]
    if len(matches) != 1:
        raise ScoreError(f"{option}: there is no {name!r}; {suggest(name, known)}", place=file)
    return matches[0]


def _from_arrays(source: ArrayFile, named: Named) -> Guess:
    arrays = {key: source.array(key) for key in source.keys}
    truth = named.truth and _find(named.truth, list(arrays), "--truth", source.name)
    keys = [_find(key, list(arrays), "--scores", source.name) for key in named.scores]
    if len(keys) > 1:
        raise ScoreError("--scores takes one key of an archive", place=source.name)
    kinds = "fiu" if keys else "f"
    usable = [
        key for key in keys or arrays if arrays[key].dtype.kind in kinds and arrays[key].ndim and arrays[key].size
    ]
    if not (usable := [key for key in usable if key != truth]):
        raise ScoreError("no array looks like scores", place=source.name)
    key = "scores" if "scores" in usable else max(usable, key=lambda key: (arrays[key].ndim, names.is_score(key)))
    guess = _from_values(np.asarray(arrays[key][:SAMPLE_ROWS], float), key)
    truth = truth or next((each for each in arrays if each != key and names.truth_rank(each) > 1), None)
    if truth:
        guess.table["truth"] = truth
    return guess


def _from_values(values: Floats, key: str) -> Guess:
    table = {} if key == "scores" else {"scores": key}
    if values.ndim == 1:
        return Guess(values.reshape(-1, 1), labels=["0", "1"], positive="1", table=table)
    columns = values.shape[-1]
    rows = values.reshape(-1, columns)
    labels = [str(i) for i in range(columns)]
    if values.ndim > 2 and values.shape[1] == values.shape[2]:
        return Guess(rows, labels if values.ndim > 3 else [], output="tree", table=table)
    return Guess(rows, labels, output={2: "choice", 3: "sequence"}.get(values.ndim, "spans"), table=table)


class _Table:
    """Gives each column of a table its role."""

    def __init__(self, columns: list[Column], file: str, named: Named) -> None:
        self._columns, self._file = {column.name: column for column in columns}, file
        self._scores = list(dict.fromkeys(each for text in named.scores for each in self._matching(text)))
        self._template = next(
            (names.Template(*text.split("{label}", 1)) for text in named.scores if "{label}" in text), None
        )
        self._truth = self._column(named.truth, "--truth") if named.truth else None
        if self._truth in self._scores:
            raise ScoreError(f"{named.truth!r} cannot be both a score and the truth", place=file)

        whole = [each for each in columns if not each.has_fractions and each not in (*self._scores, self._truth)]
        ids = [each for each in whole if names.is_id(each.name) and not names.truth_rank(each.name)]
        self._positions = [each for each in whole if names.is_position(each.name)]
        self._is_long = bool(ids and self._positions)
        # Of `customer_id` and `txn_id`, the one that tells rows apart. In a long table it tells sequences apart.
        self._ids = ids if self._is_long else sorted(ids, key=lambda each: -len(each.values))
        self._rest = [each for each in columns if each not in (*ids, *self._positions, self._truth)]

    def _column(self, name: str, option: str) -> Column:
        return self._columns[_find(name.strip(), list(self._columns), option, self._file)]

    def _matching(self, text: str) -> list[Column]:
        if "{label}" not in text:
            return [self._column(name, "--scores") for name in ([text] if text in self._columns else text.split(","))]
        template = names.Template(*text.split("{label}", 1))
        found = [each for each in self._columns.values() if template.label_in(each.name) and each.numbers is not None]
        if not found:
            raise ScoreError(
                f"--scores: no column of numbers fits {text!r}: {listing(self._columns)}", place=self._file
            )
        return found

    def guess(self) -> Guess:
        guess = self._from_lists() or self._from_columns()
        if self._ids:
            guess.table["id"] = self._ids[0].name
        if self._is_long:
            guess.table["position"] = self._positions[0].name
            guess.output = "sequence" if guess.output == "choice" else guess.output
        return guess

    def _truths(self, scores: Sequence[Column]) -> list[Column]:
        """The columns that may be the truth."""
        others = [each for each in self._rest if each not in scores and not names.is_prediction(each.name)]
        return [self._truth] if self._truth else [each for each in others if each.values]

    def _from_lists(self) -> Guess | None:
        """A column that holds all of a row's scores in each cell."""
        for column in self._scores or self._rest:
            try:
                values = np.array(column.lists[:1], float)
            except (TypeError, ValueError):
                continue
            if values.size and (has_fractions(values) or self._scores):
                guess = _from_values(values, column.name)
                guess.labels = self._names_beside(len(guess.labels)) or guess.labels
                others = [each for each in self._rest if each is not column and not each.has_fractions]
                truths = [self._truth] if self._truth else [each for each in others if names.truth_rank(each.name) > 1]
                if truths:
                    guess.table["truth"] = max(truths, key=lambda each: names.truth_rank(each.name)).name
                return guess
        return None

    def _names_beside(self, count: int) -> list[str]:
        """The labels, if a column lists the same ones in every row, in whatever order."""
        for column in self._rest:
            rows = {frozenset(map(str, row)) if isinstance(row, list) else frozenset() for row in column.lists}
            if len(rows) == 1 and len(next(iter(rows))) == count and column.name in ("labels", "classes"):
                first = column.lists[0]
                return [str(label) for label in first] if isinstance(first, list) else []
        return []

    def _from_columns(self) -> Guess:
        scores = self._scores or self._likeliest_scores()
        if wordy := [column.name for column in scores if column.numbers is None]:
            raise ScoreError(f"--scores: {listing(wordy)} must hold numbers", place=self._file)
        guess = Guess(np.column_stack([column.floats for column in scores]), labels=[])
        truths = self._one_column(guess, scores[0]) if len(scores) == 1 else self._several_columns(guess, scores)
        if truths:
            guess.table["truth"] = truths[0].name
            guess.other_truths = [column.name for column in truths[1:]]
        others = [each for each in self._rest if each not in (*scores, *truths)]
        guess.inputs = [each.name for each in others if _may_be_input(each, guess.labels)]
        return guess

    def _likeliest_scores(self) -> list[Column]:
        numbers = [each for each in self._rest if each.numbers is not None]
        numbers = [each for each in numbers if each.has_fractions or names.truth_rank(each.name) < 2]
        if points := whole_score(numbers):
            return [points]
        if not any(each.has_fractions for each in numbers):
            raise ScoreError(
                "no column looks like scores: none holds fractions; name them with --scores", place=self._file
            )
        return score_columns(numbers, self._truths(()))

    def _one_column(self, guess: Guess, score: Column) -> list[Column]:
        """Sets the labels from the truth's two values. Returns the likeliest truths."""

        def is_binary(column: Column) -> bool:
            is_named = names.truth_rank(column.name) or set(names.words(column.name)) & set(names.words(score.name))
            is_pair = len(column.values) == 2 and (is_named or self._named_in(score, column.values))
            return bool(column.is_flag or column.off_and_on or is_pair)

        candidates = [each for each in self._truths([score]) if is_binary(each) or names.truth_rank(each.name) > 1]
        truths = [self._truth] if self._truth else likeliest_truths(candidates, [score])
        guess.labels, guess.positive = ["negative", "positive"], FILL_IN
        if truths and (truths[0].is_flag or truths[0].off_and_on):
            guess.labels = truths[0].off_and_on or ["0", "1"]
            guess.positive = guess.labels[1]
        elif truths and len(truths[0].values) == 2:
            guess.labels = truths[0].values
        guess.positive = self._named_in(score, guess.labels) or guess.positive
        guess.table["scores"] = score.name
        return truths

    @staticmethod
    def _named_in(score: Column, labels: Sequence[str]) -> str | None:
        """The one label that the column is named after, as `p_spam` and `P (Class=spam)` are."""
        stated = score.name.partition("=")[2].removesuffix(")")
        if stated in labels:
            return stated
        own = [word for word in names.words(stated or score.name) if not names.is_marker(word)]
        return next((label for label in labels if own and own in (names.words(label), [as_bit(label)])), None)

    def _several_columns(self, guess: Guess, scores: list[Column]) -> list[Column]:
        """Sets the labels from the columns' names, cut as the truth has them. Returns the likeliest truths."""
        columns, candidates = [column.name for column in scores], self._truths(scores)
        shared = [self._template] if self._template else names.templates(columns)
        shared = [each for each in shared if len(each.labels(columns)) == len(columns)] or [names.Template()]

        def holding(template: names.Template) -> list[Column]:
            """Any flag fits the labels 0 and 1, so only its name can speak for cutting `Grade0` down to that."""
            found = [each for each in candidates if holds_labels(each, template.labels(columns))]
            is_usual = template is shared[0]
            return [each for each in found if is_usual or each.numbers is None or names.truth_rank(each.name)]

        template = next((each for each in shared if holding(each)), shared[0])
        guess.labels, guess.table["scores"] = template.labels(columns), template.text
        if self._truth:
            return [self._truth]
        if marks := marks_template(self._rest, scores, guess.labels):
            guess.table["truth"] = marks.text
            return []
        return likeliest_truths(holding(template) or [each for each in candidates if _is_coded(each, guess)], scores)


def _is_coded(column: Column, guess: Guess) -> bool:
    """Whether it is named as a truth, though its values are not the labels."""
    return names.truth_rank(column.name) > (0 if column.is_flag and len(guess.labels) == 2 else 1)


def _may_be_input(column: Column, labels: Sequence[str]) -> bool:
    """Not what may be the truth, which is unknown when a row is decided, nor what the model gave."""
    if column.numbers is None or not column.name.isidentifier():
        return False
    codes = [str(code) for code in range(-1, len(labels) + 1)]
    may_be_truth = names.truth_rank(column.name) or holds_labels(column, [*labels, *codes])
    return not (may_be_truth or names.is_prediction(column.name))
