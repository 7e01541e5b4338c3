"""Drafting a spec from a score file. It suggests; what the scores mean is left for the user to declare."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field

import numpy as np

from decispec.io.files.arrays import ArrayFile
from decispec.io.files.opening import Source
from decispec.io.files.tables import TableFile
from decispec.io.records import Records
from decispec.solver.arrays import Floats
from decispec.spec.errors import ScoreError
from decispec.spec.loading.tables.dialect import fold

SAMPLE_ROWS = 2000
_TRUTH = ("truth", "label", "gold", "target", "y", "y_true", "class", "actual", "true_label", "outcome")
_POSITION = ("position", "pos", "token_index", "offset")


@dataclass
class Guess:
    """What a file seems to hold."""

    values: Floats  # (rows, columns): a sample of the scores
    labels: list[str]
    output: str = "choice"
    positive: str | None = None
    table: dict[str, str] = field(default_factory=dict)  # the spec's `table` section
    others: list[str] = field(default_factory=list)  # columns of numbers that are not scores


def _quoted(value: str | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_quoted, value))}]"
    is_plain = re.fullmatch(r"\w[\w.-]*", value) and value.lower() != "null"
    return value if is_plain else json.dumps(value, ensure_ascii=not value.isprintable())


def _from_array(source: ArrayFile) -> Guess:
    arrays = {key: source.array(key) for key in source.keys}
    floats = [key for key, array in arrays.items() if array.dtype.kind == "f" and array.ndim and array.size]
    if not floats:
        raise ScoreError("no array looks like scores", place=source.name)
    key = "scores" if "scores" in floats else max(floats, key=lambda key: arrays[key].ndim)
    return _from_values(np.asarray(arrays[key][:SAMPLE_ROWS], float), key)


def _from_values(values: Floats, key: str) -> Guess:
    table = {} if key == "scores" else {"scores": key}
    if values.ndim == 1:
        return Guess(values.reshape(-1, 1), labels=["0", "1"], positive="1", table=table)
    columns = values.shape[-1]
    rows = values.reshape(-1, columns)
    if values.ndim > 2 and values.shape[1] == values.shape[2]:
        return Guess(rows, labels=[], output="tree", table=table)
    labels = [str(i) for i in range(columns)]
    return Guess(rows, labels, output="choice" if values.ndim == 2 else "sequence", table=table)


def _role(name: str) -> str | None:
    if name == "id" or name.endswith("_id"):
        return "id"
    if name in _TRUTH:
        return "truth"
    return "position" if name in _POSITION else None


def _from_table(source: TableFile) -> Guess:
    names = [name.strip() for name in source.header]
    named = {name: at for at, name in enumerate(names) if name and not name.startswith("Unnamed")}
    table = next(source.batches(list(named.values())), None) if named else None
    if table is None or not table.num_rows:
        raise ScoreError("there are no rows below the header", place=source.name)
    records = Records(table.slice(0, SAMPLE_ROWS), names, source.place, source.mark(list(named.values())))
    numbers = {name: values for name, at in named.items() if (values := _numbers(records, at)) is not None}
    roles: dict[str, str] = {}
    for name in named:
        if (role := _role(fold(name))) and not (name in numbers and _has_fractions(numbers[name])):
            roles.setdefault(role, name)
    numbers = {name: values for name, values in numbers.items() if name not in roles.values()}
    is_long = "position" in roles and "id" in roles
    if not is_long:
        roles.pop("position", None)

    if listed := _from_lists(records, named):
        listed.table |= roles
        return listed
    prefix, columns = _score_columns(numbers, source.name)
    cells = records.column(named[roles["truth"]]).to_pylist() if "truth" in roles else []
    true_labels = sorted({str(cell).strip() for cell in cells})
    if set(true_labels) & set(columns):  # the truth shows that the prefix is part of the labels
        prefix = ""
    labels = [name.removeprefix(prefix) for name in columns]
    guess = Guess(np.column_stack([numbers[name] for name in columns]), labels, "sequence" if is_long else "choice")
    guess.table = {"scores": prefix + "{label}", **roles}
    if len(columns) == 1:
        guess.labels = true_labels if len(true_labels) == 2 else ["negative", "positive"]
        guess.positive = labels[0] if labels[0] in guess.labels else "FILL_IN"
        guess.table["scores"] = columns[0]
    elif (marks := _marks_prefix(set(numbers) - set(columns), labels)) is not None:
        guess.table.setdefault("truth", marks + "{label}")
        columns += [marks + label for label in labels]
    guess.others = [name for name in numbers if name not in columns]
    return guess


def _numbers(records: Records, at: int) -> Floats | None:
    """None unless nearly all the cells are numbers."""
    try:
        values = records.numbers(at, {})
    except ScoreError:
        return None
    return values if np.isnan(values).mean() < 0.1 else None


def _has_fractions(values: Floats) -> bool:
    return bool((values[np.isfinite(values)] % 1).any())


def _from_lists(records: Records, named: dict[str, int]) -> Guess | None:
    """A column that holds all of a row's scores in each cell."""
    for name, at in named.items():
        try:
            values = np.array(records.lists(at)[:1] if records.holds_lists(at) else [], float)
        except (ScoreError, TypeError, ValueError):
            continue
        if _has_fractions(values):
            return _from_values(values, name)
    return None


def _score_columns(numbers: dict[str, Floats], file: str) -> tuple[str, list[str]]:
    """The columns that look most like scores, and the prefix that their names share."""
    reals = [name for name, values in numbers.items() if _has_fractions(values)]
    if not reals:
        raise ScoreError("no column looks like scores: none holds fractions", place=file)
    shares = [name for name, values in numbers.items() if np.nanmin(values) >= 0 and np.nanmax(values) <= 1]
    if len(shares) > 1 and np.median(np.abs(np.nansum([numbers[name] for name in shares], 0) - 1)) <= 0.01:
        prefixes = set(map(_prefix, shares))
        return prefixes.pop() if len(prefixes) == 1 else "", shares

    groups: dict[str, list[str]] = {}
    for name in reals:
        groups.setdefault(_prefix(name), []).append(name)

    def size(prefix: str) -> float:
        return float(max(np.nanmax(np.abs(numbers[name])) for name in groups[prefix]))

    prefix = max(groups, key=lambda each: (len(groups[each]), -size(each)))
    if prefix:  # a column that is all 0 in the sample still belongs
        return prefix, [name for name in numbers if _prefix(name) == prefix]
    if len(groups[""]) == 1:
        return "", groups[""]
    # `sea_lion` belongs with `cat` and `dog` if its numbers are like theirs.
    alike = {each for each, names in groups.items() if len(names) == 1 and size(each) <= 2 * size("")}
    return "", [name for name in reals if _prefix(name) in {"", *alike}]


def _prefix(name: str) -> str:
    """`p_` in `p_good`, and `p` in `p0`."""
    found = re.match(r"[^_ :.]+[_ :.](?=.)|\D+(?=\d+$)", name)
    return found[0] if found else ""


def _marks_prefix(names: set[str], labels: list[str]) -> str | None:
    """The prefix of a second column for each label, which would be the truth."""
    prefixes = sorted(name.removesuffix(labels[0]) for name in names if name.endswith(labels[0]))
    return next((prefix for prefix in prefixes if all(prefix + label in names for label in labels)), None)


def _suggestion(guess: Guess) -> tuple[str, str]:
    """A kind of score, and the evidence for it."""
    values = guess.values[~np.isnan(guess.values).any(1) & np.isfinite(guess.values).any(1)]
    finite = values[np.isfinite(values)]
    if not len(finite):
        return "logits", "no row of the sample is complete"
    span = f"they run from {finite.min():.3g} to {finite.max():.3g}"
    if values.min() >= 0 and values.max() <= 1 + 1e-6:
        if guess.positive or np.abs(values.sum(1) - 1).max() <= 0.01:
            return "probabilities", f"{span}{'' if guess.positive else ' and every row sums to 1'}"
        return "marginals", f"{span} and the rows do not sum to 1, as with one sigmoid for each label"
    if values.max() <= 1e-6 and np.abs(np.exp(values).sum(1) - 1).max() <= 0.01:
        return "log_probabilities", f"{span} and their exponentials sum to 1 in every row"
    kind = "log_odds" if guess.positive or "{label}" in guess.table.get("truth", "") else "logits"
    return (
        f"{kind} or margins",
        f"{span}; only the training loss tells: cross-entropy gives {kind}, hinge margins",
    )


def draft(source: Source) -> str:
    guess = _from_array(source) if isinstance(source, ArrayFile) else _from_table(source)
    kind, why = _suggestion(guess)
    is_multilabel = kind.startswith(("marginals", "log_odds")) and not guess.positive and guess.output == "choice"
    output = "subset" if is_multilabel else guess.output
    lines = [
        f"# Drafted from {_quoted(source.name.rpartition('/')[2])}. Replace each FILL_IN, then run `decispec check`.",
        "decispec: 1",
        "",
        "scores:",
        f"  # They may be {kind}: {why}.",
        "  # Numbers cannot prove what they mean, so declare what the model's last layer gives.",
        "  kind: FILL_IN",
        *([f"  positive: {_quoted(guess.positive)}  # the label that the one column scores"] if guess.positive else []),
        "",
        "output:",
        f"  kind: {output}",
        f"  labels: {_quoted(guess.labels)}  # what can be true, in column order"
        if guess.labels
        else "  roots: one  # or many",
    ]
    if output == "sequence" and any(label.startswith("I-") for label in guess.labels):
        lines.append("  scheme: FILL_IN  # the labels look like span tags: iob1, iob2, bioes or bilou")
    if output == "choice":
        lines += [
            "  # actions: [approve, decline, review]  # what can be done, if not just the labels",
            "",
            "loss:",
            "  kind: zero_one  # every mistake costs the same; if not, use a table from a spreadsheet:",
            "  # kind: matrix",
            "  # rows: actions  # or labels: what the table's rows stand for",
            "  # values: {file: costs.csv}",
        ]
    else:
        lines += ["", "loss:", "  kind: hamming  # each wrong part costs 1"]
    if output == "choice" and (inputs := [name for name in guess.others if name.isidentifier()]):
        lines += [
            "",
            f"# inputs: {_quoted(inputs[:8])}  # columns that a cost may depend on, as in 0.5 * {inputs[0]}",
        ]
    if guess.table:
        lines += ["", "table:", *(f"  {key}: {_quoted(value)}" for key, value in sorted(guess.table.items()))]
    return "\n".join(lines) + "\n"
