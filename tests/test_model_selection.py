import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from skcrowd import ActiveHybridClassifier, HybridShortestRun
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.metrics import pool_fbeta, pool_votes_per_item
from skcrowd.model_selection import PoolRepeats, cheapest_within


@pytest.mark.parametrize("X", [["text"] * 30, sp.eye(30, format="csr")])
def test_each_repeat_is_the_whole_pool_in_a_new_order(X):
    train, test = np.swapaxes(list(PoolRepeats(3, random_state=0).split(X)), 0, 1)
    assert_array_equal(train, test)
    assert_array_equal(np.sort(train), [np.arange(30)] * 3)
    assert len(np.unique(train, axis=0)) == 3


@pytest.mark.parametrize("random_state", [None, 0, np.random.RandomState(0)])
def test_one_splitter_always_gives_the_same_orders(random_state):
    cv = PoolRepeats(5, random_state=random_state)
    assert_array_equal(list(cv.split(range(30))), list(cv.split(range(30))))


def test_there_must_be_a_repeat():
    with pytest.raises(ValueError, match="n_repeats"):
        PoolRepeats(0)


@pytest.mark.parametrize(
    ("cv", "recorded", "budget_per_item"),
    [(PoolRepeats(2, random_state=0), False, 2), (3, False, 3), (2, True, 2)],
)
def test_grid_search_prefers_switching_to_only_learning(cv, recorded, budget_per_item):
    X, key = make_screening(900, signal=2.5, sparse=True, random_state=0)
    crowd = SimulatedCrowd(0.94)
    if recorded:
        key = crowd.sample(key, n_votes=7, random_state=0)
    ahc = ActiveHybridClassifier(HybridShortestRun(), crowd=crowd, max_rounds=5, random_state=0)
    ahc.set_params(budget_per_item=budget_per_item)
    pipe = Pipeline([("tfidf", TfidfTransformer()), ("ahc", ahc)])
    grid = {"ahc__policy__switch_point": [1.0, 0.2]}
    search = GridSearchCV(pipe, grid, cv=cv, error_score="raise").fit(X, key)
    assert search.best_params_ == {"ahc__policy__switch_point": 0.2}
    assert len(search.best_estimator_[-1].transduction_) == 900


@pytest.mark.parametrize(
    ("tolerance", "costs", "expected"),
    [
        (0, [1, 2, 3, 4], 2),
        (0.02, [1, 2, 3, 4], 1),
        (0.02, [-1, -2, -3, -4], 1),
        (0.02, [1, 2, 2, 0], 2),
        (0.02, [1, np.nan, 3, 0], 2),
        (1, [1, 2, 3, 0], 0),
    ],
)
def test_the_cheapest_near_the_best(tolerance, costs, expected):
    results = {"mean_test_f3": [0.9, 0.96, 0.97, np.nan], "mean_test_votes": costs}
    choose = pickle.loads(pickle.dumps(cheapest_within(tolerance, quality="f3", cost="votes")))
    assert choose(results) == expected


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("cv", "cost", "message"),
    [(2, "votes", "need cv=PoolRepeats"), (PoolRepeats(1), "cost", "only 'f3', 'votes'")],
)
def test_no_candidate_is_chosen_without_scores(cv, cost, message):
    search = GridSearchCV(
        ActiveHybridClassifier(max_rounds=1),
        {"beta": [3]},
        scoring={"f3": pool_fbeta, "votes": pool_votes_per_item},
        refit=cheapest_within(0.01, quality="f3", cost=cost),
        cv=cv,
    )
    with pytest.raises(ValueError, match=message):
        search.fit(*make_screening(60, random_state=0))
