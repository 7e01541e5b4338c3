"""Heads that are too large to enumerate, and how a search over them ends. `test_contract.py` has the small ones."""

import os

import numpy as np
import pytest
from draws import pick, side_constraints
from work_limits import AN_HOUR, limit_work

import decispec
from decispec.solver.joint import branching

SEEDS = int(os.environ.get("SEEDS", 6))
TAGS = ["O", *(f"{prefix}-{kind}" for kind in "XYZ" for prefix in "BI")]
LOGITS, HAMMING = {"kind": "logits", "assume": "independent"}, {"kind": "hamming"}
SEQUENCE = {"kind": "sequence", "labels": TAGS, "scheme": "iob2"}
INTENT = {
    "scores": {"kind": "logits"},
    "output": {"kind": "choice", "labels": list("abcd")},
    "loss": {"kind": "zero_one"},
}
STEPS = np.random.default_rng(0).normal(size=(7, 7)).round(2).tolist()
STRUCTURES = [  # each with the shape of a row
    ({"scores": {"kind": "logits"}, "output": SEQUENCE, "loss": HAMMING}, (6, 7)),
    ({"scores": LOGITS, "output": SEQUENCE, "loss": {"kind": "spans", "false_negative": 4}}, (5, 7)),
    ({"scores": {"kind": "potentials", "transitions": STEPS}, "output": SEQUENCE, "loss": HAMMING}, (5, 7)),
    ({"scores": {"kind": "log_odds"}, "output": {"kind": "subset", "labels": list("abcdefgh")}, "loss": HAMMING}, (8,)),
    ({"scores": {"kind": "utilities"}, "output": {"kind": "spans", "labels": list("XY")}}, (5, 2, 2)),
    ({"scores": {"kind": "costs"}, "output": {"kind": "tree", "roots": "one", "labels": list("so")}}, (5, 5, 2)),
]


def drawn(seed, rows=4):
    """An intent and two structures, under rules that some output obeys."""
    rng = np.random.default_rng(seed)
    (first, one), (second, other) = STRUCTURES[seed % len(STRUCTURES)], pick(rng, *STRUCTURES)
    spec = {"decispec": 1, "heads": {"intent": INTENT | {"weight": 2.5}, "x": first, "y": second}}
    scores = {name: rng.normal(0, 2, (rows, *shape)) for name, shape in (("intent", (4,)), ("x", one), ("y", other))}
    labels = decispec.load(spec).countable
    while True:
        clashes = [{"kind": "excludes", "of": rng.permutation(labels)[:2].tolist()} for _ in range(4)]
        try:
            return decispec.Decoder(spec | {"constraints": clashes + side_constraints(rng, labels)}), scores
        except decispec.SpecError:
            continue


@pytest.mark.parametrize("seed", range(SEEDS))
def test_branching_agrees_with_one_model_for_the_row(seed):
    decoder, scores = drawn(seed)
    peer = decispec.Decoder(decoder.spec, "cpsat")
    for ours, theirs in zip(*(each.top(scores, 2, on_error="mark") for each in (decoder, peer)), strict=True):
        assert list(ours.status) == list(theirs.status)
        np.testing.assert_allclose(ours.expected_loss, theirs.expected_loss, atol=1e-8)
        assert not any(decoder.spec.violations(output) for output in ours.outputs if output)


def slots_of_intents():
    rules = [{"kind": "implies", "if": f"slots.B-{kind}", "then": f"intent.{own}"} for kind, own in ("Xa", "Yb", "Zc")]
    rules.append({"kind": "count", "of": ["slots.B-X", "slots.B-Y", "slots.B-Z"], "min": 1, "max": 2})
    spec = {"decispec": 1, "heads": {"intent": INTENT | {"weight": 3}, "slots": STRUCTURES[0][0]}, "constraints": rules}
    rng = np.random.default_rng(0)
    return decispec.Decoder(spec), {"intent": rng.normal(0, 2, (60, 4)), "slots": rng.normal(0, 2, (60, 5, 7))}


def test_only_rows_that_clash_are_joined():
    decoder, scores = slots_of_intents()
    result, alone = decoder.decode(scores), {name: decoder.alone[name].decode(own) for name, own in scores.items()}
    for row, (output, method) in enumerate(zip(result.outputs, result.method, strict=True)):
        apart = {name: own.outputs[row] for name, own in alone.items()}
        assert (method == "heads-alone") == (not decoder.spec.violations(apart)) == (output == apart)
    assert set(result.method) == {"heads-alone", "branch-and-bound"}
    shares = result.heads
    np.testing.assert_allclose(result.expected_loss, 3 * shares["intent"].expected_loss + shares["slots"].expected_loss)


@pytest.mark.parametrize("nodes", [0, 8])
def test_a_search_that_is_stopped_keeps_an_honest_status_and_bound(nodes, monkeypatch):
    decoder, scores = slots_of_intents()
    best = decoder.decode(scores).expected_loss
    monkeypatch.setattr(branching, "_NODES", nodes)
    handed_over = decoder.decode(scores)
    assert "cpsat" in handed_over.method
    np.testing.assert_allclose(handed_over.expected_loss, best)

    asked = limit_work(monkeypatch, 0.0)
    stopped = decoder.decode(scores, time_limit=AN_HOUR)
    assert 0 < max(asked) <= AN_HOUR
    assert {"optimal", "feasible"} <= set(stopped.status) <= {"optimal", "feasible", "unknown"}
    assert (stopped.bound <= best + 1e-12).all()
    is_optimal = stopped.status == "optimal"
    np.testing.assert_allclose(stopped.expected_loss[is_optimal], best[is_optimal])
    for output, status in zip(stopped.outputs, stopped.status, strict=True):
        assert output is None if status == "unknown" else not decoder.spec.violations(output)


@pytest.mark.parametrize("engine", ["auto", "cpsat"])
@pytest.mark.parametrize(("ties", "winner"), [("first", "b"), ("last", "d")])
def test_a_heads_rule_for_ties_holds_after_a_clash(engine, ties, winner):
    head = {"scores": {"kind": "utilities"}, "output": INTENT["output"]}
    rules = [{"kind": "excludes", "of": ["x.a", "y.a"]}]
    decoder = decispec.Decoder(
        {"decispec": 1, "heads": {"x": head, "y": head | {"ties": ties}}, "constraints": rules}, engine
    )
    result = decoder.decode({"x": [[9, 0, 0, 0]], "y": [[2, 1, 1, 1]]})
    assert (result.outputs, result.value.tolist(), result.expected_loss) == ([{"x": "a", "y": winner}], [10], None)


def test_an_infeasible_row_names_the_rules_that_it_cannot_obey():
    decoder, scores = slots_of_intents()
    allowed = np.ones((60, 4), bool)
    allowed[7] = [False, False, False, True]
    with pytest.raises(decispec.InfeasibleError, match=r"row 7: the heads cannot agree.*constraints\[3\].*'intent'"):
        decoder.decode(scores, allowed={"intent": allowed})
    marked = decoder.decode(scores, allowed={"intent": allowed}, on_error="mark")
    assert [row for row, output in enumerate(marked.outputs) if output is None] == [7]
