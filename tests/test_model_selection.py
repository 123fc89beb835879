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
from skcrowd.model_selection import PoolRepeats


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
    ("cv", "n_jobs", "recorded", "budget_per_item"),
    [(PoolRepeats(2, random_state=0), 2, False, 2), (3, None, False, 3), (2, None, True, 2)],
)
def test_grid_search_prefers_switching_to_only_learning(cv, n_jobs, recorded, budget_per_item):
    X, key = make_screening(900, signal=2.5, sparse=True, random_state=0)
    crowd = SimulatedCrowd(0.94)
    if recorded:
        key = crowd.sample(key, n_votes=7, random_state=0)
    ahc = ActiveHybridClassifier(HybridShortestRun(), crowd=crowd, max_rounds=5, random_state=0)
    ahc.set_params(budget_per_item=budget_per_item)
    pipe = Pipeline([("tfidf", TfidfTransformer()), ("ahc", ahc)])
    grid = {"ahc__policy__switch_point": [1.0, 0.2]}
    search = GridSearchCV(pipe, grid, cv=cv, n_jobs=n_jobs, error_score="raise").fit(X, key)
    assert search.best_params_ == {"ahc__policy__switch_point": 0.2}
    assert len(search.best_estimator_[-1].transduction_) == 900
