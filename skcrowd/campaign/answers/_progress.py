"""How far a review has come, counted in SQL, since the page shows it with every record."""

from typing import NamedTuple

from skcrowd._terms import money
from skcrowd.campaign.storage._database import Database
from skcrowd.campaign.storage._settings import Settings

_ANSWERED = "SELECT COUNT(*) FROM votes WHERE worker = ? AND first = vote"
_READ = """
SELECT COUNT(DISTINCT item) FROM votes WHERE first = vote AND NOT gold
AND IFNULL(worker, '') NOT IN (SELECT worker FROM retractions)
AND IFNULL(worker, '') NOT IN ({model_voters})
"""
_CHARGED = """
SELECT COUNT(*), TOTAL(cost) FROM votes WHERE cost > 0 AND first IS NOT NULL
AND IFNULL(worker, '') NOT IN (SELECT worker FROM retractions WHERE refund)
"""


class Progress(NamedTuple):
    """What a screener may know of the review's progress."""

    n_answered: int  # by this person
    n_read: int  # records that any person has answered about
    n_records: int
    budget_used: float  # a share


def read_progress(db: Database, settings: Settings, worker: str) -> Progress:
    """Count one person's answers, and everybody's."""
    (n_answered,) = db.execute(_ANSWERED, [worker]).fetchone()
    models = list(settings.model_voters)
    query = _READ.format(model_voters=", ".join("?" * len(models)))
    (n_read,) = db.execute(query, models).fetchone()
    n_charged, cost = db.execute(_CHARGED).fetchone()
    spent = cost if settings.workers else n_charged  # in the unit of `Settings.limit`
    return Progress(n_answered, n_read, _pool_size(db), spent / money(settings.limit))


def _pool_size(db: Database) -> int:
    return db.execute("SELECT COUNT(*) FROM items").fetchone()[0]
