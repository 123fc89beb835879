"""Look into scikit-learn's estimators, however they are nested."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline


def seeded(estimator: Any, rng: np.random.RandomState) -> Any:
    """Clone an estimator, and draw a seed for every ``random_state`` in it that has none."""
    copy = clone(estimator)
    unset = [k for k, v in copy.get_params().items() if k.endswith("random_state") and v is None]
    return copy.set_params(**{key: rng.randint(2**31 - 1) for key in sorted(unset)})


def steps_of(estimator: Any) -> list[Any]:
    """List the steps of a pipeline, or of a search's best estimator, at any depth."""
    if hasattr(estimator, "best_estimator_"):
        return steps_of(estimator.best_estimator_)
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps for inner in steps_of(step)]
    return [estimator]
