from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from skcrowd import (
    ActiveHybridClassifier,
    CrowdLogisticRegression,
    HybridShortestRun,
    HybridValueOfInformation,
)


@parametrize_with_checks(
    [
        ActiveHybridClassifier(max_rounds=4),
        CrowdLogisticRegression(),
        HybridShortestRun(),
        HybridShortestRun(LogisticRegression()),
        HybridValueOfInformation(),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
