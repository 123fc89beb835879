import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skcrowd import CrowdLogisticRegression, VoteAggregator, Votes
from skcrowd._model import KINDS
from skcrowd.crowds import SimulatedCrowd
from skcrowd.metrics import vote_log_likelihood
from skcrowd.workers import WorkerModel


def problem(n_items=2000, n_features=10, intercept=0.0, n_votes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_items, n_features))
    y = (X[:, :4].sum(axis=1) * 1.5 + intercept + rng.logistic(size=n_items) > 0).astype(int)
    crowd = SimulatedCrowd(accuracy_range=(0.7, 0.95), n_workers=15)
    return X, y, crowd.sample(y, n_votes, random_state=seed)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 0.05},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {0: 3}},
    ],
)
def test_plain_labels_give_logistic_regression(n_classes, container, options):
    X, y = make_classification(
        300,
        8,
        n_informative=4,
        n_classes=n_classes,
        weights=[0.5, 0.3][: n_classes - 1],
        shift=1,
        random_state=0,
    )
    weight = np.random.default_rng(0).uniform(0.5, 2, 300)
    options = options | {"tol": 1e-8, "max_iter": 2000}
    weight = None if options.get("class_weight") == "balanced" else weight
    ours = CrowdLogisticRegression(**options).fit(container(X), y, weight)
    theirs = LogisticRegression(**options).fit(X, y, weight)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-4)


def test_features_and_votes_beat_either_alone():
    X, y, votes = problem()
    model = CrowdLogisticRegression().fit(X, votes)
    alone = model.predict_proba(X), VoteAggregator().fit(votes).predict_proba(votes)
    assert (
        log_loss(y, model.predict_proba(X, votes=votes)) < min(log_loss(y, p) for p in alone) - 0.05
    )
    assert np.corrcoef(model.coef_[0], [1] * 4 + [0] * 6)[0, 1] > 0.98


def test_noise_features_do_not_confirm_the_votes():
    _, y, votes = problem(400)
    X = np.random.default_rng(1).normal(size=(400, 500))
    proba = CrowdLogisticRegression().fit(X, votes).predict_proba(X, votes=votes)
    assert log_loss(y, proba) < log_loss(y, VoteAggregator().fit(votes).predict_proba(votes)) + 0.02


def test_a_good_worker_who_is_always_outvoted_is_recognised():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000)
    X = (2 * y - 1)[:, None] + rng.normal(scale=0.4, size=(1000, 1))
    wide = pd.DataFrame(
        y[:, None] ^ (rng.random((1000, 3)) > 0.85), columns=["a", "b", "c"], dtype=float
    )
    wide.loc[:59] = np.nan
    wide = wide.assign(
        good=pd.Series(y[:60]), bad1=pd.Series(1 - y[:60]), bad2=pd.Series(1 - y[:60])
    )
    votes = Votes.from_wide(wide)
    without = VoteAggregator().fit(votes).worker_report()["accuracy"]
    report = CrowdLogisticRegression().fit(X, votes).worker_report()["accuracy"]
    assert without["good"] < 0.5 < without["bad1"]
    assert report["bad1"] < 0.4 < 0.75 < report["good"]


def test_class_weights_leave_the_workers_alone():
    X, y, votes = problem(intercept=-4)
    plain, balanced = (
        CrowdLogisticRegression(class_weight=w).fit(X, votes) for w in (None, "balanced")
    )
    assert_allclose(balanced.worker_model_.confusion_, plain.worker_model_.confusion_)
    assert_allclose(balanced.predict_proba(X, votes=votes), plain.predict_proba(X, votes=votes))
    assert balanced.predict(X)[y == 1].mean() > plain.predict(X)[y == 1].mean() + 0.15


def test_zero_weight_drops_a_row():
    X, _, votes = problem(600)
    weighted = CrowdLogisticRegression().fit(X, votes, np.arange(600) < 400)
    assert_allclose(weighted.coef_, CrowdLogisticRegression().fit(X[:400], votes[:400]).coef_)


def test_sparse_equals_dense_and_is_never_densified(monkeypatch):
    X, _, votes = problem(500)
    dense = CrowdLogisticRegression().fit(X, votes).predict_proba(X, votes=votes)
    monkeypatch.setattr(sp.csr_array, "toarray", None)
    X = sp.csr_array(X)
    assert_allclose(
        CrowdLogisticRegression().fit(X, votes).predict_proba(X, votes=votes), dense, atol=1e-6
    )


def test_labels_beside_votes_are_not_learned_from():
    X, y, votes = problem(500)
    expected = CrowdLogisticRegression().fit(X, votes).coef_
    assert_allclose(CrowdLogisticRegression().fit(X, 1 - y, votes=votes).coef_, expected)


def test_warm_start_resumes():
    X, y, votes = problem()
    for target in (y, votes):
        model = CrowdLogisticRegression(warm_start=True).fit(X, target)
        cold, proba = model.n_iter_, model.predict_proba(X, votes=votes)
        assert model.fit(X, target).n_iter_ <= cold
        assert_allclose(model.predict_proba(X, votes=votes), proba, atol=0.1)
    assert CrowdLogisticRegression(warm_start=True).fit(X, y).fit(X, y).n_iter_ == 1


def test_stopping_short_warns():
    X, _, votes = problem(200)
    with pytest.warns(ConvergenceWarning):
        CrowdLogisticRegression(max_iter=1).fit(X, votes)


def test_held_out_vote_likelihood_rejects_overfitting():
    X, _, votes = problem(600, n_features=150)
    pipe = make_pipeline(FunctionTransformer(), StandardScaler(), CrowdLogisticRegression())
    grid = {"functiontransformer__func": [None, lambda X: X[:, :10]]}  # the others are noise
    for scoring in (vote_log_likelihood, None):
        assert GridSearchCV(pipe, grid, scoring=scoring, cv=3).fit(X, votes).best_index_ == 1


def test_a_weak_penalty_does_not_make_it_too_sure():
    excess = []
    for seed in range(6):
        X, y, votes = problem(3000, n_features=150, seed=seed)
        proba = CrowdLogisticRegression(C=1e4).fit(X[:400], votes[:400]).predict_proba(X[400:])
        excess.append(proba.max(axis=1).mean() - np.mean(proba.argmax(axis=1) == y[400:]))
    assert np.mean(excess) == pytest.approx(0, abs=0.04)


def test_multilabel_is_several_predicates():
    X, y, _ = problem()
    truth = np.column_stack([y, X[:, 5] > 0])
    votes = SimulatedCrowd(0.85, n_workers=6).sample(truth, random_state=0)
    model = CrowdLogisticRegression().fit(X, votes)
    assert model.coef_.shape == (2, 10)
    assert np.mean(model.predict(X, votes=votes) == truth) > 0.95
    assert model.item_report(X, votes).shape == (4000, 6)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("scale", [1, 100])
def test_a_few_online_passes_come_within_a_point_of_fit(container, scale):
    X, y, votes = problem(12000)
    X = container(X * scale)
    batch, online = CrowdLogisticRegression().fit(X[:4000], votes[:4000]), CrowdLogisticRegression()
    for _ in range(3):
        online.partial_fit(X[:4000], votes[:4000])
    assert online.score(X[4000:], y[4000:]) > batch.score(X[4000:], y[4000:]) - 0.01
    assert_allclose(
        online.worker_report()["accuracy"], batch.worker_report()["accuracy"], atol=0.05
    )


def test_progress_is_measured_before_learning():
    X, _, votes = problem(4000)
    model = CrowdLogisticRegression().partial_fit(X[:1], votes[:1], classes=[0, 1])
    assert model.progressive_cross_entropy_ == pytest.approx(np.log(2))
    model.partial_fit(X[1:], votes[1:])
    assert model.progressive_cross_entropy_ < 0.5
    assert model.progressive_log_likelihood_ == pytest.approx(model.score(X, votes), abs=0.02)


@pytest.mark.parametrize(("n_buckets", "n_kept"), [(None, 60), (8, 8)])
def test_workers_may_arrive_at_any_time(n_buckets, n_kept):
    X, y, votes = problem()
    model = CrowdLogisticRegression(worker_model=WorkerModel(n_buckets=n_buckets))
    for day, rows in enumerate(np.split(np.arange(2000), 4)):
        table = votes[rows].to_long()
        table["worker"] = f"day{day}-" + table["worker"].astype(str)
        model.partial_fit(X[rows], Votes.from_long(table, items=rows))
    assert len(model.worker_model_.workers_) == n_kept
    assert model.worker_report()["n_votes"].sum() == 4000
    assert model.score(X, y) > 0.8


def test_partial_fit_goes_on_from_fit():
    X, _, votes = problem()
    model = CrowdLogisticRegression().fit(X[:1900], votes[:1900])
    before = model.coef_
    change = np.abs(model.partial_fit(X[1900:], votes[1900:]).coef_ - before).max()
    assert 0 < change < 0.3


def test_a_refused_batch_changes_nothing():
    X, _, votes = problem(200)
    model = CrowdLogisticRegression().partial_fit(X, votes)
    before = model.predict_proba(X, votes=votes)
    with pytest.raises(ValueError, match="Unknown label 7"):
        model.partial_fit(X[:1], Votes.from_wide([[7]]))
    with pytest.raises(ValueError, match="X has 5 rows"):
        model.partial_fit(X[:5], votes)
    assert_allclose(model.predict_proba(X, votes=votes), before)


def test_no_intercept_is_fitted_to_votes_either():
    X, _, votes = problem(500, intercept=-2)
    assert CrowdLogisticRegression(fit_intercept=False).fit(X, votes).intercept_ == 0


@pytest.mark.parametrize("kind", KINDS)
def test_every_worker_model_can_start_from_no_votes(kind):
    X, y, votes = problem()
    assert CrowdLogisticRegression(worker_model=kind).partial_fit(X, votes).score(X, y) > 0.8


def test_partial_fit_needs_memory_for_one_chunk_only():
    rng = np.random.RandomState(0)
    direction, accuracy = rng.normal(size=100), np.array([0.9, 0.85, 0.8, 0.5])

    def chunk():
        features = rng.normal(size=(1000, len(direction)))
        truth = features @ direction > 0
        right = rng.uniform(size=(len(truth), len(accuracy))) < accuracy
        return features, Votes.from_wide((right == truth[:, None]).astype(int)), truth

    model, sizes, streamed = CrowdLogisticRegression(), [], 0
    tracemalloc.start()
    try:
        for _ in range(50):
            features, votes, _ = chunk()
            model.partial_fit(features, votes, classes=[0, 1])
            streamed += features.nbytes
            sizes.append(len(pickle.dumps(model)))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < streamed / 5
    assert sizes[-1] < 1.05 * sizes[0]
    features, _, truth = chunk()
    assert model.score(features, truth) > 0.93
    assert model.worker_report()["accuracy"].to_numpy() == pytest.approx(accuracy, abs=0.03)
