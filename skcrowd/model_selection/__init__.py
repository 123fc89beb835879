"""Parts for scikit-learn's searches, and for its other tools that split rows and refit."""

from skcrowd.model_selection._search import PoolRepeats, cheapest_within

__all__ = ["PoolRepeats", "cheapest_within"]
