"""Rebuild the classifier from a snapshot of the file, with who can still be asked what."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import clone

from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._decision.team import Team, Worker, money
from skcrowd._decision.urn import BIAS, Order
from skcrowd._utils import MODELS, Array, Matrix
from skcrowd.active import ActiveCrowdClassifier, ActiveHybridClassifier, resume
from skcrowd.campaign.decisions._auditing import Audits
from skcrowd.campaign.storage._database import Database, decoding, select
from skcrowd.campaign.storage._features import read_features
from skcrowd.campaign.storage._settings import Settings
from skcrowd.campaign.storage._state import PAIR, CampaignState, is_maybe, rows_where
from skcrowd.policies import Round
from skcrowd.votes import MISSING, Votes, lookup

Classifier: TypeAlias = ActiveHybridClassifier | ActiveCrowdClassifier

# What is kept of each round of ``history_``: its choice, and where things stood when it began.
CHOICE = ["arm", "learn_probability"]
COUNTS = ["total_votes", "n_decided"]
EXPECTED = [f"expected_{name}" for name in ("precision", "recall", "f_beta", "cost", "accuracy")]
FIGURES = [*COUNTS, *EXPECTED, "machine_f_beta"]
KEPT = [*CHOICE, *FIGURES]

# A crowd is no longer asked about a pair once this many of its answers brought no new vote.
MAX_FRUITLESS = 3


@dataclass(frozen=True)
class Snapshot:
    """All that it takes to rebuild the classifier."""

    state: CampaignState
    X: Matrix
    batches: pd.DataFrame  # the rounds in which the classifier chose the batch
    audits: Audits
    quota: Mapping[str, float] | None = None  # if only these are to be asked, the most for each

    @classmethod
    def read(cls, db: Database, quota: Mapping[str, float] | None = None) -> Self:
        """Load it from the file."""
        real = {name: float for name in KEPT if name not in ["arm", *COUNTS]}
        columns = ", ".join(KEPT)
        query = f"SELECT batch, {columns} FROM batches WHERE total_votes IS NOT NULL ORDER BY batch"
        with decoding("batches"):
            batches = select(db, query, arm=object, **real).fillna(0.0)
        state = CampaignState.read(db)
        with decoding("features"):
            X = read_features(db)[state.pool.standing]
        return cls(state, X, batches, Audits(db, state.pool), quota)

    @cached_property
    def allocation(self) -> Allocation:
        """What may still be bought."""
        return allocation_of(self.state, self.quota)

    @cached_property
    def votes(self) -> Votes:
        """The votes and gold labels that count, by row number."""
        return self.as_votes(self.state.votes)

    def as_votes(self, votes: pd.DataFrame) -> Votes:
        """Return some of the votes that count, with the gold labels."""
        state, settings = self.state, self.state.settings
        labels = np.array(settings.labels, dtype=object)

        def named(rows: pd.DataFrame) -> pd.DataFrame:
            return state.with_names(rows).assign(label=labels[rows["label"].to_numpy()])

        is_read = state.count(state.standing)[:, -1].any()
        return Votes.from_long(
            named(votes),
            items=np.arange(len(state.ids)),
            predicates=settings.questions if is_read else settings.predicates,
            classes=settings.labels,
            gold=named(state.gold) if len(state.gold) else None,
            groups={name: group or MODELS for name, group in settings.model_voters.items()},
            crowds=[name for name, worker in settings.workers.items() if worker.many],
            score="score" if votes["score"].notna().any() else None,
        )

    def rebuild(self, template: Classifier) -> Any:
        """Return a classifier that carries the campaign on, as if it had been running all along.

        Its beliefs follow from the votes alone. Each batch has its own random numbers for choosing
        requests, or a policy would toss the same coin in every round.
        """
        state, settings = self.state, self.state.settings
        accounts = state.accounts()
        had = accounts.n_paid[:-1] + accounts.n_pending
        capacity = dict(zip(settings.workers, had + self.allocation.room, strict=False))
        workers = {
            name: replace(worker, capacity=int(capacity[name]) if capacity[name] < inf else None)
            for name, worker in settings.workers.items()
        }
        model = clone(template).set_params(
            workers=workers or None,
            budget_per_item=money(state.available + accounts.committed) / len(state.ids),
            max_rounds=len(self.batches) + template.max_rounds,
            random_state=settings.random_state,
        )
        if isinstance(template, ActiveCrowdClassifier):
            model.set_params(classes=settings.classes)
        else:
            n_voters = (settings.screeners and len(state.team)) or inf
            model.set_params(
                predicates=settings.predicates,
                rule=settings.rule or template.rule,
                beta=settings.beta,
                target_recall=settings.target_recall,
                confidence=settings.confidence,
                opening_votes=template.opening_votes and min(template.opening_votes, n_voters),
                learning_votes=min(template.learning_votes, n_voters),
            )
            if settings.min_readers > 1:  # the protocol says who reads, and in the model's order
                model.set_params(policy=None, query_strategy=None, opening_votes=None)
        model.fit(self.X, votes=self.votes)
        rng = np.random.RandomState([settings.random_state, state.requests["batch"].nunique(), 0])
        past_people = state.team_votes["worker"].unique().tolist()
        resume(
            model,
            accounts,
            self._barred(),
            self._order_of_readings(),
            *self._rounds(),
            people=state.readers or past_people,  # a reference outlasts its team
            past_people=past_people,
            by_record=settings.min_readers > 1,
            rng=rng,
        )
        return model

    def _order_of_readings(self) -> Order:
        """Return the order of the requests that the team has answered.

        That includes those who have left, and answers that came after their request was cancelled.
        """
        state, said = self.state, self.state.by_team
        read, quoted = set(zip(said["item"], said["worker"], strict=True)), set(said["request"])
        columns = (state.requests[name] for name in ("item", "worker", "request", "state"))
        is_answered = [
            fate != "pending" and ((item, worker) in read or request in quoted)
            for item, worker, request, fate in zip(*columns, strict=True)
        ]
        asked = rows_where(state.requests, is_answered)
        asked = rows_where(asked, state.is_last_word(asked))
        if state.settings.min_readers > 1:  # then a record counts once, from when it was begun
            asked = rows_where(asked, ~asked["item"].duplicated())
        items, requests = asked["item"].to_numpy(), asked["request"].to_numpy()
        return Order.of(items, requests, state.arrival, bias_of(state.settings))

    def _barred(self) -> Requests:
        """List what nobody may be asked, and what each worker has had."""
        allocation = self.allocation
        if self.state.settings.screeners:  # to the classifier they are one crowd
            (pair,) = np.nonzero(exhausted(allocation).ravel())
            member = np.zeros_like(pair)
        else:
            pair, member = allocation.taken.nonzero()
            closed, n_members = np.flatnonzero(~allocation.askable), len(allocation.team)
            pair = np.append(pair, closed.repeat(n_members))
            member = np.append(member, np.tile(np.arange(n_members), len(closed)))
        return Requests(*np.divmod(pair, self.state.shape[1]), member, np.zeros(len(pair)))

    def _rounds(self) -> tuple[list[Round], Array, Array]:
        """Return the rounds, the votes by member before the last, and the items that taught."""
        state, team, starts = self.state, self.state.settings.team, self.batches.to_dict("records")
        item, batch = (state.requests[name].to_numpy() for name in ("item", "batch"))
        payee, member, cost = (state.charges[n].to_numpy() for n in ("payee", "member", "coins"))
        has_taught, rounds = np.zeros(len(state.ids), dtype=bool), []
        for start, end in zip(starts, [*starts[1:], *starts[-1:]], strict=True):
            paid = slice(start["total_votes"], end["total_votes"])
            has_taught[item[batch == start["batch"]]] |= start["arm"] != "exploit"
            rounds.append(
                Round(
                    **{name: start[name] for name in CHOICE},
                    **{name: end[name] for name in FIGURES},
                    n_votes=len(cost[paid]),
                    n_learned=int(has_taught.sum()),
                    cost=money(int(cost[paid].sum())),
                    votes_by_worker=dict(Counter(filter(None, payee[paid]))),
                )
            )
        before = member[: starts[-1]["total_votes"] if starts else 0]
        n_paid = np.bincount(np.where(before == MISSING, len(team), before), None, len(team) + 1)
        return rounds, n_paid, has_taught


def template_for(model: Classifier | None, settings: Settings) -> Classifier:
    """Return the user's model, if it suits the campaign, or else the default."""
    if model is None and settings.custom_model is not None:
        raise ValueError(
            f"This campaign was created with model={settings.custom_model}; "
            "open it from Python with Campaign(path, model=...)."
        )
    kind = ActiveCrowdClassifier if settings.classes else ActiveHybridClassifier
    if model is not None and not isinstance(model, kind):
        raise TypeError(
            f"model must be an {kind.__name__} for this campaign; got {type(model).__name__}. Give "
            "the steps of a pipeline as features=, and a classifier as the estimator of the model "
            "or of its hybrid."
        )
    return kind() if model is None else model


def bias_of(settings: Settings) -> float:
    """Return the odds of a find that the rule grants the last readings, against the remaining.

    Dual screening uses the published test, which grants none. It has no second readings of rejected
    records left over, whose low yield is much of what justifies a bias.
    """
    return BIAS if settings.min_readers == 1 else 1.0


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
