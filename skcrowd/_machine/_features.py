"""Summaries of feature matrices, dense or sparse."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skcrowd._utils import Array, Matrix, as_frame

SKETCH_SIZE = 3


def weighted_squares(X: Matrix, weight: Array) -> Array:
    """Return ``(X ** 2).T @ weight``."""
    if sp.issparse(X):
        return sp.csr_array((X.data**2, X.indices, X.indptr), X.shape).T @ weight
    return np.einsum("nd,nd,n...->d...", X, X, weight)


def column_moments(X: Matrix, weight: Array) -> tuple[Array, Array]:
    """Return the weighted mean and mean square of each column."""
    share = (weight / max(weight.sum(), 1e-300)).astype(X.dtype if sp.issparse(X) else float)
    return X.T @ share, weighted_squares(X, share)


def sketch(X: Any) -> Array:
    """Reduce each row to a few numbers, which are close if and only if the rows are.

    Numbers are projected on fixed directions, so rounding moves a sketch little. Text is hashed.
    """
    if sp.issparse(X):
        numbers = sp.csr_array(X)
        numbers = sp.csr_array(
            (np.nan_to_num(numbers.data), numbers.indices, numbers.indptr), X.shape
        )
    elif isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        numbers = X.reshape(len(X), -1)
        numbers = numbers if np.isfinite(numbers.sum()) else np.nan_to_num(numbers)
    else:
        table = as_frame(X).infer_objects()
        numeric = table.select_dtypes(["number", "bool"])
        numbers = np.nan_to_num(numeric.to_numpy(float, na_value=0))
        if numeric.shape[1] < table.shape[1]:
            text = table.select_dtypes(exclude=["number", "bool"]).astype(str)
            hashes = pd.util.hash_pandas_object(text, index=False).to_numpy()
            numbers = np.column_stack([numbers, hashes.view(np.uint16).reshape(len(table), -1)])
    directions = (
        pd.util.hash_array(np.arange(1, 1 + numbers.shape[1] * SKETCH_SIZE)) / 2.0**64 - 0.5
    )
    return numbers @ directions.reshape(-1, SKETCH_SIZE)
