"""One predicate's machine: a classifier per fold, whose scores the votes later calibrate."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from skcrowd._crossfit import N_FOLDS, HeldOutScores
from skcrowd._utils import Array, Matrix, seeded
from skcrowd.linear_model import CrowdLogisticRegression
from skcrowd.linear_model._design import total_variance
from skcrowd.linear_model._loss import MarginalLoss
from skcrowd.linear_model._solver import Solution, solve

# Prior variance of the default machine's logits.
LOGIT_VARIANCE = 2.0
# Scores level off toward this many deviations. A machine's surest cases are still wrong at times,
# and a straight calibration line would blame those errors on the voters.
SCORE_LIMIT = 2.0
# Each training carries on from the last, so a few steps keep up with the votes.
STEPS_PER_TRAINING = 8
# Labels of each class with which another classifier is first tried, and with which it must work.
FEWEST_PER_CLASS, AMPLE_PER_CLASS = 6, 30


@dataclass(frozen=True)
class Rows:
    """Items as the machines see them."""

    X: Matrix
    with_topics: Matrix
    fingerprints: Array
    folds: Array  # needed for training only


class Machine:
    """Scores rows for one predicate, in standard deviations from the pool's mean.

    This base class knows nothing and scores every row zero: it is the crowd on its own.
    """

    uses_topics = False

    def __init__(self) -> None:
        self.centre, self.spread = np.zeros(N_FOLDS), np.inf
        self.held_out = HeldOutScores.of(np.array([], dtype=np.uint64), np.array([]))

    def train(self, rows: Rows, labelled: Array, log_likelihood: Array) -> Array:
        """Learn from the `labelled` row numbers, and return a score for every row."""
        X, folds = rows.with_topics if self.uses_topics else rows.X, rows.folds[labelled]
        if len(labelled):
            self._fit(X[labelled], log_likelihood, folds[:, None] != np.arange(N_FOLDS))
        raw = self._raw_scores(X)
        # Each fold's intercept leans away from its held-out rows; centring takes that out.
        self.centre = raw.mean(axis=0)
        raw -= self.centre
        self.spread = np.sqrt(np.mean(raw**2))
        if self.spread < 1e-9:
            self.spread = np.inf
        scores = self._level_off(raw.mean(axis=1))
        scores[labelled] = self._level_off(raw[labelled, folds])
        self.held_out = HeldOutScores.of(rows.fingerprints[labelled], scores[labelled])
        return scores

    def score(self, rows: Rows) -> Array:
        """Score any rows, each with models that never saw its votes."""
        X = rows.with_topics if self.uses_topics else rows.X
        scores = self._level_off((self._raw_scores(X) - self.centre).mean(axis=1))
        return self.held_out.recall(rows.fingerprints, scores)

    def __deepcopy__(self, memo: Any) -> Self:
        return copy(self)  # training replaces attributes and never changes them in place

    def _level_off(self, centred: Array) -> Array:
        return SCORE_LIMIT * np.tanh(centred / (self.spread * SCORE_LIMIT))

    def _fit(self, X: Matrix, log_likelihood: Array, in_training: Array) -> None:
        pass

    def _raw_scores(self, X: Matrix) -> Array:
        return np.zeros((X.shape[0], N_FOLDS))


class CrowdMachine(Machine):
    """`CrowdLogisticRegression`'s objective, with all folds solved at once and warm-started."""

    def __init__(self, n_features: int, C: float, uses_topics: bool) -> None:
        super().__init__()
        self.C, self.uses_topics = C, uses_topics
        self.solution = Solution.zeros(n_features, N_FOLDS, n_classes=2)

    def _fit(self, X: Matrix, log_likelihood: Array, in_training: Array) -> None:
        loss = MarginalLoss(log_likelihood)
        self.solution = solve(
            X, loss, in_training.astype(float), self.solution, C=self.C, max_iter=STEPS_PER_TRAINING
        )

    def _raw_scores(self, X: Matrix) -> Array:
        return self.solution.logits(X)[..., 0]


class PlainMachine(Machine):
    """Any scikit-learn classifier, trained on the label that each item's votes favour."""

    def __init__(self, estimator: Any) -> None:
        super().__init__()
        self.estimator = estimator
        self.models: list[Any] = []

    def _fit(self, X: Matrix, log_likelihood: Array, in_training: Array) -> None:
        # Labels come from the votes alone. A posterior would carry one fold's votes to another.
        evidence = log_likelihood[:, 1] - log_likelihood[:, 0]
        y, certainty = (evidence > 0).astype(int), np.abs(np.tanh(evidence / 2))
        training = [np.flatnonzero(mask & (certainty > 0.1)) for mask in in_training.T]
        if min(np.bincount(y[rows], minlength=2).min() for rows in training) < FEWEST_PER_CLASS:
            return
        weighted = has_fit_parameter(self.estimator, "sample_weight")
        try:
            models = [
                clone(self.estimator).fit(
                    X[rows], y[rows], **({"sample_weight": certainty[rows]} if weighted else {})
                )
                for rows in training
            ]
            for model in models:
                model.predict(X[:1])
        except ValueError:
            # Many classifiers need some number of rows; a real fault shows once there are more.
            if min(np.bincount(y[rows]).min() for rows in training) >= AMPLE_PER_CLASS:
                raise
        else:
            self.models = models

    def _raw_scores(self, X: Matrix) -> Array:
        if not self.models:
            return super()._raw_scores(X)
        if hasattr(self.models[0], "decision_function"):
            return np.column_stack([model.decision_function(X) for model in self.models]).astype(
                float
            )
        if hasattr(self.models[0], "predict_proba"):
            proba = np.column_stack([model.predict_proba(X)[:, 1] for model in self.models])
            return logit(proba.astype(float).clip(0.005, 0.995))  # trees say 0 and 1
        return np.column_stack([model.predict(X) for model in self.models]).astype(float)


def make_machine(estimator: Any, rows: Rows, rng: np.random.RandomState) -> Machine:
    """Build the machine that a hybrid's ``estimator`` parameter describes."""
    if estimator is None:
        return Machine()
    if isinstance(estimator, str) and estimator == "auto":
        # This penalty gives logits the same prior spread whatever the scale of the features.
        C = LOGIT_VARIANCE / total_variance(rows.with_topics)
        return CrowdMachine(rows.with_topics.shape[1], C, uses_topics=True)
    if not isinstance(estimator, BaseEstimator) or not is_classifier(estimator):
        raise ValueError(f"estimator must be a classifier, 'auto' or None; got {estimator!r}.")
    if type(estimator) is CrowdLogisticRegression and estimator.class_weight is None:
        return CrowdMachine(rows.X.shape[1], estimator.C, uses_topics=False)
    return PlainMachine(seeded(estimator, rng))
