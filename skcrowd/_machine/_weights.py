"""Fit any classifier to weighted rows, as far as it takes weights."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.utils.validation import has_fit_parameter

from skcrowd._utils import Array
from skcrowd._utils.estimators import steps_of


def fit_weighted(model: Any, X: Any, y: Array, weight: Array) -> Any:
    """Fit a classifier or a pipeline, and return it."""
    name = weight_argument(model)
    if name is None:
        return model.fit(X, y)
    if hasattr(steps_of(model)[-1], "max_bins"):
        _fit_to_bins(model, X, y, weight)
        return model
    return model.fit(X, y, **{name: weight})


def weight_argument(estimator: Any) -> str | None:
    """Return the argument of ``fit`` that takes sample weights to the classifier, if one does."""
    if not hasattr(estimator, "steps"):
        return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
    # A resampler would not take the weights along, and routed ones must have been requested.
    resamples = any(hasattr(step, "fit_resample") for _, step in estimator.steps)
    if resamples or get_config()["enable_metadata_routing"]:
        return None
    name, final = estimator.steps[-1]
    inner = weight_argument(final)
    return inner and f"{name}__{inner}"


def _fit_to_bins(model: Any, X: Any, y: Array, weight: Array) -> None:
    """Fit histogram-based boosting to features that are binned already.

    Given weights, it finds each edge of each feature by a weighted percentile of its own, which
    takes far longer than the boosting. Among few distinct values it just cuts halfway.
    """
    if not hasattr(model, "steps"):
        model.fit(_binned(X, model), y, sample_weight=weight)
        return
    if len(transformers := model[:-1]):
        X = transformers.fit_transform(X, y)
        model.steps[:-1] = transformers.steps  # a pipeline with memory fits copies
    _fit_to_bins(model[-1], X, y, weight)


def _binned(X: Any, booster: Any) -> Any:
    if not isinstance(X, np.ndarray | pd.DataFrame):
        return X
    table = pd.DataFrame(X, copy=True).infer_objects()
    categories = booster.categorical_features
    may_hold_codes = categories is not None and not isinstance(categories, str)
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind not in "iuf" or column.nunique() <= booster.max_bins:
            continue
        values = column.to_numpy(float, na_value=np.nan)
        if not (may_hold_codes and (column.dropna() % 1 == 0).all()):
            table.isetitem(position, nearest_quantiles(values, booster.max_bins))
    return table if isinstance(X, pd.DataFrame) else table.to_numpy()


def nearest_quantiles(values: Array, n_quantiles: int) -> Array:
    """Move each finite value to the nearest of so many quantiles, so that cuts halfway agree."""
    is_finite = np.isfinite(values)
    shares = (np.arange(n_quantiles) + 0.5) / n_quantiles
    centres = np.quantile(values[is_finite], shares, method="inverted_cdf")
    nearest = np.searchsorted((centres[:-1] + centres[1:]) / 2, values)
    return np.where(is_finite, centres[nearest], values)
