"""Screening problems: generated, bundled with scikit-learn, or downloaded."""

from skcrowd.datasets._fetch import fetch_review, fetch_screening
from skcrowd.datasets._offline import load_digits_screening, make_screening

__all__ = ["fetch_review", "fetch_screening", "load_digits_screening", "make_screening"]
