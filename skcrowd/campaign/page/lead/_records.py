"""The records: their decisions and conflicts, the searches that found them, and duplicates."""

import re
import warnings
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from flask import abort, g, request, url_for

from skcrowd.campaign import KINDS
from skcrowd.campaign.answers import _page
from skcrowd.campaign.page._access import StaleError, notify
from skcrowd.campaign.page._cards import Card, choices
from skcrowd.campaign.page.lead._frame import (
    assessed,
    catalogue,
    confirm,
    decisions,
    form,
    number,
    paged,
    pages,
    pairs,
    show,
)
from skcrowd.campaign.records import _merging
from skcrowd.campaign.storage._database import rulings_on, search_named, transaction
from skcrowd.campaign.storage._state import CampaignState, Pool
from skcrowd.io import read_items
from skcrowd.votes import MISSING

# The lists on offer, each with the rows of `decisions` that it selects.
_OF_ALL = {
    "All records": "is_read | ~is_read",
    "Decided by you": "basis in ['known', 'lead', 'audit']",
    "Not read": "~is_read",
}
_OF_SCREENING = {
    "Included": "included",
    "Excluded": "~included",
    "Included, but not read": "included & ~is_read",
    "Waiting for a reader": "basis == 'waiting'",
    "Worth a second look": "is_doubted",
}
LONGEST_FILE_NAME = 100  # characters
READING_OPTIONS = ("encoding", "sheet", "id", "text")  # of `read_items`


@pages.get("/records")
def records() -> str:
    """List the records that a search finds."""
    asked = {name: request.args.get(name, "") for name in ("q", "list", "worker")}
    table, state = decisions(), assessed().state
    if asked["worker"]:  # the latest first
        theirs = state.standing[state.standing["worker"] == asked["worker"]]
        table = table.iloc[theirs["item"][::-1].unique()]
    else:
        table = table.sort_values("probability", ascending=bool(g.settings.classes))
    if query := asked["q"].strip():
        listed = state.pool.listed
        found = listed.loc[listed.index.isin(catalogue().find(query)), "item"]
        table = table[table.index.isin(state.pool.standing[found])]
    lists = _OF_ALL | ({} if g.settings.classes else _OF_SCREENING)
    if asked["list"] in lists:
        table = table.query(lists[asked["list"]], engine="python")
    rows, place = paged(table.join(catalogue().citations[["title", "authors", "year"]]))
    shown = rows.reset_index(names="record").to_dict("records")
    return show("records.html", rows=shown, place=place, asked=asked, lists=list(lists))


@pages.get("/records/<int:record>")
def record(record: int) -> str:
    """Show a record with its decision, its history and its duplicates."""
    pool = assessed().state.pool
    if record >= len(pool.records) or pool.item_of[record] == MISSING:
        abort(404, "That record is not in the review, or its search was removed.")
    item = pool.item_of[record]
    shown, twins = _described(decisions(), item), pool.listed[pool.listed["item"] == item]
    with transaction(g.path) as db:
        shown["events"] = sorted(shown["events"] + _page.merges(db, pool, shown["record"]))
    cards = [Card(g.path, each) for each in twins.index]
    return show("record.html", **shown, twins=twins.assign(card=cards).to_dict("records"))


@pages.get("/conflicts")
def conflicts() -> str:
    """Show the conflicts, with who said what."""
    table = decisions()
    items, place = paged(sorted(set(assessed().conflicts["item"])))
    return show(
        "conflicts.html", conflicts=[_described(table, each) for each in items], place=place
    )


@form("/decide")
def decide() -> str:
    """Store the lead's answers. Each record is a subject of its own, so the others still count."""
    rulings = []
    for name, value in request.form.items():
        if name.startswith("verdict-"):
            if not (found := re.fullmatch(r"(\d{1,9}) (\d{1,4})(?: (\d{1,2}))?", value)):
                raise ValueError("That is no answer to this record. Nothing was stored.")
            reason = None if found[3] is None else int(found[3])
            rulings.append(_page.Ruling(int(found[1]), int(found[2]), reason))
    stale = _stale([each.record for each in rulings])
    _page.rule(g.path, [each for each in rulings if each.record not in stale])
    for record in stale:
        notify(
            f"Not stored: your answer on “{Card(g.path, record).name}” has changed since that "
            "page was shown, perhaps in another tab. Look the record up to change it again.",
            is_warning=True,
        )
    if not rulings:
        notify("Nothing was chosen, so nothing was stored.", is_warning=True)
    elif len(rulings) > len(stale):
        notify(f"Answers stored: {len(rulings) - len(stale):,}.")
    if "record" in request.form:
        return url_for(".record", record=number("record", int))
    return url_for(".conflicts")


@form("/undecide", "duplicates")
def undecide() -> str:
    """Take back the lead's latest answer on a record."""
    record = number("record", int)
    if _stale([record]):
        raise StaleError
    _page.take_back(g.path, record)
    notify("Your answer is taken back.")
    return url_for(".record", record=record)


def _stale(records: list[int]) -> list[int]:
    """Select the records on whose work the lead has ruled since the page was shown."""
    pool = Pool.load(g.path)
    return [
        record
        for record in records
        if g.changed.intersection(map(rulings_on, _page.records_of(pool, record)))
    ]


def _described(table: pd.DataFrame, item: int) -> dict[str, Any]:
    """Gather what is shown of an item."""
    pool, record = assessed().state.pool, int(table.index[item])
    twins = _page.records_of(pool, record)
    with transaction(g.path) as db:
        events, rulings = _page.history(db, g.settings, twins), _page.rulings(db, twins)
    return {
        "record": record,
        "card": Card(g.path, record),
        "decision": table.loc[record].to_dict(),
        "events": events,
        "ids": {each: pool.records.at[each, "id"] for each in twins},
        "has_ruling": bool(rulings),
        "verdicts": choices(g.settings, len(g.settings.questions) - 1)[:-1],  # without maybe
    }


@pages.get("/searches")
def searches() -> str:
    """List the searches."""
    return show("searches.html", rows=g.campaign.searches().to_dict("records"), kinds=KINDS)


@form("/searches/add")
def add_search() -> str:
    """Add the records of an uploaded file."""
    upload, given = request.files["file"], request.form
    # Only the last part of the name is used, whichever way its slashes lean.
    name = PureWindowsPath(upload.filename or "").name[-LONGEST_FILE_NAME:]
    if not name.strip("."):
        raise ValueError("Choose the file that the database exported.")
    typed = {key: given.get(key, "").strip() for key in READING_OPTIONS}
    options: dict[str, Any] = {key: text for key, text in typed.items() if text}
    n_before = len(Pool.load(g.path).standing)
    with TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        upload.save(file := Path(folder, name))
        try:
            table = read_items(file, **options)
        except ValueError as error:  # which names the file by its scratch folder
            raise ValueError(str(error).replace(str(file), name)) from None
        table.attrs |= {"source": given["source"].strip() or name, "kind": given["kind"]}
        g.campaign.add(table)
    n_new = len(Pool.load(g.path).standing) - n_before
    said = f"Records added: {len(table):,}. New: {n_new:,}. Duplicates: {len(table) - n_new:,}."
    n_missing = table.attrs["missing_abstracts"]
    notify(f"{said} Without an abstract: {n_missing:,}." if n_missing else said)
    for warning in caught:
        if warning.category is UserWarning:
            notify(str(warning.message))
    return url_for(".searches")


@form("/searches/change", lambda: search_named(request.form["source"]))
def change_search() -> str:
    """Remove a search, put it back, or change its name and its kind."""
    source, action = request.form["source"], request.form["action"]
    if action == "store":
        g.campaign.change_search(source, kind=request.form["kind"], name=request.form["name"])
        notify("The search's name and kind are stored.")
    elif action == "remove":
        confirm(lambda: _effect_of_removal(source), "Remove it", ".searches")
        g.campaign.change_search(source, removed=True)
        notify(f"{source} is removed.")
    else:
        g.campaign.change_search(source, removed=False)
        notify(f"{source} is back in the review.")
    return url_for(".searches")


def _effect_of_removal(source: str) -> str:
    with transaction(g.path, trial=True) as db:
        before = CampaignState.read(db)
        _merging.change_search(db, source, removed=True)
        after = CampaignState.read(db)
    is_leaving = after.pool.item_of[before.pool.standing] == MISSING
    counts = {
        "Records that no other search has found": is_leaving.sum(),
        "Answers on them": is_leaving[before.standing["item"]].sum(),
        "Known papers among them": is_leaving[before.known].sum(),
        "Open requests, which are cancelled": len(before.pending) - len(after.pending),
    }
    if not before.settings.classes:
        counts["Included records among them"] = assessed().included[is_leaving].sum()
    listed = " ".join(f"{what}: {n:,}." for what, n in counts.items())
    return f"If you remove {source}, these leave the review until you put it back. {listed}"


@pages.get("/duplicates")
def duplicates() -> str:
    """List the doubtful pairs, the merged ones, or those that were found to be different."""
    asked = {name: request.args.get(name, "") for name in ("q", "list")}
    pool = Pool.load(g.path)
    lists, cited = pairs(pool), pool.records[["id", "source"]].join(catalogue().citations)
    if query := asked["q"].strip():
        found = set(catalogue().find(query))
        lists = {name: [p for p in lists[name] if found & set(p[:2])] for name in lists}
    which = asked["list"] if asked["list"] in lists else "doubtful"
    shown, place = paged(lists[which])
    records = {
        each: cited.loc[each].to_dict() | {"number": each, "body": Card(g.path, each).body}
        for pair in shown
        for each in pair[:2]
    }
    cards = [{"records": (records[a], records[b]), "doubt": doubt} for a, b, doubt in shown]
    return show("duplicates.html", asked=asked, which=which, lists=lists, pairs=cards, place=place)


@form("/merge", "duplicates")
def merge() -> str:
    """Merge two works, and keep the fuller record. One may be `typed`, as a query that finds it."""
    pool, given = Pool.load(g.path, whole=True), request.form
    ids = pool.records["id"].astype(str)

    def one_work(name: str, records: Any) -> int:
        items = set(pool.item_of[records]) - {MISSING}
        if len(items) != 1:
            raise ValueError(
                f"“{name}” fits {len(items):,} records; expected one. Look it up under Records, "
                "and give its id as that list prints it."
            )
        return pool.standing[items.pop()]

    name = given.get("typed") or given["item"]
    first = one_work(name, catalogue().find(name) if given.get("typed") else ids == name)
    second = one_work(given["other"], ids == given["other"])
    item, other = pool.records["id"][list(_merging.fuller_last(pool, first, second))]
    g.campaign.merge(item, other)
    notify(f"Record {item} is merged into record {other}. The answers on both count for it.")
    return _back()


@form("/keep-apart", "duplicates")
def dismiss() -> str:
    """Take a pair off the list of doubtful ones, or "undo" that."""
    item, other, is_undone = request.form["item"], request.form["other"], "undo" in request.form
    with transaction(g.path, write=True) as db:
        _merging.keep_apart(db, item, other, undo=is_undone)
    fate = "are no longer marked as different" if is_undone else "are listed under “Different”"
    notify(f"Records {item} and {other} {fate}.")
    return _back()


@form("/unmerge", "duplicates")
def unmerge() -> str:
    """Undo a merge."""
    g.campaign.unmerge([request.form["item"]])
    notify(f"Record {request.form['item']} stands on its own, with the answers given on it.")
    return _back()


def _back() -> str:
    if (record := request.form.get("record", type=int)) is not None:
        return url_for(".record", record=record)
    place: dict[str, Any] = {name: request.form.get(name) for name in ("q", "list", "page")}
    return url_for(".duplicates", **place)
