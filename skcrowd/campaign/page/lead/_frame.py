"""What all the lead's pages share: admission, forms and notices."""

from collections.abc import Callable
from math import ceil
from typing import Any, TypeAlias, TypeVar

from flask import Blueprint, abort, make_response, render_template, request
from flask.typing import ResponseReturnValue

from skcrowd.campaign.page._access import admit
from skcrowd.campaign.page._forms import StaleError, once, redirect_with_notices, take_notices

T = TypeVar("T")
Form: TypeAlias = Callable[[], str]  # which returns the address of the page that follows
PER_PAGE = 25

pages = Blueprint("lead", __name__)
pages.before_request(lambda: admit(lead=True))


def form(rule: str, subject: str | Callable[[], str] = "") -> Callable[[Form], Form]:
    """Route a form, which is carried out once, and only if its `subject` has not changed."""

    def register(action: Form) -> Form:
        def carry_out() -> ResponseReturnValue:
            return redirect_with_notices(once(subject() if callable(subject) else subject, action))

        pages.add_url_rule(rule, action.__name__, carry_out, methods=["POST"])
        return action

    return register


def show(template: str, **values: Any) -> str:
    """Render a page, with the notices that the last change left."""
    return render_template(f"lead/{template}", notices=take_notices(), **values)


@pages.errorhandler(ValueError)
def refuse(error: ValueError) -> ResponseReturnValue:
    """Say what was wrong with a form, within reach of the other pages."""
    is_stale = isinstance(error, StaleError)
    return show("refusal.html", message=str(error), is_stale=is_stale), 409 if is_stale else 400


def confirm(effect: Callable[[], str], action: str, back: str) -> None:
    """Ask for confirmation before a form is carried out, unless its `effect` returns no text."""
    if "confirmed" not in request.form and (text := effect()):
        abort(make_response(show("confirm.html", effect=text, action=action, back=back)))


def paged(rows: Any) -> tuple[Any, dict[str, int]]:
    """Return the rows of the page that was asked for, and where that is among all."""
    n_pages = max(ceil(len(rows) / PER_PAGE), 1)
    page = min(max(request.args.get("page", 1, type=int), 1), n_pages)
    place = {"page": page, "n_pages": n_pages, "n_rows": len(rows)}
    return rows[PER_PAGE * (page - 1) : PER_PAGE * page], place


def number(name: str, kind: Callable[[str], T]) -> T:
    """Read a number from the form."""
    try:
        return kind(request.form[name])
    except (ValueError, OverflowError):
        got = request.form[name][:40]
        raise ValueError(f"Expected a number for '{name}'; got {got!r}.") from None
