"""Classify with people and machines together."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from skcrowd.active import ActiveCrowdClassifier, ActiveHybridClassifier
    from skcrowd.aggregation import VoteAggregator
    from skcrowd.campaign import Campaign
    from skcrowd.hybrid import HybridShortestRun, HybridValueOfInformation
    from skcrowd.linear_model import CrowdLogisticRegression
    from skcrowd.meta import CrowdClassifier
    from skcrowd.votes import Votes

__all__ = [
    "ActiveCrowdClassifier",
    "ActiveHybridClassifier",
    "Campaign",
    "CrowdClassifier",
    "CrowdLogisticRegression",
    "HybridShortestRun",
    "HybridValueOfInformation",
    "VoteAggregator",
    "Votes",
]

_MODULES = {
    "ActiveCrowdClassifier": "active",
    "ActiveHybridClassifier": "active",
    "Campaign": "campaign",
    "CrowdClassifier": "meta",
    "CrowdLogisticRegression": "linear_model",
    "HybridShortestRun": "hybrid",
    "HybridValueOfInformation": "hybrid",
    "VoteAggregator": "aggregation",
    "Votes": "votes",
}


def __getattr__(name: str) -> Any:
    """Import on first use, since scikit-learn takes a second and many commands need none of it."""
    if name in _MODULES:
        return getattr(import_module(f"skcrowd.{_MODULES[name]}"), name)
    if name.isidentifier() and not name.startswith("__") and find_spec(f"skcrowd.{name}"):
        return import_module(f"skcrowd.{name}")
    raise AttributeError(f"module 'skcrowd' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
