"""What `diff` lists, and whether its witnesses replay."""

import numpy as np
import pytest
from by_definition import TRIAGE, choice, hierarchy, make, matrix, random_scores, regret_of, sequence, subset

import decispec
from decispec.verify.changes import changes
from decispec.verify.difference import Difference

PLAIN = make("probabilities", choice(), matrix(TRIAGE))
PRIOR = {"trained": {"A": 1, "B": 1, "C": 1}, "deployed": {"A": 5, "B": 1, "C": 1}}
TAGS = ["O", "B-X", "I-X"]


def compared(old, new):
    specs = decispec.load(old), decispec.load(new)
    return specs, changes(*specs), Difference(*specs).find()


def two(missed, **others):
    return make({"kind": "log_odds", "positive": "B"}, choice("AB"), matrix([[0, missed], [1, 0]]), **others)


@pytest.mark.parametrize(
    "old, new",
    [
        (PLAIN, PLAIN | {"loss": matrix([[0, 1, 2], [1, 0, 0.2001], [1, 1, 0]])}),
        (PLAIN, PLAIN | {"ties": "last"}),
        (PLAIN, PLAIN | {"loss": {"kind": "zero_one"}}),
        (PLAIN, PLAIN | {"scores": {"kind": "logits"}}),
        (PLAIN, PLAIN | {"scores": {"kind": "probabilities", "prior": PRIOR}}),
        (PLAIN, PLAIN | {"output": choice("CBA")}),
        (PLAIN, make("probabilities", choice(actions=[*"ABC", "refer"]), matrix([*TRIAGE, [0.45] * 3]))),
        (two(5), two(5.01)),
        (two(1e10), two(1e11)),
        (two(5), two("0.1 * amount", inputs=["amount"])),
        (make("utilities", choice(actions=["go", "stay"])), make("costs", choice(actions=["go", "stay"]))),
        (make("marginals", subset(), "hamming"), make("marginals", subset({"kind": "count", "min": 1}), "hamming")),
        (
            make("logits", sequence(labels=TAGS), "hamming"),
            make("logits", sequence(labels=TAGS, scheme="iob2"), "hamming"),
        ),
        (make("costs", {"kind": "tree", "roots": "one"}), make("costs", {"kind": "tree", "roots": "many"})),
        (make("costs", {"kind": "matching", "cover": "none"}), make("costs", {"kind": "matching", "cover": "both"})),
        (make("logits", hierarchy("node"), "zhao"), make("logits", hierarchy("node"), "tree_distance")),
        (make("utilities", hierarchy("node_set")), make("costs", hierarchy("node_set"))),
    ],
)
def test_the_witness_gets_each_specs_optimum(old, new):
    (old, new), listed, witness = compared(old, new)
    assert listed and witness["old"] != witness["new"]
    order = [old.columns.index(name) for name in new.columns]
    moved = np.array(witness["scores"])[..., order].tolist() if len(order) > 1 else witness["scores"]
    for spec, scores, decision in ((old, witness["scores"], witness["old"]), (new, moved, witness["new"])):
        inputs = {name: witness["inputs"][name] for name in spec.inputs}
        assert regret_of(spec, scores, decision, inputs) < 1e-12
        rows = {name: [value] for name, value in inputs.items()}
        assert decispec.Decoder(spec).decode([scores], inputs=rows or None).outputs == [decision]


def test_a_rescaled_table_is_proved_to_decide_alike():
    specs, listed, note = compared(PLAIN, PLAIN | {"loss": matrix(np.array(TRIAGE) * 4 + [1, 2, 3])})
    assert len(listed) == 9 and note.startswith("Proved")
    scores = [random_scores(specs[0], np.random.default_rng(seed)) for seed in range(200)]
    assert decispec.Decoder(specs[0]).decode(scores).outputs == decispec.Decoder(specs[1]).decode(scores).outputs


def test_how_it_is_written_is_no_change():
    turned = {"kind": "matrix", "rows": "labels", "values": np.transpose(TRIAGE).tolist()}
    assert compared(PLAIN, PLAIN | {"name": "new", "loss": turned, "output": choice(actions=[*"ABC"])})[1] == []
    limits = [{"kind": "excludes", "of": ["a", "b"]}, {"kind": "count", "min": 1}]
    reworded = [limits[1] | {"name": "some"}, {"kind": "excludes", "of": ["b", "a"]}]
    assert compared(*(make("marginals", subset(*each), "hamming") for each in (limits, reworded)))[1] == []


def test_a_fruitless_search_says_that_it_proves_nothing():
    doubled = {"kind": "hamming", "false_positive": 2, "false_negative": 2}
    _, listed, note = compared(*(make("marginals", subset(), loss) for loss in ("hamming", doubled)))
    assert len(listed) == 2 and "no proof" in note


def test_allowing_no_pair_is_a_change():
    limits = [{"kind": "transitions", "start": ["a"]}, {"kind": "transitions", "start": ["a"], "allow": []}]
    assert len(compared(*(make("costs", sequence(each)) for each in limits))[1]) == 2


def test_changes_are_told_in_the_users_names():
    _, listed, _ = compared(two(5), two(4))
    assert listed == ["loss: cost of 'A' when 'B': 5 -> 4"]
    _, listed, note = compared(make("logits", choice(), "zero_one"), make("logits", choice("ABD"), "zero_one"))
    assert "output.labels: added 'D'" in listed and "cannot be compared" in note


def test_a_renamed_negative_label():
    _, _, witness = compared(two(5), two(5) | {"output": choice("XB")})
    assert (witness["old"], witness["new"]) == ("A", "X")
