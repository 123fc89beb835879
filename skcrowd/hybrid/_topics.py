"""Learn from unvoted items too: find the main directions of the pool, such as a text's topics.

Words that occur together then share what the votes teach about any of them.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from skcrowd._utils import Array, Matrix
from skcrowd.linear_model._design import SideBySide, total_variance

N_TOPICS = 100
# The length of a row's topic vector, relative to that of its features.
TOPIC_WEIGHT = 0.5
# The directions are found on a sample, by this many steps of subspace iteration.
SAMPLE_SIZE, POWER_STEPS = 20_000, 4


@dataclass(frozen=True)
class Topics:
    """The leading principal directions of a pool, over the columns in use."""

    columns: Array
    directions: Array  # (len(columns), N_TOPICS)
    centre: Array
    length: float

    @classmethod
    def of(cls, X: Matrix, fingerprints: Array, rng: np.random.RandomState) -> Self | None:
        """Find the topics, unless there are too few rows or features to need them."""
        X = X[np.argsort(fingerprints, kind="stable")[:SAMPLE_SIZE]].astype(np.float32)
        columns = np.unique(X.indices) if sp.issparse(X) else np.flatnonzero(X.any(axis=0))
        if min(X.shape[0], len(columns)) < 3 * N_TOPICS:
            return None
        X = X[:, columns]
        basis = rng.standard_normal((X.shape[0], N_TOPICS)).astype(np.float32)
        for _ in range(POWER_STEPS):
            basis = X @ (X.T @ _orthonormal(basis - basis.mean(axis=0)))
        directions = _orthonormal(X.T @ _orthonormal(basis - basis.mean(axis=0)))
        centre = np.asarray(X.mean(axis=0)).ravel() @ directions
        return cls(columns, directions, centre, TOPIC_WEIGHT * total_variance(X) ** 0.5)

    def append_to(self, X: Matrix) -> SideBySide:
        """Return the features with each row's topic vector beside them."""
        topics = X[:, self.columns].astype(np.float32) @ self.directions
        topics -= self.centre
        topics *= self.length / np.sqrt(np.einsum("nk,nk->n", topics, topics))[:, None].clip(1e-12)
        return SideBySide(X, topics)

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # large, and never changed


def with_topics(X: Matrix, topics: Topics | None) -> Matrix:
    """Return the features, with the topic vectors if there are any."""
    return X if topics is None else topics.append_to(X)


def _orthonormal(vectors: Array) -> Array:
    """Orthonormalise columns through their Gram matrix, which is far quicker than QR."""
    vectors = vectors / max(np.abs(vectors).max(), 1e-30)
    size, rotation = np.linalg.eigh((vectors.T @ vectors).astype(float))
    return vectors @ (rotation / np.sqrt(size.clip(1e-6 * size.max() + 1e-30))).astype(np.float32)
