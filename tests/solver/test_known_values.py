"""Right values for cases that are easy to get wrong."""

import numpy as np
import pytest

import decispec

HAMMING, ZERO_ONE = {"kind": "hamming"}, {"kind": "zero_one"}
TWO = {"kind": "choice", "labels": ["no", "yes"]}
THREE = {"kind": "choice", "labels": ["a", "b", "c"]}
TAGS = {"kind": "sequence", "labels": ["O", "B-X", "I-X"], "scheme": "iob2"}


def make(scores, output, loss=None, engine="auto", **rest):
    scores = {"kind": scores} if isinstance(scores, str) else scores
    return decispec.Decoder({"decispec": 1, "scores": scores, "output": output, "loss": loss, **rest}, engine)


def chance_of_yes(scores, values):
    return make(scores, TWO, ZERO_ONE).risks(values)[:, 0]


def test_a_transform_never_depends_on_the_other_rows():
    scores = {"kind": "log_odds", "positive": "yes"}
    assert chance_of_yes(scores, [0.3])[0] == chance_of_yes(scores, [0.3, 5.0])[0] == pytest.approx(0.574, abs=1e-3)
    assert chance_of_yes(scores, [-np.inf, np.inf]).tolist() == [0, 1]


def test_a_prior_comes_after_the_calibration():
    prior = {"trained": {"no": 1, "yes": 1}, "deployed": {"no": 0.98, "yes": 0.02}}
    assert chance_of_yes({"kind": "probabilities", "positive": "yes", "prior": prior}, [0.8]) == pytest.approx(
        0.0755, abs=1e-4
    )
    platt = {"kind": "platt", "slope": 2, "intercept": np.log(4) - 2}
    scores = {"kind": "margins", "positive": "yes", "prior": prior, "calibration": platt}
    assert chance_of_yes(scores, [1.0]) == pytest.approx(0.0755, abs=1e-4)


def test_a_prior_on_marginals_moves_each_labels_odds():
    prior = {"trained": {"a": 0.5}, "deployed": {"a": 0.02}}
    result = make({"kind": "marginals", "prior": prior}, {"kind": "subset", "labels": ["a"]}, HAMMING).decode(
        [[0.8], [1]]
    )
    assert (result.outputs, list(result.expected_loss)) == ([[], ["a"]], pytest.approx([0.0755, 0], abs=1e-4))


@pytest.mark.parametrize("kind", ["logits", "log_odds", "probabilities"])
def test_a_temperature_divides_the_log_odds(kind):
    values = {"logits": [[1, 3]], "log_odds": [2], "probabilities": [1 / (1 + np.exp(-2))]}[kind]
    scores = {"kind": kind, "calibration": {"kind": "temperature", "temperature": 2}}
    assert chance_of_yes(scores | ({} if kind == "logits" else {"positive": "yes"}), values) == pytest.approx(
        1 / (1 + np.exp(-1))
    )


def test_low_precision_and_large_offsets_are_accepted():
    assert make("probabilities", THREE, ZERO_ONE).decode(np.full((1, 3), 1 / 3, np.float16)).outputs == ["a"]
    assert make("logits", THREE, ZERO_ONE).decode([[-902, -900, -901]]).expected_loss == pytest.approx(
        1 - 0.66524, abs=1e-5
    )


def test_an_order_gives_a_decision_and_no_loss():
    result = make({"kind": "margins", "positive": "no"}, TWO, ZERO_ONE).decode([1e-300, -2, 0])
    assert (result.outputs, result.expected_loss, result.value) == (["no", "yes", "no"], None, None)


def test_utilities_compare_exactly():
    assert make("utilities", THREE).decode([[0.3, np.nextafter(0.3, 1), 0.3]]).outputs == ["b"]
    assert make("utilities", THREE, ties="last").decode([[0.3, 0.3, 0]]).outputs == ["b"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([2.4, 1.8, 0.5], r"row 70: the score of 'a' is 2.4, outside \[0, 1\]"),
        ([-0.5, 1.0, 0.5], r"'a' is -0.5"),
        ([0.2, 0.1, 0.2], "sum to 0.5"),
        ([0.5, np.nan, 0.5], "'b' is nan"),
        ([np.inf, 0, 0], "'a' is inf"),
    ],
)
def test_the_one_pass_kernel_lets_no_bad_row_through(row, message):
    scores = np.full((100, 3), 1 / 3)
    scores[70] = row
    with pytest.raises(decispec.ScoreError, match=message):
        make("probabilities", THREE, {"kind": "matrix", "rows": "labels", "values": 1 - np.eye(3)}).decode(scores)


@pytest.mark.parametrize(
    ("output", "scores", "message"),
    [
        (TWO, [0.3], "which label it scores"),
        (THREE, np.ones((3, 5)), "transposed"),
        (THREE, [[1, 2, 3], [1]], "row 1"),
        (TWO, [[10**400, 0]], "row 0"),
    ],
)
def test_a_wrong_shape_is_explained(output, scores, message):
    with pytest.raises(decispec.ScoreError, match=message):
        make("logits", output, ZERO_ONE).decode(scores)


def test_a_cost_that_cannot_be_computed_names_its_row():
    loss = {"kind": "matrix", "rows": "actions", "values": [[0, "min(9, 5) / amount"], [1, 0]]}
    decoder = make({"kind": "probabilities", "positive": "yes"}, TWO, loss, inputs=["amount"])
    assert decoder.decode([0.5, 0.5], inputs={"amount": [1, 10]}).outputs == ["yes", "no"]
    with pytest.raises(decispec.ScoreError, match=r"row 1: 'min\(9, 5\) / amount' is inf"):
        decoder.decode([0.5, 0.5], inputs={"amount": [1, 0]})
    with pytest.raises(decispec.ScoreError, match="'amount' is missing"):
        decoder.decode([0.5])


@pytest.mark.parametrize(("empty", "chosen", "f"), [(1, [], 0.64), (0, ["a", "b"], 0.2533)])
def test_f1_of_the_empty_set(empty, chosen, f):
    scores, output = {"kind": "marginals", "assume": "independent"}, {"kind": "subset", "labels": ["a", "b"]}
    result = make(scores, output, {"kind": "f_beta", "empty": empty}).decode([[0.2, 0.2]])
    assert (result.outputs[0], 1 - result.expected_loss[0]) == (chosen, pytest.approx(f, abs=1e-4))


@pytest.mark.parametrize("engine", ["auto", "cpsat"])
class TestBothEngines:
    def test_a_forbidden_part_is_masked(self, engine):
        assert make("utilities", TAGS, engine=engine).decode([[[0, 1, 1e300]]]).outputs == [["B-X"]]

    def test_a_huge_score_does_not_erase_a_near_tie(self, engine):
        rules = [{"kind": "excludes", "of": ["a", "b"]}, {"kind": "excludes", "of": ["c", "d"]}]
        decoder = make("utilities", {"kind": "subset", "labels": list("abcd"), "constraints": rules}, engine=engine)
        rows = [[0.3, 0.3 + 1e-9, huge, huge / 2] for huge in (1, 1e9, 1e30, 1.7e308)]
        assert decoder.decode(rows).outputs == [["b", "c"]] * 4

    def test_a_huge_forced_cost_does_not_either(self, engine):
        result = make("costs", TAGS, engine=engine).decode([[[1e20, 1e20, 0], [0.3, 0.4, 0.3 - 1e-9]]])
        assert result.outputs == [["B-X", "I-X"]]

    def test_an_output_of_probability_zero_is_still_returned(self, engine):
        result = make({"kind": "probabilities", "assume": "independent"}, TAGS, ZERO_ONE, engine).decode([[[0, 0, 1]]])
        assert (result.status[0], result.expected_loss[0], result.log_probability[0]) == ("optimal", 1, -np.inf)

    def test_items_left_out_of_a_matching_are_paid_for(self, engine):
        for unmatched, pairs in ((0.3, [0, None]), (0.5, [1, 0])):
            decoder = make("costs", {"kind": "matching", "cover": "none", "unmatched": unmatched}, engine=engine)
            assert decoder.decode([[[0.1, 0.45], [0.45, np.inf]]]).outputs == [pairs]

    def test_rows_with_nothing_in_them(self, engine):
        matching = make("costs", {"kind": "matching", "cover": "none", "unmatched": 1}, engine=engine)
        result = matching.decode([np.zeros((0, 2)), np.zeros((3, 0))])
        assert (result.outputs, list(result.value)) == ([[], [None] * 3], [2, 3])
        assert make("logits", TAGS, HAMMING, engine).decode(np.tile([1, 0, 0], (2, 2, 1)), [0, 1]).indices.tolist() == [
            [-1, -1],
            [0, -1],
        ]

    def test_hf_keeps_a_shallow_leaf_in_an_uneven_tree(self, engine):
        output = {
            "kind": "hierarchy",
            "edges": {"r": ["x", {"m": ["y", "z"]}]},
            "labels": list("xyz"),
            "predict": "node_set",
        }
        result = make("probabilities", output, {"kind": "hf_beta", "beta": 0.5}, engine).decode([[0.66, 0.18, 0.16]])
        assert (result.outputs, 1 - result.expected_loss[0]) == ([["x", "r"]], pytest.approx(0.8145, abs=1e-4))


def test_an_infeasible_matching_names_who_falls_short():
    output = {"kind": "matching", "cover": "rows", "rows": ["a", "b", "c"], "columns": ["x", "y", "z"]}
    with pytest.raises(decispec.InfeasibleError, match="the rows 'a', 'c' may use only the column 'y'"):
        make("costs", output).decode([[[np.inf, 1, np.inf], [1, 1, 1], [np.inf, 1, np.inf]]])


def test_a_short_row_names_the_constraint_that_it_cannot_meet():
    rules = [{"kind": "count", "of": ["O"], "max": 9}, {"kind": "count", "name": "two spans", "of": ["B-X"], "min": 2}]
    with pytest.raises(decispec.InfeasibleError, match=r"row 1: no sequence of length 1 .* obeys 'two spans'$"):
        make("logits", TAGS | {"constraints": rules}, HAMMING).decode(np.zeros((2, 3, 3)), [3, 1])


def test_labelled_arcs_and_padding_as_indices():
    scores = np.zeros((2, 3, 3, 2))
    scores[0, 1, 2, 1] = scores[0, 2, 0, 0] = scores[1, 1, 0, 1] = 5
    result = make("utilities", {"kind": "tree", "roots": "one", "labels": ["root", "subj"]}).decode(scores, [2, 1])
    assert result.outputs == [[[2, "subj"], [0, "root"]], [[0, "subj"]]]
    assert result.indices.tolist() == [[[2, 1], [0, 0]], [[0, 1], [-1, -1]]]


@pytest.mark.parametrize("tolerance", [0.01, 0.05])
@pytest.mark.parametrize(
    ("scores", "row"),
    [
        ({"kind": "probabilities"}, lambda p: [0, p]),
        ({"kind": "probabilities", "positive": "b"}, lambda p: p),
        ({"kind": "log_probabilities"}, lambda p: [-np.inf, np.log(p)]),
    ],
)
def test_a_probability_may_pass_one_by_the_tolerance(scores, row, tolerance):
    output = {"kind": "choice", "labels": ["a", "b"]}
    loss = {"kind": "matrix", "rows": "actions", "values": [[0, 5], [1, 2]]}
    spec = {"decispec": 1, "scores": scores | {"tolerance": tolerance}, "output": output, "loss": loss}
    decoder = decispec.Decoder(spec)
    result = decoder.decode(np.array([row(1 + tolerance)]))
    assert (result.outputs, result.expected_loss.tolist()) == (["b"], [pytest.approx(2)])
    with pytest.raises(decispec.ScoreError) as caught:
        decoder.decode(np.array([row(1 + 1.1 * tolerance)]))
    assert caught.value.code == "scores-out-of-range"


def test_the_fast_path_keeps_a_probability_just_above_one():
    loss = {"kind": "matrix", "rows": "actions", "values": [[0, 5], [1, 2]]}
    output = {"kind": "choice", "labels": ["a", "b"]}
    decoder = decispec.Decoder({"decispec": 1, "scores": {"kind": "probabilities"}, "output": output, "loss": loss})
    fast_path = decoder._problem.fast_path
    assert fast_path(np.array([[0, 1.005]]), None, 1)[0].tolist() == [1]
    assert fast_path(np.array([[0, 1.02]]), None, 1) is None
