"""Choose the next batch of requests, with no lock held while the models are fitted."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from skcrowd._terms import coins
from skcrowd.active import latest_round
from skcrowd.campaign.asking._assignment import assign, passed_on, with_human_checks
from skcrowd.campaign.asking._model import CHOICE, FIGURES, Classifier, Snapshot, template_for
from skcrowd.campaign.asking._requests import Plan, open_batch
from skcrowd.campaign.storage._database import transaction
from skcrowd.votes import READING


def new_batch(
    path: Path,
    model: Classifier | None,
    n: int | None,
    at_least: int = 1,
    quota: Mapping[str, float] | None = None,
) -> int:
    """Open a batch and return its number, or 0 if there is nothing to ask.

    With a `quota` for each of those who are there, the batch is for the page.
    """
    while True:  # again if other processes have overtaken the whole plan
        with transaction(path) as db:
            snapshot = Snapshot.read(db)
        snapshot = replace(snapshot, books=replace(snapshot.books, quota=quota))
        plan = plan_batch(snapshot, template_for(model, snapshot.books.settings), n, at_least)
        if plan is None:
            return 0
        with transaction(path, write=True) as db:
            if number := open_batch(db, plan, on_page=quota is not None):
                return number


def plan_batch(
    snapshot: Snapshot, template: Classifier, n: int | None, at_least: int
) -> Plan | None:
    """Choose the next requests, if there are any. This fits the models, and touches no file."""
    books, settings = snapshot.books, snapshot.books.settings
    if books.available < settings.team.price.min():
        return None
    if (settings.screeners or settings.workers) and not books.team:
        raise ValueError("Every screener has been retracted; name new ones, or undo a retraction.")
    affordable = int(books.available // coins(settings.team.lowest_price))
    if n is not None and 2 * at_least <= affordable < n + at_least and n < affordable:
        n = affordable - at_least  # which leaves enough for a last batch
    model = snapshot.rebuild(template, turn=books.requests["batch"].nunique())
    wanted, chosen = assign(passed_on(model, books)[:n], books), {"arm": "rules"}
    if len(wanted):
        named = books.with_names(wanted)
        model.reserve(named.drop(columns="predicate") if settings.classes else named)
    if n != len(wanted) and len(asked := model.ask(n and n - len(wanted))):
        numbers = {name: number for number, name in enumerate(settings.questions)}
        predicate = asked.get("predicate", pd.Series(READING, asked.index))
        asked = asked.assign(
            predicate=predicate.map({READING: books.shape[1] - 1} | numbers),
            worker=asked.get("worker", ""),
        )
        wanted = pd.concat([wanted, asked], ignore_index=True)
        began = latest_round(model)
        chosen = {name: getattr(began, name) for name in CHOICE + FIGURES}
    if settings.require_human:
        wanted = with_human_checks(wanted, model, books, n)
    wanted = assign(wanted, books)
    return Plan(wanted, chosen, books) if len(wanted) >= at_least else None
