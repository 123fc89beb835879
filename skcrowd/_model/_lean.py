"""Leaning: the one way in which a class turns into another, at each step of the model.

An item has *looks*, a distribution over the classes that follows the machine's score. To *lean* is
to drop a class for one that is drawn from the looks. Arrays in this module have the items along
their last axis, and the classes along the one before.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skcrowd._utils import LOG_FLOOR, Array

# Leaning is hidden, so votes hold about this share of the information that they would if not.
HIDDEN = 0.25


def scaled_exp(logs: Array) -> tuple[Array, Array]:
    """Return ``exp(logs - top)``, kept above zero, and each item's greatest entry `top`."""
    top = logs.max(axis=tuple(range(logs.ndim - 1)))
    values = logs - top
    np.maximum(values, LOG_FLOOR / 4, out=values)
    return np.exp(values, out=values), top


def class_softmax(logits: Array) -> Array:
    """Return the softmax over the classes."""
    if len(logits) == 2:  # which needs one exponential, and not two
        odds = np.exp((logits[1] - logits[0]).clip(LOG_FLOOR / 4, -LOG_FLOOR / 4))
        no = 1 / (1 + odds)
        return np.array([no, odds * no])
    odds, _ = scaled_exp(logits)
    return odds / odds.sum(axis=0)


@dataclass(frozen=True)
class Lean:
    """``P(after = c | before = a) = (1 - rate[a]) [c = a] + rate[a] looks[c]``."""

    rate: Array  # with a further first axis if it depends on the item's difficulty
    looks: Array

    @classmethod
    def at_odds(cls, odds: Array, looks: Array) -> Self:
        """Return the step with ``P(c | a) ∝ looks[c] (n_classes [c = a] + odds[a])``.

        The less an item looks like its class, the likelier that class is to be dropped.
        """
        return cls(odds / (odds + len(looks) * looks), looks)

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(take(self.rate, rows), take(self.looks, rows))

    def likelihood(self, after: Array) -> Array:
        """Carry a likelihood of the class after the step back to the class before it."""
        return (1 - self.rate) * after + self.rate * (self.looks * after).sum(axis=0)

    def reversed(self, before: Array) -> tuple[Array, Self]:
        """Return the distribution after the step, and the step back from it, by Bayes' rule."""
        dropped = before * self.rate + 1e-300
        drawn = self.looks * dropped.sum(axis=0)
        after = before - dropped + drawn
        return after, type(self)(drawn / after, dropped / dropped.sum(axis=0))

    def split(self, ratio: Array, after: Array) -> tuple[Array, Array, Array]:
        """Return expected counts: of the class that is kept, that is dropped, and that is drawn.

        `after` is a likelihood, and `ratio` the count of each class before the step over
        ``likelihood(after)``.
        """
        leaning, drawn = ratio * self.rate, self.looks * after
        dropped = leaning * drawn.sum(axis=0)
        keeping = ratio - leaning
        if ratio.ndim > 2:
            keeping, leaning = keeping.sum(axis=0), leaning.sum(axis=0)
        return keeping * after, dropped, drawn * leaning.sum(axis=0)

    def gradients(self, before: Array, dropped: Array, drawn: Array) -> tuple[Array, Array]:
        """Differentiate a step that is `at_odds`: by their logs, and by the looks' logits."""
        expected = before * self.rate
        by_log_odds = dropped - expected
        surplus = by_log_odds
        if before.ndim > 2:
            surplus, expected = surplus.sum(axis=0), expected.sum(axis=0)
        return by_log_odds, drawn - surplus - self.looks * expected.sum(axis=0)


def take(values: Array, rows: slice | Array) -> Array:
    """Take some items, unless all of them share one entry."""
    if values.shape[-1] == 1:
        return values
    return values[..., rows] if isinstance(rows, slice) else values.take(rows, axis=-1)
