"""Checks: requests to a trusted worker that are drawn by chance, over the whole pool.

Requests that the model chooses go only where it already doubts. These show where it is sure and
wrong.
"""

from dataclasses import replace

import numpy as np

from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._utils import Array
from skcrowd.active._state import State

# Checks take this share of what a round could ask of trusted workers.
CHECK_SHARE = 0.15


def draw_checks(state: State, allocation: Allocation, rng: np.random.RandomState) -> Requests:
    """Draw a round's checks, each with its probability as `score`.

    Half of an item's chance is even, and half is proportional to the posterior standard deviation
    of its truth (Neyman's allocation). There are none without fallible votes to check.
    """
    trusted, beliefs = state.questions.is_trusted, state.beliefs
    if not trusted.any() or not any(each.design.is_fallible for each in beliefs.posteriors):
        return Requests.none()
    theirs = allocation.only(trusted)
    variance = beliefs.variance() * theirs.open_predicates(state.n_predicates)
    std = np.sqrt(variance.sum(axis=1))
    size = (std + std.mean()) * (std > 1e-12)
    items, probability = draw_by_chance(size, CHECK_SHARE * theirs.n_requests, rng)
    checks = theirs.fill(items, variance[items].argmax(axis=1), state.questions.informativeness)
    return replace(checks, score=probability[checks.item])


def draw_by_chance(size: Array, n_draws: float, rng: np.random.RandomState) -> tuple[Array, Array]:
    """Draw items in proportion to their size; return them, and every item's probability."""
    probability = inclusion_probabilities(size, n_draws)
    # Systematic sampling, in a random order, keeps those probabilities and fixes the number.
    order = rng.permutation(len(probability))
    marks = np.floor(np.cumsum(probability[order]) + rng.random_sample())
    return order[np.diff(marks, prepend=0) > 0], probability


def inclusion_probabilities(size: Array, n_draws: float) -> Array:
    """Share the draws in proportion to size, with no more than one for any item."""
    is_certain = np.zeros(len(size), dtype=bool)
    while True:
        rest = size * ~is_certain
        probability = is_certain + rest * (n_draws - is_certain.sum()) / max(rest.sum(), 1e-300)
        if (probability <= 1).all():
            return probability
        is_certain |= probability > 1
