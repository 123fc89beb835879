"""Counts that rest on a model's probabilities, widened by how wrong those are on real votes.

The posterior alone is too narrow: a small error in calibration moves every item the same way, so
it does not average out over a pool. That error is given a prior here, as a shift of the log-odds.
docs/estimates.md has the formula, and docs/benchmarks_learning.md how often the intervals held.
"""

import numpy as np
from scipy.stats import beta

from skcrowd._utils import Array

# The shift also reaches items that look certain, as if this share of them were like any other.
CONTAMINATION = 0.05
# The standard deviation of that shift.
SHIFT_STD = 1.05
# A class may also be off by about one item in this many.
UNSEEN_AMONG = 20


def count_variance(proba: Array, shares: Array, n_classes: int) -> Array:
    """Return the variance of each class's count, around the sum of the items' probabilities.

    `shares` are those of the whole pool.
    """
    blurred = (1 - CONTAMINATION) * proba + CONTAMINATION * shares
    slope = np.sum(blurred * (1 - blurred), axis=0)  # of the count, by the shift
    unseen = len(proba) / UNSEEN_AMONG * 2 / n_classes
    return slope + (SHIFT_STD * slope) ** 2 + unseen**2


def count_interval(mean: Array, variance: Array, n_items: int, confidence: float) -> Array:
    """Return the mean, the lower end and the upper end (rows) of counts among some items.

    They follow a beta distribution. One whose mean is within a standard deviation of 0 or 1 would
    be a spike with hardly any tail, so it is moved that far in, and stretched back on that side.
    """
    if not n_items:
        return np.zeros((3, len(mean)))
    rate, std = mean / n_items, np.minimum(np.sqrt(variance) / n_items, 0.5)
    centre = rate.clip(std, 1 - std)
    size = np.maximum(centre * (1 - centre) / std**2 - 1, 1)
    lower, upper = beta.interval(confidence, size * centre, size * (1 - centre))
    lower = np.minimum(lower, rate) - (centre - rate).clip(0)
    upper = np.maximum(upper, rate) + (rate - centre).clip(0)
    return np.clip([mean, np.floor(n_items * lower), np.ceil(n_items * upper)], 0, n_items)
