"""Screening under a rule, and by readers who answer all of it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import fbeta_score

from skcrowd import ActiveHybridClassifier, HybridShortestRun, HybridValueOfInformation
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.metrics import pool_fbeta
from skcrowd.workers import Worker

NAMES = ["a", "b", "c"]


@pytest.mark.parametrize("hybrid", [HybridValueOfInformation(), HybridShortestRun()], ids=str)
def test_both_hybrids_screen_under_a_rule(hybrid):
    X, truth = make_screening(600, n_predicates=3, signal=3, random_state=0)
    key, (a, b, c) = pd.DataFrame(truth, columns=NAMES), truth.T.astype(bool)
    settings = {"crowd": SimulatedCrowd(0.92), "budget_per_item": 5, "max_rounds": 8}
    model = ActiveHybridClassifier(hybrid, rule="not a and (b or c)", random_state=0, **settings)
    f3 = fbeta_score(~a & (b | c), model.fit(X, key).transduction_, beta=3)
    assert f3 > 0.93
    assert pool_fbeta(model, X, key) == f3
    assert np.mean(model.reasons_[a & (b | c) & (model.transduction_ == 0)] == "a") > 0.97
    # F3 keeps doubtful items in, and those have no reason. F1 excludes them.
    assert np.mean(model.set_params(beta=1).reasons_[a & (b | c)] == "a") > 0.9


def test_readers_and_their_reasons_teach_each_predicate():
    X, truth = make_screening(1000, signal=3, selectivity=0.5, random_state=0)
    workers = {name: Worker(reads=True) for name in ("ann", "bo")}
    settings = {"crowd": SimulatedCrowd(0.95), "budget_per_item": 0.5, "max_rounds": 6}
    model = ActiveHybridClassifier(workers=workers, random_state=0, **settings).fit(X, truth)
    assert set(model.votes_.to_long()["predicate"]) == {"*"}
    assert fbeta_score(truth.all(axis=1), model.transduction_, beta=3) > 0.9
    fails_one = truth.sum(axis=1) == 1
    assert np.mean(model.reasons_[fails_one] == truth[fails_one].argmin(axis=1)) > 0.75


def test_an_answer_without_a_predicate_is_a_reading():
    model = ActiveHybridClassifier(HybridValueOfInformation(None), predicates=["a", "b"])
    answers = pd.DataFrame({"item": [0, 1], "label": ["include", "exclude"], "reason": [None, "B"]})
    proba = model.fit(np.zeros((4, 1))).tell(answers, gold={2: 1}).predicate_proba_
    assert (proba[0] > proba[3]).all()
    assert proba[1, 1] < proba[3, 1] / 2 < proba[1, 0]
    assert_allclose(proba[2], 1)
    with pytest.raises(ValueError, match="A reason must name one of the predicates 'a', 'b'"):
        model.tell(answers.assign(reason="too old"))
    assert model.n_votes_ == 2
