"""How far a review has come, counted in SQL, since the page shows it with every record."""

import json
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from skcrowd._decision.team import money
from skcrowd._utils import Array
from skcrowd.campaign.storage._database import Database
from skcrowd.campaign.storage._pool import Pool
from skcrowd.campaign.storage._settings import Settings
from skcrowd.votes import MISSING

_ANSWERED = "SELECT COUNT(*) FROM votes WHERE worker = ? AND first = vote"
_READ = """
SELECT json_group_array(item) FROM votes WHERE first = vote AND (
    gold OR IFNULL(worker, '') NOT IN (SELECT worker FROM retractions)
    AND IFNULL(worker, '') NOT IN ({model_voters})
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


class Progress(NamedTuple):
    """What a screener may know of the review's progress."""

    n_answered: int  # by this person
    n_read: int  # records that any person has answered about, or that were known
    n_records: int
    budget_used: float | None  # a share, if there is a budget


def read_progress(db: Database, settings: Settings, worker: str) -> Progress:
    """Count one person's answers, and everybody's."""
    (n_answered,) = db.execute(_ANSWERED, [worker]).fetchone()
    models = list(settings.model_voters)
    query = _READ.format(model_voters=", ".join("?" * len(models)))
    item_of = read_item_of(db)
    read = item_of[json.loads(db.execute(query, models).fetchone()[0])]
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
