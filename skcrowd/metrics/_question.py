"""The votes and gold labels on one predicate, and the outcomes that can be counted from them.

Without gold labels, a count rests on the model's probabilities. Their posterior alone is too
narrow: a small error in calibration moves every item the same way, so it does not average out over
a pool. That error is given a prior here, as a shift of the log-odds. docs/estimates.md has the
formula, and docs/benchmarks_learning.md how often the intervals held.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import betaincinv

from skcrowd._utils import Array
from skcrowd.aggregation import VoteAggregator
from skcrowd.metrics._prediction_powered import Count
from skcrowd.votes import MISSING, UNNAMED, Votes, answer_codes

# The shift also reaches items that look certain, as if this share of them were like any other.
CONTAMINATION = 0.05
# The standard deviation of that shift.
SHIFT_STD = 1.05
# A class may also be off by about one item in this many.
UNSEEN_AMONG = 20
# Without gold labels, a prediction is a prior with this weight, which the votes then calibrate.
TRUST = 0.8
# This share of the disagreements between votes and predictions is a further standard deviation.
DISPUTED_SHARE = 0.5


def count_variance(proba: Array, n_classes: int) -> float:
    """Return the variance of a count, around the sum of the items' probabilities."""
    share = proba.sum() / max(len(proba), 1)
    blurred = (1 - CONTAMINATION) * proba + CONTAMINATION * share
    slope = np.sum(blurred * (1 - blurred))  # of the count, by the shift
    unseen = len(proba) / UNSEEN_AMONG * 2 / n_classes
    return slope + (SHIFT_STD * slope) ** 2 + unseen**2


@dataclass(frozen=True)
class ModelCount(Count):
    """A count for which there is no sample."""

    model_variance: float

    def interval(self, confidence: float) -> Array:
        """Return the model's estimate, and the ends of a beta distribution around it.

        One whose mean is within a standard deviation of 0 or 1 would be a spike with hardly any
        tail, so it is moved that far in, and stretched back on that side.
        """
        n = self.n_items
        if not n:
            return np.zeros(3)
        rate, std = self.estimate / n, min(np.sqrt(self.model_variance) / n, 0.5)
        centre = np.clip(rate, std, 1 - std)
        size = max(centre * (1 - centre) / std**2 - 1, 1)
        tails = (1 - confidence) / 2, (1 + confidence) / 2
        lower, upper = betaincinv(size * centre, size * (1 - centre), tails)
        lower = min(lower, rate) - max(centre - rate, 0)
        upper = max(upper, rate) + max(rate - centre, 0)
        return np.clip([self.estimate, np.floor(n * lower), np.ceil(n * upper)], 0, n)


@dataclass(frozen=True)
class Question:
    """Some items' gold labels, and guesses at their classes that saw none of those."""

    gold: Array
    guesses: Array  # by item, class and source
    predicted: Array  # by item and classifier
    has_sample: bool  # whether any item of the whole pool has a gold label

    @classmethod
    def of(cls, votes: Votes, predictions: Sequence[Array] = ()) -> Self:
        """Guess from the votes on one predicate."""
        if not votes.labelled.any():
            (name,) = votes.predicates.tolist()
            about = "" if name == UNNAMED else f" on {name!r}"
            raise ValueError(f"There are neither votes nor gold labels{about} to estimate from.")
        gold, prior = votes.gold_codes[:, 0], None
        predicted = np.array(predictions, dtype=np.intp).reshape(-1, len(votes)).T
        has_sample = bool((gold != MISSING).any())
        # With nothing to check them by, predictions are evidence too. Otherwise every doubt that
        # the votes leave would count against the classifier.
        if predicted.size and not has_sample:
            said = (predicted[..., None] == np.arange(len(votes.classes))).mean(axis=1)
            prior = TRUST * said + (1 - TRUST) / len(votes.classes)
        without_gold = np.full_like(votes.gold_codes, MISSING)
        guesses = _guesses(replace(votes, gold_codes=without_gold, items_given=np.True_), prior)
        return cls(gold, guesses, predicted, has_sample)

    def __len__(self) -> int:
        return len(self.gold)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(
            self.gold[rows], self.guesses[rows], self.predicted[rows], self.has_sample
        )

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return self.guesses.shape[1]

    def outcome(self, values: Array) -> tuple[Array, Array, Array]:
        """Return the guesses at an outcome, where it is known, and what it is there.

        `values` has its value under each class, for all items or in a row for each.
        """
        used = np.flatnonzero(np.atleast_2d(values).any(axis=0))  # one, for the share of a class
        values = np.broadcast_to(values, self.guesses.shape[:2])
        guesses = np.einsum("nk,nks->ns", values[:, used], self.guesses[:, used])
        return guesses, self.gold != MISSING, values[np.arange(len(self)), self.gold]

    def count(self, values: Array) -> Count:
        """Add up an outcome that is from 0 to 1, such as whether an item is of some class."""
        guesses, is_sampled, truth = self.outcome(values)
        if self.has_sample:
            return Count.of(guesses, is_sampled, truth)
        proba = guesses[:, :1]
        variance = count_variance(proba[:, 0], self.n_classes)
        if self.predicted.shape[1]:
            values = np.broadcast_to(values, self.guesses.shape[:2])
            claimed = np.take_along_axis(values, self.predicted, axis=1).mean(axis=1)
            variance += (DISPUTED_SHARE * np.abs(proba[:, 0] - claimed).sum()) ** 2
        return ModelCount(**vars(Count.of(proba, is_sampled, truth)), model_variance=variance)


def questions(votes: Votes, predictions: Sequence[Array] = ()) -> list[Question]:
    """Return a question for each predicate. Each classifier's predictions have a column for it."""
    return [
        Question.of(votes.select(name), [each[:, column] for each in predictions])
        for column, name in enumerate(votes.predicates.tolist())
    ]


def _guesses(votes: Votes, prior: Array | None) -> Array:
    """Return, by item and class, the model's posterior, the share of the votes and the mean score.

    The plainer ones are often better with voters who err together, and the sample weighs them all.
    """
    n_classes = len(votes.classes)
    if not votes.n_votes:
        return np.full((len(votes), n_classes, 1), 1 / n_classes)
    proba = np.asarray(VoteAggregator().fit(votes, prior=prior).predict_proba(votes, prior=prior))
    n_votes = np.diff(votes.indptr)[:, None]
    totals = [votes.counts()[:, 0]]
    if votes.scores is not None and n_classes == 2:
        is_yes = answer_codes(votes.classes) == 1
        said = np.where(np.isnan(votes.scores), is_yes[votes.label_codes], votes.scores)
        yes = np.bincount(votes.rows, said, len(votes))[:, None]
        totals.append(np.where(is_yes, yes, n_votes - yes))
    means = [np.where(n_votes, total / n_votes.clip(1), proba) for total in totals]
    return np.stack([proba, *means], axis=-1)
