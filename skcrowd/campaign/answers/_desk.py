"""One person's requests, a record at a time. It reads only the rows that it needs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import NamedTuple

from skcrowd._accounting import Accounts, Answer, Register, Request
from skcrowd._terms import coins
from skcrowd.campaign.answers._cells import MAYBE
from skcrowd.campaign.answers._delivery import store_answers
from skcrowd.campaign.answers._progress import Progress, read_item_of, read_progress
from skcrowd.campaign.storage._books import PAGE, Books
from skcrowd.campaign.storage._database import Database, set_state, transaction
from skcrowd.campaign.storage._settings import Settings
from skcrowd.votes import MISSING

SHEET_ROUNDS, SHORTEST_SHEET = 10, 20

_WAITING = "SELECT request, item, predicate FROM requests WHERE worker = ? AND state = 'pending'"
# Of a person's answers on the page, the last that nothing has replaced.
_LAST = """
SELECT vote, request, item, predicate, label, reason FROM votes JOIN deliveries USING (delivery)
WHERE vote IN (SELECT MAX(vote) FROM votes WHERE worker = ? AND first IS NOT NULL GROUP BY first)
AND source = ? AND NOT gold ORDER BY vote DESC LIMIT 1
"""
_VERSIONS = """
SELECT label, score, reason, request, vote FROM votes
WHERE item = ? AND predicate = ? AND worker = ? AND first IS NOT NULL AND NOT gold ORDER BY vote
"""


class NoBudgetError(ValueError):
    """An answer came after its request went back, and there is no money left for it."""


class Asked(NamedTuple):
    """A request, and what it is about."""

    request: int
    item: int
    question: int


class Said(NamedTuple):
    """What an answer says."""

    label: int
    reason: str | None


class Entry(NamedTuple):
    """An answer that was given, and the `earlier` one to the same question, if there was one."""

    asked: Asked
    said: Said
    earlier: Said | None


class _Version(NamedTuple):
    vote: int
    asked: Asked
    said: Said


@dataclass(frozen=True)
class Turn:
    """What a person sees: the next request, if there is one, and how far they have come."""

    settings: Settings
    is_in_team: bool
    asked: Asked | None
    n_waiting: int
    last_question: int | None  # that they answered
    n_undone: int
    progress: Progress


@dataclass(frozen=True)
class Desk:
    """The place where one screener or worker answers."""

    path: Path
    worker: str

    def turn(self, preferred: int | None = None) -> Turn:
        """Return the `preferred` request if it is open, and else the oldest that is."""
        with transaction(self.path) as db:
            settings = Settings.read(db)
            waiting, last = self._waiting(db), self._last(db)
            chosen = [asked for asked in waiting if asked.request == preferred]
            return Turn(
                settings=settings,
                is_in_team=self._is_in_team(db, settings),
                asked=min(chosen or waiting, default=None),
                n_waiting=len(waiting),
                last_question=last.asked.question if last else None,
                n_undone=self._n_undone(db),
                progress=read_progress(db, settings, self.worker),
            )

    def waiting(self) -> list[Asked]:
        """Return the open requests."""
        with transaction(self.path) as db:
            return self._waiting(db)

    def n_undone(self) -> int:
        """Count the answers that were ever taken back."""
        with transaction(self.path) as db:
            return self._n_undone(db)

    def answer(self, request: int, label: int, reason: int | None = None) -> Entry:
        """Enter an answer to an own request, open or not."""
        with transaction(self.path, write=True) as db:
            settings = Settings.read(db)
            query = "SELECT request, item, predicate FROM requests WHERE request = ? AND worker = ?"
            row = db.execute(query, [request, self.worker]).fetchone()
            if row is None or not self._is_in_team(db, settings):
                raise PermissionError("That request is not yours. Nothing was stored.")
            asked = Asked(*row)
            if not settings.offers(asked.question, label, reason):
                raise ValueError("That is no answer to this question. Nothing was stored.")
            said = Said(label, None if reason is None else settings.predicates[reason])
            versions = self._versions(db, settings, asked)
            earlier = Said(versions[-1].label, versions[-1].reason) if versions else None
            last = self._last(db)
            # A form that is sent twice adds nothing. An answer that is repeated after others is
            # stored, at no charge, because it is now the one that undo must take back.
            if not (said == earlier and last and last.vote == versions[-1].row):
                self._enter(db, settings, asked, said, versions)
            return Entry(asked, said, earlier)

    def undo(self, n_undone: int) -> Entry | None:
        """Take back the last answer that was given here, with its cost.

        An earlier answer to that question stands again, or else its request reopens. So that a
        call can be repeated, nothing happens unless just `n_undone` were taken back before.
        """
        with transaction(self.path, write=True) as db:
            settings, last = Settings.read(db), self._last(db)
            if not last or n_undone != self._n_undone(db) or not self._is_in_team(db, settings):
                return None
            db.execute("UPDATE votes SET first = NULL WHERE vote = ?", [last.vote])
            if versions := self._versions(db, settings, last.asked):
                return Entry(last.asked, last.said, Said(versions[-1].label, versions[-1].reason))
            # A "maybe" had no cost to give back, so its request needs money again.
            if last.said.label != MAYBE or self._make_room(db):
                set_state(db, [last.asked.request], "pending")
            else:
                set_state(db, [last.asked.request], "cancelled")
            return Entry(last.asked, last.said, None)

    def _enter(
        self, db: Database, settings: Settings, asked: Asked, said: Said, versions: list[Answer]
    ) -> None:
        """Store an answer as a new vote or as the next version of one, and close its requests."""
        pair = _pair(settings, asked)
        accounts = Accounts(settings.team, settings.screeners, settings.model_voters)
        member = accounts.places.get(self.worker, 0)
        waiting = {each.request for each in self._waiting(db) if _pair(settings, each) == pair}
        for number in waiting:
            accounts.open(Request(pair, member, self.worker, number))
        answer = Answer(
            pair, self.worker, said.label, reason=said.reason, request=asked.request, source=PAGE
        )
        quoted = {asked.request: Request(pair, member, self.worker, asked.request)}
        if not accounts.enter([answer], Register([versions], accounts.crowds), "new", quoted):
            answer.versions, answer.asked = [*versions, answer], True
        is_charged = answer.payee is not None
        if is_charged and not waiting and not self._has_room(db):
            raise NoBudgetError(
                "Your answer was not stored: this record was no longer kept for you, and the "
                "budget has no room left for it. The review's lead can raise the budget."
            )
        set_state(db, waiting - {each.number for each in accounts.requests}, "answered")
        store_answers(db, settings, [answer], "", PAGE)

    def _has_room(self, db: Database) -> bool:
        """Return whether the budget and this person's capacity hold one more answer."""
        books = Books.read(db)  # slow, but an answer to an open request never gets here
        team, accounts = books.settings.team, books.accounts()
        member = accounts.places.get(self.worker, 0)
        n_given = accounts.n_paid[member] + accounts.n_pending[member]
        return bool(books.available >= team.price[member] and n_given < team.capacity[member])

    def _make_room(self, db: Database) -> bool:
        """Return whether one more request fits, if need be in place of the newest on the page."""
        if self._has_room(db):
            return True
        query = """
        SELECT MAX(request) FROM requests JOIN batches USING (batch)
        WHERE worker = ? AND state = 'pending' AND on_page
        """
        (newest,) = db.execute(query, [self.worker]).fetchone()
        if newest is not None:
            set_state(db, [newest], "cancelled")
        return newest is not None

    def _waiting(self, db: Database) -> list[Asked]:
        item_of = read_item_of(db)
        waiting = [Asked(*row) for row in db.execute(_WAITING, [self.worker])]
        return [asked for asked in waiting if item_of[asked.item] != MISSING]

    def _last(self, db: Database) -> _Version | None:
        row = db.execute(_LAST, [self.worker, PAGE]).fetchone()
        if row is None:
            return None
        vote, request, item, question, label, reason = row
        return _Version(vote, Asked(request, item, question), Said(label, reason))

    def _versions(self, db: Database, settings: Settings, asked: Asked) -> list[Answer]:
        rows = db.execute(_VERSIONS, [asked.item, asked.question, self.worker])
        pair = _pair(settings, asked)
        return [
            Answer(pair, self.worker, label, score, reason, request=quoted or 0, row=vote)
            for label, score, reason, quoted, vote in rows
        ]

    def _n_undone(self, db: Database) -> int:
        query = "SELECT COUNT(*) FROM votes WHERE worker = ? AND first IS NULL"
        return db.execute(query, [self.worker]).fetchone()[0]

    def _is_in_team(self, db: Database, settings: Settings) -> bool:
        retracted = db.execute("SELECT 1 FROM retractions WHERE worker = ?", [self.worker])
        return self.worker in settings.people and not retracted.fetchone()


def _pair(settings: Settings, asked: Asked) -> int:
    return asked.item * len(settings.questions) + asked.question


def read_terms(path: Path) -> Settings:
    """Return the settings of a campaign."""
    with transaction(path) as db:
        return Settings.read(db)


def sheet_size(path: Path) -> int:
    """Return the requests in a round of sheets, which takes days."""
    with transaction(path) as db:
        books = Books.read(db)
    planned = books.available if books.settings.budget is None else books.limit
    n_requests = planned / coins(books.settings.team.lowest_price)
    return max(ceil(n_requests / SHEET_ROUNDS), SHORTEST_SHEET)


def top_up(path: Path, quota: Mapping[str, int]) -> str:
    """Fit the models, and give each person up to so many requests.

    Return "asked" if there were any, and else the review's phase: "screening" while others still
    have records, "conflicts" while the lead settles those, or "finished".
    """
    from skcrowd.campaign.asking._planning import new_batch

    if new_batch(path, None, sum(quota.values()), quota=quota):
        return "asked"
    return _phase(path)


def _phase(path: Path) -> str:
    from skcrowd.campaign.reports._assessment import Assessment

    with transaction(path) as db:
        is_open = len(Books.read(db).pending)
    if is_open:
        return "screening"
    assessment = Assessment(path, None)
    assessment.note_course()
    return assessment.course.phase


def give_back(path: Path, present: Collection[str] = ()) -> None:
    """Cancel what was asked on the page of anybody who is not present. Sheets stay open."""
    query = "SELECT request, worker FROM requests JOIN batches USING (batch) WHERE on_page"

    def left_open(db: Database) -> list[int]:
        waiting = db.execute(f"{query} AND state = 'pending'")
        return [number for number, name in waiting if name not in present]

    with transaction(path) as db:
        if not left_open(db):
            return
    with transaction(path, write=True) as db:
        set_state(db, left_open(db), "cancelled")
