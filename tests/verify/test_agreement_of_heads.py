"""What `check` says of several heads, against enumeration. Set SEEDS for a longer run."""

import functools
import os
from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest

import decispec
from decispec.spec.definitions import violations

SEEDS = int(os.environ.get("SEEDS", 40))
TREE = [["r", "m"], ["r", "c"], ["m", "a"], ["m", "b"]]
TAGS = ["O", "B-X", "I-X"]


def sets_of(names):
    return [list(each) for size in range(len(names) + 1) for each in combinations(names, size)]


def arcs_of(words):
    return [[list(arc) for arc in each] for each in product(product(range(words + 1), "so"), repeat=words)]


# Each output with all that might be its decisions. No constraint below needs a longer one to be met or broken.
OUTPUTS = [
    ({"kind": "choice", "labels": list("abc")}, list("abc")),
    ({"kind": "subset", "labels": list("abc")}, sets_of("abc")),
    ({"kind": "subset", "labels": list("ab"), "constraints": [{"kind": "count", "min": 1, "max": 1}]}, sets_of("ab")),
    ({"kind": "hierarchy", "edges": TREE, "labels": list("abc"), "predict": "node"}, list("abcmr")),
    (
        {"kind": "sequence", "labels": TAGS, "scheme": "iob2"},
        [list(each) for length in range(1, 6) for each in product(TAGS, repeat=length)],
    ),
    (
        {"kind": "matching", "cover": "rows", "rows": list("ab"), "columns": list("uv")},
        [list(each) for each in product("uv", repeat=2)],
    ),
    ({"kind": "tree", "roots": "one", "labels": list("so")}, [tree for words in (1, 2, 3) for tree in arcs_of(words)]),
]


def head(output, **keys):
    return {"scores": {"kind": "utilities"}, "output": output, **keys}


def joined(constraints, **heads):
    return {"decispec": 1, "heads": heads, "constraints": constraints}


@functools.cache
def feasible(number):
    """One decision for each way in which the labels can occur."""
    output, decisions = OUTPUTS[number]
    spec = decispec.load({"decispec": 1, **head(output)})
    fine = (each for each in decisions if not violations(spec, each, 2))
    return list({tuple(sorted(spec.output.occurrences(each).labels)): each for each in fine}.values())


def drawn(seed):
    """A spec, and every pair of decisions that its heads could make alone."""
    rng = np.random.default_rng(seed)
    numbers = dict(zip("xy", rng.integers(len(OUTPUTS), size=2), strict=True))
    document = joined([], **{name: head(OUTPUTS[number][0]) for name, number in numbers.items()})
    labels = decispec.load(document).countable
    for i in range(rng.integers(1, 5)):
        a, b, c = rng.permutation(labels)[:3].tolist()
        rules = [
            {"kind": "implies", "if": a, "then": [b]},
            {"kind": "excludes", "of": [a, b]},
            {"kind": "any_of", "present": [a], "absent": [b, c][: rng.integers(3)]},
            {"kind": "count", "of": [a, b], "min": 1},
            {"kind": "count", "of": [a, b], "max": int(rng.integers(3))},
        ]
        document["constraints"].append(rules[rng.integers(len(rules))] | {"name": f"rule {i}"})
    return document, [dict(zip(numbers, each, strict=True)) for each in product(*map(feasible, numbers.values()))]


def verdict_is_true(seed):
    """Which verdicts were given."""
    document, pairs = drawn(seed)
    spec, report = decispec.load(document), decispec.check(document | {"deployed": {"kind": "componentwise"}})
    found = {finding.code: finding.witness for finding in report.findings}
    broken = [set(spec.violations(pair)) for pair in pairs]
    assert ("infeasible-output" in found) == all(broken)
    if all(broken):
        conflict = set(found["infeasible-output"]["conflict"])
        assert all(each & conflict for each in broken)
        if not any(alone.output.side_constraints for alone in spec.alone.values()):  # every pair obeys those
            assert not any(all(each & (conflict - {spare}) for each in broken) for spare in conflict)
        return ["conflict"]

    agreed = [pair for pair, names in zip(pairs, broken, strict=True) if not names]
    seen = {
        f"{name}.{label}"
        for pair in agreed
        for name, decision in pair.items()
        for label in spec.alone[name].output.occurrences(decision).labels
    }
    hidden = set(found.get("label-unreachable", {"labels": ()})["labels"])
    assert hidden == set(spec.countable) - seen

    is_proved = any(note.startswith("Proved: deciding each head alone") for note in report.notes)
    assert is_proved == (not any(broken))
    if not is_proved:
        witness, alone = found["deployed-infeasible"], decispec.Decoder(document).alone
        decided = {name: alone[name].decode([own]).outputs[0] for name, own in witness["scores"].items()}
        assert decided == witness["deployed"]
        assert spec.violations(decided) == witness["broken"] != []
    return ["proof" if is_proved else "counterexample", *["hidden"] * bool(hidden)]


def test_conflicts_hidden_labels_proofs_and_counterexamples_are_those_of_enumeration():
    verdicts = Counter(verdict for seed in range(SEEDS) for verdict in verdict_is_true(seed))
    assert set(verdicts) == {"conflict", "hidden", "proof", "counterexample"}


QUESTION = {
    "scores": {"kind": "probabilities", "positive": "yes"},
    "output": {"kind": "choice", "labels": ["no", "yes"]},
    "loss": {"kind": "zero_one"},
}
FOLLOWS = {"kind": "implies", "name": "y follows", "if": "x.yes", "then": "y.yes"}


def findings(document, *data):
    return [(finding.code, finding.path) for finding in decispec.check(document, *data).findings]


def test_a_conflict_names_a_constraint_of_one_head():
    few = head({"kind": "subset", "labels": list("ab"), "constraints": [{"kind": "count", "max": 1}]})
    both = {"kind": "count", "name": "three", "of": ["x.a", "x.b", "y.yes"], "min": 3}
    (finding,) = decispec.check(joined([both], x=few, y=QUESTION)).findings
    assert finding.witness == {"conflict": ["x.constraints[0]", "three"]}


def test_a_clash_that_only_long_sequences_have_is_not_proved_away():
    document = joined([{"kind": "count", "of": ["x.B-X", "y.yes"], "max": 500}], x=head(OUTPUTS[4][0]), y=QUESTION)
    report = decispec.check(document | {"deployed": {"kind": "componentwise"}})
    assert [finding.code for finding in report.findings] == ["not-proved"]


def test_an_action_that_only_the_other_head_calls_for_is_no_alarm():
    costly = QUESTION | {"loss": {"kind": "matrix", "rows": "actions", "values": [[0, 1], [2, 2]]}}
    assert ("action-never-optimal", "heads.y.loss.values[1]") in findings(joined([], x=QUESTION, y=costly))
    assert "action-never-optimal" not in dict(findings(joined([FOLLOWS], x=QUESTION, y=costly)))


@pytest.mark.parametrize(
    ("scores", "decision", "failure"),
    [
        ({"x": 0.9, "y": 0.4}, {"x": "yes", "y": "yes"}, None),
        ({"x": 0.75, "y": 0.25}, {"x": "yes", "y": "yes"}, None),  # a tie
        ({"x": 0.75, "y": 0.25}, {"x": "no", "y": "no"}, None),
        ({"x": 0.6, "y": 0.1}, {"x": "yes", "y": "yes"}, "decodes to {'x': 'no', 'y': 'no'}"),
        ({"x": 0.9, "y": 0.4}, {"x": "yes", "y": "no"}, "its decision breaks 'y follows'"),
        ({"x": 0.9, "y": 1.4}, {"x": "yes", "y": "yes"}, "bad scores: head 'y'"),
        ({"x": 0.9}, {"x": "yes", "y": "yes"}, "no entry for the head 'y'"),
    ],
)
def test_examples_are_decided_together(scores, decision, failure):
    document = joined([FOLLOWS], x=QUESTION, y=QUESTION) | {"expect": [{"scores": scores, "decision": decision}]}
    if failure is None:
        assert "1 of 1 examples under `expect` pass." in decispec.check(document).notes
    else:
        with pytest.raises(decispec.SpecError, match=failure):
            decispec.Decoder(document)


def test_the_audits_name_their_head_and_hold_the_truth_against_the_constraints():
    document, scores = joined([FOLLOWS], x=QUESTION, y=QUESTION), {"x": [0.9, 0.2], "y": [0.8, 0.3]}
    assert findings(document, scores, {"x": ["yes", "no"], "y": ["yes", "no"]}) == []
    assert findings(document, scores, {"x": ["yes", "no"], "y": ["no", "no"]}) == [("truth-infeasible", "constraints")]
    assert findings(document, scores | {"y": [0.8, np.nan]}) == [("scores-not-finite", "heads.y.scores.kind")]


SETS = {"scores": {"kind": "marginals", "assume": "independent"}, "output": OUTPUTS[1][0]}


@pytest.mark.parametrize(
    ("beside", "within", "path", "message"),
    [
        ({}, SETS | {"loss": {"kind": "f_beta", "empty": 1}}, "heads.z.loss.kind", "not a sum over its parts"),
        ({}, SETS | {"loss": {"kind": "zero_one"}}, "heads.z.loss.kind", "not a sum over its parts"),
        ({}, {"scores": {"kind": "margins"}}, "heads.z.scores.kind", "only an order"),
        ({}, {"weight": 0}, "heads.z.weight", "greater than 0"),
        ({}, {"batch": []}, "heads.z.batch", "works on one output"),
        ({}, {"expect": []}, "heads.z.expect", "for all the heads together"),
        ({}, {"table": {"header": False}}, "heads.z.table.header", "only a header"),
        ({"loss": {"kind": "zero_one"}}, {}, "loss", "each head has its own"),
        ({"batch": [{"kind": "capacity", "action": "yes", "max": 1}]}, {}, "batch", "works on one output"),
        ({"deployed": {"kind": "argmax"}}, {}, "deployed.kind", "does not decide several heads"),
        ({"constraints": [FOLLOWS | {"if": "yes"}]}, {}, "constraints[0].if", "which head"),
        ({"constraints": [FOLLOWS | {"if": "w.yes"}]}, {}, "constraints[0].if", "unknown head"),
        ({"constraints": [FOLLOWS | {"if": "x.maybe"}]}, {}, "constraints[0].if", "unknown action of 'x'"),
        ({"constraints": [{"kind": "pattern", "regex": "x.yes"}]}, {}, "constraints[0]", "about one head"),
    ],
)
def test_what_heads_cannot_do_is_refused_at_its_key(beside, within, path, message):
    (finding,) = decispec.check(joined([], x=QUESTION, y=QUESTION, z=QUESTION | within) | beside).findings
    assert (finding.code, finding.path) == ("invalid-spec", path)
    assert message in finding.message
