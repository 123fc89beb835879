"""A machine made of any scikit-learn classifier."""

import warnings
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from skcrowd._machine._folds import N_FOLDS, Pool
from skcrowd._machine._machines import Machine, SoftLabels
from skcrowd._machine._solver import class_logits
from skcrowd._utils import Array, last_max, softmax, take_rows
from skcrowd._utils.optional import require

# Labels of each class with which another classifier is first tried, and with which it must work.
FEWEST_PER_CLASS, AMPLE_PER_CLASS = 2, 30
# Trees say 0 and 1, so probabilities are kept this far from zero, shared among the classes.
LEAST_PROBABILITY = 0.02
# A rough training has two copies, each on about half of the items, which cost one plain fit.
N_ROUGH_COPIES = 2


class PlainMachine(Machine):
    """Any scikit-learn classifier, trained on the label that each item's votes favour."""

    def __init__(self, estimator: Any, n_classes: int) -> None:
        super().__init__(n_classes)
        self.estimator = estimator
        self.models: list[Any] = []
        self.has_warned = False

    def train(self, pool: Pool, labels: SoftLabels, is_rough: bool = False) -> Array:
        """Fit fresh copies of the classifier, and return scores for all rows."""
        self.model_of_fold = np.arange(N_FOLDS) % (N_ROUGH_COPIES if is_rough else N_FOLDS)
        self.models = []
        return super().train(pool, labels)

    def _reliability(self, scores: Array) -> float:
        # The slope is fitted to single folds' scores, whose noise attenuates it. That noise cancels
        # in the folds' mean, whose variance is the reliability. Pure noise would leave 1 / N_FOLDS.
        return max(float(np.mean(scores**2)), 1 / N_FOLDS)

    def _fit(self, X: Any, labels: SoftLabels, in_training: Array) -> None:
        # The likelihood picks the label. By the posterior, one vote would never give a rare class.
        favoured = softmax(labels.log_likelihood)
        y = favoured.argmax(axis=1)
        certainty = (last_max(favoured)[:, 0] * self.n_classes - 1) / (self.n_classes - 1)
        weights = (in_training * (certainty * (certainty > 0.1))[:, None]).T
        second_commonest = min(
            np.sort(np.bincount(y[weight > 0], minlength=2))[-2] for weight in weights
        )
        if second_commonest < FEWEST_PER_CLASS:
            return
        # Many classifiers fail on a few rows, so a failure is raised only once there are plenty.
        must_work = second_commonest >= AMPLE_PER_CLASS and len(weights) == N_FOLDS
        try:
            models = [self._fit_one(X, y, weight, must_work) for weight in weights]
            for model in models:
                model.predict(take_rows(X, np.arange(1)))
        except ValueError as error:
            if must_work or isinstance(error, TypeError):  # an invalid parameter is both
                raise
        else:
            self.models = models

    def _fit_one(self, X: Any, y: Array, weight: Array, must_work: bool) -> Any:
        """Fit a copy of the classifier, and without its samplers if it fails with them."""
        rows = np.flatnonzero(weight)
        data = take_rows(X, rows), y[rows], weight[rows]
        try:
            model = _fit_weighted(clone(self.estimator), *data)
            if len(model.classes_) < 2:
                raise ValueError("Only one class is left.")
        except (ValueError, RuntimeError) as error:
            if isinstance(error, TypeError) or not _neutral_settings(self.estimator):
                raise
            model = _fit_weighted(_without_resampling(self.estimator), *data)
            if must_work and not self.has_warned:
                self.has_warned = True
                message = f"The classifier is trained without resampling while that fails: {error}"
                warnings.warn(message, stacklevel=2)
        return model

    def _raw_scores(self, X: Any) -> Array:
        if not self.models:
            return super()._raw_scores(X)
        logits = [self._logits(model, X) for model in self.models]
        return np.stack([logits[each] for each in self.model_of_fold], axis=1)

    def _logits(self, model: Any, X: Any) -> Array:
        if hasattr(model, "decision_function"):
            known = model.decision_function(X).astype(float)
            known = class_logits(known.reshape(len(known), -1))
        elif hasattr(model, "predict_proba"):
            known = np.log(model.predict_proba(X) + LEAST_PROBABILITY / self.n_classes)
        else:
            known = (model.predict(X)[:, None] == model.classes_).astype(float)
        logits = np.full((len(known), self.n_classes), known.min(axis=1, keepdims=True))
        logits[:, model.classes_] = known
        if self.n_classes == 2:
            return logits[:, 1:] - logits[:, :1]
        return logits - logits.mean(axis=1, keepdims=True)


def _fit_weighted(model: Any, X: Any, y: Array, weight: Array) -> Any:
    """Fit a classifier or a pipeline, with weights if it takes them, and return it."""
    name = _weight_argument(model)
    return model.fit(X, y) if name is None else model.fit(X, y, **{name: weight})


def _weight_argument(estimator: Any) -> str | None:
    """Return the argument of ``fit`` that takes sample weights to the classifier, if one does."""
    if hasattr(estimator, "max_bins"):  # weights make histogram boosting about 7 times as slow
        return None
    if not hasattr(estimator, "steps"):
        return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
    # A resampler would not take the weights along, and routed ones must have been requested.
    resamples = any(hasattr(step, "fit_resample") for _, step in estimator.steps)
    if resamples or get_config()["enable_metadata_routing"]:
        return None
    name, final = estimator.steps[-1]
    inner = _weight_argument(final)
    return inner and f"{name}__{inner}"


def _without_resampling(estimator: Any) -> Any:
    """Return a copy whose samplers change nothing. Ensembles that must resample do so evenly."""
    settings = _neutral_settings(estimator)
    copy = clone(estimator).set_params(**settings)
    for name, grids in copy.get_params().items():
        if name.endswith(("param_grid", "param_distributions")):
            prefix = name[: name.rfind("param_")] + "estimator__"
            gone = tuple(f"{key.removeprefix(prefix)}__" for key in settings)
            kept = [
                {key: values for key, values in grid.items() if not f"{key}__".startswith(gone)}
                for grid in (grids if isinstance(grids, list) else [grids])
            ]
            copy.set_params(**{name: kept})
    return copy


def _neutral_settings(estimator: Any) -> dict[str, Any]:
    """Return the parameters that switch off an estimator's samplers, at any depth."""
    parameters = estimator.get_params()
    samplers = [
        name
        for name, part in parameters.items()
        if hasattr(part, "fit_resample") and not hasattr(part, "steps")
    ]
    inside = tuple(f"{name}__" for name in samplers)
    settings: dict[str, Any] = {}
    for name in (name for name in parameters if not name.startswith(inside)):
        if name in samplers:
            settings[name] = require("imblearn", "imbalanced").FunctionSampler(validate=False)
        elif name.endswith("sampling_strategy"):
            settings[name] = "auto"
    return settings
