"""Several heads, on rows where they clash."""

from functools import partial

import numpy as np
from harness import Race, names, rng, softmax
from ortools.sat.python import cp_model
from structures import tags

import decispec

INTENTS, TAGS, TOKENS = names(21), tags(161), 12
SCALE = 2**30
PEER = """
    num_workers: 1 absolute_gap_limit: 0
    cp_model_presolve: false cp_model_probing_level: 0 symmetry_level: 0 linearization_level: 2
"""  # about 1.5 times as fast here as the defaults


def declared(owners):
    """`owners` has, for each of the 80 types of slot, the intents that take it."""
    heads = {
        "intent": {"output": {"kind": "choice", "labels": INTENTS}, "loss": {"kind": "zero_one"}, "weight": 3},
        "slots": {"output": {"kind": "sequence", "labels": TAGS, "scheme": "iob2"}, "loss": {"kind": "hamming"}},
    }
    rules = [
        {"kind": "any_of", "present": [f"intent.{INTENTS[i]}" for i in own], "absent": [f"slots.B-T{kind}"]}
        for kind, own in enumerate(owners)
    ]
    heads = {name: {"scores": {"kind": "logits"}, **head} for name, head in heads.items()}
    return {"decispec": 1, "heads": heads, "constraints": rules}


def trained(random, owners, rows):
    """The truth obeys the rules, and has a lead over noise that is often too small."""
    intents, slots = random.normal(0, 1.5, (rows, len(INTENTS))), random.normal(0, 1.5, (rows, TOKENS, len(TAGS)))
    for row, intent in enumerate(random.integers(len(INTENTS), size=rows)):
        truth = np.zeros(TOKENS, int)
        for start in random.choice(range(0, TOKENS, 2), 3, replace=False):
            kind = random.choice([kind for kind, own in enumerate(owners) if intent in own])
            truth[start : start + 2] = 2 * kind + 1, random.choice([0, 2 * kind + 2])
        intents[row, intent] += 5
        slots[row, range(TOKENS), truth] += 6
    return {"intent": intents, "slots": slots}


def noise(random, owners, rows):
    """Nothing holds the heads together, so most tags break a rule."""
    return {
        "intent": random.normal(0, 2, (rows, len(INTENTS))),
        "slots": random.normal(0, 2, (rows, TOKENS, len(TAGS))),
    }


def model_of(owners):
    model = cp_model.CpModel()
    intent = [model.new_bool_var("") for _ in INTENTS]
    slots = [[model.new_bool_var("") for _ in TAGS] for _ in range(TOKENS)]
    for one in (intent, *slots):
        model.add_exactly_one(one)
    for kind, own in enumerate(owners):
        begin, inside = 2 * kind + 1, 2 * kind + 2
        for t, tag in enumerate(slots):
            model.add_bool_or([~tag[begin], *(intent[i] for i in own)])
            model.add_bool_or([~tag[inside], *(slots[t - 1][begin : inside + 1] if t else ())])
    return model


def intent_with_slots(draw, at_once, rows):
    random = rng()
    owners = [{kind % len(INTENTS), *random.integers(len(INTENTS), size=kind % 3).tolist()} for kind in range(80)]
    ours = decispec.Decoder(declared(owners), jobs=1).warm_up()
    drawn = draw(random, owners, 3 * rows)
    clashing = np.flatnonzero(np.array(ours.decode(drawn).method) != "heads-alone")[:rows]
    assert len(clashing) == rows
    scores = {name: own[clashing] for name, own in drawn.items()}

    model, solver = model_of(owners), cp_model.CpSolver()
    solver.parameters.parse_text_format(PEER)

    def peer():
        totals = []
        for intent, slots in zip(*scores.values(), strict=True):
            costs = np.append(3 * (1 - softmax(intent)), 1 - softmax(slots))
            model.clear_objective()
            model.proto.objective.vars.extend(range(len(costs)))
            model.proto.objective.coeffs.extend(np.rint(costs * SCALE).astype(int).tolist())
            solver.solve(model)
            totals.append(solver.objective_value / SCALE)
        return totals

    def decided(first):
        result = ours.decode({name: own[first : first + at_once] for name, own in scores.items()})
        return [own.indices for own in result.heads.values()], result.expected_loss

    def call():
        return [decided(first) for first in range(0, rows, at_once)]

    if rows <= 50:
        assert np.allclose(peer(), ours.decode(scores).expected_loss, rtol=0, atol=1e-7)
    return call, peer


RACES = [
    Race(f"intent with slots, {name}", "CP-SAT, model reused", rows, partial(intent_with_slots, draw, at_once), 16)
    for name, draw, at_once, rows in (
        ("rows that clash", trained, 10_000, 1_000),
        ("one row a call", trained, 1, 200),
        ("pure noise", noise, 10_000, 1_000),
    )
]
