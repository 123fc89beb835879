"""The review as a whole: where it stands, its settings, its report and its files."""

import re
from typing import Any

import numpy as np
from flask import g, request, url_for

from skcrowd.campaign import PROTOCOLS, foresee, store_settings
from skcrowd.campaign.page._forms import notify
from skcrowd.campaign.page._queues import PROBLEM
from skcrowd.campaign.page.lead._cached import assessed, decisions, pairs
from skcrowd.campaign.page.lead._downloads import downloads
from skcrowd.campaign.page.lead._frame import confirm, form, number, pages, show
from skcrowd.campaign.reports._charts import line_chart

N_EVENTS = 10  # on the overview; the report has them all


@pages.get("/overview")
def overview() -> str:
    """Show where the review stands, and the next step."""
    assessment, table = assessed(), decisions()
    assessment.note_course()
    is_included = table.get("included", False)  # a campaign of classes has no such column
    return show(
        "overview.html",
        status=assessment.status,
        state=assessment.state,
        log=assessment.status.log.tail(N_EVENTS),
        n=table.select_dtypes(bool).sum(),
        n_included_unread=(is_included & ~table["is_read"]).sum(),
        n_doubtful=len(pairs(assessment.state.pool)["doubtful"]),
        curve="" if g.settings.classes else _curve_of_finds(),
        downloads=downloads(),
        problem=request.environ[PROBLEM],
    )


def _curve_of_finds() -> str:
    """Plot the included records that have had a yes against the readings, past and foreseen."""
    assessment = assessed()
    state, n_answers = assessment.state, len(assessment.state.answers)
    said = state.by_voters[state.is_favourable(state.by_voters)]
    first = said[assessment.included.to_numpy()[said["item"]]].groupby("item")["first"].min()
    found_at = np.searchsorted(state.answers, np.sort(first), "right")
    steps = [(at, n + rise) for n, at in enumerate(found_at) for rise in (0, 1)]
    lines = {"included records found": [(0, 0), *steps, (n_answers, len(first))]}
    right = n_answers + (assessment.status.n_readings_left or 0)
    return line_chart(lines, "Readings", right, top=2 * (len(first) // 2 + 1))


@pages.get("/report")
def report() -> str:
    """Show the report."""
    return show("report.html", summary=assessed().html("summary.html"))


@pages.get("/settings")
def settings() -> str:
    """Show the settings that can be changed."""
    return show("settings.html")


@form("/settings", "settings")
def configure() -> str:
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
    confirm(lambda: foresee(g.campaign, changes), "Store the settings", ".settings")
    store_settings(g.path, changes)
    notify("The settings are stored.")
    return url_for(".settings")


@form("/finish", "screening")
def finish() -> str:
    """End the screening early."""
    g.campaign.finish()
    notify("The screening is finished. You can reopen it.")
    return url_for(".overview")


@form("/reopen", "screening")
def reopen() -> str:
    """Let the screening go on."""
    g.campaign.reopen()
    notify("The screening is open again.")
    return url_for(".overview")


@form("/cancel", "requests")
def cancel() -> str:
    """Cancel all open requests."""
    notify(f"Requests cancelled: {g.campaign.cancel():,}.")
    return url_for(".overview")


def _protocol(name: str) -> dict[str, Any]:
    """Return the settings of the chosen protocol, with the stopping rule that was typed."""
    if name not in PROTOCOLS:
        raise ValueError("Choose one of the protocols.")
    terms, chosen = g.settings, dict(PROTOCOLS[name])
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
