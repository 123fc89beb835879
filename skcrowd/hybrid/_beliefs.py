"""What is believed about a set of items, and what is wanted of them."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
from scipy.special import expit, log_expit
from sklearn.utils import check_scalar

from skcrowd._utils import Array
from skcrowd.workers._likelihood import Forecast

# An item is decided once it is this sure to be in, or out (Krivosheev et al.).
CONFIDENCE = 0.99


@dataclass(frozen=True)
class Beliefs:
    """The posterior over predicates. Arrays have shape (n_items, n_predicates)."""

    prior: Array  # log-odds from the machines alone
    evidence: Array  # log-likelihood ratio of the votes
    n_votes: Array
    forecasts: list[Forecast]  # of further votes, per predicate

    @cached_property
    def log_odds(self) -> Array:
        """The log-odds that each predicate holds."""
        return self.prior + self.evidence

    @cached_property
    def log_proba(self) -> Array:
        """The log-probability that each predicate holds."""
        return log_expit(self.log_odds)

    @cached_property
    def proba(self) -> Array:
        """The probability that an item is in: that all predicates hold."""
        return np.exp(self.log_proba.sum(axis=1))

    @cached_property
    def others(self) -> Array:
        """The probability that all predicates but this one hold."""
        return np.exp(self.log_proba.sum(axis=1, keepdims=True) - self.log_proba).clip(max=1)

    @property
    def machine_proba(self) -> Array:
        """The probability that an item is in, from its features alone."""
        return expit(self.prior).prod(axis=1)

    @property
    def undecided(self) -> Array:
        """Whether an item is still open."""
        return (self.proba <= CONFIDENCE) & (self.proba >= 1 - CONFIDENCE)

    @property
    def drift(self) -> Array:
        """How far a vote on each predicate moves the log-odds toward the truth, on average."""
        return np.array([forecast.drift for forecast in self.forecasts])

    def expected_cost(self) -> float:
        """Estimate the votes needed to decide every open item, by Wald's approximation.

        A vote moves the log-odds toward the truth by a known amount on average. An item that is in
        needs every predicate confirmed; one that is out needs only the cheapest refuted.
        """
        bound = np.log(CONFIDENCE / (1 - CONFIDENCE))
        drift = self.drift.clip(0.01)
        log_odds, proba = self.log_odds[self.undecided], self.proba[self.undecided]
        confirm = ((bound - log_odds).clip(0) / drift).sum(axis=1)
        refute = ((bound + log_odds).clip(0) / drift).min(axis=1)
        return float(proba @ confirm + (1 - proba) @ refute)


@dataclass(frozen=True)
class Goal:
    """The best F-beta, or else the fewest inclusions that reach a recall."""

    beta: float
    target_recall: float | None = None

    def __post_init__(self) -> None:
        check_scalar(self.beta, "beta", Real, min_val=0, include_boundaries="neither")
        if self.target_recall is not None and not 0 < self.target_recall <= 1:
            raise ValueError(f"target_recall must be in (0, 1]; got {self.target_recall}.")

    def threshold(self, proba: Array) -> float:
        """Return the probability from which items should be included.

        An item raises the expected F-beta if its probability exceeds ``F / (1 + beta^2)``.
        Iterating that (Dinkelbach's method) finds the best cut without sorting.
        """
        if self.target_recall is not None:
            ranked = np.sort(proba)[::-1]
            found = np.cumsum(ranked)
            return float(ranked[np.searchsorted(found, self.target_recall * found[-1])])
        threshold = 0.0
        while (
            better := self.expected(proba, proba >= threshold)[2] / (1 + self.beta**2)
        ) > threshold:
            threshold = better
        # If nothing at all seems relevant, the least irrelevant items are not worth including.
        return max(threshold, (1 - CONFIDENCE) / (1 + self.beta**2))

    def expected(self, proba: Array, included: Array) -> tuple[float, float, float]:
        """Return the expected precision, recall and F-beta of including these items."""
        precision, recall, f_beta = self.quality(proba @ included, proba.sum(), included.sum())
        return float(precision), float(recall), float(f_beta)

    def quality(self, found: Array, relevant: Array, n_included: int) -> Array:
        """Return precision, recall and F-beta from counts."""
        tiny, weight = 1e-300, self.beta**2
        f_beta = (1 + weight) * found / (weight * relevant + n_included + tiny)
        return np.array([found / (n_included + tiny), found / (relevant + tiny), f_beta])


@dataclass(frozen=True)
class Pace:
    """The share of a run's budget that is left, and the most votes a pair may get at once."""

    share_left: float = 0.0
    depth: int = 1


@dataclass(frozen=True)
class Ranking:
    """Votes worth buying, best first: a row number, a predicate number and a score for each."""

    item: Array
    predicate: Array
    score: Array
