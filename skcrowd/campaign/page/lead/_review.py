"""The review as a whole: where it stands, its settings, its people, its audits and its files."""

import re
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from flask import Response, abort, g, request, send_file, url_for

from skcrowd.campaign import MAYBE, PROTOCOLS, foresee
from skcrowd.campaign._steering import invited, revoke, store_settings, welcome
from skcrowd.campaign.page._access import notify
from skcrowd.campaign.page._cards import Card
from skcrowd.campaign.page._queues import PROBLEM
from skcrowd.campaign.page.lead._frame import (
    assessed,
    catalogue,
    confirm,
    decisions,
    form,
    number,
    pages,
    pairs,
    show,
)
from skcrowd.campaign.reports._rendering import line_chart
from skcrowd.campaign.storage._database import person_named, transaction
from skcrowd.campaign.storage._state import CampaignState, Pool
from skcrowd.io import write_results

N_EVENTS = 10  # on the overview; the report has them all
RECALL, CONFIDENCE = 0.9, 0.95  # unless the review has a recall target of its own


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


@pages.get("/people")
def people() -> str:
    """List the team, past and present."""
    with transaction(g.path) as db:
        state = CampaignState.read(db)
        linked = invited(db)
    answered = state.log.loc[state.log["worker"].isin(list(state.retracted)), "worker"]
    names = dict.fromkeys([*state.settings.people, *state.by_team["worker"], *answered])
    return show("people.html", people=[_described(state, name, linked) for name in names])


@form("/people", lambda: person_named(request.form["name"]))
def change_person() -> str:
    """Do to one person what the button says."""
    name, campaign = request.form["name"], g.campaign
    match request.form["action"]:
        case "invite" | "link" as action:
            ((name, address),) = welcome(g.path, name, is_new=action == "invite").items()
            # Behind a proxy, only the browser knows the address that people use.
            link = (request.origin or request.host_url).rstrip("/") + address
            notify(
                f"Send this link to {name}, and to nobody else. It is shown only now.", link=link
            )
        case "remove":
            revoke(g.path, [name])
            notify(f"{name} is removed. The answers so far still count, and others get the rest.")
        case "take back":
            n_cancelled = campaign.cancel(campaign.pending(worker=name))
            notify(f"Requests taken back from {name}: {n_cancelled:,}.")
        case "set aside":
            notify(f"The answers of {name} on {campaign.retract(name):,} records no longer count.")
        case "count":
            notify(f"The answers of {name} on {campaign.retract(name, undo=True):,} records count.")
        case _:
            abort(400)
    return url_for(".people")


def _described(state: CampaignState, name: str, linked: list[str]) -> dict[str, Any]:
    said = state.log[state.log["worker"] == name].drop_duplicates("first", keep="last")
    labels = said.loc[said["label"] != MAYBE, "label"]
    return {
        "name": name,
        "is_active": name in state.team,
        "is_retracted": name in state.retracted,
        "has_link": name in linked,
        "n_answers": len(said),
        "share_of_yes": (labels == 1).mean() if len(labels) else None,
        "n_open": int((state.pending["worker"] == name).sum()),
    }


@pages.get("/audits")
def audits() -> str:
    """Show every audit, and offer another."""
    assessment = assessed()
    recall, included = min(g.settings.target_recall or RECALL, 0.99), assessment.included
    return show(
        "audits.html",
        status=assessment.status,
        sizes=assessment.audit_size(recall, 0, CONFIDENCE),
        most={"excluded": (~included).sum(), "included": included.sum()},
        precision=assessment.expected_precision,
        recall=recall,
        confidence=CONFIDENCE,
    )


@form("/audit/draw", "audit")
def draw() -> str:
    """Draw a sample."""
    size = number("excluded", int), number("included", int)
    g.campaign.ask_audit(size, confidence=CONFIDENCE)
    return url_for(".audit")


@form("/audit/cancel", "audit")
def cancel_audit() -> str:
    """Give up the latest audit."""
    g.campaign.cancel_audit()
    notify("The audit is cancelled. It is still reported, and its answers stand.")
    return url_for(".audits")


@pages.get("/audit")
def audit() -> str:
    """Show the next record of the sample, with no hint of the decision on it."""
    items = g.campaign.ask_audit()["item"].tolist()
    card = Card(g.path, list(Pool.load(g.path).record_ids).index(items[0])) if items else None
    return show("sample.html", items=items, card=card, last=request.args.get("last"))


@form("/audit", "audit")
def audit_answer() -> str:
    """Store the expert's answer. A "maybe" takes it back."""
    item, label = request.form["item"], request.form["label"]
    g.campaign.tell_audit(pd.DataFrame({"item": [item], "label": label}))
    return url_for(".audit", last=None if label == "maybe" else item)


def downloads() -> dict[str, tuple[str, Callable[[], Any]]]:
    """Describe each file that there is, beside a function for its text, its table or its bytes."""
    of_screening: dict[str, tuple[str, Callable[[], Any]]] = {
        "included.ris": ("The included records, for a reference manager", _included),
        "included.xlsx": ("The included records, as a table", _included),
        "prisma.svg": ("The PRISMA flow diagram", lambda: assessed().flow.diagram()),
        "prisma.csv": ("Its counts", lambda: assessed().flow.table()),
        "methods.txt": ("A paragraph for the methods", lambda: assessed().flow.methods + "\n"),
        "audits.csv": ("Every audit's sample, with its answers", _samples),
    }
    return ({} if g.settings.classes else of_screening) | {
        "results.csv": ("The decision on every record, duplicates too", lambda: assessed().results),
        "votes.csv": ("Every answer that stands, other than in an audit", _votes),
        "duplicates.csv": ("Merged records, and doubtful pairs", g.campaign.duplicates),
        "report.html": ("The report", lambda: assessed().html()),
        "backup.db": ("A safe copy of the whole review", lambda: _bytes("b.db", g.campaign.backup)),
    }


@pages.get("/download/<name>")
def download(name: str) -> Response:
    """Send a file."""
    _, make = downloads().get(name) or abort(404)
    content = make()
    if isinstance(content, str):
        content = content.encode()
    elif isinstance(content, pd.DataFrame):
        table = content.round({"probability": 6})
        content = _bytes(name, lambda file: write_results(table, file))
    return send_file(BytesIO(content), as_attachment=True, download_name=name)


def _bytes(name: str, write: Callable[[Path], Any]) -> bytes:
    with TemporaryDirectory() as folder:
        write(Path(folder, name))
        return Path(folder, name).read_bytes()


def _included() -> pd.DataFrame:
    return assessed().included_records()


def _votes() -> pd.DataFrame:
    votes = g.campaign.votes()
    return _cited(votes.assign(worker=votes["worker"].mask(votes["gold"].notna(), "the lead")))


def _samples() -> pd.DataFrame:
    assessment = assessed()
    ids = assessment.state.pool.record_ids
    rows = [
        (audit.number, ids[row.record], row.was_included, {0: False, 1: True}.get(row.label))
        for audit in assessment.audits.all
        for row in audit.sample.itertuples()
    ]
    columns = ["audit", "item", "was_included", "is_relevant"]
    return _cited(pd.DataFrame(rows, columns=columns, dtype=object))


def _cited(table: pd.DataFrame) -> pd.DataFrame:
    ids = Pool.load(g.path).record_ids
    cited = catalogue().citations[["title", "doi", "pmid"]][: len(ids)]
    cited = cited.loc[:, cited.ne("").any()].set_axis(ids).reindex(table["item"])
    return table.join(cited.set_axis(table.index))
