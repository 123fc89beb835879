"""Any classifier from votes, and a labelling budget among any number of classes."""

import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from modAL.uncertainty import margin_sampling
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_blobs, make_moons
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from skcrowd import (
    ActiveCrowdClassifier,
    ActiveHybridClassifier,
    CrowdClassifier,
    HybridValueOfInformation,
    VoteAggregator,
    Votes,
)
from skcrowd._decision import labelling_gains
from skcrowd._machine._weights import fit_weighted, nearest_quantiles
from skcrowd.crowds import SimulatedCrowd
from skcrowd.metrics import vote_log_likelihood
from skcrowd.workers import Worker, WorkerModel

X, Y = make_blobs(600, n_features=4, centers=4, cluster_std=3.5, random_state=0)
VOTES = SimulatedCrowd(0.7, n_workers=10).sample(Y, 2, random_state=0)


class LabelsOnly(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = NearestCentroid().fit(X, y)
        self.classes_ = self.inner_.classes_
        return self

    def predict(self, X):
        return self.inner_.predict(X)


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(20, min_samples_leaf=5),
        KNeighborsClassifier(25),
        LinearSVC(),
        LabelsOnly(),
    ],
    ids=str,
)
def test_any_classifier_improves_on_the_votes(estimator):
    proba = CrowdClassifier(estimator, random_state=0).fit(X, VOTES).predict_proba(X, VOTES)
    alone = VoteAggregator().fit(VOTES).predict_proba(VOTES)
    assert np.mean(proba.argmax(axis=1) == Y) > np.mean(alone.argmax(axis=1) == Y) + 0.1
    assert log_loss(Y, proba) < log_loss(Y, alone) - 0.15


class Counted(LogisticRegression):
    n_rows: ClassVar[list[int]] = []

    def fit(self, X, y, sample_weight=None):
        self.n_rows.append(len(X))
        return super().fit(X, y, sample_weight)


def test_a_fit_costs_five_passes_over_the_rows():
    model = CrowdClassifier(Counted(max_iter=500)).fit(X, VOTES)
    assert len(model.estimators_) == 5
    assert sum(Counted.n_rows) <= 5 * len(X)


def test_a_classifier_may_need_more_than_half_of_the_rows():
    model = CrowdClassifier(KNeighborsClassifier(300)).fit(X, VOTES)
    assert (model.predict(X) == Y).mean() > 0.5


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_boosting_gets_weights_and_features_that_need_no_binning(container, wrapped, monkeypatch):
    seen, fit = [], HistGradientBoostingClassifier.fit

    def witness(self, X, y, sample_weight=None):
        fit(self, X, y, sample_weight)
        seen.append((pd.DataFrame(X), sample_weight))

    monkeypatch.setattr(HistGradientBoostingClassifier, "fit", witness)
    booster = HistGradientBoostingClassifier(max_iter=10, max_bins=32)
    features = np.where(np.random.RandomState(0).rand(*X.shape) < 0.05, np.nan, X)
    given = features.copy()
    model = CrowdClassifier(make_pipeline(StandardScaler(), booster) if wrapped else booster)
    model.fit(container(given), VOTES)
    for table, weight in seen:
        assert table.nunique().tolist() == [32] * 4
        assert table.isna().any().all()
        assert weight.min() < 0.9 * weight.max()
    assert (model.predict(container(given)) == Y).mean() > 0.6
    assert_array_equal(given, features)


def test_boosting_treats_raw_values_as_it_did_their_bins():
    booster = HistGradientBoostingClassifier(max_iter=10, max_bins=8)
    fit_weighted(booster, X, Y, np.linspace(0.2, 1, len(X)))
    binned = np.column_stack([nearest_quantiles(column, 8) for column in X.T])
    assert_array_equal(booster.predict_proba(X), booster.predict_proba(binned))


def test_boosting_never_has_its_categories_merged():
    booster = HistGradientBoostingClassifier(max_bins=8, categorical_features=[0])
    with pytest.raises(ValueError, match="cardinality"):
        CrowdClassifier(booster).fit(np.c_[np.arange(len(X)) % 20, X], VOTES)


def test_a_classifier_that_memorises_cannot_confirm_its_own_fit():
    noise = np.random.default_rng(0).normal(size=(600, 5))
    model = CrowdClassifier(DecisionTreeClassifier(), random_state=0).fit(noise, VOTES)
    alone = VoteAggregator().fit(VOTES)
    assert_allclose(model.predict_proba(noise, VOTES), alone.predict_proba(VOTES), atol=0.2)
    assert model.worker_report()["accuracy"].mean() == pytest.approx(0.7, abs=0.06)


@pytest.mark.parametrize("seed", [5, 10])
def test_the_voters_do_not_take_the_blame_for_useless_features(seed):
    noise = np.random.default_rng(seed).normal(size=(600, 5))
    model = CrowdClassifier(DecisionTreeClassifier(), random_state=0).fit(noise, VOTES)
    alone = VoteAggregator().fit(VOTES).predict_proba(VOTES)
    assert log_loss(Y, model.predict_proba(noise, VOTES)) < log_loss(Y, alone) + 0.02


def test_missing_values_are_taken_where_the_estimator_takes_them():
    holes = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    boosted = CrowdClassifier(HistGradientBoostingClassifier(max_iter=10)).fit(holes, VOTES)
    assert boosted.score(holes, Y) > 0.7
    with pytest.raises(ValueError, match="NaN"):
        CrowdClassifier(LogisticRegression()).fit(holes, VOTES)


@pytest.mark.parametrize("container", [list, pd.Series])
def test_a_pipeline_takes_raw_text(container):
    y = np.arange(200) % 2
    texts = container([f"{['a letter', 'a trial'][k]} number {i}" for i, k in enumerate(y)])
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    votes = SimulatedCrowd(0.85).sample(y, 1, random_state=0)
    screener = ActiveHybridClassifier(HybridValueOfInformation(pipeline), max_rounds=5)
    for model in (
        CrowdClassifier(pipeline).fit(texts, votes),
        HybridValueOfInformation(pipeline).fit(texts, votes),
        screener.fit(texts, y),
        ActiveCrowdClassifier(pipeline, max_rounds=5).fit(texts, y),
    ):
        assert model.predict(container(["my trial", "my letter"])).tolist() == [1, 0]


def test_votes_alone_tune_the_estimator():
    X, y = make_moons(600, noise=0.15, random_state=0)
    votes = SimulatedCrowd(0.8).sample(y, 2, random_state=0)
    model = CrowdClassifier(DecisionTreeClassifier(min_samples_leaf=10), random_state=0)
    search = GridSearchCV(
        model, {"estimator__max_depth": [1, 6]}, scoring=vote_log_likelihood, cv=2
    )
    assert search.fit(X, votes).best_params_ == {"estimator__max_depth": 6}


def test_the_aggregator_calibrates_probabilities_from_elsewhere():
    timid = LogisticRegression(C=0.002).fit(X[:200], Y[:200]).predict_proba(X[200:])
    votes = VOTES[200:]
    model = VoteAggregator().fit(votes, prior=timid)
    alone = VoteAggregator().fit(votes).predict_proba(votes)
    assert (
        log_loss(Y[200:], model.predict_proba(votes, prior=timid)) < log_loss(Y[200:], alone) - 0.2
    )
    with pytest.raises(ValueError, match="exactly when"):
        model.predict(votes)
    with pytest.raises(ValueError, match="each of 400 items"):
        model.predict(votes, prior=timid[1:])


def test_hundreds_of_classes_need_no_matrix_per_worker():
    y = np.random.default_rng(0).integers(200, size=1000)
    votes = SimulatedCrowd(0.8, n_workers=100, spammer_share=0.2).sample(y, 4, random_state=0)
    model = VoteAggregator().fit(votes)
    assert np.mean(model.predict(votes) == y) > 0.9
    assert model.worker_report()["likely_spammer"].tolist() == [True] * 20 + [False] * 80
    assert len(pickle.dumps(model)) < 100 * 200 * 200 * 8 / 4


def test_the_value_of_a_vote_equals_brute_force():
    costs = np.random.default_rng(0).uniform(1, 3, (4, 4)) * (1 - np.eye(4))
    state = ActiveCrowdClassifier().fit(X, votes=VOTES)._state
    rows, emission = np.arange(5), state.model.emission
    gains = labelling_gains(state.evidence, state.proba, rows, emission, 0, costs, 0.5)

    def loss(p):
        return (p @ costs).min() + 0.5 * p @ costs @ p

    for row in rows:
        prior = state.model.item_prior(state.scores[[row]])
        _, before = state.model.posterior(VOTES[row], prior)
        expected = 0
        for label in range(4):
            more = Votes.from_long({"item": [0], "label": [label]}, classes=range(4))
            proba, after = state.model.posterior(VOTES[row].add(more), prior)
            expected += np.exp(after - before)[0] * loss(proba[0])
        assert gains[row] == pytest.approx(loss(state.proba[row]) - expected, abs=1e-9)


def rehearse(y=Y, **params):
    params = {"crowd": SimulatedCrowd(0.8), "budget_per_item": 1, "max_rounds": 10} | params
    return ActiveCrowdClassifier(random_state=0, **params).fit(X, y)


def test_it_beats_spreading_the_votes_evenly_and_knows_how_well_it_did():
    model, even = rehearse(), SimulatedCrowd(0.8).sample(Y, 1, random_state=0)
    accuracy = np.mean(model.transduction_ == Y)
    spread = CrowdClassifier(LogisticRegression()).fit(X, even).predict(X, even)
    assert accuracy > np.mean(spread == Y) + 0.02
    said = model.expected_quality(0.99).loc["accuracy"]
    assert said["lower"] < accuracy < said["upper"] < said["lower"] + 0.15
    assert model.n_votes_ == model.history_["n_votes"].sum() <= 600


def test_a_live_run_speaks_in_the_users_labels():
    names = np.array(["bug", "billing", "other", "spam"])
    model = ActiveCrowdClassifier(classes=names, budget_per_item=0.4, max_rounds=6).fit(X)
    while len(asked := model.ask()):
        assert asked.columns.tolist() == ["item"]
        model.tell(asked[1:].assign(label=names[Y[asked["item"][1:]]])).cancel(
            asked[:1], retry=False
        )
    assert np.mean(model.transduction_ == names[Y]) > 0.9
    with pytest.raises(ValueError, match="Unknown label 'bugs'"):
        model.tell({"item": [0], "label": ["bugs"]})


def test_costs_protect_a_class():
    costs = 1 - np.eye(4)
    costs[0] *= 20
    plain, careful = (rehearse(costs=c, budget_per_item=0.3).transduction_ for c in (None, costs))
    assert np.mean(careful[Y == 0] == 0) > np.mean(plain[Y == 0] == 0) + 0.05


def test_it_stops_when_no_vote_is_worth_its_price():
    model = rehearse(crowd=SimulatedCrowd(0.95), price=0.1, budget_per_item=5, max_rounds=40)
    assert model.stop_reason_ == "no_useful_vote"
    assert model.n_votes_ < 1200


def test_workers_get_the_classes_that_they_know():
    rng, knows = np.random.default_rng(0), {"ann": [0, 1], "bo": [2, 3]}
    model = ActiveCrowdClassifier(classes=range(4), workers=dict.fromkeys(knows, Worker())).fit(X)

    def answer(asked):
        y = Y[asked["item"]]
        sure = [k in knows[name] for k, name in zip(y, asked["worker"], strict=True)]
        return asked.assign(label=np.where(sure, y, y // 2 * 2 + rng.integers(2, size=len(y))))

    trial = pd.DataFrame({"item": np.repeat(range(150), 2), "worker": ["ann", "bo"] * 150})
    asked = model.tell(answer(trial), gold=pd.Series(Y[:150])).ask(60)
    assert np.mean((asked["worker"] == "ann") == (Y[asked["item"]] < 2)) > 0.65


def test_ordered_classes_and_modal_strategies():
    model = rehearse(worker_model=WorkerModel("ordinal"), query_strategy=margin_sampling)
    assert model.history_["arm"].tolist()[:3] == ["learn", "learn", "exploit"]
    assert np.mean(model.transduction_ == Y) > 0.88


def test_recorded_votes_are_replayed_once():
    model = rehearse(VOTES, budget_per_item=5)
    assert model.n_votes_ <= VOTES.n_votes
    assert len(model.votes_.to_long().merge(VOTES.to_long())) == model.n_votes_ > 300


def test_a_simulated_crowd_spreads_its_errors_over_the_classes():
    y = np.array(list("abc"))[np.arange(3000) % 3]
    table = SimulatedCrowd(0.7).sample(y, 1, random_state=0).to_long()
    shares = pd.crosstab(y, table["label"], normalize="index")
    assert_allclose(shares, 0.15 + 0.55 * np.eye(3), atol=0.04)
    assert_array_equal(shares.columns, list("abc"))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({}, "Name the labels"),
        ({"classes": ["a"]}, "one class"),
        ({"classes": [0, 1], "costs": np.ones((3, 3))}, "each true class"),
        ({"classes": [0, 1], "workers": {"ann": Worker(reads=True)}}, "no rule to read"),
    ],
)
def test_bad_settings_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        ActiveCrowdClassifier(**params).fit(X)
