"""One predicate's weights, fitted against the latent class model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skcrowd._machine import (
    LogisticMachine,
    MarginalLoss,
    Pool,
    Solution,
    class_logits,
    solve,
    weighted_squares,
)
from skcrowd._model import AFRESH, FURTHER, LatentClassModel, Window, go_online
from skcrowd._utils import LOG_FLOOR, Array, Matrix, last_sum, softmax
from skcrowd.votes import Votes
from skcrowd.workers import WorkerModel, build_model, label_shares


@dataclass
class JointModel:
    """A classifier, whose output is the prior, and the workers, whose votes are the evidence."""

    settings: WorkerModel
    latent: LatentClassModel
    solution: Solution
    class_weight: Array
    # What online learning goes on from.
    squared_gradients: Array | None = None
    n_seen: float = 0.0
    checked: Window | None = None  # the latest rows that have both votes and a gold label

    @classmethod
    def start(cls, settings: WorkerModel, votes: Votes, n_features: int) -> Self:
        """Return a model that knows nothing but how often each label is given."""
        n_classes = len(votes.classes)
        latent = build_model(settings, label_shares(votes), source={})
        go_online(latent)
        return cls(settings, latent, Solution.zeros(n_features, 1, n_classes), np.ones(n_classes))

    def logits(self, X: Matrix) -> Array:
        """Return the classifier's logit for each class."""
        return class_logits(self.solution.logits(X)[:, 0])

    def scores(self, X: Matrix) -> Array:
        """Return the scores that the latent model takes, which no class weight has moved."""
        if self.latent.machine is None:
            logits = self.logits(X) - np.log(self.class_weight.clip(1e-12))
            return logits - last_sum(logits) / logits.shape[1]
        return self.latent.score(X)

    def fit(
        self, X: Matrix, votes: Votes, weight: Array, class_weight: Any, seed: int, **options: Any
    ) -> tuple[int, bool]:
        """Estimate everything; return the number of steps and whether it converged."""
        if not (used := votes.labelled & (weight > 0)).all():
            X, votes, weight = X[used], votes[used], weight[used]
        self.n_seen, self.checked = len(weight), None
        if votes.n_votes:
            proba = self._cross_fit(Pool.of(X, votes.items, seed), votes, weight, options)
        else:
            proba = 1.0 * (votes.gold_codes == np.arange(len(votes.classes)))
            go_online(self.latent)
        self.class_weight = class_weights(class_weight, votes.classes, weight @ proba)

        if votes.n_votes:
            self.solution = self._mean_of_folds(options["fit_intercept"])
        else:
            weighted = (weight * (proba @ self.class_weight))[:, None]
            loss = MarginalLoss(LOG_FLOOR * (1 - proba))
            self.solution = solve(X, loss, weighted, self.solution, **options)
        residual = (softmax(self.logits(X)) - proba)[:, -self.solution.intercept.size :]
        squared = weight[:, None] * residual**2
        self.squared_gradients = np.vstack([weighted_squares(X, squared), squared.sum(axis=0)])
        n_iter = max(self.latent.n_iter, self.solution.n_iter)
        return n_iter, self.latent.converged and self.solution.converged

    def _cross_fit(self, pool: Pool, votes: Votes, weight: Array, options: dict[str, Any]) -> Array:
        """Fit the folds and the workers, and return each row's posterior."""
        machine, passes = LogisticMachine(len(votes.classes), is_linear=True, **options), AFRESH
        if isinstance(self.latent.machine, LogisticMachine):  # a warm start
            machine.solution, passes = self.latent.machine.solution, FURTHER
            self.latent.machine = machine
        else:
            self.latent = build_model(self.settings, label_shares(votes), machine)
        limits = {name: options[name] for name in ("max_iter", "tol")}
        scores = self.latent.fit(votes, pool, passes, weight=weight, **limits)
        return self.latent.posterior(votes, scores).proba

    def _mean_of_folds(self, fit_intercept: bool) -> Solution:
        """Return the folds' mean, times the slope that was fitted to their held-out scores.

        A class weight multiplies the odds of its class, as in the optimum of a weighted fit.
        """
        machine, n_classes = self.latent.machine, len(self.class_weight)
        assert isinstance(machine, LogisticMachine)
        assert machine.solution is not None
        folds = machine.solution
        at_zero, at_one = self.latent.prior_logits(np.outer([0, 1], np.ones(n_classes))).T
        slope = (at_one - at_zero)[0] / machine.spread

        def of_logits(by_class: Array) -> Array:
            return np.diff(by_class) if n_classes == 2 else by_class

        intercept = (slope * (folds.intercept - machine.centre)).mean(axis=0) + of_logits(at_zero)
        intercept = intercept * fit_intercept + of_logits(np.log(self.class_weight.clip(1e-12)))
        coef = (slope * folds.coef).mean(axis=1, keepdims=True)
        return Solution(coef, intercept[None], folds.n_iter, folds.converged)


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
