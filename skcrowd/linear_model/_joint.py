"""One predicate's weights, fitted against the latent class model."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skcrowd._inference import (
    N_PASSES,
    Calibration,
    CrossEntropyLoss,
    LatentClassModel,
    LogisticMachine,
    MarginalLoss,
    Pool,
    Solution,
    class_logits,
    positive_slope,
    solve,
    weighted_squares,
)
from skcrowd._parameters import Parameters
from skcrowd._utils import Array, Matrix, last_sum, log_softmax, normalize
from skcrowd.votes import Votes
from skcrowd.workers import Panel

# The folds carry on from pass to pass, so a few steps of the solver keep up with the workers.
STEPS_PER_PASS = 10


@dataclass
class JointModel:
    """A classifier, whose output is the prior, and the workers, whose votes are the evidence."""

    latent: LatentClassModel
    solution: Solution
    class_weight: Array
    # What online learning goes on from.
    squared_gradients: Array | None = None
    n_seen: float = 0.0

    @classmethod
    def start(cls, panel: Panel, n_features: int) -> Self:
        """Return a model that knows nothing."""
        n_classes = len(panel.base_rates)
        latent = LatentClassModel(panel, Calibration.of_logits(n_classes))
        return cls(latent, Solution.zeros(n_features, 1, n_classes), np.ones(n_classes))

    def logits(self, X: Matrix) -> Array:
        """Return the classifier's logit for each class."""
        return class_logits(self.solution.logits(X)[:, 0])

    def unweighted_log_prior(self, X: Matrix) -> Array:
        """Return the classifier's log-probabilities, without the tilt of the class weights."""
        return log_softmax(self.logits(X) - np.log(self.class_weight.clip(1e-12)))

    def log_prior(self, X: Matrix) -> Array:
        """Return the prior that a row's votes meet, which is blind to those votes."""
        if self.latent.machine is None:
            return self.unweighted_log_prior(X)
        return self.latent.log_prior(self.latent.score(X))

    def fit(
        self, X: Matrix, votes: Votes, weight: Array, class_weight: Any, **options: Any
    ) -> tuple[int, bool]:
        """Estimate everything; return the number of steps and whether it converged."""
        if not (used := votes.labelled & (weight > 0)).all():
            X, votes, weight = X[used], votes[used], weight[used]
        latent, log_prior = self.latent, np.zeros(len(votes.classes))
        if votes.n_votes:
            log_prior = self._cross_fit(X, votes, weight, options)
        else:
            latent.machine = None

        evidence = latent.evidence(votes)
        proba, _ = evidence.posterior(log_prior)
        self.class_weight = class_weights(class_weight, votes.classes, weight @ proba)
        if class_weight is None:
            loss: Any = MarginalLoss(evidence.log_likelihood)
        else:  # weights inside the posterior would distort the workers, so they come only here
            targets = proba * self.class_weight
            loss = CrossEntropyLoss(normalize(targets + 1e-300))
            weight = weight * last_sum(targets)[:, 0]
        self.solution = solve(X, loss, weight[:, None], self.solution, **options)
        if votes.n_votes and class_weight is None:
            parameters = latent.panel.parameters
            self.solution = _calibrated(self.solution, parameters, options["fit_intercept"])

        _, p, q = loss(self.solution.logits(X))
        squared = weight[:, None] * (p - q)[:, 0] ** 2
        self.squared_gradients = np.vstack([weighted_squares(X, squared), squared.sum(axis=0)])
        self.n_seen = len(weight)
        n_iter = max(latent.n_iter, self.solution.n_iter)
        return n_iter, latent.converged and self.solution.converged

    def _cross_fit(self, X: Matrix, votes: Votes, weight: Array, options: dict[str, Any]) -> Array:
        """Fit the workers against held-out logits, and return the prior that those give."""
        latent, n_classes = self.latent, len(votes.classes)
        briefly = options | {"max_iter": STEPS_PER_PASS}
        machine = LogisticMachine(X.shape[1], n_classes, standardised=False, **briefly)
        if isinstance(latent.machine, LogisticMachine):
            machine.solution = latent.machine.solution
        else:
            latent.start_from_majority(votes, weight)
        latent.machine = machine
        limits = {name: options[name] for name in ("max_iter", "tol")}
        scores = latent.fit(
            votes, Pool.of(X, votes.items), weight=weight, n_passes=N_PASSES, **limits
        )
        folds = machine.solution
        self.solution = Solution(
            folds.coef.mean(axis=1)[:, None], folds.intercept.mean(axis=0)[None]
        )
        return latent.log_prior(scores)


def _calibrated(solution: Solution, parameters: Parameters, fit_intercept: bool) -> Solution:
    """Fold the held-out slope and intercepts into the weights."""
    slope, shift = positive_slope(parameters), parameters["intercept"] * fit_intercept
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
