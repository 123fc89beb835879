"""The likelihood of votes under fixed parameters, and its gradient.

A vote comes about in three steps:

1. An item of true class ``z`` *appears* to everybody as class ``a``, almost always ``z`` itself.
2. Each voter *perceives* ``a``, or guesses, more often the greater the item's difficulty ``d``.
3. The voter reports the perceived class ``c`` as label ``l`` with probability ``confusion[c, l]``.

Votes are independent given the item's *state* ``(d, a)``, which is summed out. A voter of stated
accuracy errs independently of everybody, and so answers from ``z``.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skcrowd._utils import LOG_FLOOR, Array, class_major, last_max, last_sum, product_like, softmax
from skcrowd.votes import MISSING
from skcrowd.workers._ballots import Ballots
from skcrowd.workers._confusion import Confusion
from skcrowd.workers._scores import ScoreLikelihood

# A voter of accuracy 1 is wrong this rarely. Two who disagree cancel out, and gold overrules them.
NEVER = np.exp(LOG_FLOOR / 2)


@dataclass(frozen=True)
class Rates:
    """How a true class becomes each voter's label."""

    state_prior: Array  # (n_classes, n_states) P(state | true class)
    perception: Array | None  # (n_states, n_classes) P(perceived class | state); None is identity
    confusion: Confusion
    stated: Array  # (n_voters,) the accuracy of each voter, or NaN if it is learned
    scores: ScoreLikelihood | None = None

    def by_state(self, voter: Array, label: Array) -> Array:
        """Return ``P(label | voter, state)``, or 1 for a voter of stated accuracy."""
        rates = self.confusion.columns(voter, label)
        if self.perception is not None:
            rates = rates @ self.perception.T
        rates[~np.isnan(self.stated[voter])] = 1
        return rates

    def by_truth(self, voter: Array, label: Array) -> Array:
        """Return ``P(label | voter, true class)``, or 1 for a voter whose accuracy is learned."""
        n_classes, accuracy = len(self.state_prior), self.stated[voter, None]
        wrong = np.maximum((1 - accuracy) / max(n_classes - 1, 1), NEVER)
        rates = np.where(label[:, None] == np.arange(n_classes), accuracy, wrong)
        return np.nan_to_num(rates, nan=1.0)

    def marginal(self, voter: Array, label: Array) -> Array:
        """Return ``P(label | voter, true class)`` on an item of unknown state."""
        return self.by_state(voter, label) @ self.state_prior.T * self.by_truth(voter, label)

    def matrices(self, voters: Array) -> Array:
        """Return the confusion matrices of some voters, with true classes in rows."""
        n_classes = len(self.state_prior)
        rates = self.marginal(np.repeat(voters, n_classes), np.tile(range(n_classes), len(voters)))
        return rates.reshape(-1, n_classes, n_classes).swapaxes(1, 2)

    def table(self, ballots: Ballots) -> "Table":
        """Look up the rates of the columns in use."""
        stated = np.flatnonzero(~np.isnan(self.stated[ballots.voter]))
        log_by_truth = np.log(self.by_truth(ballots.voter[stated], ballots.label[stated]))
        by_state = self.by_state(ballots.voter, ballots.label)
        return Table(self, np.log(by_state, out=by_state), stated, log_by_truth)

    def evidence(self, ballots: Ballots, other: Array | None = None) -> "Evidence":
        """Weigh the votes, together with any `other` log-likelihood of the classes."""
        return self.table(ballots).evidence(ballots, other)


@dataclass(frozen=True)
class Table:
    """The log-rates of the columns of some ballots, which also serve any of their rows."""

    rates: Rates
    log_by_state: Array
    stated: Array  # the columns of voters with a stated accuracy
    log_by_truth: Array  # of those

    def evidence(self, ballots: Ballots, other: Array | None) -> "Evidence":
        """Multiply each item's votes, in log space."""
        states = class_major(ballots.matrix @ self.log_by_state)
        log_scale = last_max(states)
        states -= log_scale
        np.exp(np.maximum(states, LOG_FLOOR / 4, out=states), out=states)

        direct = np.zeros((1, ballots.n_classes)) if other is None else other
        if len(self.stated):
            direct = direct + ballots.matrix[:, self.stated] @ self.log_by_truth
        if ballots.scores is not None and self.rates.scores is not None:
            direct = direct + self.rates.scores.log_likelihood(ballots.scores)
        if len(known := np.flatnonzero(ballots.gold != MISSING)):
            direct = direct + np.zeros((len(ballots), 1))
            of_gold = direct[known, ballots.gold[known], None]
            is_gold = ballots.gold[known, None] == np.arange(ballots.n_classes)
            direct[known] = of_gold + np.where(is_gold, 0, LOG_FLOOR)
        return Evidence(self.rates, states, log_scale[:, 0], direct)


@dataclass(frozen=True)
class Evidence:
    """What the votes say about each item."""

    rates: Rates
    states: Array  # (n_items, n_states) P(votes | state) / exp(log_scale)
    log_scale: Array  # (n_items,)
    direct: Array  # (n_items or 1, n_classes) the log-likelihood of all that bypasses the state

    @cached_property
    def through_states(self) -> Array:
        """``P(votes | class) / exp(log_scale)``."""
        return product_like(self.states, self.rates.state_prior.T)

    @cached_property
    def log_likelihood(self) -> Array:
        """``log P(everything | class) - log_scale``."""
        return np.log(self.through_states) + self.direct

    def posterior(self, log_prior: Array) -> tuple[Array, Array]:
        """Apply Bayes' rule: return ``P(class | votes)`` and each item's ``log P(votes)``."""
        before_votes, log_total = softmax(self.direct + log_prior)
        joint = self.through_states * before_votes
        total = last_sum(joint)
        return joint / total, np.log(total[:, 0]) + log_total + self.log_scale

    def state_posterior(self, proba: Array) -> Array:
        """Return ``P(state | votes)``, given ``P(class | votes)``."""
        return (proba / self.through_states) @ self.rates.state_prior * self.states

    def states_given(self, true_class: int, rows: Array | slice) -> Array:
        """Return ``P(state | votes, true class)`` for some items."""
        joint = self.states[rows] * self.rates.state_prior[true_class]
        return joint / self.through_states[rows, true_class, None]
