"""Answers that are given on the page, a record at a time. Only the rows needed are read."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from skcrowd._decision.identity import Answer
from skcrowd._decision.team import money
from skcrowd._utils import Array
from skcrowd.campaign.answers._delivery import store_answers
from skcrowd.campaign.storage._database import (
    Database,
    answers_of,
    is_finished,
    note,
    read_events,
    rulings_on,
    set_state,
    transaction,
)
from skcrowd.campaign.storage._settings import MAYBE, Settings
from skcrowd.campaign.storage._state import KNOWN, PAGE, CampaignState, Pool
from skcrowd.votes import MISSING

_WAITING = "SELECT request, item, predicate FROM requests WHERE worker = ? AND state = 'pending'"
# Of a person's answers on the page, the last that nothing has replaced.
_LAST = """
SELECT vote, request, item, predicate, label, reason FROM votes JOIN deliveries USING (delivery)
WHERE vote IN (SELECT MAX(vote) FROM votes WHERE worker = ? AND first IS NOT NULL GROUP BY first)
AND source = ? AND NOT gold ORDER BY vote DESC LIMIT 1
"""
_ANSWERED = """
SELECT 1 FROM votes WHERE worker = ? AND item = ? AND predicate = ? AND first IS NOT NULL
AND NOT gold
"""
_N_ANSWERED = "SELECT COUNT(*) FROM votes WHERE worker = ? AND first = vote"
_READ = """
SELECT json_group_array(item) FROM votes WHERE first = vote AND (
    gold OR IFNULL(worker, '') NOT IN (SELECT worker FROM retractions)
    AND IFNULL(worker, '') NOT IN (SELECT value FROM json_each(?))
)
"""
# All that says which records make an item, in a form that is quick to read and to compare.
_MERGES = """
SELECT (SELECT MAX(item) + 1 FROM items),
    (SELECT json_group_object(item || '', merged_into) FROM items WHERE merged_into >= 0),
    (SELECT json_group_array(item) FROM searches CROSS JOIN items USING (source) WHERE removed)
"""
_CHARGED = """
SELECT COUNT(*), TOTAL(cost) FROM votes WHERE cost > 0 AND first IS NOT NULL
AND IFNULL(worker, '') NOT IN (SELECT worker FROM retractions WHERE refund)
"""

_VOTES = """
SELECT vote, item, IFNULL(votes.time, deliveries.time), worker, gold, source, predicate, label,
    reason, (
        SELECT explanation FROM replies
        WHERE answer GLOB 'reply *' AND reply = CAST(SUBSTR(answer, 7) AS INTEGER)
    ), first, worker IN (SELECT worker FROM retractions)
FROM votes JOIN deliveries USING (delivery) WHERE item IN ({}) ORDER BY vote
"""
_AUDITED = """
SELECT after_vote, item, audit, label, IFNULL((
    SELECT time FROM events WHERE kind = 'audit answer' AND json_extract(facts, '$.turn') = turn
), '') FROM samples WHERE label IS NOT NULL AND item IN ({})
"""
_LEADS = """
SELECT vote, delivery, first, item, predicate FROM votes
WHERE gold AND first IS NOT NULL AND item IN ({}) ORDER BY vote DESC
"""


class RefusedError(ValueError):
    """An answer or an undo came when the campaign had no more place for it."""


class Asked(NamedTuple):
    """A request, and what it is about."""

    request: int
    item: int
    question: int


class Undone(NamedTuple):
    """An answer that was taken back, with a `remark` if its question is not asked again."""

    vote: int
    asked: Asked
    label: int
    reason: str | None
    remark: str = ""


class Progress(NamedTuple):
    """What a screener may know of the review's progress."""

    n_answered: int  # by this person
    n_read: int  # records that any person has answered about, or that were known
    n_records: int
    budget_used: float | None  # a share, if there is a budget


@dataclass(frozen=True)
class Turn:
    """What a person sees: the next request, if there is one, and how far they have come."""

    is_in_team: bool
    asked: Asked | None
    n_waiting: int
    last_question: int | None  # that they answered
    progress: Progress


@dataclass(frozen=True)
class WorkerQueue:
    """The open requests of one screener or worker, who answers them on the page."""

    path: Path
    worker: str

    def turn(self) -> Turn:
        """Return the oldest open request."""
        with transaction(self.path) as db:
            settings, waiting = Settings.read(db), self._waiting(db)
            last = self._last(db)
            return Turn(
                is_in_team=self._is_in_team(db, settings),
                asked=min(waiting, default=None),
                n_waiting=len(waiting),
                last_question=last.asked.question if last else None,
                progress=read_progress(db, settings, self.worker),
            )

    def waiting(self) -> list[Asked]:
        """Return the open requests."""
        with transaction(self.path) as db:
            return self._waiting(db)

    def answer(self, request: int, label: int, reason: int | None = None) -> None:
        """Enter an answer to an own request, which may have gone back meanwhile."""
        with transaction(self.path, write=True) as db:
            settings = self._admit(db)
            query = "SELECT request, item, predicate FROM requests WHERE request = ? AND worker = ?"
            if (row := db.execute(query, [request, self.worker]).fetchone()) is None:
                raise PermissionError("That request is not yours. Nothing was stored.")
            asked = Asked(*row)
            if not settings.offers(asked.question, label, reason):
                raise ValueError("That is no answer to this question. Nothing was stored.")
            if read_item_of(db)[asked.item] == MISSING:
                raise RefusedError("Your answer was not stored: that record has left the review.")
            if not self._has_answered(db, asked):
                named = None if reason is None else settings.predicates[reason]
                return self._enter(db, settings, asked, label, named)
            set_state(db, [request], "answered")
        raise RefusedError("That was not stored: you had answered that record, and that stands.")

    def undo(self) -> Undone | None:
        """Take back the last answer that was given here, with its cost, and ask for it again."""
        with transaction(self.path, write=True) as db:
            self._admit(db)
            last = self._last(db)
            if last is None:
                return None
            db.execute("UPDATE votes SET first = NULL WHERE vote = ?", [last.vote])
            text = f"{self.worker} took an answer back"
            note(db, "undo", text, answers_of(self.worker), vote=last.vote)
            if self._has_answered(db, last.asked):
                return last._replace(remark=" Your earlier answer stands again.")
            # A "maybe" had no cost to give back, so its request needs money again.
            if last.label != MAYBE or self._make_room(db):
                set_state(db, [last.asked.request], "pending")
                return last
            set_state(db, [last.asked.request], "cancelled")
            return last._replace(remark=" The budget has no room to ask you again.")

    def _admit(self, db: Database) -> Settings:
        """Return the settings, if this person may answer now."""
        settings = Settings.read(db)
        if not self._is_in_team(db, settings):
            raise PermissionError("You are no longer in this review's team. Nothing was stored.")
        if is_finished(db):
            raise RefusedError("That was not stored: the lead has finished the screening.")
        return settings

    def _enter(
        self, db: Database, settings: Settings, asked: Asked, label: int, reason: str | None
    ) -> None:
        """Store an answer as a new vote, and close its requests."""
        waiting = [each.request for each in self._waiting(db) if each[1:] == asked[1:]]
        if label != MAYBE and not waiting and not self._has_room(db):
            raise RefusedError(
                "Your answer was not stored: this record was no longer kept for you, and the "
                "budget has no room left for it. The review's lead can raise the budget."
            )
        pair = asked.item * len(settings.questions) + asked.question
        answer = Answer(pair, self.worker, label, reason=reason, request=asked.request, asked=True)
        if label != MAYBE:
            answer.payee = list(settings.workers).index(self.worker) if settings.workers else 0
        set_state(db, waiting, "answered")
        store_answers(db, settings, [answer], "", PAGE)

    def _has_room(self, db: Database) -> bool:
        """Return whether the budget and this person's capacity hold one more answer."""
        state = CampaignState.read(db)  # slow, but an answer to an open request never gets here
        team, accounts = state.settings.team, state.accounts()
        member = accounts.places.get(self.worker, 0)
        n_given = accounts.n_paid[member] + accounts.n_pending[member]
        return bool(state.available >= team.price[member] and n_given < team.capacity[member])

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

    def _last(self, db: Database) -> Undone | None:
        """Return the answer that an undo would take back."""
        if (row := db.execute(_LAST, [self.worker, PAGE]).fetchone()) is None:
            return None
        vote, request, item, question, label, reason = row
        return Undone(vote, Asked(request, item, question), label, reason)

    def _has_answered(self, db: Database, asked: Asked) -> bool:
        return bool(db.execute(_ANSWERED, [self.worker, asked.item, asked.question]).fetchone())

    def _is_in_team(self, db: Database, settings: Settings) -> bool:
        retracted = db.execute("SELECT 1 FROM retractions WHERE worker = ?", [self.worker])
        return self.worker in settings.people and not retracted.fetchone()


def read_progress(db: Database, settings: Settings, worker: str) -> Progress:
    """Count one person's answers, and everybody's. That is done in SQL, for every record shown."""
    (n_answered,) = db.execute(_N_ANSWERED, [worker]).fetchone()
    (records,) = db.execute(_READ, [json.dumps(list(settings.model_voters))]).fetchone()
    item_of = read_item_of(db)
    read = item_of[json.loads(records)]
    n_read = len(np.unique(read[read != MISSING]))
    n_charged, cost = db.execute(_CHARGED).fetchone()
    spent = cost if settings.workers else n_charged  # in the unit of `Settings.limit`
    used = None if settings.budget is None else spent / money(settings.limit)
    return Progress(n_answered, n_read, int(item_of.max()) + 1, used)


def read_item_of(db: Database) -> Array:
    """Return `Pool.item_of`, without reading the pool."""
    return _item_of(*db.execute(_MERGES).fetchone())


@lru_cache(maxsize=1)
def _item_of(n_records: int, merges: str, removed: str) -> Array:
    merged_into = np.full(n_records, MISSING)
    for record, other in json.loads(merges).items():
        merged_into[int(record)] = other
    is_removed = np.isin(np.arange(n_records), json.loads(removed))
    return Pool(pd.DataFrame({"merged_into": merged_into, "removed": is_removed})).item_of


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


class Event(NamedTuple):
    """One answer or one merge, in words."""

    order: float
    record: int
    time: str
    who: str
    said: str
    fate: str  # why it no longer counts, if it does not
    explanation: str = ""  # a language model's


class Ruling(NamedTuple):
    """The lead's answer on a whole item."""

    record: int
    label: int
    reason: int | None


def records_of(pool: Pool, record: int) -> list[int]:
    """Return a record and all that are merged with it."""
    if record not in pool.records.index:
        raise ValueError("That is no answer to this record. Nothing was stored.")
    return np.flatnonzero(pool.work_of == pool.work_of[record]).tolist()


def history(db: Database, settings: Settings, records: list[int]) -> list[Event]:
    """List the answers on some records, the oldest first."""
    rows = db.execute(_VOTES.format(_listed(records))).fetchall()
    latest = {first: vote for vote, *_, first, _ in rows}
    events = []
    for vote, record, time, worker, gold, source, *said, why, first, is_retracted in rows:
        if gold:
            who = "Known at the start" if source == KNOWN else "The lead"
        else:
            who = (worker or "Somebody") + " (model)" * (worker in settings.model_voters)
        if first is None:
            fate = "taken back"
        elif latest[first] != vote:
            fate = "replaced"
        else:
            fate = "set aside" if is_retracted and not gold else ""
        events.append(Event(vote, record, time, who, _in_words(settings, *said), fate, why or ""))
    whole = len(settings.questions) - 1
    for after_vote, record, audit, label, time in db.execute(_AUDITED.format(_listed(records))):
        verdict = _in_words(settings, whole, label, None)
        events.append(Event(after_vote + 0.5, record, time, f"Audit {audit}", verdict, ""))
    return sorted(events)


def merges(db: Database, pool: Pool, record: int) -> list[Event]:
    """List how the records of a work came together, or were found to be different from others."""
    twins, logged = set(records_of(pool, record)), read_events(db)
    logged = logged[
        logged["facts"].map(lambda facts: not twins.isdisjoint(facts.get("records", ())))
    ]
    events = [
        Event(row.after_vote + 0.5, record, row.time, "The lead", row.text, "")
        for row in logged.itertuples()
    ]
    by_hand = {facts["records"][0] for facts in logged.loc[logged["kind"] == "merge", "facts"]}
    ids, merged_into = pool.records["id"], pool.records["merged_into"]
    for twin in sorted(twins - by_hand):
        if merged_into[twin] != MISSING:
            text = f"record {ids[twin]} was merged into record {ids[merged_into[twin]]}"
            events.append(Event(0, record, "", "As a duplicate", text, ""))
    return events


def rulings(db: Database, records: list[int]) -> list[tuple[int, int, int, int, int]]:
    """List the lead's answers on some records, the latest first, as the rows of `_LEADS`."""
    return db.execute(_LEADS.format(_listed(records))).fetchall()


def rule(path: Path, given: list[Ruling]) -> None:
    """Store the lead's answers."""
    answers = []
    with transaction(path, write=True) as db:
        settings, pool = Settings.read(db), Pool.read(db)
        whole = len(settings.questions) - 1
        for record, label, number in given:
            if label == MAYBE or not settings.offers(whole, label, number):
                raise ValueError("That is no answer to this record. Nothing was stored.")
            reason = None if number is None else settings.predicates[number]
            answer = Answer(record * (whole + 1) + whole, label=label, reason=reason, gold=True)
            earlier = rulings(db, records_of(pool, record))
            firsts = [
                first for *_, first, on, question in earlier if (on, question) == (record, whole)
            ]
            answer.versions = [Answer(answer.pair, row=first) for first in firsts[:1]]
            answers.append(answer)
        if answers:
            store_answers(db, settings, answers, "", PAGE)


def take_back(path: Path, record: int) -> None:
    """Undo the lead's latest answer on an item, so that the one before stands.

    A known paper has one such answer on each record of it, and all of those go.
    """
    with transaction(path, write=True) as db:
        pool = Pool.read(db)
        if not (earlier := rulings(db, records_of(pool, record))):
            raise ValueError("You have no answer on this record to take back.")
        _, latest, *_ = earlier[0]
        votes = [vote for vote, delivery, *_ in earlier if delivery == latest]
        db.executemany("UPDATE votes SET first = NULL WHERE vote = ?", [[each] for each in votes])
        text = f"the lead took back her answer on record {pool.record_ids[record]}"
        note(db, "ruling", text, rulings_on(record), votes=votes)


def _in_words(settings: Settings, question: int, label: int, reason: str | None) -> str:
    if settings.classes:
        return "maybe" if label == MAYBE else str(settings.classes[label])
    if not settings.is_whole_rule(question):
        return f"{['no', 'yes', 'maybe'][label]} to '{settings.predicates[question]}'"
    why = dict(zip(settings.predicates, settings.reasons, strict=True)).get(reason or "")
    return ["exclude", "include", "maybe"][label] + (f" ({why})" if why else "")


def _listed(records: list[int]) -> str:
    return ", ".join(str(int(record)) for record in records)
