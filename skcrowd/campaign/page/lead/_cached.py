"""Slow results, each cached until the part of the campaign that it depends on changes."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from flask import g

from skcrowd.campaign import Campaign, assess
from skcrowd.campaign.page._queues import stamp
from skcrowd.campaign.records._catalogue import Catalogue
from skcrowd.campaign.records._merging import Pair, pairs_of, sort_pairs
from skcrowd.campaign.storage._database import transaction
from skcrowd.campaign.storage._pool import Pool

if TYPE_CHECKING:
    from skcrowd.campaign.reports._assessment import Assessment


def read_pool(whole: bool = False) -> Pool:
    """Return the pool as it is now, and if `whole` with its texts."""
    with transaction(g.path) as db:
        return Pool.read(db, whole)


def assessed() -> "Assessment":
    """Fit the models, once for each state of the file. Its stamp alone can miss a change."""
    if "assessment" not in g:  # a page shows one state, although screeners go on answering
        g.assessment = _assessed(g.path, stamp(g.path), g.position)
    return g.assessment


def decisions() -> pd.DataFrame:
    """Return the decision on each item, by the number of the record that stands for it."""
    assessment = assessed()
    table = assessment.by_item.join(assessment.decisions[["basis", "is_read", "is_doubted"]])
    table["is_conflict"] = table.index.isin(assessment.conflicts["item"])
    return table.set_axis(assessment.state.pool.standing)


def catalogue() -> Catalogue:
    """Return the citations of all records, to which more are only ever added."""
    return _catalogue(g.path, len(read_pool().records))


def pairs(pool: Pool) -> dict[str, list[Pair]]:
    """Return the "doubtful", the "merged" and the "different" pairs of records."""
    found = _pairs(g.path, pool.records[["merged_into", "removed"]].to_numpy(int).tobytes())
    with transaction(g.path) as db:
        return sort_pairs(db, pool, found)


@lru_cache(maxsize=1)
def _assessed(path: Path, *state: object) -> "Assessment":
    return assess(Campaign(path))


@lru_cache(maxsize=1)
def _catalogue(path: Path, n_records: int) -> Catalogue:
    return Catalogue(read_pool(whole=True))


@lru_cache(maxsize=1)
def _pairs(path: Path, merges: bytes) -> list[Pair]:
    return pairs_of(read_pool(whole=True))
