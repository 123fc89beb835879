"""Logistic regression learned from votes."""

from skcrowd.linear_model._logistic import CrowdLogisticRegression

__all__ = ["CrowdLogisticRegression"]
