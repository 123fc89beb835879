"""Find what there is to draw inside pipelines and searches."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from skcrowd._utils import preview
from skcrowd._utils.estimators import steps_of
from skcrowd.active import ActiveCrowdClassifier, ActiveHybridClassifier
from skcrowd.workers import WorkerModel


def active_classifier(estimator: Any) -> ActiveCrowdClassifier | ActiveHybridClassifier:
    """Return the classifier that buys the votes."""
    model = steps_of(estimator)[-1]
    if not isinstance(model, ActiveCrowdClassifier | ActiveHybridClassifier):
        raise TypeError(
            "Expected an ActiveHybridClassifier or an ActiveCrowdClassifier, or a Pipeline that "
            f"ends in one; got {type(model).__name__}."
        )
    return model


def worker_model(estimator: Any, predicate: Any) -> WorkerModel:
    """Return the fitted worker model of `predicate`, which may be None if there is only one."""
    model = steps_of(estimator)[-1]
    check_is_fitted(model)
    if isinstance(model, ActiveCrowdClassifier) and predicate is not None:
        raise ValueError(f"A labelling has no predicates; leave out predicate={predicate!r}.")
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
