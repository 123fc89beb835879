"""Choose the next batch: what the classifier would buy, and what a review asks in any case."""

from collections.abc import Mapping
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skcrowd._decision.allocation import Allocation
from skcrowd._decision.goal import DECIDED
from skcrowd._decision.team import coins
from skcrowd._utils import Array
from skcrowd.active import latest_round, reaches_target
from skcrowd.campaign.asking._model import (
    KEPT,
    Classifier,
    Snapshot,
    allocation_of,
    as_wanted,
    assign,
    bias_of,
    exhausted,
    of_people,
    template_for,
)
from skcrowd.campaign.decisions._auditing import Audits
from skcrowd.campaign.decisions._of_record import (
    BY_BELIEF,
    BY_PEOPLE,
    SPLIT,
    agreed,
    decide,
    leads_answers,
    unanswered_maybes,
)
from skcrowd.campaign.storage._database import Database, insert, log, transaction
from skcrowd.campaign.storage._state import PAIR, CampaignState, is_maybe, pairs_where, rows_where
from skcrowd.votes import READING

# The default batches of a dual screening are small, since it can stop only between two of them.
USUAL_ROUNDS = 100
BY_RULES = {"arm": "rules"}  # the round of a batch in which the classifier has chosen nothing

# The size of a batch of human checks, when neither the user nor the classifier gives one.
CHECKS_PER_BATCH = 200


class Plan(NamedTuple):
    """The requests to make, and the round that chose them."""

    requests: pd.DataFrame
    round: dict[str, Any]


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
            snapshot = Snapshot.read(db, quota)
        state, template = snapshot.state, template_for(model, snapshot.state.settings)
        if not state.can_ask:
            return 0
        fitted = snapshot.rebuild(template)
        decisions = decide(fitted, state, snapshot.audits)
        if is_reached(fitted, state, decisions):
            note_target(path, state, rule_of(fitted, state))
        plan = plan_batch(snapshot, fitted, decisions, n, at_least)
        if len(plan.requests) < at_least:
            return 0
        with transaction(path, write=True) as db:
            if number := _open(db, plan, snapshot):
                return number


def plan_batch(
    snapshot: Snapshot, model: Any, decisions: pd.DataFrame, n: int | None = None, at_least: int = 1
) -> Plan:
    """Choose the next requests. This starts a round of the `model`, and touches no file."""
    state, settings, allocation = snapshot.state, snapshot.state.settings, snapshot.allocation
    affordable = int(state.available // coins(settings.team.lowest_price))
    if n is not None and 2 * at_least <= affordable < n + at_least and n < affordable:
        n = affordable - at_least  # which leaves enough for a last batch
    if settings.min_readers > 1:
        plan = _for_two_readers(model, state, decisions, allocation, n)
    else:
        plan = _for_one_reader(model, state, decisions, allocation, n)
    return Plan(assign(plan.requests, state, allocation)[:n], plan.round)


def _for_one_reader(
    model: Any, state: CampaignState, decisions: pd.DataFrame, allocation: Allocation, n: int | None
) -> Plan:
    """Buy what the classifier values most, beside what a review asks for in any case."""
    wanted = assign(for_another_reader(state, decisions, allocation), state, allocation)[:n]
    n_more = 0 if state.settings.needs_team else n and n - len(wanted)
    asked, chosen = _ask(model, state, wanted, n_more)
    wanted = pd.concat([wanted, asked], ignore_index=True)
    if state.settings.require_human:
        wanted = with_human_checks(wanted, model, state, allocation, n)
    return Plan(wanted, chosen)


def _for_two_readers(
    model: Any, state: CampaignState, decisions: pd.DataFrame, allocation: Allocation, n: int | None
) -> Plan:
    """Complete the records that are begun, and begin others, until any stopping rule is met."""
    readers = Readers(model, state, decisions, allocation)
    n = n or state.batch_size(USUAL_ROUNDS)
    owed = readers.completing()[:n]
    n_new = readers.n_to_begin(owed, n)
    asked, chosen = owed[:0], BY_RULES
    if state.settings.stops_by_rule:
        if reaches_target(model, decisions["included"].to_numpy()):  # unless what is owed is a find
            return Plan(owed, BY_RULES)
        asked, chosen = _ask(model, state, owed, n_new)
    is_new = asked["worker"].isin(["", *state.readers]) & ~readers.is_begun[asked["item"]]
    new = asked.loc[is_new, "item"].unique() if len(asked) else readers.likeliest(n_new)
    wanted = assign(pd.concat([owed, readers.requests(new)]), state, readers.people)
    return Plan(pd.concat([asked[~is_new], wanted], ignore_index=True), chosen)


def _ask(model: Any, state: CampaignState, planned: pd.DataFrame, n: int | None) -> Plan:
    """Have the classifier choose `n` requests beside those that are `planned`."""
    settings = state.settings
    if len(planned):
        named = state.with_names(planned)
        model.reserve(named.drop(columns="predicate") if settings.classes else named)
    if n == 0 or not len(asked := model.ask(n)):
        return Plan(planned[:0], BY_RULES)
    numbers = {name: number for number, name in enumerate(settings.questions)}
    predicate = asked.get("predicate", pd.Series(READING, asked.index))
    questions = predicate.map({READING: state.shape[1] - 1} | numbers).to_numpy()
    wanted = as_wanted(asked["item"].to_numpy(), questions, asked.get("worker", ""))
    began = latest_round(model)
    return Plan(wanted, {name: getattr(began, name) for name in KEPT})


def _open(db: Database, plan: Plan, snapshot: Snapshot) -> int:
    """Store what is still valid of a plan, and return its batch number, or 0 if nothing is.

    Other processes may have asked, told, or changed the settings or the pool while it was made.
    """
    then, now = snapshot.state, CampaignState.read(db)
    is_same = now.settings == then.settings and now.pool.records.equals(then.pool.records)
    if now.is_finished or not is_same:
        return 0
    asked = now.count(now.requests, ~now.requests["request"].isin(then.requests["request"]))
    told = now.count(now.log, ~now.log["vote"].isin(then.log["vote"]))
    wanted = rows_where(plan.requests, ~(asked + told)[plan.requests["item"]].any(axis=1))
    wanted = assign(wanted, now, allocation_of(now, snapshot.quota))
    if wanted.empty:
        return 0
    number = log(db, "batches", on_page=snapshot.quota is not None, **plan.round)
    records, workers = now.pool.standing[wanted["item"]], wanted["worker"].to_numpy()
    rows = {
        "item": records,
        "predicate": wanted["predicate"],
        "batch": np.full(len(wanted), number),
    }
    insert(db, "requests", **rows, worker=np.where(workers == "", None, workers))
    return number


def rule_of(model: Any, state: CampaignState) -> dict[str, Any]:
    """Return the stopping rule's `target`, `confidence` and `bias`, and its `reference`."""
    settings = state.settings
    reference = None if settings.classes else model.reference_
    if settings.min_readers > 1:
        reference = f"{settings.readers_text} screeners"
    return {
        "target": settings.target_recall,
        "confidence": settings.confidence,
        "reference": reference,
        "bias": bias_of(settings),
    }


def is_reached(model: Any, state: CampaignState, decisions: pd.DataFrame) -> bool:
    """Return whether the decisions of record meet the stopping rule, with no reading owed."""
    if state.settings.classes:
        return False
    is_owed = model.reference_ is None or (decisions["basis"] == "waiting").any()
    if state.settings.min_readers > 1 and is_owed:
        return False
    return reaches_target(model, decisions["included"].to_numpy())


def note_target(path: Path, state: CampaignState, rule: dict[str, Any]) -> None:
    """Log that a rule is met, the first time that it is."""
    if rule not in state.events.loc[state.events["kind"] == "reached", "facts"].tolist():
        text = f"the target of {100 * rule['target']:g}% recall was met"
        state.note_finding(path, "reached", text, rule)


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
