import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

from skcrowd import VoteAggregator, Votes
from skcrowd.crowds import SimulatedCrowd
from skcrowd.workers import WorkerModel

Y = (np.random.default_rng(0).random(1500) < 0.3).astype(int)


@pytest.fixture(scope="module")
def votes():
    return SimulatedCrowd(0.85, n_workers=20, spammer_share=0.2).sample(Y, 5, random_state=0)


def test_majority_setting_is_the_majority(votes):
    predicted = VoteAggregator("majority").fit(votes).predict(votes)
    assert_array_equal(predicted, votes.counts()[:, 0].argmax(axis=1))


def test_one_coin_has_one_accuracy_per_worker(votes):
    confusion = VoteAggregator("one_coin").fit(votes).worker_model_.confusion_
    assert_allclose(confusion[:, 0, 0], confusion[:, 1, 1])
    assert_allclose(confusion[:, 0, 0], [0.5] * 4 + [0.85] * 16, atol=0.08)


@pytest.mark.parametrize("setting", [None, WorkerModel(shared_error=0)])
def test_report_finds_spammers_and_covers_the_truth(votes, setting):
    report = VoteAggregator(setting).fit(votes).worker_report(0.95)
    truth = np.array([0.5] * 4 + [0.85] * 16)
    assert report.index[report["likely_spammer"]].tolist() == [0, 1, 2, 3]
    assert report["n_votes"].sum() == votes.n_votes
    for name in ("accuracy", "rate_0", "rate_1"):
        lower, upper = report[f"{name}_lower"], report[f"{name}_upper"]
        assert np.mean((lower <= truth) & (truth <= upper)) >= 0.85
        assert (upper - lower).max() < 0.25


@pytest.mark.parametrize("kind", ["nominal", "majority", "one_coin", "dawid_skene"])
def test_ties_are_reported_as_ties(kind):
    votes = Votes.from_wide([["a", "b"], ["b", "a"], ["a", "a"], ["b", "b"]])
    report = VoteAggregator(kind).fit(votes).item_report(votes)
    assert report["tie"].tolist() == [True, True, False, False]
    assert_allclose(report["probability"][:2], 0.5)


def test_value_of_a_vote_is_its_mutual_information():
    votes = Votes.from_wide([[0, 1], [1, 0], [1, 1], [0, 0]])
    value = VoteAggregator(WorkerModel(accuracy=0.9)).fit(votes).item_report(votes)["value_of_vote"]
    assert value[0] == pytest.approx(1 + 0.9 * np.log2(0.9) + 0.1 * np.log2(0.1))
    assert value[2] < value[0] / 5


def test_costs_move_the_threshold(votes):
    model = VoteAggregator().fit(votes)
    expected = model.predict_proba(votes)[:, 1] > 0.1
    assert_array_equal(model.predict(votes, costs=[[0, 1], [9, 0]]), expected)
    by_name = pd.DataFrame([[0, 9], [1, 0]], index=[1, 0], columns=[1, 0])
    assert_array_equal(model.predict(votes, costs=by_name), expected)
    with pytest.raises(ValueError, match="each true class"):
        model.predict(votes, costs=[1, 2])


def test_predicates_are_learned_side_by_side():
    truth = pd.DataFrame({"older": Y, "trial": Y[::-1]})
    votes = SimulatedCrowd([0.9, 0.7], n_workers=8).sample(truth, 3, random_state=0)
    model = VoteAggregator().fit(votes)
    alone = VoteAggregator().fit(votes.select("trial")).predict_proba(votes.select("trial"))
    assert_allclose(model.predict_proba(votes)[1], alone)
    assert model.predict(votes).shape == (1500, 2)
    assert model.worker_report().index.names == ["predicate", "worker"]


def test_row_order_and_pickling_change_nothing(votes):
    shuffled = Votes.from_long(votes.to_long().sample(frac=1, random_state=0))
    model = pickle.loads(pickle.dumps(VoteAggregator().fit(shuffled)))
    assert_array_equal(model.predict_proba(votes), VoteAggregator().fit(votes).predict_proba(votes))


def test_search_prefers_a_model_that_knows_its_spammers(votes):
    search = GridSearchCV(VoteAggregator(), {"worker_model": ["majority", "nominal"]}, cv=3)
    assert search.fit(votes).best_params_ == {"worker_model": "nominal"}


def test_a_single_class_and_unvoted_items():
    votes = Votes.from_long(pd.DataFrame({"item": [0, 0], "label": "yes"}), items=[0, 1])
    assert VoteAggregator().fit(votes).predict_proba(votes).tolist() == [[1.0], [1.0]]


def test_misuse_is_explained(votes):
    with pytest.raises(NotFittedError):
        VoteAggregator().predict(votes)
    with pytest.raises(TypeError, match="from_long"):
        VoteAggregator().fit(votes.to_long())
    with pytest.raises(ValueError, match="Unknown label 'maybe'"):
        VoteAggregator().fit(votes).predict(Votes.from_wide([["maybe"]]))
    with pytest.warns(ConvergenceWarning):
        VoteAggregator(max_iter=1).fit(votes)


def test_the_aggregator_calibrates_probabilities_from_elsewhere():
    X, y = make_blobs(600, n_features=4, centers=4, cluster_std=3.5, random_state=0)
    timid = LogisticRegression(C=0.002).fit(X[:200], y[:200]).predict_proba(X[200:])
    votes = SimulatedCrowd(0.7, n_workers=10).sample(y, 2, random_state=0)[200:]
    model = VoteAggregator().fit(votes, prior=timid)
    alone = VoteAggregator().fit(votes).predict_proba(votes)
    assert (
        log_loss(y[200:], model.predict_proba(votes, prior=timid)) < log_loss(y[200:], alone) - 0.2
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
