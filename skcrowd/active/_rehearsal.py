"""Answer keys: the crowd that answers from one, and the truth that a run is scored against."""

from typing import Any

import numpy as np

from skcrowd._utils import Array
from skcrowd.aggregation import VoteAggregator
from skcrowd.crowds import Replay, SimulatedCrowd, Simulation, Voters
from skcrowd.votes import Votes
from skcrowd.votes._encoding import MISSING
from skcrowd.votes._targets import binary_target


def voters_for(key: Votes, crowd: SimulatedCrowd | None, rng: np.random.RandomState) -> Voters:
    """Replay recorded votes, or else let the crowd answer from the truth."""
    if key.n_votes:
        return Replay(key, rng)
    if crowd is not None and not isinstance(crowd, SimulatedCrowd):
        raise TypeError(f"crowd must be a SimulatedCrowd, got {crowd!r}. Real votes go to tell().")
    return Simulation(crowd or SimulatedCrowd(1.0), key, rng)


def relevant_items(y: Any, n_items: int, classes: Array) -> Array:
    """Return whether all predicates hold: by gold labels, or else by the consensus of all votes."""
    key, _ = binary_target(y, None, n_items, classes)
    if (key.gold_codes == MISSING).any():
        return (VoteAggregator().fit(key).predict(key).reshape(n_items, -1) == 1).all(axis=1)
    return (key.gold_codes == 1).all(axis=1)
