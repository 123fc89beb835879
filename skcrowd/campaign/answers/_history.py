"""All that was said of an item, and the lead's answers to it from the page."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from skcrowd._decision.identity import Answer
from skcrowd.campaign.answers._delivery import store_answers
from skcrowd.campaign.storage._database import Database, transaction
from skcrowd.campaign.storage._events import note, read_events, rulings_on
from skcrowd.campaign.storage._pool import Pool
from skcrowd.campaign.storage._settings import MAYBE, Settings
from skcrowd.campaign.storage._state import KNOWN, PAGE
from skcrowd.votes import MISSING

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
