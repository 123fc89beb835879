"""Figures that are made of counts, and their intervals.

An interval is an array of an estimate, a lower end and an upper end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from skcrowd._estimates._prediction_powered import Count
from skcrowd._utils import Array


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
        is_open = [tuple(each[1:]) == c.possible for each, c in zip(intervals, counts, strict=True)]
        return combined(self.formula, intervals, np.array(is_open)).clip(*self.limits)


def combined(formula: Callable[..., Array], intervals: Array, is_open: Array) -> Array:
    """Return the interval of a formula, from those of its independent arguments (rows).

    Each argument in turn is put at its ends, and the moves that follow add in squares, downward and
    upward apart. This is the method of variance estimates recovery (Donner and Zou, 2012).
    An argument that `is_open` to all its possible values may well be at an end, so it starts there.
    """
    rows = np.arange(len(intervals))

    def one_at_a_time(start: Array) -> Array:
        """Return the formula with each argument (rows) at its start, and at its two ends."""
        moved = np.column_stack([start, intervals[:, 1:]])
        with np.errstate(invalid="ignore", divide="ignore"):
            return formula(*np.where(np.eye(len(rows))[..., None], moved, start[:, None, None]))

    around_estimate = one_at_a_time(intervals[:, 0])
    if np.isnan(around_estimate).all():
        return np.full(3, np.nan)
    ends = []
    for sign in (-1, 1):
        farthest = (sign * around_estimate).argmax(axis=1)
        values = sign * one_at_a_time(intervals[rows, farthest * is_open])
        end = values[0, 0] + np.linalg.norm((values.max(axis=1) - values[0, 0]) * ~is_open)
        # A ratio that may be one of nothing could be anything.
        ends.append(sign * (np.inf if np.isnan(end) else end))
    return np.array([around_estimate[0, 0], *ends])
