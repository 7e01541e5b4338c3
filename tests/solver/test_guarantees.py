"""Certified rates: decisions against enumeration, counts against their definitions, promises against sampling."""

import json
import pickle
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from scipy.stats import binom

import decispec
from decispec.cli.main import run
from decispec.fitting.policy import Sample, without_policy
from decispec.solver.answer import Control
from decispec.solver.guarantee.actions import ActionFamily
from decispec.solver.guarantee.curves import Curve, Switches
from decispec.solver.guarantee.evidence import Standard
from decispec.solver.guarantee.risks import InTables, OnCells
from decispec.solver.guarantee.structures import StructureFamily
from decispec.solver.guarantee.testing import _cheapest_step, all_pass
from decispec.solver.rates import gauges_of
from decispec.solver.rows import Rows
from decispec.spec.definitions import loss_of

LABELS, TAGS = ["a", "b", "c", "d"], ["O", "B-X", "I-X"]
EDGES = [["top", "n"], ["top", "m"], ["n", "a"], ["n", "c"], ["m", "b"], ["m", "d"]]
UNDER = {"top": "abcd", "n": "ac", "m": "bd"}
SETS = [[y for y, bit in zip(LABELS, bits, strict=True) if bit] for bits in product((0, 1), repeat=4)]
PATHS = [list(path) for path in product(TAGS, repeat=3)]
CHOICE = {"kind": "choice", "labels": LABELS, "actions": [*LABELS, "pass"]}
COSTS = {"kind": "matrix", "rows": "actions", "values": [*(1 - np.eye(4)).tolist(), [0.5, 0.6, 0.7, 0.4]]}
NODE = {"kind": "hierarchy", "labels": LABELS, "edges": EDGES, "predict": "node"}
CLASH, SIZE = {"kind": "excludes", "of": ["a", "b"]}, {"kind": "count", "min": 1, "max": 3}
COVERED = {"of": "covered", "min": 0.7}
UNEVEN = {"kind": "hamming", "false_negative": {"a": 0.2, "b": 1, "c": 0.5, "d": 0.1}}
CASES = {
    "wrong": (CHOICE, COSTS, [{"of": "wrong", "max": 0.15}]),
    "wrong among answers": (CHOICE, COSTS, [{"of": "wrong", "among": {"action": LABELS}, "max": 0.2}]),
    "two on a choice": (
        CHOICE,
        COSTS,
        [
            {"of": {"action": ["a", "pass"]}, "among": {"label": "a"}, "min": 0.85},
            {"of": {"label": "b"}, "among": {"action": "b"}, "min": 0.75},
        ],
    ),
    "node": (NODE, {"kind": "zero_one"}, [COVERED | {"min": 0.85}]),
    "node for two leaves": (NODE, {"kind": "wu_palmer"}, [COVERED | {"among": {"label": ["a", "b"]}, "min": 0.85}]),
    "shortlist": ({"kind": "shortlist", "labels": LABELS}, UNEVEN, [COVERED]),
    "shortlist of a size": ({"kind": "shortlist", "labels": LABELS, "constraints": [SIZE]}, "hamming", [COVERED]),
    "shortlist by class": (
        {"kind": "shortlist", "labels": LABELS, "constraints": [SIZE]},
        UNEVEN,
        [COVERED | {"among": {"label": label}} for label in "ad"],
    ),
    "subset": ({"kind": "subset", "labels": LABELS, "constraints": [CLASH]}, UNEVEN, [COVERED]),
    "subset under F1": ({"kind": "subset", "labels": LABELS}, {"kind": "f_beta", "empty": 1}, [COVERED | {"min": 0.9}]),
    "tags": ({"kind": "sequence", "labels": TAGS, "scheme": "iob2"}, "hamming", [COVERED | {"min": 0.85}]),
    "entities": ({"kind": "sequence", "labels": TAGS, "scheme": "iob2"}, "spans", [COVERED | {"min": 0.85}]),
}
every_case = pytest.mark.parametrize("case", CASES)


def document(case, confidence=0.8):
    output, loss, rates = CASES[case]
    scores = {"kind": "log_odds" if output["kind"] == "subset" else "logits"}
    return {
        "decispec": 1,
        "scores": scores | ({"assume": "independent"} if case in ("subset under F1", "entities") else {}),
        "output": output,
        "loss": {"kind": loss} if isinstance(loss, str) else loss,
        "guarantee": {"confidence": confidence, "rates": rates},
    }


def draw(case, rng, rows):
    """The scores are twice as sure as they should be."""
    kind = CASES[case][0]["kind"]
    logits = rng.normal(0, 2, (rows, 3, 3) if kind == "sequence" else (rows, 4))
    if kind == "subset":
        marks = rng.random(logits.shape) < expit(logits)
        return 2 * logits, [np.array(LABELS)[row].tolist() for row in marks]
    true = (logits + rng.gumbel(size=logits.shape)).argmax(-1)
    return 2 * logits, np.array(TAGS if kind == "sequence" else LABELS)[true].tolist()


def counted(rate, decision, truth):
    """By the definition: the row's share of the rate, or None if it is not among its rows."""

    def is_picked(selection):
        own = {"action": decision, "label": truth}
        return all(own[key] in np.atleast_1d(names) for key, names in selection.items())

    if not is_picked(rate.get("among", {})):
        return None
    if rate["of"] == "wrong":
        return decision in LABELS and decision != truth
    if rate["of"] != "covered":
        return is_picked(rate["of"])
    if isinstance(truth, str):
        return truth in (UNDER.get(decision, decision) if isinstance(decision, str) else decision)
    if truth and truth[0] in TAGS:
        held = [ours != "O" for ours, y in zip(decision, truth, strict=True) if y != "O"]
    else:
        held = [y in decision for y in truth]
    return np.mean(held) if held else None


def rates_of(case, decisions, truths):
    for rate in CASES[case][2]:
        shares = [each for pair in zip(decisions, truths, strict=True) if (each := counted(rate, *pair)) is not None]
        yield rate, (len(shares) - sum(shares) if "min" in rate else sum(shares)), len(shares)


def worlds(kind, scores):
    if kind == "subset":
        return [(each, np.where(np.isin(LABELS, each), expit(scores), expit(-scores)).prod()) for each in SETS]
    p = softmax(scores, -1)
    if kind == "sequence":
        return [(path, p[range(3), [TAGS.index(tag) for tag in path]].prod()) for path in PATHS]
    return list(zip(LABELS, p, strict=True))


def charge(rate, price, decision, truth):
    """A price is on each true part that is left out, and not on their share."""
    if (share := counted(rate, decision, truth)) is None:
        return 0.0
    parts = 1 if isinstance(truth, str) else sum(y != "O" for y in truth)
    return price.price * parts * (1 - share if "min" in rate else share) - price.rebate


@every_case
def test_each_row_gets_its_cheapest_priced_decision(case):
    rng = np.random.default_rng(0)
    spec = pickle.loads(pickle.dumps(decispec.fit(document(case), *draw(case, rng, 1200))))
    assert any(each.price for each in spec.policy.rates) and decispec.check(spec).ok
    options = spec.actions if spec.is_single else PATHS if spec.form == "sequence" else SETS
    options = [each for each in options if not spec.output.violations(each)]
    scores, _ = draw(case, rng, 12)
    for engine in ("auto", "cpsat"):
        best, second = decispec.Decoder(spec, engine).top(scores, 2)
        assert set(best.method) == {"priced"} and best.outputs == decispec.Decoder(spec, engine).decode(scores).outputs
        for i, row in enumerate(scores):
            truths, priced = worlds(spec.output.kind, row), list(zip(CASES[case][2], spec.policy.rates, strict=True))
            possible = [(y, p) for y, p in truths if case != "entities" or y in options]  # given the scheme
            losses = np.array([sum(p * loss_of(spec, each, y) for y, p in possible) for each in options])
            losses /= sum(p for _, p in possible)
            totals = losses + [sum(p * charge(*own, each, y) for y, p in truths for own in priced) for each in options]
            chosen = [options.index(result.outputs[i]) for result in (best, second)]
            assert totals[chosen] == pytest.approx(np.sort(totals)[:2], abs=1e-8)
            assert best.expected_loss[i] == pytest.approx(losses[chosen[0]])


@every_case
def test_the_counts_along_a_line_of_prices_are_the_decoders(case, monkeypatch):
    monkeypatch.setattr("decispec.solver.guarantee.actions._NUMBERS_AT_ONCE", 300)  # so that there are several parts
    rng = np.random.default_rng(1)
    scores, truth = draw(case, rng, 150)
    sample = Sample(without_policy(document(case)), Rows(scores, truth=truth), Control())
    given = sample.head, sample.blocks, sample.truths
    if sample.spec.is_single:
        family = ActionFamily.of(*given)
    else:
        family = StructureFamily.of(sample.head, gauges_of(sample.head.space), *given[1:], Control())
    shape = np.ravel([[1, 0.1 * ("action" in rate.get("among", {}))] for rate in CASES[case][2]])
    start, stop = np.sort(rng.random((2, len(shape) // 2)), 0).repeat(2, 1) * shape * [[1], [6]]
    for origin, direction, end in ((start, stop - start, 1.0), (0 * shape, shape, np.inf)):
        curve = family.switches(origin, direction, end).curve()
        for t in rng.random(5) ** 2 * min(end, 50):
            decisions = decispec.Decoder(sample.priced(origin + t * direction)).decode(scores).outputs
            plain = [counts for _, *counts in rates_of(case, decisions, truth)]
            assert curve.counts[..., np.searchsorted(curve.at, t)] == pytest.approx(np.array(plain))


@pytest.mark.parametrize("case", ["wrong", "wrong among answers", "two on a choice"])
def test_an_array_under_certified_rates_is_decided_in_one_pass(case):
    rng = np.random.default_rng(2)
    decoder = decispec.Decoder(decispec.fit(document(case), *draw(case, rng, 1200)))
    scores, _ = draw(case, rng, 400)
    assert decoder._problem.fast_path(scores, None, 1)
    at_once, listed, ranked = decoder.decode(scores), decoder.decode(scores.tolist()), decoder.top(scores, 2)[0]
    assert at_once.outputs == listed.outputs == ranked.outputs and set(at_once.method) == {"priced"}
    assert (at_once.expected_loss == listed.expected_loss).all()
    assert at_once.expected_loss == pytest.approx(ranked.expected_loss)


@pytest.mark.parametrize("case", ["wrong", "wrong among answers", "node", "shortlist of a size", "tags"])
def test_a_promise_holds_as_often_as_it_says(case):
    scores, truth = draw(case, np.random.default_rng(999), 6000)
    trials, refusals, used = 25, 0, []
    for trial in range(trials):
        try:
            spec = decispec.fit(document(case), *draw(case, np.random.default_rng(trial), 400))
        except decispec.GuaranteeError:  # an order that is learnt on so few rows can start too low
            refusals += 1
            continue
        decoder = decispec.Decoder(spec)
        (gauge,) = gauges_of(head := decoder._problem.head.space)
        picks = np.reshape(decoder.decode(scores).indices, (len(scores), -1)).astype(int)
        true = np.array([head.true_picks(each, (picks.shape[1], 3)) for each in truth])
        against, among = gauge.against(picks, true).sum(1)
        used.append(against / (gauge.rate.allowance * among))
    assert sum(share > 1 for share in used) <= binom.ppf(0.99, trials, 0.2)
    assert np.median(used) > 1 / 2  # and it is not wasteful
    assert refusals <= (2 if case == "wrong among answers" else 0)


@pytest.mark.parametrize("ties", ["first", "last"])
@pytest.mark.parametrize("case", ["wrong", "wrong among answers", "two on a choice"])
def test_on_tied_scores_cells_tables_and_the_decoder_give_one_curve(case, ties):
    rng = np.random.default_rng(3)
    scores, truth = draw(case, rng, 2000)
    sample = Sample(without_policy(document(case) | {"ties": ties}), Rows(scores.round(), truth=truth), Control())
    given, (origin, direction) = (sample.head, sample.blocks), rng.random((2, 2 * len(CASES[case][2])))
    families = [ActionFamily.of(*given, sample.truths, kind.of(*given)) for kind in (OnCells, InTables)]
    assert [type(each.lines) for each in families] == [OnCells, InTables]
    for start, end in ((origin, 1.0), (0 * origin, 30.0)):
        on_cells, in_tables = (each.switches(start, direction, end).curve() for each in families)
        assert on_cells.at == pytest.approx(in_tables.at) and len(on_cells.at) > 5
        assert (on_cells.counts == in_tables.counts).all()
        for step in rng.choice(len(on_cells.at), 5):
            answers = sample.answers(sample.priced(start + on_cells.inside(step, end, 1.0)[1] * direction))
            assert (sample.counts(answers, np.ones(len(truth), bool)) == on_cells.counts[..., step]).all()


@pytest.mark.parametrize("sizes", [[], [0.0], [1.0], [0.0, 1.0], [1e-300, 1.0, 1e100]])
def test_switches_of_any_size_are_put_in_order(sizes):
    rng = np.random.default_rng(0)
    at = np.outer(rng.permutation(500) + 1, sizes).ravel()
    ones = np.ones((1, 2, len(at)))
    curve = Switches(np.zeros((1, 2)), np.arange(len(at)), at, 0 * ones, ones).curve()
    places, counts = np.unique(at, return_counts=True)
    assert curve.at.tolist() == places.tolist() and curve.counts[0, 0, 1:].tolist() == counts.cumsum().tolist()


@pytest.mark.parametrize(("confidence", "is_whole"), [(0.9, True), (0.9, False), ("average", True)])
def test_stretches_of_steps_hide_no_failure(confidence, is_whole):
    standards = [Standard(Fraction(1, 10), confidence, is_whole)] * 2
    for seed in range(40):
        rng = np.random.default_rng(seed)
        walks = rng.integers(-1, 2, (2, 2, 3000)).cumsum(-1)[..., ::-1] * (1.0 if is_whole else 0.7)
        counts = walks * [[1], [10]] + [[420], [5000]]
        failed = np.flatnonzero(~all_pass(standards, counts))
        assert _cheapest_step(Curve(np.arange(2999.0), counts), standards) == failed.max(initial=-1) + 1


@pytest.mark.parametrize("has_mask", [False, True])
@pytest.mark.parametrize("cost", [0, 1e-30, 1, 1e12, -1e12, 1e80])
@pytest.mark.parametrize("among", [None, {"action": ["x", "y"]}])
def test_a_price_parts_actions_that_tie_at_any_cost(cost, has_mask, among):
    p = np.random.default_rng(0).random(200)
    spec = {
        "decispec": 1,
        "scores": {"kind": "probabilities", "positive": "b"},
        "output": {"kind": "choice", "labels": ["a", "b"], "actions": ["x", "y"]},
        "loss": {"kind": "matrix", "rows": "actions", "values": [[cost] * 2] * 2},
        "guarantee": {"confidence": 0.9, "rates": [{"of": {"action": "x"}, "max": 0.1, "among": among or {}}]},
    }
    fitted = decispec.fit(spec, p, np.where(p > 0.5, "b", "a"), allowed=np.ones((200, 2), bool) if has_mask else None)
    assert set(decispec.Decoder(fitted).decode(p).outputs) == {"y"}


def on_top_of_x(gap, **rest):
    return {
        "decispec": 1,
        "scores": {"kind": "probabilities", "positive": "b"},
        "output": {"kind": "choice", "labels": ["a", "b"], "actions": ["pass", "flag"]},
        "inputs": ["x"],
        "loss": {"kind": "matrix", "rows": "actions", "values": [["x", f"x + {gap}"], [f"x + {gap}", "x"]]},
        **rest,
    }


@pytest.mark.parametrize("cost", [1, 1e12, 1e13, -1e15, 1e30])
def test_a_rate_is_met_where_only_some_rows_tie_at_a_huge_cost(cost):
    p, inputs = np.linspace(0.01, 0.99, 1000), {"x": np.arange(1000) % 2 * cost}
    is_b = np.random.default_rng(0).random(1000) < p
    caught = {"of": {"action": "flag"}, "among": {"label": "b"}, "min": 0.8}
    spec = on_top_of_x(2, guarantee={"confidence": 0.9, "rates": [caught]})
    fitted = decispec.fit(spec, p, np.where(is_b, "b", "a"), inputs=inputs)
    assert decispec.Decoder(fitted).decode(p, inputs=inputs).indices[is_b].mean() > 0.8


@pytest.mark.filterwarnings("ignore:batch")
@pytest.mark.parametrize("cost", [1, 1e12, -1e15, 1e30, 1e140])
@pytest.mark.parametrize(("gap", "huge_rows"), [(0, 100), (2, 100), (2, 50)])
def test_a_capacity_is_met_where_rows_tie_at_a_huge_cost(cost, gap, huge_rows):
    p, inputs = np.linspace(0.01, 0.99, 100), {"x": (np.arange(100) < huge_rows) * cost}
    spec = on_top_of_x(gap, batch=[{"kind": "capacity", "action": "pass", "max_share": 0.05}])
    fitted = decispec.fit(spec, p, inputs=inputs)
    assert decispec.Decoder(fitted).decode(p, inputs=inputs).outputs.count("pass") <= 5


@pytest.mark.filterwarnings("ignore:batch")
def test_a_huge_row_that_fits_the_capacity_raises_no_price():
    p, inputs = np.linspace(0.01, 0.99, 100), {"x": (np.arange(100) == 99) * 1e30}
    fitted = decispec.fit(on_top_of_x(0, batch=[{"kind": "capacity", "action": "pass", "max": 5}]), p, inputs=inputs)
    assert fitted.policy.charges[0].prices[0].price < 1e-6


def test_whole_counts_get_the_exact_binomial_tail():
    rng = np.random.default_rng(0)
    among = rng.integers(0, 3000, 5000) * 1.0
    against = np.floor(among * rng.uniform(0, 0.07, 5000))
    exact = (binom.cdf(against, among, 0.05) <= 0.1) & (among > 0)
    assert (Standard(Fraction(1, 20), 0.9, True).passes(against, among) == exact).all()
    assert not (Standard(Fraction(1, 20), 0.9, False).passes(against, among) & ~exact).any()


def clinic(*rates, confidence=0.95, **more):
    return {
        "decispec": 1,
        "scores": {"kind": "probabilities", "positive": "ill"},
        "output": {"kind": "choice", "labels": ["well", "ill"], "actions": ["home", "scan", "treat"]},
        "loss": {"kind": "matrix", "rows": "actions", "values": [[0, 4], [1, 1], [2, 0]]},
        "guarantee": {"confidence": confidence, "rates": list(rates)},
        **more,
    }


def patients(rows, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(-1, 2, rows)
    return expit(2 * z), np.where(rng.random(rows) < expit(z), "ill", "well")


FOUND = {"name": "found", "of": {"action": ["scan", "treat"]}, "among": {"label": "ill"}, "min": 0.95}
SPARED = {"name": "spared", "of": {"action": "home"}, "among": {"label": "well"}, "min": 0.9}


@pytest.mark.parametrize(("confidence", "ill", "missed"), [(0.95, 59, 0), (0.95, 1000, 38), ("average", 199, 9)])
def test_one_rate_among_labels_is_an_order_statistic(confidence, ill, missed):
    p = np.random.default_rng(0).random(ill)
    spec = decispec.fit(clinic(FOUND, confidence=confidence), p, ["ill"] * ill)
    assert decispec.Decoder(spec).decode(p).outputs.count("home") == missed


def test_tied_scores_are_never_split():
    p = np.repeat([0.01, 0.02, 0.9], [3, 40, 157])
    spec = decispec.fit(clinic(FOUND), p, ["ill"] * 200)
    assert decispec.Decoder(spec).decode([0.01, 0.02]).outputs == ["home", "scan"]


@pytest.mark.parametrize("case", ["node", "shortlist", "tags"])
def test_scores_that_are_far_too_sure_still_cover_as_few_rows_as_they_may(case):
    scores, truths = draw(case, np.random.default_rng(0), 300)
    given = document(case) | {"guarantee": {"confidence": "average", "rates": [COVERED | {"min": 0.99}]}}
    spec = decispec.fit(given, 12 * scores, truths)
    ((_, missed, among),) = rates_of(case, decispec.Decoder(spec).decode(12 * scores).outputs, truths)
    assert spec.policy.rates[0].price > 1e15 and 0.01 * (among + 1) - 2 < missed <= 0.01 * (among + 1) - 1


def test_the_audit_says_that_its_cost_is_not_the_policys():
    rng = np.random.default_rng(0)
    spec = decispec.fit(document("wrong"), *draw("wrong", rng, 500))
    (finding,) = decispec.check(spec, *draw("wrong", rng, 2000)).findings
    assert "the decisions without the policy's prices cost" in finding.message


def test_a_rule_that_needs_no_price_gets_none():
    assert decispec.fit(clinic(FOUND | {"min": 0.3}), *patients(1000)).policy.rates[0].price == 0


def test_rows_without_the_deployed_shares_certify_only_a_rate_among_one_label(recwarn):
    def fitted(rate, ill):
        prior = {"trained": {"well": 0.65, "ill": 0.35}, "deployed": {"well": 1 - ill, "ill": ill}}
        scores = {"kind": "probabilities", "positive": "ill", "prior": prior}
        return decispec.fit(clinic(rate, scores=scores), *patients(3000))

    right = {"name": "right", "of": {"label": "ill"}, "among": {"action": "treat"}, "min": 0.7}
    fitted(FOUND, 0.02)
    fitted(right, 0.35)
    assert not recwarn
    with pytest.warns(UserWarning, match="share of 0.02, .* 'right' is not certified for deployment"):
        fitted(right, 0.02)


def test_a_guarantee_beside_a_cap():
    cap = {"kind": "capacity", "action": "scan", "max_share": 0.1}
    spec = decispec.fit(clinic(FOUND, batch=[cap]), *patients(4000))
    p, truth = patients(50_000, 1)
    decisions = decispec.Decoder(spec).decode(p).indices
    assert np.mean(decisions == 1) == pytest.approx(0.1, abs=0.015)
    assert 0.95 < np.mean(decisions[truth == "ill"] > 0) < 0.985


@pytest.mark.parametrize(
    ("given", "rows", "cause", "needed"),
    [
        (clinic(FOUND), 100, "too few rows", 59),
        (clinic(FOUND, confidence="average"), 30, "too few rows", 19),
        (clinic(FOUND, SPARED), 5000, "could not be met together with '(found|spared)'", None),
        (
            clinic(FOUND, batch=[{"kind": "budget", "name": "beds", "spend": {"scan": 1, "treat": 1}, "max": 300}]),
            2000,
            "'found' could not be met together with 'beds'",
            None,
        ),
        (clinic(FOUND, table={"weight": "w"}), 500, "weights", None),
    ],
)
def test_what_cannot_be_certified_is_explained(given, rows, cause, needed):
    with pytest.raises(decispec.GuaranteeError, match=cause) as raised:
        decispec.fit(given, *patients(rows))
    assert raised.value.rows_needed == needed


def test_a_count_that_is_only_a_bound_is_called_one():
    precise = {"of": {"label": "ill"}, "among": {"action": "treat"}, "min": 1 - 1e-12}
    with pytest.raises(decispec.GuaranteeError, match="at most 900 count for it, and it takes over"):
        decispec.fit(clinic(precise), *patients(900))


def test_rows_that_may_not_have_the_action_count_against_the_rate():
    given = clinic(FOUND, inputs=["age"])
    given["output"]["constraints"] = [{"kind": "forbid", "action": ["scan", "treat"], "when": "age > 90"}]
    (p, truth), age = patients(4000), np.arange(4000) % 100
    with pytest.raises(decispec.GuaranteeError, match=r"could not be met: the safest rule .* gives 0\.9"):
        decispec.fit(given, p, truth, inputs={"age": age})
    spec = decispec.fit(given, p, truth, inputs={"age": age - 7})
    decisions = decispec.Decoder(spec).decode(p, inputs={"age": age - 7}).indices
    assert not decisions[age > 97].any() and np.mean(decisions[truth == "ill"] > 0) > 0.95


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (clinic(FOUND | {"max": 0.99}), "either a `min` or a `max`"),
        (clinic(FOUND | {"min": 1}), "less than 1"),
        (clinic({"of": {"label": "ill"}, "min": 0.5}), "no decision can change"),
        (clinic({"of": "wrong", "max": 0.1}), "no action is a label"),
        (clinic(COVERED), "not defined on this action"),
        (clinic(FOUND | {"among": {"label": "il"}}), "unknown label"),
        (clinic(FOUND, FOUND), "found"),
        (clinic(FOUND, SPARED, confidence="average"), "`average` is for one rate"),
        (document("subset") | {"loss": {"kind": "zero_one"}}, "cannot be added"),
        (document("tags") | {"output": {"kind": "sequence", "labels": LABELS}}, "not defined"),
        (document("shortlist") | {"scores": {"kind": "utilities"}, "loss": None}, "needs scores"),
    ],
)
def test_a_guarantee_that_makes_no_sense_is_refused(given, cause):
    with pytest.raises(decispec.SpecError, match=cause):
        decispec.load(given)


@pytest.mark.parametrize(
    "change",
    [
        {"guarantee": {"confidence": 0.99, "rates": [COVERED]}},
        {"guarantee": None},
        {"loss": {"kind": "hamming", "false_positive": 2}},
        {"output": {"kind": "shortlist", "labels": LABELS, "constraints": [CLASH]}},
    ],
)
def test_a_changed_promise_makes_the_policy_stale(change):
    policy = decispec.fit(document("shortlist"), *draw("shortlist", np.random.default_rng(0), 200)).policy
    report = decispec.check(document("shortlist") | {"policy": policy} | change)
    assert [finding.code for finding in report.findings] == ["policy-stale"]


def test_the_command_says_what_is_promised_or_writes_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spec.json").write_text(json.dumps(clinic(FOUND)))
    for rows, status, said in ((50, 1, "it takes 59"), (1000, 0, "Promised with confidence 0.95 (found)")):
        p, truth = patients(rows)
        pd.DataFrame({"ill": p, "truth": truth}).to_csv("rows.csv", index=False)
        assert run(["fit", "spec.json", "rows.csv", "-o", "policy.json"]) == status
        assert said in capsys.readouterr().err and (tmp_path / "policy.json").exists() == (status == 0)


@pytest.mark.parametrize("seed", [0, 1])
def test_scores_that_were_simulated_from_a_usual_seed_are_split_at_random(seed):
    p, chance = np.random.default_rng(seed).random((2, 4000))
    rate = {"of": {"label": "ill"}, "among": {"action": "ill"}, "min": 0.9}
    spec = {"decispec": 1, "scores": {"kind": "probabilities", "positive": "ill"}, "loss": {"kind": "zero_one"}}
    spec |= {"output": {"kind": "choice", "labels": ["well", "ill"]}, "guarantee": {"confidence": 0.9, "rates": [rate]}}
    fitted = decispec.fit(spec, p, np.where(chance < p, "ill", "well"))
    assert p[decispec.Decoder(fitted).decode(p).indices == 1].mean() > 0.9
