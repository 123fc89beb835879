"""Parts for scikit-learn's searches, and for its other tools that split rows and refit."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from skcrowd._utils import LOG_FLOOR, Array, Seed, as_pandas, preview, take_rows
from skcrowd._utils.estimators import steps_of
from skcrowd.sampling import VotesSampler
from skcrowd.votes import MISSING, Votes, answer_codes, distinct, encode, lookup
from skcrowd.votes.targets import check_votes, find_votes

__all__ = ["PoolRepeats", "WithVotes", "cheapest_within"]


class PoolRepeats(BaseCrossValidator):
    """Repeat the whole pool, in a new order each time, as both training and test set.

    The best way to spend a budget depends on the size of the pool, which folds would shrink.
    Nothing leaks, since a screening shows its answer key to the crowd alone. For any other
    estimator this would score the training set.

    Parameters
    ----------
    n_repeats : int, default=5
        How many orders, and so rehearsals, each candidate gets.
    random_state : int, RandomState or None, default=None
        Even without a seed, one splitter always yields the same orders, so that all candidates
        are compared on equal terms.

    See Also
    --------
    skcrowd.metrics.pool_fbeta : Scores each of these rehearsals.

    Examples
    --------
    >>> from skcrowd.model_selection import PoolRepeats
    >>> for train, test in PoolRepeats(2, random_state=0).split(["a", "b", "c"]):
    ...     print(sorted(train.tolist()), bool((train == test).all()))
    [0, 1, 2] True
    [0, 1, 2] True
    """

    def __init__(self, n_repeats: int = 5, *, random_state: Seed = None) -> None:
        self.n_repeats = check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
        self.random_state = random_state
        self._seed = check_random_state(random_state).randint(2**31 - 1)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield a permutation of the rows, twice, for each repeat.

        Parameters
        ----------
        X : {array-like, sparse matrix} of length n_items
        y, groups : ignored

        Yields
        ------
        train, test : ndarray of shape (n_items,)
        """
        n_items = X.shape[0] if hasattr(X, "shape") else len(X)
        rng = np.random.RandomState(self._seed)
        for _ in range(self.n_repeats):
            order = rng.permutation(n_items)
            yield order, order.copy()

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return `n_repeats`; the arguments are ignored."""
        return self.n_repeats


def cheapest_within(
    tolerance: float, *, quality: str, cost: str
) -> Callable[[Mapping[str, Any]], int]:
    """Make a search's `refit` rule that picks the cheapest candidate near the best.

    Parameters
    ----------
    tolerance : float
        How far below the best mean quality a candidate may be, in the unit of that score.
    quality, cost : str
        Two keys of the search's `scoring`. The cost may be negated, as scikit-learn's losses are.

    Returns
    -------
    callable
        It takes ``cv_results_``, and returns the ``best_index_``. Of equally cheap candidates it
        picks the best, and it passes over those whose scores are NaN.

    See Also
    --------
    skcrowd.metrics.pool_fbeta : The quality of a rehearsal.
    skcrowd.metrics.pool_votes_per_item : Its cost.

    Examples
    --------
    >>> from skcrowd.model_selection import cheapest_within
    >>> results = {"mean_test_f3": [0.95, 0.985, 0.99], "mean_test_votes": [1.7, 1.9, 3.4]}
    >>> cheapest_within(0.01, quality="f3", cost="votes")(results)
    1
    """
    check_scalar(tolerance, "tolerance", Real, min_val=0)
    return partial(_cheapest, tolerance=tolerance, quality=quality, cost=cost)


def _cheapest(results: Mapping[str, Any], tolerance: float, quality: str, cost: str) -> int:
    scores, costs = _mean_scores(results, quality), np.abs(_mean_scores(results, cost))
    is_scored = ~np.isnan(scores + costs)
    if not is_scored.any():
        raise ValueError(
            f"No candidate has both a {quality!r} and a {cost!r} score, since fitting or scoring "
            "failed. Search with error_score='raise' to see why. The pool_* scorers need "
            "cv=PoolRepeats(), and scikit-learn's own need one plain label per item."
        )
    near_best = np.flatnonzero(is_scored & (scores[is_scored].max() - tolerance <= scores))
    return int(near_best[np.lexsort((-scores[near_best], costs[near_best]))[0]])


def _mean_scores(results: Mapping[str, Any], name: str) -> Array:
    if f"mean_test_{name}" not in results:
        known = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
        raise ValueError(
            f"The search has no score {name!r}, only {preview(known)}. Give it scoring= as a dict "
            "that names both the quality and the cost."
        )
    return np.asarray(results[f"mean_test_{name}"], dtype=float)


class WithVotes(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Train a pipeline on votes, inside any tool that needs one plain label per item.

    Calibration, threshold tuning, stratified folds, scorers such as ``"f1"`` and halving searches
    all see an ordinary classifier, ``fit(X, y)``. Whichever rows they hand it, it finds those rows'
    votes by their ids, so nothing has to be routed.

    Parameters
    ----------
    estimator : classifier, or a Pipeline of scikit-learn or imbalanced-learn
        Its last step learns from the votes, and earlier transformers get `y`. A sampler drops or
        repeats rows together with their votes, as in :class:`~skcrowd.sampling.VotesSampler`.
    votes : Votes
        A row for each item that `fit` may get, voted or not, in any order.
    item : str, optional
        The column of `X` that holds the item ids, which is then no feature. By default they are
        the index of a pandas frame or series, which needs a name if it holds numbers.

    Attributes
    ----------
    estimator_ : the fitted copy of `estimator`
    classes_ : ndarray of shape (n_classes,)
        Sorted, as scikit-learn expects, and spelled as in `y`.

    See Also
    --------
    skcrowd.CrowdClassifier : Lets any classifier be that last step.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.calibration import CalibratedClassifierCV
    >>> from sklearn.datasets import make_classification
    >>> from skcrowd import CrowdLogisticRegression, VoteAggregator
    >>> from skcrowd.crowds import SimulatedCrowd
    >>> from skcrowd.model_selection import WithVotes
    >>> X, y = make_classification(300, random_state=0)
    >>> votes = SimulatedCrowd(0.85, n_workers=10).sample(y, random_state=0)
    >>> X = pd.DataFrame(X, index=pd.Index(votes.items, name="item"))
    >>> labels = VoteAggregator().fit(votes).predict(votes)
    >>> model = CalibratedClassifierCV(WithVotes(CrowdLogisticRegression(), votes), cv=3)
    >>> bool(model.fit(X, labels).score(X, y) > 0.85)
    True
    """

    def __init__(self, estimator: Any, votes: Votes, *, item: str | None = None) -> None:
        self.estimator = estimator
        self.votes = votes
        self.item = item

    def fit(self, X: Any, y: Any) -> Self:
        """Fit each step, the last one to these rows' votes.

        Parameters
        ----------
        X : DataFrame or Series
            With the item ids, as its index or in the column `item`.
        y : array-like of shape (n_items,)
            Trusted or aggregated labels. The last step never sees them.

        Returns
        -------
        self
        """
        if find_votes(y) is not None:
            raise TypeError("WithVotes has the votes already, so y must be plain labels.")
        check_consistent_length(X, y)
        votes, X, estimator = self._votes_on(X), self._features(X), clone(self.estimator)
        *steps, last = steps_of(estimator)
        if not has_fit_parameter(last, "votes"):
            raise TypeError(
                f"The last step, {last!r}, cannot learn from votes. Wrap a plain classifier in "
                "CrowdClassifier, and put calibration and searches around WithVotes."
            )
        labels = as_pandas(y)
        for step in steps:
            if hasattr(step, "fit_resample"):
                sampler = step if isinstance(step, VotesSampler) else VotesSampler(step)
                X, votes = sampler.fit_resample(X, votes)
                labels = take_rows(labels, sampler.sample_indices_)
            elif step not in (None, "passthrough"):
                X = step.fit_transform(X, labels)
        last.fit(X, votes=votes)
        if np.ndim(last.predict(take_rows(X, np.arange(1)))) > 1:
            raise ValueError(
                f"{type(last).__name__} predicts each of {preview(votes.predicates)}, but y has "
                "one label per item. Give votes.select(predicate), or end with a hybrid classifier."
            )
        self.classes_ = _as_spelled(np.sort(last.classes_), np.unique(y))
        self.estimator_ = estimator
        return self

    def predict(self, X: Any) -> Array:
        """Return the class of each row, from its features alone.

        Parameters
        ----------
        X : DataFrame or Series
            It needs no ids, and no votes are looked up.

        Returns
        -------
        ndarray of shape (n_items,)
        """
        check_is_fitted(self)
        predicted = self.estimator_.predict(self._features(X))
        return self.classes_[np.searchsorted(np.sort(self.estimator_.classes_), predicted)]

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, from the features alone.

        Parameters
        ----------
        X : DataFrame or Series

        Returns
        -------
        ndarray of shape (n_items, n_classes)
        """
        check_is_fitted(self)
        columns = np.argsort(self.estimator_.classes_)
        return self.estimator_.predict_proba(self._features(X))[:, columns]

    def decision_function(self, X: Any) -> Array:
        """Return the log-probabilities or, for two classes, the log-odds. Calibration fits these.

        Parameters
        ----------
        X : DataFrame or Series

        Returns
        -------
        ndarray of shape (n_items,) or (n_items, n_classes)
        """
        logs = np.log(self.predict_proba(X).clip(np.exp(LOG_FLOOR)))
        return logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs

    def _features(self, X: Any) -> Any:
        if self.item is None:
            return X
        return nw.from_native(X, eager_only=True).drop(self.item, strict=False).to_native()

    def _votes_on(self, X: Any) -> Votes:
        votes, table = check_votes(self.votes), nw.from_native(X, pass_through=True)
        if self.item is not None and self.item in getattr(table, "columns", []):
            ids = as_pandas(X[self.item]).to_numpy()
        elif self.item is None and isinstance(X, pd.DataFrame | pd.Series):
            if X.index.name is None and X.index.dtype.kind in "iu":
                raise ValueError(
                    "The index of X is numbers without a name, which may be mere row numbers, as "
                    "after a sampler or reset_index. If they are the item ids, say so with "
                    "X.rename_axis('item'). A sampler goes inside WithVotes."
                )
            ids = X.index.to_flat_index().to_numpy()
        else:
            raise ValueError(
                "WithVotes needs the item ids of X: the index of a pandas frame, as in "
                f"pd.DataFrame(X, index=ids), or a column that item= names; got a "
                f"{type(X).__name__} and item={self.item!r}. A step that drops them goes inside."
            )
        rows = lookup(ids, distinct(votes.items, "item"))
        if (rows == MISSING).any():
            raise ValueError(
                f"X has the item {preview(ids[rows == MISSING])}, but those of the votes are like "
                f"{preview(votes.items, 3)}. Index X by item id, and build the votes with "
                "items=X.index."
            )
        return replace(votes[rows], items_given=np.True_)


def _as_spelled(classes: Array, labels: Array) -> Array:
    """Return the classes, or the labels of `y` if those are their positions or their yes and no."""
    are_codes = np.array_equal(labels, np.arange(len(classes)))  # an ensemble encodes its labels so
    if are_codes or (classes.tolist() == answer_codes(labels).tolist() == [0, 1]):
        return labels
    encode(labels, "label in y", classes)
    return classes
