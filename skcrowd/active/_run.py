"""One run over one pool: plan a round, wait for votes, take stock."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Generic, TypeVar

import numpy as np

from skcrowd._decision import Allocation, Requests
from skcrowd._machine import Pool
from skcrowd._terms import coins, money
from skcrowd._utils import Array
from skcrowd.active._checks import draw_checks, is_trusted
from skcrowd.active._learning import pairs_to_learn
from skcrowd.active._ledger import Ledger
from skcrowd.active._shares import Sampling
from skcrowd.active._state import State
from skcrowd.hybrid import stacked
from skcrowd.policies import Context, Round
from skcrowd.votes import READING, Votes

# The budget is spread over this many rounds; any further ones mop up.
PLANNED_ROUNDS = 50
SMALLEST_BATCH = 10
# An opening round votes on this many random items, or on what this share of the budget buys.
OPENING_ITEMS, OPENING_SHARE = 50, 0.1
# Fewer items than this would leave the priors to chance, so they may take half of a small budget.
FEWEST_OPENING_ITEMS = 5
# With few rounds left, a pair may get up to this many votes at once.
MAX_DEPTH = 4
# A vote that came free is often a language model's, and teaches this share of what a paid one does.
FREE_VOTE = 0.1

S = TypeVar("S", bound=State)


@dataclass(frozen=True)
class Settings:
    """The validated parameters that steer a round."""

    budget: int  # in coins
    goal: Any
    policy: Callable[[Context], float]
    query_strategy: str | Callable[..., Any] | None
    max_rounds: int
    opening_votes: int
    learning_votes: int


class Run(Generic[S]):
    """The mutable side of an active classifier."""

    def __init__(self, state: S, ledger: Ledger, rng: np.random.RandomState) -> None:
        self.ledger, self.rng = ledger, rng
        self.learned = np.zeros(len(ledger.votes), dtype=bool)
        self.stop_reason: str | None = None
        self._warned: set[str] = set()
        self._is_resumed = False  # then its keeper says how it has ended
        self._rounds: list[Round] = []  # the last is still collecting votes
        self._paid_before = ledger.n_paid.copy()  # at the start of that round
        self._tokens_before = 0  # in coins
        self.n_uncounted_rounds = 0  # that failed, or came before items were last added
        self.checks, self.sampling = Requests.none(), Sampling.of(ledger.votes)
        self._start_from(state)

    def _start_from(self, state: S) -> None:
        self.pool = state.pool
        # Beliefs take most of the memory, so only one of these holds them for long.
        self._checkpoint, self._latest = (
            state.with_votes(state.votes),
            state.with_votes(state.votes),
        )
        self._refitted = state

    def add(self, X: Any, votes: Votes | None) -> None:
        """Append rows to the pool, with any free votes on them, or fail and change nothing."""
        ledger = self.ledger.enlarged(X.shape[0], votes)
        pool = Pool.of(stacked(self.pool.X, X), ledger.votes.items)
        self._start_from(self._refitted.of_pool(pool, ledger.votes))
        self.ledger, self.sampling = ledger, self.sampling.enlarged(X.shape[0])
        self.learned = np.pad(self.learned, (0, X.shape[0]))
        self.n_uncounted_rounds, self.stop_reason = len(self._rounds), None

    @property
    def state(self) -> S:
        """What the votes say, as a rebuild from them would."""
        if self._refitted.votes is not self.ledger.votes:
            self._latest = self._latest.with_votes(self._latest.votes)
            self._refitted = self._refitted.refitted(self.ledger.votes)
        return self._refitted

    @property
    def latest(self) -> S:
        """Nearly the same, for choosing requests: always one update on from the round's start."""
        if self._latest.votes is not self.ledger.votes:
            self._latest = self._checkpoint.updated(self.ledger.votes)
        return self._latest

    def working(self, goal: Any) -> S:
        """Return the state that steers the run. A verdict on stopping needs the reported one."""
        return self.state if self._checkpoint.has_target(goal) else self.latest

    def history(self, goal: Any, state: S | None = None) -> list[Round]:
        """Return the rounds so far, the last one as it stands in `state`, or in the working one."""
        if not self._rounds:
            return []
        *closed, current = self._rounds
        ledger, paid = self.ledger, self.ledger.n_paid - self._paid_before
        for_tokens = ledger.token_coins.sum() - self._tokens_before
        by_worker = zip(ledger.team.names.tolist(), paid.tolist(), strict=False)
        current = replace(
            current,
            n_votes=int(paid.sum()),
            total_votes=int(ledger.n_paid.sum()),
            n_learned=int(self.learned.sum()),
            cost=money(int(paid[:-1] @ ledger.team.fee + for_tokens)),
            votes_by_worker={name: n for name, n in by_worker if n and name is not None},
            **(state or self.working(goal)).progress(goal),
        )
        return [*closed, current]

    def resume(self, rounds: list[Round], paid_before: Array, learned: Array) -> None:
        """Go on from stored rounds, the last of which began with `paid_before` votes by member."""
        self._rounds, self._paid_before, self.learned = rounds, paid_before, learned
        self._is_resumed = True

    def warn(self, goal: Any, *messages: str, is_over: bool = False) -> None:
        """Give each warning once."""
        for message in [*messages, *self.state.warnings(goal, is_over)]:
            if message not in self._warned:
                self._warned.add(message)
                warnings.warn(message, stacklevel=4)

    def next_round(self, settings: Settings, size: int | None) -> Requests:
        """Choose an arm and its requests, and hold budget for them."""
        state, ledger = self.working(settings.goal), self.ledger
        if state.reaches(settings.goal):
            self.stop_reason = "target_recall"
            return Requests.none()
        if ledger.committed + ledger.team.price.min() > settings.budget:
            return self._stop("budget", settings)
        if size is None and self._rounds_left(settings) <= 0:
            return self._stop("max_rounds", settings)

        allocation, history = self._allocation(settings, size), self.history(settings.goal)
        amounts = money(settings.budget), money(ledger.committed)
        context = Context(len(self.learned), *amounts, int(self.learned.sum()), tuple(history))
        chance = float(settings.policy(context))
        if not 0 <= chance <= 1:
            raise ValueError(
                f"The policy must return a probability of learning, from 0 to 1; got {chance}."
            )
        learn = self.rng.random_sample() < chance

        arm, requests = "open", self._open(state, settings, allocation, fill=learn)
        if not len(requests) and learn:
            arm, requests = "learn", self._learn(state, settings, allocation)
        if not len(requests):
            arm, requests = "exploit", self._exploit(state, settings, allocation)
        if not len(requests):
            affordable = len(allocation.available) == np.count_nonzero(allocation.room > 0)
            return self._stop("no_useful_vote" if affordable else "budget", settings)

        ledger.request(requests)
        to_trusted = is_trusted(state, ledger.team)[requests.worker]
        self.sampling = self.sampling.with_requests(requests.item[to_trusted])
        self.learned[requests.item] |= arm != "exploit"
        if self._rounds:
            self._paid_before = ledger.n_paid.copy()
            self._tokens_before = int(ledger.token_coins.sum())
        self._checkpoint = state.with_votes(state.votes)
        self._rounds = [*history, Round(arm, chance)]
        self.stop_reason = None
        return requests

    def _exploit(self, state: S, settings: Settings, allocation: Allocation) -> Requests:
        """Choose the votes that decide items best, beside checks that are drawn by chance."""
        checks, n_expected = draw_checks(state, settings.goal, allocation, self.rng)
        rest = allocation.after(checks)
        chosen = state.requests(settings.goal, rest)
        if rest.n_requests and not len(chosen):  # checks alone are no reason to go on
            return Requests.none()
        self.checks += checks
        self.sampling = self.sampling.with_checks(checks, n_expected, state)
        return chosen + checks

    def _rounds_left(self, settings: Settings) -> int:
        return settings.max_rounds - len(self._rounds) + self.n_uncounted_rounds

    def _allocation(self, settings: Settings, size: int | None) -> Allocation:
        """Work out what this round may spend, and on whom."""
        ledger, team = self.ledger, self.ledger.team
        left, unit = settings.budget - ledger.committed, int(coins(team.lowest_price))
        if size is None:
            rounds_left = self._rounds_left(settings)
            share = max(settings.budget / PLANNED_ROUNDS, left / rounds_left, SMALLEST_BATCH * unit)
        else:  # the caller sets the pace
            rounds_left, share = max(ceil(left / (size * unit)), 1), np.inf

        n_asked = ledger.n_paid[:-1] + ledger.n_pending
        room = team.capacity - n_asked
        # Somebody of unknown skill gets a fair share of a round, or else as much again as so far.
        on_trial = ~team.many & np.isnan(np.array(list(team.accuracy.values()) or [1], dtype=float))
        fair_share = ceil(min(size or np.inf, share / unit) / max((room > 0).sum(), 1))
        if on_trial.sum() > 1 and rounds_left > 1:
            room[on_trial] = np.minimum(room, np.maximum(n_asked, fair_share))[on_trial]

        # A trusted worker's time is spread over the run, if others can do the rest.
        trusted = is_trusted(self._checkpoint, team)
        if (room[~trusted] > 0).any():
            rounds_paid_for = rounds_left if size else min(rounds_left, max(left / share, 1))
            room[trusted] = np.ceil(room[trusted] / rounds_paid_for)

        is_reading = ledger.questions == READING
        n_free = max(ledger.votes.n_votes - int(ledger.n_paid[:-1].sum()), 0)
        takes = (is_reading[:, None] == team.reads) | (len(is_reading) == 1)
        return Allocation(
            team,
            takes,
            ledger.askable,
            ledger.taken,
            room,
            size=size or np.inf,
            money=share,
            limit=left,
            share_left=left / max(settings.budget + FREE_VOTE * n_free * unit, 1),
            depth=min(ceil(2 * MAX_DEPTH / rounds_left), MAX_DEPTH),
        )

    def _open(self, state: S, settings: Settings, allocation: Allocation, fill: bool) -> Requests:
        """Vote on every predicate of random items, for examples and to compare the voters.

        Single votes compare nobody, so they end once there is an example of each answer.
        """
        ledger, n_predicates = self.ledger, state.n_predicates
        if not settings.opening_votes or (settings.opening_votes == 1 and self._has_examples()):
            return Requests.none()
        cost = settings.opening_votes * n_predicates
        affordable = money(settings.budget) / ledger.team.lowest_price / cost
        usual = min(OPENING_ITEMS, int(OPENING_SHARE * affordable))
        n_items = max(usual, min(FEWEST_OPENING_ITEMS, int(affordable / 2)), 1)
        wanted = n_items * cost - int(ledger.votes.n_labels.sum() + ledger.n_pending.sum())
        if wanted < cost:
            return Requests.none()
        size = allocation.n_requests if fill else min(allocation.n_requests, wanted)
        repeats = int(np.clip(size // n_predicates, 1, settings.opening_votes))
        is_fresh = allocation.open_predicates(n_predicates) & (state.n_votes == 0)
        fresh = self.rng.permutation(np.flatnonzero(is_fresh.all(axis=1)))
        items = fresh[: max(size // (repeats * n_predicates), 1)]
        row, predicate, _ = np.indices((len(items), n_predicates, repeats)).reshape(3, -1)
        return allocation.fill(items[row], predicate, state.informativeness())

    def _has_examples(self) -> bool:
        votes = self.ledger.votes
        parts = map(votes.select, self.ledger.predicates.tolist())
        return all({0, 1} <= {*part.label_codes, *part.gold_codes[:, 0]} for part in parts)

    def _learn(self, state: S, settings: Settings, allocation: Allocation) -> Requests:
        if not allocation.n_requests:
            return Requests.none()
        repeats = min(settings.learning_votes, allocation.n_requests)
        askable = allocation.open_predicates(state.n_predicates)
        n_pairs = allocation.n_requests // repeats
        strategy = settings.query_strategy or "random"
        item, predicate = pairs_to_learn(strategy, state, askable, n_pairs, self.rng)
        return allocation.fill(
            item.repeat(repeats), predicate.repeat(repeats), state.informativeness()
        )

    def _stop(self, reason: str, settings: Settings) -> Requests:
        self.stop_reason = "waiting" if self.ledger.pending else reason
        if not self.ledger.pending:
            never_learned = self._rounds and all(each.arm != "learn" for each in self._rounds)
            unused = "query_strategy was never used, since the policy chose no learning round."
            self.warn(
                settings.goal,
                *[unused] * bool(never_learned and settings.query_strategy is not None),
                is_over=not self._is_resumed,
            )
        return Requests.none()
