"""Plots, in the style of scikit-learn's displays. Drawing needs the ``plot`` extra.

A ``from_*`` method computes and draws. The display keeps the numbers, and its ``plot`` method draws
them again on any axes.
"""

from skcrowd.plotting._planning import CostQualityDisplay, SwitchPointDisplay
from skcrowd.plotting._progress import ProgressDisplay
from skcrowd.plotting._reliability import ReliabilityDisplay
from skcrowd.plotting._workers import WorkerConfusionDisplay, WorkerQualityDisplay

__all__ = [
    "CostQualityDisplay",
    "ProgressDisplay",
    "ReliabilityDisplay",
    "SwitchPointDisplay",
    "WorkerConfusionDisplay",
    "WorkerQualityDisplay",
]
