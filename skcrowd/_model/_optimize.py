"""Find the mode of a posterior over named arrays, each with a normal prior."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import minimize

from skcrowd._utils import Array

Parameters: TypeAlias = dict[str, Array]

# A wild step of a line search is cut off this far from the prior's mean, so that nothing overflows.
MAX_GAP = 30.0
# Several terms explain the same vote, so each first takes only this share of its Newton step.
DAMPING = 0.4
# L-BFGS remembers this many steps, each of which takes twice the memory of the parameters.
N_CORRECTIONS = 5


class Normal:
    """A prior on an array. Entries whose standard deviation is zero stay at their mean."""

    def __init__(self, mean: Any, std: Any) -> None:
        self.mean, self.std = np.broadcast_arrays(np.asarray(mean, float), np.asarray(std, float))


class Derivatives(NamedTuple):
    """A log-likelihood, its gradient, and a function for the diagonal of its information."""

    value: float
    gradient: Parameters
    information: Callable[[], Parameters]

    def plus(self, other: "Derivatives") -> "Derivatives":
        """Return those of the sum of two log-likelihoods."""
        return Derivatives(
            self.value + other.value,
            add(self.gradient, other.gradient),
            lambda: add(self.information(), other.information()),
        )


def add(*parts: Parameters) -> Parameters:
    """Add up arrays by name."""
    total: Parameters = {}
    for part in parts:
        for name, values in part.items():
            total[name] = total[name] + values if name in total else values
    return total


def grown(earlier: Array, default: Array) -> Array:
    """Lay earlier values over a default, which may have further workers on its last axis."""
    if earlier.shape == default.shape:
        return earlier
    return np.concatenate([earlier, default[..., earlier.shape[-1] :]], axis=-1)


def starting_point(priors: dict[str, Normal], earlier: Parameters) -> Parameters:
    """Return the priors' means, with earlier values wherever there are some for free entries."""
    start = {}
    for name, prior in priors.items():
        known = grown(earlier[name], prior.mean) if name in earlier else prior.mean
        start[name] = np.where(prior.std > 0, known, prior.mean)
    return start


@dataclass(frozen=True)
class Mode:
    """Where a search ended, and the log-posterior at its start and after each step."""

    parameters: Parameters
    derivatives: Derivatives  # of the log-likelihood there
    path: list[float]
    converged: bool


def find_mode(
    likelihood: Callable[[Parameters], Derivatives],
    priors: dict[str, Normal],
    start: Parameters,
    max_iter: int,
    tol: float,
) -> Mode:
    """Maximise the log-posterior by L-BFGS, until the last step and the next gain under `tol`.

    Each variable is scaled by its curvature, so that the first step is a damped Newton step.
    """
    latest = likelihood(start)
    names = [name for name, prior in priors.items() if prior.std.any()]
    if not names:
        return Mode(start, latest, [latest.value], converged=True)
    ends = np.cumsum([0] + [priors[name].mean.size for name in names])

    def flatten(arrays: Parameters) -> Array:
        return np.concatenate([np.ravel(arrays[name]) for name in names])

    def unflatten(vector: Array) -> Parameters:
        parts = zip(names, ends, ends[1:], strict=False)
        return start | {name: vector[a:b].reshape(start[name].shape) for name, a, b in parts}

    mean = flatten({name: priors[name].mean for name in names})
    precision, scale = _precision_and_scale(
        flatten({name: priors[name].std for name in names}), flatten(latest.information())
    )
    origin = flatten(start) - mean

    def log_posterior(gap: Array) -> tuple[float, Array]:
        shrinkage = precision * gap
        return latest.value - shrinkage @ gap / 2, scale * (flatten(latest.gradient) - shrinkage)

    value, gradient = log_posterior(origin)
    path = [value]
    # L-BFGS tries a step of length one first. Here that moves no parameter by more than one.
    length = np.linalg.norm(gradient) / max(1 / DAMPING, np.abs(scale * gradient).max())
    if length < 1e-6:
        return Mode(start, latest, path, converged=True)

    def gap_at(x: Array) -> Array:
        return (origin + length * scale * x).clip(-MAX_GAP, MAX_GAP)

    def loss_gradient(x: Array) -> tuple[float, Array]:
        nonlocal latest, gradient
        gap = gap_at(x)
        if x.any():
            del latest  # or two sets of tables would be in memory at once
            latest = likelihood(unflatten(mean + gap))
        value, gradient = log_posterior(gap)
        return -value / length**2, gradient / -length

    def has_levelled() -> bool:
        return len(path) > 2 and path[-1] - path[-2] + gradient @ gradient / 2 < tol

    def record(intermediate_result: Any) -> None:
        path.append(-intermediate_result.fun * length**2)
        if has_levelled():
            raise StopIteration

    options = {"maxiter": max_iter, "maxcor": N_CORRECTIONS, "ftol": 0, "gtol": 1e-9}
    result = minimize(
        loss_gradient,
        np.zeros_like(origin),
        jac=True,
        method="L-BFGS-B",
        callback=record,
        options=options,
    )
    # A line search also fails at the very top, where the gradient promises no more.
    promised = (length * np.linalg.norm(result.jac)) ** 2 / 2
    converged = has_levelled() or bool(promised < max(tol, 1e-2))
    return Mode(unflatten(mean + gap_at(result.x)), latest, path, converged)


def _precision_and_scale(std: Array, information: Array) -> tuple[Array, Array]:
    """Return the prior's precision and the posterior's deviation; both are 0 where fixed."""
    variance = std**2
    precision = np.divide(1, variance, out=np.zeros_like(variance), where=variance > 0)
    return precision, np.sqrt(variance / (1 + variance * information))
