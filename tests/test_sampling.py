"""imbalanced-learn: samplers that keep votes with their rows, and resampling machines."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from imblearn import FunctionSampler, combine, over_sampling, under_sampling
from imblearn.combine import SMOTETomek
from imblearn.ensemble import BalancedBaggingClassifier, BalancedRandomForestClassifier
from imblearn.over_sampling import ADASYN, SMOTE, SMOTENC, KMeansSMOTE, RandomOverSampler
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
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcrowd import (
    ActiveHybridClassifier,
    CrowdClassifier,
    CrowdLogisticRegression,
    HybridValueOfInformation,
    Votes,
)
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


def test_the_mean_of_unstable_machines_is_not_too_unsure_of_new_items():
    forest = RandomForestClassifier(10, random_state=0)
    gaps = []
    for seed in range(3):
        votes = SimulatedCrowd(0.9, n_workers=8).sample(Y, n_votes=3, random_state=seed)
        prior = HybridValueOfInformation(forest).fit(X, votes).predict_proba(X_TEST)[:, 1]
        likeliest = prior > np.quantile(prior, 0.8)
        gaps.append(np.mean(Y_TEST[likeliest] - prior[likeliest]))
    assert np.mean(gaps) == pytest.approx(0, abs=0.045)


def test_screening_with_a_resampling_machine():
    hybrid = HybridValueOfInformation(MACHINES["under"])
    model = ActiveHybridClassifier(hybrid, crowd=SimulatedCrowd(0.9), max_rounds=8, random_state=0)
    model.fit(X, Y)
    assert model.transduction_[Y == 1].mean() > 0.85
    assert roc_auc_score(Y_TEST, model.predict_proba(X_TEST)[:, 1]) > 0.85
    assert model.predict_proba(X_TEST)[:, 1].mean() == pytest.approx(Y_TEST.mean(), abs=0.04)


def every_sampler():
    options = {
        "SMOTENC": {"categorical_features": [1]},
        "InstanceHardnessThreshold": {"estimator": LogisticRegression()},
    }
    for module in (over_sampling, under_sampling, combine):
        for name in module.__all__:
            yield getattr(module, name)(**options.get(name, {}))


def two_groups(n_no, n_yes, gap):
    y = np.repeat([0, 1], [n_no, n_yes])
    noise = np.random.RandomState(0).normal(size=(len(y), 2))
    return np.c_[noise[:, 0] + gap * y, noise[:, 1] > 0], y


# Rows of no and of yes, and the gap between them.
FEW, BALANCED, FAR_APART, RARE_AND_LOST = (12, 5, 3), (51, 50, 3), (80, 45, 30), (200, 45, 0)
# Most samplers cope with ample labels. These may not.
FUSSY = [
    ADASYN(),
    KMeansSMOTE(),
    RandomUnderSampler(sampling_strategy=0.5),
    RandomOverSampler(sampling_strategy=0.5),
    RandomUnderSampler(sampling_strategy={0: 50, 1: 50}),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("sampler", "groups"),
    [
        *product(every_sampler(), [FEW]),
        *product(FUSSY, [FEW, BALANCED, FAR_APART, RARE_AND_LOST]),
        (EditedNearestNeighbours(), RARE_AND_LOST),
    ],
    ids=repr,
)
def test_no_labels_are_beyond_a_machine_that_resamples(sampler, groups):
    machine = CrowdClassifier(make_pipeline(sampler, LogisticRegression()), random_state=0)
    X, y = two_groups(*groups)
    if type(sampler).__name__ == "SMOTEN":
        X = X.round()
    assert len(machine.fit(X, y).estimators_) == 5
    assert groups == RARE_AND_LOST or roc_auc_score(y, machine.predict_proba(X)[:, 1]) > 0.8


ADAPTIVE = make_pipeline(ADASYN(), LogisticRegression())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "machine",
    [
        ADAPTIVE,
        GridSearchCV(ADAPTIVE, {"adasyn__n_neighbors": [3, 4], "logisticregression__C": [1]}, cv=2),
        BalancedBaggingClassifier(LogisticRegression(), n_estimators=2, sampler=ADASYN()),
        BalancedRandomForestClassifier(5, sampling_strategy=0.2),
    ],
    ids=["pipeline", "search", "bagging", "forest"],
)
def test_a_sampler_is_done_without_at_any_depth(machine):
    X, y = two_groups(80, 45, gap=30)
    assert_array_equal(CrowdClassifier(machine, random_state=0).fit(X, y).predict(X), y)


@pytest.mark.filterwarnings("ignore:The classifier is trained without resampling")
def test_adasyn_screens_a_pool_of_balanced_classes():
    X, y = two_groups(150, 150, gap=3)
    model = ActiveHybridClassifier(HybridValueOfInformation(ADAPTIVE), max_rounds=8, random_state=0)
    assert (model.fit(X, y).transduction_ == y).mean() > 0.95


def broken(X, y):
    raise RuntimeError("a bug")


@pytest.mark.parametrize(
    ("sampler", "n_no", "reason"),
    [
        (KMeansSMOTE(cluster_balance_threshold=2), 200, "No clusters found"),
        (ADASYN(), 46, "No samples will be generated"),
        (SMOTENC([0, 1]), 80, "only with categorical"),
        (FunctionSampler(func=broken), 80, "a bug"),
    ],
)
def test_a_sampler_that_fails_on_ample_labels_is_quoted_once(sampler, n_no, reason):
    model = CrowdClassifier(make_pipeline(sampler, LogisticRegression()), random_state=0)
    with pytest.warns(UserWarning, match=f"without resampling.*{reason}") as caught:
        model.fit(*two_groups(n_no, 45, gap=1))
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_a_sampler_that_lacks_labels_is_done_without_in_silence():
    X, y = two_groups(80, 5, gap=30)
    assert_array_equal(CrowdClassifier(MACHINES["smote"], random_state=0).fit(X, y).predict(X), y)


def test_a_tree_is_not_left_with_one_class():
    only_no = FunctionSampler(func=lambda X, y: (X[y == 0], y[y == 0]))
    X, y = two_groups(20, 10, gap=30)
    model = CrowdClassifier(make_pipeline(only_no, DecisionTreeClassifier())).fit(X, y)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize(
    ("steps", "n_yes", "message"),
    [
        ([SMOTE(k_neighbors=-1), LogisticRegression()], 5, "k_neighbors"),
        ([ADASYN(), LogisticRegression(C=-1)], 45, "'C' parameter"),
        ([UNDER, MultinomialNB()], 45, "Negative values"),
    ],
)
def test_an_invalid_parameter_or_a_fault_of_the_classifier_is_raised(steps, n_yes, message):
    with pytest.raises(ValueError, match=message):
        CrowdClassifier(make_pipeline(*steps)).fit(*two_groups(80, n_yes, gap=30))
