"""What is believed about a set of items: their predicates, and whether the rule holds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit, logit

from skcrowd._model import Emission, Evidence
from skcrowd._terms import DECIDED, Rule
from skcrowd._utils import Array, normalize

# Log-odds beyond this are certainty. Products over 20 predicates must still be told from zero.
MAX_LOG_ODDS = 700


def no_and_yes(log_odds: Array) -> Array:
    """Return the chances of no and of yes along a new first axis, each to full precision."""
    return expit(np.multiply.outer([-1, 1], log_odds.clip(-MAX_LOG_ODDS, MAX_LOG_ODDS)))


def rule_log_odds(rule: Rule, log_odds: Array) -> Array:
    """Return the log-odds that a rule holds, from those of independent predicates in columns."""
    out, is_in = np.log(rule.proba([no_and_yes(column) for column in log_odds.T]) + 1e-30)
    return is_in - out


@dataclass(frozen=True)
class Beliefs:
    """The posterior of each item.

    The *questions* are the predicates, followed by the whole rule if readings can answer it. The
    predicates are independent but for those readings.
    """

    rule: Rule
    prior: Array  # (n_items, n_predicates) log-odds from the machines alone
    evidence: list[Evidence]  # of the answers to each question
    n_votes: Array  # (n_items, n_questions)
    offset: Array  # (n_items or 1,) what a machine for the whole rule adds to its log-odds
    confusion: Array  # (n_questions, 2, 2) an unseen voter's P(label | truth)
    without_shared_error: Callable[[], "Beliefs"]

    @cached_property
    def apparent(self) -> "Beliefs":
        """The beliefs about how the items appear to voters, which is all that votes can settle."""
        return self.without_shared_error()

    @cached_property
    def log_ratios(self) -> list[Array]:
        """The log-likelihood ratio of the answers to each question."""
        return [yes - no for no, yes in (each.log_likelihood.T for each in self.evidence)]

    @cached_property
    def before_readings(self) -> list[Array]:
        """The chances of no and yes for each predicate, from all but the answers to the rule."""
        return [no_and_yes(odds + self.log_ratios[j]) for j, odds in enumerate(self.prior.T)]

    @cached_property
    def of_readings(self) -> Array:
        """The likelihood of the answers to the rule, with its offset, if it fails and holds."""
        has_readings = len(self.evidence) > self.rule.n_predicates
        return no_and_yes(self.offset + (self.log_ratios[-1] if has_readings else 0))

    @cached_property
    def proba(self) -> Array:
        """The probability that an item is in."""
        out, is_in = self.rule.proba(self.before_readings) * self.of_readings + [[1e-300], [0]]
        return is_in / (out + is_in)

    @property
    def log_marginal(self) -> Array:
        """The log-probability of all the answers about each item."""
        log_priors = [log_expit(np.outer(log_odds, [-1, 1])) for log_odds in self.prior.T]
        offset, of_predicates = (
            no_and_yes(self.offset),
            no_and_yes(rule_log_odds(self.rule, self.prior)),
        )
        of_rule = (
            self.rule.proba(self.before_readings) * offset / (of_predicates * offset).sum(axis=0)
        )
        log_priors.append(np.log(normalize(of_rule.T) + 1e-300))
        pairs = zip(self.evidence, log_priors, strict=False)
        answers = [evidence.posterior(log_prior)[1] for evidence, log_prior in pairs]
        return np.sum(answers, axis=0) + np.log(of_rule.sum(axis=0))

    def joint(self, question: int, rows: Array | slice = slice(None)) -> Array:
        """Return the chance of each answer to a question (first axis) with out and in (second)."""
        if question == self.rule.n_predicates:
            return np.eye(2)[:, :, None] * [1 - self.proba[rows], self.proba[rows]]
        beliefs = [each[:, rows] for each in self.before_readings]
        joint = self.rule.proba_given(beliefs, question) * beliefs[question][:, None]
        joint *= np.broadcast_to(self.of_readings, (2, len(self.prior)))[:, rows]
        return joint / (joint.sum(axis=(0, 1)) + 1e-300)

    def message(self, predicate: int) -> Array:
        """Return the log-likelihood of the readings, by the truth of one predicate."""
        given = self.rule.proba_given(self.before_readings, predicate) * self.of_readings
        return np.log(given.sum(axis=1) + 1e-300).T

    def relevance(self, predicate: int) -> Array:
        """Return the chance that the rule hinges on a predicate."""
        if_no, if_yes = self.rule.proba_given(self.before_readings, predicate)[:, 1]
        return np.abs(if_yes - if_no)

    @cached_property
    def predicate_proba(self) -> Array:
        """The probability that each predicate holds."""
        if len(self.evidence) == self.rule.n_predicates:
            return np.column_stack([yes for _, yes in self.before_readings])
        predicates = range(self.rule.n_predicates)
        return np.column_stack([self.joint(j)[1].sum(axis=0) for j in predicates])

    @cached_property
    def machine_proba(self) -> Array:
        """The probability that an item is in, from its features alone."""
        return expit(rule_log_odds(self.rule, self.prior) + self.offset)

    @property
    def rejected(self) -> Array:
        """Whether the answers about an item tell against it."""
        return self.proba < self.machine_proba * (1 - 1e-6)

    @property
    def undecided(self) -> Array:
        """Whether an item is still open."""
        return (self.proba <= DECIDED) & (self.proba >= 1 - DECIDED)

    def next_run(
        self, question: int, rows: Array, emission: Emission, voter: int, length: int
    ) -> Array:
        """Return the chance of each number of yeses in a run, jointly with out and with in.

        The run has `length` votes like a voter's. The shape is (length + 1, 2, len(rows)).
        """
        runs = self.evidence[question].next_run(rows, emission, voter, length)
        return np.einsum("kzn,zrn->krn", runs, self.joint(question, rows))

    def expected_cost(self) -> float:
        """Estimate the votes needed to decide every open item, by Wald's approximation.

        A vote moves a predicate's log-odds toward the truth by a known amount on average.
        """
        drifts = drift(self.confusion[: self.rule.n_predicates])
        log_odds = logit(self.predicate_proba[self.undecided].clip(1e-12, 1 - 1e-12))
        votes = (logit(DECIDED) + np.array([log_odds, -log_odds])).clip(0) / np.clip(
            drifts, 0.01, None
        )
        proba = self.proba[self.undecided]
        return float(
            proba @ self.rule.cheapest(votes, 1) + (1 - proba) @ self.rule.cheapest(votes, 0)
        )


def drift(confusion: Array) -> Array:
    """Return how far a first vote moves the log-odds toward the truth, by each confusion matrix."""
    if_no, if_yes = confusion[:, :, 1].clip(1e-9, 1 - 1e-9).T
    return (if_yes - if_no) * (logit(if_yes) - logit(if_no)) / 2
