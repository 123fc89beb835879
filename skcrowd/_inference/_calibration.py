"""Turn a machine's scores into the prior on each item's class.

``P(z | s) = (1 - sum(stray)) softmax(slope s + intercept)[z] + stray[z]``

A share `blind` of each class is invisible to the features and spread evenly over the pool, so
``stray = blind * base_rate``. Without it, a machine's surest mistakes would be blamed on the
voters, and nobody would look for what it cannot see.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from skcrowd._parameters import Normal, Parameters, Slope, contrasts
from skcrowd._utils import LOG_FLOOR, Array, last_sum, softmax

# Priors on the slope, for scores in standard deviations and for scores that are logits already.
# Both allow for a useless machine, or else the voters would take the blame for it.
SLOPE, SLOPE_OF_LOGITS = Normal(2.6, 1.1), Normal(0.7, 0.3)
# The slope is kept positive by a soft floor of this width.
FLOOR_WIDTH = 0.1
# The prior on the blind share: this times the root of the class's frequency, since a rare class
# tends to be a narrow one, with this deviation in log-odds.
BLIND, BLIND_DEVIATION = 0.04, 1.2
# How far each class's intercept may be from the guess.
INTERCEPT_DEVIATION = 1.7
# The user may have picked known items in any proportion, so their own intercept is all but free.
PICKED_DEVIATION = 7.0


def absent(n_classes: int) -> Normal:
    """Return the prior of a machine that is blind to nothing."""
    return Normal(np.full(n_classes, LOG_FLOOR / 4), 0)


@dataclass(frozen=True)
class Calibration:
    """The priors of the calibration's parameters."""

    slope: Normal
    intercept: Normal
    blind: Normal

    @classmethod
    def of_nothing(cls, base_rates: Array) -> Self:
        """Learn the frequencies of the classes alone."""
        return cls(
            Normal(0, 0),
            contrasts(np.log(base_rates), INTERCEPT_DEVIATION),
            absent(base_rates.size),
        )

    @classmethod
    def of_deviations(cls, base_rates: Array) -> Self:
        """Calibrate scores that have mean 0 and variance 1."""
        blind = Normal(logit(BLIND * np.sqrt(base_rates)), BLIND_DEVIATION)
        return replace(cls.of_nothing(base_rates), slope=SLOPE, blind=blind)

    @classmethod
    def of_logits(cls, n_classes: int) -> Self:
        """Adjust scores that are about right as they are."""
        return cls(
            SLOPE_OF_LOGITS, contrasts(np.zeros(n_classes), INTERCEPT_DEVIATION), absent(n_classes)
        )

    @classmethod
    def none(cls, n_classes: int) -> Self:
        """Take scores as the logits."""
        return cls(Normal(1, 0), Normal(np.zeros(n_classes), 0), absent(n_classes))

    def priors(self, any_picked: bool) -> dict[str, Normal]:
        """Return the prior of each parameter."""
        picked = contrasts(np.zeros(self.intercept.mean.shape), PICKED_DEVIATION * any_picked)
        return vars(self) | {"picked": picked}


def positive_slope(parameters: Parameters) -> Array:
    """Return the factor on the scores."""
    return FLOOR_WIDTH * np.logaddexp(0, parameters["slope"] / FLOOR_WIDTH)


class ClassPrior:
    """``P(class | score)`` for some items, under fixed parameters."""

    def __init__(
        self, parameters: Parameters, base_rates: Array, scores: Array, picked: Array | None = None
    ) -> None:
        self.picked = np.array([], dtype=int) if picked is None else np.flatnonzero(picked)
        self.by_slope = expit(parameters["slope"] / FLOOR_WIDTH) * scores
        logits = positive_slope(parameters) * scores + parameters["intercept"]
        if len(self.picked):
            logits[self.picked] += parameters["picked"]
        self.sighted = softmax(logits)[0]
        self.blind = expit(parameters["blind"])
        self.stray = self.blind * base_rates
        self.sighted_share = 1 - last_sum(self.stray)
        self.proba = self.sighted_share * self.sighted + self.stray

    def slope(self, proba: Array, weight: Array) -> Slope:
        """Differentiate the log-likelihood, given each item's posterior times its weight."""
        sighted = proba * (self.sighted_share * self.sighted / self.proba)
        surprise = sighted - (self.sighted.T * last_sum(sighted).T).T  # stored as `proba` is
        n_stray = np.einsum("nk->k", proba - sighted)
        gradient = {
            "slope": np.einsum("nk,nk->", surprise, self.by_slope),
            "intercept": np.einsum("nk->k", surprise),
            "picked": surprise[self.picked].sum(axis=0),
            "blind": (n_stray - self.stray * sighted.sum() / self.sighted_share) * (1 - self.blind),
        }
        squares = surprise**2 / weight[:, None].clip(1e-12)
        information = {
            "slope": 2 * np.einsum("nk,nk->", squares, self.by_slope**2),
            "intercept": 2 * np.einsum("nk->k", squares),
            "picked": 2 * squares[self.picked].sum(axis=0),
            "blind": n_stray / 4,
        }
        return Slope(0.0, gradient, information)
