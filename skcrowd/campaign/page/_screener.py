"""A screener's page: one record at a time, and nobody else's opinion."""

import re
from collections.abc import Callable

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skcrowd.campaign.answers._page import RefusedError, Undone, WorkerQueue
from skcrowd.campaign.page._access import (
    Notice,
    StaleError,
    admit,
    notify,
    once,
    take_notices,
    with_notices,
)
from skcrowd.campaign.page._cards import Card, choices, is_searched
from skcrowd.campaign.storage._database import answers_of

pages = Blueprint("screener", __name__)
pages.before_request(lambda: admit(lead=False))


@pages.get("/record")
def record() -> ResponseReturnValue:
    """Show the next record, or say why there is none."""
    return _show(take_notices())


@pages.post("/answer")
def answer() -> ResponseReturnValue:
    """Store an answer, and only then move on."""
    (number,) = _numbers("request", "[0-9]{1,15}")
    choice = _numbers("choice", r"-?[0-9]{1,4}( [0-9]{1,2})?")
    return _carry_out(lambda: WorkerQueue(g.path, g.name).answer(number, *choice))


@pages.post("/undo")
def undo() -> ResponseReturnValue:
    return _carry_out(lambda: notify(_after_undo(WorkerQueue(g.path, g.name).undo())))


@pages.get("/answer")
@pages.get("/undo")
def back_to_record() -> ResponseReturnValue:
    """Lead back from the address that a failed save leaves in the browser."""
    return redirect(url_for(".record"), 303)


def _carry_out(action: Callable[[], None]) -> ResponseReturnValue:
    try:
        once(answers_of(g.name), action)
    except StaleError as error:
        advice = "Your answers stand as they were. To change the last one, press Undo."
        return _show([Notice(f"{error} {advice}", is_warning=True)]), 409
    except RefusedError as error:
        return _show([Notice(str(error), is_warning=True)]), 409
    current_app.config["QUEUES"].answered(g.name)
    if "X-Scripted" in request.headers:  # the script needs no redirect, which saves a round trip
        return record()
    return with_notices(url_for(".record"))


def _show(notices: list[Notice]) -> str:
    turn = WorkerQueue(g.path, g.name).turn()
    if not turn.is_in_team:
        abort(403, "You are no longer in this review's team.")
    queues, settings = current_app.config["QUEUES"], g.settings
    queues.visit(g.name, turn.n_waiting)
    shown = {"turn": turn, "notices": notices, "is_searched": is_searched(settings)}
    if turn.asked is None:
        phase = "problem" if queues.problem else queues.phase(g.name, g.position)
        return render_template("waiting.html", phase=phase, **shown)
    card, offered = Card(g.path, turn.asked.item), choices(settings, turn.asked.question)
    return render_template("record.html", card=card, choices=offered, **shown)


def _after_undo(undone: Undone | None) -> str:
    """Name the answer that was taken back, in the words of its button, and its record."""
    if undone is None:
        return "You have no answer to take back."
    settings, question = g.settings, undone.asked.question
    reason = settings.predicates.index(undone.reason) if undone.reason else None
    texts = {(each.label, each.reason): each.text for each in choices(settings, question)}
    about = f"“{Card(g.path, undone.asked.item).name}”"
    if not settings.classes and not settings.is_whole_rule(question):
        about += f" ({settings.predicates[question]})"
    return f"Your answer “{texts[undone.label, reason]}” on {about} is taken back.{undone.remark}"


def _numbers(field: str, pattern: str) -> list[int]:
    if not re.fullmatch(pattern, text := request.form.get(field, "")):
        abort(400, f"The form's {field} is missing or unreadable. Nothing was stored.")
    return list(map(int, text.split()))
