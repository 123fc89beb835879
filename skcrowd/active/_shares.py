"""The share of each class in a run's pool.

The items that a trusted worker has read are no random sample, since most were chosen for being
doubtful. They count as themselves alone. The model speaks for the rest, and the checks, whose
probabilities are known, correct it as far as their number allows.
"""

from dataclasses import astuple, dataclass, replace
from typing import Self

import numpy as np

from skcrowd._decision import Requests
from skcrowd._estimates import count_interval, count_variance, shift_variance
from skcrowd._utils import Array, last_max, normalize
from skcrowd.active._state import State
from skcrowd.votes import MISSING, Votes, lookup

# Checks overrule the model once they are further from it than this many of their standard errors.
CONFLICT = 2.0
# They cast doubt on it once they meet this many times the errors that it foresaw, and one more.
TOLERANCE = 1.5
# A check stands for this many unsettled items that were about as doubtful as it.
N_PEERS = 50


@dataclass(frozen=True)
class Draws:
    """Checks, one a row, with what was believed when each was drawn."""

    item: Array
    weight: Array  # how much less likely it was to be drawn than under even chances
    proba: Array
    shares: Array  # of the whole pool
    peers: Array
    precision: Array  # of those beliefs, which grows with the trusted answers before them

    @classmethod
    def none(cls, n_classes: int) -> Self:
        """Return no checks."""
        beliefs, peers = np.zeros((0, n_classes)), np.zeros((0, N_PEERS), int)
        return cls(np.zeros(0, int), np.zeros((0, 1)), beliefs, beliefs, peers, np.zeros(0))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(astuple(self), astuple(other), strict=True)))

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(column[rows] for column in astuple(self)))

    @property
    def mix(self) -> Array:
        """Each check's part in their mean. It was fixed before the check, so it adds no bias."""
        return self.precision / self.precision.sum()

    def estimate(self, truth: Array) -> tuple[Array, Array]:
        """Return the shares by active inference, and their variance.

        Each check gives an unbiased estimate: the shares that were believed, plus its weighted
        residual (Zrnic and Candes, 2024). The variance counts one more error than the checks met.
        """
        estimates = self.shares + self.weight * (truth - self.proba)
        mean = self.mix @ estimates
        one_error = self.weight**2 / len(truth)
        return mean, self.mix**2 @ ((estimates - mean) ** 2 + one_error)

    def surprise(self, truth: Array, is_known: Array) -> Array:
        """Return the part of that variance which the model did not foresee.

        An error casts doubt on the check's peers, and so counts as far as those are still unknown.
        """
        weight = self.weight * np.mean(~is_known[self.peers], axis=1, keepdims=True)
        excess = (truth - self.proba) ** 2 - TOLERANCE * self.proba * (1 - self.proba)
        one_error = 1 / len(truth)
        return (self.mix**2 @ (weight**2 * (excess - one_error))).clip(0)


@dataclass(frozen=True)
class Sampling:
    """How the requests to trusted workers were chosen."""

    pool_size: Array  # when each item was put to one, or 0
    draws: Draws  # from the pool as it is now

    @classmethod
    def of(cls, votes: Votes) -> Self:
        """Start with no requests."""
        return cls(np.zeros(len(votes), dtype=int), Draws.none(len(votes.classes)))

    def with_requests(self, items: Array) -> Self:
        """Note that these items were put to trusted workers."""
        pool_size = self.pool_size.copy()
        pool_size[items] = len(pool_size)
        return replace(self, pool_size=pool_size)

    def with_checks(self, checks: Requests, n_expected: float, state: State) -> Self:
        """Note checks, whose probabilities over the pool added up to `n_expected`."""
        if not len(checks):
            return self
        weight = n_expected / len(state.proba) / checks.score
        shares = np.tile(state.proba.mean(axis=0), (len(checks), 1))
        peers = _peers(checks.item, state)
        precision = np.full(len(checks), 1 / shift_variance(state.is_verified().sum()))
        proba = state.proba[checks.item]
        drawn = Draws(checks.item, weight[:, None], proba, shares, peers, precision)
        return replace(self, draws=self.draws + drawn)

    def enlarged(self, n_new: int) -> Self:
        """Add items, which no earlier check had a chance to draw."""
        return type(self)(np.pad(self.pool_size, (0, n_new)), Draws.none(self.draws.proba.shape[1]))

    def shares(self, state: State, confidence: float) -> Array:
        """Return the estimate, the lower end and the upper end (rows) of each class's share."""
        proba, is_verified = state.proba, state.is_verified()
        is_known = is_verified & (last_max(proba)[:, 0] > 1 - 1e-9)
        known = np.bincount(proba[is_known].argmax(axis=1), minlength=proba.shape[1])
        rest = np.flatnonzero(~is_known)

        # An answer speaks for the items among which it was chosen.
        sizes = np.sort(self.pool_size[is_verified])
        n_answers = len(sizes) - np.searchsorted(sizes, rest, side="right")
        mean = proba[rest].sum(axis=0)
        variance = count_variance(proba[rest], proba.mean(axis=0), len(known), n_answers)
        variance += (mean - self._without_picked(state).proba[rest].sum(axis=0)) ** 2

        checks = self.draws[is_verified[self.draws.item]]
        if len(rest) and len(checks.item):
            shares, noise = checks.estimate(proba[checks.item])
            gap, noise = len(proba) * shares - known - mean, len(proba) ** 2 * noise
            variance += len(proba) ** 2 * checks.surprise(proba[checks.item], is_known)
            variance = np.maximum(variance, gap**2 - CONFLICT**2 * noise)
            gain = variance / (variance + noise)
            mean = len(rest) * normalize((mean + gain * gap).clip(1e-12))
            variance *= 1 - gain
        return (known + count_interval(mean, variance, len(rest), confidence)) / len(proba)

    def _without_picked(self, state: State) -> State:
        """Refit without the gold labels that the user may have picked for their class.

        The model takes those on voted items to be typical, and how far they move it is in doubt.
        """
        gold, is_unasked = state.votes.gold_codes, self.pool_size == 0
        is_picked = (gold != MISSING) & (is_unasked & ~state.selected)[:, None]
        if not is_picked.any():
            return state
        return state.refitted(replace(state.votes, gold_codes=np.where(is_picked, MISSING, gold)))


def _peers(items: Array, state: State) -> Array:
    """Return a row for each item, of the unsettled ones that are nearest to it in doubt."""
    doubt = state.variance().sum(axis=1)
    unsettled = np.union1d(np.flatnonzero(~state.is_verified()), items)
    ranked = unsettled[np.argsort(doubt[unsettled], kind="stable")]
    first = (lookup(items, ranked) - N_PEERS // 2).clip(0, max(len(ranked) - N_PEERS, 0))
    return ranked[(first[:, None] + np.arange(N_PEERS)) % len(ranked)]
