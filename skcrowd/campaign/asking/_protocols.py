"""What a review asks of its screeners and its lead, whatever the classifier would buy."""

from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._decision.allocation import Allocation
from skcrowd._decision.goal import DECIDED
from skcrowd._decision.team import coins
from skcrowd._utils import Array
from skcrowd.campaign.asking._assignment import as_wanted, assign, exhausted, of_people
from skcrowd.campaign.decisions._auditing import Audits
from skcrowd.campaign.decisions._of_record import (
    BY_BELIEF,
    BY_PEOPLE,
    SPLIT,
    agreed,
    leads_answers,
    unanswered_maybes,
)
from skcrowd.campaign.storage._state import PAIR, CampaignState, is_maybe, pairs_where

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


class Readers:
    """What the readers of a dual screening owe, and how to ask them for it.

    Records that have been begun are completed first, in the order in which they were begun. That
    order tells the second reader nothing about what the first one said.
    """

    def __init__(
        self, model: Any, state: CampaignState, decisions: pd.DataFrame, allocation: Allocation
    ) -> None:
        self.model, self.state, self.people = model, state, of_people(state, allocation)
        self._held = state.count(state.pending, state.pending["worker"].isin(state.readers))
        self.n_owed = (decisions["n_lacking"].to_numpy() - self._held.sum(axis=1)).clip(0)
        self.is_begun = (state.count(state.by_team) + self._held).sum(axis=1) > 0

    @property
    def n_affordable(self) -> float:
        """The further records that the budget can have read, beside completing those begun."""
        state, paid = self.state, self._prices()
        if state.settings.budget is None or not paid.sum():
            return np.inf
        is_due = self.is_begun & ~unanswered_maybes(state).any(axis=1)  # those may go to the lead
        n_readings = state.available / paid.mean() - self.n_owed[is_due].sum()
        return max(n_readings // state.settings.min_readers, 0)

    def completing(self) -> pd.DataFrame:
        """Assign the readings that the begun records lack."""
        order = pd.unique(np.append(self.state.requests["item"], np.arange(len(self.n_owed))))
        return assign(self.requests(order[self.is_begun[order]]), self.state, self.people)

    def n_to_begin(self, planned: pd.DataFrame, size: int) -> int:
        """Return how many new records fill a batch that has some `planned` requests."""
        n_given = (planned["worker"].to_numpy()[:, None] == self.people.team.names).sum(axis=0)
        n_free = int((self.people.room > n_given).sum())
        at_once = min(n_free, self.state.settings.min_readers)
        return int(min(ceil((size - len(planned)) / at_once), self.n_affordable)) if n_free else 0

    def likeliest(self, n_items: int) -> Array:
        """Return the likeliest to be relevant of the records that can be begun."""
        is_open = self.people.open_to_any(self.people.available).any(axis=1)
        is_new = is_open & ~self.is_begun & (self.n_owed > 0)
        ranked = np.argsort(-self.model.label_distributions_[:, 1], kind="stable")
        return ranked[is_new[ranked]][:n_items]

    def requests(self, items: Array) -> pd.DataFrame:
        """Ask what some records lack, on the predicate that is likeliest to exclude each."""
        state, settings = self.state, self.state.settings
        n_predicates = len(settings.predicates)
        n_wanted = settings.min_readers - state.n_readers - self._held
        n_wanted[state.count(state.gold) > 0] = 0
        n_wanted = n_wanted[:, :n_predicates] * self.people.open_predicates(n_predicates)
        chance = np.where(n_wanted > 0, favour(self.model, state)[:, :n_predicates], np.inf)
        predicate = chance[items].argmin(axis=1)
        n = np.minimum(self.n_owed[items], n_wanted[items, predicate]).clip(0)
        return as_wanted(items.repeat(n), predicate.repeat(n))

    def _prices(self) -> Array:
        """Return what a record's readers cost: the cheapest who never run out, or the dearest."""
        state, settings = self.state, self.state.settings
        limited = {name for name, worker in settings.workers.items() if worker.capacity is not None}
        lasting = np.sort(prices(state, set(state.readers) - limited))
        if len(lasting) >= settings.min_readers:
            return lasting[: settings.min_readers]
        return np.sort(prices(state, state.readers))[-settings.min_readers :]


def find_conflicts(
    model: Any,
    state: CampaignState,
    audits: Audits,
    decisions: pd.DataFrame,
    allocation: Allocation,
) -> pd.DataFrame:
    """List the pairs in conflict, with how many people gave each answer.

    Those are where the team disagrees, and where nobody is left to ask after a "maybe", or after a
    crowd's votes that settle nothing.
    """
    lead = leads_answers(state, audits)
    basis = decisions["basis"].to_numpy()[:, None]
    is_split = agreed(state, lead) == SPLIT
    # One answer to the whole rule also settles readings that contradict the predicates.
    is_split[:, -1] |= ~is_split.any(axis=1)
    is_split[:, :-1] &= ~is_split[:, -1:]

    is_idle = ~state.count(state.pending).any(axis=1, keepdims=True)
    people = of_people(state, allocation)
    can_pass_on = people.open_to_any(people.available) & (not state.is_finished)
    can_pass_on[:, :-1] |= can_pass_on[:, -1:]  # a reader takes the whole item
    is_stuck = unanswered_maybes(state) & ~can_pass_on & is_idle

    crowd = state.by_crowd
    is_unclear = state.count(crowd.drop_duplicates([*PAIR, "label"])) > 1
    is_unclear |= state.count(crowd, is_maybe(crowd)) > 0
    is_unclear &= exhausted(allocation) & is_idle & (state.count(lead) == 0)

    listed = is_split & (basis == "conflict")
    listed |= is_stuck & (basis == "waiting")
    listed |= is_unclear & np.isin(basis, BY_BELIEF) & model.undecided_[:, None]
    return _with_counts(state, pairs_where(listed))


def _with_counts(state: CampaignState, pairs: pd.DataFrame) -> pd.DataFrame:
    answers, classes = state.by_people, state.settings.classes
    place = pd.Index(state.pairs(pairs)).get_indexer(state.pairs(answers))
    counts = np.zeros((len(pairs), len(state.settings.labels) + 1), dtype=int)
    np.add.at(counts, (place[place >= 0], answers["label"][place >= 0]), 1)  # "maybe" comes last
    if not classes:
        return pairs.assign(yes=counts[:, 1], no=counts[:, 0], maybe=counts[:, 2])
    said = (zip([*classes, "maybe"], row, strict=True) for row in counts.tolist())
    return pairs.assign(votes=[", ".join(f"{name}: {n}" for name, n in row if n) for row in said])
