"""Fit new records in with a pool, merge its duplicates, and take its searches out or back in."""

import json
import warnings
from collections.abc import Collection, Sequence
from itertools import count
from pathlib import Path, PurePath
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from skcrowd._utils import Array, as_frame, preview
from skcrowd._utils.text import words
from skcrowd.campaign.answers._tables import as_text, column
from skcrowd.campaign.storage._database import (
    Database,
    arrived,
    note,
    search_named,
    set_state,
    transaction,
)
from skcrowd.campaign.storage._state import KINDS, CampaignState, Pool, as_given, check_kind
from skcrowd.io import find_duplicates, find_records
from skcrowd.votes import MISSING

PAIR_COLUMNS = ["item", "other", "merged", "doubt", "source", "other_source", "text", "other_text"]
_NOT_FOUND = "Check its spelling. If the searches did not find it, give a file with its record."
_APART = "SELECT DISTINCT * FROM kept_apart WHERE MAX(item, other) < ?"
# Two records, and what the doubt is, if there is one.
Pair: TypeAlias = tuple[int, int, str]
_MOVE = "UPDATE items SET source = ? WHERE source = ?"


def with_searches(
    pool: Pool | None, tables: list[Any], seen: Collection[int], needs_text: bool, merges: bool
) -> Pool:
    """Return a pool with new records, each merged into the work that it describes, if any."""
    records = pd.DataFrame(columns=["id"]) if pool is None else pool.records
    may_merge, taken = [False] * len(records), set(records.get("source", ()))
    for table in tables:
        notes, table = getattr(table, "attrs", {}), as_frame(table)
        known = as_text(records["id"])
        rows = _laid_out(_with_free_ids(table, notes, known), known.to_numpy(), needs_text)
        rows = rows.assign(source=notes.get("source"), kind=notes.get("kind", KINDS[0]))
        check_kind(rows["kind"][0])
        if len(records) and "title" in table and not notes.get("is_known"):
            _refuse_a_repeat(rows, records)
        if (source := notes.get("source")) is not None and source in taken:
            rows["source"] = _free_name(source, taken)
        records = pd.concat([records, rows], ignore_index=True) if len(records) else rows
        # Only what `read_items` has read is known to consist of records, of which two can be one.
        may_merge += [merges and "duplicates" in notes] * len(rows)
    return _merged(Pool(records), np.array(may_merge), seen)


def _merged(pool: Pool, may_merge: Array, seen: Collection[int]) -> Pool:
    """Merge records. The fullest of a work stands for it, unless somebody has `seen` another."""
    if not may_merge.any():
        return pool
    records = pool.records
    settled = pd.Series(pool.work_of)[~may_merge].to_dict()
    firsts, _ = find_duplicates(as_given(records), settled)
    roots = records.assign(work=firsts)[records["merged_into"] == MISSING]
    rivals = roots[roots["work"].duplicated(keep=False)]
    merit = {row: (row in seen, *_fullness(record)) for row, record in rivals.iterrows()}
    ranked = rivals.loc[sorted(merit, key=merit.__getitem__, reverse=True), "work"]
    best = ranked.index.to_series().groupby(ranked).transform("first")
    merged_into = records["merged_into"].copy()
    merged_into.update(best[best != best.index])
    return Pool(records.assign(merged_into=merged_into))


def joined(pool: Pool, item: Any, other: Any) -> Pool:
    """Return the pool with one record, and any duplicates of it, merged into another's work."""
    record, target = _number(pool, item), _number(pool, other)
    own, target = pool.standing[pool.item_of[[record, target]]]
    if own == target:
        raise ValueError(f"{item!r} and {other!r} are one record, or are merged already.")
    if own != record:
        kept = pool.records.at[own, "id"]
        raise ValueError(f"{item!r} is merged into {kept!r}; merge that one, or undo its merge.")
    # A record may stand in for removed ones above it. They are turned to hang from it instead.
    merged_into = pool.records["merged_into"].to_numpy(copy=True)
    while record != MISSING:
        above = merged_into[record]
        merged_into[record] = target
        record, target = above, record
    return Pool(pool.records.assign(merged_into=merged_into))


def separated(pool: Pool, ids: Sequence[Any]) -> Pool:
    """Return the pool without the merges of some duplicates."""
    duplicates = pool.listed[pool.listed["is_duplicate"]]
    wanted, known = as_text(ids), as_text(duplicates["id"])
    if len(others := wanted[~wanted.isin(known)]):
        raise ValueError(
            f"{preview(others)} was not merged into another record; expected an 'item' that the "
            "list of duplicates shows as merged."
        )
    is_chosen = pool.records.index.isin(duplicates.index[known.isin(wanted)])
    merged_into = pool.records["merged_into"].mask(is_chosen, MISSING)
    return Pool(pool.records.assign(merged_into=merged_into))


def store_merges(db: Database, pool: Pool) -> None:
    """Store merges that the lead has made or undone, and log each."""
    before, ids = Pool.read(db).records["merged_into"], pool.records["id"]
    after = pool.records["merged_into"]
    for record in before.index[before != after]:
        facts = {}
        if after[record] == MISSING:
            facts = arrived(db, [record])
            text = f"record {ids[record]} was unmerged from record {ids[before[record]]}"
        else:
            text = f"record {ids[record]} was merged into record {ids[after[record]]}"
        records = [int(each) for each in (record, before[record], after[record]) if each != MISSING]
        note(db, "merge", text, "duplicates", records=records, **facts)
    pool.write(db)


def keep_apart(db: Database, item: Any, other: Any, undo: bool = False) -> None:
    """Note that two records which look alike are different works, or `undo` that."""
    pool = Pool.read(db)
    records = [_number(pool, item), _number(pool, other)]
    db.execute("DELETE FROM kept_apart WHERE item IN (?, ?) AND other IN (?, ?)", 2 * records)
    if not undo:
        db.execute("INSERT INTO kept_apart VALUES (?, ?)", records)
    fate = "are in doubt again" if undo else "were found to be different works"
    note(db, "apart", f"records {item} and {other} {fate}", "duplicates", records=records)


def find_doubts(pool: Pool) -> list[Pair]:
    """List the pairs of items that may be one work. That is slow, so hold no lock meanwhile."""
    items = pool.listed["item"].to_numpy()
    firsts = pd.Series(np.arange(len(items))).groupby(items).transform("min")
    _, doubts = find_duplicates(as_given(pool.listed), firsts.to_dict())
    return [(*fuller_last(pool, *pool.standing[items[[a, b]]]), why) for a, b, why in doubts]


def sort_pairs(path: Path, pool: Pool, doubts: list[Pair]) -> dict[str, list[Pair]]:
    """List the "doubtful" pairs, the "merged" ones, and those found to be "different"."""
    is_listed, item_of = ~pool.records["removed"].to_numpy(), pool.item_of
    with transaction(path) as db:
        apart = [(a, b) for a, b in db.execute(_APART, [len(item_of)]) if item_of[a] != item_of[b]]
    dismissed = {frozenset(item_of[[a, b]]) for a, b in apart}
    duplicates = pool.listed.loc[pool.listed["is_duplicate"], "item"]
    return {
        "doubtful": [
            pair for pair in doubts if frozenset(item_of[list(pair[:2])]) not in dismissed
        ],
        "merged": [(record, pool.standing[item], "") for record, item in duplicates.items()],
        "different": [(a, b, "") for a, b in apart if is_listed[[a, b]].all()],
    }


def fuller_last(pool: Pool, record: int, other: int) -> tuple[int, int]:
    """Order two records so that merging the first into the second keeps the fuller one."""
    is_fuller = _fullness(pool.records.iloc[record]) > _fullness(pool.records.iloc[other])
    return (other, record) if is_fuller else (record, other)


def list_duplicates(path: Path) -> pd.DataFrame:
    """Tabulate the merged and the doubtful pairs in the user's terms."""
    pool = Pool.load(path, whole=True)
    pairs = sort_pairs(path, pool, find_doubts(pool))
    ids, sources, texts = (pool.records[name].tolist() for name in ("id", "source", "text"))
    rows = [
        (ids[a], ids[b], kind == "merged", why, sources[a], sources[b], texts[a], texts[b])
        for kind in ("merged", "doubtful")
        for a, b, why in pairs[kind]
    ]
    return pd.DataFrame(rows, columns=PAIR_COLUMNS).astype({"merged": bool})


def records_named(pool: Pool, names: Sequence[Any]) -> list[int]:
    """Return the records that have each id, DOI, PubMed id or title, which must be one work."""
    texts, records = as_text(names).tolist(), pool.records
    if not texts:
        return []
    named = []
    for name, rows in zip(texts, find_records(as_given(records), texts), strict=True):
        works = records.iloc[pool.standing[pd.unique(pool.item_of[rows])]]
        if len(works) != 1:
            advice = "Name it by one of those ids." if len(works) else _NOT_FOUND
            raise ValueError(
                f"The known item {name!r} is the id, DOI, PubMed id or title of "
                f"{preview(works['id']) or 'no record'}; expected exactly one. {advice}"
            )
        named += rows
    return named


def _number(pool: Pool, id_: Any) -> int:
    (wanted,) = as_text([id_])
    found = pool.listed.index[as_text(pool.listed["id"]) == wanted]
    if found.empty:
        raise ValueError(
            f"No record has the id {wanted!r}; the ids are like {preview(pool.ids, 3)}."
        )
    return int(found[0])


def _fullness(record: pd.Series) -> tuple[int, int]:
    return len(words(record["text"])), sum(map(bool, json.loads(record["fields"]).values()))


def _refuse_a_repeat(rows: pd.DataFrame, records: pd.DataFrame) -> None:
    """Refuse a file that is one of the searches, under any name. It would be counted twice."""
    source, content = rows["source"][0], set(rows["text"] + rows["fields"])
    for name, earlier in records.groupby("source", dropna=False):
        if len(earlier) == len(rows) and set(earlier["text"] + earlier["fields"]) == content:
            where = "" if name == source else f", as {name}"
            is_removed = earlier["removed"].any()
            advice = "it was removed, so put it back" if is_removed else "give each file once"
            raise ValueError(f"The pool already has all the records of {source}{where}; {advice}.")


def _free_name(source: str, taken: Collection[str]) -> str:
    """Return a numbered name for a later export, which is a search of its own."""
    name = next(each for n in count(2) if (each := f"{source} ({n})") not in taken)
    warnings.warn(f"There is a search {source} already, so this one is {name}.", stacklevel=2)
    return name


def _with_free_ids(table: pd.DataFrame, notes: dict[str, Any], known: pd.Series) -> pd.DataFrame:
    """Renumber or rename the records of a file whose ids are taken, as databases' often are."""
    given, source = as_text(column(table, "item")), notes.get("source")
    if not given.isin(known).any():
        return table
    # Counting on from the largest id would make numbers that look like PubMed's.
    numbers = as_text(len(known) + 1 + np.arange(len(table)))
    if notes.get("invented_ids") and not numbers.isin(known).any():
        warnings.warn(
            f"The records of {source} have no ids, and are numbered from {numbers[0]}.",
            stacklevel=2,
        )
        return table.assign(item=numbers.to_numpy())
    if source is None or not ("title" in table or notes.get("invented_ids")):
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
    if (taken := keys.isin(known)).any():
        raise ValueError(f"The pool already has {preview(keys[taken])}; add only new items.")

    rest = items.drop(columns=["item", "text"], errors="ignore").rename(columns=str)
    records = rest.to_json(orient="records", lines=True, date_format="iso", default_handler=str)
    whole_numbers = items["item"].dtype.kind == "i"
    return pd.DataFrame(
        {
            "position": len(known) + items.index,
            "id": (items["item"] if whole_numbers else items["item"].astype(str)).astype(object),
            "text": items["text"].astype("string").fillna("") if "text" in items else "",
            "fields": records.split("\n")[: len(items)] if len(rest.columns) else "{}",
            "merged_into": MISSING,
            "removed": False,
        }
    )


def change_search(
    db: Database, source: str, kind: str | None, removed: bool | None, name: str | None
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
