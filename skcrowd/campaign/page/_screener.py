"""A screener's page: one record at a time, and nobody else's opinion."""

import re
from typing import NamedTuple

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skcrowd.campaign.answers._desk import Desk, NoBudgetError
from skcrowd.campaign.page import _notices
from skcrowd.campaign.page._access import admit
from skcrowd.campaign.page._cards import card_of
from skcrowd.campaign.page._choices import choices, is_searched

pages = Blueprint("screener", __name__)
pages.before_request(lambda: admit(lead=False))


class Outcome(NamedTuple):
    """What the page after an answer or an undo has to show."""

    notice: str = ""
    reopened: int | None = None  # a request
    is_refusal: bool = False


@pages.get("/record")
def record() -> ResponseReturnValue:
    """Show the next record, or say why there is none."""
    # A notice is in no address and is shown once, so that Back cannot bring it up again.
    return _show(current_app.config["OUTCOMES"].pop(g.name, Outcome()))


@pages.post("/answer")
def answer() -> ResponseReturnValue:
    """Store an answer, and only then move on."""
    (number,) = _numbers("request", "[0-9]{1,15}")
    choice = _numbers("choice", r"-?[0-9]{1,4}( [0-9]{1,2})?")
    try:
        entry = Desk(g.path, g.name).answer(number, *choice)
    except NoBudgetError as error:
        return _show(Outcome(str(error), is_refusal=True)), 409
    return _move_on(Outcome(_notices.after_answer(g.path, entry)))


@pages.post("/undo")
def undo() -> ResponseReturnValue:
    """Take the last answer back, whichever tab gave it."""
    desk, tickets = Desk(g.path, g.name), current_app.config["TICKETS"]
    n_undone = tickets.redeem(request.form.get("ticket", ""), desk.n_undone())
    if entry := desk.undo(n_undone):
        notice = _notices.after_undo(g.path, entry, is_open=entry.asked in desk.waiting())
        return _move_on(Outcome(notice, reopened=entry.asked.request))
    is_resent = n_undone != desk.n_undone()
    return _move_on(Outcome(_notices.UNDONE_ALREADY if is_resent else _notices.NOTHING_TO_UNDO))


@pages.get("/answer")
@pages.get("/undo")
def astray() -> ResponseReturnValue:
    """Lead back from the address that a failed save leaves in the browser."""
    return redirect(url_for(".record"), 303)


def _move_on(outcome: Outcome) -> ResponseReturnValue:
    current_app.config["QUEUES"].answered(g.name)
    if "X-Scripted" in request.headers:  # the script needs no redirect, which saves a round trip
        return _show(outcome)
    current_app.config["OUTCOMES"][g.name] = outcome
    return redirect(url_for(".record"), 303)


def _show(outcome: Outcome) -> str:
    turn = Desk(g.path, g.name).turn(preferred=outcome.reopened)
    if not turn.is_in_team:
        abort(403, "You are no longer in this review's team.")
    queues, settings = current_app.config["QUEUES"], turn.settings
    queues.visit(g.name, turn.n_waiting)
    shown = {
        "turn": turn,
        "settings": settings,
        "outcome": outcome,
        "ticket": current_app.config["TICKETS"].issue(turn.n_undone),
        "is_searched": is_searched(settings),
    }
    if turn.asked is None:
        phase = "problem" if queues.problem else queues.phase(g.name)
        return render_template("waiting.html", phase=phase, **shown)
    return render_template(
        "record.html",
        card=card_of(g.path, turn.asked.item),
        choices=choices(settings, turn.asked.question),
        is_whole_rule=settings.is_whole_rule(turn.asked.question),
        **shown,
    )


def _numbers(field: str, pattern: str) -> list[int]:
    if not re.fullmatch(pattern, text := request.form.get(field, "")):
        abort(400, f"The form's {field} is missing or unreadable. Nothing was stored.")
    return list(map(int, text.split()))
