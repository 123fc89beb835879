"""Call a query strategy as modAL does, with a learner that stands for one predicate's machine."""

from collections.abc import Callable
from functools import cached_property
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from skcrowd._utils import Array, take_rows
from skcrowd._utils.strategies import as_points, is_ranked_batch
from skcrowd.active._state import State
from skcrowd.votes import MISSING

# With no labelled row, modAL's ranked batch holds the distances between all the rows that it gets.
COLD_START_ROWS = 2000


class PredicateClassifier(ClassifierMixin, BaseEstimator):
    """One predicate's calibrated machine, as modAL's query strategies expect a learner."""

    # Strategies that measure distances then pass their rows through the method below.
    on_transformed = True
    transform_without_estimating = staticmethod(as_points)

    def __init__(self, state: State, predicate: int) -> None:
        self.state = state
        self.predicate = predicate

    @property
    def classes_(self) -> Array:
        """The numbers of the classes."""
        return np.arange(len(self.state.votes.classes))

    @cached_property
    def X_training(self) -> Any:
        """The rows that have a vote or a gold label, or None if there are none."""
        has_votes = self.state.n_votes[:, self.predicate] > 0
        has_gold = self.state.votes.gold_codes[:, self.predicate] != MISSING
        rows = np.flatnonzero(has_votes | has_gold)
        return take_rows(self.state.pool.X, rows) if len(rows) else None

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class."""
        return self.state.machine_proba(self.predicate, X)

    def predict(self, X: Any) -> Array:
        """Return the likelier answer."""
        return self.predict_proba(X).argmax(axis=1)


def query(
    strategy: Callable[..., Any], learner: PredicateClassifier, candidates: Array, n: int
) -> Array:
    """Return the positions of up to `n` of the `candidates`, which are rows in random order."""
    if is_ranked_batch(strategy) and learner.X_training is None:
        candidates = candidates[: max(COLD_START_ROWS, n)]
    X = take_rows(learner.state.pool.X, candidates)
    if _takes_a_count(strategy):
        return _positions(strategy(learner, X, n_instances=n), len(candidates), n)
    # What modAL's make_query_strategy builds has a count of its own, so it is asked again.
    is_left = np.ones(len(candidates), dtype=bool)
    while (n_wanted := n - int(np.sum(~is_left))) > 0:
        left = np.flatnonzero(is_left)
        chosen = _positions(strategy(learner, take_rows(X, left)), len(left), n_wanted)
        if not len(chosen):
            break
        is_left[left[chosen]] = False
    return np.flatnonzero(~is_left)


def _positions(result: Any, n_rows: int, most: int) -> Array:
    chosen = np.ravel(result[0] if isinstance(result, tuple) else result)
    if chosen.dtype.kind not in "iu" or ((chosen < 0) | (chosen >= n_rows)).any():
        raise ValueError(f"query_strategy must return row numbers below {n_rows}; got {chosen}.")
    return np.unique(chosen[:most])


def _takes_a_count(strategy: Callable[..., Any]) -> bool:
    parameters = signature(strategy).parameters.values()
    return any(each.name == "n_instances" or each.kind is each.VAR_KEYWORD for each in parameters)
