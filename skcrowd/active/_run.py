"""`Run`: the votes, the models and the rounds of one pool, and what the next round may spend."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._decision.questions import Questions
from skcrowd._decision.team import coins, money
from skcrowd._decision.urn import Order
from skcrowd._machine import Pool
from skcrowd._utils import Array, stack_rows
from skcrowd.active._ledger import Ledger
from skcrowd.active._state import State
from skcrowd.policies import Round
from skcrowd.votes import Votes

# The budget is spread over this many rounds; any further ones mop up.
PLANNED_ROUNDS = 32
SMALLEST_BATCH = 10
# With few rounds left, a pair may get up to this many votes at once.
MAX_DEPTH = 4
# A vote that came free is often a language model's, and teaches this share of what a paid one does.
FREE_VOTE = 0.1


class Progress(NamedTuple):
    """How good the decisions are expected to be, at the end of a round."""

    figures: dict[str, Any]  # fields of a `Round`
    by_machine: Array  # what the machines would decide alone
    merit: Callable[[Array], float]  # the expected F-beta or accuracy of any decisions


class Run:
    """What changes while an active classifier runs: its `Ledger`, its `State` and its rounds."""

    def __init__(
        self, untrained: Questions, X: Any, ledger: Ledger, seed: int, rng: np.random.RandomState
    ) -> None:
        self.untrained = untrained
        self.ledger = ledger
        self.seed = seed
        self.rng = rng
        self.rounds: list[Round] = []  # the last is still collecting votes
        self.paid_before, self.spent_before = ledger.n_paid.copy(), 0  # at the start of that one
        self.n_uncounted_rounds = 0  # that failed, or came before items were last added
        self.learned = np.zeros(len(ledger.votes), dtype=bool)
        self.checks = Requests.none()
        self.stop_reason: str | None = None
        self.warned: set[str] = set()
        self.is_resumed = False  # then its keeper, such as a campaign, says how it has ended
        # The single people who can be asked, and any others whose earlier readings count.
        self.people = ledger.team.names[~ledger.team.many & ~ledger.team.by_token].tolist()
        self.past_people: list[Any] = []
        self.order: Order | None = None  # of the readings, if its keeper knows that
        self.most_readings = 2  # that a search asks for on one item
        self._start(X, np.zeros(len(ledger.votes), dtype=np.int32), ledger.votes)

    def _start(self, X: Any, cohort: Array, votes: Votes) -> None:
        state = State.afresh(self.untrained, Pool.of(X, votes.items, self.seed), cohort, votes)
        self.pool, self.cohort, self._state = state.pool, cohort, state
        self._by_machine: dict[int, Array] = {}  # the machines' decisions after a round, by round
        # Cached beliefs take most of the memory, and a copy by `replace` is without them.
        self._checkpoint, self._latest = replace(state), replace(state)

    def add(self, X: Any, votes: Votes | None) -> None:
        """Append rows to the pool, with any free votes on them, or fail and change nothing."""
        ledger = self.ledger.enlarged(X.shape[0], votes)
        cohort = np.pad(self.cohort, (0, X.shape[0]), constant_values=self.cohort[-1] + 1)
        self._start(stack_rows(self.pool.X, X), cohort, ledger.votes)
        self.ledger, self.learned = ledger, np.pad(self.learned, (0, X.shape[0]))
        self.n_uncounted_rounds, self.stop_reason = len(self.rounds), None

    @property
    def state(self) -> State:
        """The full fit to the votes so far, which is what the run reports."""
        if self._state.votes is not self.ledger.votes:
            self._latest = replace(self._latest)
            self._state = State.afresh(self.untrained, self.pool, self.cohort, self.ledger.votes)
        return self._state

    @property
    def latest(self) -> State:
        """A quick update of the fit at the round's start, which only chooses requests."""
        if self._latest.votes is not self.ledger.votes:
            self._latest = self._checkpoint.updated(self.ledger.votes, must_learn=self._is_learning)
        return self._latest

    @property
    def _is_learning(self) -> bool:
        return bool(self.rounds) and self.rounds[-1].arm == "learn"

    def history(self, state: State, progress: Progress) -> list[Round]:
        """Return the rounds, the last as it stands in `state`."""
        if not self.rounds:
            return []
        *closed, current = self.rounds
        # Early beliefs flatter the machines, so a trend shows only if one judge scores all.
        if self._is_learning:
            for number, decisions in self._by_machine.items():
                closed[number] = replace(closed[number], machine_f_beta=progress.merit(decisions))
        ledger, paid = self.ledger, self.ledger.n_paid - self.paid_before
        by_worker = zip(ledger.team.names.tolist(), paid.tolist(), strict=False)
        current = replace(
            current,
            n_votes=int(paid.sum()),
            total_votes=int(ledger.n_paid.sum()),
            n_learned=int(self.learned.sum()),
            n_decided=int((~state.undecided).sum()),
            machine_f_beta=progress.merit(progress.by_machine),
            cost=money(ledger.spent - self.spent_before),
            votes_by_worker={name: n for name, n in by_worker if n and name is not None},
            **progress.figures,
        )
        return [*closed, current]

    def begin(self, rounds: list[Round], requests: Requests, by_machine: Array) -> None:
        """Begin the last of these rounds, when the machines alone would decide `by_machine`."""
        ledger = self.ledger
        is_teaching = [each.arm != "exploit" for each in rounds[-2:]]
        ledger.request(requests)
        self.learned[requests.item] |= is_teaching[-1]
        if self.rounds:
            if any(is_teaching):
                self._by_machine[len(self.rounds) - 1] = by_machine
            self.paid_before, self.spent_before = ledger.n_paid.copy(), ledger.spent
        self._checkpoint = replace(self.latest)
        self.rounds = rounds
        self.stop_reason = None

    def allocation(
        self, budget: int, rounds_left: int, size: int | None, is_search: bool = False
    ) -> Allocation:
        """Work out what the next round may spend, and on whom. The `budget` is in coins."""
        ledger, team = self.ledger, self.ledger.team
        left, unit = budget - ledger.committed, int(coins(team.lowest_price))
        if size is None:
            # A search can only stop between rounds, so it takes all that it may.
            planned = 0 if is_search else budget / PLANNED_ROUNDS
            share = max(planned, left / rounds_left, SMALLEST_BATCH * unit)
        else:  # the caller sets the pace
            rounds_left, share = max(ceil(left / (size * unit)), 1), np.inf

        n_asked = ledger.n_paid[:-1] + ledger.n_pending
        room = team.capacity - n_asked
        # A person of unknown skill gets at most max(her requests so far, an even share of a round).
        on_trial = ~team.many & np.isnan(np.array(list(team.accuracy.values()) or [1], dtype=float))
        fair_share = ceil(min(size or np.inf, share / unit) / max((room > 0).sum(), 1))
        if on_trial.sum() > 1 and rounds_left > 1:
            room[on_trial] = np.minimum(room, np.maximum(n_asked, fair_share))[on_trial]

        # A trusted worker's time is spread over the run, if others can do the rest.
        trusted = self.untrained.is_trusted
        if (room[~trusted] > 0).any():
            rounds_paid_for = rounds_left if size else min(rounds_left, max(left / share, 1))
            room[trusted] = np.ceil(room[trusted] / rounds_paid_for)

        n_free = max(ledger.votes.n_votes - int(ledger.n_paid[:-1].sum()), 0)
        return Allocation(
            team,
            team.takes(ledger.questions),
            ledger.askable,
            ledger.taken,
            room,
            size=size or np.inf,
            money=share,
            limit=left,
            share_left=left / max(budget + FREE_VOTE * n_free * unit, 1),
            depth=min(ceil(2 * MAX_DEPTH / rounds_left), MAX_DEPTH),
        )
