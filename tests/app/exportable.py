"""Specs that can be exported, drawn at random, with rows for them; and the engines that run the result."""

import sqlite3

import duckdb
import numpy as np
import onnxruntime
import pyarrow as pa
from scipy.special import expit, log_softmax, softmax

import decispec

NAMES = ["plain", "it's", 'say "x"', "back\\", "two\nlines", "`tick`", "go'; --", "é ü", "/* x", "best offer", "1"]
INPUTS = {"amount": {"min": 0}, "choice": {"min": -4, "max": 8}, "region": {"values": ["north", "o'x", "7"]}}
INPUTS |= {"t": {"kind": "text"}}
COSTS = [
    "amount",
    "rate * amount",
    "amount / choice",
    "1 / 4 * choice - -amount",
    "min(amount, 2) / max(choice, 4)",
    "min(amount / choice, 5)",
    "max(3 / -choice, -2)",
    "1 / (1 + 1 / amount)",
    "amount - (choice - 2) * choice * choice",
]
CONDITIONS = [
    "amount > 3",
    "region == 'north' and amount <= 2",
    'not (region in ["o\'x", 7] or choice >= 1)',
    "amount / choice > 1",
    "choice != 0 and amount / choice < 2",
    "not 1 / choice > 0.25 or amount == 0",
    "t == region or 1 < choice < 3",
    "choice in [1, 2, 5] and t != 'x'",
    "rate > 2",
]
ONE_COLUMN = ["probabilities", "log_odds", "margins"]
COLUMN_EACH = ["probabilities", "log_probabilities", "logits", "margins", "ranking_scores", "utilities", "costs"]


def pick(rng, *options):
    return options[rng.integers(len(options))]


def _calibration(rng, columns):
    def knots():
        count = rng.integers(1, 7)
        heights = np.sort(rng.choice([0, 0, 0.1, 0.25, 0.5, 0.9, 1], count))
        return np.c_[np.sort(rng.choice(np.arange(-4.0, 5), count, replace=False)), heights].tolist()

    def setting(draw):
        return pick(rng, draw(), {label: draw() for label in columns})

    slope, intercept = setting(lambda: pick(rng, 1, 0.01, 0.6, 9, -1, 0)), setting(lambda: pick(rng, 0, rng.normal()))
    return pick(
        rng,
        {"kind": "temperature", "temperature": pick(rng, 0.05, 1, 1.7, 40)},
        {"kind": "platt", "slope": slope, "intercept": intercept},
        {"kind": "isotonic", "knots": setting(knots)},
    )


def _draw(rng):
    is_one_column = rng.random() < 0.35
    labels = rng.permutation(NAMES)[: 2 if is_one_column else rng.integers(2, 6)].tolist()
    kind = pick(rng, *(ONE_COLUMN if is_one_column else COLUMN_EACH))
    scores = {"kind": kind} | ({"positive": pick(rng, *labels)} if is_one_column else {})
    are_values = kind in ("utilities", "costs")
    if not are_values and rng.random() < 0.65:
        scores["calibration"] = _calibration(rng, [scores["positive"]] if is_one_column else labels)
    has_probabilities = not are_values and ("calibration" in scores or kind not in ("margins", "ranking_scores"))
    if has_probabilities and rng.random() < 0.4:
        deployed = [1, *rng.integers(0, 5, len(labels) - 1).tolist()]
        scores["prior"] = {"trained": dict.fromkeys(labels, 2), "deployed": dict(zip(labels, deployed, strict=True))}
    loss = pick(rng, *["matrix"] * 5, "zero_one", "absolute", "quadratic") if has_probabilities else "zero_one"
    actions = rng.permutation(NAMES)[: rng.integers(2, 5)].tolist() if loss == "matrix" else labels
    forbids = [
        {"kind": "forbid", "action": pick(rng, *actions), "when": pick(rng, *CONDITIONS)}
        for _ in range(rng.integers(4))
    ]
    spec = {
        "decispec": 1,
        "scores": scores,
        "output": {"kind": "choice", "labels": labels, "actions": actions, "ordinal": True, "constraints": forbids},
        "loss": None if are_values else {"kind": loss},
        "params": {"rate": 0.6},
        "inputs": INPUTS,
        "ties": pick(rng, "first", "last"),
        "table": {"id": "row id", "scores": "p {label}"},
    }
    if loss == "matrix":
        cells = [[pick(rng, *COSTS) if rng.random() < 0.2 else int(rng.integers(6)) for _ in labels] for _ in actions]
        spec["loss"] |= {"rows": "actions", "values": cells}
    return spec


def sound_spec(rng):
    while True:
        try:
            return decispec.Decoder(_draw(rng)).spec
        except decispec.SpecError:
            continue


def rows_for(spec, rng, size=300):
    """Scores and inputs, with ties, extremes and bad rows."""
    shape = (size, len(spec.columns))
    logits = rng.normal(size=shape) * rng.choice([1, 3, 60], (size, 1))
    logits[: size // 3] = rng.integers(-1, 2, shape)[: size // 3]
    if spec.scores.kind == "probabilities":
        scores = expit(logits) if spec.scores.positive else softmax(logits, 1)
    else:
        scores = log_softmax(logits, 1) if spec.scores.kind == "log_probabilities" else logits
    odd = rng.random(shape) < 0.04
    scores[odd] = rng.choice([np.nan, np.inf, -np.inf, 0, 1, 1.005, -0.5, -1e300], odd.sum())
    inputs = {
        "amount": rng.choice([0, 0, *range(9), 0.1, 1e6, -1, np.nan, np.inf], size),
        "choice": rng.integers(-4, 10, size) * 1.0,
        "region": rng.choice(np.array([*INPUTS["region"]["values"] * 9, "North", "", None], object), size),
        "t": rng.choice(np.array([*["x", "north", "7"] * 9, "", None], object), size),
    }
    return scores, inputs


def columns_for(spec, scores, inputs):
    named = {f"p {label}": column for label, column in zip(spec.columns, scores.T, strict=True)}
    return {"row id": np.arange(len(scores)), **named, **inputs}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def on_sqlite(query, columns, table="scores"):
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE {quoted(table)} ({', '.join(map(quoted, columns))})")
    rows = zip(*(np.asarray(values, object).tolist() for values in columns.values()), strict=True)
    database.executemany(f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * len(columns))})", rows)
    return database.execute(query).fetchall()


def on_duckdb(query, columns, table="scores"):
    database = duckdb.connect()
    database.register(table, pa.table(columns))
    return database.execute(query).fetchall()


def on_onnxruntime(model, spec, scores, inputs):
    texts = {name: np.array([text or "" for text in inputs[name]], object) for name in spec.text_inputs}
    feed = {"scores": scores[:, 0] if spec.scores.positive else scores, **inputs, **texts}
    return onnxruntime.InferenceSession(model).run(["decision", "expected_loss"], feed)


def assert_as_decoded(spec, scores, inputs, indices, losses, statuses=None):
    """Another action may be taken only where gains and costs cancel, or both risks are all but 0."""
    right = decispec.Decoder(spec).decode(scores, inputs=inputs, on_error="mark")
    expected = np.full(len(scores), np.nan) if right.expected_loss is None else right.expected_loss
    np.testing.assert_allclose(np.array(losses, float), expected, rtol=1e-9, atol=1e-12)
    assert list(statuses or right.status) == list(right.status)
    differs = np.array(indices) != right.indices
    assert (np.abs(expected[differs]) < 1e-14).all()


def assert_rows_as_decoded(spec, scores, inputs, rows):
    *_, decisions, losses, statuses = zip(*rows, strict=True)
    indices = [-1 if each is None else spec.actions.index(each) for each in decisions]
    assert_as_decoded(spec, scores, inputs, indices, losses, statuses)
