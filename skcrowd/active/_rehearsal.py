"""Answer keys: the crowd that answers from one, and the truth that a run is scored against."""

from typing import Any

import numpy as np

from skcrowd._decision.rule import Rule
from skcrowd._decision.team import Team
from skcrowd._utils import Array
from skcrowd.aggregation import VoteAggregator
from skcrowd.crowds import Replay, SimulatedCrowd, SimulatedTeam, Simulation, Voters, check_crowd
from skcrowd.votes import MISSING, Votes


def voters_for(
    key: Votes, crowd: Any, team: Team, rule: Rule | None, rng: np.random.RandomState
) -> Voters:
    """Replay recorded votes, or else let the crowd answer from the truth."""
    if key.n_votes:
        return Replay(key, team, rng)
    if team.is_named:
        return SimulatedTeam(crowd, key, team, rule, rng)
    return Simulation(SimulatedCrowd(1.0) if crowd is None else check_crowd(crowd), key, rng)


def consensus(key: Votes) -> Array:
    """Return the code of each item's gold label on each predicate, or else of its likeliest."""
    if (key.gold_codes != MISSING).all():
        return key.gold_codes
    proba = VoteAggregator().fit(key).predict_proba(key)
    return np.reshape(np.argmax(proba, axis=-1), (-1, len(key))).T
