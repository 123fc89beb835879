"""Authentication. A link's secret is posted once, and then kept in a cookie for that link alone."""

import hashlib
import hmac
from datetime import timedelta
from typing import Any

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skcrowd.campaign import LEAD, Campaign, Settings, owner
from skcrowd.campaign.page._forms import mark_position

COOKIE = "skcrowd"
SIGNED_IN_FOR = timedelta(days=365)
INVALID = "This link is incomplete, or is no longer valid. Ask the review's lead for a new one."
SIGNED_OUT = "You have signed out, perhaps in another tab. Open your link again."

pages = Blueprint("access", __name__)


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
