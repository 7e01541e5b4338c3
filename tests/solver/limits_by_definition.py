"""Random batch limits of every kind, and whether a plan keeps to each, in exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
from draws import pick

ACTIONS = ["ship", "inspect", "scrap"]
INPUTS = {"value": {"min": 0}, "staff": {}, "line": {"values": ["x", "y", "z"]}, "shift": {"kind": "text"}}
FORBID = {"kind": "forbid", "name": "hazard", "action": "ship", "when": "value > 6 and line != 'x'"}


def document(limits, forbid=True, **more):
    return {
        "decispec": 1,
        "scores": {"kind": "probabilities", "positive": "faulty"},
        "output": {
            "kind": "choice",
            "labels": ["sound", "faulty"],
            "actions": ACTIONS,
            "constraints": [FORBID] * forbid,
        },
        "loss": {"kind": "matrix", "rows": "actions", "values": [[0, "recall * value"], [1, 1], ["value", 0]]},
        "params": {"recall": 3},
        "inputs": INPUTS,
        "batch": limits,
        **more,
    }


def parts(rng, rows, is_coarse=True):
    """Coarse numbers are exact in binary, and tie often."""
    shift = rng.integers(0, 2, rows)
    p = rng.integers(0, 9, rows) / 8 if is_coarse else rng.beta(1, 3, rows)
    value = rng.integers(1, 9, rows) * 1.0 if is_coarse else rng.uniform(1, 8, rows).round(2)
    line = rng.choice(["x", "y", "z"], rows)
    return p, {"value": value, "staff": shift + 1.0, "line": line, "shift": np.array(["early", "late"])[shift]}


def risks_of(p, inputs, forbid=True):
    value = inputs["value"]
    risks = np.column_stack([3 * value * p, np.ones(len(p)), value * (1 - p)])
    risks[forbid & (value > 6) & (inputs["line"] != "x"), 0] = np.inf
    return risks


def draw_limit(rng, scale=1):
    per, action = pick(rng, [], [], ["shift"], ["line"], ["shift", "line"]), pick(rng, *ACTIONS)
    by_shift = ["shift", *per[1:]]
    return pick(
        rng,
        {"kind": "capacity", "action": action, "per": per, "max": int(rng.integers(3)) * scale},
        {"kind": "capacity", "action": action, "per": per, "min": scale, "max_share": 0.75},
        {"kind": "capacity", "action": action, "per": per, "min_share": pick(rng, 0.2, 0.5)},
        {"kind": "capacity", "action": "inspect", "per": by_shift, pick(rng, "min", "max"): "staff"},
        {"kind": "budget", "spend": {"ship": "value * p(faulty)", "inspect": 0.5}, "per": per, "max": 2 * scale},
        {"kind": "budget", "spend": {"scrap": "value", "ship": -1}, "per": by_shift, "max": "staff"},
        {"kind": "parity", "action": action, "by": "line", "per": per[:1] * ("shift" in per), "max_difference": 0.25},
        {"kind": "parity", "action": action, "by": "shift", "min_ratio": pick(rng, 1 / 3, 0.8, 1)},
    )


def keeps_to(limit, plans, p, inputs):
    """(plans,), from (plans, rows)."""
    keys = [tuple(inputs[name][row] for name in limit.get("per", [])) for row in range(len(p))]
    kept = np.ones(len(plans), bool)
    for key in set(keys):
        rows = np.array([each == key for each in keys])
        own = {name: values[rows] for name, values in inputs.items()}
        sizes = {
            side: own[size][0] if isinstance(size, str) else size
            for side in ("min", "max")
            if (size := limit.get(side)) is not None
        }
        kept &= KINDS[limit["kind"]](limit | sizes, plans[:, rows], p[rows], own)
    return kept


def _capacity(limit, plans, p, inputs):
    count = (plans == ACTIONS.index(limit["action"])).sum(1)
    least = max(limit.get("min", 0), math.ceil(Fraction(str(limit.get("min_share", 0))) * len(p)))
    most = min(limit.get("max", len(p)), math.floor(Fraction(str(limit.get("max_share", 1))) * len(p)))
    return (least <= count) & (count <= most)


def _budget(limit, plans, p, inputs):
    known = {"value": inputs["value"], "value * p(faulty)": inputs["value"] * p}
    spent = sum(((plans == ACTIONS.index(a)) * known.get(cell, cell)).sum(1) for a, cell in limit["spend"].items())
    return spent <= limit["max"] + 1e-9


def _parity(limit, plans, p, inputs):
    groups = [inputs[limit["by"]] == value for value in set(inputs[limit["by"]])]
    common = math.lcm(*(int(group.sum()) for group in groups))
    taken = plans == ACTIONS.index(limit["action"])
    shares = np.array([taken[:, group].sum(1) * (common // group.sum()) for group in groups]).astype(object)
    least, most = shares.min(0), shares.max(0)
    difference, ratio = (Fraction(str(limit.get(*each))) for each in (("max_difference", 1), ("min_ratio", 0)))
    return (
        (most - least <= math.floor(difference * common)) & (least * ratio.denominator >= most * ratio.numerator)
    ).astype(bool)


KINDS = {"capacity": _capacity, "budget": _budget, "parity": _parity}
