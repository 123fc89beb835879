"""Buy votes on a budget. Names beside `__all__` are for skcrowd's own use."""

from skcrowd.active._base import (
    is_pool_of,
    latest_round,
    machine_proba,
    quality_of,
    resume,
    warnings_of,
)
from skcrowd.active._classifier import (
    ActiveHybridClassifier,
    reaches_target,
    readings_to_go,
    relevant_items,
)
from skcrowd.active._crowd_classifier import ActiveCrowdClassifier, true_classes

__all__ = ["ActiveCrowdClassifier", "ActiveHybridClassifier"]
