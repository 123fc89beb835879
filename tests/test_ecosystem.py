"""scikit-learn's own tools, which must hand every vote to `fit` beside the row it belongs to."""

import pickle
from functools import cache
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    RandomizedSearchCV,
    StratifiedKFold,
    cross_val_predict,
    cross_validate,
    learning_curve,
    train_test_split,
    validation_curve,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skcrowd import (
    ActiveCrowdClassifier,
    ActiveHybridClassifier,
    CrowdClassifier,
    CrowdLogisticRegression,
    HybridShortestRun,
    HybridValueOfInformation,
    VoteAggregator,
    Votes,
)
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.metrics import pool_accuracy, pool_fbeta, vote_log_likelihood
from skcrowd.model_selection import PoolRepeats
from skcrowd.votes.targets import check_votes

N = 120
X, TRUTH = make_screening(
    N, n_predicates=1, selectivity=0.5, n_features=4, signal=3, random_state=0
)
Y = TRUTH[:, 0]
VOTES = SimulatedCrowd(0.85, n_workers=6).sample(Y, n_votes=3, random_state=0)
TEXTS = [" ".join(f"word{j}_{round(value)}" for j, value in enumerate(row)) for row in X]
WORDS = TfidfVectorizer().fit_transform(TEXTS)
FOLDS = list(KFold(3).split(X))

LEARNERS = [
    CrowdLogisticRegression(),
    CrowdClassifier(LogisticRegression(C=10), random_state=0),
    HybridShortestRun(random_state=0),
    HybridValueOfInformation(random_state=0),
]
SCREENER = ActiveHybridClassifier(max_rounds=2, random_state=0)
LABELLER = ActiveCrowdClassifier(max_rounds=2, random_state=0)


def name(estimator):
    return type(estimator).__name__


class Witness(CrowdLogisticRegression):
    """Checks, in every fit, that it has the votes of exactly its rows, and notes which."""

    fits: ClassVar[list] = []

    def fit(self, X_fit, y=None, sample_weight=None, *, votes=None):
        received = check_votes(y if votes is None else votes)
        assert_array_equal(X_fit, X[received.items])
        pd.testing.assert_frame_equal(received.to_long(), VOTES[received.items].to_long())
        self.fits.append(received.items.tolist())
        return super().fit(X_fit, y, sample_weight, votes=votes)


@pytest.fixture
def fits():
    Witness.fits.clear()
    return Witness.fits


@pytest.fixture(params=[False, True], ids=["routing_off", "routing_on"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield request.param


@cache
def fitted(estimator):
    """Return a copy that was fitted to X and VOTES. Tests share it, and must not change it."""
    return clone(estimator).fit(X, VOTES)


@cache
def fitted_to_words(estimator):
    return clone(estimator).fit(WORDS, VOTES)


def training_rows(folds):
    return [train.tolist() for train, _ in folds]


def assert_same_model(first, second, features=X):
    assert_allclose(first.predict_proba(features), second.predict_proba(features), atol=1e-9)


def test_the_witness_objects_to_labels_and_to_strayed_votes():
    with pytest.raises(TypeError, match="Expected Votes"):
        Witness().fit(X, Y)
    with pytest.raises(AssertionError):
        Witness().fit(X[::-1], VOTES)


@pytest.mark.parametrize("estimator", [*LEARNERS, SCREENER, LABELLER], ids=name)
def test_pipeline_on_raw_text(estimator, routing):
    pipe = make_pipeline(TfidfVectorizer(), clone(estimator)).fit(TEXTS, VOTES)
    assert_same_model(pipe[-1], fitted_to_words(estimator), WORDS)
    assert roc_auc_score(Y, pipe.predict_proba(TEXTS)[:, 1]) > 0.8


@pytest.mark.parametrize("estimator", LEARNERS, ids=name)
def test_pipeline_learns_from_the_votes_beside_labels(estimator, routing):
    pipe = Pipeline([("scale", StandardScaler()), ("model", clone(estimator))])
    pipe.fit(X, 1 - Y, **{"votes" if routing else "model__votes": VOTES})
    scaled = pipe[0].transform(X)
    assert_same_model(pipe[-1], clone(estimator).fit(scaled, VOTES), scaled)


@pytest.mark.parametrize("estimator", LEARNERS, ids=name)
def test_pipeline_predicts_with_votes(estimator, routing):
    pipe = make_pipeline(StandardScaler(), clone(estimator)).fit(X, VOTES)
    for method in ("predict", "predict_proba"):
        with_votes = getattr(pipe, method)(X, votes=VOTES)
        assert_array_equal(with_votes, getattr(pipe[-1], method)(pipe[0].transform(X), VOTES))
        assert (with_votes != getattr(pipe, method)(X)).any()


@pytest.mark.parametrize("estimator", [SCREENER, LABELLER], ids=name)
def test_pipeline_opens_a_pool_with_votes_in_hand(estimator, routing):
    pipe = Pipeline([("words", TfidfVectorizer()), ("model", clone(estimator))])
    pipe.fit(TEXTS, **{"votes" if routing else "model__votes": VOTES})
    assert_array_equal(pipe[-1].votes_.counts(), VOTES.counts())


def test_column_transformer(routing):
    frame = pd.DataFrame({"text": TEXTS, "length": X[:, 1]}, index=np.arange(N)[::-1])
    columns = make_column_transformer((TfidfVectorizer(), "text"), (StandardScaler(), ["length"]))
    pipe = make_pipeline(columns, CrowdLogisticRegression()).fit(frame, VOTES)
    features = clone(columns).fit_transform(frame)
    assert_same_model(pipe[-1], CrowdLogisticRegression().fit(features, VOTES), features)
    assert pipe[-1].worker_report()["n_votes"].sum() == VOTES.n_votes


def held_out_scores(**params):
    model = CrowdLogisticRegression(**params)
    return [model.fit(X[a], VOTES[a]).vote_log_likelihood(X[b], VOTES[b]) for a, b in FOLDS]


@pytest.mark.parametrize(
    ("Search", "options", "scoring"),
    [(GridSearchCV, {}, None), (RandomizedSearchCV, {"n_iter": 2}, vote_log_likelihood)],
)
def test_search_on_votes_alone(Search, options, scoring, fits, routing):
    grid = {"C": [1e-6, 1.0]}
    search = Search(Witness(), grid, cv=3, scoring=scoring, error_score="raise", **options)
    results = search.fit(X, VOTES).cv_results_
    assert fits == [*training_rows(FOLDS) * 2, list(range(N))]
    for params, score in zip(results["params"], results["mean_test_score"], strict=True):
        assert score == pytest.approx(np.mean(held_out_scores(**params)))


def test_search_with_labels_stratifies_and_scores_by_them(fits, routing):
    search = GridSearchCV(Witness(), {"C": [1.0]}, cv=3, scoring="f1", error_score="raise")
    assert search.fit(X, Y, votes=VOTES).best_score_ > 0.8
    assert fits == [*training_rows(StratifiedKFold(3).split(X, Y)), list(range(N))]


@pytest.mark.parametrize("estimator", LEARNERS, ids=name)
def test_cross_validate_fits_each_learner_to_its_folds_votes(estimator, routing):
    options = {"params": {"votes": VOTES}, "return_estimator": True, "error_score": "raise"}
    result = cross_validate(estimator, X, Y, cv=FOLDS[:1], **options)
    train, test = FOLDS[0]
    direct = clone(estimator).fit(X[train], VOTES[train])
    assert_same_model(result["estimator"][0], direct)
    assert result["test_score"][0] == direct.score(X[test], Y[test])


def test_cross_validate_on_votes_alone(fits, routing):
    scores = cross_validate(Witness(), X, VOTES, cv=3)["test_score"]
    assert fits == training_rows(FOLDS)
    train, test = FOLDS[0]
    direct = CrowdLogisticRegression().fit(X[train], VOTES[train])
    assert scores[0] == pytest.approx(direct.vote_log_likelihood(X[test], VOTES[test]))


def test_the_vote_scorer_names_an_estimator_that_it_cannot_score():
    with pytest.raises(TypeError, match="DummyClassifier cannot score votes"):
        vote_log_likelihood(DummyClassifier().fit(X, Y), X, VOTES)


def test_cross_validate_with_votes_beside_labels(fits, routing):
    options = {"params": {"votes": VOTES}, "scoring": "roc_auc", "error_score": "raise"}
    assert cross_validate(Witness(), X, Y, cv=FOLDS, **options)["test_score"].min() > 0.9
    assert fits == training_rows(FOLDS)


def test_cross_val_predict_labels(fits, routing):
    assert (cross_val_predict(Witness(), X, VOTES, cv=3) == Y).mean() > 0.85
    assert fits == training_rows(FOLDS)


def test_cross_val_predict_probabilities(fits, routing):
    options = {"params": {"votes": VOTES}, "method": "predict_proba"}
    assert roc_auc_score(Y, cross_val_predict(Witness(), X, Y, cv=FOLDS, **options)[:, 1]) > 0.9
    assert fits == training_rows(FOLDS)


@pytest.mark.parametrize("beside_labels", [False, True])
def test_learning_curve(beside_labels, fits, routing):
    y, params = (Y, {"votes": VOTES}) if beside_labels else (VOTES, None)
    _, _, scores = learning_curve(
        Witness(), X, y, cv=FOLDS, train_sizes=[20, 80], params=params, error_score="raise"
    )
    assert fits == [train[:size] for train in training_rows(FOLDS) for size in (20, 80)]
    assert scores[1].mean() > scores[0].mean()


def test_validation_curve(fits):
    _, scores = validation_curve(Witness(), X, VOTES, param_name="C", param_range=[1e-6, 1], cv=3)
    assert fits == [train for train in training_rows(FOLDS) for _ in range(2)]
    assert_allclose(scores, [held_out_scores(C=1e-6), held_out_scores(C=1)])


@pytest.mark.parametrize("ensemble", [True, False])
def test_calibration(ensemble, fits, routing):
    model = CalibratedClassifierCV(Witness(), cv=FOLDS, ensemble=ensemble).fit(X, Y, votes=VOTES)
    assert fits == training_rows(FOLDS) + ([] if ensemble else [list(range(N))])
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(Y.mean(), abs=0.05)


@pytest.mark.parametrize("stratify", [None, Y], ids=["shuffled", "stratified"])
def test_train_test_split(stratify, fits):
    X_train, X_test, train, test = train_test_split(X, VOTES, stratify=stratify, random_state=0)
    Witness().fit(X_train, train).fit(X_test, test)
    assert sorted(fits[0] + fits[1]) == list(range(N))


@pytest.mark.parametrize("container", [np.asarray, list, tuple, lambda v: pd.Series(list(v))])
def test_votes_survive_conversion_to_a_sequence(container, fits):
    Witness().fit(X[::-1], container(VOTES[::-1]))
    assert fits == [list(range(N))[::-1]]


@pytest.mark.parametrize("key", [np.s_[:, 0], (0, 1), [[0, 1]]])
def test_votes_have_no_second_axis(key):
    with pytest.raises(IndexError, match="by row alone"):
        VOTES[key]


def test_votes_in_the_place_of_weights_are_named():
    with pytest.raises(TypeError, match="votes=votes"):
        CrowdLogisticRegression().fit(X, Y, VOTES)


def test_feature_selection_reads_weights_learned_from_votes():
    with pytest.raises(NotFittedError):
        _ = CrowdLogisticRegression().coef_
    selector = RFE(CrowdLogisticRegression(), n_features_to_select=1).fit(X, VOTES)
    assert selector.support_.argmax() == np.abs(np.corrcoef(Y, X.T)[0, 1:]).argmax()
    assert selector.estimator_.worker_report()["n_votes"].sum() == VOTES.n_votes


def test_aggregators_are_compared_on_held_out_votes():
    kinds = ["majority", "nominal"]
    search = GridSearchCV(VoteAggregator(), {"worker_model": kinds}, cv=3).fit(VOTES)
    train, test = FOLDS[0]
    direct = [VoteAggregator(kind).fit(VOTES[train]).score(VOTES[test]) for kind in kinds]
    assert_allclose(search.cv_results_["split0_test_score"], direct)


@pytest.mark.parametrize(
    ("estimator", "scoring"), [(SCREENER, pool_fbeta), (LABELLER, pool_accuracy)]
)
def test_search_replays_the_votes_of_each_shuffled_row(estimator, scoring, routing):
    pipe = Pipeline([("words", TfidfVectorizer()), ("model", estimator)])
    cv = PoolRepeats(1, random_state=0)
    result = cross_validate(pipe, TEXTS, VOTES, cv=cv, scoring=scoring, return_estimator=True)
    order, _ = next(cv.split(TEXTS))
    bought = result["estimator"][0][-1].votes_.to_long().assign(item=lambda t: order[t["item"]])
    assert len(bought.merge(VOTES.to_long())) == len(bought) > N / 2
    assert result["test_score"][0] > 0.8


def test_search_tunes_a_wrapped_pipeline_on_raw_text(routing):
    model = CrowdClassifier(make_pipeline(TfidfVectorizer(), LogisticRegression()), random_state=0)
    grid = {"estimator__tfidfvectorizer__max_features": [1, None]}
    search = GridSearchCV(model, grid, scoring=vote_log_likelihood, cv=FOLDS[:1], refit=False)
    results, texts, (train, test) = search.fit(TEXTS, VOTES).cv_results_, np.array(TEXTS), FOLDS[0]
    for params, score in zip(results["params"], results["mean_test_score"], strict=True):
        direct = clone(model).set_params(**params).fit(texts[train], VOTES[train])
        assert score == pytest.approx(direct.score(texts[test], VOTES[test]))


def test_search_rehearses_each_fold_of_a_labelling_afresh(routing):
    labels = np.array(["low", "middle", "high"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    model = clone(LABELLER).set_params(estimator=None)
    search = GridSearchCV(model, {"budget_per_item": [0.2, 2]}, cv=2, error_score="raise")
    assert search.fit(X, labels).best_params_ == {"budget_per_item": 2}
    assert search.best_score_ > 0.95


def test_calibration_of_any_classifier_learns_from_the_votes(routing):
    estimator = CrowdClassifier(LogisticRegression(), random_state=0)
    model = CalibratedClassifierCV(estimator, cv=FOLDS[:1]).fit(X, Y, votes=VOTES)
    train, _ = FOLDS[0]
    inner = model.calibrated_classifiers_[0].estimator
    assert_same_model(inner, clone(estimator).fit(X[train], VOTES[train]))


def test_f1_scores_a_hybrid_of_several_predicates_against_the_overall_label():
    features, truth = make_screening(N, selectivity=0.6, n_features=4, random_state=0)
    votes, relevant = SimulatedCrowd().sample(truth, random_state=0), truth.all(axis=1)
    hybrid, (train, test) = HybridValueOfInformation(random_state=0), FOLDS[0]
    options = {"scoring": "f1", "params": {"votes": votes}, "error_score": "raise"}
    result = cross_validate(hybrid, features, relevant, cv=FOLDS[:1], **options)
    predicted = hybrid.fit(features[train], votes[train]).predict(features[test])
    assert result["test_score"][0] == f1_score(relevant[test], predicted) > 0.5


def test_scorers_look_inside_a_fitted_search(routing):
    search = GridSearchCV(make_pipeline(StandardScaler(), CrowdLogisticRegression()), {}, cv=2)
    nested = cross_validate(search, X, VOTES, cv=2, scoring=vote_log_likelihood)
    by_default = cross_validate(search, X, VOTES, cv=2)
    assert_allclose(nested["test_score"], by_default["test_score"])
    assert np.isfinite(nested["test_score"]).all()


@pytest.mark.parametrize("estimator", [*LEARNERS, SCREENER, LABELLER], ids=name)
class TestFittedToVotes:
    def test_pickle_keeps_the_model_and_clone_forgets_it(self, estimator):
        model = fitted(estimator)
        assert_same_model(pickle.loads(pickle.dumps(model)), model)
        with pytest.raises(NotFittedError):
            clone(model).predict(X)
        assert_same_model(clone(model).fit(X, pickle.loads(pickle.dumps(VOTES))), model)

    def test_feature_names(self, estimator):
        frame = pd.DataFrame(X, columns=list("abcd"))
        model = clone(estimator).fit(frame, VOTES)
        assert model.feature_names_in_.tolist() == list("abcd")
        expected = fitted(estimator).predict_proba(X)
        assert_allclose(model.predict_proba(frame), expected, atol=1e-3)
        with pytest.raises(ValueError, match="feature names should match"):
            model.predict(frame[list("dcba")])

    @pytest.mark.parametrize("convert", [np.float32, sp.csr_array, sp.csc_matrix, sp.coo_array])
    def test_storage_does_not_matter(self, estimator, convert):
        model = clone(estimator).fit(convert(X), VOTES)
        expected = fitted(estimator).predict_proba(X)
        assert np.abs(model.predict_proba(convert(X)) - expected).mean() < 0.02


def test_text_labels_and_ids_survive_a_search():
    table = VOTES.to_long().assign(
        item=lambda t: "id" + t["item"].astype(str),
        label=lambda t: np.array(["cat", "dog"])[t.label],
    )
    votes = Votes.from_long(table, items=[f"id{row}" for row in range(N)])
    search = GridSearchCV(CrowdLogisticRegression(), {"C": [1.0]}, cv=2).fit(X, votes)
    in_numbers = Votes.from_long(table.assign(label=1 * (table.label == "dog")), items=votes.items)
    assert_same_model(search, CrowdLogisticRegression().fit(X, in_numbers))
    assert search.classes_.tolist() == ["cat", "dog"]
