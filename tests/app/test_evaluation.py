from html.parser import HTMLParser
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, binom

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


def plain(scores, output, loss=None, **more):
    spec = {"decispec": 1, "scores": {"kind": scores}, "output": output, **more}
    return spec | {"loss": {"kind": loss} if isinstance(loss, str) else loss} if loss else spec


def costly(miss, labels="ab", form="choice", **more):
    """A mistake costs 1, but for missing the last label."""
    values = [[0 if a == y else miss if y == labels[-1] else 1 for y in labels] for a in labels]
    loss = {"kind": "matrix", "rows": "actions", "values": values}
    return plain("probabilities", {"kind": form, "labels": list(labels)}, loss, **more)


@pytest.mark.parametrize("events", [0, 1, 3])
@pytest.mark.parametrize("kind", ["probabilities", "margins", "utilities"])
def test_the_interval_of_a_few_errors_is_that_of_clopper_and_pearson(kind, events):
    spec = plain(kind, {"kind": "choice", "labels": ["a", "b"]}, None if kind == "utilities" else "zero_one")
    evaluation = decispec.evaluate(spec, [[0.99, 0.01]] * 200, ["b"] * events + ["a"] * (200 - events))
    exact = beta.ppf(0.025, events, 201 - events) if events else 0, beta.ppf(0.975, events + 1, 200 - events)
    assert evaluation["optimal"].realised_interval == pytest.approx(exact, abs=0.06 * exact[1])
    assert evaluation["argmax"].excess_interval == (0, 0)


@pytest.mark.parametrize("events_expected", [0.02, 0.2, 1.05, 3.7, 9])
def test_coverage_and_blame_summed_over_every_count_of_a_rare_event(events_expected):
    rows, decoder = 200, decispec.Decoder(costly(200))
    p, covered, blamed = events_expected / rows, np.zeros(2), 0
    counts = np.arange(binom.ppf(0.995, rows, p) + 1).astype(int)
    for events, chance in zip(counts, binom.pmf(counts, rows, p), strict=True):
        evaluation = decispec.evaluate(decoder, [[1 - p, p]] * rows, ["b"] * events + ["a"] * (rows - events))
        low, high = np.transpose([evaluation["argmax"].realised_interval, evaluation["argmax"].excess_interval])
        true = np.array([200 * p, max(200 * p - (1 - p), 0)])
        covered += chance * ((low <= true) & (true <= high))
        blamed += chance * ("does worse" in evaluation.verdict or "does better" in evaluation.verdict)
    assert covered.min() >= 0.93 and blamed <= 0.025


MANY = "abcdefghijkl"
SET = {"kind": "subset", "labels": list("abcde")}
# Each: a spec, one row of scores that gives a costly event a chance of 1%, a truth without it, and the inputs.
UNSEEN = {
    "many labels": (costly(200, MANY), [0.09] * 11 + [0.01], "a", None),
    "row costs": (costly("amount", MANY, inputs=["amount"]), [0.09] * 11 + [0.01], "a", {"amount": [200] * 150}),
    "sequence": (costly(200, "abc", "sequence"), [[0.6, 0.4, 0]] * 9 + [[0.6, 0.39, 0.01]], ["a"] * 10, None),
    "set": (
        plain("marginals", SET, {"kind": "hamming", "false_negative": dict.fromkeys("abcd", 1) | {"e": 200}}),
        [0.4] * 4 + [0.01],
        [],
        None,
    ),
    "limit": (costly(200, batch={"kind": "capacity", "action": "b", "max": 150}), [0.99, 0.01], "a", None),
}


@pytest.mark.parametrize("case", UNSEEN)
def test_a_costly_event_that_the_rows_lack_is_allowed_for_until_it_is_overdue(case):
    spec, scores, truth, inputs = UNSEEN[case]
    evaluation = decispec.evaluate(spec, [scores] * 150, [truth] * 150, inputs=inputs)
    baseline = evaluation.rules[1]
    assert baseline.excess < 0 < baseline.excess_interval[1]
    assert baseline.realised_interval[1] > baseline.realised + 200 * 0.01
    assert evaluation.verdict.startswith("These rows do not tell") and "does better" not in evaluation.verdict
    if case != "limit":
        inputs = inputs and {"amount": [200] * 1500}
        assert "miscalibrated" in decispec.evaluate(spec, [scores] * 1500, [truth] * 1500, inputs=inputs).verdict


def test_a_swap_that_the_rows_lack_is_allowed_for():
    spec = plain("marginals", {"kind": "matching", "cover": "both"}, "hamming")
    optimal = decispec.evaluate(spec, [[[0.97, 0.03], [0.03, 0.97]]] * 100, [[0, 1]] * 100)["optimal"]
    assert optimal.realised_interval == pytest.approx((0, 4 * beta.ppf(0.975, 1, 100)), abs=0.005)


def test_a_huge_cost_that_the_scores_rule_out_widens_nothing_and_hides_nothing():
    def interval(huge):
        values = [[0, 200, huge, huge, huge], [1, 0, huge, huge, huge]]
        output = {"kind": "choice", "labels": list("abcde"), "actions": ["a", "b"]}
        spec = plain("probabilities", output, {"kind": "matrix", "rows": "actions", "values": values})
        return decispec.evaluate(spec, [[0.99, 0.01, *[1e-14] * 3]] * 150, ["a"] * 150)["argmax"].realised_interval

    assert interval(1e9) == pytest.approx(interval(1), rel=1e-3)


def test_long_sequences_keep_the_usual_width():
    rng = np.random.default_rng(0)
    p = rng.random((300, 200))
    truth = rng.random(p.shape) < p
    spec = plain("probabilities", {"kind": "sequence", "labels": ["a", "b"]}, "hamming")
    optimal = decispec.evaluate(spec, np.stack([1 - p, p], 2), np.where(truth, "b", "a"))["optimal"]
    usual = 2 * 1.96 * ((p > 0.5) != truth).sum(1).std() / 300**0.5
    assert np.ptp(optimal.realised_interval) == pytest.approx(usual, rel=0.08)


def test_the_luckiest_of_many_constants_is_not_said_to_do_better():
    labels = [f"y{i}" for i in range(40)]
    spec = plain("probabilities", {"kind": "choice", "labels": labels}, "zero_one")

    def evaluation(lucky):
        return decispec.evaluate(spec, np.full((200, 40), 1 / 40), (["y0"] + ["y1"] * lucky + labels[2:] * 6)[:200])

    assert evaluation(9)["always y1"].excess_interval[1] < 0
    assert "do not tell the optimal decoder from the strongest baseline (always y1)" in evaluation(9).verdict
    assert "does worse than the strongest baseline (always y1)" in evaluation(40).verdict


def test_rare_events_give_the_same_figures_under_any_chunking(cli, write):
    rng = np.random.default_rng(0)
    write("spec.json", costly("amount", "abcd", inputs=["amount"]))
    frame = pd.DataFrame(rng.dirichlet([5, 5, 5, 0.002], 4500), columns=list("abcd"))
    frame.assign(amount=rng.lognormal(5, 2, 4500), truth=rng.choice(list("abc"), 4500)).to_csv("s.csv", index=False)
    runs = [cli("evaluate", "spec.json", "s.csv", "--format", "json", "--chunk-rows", n).json for n in (97, 5000)]
    assert runs[0] == runs[1]


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize(("risk", "truth"), [(0.3, "good"), (0.3, "bad"), (0, "bad")])
def test_too_few_rows_give_no_verdict(loans, rows, risk, truth):
    verdict = decispec.evaluate(loans, [[1 - risk, risk]] * rows, [truth] * rows).verdict
    assert verdict.startswith("These rows do not tell")
    assert verdict.endswith("too few for a verdict, which takes at least 6.")


@pytest.mark.parametrize("cover", ["none", "rows", "columns", "both"])
def test_a_clashing_matching_pays_for_what_it_leaves_out(cover):
    rng, clashes = np.random.default_rng(0), 0
    for left, right in product((1, 2, 3), repeat=2):
        if (cover in ("rows", "both") and left > right) or (cover in ("columns", "both") and left < right):
            continue
        spec = decispec.load(plain("marginals", {"kind": "matching", "cover": cover, "unmatched": 0.3}, "hamming"))
        orders = [rng.permutation(max(left, right))[:left].tolist() for _ in range(3)]
        truths = [[column if column < right else None for column in order] for order in orders]
        scores = rng.random((12, left, right))
        decisions = [
            [int(row.argmax()) if cover in ("rows", "both") or row.max() >= 0.5 else None for row in each]
            for each in scores
        ]
        # The loss is linear in the true pairs, so its mean follows from its value with none and with each alone.
        expected = []
        for p, decision in zip(scores, decisions, strict=True):
            base = loss_of(spec, decision, [None] * left, width=right)
            alone = [[j if row == i else None for row in range(left)] for i, j in np.ndindex(left, right)]
            expected.append(base + p.ravel() @ [loss_of(spec, decision, truth, width=right) - base for truth in alone])
        realised = [loss_of(spec, *pair, width=right) for pair in zip(decisions, truths * 4, strict=True)]
        shortcut = decispec.evaluate(spec, scores, truths * 4)["part-by-part"]
        assert (shortcut.realised, shortcut.expected) == pytest.approx((np.mean(realised), np.mean(expected)))
        clashes += sum("one row for each column" in violations(spec, each, right) for each in decisions)
    assert clashes


@pytest.mark.parametrize(
    ("output", "empty", "full", "truth"),
    [
        ({"kind": "sequence", "labels": ["a", "b"]}, (0, 2), [[0.9, 0.1]], ["b"]),
        ({"kind": "tree", "roots": "many"}, (1, 1), [[0, 0, 0], [0.9, 0, 0.1], [0.1, 0.9, 0]], [2, 0]),
        ({"kind": "matching", "cover": "none"}, (0, 1), [[0.9]], [None]),
    ],
)
@pytest.mark.parametrize("loss", ["hamming", "zero_one", None])
def test_an_empty_output_counts_as_a_row(output, empty, full, truth, loss):
    kind = "utilities" if loss is None else "marginals" if output["kind"] == "matching" else "probabilities"
    spec = plain(kind, output, loss)
    if loss == "zero_one":
        spec["scores"]["assume"] = "independent"
    alone = decispec.evaluate(spec, [np.array(full)], [truth])
    both = decispec.evaluate(spec, [np.zeros(empty), np.array(full)], [[], truth])
    assert (both.rows, both.skipped) == (2, 0)
    assert [2 * rule.realised for rule in both.rules] == [rule.realised for rule in alone.rules] != [0, 0]
    only = decispec.evaluate(spec, [np.zeros(empty)], [[]])
    assert [(rule.realised, rule.infeasible) for rule in only.rules] == [(0, 0), (0, 0)]


def test_an_empty_sequence_that_breaks_a_constraint_is_left_out(tagger):
    spec = tagger | {"output": tagger["output"] | {"constraints": [{"kind": "count", "of": ["B-X"], "min": 1}]}}
    evaluation = decispec.evaluate(spec, [np.zeros((0, 3)), np.zeros((1, 3))], [[], ["B-X"]])
    assert (evaluation.rows, evaluation.skipped) == (1, 1)


def test_a_matching_with_one_empty_side_pays_for_the_other():
    spec = plain("marginals", {"kind": "matching", "cover": "none", "unmatched": 0.5}, "hamming")
    evaluation = decispec.evaluate(spec, [np.zeros((0, 3)), np.zeros((2, 0))], [[], [None, None]])
    assert [(rule.realised, rule.expected) for rule in evaluation.rules] == [(1.25, 1.25)] * 2


def test_the_verdict_tells_of_a_shortcut_that_does_better(loans):
    spec = loans | {"loss": loans["loss"] | {"values": [[0, 50_000], [10_000, 0]]}}
    verdict = decispec.evaluate(spec, [[0.7, 0.3], [0.9, 0.1]] * 20, ["bad"] * 40).verdict
    assert "does worse than the strongest baseline (tuned threshold) on these rows: it costs 25,000 a row" in verdict
    assert verdict.endswith("The argmax rule costs 50,000.")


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
    spec["deployed"] = {"kind": "argmax", "actions": {"good": "approve", "bad": "decline"}}
    evaluation = decispec.evaluate(spec, [[0.1, 0.9]] * 30, ["bad"] * 30)
    assert "keeps to what is allowed" in evaluation.verdict and not evaluation.failures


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
    assert Page("page.html").tags.count("svg") == 2  # the comparison, wide and narrow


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
    assert page.tags.count("svg") == (5 if kind == "choice" else 4)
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
