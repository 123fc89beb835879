"""The accounts of a run in memory, with its votes and who has had what."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skcrowd._decision.accounts import Accounts, Request, UnsignedAnswerError
from skcrowd._decision.allocation import Requests
from skcrowd._decision.identity import Answer, Register, spellings
from skcrowd._decision.team import Team
from skcrowd._decision.urn import Order
from skcrowd._utils import Array, Matrix, as_pandas, preview
from skcrowd.votes import MISSING, READING, Votes, decode, distinct, encode, is_long, lookup
from skcrowd.votes.targets import no_votes, numbered

_NO_PAIR = "Every request needs an 'item' and a 'predicate', as ask() gives them."


class Ledger(Accounts):
    """Accounts in the terms of tables and arrays. Each method validates before it changes anything.

    Parameters
    ----------
    in_hand : Votes
        Free votes.
    team : Team
    questions : ndarray
        The predicates, and then `READING` if a reading differs from a vote on the only predicate.
    conform : callable
        Renumbers votes to follow the questions and the classes of the run.
    """

    def __init__(
        self, in_hand: Votes, team: Team, questions: Array, conform: Callable[[Votes], Votes]
    ) -> None:
        super().__init__(team)
        self.questions, self.conform = questions, conform
        self._with_reading = list(dict.fromkeys([*questions.tolist(), READING]))
        self.votes = numbered(in_hand)
        self.awaited = np.zeros((len(in_hand), len(questions)), dtype=bool)
        self.token_coins = np.zeros(len(team), dtype=np.int64)  # by member
        # The number of the latest request about each item, and the answers to requests so far.
        self.turn, self.n_requests = np.zeros(len(in_hand), dtype=np.int64), 0
        self.arrival = np.zeros(len(in_hand), dtype=np.int64)  # the requests made before each came
        self.answered = Requests.none()  # each with the number of its request as its `score`
        self.abstentions: set[tuple[int, Any]] = set()
        self.taken: Matrix = sp.csr_array((self.awaited.size, len(team)), dtype=bool)
        self._take(self._pairs(self.votes), self._members(self.votes))

    @property
    def askable(self) -> Array:
        """Which pairs may be requested. An item waits for its answers before it is asked again."""
        askable = np.repeat(~self.awaited.any(axis=1, keepdims=True), len(self.questions), axis=1)
        askable[:, : len(self.votes.predicates)] &= self.votes.gold_codes == MISSING
        return askable

    @property
    def costs(self) -> Array:
        """The coins that each of the team has been paid."""
        return self.n_paid[:-1] * self.team.fee + self.token_coins

    def pay_for_tokens(self, name: Any, n_coins: int) -> None:
        """Charge what a language model has read and written."""
        self.token_coins[self.places[name]] += n_coins
        self.spent += n_coins

    def blank(self, n_items: int) -> Votes:
        """Return rows without votes, on the questions and the classes of the run."""
        return self.conform(no_votes(n_items, self.predicates))

    def enlarged(self, n_new: int, in_hand: Votes | None) -> Self:
        """Return the ledger that takes over from this one, with more items and their free votes."""
        added = self.blank(n_new) if in_hand is None else self.conform(in_hand)
        votes = self.conform(Votes.concat([self.votes, added]))
        new = copy(self)
        new.votes = numbered(votes)
        new.awaited = np.pad(self.awaited, ((0, n_new), (0, 0)))
        new.turn = np.pad(self.turn, (0, n_new))
        new.arrival = np.pad(self.arrival, (0, n_new), constant_values=self.n_requests)
        new.taken = self.taken.copy()
        new.taken.resize((new.awaited.size, len(self.team)))
        added = new.votes[len(self.votes) :]
        new._take(new._pairs(added), new._members(added))
        return new

    def request(self, requests: Requests) -> None:
        """Hold budget for one vote per entry."""
        for request in self._each(requests):
            self.open(request)
        pairs = requests.item * len(self.questions) + requests.question
        self.awaited.flat[pairs] = True
        self.turn[requests.item] = self.n_requests + np.arange(len(requests))
        self.n_requests += len(requests)
        self._take(pairs, requests.worker)

    def close(self, request: Request) -> None:
        """Free the budget of an open request."""
        super().close(request)
        if request.pair not in self.pending:
            self.awaited.flat[request.pair] = False

    def answered_by(self, members: Array) -> Order:
        """Return the order of the requests that some of the team have answered."""
        is_theirs = np.append(members, members.all() and not self.team.is_named)[
            self.answered.worker
        ]
        theirs = self.answered[is_theirs]
        return Order.of(theirs.item, theirs.score, self.arrival)

    def resume(self, accounts: Accounts, barred: Matrix) -> None:
        """Take over stored accounts, under which what is `barred` counts as `taken`."""
        self.n_paid, self.spent = accounts.n_paid.copy(), accounts.spent
        self.taken = self.taken + barred
        rows = [(request.pair, request.member) for request in accounts.requests]
        self.request(self._requests(rows))

    def record(self, answers: pd.DataFrame, **options: Any) -> None:
        """Store answers. A table in memory is told once, so all its anonymous rows are new."""
        if "worker" in answers and (
            spelled := spellings(answers["worker"].unique(), [*self.places, *self.votes.workers])
        ):
            answers = answers.assign(worker=[spelled.get(name, name) for name in answers["worker"]])
            if isinstance(groups := options["groups"], Mapping):
                options["groups"] = {spelled.get(name, name): groups[name] for name in groups}
        answers = self._signed(answers)
        has_readings = self._has_readings(answers, options["gold"])
        options["predicates"] = self._with_reading if has_readings else self.predicates
        options["crowds"] = self.crowds - {None}
        told = self.conform(Votes.from_long(answers, items=self.votes.items, **options))
        votes = self.conform(self.votes.add(told))
        was_awaited, pairs = self.awaited[told.rows].any(axis=1), self._pairs(told)
        if told.n_votes < len(answers):
            self._abstain(_abstentions(answers, options["score"]))

        members, is_heard = self._members(told), self._is_heard(told)
        answered = Requests(told.rows, told.predicate_codes, members, self.turn[told.rows])
        self.answered += answered[was_awaited & ~is_heard]
        is_due = ~is_heard & np.isin(pairs, list(self.pending))
        columns = [pairs, decode(told.worker_codes, told.workers), told.label_codes]
        self._enter(map(Answer, *(column[is_due].tolist() for column in columns)))
        self.enter_unasked([*told.workers.tolist(), None], told.worker_codes[~is_heard & ~is_due])
        self._take(pairs, members)
        # An answer seen before may be a second delivery, or a worker who was asked twice. Its
        # request keeps its budget in case it is the former, but the item stops waiting.
        if not self.team.is_named:
            self.awaited.flat[pairs[is_heard]] = False
        self.votes = votes

    def cancel(self, requests: Requests, retry: bool) -> None:
        """Free the budget of one request per entry. Without `retry`, it is never made again."""
        pairs, freed = requests.item * len(self.questions) + requests.question, []
        for request in self._each(requests):
            if request in self.pending.get(request.pair, ()):
                self.close(request)
                freed.append((request.pair, request.member))
        if not retry:
            self.taken = self.taken + self._marks(pairs, requests.worker)
        elif freed:
            self.taken = self.taken > self._marks(*np.transpose(freed))

    @cached_property
    def predicates(self) -> Array:
        """The questions other than the whole rule."""
        return distinct(self.questions[self.questions != READING], "predicate")

    def locate(self, table: pd.DataFrame) -> Requests:
        """Return the numbers of a table of requests."""
        table = as_pandas(table)
        if "predicate" not in table and len(self.questions) > 1:
            raise ValueError(_NO_PAIR)
        item, question = np.divmod(self._locate_pairs(table), len(self.questions))
        worker = np.zeros(len(table), dtype=np.intp)
        if self.team.is_named and ("worker" in table or len(self.team) > 1):
            worker = self._places(np.asarray(table.get("worker", [None] * len(table))))
            if (worker == MISSING).any():
                raise ValueError(
                    f"Every request needs a 'worker', one of {preview(self.team.names)}, "
                    "as ask() gives them."
                )
        return Requests(item, question, worker, np.zeros(len(table)))

    def table(self, requests: Requests) -> pd.DataFrame:
        """Invert `locate`."""
        predicate = self.questions[requests.question]
        if not self.team.is_named:
            names = self.predicates[requests.question]
            return pd.DataFrame({"item": requests.item, "predicate": names})
        if self.team.reads.any():
            predicate = np.where(
                self.team.reads[requests.worker], READING, predicate.astype(object)
            )
        columns = {"predicate": predicate, "worker": self.team.names[requests.worker]}
        return pd.DataFrame({"item": requests.item, **columns}).infer_objects()

    def pending_requests(self) -> pd.DataFrame:
        """List the open requests, once per vote."""
        return self.table(self._requests(sorted(request[:2] for request in self.requests)))

    def _each(self, requests: Requests) -> list[Request]:
        pairs = requests.item * len(self.questions) + requests.question
        columns = pairs, requests.worker, self.team.names[requests.worker]
        return list(map(Request, *(column.tolist() for column in columns)))

    def _requests(self, rows: list[tuple[int, int]]) -> Requests:
        pair, member = np.array(rows, dtype=np.intp).reshape(-1, 2).T
        return Requests(*np.divmod(pair, len(self.questions)), member, 0 * pair)

    def _enter(self, answers: Iterable[Answer]) -> None:
        self.enter(list(answers), Register([], self.crowds), "new")

    def _abstain(self, rows: pd.DataFrame) -> None:
        """Free the requests that these rows decline. A named worker declines each pair once."""
        pairs = self._locate_pairs(rows)
        names = decode(*encode(rows.get("worker", [None] * len(rows)), "worker"))
        declined = list(zip(pairs.tolist(), names.tolist(), strict=True))
        self._enter(Answer(*each) for each in declined if each not in self.abstentions)
        self.abstentions.update(each for each in declined if each[1] not in {None, *self.crowds})
        self._take(pairs, self._places(names))

    def _is_heard(self, told: Votes) -> Array:
        """Return whether each vote is by a named worker who has voted on that pair before."""
        is_named = np.append(~told.worker_is_crowd, False)[told.worker_codes]
        if not is_named.any():
            return is_named
        known, width = self.votes, len(told.workers)
        codes = np.append(lookup(known.workers, told.workers), MISSING)[known.worker_codes]
        before = (self._pairs(known) * width + codes)[codes != MISSING]
        return is_named & np.isin(self._pairs(told) * width + told.worker_codes, before)

    def _signed(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Give each unsigned answer the name on its request, if that is beyond doubt."""
        unsigned = np.asarray(pd.isna(answers.get("worker", [None] * len(answers))))
        if not self.team.is_named or not unsigned.any():
            return answers
        names = np.array(answers.get("worker", [None] * len(answers)), dtype=object)
        pairs = self._locate_pairs(answers[unsigned]).tolist()
        for row, pair in zip(np.flatnonzero(unsigned), pairs, strict=True):
            try:
                names[row] = self.owed_by(pair)
            except UnsignedAnswerError as error:
                raise ValueError(f"Item {pair // len(self.questions)} {error}") from None
        return answers.assign(worker=names)

    def _has_readings(self, answers: pd.DataFrame, gold: Any) -> bool:
        """Whether an answer or a gold label names the whole rule, or no predicate of several."""
        several = len(self.questions) > 1
        tables = [answers] if len(answers) else []
        gold = as_pandas(gold)
        if is_long(gold):
            tables.append(gold)
        elif gold is not None and not isinstance(gold, str) and np.ndim(gold) < 2 and several:
            return True
        named = [each["predicate"].unique() if "predicate" in each else [None] for each in tables]
        return any(several if pd.isna(name) else name == READING for each in named for name in each)

    def _locate_pairs(self, table: pd.DataFrame) -> Array:
        if not len(table):
            return np.array([], dtype=np.intp)
        item, _ = encode(table.get("item", [None]), "item", self.votes.items)
        if MISSING in item:
            raise ValueError(_NO_PAIR)
        predicate = table.get("predicate", [None] * len(table))
        question, _ = encode(predicate, "predicate", self._with_reading)
        last = len(self.questions) - 1
        return item.astype(np.intp) * (last + 1) + np.where(
            question == MISSING, last, question.clip(max=last)
        )

    def _pairs(self, votes: Votes) -> Array:
        return votes.items[votes.rows] * len(self.questions) + votes.predicate_codes

    def _places(self, names: Array) -> Array:
        return (
            lookup(names, self.team.names) if self.team.is_named else np.full(len(names), MISSING)
        )

    def _members(self, votes: Votes) -> Array:
        """Return each vote's worker, or `MISSING` for a name that is not in the team."""
        return np.append(self._places(votes.workers), MISSING)[votes.worker_codes]

    def _take(self, pairs: Array, workers: Array) -> None:
        """Note that single workers have had these pairs."""
        single = ~np.append(self.team.many, True)[workers]
        if single.any():
            self.taken = self.taken + self._marks(pairs[single], workers[single])

    def _marks(self, pairs: Array, workers: Array) -> Matrix:
        return sp.csr_array((np.ones(len(pairs), dtype=bool), (pairs, workers)), self.taken.shape)


def _abstentions(answers: pd.DataFrame, score: str | None) -> pd.DataFrame:
    """Return the rows that have neither a label nor a score."""
    columns = [name for name in ("label", score) if name is not None and name in answers]
    return answers[np.all([encode(answers[name], name)[0] == MISSING for name in columns], axis=0)]
