"""Who is in the team, their work, and their links. The file keeps only a digest of each secret."""

import hashlib
import hmac
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from skcrowd._decision.identity import spellings
from skcrowd._decision.team import Worker
from skcrowd._utils import preview
from skcrowd.campaign._steering import reconfigure
from skcrowd.campaign.storage._database import Database, set_state, transaction
from skcrowd.campaign.storage._events import arrived, note, person_named
from skcrowd.campaign.storage._settings import Settings
from skcrowd.campaign.storage._state import CampaignState

# No worker has a blank name. The second is the lead too, by the link that the server prints.
LEAD, _LEAD_AT_SERVER = "", " "


def welcome(path: Path, name: str, is_new: bool) -> dict[str, str]:
    """Give somebody a link, and a place in the team. One who `is_new` must have had no link."""
    name = name.strip()
    with transaction(path, write=True) as db:
        state = CampaignState.read(db)
        settings, name = state.settings, spellings([name], state.names).get(name, name)
        if not name or name in settings.model_voters or name in state.retracted:
            raise ValueError(f"Expected the name of a person who may screen; got {name!r}.")
        if is_new and name in invited(db):
            raise ValueError(
                f"{name} has been invited before. For another person, use another name; for the "
                "same one, use the button beside that name."
            )
        if name not in settings.people:
            reconfigure(db, _with_person(settings, name))
        return {name: _new_link(db, name)}


def _with_person(settings: Settings, name: str) -> dict[str, Any]:
    """Return the change that adds somebody, on the terms of the cheapest person so far."""
    if settings.screeners or settings.price is not None:
        return {"screeners": [*settings.screeners, name]}
    if name in settings.workers:
        raise ValueError(f"{name!r} is a crowd; expected the name of one person.")
    people = [settings.workers[each] for each in settings.people]
    like = min(people, key=lambda each: each.price, default=Worker(reads=not settings.classes))
    return {"workers": settings.workers | {name: Worker(like.price, reads=like.reads)}}


def invite(path: Path, names: Sequence[str] = ()) -> dict[str, str]:
    """Replace these people's links or, by default, make those that were never made.

    Return the end of each address. Its secret is the fragment, which browsers send to no server.
    """
    with transaction(path, write=True) as db:
        everybody, had_one = [LEAD, *Settings.read(db).people], invited(db)
        chosen = _among(names, everybody) or [name for name in everybody if name not in had_one]
        if LEAD in names:
            db.execute("DELETE FROM links WHERE worker = ?", [_LEAD_AT_SERVER])
        return {name: _new_link(db, name) for name in chosen}


def first_link(path: Path) -> str | None:
    """Make a link for a lead who has never had one."""
    with transaction(path, write=True) as db:
        if {LEAD, _LEAD_AT_SERVER}.isdisjoint(invited(db)):
            return _new_link(db, _LEAD_AT_SERVER)
    return None


def revoke(path: Path, names: Sequence[str]) -> None:
    """End these people's links. They get no more work, and what they hold goes to others."""
    with transaction(path, write=True) as db:
        state = CampaignState.read(db)
        names = _among(names, [LEAD, *state.settings.people, *invited(db)])
        if LEAD in names:
            db.execute("DELETE FROM links WHERE worker = ?", [_LEAD_AT_SERVER])
        rows = [(name, secrets.token_hex(4)) for name in names]
        db.executemany("INSERT OR REPLACE INTO links VALUES (?, ?, '')", rows)
        theirs = state.pending["worker"].isin(set(names) - {LEAD})
        set_state(db, state.pending.loc[theirs, "request"], "cancelled")
        for name in filter(str.strip, names):
            note(db, "team", f"{name} was removed from the team", person_named(name))


def retract(path: Path, name: str, refund: bool, undo: bool) -> int:
    """Set somebody's votes aside, or count them again. Return the number of their items."""
    with transaction(path, write=True) as db:
        state = CampaignState.read(db)
        known = sorted(state.names)
        name = spellings([name], known).get(name, name)
        if name not in known:
            raise ValueError(f"No worker {name!r} among those known: {preview(known, 20)}.")
        if undo:
            db.execute("DELETE FROM retractions WHERE worker = ?", [name])
        else:
            db.execute("INSERT OR REPLACE INTO retractions VALUES (?, ?)", [name, refund])
            assigned = state.pending.loc[state.pending["worker"] == name, "request"]
            set_state(db, assigned, "cancelled")
        fate = "counted again" if undo else "set aside"
        unread = set(state.by_people["item"]) - set(CampaignState.read(db).by_people["item"])
        records = state.pool.listed.index[state.pool.listed["item"].isin(unread)]
        text = f"the answers of {name} were {fate}"
        note(db, "team", text, person_named(name), **arrived(db, records))
    return state.log.loc[state.log["worker"] == name, "item"].nunique()


def owner(path: Path, link: str, secret: str) -> str | None:
    """Return whose link this is, if the secret is its own."""
    with transaction(path) as db:
        row = db.execute("SELECT worker, digest FROM links WHERE link = ?", [link]).fetchone()
    return row[0].strip() if row and hmac.compare_digest(row[1], _digest(secret)) else None


def _new_link(db: Database, name: str) -> str:
    link, secret = secrets.token_hex(4), secrets.token_urlsafe(24)
    db.execute("INSERT OR REPLACE INTO links VALUES (?, ?, ?)", [name, link, _digest(secret)])
    note(db, "link", f"{name.strip() or 'the lead'} was given a link", person_named(name))
    return f"/{link}/#{secret}"


def invited(db: Database) -> list[str]:
    """Return everybody who has ever had a link."""
    return [name for (name,) in db.execute("SELECT worker FROM links")]


def _among(names: Sequence[str], known: list[str]) -> list[str]:
    spelled = spellings(names, known)
    names = list(dict.fromkeys(spelled.get(name, name) for name in names))
    if unknown := [name or "the lead" for name in names if name not in known]:
        others = preview(dict.fromkeys(filter(str.strip, known)), 20) or "nobody"
        raise ValueError(f"No link is for {preview(unknown)}; there can be one for {others}.")
    return names


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def top_up(path: Path, quota: Mapping[str, int]) -> dict[str, str]:
    """Fit the models, and give each person up to so many requests.

    If there were none, return why for each: "waiting" for answers that others are giving, "ahead"
    of the others, or the review's phase, which is "conflicts" or "finished".
    """
    from skcrowd.campaign.asking._planning import new_batch
    from skcrowd.campaign.reports._assessment import Assessment

    if new_batch(path, None, sum(quota.values()), quota=quota):
        return {}
    state = CampaignState.load(path)
    if len(state.pending):
        return {name: "ahead" if _has_had_all(state, name) else "waiting" for name in quota}
    assessment = Assessment(path, None)
    assessment.note_course()
    phase = assessment.course.phase
    return dict.fromkeys(quota, "ahead" if phase == "screening" else phase)


def _has_had_all(state: CampaignState, name: str) -> bool:
    had = state.log[(state.log["worker"] == name) | (state.log["gold"] == 1)]
    return had["item"].nunique() == len(state.ids)
