"""The rows of several heads, as they come in Python: a mapping by head, or one table with columns for each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from decispec.io.columns import Header, expected_of
from decispec.io.frames import as_rows, column_names
from decispec.solver.joint.problem import in_head, require_same_sizes
from decispec.solver.outputs import space_of
from decispec.solver.rows import NO_TOKENS, Rows, Tokens
from decispec.solver.scores.names import value_of
from decispec.spec.errors import ScoreError, listing, suggest
from decispec.spec.heads import JointSpec
from decispec.spec.loading.tables.dialect import fold
from decispec.spec.model import Spec
from decispec.spec.sections import Table


class _SharedTable(Table):
    """Where things are for one head, in a file that holds the others too. `HEAD_...` belongs to that head."""

    head: str
    heads: tuple[str, ...]

    def name_of(self, role: str, is_there: Callable[[str], bool]) -> str:
        return own if is_there(own := f"{self.head}_{role}") else role

    def may_read(self, name: str) -> bool:
        owners = [head for head in self.heads if f"{fold(name)}_".startswith(f"{fold(head)}_")]
        return max(owners, key=len, default=self.head) == self.head


def with_table(spec: JointSpec, name: str, **keys: object) -> Spec:
    """One head, as it reads a table that holds the others too. What it leaves unsaid is named after it."""
    alone = spec.alone[name]
    unsaid = {"scores": name, "truth": f"{name}_truth", **spec.shared_columns, **keys}
    filled = {key: value for key, value in unsaid.items() if getattr(alone.table, key) is None}
    table = _SharedTable.model_construct(**dict(alone.table), head=name, heads=tuple(spec.heads))
    return alone.replace(table=table.model_copy(update=filled))


def score_columns(spec: JointSpec, name: str) -> list[str]:
    """Where its scores are looked for, in turn. The labels' own names will do if no other head has one of them."""
    labels = {head: list(map(fold, space_of(alone).layout.table_labels)) for head, alone in spec.alone.items()}
    if not labels[name] or spec.alone[name].table.predicted:
        return [name]
    uses = Counter(label for own in labels.values() for label in set(own))
    return [f"{name}_{{label}}", *["{label}"] * all(uses[label] == 1 for label in labels[name]), name]


def in_one_table(spec: JointSpec, name: str, names: Sequence[str]) -> Spec:
    """The head, with the columns that it has in this header. It never falls back on those of another head."""
    header = Header(names)
    readers = [with_table(spec, name, scores=columns) for columns in score_columns(spec, name)]
    wanted = [expected_of(reader).scores for reader in readers]
    for how_many in (all, any):
        for reader, columns in zip(readers, wanted, strict=True):
            if how_many(map(header.mentions, columns)):
                return reader
    other = f", nor {name!r}," * (wanted[0] != wanted[-1])
    raise ScoreError(
        f"no column {listing(wanted[0], 3)}{other} among {listing(names, 12)}; "
        "say where its scores are with `table.scores` under the head"
    )


def together(by_head: Mapping[str, Rows]) -> Rows:
    """Whatever one head's rows say of the rows themselves holds for all: their ids, weights and other columns."""
    named = {name: rows.ids for name, rows in by_head.items() if rows.ids is not None}
    _require_same_ids(named)
    shared: dict[str, Any] = {
        "ids": next(iter(named.values()), None),
        "weights": next((rows.weights for rows in by_head.values() if rows.weights is not None), None),
        "others": {name: column for rows in by_head.values() for name, column in rows.others.items()},
    }
    heads = {name: replace(rows, **shared) for name, rows in by_head.items()}
    return Rows(None, place=next(iter(heads.values())).place, heads=heads, **shared)


def _require_same_ids(ids: Mapping[str, Any]) -> None:
    first = next(iter(ids), "")
    for name, own in ids.items():
        if len(own) != len(ids[first]) and len(own.unique()) == len(ids[first].unique()):
            raise ScoreError(
                f"of the heads {listing([first, name])}, one has a row of the table for each position and one has not; "
                "give each id one row, with all of a sequence's scores in one cell"
            )
        require_same_sizes({first: len(ids[first]), name: len(own)})
        pairs = () if own.equals(ids[first]) else zip(own.to_pylist(), ids[first].to_pylist(), strict=True)
        for row, (given, wanted) in enumerate(pairs):
            if value_of(str(given)) != value_of(str(wanted)):
                cause = f"the id is {given!r} for the head {name!r}, and {wanted!r} for {first!r}; sort both alike"
                raise ScoreError(cause, row)


def by_head(spec: JointSpec, given: Any, what: str, takers: Collection[str] = ()) -> Mapping[str, Any]:
    """A mapping by head. Anything else is for each of the `takers` alike."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        if not takers:
            raise ScoreError(f"give `{what}` as a mapping by head, with keys among {listing(spec.heads)}")
        return dict.fromkeys(takers, given)
    for name in given:
        if name not in spec.heads:
            raise ScoreError(f"`{what}` goes by head, and there is no head {name!r}; {suggest(str(name), spec.heads)}")
    return given


def _record_keys(given: Any) -> list[Any] | None:
    if isinstance(given, list | tuple) and given and isinstance(given[0], Mapping):
        return list(dict.fromkeys(key for row in given if isinstance(row, Mapping) for key in row))
    return None


def _truth_by_head(spec: JointSpec, truth: Any) -> Mapping[str, Any]:
    """It may also be a table with a column for each head, or have the form of `Result.outputs`."""
    if truth is None:
        return {}
    if (keys := _record_keys(truth)) is not None:
        truth = {key: [row.get(key) if isinstance(row, Mapping) else None for row in truth] for key in keys}
    elif not isinstance(truth, Mapping) and (keys := column_names(truth)) is not None:
        truth = {key: truth[key] for key in keys if key in spec.heads}
    return by_head(spec, truth, "truth")


def _require_same_order(frames: Mapping[str, Any]) -> None:
    """Rows are matched by position, and pandas users expect the index to match them."""
    indexes = {name: frame.index for name, frame in frames.items() if hasattr(frame, "iloc")}
    for (before, first), (name, own) in zip(indexes.items(), list(indexes.items())[1:], strict=False):
        if len(own) == len(first) and not own.equals(first) and own.isin(first).all():
            raise ScoreError(f"the frames of {listing([before, name])} have their index in another order; sort both")


def any_rows(
    spec: Spec,
    scores: Any,
    lengths: Any = None,
    inputs: Any = None,
    truth: Any = None,
    with_truth: bool = False,
    need_inputs: bool = True,
    weights: Any = None,
    others: Collection[str] = (),
    tokens: Tokens = NO_TOKENS,
    allowed: Any = None,
    only: Collection[str] = (),
) -> Rows:
    """As `as_rows`, for one output or several heads. With `only`, the other heads need no scores."""
    if not isinstance(spec, JointSpec):
        rows = as_rows(spec, scores, lengths, inputs, truth, with_truth, need_inputs, weights, others, tokens)
        rows.allowed = allowed
        return rows
    heads = {name: spec.alone[name] for name in only} or spec.alone
    names = column_names(scores) or _record_keys(scores)
    is_one_table = names is not None and not (isinstance(scores, Mapping) and any(name in heads for name in names))
    scores = dict.fromkeys(heads, scores) if is_one_table else by_head(spec, scores, "scores")
    if missing := [name for name in heads if scores.get(name) is None]:
        raise ScoreError(f"there are no scores for the head {listing(missing)}")
    _require_same_order(scores)
    lengths = by_head(spec, lengths, "lengths", [name for name in heads if heads[name].traits.has_lengths])
    inputs = by_head(spec, inputs, "inputs", [name for name in heads if heads[name].inputs])
    truth, allowed = _truth_by_head(spec, truth), by_head(spec, allowed, "allowed")
    of_tokens = [
        by_head(spec, given, key, [name for name in heads if key in heads[name].traits.token_keys])
        for key, given in tokens._asdict().items()
    ]
    found = {}
    for name, alone in heads.items():
        header = Header(list(map(str, column_names(scores[name]) or _record_keys(scores[name]) or ())))
        with in_head(name):
            found[name] = any_rows(
                in_one_table(spec, name, header.names) if is_one_table else alone,
                scores[name],
                lengths.get(name),
                inputs.get(name),
                truth.get(name),
                with_truth=with_truth,
                need_inputs=need_inputs,
                weights=weights,
                others=[column for column in others if header.mentions(column)],
                tokens=Tokens(*(each.get(name) for each in of_tokens)),
                allowed=allowed.get(name),
            )
    return together(found)
