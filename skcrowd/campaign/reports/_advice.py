"""What a campaign's lead should know, and what to do next."""

from typing import Any

import pandas as pd

from skcrowd._utils import preview
from skcrowd.active import warnings_of
from skcrowd.campaign.decisions._auditing import Audits
from skcrowd.campaign.decisions._drift import drift_warnings
from skcrowd.campaign.decisions._of_record import BY_BELIEF, BY_PEOPLE
from skcrowd.campaign.reports._course import Course
from skcrowd.campaign.reports._rendering import counted
from skcrowd.campaign.storage._books import Books

# Up to this many names among a crowd's votes look like a team that nobody has named.
SMALL_TEAM = 10
_ENDINGS = {
    "budget": "Finished. The budget is spent; raise it to go on.",
    "team": "Finished. Nobody is left to ask; invite more people to go on.",
    "done": "Finished. No further answer is likely to change a decision.",
    "lead": "Finished. The lead has ended the screening; reopen it to go on.",
    "target": "Finished. Screening ended with the stopping rule met.",
}


def advise(
    books: Books,
    audits: Audits,
    decisions: pd.DataFrame,
    course: Course,
    n_conflicts: int,
    n_changed: int,
) -> str:
    """Say in plain words where the campaign is, and what to do next.

    Since the latest audit was drawn, `n_changed` decisions have changed.
    """
    conflicts = counted(n_conflicts, "conflict")
    of_audit = _of_audit(books, audits, n_changed)
    if course.phase == "screening":
        meanwhile = f"The lead can settle {conflicts} meanwhile." if n_conflicts else ""
        turn = f"Go on screening: {_whose_turn(books, course)}"
        sentences = [turn, meanwhile, _outlook(books, decisions), of_audit]
    elif course.phase == "conflicts":
        turn = f"Conflicts to settle. Screening is over; next, the lead settles {conflicts}."
        sentences = [turn, of_audit]
    else:
        sentences = [
            _how_it_ended(books, audits, decisions, course),
            _outlook(books, decisions),
            _of_target(books, decisions, course),
            of_audit,
            _next_step(books, audits, decisions, n_changed),
        ]
    return " ".join(filter(None, sentences))


def list_warnings(model: Any, books: Books, decisions: pd.DataFrame, course: Course) -> list[str]:
    """Gather what the lead should know of the screeners and of the model."""
    is_over = course.phase == "finished" and decisions["basis"].isin(BY_BELIEF).any()
    messages = warnings_of(model, is_over)
    if is_over and not books.settings.has_crowd:  # for a team, the advice names the audit instead
        messages = [each for each in messages if each != getattr(model, "shortfall_", None)]
    return [*drift_warnings(model, books), *_unnamed_team(books), *messages]


def _whose_turn(books: Books, course: Course) -> str:
    if len(books.pending):
        counts = books.pending["worker"].replace("", "anybody").value_counts()[:SMALL_TEAM]
        holders = ", ".join(f"{name}: {n:,}" for name, n in counts.items())
        turn = (
            f"{counted(len(books.pending), 'request is', 'requests are')} still open ({holders})."
        )
        if course.reached and books.settings.stops_by_rule:
            turn += " The recall target is reached, so they may be cancelled."
    elif course.stage == "invite":
        needed = f"{books.settings.readers_text} screener{'s' * (books.settings.min_readers > 1)}"
        turn = f"the protocol needs {needed}, so invite more people."
    elif books.settings.has_crowd:
        turn = "more votes are worth buying."
    else:
        turn = f"more records are to be read, by {', '.join(course.awaited[:SMALL_TEAM])}."
    begun = set(books.by_team["worker"])
    absent = [name for name in books.readers if name not in begun]
    return f"{turn} Not begun yet: {', '.join(absent[:SMALL_TEAM])}." if begun and absent else turn


def _how_it_ended(books: Books, audits: Audits, decisions: pd.DataFrame, course: Course) -> str:
    if decisions["basis"].isin(BY_PEOPLE).all():
        return "Finished. People have decided every record."
    if course.stage != "target" or _falls_short(books, audits):
        return _ENDINGS[course.stage]
    confidence, target = f"{100 * course.rule['confidence']:g}%", course.rule["target"]
    claim = f"the model is {confidence} sure that recall is at least {target:g}"
    if reference := course.rule["reference"]:
        claim = (
            f"with {confidence} confidence, recall is at least {target:g} of what "
            f"{reference} would find by reading everything"
        )
    return f"You can stop: {claim}. The screening is finished."


def _outlook(books: Books, decisions: pd.DataFrame) -> str:
    """Say how many of the decisions that rest on the model it expects to be wrong."""
    if books.settings.classes:
        return f"The model expects {(1 - decisions['probability']).sum():,.1f} wrong labels."
    missed = decisions.loc[_is_left_out(decisions), "probability"]
    if missed.empty:
        return ""
    among = counted(len(missed), "record")
    return f"The model expects {missed.sum():,.1f} relevant among the {among} that it excludes."


def _of_target(books: Books, decisions: pd.DataFrame, course: Course) -> str:
    """Say that a target is not assured, and what may hide the missing records."""
    if course.rule["target"] is None or course.reached:
        return ""
    is_lone = books.count(books.team_votes.drop_duplicates(["item", "worker"])).sum(axis=1) == 1
    n_lone = (is_lone & (decisions["basis"] == "people") & ~decisions["included"]).sum()
    if n_lone and course.rule["reference"] != "one screener":
        return (
            f"The recall target is not assured, since {n_lone:,} of the exclusions rest on one "
            "screener's answer, which may be wrong."
        )
    return "The recall target is not assured." if _is_left_out(decisions).any() else ""


def _of_audit(books: Books, audits: Audits, n_changed: int) -> str:
    """Say what the latest audit shows, whether that is enough, and what any later one found."""
    first = audits.latest.number if audits.latest else 0
    texts = [audits.in_words(audit, n_changed) for audit in audits.all if audit.number >= first]
    if _falls_short(books, audits):
        texts.insert(1, f"The bound is short of the target of {books.settings.target_recall:g}.")
    return " ".join(texts)


def _falls_short(books: Books, audits: Audits) -> bool:
    """Return whether the latest audit is complete, and does not show the recall target."""
    if audits.latest is None or audits.latest.bound.n_unanswered:
        return False
    return audits.latest.bound.lower < (books.settings.target_recall or 0)


def _next_step(books: Books, audits: Audits, decisions: pd.DataFrame, n_changed: int) -> str:
    if n_waiting := (decisions["basis"] == "waiting").sum():
        lacking = "a further reader" if books.settings.min_readers > 1 else "a person's answer"
        return (
            f"Included for want of {lacking}: {n_waiting:,}. Next, go on until they have that, or "
            "report that the protocol was not completed."
        )
    if audits.latest is None:
        if not books.settings.classes and _is_left_out(decisions).any():
            return "Next, verify the recall with an audit, or report the results as they are."
        return "Next, report the results."
    if audits.latest.bound.n_unanswered:
        return "Next, finish the audit or cancel it."
    if n_changed:
        return "Next, draw another audit, or report that bound for the decisions as they were."
    if not _falls_short(books, audits):
        return "Next, report the results, with that bound."
    if audits.latest.bound.n_misses:
        return "Next, screen more under a stricter protocol, or report that bound as it is."
    return "Next, draw a larger audit, or report that bound as it is."


def _is_left_out(decisions: pd.DataFrame) -> pd.Series:
    """Return whether each item is excluded on the model's belief."""
    return decisions["basis"].isin(BY_BELIEF) & ~decisions["included"]


def _unnamed_team(books: Books) -> list[str]:
    names = sorted(set(books.by_crowd["worker"]) - {""})
    if books.settings.screeners or books.settings.workers or not 0 < len(names) <= SMALL_TEAM:
        return []
    return [
        f"The answers of {preview(names, SMALL_TEAM)} are weighed as a crowd's, so the model may "
        "overrule them. If they are the review's screeners, add them to the team (--screener)."
    ]
