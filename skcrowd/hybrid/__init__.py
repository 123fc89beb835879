"""Join machines with votes, and choose which vote to buy next.

Names beside `__all__` are for skcrowd's own use.
"""

from skcrowd.hybrid._base import (
    BaseHybrid,
    decisions_of,
    fitted_with,
    requests_of,
    untrained_questions,
)
from skcrowd.hybrid._shortest_run import HybridShortestRun
from skcrowd.hybrid._value import HybridValueOfInformation

__all__ = ["HybridShortestRun", "HybridValueOfInformation"]
