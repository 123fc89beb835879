"""A campaign's course: what is decided, whether screening goes on, and why it ended.

Whether it goes on is computed from the current state. So is the reason why it ended, unless the
settings, the team or the records have changed since the last answer: then it is read from the log.
"""

from typing import Any

import numpy as np
import pandas as pd

from skcrowd._decision.team import money
from skcrowd._utils import Array
from skcrowd.campaign.asking._assignment import exhausted
from skcrowd.campaign.asking._model import Snapshot
from skcrowd.campaign.asking._planning import is_reached, plan_batch, rule_of
from skcrowd.campaign.asking._protocols import Readers
from skcrowd.campaign.decisions._of_record import BY_PEOPLE
from skcrowd.campaign.storage._state import CampaignState

# Why screening can end: in the log's words, and then in the advice.
ENDINGS = {
    "target": ("the stopping rule met", "Screening ended with the stopping rule met."),
    "budget": ("the budget spent", "The budget is spent; raise it to go on."),
    "team": ("nobody left to ask", "Nobody is left to ask; invite more people to go on."),
    "done": ("nothing left to ask", "No further answer is likely to change a decision."),
    "lead": ("the lead's word", "The lead has ended the screening; reopen it to go on."),
}
# After an event of one of these kinds, the current state no longer shows why screening ended.
CHANGES_OF_TERMS = ["upgraded", "protocol", "budget", "beta", "team", "search", "merge", "audit"]
CHANGES_OF_TERMS += ["reopened"]
# These are too frequent to list in a report.
MINOR_EVENTS = ["undo", "audit answer", "link"]


class Course:
    """Whether screening goes on. To find out, this plans a batch, and so starts a `model`'s round.

    The `stage` says what keeps the screening going, or is "conflicts" or one of the `ENDINGS`.
    """

    def __init__(
        self, model: Any, snapshot: Snapshot, decisions: pd.DataFrame, n_conflicts: int
    ) -> None:
        self.model, self.snapshot, self.state = model, snapshot, snapshot.state
        self.decisions, self.n_conflicts = decisions, n_conflicts
        self.reached = is_reached(model, self.state, decisions)
        self.rule = rule_of(model, self.state)
        self.awaited: list[str] = []  # who would be asked next
        self.ending: dict[str, Any] | None = None  # `why` and on what terms, if that is known
        self.stage = self._follow()

    @property
    def phase(self) -> str:
        """Either "screening", "conflicts" or "finished"."""
        if self.stage in ENDINGS:
            return "finished"
        return "conflicts" if self.stage == "conflicts" else "screening"

    def _follow(self) -> str:
        state, settings = self.state, self.state.settings
        if len(state.pending):
            return "open"
        if state.can_ask:
            requests = plan_batch(self.snapshot, self.model, self.decisions).requests
            if len(requests):
                self.awaited = sorted(set(requests["worker"]))
                return "useful"

        is_left = ~self.decisions["basis"].isin([*BY_PEOPLE, "conflict"]).to_numpy()
        obstacle = self._obstacle(is_left)
        why = "target" if self.reached and settings.stops_by_rule and is_left.any() else obstacle
        is_too_few = len(state.readers) < settings.min_readers > 1 or settings.needs_team
        if why == "team" and is_too_few and not state.is_finished:
            return "invite"
        present = {
            # The lead's answers may have met the rule only after the budget had stopped the work.
            "why": "budget" if obstacle == "budget" else why,
            "budget": settings.budget_text,
            "balance": money(state.available),
            "is_all_decided": not is_left.any(),
        }
        self.ending = _ending(state, present | self.rule)
        return "conflicts" if self.n_conflicts else "lead" if state.is_finished else why

    def _obstacle(self, is_left: Array) -> str:
        """Say what keeps people from the records that are left: "budget", "team", or "done"."""
        state, settings, allocation = self.state, self.state.settings, self.snapshot.allocation
        if not is_left.any():
            return "done"
        if state.is_spent:
            return "budget"
        if settings.min_readers > 1:
            readers = Readers(self.model, state, self.decisions, allocation)
            is_owed = readers.is_begun[is_left].any()  # for which the budget has been kept
            return "team" if is_owed or readers.n_affordable else "budget"
        has_nobody = settings.needs_team and settings.stops_by_rule
        return "team" if exhausted(allocation)[is_left].all() or has_nobody else "done"


def event_log(state: CampaignState) -> pd.DataFrame:
    """Return the log, with the number of people's answers that came before each event."""
    events = state.events[~state.events["kind"].isin(MINOR_EVENTS)]
    numbers, after_vote = events[["event", "after_vote"]].to_numpy().T
    n_answers = np.searchsorted(state.answers, after_vote, "right")
    for undo in state.events[state.events["kind"] == "undo"].itertuples():  # it stood until then
        n_answers += (numbers < undo.event) & (after_vote >= undo.facts["vote"])
    return events.assign(n_answers=n_answers)


def _ending(state: CampaignState, present: dict[str, Any]) -> dict[str, Any] | None:
    """Return why screening ended: as logged, or else the `present` reason, or None if unknown."""
    later = state.since_last_answer
    logged = later.loc[later["kind"] == "ended", "facts"]
    has_turned = later["kind"].isin(CHANGES_OF_TERMS)
    if state.is_finished:  # which ended it, unless it had ended and stayed so
        last_finish = later.index[later["kind"] == "finished"].to_numpy().max(initial=-1)
        if logged.empty or has_turned.loc[logged.index[0] : last_finish].any():
            return {"why": "lead"}
    if len(logged):
        return logged.iloc[0]
    return None if has_turned.any() else present
