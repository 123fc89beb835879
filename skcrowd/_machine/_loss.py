"""The logistic loss for labels that are known only through votes.

Logits have shape (n_rows, n_models, n_logits). Two classes have one logit, as in scikit-learn.
"""

import numpy as np

from skcrowd._utils import LOG_FLOOR, Array, last_max, last_sum


def class_logits(logits: Array) -> Array:
    """Give each class a logit, where two classes shared one."""
    if logits.shape[-1] > 1:
        return logits
    return np.moveaxis(np.multiply.outer([-0.5, 0.5], logits[..., 0]), 0, -1)


class MarginalLoss:
    """``-log sum_z P(z | x) P(votes | z)``. For a known label, that is the cross-entropy."""

    def __init__(self, log_likelihood: Array) -> None:
        relative = log_likelihood - last_max(log_likelihood)
        self.likelihood = np.exp(relative.clip(LOG_FLOOR))[:, None]
        self.if_no, self.if_yes = self.likelihood[..., :1].copy(), self.likelihood[..., -1:].copy()

    def __call__(self, logits: Array) -> tuple[Array, Array, Array]:
        """Return each row's loss, prior ``p`` and posterior ``q``. The gradient is ``p - q``."""
        odds = logits.clip(LOG_FLOOR, -LOG_FLOOR)
        np.exp(odds, out=odds)
        if logits.shape[-1] > 1:
            posterior = odds * self.likelihood
            total, joint = last_sum(odds), last_sum(posterior)
            odds /= total
            posterior /= joint
            return np.log(total / joint)[..., 0], odds, posterior
        yes = odds * self.if_yes
        total, joint = 1 + odds, yes + self.if_no
        return np.log(total / joint)[..., 0], odds / total, yes / joint
