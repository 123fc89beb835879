"""Join machines with votes, and choose which vote to buy next."""

from skcrowd.hybrid._shortest_run import HybridShortestRun
from skcrowd.hybrid._value import HybridValueOfInformation

__all__ = ["HybridShortestRun", "HybridValueOfInformation"]
