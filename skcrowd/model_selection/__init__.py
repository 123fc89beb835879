"""Parts for scikit-learn's searches, and for its other tools that split rows and refit."""

from skcrowd.model_selection._search import PoolRepeats, cheapest_within
from skcrowd.model_selection._with_votes import WithVotes

__all__ = ["PoolRepeats", "WithVotes", "cheapest_within"]
