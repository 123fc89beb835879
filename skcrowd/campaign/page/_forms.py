"""Every form counts once, and never from a stale page.

Each page carries the campaign's `Position` at the time that it was shown, and each form has a
subject, such as the settings or one screener's answers. A form is refused if the file shows that
its subject has changed since. That covers an old tab, a form that is delivered late, and one that
is sent twice. If the second copy is that person's latest form, it gets the first one's reply.
"""

import hashlib
import re
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from flask import current_app, g, redirect, request
from werkzeug import Response

from skcrowd.campaign.storage._database import transaction
from skcrowd.campaign.storage._events import Position, changed_since

T = TypeVar("T")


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
    history, digest = _history(), _digest()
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
    return _history().unseen.pop(g.get("told") or request.args.get("told", ""), [])


def redirect_with_notices(address: str) -> Response:
    """Lead from a form that was carried out to the page that has its notices."""
    return redirect(f"{address}{'&' if '?' in address else '?'}told={g.told}", 303)


def _history() -> FormHistory:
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
