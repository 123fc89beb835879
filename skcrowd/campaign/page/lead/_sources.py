"""The searches, and the duplicates among their records."""

from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from flask import g, request
from flask.typing import ResponseReturnValue

from skcrowd.campaign import KINDS, Campaign
from skcrowd.campaign.page._forms import notify
from skcrowd.campaign.page.lead import _jobs
from skcrowd.campaign.page.lead._frame import done, form, in_helper, paged, pages, show
from skcrowd.campaign.records._merging import keep_apart
from skcrowd.campaign.storage._database import transaction

LONGEST_FILE_NAME = 100  # characters


@pages.get("/searches")
def searches() -> ResponseReturnValue:
    """List the searches."""
    return show("searches.html", rows=Campaign(g.path).searches().to_dict("records"), kinds=KINDS)


@form("/searches/add")
def add_search() -> ResponseReturnValue:
    """Add the records of an uploaded file."""
    upload, given = request.files["file"], request.form
    # Only the last part of the name is used, whichever way its slashes lean.
    name = PureWindowsPath(upload.filename or "").name[-LONGEST_FILE_NAME:]
    if not name.strip("."):
        raise ValueError("Choose the file that the database exported.")
    terms = given["source"].strip(), given["kind"], given.get("encoding", "utf-8")
    with TemporaryDirectory() as folder:
        upload.save(file := Path(folder, name))
        for message in in_helper(_jobs.add_search, file, *terms):
            notify(message)
    return done(".searches")


@form("/searches/change", lambda: f"search {request.form['source']}")
def change_search() -> ResponseReturnValue:
    """Remove a search, put it back, or change its kind."""
    source, action = request.form["source"], request.form["action"]
    if action == "kind":
        Campaign(g.path).change_search(source, kind=request.form["kind"])
        notify(f"The kind of {source} is stored.")
    else:
        Campaign(g.path).change_search(source, removed=action == "remove")
        notify(f"{source} is {'removed' if action == 'remove' else 'back in the review'}.")
    return done(".searches")


@pages.get("/duplicates")
def duplicates() -> ResponseReturnValue:
    """List the doubtful pairs, or the merged ones."""
    asked = {name: request.args.get(name, "") for name in ("q", "list")}
    doubtful, merged = in_helper(_jobs.duplicates, asked["q"].strip())
    pairs, place = paged(merged if asked["list"] == "merged" else doubtful)
    counts = {"n_doubtful": len(doubtful), "n_merged": len(merged)}
    return show("duplicates.html", pairs=pairs, place=place, asked=asked, **counts)


@form("/merge", "duplicates")
def merge() -> ResponseReturnValue:
    """Merge two records."""
    item, other = request.form["item"], request.form["other"]
    Campaign(g.path).merge(item, other)
    notify(f"Record {item} is merged into record {other}. The answers on both count for it.")
    return _back()


@form("/keep-apart", "duplicates")
def dismiss() -> ResponseReturnValue:
    """Take a pair off the list of doubtful ones."""
    item, other = request.form["item"], request.form["other"]
    with transaction(g.path, write=True) as db:
        keep_apart(db, item, other)
    notify(f"Records {item} and {other} stay apart. You can still merge them from either's page.")
    return _back()


@form("/unmerge", "duplicates")
def unmerge() -> ResponseReturnValue:
    """Undo a merge."""
    in_helper(_jobs.unmerge, request.form["item"])
    notify(f"Record {request.form['item']} stands on its own, with the answers given on it.")
    return _back()


def _back() -> ResponseReturnValue:
    if (record := request.form.get("record", type=int)) is not None:
        return done(".record", record=record)
    return done(".duplicates", **{name: request.form.get(name) for name in ("q", "list", "page")})
