"""Scores: a voter's own probability of yes, as evidence beyond the label that comes with it.

Scores are sorted into levels, so coarse ones work as well as fine ones. Each voter has habits, and
a slope that says how far a higher level points to yes:

``P(level | voter, label, class) = softmax(habit[voter, label] ± slope[voter] logit(level) / 2)``
"""

import numpy as np
import scipy.sparse as sp
from scipy.special import logit

from skcrowd._parameters import Normal, Parameters, Slope
from skcrowd._utils import Array, Matrix, last_sum, log_softmax
from skcrowd.votes import Votes

LEVELS = logit([0.005, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 0.98, 0.995])
# A slope of 1 takes scores at face value. Most voters are surer than they should be.
SLOPE, SLOPE_DEVIATION = 0.6, 0.3
HABIT_DEVIATION = 3.0
_TILT = np.outer([-0.5, 0.5], LEVELS)


def score_priors(n_voters: int) -> dict[str, Normal]:
    """Return the priors of the habits and the slopes."""
    return {
        "score_habit": Normal(np.zeros((n_voters, 2, len(LEVELS))), HABIT_DEVIATION),
        "score_slope": Normal(np.full(n_voters, SLOPE), SLOPE_DEVIATION),
    }


def score_matrix(votes: Votes, voter: Array, n_voters: int, weight: Array) -> Matrix:
    """Mark each score in its item's row, in the column of its voter, label and nearest level."""
    assert votes.scores is not None
    level = np.searchsorted((LEVELS[1:] + LEVELS[:-1]) / 2, logit(votes.scores))
    column = (voter * 2 + votes.label_codes) * len(LEVELS) + level
    given = ~np.isnan(votes.scores)
    entries = weight[given], (votes.rows[given], column[given])
    return sp.csr_array(entries, shape=(len(votes), n_voters * 2 * len(LEVELS)))


class ScoreLikelihood:
    """The distribution of levels, under fixed parameters."""

    def __init__(self, parameters: Parameters) -> None:
        tilt = np.multiply.outer(parameters["score_slope"], _TILT)[:, None]
        # By voter, label, class and level.
        self.log_proba = log_softmax(parameters["score_habit"][:, :, None] + tilt)

    def log_likelihood(self, matrix: Matrix) -> Array:
        """Return ``log P(scores | labels, class)`` for each item."""
        return matrix @ self.log_proba.swapaxes(2, 3).reshape(-1, 2)

    def slope(self, matrix: Matrix, proba: Array) -> Slope:
        """Differentiate the log-likelihood, given the posterior of each item's class."""
        counts = (matrix.T @ proba).reshape(-1, 2, len(LEVELS), 2).swapaxes(2, 3)
        levels = np.exp(self.log_proba)
        expected = last_sum(counts) * levels
        centred = _TILT - last_sum(levels * _TILT)
        gradient = {
            "score_habit": (counts - expected).sum(axis=2),
            "score_slope": (counts * centred).sum(axis=(1, 2, 3)),
        }
        information = {
            "score_habit": np.maximum(counts, expected).sum(axis=2),
            "score_slope": (expected * centred**2).sum(axis=(1, 2, 3)),
        }
        return Slope(0.0, gradient, information)
