"""The requests of a round, by its arm: to open, to learn, or to exploit."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._decision.team import money
from skcrowd._utils import Array, last_max, take_rows
from skcrowd._utils.strategies import as_points, is_ranked_batch
from skcrowd.active._run import Run
from skcrowd.active._search import Search, draw_by_chance
from skcrowd.active._state import State
from skcrowd.votes import MISSING

STRATEGIES = ("random", "uncertainty", "objective_aware")
# Checks take this share of what a round could ask of trusted workers.
CHECK_SHARE = 0.15
# An opening round votes on this many random items, or on what this share of the budget buys.
OPENING_ITEMS, OPENING_SHARE = 50, 0.1
# Fewer items than this would leave the priors to chance, so they may take half of a small budget.
FEWEST_OPENING_ITEMS = 5
# With no labelled row, modAL's ranked batch holds the distances between all the rows that it gets.
COLD_START_ROWS = 2000


class Plan(NamedTuple):
    """What a classifier wants of the next round."""

    by_value: Callable[[Allocation], Requests]  # chooses the votes that decide items best
    opening_votes: int = 0  # on each pair of the opening round, if there is one
    learning_votes: int = 1
    search: Search | None = None  # by people, toward a recall target
    is_reached: bool = False  # that target


def exploiting_requests(run: Run, allocation: Allocation, plan: Plan) -> Requests:
    """Ask for the votes that decide items best, beside checks that are drawn by chance."""
    if plan.search:
        requests, checks = plan.search.requests(allocation, plan.by_value, run.rng)
    else:
        checks = draw_checks(run.latest, allocation, run.rng)
        rest = allocation.after(checks)
        requests = plan.by_value(rest) + checks
        if rest.n_requests and len(requests) == len(checks):  # which are no reason to go on
            return Requests.none()
    run.checks += checks
    return requests


def draw_checks(state: State, allocation: Allocation, rng: np.random.RandomState) -> Requests:
    """Draw requests to trusted workers by chance, each with its probability as `score`.

    The model asks only where it already doubts, and these show where it is sure and wrong.
    Half of an item's chance is even, and half is proportional to the posterior standard deviation
    of its truth (Neyman's allocation). There are none without fallible votes to check.
    """
    trusted, beliefs = state.questions.is_trusted, state.beliefs
    if not trusted.any() or not any(each.design.is_fallible for each in beliefs.posteriors):
        return Requests.none()
    theirs = allocation.only(trusted)
    variance = beliefs.variance() * theirs.open_predicates(state.n_predicates)
    std = np.sqrt(variance.sum(axis=1))
    size = (std + std.mean()) * (std > 1e-12)
    items, probability = draw_by_chance(size, CHECK_SHARE * theirs.n_requests, rng)
    checks = theirs.fill(items, variance[items].argmax(axis=1), state.questions.informativeness)
    return replace(checks, score=probability[checks.item])


def opening_requests(
    run: Run, allocation: Allocation, n_votes: int, budget: int, fill: bool
) -> Requests:
    """Ask for `n_votes` on every predicate of random items, until the opening has its items.

    That gives examples, and compares the voters. Single votes compare nobody, so they end once
    there is an example of each answer. With `fill`, its last round is as large as any.
    """
    state, ledger, n_predicates = run.latest, run.ledger, run.latest.n_predicates
    parts = map(ledger.votes.select, ledger.predicates.tolist())
    if n_votes == 1 and all({0, 1} <= {*p.label_codes, *p.gold_codes[:, 0]} for p in parts):
        return Requests.none()
    cost = n_votes * n_predicates
    affordable = money(budget) / ledger.team.lowest_price / cost
    usual = min(OPENING_ITEMS, int(OPENING_SHARE * affordable))
    n_items = max(usual, min(FEWEST_OPENING_ITEMS, int(affordable / 2)), 1)
    wanted = n_items * cost - int(ledger.votes.n_labels.sum() + ledger.n_pending.sum())
    if wanted < cost:
        return Requests.none()
    size = allocation.n_requests if fill else min(allocation.n_requests, wanted)
    repeats = int(np.clip(size // n_predicates, 1, n_votes))
    is_fresh = allocation.open_predicates(n_predicates) & (state.n_votes == 0)
    fresh = run.rng.permutation(np.flatnonzero(is_fresh.all(axis=1)))
    items = fresh[: max(size // (repeats * n_predicates), 1)]
    row, predicate, _ = np.indices((len(items), n_predicates, repeats)).reshape(3, -1)
    return allocation.fill(items[row], predicate, state.questions.informativeness)


def learning_requests(
    run: Run, allocation: Allocation, n_votes: int, strategy: str | Callable[..., Any] | None
) -> Requests:
    """Ask for `n_votes` on each predicate's least voted pairs; `strategy` chooses among equals."""
    if not allocation.n_requests:
        return Requests.none()
    state, rng, n_predicates = run.latest, run.rng, run.latest.n_predicates
    repeats, askable = min(n_votes, allocation.n_requests), allocation.open_predicates(n_predicates)
    turns = np.arange(allocation.n_requests // repeats) + rng.randint(n_predicates)
    picks = []
    for predicate, quota in enumerate(np.bincount(turns % n_predicates, minlength=n_predicates)):
        n_had, may_ask = state.n_votes[:, predicate], askable[:, predicate]
        level = np.sort(n_had[may_ask])[:quota].max(initial=0)
        behind = np.flatnonzero(may_ask & (n_had < level))
        candidates = rng.permutation(np.flatnonzero(may_ask & (n_had == level)))
        quota -= len(behind)
        if strategy in (None, "random") or not 0 < quota < len(candidates):
            chosen = np.arange(min(quota, len(candidates)))
        elif callable(strategy):
            chosen = _query(strategy, PredicateClassifier(state, predicate), candidates, int(quota))
        else:
            worth = 1 - last_max(state.machine_proba(predicate)[candidates])[:, 0]
            if strategy == "objective_aware":  # doubt only matters where the rule hinges on it
                worth *= state.beliefs.relevance(predicate)[candidates]
            chosen = np.argsort(-worth, kind="stable")[:quota]
        picks.append(np.concatenate([behind, candidates[chosen]]))
    item = np.concatenate(picks).repeat(repeats)
    question = np.repeat(np.arange(n_predicates), [repeats * len(each) for each in picks])
    return allocation.fill(item, question, state.questions.informativeness)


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


def _query(
    strategy: Callable[..., Any], learner: PredicateClassifier, candidates: Array, n: int
) -> Array:
    """Call a strategy as modAL does; return the positions of up to `n` of the `candidates`."""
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
