"""What is believed about a set of items: their class, or their predicates and a rule over them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit

from skcrowd._decision.goal import DECIDED
from skcrowd._decision.rule import Rule
from skcrowd._model import Posterior
from skcrowd._utils import Array, last_max

# Log-odds beyond this are certainty. Products over 20 predicates must still be told from zero.
MAX_LOG_ODDS = 700


def no_and_yes(log_odds: Array) -> Array:
    """Return the chances of no and of yes along a new first axis, each to full precision."""
    odds = np.exp(log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS))
    no = 1 / (1 + odds)
    return np.array([no, odds * no])


def rule_log_odds(rule: Rule, log_odds: list[Array]) -> Array:
    """Return the log-odds that a rule holds, from those of its independent predicates."""
    if rule.is_plain:
        return log_odds[0]
    out, is_in = np.log(rule.proba([no_and_yes(each) for each in log_odds]) + 1e-300)
    return is_in - out


@dataclass(frozen=True)
class ClassBeliefs:
    """The posterior of each item's class, where there is one question."""

    posteriors: list[Posterior]

    @property
    def classes(self) -> Array:
        """The probability of each class, with a row per item."""
        return self.posteriors[0].proba

    @cached_property
    def n_votes(self) -> Array:
        """The number of votes on each item (rows) and question."""
        return np.column_stack([each.design.n_votes for each in self.posteriors])

    @cached_property
    def trusted(self) -> Array:
        """The trusted answer on each item (rows) and question, or else `MISSING`."""
        return np.column_stack([each.design.trusted for each in self.posteriors])

    @cached_property
    def undecided(self) -> Array:
        """Whether an item is still open."""
        return last_max(self.classes)[:, 0] <= DECIDED

    def logits(self, is_checked: bool) -> Array:
        """Return the logit of each class (rows), with the trusted labels or without them."""
        return self.posteriors[0].logits if is_checked else self.posteriors[0].unchecked

    def relevance(self, predicate: int) -> Array:
        """Return the chance that each item's decision hinges on a predicate."""
        return np.ones(len(self.classes))

    def variance(self) -> Array:
        """Return the variance of each item's truth that is due to each predicate (columns)."""
        return last_max(self.classes) * (1 - last_max(self.classes))


@dataclass(frozen=True)
class RuleBeliefs(ClassBeliefs):
    """The posterior of each item in a screening, whose classes are out and in.

    The *questions* are the predicates, followed by the whole rule if readings can answer it. The
    predicates are independent but for those readings.
    """

    rule: Rule
    offset: Array  # (n_items or 1,) what a machine for the whole rule adds to its log-odds
    is_checked: bool = True  # whether the trusted labels count

    @cached_property
    def prior(self) -> list[Array]:
        """The log-odds of each question from its machine alone."""
        return [each.prior[1] - each.prior[0] for each in self.posteriors]

    @cached_property
    def by_question(self) -> list[Array]:
        """The log-odds of each question from its machine and its own answers."""
        logits = (each.logits if self.is_checked else each.unchecked for each in self.posteriors)
        return [yes - no for no, yes in logits]

    @cached_property
    def before_readings(self) -> list[Array]:
        """The chances of no and yes for each predicate, from all but the answers to the rule."""
        return [no_and_yes(each) for each in self.by_question[: self.rule.n_predicates]]

    @cached_property
    def of_readings(self) -> Array:
        """What the answers to the rule, and its offset, add to its log-odds."""
        if len(self.posteriors) == self.rule.n_predicates:
            return self.offset
        return self.offset + self.by_question[-1] - self.prior[-1]

    @cached_property
    def log_odds(self) -> Array:
        """The log-odds that an item is in."""
        out, is_in = np.log(self.rule.proba(self.before_readings) + 1e-300)
        return is_in - out + self.of_readings

    @cached_property
    def proba(self) -> Array:
        """The probability that an item is in."""
        return expit(self.log_odds)

    @cached_property
    def classes(self) -> Array:
        """The probabilities that each item is out, and in."""
        return np.column_stack([1 - self.proba, self.proba])

    def logits(self, is_checked: bool) -> Array:
        """Return the logits of out and in (rows), with the trusted labels or without them."""
        return np.outer([0, 1], (self if is_checked else replace(self, is_checked=False)).log_odds)

    def log_marginal(self) -> Array:
        """Return the log-probability of all the answers about each item."""
        total = np.sum([each.log_marginal() for each in self.posteriors], axis=0)
        if len(self.posteriors) == self.rule.n_predicates:
            return total
        # The readings were weighed against their own prior, in place of the predicates' belief.
        ratio = self.by_question[-1] - self.prior[-1]
        for sign, log_odds in ((1, self.log_odds - ratio), (-1, self.prior[-1])):
            total += sign * np.logaddexp(log_expit(-log_odds), log_expit(log_odds) + ratio)
        return total

    def joint(self, question: int, rows: Array) -> Array:
        """Return the chance of each answer to a question (first axis) with out and in (second)."""
        if question == self.rule.n_predicates:
            return np.eye(2)[:, :, None] * [1 - self.proba[rows], self.proba[rows]]
        beliefs = [each.take(rows, axis=1) for each in self.before_readings]
        joint = self.rule.proba_given(beliefs, question) * beliefs[question][:, None]
        if len(self.posteriors) == self.rule.n_predicates:
            return joint
        joint *= no_and_yes(self.of_readings[rows])
        return joint / (joint.sum(axis=(0, 1)) + 1e-300)

    def message(self, predicate: int) -> Array:
        """Return the log-likelihood of the readings, by the truth of one predicate and by item."""
        given = self.rule.proba_given(self.before_readings, predicate)
        return np.log((given * no_and_yes(self.of_readings - self.offset)).sum(axis=1) + 1e-300)

    def relevance(self, predicate: int) -> Array:
        """Return the chance that the rule hinges on a predicate."""
        if_no, if_yes = self.rule.proba_given(self.before_readings, predicate)[:, 1]
        return np.abs(if_yes - if_no)

    def variance(self) -> Array:
        """Return the variance of each item's relevance that is due to each predicate (columns)."""
        relevance = np.column_stack([self.relevance(j) for j in range(self.rule.n_predicates)])
        return self.predicate_proba * (1 - self.predicate_proba) * relevance**2

    @cached_property
    def predicate_proba(self) -> Array:
        """The probability that each predicate holds."""
        if len(self.posteriors) == self.rule.n_predicates:
            return np.column_stack([yes for _, yes in self.before_readings])
        predicates, rows = range(self.rule.n_predicates), np.arange(len(self.proba))
        return np.column_stack([self.joint(j, rows)[1].sum(axis=0) for j in predicates])

    @cached_property
    def machine_proba(self) -> Array:
        """The probability that an item is in, from its features alone."""
        return expit(rule_log_odds(self.rule, self.prior[: self.rule.n_predicates]) + self.offset)

    @property
    def rejected(self) -> Array:
        """Whether the answers about an item tell against it."""
        return self.proba < self.machine_proba * (1 - 1e-6)

    def after_votes(self, question: int, voter: int, rows: Array, chances: Array) -> Array:
        """Return the chance of each outcome of a voter's next votes, jointly with out and in.

        `chances` has that of each outcome by the question's answer and level of difficulty. The
        result has the shape (n_outcomes, 2, len(rows)).
        """
        levels, kept, otherwise = self.posteriors[question].outlook(rows, voter)
        joint = self.joint(question, rows)
        astray = joint * (1 - kept[:, None])
        joint += otherwise[:, None] * astray.sum(axis=0) - astray
        states = (levels[:, :, None] * joint[:, None]).reshape(chances[0].size, -1)
        return (chances.reshape(len(chances), -1) @ states).reshape(len(chances), 2, -1)
