"""The searches, and the duplicates among their records."""

import warnings
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

from flask import g, request, url_for

from skcrowd.campaign import KINDS
from skcrowd.campaign.page._cards import card_of
from skcrowd.campaign.page._forms import notify
from skcrowd.campaign.page.lead._cached import assessed, catalogue, pairs, read_pool
from skcrowd.campaign.page.lead._frame import confirm, form, paged, pages, show
from skcrowd.campaign.records import _searches
from skcrowd.campaign.records._merging import fuller_last, keep_apart
from skcrowd.campaign.storage._database import transaction
from skcrowd.campaign.storage._events import search_named
from skcrowd.campaign.storage._state import CampaignState
from skcrowd.io import read_items
from skcrowd.votes import MISSING

LONGEST_FILE_NAME = 100  # characters
READING_OPTIONS = ("encoding", "sheet", "id", "text")  # of `read_items`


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
    n_before = len(read_pool().standing)
    with TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        upload.save(file := Path(folder, name))
        try:
            table = read_items(file, **options)
        except ValueError as error:  # which names the file by its scratch folder
            raise ValueError(str(error).replace(str(file), name)) from None
        table.attrs |= {"source": given["source"].strip() or name, "kind": given["kind"]}
        g.campaign.add(table)
    n_new = len(read_pool().standing) - n_before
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
        _searches.change_search(db, source, removed=True)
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
    pool = read_pool()
    lists, cited = pairs(pool), pool.records[["id", "source"]].join(catalogue().citations)
    if query := asked["q"].strip():
        found = set(catalogue().find(query))
        lists = {name: [p for p in lists[name] if found & set(p[:2])] for name in lists}
    which = asked["list"] if asked["list"] in lists else "doubtful"
    shown, place = paged(lists[which])
    records = {
        each: cited.loc[each].to_dict() | {"number": each, "body": card_of(g.path, each).body}
        for pair in shown
        for each in pair[:2]
    }
    cards = [{"records": (records[a], records[b]), "doubt": doubt} for a, b, _, doubt in shown]
    return show("duplicates.html", asked=asked, which=which, lists=lists, pairs=cards, place=place)


@form("/merge", "duplicates")
def merge() -> str:
    """Merge two works, and keep the fuller record. One may be `typed`, as a query that finds it."""
    pool, given = read_pool(whole=True), request.form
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
    item, other = pool.records["id"][list(fuller_last(pool, first, second))]
    g.campaign.merge(item, other)
    notify(f"Record {item} is merged into record {other}. The answers on both count for it.")
    return _back()


@form("/keep-apart", "duplicates")
def dismiss() -> str:
    """Take a pair off the list of doubtful ones, or "undo" that."""
    item, other, is_undone = request.form["item"], request.form["other"], "undo" in request.form
    with transaction(g.path, write=True) as db:
        keep_apart(db, item, other, undo=is_undone)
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
