"""Who can be asked what at which price, and the best requests that a round can afford."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from skcrowd._decision.team import Team
from skcrowd._utils import Array, Matrix

# All workers are weighed on this many times as many items as a round has requests.
SHORTLIST = 2
# Of a large pool, only the items most in doubt are weighed: this many, or more for each request.
FEWEST_WEIGHED, WEIGHED_PER_REQUEST = 50_000, 6


@dataclass(frozen=True)
class Requests:
    """Votes to buy, best first, by the numbers of their items, questions and workers."""

    item: Array
    question: Array
    worker: Array
    score: Array

    @classmethod
    def none(cls) -> Self:
        """Return no requests."""
        nothing = np.zeros(0, dtype=np.intp)
        return cls(nothing, nothing, nothing, nothing)

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, which: Array) -> Self:
        return type(self)(*(each[which] for each in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.append, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Allocation:
    """What one round may buy."""

    team: Team
    takes: Array  # (n_questions, n_workers) whether a worker answers a question
    askable: Array  # (n_items, n_questions)
    taken: Matrix  # (n_items * n_questions, n_workers) whether a worker has had a question
    room: Array  # the requests that each worker still takes
    size: float  # the most requests
    money: float  # the most coins; the request that crosses this line must stay below `limit`
    limit: float
    share_left: float = 0.0  # of the budget and of the votes that came free
    depth: int = 1  # the most votes on one item

    @classmethod
    def unlimited(cls, shape: tuple[int, ...], n_predicates: int) -> Self:
        """Return an allocation with one anonymous crowd that answers any predicate."""
        takes = np.arange(shape[1])[:, None] < n_predicates
        askable = np.ones(shape, dtype=bool)
        taken = sp.csr_array((askable.size, 1), dtype=bool)
        return cls(Team.of(None), takes, askable, taken, np.array([np.inf]), np.inf, np.inf, np.inf)

    @property
    def available(self) -> Array:
        """The numbers of the workers who have room and can be afforded."""
        return np.flatnonzero((self.room > 0) & (self.team.price <= self.limit))

    @property
    def n_requests(self) -> int:
        """The most requests that the round can have."""
        prices = self.team.price[self.available].clip(1)
        n_possible = min(self.askable.size * self.depth, self.room[self.available].sum())
        n_affordable = np.ceil(self.money / prices.min(initial=2**62))
        return max(int(min(self.size, n_possible, n_affordable)), 0)

    @property
    def n_shortlisted(self) -> int:
        """The most items that are worth weighing for every worker."""
        return self.n_requests * (SHORTLIST if len(self.available) > 1 else 1)

    @property
    def exhausted(self) -> Array:
        """Whether nobody is left to ask about each pair, whatever the budget."""
        return ~self.open_to_any(np.flatnonzero(self.room > 0))

    def only(self, members: Array) -> Self:
        """Return the same round for some of the team, who are given as a mask."""
        return replace(self, room=np.where(members, self.room, 0))

    def after(self, requests: Requests) -> Self:
        """Return what is left of the round once some requests are made."""
        if not len(requests):
            return self
        cost, askable = int(self.team.price[requests.worker].sum()), self.askable.copy()
        askable[requests.item] = False
        return replace(
            self,
            askable=askable,
            room=self.room - np.bincount(requests.worker, minlength=len(self.room)),
            size=self.size - len(requests),
            money=self.money - cost,
            limit=self.limit - cost,
        )

    def open_to(self, items: Array, question: int, workers: Array) -> Array:
        """Return whether each worker (columns) may be asked a question about each item (rows)."""
        result = np.outer(self.askable[items, question], self.takes[question, workers])
        if self.taken.nnz:
            taken = self.taken[items * self.askable.shape[1] + question]
            result &= ~taken[:, workers].toarray()
        return result

    def open_to_any(self, workers: Array) -> Array:
        """Return whether one of the workers may be asked each question about each item."""
        chosen = np.isin(np.arange(len(self.team)), workers).astype(int)
        n_taken = (self.taken @ chosen).reshape(self.askable.shape) if self.taken.nnz else 0
        return self.askable & (n_taken < self.takes @ chosen)

    def open_predicates(self, n_predicates: int) -> Array:
        """Return whether each predicate of each item can be asked, if only through a reading."""
        is_open = self.open_to_any(self.available)
        return is_open[:, :n_predicates] | is_open[:, n_predicates:].any(axis=1, keepdims=True)

    def choose(self, item: Array, question: Array, workers: Array, value: Array) -> Requests:
        """Take the most valuable offers first, within everybody's limits.

        Each row of `value` is one vote on an `item`, and each column a worker who could give it, on
        the `question` in that cell. Zero is not worth buying.
        """
        row, column = np.nonzero(value > 0)
        order = np.argsort(-value[row, column], kind="stable")
        row, column = row[order], column[order]
        pair = item[row] * len(self.takes) + question[row, column]
        room, price, many = self.room.tolist(), self.team.price.tolist(), self.team.many.tolist()
        chosen: dict[int, int] = {}  # the offer for each vote
        asked, spent = set(), 0
        offers = zip(row.tolist(), workers[column].tolist(), pair.tolist(), strict=True)
        for offer, (vote, worker, key) in enumerate(offers):
            if vote in chosen or room[worker] < 1 or spent + price[worker] > self.limit:
                continue
            if not many[worker] and (key, worker) in asked:
                continue
            chosen[vote] = offer
            asked.add((key, worker))
            room[worker] -= 1
            spent += price[worker]
            if len(chosen) >= self.size or spent >= self.money:
                break
        row, column = row[list(chosen.values())], column[list(chosen.values())]
        return Requests(item[row], question[row, column], workers[column], value[row, column])

    def best(
        self, worth: Callable[..., Array], doubt: Array, informativeness: Array, least: float
    ) -> Requests:
        """Return the requests that gain most per unit of price, and more than `least` each.

        ``worth(items, question, worker)`` gives the gains of the next `depth` votes on each item.
        `doubt` is the loss of deciding each item now. Only a few workers are weighed on the whole
        pool: the most informative, outright and for the money. They pick a shortlist, on which all
        the workers compete.
        """
        workers, items = self.available, np.arange(len(self.askable))
        if not self.n_requests:
            return Requests.none()
        if len(items) > (n_weighed := max(FEWEST_WEIGHED, WEIGHED_PER_REQUEST * self.n_requests)):
            doubt = doubt * self.open_to_any(workers).any(axis=1)
            items = np.sort(np.argpartition(-doubt, n_weighed)[:n_weighed])
        if len(workers) > 1:
            promise = np.zeros(len(items))
            for alike in (workers[self.team.reads[workers] == reads] for reads in (False, True)):
                is_open = self.open_to_any(alike)[items]
                criteria = (
                    informativeness[alike],
                    informativeness[alike] / self.team.unit_price[alike],
                )
                for leader in {alike[each.argmax()] for each in criteria if len(alike)}:
                    values = self._offers(worth, items, leader, is_open)[1]
                    promise = np.maximum(promise, values[:, 0])
            items = items[np.argsort(-promise, kind="stable")[: self.n_shortlisted]]
        questions = range(len(self.takes))
        is_open = np.stack([self.open_to(items, q, workers) for q in questions], axis=-1)
        offers = [self._offers(worth, items, w, is_open[:, k]) for k, w in enumerate(workers)]
        question = np.column_stack([each for each, _ in offers]).repeat(self.depth, axis=0)
        value = np.column_stack([each.ravel() for _, each in offers])
        value *= value * self.team.unit_price[workers] > least
        # A worker who cannot take the whole round goes where she gains most over those who can.
        is_scarce = self.room[workers] < min(self.n_requests, len(value))
        if not is_scarce.all():
            otherwise = value[:, ~is_scarce].max(axis=1)
            for k in np.flatnonzero(is_scarce):
                ranked = np.argsort(otherwise - value[:, k], kind="stable")
                value[ranked[int(self.room[workers[k]]) :], k] = 0
        return self.choose(items.repeat(self.depth), question, workers, value)

    def fill(self, item: Array, question: Array, informativeness: Array) -> Requests:
        """Give requests, which are in order of urgency, to the workers who tell most per price."""
        workers = self.available
        if not self.taken.nnz:  # then the first requests will do
            item, question = item[: self.n_requests], question[: self.n_requests]
        per_price = informativeness[workers] / self.team.unit_price[workers]
        return self.share(item, question, 1 + np.argsort(np.argsort(per_price)))

    def share(self, item: Array, question: Array, preference: Array) -> Requests:
        """Give requests, in order, each to the `available` worker that it prefers and can have.

        `preference` has a column per such worker, and is 0 for one who is not wanted. A reader gets
        the whole item in place of a predicate.
        """
        workers = self.available
        asked = np.where(self.takes[question][:, workers], question[:, None], len(self.takes) - 1)
        is_open = [self.open_to(item, q, workers) & (asked == q) for q in range(len(self.takes))]
        urgency = preference.max(initial=0) * np.arange(len(item), 0, -1)[:, None] + preference
        return self.choose(
            item, asked, workers, urgency * np.any(is_open, axis=0) * (preference > 0)
        )

    def _offers(
        self, worth: Callable[..., Array], items: Array, worker: int, is_open: Array
    ) -> tuple[Array, Array]:
        """Return a worker's best question on each item, and its gains per unit of price."""
        question, values = np.zeros(len(items), dtype=np.intp), np.zeros((len(items), self.depth))
        for q in np.flatnonzero(self.takes[:, worker]):
            rows = np.flatnonzero(is_open[:, q])
            gains = worth(items[rows], q, worker)
            better = gains[:, 0] > values[rows, 0]
            question[rows[better]], values[rows[better]] = q, gains[better]
        return question, values / self.team.unit_price[worker]
