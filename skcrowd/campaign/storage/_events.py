"""The log of what happened to a campaign, beside its votes. An entry is never changed."""

import json
from typing import Any, NamedTuple, Self

import pandas as pd

from skcrowd.campaign.storage._database import Database, decoding, log, select

# Entries of these kinds record what was found, and change nothing.
FINDINGS = ("reached", "ended")

_POSITION = f"""
SELECT IFNULL((SELECT MAX(event) FROM events WHERE kind NOT IN {FINDINGS}), 0),
    IFNULL((SELECT MAX(vote) FROM votes), 0)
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


def note(db: Database, kind: str, text: str, subject: str = "", **facts: Any) -> None:
    """Log an event. Its `text` is a clause, and its `subject` is what it has changed."""
    entry = {"kind": kind, "subject": subject, "text": text, "facts": json.dumps(facts)}
    log(db, "events", after_vote=Position.read(db).vote, **entry)


def read_events(db: Database) -> pd.DataFrame:
    """Load the log, the oldest first."""
    texts = dict.fromkeys(["time", "kind", "subject", "text", "facts"], object)
    with decoding("events"):
        events = select(db, "SELECT * FROM events ORDER BY event", **texts)
        return events.assign(facts=events["facts"].map(json.loads))


def is_finished(db: Database) -> bool:
    """Return whether the lead has finished the screening, and not reopened it."""
    return db.execute(_FINISHED).fetchone() == ("finished",)
