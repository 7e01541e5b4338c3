"""The truth means the same in every format, and its errors point at it."""

import numpy as np
import pandas as pd
import pytest

import decispec

SCORES = [0.9, 0.8, 0.1, 0.7]  # of which the second is wrong
TRUTH = np.array([1, 0, 0, 1])


def binary(labels, **table):
    return {
        "decispec": 1,
        "scores": {"kind": "probabilities", "positive": labels[1]},
        "output": {"kind": "choice", "labels": list(labels)},
        "loss": {"kind": "zero_one"},
        "table": {"scores": "p", **table},
    }


def realised(outcome):
    return outcome.json["rules"][0]["realised"]


@pytest.fixture
def evaluate(cli, write):
    def call(spec, truth, scores="s.csv"):
        pd.DataFrame({"id": list("wxyz"), "p": SCORES}).to_csv("s.csv", index=False)
        return cli("evaluate", write("spec.json", spec), scores, "--truth", write("y", truth), "--format", "json")

    return call


@pytest.mark.parametrize("kind", [int, float, bool])
@pytest.mark.parametrize(
    "spec", [binary("01"), binary(["False", "True"]), binary("ab", truth_values={0: "a", 1: "b"})], ids=range(3)
)
def test_codes_in_every_format(cli, write, spec, kind):
    frame = pd.DataFrame({"p": SCORES, "truth": TRUTH.astype(kind)})
    frame.to_csv("s.csv")
    frame.to_parquet("s.parquet")
    frame.to_json("s.jsonl", orient="records", lines=True)
    np.savez("s.npz", p=SCORES, truth=frame.truth)
    for name in ("s.csv", "s.parquet", "s.jsonl", "s.npz"):
        assert realised(cli("evaluate", write("spec.json", spec), name, "--format", "json")) == 0.25
    for given in ((frame,), (SCORES, frame.truth.tolist()), (SCORES, frame.truth)):
        assert decispec.evaluate(spec, *given).to_dict()["rules"][0]["realised"] == 0.25


@pytest.mark.parametrize(("labels", "value"), [(["1", "1.0"], "true"), (["0", "7"], "007"), (["0", "1.1"], "1.10")])
def test_a_value_is_not_guessed(labels, value):
    with pytest.raises(decispec.ScoreError, match="unknown label"):
        decispec.evaluate(binary(labels), [0.5], [value])


def test_truth_values_are_applied_once(evaluate):
    assert realised(evaluate(binary("01", truth_values={1: "0", 2: "1"}), "2\n1\n1\n2\n")) == 0.25


@pytest.mark.parametrize("table", [{"truth_values": {0: "c"}}, {"truth_values": {0: "a"}, "truth": "y_{label}"}])
def test_truth_values_that_cannot_be_acted_on(table):
    (finding,) = decispec.check(binary("ab", **table)).findings
    assert "truth_values" in finding.path


@pytest.mark.parametrize(
    "content",
    [
        "1\n0\n0\n1\n",
        "outcome\n+1\n0\n0\n+1\n",
        "Labels of May\n\noutcome\n1\n0\n0\n1\n",
        "0\n1\n0\n0\n1\n",
        "# y\n1.000e+00\n0.000e+00\n0.000e+00\n1.000e+00\n",
        ",0\n0,1\n1,0\n2,0\n3,1\n",
        ",y\n0,True\n1,False\n2,False\n3,True\n",
        "id;y\nw;1,0\nx;0,0\ny;0,0\nz;1,0\n",
        "said,truth\n0,1\n0,0\n0,0\n0,1\n",
        "w,1\nx,0\ny,0\nz,1\n",
        "0,1\n1,0\n2,0\n3,1\n",
        '"x"\n"1" 1\n"2" 0\n"3" 0\n"4" 1\n',
        '"x"\n"1"\n"0"\n"0"\n"1"\n',
        "0 1\n1 0\n1 0\n0 1\n",
    ],
)
def test_truth_files(evaluate, content):
    assert realised(evaluate(binary("01"), content)) == 0.25


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("y\n1\n\n0\n2\n1\n", "y:5: the truth: unknown label '2'"),
        ("2\n0\n0\n1\n", "y:1: the truth: unknown label '2'"),
        ("l\n0\n0\n1\n", "'l' is no label, and was taken for a header"),
        ("1\n1\n0\n0\n1\n", "4 rows of scores and 5 of truth"),
        ("id,y\nw,1\ny,0\nx,0\nz,1\n", "y:3: the id is 'y'"),
        ("a,b\n1,1\n0,1\n0,0\n1,1\n", "cannot tell which of 'a', 'b' is the truth"),
        ("id,y\nw,1\nx,\ny,0\nz,1\n", "y:3: the truth: the label is missing"),
    ],
)
def test_faults_point_at_the_truth_file(evaluate, content, message):
    outcome = evaluate(binary("01"), content)
    assert outcome.status == 1
    assert message in outcome.err


@pytest.mark.parametrize("name", ["y.parquet", "y.jsonl", "y.json", "y.npy"])
def test_truth_files_of_other_formats(cli, write, name):
    frame = pd.DataFrame({"id": range(4), "outcome": TRUTH.astype(float)})
    frame.to_parquet("y.parquet")
    frame.to_json("y.jsonl", orient="records", lines=True)
    write("y.json", ["b", "a", "a", "b"])
    np.save("y.npy", TRUTH[:, None])
    np.save("s.npy", SCORES)
    spec = write("spec.json", binary("ab", truth_values={0: "a", 1: "b"}))
    assert realised(cli("evaluate", spec, "s.npy", "--truth", name, "--format", "json")) == 0.25


@pytest.fixture
def tags(evaluate, tagger):
    np.save("s.npy", np.array([[[0, 9, 0], [0, 0, 9]]] * 2, float))
    return lambda content, **table: evaluate(tagger | {"table": table}, content, "s.npy")


@pytest.mark.parametrize(
    "content",
    [
        "B-X\nI-X\n\nB-X\nO\n",
        '-DOCSTART- -X- O\n\n" `` B-X\n# # I-X\n\n, , B-X\n" `` O\n\n',
        "# text = O me\nNew York\tB-X\t_\nx\tI-X\t_\n\n# two\na\tB-X\t_\nb\tO\t_\n",
        "word,tag\na,B-X\nb,I-X\n\nc,B-X\nd,O\n",
        "word truth said\na B-X O\nb I-X O\n\nc B-X O\nd O O\n",
        "B-X I-X\nB-X O\n",
        'tags\n["B-X", "I-X"]\n["B-X", "O"]\n',
        ',tags\n0,"[""B-X"", ""I-X""]"\n1,"[""B-X"", ""O""]"\n',
    ],
)
def test_sequences(tags, content):
    assert realised(tags(content)) == 0.5


def test_sequences_of_codes(tags):
    assert realised(tags("[1, 2]\n[1, 0]\n", truth_values={0: "O", 1: "B-X", 2: "I-X"})) == 0.5


def test_faults_in_sequences(tags, cli, write):
    assert "y:5: the truth: unknown label 'I-Y'" in tags("a B-X\nb I-X\n\nc B-X\nd I-Y\n").err
    assert "y:4: the truth: expected 2 entries" in tags("a B-X\nb I-X\n\nc B-X\n").err
    assert "columns 2 and 3 both hold labels" in tags("a B-X O\nb I-X O\n\nc B-X O\nd O O\n").err
    write("long.csv", "id,O,B-X,I-X,truth\ns,1,0,0,O\ns,1,0,0,Q\n")
    assert "long.csv:3 (id s): the truth: unknown label 'Q'" in cli("evaluate", "tagger.json", "long.csv").err


def test_trees_in_conll_u(evaluate, make_problem, cli):
    problem, lines = make_problem("labelled_tree", rows=4), []
    for arcs in problem.truth:
        lines += ["# text = a b c", "1-2\tab" + "\t_" * 8]
        lines += [f"{i}\tw\t_\t_\t_\t_\t{head}\t{label}\t_\t_" for i, (head, label) in enumerate(arcs, 1)] + [""]
    own = cli("evaluate", "problem.json", "problem.jsonl", "--format", "json")
    assert realised(evaluate(problem.spec, "\n".join(lines), "problem.jsonl")) == realised(own)


def test_the_truth_as_frames_and_numpy_save_it(cli, loans, write):
    write("spec.json", loans | {"table": {"scores": "p_{label}", "truth_values": {"0": "good", "1": "bad"}}})
    codes = pd.Series([0, 1, 0], index=[9, 2, 4])
    codes.to_excel("t.xlsx", index=False)
    codes.to_frame("y").to_parquet("t.parquet")
    codes.to_frame("y").to_json("t.JSONL", orient="records", lines=True)
    np.savez("t.npz", truth=codes, other=1 - codes)
    expected = cli("evaluate", "spec.json", "loans.csv", "--format", "json").json
    for name in ("t.xlsx", "t.parquet", "t.JSONL", "t.npz"):
        assert cli("evaluate", "spec.json", "loans.csv", "--truth", name, "--format", "json").json == expected, name


@pytest.mark.parametrize("header", ["", ",0\n", "customer,outcome\n"])
def test_ids_in_another_order_are_told_whatever_their_column_is_called(cli, loans, write, header):
    arguments = "evaluate", "loans.json", "loans.csv", "--truth"
    assert "sort both alike" in cli(*arguments, write("t.csv", header + "NA,bad\n007,good\nZoë,good\n")).err
    assert cli(*arguments, write("t.csv", header + "x,good\ny,bad\nz,good\n")).status == 0


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("labels", [("a", "b"), ("ill", "well"), ("grade1", "grade2"), ("é" * 20 + "x", "é" * 20)])
def test_an_array_of_texts_is_read_as_a_list_of_them(labels, order):
    rng = np.random.default_rng(0)
    p, truth = rng.random(600), np.array(labels)[np.r_[[0] * 300, rng.integers(2, size=300)]]
    for rows in (slice(None), slice(None, None, -2)):  # a label comes late, or the array is not contiguous
        given = truth.astype(truth.dtype.newbyteorder(order))[rows]
        wrong = (np.array(labels)[1 * (p[rows] > 0.5)] != truth[rows]).mean()
        assert decispec.evaluate(binary(labels), p[rows], given)["optimal"].realised == pytest.approx(wrong)
