"""The log of what happened to a campaign, beside its votes. An entry is never changed."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import pandas as pd

from skcrowd.campaign.storage._database import Database, decoding, log, select

# Entries of these kinds record what was found, and change nothing.
FINDINGS = ("reached", "ended")

_POSITION = f"""
SELECT IFNULL((SELECT MAX(event) FROM events WHERE kind NOT IN {FINDINGS}), 0),
    IFNULL((SELECT MAX(vote) FROM votes), 0)
"""
# A vote's subject is as `answers_of` and `rulings_on` give it.
_CHANGED = """
SELECT subject FROM events WHERE event > :event AND subject != ''
UNION SELECT IIF(gold, 'rulings on ' || item, 'answers of ' || worker) FROM votes WHERE vote > :vote
"""
_FINISHED = "SELECT kind FROM events WHERE kind IN ('finished', 'reopened') ORDER BY event DESC"


class Position(NamedTuple):
    """A moment in a campaign's life: its last change, and its last vote."""

    event: int
    vote: int

    @classmethod
    def read(cls, db: Database) -> Self:
        """Return the present one."""
        return cls(*db.execute(_POSITION).fetchone())

    def __str__(self) -> str:
        return f"{self.event}.{self.vote}"


def note(db: Database, kind: str, text: str, subject: str = "", **facts: Any) -> None:
    """Log an event. Its `text` is a clause, and its `subject` is what it has changed."""
    entry = {"kind": kind, "subject": subject, "text": text, "facts": json.dumps(facts)}
    log(db, "events", after_vote=Position.read(db).vote, **entry)


def arrived(db: Database, records: Iterable[int]) -> dict[str, Any]:
    """Return the facts of an event that brings records to be read, which no request has offered."""
    (last,) = db.execute("SELECT IFNULL(MAX(request), 0) FROM requests").fetchone()
    return {"arrived": list(map(int, records)), "after_request": last}


def read_events(db: Database) -> pd.DataFrame:
    """Load the log, the oldest first."""
    texts = dict.fromkeys(["time", "kind", "subject", "text", "facts"], object)
    with decoding("events"):
        events = select(db, "SELECT * FROM events ORDER BY event", **texts)
        return events.assign(facts=events["facts"].map(json.loads))


def changed_since(db: Database, position: Position) -> set[str]:
    """Return the subjects of the events and votes that came after a position."""
    return {
        subject
        for (subject,) in db.execute(_CHANGED, {"event": position.event, "vote": position.vote})
    }


def answers_of(worker: str) -> str:
    """Return the subject that somebody's answers make."""
    return f"answers of {worker}"


def rulings_on(record: int) -> str:
    """Return the subject that the lead's answers on a record make."""
    return f"rulings on {record}"


def search_named(source: str) -> str:
    """Return the subject that a search makes."""
    return f"search {source}"


def person_named(name: str) -> str:
    """Return the subject that somebody's place in the team makes."""
    return f"person {name.strip().casefold()}"


def is_finished(db: Database) -> bool:
    """Return whether the lead has finished the screening, and not reopened it."""
    return db.execute(_FINISHED).fetchone() == ("finished",)
