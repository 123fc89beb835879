"""What the lead changes about a screening: its settings, and whether it goes on."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd._decision.identity import spellings
from skcrowd._utils import preview
from skcrowd.campaign.storage._database import Database, set_state, transaction
from skcrowd.campaign.storage._events import note
from skcrowd.campaign.storage._settings import ADJUSTABLE, TEAM_SETTINGS, Settings
from skcrowd.campaign.storage._state import CampaignState
from skcrowd.llm import LOST
from skcrowd.votes import MISSING

ROLES = ("the lead", "the auditor", "the adjudicator", "the crowd", "the machine", "automation")


def store_settings(path: Path, changes: dict[str, Any]) -> None:
    """Change settings that a user may change."""
    check_adjustable(changes)
    with transaction(path, write=True) as db:
        reconfigure(db, changes)


def check_adjustable(changes: dict[str, Any]) -> None:
    """Insist on settings that a user may change."""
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
