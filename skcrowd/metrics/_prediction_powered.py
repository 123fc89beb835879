"""Prediction-powered inference: add an outcome up over a pool, from guesses and a random sample.

`corrected` is the primitive: the outcome per item of design-based supervised learning (Egami,
Hinck, Stewart and Wei, 2023), on power-tuned guesses (Angelopoulos, Duchi and Zrnic, 2023).
The usual Wald interval for its mean fails when the sample has few errors, so that of a `Count`
inverts a score test. Without guesses it is close to Wilson's.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from skcrowd._utils import Array

# Power tuning is a ridge regression that is drawn, by this much, to taking guesses at face value.
PENALTY = 2.0
# A plan takes the guesses to be useless, as firmly as if this many gold labels had shown it.
PLANNING_PRIOR = 10


@dataclass(frozen=True)
class Count:
    """What a random sample shows about the total of an outcome that is from 0 to 1."""

    n_items: int
    n_sampled: float
    n_found: float  # in the sample
    estimate: float
    variance: float  # of the residuals
    third_moment: float
    extremes: Array  # the lowest and the highest residual that an item outside the sample can have

    @classmethod
    def of(cls, guesses: Array, is_sampled: Array, truth: Array) -> Self:
        """Correct guesses, which have a column per source, by the truth of the sampled rows."""
        found = truth[is_sampled]
        outcomes, fitted = corrected(guesses, is_sampled, truth)
        unread, n_found, n = fitted[~is_sampled], float(found.sum()), max(len(found), 1)
        estimate = float(np.clip(outcomes.sum(), n_found, n_found + len(unread)))
        residuals = found - fitted[is_sampled]
        # Scaled so that, without guesses, their mean square is the usual unbiased variance.
        residuals = (residuals - residuals.sum() / n) * np.sqrt(1 - 1 / n)
        variance, third_moment = (np.sum(residuals**k) / n for k in (2, 3))
        extremes = np.array([-unread.max(initial=0), 1 - unread.min(initial=1)])
        return cls(len(guesses), len(found), n_found, estimate, variance, third_moment, extremes)

    @property
    def possible(self) -> tuple[float, float]:
        """The least and the most that the total can be, whatever the other items are."""
        return self.n_found, self.n_found + self.n_items - self.n_sampled

    def interval(self, confidence: float) -> Array:
        """Return the estimate, and the least and the most that a score test does not reject.

        A mean that is `d` from the estimate would have residuals of variance ``v + g d - d^2``,
        where `g` is their third moment over their second. The ends solve
        ``d^2 = z^2 (1 / n_sampled - 1 / n_items) (v + g d - d^2)``. For each end, `g` counts one
        more residual, the most extreme on that side, since the sample may have missed such errors.
        """
        if not 0 < self.n_sampled < self.n_items:
            return np.array([self.estimate, *self.possible])
        second = self.n_sampled * self.variance + self.extremes**2
        third = self.n_sampled * self.third_moment + self.extremes**3
        odds = ndtri((1 + confidence) / 2) ** 2 * (1 / self.n_sampled - 1 / self.n_items)
        weight = odds / (1 + odds)
        centre = weight * third / second.clip(1e-300) / 2
        distance = centre + np.array([-1, 1]) * np.sqrt(centre**2 + weight * self.variance)
        ends = np.clip(self.estimate + self.n_items * distance, *self.possible)
        # A sample that is unanimous cannot rule out that the pool is, whatever the guesses say.
        is_unanimous = [self.n_found == 0, self.n_found == self.n_sampled]
        return np.append(self.estimate, np.where(is_unanimous, self.possible, ends))

    def planned(self, share: float) -> "Count":
        """Return what to expect of a sample that has this share of the pool."""
        rate = self.estimate / max(self.n_items, 1)
        doubt = PLANNING_PRIOR / (PLANNING_PRIOR + self.n_sampled)
        unaided = rate * (1 - rate)
        return Count(
            n_items=self.n_items,
            estimate=self.estimate,
            extremes=self.extremes,
            n_sampled=share * self.n_items,
            n_found=share * self.estimate,
            variance=(1 - doubt) * self.variance + doubt * unaided,
            third_moment=(1 - doubt) * self.third_moment + doubt * unaided * (1 - 2 * rate),
        )


def corrected(guesses: Array, is_sampled: Array, truth: Array) -> tuple[Array, Array]:
    """Return ``fit + is_sampled * (truth - fit) / P(is_sampled)`` for each item, and that `fit`.

    No item's fit has seen its own truth, so over random samples this averages to the truth.
    """
    fitted = power_tuned(guesses, is_sampled, truth[is_sampled])
    weight = is_sampled * len(is_sampled) / max(is_sampled.sum(), 1)
    return fitted + weight * (truth - fitted), fitted


def power_tuned(guesses: Array, is_sampled: Array, found: Array) -> Array:
    """Regress the sample on the guesses, leaving one item out at a time; return each item's fit.

    A sampled item gets the fit that left it out, and any other the mean of all those fits.
    """
    at_face_value = guesses.mean(axis=1)
    if not len(found):
        return at_face_value
    errors = found - at_face_value[is_sampled]
    design = np.column_stack([np.ones(len(guesses)), guesses])
    sample, penalty = design[is_sampled], np.diag([0] + [PENALTY] * guesses.shape[1])
    solver = np.linalg.solve(sample.T @ sample + penalty, sample.T)
    leverage = np.einsum("nk,kn->n", sample, solver)
    left_out = (errors - sample @ (solver @ errors)) / (1 - leverage).clip(1e-6)
    fitted = at_face_value + design @ (solver @ (errors - left_out / len(found)))
    fitted[is_sampled] = found - left_out
    return fitted
