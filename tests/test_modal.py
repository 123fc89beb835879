"""modAL in both directions: its strategies in our loop, and our estimators in its learners."""

import tracemalloc
from functools import partial

import modAL.models
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from modAL import acquisition, disagreement, multilabel
from modAL.batch import uncertainty_batch_sampling
from modAL.disagreement import consensus_entropy_sampling, vote_entropy_sampling
from modAL.uncertainty import (
    classifier_uncertainty,
    entropy_sampling,
    margin_sampling,
    uncertainty_sampling,
)
from modAL.utils.combination import make_query_strategy
from modAL.utils.selection import multi_argmax
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcrowd import (
    ActiveCrowdClassifier,
    ActiveHybridClassifier,
    CrowdLogisticRegression,
    HybridShortestRun,
    Votes,
)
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


COMBINED = make_query_strategy(classifier_uncertainty, multi_argmax)


@pytest.mark.parametrize(
    ("strategy", "container"),
    [
        (uncertainty_sampling, np.asarray),
        (margin_sampling, sp.csr_array),
        (entropy_sampling, sp.coo_matrix),
        (consensus_entropy_sampling, pd.DataFrame),
        (COMBINED, sp.csr_array),
        # Only this one reads the rows itself. The others pass them to predict_proba.
        (uncertainty_batch_sampling, np.asarray),
        (uncertainty_batch_sampling, sp.csr_array),
        (uncertainty_batch_sampling, sp.coo_matrix),
        (uncertainty_batch_sampling, pd.DataFrame),
    ],
)
def test_stock_strategies_start_from_no_votes_and_go_on(strategy, container):
    machine = make_pipeline(StandardScaler(with_mean=False), LogisticRegression())
    model = ActiveCrowdClassifier(
        machine, classes=[0, 1], policy=AlwaysLearn(), query_strategy=strategy, random_state=0
    ).fit(container(X))
    for n_voted in (12, 24):
        asked = model.ask(12)
        model.tell(asked.assign(label=Y[asked["item"]]))
        assert model.votes_.labelled.sum() == n_voted


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_ranked_batch_screens_from_no_votes(container):
    model = ActiveHybridClassifier(
        query_strategy=uncertainty_batch_sampling, max_rounds=10, random_state=0
    ).fit(container(X), Y)
    assert model.history_["arm"][0] == "learn"
    assert (model.transduction_ == Y).mean() > 0.95


def test_a_ranked_batch_starts_without_all_distances_of_a_large_pool():
    pool = np.random.RandomState(0).normal(size=(20_000, 2))
    model = ActiveHybridClassifier(query_strategy=uncertainty_batch_sampling).fit(pool)
    tracemalloc.start()
    asked = model.ask(5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(asked) == 5
    assert peak < 200e6  # all distances would take 3.2 GB


def test_a_strategy_with_its_own_count_fills_the_batch_with_its_best():
    def asked(strategy):
        model = ActiveHybridClassifier(query_strategy=strategy, random_state=0)
        model.fit(X, votes=Votes.from_long(VOTES[:100].to_long(), items=VOTES.items))
        return sorted(model.ask(15)["item"])

    assert asked(COMBINED) == asked(uncertainty_sampling)


def test_the_learner_has_the_labelled_rows_or_none():
    seen = []

    def first_rows(learner, X_pool, n_instances):
        seen.append(learner.X_training)
        return np.arange(n_instances)

    model = ActiveHybridClassifier(query_strategy=first_rows)
    model.fit(X).ask(5)
    one_vote = pd.DataFrame({"item": [7], "label": [0]})
    model.fit(X, votes=Votes.from_long(one_vote, items=range(200), gold={3: 1})).ask(5)
    assert seen[0] is None
    assert_array_equal(seen[1], X[[3, 7]])


@pytest.mark.parametrize(
    ("strategy", "need"),
    [
        (acquisition.max_EI, "a regressor"),
        (acquisition.max_PI, "a regressor"),
        (partial(acquisition.max_UCB, beta=2), "a regressor"),
        (disagreement.max_std_sampling, "a regressor"),
        (disagreement.max_disagreement_sampling, "a Committee"),
        (vote_entropy_sampling, "a Committee"),
        (multilabel.SVM_binary_minimum, ".* several labels"),
        (multilabel.avg_confidence, ".* several labels"),
        (multilabel.max_loss, ".* several labels"),
    ],
)
def test_strategies_for_other_learners_are_refused_before_any_vote(strategy, need):
    with pytest.raises(ValueError, match=f"cannot be modAL's .*, which needs {need}"):
        ActiveHybridClassifier(query_strategy=strategy).fit(X).ask()
    with pytest.raises(ValueError, match=f"which needs {need}"):
        ActiveLearner(CrowdLogisticRegression(), strategy).query(X)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_expected_error_reduction_is_refused(monkeypatch):
    monkeypatch.setitem(vars(np), "float", float)  # without which modAL cannot import it
    from modAL.expected_error import expected_error_reduction

    with pytest.raises(ValueError, match="expected_error_reduction, which needs plain labels"):
        ActiveHybridClassifier(query_strategy=expected_error_reduction).fit(X).ask()


def test_distances_between_raw_texts_are_refused():
    machine = make_pipeline(CountVectorizer(), LogisticRegression())
    model = ActiveCrowdClassifier(
        machine, classes=[0, 1], query_strategy=uncertainty_batch_sampling
    )
    with pytest.raises(ValueError, match="Vectorise X before fit"):
        model.fit([f"text {word}" for word in range(100)]).ask(5)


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


@pytest.mark.parametrize("container", [sp.csr_array, pd.DataFrame])
def test_a_learners_ranked_batch_is_the_same_in_any_container(container):
    def picks(X):
        learner = ActiveLearner(CrowdLogisticRegression(), uncertainty_batch_sampling)
        first, X_asked = learner.query(X, n_instances=20)
        learner.teach(X_asked, VOTES[first])
        return [*first, *learner.query(X, n_instances=5)[0]]

    assert picks(container(X)) == picks(X)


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
