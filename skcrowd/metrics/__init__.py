"""Figures with intervals, agreement between workers, and scorers.

A scorer is passed as ``scoring=``, and called as ``scorer(estimator, X, y)``.
The ``pool_*`` scorers read the rehearsal that ``fit`` has already run, so they cost half as much
as an active classifier's ``score``. They need ``cv=PoolRepeats(...)``. Use them in place of
scikit-learn's own, such as ``"f1"``, which judge the machine alone and cannot apply a rule.
"""

from skcrowd.metrics._agreement import cohen_kappa, fleiss_kappa, krippendorff_alpha
from skcrowd.metrics._figures import (
    class_shares,
    corrected_outcomes,
    evaluate,
    gold_size,
    mean_grade,
)
from skcrowd.metrics._inputs import grade_values
from skcrowd.metrics._scorers import (
    make_vote_scorer,
    pool_accuracy,
    pool_fbeta,
    pool_precision,
    pool_recall,
    pool_votes_per_item,
    vote_log_likelihood,
)

__all__ = [
    "class_shares",
    "cohen_kappa",
    "corrected_outcomes",
    "evaluate",
    "fleiss_kappa",
    "gold_size",
    "krippendorff_alpha",
    "make_vote_scorer",
    "mean_grade",
    "pool_accuracy",
    "pool_fbeta",
    "pool_precision",
    "pool_recall",
    "pool_votes_per_item",
    "vote_log_likelihood",
]
