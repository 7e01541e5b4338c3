"""Hierarchies with a column for each node. The contract suite holds their decisions against enumeration."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.special import expit

import decispec
from decispec import Decoder, ScoreError

TREE = {"kind": "hierarchy", "edges": {"r": [{"A": ["x", "y"]}, "z"]}, "labels": ["x", "y", "z"], "predict": "node"}
EDGES = [["r", "A"], ["r", "B"], ["A", "x"], ["B", "x"], ["B", "y"]]
GRAPH = {"kind": "hierarchy", "edges": EDGES, "labels": ["x", "y"], "predict": "node_set"}
ROW = {"A": 0.7, "z": 0.3, "x": 0.6, "y": 0.4}
SIGMOIDS = {"A": 0.4, "B": 0.7, "x": 0.9, "y": 0.1}


def spec(kind, output, loss="hamming", **keys):
    loss = {"kind": loss} if isinstance(loss, str) else loss
    return {"decispec": 1, "scores": {"kind": kind, "over": "nodes"}, "output": output, "loss": loss, **keys}


def codes(report):
    return {finding.code for finding in report.findings}


@pytest.mark.parametrize(
    "scores",
    [
        pd.DataFrame([ROW]),
        pd.DataFrame([ROW | {"r": "not read"}]),
        pd.Series(ROW),
        ROW,
        [ROW],
        [ROW | {"r": None}],
        [[{"label": name, "score": p} for name, p in ROW.items()]],
        np.array([[0.6, 0.4, 0.3, np.nan, 0.7]]),
        np.array([[0.6, 0.4, 0.3, 0.7]]),
    ],
)
def test_the_root_is_never_read_and_may_be_left_out(scores):
    result = Decoder(spec("probabilities", TREE, "tree_distance")).decode(scores)
    assert result.most_specific == [{"A": pytest.approx(0.7)}]
    assert result.expected_loss[0] == pytest.approx(0.7 + 0.3 * 2)
    np.testing.assert_allclose(result.marginals[0], [0.42, 0.28, 0.3, 1, 0.7])


def test_a_node_carries_its_probability_into_frames_and_pickles():
    plain = spec("probabilities", TREE, "tree_distance") | {"scores": {"kind": "probabilities"}}
    best, second = Decoder(plain).top([[0.42, 0.28, 0.3], [np.nan] * 3], 2, on_error="mark")
    np.testing.assert_allclose(pickle.loads(pickle.dumps(best)).probability, [0.7, np.nan])
    assert second.to_frame(details=True).loc[0, ["decision", "probability"]].tolist() == ["x", pytest.approx(0.42)]


@pytest.mark.parametrize(
    ("kind", "row", "cause"),
    [
        ("probabilities", ROW | {"y": 0.2}, "children of 'A' have probabilities that sum to 0.8"),
        ("probabilities", ROW | {"x": 0.42, "y": 0.28, "r": 1}, "pass the leaves alone and remove `over`"),
        ("probabilities", [0.42, 0.28, 0.3], "for scores of the leaves alone, remove `scores.over`"),
        ("logits", ROW | {"x": -np.inf, "y": -np.inf}, "children of 'A' are all -inf"),
        ("logits", {"x": 1, "y": 1, "z": 1}, "'A'"),
    ],
)
def test_scores_that_are_no_distribution_under_a_parent_are_refused(kind, row, cause):
    with pytest.raises(ScoreError, match=cause):
        Decoder(spec(kind, TREE)).decode([row])


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (spec("probabilities", GRAPH), "two parents"),
        (spec("marginals", TREE), "one node is no answer"),
        (spec("marginals", GRAPH, "hf_beta"), "hf_beta is not defined"),
        (spec("marginals", GRAPH | {"edges": [*EDGES, ["A", "C"], ["C", "A"]]}), "cycle"),
        (spec("marginals", GRAPH, {"kind": "hamming", "false_positive": {"x": 1, "y": 1}}), "no entry for the label"),
        (spec("marginals", GRAPH, deployed={"kind": "top_down"}), "does not decide"),
        (spec("margins", TREE), "do not say how"),
        (spec("utilities", TREE), "is not for utilities"),
        (spec("marginals", {"kind": "subset", "labels": ["x"]}), "is for hierarchies"),
    ],
)
def test_what_does_not_go_with_scores_on_nodes_is_refused(given, words):
    report = decispec.check(given)
    assert not report.ok
    assert words in str(report)


def test_a_graph_survives_saving_pickling_and_other_scores(tmp_path):
    loaded = decispec.load(spec("marginals", GRAPH))
    loaded.save(tmp_path / "spec.yaml")
    for each in (tmp_path / "spec.yaml", pickle.loads(pickle.dumps(loaded))):
        assert Decoder(each).decode([SIGMOIDS]).outputs == [["x", "r", "A", "B"]]
    with pytest.raises(decispec.SpecError, match="two parents"):
        Decoder(loaded.replace(scores=decispec.spec.Scores(kind="probabilities")))


def test_the_truth_of_a_graph_may_leave_out_ancestors():
    marks = np.array([[1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1]])
    frame = pd.DataFrame([SIGMOIDS] * 3)
    columns = frame.join(pd.DataFrame(marks, columns=["is_x", "is_y", "is_A", "is_B"]))
    given = spec("marginals", GRAPH, table={"truth": "is_{label}"})
    for scores, truth in ((frame, [["x"], [], ["r", "B"]]), (frame, marks), (columns, None)):
        assert decispec.evaluate(given, scores, truth).rules[0].realised == pytest.approx((0 + 3 + 2) / 3)


def test_a_threshold_on_each_node_is_shown_to_break_the_hierarchy():
    example = {"scores": SIGMOIDS, "decision": ["r", "A", "B", "x"]}
    report = decispec.check(spec("marginals", GRAPH, deployed={"kind": "threshold", "at": 0.5}, expect=[example]))
    assert codes(report) == {"deployed-infeasible"}


def test_the_audits_see_past_the_root():
    rng = np.random.default_rng(0)
    p = rng.random((600, 5)) * [0.5, 0.9, 1, 1, 1]
    p[:, 3], p[:, 4] = p[:, 0] + 0.1, p[:, :2].max(1) + 0.1
    truth, given = rng.random((600, 1)) < p, spec("marginals", GRAPH)
    assert codes(decispec.check(given, p, truth)) == set()
    assert "squashed-twice" in codes(decispec.check(given, expit(p)))
    assert "columns-permuted" in codes(decispec.check(given, p[:, [1, 0, 2, 3, 4]], truth))
    shares = np.c_[p[:, 0], 1 - p[:, 0], p[:, 1], p[:, 2], 1 - p[:, 1]]
    assert codes(decispec.check(spec("logits", TREE), shares)) == {"looks-like-probabilities"}


@pytest.mark.parametrize("missed", [1, 3, 1e5])
def test_a_cut_through_a_large_graph_is_the_linear_optimum(missed):
    rng, size = np.random.default_rng(0), 400
    pairs = [(above, node) for node in range(1, size) for above in np.unique(rng.integers(0, node, 2))]
    leaves = set(range(size)) - {above for above, _ in pairs}
    output = GRAPH | {"edges": [[f"n{a}", f"n{b}"] for a, b in pairs], "labels": [f"n{leaf}" for leaf in leaves]}
    decoder = Decoder(spec("marginals", output, {"kind": "hamming", "false_negative": missed}))
    p = rng.random((50, size)) ** (1 + 3 * np.log(missed))
    p[:, 0] = 1
    result = decoder.decode(p[:, [int(name[1:]) for name in decoder.names]])
    assert set(result.method) == {"min-cut"}
    closed = np.eye(size)[[node for _, node in pairs]] - np.eye(size)[[above for above, _ in pairs]]
    for row in (0, 49):  # the rows are cut forty at a time
        best = linprog(1 - p[row] - missed * p[row], closed, np.zeros(len(pairs)), bounds=(0, 1))
        assert result.expected_loss[row] == pytest.approx(best.fun + missed * p[row].sum())


@pytest.mark.parametrize("seed", range(8))
def test_a_cut_loses_no_small_cost_beside_huge_ones(seed):
    rng = np.random.default_rng(seed)
    wrong, missed = (dict(zip(SIGMOIDS, 10.0 ** rng.choice([-20, 0, 0, 5, 40], 4), strict=True)) for _ in range(2))
    loss = {"kind": "hamming", "false_positive": wrong, "false_negative": missed}
    rows = [dict(zip(SIGMOIDS, row, strict=True)) for row in rng.choice([0, 0.25, 0.75, 1], (20, 4)).tolist()]
    for p, found in zip(rows, Decoder(spec("marginals", GRAPH, loss)).decode(rows).expected_loss, strict=True):
        closed = ["", "A", "B", "AB", "By", "ABy", "ABx", "ABxy"]
        best = min(sum(wrong[y] * (1 - p[y]) if y in each else missed[y] * p[y] for y in p) for each in closed)
        assert found == pytest.approx(best, rel=1e-9, abs=1e-12)


def test_an_archive_names_its_columns_without_the_root(cli, write):
    np.savez("nodes.npz", scores=[list(SIGMOIDS.values())], labels=list(SIGMOIDS))
    done = cli("decode", write("spec.json", spec("marginals", GRAPH)), "nodes.npz")
    assert done.column("decision") == ['["x", "r", "A", "B"]']
    assert float(done.column("expected_loss")[0]) == pytest.approx(0.6 + 0.3 + 0.1 + 0.1)
