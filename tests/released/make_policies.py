"""Makes the samples of policies of version 1. It is run once, and never with later code.

It reads the specs in policies/, and writes there each one's policy and what it decided on a few rows.
"""

import json
from pathlib import Path

import numpy as np
from scipy.special import expit

import decispec
from decispec.fitting.policy import without_policy

HERE = Path(__file__).parent / "policies"
ROWS, KEPT = 4000, 40


def loans(random):
    inputs = {"amount": random.integers(100, 2000, ROWS), "region": random.choice(["north", "south"], ROWS)}
    return random.beta(1, 3, ROWS).round(4), None, inputs


def clinic(random):
    log_odds = random.normal(-1, 2, ROWS).round(3)
    return log_odds, np.where(random.random(ROWS) < expit(log_odds), "ill", "well"), {}


def birds(random):
    logits = random.normal(0, 2, (ROWS, 4)).round(3)
    return (
        logits,
        np.array(["wren", "robin", "tit", "finch"])[(logits + random.gumbel(size=logits.shape)).argmax(1)],
        {},
    )


for draw in (loans, clinic, birds):
    name, (scores, truth, inputs) = draw.__name__, draw(np.random.default_rng(0))
    fitted = decispec.fit(without_policy(HERE / f"{name}.yaml"), scores, truth, inputs=inputs or None)
    (HERE / f"{name}.json").write_text(fitted.policy.model_dump_json(indent=1) + "\n")
    rows = {
        "scores": scores[:KEPT].tolist(),
        "inputs": {key: each[:KEPT].tolist() for key, each in inputs.items()} or None,
    }
    outputs = decispec.Decoder(fitted).decode(**rows).outputs
    (HERE / f"{name}.decisions.json").write_text(json.dumps({"rows": rows, "outputs": outputs}) + "\n")
