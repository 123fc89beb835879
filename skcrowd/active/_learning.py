"""The learning arm: choose pairs whose votes will teach the machines."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skcrowd._utils import Array, last_max
from skcrowd.active._modal import PredicateClassifier, query
from skcrowd.active._state import State

STRATEGIES = ("random", "uncertainty", "objective_aware")


def pairs_to_learn(
    strategy: str | Callable[..., Any],
    state: State,
    askable: Array,
    n_pairs: int,
    rng: np.random.RandomState,
) -> tuple[Array, Array]:
    """Pick each predicate's share of the least voted pairs; the strategy chooses among equals."""
    n_predicates = askable.shape[1]
    quotas = np.bincount(
        (np.arange(n_pairs) + rng.randint(n_predicates)) % n_predicates, minlength=n_predicates
    )
    picks = []
    for predicate, quota in enumerate(quotas):
        n_votes, may_ask = state.n_votes[:, predicate], askable[:, predicate]
        level = np.sort(n_votes[may_ask])[:quota].max(initial=0)
        behind = np.flatnonzero(may_ask & (n_votes < level))
        candidates = rng.permutation(np.flatnonzero(may_ask & (n_votes == level)))
        quota -= len(behind)
        if strategy == "random" or not 0 < quota < len(candidates):
            chosen = np.arange(min(quota, len(candidates)))
        elif callable(strategy):
            chosen = query(strategy, PredicateClassifier(state, predicate), candidates, int(quota))
        else:
            worth = 1 - last_max(state.machine_proba(predicate)[candidates])[:, 0]
            if strategy == "objective_aware":  # doubt only matters where the rule hinges on it
                worth *= state.beliefs.relevance(predicate)[candidates]
            chosen = np.argsort(-worth, kind="stable")[:quota]
        picks.append(np.concatenate([behind, candidates[chosen]]))
    return np.concatenate(picks), np.repeat(np.arange(n_predicates), [len(p) for p in picks])
