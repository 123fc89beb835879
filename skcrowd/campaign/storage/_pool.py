"""The records of a campaign. Each is an item, or else a duplicate of one."""

import json

import pandas as pd

from skcrowd._utils import Array
from skcrowd.campaign.storage._database import Database, decoding, insert, select

_STORED = ["item", "id", "text", "record", "source", "position"]
_RECORDS = """
SELECT {0}, IFNULL(position, item) AS position, 0 AS is_duplicate FROM items
UNION ALL SELECT {0}, position, 1 FROM duplicates
"""


def read_ids(db: Database) -> Array:
    """Return the user's id of each row."""
    # Without ORDER BY, SQLite reads the small index and skips the texts.
    ids = select(db, "SELECT item, id FROM items", id=object).sort_values("item")["id"]
    return ids.infer_objects().to_numpy()


def read_aliases(db: Database) -> pd.DataFrame:
    """Return the `id` of each duplicate, and the `item` that it repeats."""
    return select(db, "SELECT id, item FROM duplicates ORDER BY position", id=object)


def read_records(db: Database, whole: bool = True) -> pd.DataFrame:
    """Return every record in the order given: as stored, and whether it `is_duplicate`."""
    texts = ["id", "source", *["text", "record"] * whole]
    query = _RECORDS.format(", ".join(["item", *texts]))
    with decoding("items"):
        records = select(db, query, is_duplicate=bool, **dict.fromkeys(texts, object))
    return records.sort_values("position", ignore_index=True)


def write_records(db: Database, records: pd.DataFrame, stored: pd.DataFrame) -> None:
    """Change the pool from the `stored` records to these, in which every item keeps its number."""
    were_items = stored.loc[~stored["is_duplicate"], "position"]
    new = records[~records["is_duplicate"] & ~records["position"].isin(were_items)]
    insert(db, "items", new.sort_values("item")[_STORED], replace=True)
    db.execute("DELETE FROM duplicates")
    insert(db, "duplicates", records.loc[records["is_duplicate"], _STORED])


def as_given(records: pd.DataFrame) -> pd.DataFrame:
    """Return records with the columns that they came with."""
    rows = records[["id", "text", "record"]].itertuples(index=False)
    return pd.DataFrame({"item": id_, "text": text, **json.loads(rest)} for id_, text, rest in rows)


def kept(records: pd.DataFrame) -> pd.DataFrame:
    """Select the record that stands for each item, in the order of the items."""
    return records[~records["is_duplicate"]].sort_values("item")
