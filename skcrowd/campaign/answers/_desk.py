"""One person's requests, a record at a time. It reads only the rows that it needs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from skcrowd._accounting import Accounts, Answer, Register, Request
from skcrowd.campaign.answers._cells import MAYBE
from skcrowd.campaign.answers._delivery import kind_of, store_answers
from skcrowd.campaign.storage._books import PAGE
from skcrowd.campaign.storage._database import Database, read_texts, set_state, transaction
from skcrowd.campaign.storage._settings import Settings

_WAITING = "SELECT request, item, predicate FROM requests WHERE worker = ? AND state = 'pending'"
_CAST_HERE = """
SELECT vote, request FROM votes JOIN deliveries USING (delivery)
WHERE worker = ? AND first = vote AND source = ? AND NOT gold
"""
_VERSIONS = """
SELECT label, score, reason, request, vote FROM votes
WHERE item = ? AND predicate = ? AND worker = ? AND first IS NOT NULL AND NOT gold ORDER BY vote
"""


@dataclass(frozen=True)
class Turn:
    """What a person sees: the next request, if there is one, and how far they have come."""

    settings: Settings
    is_in_team: bool
    n_waiting: int
    n_answered: int
    undoable: int | None  # the request of their last answer
    request: int = 0
    question: int = 0
    text: str = ""


@dataclass(frozen=True)
class Desk:
    """The place where one screener or worker answers."""

    path: Path
    worker: str

    def turn(self) -> Turn:
        """Return the oldest open request."""
        with transaction(self.path) as db:
            settings = Settings.read(db)
            is_in_team = self._is_in_team(db, settings)
            waiting = db.execute(_WAITING, [self.worker]).fetchall() if is_in_team else []
            last = db.execute(f"{_CAST_HERE} ORDER BY vote DESC", [self.worker, PAGE]).fetchone()
            query = "SELECT COUNT(*) FROM votes WHERE worker = ? AND first = vote"
            (n_answered,) = db.execute(query, [self.worker]).fetchone()
            so_far = settings, is_in_team, len(waiting), n_answered, last and last[1]
            if not waiting:
                return Turn(*so_far)
            request, item, question = min(waiting)
            return Turn(*so_far, request, question, read_texts(db, [item])[0])

    def answer(self, request: int, label: int, reason: int | None = None) -> str:
        """Enter an answer to an own request, open or not, and say what kind of entry that was."""
        with transaction(self.path, write=True) as db:
            settings = Settings.read(db)
            query = "SELECT item, predicate FROM requests WHERE request = ? AND worker = ?"
            asked = db.execute(query, [request, self.worker]).fetchone()
            if asked is None or not self._is_in_team(db, settings):
                raise PermissionError("That request is not yours. Nothing was stored.")
            item, question = asked
            reasons = settings.predicates if question == len(settings.predicates) else []
            is_label = MAYBE <= label < len(settings.labels)
            if not is_label or not (reason is None or (label == 0 and 0 <= reason < len(reasons))):
                raise ValueError("That is no answer to this question. Nothing was stored.")

            pair = item * len(settings.questions) + question
            accounts = Accounts(settings.team, settings.screeners, settings.model_voters)
            member = accounts.places.get(self.worker, 0)
            query = f"{_WAITING} AND item = ? AND predicate = ?"
            waiting = {number for number, *_ in db.execute(query, [self.worker, *asked])}
            for number in waiting:
                accounts.open(Request(pair, member, self.worker, number))
            versions = [
                Answer(pair, self.worker, said, score, why, request=quoted or 0, row=vote)
                for said, score, why, quoted, vote in db.execute(_VERSIONS, [*asked, self.worker])
            ]
            named = None if reason is None else reasons[reason]
            answer = Answer(pair, self.worker, label, reason=named, request=request, source=PAGE)
            quoted = {request: Request(pair, member, self.worker, request)}
            news = accounts.enter([answer], Register([versions], accounts.crowds), "new", quoted)
            set_state(db, waiting - {each.number for each in accounts.requests}, "answered")
            if not news:
                return "repeated"
            store_answers(db, settings, news, "", PAGE)
            return kind_of(answer)

    def undo(self, request: int) -> None:
        """Take back an answer that was given here, with its cost, and reopen its request."""
        with transaction(self.path, write=True) as db:
            query = f"{_CAST_HERE} AND request = ?"
            cast = db.execute(query, [self.worker, PAGE, request]).fetchone()
            if cast is not None and self._is_in_team(db, Settings.read(db)):
                query = "UPDATE votes SET first = NULL WHERE worker = ? AND first = ?"
                db.execute(query, [self.worker, cast[0]])
                set_state(db, [request], "pending")

    def _is_in_team(self, db: Database, settings: Settings) -> bool:
        retracted = db.execute("SELECT 1 FROM retractions WHERE worker = ?", [self.worker])
        return self.worker in settings.people and not retracted.fetchone()


def read_terms(path: Path) -> Settings:
    """Return the settings of a campaign."""
    with transaction(path) as db:
        return Settings.read(db)


def top_up(path: Path, quota: Mapping[str, int]) -> bool:
    """Fit the models, give each person up to so many requests, and say whether there were any."""
    from skcrowd.campaign.asking._planning import new_batch

    return bool(new_batch(path, None, sum(quota.values()), quota=quota))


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
