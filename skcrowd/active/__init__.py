"""The pool, the budget and the loop."""

from skcrowd.active._classifier import ActiveHybridClassifier

__all__ = ["ActiveHybridClassifier"]
