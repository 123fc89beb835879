"""Decisions on the pool, and on new items."""

import warnings
from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import fbeta_score, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcrowd import ActiveCrowdClassifier, ActiveHybridClassifier, HybridValueOfInformation
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.metrics import pool_fbeta
from skcrowd.policies import FixedSwitch

FEATURES, TRUTH = make_screening(4600, n_features=5, signal=1.5, random_state=0)
X, KEY, X_NEW, IS_RELEVANT = FEATURES[:600], TRUTH[:600], FEATURES[600:], TRUTH[600:].all(axis=1)
SETTINGS = {"crowd": SimulatedCrowd(0.9), "max_rounds": 4, "random_state": 0}


@pytest.fixture(scope="module")
def fitted():
    return ActiveHybridClassifier(**SETTINGS).fit(X, KEY)


@pytest.fixture
def screener(fitted):
    """A copy whose goal a test may change."""
    return copy(fitted)


@pytest.mark.parametrize("beta", [0.5, 1, 3])
def test_new_items_are_cut_near_the_best_f_beta(screener, beta):
    proba = screener.set_params(beta=beta).predict_proba(X_NEW)[:, 1]
    best = max(fbeta_score(IS_RELEVANT, proba > cut, beta=beta) for cut in np.arange(1, 30) / 50)
    assert fbeta_score(IS_RELEVANT, screener.predict(X_NEW), beta=beta) > best - 0.05


def test_new_items_are_cut_for_a_recall_target():
    model = ActiveHybridClassifier(target_recall=0.9, **SETTINGS).fit(X, KEY)
    assert recall_score(IS_RELEVANT, model.predict(X_NEW)) == pytest.approx(0.9, abs=0.07)


def test_a_decision_does_not_depend_on_the_other_new_items(screener):
    is_included = screener.predict(X_NEW) == 1
    assert screener.predict(X_NEW[is_included]).all()
    assert not screener.predict(X_NEW[~is_included]).any()


def test_a_labelling_predicts_the_class_of_least_cost():
    model = ActiveCrowdClassifier(costs=[[0, 1], [4, 0]], **SETTINGS).fit(X, KEY[:, 0])
    assert_array_equal(model.predict(X_NEW), model.predict_proba(X_NEW)[:, 1] > 0.2)


@pytest.mark.parametrize("kind", [ActiveHybridClassifier, ActiveCrowdClassifier])
def test_fit_predict_gives_the_pools_decisions_through_a_pipeline(kind):
    pipeline = make_pipeline(StandardScaler(), kind(**SETTINGS))
    decided = pipeline.fit_predict(X, KEY[:, 0])
    assert_array_equal(decided, pipeline[-1].transduction_)
    assert np.mean(decided == KEY[:, 0]) > np.mean(pipeline.predict(X) == KEY[:, 0]) + 0.1


@pytest.mark.parametrize("rule", [None, "0 or not 1"])
def test_one_column_says_whether_each_item_is_in(rule):
    hybrid = HybridValueOfInformation(rule=rule).fit(X, KEY)
    is_in = KEY.all(axis=1) if rule is None else (KEY[:, 0] == 1) | (KEY[:, 1] == 0)
    assert hybrid.score(X, hybrid.predict(X)) == 1
    assert hybrid.score(X, is_in) == hybrid.score(X, KEY)


def test_a_pool_is_scored_against_one_column_too(screener):
    assert pool_fbeta(screener, X, KEY.all(axis=1)) == pool_fbeta(screener, X, KEY)


def test_a_switch_point_of_zero_is_no_reason_to_warn():
    model = ActiveHybridClassifier(policy=FixedSwitch(0), query_strategy="uncertainty", **SETTINGS)
    with warnings.catch_warnings(action="error"):
        assert "learn" not in set(model.fit(X, KEY).history_["arm"])
