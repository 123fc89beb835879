"""Our solver of logistic regressions, beside SciPy's L-BFGS in its place."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize
from sklearn.datasets import make_classification
from sklearn.metrics import fbeta_score

from benchmarks.harness import paired, timed
from benchmarks.inputs import Inputs
from benchmarks.speed import draw_votes
from skcrowd import ActiveHybridClassifier, CrowdLogisticRegression, Votes
from skcrowd._machine import Solution, _machines
from skcrowd._machine._features import column_moments


def scipy_solve(X, loss, weight, start, *, C, max_iter, tol, centre=None, fit_intercept=True):
    """Minimise what `solve` does, with the same centring, scaling and limits."""
    n_rows, shape = X.shape[0], start.intercept.shape
    of_rows, total = weight[:n_rows].mean(axis=1), weight.sum(axis=0).mean()
    mean, square = column_moments(X, of_rows)
    centre = mean if centre is None else centre
    spread = of_rows.sum() * (square - 2 * mean * centre + centre**2).clip(0)
    scale = np.append(0.1 * spread + 1 / C, 0.1 * total)[:, None] ** -0.5
    transposed = X.T

    def loss_gradient(x):
        parameters = scale * x.reshape(len(scale), -1)
        coef = parameters[:-1]
        logits = np.tile(parameters[-1], (len(weight), 1))
        logits[:n_rows] += X @ coef.astype(X.dtype) - centre @ coef
        losses, p, q = loss(logits.reshape(-1, *shape))
        by_logits = ((p - q) * weight[..., None]).reshape(len(weight), -1)
        by_rows = by_logits[:n_rows].astype(X.dtype)
        by_coef = transposed @ by_rows - np.outer(centre, by_rows.sum(axis=0)) + coef / C
        gradient = scale * np.vstack([by_coef, by_logits.sum(axis=0)])
        return np.vdot(weight, losses) + np.vdot(coef, coef) / (2 * C), gradient.ravel()

    coef = start.coef.reshape(len(mean), -1)
    x = np.vstack([coef, start.intercept.ravel() + centre @ coef]) / scale
    options = {"maxiter": max_iter, "maxcor": 5, "gtol": tol * total * np.median(scale)}
    result = minimize(loss_gradient, x.ravel(), jac=True, method="L-BFGS-B", options=options)
    parameters = scale * result.x.reshape(len(scale), -1)
    intercept = parameters[-1] - centre @ parameters[:-1]
    return Solution(parameters[:-1].reshape(-1, *shape), intercept.reshape(shape), result.nit)


def fit(X, y, seed):
    """Return a job that learns from three votes per item, and gives the accuracy."""
    votes = Votes.from_long(draw_votes(y, 99, 3, seed))
    return lambda: CrowdLogisticRegression().fit(X, votes).score(X, y)


def dense(n_classes, seed):
    """Return that job on 10,000 items with 100 features."""
    X, y = make_classification(
        10_000, 100, n_informative=50, n_classes=n_classes, random_state=seed
    )
    return fit(X, y, seed)


def sparse(seed):
    """Return that job on 10,000 texts."""
    texts = Inputs(10_000, Path())
    return fit(texts.X_sparse, texts.y, seed)


def screening(seed):
    """Return a job that screens those texts, and gives the F3."""
    texts = Inputs(10_000, Path())
    X, truth = texts.X_sparse, texts.truth
    model = ActiveHybridClassifier(random_state=seed)
    return lambda: fbeta_score(truth.all(axis=1), model.fit_predict(X, truth), beta=3)


JOBS = {
    "Dense, 2 classes": lambda seed: dense(2, seed),
    "Dense, 10 classes": lambda seed: dense(10, seed),
    "Sparse": sparse,
    "A screening": screening,
}
SOLVERS = {"ours": _machines.solve, "SciPy's": scipy_solve}


def race(task, seed):
    """Run a job with each solver."""
    job, rows = JOBS[task](seed), []
    for name, solve in SOLVERS.items():
        with patch.object(_machines, "solve", solve):
            quality, seconds = timed(job)
        rows.append({"solver": name, "seconds": seconds, "quality": quality})
    return rows


def solver(bench):
    """Time our solver of logistic regressions beside SciPy's L-BFGS."""
    runs = bench.run(race, task=JOBS, seed=bench.seeds(3))
    means = runs.pivot_table(["seconds", "quality"], "task", "solver", sort=False)
    yield "Seconds / quality", paired(means["seconds"], means["quality"])
