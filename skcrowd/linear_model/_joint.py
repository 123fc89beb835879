"""One predicate's classifier and workers, and their joint estimation in batch."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skcrowd._crossfit import N_FOLDS, Calibration, HeldOutScores, deal_folds, fingerprint
from skcrowd._utils import Array, Matrix, last_sum, log_softmax, normalize
from skcrowd.linear_model._design import weighted_squares
from skcrowd.linear_model._loss import CrossEntropyLoss, MarginalLoss, class_logits
from skcrowd.linear_model._solver import Solution, solve
from skcrowd.votes import Votes
from skcrowd.workers import WorkerModel
from skcrowd.workers._likelihood import Ballots

# Solver steps and EM steps in each round of the alternation; both carry on from the last round.
SOLVER_STEPS, EM_STEPS = 10, 3
# Rounds end when the held-out log-likelihood per item gains less than this many times `tol`.
ROUND_TOLERANCE = 10
# How far the slope and the intercepts of the held-out logits are expected to be from 1 and 0.
SLOPE_DEVIATION, INTERCEPT_DEVIATION = 0.5, 1.0

# The classifier has half a say once it explains this share of the uncertainty about the classes.
HALF_SAY = 0.04


@dataclass
class JointModel:
    """A classifier, whose output is the prior, and the workers, whose votes are the evidence."""

    workers: WorkerModel
    solution: Solution
    class_weight: Array
    folds: Solution | None = None
    calibration: Calibration | None = None
    held_out: HeldOutScores | None = None
    # What online learning goes on from.
    squared_gradients: Array | None = None
    n_seen: float = 0.0

    @classmethod
    def start(cls, workers: WorkerModel, n_features: int) -> "JointModel":
        """Return a model that knows nothing."""
        n_classes = len(workers.classes_)
        return cls(workers, Solution.zeros(n_features, 1, n_classes), np.ones(n_classes))

    def logits(self, X: Matrix) -> Array:
        """Return the classifier's logit for each class."""
        return class_logits(self.solution.logits(X)[:, 0])

    def log_prior(self, X: Matrix) -> Array:
        """Return the prior that a row's votes meet: unweighted, and blind to those votes."""
        logits = self.logits(X) - np.log(self.class_weight.clip(1e-12))
        if self.held_out is not None:
            logits = self.held_out.recall(fingerprint(X), logits)
        return log_softmax(logits)

    def fit(
        self, X: Matrix, votes: Votes, weight: Array, class_weight: Any, **options: Any
    ) -> tuple[int, bool]:
        """Estimate everything; return the number of steps and whether it converged."""
        if not (used := votes.labelled & (weight > 0)).all():
            X, votes, weight = X[used], votes[used], weight[used]
        ballots = self.workers._ballots(votes, weight, enrol=True)
        n_rounds, converged = 0, True
        self.held_out = None
        if votes.n_votes:
            n_rounds, converged = self._alternate(X, votes.items, ballots, options)

        evidence = self.workers._evidence(ballots)
        prior = self.log_prior(X) if votes.n_votes else np.zeros(ballots.n_classes)
        proba, _ = evidence.posterior(prior)
        self.class_weight = class_weights(class_weight, self.workers.classes_, weight @ proba)
        if class_weight is None:
            loss: Any = MarginalLoss(evidence.log_likelihood)
        else:  # weights inside the E-step would distort the workers, so they come only here
            targets = proba * self.class_weight
            loss, weight = (
                CrossEntropyLoss(normalize(targets + 1e-300)),
                weight * last_sum(targets)[:, 0],
            )
        self.solution = solve(X, loss, weight[:, None], self.solution, **options)
        if votes.n_votes and class_weight is None and self.calibration is not None:
            self.solution = _calibrated(self.solution, self.calibration, options["fit_intercept"])

        _, p, q = loss(self.solution.logits(X))
        squared = weight[:, None] * (p - q)[:, 0] ** 2
        by_feature = weighted_squares(X, squared)
        self.squared_gradients, self.n_seen = (
            np.vstack([by_feature, squared.sum(axis=0)]),
            len(weight),
        )
        return max(n_rounds, self.solution.n_iter, 1), converged and self.solution.converged

    def _alternate(
        self, X: Matrix, items: Array, ballots: Ballots, options: dict[str, Any]
    ) -> tuple[int, bool]:
        """Run EM with each item's prior taken from a classifier that never saw its votes.

        A classifier that has seen an item's votes confirms them, and makes every worker look good.
        Votes alone cannot tell a weak classifier from a sharp one with poor voters, so its say in
        the posterior grows with how much better it predicts held-out votes than no features do.
        """
        workers, fingerprints, n_classes = self.workers, fingerprint(X), ballots.n_classes
        fold = deal_folds(fingerprints, items)
        in_training = ballots.weight[:, None] * (fold[:, None] != np.arange(N_FOLDS))
        fresh = self.folds is None
        if self.folds is None or self.calibration is None:
            workers._guess_from_majority(ballots)
            workers._fit(ballots, max_iter=EM_STEPS, tol=0)
            self.folds = Solution.zeros(X.shape[1], N_FOLDS, n_classes)
            self.calibration = Calibration.prior(
                np.append(1, np.zeros(n_classes)),
                np.append(SLOPE_DEVIATION, np.full(n_classes, INTERCEPT_DEVIATION)),
            )
        evidence, base_rates = workers._evidence(ballots), np.log(workers.class_prior_)
        votes_alone, without_features = evidence.posterior(base_rates)
        half_say = HALF_SAY * -(workers.class_prior_ @ base_rates)

        gain, n_rounds, converged = -np.inf, 0, False
        briefly: dict[str, Any] = options | {"max_iter": SOLVER_STEPS}
        while n_rounds < options["max_iter"] and not converged:
            n_rounds, earlier_gain = n_rounds + 1, gain
            loss = MarginalLoss(evidence.log_likelihood)
            self.folds = solve(X, loss, in_training, self.folds, **briefly)
            # Each fold's intercept leans away from its held-out rows; centring takes that out.
            logits = self.folds.logits(X)
            logits -= logits.mean(axis=0) - logits.mean(axis=(0, 1))
            scores = class_logits(logits[np.arange(len(fold)), fold])[..., None]
            if fresh and n_rounds == 1:  # or those who outvoted a good worker would keep their lead
                workers._forget_individuals()
                evidence = workers._evidence(ballots)
            for _ in range(EM_STEPS):
                self.calibration = self.calibration.step(
                    scores, evidence.log_likelihood, ballots.weight
                )
                log_prior = log_softmax(self.calibration.logits(scores))
                proba, with_features = evidence.posterior(log_prior)
                gain = np.average(with_features - without_features, weights=ballots.weight)
                say = max(gain, 0) ** 2 / (gain**2 + half_say**2)
                workers._update(evidence, say * proba + (1 - say) * votes_alone)
                evidence = workers._evidence(ballots)
            converged = gain - earlier_gain < ROUND_TOLERANCE * options["tol"]

        self.held_out = HeldOutScores.of(fingerprints, say * log_prior + (1 - say) * base_rates)
        coef, intercept = self.folds.coef.mean(axis=1), self.folds.intercept.mean(axis=0)
        self.solution, self.class_weight = (
            Solution(coef[:, None], intercept[None]),
            np.ones(n_classes),
        )
        return n_rounds, converged


def _calibrated(solution: Solution, calibration: Calibration, fit_intercept: bool) -> Solution:
    """Fold the held-out slope and intercepts into the weights."""
    slope, shift = calibration.parameters[0], calibration.parameters[1:] * fit_intercept
    shift = np.diff(shift) if len(shift) == 2 else shift
    return replace(
        solution, coef=slope * solution.coef, intercept=slope * solution.intercept + shift
    )


def class_weights(setting: Any, classes: Array, totals: Array) -> Array:
    """Return each class's weight, balancing the expected `totals` of the true classes if asked."""
    if isinstance(setting, str) and setting == "balanced":
        return totals.sum() / (len(classes) * totals.clip(1e-12))
    if setting is None:
        return np.ones(len(classes))
    if not isinstance(setting, dict) or not set(setting) <= set(classes.tolist()):
        raise ValueError(
            f"class_weight must be 'balanced' or a dict over {classes.tolist()}; got {setting!r}."
        )
    return np.array([setting.get(label, 1.0) for label in classes.tolist()], dtype=float)
