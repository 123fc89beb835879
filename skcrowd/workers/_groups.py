"""Count the votes of dependent voters as the evidence that they are."""

import numpy as np

from skcrowd._utils import Array, Matrix, last_sum
from skcrowd.workers._likelihood import Ballots

# A group is taken to copy itself perfectly until this many pairs of its votes say otherwise.
PRIOR_PAIRS = 5.0


def discount(ballots: Ballots, group: Array, correlation: Array) -> Matrix:
    """Weigh each of a group's ``m`` votes on an item by ``1 / (1 + (m - 1) correlation)``."""
    if not len(correlation):
        return ballots.matrix
    grouped, of_group, cell = _cells(ballots, group, len(correlation))
    size = np.bincount(cell)[cell]
    matrix = ballots.matrix.copy()
    matrix.data[grouped] /= 1 + (size - 1) * correlation[of_group]
    return matrix


def agreement(ballots: Ballots, group: Array, n_groups: int, proba: Array, rates: Array) -> Array:
    """Return each group's agreement beyond chance, and the most that it could have been.

    Their ratio is Cohen's kappa given the true class, over pairs of votes on one item. `rates`
    holds each voter's ``P(label | true class)``.
    """
    n_classes = ballots.n_classes
    grouped, of_group, cell = _cells(ballots, group, n_groups)
    voter, label = np.divmod(ballots.matrix.indices[grouped], n_classes)
    partners = np.bincount(cell)[cell] - 1
    same_label = cell * n_classes + label
    observed = np.bincount(same_label)[same_label] - 1
    alike = last_sum(rates**2)[voter, :, 0]
    chance = partners * last_sum(alike * proba[ballots.rows[grouped]])[:, 0]
    return np.stack([np.bincount(of_group, n - chance, n_groups) for n in (observed, partners)])


def group_correlation(agreements: Array) -> Array:
    """Turn the totals of `agreement` into a correlation between 0 and 1."""
    return ((agreements[0] + PRIOR_PAIRS) / (agreements[1] + PRIOR_PAIRS)).clip(0, 1)


def _cells(ballots: Ballots, group: Array, n_groups: int) -> tuple[Array, Array, Array]:
    """Find the grouped votes, their groups, and a number for each (item, group) in use."""
    of_group = group[ballots.matrix.indices // ballots.n_classes]
    grouped = of_group >= 0
    key = ballots.rows[grouped] * n_groups + of_group[grouped]
    return grouped, of_group[grouped], np.unique(key, return_inverse=True)[1]
