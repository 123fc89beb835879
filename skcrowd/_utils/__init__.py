"""Type aliases and array helpers that every layer uses."""

from collections.abc import Mapping
from functools import reduce
from inspect import currentframe
from numbers import Integral
from traceback import walk_stack
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a dense array or a SciPy sparse matrix
Seed: TypeAlias = int | np.random.RandomState | None

# exp(LOG_FLOOR) and its square are still positive doubles, so ratios of likelihoods stay finite.
LOG_FLOOR = -300.0
# Hashed tables have up to 2**MAX_BITS entries, which is half a gigabyte per class.
MAX_BITS = 26
MAX_CLASSES = 1000  # the crowd's confusion matrix has their square
# Language models, and any voters who give scores, form this group unless they are put in another.
MODELS = "models"
_SHORT = 30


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


def is_called_by(package: str, function: str | None = None) -> bool:
    """Say whether some function of a package, or the named one, is among the callers."""
    return any(
        frame.f_globals.get("__name__", "").startswith(package)
        and function in (None, frame.f_code.co_name)
        for frame, _ in walk_stack(currentframe())
    )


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
        raise ValueError(
            f"{name} has {len(setting)} entries for {len(names)} predicates. Give one value for "
            f"all, or one for each of {preview(names, 20)}."
        )
    return list(setting)


def check_costs(costs: Any, classes: Array) -> Array:
    """Return the cost of each decision (columns) by true class (rows)."""
    if isinstance(costs, pd.DataFrame):
        costs = costs.reindex(index=classes, columns=classes)
    costs = np.asarray(costs, dtype=float)
    if costs.shape != (len(classes),) * 2 or not np.isfinite(costs).all():
        raise ValueError(
            f"costs needs a finite entry for each true class (rows) and decision (columns) "
            f"among {classes.tolist()}; got {costs.tolist()}."
        )
    return costs


def check_whole(value: Any, name: str, least: int, most: float = np.inf) -> None:
    """Insist on a whole number in a range, as scikit-learn does, but without loading it."""
    if not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number; got {value!r}.")
    if not least <= int(value) <= most:
        limit = "" if most == np.inf else f" and <= {most}"
        raise ValueError(f"{name} must be >= {least}{limit}; got {value}.")


def check_confidence(confidence: float) -> None:
    """Insist on a probability that is not a certainty."""
    if not 0 < confidence < 1:
        raise ValueError(
            f"confidence must be between 0 and 1; got {confidence}. For 90%, give 0.9."
        )
