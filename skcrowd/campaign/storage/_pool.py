"""The records of a campaign, and the items that they make.

A *record* is a row of some search, and keeps its number for good: requests and votes are stored
under it. An *item* is one work, which is all the records that are merged with one another.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from skcrowd._utils import Array, preview
from skcrowd.campaign.storage._database import Database, decoding, insert, select, transaction
from skcrowd.votes import MISSING

# Where PRISMA says that records come from. The last is for citation searching and known papers.
KINDS = ("database", "register", "other")

# With the plus, SQLite reads the index that leaves the texts out, and sorts afterwards.
_RECORDS = f"""
SELECT id, source, position, IFNULL(merged_into, {MISSING}) AS merged_into,
    IFNULL(kind, 'database') AS kind, IFNULL(removed, 0) AS removed {{}}
FROM items LEFT JOIN searches USING (source) ORDER BY +item
"""


@dataclass(frozen=True)
class Pool:
    """All records, by number, those of removed searches too."""

    records: pd.DataFrame

    @classmethod
    def read(cls, db: Database, whole: bool = False) -> Self:
        """Load the pool, and if `whole` also each record's `text` and its other `fields`."""
        query = _RECORDS.format(", text, record AS fields" if whole else "")
        texts = ["id", "source", "kind", *(["text", "fields"] if whole else [])]
        with decoding("items"):
            pool = cls(select(db, query, removed=bool, **dict.fromkeys(texts, object)))
            _ = pool.item_of  # which finds merges that lead nowhere
        return pool

    @classmethod
    def load(cls, path: Path, whole: bool = False) -> Self:
        """Read it in a transaction of its own."""
        with transaction(path) as db:
            return cls.read(db, whole)

    def write(self, db: Database) -> None:
        """Store the merges, and the records that the file does not have yet."""
        (n_stored,) = db.execute("SELECT COUNT(*) FROM items").fetchone()
        if len(new := self.records[n_stored:]):
            given = {name: new[name] for name in ("id", "text", "source", "position")}
            insert(db, "items", item=new.index, record=new["fields"], **given)
            searches = new[["source", "kind"]].dropna().drop_duplicates().to_numpy().tolist()
            db.executemany("INSERT OR IGNORE INTO searches (source, kind) VALUES (?, ?)", searches)
        db.execute("UPDATE items SET merged_into = NULL WHERE merged_into >= 0")
        merges = [(to, record) for record, to in self.records["merged_into"].items() if to >= 0]
        db.executemany("UPDATE items SET merged_into = ? WHERE item = ?", merges)

    @cached_property
    def _tree(self) -> tuple[Array, Array]:
        """The first record of each record's work, and the record's depth in the tree of merges.

        Each merge points from one record to another, so that it can be undone on its own.
        """
        parent = self.records["merged_into"].to_numpy()
        root, depth = np.arange(len(parent)), np.zeros(len(parent), dtype=int)
        while len(climbing := np.flatnonzero(parent[root] != MISSING)):
            root[climbing] = parent[root[climbing]]
            depth[climbing] += 1
            if depth.max() > len(parent):
                raise ValueError("records are merged in a circle")
        _, firsts, work = np.unique(root, return_index=True, return_inverse=True)
        return firsts[work], depth

    @property
    def work_of(self) -> Array:
        """The work of each record, as the number of the first record that describes it."""
        return self._tree[0]

    @cached_property
    def standing(self) -> Array:
        """The record that stands for each item: the one that the others were merged into."""
        first, depth = self._tree
        order = np.lexsort([depth, first])
        present = order[~self.records["removed"].to_numpy()[order]]
        _, shallowest = np.unique(first[present], return_index=True)
        return present[shallowest]

    @cached_property
    def item_of(self) -> Array:
        """The item of each record, or `MISSING` if only removed searches have found its work."""
        return pd.Index(self.work_of[self.standing]).get_indexer(self.work_of)

    @cached_property
    def record_ids(self) -> Array:
        """The user's id of each record."""
        return self.records["id"].infer_objects().to_numpy()

    @property
    def ids(self) -> Array:
        """The user's id of each item."""
        return self.record_ids[self.standing]

    @cached_property
    def listed(self) -> pd.DataFrame:
        """The records that count, in the order given, with their `item` and `is_duplicate`."""
        records = self.records.assign(
            item=self.item_of, is_duplicate=~self.records.index.isin(self.standing)
        )
        return records[~records["removed"]].sort_values("position")


def check_kind(kind: str) -> None:
    """Insist on one of the `KINDS` of search."""
    if kind not in KINDS:
        raise ValueError(f"A search's kind is one of {preview(KINDS)}; got {kind!r}.")


def as_given(records: pd.DataFrame) -> pd.DataFrame:
    """Return records with the columns that they came with."""
    rows = records[["id", "text", "fields"]].itertuples(index=False)
    return pd.DataFrame({"item": id_, "text": text, **json.loads(rest)} for id_, text, rest in rows)
