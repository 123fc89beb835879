"""All that was said of an item, and the lead's answers to it from the page."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from skcrowd._accounting import Answer
from skcrowd.campaign.answers._cells import MAYBE
from skcrowd.campaign.answers._delivery import store_answers
from skcrowd.campaign.storage._books import KNOWN, PAGE
from skcrowd.campaign.storage._database import Database, transaction
from skcrowd.campaign.storage._pool import Pool
from skcrowd.campaign.storage._settings import Settings

_VOTES = """
SELECT vote, item, IFNULL(votes.time, deliveries.time), worker, gold, source, predicate, label,
    reason, (
        SELECT explanation FROM replies
        WHERE answer GLOB 'reply *' AND reply = CAST(SUBSTR(answer, 7) AS INTEGER)
    ), first, worker IN (SELECT worker FROM retractions)
FROM votes JOIN deliveries USING (delivery) WHERE item IN ({}) ORDER BY vote
"""
_AUDITED = """
SELECT after_vote, item, audit, label FROM samples WHERE label IS NOT NULL AND item IN ({})
"""
_LEADS = """
SELECT vote, item, predicate, label, reason, first FROM votes
WHERE gold AND first IS NOT NULL AND item IN ({}) ORDER BY vote DESC
"""


class Event(NamedTuple):
    """One answer, in words."""

    order: float
    record: int
    time: str
    who: str
    said: str
    fate: str  # why it no longer counts, if it does not
    explanation: str = ""  # a language model's


class Ruling(NamedTuple):
    """The lead's answer on a whole item, given while `seen` was her latest one on it."""

    record: int
    label: int
    reason: int | None
    seen: int


def records_of(pool: Pool, record: int) -> list[int]:
    """Return a record and all that are merged with it."""
    first = pool.works["first"].to_numpy()
    return np.flatnonzero(first == first[record]).tolist()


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
        when = time[:16].replace("T", " ")
        events.append(Event(vote, record, when, who, _in_words(settings, *said), fate, why or ""))
    whole = len(settings.questions) - 1
    for after_vote, record, audit, label in db.execute(_AUDITED.format(_listed(records))):
        verdict = _in_words(settings, whole, label, None)
        events.append(Event(after_vote + 0.5, record, "", f"Audit {audit}", verdict, ""))
    return sorted(events)


def latest_ruling(db: Database, records: list[int]) -> int:
    """Return the number of the lead's latest answer on some records, or 0."""
    row = db.execute(_LEADS.format(_listed(records))).fetchone()
    return row[0] if row else 0


def rule(path: Path, rulings: list[Ruling]) -> list[int]:
    """Store the lead's answers. Return the records on which she had meanwhile said otherwise."""
    refused, answers = [], []
    with transaction(path, write=True) as db:
        settings, pool = Settings.read(db), Pool.read(db)
        whole = len(settings.questions) - 1
        for record, label, number, seen in rulings:
            is_offered = label != MAYBE and settings.offers(whole, label, number)
            if not is_offered or not 0 <= record < len(pool.records):
                raise ValueError("That is no answer to this record. Nothing was stored.")
            reason = None if number is None else settings.predicates[number]
            earlier = db.execute(_LEADS.format(_listed(records_of(pool, record)))).fetchall()
            if (earlier[0][0] if earlier else 0) != seen:
                if not earlier or earlier[0][2:5] != (whole, label, reason):  # or it was sent twice
                    refused.append(record)
                continue
            answer = Answer(record * (whole + 1) + whole, label=label, reason=reason, gold=True)
            firsts = [row[5] for row in earlier if row[1:3] == (record, whole)]
            answer.versions = [Answer(answer.pair, row=first) for first in firsts[:1]]
            answers.append(answer)
        if answers:
            store_answers(db, settings, answers, "", PAGE)
    return refused


def take_back(path: Path, record: int, vote: int) -> bool:
    """Undo the lead's answer on an item, if it is still her latest. The one before stands."""
    with transaction(path, write=True) as db:
        pool = Pool.read(db)
        if record not in pool.records.index or vote != latest_ruling(db, records_of(pool, record)):
            return False
        db.execute("UPDATE votes SET first = NULL WHERE vote = ?", [vote])
    return bool(vote)


def _in_words(settings: Settings, question: int, label: int, reason: str | None) -> str:
    if settings.classes:
        return "maybe" if label == MAYBE else str(settings.classes[label])
    if not settings.is_whole_rule(question):
        return f"{['no', 'yes', 'maybe'][label]} to '{settings.predicates[question]}'"
    why = dict(zip(settings.predicates, settings.reasons, strict=True)).get(reason or "")
    return ["exclude", "include", "maybe"][label] + (f" ({why})" if why else "")


def _listed(records: list[int]) -> str:
    return ", ".join(str(int(record)) for record in records)
