"""Turn an ``estimator`` parameter into a machine, and check the features that it will get."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import get_tags, indexable
from sklearn.utils.validation import validate_data

from skcrowd._machine._default import DefaultMachine
from skcrowd._machine._machines import Machine
from skcrowd._machine._plain import PlainMachine
from skcrowd._utils.estimators import seeded


def make_machine(
    estimator: Any, n_classes: int, rng: np.random.RandomState, alone: bool = False
) -> Machine | None:
    """Build a machine: none, the default one, or copies of a classifier."""
    if estimator is None:
        return None
    if isinstance(estimator, str) and estimator == "auto":
        return DefaultMachine(n_classes, alone)
    return PlainMachine(seeded(check_classifier(estimator), rng), n_classes)


def check_classifier(estimator: Any) -> Any:
    """Insist on a scikit-learn classifier."""
    if not _is_classifier(estimator):
        raise ValueError(
            f"estimator must be a classifier, such as LogisticRegression(); got {estimator!r}."
        )
    return estimator


def check_features(owner: BaseEstimator, X: Any, setting: Any, *, reset: bool) -> Any:
    """Validate `X` as far as the machines need: pipelines take anything that has rows."""
    estimators = _listed(setting)
    if estimators and all(map(_has_steps, estimators)):
        (X,) = indexable(X)
        if not hasattr(X, "shape"):
            X = np.array(X, dtype=object if len(X) and isinstance(X[0], str) else None)
        return validate_data(owner, X, skip_check_array=True, reset=reset)
    X = validate_data(
        owner,
        X,
        accept_sparse="csr" if all(map(_takes_sparse, estimators)) else False,
        dtype=[np.float64, np.float32],
        ensure_all_finite="allow-nan" if allows_nan(setting) else True,
        reset=reset,
    )
    # Products with sparse rows take most of the time, and half the bytes take half as long.
    only_default = all(isinstance(estimator, str) for estimator in estimators)
    if only_default and sp.issparse(X):
        return type(X)((X.data.astype(np.float32, copy=False), X.indices, X.indptr), X.shape)
    return X


def allows_nan(setting: Any) -> bool:
    """Return whether there are machines, and all of them take missing values."""
    estimators = _listed(setting)
    return bool(estimators) and all(
        _is_classifier(each) and get_tags(each).input_tags.allow_nan for each in estimators
    )


def _listed(setting: Any) -> list[Any]:
    values = list(setting.values()) if isinstance(setting, dict) else setting
    values = values if isinstance(values, list | tuple) else [values]
    return [estimator for estimator in values if estimator is not None]


def _is_classifier(estimator: Any) -> bool:
    return isinstance(estimator, BaseEstimator) and is_classifier(estimator)


def _takes_sparse(estimator: Any) -> bool:
    return (
        not _is_classifier(estimator)
        or _has_steps(estimator)
        or get_tags(estimator).input_tags.sparse
    )


def _has_steps(estimator: Any) -> bool:
    """Whether this is a pipeline, or a search or other wrapper around one."""
    inner = getattr(estimator, "estimator", None)
    return hasattr(estimator, "steps") or (inner is not None and _has_steps(inner))
