"""Counts that rest on a model's probabilities, widened by how wrong those are on real votes.

The posterior alone is too narrow: a small error in calibration moves every item the same way, so
it does not average out over a pool. That error is given a prior here, as a shift of the log-odds.
docs/estimates.md has the formula, and docs/benchmarks_learning.md how often the intervals held.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from skcrowd._utils import Array
from skcrowd.metrics._prediction_powered import Count

# The shift also reaches items that look certain, as if this share of them were like any other.
CONTAMINATION = 0.05
# The standard deviation of that shift.
SHIFT_STD = 1.05
# A class may also be off by about one item in this many.
UNSEEN_AMONG = 20


def count_variance(proba: Array, n_classes: int) -> float:
    """Return the variance of a count, around the sum of the items' probabilities."""
    share = proba.sum() / max(len(proba), 1)
    blurred = (1 - CONTAMINATION) * proba + CONTAMINATION * share
    slope = np.sum(blurred * (1 - blurred))  # of the count, by the shift
    unseen = len(proba) / UNSEEN_AMONG * 2 / n_classes
    return slope + (SHIFT_STD * slope) ** 2 + unseen**2


@dataclass(frozen=True)
class ModelCount(Count):
    """A count for which there is no sample."""

    model_variance: float

    def interval(self, confidence: float) -> Array:
        """Return the model's estimate, and the ends of a beta distribution around it.

        One whose mean is within a standard deviation of 0 or 1 would be a spike with hardly any
        tail, so it is moved that far in, and stretched back on that side.
        """
        n = self.n_items
        if not n:
            return np.zeros(3)
        rate, std = self.estimate / n, min(np.sqrt(self.model_variance) / n, 0.5)
        centre = np.clip(rate, std, 1 - std)
        size = max(centre * (1 - centre) / std**2 - 1, 1)
        tails = (1 - confidence) / 2, (1 + confidence) / 2
        lower, upper = betaincinv(size * centre, size * (1 - centre), tails)
        lower = min(lower, rate) - max(centre - rate, 0)
        upper = max(upper, rate) + max(rate - centre, 0)
        return np.clip([self.estimate, np.floor(n * lower), np.ceil(n * upper)], 0, n)
