"""Logistic regression learned from votes."""
