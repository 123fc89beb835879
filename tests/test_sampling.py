"""imbalanced-learn: samplers that keep votes with their rows, and resampling machines."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from imblearn.combine import SMOTETomek
from imblearn.ensemble import BalancedBaggingClassifier, BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import (
    ClusterCentroids,
    EditedNearestNeighbours,
    NearMiss,
    RandomUnderSampler,
    TomekLinks,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from skcrowd import ActiveHybridClassifier, CrowdLogisticRegression, HybridValueOfInformation, Votes
from skcrowd.crowds import SimulatedCrowd
from skcrowd.datasets import make_screening
from skcrowd.sampling import VotesSampler

FEATURES, TRUTH = make_screening(
    6000, n_predicates=1, selectivity=0.1, n_features=5, random_state=0
)
X, X_TEST, Y, Y_TEST = FEATURES[:1000], FEATURES[1000:], TRUTH[:1000, 0], TRUTH[1000:, 0]
VOTES = SimulatedCrowd(0.9, n_workers=8).sample(Y, n_votes=3, random_state=0)
UNDER, OVER = RandomUnderSampler(random_state=0), RandomOverSampler(random_state=0)

MACHINES = {
    "under": make_pipeline(UNDER, LogisticRegression()),
    "over": make_pipeline(OVER, LogisticRegression()),
    "smote": make_pipeline(SMOTE(random_state=0), LogisticRegression()),
    "bagging": BalancedBaggingClassifier(LogisticRegression(), n_estimators=3, random_state=0),
    "forest": BalancedRandomForestClassifier(30, min_samples_leaf=10, random_state=0),
}


@pytest.mark.parametrize(
    "sampler", [UNDER, OVER, TomekLinks(), NearMiss(), EditedNearestNeighbours()], ids=repr
)
def test_rows_are_those_the_sampler_picks_by_majority(sampler):
    wrapper = VotesSampler(sampler)
    X_new, votes = wrapper.fit_resample(X, VOTES)
    direct = clone(sampler)
    direct.fit_resample(X, VOTES.counts()[:, 0].argmax(axis=1))
    rows = np.sort(direct.sample_indices_)
    assert len(rows) != len(X)
    assert_array_equal(wrapper.sample_indices_, rows)
    assert_array_equal(X_new, X[rows])
    pd.testing.assert_frame_equal(votes.to_long(), VOTES[rows].to_long())
    assert not hasattr(sampler, "sample_indices_")


@pytest.mark.parametrize(
    "container", [sp.csr_array, sp.coo_matrix, pd.DataFrame, np.float32, np.ndarray.tolist]
)
def test_containers(container):
    X_new, votes = VotesSampler(UNDER).fit_resample(container(X), VOTES)
    if sp.issparse(container(X)):
        X_new = X_new.toarray()
    else:
        assert type(X_new) is type(container(X))
    assert_array_equal(X_new, X[votes.items].astype(np.asarray(X_new).dtype))


def test_gold_outranks_votes_ties_are_rare_and_unvoted_rows_stay():
    said = ["oo", "oo", "oo", "oo", "ox", "xx", "  "]
    votes = Votes.from_wide([list(row) for row in said], gold={3: "x"})
    sampler = VotesSampler(RandomUnderSampler(sampling_strategy={"o": 0, "x": 3}))
    assert sampler.fit(np.zeros((7, 1)), votes).sample_indices_.tolist() == [3, 4, 5, 6]


@pytest.mark.parametrize("routing", [False, True])
def test_pipeline_and_search(routing):
    pipe = make_pipeline(StandardScaler(), VotesSampler(UNDER), CrowdLogisticRegression())
    with config_context(enable_metadata_routing=routing):
        grid = {"votessampler__sampler__sampling_strategy": [0.5, 1.0]}
        search = GridSearchCV(pipe, grid, cv=2, error_score="raise").fit(X, VOTES)
    scale, sampler, model = (step for _, step in search.best_estimator_.steps)
    rows = sampler.sample_indices_
    assert len(rows) < len(X) / 2
    assert_allclose(model.coef_, clone(model).fit(scale.transform(X)[rows], VOTES[rows]).coef_)
    restored = pickle.loads(pickle.dumps(search))
    assert roc_auc_score(Y_TEST, restored.predict_proba(X_TEST)[:, 1]) > 0.9


def test_repeated_items_do_not_vouch_for_useless_features():
    noise, unseen = np.random.RandomState(0).normal(size=(2, 400, 150))
    pipe = make_pipeline(VotesSampler(OVER), CrowdLogisticRegression()).fit(noise, VOTES[:400])
    assert pipe.predict_proba(unseen)[:, 1].std() < 0.15


@pytest.mark.parametrize(
    "sampler",
    [SMOTE(), SMOTETomek(), ClusterCentroids(), RandomOverSampler(shrinkage=0.5)],
    ids=repr,
)
def test_samplers_that_invent_rows_are_refused(sampler):
    wrapper = VotesSampler(sampler)
    with pytest.raises(ValueError, match="new rows, on which nobody has voted"):
        wrapper.fit_resample(X[:200], VOTES[:200])
    assert not hasattr(wrapper, "sample_indices_")


@pytest.mark.parametrize(
    ("sampler", "y", "error", "message"),
    [
        (StandardScaler(), VOTES, TypeError, "must be an imbalanced-learn sampler"),
        (UNDER, Y, TypeError, "cannot resample votes="),
        (UNDER, VOTES[:10], ValueError, "X has 1000 rows, the votes 10"),
        (UNDER, Votes.from_wide([[]] * 1000), ValueError, "no votes"),
        (UNDER, SimulatedCrowd().sample(np.c_[Y, Y]), ValueError, "Cannot balance 0, 1 at once"),
    ],
)
def test_bad_input(sampler, y, error, message):
    with pytest.raises(error, match=message):
        VotesSampler(sampler).fit_resample(X, y)


@pytest.mark.parametrize("machine", MACHINES.values(), ids=MACHINES)
def test_a_resampling_machine_gives_calibrated_priors(machine):
    alone = clone(machine).fit(X, Y).predict_proba(X_TEST)[:, 1]
    hybrid = HybridValueOfInformation(machine, random_state=0).fit(X, VOTES)
    prior = hybrid.predict_proba(X_TEST)[:, 1]
    assert alone.mean() > 2 * Y_TEST.mean()  # the bias that must not get through
    assert prior.mean() == pytest.approx(Y_TEST.mean(), abs=0.025)
    assert brier_score_loss(Y_TEST, prior) < 0.7 * brier_score_loss(Y_TEST, alone)
    for fifth in np.array_split(np.argsort(prior), 5):
        assert prior[fifth].mean() == pytest.approx(Y_TEST[fifth].mean(), abs=0.06)


def test_screening_with_a_resampling_machine():
    hybrid = HybridValueOfInformation(MACHINES["under"])
    model = ActiveHybridClassifier(hybrid, crowd=SimulatedCrowd(0.9), max_rounds=8, random_state=0)
    model.fit(X, Y)
    assert model.transduction_[Y == 1].mean() > 0.85
    assert roc_auc_score(Y_TEST, model.predict_proba(X_TEST)[:, 1]) > 0.85
    assert model.predict_proba(X_TEST)[:, 1].mean() == pytest.approx(Y_TEST.mean(), abs=0.04)
