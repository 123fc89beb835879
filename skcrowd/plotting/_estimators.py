"""Find what there is to draw inside pipelines and searches."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from skcrowd._utils import preview, steps_of
from skcrowd.active import ActiveHybridClassifier
from skcrowd.workers import WorkerModel


def screener(estimator: Any) -> ActiveHybridClassifier:
    """Return the classifier that screens the pool."""
    model = steps_of(estimator)[-1]
    if not isinstance(model, ActiveHybridClassifier):
        raise TypeError(
            "Expected an ActiveHybridClassifier, or a Pipeline that ends in one; "
            f"got {type(model).__name__}."
        )
    return model


def worker_model(estimator: Any, predicate: Any) -> WorkerModel:
    """Return the fitted worker model of `predicate`, which may be None if there is only one."""
    model = steps_of(estimator)[-1]
    check_is_fitted(model)
    if isinstance(model, ActiveHybridClassifier):
        model = model.hybrid_
    if not hasattr(model, "worker_models_"):
        raise TypeError(
            f"{type(model).__name__} has no model of the workers; expected an estimator that was "
            "fitted to votes, such as VoteAggregator."
        )
    models = model.worker_models_
    if predicate is None and len(models) == 1:
        return next(iter(models.values()))
    if predicate not in models:
        raise ValueError(f"predicate must be one of {preview(models, 20)}; got {predicate!r}.")
    return models[predicate]
