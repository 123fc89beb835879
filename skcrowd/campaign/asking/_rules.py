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
from skcrowd.campaign.storage._state import CampaignState, is_maybe

# The size of a batch of human checks, when neither the user nor the classifier gives one.
CHECKS_PER_BATCH = 200


def for_another_reader(
    state: CampaignState, decisions: pd.DataFrame, allocation: Allocation
) -> pd.DataFrame:
    """Assign the pairs that have had only "maybe", and those that are worth a second look."""
    for_team = unanswered_maybes(state) & (decisions["basis"].to_numpy()[:, None] == "waiting")
    if not state.settings.classes:
        for_team |= _doubted_exclusions(state, decisions)
    for_anybody = _crowds_maybes(state, decisions) & ~for_team
    is_asked = state.count(state.pending) > 0
    is_free = ~is_asked & ~is_asked[:, -1:]
    return pd.concat(
        assign(as_wanted(*np.nonzero(wanted & is_free)), state, among)
        for wanted, among in [(for_team, of_people(state, allocation)), (for_anybody, allocation)]
    )


def _crowds_maybes(state: CampaignState, decisions: pd.DataFrame) -> Array:
    is_answered = state.count(state.human) > 0
    said, team = state.standing, state.by_team
    wanted = state.count(said, is_maybe(said) & (said["gold"] == 0)) > state.count(
        team, is_maybe(team)
    )
    wanted &= ~is_answered & ~is_answered[:, -1:]
    wanted[decisions["basis"].isin(BY_PEOPLE)] = False
    if not state.settings.classes:
        is_out = ~decisions["included"] & (decisions["probability"] < 1 - DECIDED)
        wanted[is_out & state.against(state.standing).any(axis=1)] = False
    return wanted


def _doubted_exclusions(state: CampaignState, decisions: pd.DataFrame) -> Array:
    """Mark the one no that excludes an item which the model takes for relevant.

    The model would include that item, so it sees no value in the vote that could save it.
    """
    said = state.team_votes
    is_lone = state.count(said, ~state.is_favourable(said)).sum(axis=1) == 1
    is_likely = (decisions["is_doubted"] & (decisions["probability"] > 0.5)).to_numpy()
    return state.against(said) & (is_likely & is_lone)[:, None]


def with_human_checks(
    wanted: pd.DataFrame, model: Any, state: CampaignState, allocation: Allocation, n: int | None
) -> pd.DataFrame:
    """Hold back one vote for each item that no person has ruled on, and fill the batch with them.

    The predicate that is likeliest to fail is asked, and the likeliest items go first.
    """
    models = list(state.settings.model_voters)
    by_people = state.count(state.human) > 0
    unasked = ~by_people & ~exhausted(allocation)
    owed = (model.transduction_ == 0) | ~by_people.any(axis=1)
    owed &= ~state.against(state.human).any(axis=1)
    owed &= unasked.any(axis=1) & ~state.count(state.pending).any(axis=1)

    check = min(prices(state, set(state.team) - set(models)), default=coins(1))
    size = n or len(wanted) or CHECKS_PER_BATCH
    by_model = wanted["worker"].isin(models)
    extra = wanted["item"].mask(by_model).duplicated() | ~owed[wanted["item"]] | by_model
    cost = np.cumsum(extra * prices(state, wanted["worker"]))
    wanted = wanted[~extra | (cost <= state.available - check * owed.sum())]
    owed[wanted["item"]] = False
    likeliest = np.argsort(-model.label_distributions_[:, 1], kind="stable")
    items = likeliest[owed[likeliest]][: size - len(wanted)]
    weakest = np.where(unasked, favour(model, state), np.inf)[items].argmin(axis=1)
    return pd.concat([wanted, as_wanted(items, weakest)])


def favour(model: Any, state: CampaignState) -> Array:
    """Return the chance that the answer to each question about each item favours including it."""
    proba, wanted = model.predicate_proba_, state.settings.logic.wanted
    chance = np.where(wanted == 0, 1 - proba, proba)
    chance = np.where(wanted < 0, np.maximum(proba, 1 - proba), chance)
    return np.column_stack([chance, model.label_distributions_[:, 1]])[:, : state.shape[1]]


def prices(state: CampaignState, names: Any) -> Array:
    """Return what a request to each of these costs, in coins."""
    workers = state.settings.workers
    return coins([workers[name].price if name in workers else 1 for name in names])
