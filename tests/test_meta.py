"""Any classifier, trained from votes."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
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
)
from skcrowd.crowds import SimulatedCrowd
from skcrowd.metrics import vote_log_likelihood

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
@pytest.mark.parametrize(
    ("classifier", "is_weighted"),
    [(LogisticRegression(), True), (HistGradientBoostingClassifier(max_iter=2), False)],
)
def test_clear_labels_weigh_more_unless_that_is_slow(classifier, is_weighted, wrapped, monkeypatch):
    seen, fit = [], type(classifier).fit

    def witness(self, X, y, sample_weight=None):
        seen.append(sample_weight is not None and sample_weight.min() < 0.9 * sample_weight.max())
        return fit(self, X, y, sample_weight)

    monkeypatch.setattr(type(classifier), "fit", witness)
    estimator = make_pipeline(StandardScaler(), classifier) if wrapped else classifier
    CrowdClassifier(estimator).fit(X, VOTES)
    assert set(seen) == {is_weighted}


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
    screener = ActiveHybridClassifier(HybridValueOfInformation(pipeline), max_rounds=2)
    for model in (
        CrowdClassifier(pipeline).fit(texts, votes),
        HybridValueOfInformation(pipeline).fit(texts, votes),
        screener.fit(texts, y),
        ActiveCrowdClassifier(pipeline, max_rounds=2).fit(texts, y),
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
