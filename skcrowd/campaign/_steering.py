"""What the lead changes: the settings, the team, and its links to the page.

The file keeps only a digest of each link's secret.
"""

import hashlib
import hmac
import secrets
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd._decision.identity import spellings
from skcrowd._decision.team import Worker
from skcrowd._utils import preview
from skcrowd.campaign.storage._database import (
    Database,
    arrived,
    note,
    person_named,
    set_state,
    transaction,
)
from skcrowd.campaign.storage._settings import ADJUSTABLE, TEAM_SETTINGS, Settings
from skcrowd.campaign.storage._state import CampaignState
from skcrowd.llm import LOST
from skcrowd.votes import MISSING

ROLES = ("the lead", "the auditor", "the adjudicator", "the crowd", "the machine", "automation")
# No worker has a blank name. The second is the lead too, by the link that the server prints.
LEAD, _LEAD_AT_SERVER = "", " "


def store_settings(path: Path, changes: dict[str, Any]) -> None:
    check_adjustable(changes)
    with transaction(path, write=True) as db:
        reconfigure(db, changes)


def check_adjustable(changes: dict[str, Any]) -> None:
    if fixed := sorted(set(changes) - set(ADJUSTABLE)):
        raise ValueError(f"Cannot change {preview(fixed)}; expected {preview(ADJUSTABLE, 20)}.")


def check_names(names: Iterable[str]) -> None:
    """Refuse a newcomer's name that the reports use for somebody else."""
    if taken := [name for name in names if " ".join(name.casefold().split()) in ROLES]:
        raise ValueError(f"Reports use {preview(taken)} for a role. Give the person's own name.")


def reconfigure(db: Database, changes: dict[str, Any]) -> None:
    """Change settings. The open requests of those who leave the team are cancelled."""
    state = CampaignState.read(db)
    if changes.get("workers"):
        changes = {"screeners": [], "price": None} | changes
    old, new = state.settings, replace(state.settings, **changes)
    spelled = spellings([*new.screeners, *new.workers, *new.model_voters], state.names)
    new = replace(
        new,
        screeners=[spelled.get(name, name) for name in new.screeners],
        workers={spelled.get(name, name): terms for name, terms in new.workers.items()},
        model_voters={spelled.get(name, name): v for name, v in new.model_voters.items()},
    )
    _refuse_other_prompts(state, new)
    before, after = {*old.screeners, *old.workers}, {*new.screeners, *new.workers}
    check_names(after - before)
    is_left = state.pending["worker"].isin(before - after)
    waiting = state.pending[~is_left]
    if len(orphans := waiting[replace(state, settings=new).members(waiting) == MISSING]):
        names = preview(orphans["worker"].replace("", "anybody").unique())
        raise ValueError(
            f"Requests to {names} are open, and would have no price among these workers. "
            "Have them answered first, or cancel them."
        )
    set_state(db, state.pending.loc[is_left, "request"], "cancelled")
    joined = [(name,) for name in after - before]
    db.executemany("DELETE FROM links WHERE worker = ? AND digest = ''", joined)
    # Whatever the team becomes, each vote so far stays a screener's or a crowd's.
    voters = set(state.by_voters["worker"]) - {""}
    team = {*state.by_team["worker"], *old.people}
    roles = [(name, name in team) for name in voters | team]
    db.executemany("REPLACE INTO roles VALUES (?, ?)", roles)
    new.write(db)
    _note_changes(db, old, new)
    if new.limit < old.limit and (after_all := CampaignState.read(db)).available < 0:
        # The page asks again for as many as the lower budget holds. Sheets are out in the world.
        set_state(db, after_all.pending.query("on_page == 1")["request"], "cancelled")
    if left := sorted(before - after):
        warnings.warn(
            f"No longer in the team: {preview(left, 20)}. Their answers still count. "
            "To keep them, name them again beside the others.",
            stacklevel=4,
        )


def _refuse_other_prompts(state: CampaignState, new: Settings) -> None:
    """Insist that all the answers under a language model's name are to the prompt on record."""
    has_answered = {
        *state.entries["worker"],
        *state.usage.loc[state.usage["outcome"] != LOST, "worker"],
    }
    for name in has_answered.intersection(new.language_models):
        if state.settings.language_models.get(name) != new.language_models[name]:
            raise ValueError(
                f"{name!r} already has answers from another model, endpoint or prompt. Give the "
                "new one another name, with name= or --name."
            )


def _note_changes(db: Database, old: Settings, new: Settings) -> None:
    texts = {
        "protocol": f"the protocol became {new.protocol}",
        "budget": f"the budget was changed from {old.budget_text} to {new.budget_text}",
        "beta": f"a miss came to weigh as much as {new.beta**2:g} wrong inclusions",
        "criteria": "the screeners' instructions were changed",
        "keywords": "the keywords were changed",
    }
    for name, text in texts.items():
        if getattr(old, name) != getattr(new, name):
            note(db, name, text, "settings", before=getattr(old, name), after=getattr(new, name))
    if any(getattr(old, name) != getattr(new, name) for name in TEAM_SETTINGS):
        names = dict.fromkeys([*new.screeners, *new.workers, *new.model_voters])
        note(db, "team", f"the team became {', '.join(names) or 'anybody'}")


def withdraw(db: Database, requests: pd.DataFrame, state: str = "cancelled") -> None:
    """Cancel open requests at somebody's wish."""
    set_state(db, requests["request"], state)
    if len(requests):
        note(db, "cancelled", f"open requests were cancelled ({len(requests):,})", "requests")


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
