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
# Its variance is 1 more than this at first, and that 1 is halved by so many trusted answers.
LASTING_VARIANCE, HALVING_ANSWERS = 0.33**2, 10
# A class may also be off by about one item in this many plus the trusted answers.
UNSEEN_AMONG = 20


def shift_variance(n_answers: Array | int) -> Array | float:
    """Return the variance of a model's error in log-odds, after so many trusted answers."""
    return LASTING_VARIANCE + HALVING_ANSWERS / (HALVING_ANSWERS + n_answers)


def count_variance(
    proba: Array, shares: Array, n_classes: int, n_answers: Array | int = 0
) -> Array:
    """Return the variance of each class's count, around the sum of the items' probabilities.

    `shares` are those of the whole pool, and `n_answers` is how many trusted answers the model has
    had since each item arrived.
    """
    n_answers = np.broadcast_to(n_answers, len(proba))
    blurred = (1 - CONTAMINATION) * proba + CONTAMINATION * shares
    slope = blurred * (1 - blurred)  # of a probability, by its log-odds
    shift = np.sqrt(shift_variance(n_answers))
    unseen = np.sum(1 / (UNSEEN_AMONG + n_answers)) * 2 / n_classes
    return slope.sum(axis=0) + (shift @ slope) ** 2 + unseen**2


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
