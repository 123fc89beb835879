"""The review as a whole: where it stands, its settings, its report and its files."""

import io
import re

from flask import abort, current_app, g, request, send_file
from flask.typing import ResponseReturnValue

from skcrowd.campaign import Campaign, read_terms
from skcrowd.campaign.page._forms import notify
from skcrowd.campaign.page.lead import _jobs
from skcrowd.campaign.page.lead._frame import done, form, in_helper, number, pages, show


@pages.get("/overview")
def overview() -> ResponseReturnValue:
    """Show where the review stands, and the next step."""
    return show(
        "overview.html",
        **in_helper(_jobs.overview),
        downloads=_jobs.downloads(read_terms(g.path)),
        problem=current_app.config["QUEUES"].problem,
    )


@pages.get("/report")
def report() -> ResponseReturnValue:
    """Show the report."""
    return show("report.html", summary=in_helper(_jobs.summary))


@pages.get("/download/<name>")
def download(name: str) -> ResponseReturnValue:
    """Send a file."""
    if name not in _jobs.downloads(read_terms(g.path)):
        abort(404)
    content = io.BytesIO(in_helper(_jobs.download, name))
    return send_file(content, as_attachment=True, download_name=name)


@pages.get("/settings")
def settings() -> ResponseReturnValue:
    """Show the settings that can be changed."""
    return show("settings.html")


@form("/settings", "settings")
def configure() -> ResponseReturnValue:
    """Change those settings that the form has."""
    given = request.form
    changes: dict[str, object] = {"budget": number("budget", float)}
    for name in given.keys() & {"target_recall", "confidence"}:
        changes[name] = number(name, float) / 100 if given[name].strip() else None
    if changes.get("confidence") and not changes.get("target_recall"):
        raise ValueError("To stop by itself, a review needs a recall target. Fill that in too.")
    if "target_recall" in given:  # a box that is not ticked is not sent
        changes["require_human"] = "require_human" in given
    if "criteria" in given:
        changes["criteria"] = given["criteria"].replace("\r\n", "\n")
    if "keywords" in given:
        typed = map(str.strip, re.split(r"[\n,;]", given["keywords"]))
        changes["keywords"] = list({word.casefold(): word for word in typed if word}.values())
    Campaign(g.path).configure(**changes)
    notify("The settings are stored.")
    return done(".settings")
