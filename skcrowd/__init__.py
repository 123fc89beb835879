"""Classify with people and machines together."""

from skcrowd._version import __version__ as __version__
from skcrowd.active import ActiveHybridClassifier
from skcrowd.aggregation import VoteAggregator
from skcrowd.campaign import Campaign
from skcrowd.hybrid import HybridShortestRun, HybridValueOfInformation
from skcrowd.linear_model import CrowdLogisticRegression
from skcrowd.votes import Votes

__all__ = [
    "ActiveHybridClassifier",
    "Campaign",
    "CrowdLogisticRegression",
    "HybridShortestRun",
    "HybridValueOfInformation",
    "VoteAggregator",
    "Votes",
]
