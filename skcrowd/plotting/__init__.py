"""Plots, in the style of scikit-learn's displays. Drawing needs the ``plot`` extra.

A ``from_*`` method computes and draws. The display keeps the numbers, and its ``plot`` method draws
them again on any axes.
"""

from skcrowd.plotting._models import (
    ReliabilityDisplay,
    WorkerConfusionDisplay,
    WorkerQualityDisplay,
)
from skcrowd.plotting._runs import CostQualityDisplay, ProgressDisplay, SwitchPointDisplay

__all__ = [
    "CostQualityDisplay",
    "ProgressDisplay",
    "ReliabilityDisplay",
    "SwitchPointDisplay",
    "WorkerConfusionDisplay",
    "WorkerQualityDisplay",
]
