"""scikit-learn's common checks, on every estimator."""

import numpy as np
import pytest
from imblearn.under_sampling import RandomUnderSampler
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_array, estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from skcrowd import (
    ActiveCrowdClassifier,
    ActiveHybridClassifier,
    CrowdClassifier,
    CrowdLogisticRegression,
    HybridShortestRun,
    HybridValueOfInformation,
    VoteAggregator,
    Votes,
    policies,
)
from skcrowd.crowds import SimulatedCrowd
from skcrowd.sampling import VotesSampler
from skcrowd.workers import WorkerModel


def as_votes(X):
    """Read each column as a worker, who says yes where the value's integer part is odd."""
    if isinstance(X, Votes):  # from partial_fit, which starts with fit
        return X
    return Votes.from_wide(check_array(X).astype(int) % 2, classes=[0, 1])


class AggregatorOfColumns(VoteAggregator):
    """The checks can only make matrices, so this turns each into the votes that it would need."""

    def fit(self, X, y=None, prior=None):
        return super().fit(as_votes(X))

    def partial_fit(self, X, y=None):
        return super().partial_fit(as_votes(X))

    def predict_proba(self, X, prior=None):
        return super().predict_proba(as_votes(X))

    def score(self, X, y=None):
        return super().score(as_votes(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags


class SamplerOfLabels(VotesSampler):
    """Likewise, this turns each label into one vote."""

    def fit(self, X, y):
        return super().fit(X, y if y is None else Votes.from_wide(np.asarray(y)))


NO_FEATURES = "Votes have no features to count: any workers may appear after fit."
EXPECTED_FAILURES = {
    ActiveHybridClassifier: {
        "check_classifiers_train": "Like FixedThresholdClassifier, it does not cut at one half.",
    },
    AggregatorOfColumns: {
        "check_n_features_in": NO_FEATURES,
        "check_n_features_in_after_fitting": NO_FEATURES,
    },
}


@parametrize_with_checks(
    [
        # One round goes through ask and tell. Longer runs are tested in active/.
        ActiveHybridClassifier(max_rounds=1),
        ActiveCrowdClassifier(max_rounds=1),
        AggregatorOfColumns(),
        CrowdClassifier(LogisticRegression()),
        CrowdLogisticRegression(),
        HybridShortestRun(),
        HybridShortestRun(LogisticRegression()),
        HybridValueOfInformation(),
        SamplerOfLabels(RandomUnderSampler(random_state=0)),
    ],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES.get(type(estimator), {}),
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
    ],
)
@pytest.mark.parametrize(
    "part",
    [
        SimulatedCrowd(),
        VoteAggregator(),
        WorkerModel(),
        policies.Adaptive(),
        policies.AlwaysExploit(),
        policies.AlwaysLearn(),
        policies.Exp3(),
        policies.FixedSwitch(),
        policies.Stochastic(),
    ],
    ids=repr,
)
def test_conventions_that_need_no_data(part, check):
    """These take no matrix, but a search clones them and sets their parameters."""
    check(type(part).__name__, part)
