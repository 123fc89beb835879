"""The slow work of the lead's pages. It is done in another process, so results are plain."""

from __future__ import annotations

import warnings
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from skcrowd.campaign import Campaign, assess, foresee
from skcrowd.campaign.records._catalogue import Catalogue
from skcrowd.campaign.records._merging import (
    Pair,
    fuller_last,
    kept_apart,
    pairs_of,
    without_dismissed,
)
from skcrowd.campaign.records._searches import change_search
from skcrowd.campaign.storage._books import Books
from skcrowd.campaign.storage._database import transaction
from skcrowd.campaign.storage._events import Position
from skcrowd.campaign.storage._pool import Pool
from skcrowd.io import read_items
from skcrowd.votes import MISSING

if TYPE_CHECKING:
    from skcrowd.campaign.reports._assessment import Assessment

AUDIT_RECALL, AUDIT_CONFIDENCE = 0.9, 0.95  # unless the review has a target of its own

N_EVENTS = 10  # on the overview; the report has them all


class Version(NamedTuple):
    """A campaign at one moment. A file's stamp alone can miss a change."""

    path: Path
    stamp: tuple[int, int]
    position: Position


@lru_cache(maxsize=1)
def assessed(version: Version) -> Assessment:
    """Fit the models, once for each version."""
    return assess(Campaign(version.path))


@lru_cache(maxsize=1)
def _catalogued(path: Path, n_records: int) -> Catalogue:
    with transaction(path) as db:
        return Catalogue(Pool.read(db, whole=True))


def catalogue_of(path: Path) -> Catalogue:
    """Return the citations of all records, to which more are only ever added."""
    with transaction(path) as db:
        (n_records,) = db.execute("SELECT COUNT(*) FROM items").fetchone()
    return _catalogued(path, n_records)


def overview(version: Version) -> dict[str, Any]:
    """Gather where the review stands."""
    from skcrowd.campaign.reports._report import curve_of_finds

    assessment = assessed(version)
    assessment.note_course()
    status, table = assessment.status, decisions(version)
    shown = {
        "phase": status.phase,
        "is_finished_early": assessment.books.is_finished,
        "log": status.log.tail(N_EVENTS),
        "n_answers": len(assessment.books.answers),
        "n_left": status.n_readings_left,
        "n_pending": status.pending,
        "n_known": status.n_known,
        "advice": status.advice,
        "warnings": status.warnings,
        "used": status.budget and min(status.spent / status.budget, 1),
        "n_items": status.n_items,
        "n_duplicates": status.n_duplicates,
        "n_doubtful": sum(not is_merged for _, _, is_merged, _ in _open_pairs(version.path)[1]),
        "n_read": int(table["is_read"].sum()),
        "n_conflicts": int(table["is_conflict"].sum()),
        "n_doubted": int(table["is_doubted"].sum()),
    }
    if not status.classes:
        shown["n_included"] = int(table["included"].sum())
        n_left = status.n_readings_left or 0
        shown["curve"] = curve_of_finds(assessment.books, assessment.included, n_left)
        shown["n_included_unread"] = int((table["included"] & ~table["is_read"]).sum())
    return shown


def decisions(version: Version) -> pd.DataFrame:
    """Return the decision on each item, by the number of the record that stands for it."""
    assessment = assessed(version)
    table = assessment.by_item.join(assessment.decisions[["basis", "is_read", "is_doubted"]])
    table["is_conflict"] = table.index.isin(assessment.conflicts["item"])
    return table.set_axis(assessment.books.pool.standing)


def search(version: Version, query: str, worker: str) -> pd.DataFrame:
    """Return the `decisions` on the items that a query finds, and that somebody has answered."""
    books, table = assessed(version).books, decisions(version)
    catalogue, pool = catalogue_of(version.path), books.pool
    if worker:  # the latest first
        items = books.standing.loc[books.standing["worker"] == worker, "item"][::-1].unique()
        table = table.iloc[items]
    else:
        table = table.sort_values("probability", ascending=bool(books.settings.classes))
    if query:
        found = pool.listed.loc[pool.listed.index.isin(catalogue.find(query)), "item"]
        table = table[table.index.isin(pool.standing[found])]
    return table.join(catalogue.citations[["title", "authors", "year"]])


def duplicates(version: Version, query: str) -> dict[str, list[dict[str, Any]]]:
    """Return the "doubtful", "merged" and "different" pairs that a query finds, as citations."""
    pool, pairs = _open_pairs(version.path)
    with transaction(version.path) as db:
        lists = {
            "doubtful": [pair for pair in pairs if not pair[2]],
            "merged": [pair for pair in pairs if pair[2]],
            "different": kept_apart(db, pool),
        }
    catalogue = catalogue_of(version.path)
    found = set(catalogue.find(query) if query else pool.records.index)
    cited = catalogue.citations.assign(id=pool.records["id"], source=pool.records["source"])
    records = cited.reset_index(names="number").to_dict("records")
    return {
        name: [
            {"records": (records[a], records[b]), "doubt": doubt}
            for a, b, _, doubt in pairs
            if a in found or b in found
        ]
        for name, pairs in lists.items()
    }


def _open_pairs(path: Path) -> tuple[Pool, list[Pair]]:
    with transaction(path) as db:
        pool = Pool.read(db)
    pairs = _pairs(path, pool.records[["merged_into", "removed"]].to_numpy(int).tobytes())
    with transaction(path) as db:
        return pool, without_dismissed(db, pool, pairs)


@lru_cache(maxsize=1)
def _pairs(path: Path, merges: bytes) -> list[Pair]:
    with transaction(path) as db:
        pool = Pool.read(db, whole=True)
    return pairs_of(pool)


def merge(version: Version, *queries: str) -> tuple[Any, Any]:
    """Merge the two works that two queries name. Return their ids, the fuller one's last."""
    with transaction(version.path) as db:
        pool = Pool.read(db, whole=True)
    records = []
    for query in queries:
        items = set(pool.item_of[catalogue_of(version.path).find(query)]) - {MISSING}
        if len(items) != 1:
            raise ValueError(
                f"“{query}” fits {len(items):,} records; expected one. Look it up under Records, "
                "and give its id as that list prints it."
            )
        records.append(pool.standing[items.pop()])
    item, other = pool.records["id"][list(fuller_last(pool, *records))]
    Campaign(version.path).merge(item, other)
    return item, other


def finish(version: Version) -> None:
    """End the screening early."""
    Campaign(version.path).finish()


def effect_of_settings(version: Version, changes: dict[str, Any]) -> str:
    """Say how other settings would change the included records, if at all."""
    return foresee(Campaign(version.path), changes)


def effect_of_removal(version: Version, source: str) -> str:
    """Say what leaves the review with a search."""
    with transaction(version.path, on_copy=True) as db:
        before = Books.read(db)
        change_search(db, source, removed=True)
        after = Books.read(db)
    is_leaving = after.pool.item_of[before.pool.standing] == MISSING
    counts = {
        "Records that no other search has found": is_leaving.sum(),
        "Answers on them": is_leaving[before.standing["item"]].sum(),
        "Known papers among them": is_leaving[before.known].sum(),
        "Open requests, which are cancelled": len(before.pending) - len(after.pending),
    }
    if not before.settings.classes:
        counts["Included records among them"] = assessed(version).included[is_leaving].sum()
    listed = " ".join(f"{what}: {n:,}." for what, n in counts.items())
    return f"If you remove {source}, these leave the review until you put it back. {listed}"


def unmerge(version: Version, item: str) -> None:
    """Undo a merge."""
    Campaign(version.path).unmerge([item])


def add_search(
    version: Version, file: Path, source: str, kind: str, options: dict[str, Any]
) -> list[str]:
    """Add the records of a file, and return what there is to say about that."""
    campaign = Campaign(version.path)
    with transaction(version.path) as db:
        n_before = len(Pool.read(db).standing)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            table = read_items(file, **options)
        except ValueError as error:  # which names the file by its scratch folder
            raise ValueError(str(error).replace(str(file), file.name)) from None
        table.attrs |= {"source": source or file.name, "kind": kind}
        campaign.add(table)
    with transaction(version.path) as db:
        n_new = len(Pool.read(db).standing) - n_before
    said = f"Records added: {len(table):,}. New: {n_new:,}. Duplicates: {len(table) - n_new:,}."
    if n_missing := table.attrs["missing_abstracts"]:
        said += f" Without an abstract: {n_missing:,}."
    return [said, *(str(each.message) for each in caught if each.category is UserWarning)]


def audits(version: Version) -> dict[str, Any]:
    """Gather what the audits show, and plan the next."""
    assessment = assessed(version)
    status, included = assessment.status, assessment.included
    recall = min(assessment.books.settings.target_recall or AUDIT_RECALL, 0.99)
    size = assessment.audit_size(recall, 0, AUDIT_CONFIDENCE)
    return {
        "phase": status.phase,
        "texts": status.audit_texts,
        "n_audits": status.n_audits,
        "n_left": status.audit.n_unanswered if status.audit else 0,
        "sizes": {"excluded": size.excluded, "included": size.included},
        "precision": assessment.expected_precision,
        "most": {"excluded": int((~included).sum()), "included": int(included.sum())},
        "recall": recall,
        "confidence": AUDIT_CONFIDENCE,
    }


def draw_audit(version: Version, size: tuple[int, int]) -> None:
    """Draw a sample."""
    Campaign(version.path).ask_audit(size, confidence=AUDIT_CONFIDENCE)


def summary(version: Version) -> str:
    """Return the sections of the report."""
    return assessed(version).html("summary.html")
