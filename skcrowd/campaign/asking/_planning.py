"""Choose the next batch: what the classifier would buy, and what a review asks in any case."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._decision.allocation import Allocation
from skcrowd._decision.goal import DECIDED
from skcrowd._decision.team import coins
from skcrowd._utils import Array
from skcrowd.active import latest_round, reaches_target
from skcrowd.campaign.asking._model import KEPT, Classifier, Snapshot, allocation_of
from skcrowd.campaign.decisions import _of_record as of_record
from skcrowd.campaign.storage._database import Database, insert, log, transaction
from skcrowd.campaign.storage._state import PAIR, CampaignState, is_maybe, pairs_where, rows_where
from skcrowd.votes import READING

# The default batches of a dual screening are small, since it can stop only between two of them.
USUAL_ROUNDS = 100
# The size of a batch of human checks, when neither the user nor the classifier gives one.
CHECKS_PER_BATCH = 200


def new_batch(
    path: Path,
    model: Classifier | None,
    n: int | None,
    at_least: int = 1,
    quota: Mapping[str, float] | None = None,
) -> int:
    """Open a batch and return its number, or 0 if there is nothing to ask.

    With a `quota` for each of those who are there, the batch is for the page. No lock is held while
    the models are fitted.
    """
    while True:  # again if other processes have overtaken the whole plan
        with transaction(path) as db:
            snapshot = Snapshot(db, model, quota)
        if not snapshot.state.can_ask:
            return 0
        planner = Planner(snapshot)
        planner.note_target(path)
        wanted = planner.plan(n, at_least)
        if len(wanted) < at_least:
            return 0
        with transaction(path, write=True) as db:
            if number := planner.store(db, wanted):
                return number


class Planner:
    """A campaign's fitted `model` and `decisions`, and what they leave to ask of whom."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.state, self.audits = snapshot, snapshot.state, snapshot.audits
        self.settings, self.allocation = self.state.settings, snapshot.allocation
        # The votes of crowds and models cannot stand in for a screener's.
        is_person = np.isin(self.allocation.team.names, self.settings.people)
        self.people = self.allocation.only(is_person)
        self.model = snapshot.rebuild()
        self.decisions = of_record.decide(self.model, self.state, self.audits)
        self.round: dict[str, Any] = {"arm": "rules"}  # until the classifier chooses something

    @property
    def rule(self) -> dict[str, Any]:
        """The stopping rule's `target`, `confidence` and `bias`, and its `reference`."""
        settings = self.settings
        reference = None if settings.classes else self.model.reference_
        if settings.min_readers > 1:
            reference = f"{settings.readers_text} screeners"
        return {
            "target": settings.target_recall,
            "confidence": settings.confidence,
            "reference": reference,
            "bias": self.snapshot.bias,
        }

    @cached_property
    def reached(self) -> bool:
        """Whether the decisions of record meet the stopping rule, with no reading owed."""
        if self.settings.classes:
            return False
        is_owed = self.model.reference_ is None or (self.decisions["basis"] == "waiting").any()
        if self.settings.min_readers > 1 and is_owed:
            return False
        return reaches_target(self.model, self.decisions["included"].to_numpy())

    def note_target(self, path: Path) -> None:
        """Log that the rule is met, the first time that it is."""
        logged = self.state.events.loc[self.state.events["kind"] == "reached", "facts"]
        if self.reached and self.rule not in logged.tolist():
            text = f"the target of {100 * self.rule['target']:g}% recall was met"
            self.state.note_finding(path, "reached", text, self.rule)

    def plan(self, n: int | None = None, at_least: int = 1) -> pd.DataFrame:
        """Choose the next requests. This starts a round of the `model`, and touches no file."""
        affordable = int(self.state.available // coins(self.settings.team.lowest_price))
        if n is not None and 2 * at_least <= affordable < n + at_least and n < affordable:
            n = affordable - at_least  # which leaves enough for a last batch
        wanted = Readers(self).plan(n) if self.settings.min_readers > 1 else self._for_one_reader(n)
        return assign(wanted, self.state, self.allocation)[:n]

    def store(self, db: Database, wanted: pd.DataFrame) -> int:
        """Store what is still valid of a plan, and return its batch number, or 0 if nothing is.

        Other processes may have asked, told, or changed the settings or the pool while it was made.
        """
        then, now = self.state, CampaignState.read(db)
        is_same = now.settings == then.settings and now.pool.records.equals(then.pool.records)
        if now.is_finished or not is_same:
            return 0
        asked = now.count(now.requests, ~now.requests["request"].isin(then.requests["request"]))
        told = now.count(now.log, ~now.log["vote"].isin(then.log["vote"]))
        wanted = rows_where(wanted, ~(asked + told)[wanted["item"]].any(axis=1))
        wanted = assign(wanted, now, allocation_of(now, self.snapshot.quota))
        if wanted.empty:
            return 0
        number = log(db, "batches", on_page=self.snapshot.quota is not None, **self.round)
        rows = wanted.assign(item=now.pool.standing[wanted["item"]], batch=number)
        rows["worker"] = rows["worker"].where(rows["worker"] != "", None)
        insert(db, "requests", **dict(rows.items()))
        return number

    def ask_model(self, planned: pd.DataFrame, n: int | None) -> pd.DataFrame:
        """Have the classifier choose `n` requests beside those that are `planned`."""
        settings, model = self.settings, self.model
        if len(planned):
            named = self.state.with_names(planned)
            model.reserve(named.drop(columns="predicate") if settings.classes else named)
        if n == 0 or not len(asked := model.ask(n)):
            return planned[:0]
        began = latest_round(model)
        self.round = {name: getattr(began, name) for name in KEPT}
        numbers = {name: number for number, name in enumerate(settings.questions)}
        predicate = asked.get("predicate", pd.Series(READING, asked.index))
        questions = predicate.map({READING: len(numbers) - 1} | numbers).to_numpy()
        return as_wanted(asked["item"].to_numpy(), questions, asked.get("worker", ""))

    def likeliest(self, is_wanted: Array) -> Array:
        """Return some items, those first that are likeliest to be relevant."""
        ranked = np.argsort(-self.model.label_distributions_[:, 1], kind="stable")
        return ranked[is_wanted[ranked]]

    def weakest(self, items: Array, is_open: Array) -> Array:
        """Return each item's open question whose answer is likeliest to exclude it."""
        proba, wanted = self.model.predicate_proba_, self.settings.logic.wanted
        favour = np.where(wanted == 0, 1 - proba, proba)
        favour = np.where(wanted < 0, np.maximum(proba, 1 - proba), favour)
        favour = np.column_stack([favour, self.model.label_distributions_[:, 1]])
        return np.where(is_open, favour[:, : is_open.shape[1]], np.inf)[items].argmin(axis=1)

    def prices(self, names: Any) -> Array:
        """Return what a request to each of these costs, in coins."""
        workers = self.settings.workers
        return coins([workers[name].price if name in workers else 1 for name in names])

    def _for_one_reader(self, n: int | None) -> pd.DataFrame:
        """Buy what the classifier values most, beside what a review asks for in any case."""
        wanted = assign(self._for_another_reader(), self.state, self.allocation)[:n]
        n_more = 0 if self.settings.needs_team else n and n - len(wanted)
        wanted = pd.concat([wanted, self.ask_model(wanted, n_more)], ignore_index=True)
        return self._with_human_checks(wanted, n) if self.settings.require_human else wanted

    def _for_another_reader(self) -> pd.DataFrame:
        """Assign the pairs that have had only "maybe", and those that are worth a second look."""
        state, basis = self.state, self.decisions["basis"].to_numpy()[:, None]
        for_team = of_record.unanswered_maybes(state) & (basis == "waiting")
        if not self.settings.classes:
            for_team |= self._doubted_exclusions()
        for_anybody = self._crowds_maybes() & ~for_team
        is_asked = state.count(state.pending) > 0
        is_free = ~is_asked & ~is_asked[:, -1:]
        return pd.concat(
            assign(as_wanted(*np.nonzero(wanted & is_free)), state, among)
            for wanted, among in [(for_team, self.people), (for_anybody, self.allocation)]
        )

    def _crowds_maybes(self) -> Array:
        state, decisions, said = self.state, self.decisions, self.state.standing
        is_answered = state.count(state.human) > 0
        n_maybes = state.count(said, is_maybe(said) & (said["gold"] == 0))
        wanted = n_maybes > state.count(state.by_team, is_maybe(state.by_team))
        wanted &= ~is_answered & ~is_answered[:, -1:]
        wanted[decisions["basis"].isin(of_record.BY_PEOPLE)] = False
        if not self.settings.classes:
            is_out = ~decisions["included"] & (decisions["probability"] < 1 - DECIDED)
            wanted[is_out & state.against(said).any(axis=1)] = False
        return wanted

    def _doubted_exclusions(self) -> Array:
        """Mark the one no that excludes an item which the model takes for relevant.

        The model would include that item, so it sees no value in the vote that could save it.
        """
        state, decisions, said = self.state, self.decisions, self.state.team_votes
        is_lone = state.count(said, ~state.is_favourable(said)).sum(axis=1) == 1
        is_likely = (decisions["is_doubted"] & (decisions["probability"] > 0.5)).to_numpy()
        return state.against(said) & (is_likely & is_lone)[:, None]

    def _with_human_checks(self, wanted: pd.DataFrame, n: int | None) -> pd.DataFrame:
        """Hold back a vote for each item that no person has ruled on, and fill the batch so."""
        state, models = self.state, list(self.settings.model_voters)
        by_people = state.count(state.human) > 0
        unasked = ~by_people & ~self.allocation.exhausted
        owed = (self.model.transduction_ == 0) | ~by_people.any(axis=1)
        owed &= ~state.against(state.human).any(axis=1)
        owed &= unasked.any(axis=1) & ~state.count(state.pending).any(axis=1)

        check = min(self.prices(set(state.team) - set(models)), default=coins(1))
        size = n or len(wanted) or CHECKS_PER_BATCH
        by_model = wanted["worker"].isin(models)
        extra = wanted["item"].mask(by_model).duplicated() | ~owed[wanted["item"]] | by_model
        cost = np.cumsum(extra * self.prices(wanted["worker"]))
        wanted = wanted[~extra | (cost <= state.available - check * owed.sum())]
        owed[wanted["item"]] = False
        items = self.likeliest(owed)[: size - len(wanted)]
        return pd.concat([wanted, as_wanted(items, self.weakest(items, unasked))])

    def find_conflicts(self) -> pd.DataFrame:
        """List the pairs that are left to the lead, with how many people gave each answer.

        Those are where the team disagrees, and where nobody is left to ask after a "maybe", or
        after a crowd's votes that settle nothing.
        """
        state, basis = self.state, self.decisions["basis"].to_numpy()[:, None]
        lead = of_record.leads_answers(state, self.audits)
        is_split = of_record.agreed(state, lead) == of_record.SPLIT
        # One answer to the whole rule also settles readings that contradict the predicates.
        is_split[:, -1] |= ~is_split.any(axis=1)
        is_split[:, :-1] &= ~is_split[:, -1:]

        is_idle = ~state.count(state.pending).any(axis=1, keepdims=True)
        can_pass_on = self.people.open_to_any(self.people.available) & (not state.is_finished)
        can_pass_on[:, :-1] |= can_pass_on[:, -1:]  # a reader takes the whole item
        is_stuck = of_record.unanswered_maybes(state) & ~can_pass_on & is_idle

        crowd = state.by_crowd
        is_unclear = state.count(crowd.drop_duplicates([*PAIR, "label"])) > 1
        is_unclear |= state.count(crowd, is_maybe(crowd)) > 0
        is_unclear &= self.allocation.exhausted & is_idle & (state.count(lead) == 0)

        listed = is_split & (basis == "conflict")
        listed |= is_stuck & (basis == "waiting")
        listed |= is_unclear & np.isin(basis, of_record.BY_BELIEF) & self.model.undecided_[:, None]
        return _with_counts(state, pairs_where(listed))


class Readers:
    """What the readers of a dual screening owe, and how to ask them for it.

    Records that have been begun are completed first, in the order in which they were begun. That
    order tells the second reader nothing about what the first one said.
    """

    def __init__(self, planner: Planner) -> None:
        state = planner.state
        self.planner, self.state, self.min_readers = planner, state, state.settings.min_readers
        self._held = state.count(state.pending, state.pending["worker"].isin(state.readers))
        self.n_owed = (planner.decisions["n_lacking"].to_numpy() - self._held.sum(axis=1)).clip(0)
        self.is_begun = (state.count(state.by_team) + self._held).sum(axis=1) > 0

    @property
    def n_affordable(self) -> float:
        """The further records that the budget can have read, beside completing those begun."""
        state, paid = self.state, self._prices()
        if state.settings.budget is None or not paid.sum():
            return np.inf
        may_go_to_lead = of_record.unanswered_maybes(state).any(axis=1)
        n_due = self.n_owed[self.is_begun & ~may_go_to_lead].sum()
        return max((state.available / paid.mean() - n_due) // self.min_readers, 0)

    def plan(self, n: int | None) -> pd.DataFrame:
        """Complete the records that are begun, and begin others, until any stopping rule is met."""
        planner, state, people = self.planner, self.state, self.planner.people
        n = n or state.batch_size(USUAL_ROUNDS)
        order = pd.unique(np.append(state.requests["item"], np.arange(len(self.n_owed))))
        owed = assign(self._requests(order[self.is_begun[order]]), state, people)[:n]
        asked, n_new = owed[:0], self._n_to_begin(owed, n)
        if state.settings.stops_by_rule:
            if reaches_target(planner.model, planner.decisions["included"].to_numpy()):
                return owed  # which may yet bring a find
            asked = planner.ask_model(owed, n_new)
        is_new = asked["worker"].isin(["", *state.readers]) & ~self.is_begun[asked["item"]]
        if len(asked):
            new = asked.loc[is_new, "item"].unique()
        else:
            is_open = people.open_to_any(people.available).any(axis=1)
            new = planner.likeliest(is_open & ~self.is_begun & (self.n_owed > 0))[:n_new]
        wanted = assign(pd.concat([owed, self._requests(new)]), state, people)
        return pd.concat([asked[~is_new], wanted], ignore_index=True)

    def _n_to_begin(self, planned: pd.DataFrame, size: int) -> int:
        """Return how many new records fill a batch that has some `planned` requests."""
        people = self.planner.people
        n_given = (planned["worker"].to_numpy()[:, None] == people.team.names).sum(axis=0)
        at_once = min(int((people.room > n_given).sum()), self.min_readers)
        return int(min(ceil((size - len(planned)) / at_once), self.n_affordable)) if at_once else 0

    def _requests(self, items: Array) -> pd.DataFrame:
        """Ask what some records lack, on the predicate that is likeliest to exclude each."""
        state, n_predicates = self.state, len(self.state.settings.predicates)
        n_wanted = self.min_readers - state.n_readers - self._held
        n_wanted[state.count(state.gold) > 0] = 0
        n_wanted = n_wanted[:, :n_predicates] * self.planner.people.open_predicates(n_predicates)
        predicate = self.planner.weakest(items, n_wanted > 0)
        n = np.minimum(self.n_owed[items], n_wanted[items, predicate]).clip(0)
        return as_wanted(items.repeat(n), predicate.repeat(n))

    def _prices(self) -> Array:
        """Return what a record's readers cost: the cheapest who never run out, or the dearest."""
        readers, workers = self.state.readers, self.state.settings.workers
        limited = {name for name, worker in workers.items() if worker.capacity is not None}
        lasting = np.sort(self.planner.prices(set(readers) - limited))
        if len(lasting) >= self.min_readers:
            return lasting[: self.min_readers]
        return np.sort(self.planner.prices(readers))[-self.min_readers :]


def _with_counts(state: CampaignState, pairs: pd.DataFrame) -> pd.DataFrame:
    answers, classes = state.by_people, state.settings.classes
    place = pd.Index(state.pairs(pairs)).get_indexer(state.pairs(answers))
    counts = np.zeros((len(pairs), len(state.settings.labels) + 1), dtype=int)
    np.add.at(counts, (place[place >= 0], answers["label"][place >= 0]), 1)  # "maybe" comes last
    if not classes:
        return pairs.assign(yes=counts[:, 1], no=counts[:, 0], maybe=counts[:, 2])
    said = (zip([*classes, "maybe"], row, strict=True) for row in counts.tolist())
    return pairs.assign(votes=[", ".join(f"{name}: {n}" for name, n in row if n) for row in said])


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
    room = np.where(is_person, allocation.room[members], 0)
    has_turn = _turns(state, names[members], room, chosen)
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
