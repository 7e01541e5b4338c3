import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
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
