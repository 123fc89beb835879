"""What all the lead's pages share: admission, notices, and the process that fits the models."""

from collections.abc import Callable
from math import ceil
from typing import Any, NamedTuple, TypeAlias, TypeVar

from flask import Blueprint, current_app, g, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skcrowd.campaign import read_terms
from skcrowd.campaign.page._access import admit
from skcrowd.campaign.page._forms import StaleError, move_on, once, take_notices
from skcrowd.campaign.page._queues import stamp
from skcrowd.campaign.page.lead._jobs import Version

T = TypeVar("T")
PER_PAGE = 25

pages = Blueprint("lead", __name__)
pages.before_request(lambda: admit(lead=True))


class Done(NamedTuple):
    """A form was carried out, and this page follows."""

    address: str


View: TypeAlias = Callable[[], Done | str]  # the second is a page that asks to confirm


def form(rule: str, subject: str | Callable[[], str] = "") -> Callable[[View], View]:
    """Route a form, which is carried out once, and only if its `subject` has not changed."""

    def register(view: View) -> View:
        def carry_out() -> ResponseReturnValue:
            reply = once(subject() if callable(subject) else subject, view)
            return move_on(reply.address) if isinstance(reply, Done) else reply

        pages.add_url_rule(rule, view.__name__, carry_out, methods=["POST"])
        return view

    return register


def in_helper(job: Callable[..., T], *args: Any) -> T:
    """Run one of the `_jobs` on the campaign as it is now."""
    version = Version(g.path, stamp(g.path), g.position)
    return current_app.config["REPORTER"].call(job, version, *args)


def show(template: str, **values: Any) -> str:
    """Render a page, with the notices that the last change left."""
    settings = read_terms(g.path)
    return render_template(f"lead/{template}", settings=settings, notices=take_notices(), **values)


@pages.errorhandler(ValueError)
def refuse(error: ValueError) -> ResponseReturnValue:
    """Say what was wrong with a form, within reach of the other pages."""
    is_stale = isinstance(error, StaleError)
    return show("refusal.html", message=str(error), is_stale=is_stale), 409 if is_stale else 400


def confirm(effect: str, action: str, back: str) -> str:
    """Say what a form would do, and offer to send it again, "confirmed"."""
    return show("confirm.html", effect=effect, action=action, back=back)


def done(endpoint: str, **values: Any) -> Done:
    """Go on to a page, after a change."""
    return Done(url_for(endpoint, **values))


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
