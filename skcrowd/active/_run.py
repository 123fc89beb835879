"""One run over one pool: plan a round, wait for votes, take stock."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._decision.questions import Questions
from skcrowd._decision.team import coins, money
from skcrowd._decision.urn import Order
from skcrowd._machine import Pool
from skcrowd._model import groups_of
from skcrowd._utils import Array
from skcrowd.active._checks import draw_checks
from skcrowd.active._labelling import Labelling
from skcrowd.active._learning import pairs_to_learn
from skcrowd.active._ledger import Ledger
from skcrowd.active._screening import Screening
from skcrowd.active._search import Reference, Search
from skcrowd.active._state import State
from skcrowd.hybrid import stacked
from skcrowd.policies import AlwaysExploit, Context, Round
from skcrowd.votes import READING, Votes

# The budget is spread over this many rounds; any further ones mop up.
PLANNED_ROUNDS = 32
SMALLEST_BATCH = 10
# An opening round votes on this many random items, or on what this share of the budget buys.
OPENING_ITEMS, OPENING_SHARE = 50, 0.1
# Fewer items than this would leave the priors to chance, so they may take half of a small budget.
FEWEST_OPENING_ITEMS = 5
# With few rounds left, a pair may get up to this many votes at once.
MAX_DEPTH = 4
# A vote that came free is often a language model's, and teaches this share of what a paid one does.
FREE_VOTE = 0.1
# In a search, crowds and models only order the reading, and get at most this share of a round.
HELPERS_SHARE = 0.5

Task = Screening | Labelling


@dataclass(frozen=True)
class Settings:
    """The validated parameters that steer a round."""

    budget: int  # in coins
    task: Task
    policy: Callable[[Context], float]
    query_strategy: str | Callable[..., Any] | None
    max_rounds: int
    opening_votes: int
    learning_votes: int


class Run:
    """The mutable side of an active classifier."""

    def __init__(
        self, untrained: Questions, X: Any, ledger: Ledger, seed: int, rng: np.random.RandomState
    ) -> None:
        self.ledger, self.seed, self.rng = ledger, seed, rng
        self.learned = np.zeros(len(ledger.votes), dtype=bool)
        self.stop_reason: str | None = None
        self._warned: set[str] = set()
        self._is_resumed = False  # then its keeper says how it has ended
        self._rounds: list[Round] = []  # the last is still collecting votes
        self._paid_before = ledger.n_paid.copy()  # at the start of that round
        self._tokens_before = 0  # in coins
        self.n_uncounted_rounds = 0  # that failed, or came before items were last added
        self.checks = Requests.none()
        # The single people who can be asked, and any others whose earlier readings count.
        self.people = ledger.team.names[~ledger.team.many & ~ledger.team.by_token].tolist()
        self.past_people: list[Any] = []
        self.order: Order | None = None  # of the readings, if its keeper knows that
        self.most_readings = 2  # that a search asks for on one item
        self._start(untrained, X, np.zeros(len(ledger.votes), dtype=np.int32), ledger.votes)

    def _start(self, untrained: Questions, X: Any, cohort: Array, votes: Votes) -> None:
        state = State.afresh(untrained, Pool.of(X, votes.items, self.seed), cohort, votes)
        self.pool, self._refitted = state.pool, state
        self._by_machine: dict[int, Array] = {}  # the machines' decisions after a round, by round
        # Beliefs take most of the memory, so only one of these holds them for long.
        self._checkpoint, self._latest = replace(state), replace(state)

    def add(self, X: Any, votes: Votes | None) -> None:
        """Append rows to the pool, with any free votes on them, or fail and change nothing."""
        ledger, state = self.ledger.enlarged(X.shape[0], votes), self._checkpoint
        cohort = np.pad(state.cohort, (0, X.shape[0]), constant_values=state.cohort[-1] + 1)
        self._start(state.untrained, stacked(self.pool.X, X), cohort, ledger.votes)
        self.ledger, self.learned = ledger, np.pad(self.learned, (0, X.shape[0]))
        self.n_uncounted_rounds, self.stop_reason = len(self._rounds), None

    @property
    def state(self) -> State:
        """What the votes say, as a rebuild from them would."""
        if self._refitted.votes is not self.ledger.votes:
            self._latest = replace(self._latest)
            self._refitted = self._refitted.refitted(self.ledger.votes)
        return self._refitted

    @property
    def latest(self) -> State:
        """Nearly the same, for choosing requests: always one update on from the round's start."""
        if self._latest.votes is not self.ledger.votes:
            self._latest = self._checkpoint.updated(self.ledger.votes, self._is_learning)
        return self._latest

    @property
    def _is_learning(self) -> bool:
        return bool(self._rounds) and self._rounds[-1].arm == "learn"

    def reference(self) -> Reference | None:
        """Return the people that a recall can be relative to, if there are any."""
        team, votes = self.ledger.team, self.ledger.votes
        is_lead = self._checkpoint.untrained.is_trusted
        others = {*votes.workers[pd.notna(groups_of(votes))], *team.names[is_lead]}
        screeners = [name for name in self.people if name not in others]
        if not screeners and not is_lead.any():
            return None
        # Without names for its workers, a run's requests go to whoever its keeper finds.
        is_screener = np.array([name in screeners or name is None for name in team.names])
        is_screener &= bool(screeners)
        names = {*screeners, *self.past_people} - others
        order = self.order or self.ledger.answered_by(is_screener | is_lead)
        n_screeners = min(len(screeners), self.most_readings)
        return Reference(np.fromiter(names, object), n_screeners, is_screener, is_lead, order)

    def history(self, task: Task, state: State | None = None) -> list[Round]:
        """Return the rounds so far, the last one as it stands in `state`, or in the latest one."""
        if not self._rounds:
            return []
        *closed, current = self._rounds
        state = state or self.latest
        if self._is_learning:
            # Early beliefs flatter the machines, so a trend shows only if one judge scores all.
            for number, decisions in self._by_machine.items():
                closed[number] = replace(
                    closed[number], machine_f_beta=task.merit(state, decisions)
                )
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
            **task.progress(state),
        )
        return [*closed, current]

    def resume(self, rounds: list[Round], paid_before: Array, learned: Array) -> None:
        """Go on from stored rounds, the last of which began with `paid_before` votes by member."""
        self._rounds, self._paid_before, self.learned = rounds, paid_before, learned
        self._is_resumed = True

    def warn(self, task: Task, *messages: str, is_over: bool = False) -> None:
        """Give each warning once."""
        for message in [*messages, *task.warnings(self.state, is_over)]:
            if message not in self._warned:
                self._warned.add(message)
                warnings.warn(message, stacklevel=4)

    def next_round(self, settings: Settings, size: int | None) -> Requests:
        """Choose an arm and its requests, and hold budget for them."""
        state, ledger, task = self.latest, self.ledger, settings.task
        is_reached = isinstance(task, Screening) and task.reaches(state)
        if is_reached and isinstance(task, Screening) and task.reference is None:
            is_reached = task.reaches(self.state)  # a claim that rests on beliefs needs these
        if ledger.committed + ledger.team.price.min() > settings.budget:
            return self._stop("budget", settings, is_reached)
        if size is None and self._rounds_left(settings) <= 0:
            return self._stop("max_rounds", settings, is_reached)

        allocation, history = self._allocation(settings, size), self.history(task)
        chance = 0.0 if is_reached else self._learn_probability(settings, history)
        learn = self.rng.random_sample() < chance
        arm, requests = "open", Requests.none()
        if not is_reached:
            requests = self._open(state, settings, allocation, fill=learn)
        if not len(requests) and learn:
            arm, requests = "learn", self._learn(state, settings, allocation)
        if not len(requests):
            arm, requests = "exploit", self._exploit(state, task, allocation, is_reached)
        if not len(requests):
            affordable = len(allocation.available) == np.count_nonzero(allocation.room > 0)
            return self._stop("no_useful_vote" if affordable else "budget", settings, is_reached)

        ledger.request(requests)
        self.learned[requests.item] |= arm != "exploit"
        if self._rounds:
            if arm != "exploit" or self._rounds[-1].arm != "exploit":
                self._by_machine[len(self._rounds) - 1] = task.by_machine(state)
            self._paid_before = ledger.n_paid.copy()
            self._tokens_before = int(ledger.token_coins.sum())
        self._checkpoint = replace(state)
        self._rounds = [*history, Round(arm, chance)]
        self.stop_reason = None
        return requests

    def _learn_probability(self, settings: Settings, history: list[Round]) -> float:
        amounts = money(settings.budget), money(self.ledger.committed)
        context = Context(len(self.learned), *amounts, int(self.learned.sum()), tuple(history))
        chance = float(settings.policy(context))
        if not 0 <= chance <= 1:
            raise ValueError(
                f"The policy must return a probability of learning, from 0 to 1; got {chance}."
            )
        return chance

    def _exploit(
        self, state: State, task: Task, allocation: Allocation, is_reached: bool
    ) -> Requests:
        """Choose the votes that decide items best, beside checks that are drawn by chance."""
        if isinstance(task, Screening) and task.reference is not None:
            return self._search(state, task, task.reference, allocation)
        if is_reached:
            return Requests.none()
        checks = draw_checks(state, allocation, self.rng)
        rest = allocation.after(checks)
        chosen = task.requests(state, rest)
        if rest.n_requests and not len(chosen):  # checks alone are no reason to go on
            return Requests.none()
        self.checks += checks
        return chosen + checks

    def _search(
        self, state: State, task: Screening, reference: Reference, allocation: Allocation
    ) -> Requests:
        """Have the reference's people finish what they began, and read until they may stop."""
        target, confidence = task.goal.target_recall, task.goal.confidence
        assert target is not None
        assert confidence is not None
        search = Search(reference, reference.readings(state), state)
        requests = search.follow_ups(allocation)
        may_stop = search.readings.p_value(target, with_unfinished=False) < 1 - confidence
        if may_stop and (len(requests) or task.reaches(state)):
            return requests
        is_helper = ~reference.is_screener & ~reference.is_lead
        if is_helper[allocation.available].any():
            rest = allocation.after(requests)
            part = replace(
                rest, size=np.ceil(HELPERS_SHARE * rest.size), money=HELPERS_SHARE * rest.money
            )
            by_value = task.requests(state, part)
            requests += by_value[is_helper[by_value.worker]]
        chosen, by_chance = search.further(allocation.after(requests), target, confidence, self.rng)
        self.checks += by_chance[reference.is_lead[by_chance.worker]]
        return requests + chosen + by_chance

    def _rounds_left(self, settings: Settings) -> int:
        return settings.max_rounds - len(self._rounds) + self.n_uncounted_rounds

    def _allocation(self, settings: Settings, size: int | None) -> Allocation:
        """Work out what this round may spend, and on whom."""
        ledger, team = self.ledger, self.ledger.team
        left, unit = settings.budget - ledger.committed, int(coins(team.lowest_price))
        if size is None:
            rounds_left = self._rounds_left(settings)
            # A search can only stop between rounds, so it takes all that it may.
            is_search = isinstance(settings.task, Screening) and settings.task.reference
            planned = 0 if is_search else settings.budget / PLANNED_ROUNDS
            share = max(planned, left / rounds_left, SMALLEST_BATCH * unit)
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
        trusted = self._checkpoint.untrained.is_trusted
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

    def _open(
        self, state: State, settings: Settings, allocation: Allocation, fill: bool
    ) -> Requests:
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
        return allocation.fill(items[row], predicate, state.questions.informativeness)

    def _has_examples(self) -> bool:
        votes = self.ledger.votes
        parts = map(votes.select, self.ledger.predicates.tolist())
        return all({0, 1} <= {*part.label_codes, *part.gold_codes[:, 0]} for part in parts)

    def _learn(self, state: State, settings: Settings, allocation: Allocation) -> Requests:
        if not allocation.n_requests:
            return Requests.none()
        repeats = min(settings.learning_votes, allocation.n_requests)
        askable = allocation.open_predicates(state.n_predicates)
        n_pairs = allocation.n_requests // repeats
        strategy = settings.query_strategy or "random"
        item, predicate = pairs_to_learn(strategy, state, askable, n_pairs, self.rng)
        return allocation.fill(
            item.repeat(repeats), predicate.repeat(repeats), state.questions.informativeness
        )

    def _stop(self, reason: str, settings: Settings, is_reached: bool) -> Requests:
        if is_reached or self.ledger.pending:
            self.stop_reason = "target_recall" if is_reached else "waiting"
            return Requests.none()
        self.stop_reason, messages = reason, []
        if isinstance(settings.policy, AlwaysExploit) and settings.query_strategy is not None:
            messages.append("query_strategy was never used, since AlwaysExploit never learns.")
        self.warn(settings.task, *messages, is_over=not self._is_resumed)
        return Requests.none()
