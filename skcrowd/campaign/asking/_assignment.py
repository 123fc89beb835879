"""Who can be asked what, in the terms of the run's allocator, and whose turn it is."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skcrowd._decision.allocation import Allocation
from skcrowd._decision.team import Team, Worker
from skcrowd._utils import Array
from skcrowd.campaign.storage._state import PAIR, CampaignState, is_maybe, rows_where
from skcrowd.votes import lookup

# A crowd is no longer asked about a pair once this many of its answers brought no new vote.
MAX_FRUITLESS = 3


def allocation_of(state: CampaignState, quota: Mapping[str, float] | None = None) -> Allocation:
    """Return all that the campaign may still buy. With a `quota`, only of those who have one."""
    settings, accounts = state.settings, state.accounts()
    if settings.screeners:
        team = Team.of(dict.fromkeys(settings.screeners, Worker()))
        room = team.capacity
    else:
        team = settings.team
        room = team.capacity - accounts.n_paid[:-1] - accounts.n_pending
        room[settings.is_priced_out] = 0
    if team.is_named:
        room = np.where(np.isin(team.names, state.team), room.clip(0), 0)
    if quota is not None:
        room = np.minimum(room, [quota.get(name, 0) for name in team.names])
    questions = np.arange(state.shape[1])
    takes = np.column_stack([np.isin(questions, settings.questions_of(n)) for n in team.names])
    askable = state.count(state.requests, state.requests["state"] == "closed") == 0
    taken = _taken(state, team, takes)
    return Allocation(team, takes, askable, taken, room, np.inf, np.inf, state.available)


def exhausted(allocation: Allocation) -> Array:
    """Return whether nobody is left to ask about each pair, whatever the budget."""
    return ~allocation.open_to_any(np.flatnonzero(allocation.room > 0))


def of_people(state: CampaignState, allocation: Allocation) -> Allocation:
    """Leave out the crowds and the models, whose votes cannot stand in for a screener's."""
    is_person = np.isin(allocation.team.names, state.settings.people)
    return allocation.only(is_person)


def assign(wanted: pd.DataFrame, state: CampaignState, allocation: Allocation) -> pd.DataFrame:
    """Give each request a worker, and drop those that nobody can take or the budget cannot hold.

    One that names no worker goes to the cheapest person, and among equals to the least busy.
    """
    if wanted.empty:
        return wanted
    team, members = allocation.team, allocation.available
    names = np.array([name or "" for name in team.names], dtype=object)
    is_person = ~np.isin(names[members], list(state.settings.model_voters))
    item, question, chosen = (wanted[name].to_numpy() for name in [*PAIR, "worker"])
    is_meant = (chosen[:, None] == names[members]) | np.outer(chosen == "", is_person)
    price_rank = np.unique(team.price[members], return_inverse=True)[1]
    has_turn = _turns(
        state, names[members], np.where(is_person, allocation.room[members], 0), chosen
    )
    preference = is_meant * (2 * (len(members) - price_rank) + has_turn)
    requests = allocation.share(item, question, preference)
    return as_wanted(requests.item, requests.question, names[requests.worker])


def as_wanted(items: Array, questions: Array, workers: Any = "") -> pd.DataFrame:
    """Tabulate requests to be made. A blank worker stands for anybody."""
    named = pd.Series(np.broadcast_to(workers, len(items)), dtype=object)
    return pd.DataFrame({"item": items, "predicate": questions, "worker": named})


def _turns(state: CampaignState, names: Array, room: Array, chosen: Array) -> Array:
    """Return whether each request (rows) is each one's turn, so that their queues come level."""
    waiting, asked = Counter([*state.pending["worker"], *chosen]), Counter(state.requests["worker"])
    n_waiting, n_asked = (np.array([each[name] for name in names]) for each in (waiting, asked))
    free = np.flatnonzero(chosen == "")
    person, n_more = np.nonzero(np.arange(len(free)) < room[:, None])
    order = person[np.lexsort([n_asked[person], n_waiting[person] + n_more])][: len(free)]
    has_turn = np.zeros((len(chosen), len(names)), dtype=bool)
    has_turn[free[: len(order)], order] = True
    return has_turn


def _taken(state: CampaignState, team: Team, takes: Array) -> sp.csr_array:
    """Mark what each person has had or could not change, and where a crowd has nothing to say.

    A screener keeps the sheet of a cancelled request, unless the protocol needs her answer. A
    worker may be asked again, and so may anybody who was asked on the page.
    """
    requests, log, settings = state.requests, state.log, state.settings
    fate, on_page = requests["state"].to_numpy(), requests["on_page"].to_numpy()
    is_needed = settings.require_human or settings.min_readers > 1
    is_kept = (on_page == 0) & bool(settings.screeners and not is_needed)
    has_had = np.zeros((*state.shape, len(team) + 1), dtype=bool)  # the last for strangers
    for rows in (rows_where(requests, (fate != "cancelled") | is_kept), log):
        item, question, worker = (rows[name].to_numpy() for name in [*PAIR, "worker"])
        has_had[item, question, lookup(worker, team.names)] = True
    readings = rows_where(log, (log["predicate"] == state.shape[1] - 1) & ~is_maybe(log))
    has_had[readings["item"], :, lookup(readings["worker"].to_numpy(), team.names)] = True
    taken = has_had[..., :-1] & ~team.many

    if settings.min_readers == 1:
        peers = [name for name in state.readers if team.accuracy[name] != 1]
        is_peer = np.isin(team.names, peers)
        taken[_is_unalterable(state, peers, takes[:, is_peer].sum(axis=1))] |= is_peer
    n_fruitless = state.count(requests, fate == "answered") - state.count(log, log["cost"].notna())
    taken[n_fruitless >= MAX_FRUITLESS] |= team.many
    return sp.csr_array((taken & takes).reshape(-1, len(team)))


def _is_unalterable(state: CampaignState, peers: list[str], n_asked: Array) -> Array:
    """Return whether each pair's majority would stand, whatever the peers said who have not yet.

    `n_asked` counts the peers who take each question.
    """
    said = state.team_votes.drop_duplicates([*PAIR, "worker", "label"])
    n_most = np.zeros(state.shape, dtype=int)
    for label in said["label"].unique():
        n_most = np.maximum(n_most, state.count(said, said["label"] == label))
    n_left = n_asked - state.count(said, state.is_last_word(said) & said["worker"].isin(peers))
    return (n_most > 0) & (2 * n_most - state.count(said) > n_left)
