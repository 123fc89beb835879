"""Arithmetic over the last axis of an array, which mostly holds the classes."""

from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_SHORT = 30  # up to this length, a loop over the axis beats NumPy's reduction


def last_max(a: Array) -> Array:
    """Return ``a.max(-1, keepdims=True)``, several times faster on a short last axis."""
    if a.shape[-1] > _SHORT:
        return a.max(axis=-1, keepdims=True)
    return reduce(np.maximum, [a[..., k] for k in range(a.shape[-1])])[..., None]


def last_sum(a: Array) -> Array:
    """Return ``a.sum(-1, keepdims=True)``, several times faster on a short last axis."""
    return np.einsum("...k->...", a)[..., None]


def normalize(a: Array) -> Array:
    """Scale the last axis to sum to one."""
    return a / last_sum(a)


def softmax(logits: Array) -> Array:
    """Return the softmax over the last axis, several times faster than SciPy on a short one."""
    weights = np.exp(logits - last_max(logits))
    weights /= last_sum(weights)
    return weights
