"""Whether a campaign has met its recall target, and since when."""

from pathlib import Path
from typing import Any

import pandas as pd

from skcrowd._decision.urn import BIAS
from skcrowd.active import reaches_target
from skcrowd.campaign.storage._database import transaction
from skcrowd.campaign.storage._events import note
from skcrowd.campaign.storage._settings import Settings
from skcrowd.campaign.storage._state import CampaignState


def bias_of(settings: Settings) -> float:
    """Return the odds of a find that the rule grants the last readings, against the remaining.

    Dual screening uses the published test, which grants none. It has no second readings of rejected
    records left over, whose low yield is much of what justifies a bias.
    """
    return BIAS if settings.min_readers == 1 else 1.0


def rule_of(model: Any, state: CampaignState) -> dict[str, Any]:
    """Return the stopping rule's `target`, `confidence` and `bias`, and its `reference`."""
    settings = state.settings
    reference = None if settings.classes else model.reference_
    if settings.min_readers > 1:
        reference = f"{settings.readers_text} screeners"
    return {
        "target": settings.target_recall,
        "confidence": settings.confidence,
        "reference": reference,
        "bias": bias_of(settings),
    }


def is_reached(model: Any, state: CampaignState, decisions: pd.DataFrame) -> bool:
    """Return whether the decisions of record meet the stopping rule, with no reading owed."""
    if state.settings.classes:
        return False
    is_owed = model.reference_ is None or (decisions["basis"] == "waiting").any()
    if state.settings.min_readers > 1 and is_owed:
        return False
    return reaches_target(model, decisions["included"].to_numpy())


def note_target(path: Path, state: CampaignState, rule: dict[str, Any]) -> None:
    """Log that a rule is met, the first time that it is."""
    if rule not in state.events.loc[state.events["kind"] == "reached", "facts"].tolist():
        with transaction(path, write=True) as db:
            if state.is_current(db):
                text = f"the target of {100 * rule['target']:g}% recall was met"
                note(db, "reached", text, **rule)
