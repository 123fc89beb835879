"""What an answer costs, and which request it settles."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from skcrowd._decision.identity import Answer, Claim, Register, Vote, is_news
from skcrowd._decision.team import Team
from skcrowd._utils import Array, preview
from skcrowd.votes import MISSING


class Request(NamedTuple):
    """One vote that was asked for."""

    pair: int
    member: int  # the place in the team whose price it holds
    worker: Any  # whom it was given to, or None for anybody
    number: int = 0


class UnsignedAnswerError(ValueError):
    """An answer without a name could be from several workers."""

    def __init__(self, pair: int, names: Array) -> None:
        super().__init__(f"was put to {preview(names)}; say in a 'worker' column who answered.")
        self.pair = pair


class Accounts:
    """The open requests and the money, for a run in memory and for a campaign alike.

    A *pair* is the number ``item * n_questions + question``, and a *member* is a place in the team.

    Parameters
    ----------
    team : Team
    screeners : collection of names
        People who share the requests of an unnamed crowd, and do not stand in for each other.
    models : collection of names
        Voters whose votes are free, unless they were asked for.
    by_token : collection of names
        Those among them that skcrowd asks itself. They meet only their own requests.
    """

    def __init__(
        self,
        team: Team,
        screeners: Collection[Any] = (),
        models: Collection[Any] = (),
        by_token: Collection[Any] = (),
    ) -> None:
        self.team, self.models, self.by_token = team, set(models), set(by_token)
        self.places = {name: place for place, name in enumerate(team.accuracy)}
        self.crowds = set(team.names[team.many])
        self.known = {*self.places, *screeners, *models}
        self.pending: dict[int, list[Request]] = {}
        # Votes by member. The last entry has those that nobody was paid for.
        self.n_paid = np.zeros(len(team) + 1, dtype=int)
        self.spent = 0  # in coins

    @property
    def requests(self) -> Iterator[Request]:
        """The open requests."""
        return (request for waiting in self.pending.values() for request in waiting)

    @property
    def n_pending(self) -> Array:
        """The open requests of each member."""
        members = np.fromiter((request.member for request in self.requests), dtype=int)
        return np.bincount(members, minlength=len(self.team))

    @property
    def committed(self) -> int:
        """The coins paid or promised."""
        return self.spent + int(self.n_pending @ self.team.price)

    def open(self, request: Request) -> None:
        """Hold budget for a request."""
        self.pending.setdefault(request.pair, []).append(request)

    def close(self, request: Request) -> None:
        """Free the budget of an open request."""
        self.pending[request.pair].remove(request)
        if not self.pending[request.pair]:
            del self.pending[request.pair]

    def owed_by(self, pair: int) -> Any:
        """Return the name that an unsigned answer takes: that of the one member who was asked."""
        members = sorted({request.member for request in self.pending.get(pair, ())})
        if len(members) > 1:
            raise UnsignedAnswerError(pair, self.team.names[members])
        return self.team.names[members[0]] if members else None

    def enter(
        self,
        answers: list[Answer],
        register: Register,
        claim: Claim,
        quoted: Mapping[int, Request] | None = None,
    ) -> list[Answer]:
        """Enter one table of answers, and return those that are news.

        A vote is charged once, however often it is told or changed. An abstention is never charged.
        `quoted` has the requests that the answers quote, open or not, by number.
        """
        quoted, told = quoted or {}, register.latest(answers)
        n_open = {answer.pair: len(self.pending.get(answer.pair, ())) for answer in told}
        earlier = register.recognise(told, n_open, claim)
        for request in (quoted[each.request] for each in answers if each.request):
            if request in self.pending.get(request.pair, ()):
                self.close(request)

        news = []
        # The team go first, so that no stranger stands in for one whose own answer is here.
        for answer in sorted(told, key=lambda answer: answer.worker not in self.known):
            vote = earlier.get(answer, [])
            if vote and not register.is_named(answer):
                answer.worker = vote[-1].worker
            elif answer.worker is None and not answer.gold and not answer.request:
                answer.worker = self.owed_by(answer.pair)
            if not vote or is_news(answer, vote, claim):
                if not answer.gold:
                    self._account(answer, vote, quoted.get(answer.request))
                register.add(answer, vote)
                news.append(answer)
        self._pay(np.array([each.payee for each in news if each.payee is not None], dtype=int))
        return news

    def enter_unasked(self, workers: list[Any], codes: Array) -> None:
        """Enter, all at once, votes by ``workers[codes]`` that are new and meet no request."""
        self._pay(np.array([self._payee(worker, None) for worker in workers], dtype=int)[codes])

    def _pay(self, payees: Array) -> None:
        np.add.at(self.n_paid, payees, 1)
        self.spent += int(self.team.fee[payees[payees != MISSING]].sum())

    def _account(self, answer: Answer, vote: Vote, request: Request | None) -> None:
        """Close the request that an answer meets, and say who is paid for it."""
        abstains = answer.label == MISSING
        is_first = not any((each.label == MISSING) == abstains for each in vote)
        if is_first and (met := self._met_by(answer)):
            self.close(met)
            request = met
        answer.asked = request is not None
        if is_first and not abstains:
            answer.payee = self._payee(answer.worker, request)

    def _payee(self, worker: Any, request: Request | None) -> int:
        """Return who is paid for a vote.

        A stranger is paid as the one who was asked, or else as one of the cheapest open crowd.
        Where there is no crowd, nobody is paid.
        """
        if worker in self.places:
            return self.places[worker]
        if request is not None:
            return request.member
        return MISSING if worker in self.models else self.team.cheapest_crowd

    def _met_by(self, answer: Answer) -> Request | None:
        """Return a worker's own request on the pair, or else one that was put to a crowd."""
        waiting, worker = self.pending.get(answer.pair, ()), answer.worker
        for request in waiting:
            if request.worker == worker and not (answer.request and worker in self.crowds):
                return request
        for request in () if answer.request or worker in self.by_token else waiting:
            is_open = request.worker is None or worker not in self.known
            if is_open and self.team.many[request.member]:
                return request
        return None
