"""Type aliases and array helpers that every layer uses."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a dense array or a SciPy sparse matrix
Seed: TypeAlias = int | np.random.RandomState | None

# exp(LOG_FLOOR) and its square are still positive doubles, so ratios of likelihoods stay finite.
LOG_FLOOR = -300.0


def last_max(a: Array) -> Array:
    """Return ``a.max(-1, keepdims=True)``, several times faster on a short last axis."""
    return reduce(np.maximum, np.moveaxis(a, -1, 0))[..., None]


def last_sum(a: Array) -> Array:
    """Return ``a.sum(-1, keepdims=True)``, several times faster on a short last axis."""
    return np.einsum("...k->...", a)[..., None]


def normalize(a: Array) -> Array:
    """Scale the last axis to sum to one."""
    return a / last_sum(a)


def softmax(logits: Array) -> tuple[Array, Array]:
    """Return the softmax over the last axis, and the log of its normaliser."""
    top = last_max(logits)
    weights = np.exp(logits - top)
    total = last_sum(weights)
    weights /= total
    return weights, (np.log(total) + top)[..., 0]


def log_softmax(logits: Array) -> Array:
    """Normalise log-probabilities over the last axis."""
    return logits - softmax(logits)[1][..., None]


def preview(values: Any, limit: int = 5) -> str:
    """Show the first few values in an error message, quoted so that their types are visible."""
    values = list(values)
    shown = [repr(v.item() if isinstance(v, np.generic) else v) for v in values[:limit]]
    return ", ".join(shown) + (f" and {len(values) - limit} more" if len(values) > limit else "")


def per_predicate(setting: Any, predicates: Array, name: str) -> list[Any]:
    """Spread a setting over predicates: one for all, a list in their order, or a dict by name."""
    names = predicates.tolist()
    if isinstance(setting, Mapping):
        if set(setting) != set(names):
            raise ValueError(f"{name} names {preview(setting, 20)}; expected {preview(names, 20)}.")
        return [setting[predicate] for predicate in names]
    if not isinstance(setting, list | tuple | np.ndarray):
        return [setting] * len(names)
    if len(setting) != len(names):
        raise ValueError(f"{name} has {len(setting)} entries for {len(names)} predicates.")
    return list(setting)


def seeded(estimator: Any, rng: np.random.RandomState) -> Any:
    """Clone an estimator, and draw a seed for every ``random_state`` in it that has none."""
    copy = clone(estimator)
    unset = [k for k, v in copy.get_params().items() if k.endswith("random_state") and v is None]
    return copy.set_params(**{key: rng.randint(2**31 - 1) for key in sorted(unset)})


def steps_of(estimator: Any) -> list[Any]:
    """List the steps of a pipeline, or of a search's best estimator, at any depth."""
    if hasattr(estimator, "best_estimator_"):
        return steps_of(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps for inner in steps_of(step)]
    return [estimator]
