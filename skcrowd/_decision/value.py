"""The value of information: how far further votes are expected to lower the loss of deciding."""

from collections.abc import Callable

import numpy as np
from scipy.special import binom

from skcrowd._decision.beliefs import RuleBeliefs
from skcrowd._model import Posterior
from skcrowd._utils import Array

# One vote often cannot change a decision, so runs of these lengths are valued, per vote.
HORIZONS = np.array([1, 2, 3, 5, 8])
# Among many classes, an item's likeliest few are told apart, and the rest are taken together.
N_CONTENDERS = 6
# A round values this many items on each question, or more if it is a large one.
FEWEST_VALUED = 10_000
_CHUNK = 2048  # rows valued at a time, so that the outcomes stay in the processor's cache


def decision_loss(joint: Array, costs: Array, exploration: Array | float) -> Array:
    """Return the least expected cost, plus `exploration` times that of guessing by the posterior.

    The second term is the uncertainty that is left, which an item could still teach the models.
    Both are proportional to `joint`, whose last axes are the class and the item. It may therefore
    be the joint probability with an outcome; summing over outcomes then gives the expected loss.
    `costs` are by true class and decision, and perhaps by item.
    """
    if costs.ndim == 2:
        by_decision = costs.T @ joint
    else:
        by_decision = np.einsum("...zn,zdn->...dn", joint, costs)
    guessing = np.einsum("...zn,...zn->...n", by_decision, joint) / (joint.sum(axis=-2) + 1e-300)
    return by_decision.min(axis=-2) + exploration * guessing


def best_gains(gains: Callable[[Array], Array], at_stake: Array, least: float, n: int) -> Array:
    """Return the `gains` of some rows, or zeros for those that cannot be among the `n` best.

    No vote gains more than the true answer would, which is `at_stake`, so most rows need not be
    valued. Of a large pool, only those with the most at stake are.
    """
    rows = np.flatnonzero(at_stake > least)
    ends = [2 * n, max(FEWEST_VALUED, 5 * n // 2)]
    if inside := [end for end in ends if end < len(rows)]:
        rows = rows[np.argpartition(-at_stake[rows], inside)]
    first, rest, _ = np.split(rows, ends)
    of_first = gains(first)
    result = np.zeros((len(at_stake), of_first.shape[1]))
    result[first] = of_first
    if len(rest):
        rest = rest[at_stake[rest] > np.median(of_first[:, 0])]
        result[rest] = gains(rest)
    return result


def screening_gains(
    beliefs: RuleBeliefs,
    rows: Array,
    question: int,
    voter: int,
    yes_rates: Array,
    *,
    costs: Array,
    exploration: Array,
    longest: float,
    depth: int,
) -> Array:
    """Value the next `depth` votes on each row, each by the best run that it begins.

    A run has up to `longest` votes, by voters who say yes at these rates by class and level.
    """
    horizons = HORIZONS[longest >= HORIZONS]
    # The outcomes are each number of yeses in each run, from the run of no votes.
    lengths = np.append(0, horizons)
    n_votes = np.repeat(lengths, lengths + 1)[:, None, None]
    n_yes = np.concatenate([np.arange(n + 1) for n in lengths])[:, None, None]
    chances = binom(n_votes, n_yes) * yes_rates**n_yes * (1 - yes_rates) ** (n_votes - n_yes)
    by_length = (n_votes.ravel() == lengths[:, None]).astype(float)
    gains = np.zeros((len(HORIZONS), len(rows)))
    for start in range(0, len(rows), _CHUNK):
        part = slice(start, start + _CHUNK)
        after = beliefs.after_votes(question, voter, rows[part], chances)
        left = by_length @ decision_loss(after, costs, exploration[part])
        gains[: len(horizons), part] = left[0] - left[1:]
    values = [(gains / HORIZONS[:, None]).max(axis=0)]
    for bought in range(1, depth):
        further = (gains[bought:] - gains[bought - 1]) / (HORIZONS[bought:, None] - bought)
        values.append(np.minimum(values[-1], further.max(axis=0)))
    return np.column_stack(values)


def labelling_gains(
    posterior: Posterior, rows: Array, voter: int, rates: Array, costs: Array, exploration: float
) -> Array:
    """Return the expected fall in loss from one vote on each row, among any number of classes.

    `rates` is the voter's ``P(label | class, level)``.
    """
    gains = np.empty(len(rows))
    for start in range(0, len(rows), _CHUNK):
        some = rows[start : start + _CHUNK]
        top = np.argsort(-posterior.proba[some], axis=1)[:, :N_CONTENDERS].T
        levels, kept, otherwise = posterior.outlook(some, voter)
        levels, at = np.take_along_axis(levels, top[:, None], axis=0), np.arange(len(some))
        given_class = np.einsum("lznd,zdn->lzn", rates[top, :, top[:, None]], levels)
        if_astray = (given_class * otherwise[top, at]).sum(axis=1, keepdims=True)
        given_class += (1 - kept[top, at]) * (if_astray - given_class)
        any_other = (1 - given_class.sum(axis=0, keepdims=True)).clip(0)
        before = posterior.proba[some, top]
        before /= before.sum(axis=0)
        after, among = np.concatenate([given_class, any_other]) * before, costs[top[:, None], top]
        left = decision_loss(after, among, exploration).sum(axis=0)
        gains[start : start + _CHUNK] = decision_loss(before, among, exploration) - left
    return gains
