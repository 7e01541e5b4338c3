"""Conditions: their grammar, their value on rows, and what `check` proves of them."""

import random
from collections import namedtuple
from itertools import product

import numpy as np
import pandas as pd
import pytest

import decispec

ACTIONS = ["pay", "hold", "refuse"]
INPUTS = {"amount": {"min": 0, "max": 8}, "age": {"min": 0, "max": 8}, "region": {"values": ["n", "s", "w"]}}
GRID = np.arange(17) / 2
ROWS = [dict(zip(INPUTS, row, strict=True)) for row in product(GRID, GRID, "nsw")]
COLUMNS = {name: [row[name] for row in ROWS] for name in INPUTS}


def document(*bans, inputs=INPUTS):
    forbids = [{"kind": "forbid", "action": action, "when": when} for action, when in bans]
    return {
        "decispec": 1,
        "scores": {"kind": "probabilities", "positive": "fraud"},
        "output": {"kind": "choice", "labels": ["fine", "fraud"], "actions": ACTIONS, "constraints": forbids},
        "loss": {"kind": "matrix", "rows": "actions", "values": [[0, 9], [1, 1], [9, 0]]},
        "params": {"cap": 4},
        "inputs": inputs,
    }


def draw_condition(draw, depth=2):
    if depth and draw.random() < 0.6:
        left, right = draw_condition(draw, depth - 1), draw_condition(draw, depth - 1)
        return draw.choice([f"({left}) and ({right})", f"({left}) or ({right})", f"not ({left})"])
    sign, number = draw.choice(["<", "<=", ">", ">=", "==", "!="]), draw.randrange(9)
    return draw.choice(
        [
            f"amount {sign} {number}",
            f"2 * age - cap {sign} {number}",
            f"amount {sign} age",
            f"1 < amount <= {number}",
            f"age in [1, {number}]",
            f"region {draw.choice(['==', '!='])} 's'",
            "region not in ['n', 'w']",
        ]
    )


def holds(condition, row):
    return eval(condition, {"cap": 4}, row)


def test_a_condition_means_what_it_does_in_python():
    for seed in range(60):
        condition = draw_condition(random.Random(seed), 3)
        result = decispec.Decoder(document(("pay", condition))).decode(np.zeros(len(ROWS)), inputs=COLUMNS)
        assert (result.indices == 1).tolist() == [holds(condition, row) for row in ROWS], condition


def test_a_row_with_no_action_is_found_or_ruled_out():
    seen = set()
    for seed in range(60):
        draw = random.Random(seed)
        conditions = [draw_condition(draw) for _ in ACTIONS]
        report = decispec.check(document(*zip(ACTIONS, conditions, strict=True)))
        stuck = [finding for finding in report.findings if finding.code == "infeasible-output"]
        is_proved = any(note.startswith("Proved: every row in range") for note in report.notes)
        seen.add((bool(stuck), is_proved))
        if stuck:
            assert all(holds(each, stuck[0].witness["inputs"]) for each in conditions), conditions
        else:
            assert not any(all(holds(each, row) for each in conditions) for row in ROWS), conditions
    assert seen == {(True, False), (False, True)}


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("__import__('os').getcwd() == 1", "not allowed"),
        ("amount.real > 1", "not allowed"),
        ("amount = 1", "equality is written =="),
        ("amount", "alone is no condition"),
        ("region > 'n'", "no order"),
        ("region == n", "in quotes"),
        ("region == 'south'", "south"),
        ("amount == 'x'", "is text"),
        ("amont > 1", "amount"),
        ("p(fraud) > 0.5", "not its probabilities"),
        ("amount in []", "one value or more"),
        ("region in ['n' 's']", "would be joined"),
        ("region == 'O''Brien'", "apostrophe"),
        (r"region == 'CORP\new'", "write it twice"),
        ("region == 00", "would be read as 0"),
        ("amount in [1,000]", "would be read as 0"),
        ("amount > 1 # too large or age < 2", "left out as a comment"),
    ],
)
def test_what_is_outside_the_grammar_is_refused_at_its_place(when, cause):
    (finding,) = decispec.check(document(("pay", when))).findings
    assert finding.severity == "error" and finding.path.endswith("when")
    assert cause in finding.message + finding.hint


def test_a_condition_that_hangs_on_a_division_by_zero_makes_a_bad_row():
    decoder = decispec.Decoder(document(("pay", "region == 's' or amount / age > 2")))
    inputs = {"amount": [1, 1, 1], "age": [0, 0, 1], "region": ["s", "n", "n"]}
    assert decoder.decode([0, 0, 0], inputs=inputs, on_error="mark").outputs == ["hold", None, "pay"]


@pytest.mark.parametrize("name", ["spec.yaml", "spec.json"])
def test_a_saved_spec_is_the_same_spec(name, tmp_path):
    inputs = INPUTS | {"code": {"values": ["007", "no", "1e3", "null", "a: b", "a\x85b", "a  b " * 40 + "c"]}}
    spec = decispec.load(document(("pay", "code == '007' and amount > cap"), inputs=inputs))
    spec.save(tmp_path / name)
    assert decispec.load(tmp_path / name) == spec


def test_a_label_may_look_like_a_merge_key(tmp_path):
    spec = decispec.load(
        {
            "decispec": 1,
            "scores": {"kind": "logits"},
            "output": {"kind": "choice", "labels": ["<<", ">>"]},
            "loss": {"kind": "matrix", "rows": "labels", "values": {"<<": {"<<": 0, ">>": 1}, ">>": [2, 0]}},
        }
    )
    spec.save(tmp_path / "spec.yaml")
    assert decispec.load(tmp_path / "spec.yaml") == spec


def test_quotes_and_backslashes_can_be_written():
    decoder = decispec.Decoder(document(("pay", r"""t in ["O'B", 'a\\n', '#1']"""), inputs={"t": {"kind": "text"}}))
    assert decoder.decode([0] * 4, inputs={"t": ["O'B", r"a\n", "#1", "OB"]}).outputs == ["hold"] * 3 + ["pay"]


def test_a_runner_up_rests_on_the_inputs_and_the_mask_as_they_were():
    decoder = decispec.Decoder(document(("pay", "amount > 1"), inputs=["amount"]))
    amounts, allowed = np.array([2.0, 0.0]), np.array([[True, True, True], [True, False, True]])
    result = decoder.decode([0, 0], inputs={"amount": amounts}, allowed=allowed)
    amounts[:], allowed[:] = 0, True
    assert result.runner_up == ["refuse", "refuse"]


def test_a_mask_with_names_is_read_by_them():
    decoder, mask = decispec.Decoder(document(inputs=[])), {"refuse": True, "hold": True, "pay": False}
    for allowed in (pd.Series(mask), namedtuple("Mask", mask)(**mask), [pd.Series(mask)] * 2, [mask, {"pay": False}]):
        assert decoder.decode([0, 0], allowed=allowed).outputs == ["hold", "hold"]
