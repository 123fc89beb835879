"""modAL in both directions: its strategies in our loop, and our estimators in its learners."""

import modAL.models
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from modAL.batch import uncertainty_batch_sampling
from modAL.disagreement import consensus_entropy_sampling, vote_entropy_sampling
from modAL.uncertainty import entropy_sampling, margin_sampling, uncertainty_sampling
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skcrowd import ActiveHybridClassifier, CrowdLogisticRegression, HybridShortestRun, Votes
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.modal import ActiveLearner
from skcrowd.policies import AlwaysLearn

X, TRUTH = make_screening(
    200, n_predicates=1, selectivity=0.5, n_features=4, signal=3, random_state=0
)
Y = TRUTH[:, 0]
VOTES = SimulatedCrowd(0.85, n_workers=6).sample(Y, n_votes=3, random_state=0)


def assert_taught(learner, rows, features=X):
    """The learner holds the votes of these rows, and is the model that they give."""
    pd.testing.assert_frame_equal(learner.y_training.to_long(), VOTES[rows].to_long())
    direct = clone(learner.estimator).fit(features[rows], VOTES[rows])
    assert_allclose(learner.predict_proba(features), direct.predict_proba(features), atol=1e-9)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "strategy",
    [uncertainty_sampling, margin_sampling, entropy_sampling, uncertainty_batch_sampling],
)
def test_stock_strategies_drive_the_learning_arm(strategy, container):
    model = ActiveHybridClassifier(policy=AlwaysLearn(), query_strategy=strategy, random_state=0)
    model.fit(container(X), votes=Votes.from_long(VOTES[:100].to_long(), items=VOTES.items))
    asked = model.ask(30)["item"].unique()
    doubt = model.predict_proba(X).min(axis=1)
    assert 10 <= len(asked) <= 30
    assert (asked >= 100).all()
    if strategy is uncertainty_batch_sampling:  # it also spreads its picks out
        assert doubt[asked].mean() > doubt[100:].mean()
    else:
        assert set(asked) == set(100 + np.argsort(-doubt[100:])[: len(asked)])


@pytest.mark.parametrize(
    "estimator", [CrowdLogisticRegression(), HybridShortestRun(random_state=0)]
)
def test_query_and_teach(estimator):
    learner = ActiveLearner(clone(estimator), X_training=X[:20], y_training=VOTES[:20])
    taught = np.arange(20)
    for _ in range(2):
        pool = np.setdiff1d(np.arange(len(X)), taught)
        picks, X_asked = learner.query(X[pool], n_instances=10)
        doubt = learner.predict_proba(X[pool]).min(axis=1)
        assert set(picks) == set(np.argsort(-doubt)[:10])
        learner.teach(X_asked, VOTES[pool[picks]])
        taught = np.append(taught, pool[picks])
    assert_taught(learner, taught)


@pytest.mark.parametrize(
    "container", [sp.csr_array, sp.csc_matrix, pd.DataFrame, np.ndarray.tolist]
)
def test_teach_keeps_the_kind_of_container(container):
    learner = ActiveLearner(CrowdLogisticRegression())
    learner.teach(container(X[:20]), VOTES[:20])
    learner.teach(container(X[20:40]), VOTES[20:40])
    assert_taught(learner, np.arange(40))
    kept, given = learner.X_training, container(X)
    assert sp.issparse(kept) if sp.issparse(given) else type(kept) is type(given)


def test_teach_raw_text():
    texts = np.array([f"a{round(a)} b{round(b)}".replace("-", "_") for a, b in X[:, :2]])
    learner = ActiveLearner(make_pipeline(CountVectorizer(), CrowdLogisticRegression()))
    learner.fit(texts[:20].tolist(), VOTES[:20]).teach(texts[20:40].tolist(), VOTES[20:40])
    assert_taught(learner, np.arange(40), texts)


def test_stock_estimators_and_plain_labels():
    learner = ActiveLearner(LogisticRegression()).fit(X[:20], Y[:20])
    learner.teach(X[20:40], Y[20:40])
    assert_allclose(learner.estimator.coef_, LogisticRegression().fit(X[:40], Y[:40]).coef_)


def test_plain_labels_among_votes_are_gold():
    learner = ActiveLearner(CrowdLogisticRegression()).fit(X[:10], Y[:10])
    learner.teach(X[10:30], VOTES[10:30])
    learner.teach(X[30:31], Y[30:31])
    assert learner.y_training.gold_codes[:, 0].tolist() == [*Y[:10], *[-1] * 20, Y[30]]
    assert_array_equal(learner.y_training[10:30].counts(), VOTES[10:30].counts())


def test_fit_forgets_and_only_new_does_not_remember():
    learner = ActiveLearner(CrowdLogisticRegression(), X_training=X[:20], y_training=VOTES[:20])
    assert_taught(learner.fit(X[20:40], VOTES[20:40]), np.arange(20, 40))
    learner.teach(X[40:70], VOTES[40:70], only_new=True)
    assert learner.estimator.worker_report()["n_votes"].sum() == 90
    assert learner.y_training.items.tolist() == list(range(20, 40))


@pytest.mark.parametrize(
    ("rows", "message"),
    [(X[20:25], "inconsistent"), (X[20:30, :2], "dimension"), (X[20:30] * np.nan, "NaN")],
)
def test_a_refused_lesson_changes_nothing(rows, message):
    learner = ActiveLearner(CrowdLogisticRegression()).fit(X[:20], VOTES[:20])
    with pytest.raises(ValueError, match=message):
        learner.teach(rows, VOTES[20:30])
    assert_taught(learner, np.arange(20))


@pytest.mark.parametrize("strategy", [vote_entropy_sampling, consensus_entropy_sampling])
def test_committee(strategy):
    seeds = [np.arange(start, start + 15) for start in (0, 15, 30)]
    members = [ActiveLearner(CrowdLogisticRegression()).fit(X[s], VOTES[s]) for s in seeds]
    committee = modAL.models.Committee(members, strategy)
    picks, X_asked = committee.query(X[45:], n_instances=10)
    committee.teach(X_asked, VOTES[45 + picks])
    for member, rows in zip(members, seeds, strict=True):
        assert_taught(member, np.append(rows, 45 + picks))
    assert committee.score(X, Y) > 0.85


def test_bagging_resamples_votes_with_their_rows():
    class Witness(CrowdLogisticRegression):
        def fit(self, X_fit, y):
            assert_array_equal(X_fit, X[y.items])
            self.rows_ = y.items
            return super().fit(X_fit, y)

    member = ActiveLearner(Witness()).fit(X[:60], VOTES[:60])
    modAL.models.Committee([member]).rebag()
    assert len(set(member.estimator.rows_)) < len(member.estimator.rows_) == 60


def test_fit_arguments_reach_a_bootstrapped_estimator():
    learner = ActiveLearner(CrowdLogisticRegression())
    with pytest.raises(ValueError, match="sample_weight is all zero"):
        learner.fit(X, VOTES, bootstrap=True, sample_weight=np.zeros(len(X)))
    assert learner.X_training is None


def test_learners_can_be_cloned():
    learner = ActiveLearner(CrowdLogisticRegression(C=2)).fit(X[:20], VOTES[:20])
    assert_taught(clone(learner), np.arange(20))


def test_modal_itself_is_not_patched():
    for method in ("fit", "teach", "_add_training_data"):
        assert getattr(modAL.models.ActiveLearner, method).__module__.startswith("modAL.")
