"""The learning arm: choose pairs whose votes will teach the machines."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

from skcrowd._utils import Array, Matrix
from skcrowd.active._state import State
from skcrowd.votes._targets import NO_YES

STRATEGIES = ("random", "uncertainty", "objective_aware")


class PredicateClassifier(ClassifierMixin, BaseEstimator):
    """One predicate's calibrated machine, as modAL's query strategies expect a learner."""

    classes_ = NO_YES
    on_transformed = False

    def __init__(self, state: State, predicate: int, X_training: Matrix) -> None:
        self.state = state
        self.predicate = predicate
        self.X_training = X_training

    def predict_proba(self, X: Matrix) -> Array:
        """Return the probabilities of no and yes."""
        proba = expit(self.state.hybrid._beliefs_about(X, None).prior[:, self.predicate])
        return np.column_stack([1 - proba, proba])

    def predict(self, X: Matrix) -> Array:
        """Return the likelier answer."""
        return self.predict_proba(X).argmax(axis=1)


def pairs_to_learn(
    strategy: str | Callable[..., Any],
    state: State,
    X: Matrix,
    askable: Array,
    n_pairs: int,
    rng: np.random.RandomState,
) -> tuple[Array, Array]:
    """Pick each predicate's share of the least voted pairs; the strategy chooses among equals."""
    beliefs, n_predicates = state.beliefs, askable.shape[1]
    quotas = np.bincount(
        (np.arange(n_pairs) + rng.randint(n_predicates)) % n_predicates, minlength=n_predicates
    )
    picks = []
    for predicate, quota in enumerate(quotas):
        n_votes, may_ask = beliefs.n_votes[:, predicate], askable[:, predicate]
        level = np.sort(n_votes[may_ask])[:quota].max(initial=0)
        behind = np.flatnonzero(may_ask & (n_votes < level))
        candidates = rng.permutation(np.flatnonzero(may_ask & (n_votes == level)))
        quota -= len(behind)
        if strategy == "random" or not 0 < quota < len(candidates):
            chosen = np.arange(min(quota, len(candidates)))
        elif callable(strategy):
            learner = PredicateClassifier(state, predicate, X[n_votes > 0])
            chosen = _query(strategy, learner, X[candidates], int(quota))
        else:
            worth = expit(-np.abs(beliefs.prior[candidates, predicate]))
            if strategy == "objective_aware":  # doubt only matters where the others hold
                worth *= beliefs.others[candidates, predicate]
            chosen = np.argsort(-worth, kind="stable")[:quota]
        picks.append(np.concatenate([behind, candidates[chosen]]))
    return np.concatenate(picks), np.repeat(np.arange(n_predicates), [len(p) for p in picks])


def _query(strategy: Callable[..., Any], learner: PredicateClassifier, X: Matrix, n: int) -> Array:
    result = strategy(learner, X, n_instances=n)
    chosen = np.ravel(result[0] if isinstance(result, tuple) else result)
    if chosen.dtype.kind not in "iu" or ((chosen < 0) | (chosen >= X.shape[0])).any():
        raise ValueError(
            f"query_strategy must return row numbers below {X.shape[0]}; got {chosen}."
        )
    return np.unique(chosen[:n])
