"""The state of a screening: what to include, how good that is, and whether to go on."""

from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._decision import Beliefs, Market, Requests
from skcrowd._inference import N_PASSES, Pool
from skcrowd._terms import Goal, interval_table
from skcrowd._utils import Array
from skcrowd.active._state import State
from skcrowd.hybrid import Hybrid
from skcrowd.votes import Votes

# Pools are simulated from each draw of the parameters, this many times or until this many items.
POOLS_PER_DRAW, ITEMS_PER_DRAW = 8, 50_000
# A run stops at its target once at most this share of its inclusions is unread, or likelier out.
DOUBTFUL_SHARE = 0.05


class Screening(State):
    """Yes/no predicates under a rule."""

    hybrid: Hybrid

    def __init__(self, hybrid: Hybrid, pool: Pool, votes: Votes, seed: int) -> None:
        self.untrained, self.seed = hybrid, seed
        self.n_predicates = len(hybrid.screener.predicates)
        super().__init__(pool, votes)

    @cached_property
    def beliefs(self) -> Beliefs:
        """The posterior of each item."""
        return self.hybrid.screener.beliefs(self.scores, self.votes)

    @cached_property
    def possible_pools(self) -> list[Array]:
        """The relevant items of pools that fit the votes: parameters are drawn, then truths."""
        rng, n_items = np.random.RandomState(self.seed), len(self.votes)
        return [
            np.flatnonzero(rng.random_sample(n_items) < proba)
            for proba in self.hybrid.screener.possible_beliefs(self.scores, self.votes)
            for _ in range(min(POOLS_PER_DRAW, ceil(ITEMS_PER_DRAW / n_items)))
        ]

    @cached_property
    def coin_flips(self) -> list[Any]:
        """The predicates whose votes show no sign of being better than chance."""
        screener = self.hybrid.screener
        names = enumerate(screener.predicates.tolist())
        return [name for j, name in names if screener.looks_random(j, self.scores, self.votes)]

    @property
    def undecided(self) -> Array:
        """Whether each item is still open. Votes like coin flips close none."""
        in_doubt = np.isin(self.votes.predicates, self.coin_flips) & (self.votes.gold_codes < 0)
        return self.beliefs.undecided | in_doubt.any(axis=1)

    def included(self, goal: Goal) -> Array:
        """Return the decisions, were the run to stop now."""
        proba, included = self.beliefs.proba, self.hybrid.decide(self.beliefs, goal)
        if goal.confidence is None or goal.target_recall is None:
            return included
        # The highest cut that reaches the target in each possible pool.
        cuts = [
            np.sort(proba[relevant])[-ceil(round(goal.target_recall * len(relevant), 9))]
            if len(relevant)
            else 0.5
            for relevant in self.possible_pools
        ]
        return included | (proba >= np.quantile(cuts, 1 - goal.confidence, method="lower"))

    def reaches(self, goal: Goal) -> bool:
        """Return whether the target is met with confidence, and by items that have been read."""
        if goal.confidence is None or self.coin_flips:
            return False
        doubtful = ~self.votes.labelled | (self.beliefs.proba < 0.5)

        def mostly_read(included: Array) -> bool:
            return bool((included & doubtful).sum() <= DOUBTFUL_SHARE * included.sum())

        # The first test needs no simulation, and seldom passes.
        return mostly_read(self.hybrid.decide(self.beliefs, goal)) and mostly_read(
            self.included(goal)
        )

    def quality(self, goal: Goal, confidence: float) -> pd.DataFrame:
        """Estimate the precision, recall and F-beta of the decisions, with intervals."""
        included = self.included(goal)
        counts = np.array([(included[rows].sum(), len(rows)) for rows in self.possible_pools]).T
        draws = goal.quality(counts[0], counts[1], included.sum())
        draws[1, counts[1] == 0] = 1  # nothing to miss
        if len(self.coin_flips) == self.n_predicates:
            draws = np.tile([0.0, 1.0], (3, 1))
        estimates = goal.expected(self.beliefs.proba, included)
        names = ("precision", "recall", "f_beta")
        return interval_table(dict(zip(names, estimates, strict=True)), draws, confidence)

    @property
    def n_votes(self) -> Array:
        """The votes on each predicate of each item, and the readings of that item."""
        votes, readings = np.hsplit(self.beliefs.n_votes, [self.n_predicates])
        return votes + readings.sum(axis=1, keepdims=True)

    def machine_proba(self, predicate: int, X: Any = None) -> Array:
        """Return the probabilities of no and yes from features alone, by default for the pool."""
        screener = self.hybrid.screener
        scores = self.scores if X is None else screener.score(X)
        return np.exp(screener.models[predicate].log_prior(scores[predicate]))

    def merit(self) -> Array:
        """Return how much a vote by each of the team tells."""
        return self.hybrid.screener.merit()

    def relevance(self, predicate: int) -> Array:
        """Return the chance that the rule hinges on a predicate."""
        return self.beliefs.relevance(predicate)

    def requests(self, goal: Goal, market: Market) -> Requests:
        """Choose the votes that decide items best."""
        return self.hybrid.requests(self.beliefs, goal, market)

    def progress(self, goal: Goal) -> dict[str, Any]:
        """Return the fields of a `Round` that describe the beliefs."""
        beliefs, machine = self.beliefs, self.beliefs.machine_proba
        precision, recall, f_beta = goal.expected(beliefs.proba, self.hybrid.decide(beliefs, goal))
        return {
            "n_decided": int((~self.undecided).sum()),
            "expected_precision": precision,
            "expected_recall": recall,
            "expected_f_beta": f_beta,
            "machine_f_beta": goal.expected(machine, machine >= goal.f_beta_threshold(machine))[2],
            "expected_cost": beliefs.expected_cost(),
        }

    def worries(self, is_over: bool) -> list[str]:
        """Return what the user should be warned of."""
        worries = [
            f"The votes on {predicate!r} cannot be told from coin flips, so probabilities that "
            "rest on them are not to be trusted. Check the question and the voters."
            for predicate in self.coin_flips
        ]
        if is_over and self.beliefs.proba.max() < 0.5:
            worries.append(
                "The run is over without one item that is more likely in than out, so its "
                "decisions are guesses. Raise the budget, or give a known relevant item as gold."
            )
        return worries

    def _fit(self, afresh: bool) -> None:
        self.hybrid = (self.untrained if afresh else self.hybrid).fork()
        n_passes = N_PASSES if afresh and self.votes.labelled.any() else 1
        self.scores = self.hybrid.screener.fit(self.pool, self.votes, n_passes, self.picked)
