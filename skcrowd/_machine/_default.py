"""The default machine: a logistic regression that works from one example, or from none.

Beside the voted items, it learns from the pool's mean, whose label is the base rate. That is how
unvoted items teach it. A lone relevant item is contrasted with the pool rather than with a few
noes, and noes among the best-scoring items do not turn it against all that is like them.
"""

import numpy as np

from skcrowd._machine._folds import N_FOLDS, Pool
from skcrowd._machine._machines import LogisticMachine, SoftLabels
from skcrowd._utils import LOG_FLOOR, Array, Matrix

# The prior variance of the logits. It sets the penalty, whatever the scale of the features.
LOGIT_VARIANCE = 4.0
# The pool's mean weighs as much as this many examples of the rarer class: many if this machine
# alone picks what is voted on, and few if other questions or classes have a say in that.
POOL_WEIGHT_ALONE, POOL_WEIGHT_AMONG_OTHERS = 60.0, 10.0
# A training starts from the last one's weights, so it needs few steps; more after a rough pass.
USUAL_STEPS, FULL_STEPS = 4, 8


class DefaultMachine(LogisticMachine):
    """Logistic regression with balanced classes, which also learns from the pool's mean."""

    def __init__(self, n_classes: int, alone: bool) -> None:
        super().__init__(n_classes, tol=0)
        self.was_rough = False
        self.pool_weight = POOL_WEIGHT_ALONE if alone else POOL_WEIGHT_AMONG_OTHERS

    def train(self, pool: Pool, labels: SoftLabels, is_rough: bool = False) -> Array:
        """Learn from the labels and the pool's mean, and return scores for all rows."""
        mean, square = pool.moments
        variance = max(float(np.sum(square - mean**2)), 1e-12)
        n_steps, self.was_rough = FULL_STEPS if self.was_rough else USUAL_STEPS, is_rough
        self.options = self.options | {
            "C": LOGIT_VARIANCE / variance,
            "centre": mean,
            "max_iter": n_steps,
        }
        return super().train(pool, labels, is_rough)

    def _fit(self, X: Matrix, labels: SoftLabels, in_training: Array) -> None:
        # The mean comes once for each class, weighted by the base rates.
        base_rates = labels.base_rates
        of_mean = 2 * self.pool_weight * base_rates / (1 - base_rates @ base_rates)
        weight = np.vstack(
            [
                balancing_weights(labels)[:, None] * in_training,
                np.tile(of_mean[:, None], N_FOLDS),
            ]
        )
        certain = LOG_FLOOR * (1 - np.eye(self.n_classes))
        self._solve(X, np.vstack([labels.log_likelihood, certain]), weight)


def balancing_weights(labels: SoftLabels) -> Array:
    """Weigh the rows so that the commonest class counts no more than the others do on average."""
    proba = labels.proba
    sizes = labels.weight @ proba + 1
    typical = (sizes.sum() - sizes.max()) / (len(sizes) - 1)
    return proba @ np.minimum(typical / sizes, 1)
