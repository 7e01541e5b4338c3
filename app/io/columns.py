"""Which columns of a table hold what."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from decispec.solver.outputs import space_of
from decispec.spec.errors import ScoreError, listing, suggest
from decispec.spec.loading.tables.dialect import fold
from decispec.spec.loading.tables.header import are_default_names
from decispec.spec.model import Spec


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
    texts = [id_, *truth_columns(spec)]
    undeclared = [] if table.scores else ["scores", *spec.output.labels]
    names = [*scores, *undeclared, *texts, *spec.inputs, position]
    may_be_long = spec.traits.is_ordered and len(scores) == len(labels)
    return Expected(names, scores, texts, id_, position, table.header, may_be_long)


def is_index(name: str) -> bool:
    """Whether a column has no name, or the one that pandas gives to such a column."""
    return not name.strip() or name.startswith("Unnamed: ")


def truth_columns(spec: Spec) -> list[str]:
    return _expand(spec.table.truth or "truth", spec.output.labels)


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

    def has(self, names: Collection[str]) -> bool:
        return bool(names) and all(self.find(name) is not None for name in names)

    def require(self, names: Collection[str], key: str) -> list[int]:
        found = [self.find(name) for name in names]
        if missing := [name for name, at in zip(names, found, strict=True) if at is None]:
            spare = [name for i, name in enumerate(self.names) if i not in found]
            near = suggest(missing[0], spare)
            raise ScoreError(
                f"no column {listing(missing)} among {listing(self.names, 12)}; "
                + (near if near.startswith("did") else f"say where it is with `{key}` in the spec")
            )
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

    @property
    def used(self) -> list[int]:
        listed = [*self.scores, *self.inputs.values(), *self.truth, self.id, self.position]
        return sorted({at for at in listed if at is not None})


def locate(
    spec: Spec, names: Sequence[str], with_truth: bool, inputs: Collection[str], is_frame: bool = False
) -> Columns:
    """The truth is taken if it is asked for and there. A frame may use the labels' names, whatever `table` says."""
    header, table, labels = Header(names), spec.table, _labels(spec)
    scores = _expand(table.scores or "{label}", labels)
    if not header.has(scores):
        named = [name for name in names if not is_index(name)]
        numbered = [name for name in named if name.strip().isdecimal()]
        if is_frame and header.has(labels):
            scores = list(labels)
        elif table.scores is None and (header.has(["scores"]) or not scores):
            scores = ["scores"]
        elif len(numbered) == len(labels) == len(scores) and are_default_names(numbered):
            scores = numbered
        elif table.scores is None and len(named or names) == 1 and not header.has(labels[:1]):
            scores = list(named or names)
    has_one_of_two = len(labels) == len(scores) == 2 and header.has(scores[:1]) != header.has(scores[1:])
    if has_one_of_two and spec.traits.has_actions:
        label = labels[header.has(scores[1:])]
        raise ScoreError(
            f"only one of the columns {listing(scores)} is there; if it scores {label!r} alone, add `positive: {label}`"
        )

    def optional(declared: str | None, default: str, key: str) -> int | None:
        if declared is not None and not is_frame:
            return header.require([declared], key)[0]
        at = header.find(declared or default)
        return None if at in score_columns else at

    score_columns = header.require(scores, "table.scores")
    truth = truth_columns(spec)
    return Columns(
        score_columns,
        dict(zip(inputs, header.require(inputs, "inputs"), strict=True)),
        header.require(truth, "table.truth") if with_truth and any(header.has([name]) for name in truth) else [],
        truth != [table.truth or "truth"],
        optional(table.id, "id", "table.id"),
        optional(table.position, "position", "table.position") if spec.traits.is_ordered else None,
    )
