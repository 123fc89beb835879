"""Each figure as a formula over counts: class shares, a classifier's scores, and mean grades.

An interval is an array of an estimate, a lower end and an upper end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from skcrowd._utils import Array, normalize
from skcrowd.metrics._prediction_powered import Count
from skcrowd.metrics._question import Question
from skcrowd.votes import MISSING

# By the positive items that a classifier chose, those that it did not, and all that it chose.
RETRIEVAL = {
    "precision": lambda hits, misses, n_chosen: hits / n_chosen,
    "recall": lambda hits, misses, n_chosen: hits / (hits + misses),
    "f1": lambda hits, misses, n_chosen: 2 * hits / (hits + misses + n_chosen),
}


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


def shares(question: Question, classes: Array) -> dict[Any, Figure]:
    """Return the share of each class."""
    counts = [question.count(values) for values in np.eye(question.n_classes)]
    # Each class is tuned on its own, so their estimates are scaled to fill the pool.
    found, total = np.transpose([(count.n_found, count.estimate) for count in counts])
    total = found + (len(question) - found.sum()) * normalize((total - found).clip(1e-300))
    return {
        name: _mean(replace(count, estimate=estimate))
        for name, count, estimate in zip(classes.tolist(), counts, total, strict=True)
    }


def scores(question: Question, positive: int | None) -> dict[str, Figure]:
    """Return the accuracy of one classifier and, given a positive class, how it finds that."""
    predicted, is_class = question.predicted[:, 0], np.eye(question.n_classes)
    if positive is None:
        return {"accuracy": _mean(question.count(is_class[predicted]))}
    # The items predicted to be positive, and the others, are two strata with a sample each.
    is_chosen = predicted == positive
    counts = [question[rows].count(is_class[positive]) for rows in (is_chosen, ~is_chosen)]
    n_chosen, n_items = int(is_chosen.sum()), len(question)
    if question.n_classes == 2:  # then all four follow from one confusion matrix
        accuracy = Figure(lambda hits, misses: 1 - (n_chosen - hits + misses) / n_items, counts)
    else:
        accuracy = _mean(question.count(is_class[predicted]))
    return {"accuracy": accuracy} | {
        name: Figure(partial(metric, n_chosen=n_chosen), counts)
        for name, metric in RETRIEVAL.items()
    }


def gains(question: Question, positive: int | None) -> dict[str, Figure]:
    """Return by how much the first of two classifiers' scores exceed the second's."""
    is_class = np.eye(question.n_classes)
    # Only the items on which they differ can tell them apart.
    disputed = question[question.predicted[:, 0] != question.predicted[:, 1]]
    first, second = is_class[disputed.predicted.T]
    wins = disputed.count((1 + first - second) / 2)
    figures = {
        "accuracy": Figure(lambda n: (2 * n - len(disputed)) / len(question), [wins], (-1, 1))
    }
    if positive is None:
        return figures
    by_first, by_second = (question.predicted == positive).T
    strata = by_first & by_second, by_first & ~by_second, by_second & ~by_first
    counts = [question[rows].count(is_class[positive]) for rows in (*strata, ~np.any(strata, 0))]

    def gain(
        name: str, both: Array, only_first: Array, only_second: Array, neither: Array
    ) -> Array:
        of_first = RETRIEVAL[name](both + only_first, only_second + neither, by_first.sum())
        return of_first - RETRIEVAL[name](both + only_second, only_first + neither, by_second.sum())

    return figures | {name: Figure(partial(gain, name), counts, (-1, 1)) for name in RETRIEVAL}


def mean_of(question: Question, grades: Array) -> dict[str, Figure]:
    """Return the mean of the classes' grades."""
    low, high = grades.min(), grades.max()
    return {"mean": _mean(question.count((grades - low) / (high - low)), low, high)}


def mean_gain(first: Question, second: Question, grades: Array) -> dict[str, Figure]:
    """Return the difference of two mean grades on the same items, paired if it can be."""
    span = np.ptp(grades)
    values = (grades - grades.min()) / span
    if not first.has_sample or not is_paired(first, second):
        counts = [first.count(values), second.count(values)]
        gain = Figure(lambda one, other: span * (one - other) / len(first), counts, (-span, span))
        return {"mean": gain}
    (guesses, is_sampled, truth), (others, _, other) = first.outcome(values), second.outcome(values)
    n_sources = min(guesses.shape[1], others.shape[1])
    guessed = (1 + guesses[:, :n_sources] - others[:, :n_sources]) / 2
    return {"mean": _mean(Count.of(guessed, is_sampled, (1 + truth - other) / 2), -span, span)}


def is_paired(first: Question, second: Question) -> bool:
    """Say whether the same items have gold labels."""
    return np.array_equal(first.gold == MISSING, second.gold == MISSING)


def _mean(count: Count, low: float = 0, high: float = 1) -> Figure:
    return Figure(lambda total: low + (high - low) * total / count.n_items, [count], (low, high))
