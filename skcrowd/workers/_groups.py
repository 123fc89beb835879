"""Count the votes of dependent voters as the evidence that they are."""

import numpy as np

from skcrowd._utils import Array

# A group is taken to copy itself perfectly until this many pairs of its votes say otherwise.
PRIOR_PAIRS = 5.0
# Where nobody else voted, agreement cannot tell accuracy from copying, so it is at least this.
UNCHECKED_CORRELATION = 0.7


def vote_weights(row: Array, group: Array, correlation: Array) -> Array:
    """Weigh each of a group's ``m`` votes on an item by ``1 / (1 + (m - 1) correlation)``."""
    weight = np.ones(len(row))
    grouped, cell = _cells(row, group, len(correlation))
    weight[grouped] /= 1 + (np.bincount(cell)[cell] - 1) * correlation[group[grouped]]
    return weight


def agreement(
    row: Array, group: Array, label: Array, chance: Array, n_labels: Array, n_groups: int
) -> Array:
    """Return each group's agreement beyond chance, and the most that it could have been.

    Their ratio is Cohen's kappa given the true class, over pairs of votes on one item. `chance` is
    the probability that an independent copy of each vote would agree with it, and `n_labels` the
    number of votes and gold labels on its item.
    """
    grouped, cell = _cells(row, group, n_groups)
    partners = np.bincount(cell)[cell] - 1
    same_label = cell * (label.max(initial=0) + 1) + label[grouped]
    agreeing = np.bincount(same_label)[same_label] - 1
    expected = partners * chance[grouped]

    def by_group(values: Array) -> Array:
        return np.bincount(group[grouped], values, n_groups)

    possible = by_group(partners - expected)
    unchecked = by_group(partners * (n_labels[grouped] == partners + 1)) / by_group(partners).clip(
        1
    )
    least = UNCHECKED_CORRELATION * unchecked * possible
    return np.stack([np.maximum(by_group(agreeing - expected), least), possible])


def group_correlation(agreements: Array) -> Array:
    """Turn the totals of `agreement` into a correlation between 0 and 1."""
    return ((agreements[0] + PRIOR_PAIRS) / (agreements[1] + PRIOR_PAIRS)).clip(0, 1)


def _cells(row: Array, group: Array, n_groups: int) -> tuple[Array, Array]:
    """Find the grouped votes, and give each a number for its item and group."""
    grouped = group >= 0
    return grouped, np.unique(row[grouped] * n_groups + group[grouped], return_inverse=True)[1]
