"""What each generator must draw, so that a change to one cannot quietly stop testing something."""

import numpy as np


def each_of(key, *values):
    return {f"{key}: {value}" for value in values}


def features_of(case):
    scores, output, loss = case.spec["scores"], case.spec["output"], case.spec.get("loss")
    dtype = case.scores[0].dtype
    found = {f"scores: {scores['kind']}", f"dtype: {'integer' if np.issubdtype(dtype, np.integer) else dtype}"}
    found |= {f"constraint: {rule['kind']}" for rule in output.get("constraints", [])}
    settings = ("scheme", "overlap", "cover", "roots", "projective", "predict")
    found |= {f"{key}: {output[key]}" for key in settings if key in output}
    if loss:
        found.add(f"loss: {loss['kind']}")
    if calibration := scores.get("calibration"):
        found.add(f"calibration: {calibration['kind']}")
        if any(isinstance(setting, dict) for setting in calibration.values()):
            found.add("calibration by label")
    elif scores["kind"] in ("margins", "ranking_scores"):
        found.add("an order alone")
    if scores.get("prior"):
        found.add("prior after calibration" if calibration else "prior")
    if scores.get("positive"):
        found.add(f"positive: {scores['kind']}")
    if scores.get("over"):
        found.add(f"over nodes: {scores['kind']}")
    if case.inputs:
        found.add("inputs")
    if case.is_single and any(len(case.tied(row)) > 1 for row in range(len(case.scores))):
        found.add(f"a tie for the {case.spec['ties']}")
    return found


ALWAYS = {
    *each_of("scores", "utilities", "costs", "margins", "ranking_scores"),
    *each_of("calibration", "temperature", "bias", "platt", "isotonic"),
    *each_of("dtype", "float64", "float32", "float16", "integer"),
    "loss: zero_one",
}
DISTRIBUTIONS = each_of("scores", "probabilities", "log_probabilities", "logits")
MARGINALS = each_of("scores", "marginals", "log_odds")
CLASSES = {"prior", "prior after calibration", "calibration by label"}
SINGLE = {"a tie for the first", "a tie for the last", "an order alone", "loss: matrix"}
CONSTRAINTS = each_of("constraint", "count", "implies", "excludes", "any_of", "linear")

REQUIRED = {
    "choice": {
        *ALWAYS, *DISTRIBUTIONS, *CLASSES, *SINGLE,
        *each_of("positive", "probabilities", "log_odds", "margins"),
        *each_of("loss", "absolute", "quadratic"),
        "inputs",
        "constraint: forbid",
    },
    "subset": {
        *ALWAYS, *MARGINALS, *CLASSES, *CONSTRAINTS,
        *each_of("loss", "hamming", "f_beta"),
        "scores: samples",
    },
    "shortlist": {*ALWAYS - {"loss: zero_one"}, *DISTRIBUTIONS, *CLASSES, *CONSTRAINTS, "loss: hamming"},
    "sequence": {
        *ALWAYS, *DISTRIBUTIONS, *CLASSES, *CONSTRAINTS,
        *each_of("loss", "hamming", "matrix"),
        *each_of("constraint", "transitions", "pattern"),
        *each_of("scheme", None, "iob1", "iob2", "ioe2", "bioes", "bilou", "bmes"),
        "scores: potentials",
    },
    "entities": {
        *ALWAYS - each_of("scores", "utilities", "costs") - {"loss: zero_one"}, *DISTRIBUTIONS, *CLASSES, *CONSTRAINTS,
        *each_of("constraint", "transitions", "pattern"),
        *each_of("scheme", "iob1", "iob2", "ioe2", "bioes", "bilou", "bmes"),
        "scores: potentials",
        "loss: spans",
    },
    "spans": {
        *ALWAYS - {"loss: zero_one"}, *MARGINALS, *CLASSES, *CONSTRAINTS,
        *each_of("overlap", "none", "nested"),
        "loss: hamming",
    },
    "matching": {
        *ALWAYS, *MARGINALS, *CONSTRAINTS,
        *each_of("cover", "rows", "columns", "both", "none"),
        "loss: hamming",
    },
    "tree": {
        *(ALWAYS - {"calibration: bias"}), *DISTRIBUTIONS,
        *each_of("roots", "one", "many"),
        *each_of("projective", True, False),
        "constraint: count",
        "loss: hamming",
    },
    "hierarchy": {
        *ALWAYS, *DISTRIBUTIONS, *CLASSES, *SINGLE, *CONSTRAINTS,
        *each_of("loss", "hamming", "hf_beta", "tree_distance", "lca_height", "wu_palmer", "zhao"),
        *each_of("predict", "leaf", "node", "node_set"),
        *each_of("over nodes", "probabilities", "log_probabilities", "logits"),
    },
    "node_graph": {
        *CONSTRAINTS,
        *each_of("over nodes", "marginals", "log_odds"),
        *each_of("calibration", "temperature", "bias", "platt", "isotonic"),
    },
}  # fmt: skip
