"""Tell a sampler that cannot resample some labels from one that is faulty, and do without it."""

import re
from collections.abc import Callable
from typing import Any

from sklearn.base import clone

from skcrowd._utils.optional import require

# imbalanced-learn has no exception class for these cases, so they are known by their messages.
ALREADY_BALANCED = re.compile("No samples will be generated|specified ratio required to")
UNSUITABLE_LABELS = re.compile(
    "Expected n_neighbors <"  # a class has fewer rows than the neighbours or clusters asked for
    "|should be >= n_clusters"
    "|greater than the number of members in each class"
    "|No clusters found with sufficient samples"  # KMeansSMOTE
    "|Not any neigh?bours belong to the majority"  # ADASYN
    "|All support vectors are considered as noise"  # SVMSMOTE
    "|-sampling methods, the number of samples in a class"  # sampling_strategy is a dict
    "|not present in the data"
    r"|\b(one|1) class|with 0 sample"  # cleaning has left the classifier too little
)


def fit_around_samplers(estimator: Any, fit: Callable[[Any], Any]) -> tuple[Any, str | None]:
    """Fit a copy, without its samplers if they cannot resample; return it, and why not."""
    try:
        model = fit(clone(estimator))
    except (ValueError, RuntimeError) as error:
        is_needless = ALREADY_BALANCED.search(str(error))
        if not (is_needless or UNSUITABLE_LABELS.search(str(error))):
            raise
        if not _neutral_settings(estimator):
            raise
        obstacle = None if is_needless else str(error)
    else:
        if len(model.classes_) > 1 or not _neutral_settings(estimator):
            return model, None
        obstacle = "Only one class is left."
    return fit(_without_resampling(estimator)), obstacle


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
