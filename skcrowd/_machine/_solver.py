"""Fit several logistic regressions at once, to labels that are known only through votes.

Logits have shape (n_rows, n_models, n_logits). Two classes have one logit, as in scikit-learn.
"""

from dataclasses import dataclass

import numpy as np

from skcrowd._machine._features import column_moments
from skcrowd._utils import LOG_FLOOR, Array, Matrix, last_max, last_sum

# Typical value of p (1 - p), for the preconditioner.
_CURVATURE = 0.1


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


@dataclass(frozen=True)
class Solution:
    """The weights of several models, and how the search ended."""

    coef: Array  # (n_features, n_models, n_logits)
    intercept: Array  # (n_models, n_logits)
    n_iter: int = 0
    converged: bool = True

    @classmethod
    def zeros(cls, n_features: int, n_models: int, n_classes: int) -> "Solution":
        """Return models that know nothing."""
        shape = (n_models, 1 if n_classes == 2 else n_classes)
        return cls(np.zeros((n_features, *shape), dtype=np.float32), np.zeros(shape))

    def logits(self, X: Matrix) -> Array:
        """Score every row with every model."""
        flat = X @ self.coef.reshape(len(self.coef), -1)
        return flat.reshape(X.shape[0], *self.intercept.shape) + self.intercept


def solve(
    X: Matrix,
    loss: MarginalLoss,
    weight: Array,
    start: Solution,
    *,
    C: float,
    fit_intercept: bool = True,
    max_iter: int = 100,
    tol: float = 1e-4,
    centre: Array | None = None,
) -> Solution:
    """Minimise ``sum(weight * loss) + |coef|^2 / (2 C)`` by preconditioned conjugate gradients.

    `weight` has a column per model, so that all folds share each pass over `X`. Logits are linear
    along a search direction, so the line search needs no further pass. That is why this is quicker
    than SciPy's L-BFGS on wide, sparse features; ``python -m benchmarks solver`` compares the two.

    The features are centred and scaled without touching `X`, which stays sparse. Any rows of `loss`
    and `weight` beyond those of `X` lie at the `centre`, which by default is the weighted mean.
    """
    n_rows, shape = X.shape[0], start.intercept.shape
    of_rows = weight[:n_rows].mean(axis=1)
    total = max(weight.sum(axis=0).mean(), 1e-30)
    mean, square = column_moments(X, of_rows)
    centre = mean * fit_intercept if centre is None else centre
    spread = of_rows.sum() * (square - 2 * mean * centre + centre**2).clip(0)
    scale = 1 / (_CURVATURE * spread + 1 / C + 1e-12)
    scale = np.append(scale, fit_intercept / (_CURVATURE * total))

    # The parameters have a row per feature, and a last one for the logits at the centre. Arrays of
    # that size have the precision of `X`.
    centre, transposed = centre.astype(X.dtype), X.T
    scale = scale.astype(X.dtype)[:, None].repeat(start.intercept.size, axis=1)
    coef = start.coef.reshape(len(mean), -1)
    parameters = np.vstack([coef, start.intercept.ravel() + centre @ coef], dtype=X.dtype)
    coef = parameters[:-1]

    def logits_of(vector: Array) -> Array:
        logits = np.empty((len(weight), vector.shape[1]))
        np.add(X @ vector[:-1], vector[-1] - centre @ vector[:-1], out=logits[:n_rows])
        logits[n_rows:] = vector[-1]
        return logits.reshape(len(weight), *shape)

    def gradient_of(by_logits: Array) -> Array:
        by_logits = (by_logits * weight[..., None]).reshape(len(weight), -1)
        by_rows = by_logits[:n_rows].astype(X.dtype, copy=False)
        gradient = np.empty_like(parameters)
        np.add(transposed @ by_rows, coef / float(C), out=gradient[:-1])
        gradient[:-1] -= np.dot(centre[:, None], by_rows.sum(axis=0, keepdims=True))
        gradient[-1] = by_logits.sum(axis=0) * fit_intercept
        return gradient

    logits = logits_of(parameters)
    losses, p, q = loss(logits)
    direction, steepest, norm = np.zeros_like(parameters), np.zeros_like(parameters), np.inf
    n_iter, converged = 0, False
    while n_iter < max_iter:
        gradient = gradient_of(p - q)
        if converged := max(gradient.max(), -gradient.min()) <= tol * total:
            break
        n_iter += 1

        earlier_norm, overlap = norm, float(np.vdot(gradient, steepest))
        steepest = scale * gradient
        norm = float(np.vdot(gradient, steepest))
        momentum = max((norm - overlap) / earlier_norm, 0)  # Polak and Ribiere's rule
        leftover = float(np.vdot(gradient, direction))
        if momentum * leftover >= norm:  # not downhill, so start again
            momentum = 0
        direction *= momentum
        direction -= steepest

        slope, change = momentum * leftover - norm, logits_of(direction)
        penalty = np.vdot(coef, direction[:-1]) / C, np.vdot(direction[:-1], direction[:-1]) / C
        found = _line_search(loss, weight, logits, change, (losses, p, q), slope, penalty)
        if found is None:  # at the limit of floating-point precision
            converged = True
            break
        size, logits, (losses, p, q) = found
        parameters += float(size) * direction

    intercept = (parameters[-1] - centre @ coef).astype(float)
    return Solution(coef.reshape(-1, *shape), intercept.reshape(shape), n_iter, bool(converged))


def _line_search(
    loss: MarginalLoss,
    weight: Array,
    logits: Array,
    change: Array,
    here: tuple[Array, Array, Array],
    slope: float,
    penalty: tuple[float, float],
) -> tuple[float, Array, tuple[Array, Array, Array]] | None:
    """Take a Newton step along `change`, halved until the objective falls."""
    (losses, p, q), squared = here, change**2

    def variance(proba: Array) -> float:
        square = np.einsum("nmk,nmk->nm", proba, squared)
        return np.vdot(weight, square - np.einsum("nmk,nmk->nm", proba, change) ** 2)

    # The loss curves by Var_p - Var_q, which can be negative.
    of_prior = variance(p)
    curvature = max(of_prior - variance(q), of_prior / 10)
    size = -slope / (curvature + penalty[1] + 1e-300)
    for _ in range(40):
        moved = size * change
        moved += logits
        there = loss(moved)
        rise = np.vdot(weight, there[0] - losses) + size * penalty[0] + size**2 * penalty[1] / 2
        if rise <= 1e-4 * size * slope:
            return size, moved, there
        size /= 2
    return None
