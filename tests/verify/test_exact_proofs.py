"""Proofs on hostile numbers, against the enumeration of vertices in fractions and against the decoder itself."""

import pickle
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from by_definition import checked, choice, codes, found, hierarchy, is_proved, make, matrix, regret_of, subset

import decispec
from decispec.solver.baselines import baseline_of
from decispec.solver.exact import whole
from decispec.spec.arithmetic import evaluate
from decispec.spec.sections.inputs import Input
from decispec.verify.changes import changes
from decispec.verify.context import Context
from decispec.verify.difference import Difference
from decispec.verify.polytopes import Region
from decispec.verify.ranges import corners
from decispec.verify.steps import Steps

ONE_COLUMN = {"kind": "probabilities", "positive": "B"}
HOSTILE = [0, 1, 1, 2, 3, 0.1, 1e-10, 1e10, 1e10 + 1, 1e13, 1e30]


def fractions(numbers):
    return np.vectorize(Fraction, otypes=[object])(np.array(numbers, object))


def vertices(faces):
    """Of the closed region, on three labels."""
    planes = fractions([*faces, *np.eye(3, dtype=int).tolist()])
    for (a, b, c), (d, e, f) in combinations(planes, 2):
        point = np.array([b * f - c * e, c * d - a * f, a * e - b * d])
        if point.sum() and (planes @ (point / point.sum()) >= 0).all():
            yield point / point.sum()


def is_inhabited(faces, is_strict):
    points = list(vertices(faces))
    return bool(points) and bool((fractions(faces)[np.array(is_strict)] @ sum(points) > 0).all())


def differ(old, new):
    return Difference(decispec.load(old), decispec.load(new)).find()


def never_optimal(data):
    return [each.witness["action"] for each in decispec.check(data).findings if each.code == "action-never-optimal"]


def test_floats_become_integers_with_no_loss():
    numbers = np.array([0, -0.1, 3, 5e-324, -1e300, 2.0**60])
    integers, unit = whole(numbers)
    assert (integers * unit == fractions(numbers)).all()


@pytest.mark.parametrize("copies", [1, 8])  # with many faces, floats go first
def test_a_region_is_empty_only_if_it_is(copies):
    rng, answers = np.random.default_rng(0), []
    for _ in range(100):
        faces, is_strict = rng.choice(HOSTILE, (4, 3)) * rng.choice([-1, 1], (4, 3)), rng.random(4) < 0.5
        faces[3] = -faces[2] if rng.random() < 0.3 else faces[3]
        region = Region(whole(np.tile(faces, (copies, 1)))[0], np.tile(is_strict, copies))
        point = region.centre(Steps(1e9))
        answers.append(point is not None)
        assert answers[-1] == is_inhabited(faces.tolist(), is_strict) and (point is None or region.holds(point))
    assert 20 < sum(answers) < 80


def exact_regret(costs, shares, at):
    """Of a threshold on the first label, or of argmax."""
    unit, costs, shares, worst = np.eye(3, dtype=object), fractions(costs), fractions(shares), Fraction()
    for label in range(3):
        faces, is_strict = list(unit[label] - unit), [other < label for other in range(3)]
        if at is not None:
            faces[0] = Fraction(at) - unit[0]
            faces, is_strict = (faces, is_strict) if label else ([-faces[0]], [False])
        for point in vertices(faces) if is_inhabited([*faces, shares], [*is_strict, True]) else ():
            if (q := point * shares).any():
                worst = max(worst, max((costs[label] - costs) @ q) / q.sum())
    return worst


@pytest.mark.parametrize("seed", range(80))
def test_a_tolerated_regret_is_proved_only_if_it_is_the_worst(seed):
    rng = np.random.default_rng(seed)
    costs, at = rng.choice(HOSTILE, (3, 3)) * (1 - np.eye(3)), [None, 0.5, 1e-12, 0.2, 1.0][seed % 5]
    shares = rng.permutation([1, rng.choice([1, 0, 1e-10, 1e-40]), rng.choice([1, 3, 0])]).tolist()
    prior = {"trained": dict.fromkeys("ABC", 1), "deployed": dict(zip("ABC", shares, strict=True))}
    rule = {"kind": "argmax"} if at is None else {"kind": "threshold", "label": "A", "at": at}
    data = make({"kind": "probabilities", "prior": prior}, choice(), matrix(costs))
    worst = float(exact_regret(costs, shares, at))
    assert is_proved(decispec.check(data | {"deployed": rule | {"max_regret": worst}}))
    if worst > 1e-5:
        assert not is_proved(decispec.check(data | {"deployed": rule | {"max_regret": worst * 0.9}}))


@pytest.mark.parametrize("share", [0, 1e-10, 1e-100])
def test_a_label_that_is_all_but_never_deployed_hides_no_regret(share):
    prior = {"trained": dict.fromkeys("ABC", 1), "deployed": {"A": share, "B": 1, "C": 1}}
    rule = {"kind": "threshold", "label": "A", "at": 0.5, "max_regret": 2}
    costs = matrix([[0, 1, 1], [1, 0, 80], [1, 1, 0]])
    spec, report = checked(make({"kind": "probabilities", "prior": prior}, choice(), costs, deployed=rule))
    witness = found(report, "deployed-suboptimal").witness
    assert witness["regret"] == pytest.approx(39.5)
    assert regret_of(spec, witness["scores"], witness["deployed"]) == pytest.approx(39.5, abs=1e-3)


@pytest.mark.parametrize("huge", [1e11, 1e15])
def test_huge_costs_that_cancel_excuse_no_small_one(huge):
    costs = matrix([[0, huge, huge], [huge, 0, huge - 1], [huge, huge, 0]])
    assert not is_proved(decispec.check(make("probabilities", choice(), costs, deployed="argmax")))
    costs = matrix([[0, huge, 2], [huge, 0, 1], [huge, huge, 0]])
    assert not is_proved(decispec.check(make("probabilities", choice(), costs, deployed="argmax")))


@pytest.mark.parametrize("added, missed, at", [(1, 5, 0.166666666667), (0.1, 0.4, 0.2), (1e6, 1, 1e6 / (1e6 + 1))])
def test_a_threshold_that_is_written_out_is_proved(added, missed, at):
    rule, each = {"kind": "threshold", "at": at}, {"kind": "hamming", "false_positive": added, "false_negative": missed}
    assert is_proved(decispec.check(make(ONE_COLUMN, choice("AB"), matrix([[0, missed], [added, 0]]), deployed=rule)))
    assert is_proved(decispec.check(make("marginals", subset(), each, deployed=rule)))


def near_ties(costs):
    """Distributions at, and a hair beside, every point where actions tie."""
    faces = [a - b for a, b in product(fractions(costs), repeat=2)]
    points = np.array([p for a in range(len(costs)) for p in vertices(faces[a :: len(costs)])], float)
    hairs = [np.zeros(3), *(step * way for step in (2e-13, 7e-13, 1e-9, 1e-3) for way in np.eye(3))]
    points = np.vstack([points * (1 + hair) for hair in hairs] + [points + hair for hair in hairs])
    return points / points.sum(1, keepdims=True)


def test_an_action_that_the_decoder_picks_is_never_named():
    rng, named = np.random.default_rng(0), 0
    for case in range(45):
        costs = rng.choice([HOSTILE, [0, 2, 4, 6], [-7, -3, 0, 3, 9]][case % 3], (4, 3)) + rng.choice([0, 0, 1e13])
        costs = rng.permutation([*costs, (costs[0] + costs[1]) / 2])
        data = make("probabilities", choice(actions=[*"vwxyz"]), matrix(costs), ties=["first", "last"][case % 2])
        never = never_optimal(data)
        named += len(never)
        assert not set(never) & set(decispec.Decoder(data).decode(near_ties(costs)).outputs)
    assert named > 50


def test_an_action_that_ties_but_for_its_last_digit_is_named():
    assert never_optimal(make("logits", choice("AB", actions=[*"ABr"]), matrix([[0, 2], [3, 0], [1.2, 1.2]]))) == ["r"]


def test_tables_that_are_proved_alike_decide_alike():
    rng, proved = np.random.default_rng(0), 0
    for case in range(60):
        old = rng.choice(HOSTILE, (3, 3)) * (1 - np.eye(3))
        new = old * rng.choice([1, 0.1, 3]) + rng.choice([0, 0, 1e14])
        new[tuple(rng.integers(3, size=2))] += case % 2 * 8
        specs = [make("probabilities", choice(), matrix(each)) for each in (old, new)]
        if str(differ(*specs)).startswith("Proved"):
            proved, points = proved + 1, np.vstack([near_ties(old), near_ties(new)])
            picks = np.array([decispec.Decoder(each).decode(points).indices for each in specs])
            for costs in (old, new):
                was, now = (points @ costs.T)[np.arange(len(points)), picks]
                gaps = np.abs(costs[picks[0]] - costs[picks[1]])
                least = np.where(gaps > 0, gaps, np.inf).min(1)
                assert (np.abs(was - now) <= 3e-12 * np.maximum(was, now) + 1e-6 * least).all()
    assert proved >= 15


@pytest.mark.parametrize(
    "old, new",
    [
        ([[0, 1e10, 1], [1, 0, 1], [1, 1, 0]], [[0, 1e10, 7], [1, 0, 1], [1, 1, 0]]),
        ([[0, 5], [1, 0]], [[0, 5 + 1e-9], [1, 0]]),
        ([[0, 5], [1, 0]], [[1e14, 1e14 + 5], [1e14 + 1, 1e14]]),
    ],
)
def test_a_thin_difference_has_a_witness(old, new):
    specs = [make("probabilities", choice("ABC"[: len(each)]), matrix(each)) for each in (old, new)]
    witness = differ(*specs)
    decided = [decispec.Decoder(each).decode([witness["scores"]]).outputs[0] for each in specs]
    assert decided == [witness["old"], witness["new"]] and len(set(decided)) == 2


def test_edges_are_a_change_where_their_order_counts():
    def listed(scores, predict, loss=None, **others):
        outputs = hierarchy(predict), hierarchy(predict) | {"edges": hierarchy(predict)["edges"][::-1]}
        return " ".join(changes(*(decispec.load(make(scores, each, loss, **others)) for each in outputs)))

    assert "columns" in listed("utilities", "node") and "columns" in listed("costs", "node_set")
    assert "ties" in listed("logits", "node", "tree_distance")
    assert "deployed rule's ties" in listed("logits", "leaf", "zero_one", deployed="top_down")
    assert not listed("logits", "leaf", "zero_one")


def priced(values, inputs, actions="AB", **others):
    return make(ONE_COLUMN, choice("AB", actions=[*actions]), matrix(values), inputs=inputs, **others)


@pytest.mark.parametrize(
    "text",
    ["x * y - 3 * x", "min(x, 4) - x", "max(x, y, 2) / 4", "x * x", "1 / (x + 1) + y", "-max(x - y, 0) * x", "1 / y"],
)
def test_the_corners_enclose_every_cost(text):
    for x in (Input(min=1, max=9), Input(min=1)):
        at = [(each.tables[0].item(), each.is_open) for each in corners({"x": x, "y": Input(min=-2, max=3)}, [[text]])]
        reach = [cost * np.inf if is_open else cost for cost, is_open in at]
        for a, b in np.random.default_rng(0).uniform([1, -2], [x.max or 1e4, 3], (100, 2)):
            assert min(reach) <= evaluate(text, {"x": a, "y": b}) <= max(reach)


def test_actions_are_judged_within_the_ranges():
    values = [[0, "x"], ["x", 0], [5, 5]]
    assert never_optimal(priced(values, {"x": {"min": 1, "max": 10}}, "ABr")) == ["r"]
    for inputs in ({"x": {"min": 1, "max": 10.01}}, {"x": {"min": 0}}, ["x"]):
        assert not decispec.check(priced(values, inputs, "ABr")).findings
    assert never_optimal(priced([[0, 0], ["x", 0]], {"x": {"min": 0}})) == ["B"]
    assert not never_optimal(priced([[0, 0], ["x", 0]], ["x"]))  # a negative input picks it


def test_a_deployed_rule_is_judged_within_the_ranges():
    values, rule = [[0, "max(4, x)"], [1, 0]], {"kind": "threshold", "at": 0.2}
    assert is_proved(decispec.check(priced(values, {"x": {"max": 4}}, deployed=rule)))
    report = decispec.check(priced(values, {"x": {"min": 2, "max": 4.5}}, deployed=rule))
    assert 4 < found(report, "deployed-suboptimal").witness["inputs"]["x"] <= 4.5
    values = [[0, "4 * x * y"], ["y * x", 0]]
    notes = decispec.check(priced(values, {"x": {"min": 1}, "y": None}, deployed=rule)).notes
    assert any(note.startswith("Proved") and "Assumed: 'y', with no range" in note for note in notes)
    report = decispec.check(priced(values, {"x": {"min": -1}, "y": None}, deployed=rule))
    assert -1 <= found(report, "deployed-suboptimal").witness["inputs"]["x"] < 0


def test_diff_works_within_the_ranges():
    def pair(inputs):
        return [priced([[0, cell], [1, 0]], inputs) for cell in ("x", "min(x, 70)")]

    assert differ(*pair({"x": {"min": 1, "max": 70}})).startswith("Proved")
    assert 70 < differ(*pair({"x": {"min": 1, "max": 71}}))["inputs"]["x"] <= 71
    listed, mapped, ranged = (decispec.load(pair(each)[0]) for each in (["x"], {"x": None}, {"x": {"min": 2}}))
    assert changes(listed, mapped) == [] and changes(listed, ranged) == ["inputs.x.min: nothing -> 2"]


def shifted(scores, reads, at):
    """The calibration divides the odds by 4, so the best threshold is 0.2 after it and 0.5 before."""
    intercept = -np.log(4) if "positive" in scores else {"A": np.log(4), "B": -np.log(4)}
    scores = scores | {"calibration": {"kind": "platt", "slope": 1, "intercept": intercept}}
    rule = {"kind": "threshold", "label": "B", "at": at} | ({"reads": reads} if reads else {})
    return make(scores, choice("AB"), matrix([[0, 4], [1, 0]]), deployed=rule)


@pytest.mark.parametrize(
    "scores", [ONE_COLUMN, ONE_COLUMN | {"kind": "log_odds"}, {"kind": "probabilities"}, {"kind": "logits"}]
)
def test_a_rule_is_judged_on_the_scores_that_it_reads(scores):
    for reads, at, other in (("raw", 0.5, 0.2), ("calibrated", 0.2, 0.5)):
        report = decispec.check(shifted(scores, reads, at))
        assert is_proved(report) and not report.findings
        witness = found(decispec.check(shifted(scores, reads, other)), "deployed-suboptimal").witness
        assert witness["is_worst_case"] and witness["regret"] == pytest.approx(12 / 17 if reads == "raw" else 1.5)


def test_reads_is_evaluated_compared_and_kept():
    raw, calibrated, unsaid = (decispec.load(shifted(ONE_COLUMN, reads, 0.5)) for reads in ("raw", "calibrated", None))
    assert [decispec.evaluate(each, [0.6], ["B"])["deployed"].realised for each in (raw, calibrated)] == [0, 4]
    assert changes(unsaid, calibrated) == [] and changes(unsaid, raw) == ["deployed.reads: calibrated -> raw"]
    assert "deployed-scale-unstated" in codes(decispec.check(pickle.loads(pickle.dumps(unsaid))))
    assert codes(decispec.check(shifted(ONE_COLUMN | {"kind": "margins"}, "raw", 0.5))) == ["invalid-spec"]


@pytest.mark.parametrize(
    "scores, output, loss, rule",
    [
        ("logits", choice(), "zero_one", "argmax"),
        ("margins", choice(), "zero_one", "argmax"),
        ("logits", hierarchy("leaf"), "zero_one", "argmax"),
        ("marginals", subset(labels="xyz"), "hamming", "componentwise"),
    ],
)
def test_only_a_temperature_lets_a_proof_carry_over_to_raw_scores(scores, output, loss, rule):
    def report(calibration):
        data = make({"kind": scores, "calibration": calibration}, output, loss)
        return decispec.check(data | {"deployed": {"kind": rule, "reads": "raw"}})

    assert is_proved(report({"kind": "temperature", "temperature": 3}))
    uneven = {"kind": "platt", "slope": 1, "intercept": {label: i for i, label in enumerate(output["labels"])}}
    assert codes(report(uneven)) == ["deployed-suboptimal"]


def test_a_threshold_fires_at_equality_and_not_below():
    def fires(scores, output, at, row, truth, **label):
        spec = decispec.load(make(scores, output, "zero_one", deployed={"kind": "threshold", "at": at, **label}))
        context = Context(spec)
        (block,) = context.blocks([row])
        return context.output(block, baseline_of(context.head, spec.deployed).decide(block)[0]) == truth

    for percent, lower in product(range(1, 100, 4), (0, 1e-11)):
        at, p = percent / 100, percent / 100 - lower
        rest = round((1 - at) * 0.37, 4)
        row = [rest, round(1 - p - rest, 12), p]
        answers = [
            fires("probabilities", choice(), at, row, "C", label="C"),
            fires("logits", choice(), at, np.log(row), "C", label="C"),
            fires(ONE_COLUMN, choice("AB"), at, round(1 - p, 12), "A", label="A"),
            fires(ONE_COLUMN | {"kind": "log_odds"}, choice("AB"), at, np.log(p / (1 - p)), "B"),
            fires({"kind": "log_odds", "assume": "independent"}, subset(labels="a"), at, [np.log(p / (1 - p))], ["a"]),
        ]
        if at > 0.5:
            answers.append(fires("probabilities", hierarchy("node"), at, [*row[:2], 0, p], "w"))
        assert answers == [not lower] * len(answers), at
