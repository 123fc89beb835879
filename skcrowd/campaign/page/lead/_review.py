"""The review as a whole: where it stands, its settings, its report and its files."""

import io
import re
from typing import Any

from flask import abort, current_app, g, request, send_file
from flask.typing import ResponseReturnValue

from skcrowd.campaign import PROTOCOLS, Campaign, read_terms, store_settings
from skcrowd.campaign.page._forms import notify
from skcrowd.campaign.page.lead import _downloads, _jobs
from skcrowd.campaign.page.lead._frame import (
    Done,
    confirm,
    done,
    form,
    in_helper,
    number,
    pages,
    show,
)


@pages.get("/overview")
def overview() -> ResponseReturnValue:
    """Show where the review stands, and the next step."""
    return show(
        "overview.html",
        **in_helper(_jobs.overview),
        downloads=_downloads.downloads(read_terms(g.path)),
        problem=current_app.config["QUEUES"].problem,
    )


@pages.get("/report")
def report() -> ResponseReturnValue:
    """Show the report."""
    return show("report.html", summary=in_helper(_jobs.summary))


@pages.get("/download/<name>")
def download(name: str) -> ResponseReturnValue:
    """Send a file."""
    if name not in _downloads.downloads(read_terms(g.path)):
        abort(404)
    content = io.BytesIO(in_helper(_downloads.download, name))
    return send_file(content, as_attachment=True, download_name=name)


@pages.get("/settings")
def settings() -> ResponseReturnValue:
    """Show the settings that can be changed."""
    return show("settings.html")


@form("/settings", "settings")
def configure() -> Done | str:
    """Change those settings that the form has, after saying what that does to the inclusions."""
    given = request.form
    changes: dict[str, Any] = {
        "budget": number("budget", float) if given["budget"].strip() else None
    }
    if "protocol" in given:
        changes |= _protocol(given["protocol"])
    if "criteria" in given:
        changes["criteria"] = given["criteria"].replace("\r\n", "\n")
    if "keywords" in given:
        typed = map(str.strip, re.split(r"[\n,;]", given["keywords"]))
        changes["keywords"] = list({word.casefold(): word for word in typed if word}.values())
    if "confirmed" not in given and (effect := in_helper(_jobs.effect_of_settings, changes)):
        return confirm(effect, "Store the settings", ".settings")
    store_settings(g.path, changes)
    notify("The settings are stored.")
    return done(".settings")


@form("/finish", "screening")
def finish() -> Done:
    """End the screening early."""
    in_helper(_jobs.finish)
    notify("The screening is finished. You can reopen it.")
    return done(".overview")


@form("/reopen", "screening")
def reopen() -> Done:
    """Let the screening go on."""
    Campaign(g.path).reopen()
    notify("The screening is open again.")
    return done(".overview")


@form("/cancel", "requests")
def cancel() -> Done:
    """Cancel all open requests."""
    notify(f"Requests cancelled: {Campaign(g.path).cancel():,}.")
    return done(".overview")


def _protocol(name: str) -> dict[str, Any]:
    """Return the settings of the chosen protocol, with the stopping rule that was typed."""
    if name not in PROTOCOLS:
        raise ValueError("Choose one of the protocols.")
    terms = read_terms(g.path)
    chosen = dict(PROTOCOLS[name])
    if name == terms.protocol_name:  # then an empty field is meant to be empty
        chosen |= {"min_readers": terms.min_readers, "target_recall": None, "confidence": None}
    if name == "one-reader":  # a box that is not ticked is not sent
        chosen["require_human"] = "require_human" in request.form
    elif "require_human" in request.form and not chosen["require_human"]:
        raise ValueError(
            "A stopping rule leaves records unread, but the box says that a person reads them all. "
            "Clear the box, or choose two readers on every record."
        )
    for field, what in {"target_recall": "recall target", "confidence": "confidence"}.items():
        if request.form.get(field, "").strip():
            percent = number(field, float)
            if not 1 <= percent <= 100 or (percent == 100 and field == "confidence"):
                most = "100" if field == "target_recall" else "below 100"
                raise ValueError(f"Expected a {what} from 1 to {most} percent; got {percent:g}.")
            chosen[field] = percent / 100
    if chosen["confidence"] and not chosen["target_recall"]:
        raise ValueError("To stop by itself, a review needs a recall target. Fill that in too.")
    return chosen
