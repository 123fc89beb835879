"""Fit several logistic regressions at once to uncertain labels."""

from dataclasses import dataclass

import numpy as np

from skcrowd._machine._features import column_moments
from skcrowd._machine._loss import MarginalLoss
from skcrowd._utils import Array, Matrix

# Typical value of p (1 - p), for the preconditioner.
_CURVATURE = 0.1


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
    along a search direction, so the line search needs no further pass. The features are centred
    and scaled without touching `X`, which stays sparse. Any rows of `loss` and `weight` beyond
    those of `X` lie at the `centre`, which by default is the weighted mean.
    """
    n_rows, of_rows = X.shape[0], weight[: X.shape[0]].mean(axis=1)
    total = max(weight.sum(axis=0).mean(), 1e-300)
    mean, square = column_moments(X, of_rows)
    centre = mean * fit_intercept if centre is None else centre
    spread = of_rows.sum() * (square - 2 * mean * centre + centre**2).clip(0)
    scale = 1 / (_CURVATURE * spread + 1 / C + 1e-12)[:, None]
    # Everything with an entry per feature has the precision of `X`.
    centre, scale = centre.astype(X.dtype), scale.astype(X.dtype).repeat(start.intercept.size, 1)
    intercept_scale = fit_intercept / (_CURVATURE * total)

    def logits_of(coef: Array, at_centre: Array) -> Array:
        logits = np.empty((len(weight), len(at_centre)))
        np.add(X @ coef, at_centre - centre @ coef, out=logits[:n_rows])
        logits[n_rows:] = at_centre
        return logits.reshape(len(weight), *start.intercept.shape)

    transposed, coef = X.T, start.coef.reshape(len(mean), -1).astype(X.dtype)
    intercept = start.intercept.ravel() + centre @ coef  # the logits at the centre
    logits = logits_of(coef, intercept)
    losses, p, q = loss(logits)
    direction, intercept_direction = np.zeros_like(coef), np.zeros_like(intercept)
    earlier_steepest, earlier_intercept_steepest = direction.copy(), intercept_direction
    earlier_norm = np.inf

    n_iter, converged = 0, False
    while n_iter < max_iter:
        residual = p - q
        residual *= weight[..., None]
        residual = residual.reshape(len(weight), -1)
        intercept_gradient = residual.sum(axis=0) * fit_intercept
        residual = residual[:n_rows].astype(X.dtype, copy=False)
        gradient = transposed @ residual
        gradient -= np.dot(centre[:, None], residual.sum(axis=0, keepdims=True))
        gradient += coef / float(C)
        largest = max(gradient.max(), -gradient.min(), np.abs(intercept_gradient).max())
        if converged := largest <= tol * total:
            break
        n_iter += 1

        steepest, intercept_steepest = scale * gradient, intercept_scale * intercept_gradient
        norm = np.vdot(gradient, steepest) + intercept_gradient @ intercept_steepest
        overlap = (
            np.vdot(gradient, earlier_steepest) + intercept_gradient @ earlier_intercept_steepest
        )
        momentum = max((norm - overlap) / earlier_norm, 0)  # Polak-Ribiere
        leftover = np.vdot(gradient, direction) + intercept_gradient @ intercept_direction
        if momentum * leftover >= norm:  # not downhill: restart
            momentum = 0
        direction *= float(momentum)
        direction -= steepest
        intercept_direction = momentum * intercept_direction - intercept_steepest
        earlier_steepest, earlier_intercept_steepest = steepest, intercept_steepest
        earlier_norm = norm

        change = logits_of(direction, intercept_direction)
        penalty = np.vdot(coef, direction) / C, np.vdot(direction, direction) / C
        slope = momentum * leftover - norm
        found = _line_search(loss, weight, logits, change, (losses, p, q), slope, penalty)
        if found is None:  # at the limit of floating-point precision
            converged = True
            break
        size, logits, (losses, p, q) = found
        coef += float(size) * direction
        intercept += size * intercept_direction

    shape, intercept = start.intercept.shape, intercept - centre @ coef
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
