"""Private links to the page. The file keeps only a digest of each one's secret."""

import hashlib
import hmac
import secrets
from collections.abc import Sequence
from pathlib import Path

from skcrowd._accounting import spellings
from skcrowd._utils import preview
from skcrowd.campaign.storage._database import Database, transaction
from skcrowd.campaign.storage._settings import Settings

LEAD = ""  # no worker has a blank name


def invite(path: Path, names: Sequence[str] = ()) -> dict[str, str]:
    """Replace these people's links or, by default, make those that were never made.

    Return the end of each address. Its secret is the fragment, which browsers send to no server.
    """
    with transaction(path, write=True) as db:
        everybody, invited = [LEAD, *Settings.read(db).people], _invited(db)
        chosen = _among(names, everybody) or [name for name in everybody if name not in invited]
        addresses = {}
        for name in chosen:
            link, secret = secrets.token_hex(4), secrets.token_urlsafe(24)
            db.execute(
                "INSERT OR REPLACE INTO links VALUES (?, ?, ?)", [name, link, _digest(secret)]
            )
            addresses[name] = f"/{link}/#{secret}"
    return addresses


def revoke(path: Path, names: Sequence[str]) -> None:
    """Make these people's links useless."""
    with transaction(path, write=True) as db:
        rows = [(name,) for name in _among(names, _invited(db))]
        db.executemany("UPDATE links SET digest = '' WHERE worker = ?", rows)


def owner(path: Path, link: str, secret: str) -> str | None:
    """Return whose link this is, if the secret is its own."""
    with transaction(path) as db:
        row = db.execute("SELECT worker, digest FROM links WHERE link = ?", [link]).fetchone()
    return row[0] if row and hmac.compare_digest(row[1], _digest(secret)) else None


def _invited(db: Database) -> list[str]:
    return [name for (name,) in db.execute("SELECT worker FROM links")]


def _among(names: Sequence[str], known: list[str]) -> list[str]:
    spelled = spellings(names, known)
    names = list(dict.fromkeys(spelled.get(name, name) for name in names))
    if unknown := [name or "the lead" for name in names if name not in known]:
        others = preview(filter(None, known), 20) or "nobody"
        raise ValueError(f"No link is for {preview(unknown)}; there can be one for {others}.")
    return names


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
