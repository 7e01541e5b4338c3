"""The text of a draft."""

from __future__ import annotations

import json
import re

import numpy as np

from decispec.io.drafting.guessing import Guess, Named, guess_from
from decispec.io.files.opening import Source
from decispec.spec.outputs.schemes import fitting_schemes, span_pair


def _quoted(value: str | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_quoted, value))}]"
    is_plain = re.fullmatch(r"\w[\w.-]*", value) and value.lower() != "null"
    return value if is_plain else json.dumps(value, ensure_ascii=not value.isprintable())


def _suggestion(guess: Guess) -> tuple[str, str]:
    """A kind of score, and the evidence for it."""
    values = guess.values[~np.isnan(guess.values).any(1) & np.isfinite(guess.values).any(1)]
    finite = values[np.isfinite(values)]
    if not len(finite):
        return "logits", "no row of the sample is complete"
    span = f"they run from {finite.min():.3g} to {finite.max():.3g}"
    if values.min() >= 0 and values.max() <= 1.01:
        if guess.output == "spans":
            return "marginals", f"{span}, with one for each span and label"
        if guess.positive or np.abs(values.sum(1) - 1).max() <= 0.01:
            return "probabilities", f"{span}{'' if guess.positive else ' and every row sums to 1'}"
        return "marginals", f"{span} and the rows do not sum to 1, as with one sigmoid for each label"
    if values.max() <= 1e-6 and np.abs(np.exp(values).sum(1) - 1).max() <= 0.01:
        return "log_probabilities", f"{span} and their exponentials sum to 1 in every row"
    has_sigmoids = guess.positive or guess.output == "spans" or "{label}" in guess.table.get("truth", "")
    kind = "log_odds" if has_sigmoids else "logits"
    return (
        f"{kind} or margins",
        f"{span}; only the training loss tells: cross-entropy gives {kind}, hinge margins",
    )


def _table_lines(guess: Guess) -> list[str]:
    remarks = {"truth": f"  # or one of {_quoted(guess.other_truths[:8])}"} if guess.other_truths else {}
    return [f"  {key}: {_quoted(value)}{remarks.get(key, '')}" for key, value in sorted(guess.table.items())]


def draft(source: Source, named: Named) -> str:
    guess = guess_from(source, named)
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
    ]
    if output == "tree" and guess.labels:
        lines[-1] += "  # or spans, without `roots`, if the axes are (rows, start, width - 1, labels)"
    if guess.labels:
        lines.append(f"  labels: {_quoted(guess.labels)}  # what can be true, in column order")
    if output == "tree":
        lines.append("  roots: one  # or many")
    if output == "spans":
        lines.append("  overlap: none  # or nested. The axes must be (rows, start, width - 1, labels)")
    if output == "sequence" and span_pair(guess.labels) and (schemes := fitting_schemes(guess.labels)):
        lines.append(f"  scheme: FILL_IN  # the labels look like span tags; the likeliest first: {', '.join(schemes)}")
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
    if output == "choice" and (inputs := guess.inputs):
        lines += [
            "",
            f"# inputs: {_quoted(inputs[:8])}  # columns that a cost may depend on, as in 0.5 * {inputs[0]}",
        ]
    if guess.table:
        lines += ["", "table:", *_table_lines(guess)]
    return "\n".join(lines) + "\n"
