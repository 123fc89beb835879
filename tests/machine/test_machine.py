"""The losses, folds and sketches of a machine, and the default one."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from skcrowd import HybridValueOfInformation, Votes
from skcrowd._machine import MarginalLoss, sketch
from skcrowd._machine._folds import deal_folds
from skcrowd.datasets import make_screening


@pytest.mark.parametrize("n_classes", [2, 4])
def test_gradients_match_finite_differences(n_classes):
    rng = np.random.default_rng(0)
    soft = rng.dirichlet(np.ones(n_classes), size=20)
    function = MarginalLoss(np.log(soft))
    logits, direction = rng.normal(size=(2, 20, 3, 1 if n_classes == 2 else n_classes))
    _, p, q = function(logits)
    rise = function(logits + 1e-6 * direction)[0] - function(logits - 1e-6 * direction)[0]
    assert_allclose(((p - q) * direction).sum(axis=2), rise / 2e-6, atol=1e-7)


def test_folds_follow_the_items_and_the_seed_and_keep_copies_together():
    ids = np.arange(5000)
    folds = deal_folds(ids, seed=0)
    assert np.bincount(folds) == pytest.approx([1000] * 5, rel=0.1)
    some = np.random.default_rng(0).integers(5000, size=300)
    assert (deal_folds(some, seed=0) == folds[some]).all()
    assert np.mean(deal_folds(ids, seed=1) == folds) == pytest.approx(0.2, abs=0.03)


def test_sketches_are_alike_for_every_container():
    X = np.random.default_rng(0).normal(size=(5, 4))
    for container in (sp.csr_array, pd.DataFrame):
        assert_allclose(sketch(container(X)), sketch(X))
    first, second, again = sketch(np.array(["a b", "a c", "a b"], dtype=object))
    assert (first == again).all()
    assert (first != second).all()


def test_the_default_machine_learns_from_one_relevant_item():
    X, truth = make_screening(
        2000, n_predicates=1, selectivity=0.02, n_features=500, signal=5, random_state=0
    )
    known = Votes.from_wide(np.empty((2000, 0)), gold={truth.argmax(): 1}, classes=[0, 1])
    proba = HybridValueOfInformation().fit(X, known).predict_proba(X)[:, 1]
    assert roc_auc_score(truth[:, 0], proba) > 0.7
