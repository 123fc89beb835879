"""Stopping at a recall target, by counting what people found in their last readings.

The test is that of Callaghan and Müller-Hansen (2020), taken over readings rather than records.
If recall were below the target, the readings still to be made would hide so many relevant items,
and the last ones would have been unlikely to find as few as they did. No model enters it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import bdtr

from skcrowd._decision.rule import Rule
from skcrowd._utils import Array
from skcrowd.votes import MISSING

# A run reads the likeliest items first. Its last readings are taken to have had at least these odds
# of finding a relevant item, against those that are left.
BIAS = 1.3


def p_value(is_hit: Array, n_found: int, n_left: int, target: float, bias: float = BIAS) -> float:
    """Return the chance of so few hits in the last readings, if recall were below the target.

    That is the least chance over all numbers of last readings.
    """
    if not n_left:
        return 0.0
    if not n_found:
        return 1.0
    # Among windows with the same hits the longest tells most, and it begins just after a hit.
    n_read = np.append(np.flatnonzero(is_hit[::-1]), len(is_hit))
    n_hits = np.arange(len(n_read))
    n_relevant = n_hits + too_many_missed(n_found, target)
    chance_of_each = 1 - (n_left / (n_left + n_read)) ** bias
    return float(bdtr(n_hits, n_relevant, chance_of_each).min())


def too_many_missed(n_found: int, target: float) -> int:
    """Return the fewest missed items that would put recall below the target."""
    return int(n_found / target - n_found + 1e-9) + 1


@dataclass(frozen=True)
class Order:
    """The order in which items were read, and since when each could have been."""

    items: Array  # of each answered request, in the order of asking
    since: Array  # for each item, the number of those that were asked before it was in the pool
    bias: float = BIAS  # the odds of a find in the last readings, against those that are left

    @classmethod
    def of(cls, items: Array, requests: Array, arrival: Array, bias: float = BIAS) -> Self:
        """Sort by the `requests`' numbers. An item's `arrival` is the first that it could get."""
        by_number = np.argsort(requests, kind="stable")
        return cls(items[by_number], np.searchsorted(requests[by_number], arrival), bias)

    @classmethod
    def none(cls, n_items: int) -> Self:
        """Return the order of a pool that nobody has read."""
        return cls(np.zeros(0, dtype=np.intp), np.zeros(n_items, dtype=np.intp))

    def window(self, is_open: Array) -> Array:
        """Return the readings that were drawn from among all the items that are still open.

        Earlier ones say nothing of items that came later. And once those are all read, their
        readings say nothing of the others.
        """
        newest = self.since[is_open].max(initial=0)
        later = self.items[newest:]
        return later[self.since[later] <= newest]


@dataclass(frozen=True)
class Readings:
    """How far the reference's people have got with each item.

    A *reading* is a set of answers that settles the rule. An item needs one or two, and a lead's
    answer counts as all that it needs.
    """

    n_needed: int
    n_for: Array  # the readings that include each item
    n_against: Array
    n_answers: Array  # (n_items, n_questions)
    is_settled: Array  # by a lead, or by a gold label
    order: Order

    @classmethod
    def of(cls, rule: Rule, counts: Array, trusted: Array, n_needed: int, order: Order) -> Self:
        """Count the readings in the screeners' answers and the trusted labels.

        `counts` is by answer, item and question, and `trusted` by item and question. A question
        beyond the predicates is the whole rule.
        """
        of_leads = n_needed * (trusted == np.arange(2)[:, None, None])
        counts = np.where(trusted == MISSING, counts, of_leads)
        by_all, by_leads = (_n_readings(rule, each, n_needed) for each in (counts, of_leads))
        is_settled = by_leads.sum(axis=0) > 0
        n_against, n_for = np.where(is_settled, by_leads, by_all)
        return cls(n_needed, n_for, n_against, counts.sum(axis=0), is_settled, order)

    @cached_property
    def is_found(self) -> Array:
        """Whether somebody has included an item, and no lead has overruled that."""
        return self.n_for > 0

    @cached_property
    def n_left(self) -> Array:
        """The readings that each item still needs."""
        return (self.n_needed - self.n_for - self.n_against).clip(0)

    @cached_property
    def is_open(self) -> Array:
        """Whether an item may still turn out to be a find."""
        return ~self.is_found & (self.n_left > 0)

    @cached_property
    def is_late(self) -> Array:
        """Whether an item is open, and among the last that came after the reading had begun."""
        since = self.order.since * self.is_open
        return (since == since.max()) & (since > 0)

    @cached_property
    def is_unfinished(self) -> Array:
        """Whether a reading has been begun, one predicate at a time, and may still be a find."""
        is_begun = self.n_answers.max(axis=1) > self.n_against
        return is_begun & self.is_open

    @property
    def is_disputed(self) -> Array:
        """Whether the screeners disagree on an item."""
        return self.is_found & (self.n_against > 0)

    def p_value(self, target: float, with_unfinished: bool = True) -> float:
        """Test that recall is below the target. Unfinished readings count as hits, if at all."""
        is_hit = self.is_found | (self.is_unfinished & with_unfinished)
        n_left = int(self.n_left[~self.is_found].sum())
        return p_value(
            self._hits(is_hit), int(self.is_found.sum()), n_left, target, self.order.bias
        )

    def n_to_go(self, proba: Array, target: float, confidence: float) -> int:
        """Foresee the readings that the test will take, if they find items as `proba` expects."""
        terms = proba, target, confidence
        return min(self._n_by_rank(*terms), self._n_by_catching_up(*terms))

    def should_catch_up(self, proba: Array, target: float, confidence: float) -> bool:
        """Return whether it is quicker to read all late items, so that earlier readings count."""
        terms = proba, target, confidence
        return self._n_by_catching_up(*terms) <= self._n_by_rank(*terms)

    def _n_by_catching_up(self, proba: Array, target: float, confidence: float) -> int:
        if not self.is_late.any():
            return int(self.n_left.sum()) + 1
        n_late = self.n_left * self.is_late
        caught_up = replace(self, n_against=self.n_against + n_late)
        return int(n_late.sum()) + caught_up.n_to_go(proba, target, confidence)

    def _n_by_rank(self, proba: Array, target: float, confidence: float) -> int:
        rows = np.flatnonzero(self.is_open)
        rows = rows[np.argsort(-proba[rows], kind="stable")]
        n_left = self.n_left[rows]
        n_finds = np.round(np.cumsum(np.repeat(proba[rows] / n_left, n_left))).astype(int)
        past, future = self._hits(self.is_found), np.diff(n_finds, prepend=0) > 0
        for n in np.unique(np.geomspace(1, max(len(future), 1), 100).round().astype(int)):
            n_found = int(self.is_found.sum() + future[:n].sum())
            is_hit = np.append(past, future[:n])
            n_after = max(len(future) - n, 0)
            if p_value(is_hit, n_found, n_after, target, self.order.bias) < 1 - confidence:
                break
        return int(n)

    def _hits(self, is_hit: Array) -> Array:
        """Return whether each reading was a hit, in order. An item's last requests date them.

        An item that is a hit has one reading, since further ones do not search for anything.
        """
        n_readings = np.where(is_hit, 1, self.n_needed - self.n_left)
        order = self.order.window(self.is_open)
        by_item = np.argsort(order, kind="stable")
        n_later = np.cumsum(np.bincount(order))[order[by_item]] - 1 - np.arange(len(by_item))
        counted = np.sort(by_item[n_later < n_readings[order[by_item]]])
        return is_hit[order[counted]]


def _n_readings(rule: Rule, counts: Array, most: int) -> Array:
    """Return how many times over each item's answers exclude it (first row), and include it."""
    of_predicates, of_rule = np.split(counts, [rule.n_predicates], axis=2)
    total = of_rule.sum(axis=2)
    for n_times in range(1, most + 1):
        lacking = (n_times - of_predicates).clip(0)
        total = total + [rule.cheapest(lacking, outcome) == 0 for outcome in (0, 1)]
    return total
