"""A campaign's course: whether screening goes on, and why it ended.

The present says whether there is more to ask. It also says why not, but only as long as nothing has
changed since the last answer. After that, only the log knows.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._decision.team import money
from skcrowd._utils import Array
from skcrowd.active import readings_to_go
from skcrowd.campaign.asking._assignment import exhausted
from skcrowd.campaign.asking._dual import Readers
from skcrowd.campaign.asking._model import Snapshot
from skcrowd.campaign.asking._planning import plan_batch
from skcrowd.campaign.asking._target import is_reached, note_target, rule_of
from skcrowd.campaign.decisions._of_record import BY_PEOPLE
from skcrowd.campaign.storage._books import Books
from skcrowd.campaign.storage._database import transaction
from skcrowd.campaign.storage._events import note

# A review's life, by the `stage` that says what keeps it going or has ended it.
PHASES = dict.fromkeys(["open", "useful", "invite"], "screening") | {"conflicts": "conflicts"}
PHASES |= dict.fromkeys(["target", "budget", "team", "done", "lead"], "finished")
# After an event of one of these kinds, the present no longer shows why screening ended.
TURNING_POINTS = ["upgraded", "protocol", "budget", "beta", "team", "search", "merge", "audit"]
TURNING_POINTS += ["reopened"]
# These are too many to tell a reader of.
DETAILS = ["undo", "audit answer", "link"]
_ENDINGS = {
    "target": "screening ended with the stopping rule met",
    "budget": "screening ended with the budget spent",
    "team": "screening ended with nobody left to ask",
    "done": "screening ended with nothing left to ask",
}


@dataclass(frozen=True)
class Course:
    """Where a campaign is on its way."""

    stage: str
    reached: bool
    rule: dict[str, Any]  # the present `rule_of`
    awaited: list[str]  # who would be asked next
    ending: dict[str, Any] | None  # `why` screening ended and on what terms, if that is known

    @property
    def phase(self) -> str:
        """Either "screening", "conflicts" or "finished"."""
        return PHASES[self.stage]


def follow(model: Any, snapshot: Snapshot, decisions: pd.DataFrame, n_conflicts: int) -> Course:
    """Find the course. This plans a batch as `ask` does, which starts a round of the `model`."""
    books = snapshot.books
    reached, rule = is_reached(model, books, decisions), rule_of(model, books)
    if len(books.pending):
        return Course("open", reached, rule, [], None)
    if books.can_ask and len(requests := plan_batch(snapshot, model, decisions).requests):
        return Course("useful", reached, rule, sorted(set(requests["worker"])), None)

    settings = books.settings
    is_left = ~decisions["basis"].isin([*BY_PEOPLE, "conflict"]).to_numpy()
    obstacle = _obstacle(model, snapshot, decisions, is_left)
    why = "target" if reached and settings.stops_by_rule and is_left.any() else obstacle
    is_too_few = len(books.readers) < settings.min_readers > 1 or settings.needs_team
    if why == "team" and is_too_few and not books.is_finished:
        return Course("invite", reached, rule, [], None)

    present = {
        # The lead's answers may have met the rule only after the budget had stopped the work.
        "why": "budget" if obstacle == "budget" else why,
        "budget": settings.budget_text,
        "balance": money(books.available),
        "is_all_decided": not is_left.any(),
    }
    stage = "conflicts" if n_conflicts else "lead" if books.is_finished else why
    return Course(stage, reached, rule, [], _ending(books, present | rule))


def note_course(path: Path, books: Books, course: Course) -> None:
    """Log that the target is met or that screening has ended, unless the log has that already."""
    if course.reached:
        note_target(path, books, course.rule)
    is_logged = (books.since_last_answer["kind"] == "ended").any()
    if course.ending is not None and not is_logged and not books.is_finished:
        with transaction(path, write=True) as db:
            if books.is_current(db):
                note(db, "ended", _ENDINGS[course.ending["why"]], **course.ending)


def readings_left(model: Any, books: Books, decisions: pd.DataFrame) -> int | None:
    """Foresee the readings that the protocol still needs, or None if it sets no end."""
    settings, n_lacking = books.settings, decisions["n_lacking"]
    n_owed = int(n_lacking[decisions["basis"] == "waiting"].sum())
    if settings.stops_by_rule and books.readers:
        return n_owed + settings.min_readers * readings_to_go(model)
    if settings.min_readers > 1:
        return int(n_lacking[decisions["basis"] != "conflict"].sum())
    return n_owed if settings.require_human else None


def chronicle(books: Books) -> pd.DataFrame:
    """Return the log, with the number of people's answers that came before each event."""
    events = books.events[~books.events["kind"].isin(DETAILS)]
    numbers, after_vote = events[["event", "after_vote"]].to_numpy().T
    n_answers = np.searchsorted(books.answers, after_vote, "right")
    for undo in books.events[books.events["kind"] == "undo"].itertuples():  # it stood until then
        n_answers += (numbers < undo.event) & (after_vote >= undo.facts["vote"])
    return events.assign(n_answers=n_answers)


def _obstacle(model: Any, snapshot: Snapshot, decisions: pd.DataFrame, is_left: Array) -> str:
    """Say what keeps people from the records that are left: "budget", "team", or else "done"."""
    books, settings = snapshot.books, snapshot.books.settings
    if not is_left.any():
        return "done"
    if books.is_spent:
        return "budget"
    if settings.min_readers > 1:
        readers = Readers(model, books, decisions, snapshot.allocation)
        is_owed = readers.is_begun[is_left].any()  # for which the budget has been kept
        return "team" if is_owed or readers.n_affordable else "budget"
    is_exhausted = exhausted(snapshot.allocation)[is_left].all()
    return "team" if is_exhausted or (settings.needs_team and settings.stops_by_rule) else "done"


def _ending(books: Books, present: dict[str, Any]) -> dict[str, Any] | None:
    """Say why no answer followed the last one, or None if neither the log nor the present knows."""
    later = books.since_last_answer
    logged = later.loc[later["kind"] == "ended", "facts"]
    has_turned = later["kind"].isin(TURNING_POINTS)
    if books.is_finished:  # which ended it, unless it had ended and stayed so
        last_finish = later.index[later["kind"] == "finished"].to_numpy().max(initial=-1)
        if logged.empty or has_turned.loc[logged.index[0] : last_finish].any():
            return {"why": "lead"}
    if len(logged):
        return logged.iloc[0]
    return None if has_turned.any() else present
