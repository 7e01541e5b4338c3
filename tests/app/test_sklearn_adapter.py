import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import decispec
from decispec.sklearn import DecisionClassifier, loss_scorer, penalised_scorer

X, IS_BAD = make_classification(200, 5, flip_y=0.2, random_state=0)
Y = np.where(IS_BAD, "bad", "good")  # scikit-learn sorts these the other way round from the spec
PLAIN = LogisticRegression().fit(X, Y)
RISK = PLAIN.predict_proba(X)[:, 0]
AMOUNT = np.random.default_rng(0).uniform(1, 20, 200)


def cost(declined, missed=5):
    return np.where(declined, 1 - IS_BAD, missed * IS_BAD).mean()


@pytest.fixture
def by_amount(loans):
    return loans | {"inputs": ["amount"], "loss": loans["loss"] | {"values": [[0, "amount"], [1, 0]]}}


@pytest.mark.parametrize(
    "scores",
    [
        *({"kind": kind} for kind in ("probabilities", "log_probabilities", "logits")),
        *({"kind": kind, "positive": label} for kind in ("probabilities", "log_odds") for label in ("good", "bad")),
    ],
)
def test_classes_are_matched_by_name_for_every_kind_of_score(loans, scores):
    model = DecisionClassifier(LogisticRegression(), loans | {"scores": scores}).fit(X, Y)
    assert model.predict(X).tolist() == np.where(RISK > 1 / 6, "decline", "approve").tolist()


def test_classes_keep_their_type():
    spec = {"decispec": 1, "scores": {"kind": "margins"}, "loss": {"kind": "zero_one"}}
    predicted = DecisionClassifier(LinearSVC(), spec).fit(X, IS_BAD * 7).predict(X)
    np.testing.assert_array_equal(predicted, LinearSVC().fit(X, IS_BAD * 7).predict(X), strict=True)


def test_a_misfit_is_told_at_fit(loans):
    with pytest.raises(decispec.DecispecError, match="`predict_proba`, and LinearSVC has none"):
        DecisionClassifier(LinearSVC(), loans).fit(X, Y)
    with pytest.raises(decispec.ScoreError, match="'0', '1' are not among the labels"):
        DecisionClassifier(LogisticRegression(), loans).fit(X, IS_BAD)


def test_a_class_that_was_never_seen_has_no_probability(make_problem):
    model = DecisionClassifier(LogisticRegression(), make_problem("leaf").spec).fit(X, np.where(IS_BAD, "c", "a"))
    assert model.predict(X).tolist() == np.where(RISK > 0.5, "c", "a").tolist()


@pytest.mark.parametrize("wrapper", [OneVsRestClassifier, MultiOutputClassifier])
def test_label_sets_obey_their_constraints(make_problem, wrapper):
    x, y = make_multilabel_classification(n_classes=3, n_labels=1, random_state=0)
    spec = make_problem("subset").spec | {"scores": {"kind": "marginals"}}
    model = DecisionClassifier(wrapper(LogisticRegression(C=0.01)), spec).fit(x, y)
    assert model.estimator_.predict(x).sum(1).min() == 0
    assert model.predict(x).sum(1).min() == 1
    assert loss_scorer(spec)(model, x, y) == pytest.approx(-(model.predict(x) != y).sum(1).mean())


def test_a_search_over_a_pipeline_survives_clone_and_joblib(loans):
    pipeline = make_pipeline(StandardScaler(), DecisionClassifier(LogisticRegression(), decispec.load(loans)))
    scorers = {"loss": loss_scorer(loans), "brier": penalised_scorer()}
    grid = {"decisionclassifier__estimator__C": [1e-6, 1]}
    search = clone(GridSearchCV(pipeline, grid, scoring=scorers, refit="loss", error_score="raise")).fit(X, Y)
    assert np.diff(search.cv_results_["mean_test_brier"]) > 0
    joblib.dump(search, "search.joblib")
    loaded = joblib.load("search.joblib")
    assert loaded.score(X, Y) == pytest.approx(-cost(search.predict(X) == "decline"))


def test_the_loss_scorer_judges_a_wrapped_model_by_its_own_decisions(loans):
    lenient = DecisionClassifier(LogisticRegression(), loans | {"loss": loans["loss"] | {"values": [[0, 1], [1, 0]]}})
    search = GridSearchCV(lenient, {}, scoring=loss_scorer(loans)).fit(X, Y)
    assert loss_scorer(loans)(PLAIN, X, Y) == pytest.approx(-cost(RISK > 1 / 6))
    assert loss_scorer(loans)(search, X, Y) == search.score(X, Y) == pytest.approx(-cost(RISK > 0.5))


def test_inputs_by_name_by_position_and_from_the_features(by_amount):
    model = DecisionClassifier(LogisticRegression(), by_amount).fit(X, Y)
    expected = np.where(RISK * AMOUNT > 1 - RISK, "decline", "approve").tolist()
    assert model.predict(X, {"amount": AMOUNT}).tolist() == model.predict(X, AMOUNT).tolist() == expected
    with pytest.raises(decispec.ScoreError, match="'amount' is missing"):
        model.predict(X)
    with pytest.raises(decispec.ScoreError, match="a column for each of the inputs"):
        model.predict(X, X)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(amount=AMOUNT)
    assert model.fit(frame, Y).predict(frame).tolist() == model.predict(frame, AMOUNT).tolist()


def test_inputs_are_routed_to_folds_and_through_pipelines(by_amount):
    pipeline = make_pipeline(StandardScaler(), DecisionClassifier(LogisticRegression(), by_amount))
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline[-1].set_predict_request(inputs=True)
        scores = cross_val_score(pipeline, X, Y, scoring=loss_scorer(by_amount), params={"inputs": AMOUNT}, cv=KFold(2))
        declined = [
            clone(pipeline).fit(X[train], Y[train]).predict(X[test], inputs=AMOUNT[test]) == "decline"
            for train, test in KFold(2).split(X)
        ]
    assert scores.mean() == pytest.approx(-cost(np.concatenate(declined), AMOUNT))


def test_the_penalised_scorer():
    brier, errors = 2 * np.mean((RISK - IS_BAD) ** 2), 1 - PLAIN.score(X, Y)
    assert penalised_scorer("brier", 0.25)(PLAIN, X, Y) == pytest.approx(-(brier + 0.25 * errors))
    with pytest.raises(decispec.RuleError):
        penalised_scorer("brear")


def test_the_estimator_checks():
    results = check_estimator(DecisionClassifier(LogisticRegression()), on_fail=None, on_skip=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}
    assert sum(each["status"] == "passed" for each in results) > 40


def test_margins_for_pairs_of_classes_are_refused():
    spec = {"decispec": 1, "scores": {"kind": "margins"}, "loss": {"kind": "zero_one"}}
    with pytest.raises(decispec.DecispecError, match="pairs of classes"):  # three classes have three pairs
        DecisionClassifier(SVC(decision_function_shape="ovo"), spec).fit(X, np.arange(len(X)) % 3)


class CodesOnly(ClassifierMixin, BaseEstimator):
    """Like XGBoost, it takes only the classes 0..n-1."""

    def fit(self, X, y, sample_weight=None, eval_set=()):
        for truth in (y, *(truth for _, truth in eval_set)):
            if (classes := np.unique(truth).tolist()) != list(range(len(classes))):
                raise ValueError("Invalid classes inferred from unique values of `y`")
        self.model_ = LogisticRegression().fit(X, y, sample_weight)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


def choice(labels, kind="probabilities", **more):
    output = {"kind": "choice", "labels": labels}
    return {"decispec": 1, "scores": {"kind": kind}, "output": output, "loss": {"kind": "zero_one"}, **more}


def sets(kind="marginals"):
    output = {"kind": "subset", "labels": ["x", "never", "always"]}
    return {"decispec": 1, "scores": {"kind": kind}, "output": output, "loss": {"kind": "hamming"}}


MARKS = np.column_stack([IS_BAD, 0 * IS_BAD, 0 * IS_BAD + 1])
WEIGHTS = 1.0 + 4 * IS_BAD
FRAME = pd.DataFrame(X, columns=list("abcde")).assign(amount=AMOUNT)
TREE = DecisionTreeClassifier(random_state=0)


@pytest.mark.filterwarnings("ignore:Label .* is present in all")
@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (TREE, "marginals"),
        (MultiOutputClassifier(TREE), "marginals"),
        (OneVsRestClassifier(LogisticRegression()), "marginals"),
        (make_pipeline(StandardScaler(), OneVsRestClassifier(LogisticRegression())), "log_odds"),
    ],
)
def test_labels_that_never_vary_in_a_fold(estimator, kind):
    model = DecisionClassifier(estimator, sets(kind)).fit(X, MARKS)
    plain = clone(estimator).fit(X, MARKS)
    assert (model.predict(X)[:, 1:] == [0, 1]).all()
    assert model.decide(X).expected_loss.max() <= 0.5
    expected = -(plain.predict(X) != MARKS).sum(1).mean()
    assert loss_scorer(sets(kind))(model, X, MARKS) == loss_scorer(sets(kind))(plain, X, MARKS) == expected


@pytest.mark.parametrize("y", [sparse.csr_matrix(MARKS), sparse.csc_array(MARKS), 2 * MARKS - 1, MARKS > 0, MARKS + 1])
def test_every_way_to_write_label_sets(y):
    model = DecisionClassifier(TREE, sets()).fit(X, y)
    assert (model.predict(X) == MARKS).all()
    assert (model.score(X, y), loss_scorer(sets())(model, X, y)) == (1, 0)
    if not sparse.issparse(y):
        assert loss_scorer(sets())(clone(TREE).fit(X, y), X, y) == 0


def test_marks_that_are_unclear_are_refused():
    with pytest.raises(decispec.ScoreError, match="holds 0 and 1, or -1 and 1"):
        DecisionClassifier(TREE, sets()).fit(X, MARKS * [-1, 1, 1])


def test_named_columns_of_y_are_bound_by_name():
    y = pd.DataFrame(MARKS, columns=["x", "never", "always"])[["always", "x", "never"]]
    model = DecisionClassifier(TREE, sets()).fit(X, y)
    assert model.decide(X).outputs == [["x", "always"] if bad else ["always"] for bad in IS_BAD]
    assert (model.predict(X) == y.to_numpy()).all()
    assert loss_scorer(sets())(model, X, y) == loss_scorer(sets())(clone(TREE).fit(X, y), X, y) == 0
    assert loss_scorer(sets())(model, X, y[["never", "always", "x"]]) == 0


@pytest.mark.parametrize("y", [IS_BAD, IS_BAD * 1.0, IS_BAD > 0, 2 * IS_BAD - 1])
def test_classes_that_stand_for_labels(loans, y):
    spec = loans | {"table": {"truth_values": {-1: "good", 0: "good", 1: "bad"}}}
    model = DecisionClassifier(LogisticRegression(), spec).fit(X, y)
    assert (model.predict(X) == "decline").tolist() == (RISK > 1 / 6).tolist()
    assert loss_scorer(spec)(model, X, y) == pytest.approx(-cost(RISK > 1 / 6))
    numbered = DecisionClassifier(LogisticRegression(), choice([1, int(y.min())])).fit(X, y)
    np.testing.assert_array_equal(numbered.predict(X), LogisticRegression().fit(X, y).predict(X), strict=True)


@pytest.mark.parametrize("kind", ["probabilities", "log_probabilities", "logits", "log_odds"])
def test_classes_that_stand_for_one_label_are_added(loans, kind):
    y = IS_BAD * (1 + (X[:, 0] > 0))
    scores = {"kind": kind} | ({"positive": "bad"} if kind == "log_odds" else {})
    spec = loans | {"scores": scores, "table": {"truth_values": {0: "good", 1: "bad", 2: "bad"}}}
    good = LogisticRegression().fit(X, y).predict_proba(X)[:, 0]
    decided = DecisionClassifier(LogisticRegression(), spec).fit(X, y).decide(X)
    np.testing.assert_allclose(decided.expected_loss, np.minimum(good, 5 * (1 - good)))


def test_an_estimator_that_takes_only_codes(loans):
    model = DecisionClassifier(CodesOnly(), loans).fit(X, Y, eval_set=[(X, Y)])
    assert model.classes_.tolist() == ["bad", "good"]
    assert (model.predict(X) == "decline").tolist() == (RISK > 1 / 6).tolist()
    assert loss_scorer(loans)(model, X, Y) == pytest.approx(-cost(RISK > 1 / 6))
    assert penalised_scorer()(model, X, Y) == pytest.approx(penalised_scorer()(PLAIN, X, Y))
    with_a_gap = DecisionClassifier(CodesOnly(), choice([0, 1, 2])).fit(X, 2 * IS_BAD)
    assert with_a_gap.predict(X).tolist() == (2 * (RISK > 0.5)).tolist()


def test_class_weights_name_the_classes(loans):
    model = DecisionClassifier(LogisticRegression(class_weight={"bad": 5, "good": 1}), loans).fit(X, Y)
    np.testing.assert_allclose(model.predict_proba(X), LogisticRegression().fit(X, Y, WEIGHTS).predict_proba(X))
    with pytest.raises(ValueError, match="class_weight"):
        DecisionClassifier(LogisticRegression(class_weight={0: 1, 1: 5}), loans).fit(X, Y)


def test_cross_val_predict(loans):
    model = DecisionClassifier(LogisticRegression(), loans)
    expected = cross_val_predict(LogisticRegression(), X, Y, method="predict_proba")
    np.testing.assert_allclose(cross_val_predict(model, X, Y, method="predict_proba"), expected)
    assert (cross_val_predict(model, X, Y) == "decline").tolist() == (expected[:, 0] > 1 / 6).tolist()


@pytest.mark.parametrize("table", [{}, {"truth_values": {0: "a", 1: "b", 2: "c"}}])
def test_a_fold_that_lacks_a_class_predicts_in_the_same_type(table):
    y = np.r_[2, IS_BAD[1:]]
    model = DecisionClassifier(LogisticRegression(), choice(list("abc" if table else "012"), table=table))
    expected = cross_val_predict(LogisticRegression(), X, y, cv=KFold(2))
    np.testing.assert_array_equal(cross_val_predict(model, X, y, cv=KFold(2)), expected, strict=True)


def test_frozen_estimators(loans):
    model = DecisionClassifier(FrozenEstimator(PLAIN), loans)
    for each in (model, clone(model).fit(X[:3], Y[:3]), make_pipeline("passthrough", model)):
        assert (each.predict(X) == "decline").tolist() == (RISK > 1 / 6).tolist()
        assert loss_scorer(loans)(each, X, Y) == pytest.approx(-cost(RISK > 1 / 6))
    likeliest = loans | {"loss": loans["loss"] | {"values": [[0, 1], [1, 0]]}}
    frozen = FrozenEstimator(DecisionClassifier(LogisticRegression(), likeliest).fit(X, Y))
    assert loss_scorer(loans)(frozen, X, Y) == pytest.approx(-cost(RISK > 0.5))


@pytest.mark.parametrize("is_routed", [False, True])
def test_weights_reach_the_fit_and_the_scorers(loans, is_routed):
    risk = LogisticRegression().fit(X[:100], Y[:100], WEIGHTS[:100]).predict_proba(X)[:, 0]
    losses = {"loss": np.where(risk > 1 / 6, 1 - IS_BAD, 5 * IS_BAD), "brier": 2 * (risk - IS_BAD) ** 2}
    scorers = {"loss": loss_scorer(loans), "brier": penalised_scorer("brier", 0)}
    with sklearn.config_context(enable_metadata_routing=is_routed):
        inner = LogisticRegression().set_fit_request(sample_weight=True) if is_routed else LogisticRegression()
        folds = [(np.arange(100), np.arange(100, 200))]
        search = GridSearchCV(DecisionClassifier(inner, loans), {}, scoring=scorers, refit=False, cv=folds)
        results = search.fit(X, Y, sample_weight=WEIGHTS).cv_results_
    for name, each in losses.items():
        assert results[f"mean_test_{name}"] == pytest.approx(-np.average(each[100:], weights=WEIGHTS[100:]))


def test_routed_weights_may_be_renamed_and_must_be_requested(loans):
    with sklearn.config_context(enable_metadata_routing=True):
        scorer, frozen = loss_scorer(loans).set_score_request(sample_weight="w"), FrozenEstimator(PLAIN)
        found = cross_val_score(frozen, X, Y, scoring=scorer, params={"w": 2.0 * IS_BAD}, cv=[([0], np.arange(200))])
        assert found == pytest.approx(-5 * (RISK[IS_BAD == 1] <= 1 / 6).mean())
        with pytest.raises(UnsetMetadataPassedError, match="LogisticRegression"):
            DecisionClassifier(LogisticRegression(), loans).fit(X, Y, sample_weight=WEIGHTS)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), FunctionTransformer(lambda table: table / 100)])
def test_inputs_that_a_pipeline_changed_are_told_and_scored_as_they_are_decided(by_amount, scaler):
    model = make_pipeline(
        clone(scaler).set_output(transform="pandas"), DecisionClassifier(LogisticRegression(), by_amount)
    )
    model.fit(FRAME, Y)
    with pytest.warns(UserWarning, match="the inputs 'amount' are read as a Pipeline"):
        declined = model.predict(FRAME) == "decline"
    with pytest.warns(UserWarning, match="'amount'"):
        assert loss_scorer(by_amount)(model, FRAME, Y) == pytest.approx(-cost(declined, AMOUNT))


@pytest.mark.filterwarnings("error::UserWarning")
def test_true_inputs_are_read_in_silence(by_amount):
    scaler = StandardScaler().set_output(transform="pandas")
    others = make_column_transformer((scaler, list("abcde")), remainder="passthrough", verbose_feature_names_out=False)
    last = DecisionClassifier(LogisticRegression(), by_amount)
    search = GridSearchCV(last, {}, scoring=loss_scorer(by_amount), cv=2)
    for model, given in [
        (DecisionClassifier(make_pipeline(scaler, LogisticRegression()), by_amount), {}),
        (make_pipeline(others.set_output(transform="pandas"), last), {}),
        (make_pipeline(others, search), {}),
        (make_pipeline(scaler, last), {"inputs": FRAME}),
    ]:
        risk = model.fit(FRAME, Y).predict_proba(FRAME)[:, 0]
        declined = risk * AMOUNT > 1 - risk
        assert (model.predict(FRAME, **given) == "decline").tolist() == declined.tolist()
        assert loss_scorer(by_amount)(model, FRAME, Y, **given) == pytest.approx(-cost(declined, AMOUNT))


@pytest.mark.parametrize("rule", ["alone", "batch", "policy"])
def test_text_inputs_forbidden_actions_and_policies(by_amount, rule):
    inputs = pd.DataFrame({"amount": AMOUNT, "region": np.where(np.arange(200) % 3, "north", "south")})
    ban = {"kind": "forbid", "action": "approve", "when": "region == 'south' and amount < 5"}
    spec = by_amount | {"inputs": {"amount": {}, "region": {"values": ["north", "south"]}}}
    spec["output"] = spec["output"] | {"constraints": [ban]}
    scores = np.column_stack([1 - RISK, RISK])
    if rule != "alone":
        spec["batch"] = {"kind": "capacity", "action": "decline", "max_share": 0.4, "per": ["region"]}
    if rule == "policy":
        spec = decispec.fit(spec, scores, inputs=inputs)
    expected = decispec.Decoder(spec).decode(scores, inputs=inputs).outputs
    loss = pytest.approx(-cost(np.array(expected) == "decline", AMOUNT))
    model = DecisionClassifier(LogisticRegression(), spec).fit(X, Y)
    for given in (inputs, inputs.to_numpy(), inputs.to_numpy().tolist()):
        assert model.predict(X, inputs=given).tolist() == expected
        assert loss_scorer(spec)(model, X, Y, inputs=given) == loss_scorer(spec)(PLAIN, X, Y, inputs=given) == loss
    frame = FRAME.assign(region=inputs["region"])
    features = make_column_transformer(("passthrough", list("abcde")))
    model = DecisionClassifier(make_pipeline(features, LogisticRegression()), spec).fit(frame, Y)
    assert (model.predict(frame).tolist(), loss_scorer(spec)(model, frame, Y)) == (expected, loss)


def test_a_scaler_that_works_in_place(by_amount):
    def scaler(copy=False):
        return StandardScaler(copy=copy).set_output(transform="pandas")

    scorer = loss_scorer(by_amount)
    safe = DecisionClassifier(make_pipeline(scaler(copy=True), LogisticRegression()), by_amount).fit(FRAME, Y)
    inside = DecisionClassifier(make_pipeline(scaler(), LogisticRegression()), by_amount).fit(FRAME.copy(), Y)
    assert (inside.predict(FRAME.copy()) == safe.predict(FRAME)).all()
    assert scorer(inside, FRAME.copy(), Y) == scorer(inside.estimator_, FRAME.copy(), Y) == scorer(safe, FRAME, Y)
    around = make_pipeline(scaler(), DecisionClassifier(LogisticRegression(), by_amount)).fit(FRAME.copy(), Y)
    with pytest.warns(UserWarning, match="'amount'"):
        declined = around.predict(FRAME.copy()) == "decline"
    with pytest.warns(UserWarning, match="'amount'"):
        assert scorer(around, FRAME.copy(), Y) == pytest.approx(-cost(declined, AMOUNT))


def test_a_shortlist_is_scored_as_right_if_it_has_the_true_label_alone():
    spec = {
        "decispec": 1,
        "scores": {"kind": "probabilities"},
        "output": {"kind": "shortlist", "labels": ["good", "bad"]},
        "loss": {"kind": "hamming", "false_negative": 3},
    }
    model = DecisionClassifier(LogisticRegression(), spec).fit(X, Y)
    assert model.score(X, Y) == np.where(IS_BAD, RISK > 0.75, RISK < 0.25).mean()
