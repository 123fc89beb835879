"""Figures that are made of counts, and their intervals.

An interval is an array of an estimate, a lower end and an upper end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from skcrowd._utils import Array
from skcrowd.metrics._prediction_powered import Count


@dataclass(frozen=True)
class Figure:
    """A formula over independent counts, and the least and the most that it can be."""

    formula: Callable[..., Array]
    counts: Sequence[Count]
    limits: tuple[float, float] = (0, 1)

    def interval(self, confidence: float, gold_share: float | None = None) -> Array:
        """Return the interval, or the one to expect if this share of the pool had gold labels."""
        counts = self.counts if gold_share is None else [c.planned(gold_share) for c in self.counts]
        intervals = np.array([count.interval(confidence) for count in counts])
        possible = np.array([count.possible for count in counts])
        return combined(self.formula, intervals, intervals[:, 1:] == possible).clip(*self.limits)


def combined(formula: Callable[..., Array], intervals: Array, is_limit: Array) -> Array:
    """Return the interval of a formula, from those of its independent arguments (rows).

    Each argument in turn is put at its ends, and the moves that follow add in squares, downward and
    upward apart. This is the method of variance estimates recovery (Donner and Zou, 2012).
    An end that `is_limit` of what is possible may well be the truth, so moves start there too.
    """
    is_start = np.column_stack([np.ones(len(intervals), dtype=bool), is_limit])
    starts = np.array(list(product(*map(np.compress, is_start, intervals)))).T
    # By argument, start, the argument that moves, and the end that it moves to.
    is_still = is_limit[:, None] | (starts != intervals[:, :1])[..., None]
    ends = np.where(is_still, starts[..., None], intervals[:, None, 1:])
    is_moved = np.eye(len(intervals), dtype=bool)[:, None, :, None]
    with np.errstate(invalid="ignore", divide="ignore"):
        at_start = formula(*starts)
        moved = formula(*np.where(is_moved, ends[:, :, None], starts[..., None, None]))
    moves = moved - at_start[:, None, None]
    lower = np.min(at_start - np.linalg.norm(moves.min(axis=2).clip(max=0), axis=1))
    upper = np.max(at_start + np.linalg.norm(moves.max(axis=2).clip(min=0), axis=1))
    if np.isnan(lower) and not np.isnan(moved).all():
        lower, upper = -np.inf, np.inf  # a ratio that may be one of nothing could be anything
    return np.array([at_start[0], lower, upper])
