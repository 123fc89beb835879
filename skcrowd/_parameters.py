"""Named arrays of parameters under Gaussian priors, and the search for their posterior mode."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.optimize import minimize

from skcrowd._utils import Array

Parameters: TypeAlias = dict[str, Array]

# Arrays of up to this many entries are drawn jointly. Larger ones, with an entry per worker, are
# drawn entry by entry.
JOINT_SIZE = 4
# The step of the finite differences that measure the curvature.
_STEP = 0.02


class Normal:
    """A prior on an array. Entries without deviation stay at their mean."""

    def __init__(self, mean: Any, deviation: Any) -> None:
        self.mean, self.deviation = np.broadcast_arrays(np.array(mean, float), deviation)
        self.free = self.deviation > 0
        self.n_free = int(self.free.sum())

    def firmer(self, precision: float | Array) -> "Normal":
        """Return the prior with this much more precision."""
        return Normal(self.mean, self.deviation / np.sqrt(1 + precision * self.deviation**2))


@dataclass(frozen=True)
class Slope:
    """A log-likelihood, its gradient, and roughly the diagonal of its information."""

    value: float
    gradient: Parameters
    information: Parameters


Likelihood: TypeAlias = Callable[[Parameters], Slope]


@dataclass(frozen=True)
class Mode:
    """Where a climb ended, and the log-posterior at its start and after each step."""

    parameters: Parameters
    information: Parameters
    path: list[float]
    converged: bool


class Prior:
    """Independent Gaussians on named arrays, whose free entries make up one vector."""

    def __init__(self, normals: dict[str, Normal]) -> None:
        self.normals = normals
        self.mean = self.flatten({name: normal.mean for name, normal in normals.items()})
        self.deviation = self.flatten({name: normal.deviation for name, normal in normals.items()})
        self.precision = self.deviation**-2.0

    def flatten(self, arrays: Parameters) -> Array:
        """Return the free entries."""
        return np.concatenate([np.asarray(arrays[k])[n.free] for k, n in self.normals.items()])

    def unflatten(self, vector: Array) -> Parameters:
        """Invert `flatten`. The rows of a matrix give arrays with a further first axis."""
        arrays, start = {}, 0
        for name, normal in self.normals.items():
            arrays[name] = np.empty(vector.shape[:-1] + normal.mean.shape)
            arrays[name][...] = normal.mean
            arrays[name][..., normal.free] = vector[..., start : start + normal.n_free]
            start += normal.n_free
        return arrays

    def start(self, earlier: Parameters) -> Parameters:
        """Return the prior mean, with earlier values wherever there are some for free entries."""
        means = {name: normal.mean for name, normal in self.normals.items()}
        return self.unflatten(self.flatten(grown(earlier, means)))

    def posterior(self, vector: Array, slope: Slope) -> tuple[float, Array]:
        """Add the prior to a log-likelihood and to its gradient."""
        pull = self.precision * (vector - self.mean)
        return slope.value - pull @ (vector - self.mean) / 2, self.flatten(slope.gradient) - pull


def contrasts(mean: Array, deviation: float) -> Normal:
    """Return a prior on logits, of which only differences matter. Two classes need one entry."""
    if mean.shape[-1] != 2:
        return Normal(mean, deviation)
    is_last = np.arange(mean.size).reshape(mean.shape) == mean.size - 1
    return Normal(mean, deviation * is_last)


def grown(earlier: Parameters, defaults: Parameters) -> Parameters:
    """Lay earlier values over the defaults, which may have further workers at the end."""
    arrays = {name: np.array(values) for name, values in defaults.items()}
    for name in arrays.keys() & earlier.keys():
        arrays[name].flat[: earlier[name].size] = earlier[name].ravel()
    return arrays


def climb(
    likelihood: Likelihood, prior: Prior, start: Parameters, max_iter: int, tol: float
) -> Mode:
    """Maximise the log-posterior by L-BFGS, until two steps gain less than `tol`.

    The variables are scaled by their information, so that the first step is about that of EM.
    """
    origin, latest = prior.flatten(start), likelihood(start)
    value, gradient = prior.posterior(origin, latest)
    scale = (prior.flatten(latest.information) + prior.precision) ** -0.5
    length = np.linalg.norm(scale * gradient)  # L-BFGS tries a step of length one first
    path = [value]
    if length < 1e-6:
        return Mode(start, latest.information, path, converged=True)

    def loss(x: Array) -> tuple[float, Array]:
        nonlocal latest
        vector = origin + length * scale * x
        if x.any():
            latest = likelihood(prior.unflatten(vector))
        value, gradient = prior.posterior(vector, latest)
        return -value / length**2, -scale * gradient / length

    def record(intermediate_result: Any) -> None:
        path.append(-intermediate_result.fun * length**2)
        if len(path) > 2 and path[-1] - path[-3] < tol:
            raise StopIteration

    options = {"maxiter": max_iter, "ftol": 0, "gtol": 1e-9}
    result = minimize(
        loss, np.zeros(len(origin)), jac=True, method="L-BFGS-B", callback=record, options=options
    )
    parameters = prior.unflatten(origin + length * scale * result.x)
    return Mode(parameters, latest.information, path, converged=len(path) <= max_iter)


def laplace_draws(
    likelihood: Likelihood, prior: Prior, mode: Mode, n_draws: int, seed: int
) -> Parameters:
    """Draw from the Gaussian with the posterior's mode and curvature, along a new first axis.

    Draws come in mirrored pairs.
    """
    centre = prior.flatten(mode.parameters)
    small = {k: np.full(n.mean.shape, n.mean.size <= JOINT_SIZE) for k, n in prior.normals.items()}
    joint = np.flatnonzero(prior.flatten(small))

    def gradient(shift: Array) -> Array:
        return prior.flatten(likelihood(prior.unflatten(centre + shift)).gradient)[joint]

    noise = np.random.RandomState(seed).standard_normal((n_draws // 2, len(centre)))
    shifts = noise / np.sqrt(prior.flatten(mode.information) + prior.precision)
    if len(joint):
        here = gradient(np.zeros(len(centre)))
        steps = (_STEP * (np.arange(len(centre)) == entry) for entry in joint)
        curvature = np.array([here - gradient(step) for step in steps]) / _STEP
        deviation = prior.deviation[joint]
        sizes, axes = np.linalg.eigh(np.outer(deviation, deviation) * (curvature + curvature.T) / 2)
        # No direction is less sure than under the prior.
        root = (axes / np.sqrt(1 + sizes.clip(0))) @ axes.T
        shifts[:, joint] = noise[:, joint] @ root * deviation
    return prior.unflatten(centre + np.hstack([shifts, -shifts]).reshape(2 * len(shifts), -1))


def pick(draws: Parameters, index: int) -> Parameters:
    """Return one of the draws."""
    return {name: values[index] for name, values in draws.items()}


def total(slopes: Iterable[Slope]) -> Slope:
    """Add up the log-likelihoods of independent parts."""
    value, gradient, information = 0.0, Parameters(), Parameters()
    for slope in slopes:
        value += slope.value
        for name in slope.gradient:
            gradient[name] = gradient.get(name, 0) + slope.gradient[name]
            information[name] = information.get(name, 0) + slope.information[name]
    return Slope(value, gradient, information)
