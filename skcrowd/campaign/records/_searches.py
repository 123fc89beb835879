"""The searches that the records came from."""

import pandas as pd

from skcrowd._utils import preview
from skcrowd.campaign.storage._database import Database
from skcrowd.campaign.storage._events import note
from skcrowd.campaign.storage._pool import Pool, check_kind


def list_searches(pool: Pool) -> pd.DataFrame:
    """Tabulate each `source`, with its `kind`, its `n_records`, and whether it is `removed`."""
    by_source = pool.records.sort_values("position").groupby("source", sort=False)
    return by_source.agg(
        kind=("kind", "first"), n_records=("id", "size"), removed=("removed", "first")
    ).reset_index()


def change_search(db: Database, source: str, kind: str | None, removed: bool | None) -> None:
    """Say what kind a search is, take it out of the review, or put it back."""
    known = [name for (name,) in db.execute("SELECT source FROM searches")]
    if source not in known:
        raise ValueError(f"No search {source!r}; the campaign has {preview(known, 20) or 'none'}.")
    if kind is not None:
        check_kind(kind)
    db.execute(
        "UPDATE searches SET kind = IFNULL(?, kind), removed = IFNULL(?, removed) WHERE source = ?",
        [kind, removed, source],
    )
    if removed is not None:
        fate = "removed" if removed else "put back"
        note(db, "search", f"the search {source} was {fate}", f"search {source}")
    if kind is not None:
        note(db, "search's kind", f"the kind of {source} became {kind}", f"search {source}")
    if not len(Pool.read(db).standing):
        raise ValueError(f"{source} is the only search left; add another before you remove it.")
