"""`sensitivity`, against decoding at each value, and against enumeration and root finding."""

import csv
import json
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import decispec

CHOICE = {
    "decispec": 1,
    "scores": {"kind": "probabilities"},
    "params": {"lgd": 0.6, "fee": 7, "cap": 150},
    "inputs": ["amount"],
    "output": {
        "kind": "choice",
        "labels": ["good", "bad"],
        "actions": ["approve", "refer", "decline"],
        "constraints": [{"kind": "forbid", "action": "approve", "when": "amount > cap"}],
    },
    "loss": {"kind": "matrix", "rows": "actions", "values": [[0, "lgd * amount"], ["fee", "fee"], ["amount / 5", 0]]},
    "table": {"id": "id", "scores": "p_{label}"},
}
TAGS = ["O", "B-X", "I-X"]
SEQUENCE = {
    "decispec": 1,
    "scores": {"kind": "probabilities"},
    "params": {"miss": 2},
    "output": {"kind": "sequence", "labels": TAGS, "scheme": "iob2"},
    "loss": {"kind": "matrix", "rows": "actions", "values": [[0, "miss", "2 * miss"], [1, 0, 0.5], [1.5, 0.7, 0]]},
}
CAPACITY = {"batch": [{"kind": "capacity", "action": "refer", "max": 4}]}


def at(spec, **params):
    return spec | {"params": spec["params"] | params}


def with_cost(spec, cell):
    return spec | {"loss": spec["loss"] | {"values": [[0, cell], *spec["loss"]["values"][1:]]}}


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    p = rng.uniform(0, 0.6, 60)
    table = pd.DataFrame({"id": [f"r{i}" for i in range(60)], "p_good": 1 - p, "p_bad": p})
    table = table.assign(amount=rng.uniform(10, 200, 60), w=rng.integers(0, 4, 60))
    table.to_csv("rows.csv", index=False)
    return table


@pytest.fixture
def sweep(cli, write):
    def call(spec, *options, scores="rows.csv"):
        return cli("sensitivity", write("spec.json", spec), scores, "--format", "json", "--param", *options)

    return call


def losses(spec, frame, plan):
    table = decispec.Decoder(spec | {"output": spec["output"] | {"constraints": []}}).risks(frame)
    return table[np.arange(len(frame)), plan]


def plan_of(spec, frame):
    return decispec.Decoder(spec).decode(frame).indices


@pytest.mark.parametrize(
    "spec, param, is_linear",
    [
        (CHOICE, "lgd=0.1:1.5", True),
        (CHOICE | {"table": CHOICE["table"] | {"weight": "w"}}, "fee=9:20", True),
        (CHOICE | CAPACITY, "lgd=0.1:1.5", True),
        (CHOICE, "cap=50:200", False),
        (with_cost(CHOICE, "min(lgd * amount, 60)"), "lgd=0.1:1.5", False),
        (with_cost(CHOICE, "lgd * lgd * amount"), "lgd=0.1:1.5", False),
        (with_cost(CHOICE, "amount / lgd"), "lgd=0.1:1.5", False),
    ],
)
def test_each_value_is_what_a_decoder_gives(sweep, frame, spec, param, is_linear):
    (found,) = sweep(spec, param, "--steps", 3, "--chunk-rows", 25).json
    today, weights = plan_of(spec, frame), frame["w"] if "weight" in spec["table"] else None
    ever = np.zeros(len(frame), bool)
    assert found["is_linear"] == is_linear and found["rows"] == 60 and len(found["values"]) == 4
    for line in found["values"]:
        varied = at(spec, **{found["param"]: line["value"]})
        plan = plan_of(varied, frame)
        ever |= plan != today
        kept, best = (np.average(losses(varied, frame, each), weights=weights) for each in (today, plan))
        expected = [np.average(plan != today, weights=weights), kept, best, kept - best]
        assert [line[key] for key in ("changed", "kept", "best", "excess")] == pytest.approx(expected, abs=1e-9)
    assert found["changed"] == pytest.approx(np.average(ever, weights=weights)) and ever.any()
    assert sum(move["rows"] for move in line["moves"]) == (plan != today).sum()


def envelope(lines, low, high):
    """Where the lowest of some lines, each (height, slope), changes: by a fine grid, and then by root finding."""
    grid = np.linspace(low, high, 20_001)
    best = (lines[:, :1] + lines[:, 1:] * grid).argmin(0)
    for i in np.flatnonzero(np.diff(best)):
        gap = lines[best[i]] - lines[best[i + 1]]
        yield brentq(lambda x, gap=gap: gap @ [1, x], grid[i], grid[i + 1], xtol=1e-14), best[i], best[i + 1]


def test_the_breakpoints_of_a_choice(sweep, frame):
    (found,) = sweep(CHOICE, "lgd=0.05:4", "-o", "points.csv", "--chunk-rows", 7).json
    names, expected = CHOICE["output"]["actions"], []
    for row in frame.itertuples():
        approving = [0, row.p_bad * row.amount] if row.amount <= 150 else [1e9, 0]
        lines = np.array([approving, [7, 0], [row.p_good * row.amount / 5, 0]])
        expected += [(row.id, pytest.approx(x, rel=1e-11), names[a], names[b]) for x, a, b in envelope(lines, 0.05, 4)]
    written = pd.read_csv("points.csv")
    assert list(written[["id", "value", "below", "above"]].itertuples(index=False, name=None)) == expected
    values = written["value"]
    assert found["breakpoints"] == len(expected) > 20
    nearest = [values[values < 0.6].max(), values[values > 0.6].min()]
    assert [found["nearest_below"], found["nearest_above"]] == pytest.approx(nearest)


def test_the_breakpoints_of_sequences(sweep):
    rng = np.random.default_rng(1)
    scores, lengths = rng.dirichlet([3, 1, 1], (8, 4)), rng.integers(1, 5, 8)
    np.savez("rows.npz", scores=scores, lengths=lengths)
    (found,) = sweep(SEQUENCE, "miss=0.1:9", "-o", "points.jsonl", scores="rows.npz").json
    fixed, per_miss = np.array([[0, 0, 0], [1, 0, 0.5], [1.5, 0.7, 0]]), np.array([[0, 1, 2], [0] * 3, [0] * 3])
    expected = []
    for row, length in enumerate(lengths):
        valid = [tags for tags in product(range(3), repeat=length) if (0, 2) not in pairwise((0, *tags))]
        lines = [[(part[list(tags)] * scores[row, :length]).sum() for part in (fixed, per_miss)] for tags in valid]
        for x, *pair in envelope(np.array(lines), 0.1, 9):
            below, above = ([TAGS[tag] for tag in valid[each]] for each in pair)
            expected.append({"id": row, "param": "miss", "value": pytest.approx(x), "below": below, "above": above})
    assert list(map(json.loads, Path("points.jsonl").read_text().splitlines())) == expected
    assert found["breakpoints"] == len(expected) > 10


def test_the_breakpoints_of_a_hierarchys_nodes(sweep, write):
    spec = {
        **SEQUENCE,
        "output": {"kind": "hierarchy", "edges": [["pet", "cat"], ["pet", "dog"]], "labels": ["cat", "dog"]},
        "loss": {"kind": "matrix", "rows": "actions", "values": [[0, "miss"], ["miss", 0], [1, 1]]},
    }
    spec["output"]["predict"] = "node"
    sweep(spec, "miss=1:9", "-o", "points.parquet", scores=write("rows.csv", "cat,dog\n0.75,0.25\n0.2,0.8\n"))
    assert pd.read_parquet("points.parquet").to_numpy().tolist() == [
        [0, "miss", pytest.approx(4), "cat", "pet"],
        [1, "miss", pytest.approx(5), "dog", "pet"],
    ]


def test_lines_that_all_cross_at_a_loss_of_0(sweep, write):
    values = [[f"{cost} * (c - 0.3)" for cost in row] for row in [(0, 9), (1, 5), (2, 3), (4, 1), (8, 0)]]
    spec = {
        **SEQUENCE,
        "params": {"c": 1},
        "output": {"kind": "choice", "labels": ["a", "b"], "actions": list("pqrst")},
        "loss": SEQUENCE["loss"] | {"values": values},
    }
    np.save("rows.npy", np.random.default_rng(0).dirichlet([1, 1], 200))
    (found,) = sweep(spec, "c=0:2", "--steps", 2, scores="rows.npy").json
    assert found["breakpoints"] == 200 and found["nearest_below"] == pytest.approx(0.3)


def test_a_vast_range_takes_no_digits_from_a_near_breakpoint(sweep, frame):
    narrow, vast = (sweep(CHOICE, f"lgd={ends}", "--steps", 2).json[0] for ends in ("0:2", "-1e13:1e13"))
    for key in ("nearest_below", "nearest_above"):
        assert vast[key] == pytest.approx(narrow[key], rel=1e-12)


def question(values, **keys):
    output, loss = {"kind": "choice", "labels": ["no", "yes"]}, SEQUENCE["loss"] | {"values": values}
    return {"scores": {"kind": "probabilities", "positive": "yes"}, "output": output, "loss": loss, **keys}


def heads_with(miss):
    heads = {
        "a": question([[0, "miss"], [3, 0]], params={"miss": 2}, weight=2),
        "b": question([["miss / 4", 1], [2, 0]], params={"miss": miss}),
        "c": question([[0, 1], [1, 0]]),
    }
    constraints = [{"kind": "implies", "if": "a.yes", "then": "b.yes"}, {"kind": "excludes", "of": ["b.yes", "c.yes"]}]
    return {"decispec": 1, "heads": heads, "constraints": constraints}


@pytest.mark.parametrize("param", ["miss", "a.miss"])
def test_the_breakpoints_of_several_heads(sweep, param):
    table = pd.DataFrame(np.random.default_rng(0).uniform(size=(20, 3)), columns=list("abc"))
    table.to_csv("rows.csv", index=False)
    (found,) = sweep(heads_with(2), f"{param}=0.1:9", "--steps", 2, "-o", "points.csv", "--chunk-rows", 12).json
    outputs = [(0, 0, 0), (0, 0, 1), (0, 1, 0), (1, 1, 0)]
    expected, least = [], []
    for row, p, q, r in table.itertuples():
        refusing = [q, (1 - q) / 4] if param == "miss" else [q + (1 - q) / 2, 0]
        own = np.array([[[0, 2 * p], [6 * (1 - p), 0]], [refusing, [2 * (1 - q), 0]], [[r, 0], [1 - r, 0]]])
        lines = np.array([own[[0, 1, 2], list(each)].sum(0) for each in outputs])
        least.append((lines @ [1, 9]).min())
        for x, *pair in envelope(lines, 0.1, 9):
            sides = [["no", "yes"][outputs[side][head]] for head in range(3) for side in pair]
            expected.append([row, param, pytest.approx(x), *sides])
    written = pd.read_csv("points.csv")
    assert list(written)[3:5] == ["a_below", "a_above"] and written.to_numpy().tolist() == expected
    assert found["changed"] == written["id"].nunique() / 20 > 0.3
    last = found["values"][-1]
    assert last["best"] == pytest.approx(np.mean(least))
    assert ("a.no", "a.yes") in [(move["old"], move["new"]) for move in last["moves"]]


def test_a_batch_keeps_its_plan_exactly_as_far_as_is_said(sweep, frame):
    spec = CHOICE | CAPACITY
    (found,) = sweep(spec, "lgd=0.1:1.5", "--steps", 2).json
    today = plan_of(spec, frame)
    for edge, outwards in ((found["nearest_below"], -1e-6), (found["nearest_above"], 1e-6)):
        assert (plan_of(at(spec, lgd=edge - outwards), frame) == today).all()
        assert (plan_of(at(spec, lgd=edge + outwards), frame) != today).any()


def test_text_for_two_params_and_for_a_range_with_no_change(cli, write, frame):
    arguments = "sensitivity", write("spec.json", CHOICE), "rows.csv", "--param", "lgd=0.6:0.6000001"
    shown = cli(*arguments, "--param", "cap=50:200").out
    assert "0.0% of 60 decisions change" in shown and "stay optimal from 0.6 to 0.6000001." in shown
    assert "Sampled at these values only, since a `forbid` or a limit reads cap." in shown
    assert cli(*arguments, "-o", "none.csv").status == 0
    assert list(csv.reader(Path("none.csv").read_text().splitlines())) == [["id", "param", "value", "below", "above"]]


@pytest.mark.parametrize(
    "spec, options, status, message",
    [
        (CHOICE, ["lgd=0.4"], 2, "NAME=LOW:HIGH"),
        (CHOICE, ["lgd=0:nan"], 2, "in --param lgd=0:nan: "),
        (CHOICE, ["lgd=2:1"], 2, "LOW must be below HIGH"),
        (CHOICE, ["ldg=1:2"], 1, "no param 'ldg'"),
        (at(CHOICE, idle=1), ["idle=1:2"], 1, "no cost, `forbid` or limit reads"),
        (heads_with(3), ["miss=1:2"], 1, "different values of 'miss'; name one of 'a.miss', 'b.miss'"),
        (CHOICE, ["cap=1:2", "-o", "out.csv"], 2, "-o needs costs that are linear"),
        (with_cost(CHOICE, "9 / lgd"), ["lgd=0:1"], 1, "with lgd = 0: "),
        (with_cost(CHOICE, "amount / lgd"), ["lgd=0:1"], 1, "rows.csv:2: with lgd = 0: 'amount / lgd' is inf"),
    ],
)
def test_what_is_refused(sweep, frame, spec, options, status, message):
    outcome = sweep(spec, *options)
    assert outcome.status == status and message in outcome.err


def test_a_policy_and_an_empty_file_are_refused(sweep, frame, write):
    assert "fitted with" in sweep(decispec.fit(CHOICE | CAPACITY, frame).stated(), "lgd=0:1").err
    assert "no rows" in sweep(CHOICE, "lgd=0:1", scores=write("empty.csv", "id,p_good,p_bad,amount\n")).err
