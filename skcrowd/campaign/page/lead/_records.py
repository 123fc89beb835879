"""Find a record, see its history, settle conflicts, and overturn or restore a decision."""

import re
from typing import Any

import pandas as pd
from flask import abort, g, request, url_for

from skcrowd.campaign.answers import _history
from skcrowd.campaign.page._cards import card_of, read_card
from skcrowd.campaign.page._choices import choices
from skcrowd.campaign.page._forms import StaleError, notify
from skcrowd.campaign.page.lead._cached import assessed, catalogue, decisions, read_pool
from skcrowd.campaign.page.lead._frame import form, number, paged, pages, show
from skcrowd.campaign.storage._database import Database, transaction
from skcrowd.campaign.storage._events import rulings_on
from skcrowd.campaign.storage._pool import Pool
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
    table, twins = decisions(), pool.listed[pool.listed["item"] == pool.item_of[record]]
    with transaction(g.path) as db:
        shown = _described(db, pool, table, int(pool.standing[pool.item_of[record]]))
        shown["events"] = sorted(shown["events"] + _history.merges(db, pool, shown["record"]))
        cards = [read_card(db, each) for each in twins.index]
    return show("record.html", **shown, twins=twins.assign(card=cards).to_dict("records"))


@pages.get("/conflicts")
def conflicts() -> str:
    """Show the conflicts, with who said what."""
    table, pool = decisions(), assessed().state.pool
    numbers, place = paged(table.index[table["is_conflict"]])
    with transaction(g.path) as db:
        shown = [_described(db, pool, table, each) for each in numbers]
    return show("conflicts.html", conflicts=shown, place=place)


@form("/decide")
def decide() -> str:
    """Store the lead's answers. Each record is a subject of its own, so the others still count."""
    rulings = []
    for name, value in request.form.items():
        if name.startswith("verdict-"):
            if not (found := re.fullmatch(r"(\d{1,9}) (\d{1,4})(?: (\d{1,2}))?", value)):
                raise ValueError("That is no answer to this record. Nothing was stored.")
            reason = None if found[3] is None else int(found[3])
            rulings.append(_history.Ruling(int(found[1]), int(found[2]), reason))
    stale = _stale([each.record for each in rulings])
    _history.rule(g.path, [each for each in rulings if each.record not in stale])
    for record in stale:
        notify(
            f"Not stored: your answer on “{card_of(g.path, record).name}” has changed since that "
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
    _history.take_back(g.path, record)
    notify("Your answer is taken back.")
    return url_for(".record", record=record)


def _stale(records: list[int]) -> list[int]:
    """Select the records on whose work the lead has ruled since the page was shown."""
    pool = read_pool()
    return [
        record
        for record in records
        if g.changed.intersection(map(rulings_on, _history.records_of(pool, record)))
    ]


def _described(db: Database, pool: Pool, table: pd.DataFrame, record: int) -> dict[str, Any]:
    """Gather what is shown of the item that a record stands for."""
    twins = _history.records_of(pool, record)
    return {
        "record": record,
        "card": read_card(db, record),
        "decision": table.loc[record].to_dict(),
        "events": _history.history(db, g.settings, twins),
        "ids": {each: pool.records.at[each, "id"] for each in twins},
        "has_ruling": bool(_history.rulings(db, twins)),
        "verdicts": choices(g.settings, len(g.settings.questions) - 1)[:-1],  # without maybe
    }
