"""Machines: a classifier per fold, whose scores the votes later calibrate."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skcrowd._machine._features import sketch
from skcrowd._machine._folds import N_FOLDS, HeldOutScores, Pool
from skcrowd._machine._loss import MarginalLoss, class_logits
from skcrowd._machine._resampling import fit_around_samplers
from skcrowd._machine._solver import Solution, solve
from skcrowd._machine._weights import fit_weighted
from skcrowd._utils import Array, Matrix, last_max, softmax, take_rows

# Labels of each class with which another classifier is first tried, and with which it must work.
FEWEST_PER_CLASS, AMPLE_PER_CLASS = 2, 30
# Trees say 0 and 1, so probabilities are kept this far from zero, shared among the classes.
LEAST_PROBABILITY = 0.02
# A rough training has two copies, each on about half of the items, which cost one plain fit.
N_ROUGH_COPIES = 2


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
        return softmax(self.log_likelihood + np.log(self.base_rates))[0]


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
            self._fit(take_rows(X, labels.rows), labels, in_training)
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
        self._solve(X, labels.log_likelihood, in_training)

    def _solve(self, X: Matrix, log_likelihood: Array, weight: Array) -> None:
        start = self.solution or Solution.zeros(X.shape[1], N_FOLDS, self.n_classes)
        self.solution = solve(X, MarginalLoss(log_likelihood), weight, start, **self.options)

    def _raw_scores(self, X: Matrix) -> Array:
        return super()._raw_scores(X) if self.solution is None else self.solution.logits(X)


class PlainMachine(Machine):
    """Any scikit-learn classifier, trained on the label that each item's votes favour."""

    def __init__(self, estimator: Any, n_classes: int) -> None:
        super().__init__(n_classes)
        self.estimator = estimator
        self.models: list[Any] = []
        self.has_warned = False

    def train(self, pool: Pool, labels: SoftLabels, is_rough: bool = False) -> Array:
        """Fit fresh copies of the classifier, and return scores for all rows."""
        self.model_of_fold = np.arange(N_FOLDS) % (N_ROUGH_COPIES if is_rough else N_FOLDS)
        self.models = []
        return super().train(pool, labels)

    def _reliability(self, scores: Array) -> float:
        # The noise of an unstable classifier, such as a tree, attenuates the slope of one fold. It
        # cancels in their mean, which has that much less variance, but never less than by chance.
        return max(float(np.mean(scores**2)), 1 / N_FOLDS)

    def _fit(self, X: Any, labels: SoftLabels, in_training: Array) -> None:
        # The likelihood picks the label, or a rare class would never be selected on one vote.
        favoured = softmax(labels.log_likelihood)[0]
        y = favoured.argmax(axis=1)
        certainty = (last_max(favoured)[:, 0] * self.n_classes - 1) / (self.n_classes - 1)
        weights = (in_training * (certainty * (certainty > 0.1))[:, None]).T
        second_commonest = min(
            np.sort(np.bincount(y[weight > 0], minlength=2))[-2] for weight in weights
        )
        if second_commonest < FEWEST_PER_CLASS:
            return
        # Many classifiers need some number of rows; a real fault shows once there are more, as
        # there are with a model per fold.
        must_work = second_commonest >= AMPLE_PER_CLASS and len(weights) == N_FOLDS
        try:
            models = [self._fit_one(X, y, weight, must_work) for weight in weights]
            for model in models:
                model.predict(take_rows(X, np.arange(1)))
        except ValueError as error:
            if must_work or isinstance(error, TypeError):  # an invalid parameter is both
                raise
        else:
            self.models = models

    def _fit_one(self, X: Any, y: Array, weight: Array, must_work: bool) -> Any:
        rows = np.flatnonzero(weight)
        fit = partial(fit_weighted, X=take_rows(X, rows), y=y[rows], weight=weight[rows])
        model, obstacle = fit_around_samplers(self.estimator, fit)
        if obstacle and must_work and not self.has_warned:
            self.has_warned = True
            message = f"The classifier is trained without resampling while that fails: {obstacle}"
            warnings.warn(message, stacklevel=2)
        return model

    def _raw_scores(self, X: Any) -> Array:
        if not self.models:
            return super()._raw_scores(X)
        logits = [self._logits(model, X) for model in self.models]
        return np.stack([logits[each] for each in self.model_of_fold], axis=1)

    def _logits(self, model: Any, X: Any) -> Array:
        if hasattr(model, "decision_function"):
            known = model.decision_function(X).astype(float)
            known = class_logits(known.reshape(len(known), -1))
        elif hasattr(model, "predict_proba"):
            known = np.log(model.predict_proba(X) + LEAST_PROBABILITY / self.n_classes)
        else:
            known = (model.predict(X)[:, None] == model.classes_).astype(float)
        logits = np.full((len(known), self.n_classes), known.min(axis=1, keepdims=True))
        logits[:, model.classes_] = known
        if self.n_classes == 2:
            return logits[:, 1:] - logits[:, :1]
        return logits - logits.mean(axis=1, keepdims=True)
