"""A screener's page: one record at a time, and nobody else's opinion."""

import re

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skcrowd.campaign import Desk
from skcrowd.campaign.page._access import admit
from skcrowd.campaign.page._choices import choices, is_whole_rule

NOTICES = {
    "changed": "You had answered that record already. Your new answer replaces the earlier one.",
    "undone": "Your last answer is taken back.",
}

pages = Blueprint("screener", __name__)
pages.before_request(lambda: admit(lead=False))


@pages.get("/record")
def record() -> ResponseReturnValue:
    """Show the next record, or say why there is none."""
    turn, queues = Desk(g.path, g.name).turn(), current_app.config["QUEUES"]
    if not turn.is_in_team:
        abort(403, "You are no longer in this review's team.")
    queues.visit(g.name, turn.n_waiting)
    return render_template(
        "record.html" if turn.n_waiting else "waiting.html",
        turn=turn,
        settings=turn.settings,
        choices=choices(turn.settings, turn.question),
        is_whole_rule=is_whole_rule(turn.settings, turn.question),
        is_idle=g.name in queues.idle,
        has_problem=bool(queues.problem),
        notice=NOTICES.get(request.args.get("notice", "")),
    )


@pages.post("/answer")
def answer() -> ResponseReturnValue:
    """Store an answer, and only then move on."""
    (number,), choice = (
        _numbers("request", "[0-9]{1,15}"),
        _numbers("choice", r"-?[0-9]{1,4}( [0-9]{1,2})?"),
    )
    kind = Desk(g.path, g.name).answer(number, *choice)
    current_app.config["QUEUES"].answered(g.name)
    return redirect(url_for(".record", notice=kind if kind in NOTICES else None), 303)


@pages.post("/undo")
def undo() -> ResponseReturnValue:
    """Take an answer back."""
    Desk(g.path, g.name).undo(*_numbers("request", "[0-9]{1,15}"))
    return redirect(url_for(".record", notice="undone"), 303)


def _numbers(field: str, pattern: str) -> list[int]:
    if not re.fullmatch(pattern, text := request.form.get(field, "")):
        abort(400, f"The form's {field} is missing or unreadable. Nothing was stored.")
    return list(map(int, text.split()))
