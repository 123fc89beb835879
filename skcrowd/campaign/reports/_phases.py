"""A campaign's life: which phase it is in, why, and what to do next."""

from typing import Any

import pandas as pd

from skcrowd._utils import preview
from skcrowd.active import warnings_of
from skcrowd.campaign.asking._assignment import exhausted
from skcrowd.campaign.asking._model import Snapshot
from skcrowd.campaign.asking._planning import plan_batch
from skcrowd.campaign.decisions._auditing import Audits
from skcrowd.campaign.decisions._drift import drift_warnings
from skcrowd.campaign.decisions._of_record import BY_BELIEF, BY_PEOPLE
from skcrowd.campaign.storage._books import Books

# A review's life, by the `stage` that says what keeps it going or has ended it.
PHASES = {"open": "screening", "useful": "screening", "conflicts": "conflicts"}
PHASES |= dict.fromkeys(["target", "budget", "team", "done"], "finished")
# Up to this many names among a crowd's votes look like a team that nobody has named.
SMALL_TEAM = 10


def find_stage(
    model: Any, snapshot: Snapshot, decisions: pd.DataFrame, n_conflicts: int, reached: bool
) -> str:
    """Say what keeps the campaign going, or has ended it. This plans a batch as `ask` does."""
    books = snapshot.books
    if len(books.pending):
        return "open"
    if not books.is_spent and len(plan_batch(snapshot, model, decisions).requests):
        return "useful"
    if n_conflicts:
        return "conflicts"
    return "target" if is_cut_short(decisions, reached) else ending(snapshot, decisions)


def is_cut_short(decisions: pd.DataFrame, reached: bool) -> bool:
    """Say whether the target was reached before people had decided every record."""
    return reached and not decisions["basis"].isin(BY_PEOPLE).all()


def ending(snapshot: Snapshot, decisions: pd.DataFrame) -> str:
    """Say why there is nothing to ask, short of a target: the "budget", the "team", or "done"."""
    is_left = ~decisions["basis"].isin([*BY_PEOPLE, "conflict"]).to_numpy()
    if not is_left.any():
        return "done"
    if snapshot.books.is_spent:
        return "budget"
    return "team" if exhausted(snapshot.allocation)[is_left].all() else "done"


def advise(
    books: Books,
    audits: Audits,
    decisions: pd.DataFrame,
    stage: str,
    reached: bool,
    reference: str | None,
    n_conflicts: int,
) -> str:
    """Say in plain words where the campaign is, and what to do next."""
    conflicts = f"{n_conflicts:,} conflict{'s' * (n_conflicts != 1)}"
    if PHASES[stage] == "screening":
        meanwhile = f" The lead can settle {conflicts} meanwhile." if n_conflicts else ""
        return (
            f"Go on screening: {_whose_turn(books, reached)}{meanwhile}{_outlook(books, decisions)}"
        )
    if stage == "conflicts":
        return f"Conflicts to settle. Screening is over; next, the lead settles {conflicts}."

    settings = books.settings
    believed = decisions[decisions["basis"].isin(BY_BELIEF)]
    sentences = ["Finished."]
    if stage == "target":
        confidence, target = f"{settings.confidence:.0%}", settings.target_recall
        claim = (
            f"the model is {confidence} sure that recall is at least {target:g}"
            if reference is None
            else f"with {confidence} confidence, recall is at least {target:g} of what "
            f"{reference} would find by reading everything"
        )
        sentences = [f"You can stop: {claim}. The screening is finished."]
    elif decisions["basis"].isin(BY_PEOPLE).all():
        sentences.append("People have decided every record.")
    elif stage == "budget":
        sentences.append("The budget is spent; raise it to go on.")
    elif stage == "team":
        sentences.append("Nobody is left to ask; invite more people to go on.")
    else:
        sentences.append("No further answer is likely to change a decision.")
    sentences[-1] += _outlook(books, decisions)
    if n_waiting := (decisions["basis"] == "waiting").sum():
        sentences.append(f"Included for want of a person's answer: {n_waiting:,}.")
    is_trusting = not settings.classes and not believed["included"].all()
    if is_trusting and settings.target_recall is not None and stage != "target":
        sentences.append("The recall target is not assured.")
    if audits.latest is not None and audits.latest.sample["label"].isna().any():
        sentences.append("Next, finish the audit or cancel it.")
    elif audits.latest is None and is_trusting:
        sentences.append(
            "Next, verify the recall with an audit, or report the results as they are."
        )
    else:
        sentences.append("Next, report the results.")
    return " ".join(sentences)


def _outlook(books: Books, decisions: pd.DataFrame) -> str:
    """Say how many of the decisions that rest on the model it expects to be wrong."""
    believed = decisions[decisions["basis"].isin(BY_BELIEF)]
    if books.settings.classes:
        return f" The model expects {(1 - decisions['probability']).sum():,.1f} wrong labels."
    missed = believed.loc[~believed["included"], "probability"]
    if missed.empty:
        return ""
    return f" The model expects {missed.sum():,.1f} relevant among the {len(missed):,} it excludes."


def list_warnings(model: Any, books: Books, decisions: pd.DataFrame, stage: str) -> list[str]:
    """Gather what the lead should know of the screeners and of the model."""
    is_over = PHASES[stage] == "finished" and decisions["basis"].isin(BY_BELIEF).any()
    messages = warnings_of(model, is_over)
    if is_over and not books.settings.has_crowd:  # for a team, the advice names the audit instead
        messages = [each for each in messages if each != getattr(model, "shortfall_", None)]
    return [*drift_warnings(model, books), *_unnamed_team(books), *messages]


def _whose_turn(books: Books, reached: bool) -> str:
    if books.pending.empty:
        if books.settings.has_crowd:
            return "more votes are worth buying."
        return f"more records are worth reading, by {', '.join(books.team[:SMALL_TEAM])}."
    counts = books.pending["worker"].replace("", "anybody").value_counts()[:SMALL_TEAM]
    holders = ", ".join(f"{name}: {n:,}" for name, n in counts.items())
    needless = " The recall target is reached, so they may be cancelled." if reached else ""
    return f"{len(books.pending):,} requests are still open ({holders}).{needless}"


def _unnamed_team(books: Books) -> list[str]:
    names = sorted(set(books.human["worker"]) - {""})
    if books.settings.screeners or books.settings.workers or not 0 < len(names) <= SMALL_TEAM:
        return []
    return [
        f"The answers of {preview(names, SMALL_TEAM)} are weighed as a crowd's, so the model may "
        "overrule them. If they are the review's screeners, add them to the team (--screener)."
    ]
