"""The prior over an item's state: how hard it is, and whether it misleads everybody alike."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from skcrowd._parameters import Normal, Parameters, Slope
from skcrowd._utils import Array, softmax

# How often a voter guesses on an easy, a hard and a hopeless item.
GUESS_RATES = np.array([0.0, 0.5, 0.9])
# The deviations of the log of the ratio between levels, and of the log-odds of the shared error.
RATIO_DEVIATION, SHARE_DEVIATION = 0.4, 1.0
# Beyond this share, voters would be right for the wrong reason as often as not.
MAX_SHARE = 0.5 + 1e-9


@dataclass(frozen=True)
class Dependence:
    """How alike voters are expected to err, before any vote."""

    ratio: float  # each level of difficulty is this many times as common as the one before
    share: float  # everybody is misled this many times as often as one voter errs


# Votes in hand mostly come from open crowds, on a task with no known answers to learn this from.
OF_CROWDS = Dependence(ratio=0.15, share=0.25)
# A run that buys votes can check a suspicion, and would waste them by taking it for granted.
OF_SCREENERS = Dependence(ratio=0.15, share=0.06)


def state_priors(
    typical: Dependence, shared_error: float | None, n_classes: int, n_levels: int
) -> dict[str, Normal]:
    """Return the priors of the difficulty and, unless it is stated, of the shared error."""
    share = typical.share if shared_error is None else max(shared_error, 1e-30)
    shared = np.full(n_classes, logit(share / MAX_SHARE))
    return {
        "difficulty": Normal(
            np.full(n_classes, np.log(typical.ratio)), RATIO_DEVIATION * (n_levels > 1)
        ),
        "shared": Normal(shared, SHARE_DEVIATION * (shared_error is None)),
    }


def perception(guess_rates: Array, n_classes: int) -> Array:
    """Return ``P(c | d, a) = (1 - g_d) [c = a] + g_d / n_classes``, with a row per state."""
    guess = guess_rates[:, None, None]
    return ((1 - guess) * np.eye(n_classes) + guess / n_classes).reshape(-1, n_classes)


def swap_rates(crowd: Array, base_rates: Array) -> Array:
    """Return how ``P(a | z)`` would depart from the identity if all errors were shared.

    Two classes are swapped as often as single voters confuse them, in the rarer direction. The swap
    is symmetric, so it leaves the class frequencies unchanged.
    """
    errors = base_rates[:, None] * crowd * (1 - np.eye(len(crowd)))
    swaps = np.minimum(errors, errors.T) / base_rates[:, None]
    return swaps - np.diag(swaps.sum(axis=1))


class States:
    """``P(d, a | z) = P(a | z) P(d | a)``, under fixed parameters."""

    def __init__(self, parameters: Parameters, swaps: Array, n_levels: int) -> None:
        self.swaps = swaps
        self.levels = softmax(np.outer(parameters["difficulty"], np.arange(n_levels)))[0].T  # d, a
        self.shared = MAX_SHARE * expit(parameters["shared"])
        self.appearance = np.eye(len(swaps)) + self.shared[:, None] * swaps
        self.prior = (self.appearance[:, None] * self.levels).reshape(len(swaps), -1)

    def slope(self, by_prior: Array) -> Slope:
        """Carry the gradient with respect to `prior` on to the parameters."""
        by_prior = by_prior.reshape(len(self.swaps), len(self.levels), -1)
        centred = np.arange(len(self.levels))[:, None] - np.arange(len(self.levels)) @ self.levels
        n_at_level = np.einsum("zda,za->da", by_prior, self.appearance) * self.levels
        by_appearance = np.einsum("zda,da->za", by_prior, self.levels)
        change = self.swaps * (self.shared * (1 - self.shared / MAX_SHARE))[:, None]
        gradient = {
            "difficulty": (n_at_level * centred).sum(axis=0),
            "shared": (by_appearance * change).sum(axis=1),
        }
        # States are hidden, so the votes hold only a part of the information that they would.
        information = {
            "difficulty": (n_at_level * centred**2).sum(axis=0) / 4,
            "shared": (by_appearance * change.clip(0)).sum(axis=1) / 4,
        }
        return Slope(0.0, gradient, information)
