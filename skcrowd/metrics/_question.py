"""The votes and gold labels on one predicate, and the outcomes that can be counted from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skcrowd._utils import Array
from skcrowd.aggregation import VoteAggregator
from skcrowd.metrics._model_based import ModelCount, count_variance
from skcrowd.metrics._prediction_powered import Count
from skcrowd.votes import MISSING, UNNAMED, Votes, answer_codes

# Without gold labels a prediction starts with this weight, which the votes then calibrate. Where it
# differs from them, nobody knows who is right, for about this share of the items.
TRUST, DISPUTED_SHARE = 0.8, 0.5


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
