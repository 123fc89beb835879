"""Cross-validation for estimators that are judged on the pool they were fitted to."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state, check_scalar

from skcrowd._utils import Array, Seed

__all__ = ["PoolRepeats"]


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
