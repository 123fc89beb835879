"""Who may see a page, and which forms count: each once, and none from a stale page.

A link's secret is posted once, and then kept in a cookie for that link alone.

Each page carries the campaign's `Position` at the time that it was shown, and each form has a
subject, such as the settings or one screener's answers. A form is refused if the file shows that
its subject has changed since. That covers an old tab, a form that is delivered late, and one that
is sent twice. If the second copy is that person's latest form, it gets the first one's reply.
"""

import hashlib
import hmac
import re
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug import Response

from skcrowd.campaign import Campaign, Settings
from skcrowd.campaign._steering import LEAD, owner
from skcrowd.campaign.storage._database import Position, changed_since, transaction

COOKIE = "skcrowd"
SIGNED_IN_FOR = timedelta(days=365)
INVALID = "This link is incomplete, or is no longer valid. Ask the review's lead for a new one."
SIGNED_OUT = "You have signed out, perhaps in another tab. Open your link again."

pages = Blueprint("access", __name__)
T = TypeVar("T")


def identify(endpoint: str | None, values: dict[str, Any] | None) -> None:
    """Find out whose link this is. `g.name` is None without the link's secret."""
    g.path = current_app.config["CAMPAIGN"]
    g.name = None
    if values and "link" in values:
        g.link, secret = values.pop("link"), request.cookies.get(COOKIE, "")
        g.name = owner(g.path, g.link, secret)
        # Against cross-site request forgery: no other site can know this token.
        g.token = hashlib.sha256(f"form {secret}".encode()).hexdigest()


def add_link(endpoint: str, values: dict[str, Any]) -> None:
    """Keep every address under the link that it was reached by."""
    if current_app.url_map.is_endpoint_expecting(endpoint, "link"):
        values["link"] = g.link


def admit(lead: bool) -> ResponseReturnValue | None:
    """Let only the lead in, or only a screener. Somebody unknown is asked for the secret."""
    if g.name is None and request.method == "GET":
        return render_template("enter.html"), 403
    if g.name is None:
        cause = INVALID if COOKIE in request.cookies else SIGNED_OUT
        return render_template("enter.html", problem=f"Nothing was stored. {cause}"), 403
    if (g.name == LEAD) != lead:
        abort(403, "This page is not for your link.")
    if request.method == "POST":
        _check_token()
    mark_position()
    g.settings = Settings.load(g.path)
    if lead:
        g.campaign = Campaign(g.path)
    return None


def home() -> ResponseReturnValue:
    """Go to the first page of the link's owner."""
    return redirect(url_for("lead.overview" if g.name == LEAD else "screener.record"), 303)


@pages.get("/")
def arrive() -> ResponseReturnValue:
    """Open a link."""
    return render_template("enter.html") if g.name is None else home()


@pages.post("/")
def enter() -> ResponseReturnValue:
    """Check the posted secret, and keep it in a cookie."""
    secret = request.form.get("secret", "").strip().rpartition("#")[2]
    g.name = owner(g.path, g.link, secret)
    if g.name is None:
        return render_template("enter.html", problem=INVALID), 403  # which can take the whole link
    response = current_app.make_response(home())
    is_secure = (request.origin or "").startswith("https:")  # also behind a proxy
    response.set_cookie(
        COOKIE,
        secret,
        max_age=SIGNED_IN_FOR,
        path=url_for("access.arrive"),
        secure=is_secure,
        httponly=True,
        samesite="Lax",  # a strict cookie is not sent when an address is clicked in an e-mail
    )
    return response


@pages.post("/leave")
def leave() -> ResponseReturnValue:
    """Sign out, as one should on a shared computer. The link itself stays valid."""
    response = current_app.make_response(redirect(url_for(".arrive"), 303))
    if g.name is not None:
        _check_token()
        response.delete_cookie(COOKIE, path=url_for(".arrive"))
    return response


def _check_token() -> None:
    sent = request.form.get("token", "").encode()
    if not hmac.compare_digest(sent, g.token.encode()):
        abort(403, "That form did not come from your page. Nothing was stored.")


class StaleError(ValueError):
    """A form came from a page that no longer shows what the file holds."""

    def __init__(self) -> None:
        super().__init__(
            "That page was out of date: what it showed has changed since, perhaps in another tab."
        )


class Notice(NamedTuple):
    """What somebody is told once. It is kept in memory, so a secret `link` is in no address."""

    text: str
    is_warning: bool = False
    link: str = ""


@dataclass
class FormHistory:
    """One person's latest form, its reply, and the notices that she has not seen."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    digest: bytes = b""
    reply: tuple[Any, list[Notice]] = (None, [])
    unseen: dict[str, list[Notice]] = field(default_factory=dict)  # by the key of each copy


def mark_position() -> None:
    """Note the present position for the page, before anything that it shows is read."""
    with transaction(g.path) as db:
        g.position = Position.read(db)


def once(subject: str, action: Callable[[], T]) -> T:
    """Carry out the request's form, unless it was carried out already or is stale.

    The action finds in `g.changed` all the subjects that have changed since the page was shown.
    """
    history, digest = _page(), _digest()
    with history.lock:
        try:
            if digest != history.digest:
                g.changed, g.notices = _changed(), []
                if subject in g.changed:
                    raise StaleError
                history.reply = action(), g.notices
                history.digest, history.unseen = digest, {}
        finally:
            mark_position()
        g.told = secrets.token_hex(4)
        result, history.unseen[g.told] = history.reply
    return result


def notify(text: str, is_warning: bool = False, link: str = "") -> None:
    """Leave a notice for the page that follows a form."""
    g.notices.append(Notice(text, is_warning, link))


def take_notices() -> list[Notice]:
    """Return the notices that are due. They are shown once, so Back cannot bring them up again."""
    return _page().unseen.pop(g.get("told") or request.args.get("told", ""), [])


def with_notices(address: str) -> Response:
    """Lead from a form that was carried out to the page that has its notices."""
    return redirect(f"{address}{'&' if '?' in address else '?'}told={g.told}", 303)


def _page() -> FormHistory:
    return current_app.config["FORM_HISTORIES"].setdefault(g.name, FormHistory())


def _changed() -> set[str]:
    seen = re.fullmatch(r"([0-9]{1,15})\.([0-9]{1,15})", request.form.get("seen", ""))
    if seen is None:
        raise StaleError
    with transaction(g.path) as db:
        return changed_since(db, Position(*map(int, seen.groups())))


def _digest() -> bytes:
    digest = hashlib.sha256(repr((request.path, sorted(request.form.lists()))).encode())
    for upload in request.files.values():
        digest.update(upload.stream.read())
        upload.stream.seek(0)
    return digest.digest()
