"""The derived cut-offs, against root finding and linear programmes on the decoder's own risks."""

import json
import pickle
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
import sympy
from scipy.optimize import brentq, linprog
from scipy.special import expit

import decispec
from decispec.cli.main import run
from decispec.verify import budgets
from decispec.verify.formulas import deriving
from decispec.verify.formulas.polynomials import factors_of
from decispec.verify.symbolic import isolation

LOANS = Path(__file__).parents[2] / "examples/loans/spec.yaml"
CELLS = [
    "a",
    "b * x",
    "a * x",
    "a + b",
    "x",
    "min(x, 4 * a)",
    "max(a, b * x - 1)",
    "x / a",
    "(1 - b) * x",
    "-a",
    2,
    0.5,
]
RANGES = [{}, {"min": 0}, {"min": 1, "max": 8}, {"max": 5}]


@pytest.fixture
def here(monkeypatch):
    """Derives in this process, which is quicker."""

    def last_result(worker, task):
        *_, result = deriving.work(json.loads(json.dumps(task)))
        return json.loads(json.dumps(result)), None

    monkeypatch.setattr(isolation, "last_result", last_result)


def spec_of(values, labels=("no", "yes"), actions=None, scores=None, **keys):
    actions = actions or [f"act{i}" for i in range(len(values))]
    return {
        "decispec": 1,
        "scores": scores or {"kind": "probabilities"},
        "output": {"kind": "choice", "labels": list(labels), "actions": actions},
        "loss": {"kind": "matrix", "rows": "actions", "values": values},
        **keys,
    }


def drawn(seed, labels=2):
    rng = np.random.default_rng(seed)
    values = [[CELLS[i] for i in row] for row in rng.integers(len(CELLS), size=(3, labels))]
    values[0][0] = values[2][1] = 0
    keys = {"params": {"a": 1.5, "b": 0.4}, "inputs": {"x": RANGES[seed % len(RANGES)]}}
    return spec_of(values, ["no", "yes", "maybe"][:labels], **keys), rng


def points(spec, rng):
    """Values of the names: those of the spec's params first, and then others of the same sign."""
    ends = spec["inputs"]["x"]
    for i in range(12):
        params = spec["params"] if i < 4 else {"a": rng.uniform(0.1, 3), "b": rng.uniform(0.1, 2)}
        yield params | {"x": rng.uniform(ends.get("min", -6), ends.get("max", 12))}


def read(text, at):
    return eval(str(text), {"always": True, "never": False, "log": np.log, "exp": np.exp}, at)


def table_at(spec, at):
    return np.array([[read(cell, at) for cell in row] for row in spec["loss"]["values"]], float)


def piece_at(pieces, actions, at):
    (piece,) = (each for each in pieces if each["actions"] == actions and read(each["where"] or "always", at))
    return piece


def greatest_lead(table, action):
    """Over the best of the other actions, at any distribution."""
    walls = np.c_[table[action] - np.delete(table, action, 0), np.ones(len(table) - 1)]
    return -linprog([0, 0, -1], walls, np.zeros(len(walls)), [[1, 1, 0]], [1], [(0, 1), (0, 1), (None, None)]).fun


@pytest.mark.parametrize("seed", range(4))
def test_cutoffs_and_conditions_of_drawn_costs(here, seed):
    spec, rng = drawn(seed)
    found = decispec.cutoffs(spec)
    content, actions = json.loads(found.to_json()), spec["output"]["actions"]
    for at in points(spec, rng):
        table = table_at(spec, at)
        is_at_params = at["a"] == spec["params"]["a"] and content["at_params"]
        for sheet in [content, content["at_params"]] if is_at_params else [content]:
            for action, name in enumerate(actions):
                is_ever_best = read(piece_at(sheet["best_if"], [name], at)["formula"], at)
                assert is_ever_best == (greatest_lead(table, action) > 1e-9), (name, at)
            for first, later in combinations(range(3), 2):
                pair, (at_0, at_1) = (actions[first], actions[later]), table[first] - table[later]
                piece = piece_at(sheet["cutoffs"], list(pair), at)
                if abs(at_1 - at_0) < 1e-12:
                    assert piece["formula"] is None or sheet is content  # it then divides by 0
                    continue
                root = brentq(lambda p, a, b: (1 - p) * a + p * b, -1e9, 1e9, (at_0, at_1))
                assert read(piece["formula"], at) == pytest.approx(root, abs=1e-9)
                assert float(found[pair].subs(at)) == pytest.approx(root, abs=1e-9)
                assert piece["below"] in (None, pair[0] if at_1 > at_0 else pair[1])


@pytest.mark.parametrize("seed", range(2))
def test_the_regions_of_more_labels_are_where_the_decoder_takes_each_action(here, seed):
    spec, rng = drawn(seed, labels=3)
    found, decoder = decispec.cutoffs(spec), decispec.Decoder(spec)
    walls = json.loads(found.to_json())["regions"]
    for at in list(points(spec, rng))[:4]:
        q = dict(zip(spec["output"]["labels"], rng.dirichlet(np.ones(3)), strict=True))
        risks = dict(zip(decoder.names, decoder.risks([list(q.values())], {"x": [at["x"]]})[0], strict=True))
        for pair in {tuple(wall["actions"]) for wall in walls}:
            wall = piece_at(walls, list(pair), at)["formula"]
            assert read(wall, at | q | {"P": float}) == (risks[pair[0]] <= risks[pair[1]])
        for pair, wall in found.items():
            chances = {sympy.Symbol(f"P({label})"): p for label, p in q.items()}
            assert bool(wall.subs(at).subs(chances)) == (risks[pair[0]] <= risks[pair[1]])


PRIOR = {"trained": {"no": 0.5, "yes": 0.5}, "deployed": {"no": 0.9, "yes": 0.1}}
KNOTS = [[-6, 0.01], [-1, 0.1], [0, 0.1], [5, 0.99]]
ONE = {"positive": "yes"}


def platt(slope, intercept):
    return {"calibration": {"kind": "platt", "slope": slope, "intercept": intercept}}


@pytest.mark.parametrize(
    "scores, has_formula",
    [
        ({"kind": "probabilities", "prior": PRIOR}, True),
        ({"kind": "probabilities", "positive": "no", "prior": PRIOR}, True),
        ({"kind": "log_odds", **ONE}, True),
        ({"kind": "logits", "calibration": {"kind": "temperature", "temperature": 1.7}, "prior": PRIOR}, True),
        ({"kind": "margins", "calibration": {"kind": "bias", "temperature": 2, "offset": {"no": 1, "yes": 3}}}, True),
        ({"kind": "log_odds", **ONE, "calibration": {"kind": "bias", "temperature": 2, "offset": 1}}, True),
        ({"kind": "margins", **ONE, **platt(-1.5, 0.3)}, True),
        ({"kind": "probabilities", **platt(0.7, {"no": -0.4, "yes": 0.4}), "prior": PRIOR}, True),
        ({"kind": "log_probabilities", **platt({"no": 1, "yes": 2}, 0.4)}, False),
        ({"kind": "probabilities", **ONE, "calibration": {"kind": "isotonic", "knots": KNOTS}, "prior": PRIOR}, False),
    ],
)
def test_the_decision_changes_at_the_raw_cutoff(here, scores, has_formula):
    spec = spec_of([[0, "miss"], [1, 0]], scores=scores, params={"miss": 4})
    content, decoder = json.loads(decispec.cutoffs(spec).to_json()), decispec.Decoder(spec)

    def saving(x):
        row = {"probabilities": expit([-x, x]), "log_probabilities": np.log(expit([-x, x]))}.get(scores["kind"], [0, x])
        return np.diff(decoder.risks([row[1] if "positive" in scores else row]))[0, 0]

    root = brentq(saving, -20, 20)
    raw = expit(root) if scores["kind"] == "probabilities" else root
    assert content["at_params"]["cutoffs"][0]["raw_value"] == pytest.approx(raw)
    formula = content["cutoffs"][0]["raw_formula"]
    assert read(formula, {"miss": 4}) == pytest.approx(raw) if has_formula else formula.startswith("uncalibrate(")
    below, above = ("act0", "act1") if saving(root - 1) > 0 else ("act1", "act0")
    shown = str(decispec.cutoffs(spec)).split("on the raw score", 1)[1]
    assert f"{below} below, {above} above" in shown.splitlines()[1] and "the one on P is between 0 and 1" in shown


@pytest.mark.parametrize("ties, end", [("first", 0), ("last", -1)])
def test_scores_at_which_the_calibration_is_flat_go_to_the_winner_of_a_tie(here, ties, end):
    scores = {"kind": "margins", **ONE, "calibration": {"kind": "isotonic", "knots": KNOTS}}
    spec = spec_of([[0, 9], [1, 0]], scores=scores, ties=ties)
    assert json.loads(decispec.cutoffs(spec).to_json())["cutoffs"][0]["raw_value"] == pytest.approx(end, abs=1e-9)
    assert decispec.Decoder(spec).decode([end - 1e-6, end + 1e-6]).outputs == ["act0", "act1"]


def test_pieces_that_share_a_formula_and_one_that_divides_by_0(here):
    found = decispec.cutoffs(spec_of([[0, "max(0, x)"], ["max(y, 1)", 0]], inputs=["x", "y"]))["act0", "act1"]
    for x, y in product([-1, 4], [0, 3]):
        assert found.subs({"x": x, "y": y}) == sympy.Rational(max(y, 1), max(y, 1) + max(0, x))
    with pytest.raises(SystemExit, match="divides by 0 on one side"):
        decispec.cutoffs(spec_of([[0, "1 / max(x, 0)"], [1, 0]], inputs=["x"]))


@pytest.mark.parametrize(
    "text", ["(x*y + 2*x)*(3 - y)**2/(4*y + 8)", "x*y + x + y + 1", "1/x - 1/(x + y)", "y/2 - x*y/3", "x*x - y*y", "-5"]
)
def test_the_quick_factors_are_those_of_sympy(text):
    expr = sympy.sympify(text)
    sign, factors = factors_of(expr)
    assert sympy.cancel(expr / sign / sympy.prod(base**power for base, power in factors)) > 0
    assert len(factors) == sum(not part.is_number for part in sympy.Mul.make_args(sympy.factor(expr)))


@pytest.mark.parametrize(
    "scores, cause",
    [
        ({"kind": "margins", **platt(1, 0)}, "each of the two margins apart"),
        ({"kind": "margins", **ONE, **platt(0, 1)}, "the same probability"),
        ({"kind": "logits", **platt({"no": 1, "yes": -2}, 0)}, "does not keep the order"),
    ],
)
def test_where_no_raw_score_stands_for_a_cutoff(here, scores, cause):
    found = decispec.cutoffs(spec_of([[0, 4], [1, 0]], scores=scores))
    assert cause in str(found) and dict(found) == {("act0", "act1"): sympy.Rational(1, 5)}


def test_names_stay_text(here):
    names = ["E", "I", "gamma", "p", "N", "lambda_"]
    values = [[0, "E + I * gamma"], ["p * N / lambda_", 0]]
    spec = spec_of(values, ["lambda", "50% $x^2"], ["a_b%", "\\input{x}\n::y"], params=dict.fromkeys(names, 2))
    found = decispec.cutoffs(spec)
    (cut_off,) = found.values()
    assert cut_off.free_symbols == set(map(sympy.Symbol, names))
    assert cut_off.subs({sympy.Symbol(name): 2 for name in names}) == sympy.Rational(1, 4)
    latex = found.to_latex()
    for text in (
        r"\text{gamma}",
        r"\text{lambda\_}",
        r"a\_b\%",
        r"50\% \$x\textasciicircum{}2",
        r"\textbackslash{}input",
    ):
        assert text in latex
    assert r"\gamma" not in latex and r"\input" not in latex and "\n::" not in str(found) + latex


def test_parallel_costs_have_no_cutoff_and_an_unused_one_is_marked(here):
    found = decispec.cutoffs(spec_of([[0, 20], [4, 0], [1, 1], ["4/3", "4/3"]]))
    assert ("act2", "act3") not in found and found["act0", "act3"] == sympy.Rational(1, 15)
    assert "1/6 = 0.166667 (unused: act2 is cheaper there)" in str(found) and "act3  never" in str(found)


def test_losses_that_are_no_matrix(here):
    spec = spec_of([], actions=["no", "yes"]) | {"loss": {"kind": "zero_one"}}
    assert decispec.cutoffs(spec) == {("no", "yes"): sympy.Rational(1, 2)}


@pytest.mark.parametrize(
    "spec, cause",
    [
        (spec_of([[i, 13 - i] for i in range(13)]), "2 to 12 actions"),
        (spec_of([], actions=["no", "yes"], scores={"kind": "margins"}) | {"loss": {"kind": "zero_one"}}, "give none"),
        (LOANS.parents[1] / "pin/spec.yaml", "for a choice"),
    ],
)
def test_what_has_no_cutoffs(spec, cause, monkeypatch):
    monkeypatch.setattr(isolation, "last_result", None)
    with pytest.raises(decispec.DecispecError, match=cause):
        decispec.cutoffs(spec)


def test_a_piecewise_cutoff_comes_back_from_the_child():
    found = decispec.cutoffs(spec_of([[0, "min(x, cap)"], [1, 0]], params={"cap": 9}, inputs={"x": {"min": 0}}))
    x, cap = sympy.symbols("x cap")
    assert pickle.loads(pickle.dumps(found))["act0", "act1"] == sympy.Piecewise(
        (1 / (x + 1), x <= cap), (1 / (cap + 1), True)
    )


def test_long_work_is_stopped(monkeypatch, capsys):
    monkeypatch.setattr(budgets, "ENTROPY_STEPS", 1000)
    assert run(["cutoffs", str(LOANS)]) == 1
    assert "could not be worked out: it took over 1,000 steps" in capsys.readouterr().err


def test_work_that_is_stopped_among_the_conditions_keeps_its_cutoffs(monkeypatch):
    monkeypatch.setattr(isolation, "last_result", lambda _, task: (next(deriving.work(task)), "it took too long"))
    shown = str(decispec.cutoffs(LOANS))
    assert "margin/(lgd + margin)" in shown and "was stopped: it took too long" in shown and "always" not in shown


def test_the_reports_plot_has_the_derived_cutoffs(tmp_path):
    from decispec.evaluation.report.regions import DrawnCosts, _spans

    lows, highs = _spans(DrawnCosts(decispec.load(LOANS)), "amount", np.array([400.0, 1000.0]))
    np.testing.assert_allclose(lows, [[0, np.nan, 0.25], [0, 70 / 600, 0.65]])
    np.testing.assert_allclose(highs, [[0.25, np.nan, 1], [70 / 600, 0.65, 1]])

    evaluation = decispec.evaluate(LOANS, [0.1, 0.5], ["good", "bad"], inputs={"amount": [400, 1000]})
    evaluation.write_report(tmp_path / "report.html")
    plot = (tmp_path / "report.html").read_text("utf-8").split("How the cut-offs move")[1].split("</svg>")[0]
    assert "amount" in plot and "refer" in plot
