"""Check settings, and show values in error messages."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils._arrays import Array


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
