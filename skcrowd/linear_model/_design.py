"""Design matrices: what the solver needs of them, and a dense block beside a sparse one."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from skcrowd._utils import Array, Matrix


@dataclass(frozen=True)
class SideBySide:
    """``hstack([left, right])`` for products and row selection, keeping each block's storage."""

    left: Matrix
    right: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.left.shape[1] + self.right.shape[1]

    def __getitem__(self, rows: Array) -> "SideBySide":
        return SideBySide(self.left[rows], self.right[rows])

    def __matmul__(self, weights: Array) -> Array:
        split = self.left.shape[1]
        return self.left @ weights[:split] + self.right @ weights[split:].astype(self.right.dtype)


def transposed_product(X: Matrix, values: Array) -> Array:
    """Return ``X.T @ values``."""
    if isinstance(X, SideBySide):
        return np.concatenate([X.left.T @ values, X.right.T @ values.astype(X.right.dtype)])
    return X.T @ values


def weighted_squares(X: Matrix, weight: Array) -> Array:
    """Return ``(X ** 2).T @ weight``."""
    if isinstance(X, SideBySide):
        return np.concatenate([weighted_squares(block, weight) for block in (X.left, X.right)])
    return X.power(2).T @ weight if sp.issparse(X) else np.einsum("nd,nd,n...->d...", X, X, weight)


def column_moments(X: Matrix, weight: Array) -> tuple[Array, Array]:
    """Return the weighted mean and mean square of each column."""
    share = weight / max(weight.sum(), 1e-300)
    return transposed_product(X, share), weighted_squares(X, share)


def total_variance(X: Matrix) -> float:
    """Return the mean squared distance of a row from the mean row."""
    mean, square = column_moments(X, np.ones(X.shape[0]))
    return max(float(np.sum(square - mean**2)), 1e-12)
