"""Drafting a spec from a score file. It suggests; what the scores mean is left for the user to declare."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field

import numpy as np

from decispec.files.arrays import ArrayFile
from decispec.files.scores import Source
from decispec.files.tables import TableFile
from decispec.records import Records, is_nested
from decispec.solver.arrays import Floats
from decispec.spec.errors import ScoreError
from decispec.spec.tables.dialect import fold

SAMPLE_ROWS = 2000
_TRUTH = ("truth", "label", "gold", "target", "y", "y_true", "class", "actual", "true_label", "outcome")
_POSITION = ("position", "pos", "token_index", "offset")


@dataclass
class Sighting:
    """What a file seems to hold."""

    values: Floats
    labels: list[str]
    output: str = "choice"
    positive: str | None = None
    table: dict[str, str | list[str]] = field(default_factory=dict)
    others: list[str] = field(default_factory=list)


def _quoted(value: str | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_quoted, value))}]"
    return (
        value
        if re.fullmatch(r"\w[\w.-]*", value) and value.lower() != "null"
        else json.dumps(value, ensure_ascii=not value.isprintable())
    )


def _from_array(source: ArrayFile) -> Sighting:
    arrays = {key: source.array(key) for key in source.keys}
    floats = [key for key, array in arrays.items() if array.dtype.kind == "f" and array.ndim and array.size]
    if not floats:
        raise ScoreError("no array looks like scores", place=source.name)
    key = "scores" if "scores" in floats else max(floats, key=lambda key: arrays[key].ndim)
    values = np.asarray(arrays[key][:SAMPLE_ROWS], float)
    output = "choice" if values.ndim < 3 else "tree" if values.shape[1] == values.shape[2] else "sequence"
    labels = [] if output == "tree" else [str(i) for i in range(2 if values.ndim == 1 else values.shape[-1])]
    return Sighting(
        values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1),
        labels,
        output,
        "1" if values.ndim == 1 else None,
        {"scores": key} if key != "scores" else {},
    )


def _role(name: str) -> str | None:
    if name == "id" or name.endswith("_id"):
        return "id"
    return "truth" if name in _TRUTH else "position" if name in _POSITION else None


def _from_table(source: TableFile) -> Sighting:
    names = [name.strip() for name in source.header]
    named = [at for at, name in enumerate(names) if name and not name.startswith("Unnamed")]
    table = next(source.batches(named), None) if named else None
    if table is None:
        raise ScoreError("there are no rows below the header", place=source.name)
    records = Records(table.slice(0, SAMPLE_ROWS), names, str, source.mark(named))
    numbers = {}
    for at in named:
        try:
            if not is_nested(records.column(at)) and np.isnan(values := records.numbers(at, {})).mean() < 0.1:
                numbers[names[at]] = values
        except ScoreError:
            continue
    found: dict[str, str | list[str]] = {}
    for name in names:
        is_fraction = name in numbers and (numbers[name] % 1 > 0).any()
        if (role := _role(fold(name))) and not is_fraction:
            found.setdefault(role, name)
    reals = [name for name, values in numbers.items() if (np.nan_to_num(values, posinf=0, neginf=0) % 1 != 0).any()]
    if not reals:
        raise ScoreError("no column looks like scores: none holds fractions", place=source.name)

    groups: dict[str, list[str]] = {}
    for name in reals:
        start = re.match(r"[^_ :.]+[_ :.]", name)
        groups.setdefault(start[0] if start else "", []).append(name)
    prefix, columns = max(
        groups.items(),
        key=lambda group: (len(group[1]), -max(np.nanmax(np.abs(numbers[name])) for name in group[1])),
    )
    if prefix:  # a column that is all 0 in the sample still belongs
        columns = [name for name in numbers if name.startswith(prefix) and name not in found.values()]
    sighting = Sighting(
        np.column_stack([numbers[name] for name in columns]),
        [name.removeprefix(prefix) for name in columns],
        table=found,
    )
    found["scores"] = prefix + "{label}"
    if len(columns) == 1:
        cells = records.column(names.index(str(found["truth"]))).to_pylist() if "truth" in found else []
        seen = sorted({str(cell).strip() for cell in cells})
        sighting.labels = seen if len(seen) == 2 else ["negative", "positive"]
        own = columns[0].removeprefix(prefix)
        sighting.positive, found["scores"] = own if own in sighting.labels else "FILL_IN", columns[0]
    marks = {name.removesuffix(sighting.labels[0]) for name in names if name.endswith(sighting.labels[0])} - {prefix}
    for mark in sorted(marks):
        if len(columns) > 1 and all(mark + label in numbers for label in sighting.labels):
            found.setdefault("truth", mark + "{label}")
    if "position" in found and "id" in found:
        sighting.output = "sequence"
    else:
        found.pop("position", None)
    templates = [str(each).replace("{label}", label) for each in found.values() for label in sighting.labels]
    sighting.others = [name for name in numbers if name not in templates]
    return sighting


def _suggestion(seen: Sighting) -> tuple[str, str]:
    """A kind of score, and the evidence for it."""
    values = seen.values[~np.isnan(seen.values).any(1) & np.isfinite(seen.values).any(1)]
    finite = values[np.isfinite(values)]
    if not len(finite):
        return "logits", "no row of the sample is complete"
    span = f"they run from {finite.min():.3g} to {finite.max():.3g}"
    if values.min() >= 0 and values.max() <= 1 + 1e-6:
        if seen.positive or np.abs(values.sum(1) - 1).max() <= 0.01:
            return "probabilities", f"{span}{'' if seen.positive else ' and every row sums to 1'}"
        return "marginals", f"{span} and the rows do not sum to 1, as with one sigmoid for each label"
    if values.max() <= 1e-6 and np.abs(np.exp(values).sum(1) - 1).max() <= 0.01:
        return "log_probabilities", f"{span} and their exponentials sum to 1 in every row"
    kind = "log_odds" if seen.positive or "{label}" in seen.table.get("truth", "") else "logits"
    return (
        f"{kind} or margins",
        f"{span}; only the training loss tells: cross-entropy gives {kind}, hinge margins",
    )


def draft(source: Source) -> str:
    seen = _from_array(source) if isinstance(source, ArrayFile) else _from_table(source)
    kind, why = _suggestion(seen)
    output = (
        "subset"
        if kind.startswith(("marginals", "log_odds")) and not seen.positive and seen.output == "choice"
        else seen.output
    )
    lines = [
        f"# Drafted from {_quoted(source.name.rpartition('/')[2])}. Replace each FILL_IN, then run `decispec check`.",
        "decispec: 1",
        "",
        "scores:",
        f"  # They may be {kind}: {why}.",
        "  # Numbers cannot prove what they mean, so declare what the model's last layer gives.",
        "  kind: FILL_IN",
        *([f"  positive: {_quoted(seen.positive)}  # the label that the one column scores"] if seen.positive else []),
        "",
        "output:",
        f"  kind: {output}",
        f"  labels: {_quoted(seen.labels)}  # what can be true, in column order"
        if seen.labels
        else "  roots: one  # or many",
    ]
    if output == "sequence" and any(label.startswith("I-") for label in seen.labels):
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
    if output == "choice" and (inputs := [name for name in seen.others if name.isidentifier()]):
        lines += [
            "",
            f"# inputs: {_quoted(inputs[:8])}  # columns that a cost may depend on, as in 0.5 * {inputs[0]}",
        ]
    if seen.table:
        lines += ["", "table:", *(f"  {key}: {_quoted(value)}" for key, value in sorted(seen.table.items()))]
    return "\n".join(lines) + "\n"
