"""Scorers, to be passed as ``scoring=``. Each is called as ``scorer(estimator, X, y)``.

The ``pool_*`` scorers read the screening that ``fit`` has already run, so they cost half as much
as ``ActiveHybridClassifier.score``. They need ``cv=PoolRepeats(...)``.
"""

from typing import Any

import scipy.sparse as sp
from sklearn.metrics import fbeta_score, precision_score, recall_score
from sklearn.utils import check_array

from skcrowd._crossfit import fingerprint
from skcrowd._utils import Array, Matrix, steps_of
from skcrowd.active import ActiveHybridClassifier
from skcrowd.active._rehearsal import relevant_items
from skcrowd.active._screening import Screening

__all__ = [
    "pool_fbeta",
    "pool_precision",
    "pool_recall",
    "pool_votes_per_item",
    "vote_log_likelihood",
]

# A transformer's fit_transform and transform may differ by this share of the largest value.
_ROUNDING = 1e-4


def pool_fbeta(estimator: Any, X: Any, y: Any) -> float:
    """Return the F-beta of the fitted pool's decisions, at the estimator's own `beta`.

    Parameters
    ----------
    estimator : ActiveHybridClassifier, or a Pipeline or fitted search that ends in one
    X : array-like of length n_items
        The pool that it was fitted to, in the same order.
    y : array-like or Votes
        The answer key. Recorded votes are scored by their gold labels, or else their consensus.

    Returns
    -------
    float

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from skcrowd import ActiveHybridClassifier
    >>> from skcrowd.datasets import make_screening
    >>> from skcrowd.metrics import pool_fbeta
    >>> from skcrowd.model_selection import PoolRepeats
    >>> X, truth = make_screening(200, random_state=0)
    >>> model = ActiveHybridClassifier(budget_per_item=3, max_rounds=10, random_state=0)
    >>> cv = PoolRepeats(2, random_state=0)
    >>> bool(cross_val_score(model, X, truth, scoring=pool_fbeta, cv=cv).mean() > 0.9)
    True
    """
    model = _screener_of(estimator, X)
    return float(fbeta_score(*_outcome(model, y), beta=model.beta, zero_division=1.0))


def pool_recall(estimator: Any, X: Any, y: Any) -> float:
    """Return the share of the fitted pool's relevant items that were included; 1 if it has none.

    Parameters
    ----------
    estimator, X, y
        As for :func:`pool_fbeta`.

    Returns
    -------
    float

    Examples
    --------
    >>> from skcrowd import ActiveHybridClassifier, Votes
    >>> from skcrowd.metrics import pool_recall
    >>> X, votes = [[0], [1], [2]], Votes.from_wide([[], [], []], gold=[0, 0, 1])
    >>> pool_recall(ActiveHybridClassifier().fit(X, votes=votes), X, [0, 1, 1])
    0.5
    """
    return float(recall_score(*_outcome(_screener_of(estimator, X), y), zero_division=1.0))


def pool_precision(estimator: Any, X: Any, y: Any) -> float:
    """Return the share of the fitted pool's included items that are relevant; 1 if it has none.

    Parameters
    ----------
    estimator, X, y
        As for :func:`pool_fbeta`.

    Returns
    -------
    float

    Examples
    --------
    >>> from skcrowd import ActiveHybridClassifier, Votes
    >>> from skcrowd.metrics import pool_precision
    >>> X, votes = [[0], [1], [2]], Votes.from_wide([[], [], []], gold=[0, 1, 1])
    >>> pool_precision(ActiveHybridClassifier().fit(X, votes=votes), X, [0, 0, 1])
    0.5
    """
    return float(precision_score(*_outcome(_screener_of(estimator, X), y), zero_division=1.0))


def pool_votes_per_item(estimator: Any, X: Any, y: Any = None) -> float:
    """Return the votes spent on the fitted pool, per item.

    This is a cost, to report beside other scores. A search that refits on it picks the dearest.

    Parameters
    ----------
    estimator, X
        As for :func:`pool_fbeta`.
    y : ignored

    Returns
    -------
    float

    Examples
    --------
    >>> from skcrowd import ActiveHybridClassifier
    >>> from skcrowd.metrics import pool_votes_per_item
    >>> X = [[0], [1], [2], [3]]
    >>> model = ActiveHybridClassifier().fit(X).tell({"item": [0, 3], "label": [0, 1]})
    >>> pool_votes_per_item(model, X)
    0.5
    """
    model = _screener_of(estimator, X)
    return model.n_votes_ / len(model.votes_)


def vote_log_likelihood(estimator: Any, X: Any, y: Any) -> float:
    """Return the log-likelihood per held-out vote, which compares models without true labels.

    Parameters
    ----------
    estimator : CrowdLogisticRegression, or a Pipeline or fitted search that ends in one
    X : array-like of length n_items
    y : Votes

    Returns
    -------
    float

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skcrowd import CrowdLogisticRegression
    >>> from skcrowd.crowds import SimulatedCrowd
    >>> from skcrowd.datasets import make_screening
    >>> from skcrowd.metrics import vote_log_likelihood
    >>> X, truth = make_screening(300, n_predicates=1, n_features=5, random_state=0)
    >>> votes = SimulatedCrowd(0.8).sample(truth[:, 0], random_state=0)
    >>> grid = {"C": [1e-6, 1.0]}
    >>> search = GridSearchCV(CrowdLogisticRegression(), grid, scoring=vote_log_likelihood, cv=2)
    >>> search.fit(X, votes).best_params_
    {'C': 1.0}
    """
    final, X = _final_step(estimator, X)
    if not hasattr(final, "vote_log_likelihood"):
        raise TypeError(
            f"{type(final).__name__} cannot score votes. Give plain labels as y and pass the "
            "votes as fit(X, y, votes=votes)."
        )
    return final.vote_log_likelihood(X, y)


def _final_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Return the estimator at the end of any pipelines and searches, and `X` as it gets there."""
    *steps, final = steps_of(estimator)
    for step in steps:
        if hasattr(step, "transform"):  # "passthrough" and resamplers have none
            X = step.transform(X)
    return final, X


def _screener_of(estimator: Any, X: Any) -> ActiveHybridClassifier:
    """Find the classifier, and insist that `X` is its pool."""
    model, X = _final_step(estimator, X)
    if not isinstance(model, ActiveHybridClassifier):
        raise TypeError(
            "Pool scorers need an ActiveHybridClassifier, or a Pipeline that ends in one; "
            f"got {type(model).__name__}."
        )
    if not _is_pool(check_array(X, accept_sparse="csr", dtype=float), model._screening):
        raise ValueError(
            f"X is not the pool of {len(model.votes_)} items that was fitted, row for row. Use "
            "cv=PoolRepeats(...), or leave scoring unset to screen each test set afresh."
        )
    return model


def _is_pool(X: Matrix, run: Screening) -> bool:
    if X.shape != run.X.shape:
        return False
    changed = fingerprint(X) != run.rows.fingerprints
    if not changed.any():
        return True
    given, fitted = sp.csr_array(X[changed]), sp.csr_array(run.X[changed])
    return abs(given - fitted).max() <= _ROUNDING * abs(fitted).max()


def _outcome(model: ActiveHybridClassifier, y: Any) -> tuple[Array, Array]:
    """Return which items are relevant, and which were included."""
    included = model.transduction_ == model.classes_[1]
    return relevant_items(y, len(included), model.classes_), included
