"""Take the data frames of pandas, polars, Arrow and the like."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from skcrowd._utils._arrays import Array


def as_pandas(table: Any) -> Any:
    """Convert a data frame or a series of polars, Arrow and the like, and leave anything else."""
    if isinstance(table, pd.DataFrame | pd.Series):
        return table
    found = nw.from_native(table, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(found, nw.DataFrame):
        return pd.DataFrame(
            {column.name: _pandas_column(column) for column in found.iter_columns()}
        )
    return _pandas_column(found) if isinstance(found, nw.Series) else table


def as_frame(table: Any) -> pd.DataFrame:
    """Return any data frame, or whatever pandas makes one of, as a pandas frame."""
    return table if isinstance(table, pd.DataFrame) else pd.DataFrame(as_pandas(table))


def _pandas_column(column: nw.Series) -> pd.Series:
    # Not `to_pandas`, which needs Arrow for polars, and rounds large ids beside a missing one.
    if isinstance(column.dtype, nw.Enum):
        grades = pd.CategoricalDtype(column.dtype.categories, ordered=True)
        return pd.Series(column.to_list(), dtype=grades, name=column.name)
    if column.dtype.is_float() or not (column.null_count() or column.dtype.is_nested()):
        return pd.Series(column.to_numpy(), name=column.name)
    return pd.Series(column.to_list(), dtype=object, name=column.name)


def take_rows(X: Any, rows: Array) -> Any:
    """Return rows by position, in the same kind of array, CSR matrix, table or list."""
    if hasattr(X, "take") and not isinstance(X, np.ndarray):  # pandas and Arrow
        return X.take(rows)
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def stack_rows(top: Any, bottom: Any) -> Any:
    """Append rows to earlier ones, whose kind of table they take. Sparse data stay sparse."""
    import scipy.sparse as sp  # which commands that fit no model need not load

    if sp.issparse(top) or sp.issparse(bottom):
        return sp.vstack([sp.csr_matrix(top), sp.csr_matrix(bottom)], format="csr")
    if isinstance(top, pd.Series):
        return pd.concat([top, pd.Series(bottom, name=top.name)])
    if isinstance(top, pd.DataFrame):
        if isinstance(bottom, pd.DataFrame) and set(bottom.columns) != set(top.columns):
            raise ValueError(f"Expected the columns {list(top)}; got {list(bottom)}.")
        return pd.concat([top, pd.DataFrame(bottom, columns=top.columns)])
    if nw.dependencies.is_into_dataframe(top):
        return nw.concat([nw.from_native(top), nw.from_native(bottom)]).to_native()
    if isinstance(top, list) and isinstance(bottom, list):
        return top + bottom
    return np.concatenate([top, bottom])
