"""Open a batch of requests, find it again, or take it back."""

from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from skcrowd._accounting import spellings
from skcrowd._utils import preview
from skcrowd.campaign.asking._assignment import assign
from skcrowd.campaign.storage._books import PAIR, Books
from skcrowd.campaign.storage._database import Database, insert, log


class Plan(NamedTuple):
    """The requests to make, the round that chose them, and the books that they were chosen from."""

    requests: pd.DataFrame
    round: dict[str, Any]
    books: Books


def open_batch(db: Database, plan: Plan, on_page: bool) -> int:
    """Store what is still valid of a plan, and return its batch number, or 0 if nothing is.

    Other processes may have asked, told or changed the settings while it was made.
    """
    then = plan.books
    now = replace(Books.read(db), quota=then.quota)
    if now.settings != then.settings:
        return 0
    newer = (
        now.requests[~now.requests["request"].isin(then.requests["request"])],
        now.log[~now.log["vote"].isin(then.log["vote"])],
    )
    wanted = assign(plan.requests[~plan.requests["item"].isin(pd.concat(newer)["item"])], now)
    if wanted.empty:
        return 0
    number = log(db, "batches", on_page=on_page, **plan.round)
    worker = wanted["worker"].where(wanted["worker"] != "")
    insert(db, "requests", wanted[PAIR].assign(worker=worker, batch=number))
    return number


def withdraw_batch(db: Database, number: int) -> None:
    """Forget a batch that reached nobody, so that its screeners can still be given those pairs."""
    db.execute("DELETE FROM requests WHERE batch = ? AND state = 'pending'", [number])
    db.execute(
        "DELETE FROM batches WHERE batch = ? AND batch NOT IN (SELECT batch FROM requests)",
        [number],
    )


def find_pending(books: Books, batch: int | None, worker: str | None) -> pd.DataFrame:
    """Select the open requests of one batch, one screener, or both."""
    pending = books.pending
    if batch is not None:
        # Counted among the batches that exist, since a withdrawn one leaves a gap.
        numbers = books.requests["batch"].unique()
        if not 1 <= abs(batch) <= len(numbers):
            raise ValueError(f"There is no batch {batch}; the campaign has {len(numbers)}.")
        pending = pending[pending["batch"] == numbers[batch - (batch > 0)]]
    if worker is not None:
        known = sorted({*books.team, *books.settings.screeners, *books.requests["worker"]} - {""})
        worker = spellings([worker], known).get(worker, worker)
        if worker not in known:
            raise ValueError(
                f"No screener {worker!r}; the campaign has {preview(known) or 'none'}."
            )
        pending = pending[pending["worker"] == worker]
    return pending
