"""What a campaign's lead should know, and what to do next."""

import pandas as pd

from skcrowd._utils import preview
from skcrowd.active import warnings_of
from skcrowd.campaign.decisions._drift import drift_warnings
from skcrowd.campaign.decisions._of_record import BY_BELIEF, BY_PEOPLE
from skcrowd.campaign.reports._course import ENDINGS, Course
from skcrowd.campaign.reports._rendering import counted
from skcrowd.campaign.storage._state import CampaignState

# A crowd with at most this many names is probably a team of screeners that was never declared.
SMALL_TEAM = 10


def advise(course: Course, n_changed: int) -> str:
    """Say in plain words where the campaign is, and what to do next.

    Since the latest audit was drawn, `n_changed` decisions have changed.
    """
    conflicts, of_audit = counted(course.n_conflicts, "conflict"), _of_audit(course, n_changed)
    if course.phase == "screening":
        meanwhile = f"The lead can settle {conflicts} meanwhile." if course.n_conflicts else ""
        parts = ["Go on screening:", _whose_turn(course), meanwhile, _outlook(course), of_audit]
    elif course.phase == "conflicts":
        parts = [f"Conflicts to settle. Screening is over; next, the lead settles {conflicts}."]
        parts.append(of_audit)
    else:
        parts = [_how_it_ended(course), _outlook(course), _of_target(course), of_audit]
        parts.append(_next_step(course, n_changed))
    return " ".join(filter(None, parts))


def list_warnings(course: Course) -> list[str]:
    """Gather what the lead should know of the screeners and of the model."""
    model, state = course.model, course.state
    is_over = course.phase == "finished" and course.decisions["basis"].isin(BY_BELIEF).any()
    messages = warnings_of(model, is_over)
    if is_over and not state.settings.has_crowd:  # for a team, the advice names the audit instead
        messages = [each for each in messages if each != getattr(model, "shortfall_", None)]
    return [*drift_warnings(model, state), *_unnamed_team(state), *messages]


def _whose_turn(course: Course) -> str:
    state = course.state
    if len(state.pending):
        counts = state.pending["worker"].replace("", "anybody").value_counts()[:SMALL_TEAM]
        holders = ", ".join(f"{name}: {n:,}" for name, n in counts.items())
        requests = counted(len(state.pending), "request is", "requests are")
        turn = f"{requests} still open ({holders})."
        if course.reached and state.settings.stops_by_rule:
            turn += " The recall target is reached, so they may be cancelled."
    elif course.stage == "invite":
        needed = f"{state.settings.readers_text} screener{'s' * (state.settings.min_readers > 1)}"
        turn = f"the protocol needs {needed}, so invite more people."
    elif state.settings.has_crowd:
        turn = "more votes are worth buying."
    else:
        turn = f"more records are to be read, by {', '.join(course.awaited[:SMALL_TEAM])}."
    begun = set(state.by_team["worker"])
    absent = [name for name in state.readers if name not in begun]
    return f"{turn} Not begun yet: {', '.join(absent[:SMALL_TEAM])}." if begun and absent else turn


def _how_it_ended(course: Course) -> str:
    if course.decisions["basis"].isin(BY_PEOPLE).all():
        return "Finished. People have decided every record."
    if course.stage != "target" or _falls_short(course):
        return f"Finished. {ENDINGS[course.stage][1]}"
    confidence, target = f"{100 * course.rule['confidence']:g}%", course.rule["target"]
    claim = f"the model is {confidence} sure that recall is at least {target:g}"
    if reference := course.rule["reference"]:
        claim = (
            f"with {confidence} confidence, recall is at least {target:g} of what "
            f"{reference} would find by reading everything"
        )
    return f"You can stop: {claim}. The screening is finished."


def _outlook(course: Course) -> str:
    """Say how many of the decisions that rest on the model it expects to be wrong."""
    decisions = course.decisions
    if course.state.settings.classes:
        return f"The model expects {(1 - decisions['probability']).sum():,.1f} wrong labels."
    missed = decisions.loc[_is_left_out(decisions), "probability"]
    if missed.empty:
        return ""
    among = counted(len(missed), "record")
    return f"The model expects {missed.sum():,.1f} relevant among the {among} that it excludes."


def _of_target(course: Course) -> str:
    """Say that a target is not assured, and what may hide the missing records."""
    if course.rule["target"] is None or course.reached:
        return ""
    state, decisions = course.state, course.decisions
    is_lone = state.count(state.team_votes.drop_duplicates(["item", "worker"])).sum(axis=1) == 1
    n_lone = (is_lone & (decisions["basis"] == "people") & ~decisions["included"]).sum()
    if n_lone and course.rule["reference"] != "one screener":
        return (
            f"The recall target is not assured, since {n_lone:,} of the exclusions rest on one "
            "screener's answer, which may be wrong."
        )
    return "The recall target is not assured." if _is_left_out(decisions).any() else ""


def _of_audit(course: Course, n_changed: int) -> str:
    """Say what the latest audit shows, whether that is enough, and what any later one found."""
    audits, target = course.snapshot.audits, course.state.settings.target_recall
    first = audits.latest.number if audits.latest else 0
    texts = [audits.in_words(audit, n_changed) for audit in audits.all if audit.number >= first]
    if _falls_short(course):
        texts.insert(1, f"The bound is short of the target of {target:g}.")
    return " ".join(texts)


def _falls_short(course: Course) -> bool:
    """Return whether the latest audit is complete, and does not show the recall target."""
    latest, target = course.snapshot.audits.latest, course.state.settings.target_recall or 0
    return latest is not None and not latest.bound.n_unanswered and latest.bound.lower < target


def _next_step(course: Course, n_changed: int) -> str:
    state, audits, decisions = course.state, course.snapshot.audits, course.decisions
    if n_waiting := (decisions["basis"] == "waiting").sum():
        lacking = "a further reader" if state.settings.min_readers > 1 else "a person's answer"
        return (
            f"Included for want of {lacking}: {n_waiting:,}. Next, go on until they have that, or "
            "report that the protocol was not completed."
        )
    if audits.latest is None:
        if not state.settings.classes and _is_left_out(decisions).any():
            return "Next, verify the recall with an audit, or report the results as they are."
        return "Next, report the results."
    if audits.latest.bound.n_unanswered:
        return "Next, finish the audit or cancel it."
    if n_changed:
        return "Next, draw another audit, or report that bound for the decisions as they were."
    if not _falls_short(course):
        return "Next, report the results, with that bound."
    if audits.latest.bound.n_misses:
        return "Next, screen more under a stricter protocol, or report that bound as it is."
    return "Next, draw a larger audit, or report that bound as it is."


def _is_left_out(decisions: pd.DataFrame) -> pd.Series:
    """Return whether each item is excluded on the model's belief."""
    return decisions["basis"].isin(BY_BELIEF) & ~decisions["included"]


def _unnamed_team(state: CampaignState) -> list[str]:
    names = sorted(set(state.by_crowd["worker"]) - {""})
    if state.settings.screeners or state.settings.workers or not 0 < len(names) <= SMALL_TEAM:
        return []
    return [
        f"The answers of {preview(names, SMALL_TEAM)} are weighed as a crowd's, so the model may "
        "overrule them. If they are the review's screeners, add them to the team (--screener)."
    ]
