"""The likelihood of votes, as pure functions on arrays.

A vote comes about in three steps:

1. An item of true class ``z`` *appears* to everybody as class ``a``, almost always ``z`` itself.
2. Each voter *perceives* ``a``, or guesses, more often the greater the item's difficulty ``d``.
3. The voter reports the perceived class ``c`` as label ``l`` with probability ``confusion[c, l]``.

Votes are independent given the item's *state* ``(d, a)``, which is summed out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.special import binom, logit

from skcrowd._utils import LOG_FLOOR, Array, Matrix, last_max, last_sum, normalize, softmax

# How often a voter guesses on an easy, a hard and a hopeless item.
GUESS_RATES = np.array([0.0, 0.5, 0.9])
_CHUNK = 4096  # rows at a time, so that they stay in the processor's cache


@dataclass(frozen=True)
class Ballots:
    """The votes on one predicate, numbered as a worker model numbers its workers."""

    matrix: Matrix  # (n_items, n_voters * n_classes) CSR; one entry per vote
    gold: Array  # (n_items,) class of each item, or -1
    weight: Array  # (n_items,) sample weight
    n_classes: int

    def __len__(self) -> int:
        return len(self.gold)

    def __getitem__(self, rows: slice) -> "Ballots":
        return Ballots(self.matrix[rows], self.gold[rows], self.weight[rows], self.n_classes)

    @property
    def rows(self) -> Array:
        """The item of each vote."""
        return np.repeat(np.arange(len(self)), np.diff(self.matrix.indptr))

    @property
    def n_checks(self) -> float:
        """The number of votes that can be compared with an earlier vote or a gold label."""
        return float(self.weight @ (np.diff(self.matrix.indptr) - (self.gold < 0)).clip(0))

    def label_counts(self) -> Array:
        """Count each item's votes for each class."""
        n_voters = self.matrix.shape[1] // self.n_classes
        return self.matrix @ np.tile(np.eye(self.n_classes), (n_voters, 1))


@dataclass(frozen=True)
class Evidence:
    """What the votes say about each item, under fixed worker parameters."""

    ballots: Ballots
    matrix: Matrix  # the ballots' matrix, with grouped votes discounted
    table: Array  # (n_voters * n_classes, n_states) P(label | voter, state)
    state_prior: Array  # (n_classes, n_states) P(state | true class)
    states: Array  # (n_items, n_states) P(votes | state) / exp(log_scale)
    log_scale: Array  # (n_items,)

    @cached_property
    def likelihood(self) -> Array:
        """``P(votes | class) / exp(log_scale)``."""
        return self.states @ np.ascontiguousarray(self.state_prior.T)

    @property
    def log_likelihood(self) -> Array:
        """``log P(votes | class) - log_scale``, with every class but a gold one ruled out."""
        result = np.log(self.likelihood)
        known = np.flatnonzero(self.ballots.gold >= 0)
        of_gold = result[known, self.ballots.gold[known]]
        result[known] = 2 * LOG_FLOOR
        result[known, self.ballots.gold[known]] = of_gold
        return result

    def posterior(self, log_prior: Array) -> tuple[Array, Array]:
        """Apply Bayes' rule: return ``P(class | votes)`` and each item's ``log P(votes)``."""
        proba, log_total = softmax(self.log_likelihood + log_prior)
        return proba, log_total + self.log_scale

    def state_posterior(self, proba: Array) -> Array:
        """Return ``P(state | votes)``, given ``P(class | votes)``."""
        result = (proba / self.likelihood) @ self.state_prior
        result *= self.states
        return result

    def forecast(self) -> "Forecast":
        """Look ahead to yes/no votes from workers not yet chosen."""
        return Forecast(self.states, self.state_prior, yes_rates=self.table[1])


@dataclass(frozen=True)
class Forecast:
    """The distribution of further yes/no votes on each item, given the votes in hand."""

    states: Array
    state_prior: Array
    yes_rates: Array  # (n_states,) of an anonymous voter

    @property
    def drift(self) -> float:
        """How far a first vote moves the log-odds toward the truth, on average."""
        if_no, if_yes = self.state_prior @ self.yes_rates
        return float((if_yes - if_no) * (logit(if_yes) - logit(if_no)) / 2)

    def outcomes(self, rows: Array, n_votes: Array, n_yes: Array) -> tuple[Array, Array]:
        """Return the chances of `n_yes` among `n_votes`, if the truth is no and if it is yes.

        Both have shape (len(rows), len(n_votes)).
        """
        rate = self.yes_rates[:, None]
        by_state = binom(n_votes, n_yes) * rate**n_yes * (1 - rate) ** (n_votes - n_yes)
        if_no, if_yes = (
            normalize(self.states[rows] * prior) @ by_state for prior in self.state_prior
        )
        return if_no, if_yes


def ballot_matrix(
    indptr: Array, voter: Array, label: Array, n_voters: int, n_classes: int
) -> Matrix:
    """Mark each vote in its item's row, in the column of its voter and label."""
    column = voter.astype(np.int64) * n_classes + label
    shape = (len(indptr) - 1, n_voters * n_classes)
    return sp.csr_array((np.ones(len(column)), column, indptr), shape=shape)


def perception(guess_rates: Array, label_shares: Array) -> Array:
    """Return ``P(c | d, a) = (1 - g_d) [c = a] + g_d share_c``, of shape (n_states, n_classes).

    Guesses follow the crowd's own shares of labels, so they cannot explain a rare class away.
    """
    guess, n_classes = guess_rates[:, None, None], len(label_shares)
    return ((1 - guess) * np.eye(n_classes) + guess * label_shares).reshape(-1, n_classes)


def appearance(crowd: Array, class_prior: Array, shared_error: float) -> Array:
    """Return ``P(a | z)``: how often the whole crowd is misled.

    Two classes are swapped `shared_error` times as often as single voters confuse them, in the
    rarer direction. The swap is symmetric, so it leaves the class frequencies unchanged.
    """
    errors = class_prior[:, None] * crowd * (1 - np.eye(len(crowd)))
    swaps = shared_error * np.minimum(errors, errors.T) / class_prior[:, None]
    return swaps + np.diag(1 - swaps.sum(axis=1))


def vote_table(confusion: Array, perceived: Array) -> Array:
    """Return ``P(l | voter, state) = sum_c P(c | state) confusion[voter, c, l]``."""
    return confusion.transpose(0, 2, 1).reshape(-1, confusion.shape[1]) @ perceived.T


def state_likelihood(matrix: Matrix, table: Array) -> tuple[Array, Array]:
    """Multiply each item's votes in log space; return the product scaled to peak at one."""
    states = matrix @ np.log(table)
    log_scale = np.empty(len(states))
    for start in range(0, len(states), _CHUNK):
        chunk = states[start : start + _CHUNK]
        top = last_max(chunk)
        chunk -= top
        np.exp(np.maximum(chunk, LOG_FLOOR, out=chunk), out=chunk)
        log_scale[start : start + _CHUNK] = top[:, 0]
    return states, log_scale


def expected_counts(matrix: Matrix, states: Array, confusion: Array, perceived: Array) -> Array:
    """Return how often each voter perceived class ``c`` and said ``l``, in expectation."""
    n_classes = confusion.shape[1]
    ratio = (matrix.T @ states) / vote_table(confusion, perceived)
    return (ratio @ perceived).reshape(-1, n_classes, n_classes).transpose(0, 2, 1) * confusion


def class_counts(matrix: Matrix, proba: Array) -> Array:
    """Return how often each voter said ``l`` about an item of true class ``z``, in expectation."""
    n_classes = proba.shape[1]
    return (matrix.T @ proba).reshape(-1, n_classes, n_classes).transpose(0, 2, 1)


def vote_shares(ballots: Ballots) -> Array:
    """Return each item's gold label, or else its share of votes per class; zero if it has none."""
    counts = ballots.label_counts()
    known = ballots.gold >= 0
    counts[known] = np.eye(ballots.n_classes)[ballots.gold[known]]
    return counts / last_sum(counts).clip(1e-12)
