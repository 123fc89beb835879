"""Choose the next batch of requests, with no lock held while the models are fitted."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skcrowd._decision.allocation import Allocation
from skcrowd._decision.team import coins
from skcrowd.active import latest_round, reaches_target
from skcrowd.campaign.asking._assignment import allocation_of, as_wanted, assign
from skcrowd.campaign.asking._model import KEPT, Classifier, Snapshot, bias_of, template_for
from skcrowd.campaign.asking._protocols import Readers, for_another_reader, with_human_checks
from skcrowd.campaign.decisions._of_record import decide
from skcrowd.campaign.storage._database import Database, insert, log, transaction
from skcrowd.campaign.storage._state import CampaignState, rows_where
from skcrowd.votes import READING

# The default batches of a dual screening are small, since it can stop only between two of them.
USUAL_ROUNDS = 100
BY_RULES = {"arm": "rules"}  # the round of a batch in which the classifier has chosen nothing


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
