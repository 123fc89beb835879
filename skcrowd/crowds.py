"""Crowds to rehearse with: simulated voters, or recorded votes played back.

Only the classes here ever read an answer key.
"""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, check_scalar

from skcrowd._utils import Array, Seed, per_predicate
from skcrowd.votes import Votes
from skcrowd.votes._encoding import MISSING, decode
from skcrowd.votes._targets import binary_target

__all__ = ["SimulatedCrowd"]


class SimulatedCrowd(BaseEstimator):
    """Voters who answer yes/no questions from an answer key, with errors.

    The crowd holds no data: the key is the ``y`` of ``ActiveHybridClassifier.fit``, so it follows
    the rows wherever scikit-learn shuffles them.

    Parameters
    ----------
    accuracy : float, or a list or dict with one per predicate, default=0.9
        How often a vote is right.
    accuracy_range : (float, float), optional
        Instead, draw the accuracy uniformly: once per named worker, or per anonymous vote.
    sensitivity, specificity : float, or a list or dict with one per predicate, optional
        Replace the accuracy where the truth is yes, and where it is no.
    n_workers : int, optional
        Name the workers 0, 1, ... Each answers a pair at most once. By default votes are anonymous.
    spammer_share : float, default=0.0
        The share of workers, the lowest-numbered, or of anonymous votes that toss a coin.
    hard_share : float, default=0.0
        The share of (item, predicate) pairs that are hard for everybody.
    hard_accuracy : float, default=0.5
        The accuracy on those. Below 0.5, voters err together.

    Examples
    --------
    >>> from skcrowd.crowds import SimulatedCrowd
    >>> votes = SimulatedCrowd(0.8, n_workers=10).sample([0, 1] * 500, n_votes=3, random_state=0)
    >>> votes
    Votes(1000 items, 3000 votes, 10 workers, 1 predicates, 2 classes)
    >>> round(float(votes[1::2].to_long()["label"].mean()), 1)
    0.8
    """

    def __init__(
        self,
        accuracy: Any = 0.9,
        *,
        accuracy_range: tuple[float, float] | None = None,
        sensitivity: Any = None,
        specificity: Any = None,
        n_workers: int | None = None,
        spammer_share: float = 0.0,
        hard_share: float = 0.0,
        hard_accuracy: float = 0.5,
    ) -> None:
        self.accuracy = accuracy
        self.accuracy_range = accuracy_range
        self.sensitivity = sensitivity
        self.specificity = specificity
        self.n_workers = n_workers
        self.spammer_share = spammer_share
        self.hard_share = hard_share
        self.hard_accuracy = hard_accuracy

    def sample(self, y: Any, n_votes: int = 3, random_state: Seed = None) -> Votes:
        """Collect the same number of votes on every item and predicate.

        Parameters
        ----------
        y : array-like of shape (n_items,) or (n_items, n_predicates)
            The truth.
        n_votes : int, default=3
        random_state : int, RandomState or None

        Returns
        -------
        Votes
        """
        check_scalar(n_votes, "n_votes", Integral, min_val=1)
        key, _ = binary_target(y, None, len(y))
        item, predicate, _ = np.indices((*key.gold_codes.shape, n_votes)).reshape(3, -1)
        answers = Simulation(self, key, check_random_state(random_state)).answer(item, predicate)
        return Votes.from_long(answers, items=key.items, predicates=key.predicates, classes=[0, 1])


class Voters:
    """A crowd at work on one pool. It remembers how often each pair has been asked."""

    def __init__(self, key: Votes) -> None:
        self.key = key
        self.n_asked: Array = np.zeros(key.gold_codes.shape, dtype=np.int64)

    def answer(self, item: Array, predicate: Array) -> pd.DataFrame:
        """Return a long table with a row per request, and no label where votes have run out."""
        pair = item * self.n_asked.shape[1] + predicate
        turn = self.n_asked[item, predicate] + pd.Series(pair).groupby(pair).cumcount().to_numpy()
        np.add.at(self.n_asked, (item, predicate), 1)
        worker, label = self._vote(item, predicate, turn)
        return pd.DataFrame(
            {
                "item": item,
                "predicate": self.key.predicates[predicate],
                "worker": pd.Series(worker, dtype=worker.dtype),
                "label": np.where(label == MISSING, np.nan, label),
            }
        )

    def _vote(self, item: Array, predicate: Array, turn: Array) -> tuple[Array, Array]:
        raise NotImplementedError


class Simulation(Voters):
    """A `SimulatedCrowd` answering from the gold labels of `key`."""

    def __init__(self, crowd: SimulatedCrowd, key: Votes, rng: np.random.RandomState) -> None:
        super().__init__(key)
        if (key.gold_codes == MISSING).any():
            raise ValueError("A simulated crowd needs a true label for every pair to answer from.")
        for name in ("spammer_share", "hard_share", "hard_accuracy"):
            if not 0 <= (share := getattr(crowd, name)) <= 1:
                raise ValueError(f"{name} must be between 0 and 1; got {share}.")
        if crowd.accuracy_range is not None and np.shape(crowd.accuracy_range) != (2,):
            raise ValueError(f"accuracy_range must be a pair; got {crowd.accuracy_range!r}.")
        rates = np.array(
            [
                per_predicate(getattr(crowd, name), key.predicates, name)
                for name in ("specificity", "sensitivity", "accuracy")
            ],
            dtype=float,
        )
        stated = np.append(rates, () if crowd.accuracy_range is None else crowd.accuracy_range)
        if ((stated < 0) | (stated > 1)).any() or np.isnan(rates[2]).any():
            raise ValueError(f"Accuracies must lie between 0 and 1; got {crowd!r}.")
        self.crowd, self.rng = crowd, rng
        self.by_truth, self.accuracy = rates[:2], rates[2]
        self.hard = rng.random_sample(self.n_asked.shape) < crowd.hard_share
        if crowd.n_workers is not None:
            n = check_scalar(crowd.n_workers, "n_workers", Integral, min_val=1)
            self.talent = rng.random_sample(n)
            # A stride coprime to n visits every worker once before any comes back.
            strides = np.flatnonzero(np.gcd(np.arange(n), n) == 1)
            self.first, self.stride = (
                rng.randint(n, size=self.hard.shape),
                rng.choice(strides, self.hard.shape),
            )

    def _vote(self, item: Array, predicate: Array, turn: Array) -> tuple[Array, Array]:
        crowd, truth = self.crowd, self.key.gold_codes[item, predicate]
        if crowd.n_workers is None:
            worker, available = np.full(len(item), None), np.ones(len(item), dtype=bool)
            talent, spam = self.rng.random_sample((2, len(item)))
        else:
            worker = (
                self.first[item, predicate] + turn * self.stride[item, predicate]
            ) % crowd.n_workers
            available = turn < crowd.n_workers
            talent, spam = self.talent[worker], (worker + 0.5) / crowd.n_workers
        accuracy = self.accuracy[predicate]
        if crowd.accuracy_range is not None:
            accuracy = np.interp(talent, (0, 1), crowd.accuracy_range)
        by_truth = self.by_truth[truth, predicate]
        accuracy = np.where(np.isnan(by_truth), accuracy, by_truth)
        accuracy[self.hard[item, predicate]] = crowd.hard_accuracy
        accuracy[spam < crowd.spammer_share] = 0.5
        right = self.rng.random_sample(len(item)) < accuracy
        return worker, np.where(available, truth == right, MISSING)


class Replay(Voters):
    """Hands out each recorded vote of `key` once, in random order."""

    def __init__(self, key: Votes, rng: np.random.RandomState) -> None:
        super().__init__(key)
        self.order = np.lexsort((rng.random_sample(key.n_votes), key.predicate_codes, key.rows))
        self.n_recorded = key.counts().sum(axis=2)
        self.start = np.cumsum(self.n_recorded).reshape(self.n_recorded.shape) - self.n_recorded

    def _vote(self, item: Array, predicate: Array, turn: Array) -> tuple[Array, Array]:
        available = turn < self.n_recorded[item, predicate]
        vote = self.order[(self.start[item, predicate] + turn) * available]
        worker = decode(self.key.worker_codes[vote], self.key.workers)
        return worker, np.where(available, self.key.label_codes[vote], MISSING)
