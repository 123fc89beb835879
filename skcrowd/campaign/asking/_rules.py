"""The requests that a review makes whatever the classifier would buy."""

from typing import Any

import numpy as np
import pandas as pd

from skcrowd._decision.allocation import Allocation
from skcrowd._decision.goal import DECIDED
from skcrowd._decision.team import coins
from skcrowd._utils import Array
from skcrowd.campaign.asking._assignment import as_wanted, assign, exhausted, of_people
from skcrowd.campaign.decisions._of_record import BY_PEOPLE, unanswered_maybes
from skcrowd.campaign.storage._books import Books, is_maybe

# The size of a batch of human checks, when neither the user nor the classifier gives one.
CHECKS_PER_BATCH = 200


def for_another_reader(
    books: Books, decisions: pd.DataFrame, allocation: Allocation
) -> pd.DataFrame:
    """Assign the pairs that have had only "maybe", and those that are worth a second look."""
    for_team = unanswered_maybes(books) & (decisions["basis"].to_numpy()[:, None] == "waiting")
    if not books.settings.classes:
        for_team |= _doubted_exclusions(books, decisions)
    for_anybody = _crowds_maybes(books, decisions) & ~for_team
    is_asked = books.count(books.pending) > 0
    is_free = ~is_asked & ~is_asked[:, -1:]
    return pd.concat(
        assign(as_wanted(*np.nonzero(wanted & is_free)), books, among)
        for wanted, among in [(for_team, of_people(books, allocation)), (for_anybody, allocation)]
    )


def _crowds_maybes(books: Books, decisions: pd.DataFrame) -> Array:
    is_answered = books.count(books.human) > 0
    said, team = books.standing, books.by_team
    wanted = books.count(said, is_maybe(said) & (said["gold"] == 0)) > books.count(
        team, is_maybe(team)
    )
    wanted &= ~is_answered & ~is_answered[:, -1:]
    wanted[decisions["basis"].isin(BY_PEOPLE)] = False
    if not books.settings.classes:
        is_out = ~decisions["included"] & (decisions["probability"] < 1 - DECIDED)
        wanted[is_out & books.against(books.standing).any(axis=1)] = False
    return wanted


def _doubted_exclusions(books: Books, decisions: pd.DataFrame) -> Array:
    """Mark the one no that excludes an item which the model takes for relevant.

    The model would include that item, so it sees no value in the vote that could save it.
    """
    said = books.team_votes
    is_lone = books.count(said, ~books.is_favourable(said)).sum(axis=1) == 1
    is_likely = (decisions["is_doubted"] & (decisions["probability"] > 0.5)).to_numpy()
    return books.against(said) & (is_likely & is_lone)[:, None]


def with_human_checks(
    wanted: pd.DataFrame, model: Any, books: Books, allocation: Allocation, n: int | None
) -> pd.DataFrame:
    """Hold back one vote for each item that no person has ruled on, and fill the batch with them.

    The predicate that is likeliest to fail is asked, and the likeliest items go first.
    """
    models = list(books.settings.model_voters)
    by_people = books.count(books.human) > 0
    unasked = ~by_people & ~exhausted(allocation)
    owed = (model.transduction_ == 0) | ~by_people.any(axis=1)
    owed &= ~books.against(books.human).any(axis=1)
    owed &= unasked.any(axis=1) & ~books.count(books.pending).any(axis=1)

    check = min(prices(books, set(books.team) - set(models)), default=coins(1))
    size = n or len(wanted) or CHECKS_PER_BATCH
    by_model = wanted["worker"].isin(models)
    extra = wanted["item"].mask(by_model).duplicated() | ~owed[wanted["item"]] | by_model
    cost = np.cumsum(extra * prices(books, wanted["worker"]))
    wanted = wanted[~extra | (cost <= books.available - check * owed.sum())]
    owed[wanted["item"]] = False
    likeliest = np.argsort(-model.label_distributions_[:, 1], kind="stable")
    items = likeliest[owed[likeliest]][: size - len(wanted)]
    weakest = np.where(unasked, favour(model, books), np.inf)[items].argmin(axis=1)
    return pd.concat([wanted, as_wanted(items, weakest)])


def favour(model: Any, books: Books) -> Array:
    """Return the chance that the answer to each question about each item favours including it."""
    proba, wanted = model.predicate_proba_, books.settings.logic.wanted
    chance = np.where(wanted == 0, 1 - proba, proba)
    chance = np.where(wanted < 0, np.maximum(proba, 1 - proba), chance)
    return np.column_stack([chance, model.label_distributions_[:, 1]])[:, : books.shape[1]]


def prices(books: Books, names: Any) -> Array:
    """Return what a request to each of these costs, in coins."""
    workers = books.settings.workers
    return coins([workers[name].price if name in workers else 1 for name in names])
