"""The searches that the records came from."""

import pandas as pd

from skcrowd._utils import preview
from skcrowd.campaign.storage._database import Database, set_state
from skcrowd.campaign.storage._events import arrived, note, search_named
from skcrowd.campaign.storage._pool import Pool, check_kind
from skcrowd.campaign.storage._state import CampaignState
from skcrowd.votes import MISSING

_MOVE = "UPDATE items SET source = ? WHERE source = ?"


def list_searches(pool: Pool) -> pd.DataFrame:
    """Tabulate each `source`, with its `kind`, its `n_records`, and whether it is `removed`."""
    by_source = pool.records.sort_values("position").groupby("source", sort=False)
    return by_source.agg(
        kind=("kind", "first"), n_records=("id", "size"), removed=("removed", "first")
    ).reset_index()


def change_search(
    db: Database,
    source: str,
    kind: str | None = None,
    removed: bool | None = None,
    name: str | None = None,
) -> None:
    """Say what kind a search is, take it out of the review, put it back, or rename it."""
    is_removed = dict(db.execute("SELECT source, removed FROM searches"))
    if source not in is_removed:
        others = preview(is_removed, 20) or "none"
        raise ValueError(f"No search {source!r}; the campaign has {others}.")
    if kind is not None:
        check_kind(kind)
        db.execute("UPDATE searches SET kind = ? WHERE source = ?", [kind, source])
        note(db, "kind", f"the kind of {source} became {kind}", search_named(source))
    if removed is not None and removed != is_removed[source]:
        (_remove if removed else _restore)(db, source)
    if name is not None and name.strip() != source:
        _rename(db, source, name.strip())


def _remove(db: Database, source: str) -> None:
    """Take a search out. The known papers that only it has found become a search of their own."""
    before = CampaignState.read(db)
    db.execute("UPDATE searches SET removed = 1 WHERE source = ?", [source])
    pool = Pool.read(db)
    if not len(pool.standing):
        raise ValueError(f"{source} is the only search left; add another before you remove it.")
    known = before.pool.standing[before.known]
    staying = known[pool.item_of[known] == MISSING].tolist()
    # To remove a search that holds nothing but known papers is to give those up.
    if 0 < len(staying) < (pool.records["source"] == source).sum():
        db.execute("INSERT OR REPLACE INTO searches VALUES (?, 'other', 0)", [_known_from(source)])
        rows = [(_known_from(source), record) for record in staying]
        db.executemany("UPDATE items SET source = ? WHERE item = ?", rows)
    _cancel_requests_that_left(db)
    note(db, "search", f"the search {source} was removed", search_named(source))


def _restore(db: Database, source: str) -> None:
    _cancel_requests_that_left(db)  # which earlier releases left open, without their budget
    db.execute("UPDATE searches SET removed = 0 WHERE source = ?", [source])
    db.execute(_MOVE, [source, _known_from(source)])
    db.execute("DELETE FROM searches WHERE source = ?", [_known_from(source)])
    records = [item for (item,) in db.execute("SELECT item FROM items WHERE source = ?", [source])]
    text = f"the search {source} was put back"
    note(db, "search", text, search_named(source), **arrived(db, records))


def _rename(db: Database, source: str, name: str) -> None:
    if not name or db.execute("SELECT 1 FROM searches WHERE source = ?", [name]).fetchone():
        raise ValueError(f"Expected a name that no other search has; got {name!r}.")
    for old, new in [(source, name), (_known_from(source), _known_from(name))]:
        db.execute("UPDATE searches SET source = ? WHERE source = ?", [new, old])
        db.execute(_MOVE, [new, old])
    note(db, "name", f"the search {source} was renamed {name}", search_named(source))


def _cancel_requests_that_left(db: Database) -> None:
    item_of = Pool.read(db).item_of
    pending = db.execute("SELECT request, item FROM requests WHERE state = 'pending'").fetchall()
    set_state(db, [number for number, record in pending if item_of[record] == MISSING], "cancelled")


def _known_from(source: str) -> str:
    return f"Known papers from {source}"
