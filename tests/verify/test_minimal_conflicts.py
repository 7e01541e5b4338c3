"""Conflicts and unreachable labels, against enumeration."""

from itertools import combinations

import numpy as np
import pytest
from by_definition import all_outputs, checked, codes, found, hierarchy, make, sequence, subset

import decispec
from decispec.spec.definitions import violations

MATCHING = {"kind": "matching", "rows": ["p", "q"], "columns": ["u", "v", "w"]}
# Each output, its labels, and the lengths that are enumerated.
SPACES = {
    "subset": (subset(labels="abcde"), list("abcde"), [1]),
    "sequence": (sequence(), list("abc"), [1, 2, 3, 4]),
    "tags": (sequence(labels=["O", "B-X", "I-X"], scheme="iob2"), ["O", "B-X", "I-X"], [1, 2, 3, 4]),
    "tree": ({"kind": "tree", "roots": "one", "labels": list("abc")}, list("abc"), [1, 2]),
    "matching": (MATCHING | {"cover": "rows"}, [f"{r}->{c}" for r in "pq" for c in "uvw"], [2]),
    "partial": (MATCHING | {"cover": "none"}, [f"{r}->{c}" for r in "pq" for c in "uvw"], [2]),
    "node_set": (hierarchy("node_set"), list("xyzwmn"), [1]),
}


def random_constraint(rng, labels, form):
    a, b, c = (str(label) for label in rng.choice(labels, 3, replace=False))
    kinds = [
        {"kind": "count", "of": [a, b], "min": int(rng.integers(1, 3))},
        {"kind": "count", "of": [a], "min": 1},
        {"kind": "count", "of": [a, b, c], "max": int(rng.integers(1, 3))},
        {"kind": "implies", "if": a, "then": [b]},
        {"kind": "excludes", "of": [a, b]},
        {"kind": "any_of", "present": [a], "absent": [b]},
        {"kind": "linear", "terms": {a: 0.1, b: 0.2, c: -0.1}, "max": 0.1},
    ]
    if form == "sequence":
        kinds += [{"kind": "transitions", "forbid": [[a, b], [b, b]], "start": [a, c]}]
        kinds += [{"kind": "pattern", "regex": f'"{a}"* ("{b}" | "{c}" "{a}")?'}]
    if form == "tree":
        kinds += [{"kind": "count", "of": [a, b], "max": int(rng.integers(2)), "per": "head"}]
    return kinds[rng.integers(len(kinds))]


def broken_by_each(spec, lengths):
    return ((each, set(violations(spec, each))) for n in lengths for each in all_outputs(spec, n))


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("seed", range(14))
def test_against_enumeration(space, seed):
    (output, labels, lengths), rng = SPACES[space], np.random.default_rng(seed)
    limits = [random_constraint(rng, labels, output["kind"]) | {"name": f"c{i}"} for i in range(rng.integers(3, 9))]
    if len(lengths) > 1:  # so that the enumeration is complete
        limits.append({"kind": "count", "name": "short", "max": max(lengths)})
    names = {limit["name"] for limit in limits}
    spec, report = checked(make("utilities", output | {"constraints": limits}))
    formed = [(each, broken) for each, broken in broken_by_each(spec, lengths) if broken <= names]
    feasible = [each for each, broken in formed if not broken]
    if feasible:
        if space in ("matching", "partial"):
            feasible = [[f"{r}->{c}" for r, c in zip("pq", each, strict=True)] for each in feasible]
        seen = {part[1] if space == "tree" else part for each in feasible for part in each}
        unseen = sorted(set(spec.countable) - seen)
        assert codes(report) == ["label-unreachable"] * bool(unseen)
        assert not unseen or sorted(report.findings[0].witness["labels"]) == unseen
        return
    conflict = set(found(report, "infeasible-output").witness["conflict"])
    assert codes(report) == ["infeasible-output"]
    assert all(broken & conflict for _, broken in formed)
    for rest in map(set, combinations(conflict, len(conflict) - 1)):
        if all(broken & rest for _, broken in formed):  # then a longer output must show that it can hold
            assert len(lengths) > 1 and "short" not in rest
            longer = [3, 4] if space == "tree" else [5, 6]
            assert any(broken <= names - rest for _, broken in broken_by_each(spec, longer))


@pytest.mark.parametrize(
    "output",
    [
        sequence({"kind": "count", "of": ["a"], "min": 500}),
        sequence({"kind": "pattern", "regex": "a b c a b c a b c"}),
        sequence({"kind": "linear", "terms": {"a": 7, "b": -11}, "min": 1, "max": 1}),
        sequence({"kind": "count", "max": 2}),
        {"kind": "tree", "roots": "one", "labels": ["a"], "constraints": [{"kind": "count", "min": 70}]},
        {"kind": "matching", "cover": "both", "constraints": [{"kind": "count", "min": 9}]},
    ],
)
def test_feasible_at_some_lengths_is_not_rejected(output):
    assert codes(decispec.check(make("utilities", output))) == []


def test_a_conflict_at_every_length():
    output = sequence(
        {"kind": "pattern", "name": "pairs", "regex": "(a b)+ c*"},
        {"kind": "count", "name": "spare", "of": ["c"], "max": 3},
        {"kind": "linear", "name": "more a", "terms": {"a": 1, "b": -1}, "min": 1},
    )
    report = decispec.check(make("utilities", output))
    assert found(report, "infeasible-output").witness["conflict"] == ["pairs", "more a"]


def test_too_few_columns_to_cover_the_rows():
    report = decispec.check(make("costs", MATCHING | {"cover": "columns"}))
    assert found(report, "infeasible-output").witness["conflict"] == ["cover"]
