"""A row of scores that carries names, or that another library has wrapped, as plain lists in the spec's order."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from decispec.solver.scores.layouts import Layout
from decispec.solver.scores.names import Names, left_out
from decispec.spec.errors import ScoreError, listing

# What tools call the two fields. A title only settles what the values leave open.
_NAME_TITLE = re.compile(r"(label|class|name|categor(y|ie)|tag|entity|entitie|index|indice|id)(e?s)?$", re.IGNORECASE)
_SCORE_TITLE = re.compile(r"(score|prob|proba|probabilit(y|ie)|confidence|logit)s?$", re.IGNORECASE)
_DEEPEST = 8
_WIDEST = 1 << 24  # of a sparse vector, which could claim any size


class Beside(NamedTuple):
    """The names of a row's last axis, beside its numbers."""

    names: Any
    numbers: Any


def is_title_of_names(title: object) -> bool:
    return bool(_NAME_TITLE.search(str(title).strip()))


def is_number(value: object) -> bool:
    return isinstance(value, float | int | Number)  # the first two are quick to test


def is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


def is_record(value: object) -> bool:
    """A mapping, a named tuple or a Spark row."""
    return isinstance(value, Mapping) or hasattr(value, "_asdict") or hasattr(value, "asDict")


def has_labelled_axes(value: Any) -> bool:
    """Whether it is a frame, or a pandas Series with names, which numpy would strip of them."""
    if not hasattr(value, "iloc"):
        return hasattr(value, "columns")
    return _is_text(value.index) or (value.ndim == 2 and list(value.columns) != list(range(value.shape[1])))


def _is_text(index: Any) -> bool:
    return len(index) > 0 and isinstance(index[0], str)


def plain(value: Any) -> Any:
    """The outermost level of a value, as a dict, a list or a scalar."""
    if value is None or type(value) in (float, int, str, list, dict, Beside):
        return value
    for method in ("_asdict", "asDict"):
        if hasattr(value, method):
            return getattr(value, method)()
    if hasattr(value, "iloc") and value.ndim == 2:
        rows = value.to_numpy().tolist()
        return rows if list(value.columns) == list(range(value.shape[1])) else [_unique(value.columns, r) for r in rows]
    if hasattr(value, "iloc") and has_labelled_axes(value):
        return _unique(value.index, value.tolist())
    for method in ("toArray", "to_dicts", "to_pylist", "tolist", "to_list"):
        if hasattr(value, method):
            return getattr(value, method)()
    return value


def _unique(names: Iterable[Any], values: Sequence[Any]) -> dict[Any, Any]:
    mapping = dict(zip(names, values, strict=True))
    if len(mapping) < len(values):
        raise ScoreError("a name is given twice")
    return mapping


def unwrapped(value: Any) -> Any:
    """As `plain`; and a Spark vector, or a tensor's `shape` and `data`, as its numbers."""
    value = plain(value)
    if is_list(value) and len(value) == 3 and type(value[0]) is int and is_list(value[1]) and is_list(value[2]):
        return _scattered(*value)  # as Spark prints a sparse vector
    if not isinstance(value, Mapping):
        return value
    if "values" in value and set(value) <= {"type", "size", "indices", "values"} and is_list(plain(value["values"])):
        if value.get("size") is not None and value.get("indices") is not None:
            return _scattered(value["size"], plain(value["indices"]), plain(value["values"]))
        if value.get("indices") is None:
            return plain(value["values"])
    if is_list(plain(value.get("shape"))) and is_list(plain(value.get("data"))):
        try:
            return np.reshape(value["data"], value["shape"]).tolist()
        except (TypeError, ValueError) as error:
            raise ScoreError(f"the tensor's data do not fit its shape: {error}") from None
    return value


def _scattered(size: Any, indices: Any, values: Any) -> list[Any]:
    if not is_number(size) or not 0 <= size <= _WIDEST:
        raise ScoreError(f"a sparse vector of size {size} cannot hold these scores")
    is_sound = is_list(indices) and all(type(at) is int and 0 <= at < size for at in indices)
    if not is_sound or not len(set(indices)) == len(indices) == len(values):
        raise ScoreError("a sparse vector needs one index within its size for each value")
    dense = [0.0] * int(size)
    for at, value in zip(indices, values, strict=True):
        dense[at] = value
    return dense


def _holds_numbers(values: Sequence[Any]) -> bool:
    """At any depth. Flags are not scores."""
    first: Any = next((value for value in map(plain, values) if value is not None), None)
    return _holds_numbers(first) if is_list(first) else is_number(first) and not isinstance(first, bool)


def _is_whole(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | np.integer) for value in values)


class Binder:
    """Puts a row's scores in the spec's order. What has no names stays in its own.

    Named scores are a mapping by label, (name, number) pairs, records with a name and a number, or a list of names
    beside a list of numbers. Any of them may lie inside other records. Raises ScoreError where it would have to guess.
    """

    def __init__(self, layout: Layout) -> None:
        spec = layout.spec
        self._axes = [Names(names) for names in layout.axis_names]
        self._cells = Names(layout.table_labels if layout.names_whole_cells else ())
        self._missing, self._unread = spec.table.missing, dict.fromkeys(layout.unread, 0.0)
        # One column scores one of two labels. A row may name both, and the other's score is not needed.
        self._needed = None if spec.scores.positive is None else spec.output.labels.index(spec.scores.positive)

    @property
    def labels(self) -> Names:
        """Those of the last axis."""
        return self._axes[-1]

    def row(self, given: Any) -> Any:
        return self._bind(given, 0)

    def position(self, given: Any) -> Any:
        """The scores along the last axis, as one line of a long table has them."""
        return self._bind(given, len(self._axes) - 1)

    def _bind(self, given: Any, axis: int, depth: int = 0) -> Any:
        if depth > _DEEPEST:
            raise ScoreError("the scores are nested too deeply")
        value = unwrapped(given)
        if hasattr(given, "iloc") and given.ndim == 2 and self._axes[axis] and _is_text(given.index):
            value = _unique(given.index, value)
        if isinstance(value, Beside):
            return self._beside(unwrapped(value.names), unwrapped(value.numbers), axis)
        if isinstance(value, Mapping):
            return self._mapping(value, axis, depth)
        if not is_list(value):
            return value
        if axis < len(self._axes) - 1:
            return [self._bind(item, axis + 1, depth) for item in value]
        if not value and self._missing is not None:
            return self._ordered((), (), axis)
        return self._items(value, axis, depth) if value and not is_number(value[0]) else value

    def _items(self, given: Sequence[Any], axis: int, depth: int) -> Any:
        """A list along the last axis that does not start with a number."""
        items = [plain(item) for item in given]
        if all(is_list(item) and len(item) == 2 and is_number(item[1]) for item in items):
            names, numbers = zip(*items, strict=True)
            if isinstance(names[0], str) or (isinstance(items[0], tuple) and _is_whole(names)):
                return self._ordered(names, numbers, axis)
        if all(isinstance(item, Mapping) for item in items):
            return self._records(items, axis, depth)
        if len(items) == 1 and is_list(items[0]) and items[0] and not is_number(items[0][0]):
            return self._bind(items[0], axis, depth + 1)  # a pipeline's batch of one
        return items

    def _records(self, records: list[Mapping[Any, Any]], axis: int, depth: int) -> Any:
        if all(len(record) == 1 for record in records):
            keys, values = zip(*(next(iter(record.items())) for record in records), strict=True)
            if any(map(self.labels.has, keys)) and all(map(is_number, values)):
                return self._ordered(keys, values, axis)
            if len(set(keys)) == 1:  # each is wrapped, as in {"tables": {...}}
                return self._bind(list(values), axis, depth + 1)
        keys = tuple(dict.fromkeys(key for record in records for key in record))
        fields = {key: [record.get(key) for record in records] for key in keys}
        if (beside := self._paired(fields)) is not None:
            return self._ordered(*beside, axis)
        if len(records) == 1:
            return self._bind(records[0], axis, depth + 1)
        raise ScoreError(f"expected records with a name and a number, found the fields {listing(keys)}")

    def _mapping(self, given: Mapping[Any, Any], axis: int, depth: int) -> Any:
        names, is_last = self._axes[axis], axis == len(self._axes) - 1
        fields = {key: plain(value) for key, value in given.items() if value is not None}
        numbers = {key: value for key, value in fields.items() if is_number(value)}
        if is_last and any(map(names.has, numbers)):
            scored = {key: value for key, value in fields.items() if key in numbers or names.has(key)}
            return self._ordered(list(scored), list(scored.values()), axis)
        if not is_last and any(map(names.has, fields)):
            return self._ordered(list(fields), [self._bind(each, axis + 1, depth) for each in fields.values()], axis)
        if axis == 0 and any(map(self._cells.has, numbers)):
            cells = self._filled(self._placed(self._cells, list(numbers), list(numbers.values())), self._cells)
            return np.reshape(cells, [len(each) for each in self._axes])
        if is_last and not fields:
            return self._ordered((), (), axis)
        lists = {key: value for key, value in fields.items() if is_list(value)}
        if (beside := self._paired(lists)) is not None:
            return self._beside(*beside, axis)
        return self._bind(self._inner(fields, numbers), axis, depth + 1)

    def _inner(self, fields: dict[Any, Any], numbers: dict[Any, Any]) -> Any:
        """The one field that holds the scores, or the record as a list of one."""
        inner = [key for key, value in fields.items() if isinstance(value, Mapping) or is_list(value)]
        chosen = [key for key in inner if self.is_named(fields[key])] or [
            key for key in inner if _SCORE_TITLE.search(str(key)) or len(inner) == 1
        ]
        if len(chosen) == 1:
            return fields[chosen[0]]
        if chosen:
            raise ScoreError(f"any of the fields {listing(chosen)} could hold the scores; keep one")
        if (beside := self._paired({key: [value] for key, value in fields.items()})) is not None:
            return beside
        if numbers and len(numbers) == len(fields):
            if self._needed is not None and len(numbers) == 1 and _SCORE_TITLE.search(str(*numbers)):
                return next(iter(numbers.values()))
            self.labels.require(next(iter(numbers)))
        raise ScoreError(f"expected scores for {listing(self.labels.names)}, found the fields {listing(fields)}")

    def is_named(self, given: Any, depth: int = 0) -> bool:
        """Whether a label is named inside it, and a number is there too."""
        found = set(self._contents(given, depth))
        return found >= {"label", "number"}

    def _contents(self, given: Any, depth: int) -> Iterable[str]:
        value = plain(given)
        if isinstance(value, Mapping) and depth < _DEEPEST:
            for key, item in value.items():
                if any(names.has(key) for names in (*self._axes, self._cells)):
                    yield "label"
                if is_title_of_names(key) and depth and self.labels.has(item):
                    yield "label"
                yield from self._contents(item, depth + 1)
        elif is_list(value) and depth < _DEEPEST:
            for item in value:
                yield from self._contents(item, depth + 1)
        elif is_number(value):
            yield "number"
        elif self.labels.has(value):
            yield "label"

    def _paired(self, fields: Mapping[Any, Sequence[Any]]) -> Beside | None:
        """Among some lists, that of the names and that of the numbers. None if either is not there."""
        ranks = {key: self._rank_as_names(key, values) for key, values in fields.items()}
        numeric = [key for key, values in fields.items() if _holds_numbers(values)]
        if not any(ranks.values()):
            are_all_empty = len(fields) > 1 and not any(map(len, fields.values()))
            return Beside([], []) if are_all_empty else None
        naming = [key for key in fields if ranks[key] == max(ranks.values())]
        numeric = [key for key in numeric if key not in naming]
        if not numeric:
            return None
        for is_likelier in (lambda key: _SCORE_TITLE.search(str(key)), lambda key: not _is_whole(fields[key])):
            numeric = list(filter(is_likelier, numeric)) or numeric
        if len(numeric) > 1:
            raise ScoreError(f"any of the fields {listing(numeric)} could hold the scores; keep one")
        longest = max(len(fields[key]) for key in naming)  # a shorter one is the prediction, or the best few
        naming = [key for key in naming if len(fields[key]) == longest]
        if len({tuple(map(self.labels.find, fields[key])) for key in naming}) > 1:
            raise ScoreError(f"any of the fields {listing(naming)} could name the scores; keep one")
        return Beside(fields[naming[0]], fields[numeric[0]])

    def _rank_as_names(self, title: object, values: Sequence[Any]) -> int:
        """How well a list would name the scores; 0 if it cannot. Unknown names rank too, so that they are told."""
        if not values or _SCORE_TITLE.search(str(title)):
            return 0
        is_titled, is_text = is_title_of_names(title), isinstance(values[0], str)
        known = sum(map(self.labels.has, values))
        if known == len(values) and (is_text or is_titled or _is_whole(values)):
            return 4 + 2 * is_text + is_titled
        if known and is_text:
            return 3
        return 1 + is_text if is_titled and (is_text or _is_whole(values)) else 0

    def _beside(self, names: Any, numbers: Any, axis: int) -> Any:
        if not is_list(numbers):
            raise ScoreError("expected a list of scores beside the names")
        if axis < len(self._axes) - 1:
            return [self._beside(names, plain(each), axis + 1) for each in numbers]
        if not is_list(names):
            raise ScoreError("the names of these scores are missing")
        if len(names) != len(numbers):
            raise ScoreError(f"there are {len(names)} names, {listing(names)}, beside {len(numbers)} scores")
        return self._ordered(names, numbers, axis)

    def _ordered(self, names: Sequence[Any], values: Sequence[Any], axis: int) -> Any:
        known = self._axes[axis]
        if not known:
            raise ScoreError(f"the spec has no names for these scores, which are called {listing(names)}")
        placed = self._placed(known, names, values) | self._unread
        if self._needed is not None:
            return self._filled(placed, known, [self._needed])[0]
        return self._filled(placed, known, inner=[len(each) for each in self._axes[axis + 1 :]])

    def _placed(self, known: Names, names: Sequence[Any], values: Sequence[Any]) -> dict[int, Any]:
        placed = {}
        for name, value in zip(names, values, strict=True):
            at = known.require(name)
            if at in placed:
                raise ScoreError(f"{known.names[at]!r} is scored twice")
            if isinstance(value, str):
                raise ScoreError(f"the score of {known.names[at]!r} is the text {value[:60]!r}, not a number")
            placed[at] = value
        return placed

    def _filled(
        self, placed: dict[int, Any], known: Names, needed: Collection[int] = (), inner: Sequence[int] = ()
    ) -> list[Any]:
        """`inner` is the shape of what each name stands for."""
        values = [placed.get(at) for at in needed or range(len(known))]
        absent = [known.names[at] for at in needed or range(len(known)) if placed.get(at) is None]
        if not absent:
            return values
        if self._missing is None or not math.prod(inner):
            raise ScoreError(left_out(absent))
        filler = np.full(inner, self._missing).tolist()
        return [filler if value is None else value for value in values]
