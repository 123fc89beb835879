"""Search over rehearsals: repeat the whole pool, and choose by both quality and cost."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state, check_scalar

from skcrowd._utils import Array, Seed, preview


class PoolRepeats(BaseCrossValidator):
    """Repeat the whole pool, in a new order each time, as both training and test set.

    The best way to spend a budget depends on the size of the pool, which folds would shrink.
    Nothing leaks, since a screening shows its answer key to the crowd alone. For any other
    estimator this would score the training set.

    Parameters
    ----------
    n_repeats : int, default=5
    random_state : int, RandomState or None, default=None
        Even without a seed, one splitter always yields the same orders, so that all candidates
        are compared on equal terms.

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
