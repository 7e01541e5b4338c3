"""Random scores of every kind, and what they mean by plain arithmetic on the rules in docs/spec.md.

A yes-or-no probability is worked as a distribution over (no, yes), so one formula serves both.
"""

from dataclasses import dataclass

import numpy as np
from draws import logits, numbers, pick, softmax
from scipy.special import expit, log_expit, log_softmax

MARGINS = ("margins", "ranking_scores")


@dataclass
class Scores:
    """The spec's `scores`, the rows as a user holds them, and each row's probabilities or values in float64."""

    section: dict
    rows: list
    meanings: list


def in_some_dtype(rng, rows, may_round=True):
    """The rows in a dtype that can hold them. Meanings are worked out from what is left after the cast."""
    sizes = np.abs(np.concatenate([np.ravel(row) for row in rows]))
    dtypes = [np.float64, np.float64, np.float64, np.float32]
    if sizes[np.isfinite(sizes)].max(initial=0) < 1000:
        dtypes.append(np.float16)
    if may_round and sizes.max() < 100:
        dtypes.append(pick(rng, np.int8, np.int64))
    dtype = pick(rng, *dtypes)
    if np.issubdtype(dtype, np.integer):
        rows = [np.round(row) for row in rows]
    return [np.asarray(row, dtype) for row in rows]


def widened(rows):
    return [row.astype(np.float64) for row in rows]


def finite_numbers(rng, shape, regime):
    return numbers(rng, shape, regime, forbid=0)


def normalised(weights):
    return weights / weights.sum(-1, keepdims=True)


def no_and_yes(log_odds):
    return np.stack([expit(-log_odds), expit(log_odds)], -1)


def capped(log_odds):
    return np.clip(log_odds, -745, 745)


def log_odds_against_the_rest(p):
    rest = p @ (1 - np.eye(p.shape[-1]))  # 1 - p would lose the digits of a small rest
    with np.errstate(divide="ignore"):
        return np.log(p) - np.log(rest)


# Calibrations


def draw_calibration(rng, kind, labels, is_softmax=False):
    """Margins need one; other kinds may have one. Without `labels`, one map serves every part."""
    options = ["temperature", "platt", "isotonic", *["bias"] * bool(labels or not is_softmax)]
    if kind not in MARGINS:
        options.append(None)

    def once_or_by_label(draw):
        return {label: draw() for label in labels} if labels and rng.random() < 0.5 else draw()

    match pick(rng, *options):
        case "temperature":
            return {"kind": "temperature", "temperature": pick(rng, 0.5, 1.7, 3)}
        case "bias":
            offset = {label: pick(rng, -0.7, 0, 0.4) for label in labels} if labels else 0.4
            return {"kind": "bias", "temperature": pick(rng, 0.5, 1.7, 3), "offset": offset}
        case "platt":
            slope = once_or_by_label(lambda: pick(rng, 0.6, 1, 1.5))
            intercept = once_or_by_label(lambda: pick(rng, -0.7, 0, 0.4))
            return {"kind": "platt", "slope": slope, "intercept": intercept}
        case "isotonic":
            knots = once_or_by_label(lambda: [[-3, 0.02], [0, pick(rng, 0.3, 0.6)], [0.5, 0.6], [2, 0.95]])
            return {"kind": "isotonic", "knots": knots}
    return None


def mapped_log_odds(calibration, x, labels):
    """What a Platt or isotonic map makes of each margin or log-odds in `x`, again as log-odds."""

    def setting(key, index):
        value = calibration[key]
        return value[labels[index[-1] if index else 0]] if isinstance(value, dict) else value

    mapped = np.empty(np.shape(x))
    for index, value in np.ndenumerate(x):
        if calibration["kind"] == "platt":
            mapped[index] = setting("slope", index) * value + setting("intercept", index)
        else:
            p = np.interp(value, *zip(*setting("knots", index), strict=True))
            mapped[index] = np.log(p / (1 - p))
    return mapped


# Priors


def draw_prior(rng, labels, *shares):
    if not labels or rng.random() < 0.5:
        return None
    return {key: {label: pick(rng, *shares) for label in labels} for key in ("trained", "deployed")}


def shares_of(prior, labels):
    return [np.array([prior[key][label] for label in labels]) for key in ("trained", "deployed")]


def with_class_prior(rng, scores, labels):
    """Shares need not sum to 1, as they may be counts."""
    prior = draw_prior(rng, labels, 0.05, 0.3, 1, 40)
    if prior is None:
        return scores
    trained, deployed = shares_of(prior, labels)
    meanings = [normalised(p * deployed / trained) for p in scores.meanings]
    return Scores(scores.section | {"prior": prior}, scores.rows, meanings)


# The kinds


def distributions(rng, regime, shapes, labels=None):
    """A distribution over the last axis. `labels` names that axis, if it holds classes."""
    kind = pick(rng, *["probabilities", "log_probabilities", "logits"] * 2, *MARGINS)
    draw = finite_numbers if kind in MARGINS else logits
    rows = [draw(rng, shape, regime) for shape in shapes]
    if kind == "probabilities":
        rows = [softmax(row) for row in rows]
    if kind == "log_probabilities":
        rows = [log_softmax(row, -1) for row in rows]
    rows = in_some_dtype(rng, rows, may_round="probabilities" not in kind)

    given = widened(rows)
    beliefs = [normalised(row) if kind == "probabilities" else softmax(row) for row in given]
    return corrected(rng, {"kind": kind}, rows, beliefs, labels)


def corrected(rng, section, rows, beliefs, labels):
    """Distributions, perhaps with a calibration and a prior."""
    kind = section["kind"]
    evidence = widened(rows) if kind in MARGINS else [capped(log_odds_against_the_rest(p)) for p in beliefs]
    calibration = draw_calibration(rng, kind, labels, is_softmax=True)
    if calibration and calibration["kind"] == "temperature":
        beliefs = [normalised(p ** (1 / calibration["temperature"])) for p in beliefs]
    elif calibration and calibration["kind"] == "bias":
        factors = np.exp([calibration["offset"][label] for label in labels])
        beliefs = [normalised(factors * p ** (1 / calibration["temperature"])) for p in beliefs]
    elif calibration:
        beliefs = [softmax(log_expit(mapped_log_odds(calibration, x, labels))) for x in evidence]
    return with_class_prior(rng, Scores(section | {"calibration": calibration}, rows, beliefs), labels)


def spoil_root(rows, nodes):
    for row in rows:
        row[nodes.index("n0")] = 7 if np.issubdtype(row.dtype, np.integer) else np.nan


def under_each_parent(rng, regime, count, edges, nodes, leaves):
    """A column for each node. The meanings are the leaves' probabilities."""
    kind, parents = pick(rng, "probabilities", "log_probabilities", "logits"), {child: above for above, child in edges}
    families = [[nodes.index(child) for above, child in edges if above == parent] for parent in nodes[len(leaves) :]]
    rows = np.zeros((count, len(nodes)))
    for family in families:
        drawn = logits(rng, (count, len(family)), regime)
        rows[:, family] = {"probabilities": softmax(drawn), "log_probabilities": log_softmax(drawn, 1)}.get(kind, drawn)
    rows = in_some_dtype(rng, list(rows), may_round=kind == "logits")
    shares = np.array(rows, float)
    for family in families:
        shares[:, family] = (normalised if kind == "probabilities" else softmax)(shares[:, family])

    def down_to(node):
        return shares[:, nodes.index(node)] * down_to(parents[node]) if node in parents else 1

    spoil_root(rows, nodes)
    beliefs = list(np.transpose([down_to(leaf) for leaf in leaves]))
    return corrected(rng, {"kind": kind, "over": "nodes"}, rows, beliefs, leaves)


def sigmoids_on_nodes(rng, regime, count, nodes):
    scores = yes_or_no(rng, regime, pick(rng, "marginals", "log_odds"), [len(nodes)] * count, None)
    spoil_root(scores.rows, nodes)
    return Scores(scores.section | {"over": "nodes"}, scores.rows, [p[..., 1] for p in scores.meanings])


def yes_or_no(rng, regime, kind, shapes, labels):
    """Each score speaks of one label or pair alone. The meanings have a last axis of (no, yes)."""
    if kind in MARGINS:
        rows = [finite_numbers(rng, shape, regime) for shape in shapes]
    elif kind == "log_odds":
        rows = [numbers(rng, shape, regime) * rng.choice([-1, 1], shape) for shape in shapes]
    elif regime in ("zeros", "huge"):
        rows = [rng.choice([0, 1, 0.5, 0.3, 1e-20, 1 - 1e-12], shape) for shape in shapes]
    else:
        rows = [expit(numbers(rng, shape, regime)) for shape in shapes]
    rows = in_some_dtype(rng, rows)

    given = widened(rows)
    if kind in ("marginals", "probabilities"):
        beliefs = [np.stack([1 - row, row], -1) for row in given]
        evidence = [log_odds_against_the_rest(p)[..., 1] for p in beliefs]
    else:
        beliefs, evidence = [no_and_yes(row) for row in given], given
    calibration = draw_calibration(rng, kind, labels)
    if calibration and calibration["kind"] == "temperature":
        beliefs = [no_and_yes(x / calibration["temperature"]) for x in evidence]
    elif calibration and calibration["kind"] == "bias":
        offsets = np.squeeze([calibration["offset"][label] for label in labels]) if labels else calibration["offset"]
        beliefs = [no_and_yes(x / calibration["temperature"] + offsets) for x in evidence]
    elif calibration:
        evidence = evidence if kind in MARGINS else map(capped, evidence)
        beliefs = [no_and_yes(mapped_log_odds(calibration, x, labels)) for x in evidence]
    return Scores({"kind": kind, "calibration": calibration}, rows, beliefs)


def marginals(rng, regime, shapes, labels=None):
    """A probability for each label or pair."""
    kind = pick(rng, *["marginals", "log_odds"] * 3, *MARGINS)
    scores = yes_or_no(rng, regime, kind, shapes, labels)
    beliefs = scores.meanings
    if prior := draw_prior(rng, labels, 0.05, 0.3, 0.5, 0.9):
        trained, deployed = shares_of(prior, labels)
        weights = np.stack([(1 - deployed) / (1 - trained), deployed / trained], -1)
        beliefs = [normalised(p * weights) for p in beliefs]
    return Scores(scores.section | {"prior": prior}, scores.rows, [p[..., 1] for p in beliefs])


def one_column(rng, regime, count, labels):
    """One number for each row, which scores the positive one of two labels."""
    kind, positive = pick(rng, "probabilities", "log_odds", "margins"), pick(rng, *labels)
    scores = yes_or_no(rng, regime, kind, [(1,)] * count, [positive])
    sides = [int(label == positive) for label in labels]
    rows = [row.reshape(()) for row in scores.rows]
    meanings = [p[0, sides] for p in scores.meanings]
    return with_class_prior(rng, Scores(scores.section | {"positive": positive}, rows, meanings), labels)


def order(rng, regime, shapes):
    """Margins with no calibration. The meanings are costs that put the labels in the same order."""
    rows = in_some_dtype(rng, [finite_numbers(rng, shape, regime) for shape in shapes])
    return Scores({"kind": pick(rng, *MARGINS)}, rows, [-row for row in widened(rows)])


def values(rng, regime, shapes):
    """Utilities or costs. The meanings are costs either way."""
    kind = pick(rng, "utilities", "costs")
    sign = -1 if kind == "utilities" else 1
    rows = in_some_dtype(rng, [numbers(rng, shape, regime, forbid=sign * np.inf) for shape in shapes])
    return Scores({"kind": kind}, rows, [sign * row for row in widened(rows)])


def samples(rng, width):
    """Draws of the true set."""
    counts = pick(rng, (1, 5, 5, 8), (5, 5, 5, 5))
    rows = in_some_dtype(rng, [1.0 * (rng.random((count, width)) < rng.random(width)) for count in counts])
    return Scores({"kind": "samples"}, rows, widened(rows))


def potentials(rng, regime, shapes):
    """A chain CRF. The meanings are its emissions."""

    def draw(shape):
        return logits(rng, shape, regime)

    width = shapes[0][-1]
    section = {"kind": "potentials", "transitions": draw((width, width)), "start": draw(width), "end": draw(width)}
    rows = in_some_dtype(rng, [draw(shape) for shape in shapes])
    return Scores(section, rows, widened(rows))
