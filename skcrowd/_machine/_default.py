"""The default machine: a logistic regression that works from one example, or from none.

Beside the voted items, it learns from the pool's mean, whose label is the base rate. That is how
unvoted items teach it. A lone relevant item is contrasted with the pool rather than with a few
noes, and noes among the best-scoring items do not turn it against all that is like them.
"""

import numpy as np
import scipy.sparse as sp

from skcrowd._machine._features import column_moments
from skcrowd._machine._folds import N_FOLDS
from skcrowd._machine._machines import LogisticMachine, SoftLabels
from skcrowd._utils import LOG_FLOOR, Array, Matrix

# The prior variance of the logits. It sets the penalty, whatever the scale of the features.
LOGIT_VARIANCE = 4.0
# The pool's mean weighs as much as this many examples of the rarer class: many if this machine
# alone picks what is voted on, and few if other questions or classes have a say in that.
POOL_WEIGHT_ALONE, POOL_WEIGHT_AMONG_OTHERS = 60.0, 10.0
# Each training carries on from the last, so a few steps keep up with the votes.
STEPS_PER_TRAINING = 6


class DefaultMachine(LogisticMachine):
    """Logistic regression with balanced classes, which also learns from the pool's mean."""

    def __init__(self, pool: Matrix, n_classes: int, alone: bool) -> None:
        mean, square = column_moments(pool, np.ones(pool.shape[0]))
        C = LOGIT_VARIANCE / max(float(np.sum(square - mean**2)), 1e-12)
        super().__init__(len(mean), n_classes, C=C, max_iter=STEPS_PER_TRAINING)
        self.pool_weight = POOL_WEIGHT_ALONE if alone else POOL_WEIGHT_AMONG_OTHERS
        self.mean = (sp.csr_array if sp.issparse(pool) else np.array)(mean[None], dtype=pool.dtype)

    def loosen(self, factor: float) -> None:
        """Divide the penalty by a factor."""
        self.options = self.options | {"C": factor * self.options["C"]}

    def _fit(self, X: Matrix, labels: SoftLabels, in_training: Array) -> None:
        # The mean comes once for each class, weighted by the base rates.
        base_rates, copies = labels.base_rates, np.zeros(self.n_classes, dtype=int)
        if sp.issparse(X):
            X = sp.vstack([X, self.mean[copies]], format="csr")
        else:
            X = np.vstack([X, self.mean[copies]])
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
