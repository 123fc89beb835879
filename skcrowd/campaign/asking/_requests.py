"""Lay requests out to be answered, find them again, or take them back."""

import pandas as pd

from skcrowd._decision.identity import spellings
from skcrowd._utils import preview
from skcrowd.campaign.answers._parsing import as_text
from skcrowd.campaign.storage._database import Database, read_texts
from skcrowd.campaign.storage._state import PAIR, CampaignState
from skcrowd.votes import READING


def worksheet(db: Database, state: CampaignState, pairs: pd.DataFrame) -> pd.DataFrame:
    """Lay pairs out for someone to answer: ids, the text and an empty label."""
    settings, pool = state.settings, state.pool
    records = pairs["record"] if "record" in pairs else pool.standing[pairs["item"]]
    sheet = pairs.assign(item=pool.record_ids[records], text=read_texts(db, records), label=None)
    sheet = state.with_names(sheet)
    if settings.classes:
        sheet["question"] = "One of: " + ", ".join(map(str, settings.classes))
    elif (is_reading := sheet["predicate"] == READING).any():
        sheet["question"] = sheet["predicate"].mask(is_reading, settings.rule_text)
        sheet["reason"] = None
    sheet.attrs = {"classes": settings.classes, "reasons": settings.predicates}
    order = [*PAIR, "question", "text", "worker", "label", "reason", "request"]
    return sheet.filter([*order, "yes", "no", "maybe", "votes"])


def withdraw_batch(db: Database, number: int) -> None:
    """Forget a batch that reached nobody, so that its screeners can still be given those pairs."""
    db.execute("DELETE FROM requests WHERE batch = ? AND state = 'pending'", [number])
    db.execute(
        "DELETE FROM batches WHERE batch = ? AND batch NOT IN (SELECT batch FROM requests)",
        [number],
    )


def still_pending(state: CampaignState, requests: pd.DataFrame) -> pd.DataFrame:
    """Select the open requests among the rows of a user's table."""
    if "request" not in requests:
        raise ValueError("Expected rows with a 'request' column, as ask() gives them.")
    is_meant = as_text(state.pending["request"]).isin(as_text(requests["request"]))
    return state.pending[is_meant.to_numpy()]


def find_pending(state: CampaignState, batch: int | None, worker: str | None) -> pd.DataFrame:
    """Select the open requests of one batch, one screener, or both."""
    pending = state.pending
    if batch is not None:
        # Counted among the batches that exist, since a withdrawn one leaves a gap.
        numbers = state.requests["batch"].unique()
        if not 1 <= abs(batch) <= len(numbers):
            raise ValueError(f"There is no batch {batch}; the campaign has {len(numbers)}.")
        pending = pending[pending["batch"] == numbers[batch - (batch > 0)]]
    if worker is not None:
        known = sorted({*state.team, *state.settings.screeners, *state.requests["worker"]} - {""})
        worker = spellings([worker], known).get(worker, worker)
        if worker not in known:
            raise ValueError(
                f"No screener {worker!r}; the campaign has {preview(known) or 'none'}."
            )
        pending = pending[pending["worker"] == worker]
    return pending
