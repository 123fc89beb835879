"""Intervals by bands: how many items have some property, if their probabilities may be off.

The items are cut into bands of probability. Each band's log-odds are off by an unknown amount,
which only the trusted labels *in that band* narrow. Nothing here knows where the probabilities
came from, and no model is fitted again.
"""

import numpy as np
from scipy.special import expit, log_expit, logit, logsumexp

from skcrowd._utils import Array

EDGES = (0.003, 0.02, 0.3, 0.7, 0.95)
# The standard deviation of a band's error, in log-odds. The checked items are no random sample of
# their band, so however many they are, this much of it is left.
BAND_STD, LASTING_STD = 1.2, 0.4
# Below this probability there may also be items that look like no other, about this share of all
# that have the property. The error of such a band has this mean and this standard deviation.
LOW, HIDDEN, LOW_MEAN, LOW_STD = 0.02, 0.07, -1.0, 1.6
# No fallible evidence is believed beyond these log-odds. A trusted label gives more than `KNOWN`.
LEAST, MOST, KNOWN = -16.0, 4.6, 100.0
# For an unopposed voter, `BAND_STD` is multiplied and `MOST` is divided by
# caution = 1 + HALVING_CHECKS / (HALVING_CHECKS + n_checks).
HALVING_CHECKS = 10
# Log-odds are rounded to this step, and errors are integrated on this grid of standard deviations.
STEP, GRID = 0.05, np.linspace(-4, 4, 161)
N_DRAWS = 2000


def count_draws(
    before: Array,
    after: Array,
    is_checked: Array,
    is_inside: Array,
    cohort: Array,
    is_unopposed: bool,
    edges: tuple[float, ...] = (),
) -> Array:
    """Draw the number of items with the property: outside a subset (first row), and inside it.

    Parameters
    ----------
    before, after : ndarray of shape (n_items,)
        The log-odds of the property without the trusted labels, and with them.
    is_checked : ndarray of shape (n_items,)
        Whether an item has trusted labels that were not chosen for what they say.
    is_inside : ndarray of shape (n_items,)
    cohort : ndarray of shape (n_items,)
        Items of different cohorts have bands of their own.
    is_unopposed : bool
        Whether one voter or group gave all the votes, so that nobody could contradict it.
    edges : tuple of float
        Further probabilities at which to cut.

    Returns
    -------
    ndarray of shape (2, N_DRAWS)
    """
    rng = np.random.default_rng(0)  # the draws are a rule of integration, so they are fixed
    is_open = np.abs(after) < KNOWN
    draws = np.bincount(is_inside[after >= KNOWN], minlength=2)[:, None] + np.zeros(N_DRAWS)
    hidden = HIDDEN * expit(after[after > logit(LOW)]).sum() / max(np.sum(after < 0), 1)
    checks = np.where(is_checked, after - before, 0)  # their log-likelihood ratio
    caution = 1 + is_unopposed / (1 + np.bincount(cohort, is_checked) / HALVING_CHECKS)[cohort]
    before = np.where(is_checked, before, after).clip(LEAST, MOST / caution)
    cuts = logit(np.sort([*EDGES, *edges]))
    cell = np.searchsorted(cuts, before) + (len(cuts) + 1) * cohort

    for each in np.flatnonzero(np.bincount(cell[is_open])):
        rows = np.flatnonzero((cell == each) & (is_open | is_checked))
        log_odds, mean, std = before[rows], 0.0, BAND_STD * caution[rows[0]]
        if log_odds.max() <= logit(LOW):
            log_odds = logit((expit(log_odds) + hidden).clip(max=expit(MOST)))
            mean, std = LOW_MEAN, LOW_STD
        errors = mean + std * GRID
        seen = log_odds[is_checked[rows], None] + errors
        ratio = checks[rows][is_checked[rows], None].clip(-KNOWN, KNOWN)
        log_weight = np.sum(log_expit(-seen) - log_expit(-seen - ratio), axis=0)
        log_weight -= (errors - mean) ** 2 / (2 * (std**2 - LASTING_STD**2))
        error = rng.choice(errors, N_DRAWS, p=np.exp(log_weight - logsumexp(log_weight)))
        error += rng.normal(0, LASTING_STD, N_DRAWS)
        for side in (0, 1):
            among = (log_odds + checks[rows])[is_open[rows] & (is_inside[rows] == side)]
            if len(among):
                steps, counts = np.unique(np.round(among / STEP), return_counts=True)
                rate = counts @ expit(STEP * steps[:, None] + errors) / len(among)
                draws[side] += rng.binomial(len(among), np.interp(error, errors, rate).clip(0, 1))
    return draws
