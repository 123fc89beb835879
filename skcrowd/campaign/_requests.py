"""Open a batch of requests, find it again, or take it back."""

import pandas as pd

from skcrowd._utils import preview
from skcrowd.active import ActiveHybridClassifier
from skcrowd.campaign._assignment import assign, passed_on, with_human_checks
from skcrowd.campaign._books import Books
from skcrowd.campaign._model import CHOICE, FIGURES, read_batches, rebuild, remind
from skcrowd.campaign._pool import read_features
from skcrowd.campaign._storage import Database, insert, log


def open_batch(db: Database, template: ActiveHybridClassifier, n: int | None) -> int:
    """Store the classifier's next requests, and return their batch number, or 0 for none."""
    books = Books.read(db)
    if books.available <= 0:
        return 0
    if books.settings.screeners and not books.team:
        raise ValueError("Every screener has been retracted; name new ones, or undo a retraction.")
    model = rebuild(template, read_features(db), books, turn=books.requests["batch"].nunique())
    if template.policy is not None:
        model.set_params(policy=remind(template.policy, read_batches(db), books))
    wanted = passed_on(model, books)[:n]
    if len(wanted):
        model.reserve(books.with_names(wanted))
    if n != len(wanted):
        asked = model.ask(n and n - len(wanted))
        predicate = pd.Index(books.settings.predicates).get_indexer(asked["predicate"])
        wanted = pd.concat([wanted, asked.assign(predicate=predicate)], ignore_index=True)
    wanted = wanted[: books.available]
    if books.settings.require_human:
        wanted = with_human_checks(wanted, model, books, n)
    if wanted.empty:
        return 0
    # The classifier records a round only if it asked for something itself.
    rounds = model.history_[CHOICE + FIGURES].to_dict("records") or [{"arm": "rules"}]
    number = log(db, "batches", **rounds[-1])
    insert(db, "requests", assign(wanted, books).assign(batch=number))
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
        known = sorted({*books.settings.screeners, *books.requests["worker"]} - {""})
        if worker not in known:
            raise ValueError(
                f"No screener {worker!r}; the campaign has {preview(known) or 'none'}."
            )
        pending = pending[pending["worker"] == worker]
    return pending
