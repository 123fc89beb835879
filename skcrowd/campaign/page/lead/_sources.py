"""The searches, and the duplicates among their records."""

from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from flask import g, request
from flask.typing import ResponseReturnValue

from skcrowd.campaign import KINDS, Campaign
from skcrowd.campaign.page._cards import card_of
from skcrowd.campaign.page._forms import notify
from skcrowd.campaign.page.lead import _jobs
from skcrowd.campaign.page.lead._frame import (
    Done,
    confirm,
    done,
    form,
    in_helper,
    paged,
    pages,
    show,
)
from skcrowd.campaign.records._merging import doubt_again, keep_apart
from skcrowd.campaign.storage._database import transaction
from skcrowd.campaign.storage._events import search_named

LONGEST_FILE_NAME = 100  # characters
READING_OPTIONS = ("encoding", "sheet", "id", "text")  # of `read_items`


@pages.get("/searches")
def searches() -> ResponseReturnValue:
    """List the searches."""
    return show("searches.html", rows=Campaign(g.path).searches().to_dict("records"), kinds=KINDS)


@form("/searches/add")
def add_search() -> Done:
    """Add the records of an uploaded file."""
    upload, given = request.files["file"], request.form
    # Only the last part of the name is used, whichever way its slashes lean.
    name = PureWindowsPath(upload.filename or "").name[-LONGEST_FILE_NAME:]
    if not name.strip("."):
        raise ValueError("Choose the file that the database exported.")
    options = {key: given[key].strip() for key in READING_OPTIONS if given.get(key, "").strip()}
    terms = given["source"].strip(), given["kind"], options
    with TemporaryDirectory() as folder:
        upload.save(file := Path(folder, name))
        for message in in_helper(_jobs.add_search, file, *terms):
            notify(message)
    return done(".searches")


@form("/searches/change", lambda: search_named(request.form["source"]))
def change_search() -> Done | str:
    """Remove a search, put it back, or change its name and its kind."""
    source, action = request.form["source"], request.form["action"]
    if action == "store":
        Campaign(g.path).change_search(source, kind=request.form["kind"], name=request.form["name"])
        notify("The search's name and kind are stored.")
    elif action == "remove" and "confirmed" not in request.form:
        return confirm(in_helper(_jobs.effect_of_removal, source), "Remove it", ".searches")
    else:
        Campaign(g.path).change_search(source, removed=action == "remove")
        notify(f"{source} is {'removed' if action == 'remove' else 'back in the review'}.")
    return done(".searches")


@pages.get("/duplicates")
def duplicates() -> ResponseReturnValue:
    """List the doubtful pairs, the merged ones, or those that were found to be different."""
    asked = {name: request.args.get(name, "") for name in ("q", "list")}
    lists = in_helper(_jobs.duplicates, asked["q"].strip())
    which = asked["list"] if asked["list"] in lists else "doubtful"
    pairs, place = paged(lists[which])
    cards = {
        each["number"]: card_of(g.path, each["number"])
        for pair in pairs
        for each in pair["records"]
    }
    counts = {name: len(rows) for name, rows in lists.items()}
    shown = {"pairs": pairs, "cards": cards, "place": place, "counts": counts}
    return show("duplicates.html", asked=asked, which=which, **shown)


@form("/merge", "duplicates")
def merge() -> Done:
    """Merge two records: one by its id, and one by its id or by what was typed to find it."""
    first = request.form.get("typed") or f"record {request.form['item']}"
    item, other = in_helper(_jobs.merge, first, f"record {request.form['other']}")
    notify(f"Record {item} is merged into record {other}. The answers on both count for it.")
    return _back()


@form("/keep-apart", "duplicates")
def dismiss() -> Done:
    """Take a pair off the list of doubtful ones."""
    item, other = request.form["item"], request.form["other"]
    with transaction(g.path, write=True) as db:
        keep_apart(db, item, other)
    notify(f"Records {item} and {other} stay apart. They are listed under “Different”.")
    return _back()


@form("/doubt-again", "duplicates")
def recall() -> Done:
    """Put a pair back on the list of doubtful ones."""
    item, other = request.form["item"], request.form["other"]
    with transaction(g.path, write=True) as db:
        doubt_again(db, item, other)
    notify(f"Records {item} and {other} are no longer marked as different.")
    return _back()


@form("/unmerge", "duplicates")
def unmerge() -> Done:
    """Undo a merge."""
    in_helper(_jobs.unmerge, request.form["item"])
    notify(f"Record {request.form['item']} stands on its own, with the answers given on it.")
    return _back()


def _back() -> Done:
    if (record := request.form.get("record", type=int)) is not None:
        return done(".record", record=record)
    return done(".duplicates", **{name: request.form.get(name) for name in ("q", "list", "page")})
