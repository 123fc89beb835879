"""One run over one pool: plan a round, wait for votes, take stock."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np

from skcrowd._utils import Array, Matrix
from skcrowd.active._learning import pairs_to_learn
from skcrowd.active._ledger import Ledger
from skcrowd.active._state import State
from skcrowd.hybrid._base import BaseHybrid
from skcrowd.hybrid._beliefs import Goal, Pace
from skcrowd.policies import Context, Round
from skcrowd.votes import Votes

# The budget is spread over this many rounds; any further ones mop up.
PLANNED_ROUNDS = 50
SMALLEST_BATCH = 10
# The opening round votes on this many random items, or on what this share of the budget buys.
OPENING_ITEMS, OPENING_SHARE = 50, 0.1
# Fewer items than this would leave the priors to chance, so they may take half of a small budget.
FEWEST_OPENING_ITEMS = 5
# With few rounds left, a pair may get up to this many votes at once.
MAX_DEPTH = 4

NOTHING = np.array([], dtype=np.intp), np.array([], dtype=np.intp)


@dataclass(frozen=True)
class Settings:
    """The validated parameters that steer a round."""

    budget: int
    goal: Goal
    policy: Callable[[Context], float]
    query_strategy: str | Callable[..., Any]
    max_rounds: int
    opening_votes: int
    learning_votes: int


class Screening:
    """The mutable side of an `ActiveHybridClassifier`."""

    def __init__(
        self, hybrid: BaseHybrid, X: Matrix, in_hand: Votes, rng: np.random.RandomState
    ) -> None:
        self.X, self.rng = X, rng
        self.seed = rng.randint(2**31 - 1)  # for reports, which must not disturb the run
        self.ledger = Ledger(in_hand)
        self.rows = hybrid._start(X, in_hand)
        self.learned = np.zeros(len(in_hand), dtype=bool)
        self._warned: set[Any] = set()
        self.stop_reason: str | None = None
        self._rounds: list[Round] = []  # the last is still collecting votes
        self._checkpoint = self._latest = State.learn(hybrid, self.rows, self.ledger.votes)

    @property
    def state(self) -> State:
        """What the votes say now: always one update on from the start of the round."""
        if self._latest.votes is not self.ledger.votes:
            self._latest = self._checkpoint.updated(self.rows, self.ledger.votes)
        return self._latest

    def included(self, goal: Goal) -> Array:
        """Return the decisions, were the run to stop now."""
        return self.state.hybrid._decide(self.state.beliefs, goal)

    def history(self, goal: Goal) -> list[Round]:
        """Return the rounds so far, the last one as it stands."""
        if not self._rounds:
            return []
        *closed, current = self._rounds
        beliefs, machine = self.state.beliefs, self.state.beliefs.machine_proba
        precision, recall, f_beta = goal.expected(beliefs.proba, self.included(goal))
        current = replace(
            current,
            n_votes=self.ledger.spent - (closed[-1].total_votes if closed else 0),
            total_votes=self.ledger.spent,
            n_learned=int(self.learned.sum()),
            n_decided=int((~beliefs.undecided).sum()),
            expected_precision=precision,
            expected_recall=recall,
            expected_f_beta=f_beta,
            machine_f_beta=goal.expected(machine, machine >= Goal(goal.beta).threshold(machine))[2],
            expected_cost=beliefs.expected_cost(),
        )
        return [*closed, current]

    def warn_of_coin_flips(self) -> None:
        """Warn, once per predicate, that its votes show no sign of being better than chance."""
        hybrid = self.state.hybrid
        for predicate, model in zip(hybrid.predicates_.tolist(), hybrid._models, strict=True):
            if model.looks_random and predicate not in self._warned:
                self._warned.add(predicate)
                warnings.warn(
                    f"The votes on {predicate!r} cannot be told from coin flips, so probabilities "
                    "that rest on them are not to be trusted. Check the question and the voters.",
                    stacklevel=4,
                )

    def next_round(self, settings: Settings, size: int | None) -> tuple[Array, Array]:
        """Choose an arm and its requests, and hold budget for them."""
        state, ledger = self.state, self.ledger
        self.warn_of_coin_flips()
        left = settings.budget - ledger.committed
        if left <= 0:
            return self._stop("budget")
        rounds_left = settings.max_rounds - len(self._rounds)
        if size is not None:  # the caller sets the pace
            rounds_left = ceil(left / size)
        elif rounds_left > 0:
            size = max(
                ceil(settings.budget / PLANNED_ROUNDS), ceil(left / rounds_left), SMALLEST_BATCH
            )
        else:
            return self._stop("max_rounds")
        size = min(size, left)

        history = self.history(settings.goal)
        context = Context(
            len(self.learned),
            settings.budget,
            ledger.committed,
            int(self.learned.sum()),
            tuple(history),
        )
        chance = float(settings.policy(context))
        if not 0 <= chance <= 1:
            raise ValueError(f"The policy must return a probability; got {chance}.")
        learn = self.rng.random_sample() < chance

        arm, (item, predicate) = "open", self._open(settings, size, fill=learn)
        if not len(item) and learn:
            arm, (item, predicate) = "learn", self._learn(settings, size)
        if not len(item):
            depth = min(ceil(2 * MAX_DEPTH / rounds_left), MAX_DEPTH)
            pace = Pace(left / settings.budget, depth)
            ranking = state.hybrid._rank(state.beliefs, settings.goal, ledger.askable, pace)
            arm, item, predicate = "exploit", ranking.item[:size], ranking.predicate[:size]
        if not len(item):
            return self._stop("no_useful_vote")

        ledger.request(item, predicate)
        self.learned[item] |= arm != "exploit"
        self._checkpoint, self._rounds = state, [*history, Round(arm, chance)]
        self.stop_reason = None
        return item, predicate

    def _open(self, settings: Settings, size: int, fill: bool) -> tuple[Array, Array]:
        """Vote repeatedly on every predicate of random items, which shows how good voters are."""
        ledger = self.ledger
        n_predicates = ledger.pending.shape[1]
        cost = settings.opening_votes * n_predicates
        usual = min(OPENING_ITEMS, int(OPENING_SHARE * settings.budget / cost))
        fewest = min(FEWEST_OPENING_ITEMS, settings.budget // (2 * cost))
        wanted = (
            max(usual, fewest, 1) * cost
            - int(ledger.votes.n_labels.sum())
            - int(ledger.pending.sum())
        )
        if wanted < cost:
            return NOTHING
        size = size if fill else min(size, wanted)
        repeats = int(np.clip(size // n_predicates, 1, settings.opening_votes))
        fresh = np.flatnonzero((ledger.askable & (ledger.n_votes == 0)).all(axis=1))
        items = self.rng.permutation(fresh)[: max(size // (repeats * n_predicates), 1)]
        row, predicate, _ = np.indices((len(items), n_predicates, repeats)).reshape(3, -1)[:, :size]
        return items[row], predicate

    def _learn(self, settings: Settings, size: int) -> tuple[Array, Array]:
        repeats = min(settings.learning_votes, size)
        item, predicate = pairs_to_learn(
            settings.query_strategy,
            self.state,
            self.X,
            self.ledger.askable,
            size // repeats,
            self.rng,
        )
        return np.repeat(item, repeats), np.repeat(predicate, repeats)

    def _stop(self, reason: str) -> tuple[Array, Array]:
        self.stop_reason = "waiting" if self.ledger.pending.any() else reason
        return NOTHING
