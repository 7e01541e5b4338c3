from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import decispec
from decispec.spec.definitions import loss_of, violations


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def mean_loss(problem, decisions):
    spec = decispec.load(problem.spec)
    return np.mean([loss_of(spec, *pair) for pair in zip(decisions, problem.truth, strict=True)])


def test_the_realised_loss_is_that_of_the_definition(cli, problem):
    result = decispec.Decoder(problem.spec).decode(problem.scores)
    evaluation = decispec.evaluate(problem.spec, problem.scores, problem.truth)
    optimal = evaluation["optimal"]
    assert optimal.realised == pytest.approx(mean_loss(problem, result.outputs))
    assert optimal.expected == pytest.approx(result.expected_loss.mean())
    assert optimal.infeasible == 0
    assert all(rule.expected >= optimal.expected - 1e-12 for rule in evaluation.rules if not rule.infeasible)
    assert sum(band.rows * band.gain for band in evaluation.by_confidence) == pytest.approx(
        evaluation.rows * evaluation.rules[1].excess
    )
    assert cli("evaluate", "problem.json", "problem.jsonl").out == f"{evaluation}\n"


def test_the_shortcuts_of_a_choice(make_problem):
    problem = make_problem("choice")
    evaluation = decispec.evaluate(problem.spec, problem.scores, problem.truth)
    assert evaluation["argmax"].realised == pytest.approx(
        mean_loss(problem, ["abc"[i] for i in problem.scores.argmax(1)])
    )
    constants = {action: mean_loss(problem, [action] * 60) for action in problem.spec["output"]["actions"]}
    best = min(constants, key=constants.get)
    assert evaluation[f"always {best}"].realised == pytest.approx(constants[best])


def test_the_share_of_infeasible_outputs(make_problem):
    problem = make_problem("sequence")
    likeliest = np.array(problem.spec["output"]["labels"])[problem.scores.argmax(2)].tolist()
    share = np.mean([bool(violations(decispec.load(problem.spec), tags)) for tags in likeliest])
    shortcut = decispec.evaluate(problem.spec, problem.scores, problem.truth)["part-by-part"]
    assert shortcut.infeasible == pytest.approx(share) != 0
    assert shortcut.realised == pytest.approx(mean_loss(problem, likeliest))


@pytest.mark.parametrize("rows", [1000, 10_000])
def test_the_interval_is_that_of_the_paired_differences(loans, rows):
    rng = np.random.default_rng(0)
    risk = rng.random(rows)
    is_bad = rng.random(rows) < risk
    spec = loans | {
        "deployed": {"kind": "threshold", "label": "bad", "at": 0.4, "actions": {"good": "approve", "bad": "decline"}}
    }
    evaluation = decispec.evaluate(spec, np.c_[1 - risk, risk], np.where(is_bad, "bad", "good"))
    excess = np.where(risk >= 0.4, ~is_bad, 5 * is_bad) - np.where(risk > 1 / 6, ~is_bad, 5 * is_bad)
    low, high = evaluation["deployed"].excess_interval
    assert evaluation["deployed"].excess == pytest.approx(excess.mean())
    assert high - low == pytest.approx(2 * 1.96 * excess.std() / rows**0.5, rel=0.1)
    assert evaluation.verdict.startswith("The optimal decoder beats the deployed rule")


@pytest.mark.parametrize(("risk", "verdict"), [(0.3, "does worse than"), (0.1, "do not tell")])
def test_the_verdict_claims_no_gain_that_is_not_there(loans, risk, verdict):
    assert verdict in decispec.evaluate(loans, [[1 - risk, risk]] * 30, ["good"] * 30).verdict


def test_the_verdict_tells_of_a_shortcut_that_does_better(loans):
    spec = loans | {"loss": loans["loss"] | {"values": [[0, 50_000], [10_000, 0]]}}
    verdict = decispec.evaluate(spec, [[0.7, 0.3], [0.9, 0.1]] * 20, ["bad"] * 40).verdict
    assert "beats the argmax rule: it costs 25,000 a row against 50,000" in verdict
    assert verdict.endswith("The rule 'always decline' does better than the optimal decoder, at 0.")


def test_batch_limits_hold_over_the_whole_file(cli, write, loans):
    write("spec.json", loans | {"batch": {"kind": "capacity", "action": "decline", "max": 1}})
    write("s.csv", "p_good,p_bad,truth\n0.4,0.6,bad\n0.1,0.9,good\n0.9,0.1,good\n")
    optimal, argmax, constant = cli("evaluate", "spec.json", "s.csv", "--chunk-rows", 1, "--format", "json").json[
        "rules"
    ]
    assert (optimal["realised"], optimal["infeasible"], argmax["infeasible"]) == (2, 0, 1)
    assert (constant["name"], constant["infeasible"]) == ("always approve", 0)


def test_the_verdict_does_not_blame_the_scores_for_a_limit(loans):
    spec = loans | {"batch": {"kind": "capacity", "action": "decline", "max": 1}}
    assert "keeps to what is allowed" in decispec.evaluate(spec, [[0.1, 0.9]] * 30, ["bad"] * 30).verdict


def test_costs_from_inputs_in_a_frame(loans):
    spec = loans | {"inputs": ["amount"], "loss": loans["loss"] | {"values": [[0, "amount"], [1, 0]]}}
    frame = pd.DataFrame({"p_good": 0.9, "p_bad": 0.1, "amount": [4, 100], "truth": ["bad", "good"]})
    assert decispec.evaluate(spec, frame)["optimal"].realised == (4 + 1) / 2


def test_rows_with_no_feasible_output_are_counted_apart(tagger):
    spec = tagger | {"output": tagger["output"] | {"constraints": [{"kind": "count", "of": ["B-X"], "min": 2}]}}
    evaluation = decispec.evaluate(spec, [np.zeros((1, 3)), np.zeros((2, 3))], [["O"], ["B-X", "O"]])
    assert (evaluation.rows, evaluation.skipped, evaluation["optimal"].realised) == (1, 1, 1)


@pytest.mark.parametrize("kind", ["margins", "utilities"])
def test_scores_without_probabilities_have_no_expected_loss(kind):
    spec = {"decispec": 1, "scores": {"kind": kind}, "output": {"kind": "choice", "labels": ["a", "b"]}}
    spec |= {"loss": {"kind": "zero_one"}} if kind == "margins" else {}
    evaluation = decispec.evaluate(spec, [[2, 1], [1, 2]], ["a", "a"])
    assert (evaluation["optimal"].realised, evaluation["optimal"].expected) == (0.5, None)
    evaluation.write_report("page.html")
    assert Page("page.html").tags.count("svg") == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("p_good,p_bad\n1,0\n", "s.csv: the truth is missing"),
        ("p_good,p_bad,truth\n1,0,good\n1,0,Bad\n", "s.csv:3: the truth: unknown label 'Bad'"),
        ("p_good,p_bad,truth\n", "no rows"),
    ],
)
def test_faults_in_the_truth(cli, write, loans, content, message):
    outcome = cli("evaluate", "loans.json", write("s.csv", content))
    assert outcome.status == 1
    assert message in outcome.err


@pytest.mark.parametrize("count", [2, 4])
def test_a_truth_file_of_another_length(cli, write, loans, count):
    outcome = cli("evaluate", "loans.json", "loans.csv", "--truth", write("truth.txt", "good\n" * count))
    assert outcome.status == 1
    assert f"3 rows of scores and {count} of truth" in outcome.err


def test_a_truth_column_for_each_label(cli, write, make_problem):
    write("spec.json", make_problem("subset").spec | {"table": {"truth": "y_{label}"}})
    write("s.csv", "a,b,c,y_a,y_b,y_c\n2,2,-2,TRUE,no,1\n")
    assert cli("evaluate", "spec.json", "s.csv", "--format", "json").json["rules"][0]["realised"] == 2


@pytest.mark.parametrize("kind", ["choice", "subset", "sequence", "matching", "tree", "node_set"])
def test_the_report_is_self_contained_and_starts_with_the_verdict(cli, make_problem, kind):
    make_problem(kind)
    verdict = cli("evaluate", "problem.json", "problem.jsonl", "--report", "page.html").out.splitlines()[0]
    page = Page("page.html")
    assert page.text.index(verdict) < page.text.index("Comparison")
    assert page.tags.count("svg") == (4 if kind == "choice" else 3)
    assert all(link.startswith(("#", "data:")) for link in page.links)


def test_names_are_escaped_in_the_report_and_in_notebooks(loans):
    labels, actions = ["<script>a</script>", "$\\oops$ <i>"], ["</svg><img src=x>", "{{ 7 * 7 }} &amp;"]
    spec = loans | {"name": "</title><i>", "output": {"kind": "choice", "labels": labels, "actions": actions}}
    scores = [[0.9, 0.1], [0.1, 0.9]]
    evaluation = decispec.evaluate(spec, scores, [labels[0]] * 2)
    evaluation.write_report("page.html")
    assert all(name in Page("page.html").text for name in [labels[0], *actions])
    Path("cells.html").write_text(evaluation._repr_html_() + decispec.Decoder(spec).decode(scores)._repr_html_())
    assert not {"script", "img", "i"} & {*Page("page.html").tags, *Page("cells.html").tags}
