"""Voters who err together: their design effect, and how to find those that nobody has declared.

Each of a group's ``n`` votes on an item weighs ``1 / (1 + (n - 1) r)``, where ``r`` is the
correlation of their errors (Kish, 1965). Perfect copies then count as one voter.
"""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from skcrowd._utils import Array
from skcrowd.votes import MISSING

# Copies are looked for among this many of the busiest voters, on up to this many items.
N_COMPARED, N_COMPARED_ITEMS = 50, 5000
# Two voters are copies if Cohen's kappa between them is above this, beyond reasonable doubt.
COPY_KAPPA = 0.8


def design_weights(row: Array, group: Array, correlation: Array) -> Array:
    """Return the weight of each vote, from its item and its group, which may be `MISSING`."""
    weight, grouped = np.ones(len(row)), np.flatnonzero(group != MISSING)
    bloc = _blocs(row[grouped], group[grouped])
    weight[grouped] = 1 / (1 + (np.bincount(bloc)[bloc] - 1) * correlation[group[grouped]])
    return weight


def thinned(row: Array, group: Array, weight: Array) -> Array:
    """Return weights of 0 and 1 that keep each vote as often as its weight says.

    A fit needs them, since a likelihood with fractional weights would favour a single class.
    """
    weight, some = weight.astype(float), np.flatnonzero((weight > 0) & (weight < 1))
    # Systematic sampling within each group, from a start that differs by item.
    ends = pd.Series(weight[some]).groupby(_blocs(row[some], group[some] + 1)).cumsum().to_numpy()
    ends = ends + np.modf(row[some] * np.sqrt(3))[0]
    weight[some] = np.floor(ends) - np.floor(ends - weight[some])
    return weight


def _blocs(row: Array, group: Array) -> Array:
    """Return a code for each vote, which its group's other votes on that item share."""
    return pd.factorize(row.astype(np.int64) * (group.max(initial=0) + 1) + group)[0]


def next_weight(n_votes: Array, correlation: float) -> Array:
    """Return what one more vote adds to the total weight of so many by its group."""
    before = n_votes / (1 + (n_votes - 1).clip(0) * correlation)
    return (n_votes + 1) / (1 + n_votes * correlation) - before


def error_correlation(counts: Array, expected_agreement: Array) -> float:
    """Return the share of the expected disagreements within a group that did not happen.

    `counts` has the group's votes by label and item, and `expected_agreement` each item's chance
    that two of them agree if they err independently. One more disagreement is taken to be missing,
    so that a group counts as one voter until its members are seen to differ.
    """
    n_votes = counts.sum(axis=0)
    n_pairs = n_votes * (n_votes - 1) / 2
    n_agreeing = np.sum(counts * (counts - 1) / 2)
    return max(1 - (n_pairs.sum() - n_agreeing) / (n_pairs @ (1 - expected_agreement) + 1), 0.0)


def find_copies(row: Array, voter: Array, label: Array, is_candidate: Array) -> list[Array]:
    """Return each set of voters who nearly always agree, and so could outvote the others."""
    n_votes = np.bincount(voter, minlength=len(is_candidate))
    busiest = np.argsort(-n_votes * is_candidate, kind="stable")[:N_COMPARED]
    busiest = np.sort(busiest[is_candidate[busiest] & (n_votes[busiest] > 0)])
    if len(busiest) < 2:
        return []
    place = np.full(len(is_candidate), MISSING)
    place[busiest] = np.arange(len(busiest))
    theirs = np.flatnonzero(place[voter] != MISSING)
    item, items = pd.factorize(row[theirs])
    said = np.full((len(busiest), len(items)), MISSING, dtype=label.dtype)
    said[place[voter[theirs]], item] = label[theirs]
    said = said[:, np.argsort(-np.bincount(item), kind="stable")[:N_COMPARED_ITEMS]]

    has_voted = (said != MISSING).astype(np.float32)
    n_common = has_voted @ has_voted.T
    agreeing, by_chance = np.zeros((2, *n_common.shape))
    for each in np.unique(label[theirs]):
        gave = (said == each).astype(np.float32)
        n_given = gave @ has_voted.T  # on the items that each pair has in common
        agreeing += gave @ gave.T
        by_chance += n_given * n_given.T / n_common.clip(1)
    # A count is seldom more than two standard deviations, and three, below its mean.
    at_most = n_common - agreeing + 2 * np.sqrt(n_common - agreeing) + 3
    _, cluster = connected_components(at_most < (1 - COPY_KAPPA) * (n_common - by_chance))
    sets = [busiest[cluster == each] for each in np.unique(cluster)]
    return [each for each in sets if 1 < len(each) < np.count_nonzero(n_votes)]
