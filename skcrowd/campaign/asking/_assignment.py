"""Who can be asked what, in the terms of the run's allocator, and whose turn it is."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skcrowd._decision.allocation import Allocation
from skcrowd._decision.team import Team, Worker
from skcrowd._utils import Array
from skcrowd.campaign.answers._cells import MAYBE
from skcrowd.campaign.storage._books import PAIR, Books
from skcrowd.votes import MISSING

# A crowd is no longer asked about a pair once this many of its answers brought no new vote.
MAX_FRUITLESS = 3


def allocation_of(books: Books, quota: Mapping[str, float] | None = None) -> Allocation:
    """Return all that the campaign may still buy. With a `quota`, only of those who have one."""
    settings, accounts = books.settings, books.accounts()
    if settings.screeners:
        team = Team.of(dict.fromkeys(settings.screeners, Worker()))
        room = team.capacity
    else:
        team = settings.team
        room = team.capacity - accounts.n_paid[:-1] - accounts.n_pending
        room[settings.is_priced_out] = 0
    if team.is_named:
        room = np.where(np.isin(team.names, books.team), room.clip(0), 0)
    if quota is not None:
        room = np.minimum(room, [quota.get(name, 0) for name in team.names])
    questions = np.arange(books.shape[1])
    takes = np.column_stack([np.isin(questions, settings.questions_of(n)) for n in team.names])
    askable = books.count(books.requests[books.requests["state"] == "closed"]) == 0
    taken = _taken(books, team, takes)
    return Allocation(team, takes, askable, taken, room, np.inf, np.inf, books.available)


def exhausted(allocation: Allocation) -> Array:
    """Return whether nobody is left to ask about each pair, whatever the budget."""
    return ~allocation.open_to_any(np.flatnonzero(allocation.room > 0))


def of_people(books: Books, allocation: Allocation) -> Allocation:
    """Leave out the crowds and the models, whose votes cannot stand in for a screener's."""
    is_person = np.isin(allocation.team.names, books.settings.people)
    return allocation.only(is_person)


def assign(wanted: pd.DataFrame, books: Books, allocation: Allocation) -> pd.DataFrame:
    """Give each request a worker, and drop those that nobody can take or the budget cannot hold.

    One that names no worker goes to the cheapest person, and among equals to the least busy.
    """
    team, members = allocation.team, allocation.available
    names = np.array([name or "" for name in team.names[members]], dtype=object)
    is_person = ~np.isin(names, list(books.settings.model_voters))
    chosen = wanted["worker"].to_numpy()[:, None]
    is_meant = (chosen == names) | ((chosen == "") & is_person)
    dearness = np.unique(team.price[members], return_inverse=True)[1]
    room = np.where(is_person, allocation.room[members], 0)
    has_turn = _turns(books, names, room, wanted["worker"])
    preference = is_meant * (2 * (len(members) - dearness) + has_turn)
    item, question = wanted[PAIR].to_numpy(int).T
    requests = allocation.share(item, question, preference)
    workers = pd.Series([name or "" for name in team.names[requests.worker]], dtype=object)
    return pd.DataFrame({"item": requests.item, "predicate": requests.question, "worker": workers})


def _turns(books: Books, names: Array, room: Array, chosen: pd.Series) -> Array:
    """Return whether each request (rows) is each one's turn, so that their queues come level."""
    n_waiting, n_asked = (
        rows["worker"].value_counts().reindex(names, fill_value=0).to_numpy()
        for rows in (pd.concat([books.pending, chosen.to_frame()]), books.requests)
    )
    free = np.flatnonzero(chosen == "")
    person, n_more = np.nonzero(np.arange(len(free)) < room[:, None])
    order = person[np.lexsort([n_asked[person], n_waiting[person] + n_more])][: len(free)]
    has_turn = np.zeros((len(chosen), len(names)), dtype=bool)
    has_turn[free[: len(order)], order] = True
    return has_turn


def _taken(books: Books, team: Team, takes: Array) -> sp.csr_array:
    """Mark what each person has had or could not change, and where a crowd has nothing to say.

    A screener keeps the sheet of a cancelled request, unless the protocol needs her answer. A
    worker may be asked again, and so may anybody who was asked on the page.
    """
    given, n_questions, settings = books.requests, books.shape[1], books.settings
    is_needed = settings.require_human or settings.min_readers > 1
    is_kept = (given["on_page"] == 0) & bool(settings.screeners and not is_needed)
    given = given[(given["state"] != "cancelled") | is_kept]
    readings = books.log[
        (books.log["predicate"] == n_questions - 1) & (books.log["label"] != MAYBE)
    ]
    read_whole = [readings.assign(predicate=question) for question in range(n_questions - 1)]
    had = pd.concat([rows[[*PAIR, "worker"]] for rows in (given, books.log, *read_whole)])
    member = pd.Index(team.names, dtype=object).get_indexer(had["worker"])
    is_single = (member != MISSING) & ~team.many[member]
    pairs, members = [books.pairs(had)[is_single]], [member[is_single]]

    is_equal = np.isin(team.names, books.readers) & (settings.min_readers == 1)
    is_equal &= np.array([accuracy != 1 for accuracy in team.accuracy.values()] or [True])
    unalterable = _unalterable(books, team.names[is_equal], takes[:, is_equal])
    for person in np.flatnonzero(is_equal):
        pairs.append(unalterable)
        members.append(np.full(len(unalterable), person))

    n_fruitless = books.count(books.requests[books.requests["state"] == "answered"])
    n_fruitless -= books.count(books.log.dropna(subset="cost"))
    fruitless = np.flatnonzero(n_fruitless >= MAX_FRUITLESS)
    for crowd in np.flatnonzero(team.many):
        pairs.append(fruitless)
        members.append(np.full(len(fruitless), crowd))
    pair, member = np.concatenate(pairs), np.concatenate(members)
    is_theirs = takes[pair % n_questions, member]
    marks = np.ones(is_theirs.sum(), dtype=bool), (pair[is_theirs], member[is_theirs])
    return sp.csr_array(marks, (np.prod(books.shape), len(team)))


def _unalterable(books: Books, names: Array, takes: Array) -> Array:
    """Return the pairs whose majority would stand, whatever those people said who have not yet."""
    if books.team_votes.empty or not len(names):
        return np.zeros(0, dtype=int)
    said = books.team_votes.drop_duplicates([*PAIR, "worker", "label"])
    counts = said.assign(pair=books.pairs(said)).value_counts(["pair", "label"]).groupby("pair")
    margin = 2 * counts.max() - counts.sum()
    theirs = said[said["worker"].isin(names)].drop_duplicates([*PAIR, "worker"])
    n_left = takes.sum(axis=1) - books.count(theirs)
    pairs = margin.index.to_numpy(int)
    return pairs[margin.to_numpy() > n_left.flat[pairs]]
