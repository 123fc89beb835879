"""A campaign's course: what is decided, whether screening goes on, and why it ended.

Whether it goes on is computed from the current state. So is the reason why it ended, unless the
settings, the team or the records have changed since the last answer: then it is read from the log.
"""

import warnings
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._decision.team import money
from skcrowd.campaign._steering import reconfigure
from skcrowd.campaign.asking._model import Classifier, Snapshot
from skcrowd.campaign.asking._planning import Planner, Readers
from skcrowd.campaign.decisions._of_record import BY_PEOPLE, tabulate
from skcrowd.campaign.storage._database import transaction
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
NOT_LEFT = [*BY_PEOPLE, "conflict"]  # the bases of decisions that need no further screener
# These are too frequent to list in a report.
MINOR_EVENTS = ["undo", "audit answer", "link"]


class Course(Planner):
    """A campaign with its models fitted. What needs more than that is computed on first use.

    With `changes` of settings, it is the campaign as it would be then. The file stays as it is.
    """

    def __init__(
        self, path: Path, model: Classifier | None, changes: dict[str, Any] | None = None
    ) -> None:
        with transaction(path, trial=changes is not None) as db:
            if changes is not None:
                with warnings.catch_warnings(action="ignore"):
                    reconfigure(db, changes)
            snapshot = Snapshot(db, model)
        super().__init__(snapshot)
        self.path, decisions = path, self.decisions
        # The pairs that the lead must settle. An item that only she can answer is a conflict too.
        self.conflicts = self.find_conflicts()
        self.n_conflicts = self.conflicts["item"].nunique()
        is_hers = decisions.index.isin(self.conflicts["item"]) & (decisions["basis"] == "waiting")
        self.decisions = decisions.assign(basis=decisions["basis"].mask(is_hers, "conflict"))
        self.n_changed_since_audit = self.audits.n_changed(self.decisions)
        _ = self.reached  # judged before `awaited` starts a round

    @cached_property
    def by_item(self) -> pd.DataFrame:
        """The decisions in words."""
        return tabulate(self.model, self.state, self.decisions)

    @property
    def included(self) -> pd.Series:
        """Whether each item is included."""
        if self.state.settings.classes:
            raise ValueError(
                "A campaign of classes excludes nothing, so it has no audit and no PRISMA flow."
            )
        return self.decisions["included"]

    @cached_property
    def awaited(self) -> list[str]:
        """Who would be asked next. This starts a round of the model, but leaves its beliefs."""
        if not self.state.can_ask:
            return []
        return sorted(set(self.plan()["worker"]))

    @cached_property
    def stage(self) -> str:
        """What keeps the screening going, or else "conflicts" or one of the `ENDINGS`."""
        state, settings = self.state, self.state.settings
        if len(state.pending):
            return "open"
        if self.awaited:
            return "useful"
        why = self._causes[0]
        is_too_few = len(state.readers) < settings.min_readers > 1 or settings.needs_team
        if why == "team" and is_too_few and not state.is_finished:
            return "invite"
        return "conflicts" if self.n_conflicts else "lead" if state.is_finished else why

    @property
    def phase(self) -> str:
        """Either "screening", "conflicts" or "finished"."""
        if self.stage in ENDINGS:
            return "finished"
        return "conflicts" if self.stage == "conflicts" else "screening"

    @property
    def ending(self) -> dict[str, Any] | None:
        """`why` screening ended and on what terms, or None if it goes on or that is unknown."""
        if self.phase == "screening":
            return None
        later = self.state.since_last_answer
        logged = later.loc[later["kind"] == "ended", "facts"]
        has_turned = later["kind"].isin(CHANGES_OF_TERMS)
        if self.state.is_finished:  # which ended it, unless it had ended and stayed so
            last_finish = later.index[later["kind"] == "finished"].to_numpy().max(initial=-1)
            if logged.empty or has_turned.loc[logged.index[0] : last_finish].any():
                return {"why": "lead"}
        if len(logged):
            return logged.iloc[0]
        if has_turned.any():
            return None
        return {
            # The lead's answers may have met the rule only after the budget had stopped the work.
            "why": "budget" if "budget" in self._causes else self._causes[0],
            "budget": self.state.settings.budget_text,
            "balance": money(self.state.available),
            "is_all_decided": bool(self.decisions["basis"].isin(NOT_LEFT).all()),
            **self.rule,
        }

    def note_course(self) -> None:
        """Log that the target is met or that screening has ended, unless the log has that."""
        state, ending = self.state, self.ending
        self.note_target(self.path)
        is_logged = (state.since_last_answer["kind"] == "ended").any()
        if ending is not None and not is_logged and not state.is_finished:
            text = f"screening ended with {ENDINGS[ending['why']][0]}"
            state.note_finding(self.path, "ended", text, ending)

    @cached_property
    def _causes(self) -> list[str]:
        """The `ENDINGS` that keep people from the records that are left, the chief one first."""
        state, settings = self.state, self.settings
        is_left = ~self.decisions["basis"].isin(NOT_LEFT).to_numpy()
        if not is_left.any():
            return ["done"]
        if state.is_spent:
            obstacle = "budget"
        elif settings.min_readers > 1:
            readers = Readers(self)
            is_owed = readers.is_begun[is_left].any()  # for which the budget has been kept
            obstacle = "team" if is_owed or readers.n_affordable else "budget"
        else:
            has_nobody = settings.needs_team and settings.stops_by_rule
            obstacle = "team" if self.allocation.exhausted[is_left].all() or has_nobody else "done"
        return ["target", obstacle] if self.reached and settings.stops_by_rule else [obstacle]


def event_log(state: CampaignState) -> pd.DataFrame:
    """Return the log, with the number of people's answers that came before each event."""
    events = state.events[~state.events["kind"].isin(MINOR_EVENTS)]
    numbers, after_vote = events[["event", "after_vote"]].to_numpy().T
    n_answers = np.searchsorted(state.answers, after_vote, "right")
    for undo in state.events[state.events["kind"] == "undo"].itertuples():  # it stood until then
        n_answers += (numbers < undo.event) & (after_vote >= undo.facts["vote"])
    return events.assign(n_answers=n_answers)
