"""Cross-fitting: deal items into folds, and remember the scores that were blind to their votes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.utils import check_random_state

from skcrowd._machine._features import column_moments, sketch
from skcrowd._utils import Array, Seed

N_FOLDS = 5
# Rows are the same if their sketches differ by less than this share of a typical one.
ROUNDING = 1e-4


@dataclass(frozen=True)
class Pool:
    """Rows of features, with what cross-fitting needs to know of them."""

    X: Any
    folds: Array

    @classmethod
    def of(cls, X: Any, items: Array, seed: int) -> Self:
        """Deal the rows into folds."""
        return cls(X, deal_folds(items, seed))

    @cached_property
    def sketches(self) -> Array:
        """A few numbers for each row, by which it is recognised."""
        return sketch(self.X)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The mean and the mean square of each feature."""
        return column_moments(self.X, np.ones(self.X.shape[0]))


def fold_seed(random_state: Seed) -> int:
    """Return the seed of the folds. Without one they are still the same in every fit."""
    return 0 if random_state is None else check_random_state(random_state).randint(2**31 - 1)


def deal_folds(items: Array, seed: int) -> Array:
    """Deal items into folds by their ids, so that neither the features nor other items matter.

    The copies of an item that resampling makes stay together: one in another fold would show the
    classifier the very votes that it is tested on.
    """
    ids = pd.Series(items).infer_objects()
    ids = ids.astype(np.int64) if ids.dtype.kind in "iu" else ids.astype(str)
    hashes = pd.util.hash_pandas_object(ids, index=False).to_numpy()
    return (pd.util.hash_array(hashes + np.uint64(seed)) % np.uint64(N_FOLDS)).astype(np.intp)


def tolerance(sketches: Array) -> float:
    """Return the distance up to which two sketches are of the same row."""
    return ROUNDING * float(np.sqrt(np.mean(sketches**2))) + 1e-30


@dataclass(frozen=True)
class HeldOutScores:
    """The out-of-fold scores of training rows, to be recalled when those rows come back.

    A model's own score for a training row already reflects that row's votes, and combining the
    two would count them twice.
    """

    sketches: Array
    scores: Array

    def merged(self) -> Self:
        """Let identical rows share their mean score."""
        _, first, which = np.unique(self.sketches[:, 0], return_index=True, return_inverse=True)
        means = pd.DataFrame(self.scores).groupby(which).mean().to_numpy()
        return type(self)(self.sketches[first], means)

    def recall(self, sketches: Array, scores: Array) -> Array:
        """Return `scores`, with those of known rows replaced."""
        if not len(self.scores):
            return scores
        known = self.merged()
        limit = tolerance(known.sketches)
        distance, nearest = KDTree(known.sketches).query(sketches, distance_upper_bound=limit)
        scores = scores.copy()
        scores[distance < limit] = known.scores[nearest[distance < limit]]
        return scores
