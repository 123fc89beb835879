"""Rebuild the classifier from a snapshot of the file, with who can still be asked what."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import clone

from skcrowd._decision.allocation import Allocation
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


class Snapshot:
    """All that it takes to rebuild the classifier. Only those with a `quota`, if any, are asked."""

    def __init__(
        self, db: Database, model: Classifier | None, quota: Mapping[str, float] | None = None
    ) -> None:
        real = {name: float for name in KEPT if name not in ["arm", *COUNTS]}
        columns = ", ".join(KEPT)
        query = f"SELECT batch, {columns} FROM batches WHERE total_votes IS NOT NULL ORDER BY batch"
        with decoding("batches"):  # those that the classifier chose
            self.batches = select(db, query, arm=object, **real).fillna(0.0)
        self.state, self.quota = CampaignState.read(db), quota
        with decoding("features"):
            self.X = read_features(db)[self.state.pool.standing]
        self.audits = Audits(db, self.state.pool)
        self.template = template_for(model, self.state.settings)
        # The odds of a find that the rule grants the last readings, against the remaining. Dual
        # screening uses the published test, which grants none: it has no second readings of
        # rejected records left over, whose low yield is much of what justifies a bias.
        self.bias = BIAS if self.state.settings.min_readers == 1 else 1.0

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

    def rebuild(self) -> Any:
        """Return a classifier that carries the campaign on, as if it had been running all along.

        Its beliefs follow from the votes alone. Each batch has its own random numbers for choosing
        requests, or a policy would toss the same coin in every round.
        """
        state, settings, template = self.state, self.state.settings, self.template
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
        return Order.of(items, requests, state.arrival, self.bias)

    def _barred(self) -> Matrix:
        """Mark the pairs (rows) that each of the classifier's workers may not be asked."""
        if self.state.settings.screeners:  # to the classifier they are one crowd
            return sp.csr_array(self.allocation.exhausted.reshape(-1, 1))
        is_closed = ~self.allocation.askable.reshape(-1, 1)
        return sp.csr_array(self.allocation.taken.toarray() | is_closed)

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


def allocation_of(state: CampaignState, quota: Mapping[str, float] | None) -> Allocation:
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
    takes = team.takes(settings.questions)
    askable = state.count(state.requests, state.requests["state"] == "closed") == 0
    taken = _taken(state, team, takes)
    return Allocation(team, takes, askable, taken, room, np.inf, np.inf, state.available)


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
