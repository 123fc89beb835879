"""Logistic losses for uncertain labels.

Logits have shape (n_rows, n_models, n_logits). Two classes have one logit, as in scikit-learn.
A loss maps them to each row's value, the classifier's probabilities ``p`` and the targets ``q``.
Its gradient is ``p - q``.
"""

import numpy as np
from scipy.special import expit

from skcrowd._utils import LOG_FLOOR, Array, last_max, last_sum, log_softmax, softmax


def class_logits(logits: Array) -> Array:
    """Give each class a logit, where two classes shared one."""
    if logits.shape[-1] > 1:
        return logits
    return np.moveaxis(np.multiply.outer([-0.5, 0.5], logits[..., 0]), 0, -1)


def probabilities(logits: Array) -> Array:
    """Return one probability per logit."""
    return expit(logits) if logits.shape[-1] == 1 else softmax(logits)[0]


class MarginalLoss:
    """``-log sum_z P(z | x) P(votes | z)``, whose target is the posterior."""

    fixed_targets = False

    def __init__(self, log_likelihood: Array) -> None:
        self.likelihood = np.exp((log_likelihood - last_max(log_likelihood)).clip(LOG_FLOOR))[
            :, None
        ]
        self.if_no, self.if_yes = self.likelihood[..., :1].copy(), self.likelihood[..., -1:].copy()

    def __call__(self, logits: Array) -> tuple[Array, Array, Array]:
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


class CrossEntropyLoss:
    """``-sum_z targets[z] log P(z | x)``."""

    fixed_targets = True

    def __init__(self, targets: Array) -> None:
        self.targets = targets[:, None]

    def __call__(self, logits: Array) -> tuple[Array, Array, Array]:
        value = -last_sum(self.targets * log_softmax(class_logits(logits)))[..., 0]
        return value, probabilities(logits), self.targets[..., -logits.shape[-1] :]


Loss = MarginalLoss | CrossEntropyLoss
