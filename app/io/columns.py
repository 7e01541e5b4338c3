"""Which columns of a table hold what."""

from __future__ import annotations

import difflib
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from decispec.io.packing import Packing
from decispec.solver.outputs import space_of
from decispec.solver.scores.named import is_title_of_names
from decispec.spec.errors import ScoreError, listing, suggest
from decispec.spec.loading.tables.dialect import fold
from decispec.spec.loading.tables.header import are_default_names
from decispec.spec.model import Spec

_log = logging.getLogger(__name__)


def _labels(spec: Spec) -> Sequence[str]:
    return space_of(spec).layout.table_labels


def _expand(declared: str | Sequence[str], labels: Sequence[str]) -> list[str]:
    if not isinstance(declared, str):
        return list(declared)
    return [declared.replace("{label}", label) for label in labels] if "{label}" in declared else [declared]


@dataclass(frozen=True)
class Expected:
    """What a spec says of a table before it is opened. With no spec, nothing is expected."""

    names: Sequence[str] = ()  # that a header may be known by
    scores: Sequence[str] = ()  # the columns of a file with no header
    texts: Sequence[str] = ()  # the columns that hold names, and not amounts
    id: str = "id"
    position: str = "position"
    has_header: bool | None = None
    may_be_long: bool = False  # with a row for each position of a sequence


def expected_of(spec: Spec) -> Expected:
    table, labels = spec.table, _labels(spec)
    scores = _expand(table.scores or "{label}", labels) or ["scores"]
    id_, position = table.id or "id", table.position or "position"
    texts = [id_, *truth_columns(spec), *filter(None, [table.predicted]), *spec.text_inputs]
    texts += spec.deployed.columns if spec.deployed else ()
    undeclared = [] if table.scores else ["scores", *spec.output.labels]
    names = [*scores, *undeclared, *texts, *spec.input_ranges, position, *filter(None, [table.weight])]
    may_be_long = spec.traits.is_ordered and len(scores) == len(labels)
    return Expected(names, scores, texts, id_, position, table.header, may_be_long)


def is_index(name: str) -> bool:
    """Whether a column has no name, or the one that pandas gives to such a column."""
    return not name.strip() or name.startswith("Unnamed: ")


def truth_columns(spec: Spec) -> list[str]:
    return _expand(spec.table.truth or "truth", spec.output.true_labels)


class Header:
    """Finds a column by its exact name, or failing that by one that differs only in case and spaces."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._exact: dict[str, list[int]] = {}
        self._folded: dict[str, list[int]] = {}
        for i, name in enumerate(names):
            self._exact.setdefault(name.strip(), []).append(i)
            self._folded.setdefault(fold(name), []).append(i)

    def find(self, name: str) -> int | None:
        matches = self._exact.get(name.strip()) or self._folded.get(fold(name), [])
        if len(matches) > 1:
            raise ScoreError(
                f"{len(matches)} columns could be {name!r}: {listing(self.names[i] for i in matches)}; rename one"
            )
        return matches[0] if matches else None

    def mentions(self, name: str) -> bool:
        """Whether any column, or more than one, could be this."""
        return name.strip() in self._exact or fold(name) in self._folded

    def has(self, names: Collection[str]) -> bool:
        return bool(names) and all(self.find(name) is not None for name in names)

    def require(self, names: Collection[str], key: str, other_way: str = "") -> list[int]:
        found = [self.find(name) for name in names]
        if missing := [name for name, at in zip(names, found, strict=True) if at is None]:
            taken = set(found)
            spare = [name for i, name in enumerate(self.names) if i not in taken]
            near = suggest(missing[0], spare)
            advice = f"; say where it is with `{key}` in the spec{other_way}" if key else ""
            advice = f"; {near}" if near.startswith("did") else advice
            raise ScoreError(f"no column {listing(missing)} among {listing(self.names, 12)}{advice}")
        if len(set(found)) < len(found):
            raise ScoreError(f"one column stands for two of {listing(names)}; their names must differ as the labels do")
        return [at for at in found if at is not None]


@dataclass(frozen=True)
class Columns:
    """Positions in the header."""

    scores: list[int]
    inputs: dict[str, int]
    truth: list[int]
    truth_is_marks: bool  # a 0/1 column for each label
    id: int | None
    position: int | None
    predicted: int | None = None
    are_named: bool = False  # each score column is that of one label
    are_records: bool = False  # a row may lack a field
    absent: tuple[int, ...] = ()  # the labels that have no column, by their place among the labels
    # Names may lie in other columns, which only the cells can show. `settled` looks, and leaves a `packing`.
    beside: tuple[int, ...] = ()
    packing: Packing | None = None
    refusal: str = ""  # why there are no scores, unless those other columns hold them
    weight: int | None = None
    others: dict[str, int] = field(default_factory=dict)  # asked for by name, and passed on as they are
    padding: dict[str, int] = field(default_factory=dict)  # `lengths`, and the fields of `Tokens`

    @property
    def used(self) -> list[int]:
        listed = [*self.scores, *self.inputs.values(), *self.truth, self.id, self.position, self.predicted]
        listed += [self.weight, *self.others.values(), *self.padding.values()]
        return sorted({at for at in (*listed, *self.beside) if at is not None})

    def without(self, dropped: Collection[int]) -> Columns:
        """With fewer columns beside the scores."""
        return replace(self, beside=tuple(at for at in self.beside if at not in dropped))


def note_unread_padding(spec: Spec, names: Collection[str], read: Collection[str], place: str) -> None:
    """An attention mask also keeps the special tokens, so it is not taken for `mask` unless it is called that."""
    if spec.traits.token_keys and "attention_mask" in names and {"mask", "word_ids", "lengths"}.isdisjoint(read):
        _log.warning("%s: 'attention_mask' is not read, so padding counts; give `word_ids` or `mask`", place)


def without_padding(columns: Columns) -> Columns:
    """For a long table."""
    for key in sorted({"mask", "word_ids"} & set(columns.padding)):
        _log.warning("%r is not read: in a table with a row for each position, every row counts", key)
    return replace(columns, padding={})


def locate(
    spec: Spec,
    names: Sequence[str],
    with_truth: bool,
    inputs: Collection[str],
    is_frame: bool = False,
    *,
    are_records: bool = False,
    may_search: bool = False,
    scores_at: int | None = None,
    others: Collection[str] = (),
) -> Columns:
    """The truth is taken if it is asked for and there. A frame may use the labels' names, whatever `table` says.

    With `may_search`, a table with no column of scores is not refused until its cells have been looked at.
    `scores_at` is the one column of scores, where that is known whatever `table` says.
    """
    header, table = Header(names), spec.table
    truth = truth_columns(spec)
    asked = [*spec.inputs, *others, *filter(None, [table.weight])]
    taken = Header([*asked, *truth, *_expand(table.scores or "{label}", _labels(spec))])
    padding = _padding_columns(spec, header, taken)
    asked += [names[at] for at in padding.values()]
    roles = Header([*truth, *asked, table.id or "id", table.position or "position", table.predicted or ""])
    spare = [at for at, name in enumerate(names) if not roles.mentions(name) and table.may_read(name)]
    scores, are_named = _score_names(spec, header, spare, is_frame, are_records)
    if scores_at is not None:
        scores, are_named = [names[scores_at]], False
    may_lack = are_named and (table.missing is not None or are_records)
    unread = {at for at in space_of(spec).layout.unread if are_named and not header.mentions(scores[at])}
    absent = tuple(sorted({*unread, *(_absent(spec, header, scores, spare, unread) if may_lack else ())}))
    score_columns, refusal, lacking = [], "", set(absent)
    try:
        score_columns = _require_scores(spec, header, [name for i, name in enumerate(scores) if i not in lacking])
    except ScoreError as error:
        if not may_search or table.scores is not None or table.predicted or any(map(header.mentions, scores)):
            raise
        refusal = error.cause

    def optional(declared: str | None, default: str, key: str) -> int | None:
        if declared is not None and not is_frame:
            return header.require([declared], key)[0]
        at = header.find(declared or default)
        return None if at in score_columns else at

    beside = sorted(set(spare).difference(score_columns)) if refusal or not are_named else []
    if len(_labels(spec)) == 1 and not refusal:  # as a rule this is a column of numbers, which needs no second look
        beside = [at for at in beside if is_title_of_names(names[at]) and names[at].strip()[-1] in "sS"]
    is_predicted = table.predicted is not None and not are_named
    return Columns(
        score_columns,
        dict(zip(inputs, header.require(inputs, "inputs"), strict=True)),
        header.require(truth, "table.truth") if with_truth and any(header.has([name]) for name in truth) else [],
        truth != [table.truth or "truth"],
        optional(table.id, "id", "table.id"),
        optional(table.position, "position", "table.position") if spec.traits.is_ordered else None,
        predicted=header.require([str(table.predicted)], "table.predicted")[0] if is_predicted else None,
        are_named=are_named and not refusal,
        are_records=are_records,
        absent=absent,
        beside=() if is_predicted else tuple(beside),
        refusal=refusal,
        weight=header.find(table.weight) if table.weight else None,
        others={name: header.require([name], "")[0] for name in others},
        padding=padding,
    )


def _padding_columns(spec: Spec, header: Header, taken: Header) -> dict[str, int]:
    """Those that say which positions count. `taken` are the names that the spec gives other roles."""
    table, keys = spec.table, [*spec.traits.token_keys, *["lengths"] * spec.traits.has_lengths]
    names = {key: table.name_of(key, header.mentions) for key in keys}
    if table.lengths:
        names["lengths"] = table.lengths
    found = {key: header.find(name) for key, name in names.items() if not taken.mentions(name)}
    return {key: at for key, at in found.items() if at is not None}


def _score_names(
    spec: Spec, header: Header, spare: Sequence[int], is_frame: bool, are_records: bool
) -> tuple[list[str], bool]:
    """The columns to look for, and whether there is one for each label."""
    table, labels = spec.table, list(_labels(spec))
    if table.predicted is not None:
        one = _expand(table.scores or ("scores" if header.mentions("scores") else "score"), labels)
        has_own_names = is_frame and not header.has(one) and header.has(labels)
        return (labels, True) if has_own_names else (one, False)
    scores = _expand(table.scores or "{label}", labels)
    are_named = not table.has_one_score_column
    unread = space_of(spec).layout.unread if are_named else []

    def has_all(names: Sequence[str]) -> bool:
        return header.has([name for at, name in enumerate(names) if at not in unread])

    if has_all(scores):
        return scores, are_named
    if is_frame and has_all(labels):
        return labels, True
    if table.scores is None and (header.has(["scores"]) or not scores):
        return ["scores"], False
    titled = [name for name in header.names if not is_index(name)]
    numbered = [name for name in titled if name.strip().isdecimal()]
    if not are_records and len(numbered) == len(labels) == len(scores) and are_default_names(numbered):
        return numbered, True
    positive = spec.scores.positive
    if positive and table.scores is None and len(numbered) == 2 and are_default_names(numbered):
        return [numbered[spec.output.labels.index(positive)]], True
    # pandas calls a column with no name `0`, so that is no sign of the label 0.
    own = [
        label for label in {*labels, *spec.output.labels} if header.mentions(label) and (are_records or label != "0")
    ]
    if table.scores is None and len(titled) == 1 and header.names.index(titled[0]) in spare and not own:
        return titled, False
    may_lack = is_frame and (are_records or table.missing is not None)
    return (labels, True) if may_lack and own and not any(map(header.mentions, scores)) else (scores, are_named)


def _absent(
    spec: Spec, header: Header, scores: Sequence[str], spare: Sequence[int], unread: Collection[int]
) -> tuple[int, ...]:
    """The labels that every row leaves out. None do if the table seems to call them something else."""
    absent = {fold(name): i for i, name in enumerate(scores) if not header.mentions(name) and i not in unread}
    known = Header([*scores, *spec.output.labels])
    strangers = [header.names[at] for at in spare if not known.mentions(header.names[at])]
    if not absent or (len(absent) + len(unread) == len(scores) and strangers and len(strangers) == len(spare)):
        return ()
    for name in strangers:
        if near := difflib.get_close_matches(fold(name), absent, n=1, cutoff=0.85):
            label = scores[absent[near[0]]]
            raise ScoreError(f"no column {label!r}, but there is {name!r}; rename it, or remove it if it is no score")
    return tuple(absent.values())


def _require_scores(spec: Spec, header: Header, scores: Sequence[str]) -> list[int]:
    labels = _labels(spec)
    has_one_of_two = len(labels) == len(scores) == 2 and header.has(scores[:1]) != header.has(scores[1:])
    if has_one_of_two and spec.traits.has_actions:
        label = labels[header.has(scores[1:])]
        raise ScoreError(
            f"only one of the columns {listing(scores)} is there; if it scores {label!r} alone, add `positive: {label}`"
        )
    if not header.has(scores) and header.has(["label", "score"]) and spec.table.scores is None:
        raise ScoreError(
            f"no column {listing(scores)} among {listing(header.names, 12)}; if each row has the score of its "
            "predicted label, say so with `table.predicted`; if these are one row's scores, put them in a list"
        )
    is_partial = any(map(header.mentions, scores)) and spec.table.scores is None
    return header.require(scores, "table.scores", ", or what its score is with `table.missing`" * is_partial)
