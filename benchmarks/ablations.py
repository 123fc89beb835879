"""Ways to take one idea out of the model, for the benchmarks to measure what it earns."""

from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize

from skcrowd._decision import _value as _gains
from skcrowd._inference import Solution, _calibration, _default, _machines, _model
from skcrowd.active import _state
from skcrowd.hybrid import _building, _value
from skcrowd.workers._states import Dependence


def solve_by_lbfgs(X, loss, weight, start, *, C, fit_intercept=True, max_iter=100, tol=1e-4):
    """Minimise the machine's objective with SciPy, under the same limits as its own solver."""
    total = weight.sum(axis=0).mean()

    def unpack(flat):
        coef, intercept = np.split(flat, [start.coef.size])
        coef = coef.reshape(start.coef.shape).astype(X.dtype)
        return coef, intercept.reshape(start.intercept.shape)

    def objective(flat):
        coef, intercept = unpack(flat)
        losses, p, q = loss(Solution(coef, intercept).logits(X))
        residual = (weight[..., None] * (p - q)).reshape(len(weight), -1)
        gradient = (X.T @ residual.astype(X.dtype)).ravel() + coef.ravel() / C
        value = np.vdot(weight, losses) + np.vdot(flat[: coef.size], flat[: coef.size]) / (2 * C)
        return value / total, np.append(gradient, residual.sum(axis=0) * fit_intercept) / total

    flat, options = np.append(start.coef, start.intercept), {"maxiter": max_iter, "gtol": tol}
    found = minimize(objective, flat, jac=True, method="L-BFGS-B", options=options)
    return Solution(*unpack(found.x), found.nit, found.success)


ABLATIONS = {
    "pool-mean": lambda: patch.multiple(
        _default, POOL_WEIGHT_ALONE=1e-3, POOL_WEIGHT_AMONG_OTHERS=1e-3
    ),
    "balance": lambda: patch.object(
        _default, "balancing_weights", lambda lesson: np.ones(len(lesson.rows))
    ),
    "compression": lambda: patch.object(_machines, "SCORE_KNEE", 1e3),
    "blind-share": lambda: patch.object(_calibration, "BLIND", 1e-9),
    "dependence": lambda: patch.object(_building, "OF_SCREENERS", Dependence(1e-6, 1e-6)),
    "doubt": lambda: patch.object(
        _model.LatentClassModel, "_average", lambda model, draws: setattr(model, "draws", draws)
    ),
    "teaching": lambda: patch.object(_value, "TEACHING", 0.0),
    "look-ahead": lambda: patch.object(
        _value, "screening_gains", lambda *a, **k: _gains.screening_gains(*a, **k | {"longest": 1})
    ),
    "restarts": lambda: patch.object(_state, "RESTART_GROWTH", 1e9),
    "solver": lambda: patch.object(_machines, "solve", solve_by_lbfgs),
}
