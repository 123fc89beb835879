import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcrowd import ActiveCrowdClassifier, ActiveHybridClassifier, Votes
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.metrics import (
    pool_accuracy,
    pool_fbeta,
    pool_precision,
    pool_recall,
    pool_votes_per_item,
)
from skcrowd.model_selection import PoolRepeats

X = np.random.RandomState(0).normal(size=(8, 3))
DECIDED = [1, 1, 1, 0, 0, 0, 0, 0]
TRUTH = [1, 1, 0, 1, 1, 0, 0, 0]
SCORERS = [pool_precision, pool_recall, pool_fbeta, pool_votes_per_item, pool_accuracy]


@pytest.fixture(scope="module", params=["bare", "pipeline", "one step", "nested"])
def fitted(request):
    model = ActiveHybridClassifier(beta=2)
    estimator = {
        "bare": model,
        "pipeline": make_pipeline(StandardScaler(), "passthrough", model),
        "one step": make_pipeline(model),
        "nested": make_pipeline(StandardScaler(), make_pipeline(model)),
    }[request.param].fit(X)
    model.tell({"item": [0, 1], "label": 1}, gold=DECIDED)
    return estimator


@pytest.mark.parametrize(
    "key",
    [
        TRUTH,
        Votes.from_wide(np.column_stack([TRUTH] * 3)),
        Votes.from_wide(np.column_stack([DECIDED] * 3), gold=TRUTH),
    ],
    ids=["truth", "consensus", "gold"],
)
def test_scores_by_hand(fitted, key):
    scores = [scorer(fitted, X, key) for scorer in SCORERS]
    assert scores == pytest.approx([2 / 3, 2 / 4, 5 * 2 / (4 * 4 + 3), 2 / 8, 5 / 8])


@pytest.mark.parametrize("scorer", SCORERS)
@pytest.mark.parametrize("other", [X[:5], X + 1, X[::-1], X[[1, 0, 2, 3, 4, 5, 6, 7]]])
def test_another_pool_is_refused(fitted, scorer, other):
    with pytest.raises(ValueError, match=r"not the pool of 8 items.*PoolRepeats"):
        scorer(fitted, other, TRUTH[: len(other)])


def test_rounding_and_storage_do_not_make_another_pool():
    model = ActiveHybridClassifier().fit(X).tell({"item": [0, 1], "label": 1})
    rounded = X.copy()
    rounded[:2] *= 1 + 1e-6
    for same in (rounded, sp.csr_array(X), X.astype(np.float32), X.tolist()):
        assert pool_votes_per_item(model, same) == 0.25


def test_other_estimators_are_refused():
    with pytest.raises(TypeError, match="got DummyClassifier"):
        pool_recall(DummyClassifier().fit(X, TRUTH), X, TRUTH)
    with pytest.raises(NotFittedError):
        pool_recall(ActiveHybridClassifier(), X, TRUTH)


def test_pool_fbeta_agrees_with_score():
    X, truth = make_screening(150, random_state=0)
    model = ActiveHybridClassifier(crowd=SimulatedCrowd(0.8), max_rounds=2, random_state=0)
    scoring = {"pool": pool_fbeta, "afresh": lambda model, X, y: model.score(X, y)}
    cv = PoolRepeats(2, random_state=0)
    results = cross_validate(model, X, truth, scoring=scoring, cv=cv, error_score="raise")
    assert results["test_pool"].tolist() == results["test_afresh"].tolist()


@pytest.mark.parametrize("recorded", [False, True])
def test_a_labelling_is_scored_by_hand(recorded):
    pipeline = make_pipeline(StandardScaler(), ActiveCrowdClassifier(classes=list("cab"))).fit(X)
    pipeline[-1].tell({"item": [0, 1], "label": "a"}, gold=list("aabbccab"))
    truth = list("aabbcaba")
    key = Votes.from_wide(np.column_stack([truth] * 3)) if recorded else truth
    assert pool_accuracy(pipeline, X, key) == 5 / 8
    assert pool_votes_per_item(pipeline, X) == 2 / 8
    with pytest.raises(ValueError, match="not the pool"):
        pool_accuracy(pipeline, X[::-1], key)
    with pytest.raises(TypeError, match="Use pool_accuracy"):
        pool_fbeta(pipeline, X, key)


def test_scorers_apply_the_rule():
    gold = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 2)
    model = ActiveHybridClassifier(predicates=["a", "b"], rule="a or not b", beta=1).fit(X)
    model.tell(
        {"item": [0], "predicate": "a", "label": 0}, gold=pd.DataFrame(gold, columns=["a", "b"])
    )
    truth = gold.copy()
    truth[1] = [1, 1]  # a seventh relevant item, which was excluded
    assert pool_recall(model, X, truth) == pytest.approx(6 / 7)
    assert pool_fbeta(model, X, truth) == pytest.approx(12 / 13)
    assert pool_accuracy(model, X, truth) == 7 / 8
