"""Machines: a classifier per fold, whose scores the votes later calibrate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skcrowd._machine._features import sketch
from skcrowd._machine._folds import N_FOLDS, HeldOutScores, Pool
from skcrowd._machine._solver import MarginalLoss, Solution, class_logits, solve
from skcrowd._utils import Array, Matrix, softmax, take_rows


@dataclass(frozen=True)
class SoftLabels:
    """What the votes on some rows say, apart from the features."""

    rows: Array
    log_likelihood: Array  # (len(rows), n_classes)
    weight: Array
    base_rates: Array

    @property
    def proba(self) -> Array:
        """The posterior from votes alone. With features, one fold's votes would reach another."""
        return softmax(self.log_likelihood + np.log(self.base_rates))


class Machine:
    """Scores rows, each with models that never saw its votes.

    This base class knows nothing and scores every row zero: it is the crowd on its own.
    """

    # Scores are in standard deviations from the pool's mean, and unless they have to stay linear in
    # the features they grow only logarithmically, since a rare class makes for a long tail.
    is_linear = False
    # Which model leaves out each fold.
    model_of_fold = np.arange(N_FOLDS)

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.centre, self.spread, self.reliability = np.zeros(1), np.ones(1), 1.0
        self.held_out = HeldOutScores(np.array([]), np.array([]))

    def train(self, pool: Pool, labels: SoftLabels, is_rough: bool = False) -> Array:
        """Learn from the labels, and return scores for all rows, of shape (n_rows, n_classes).

        A training that `is_rough` will be followed by another, so it may save time.
        """
        X, fold = pool.X, pool.folds[labels.rows]
        if len(fold):
            left_out = self.model_of_fold[fold, None] == np.unique(self.model_of_fold)
            in_training = labels.weight[:, None] * ~left_out
            voted = X if len(fold) == len(pool.folds) else take_rows(X, labels.rows)
            self._fit(voted, labels, in_training)
        raw = self._raw_scores(X)
        # Each fold's intercept leans away from its held-out rows; centring takes that out.
        self.centre = np.einsum("nfk->fk", raw) / len(raw)
        raw -= self.centre
        spread = np.sqrt(np.einsum("nfk,nfk->f", raw, raw) / raw[:, 0].size)[:, None]
        self.spread = np.where(spread > 1e-6 * np.abs(self.centre).max() + 1e-30, spread, np.inf)
        scores = np.einsum("nfk,f->nk", raw, 1 / (N_FOLDS * self.spread[:, 0]))
        self.reliability = self._reliability(scores)
        scores /= self.reliability
        scores[labels.rows] = raw[labels.rows, fold] / self.spread[fold]
        scores = self._finish(scores)
        self.held_out = HeldOutScores(pool.sketches[labels.rows], scores[labels.rows])
        return scores

    def score(self, X: Any, held_out: bool) -> Array:
        """Score rows by the mean of the folds, or known ones by their `held_out` scores."""
        raw = (self._raw_scores(X) - self.centre) / self.spread
        scores = self._finish(raw.mean(axis=1) / self.reliability)
        return self.held_out.recall(sketch(X), scores) if held_out else scores

    def _reliability(self, scores: Array) -> float:
        """Return what to divide the folds' mean by, so that a single fold's slope suits it."""
        return 1.0

    def _finish(self, scores: Array) -> Array:
        return class_logits(scores if self.is_linear else np.arcsinh(scores))

    def _fit(self, X: Any, labels: SoftLabels, in_training: Array) -> None:
        pass

    def _raw_scores(self, X: Any) -> Array:
        """Return an array of shape (n_rows, n_folds, n_logits); two classes have one logit."""
        return np.zeros((X.shape[0], N_FOLDS, 1 if self.n_classes == 2 else self.n_classes))


class LogisticMachine(Machine):
    """Logistic regression on the votes' likelihood, with all folds solved at once."""

    def __init__(self, n_classes: int, is_linear: bool = False, **options: Any) -> None:
        super().__init__(n_classes)
        self.is_linear, self.options = is_linear, options
        self.solution: Solution | None = None

    def _fit(self, X: Matrix, labels: SoftLabels, in_training: Array) -> None:
        # Rows whose votes favour no class teach nothing, and in a rough pass they may be most.
        if (teaches := np.ptp(labels.log_likelihood, axis=1) > 0).all():
            self._solve(X, labels.log_likelihood, in_training)
        else:
            self._solve(X[teaches], labels.log_likelihood[teaches], in_training[teaches])

    def _solve(self, X: Matrix, log_likelihood: Array, weight: Array) -> None:
        start = self.solution or Solution.zeros(X.shape[1], N_FOLDS, self.n_classes)
        self.solution = solve(X, MarginalLoss(log_likelihood), weight, start, **self.options)

    def _raw_scores(self, X: Matrix) -> Array:
        return super()._raw_scores(X) if self.solution is None else self.solution.logits(X)
