"""Fit new records in with a pool: ids apart from its own, and duplicates screened once."""

import json
import warnings
from collections.abc import Collection, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._text import words
from skcrowd._utils import Array, preview
from skcrowd.campaign.answers._cells import as_text, column
from skcrowd.campaign.storage._pool import as_given, kept
from skcrowd.io import find_duplicates, find_records

PAIR_COLUMNS = ["item", "other", "merged", "doubt", "source", "other_source", "text", "other_text"]
NO_RECORDS = pd.DataFrame(columns=["item", "id", "source", "text", "record", "position"]).assign(
    is_duplicate=False
)


def tables_of(items: Any) -> list[Any]:
    """Return a list of tables, from one or several."""
    is_list = isinstance(items, list | tuple) and all(isinstance(t, pd.DataFrame) for t in items)
    return list(items) if is_list and len(items) else [items]


def merge(
    tables: list[Any], stored: pd.DataFrame, seen: Collection[int], needs_text: bool, merges: bool
) -> pd.DataFrame:
    """Return the `stored` records and the new ones, each with its item.

    The fullest record of a work stands for it, unless somebody has `seen` that item already.
    """
    records, is_open = stored, [False] * len(stored)
    for table in tables:
        notes, table = getattr(table, "attrs", {}), pd.DataFrame(table)
        _refuse_a_repeat(table, notes.get("source"), records)
        known = as_text(records["id"])
        rows = _laid_out(_with_free_ids(table, notes, known), known.to_numpy(), needs_text)
        rows = rows.assign(source=notes.get("source"))
        records = pd.concat([records, rows], ignore_index=True) if len(records) else rows
        # Only what `read_items` has read is known to consist of records, of which two can be one.
        is_open += [merges and "duplicates" in notes] * len(rows)

    firsts = np.append(_firsts(stored), np.arange(len(stored), len(records))).astype(int)
    if any(is_open):
        settled = {row: firsts[row] for row in range(len(records)) if not is_open[row]}
        firsts = np.array(find_duplicates(as_given(records), settled)[0])
    items = np.empty(len(records), dtype=int)
    items[: len(stored)] = stored["item"]
    new = np.unique(firsts[firsts >= len(stored)])
    items[new] = len(kept(stored)) + np.arange(len(new))
    records = records.assign(item=items[firsts])

    is_fixed = ~stored["is_duplicate"] & stored["item"].isin(seen)
    rivals = records[records["item"].duplicated(keep=False)]
    merit = {row: (is_fixed.get(row, False), *_fullness(r)) for row, r in rivals.iterrows()}
    ranked = rivals.loc[sorted(merit, key=merit.__getitem__, reverse=True), "item"]
    return records.assign(is_duplicate=ranked.duplicated().reindex(records.index, fill_value=False))


def separate(stored: pd.DataFrame, ids: Sequence[Any]) -> pd.DataFrame:
    """Return the records with some duplicates as new items."""
    wanted = as_text(ids).unique()
    chosen = as_text(stored["id"]).isin(wanted) & stored["is_duplicate"]
    if others := sorted(set(wanted) - set(as_text(stored.loc[chosen, "id"]))):
        raise ValueError(
            f"{preview(others)} was not merged into another record; expected an 'item' that the "
            "list of duplicates shows as merged."
        )
    items = stored["item"].mask(chosen, len(kept(stored)) + chosen.cumsum() - 1)
    return stored.assign(item=items, is_duplicate=stored["is_duplicate"] & ~chosen)


def list_duplicates(records: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the pairs of records that were merged, and those that may be one work."""
    standing = kept(records).index.to_numpy()[records["item"]]
    _, doubts = find_duplicates(as_given(records), dict(enumerate(_firsts(records))))
    pairs = [(row, standing[row], True, "") for row in np.flatnonzero(records["is_duplicate"])]
    pairs += [(standing[row], standing[other], False, why) for row, other, why in doubts]
    ids, sources, texts = (records[name].tolist() for name in ("id", "source", "text"))
    rows = [
        (ids[a], ids[b], merged, why, sources[a], sources[b], texts[a], texts[b])
        for a, b, merged, why in pairs
    ]
    return pd.DataFrame(rows, columns=PAIR_COLUMNS).astype({"merged": bool})


def items_named(records: pd.DataFrame, names: Sequence[Any]) -> list[int]:
    """Return the item that has each id, DOI, PubMed id or title."""
    items, texts = [], as_text(names).tolist()
    for name, rows in zip(
        texts, find_records(as_given(records), texts) if texts else (), strict=True
    ):
        found = records.iloc[rows].drop_duplicates("item")
        if len(found) != 1:
            raise ValueError(
                f"The known item {name!r} is the id, DOI, PubMed id or title of "
                f"{preview(found['id']) or 'no record'}; expected exactly one."
            )
        items.append(int(found["item"].iloc[0]))
    return items


def _firsts(records: pd.DataFrame) -> Array:
    """Return the first row that has each record's item."""
    return records["position"].groupby(records["item"]).transform("min").to_numpy(int)


def _fullness(record: pd.Series) -> tuple[int, int]:
    return len(words(record["text"])), sum(map(bool, json.loads(record["record"]).values()))


def _refuse_a_repeat(table: pd.DataFrame, source: str | None, records: pd.DataFrame) -> None:
    """Refuse a file that is in the pool already, which would be counted twice as a source."""
    earlier = records.loc[records["source"] == source, "text"]
    if len(table) and "title" in table and column(table, "text").isin(as_text(earlier)).all():
        raise ValueError(f"The pool already has all the records of {source}; give each file once.")


def _with_free_ids(table: pd.DataFrame, notes: dict[str, Any], known: pd.Series) -> pd.DataFrame:
    """Renumber or rename the records of a file whose ids are taken, as databases' often are."""
    given, source = column(table, "item"), notes.get("source")
    if not given.isin(known).any():
        return table
    if notes.get("invented_ids"):
        start = max(map(int, known[known.str.fullmatch(r"[0-9]+")]), default=0) + 1
        warnings.warn(
            f"The records of {source} have no ids, and are numbered from {start}.", stacklevel=2
        )
        return table.assign(item=[str(start + i) for i in range(len(table))])
    if source is None or "title" not in table:
        return table
    prefix = f"{PurePath(source).stem}:"
    while (prefix + given).isin(known).any():
        prefix += ":"
    ids = given.mask(given.isin(known), prefix + given)
    example = ids[ids != given].iloc[0]
    warnings.warn(f"Ids in {source} that were taken got a prefix, as in {example!r}.", stacklevel=2)
    return table.assign(item=ids.to_numpy())


def _laid_out(items: pd.DataFrame, known: Array, needs_text: bool) -> pd.DataFrame:
    """Lay new items out as the file does, by their `position` after the `known` ids."""
    items = items.reset_index(drop=True)
    for name in ("item", "text") if needs_text else ("item",):
        if name not in items:
            raise ValueError(f"The items need a column {name!r}; got {preview(items.columns, 20)}.")
    if items.empty:
        raise ValueError("The table of items has no rows; expected one per item.")
    keys = as_text(items["item"])
    if (blank := keys == "").any():
        raise ValueError(f"Row {blank.argmax()} of the items has no id; give each item one.")
    if (repeated := keys.duplicated()).any():
        raise ValueError(f"The ids repeat {preview(keys[repeated].unique())}; give each item one.")
    if (taken := keys.isin(as_text(known))).any():
        raise ValueError(f"The pool already has {preview(keys[taken])}; add only new items.")

    rest = items.drop(columns=["item", "text"], errors="ignore").rename(columns=str)
    records = rest.to_json(orient="records", lines=True, date_format="iso", default_handler=str)
    whole_numbers = items["item"].dtype.kind == "i"
    return pd.DataFrame(
        {
            "position": len(known) + items.index,
            "id": (items["item"] if whole_numbers else items["item"].astype(str)).astype(object),
            "text": items["text"].astype("string").fillna("") if "text" in items else "",
            "record": records.split("\n")[: len(items)] if len(rest.columns) else "{}",
        }
    )
