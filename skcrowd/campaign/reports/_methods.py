"""A paragraph for a review's methods: who read what, what automation did, and every audit."""

from typing import Any

import pandas as pd

from skcrowd.campaign.decisions._of_record import BY_AUTOMATION, BY_BELIEF, SPLIT, UNANSWERED
from skcrowd.campaign.reports._course import Course, event_log
from skcrowd.campaign.reports._prisma import Flow
from skcrowd.campaign.reports._rendering import TEMPLATES
from skcrowd.campaign.reports._status import Status
from skcrowd.campaign.storage._settings import MAYBE
from skcrowd.campaign.storage._state import CampaignState

# The events that a reader of the methods must know of, if they came after the first answer.
AMENDMENTS = ["protocol", "beta", "search"]


def write_methods(course: Course, flow: Flow, status: Status) -> str:
    """Fill in the template. The counts of reading are of all items, however they were found."""
    state, decisions = course.state, course.decisions
    team = state.by_team.drop_duplicates(["item", "worker"])
    crowd = state.by_crowd
    labels = state.team_votes.groupby(["item", "predicate"])["label"]
    disagreed = labels.nunique().loc[lambda n: n > 1].index.get_level_values("item")

    basis, before, included = decisions["basis"], decisions["before_lead"], decisions["included"]
    has_maybe = state.count(state.by_team[state.by_team["label"] == MAYBE]).any(axis=1)
    is_settled = basis.isin(["lead", "audit"]) & (has_maybe | (before == SPLIT))
    is_overturned = (before >= 0) & (before != included) & ~is_settled
    is_automated = basis.isin(BY_AUTOMATION)
    is_read, is_waiting = decisions["is_read"], basis == "waiting"
    is_by_lead_alone = (basis == "lead") & (before == UNANSWERED) & ~is_settled
    methods = TEMPLATES.get_template("methods.txt").render(
        flow=flow,
        status=status,
        settings=state.settings,
        rests_on_model=basis.isin(BY_BELIEF).any(),
        course=course,
        **_from_the_log(state, course),
        n_answers=len(state.answers),
        is_all_read=state.count(state.by_people).any(axis=1).all() and not is_waiting.any(),
        agreed=_shares_agreed(state),
        audits=course.snapshot.audits.all,
        readers=team["worker"].value_counts().sort_index().to_dict(),
        n_read=team["item"].nunique(),
        n_read_twice=int((team["item"].value_counts() > 1).sum()),
        n_crowd_answers=len(crowd),
        n_crowd_items=crowd["item"].nunique(),
        n_crowd_names=crowd.loc[crowd["worker"] != "", "worker"].nunique(),
        n_retracted=len(set(state.retracted) & set(state.log["worker"])),
        models=sorted(set(state.votes["worker"]) & set(state.settings.model_voters)),
        language_models=_language_models(state),
        n_outvoted=int((decisions.index.isin(disagreed) & (before >= 0)).sum()),
        n_unsettled=int((basis == "conflict").sum()),
        n_settled=int(is_settled.sum()),
        n_overturned=int((is_overturned & basis.isin(["lead", "known"])).sum()),
        n_overturned_in_audit=int((is_overturned & (basis == "audit")).sum()),
        n_audited_only=int((is_read & ~state.count(state.by_people).any(axis=1)).sum()),
        n_maybes=len(state.by_team) - len(state.team_votes),
        n_by_lead_alone=int(is_by_lead_alone.sum()),
        n_waiting=int((is_waiting & is_read).sum()),
        n_waiting_unread=int((is_waiting & ~is_read).sum()),
        n_excluded_by_people=int((~included & ~is_automated).sum()),
        n_excluded_unread=int((~included & is_automated & ~is_read).sum()),
        n_excluded_after_reading=int((~included & is_automated & is_read).sum()),
        n_included_unread=int((included & ~is_read & ~is_waiting).sum()),
    )
    return " ".join(methods.split())


def _from_the_log(state: CampaignState, course: Course) -> dict[str, Any]:
    """Return the protocol at the first answer, the amendments, and the instructions last used."""
    events = event_log(state).query("n_answers > 0")
    is_whole = not (events["kind"] == "upgraded").any()
    is_late = events.index.isin(state.since_last_answer.index) & (course.phase != "screening")

    def before(name: str, among: pd.DataFrame) -> Any:
        earlier = [facts["before"] for facts in among.loc[among["kind"] == name, "facts"]]
        return earlier[0] if earlier else getattr(state.settings, name)

    is_reworded = (events["kind"] == "criteria") & ~is_late
    is_told = events["kind"].isin(AMENDMENTS) | is_reworded
    if course.ending is None:  # so these may be why it ended
        is_told |= is_late & events["kind"].isin(["budget", "team"])
    told = events.assign(is_late=is_late).loc[is_told, ["n_answers", "is_late", "text"]]
    return {
        "protocol": before("protocol", events) if is_whole else None,
        "amendments": told[told.ne(told.shift()).any(axis=1)].to_numpy().tolist(),
        "criteria": before("criteria", events[is_late]),
        "had_one_version": is_whole and not is_reworded.any(),
    }


def _shares_agreed(state: CampaignState) -> dict[str, float]:
    """Return, by question, the share of the items with several people's votes where all agree."""
    labels = state.human[state.human["gold"] == 0].groupby(["predicate", "item"])["label"]
    shares = (labels.nunique() == 1)[labels.size() > 1].groupby("predicate").mean()
    return {state.settings.questions[number]: share for number, share in shares.items()}


def _language_models(state: CampaignState) -> list[dict[str, Any]]:
    """Describe each language model that skcrowd asked, and whose answers count."""
    described = []
    for name, description in state.settings.language_models.items():
        said, rows = (table[table["worker"] == name] for table in (state.standing, state.usage))
        if len(said := said[said["answer"].notna()]):  # a blank text is never sent
            facts = {
                "name": name,
                "n_records": said["item"].nunique(),
                "n_abstentions": int((said["label"] == MAYBE).sum()),
                "served_by": sorted(set(rows["served_by"]) - {"", description["model"]}),
                "confidence_from": set(rows["confidence_from"]) - {""},
            }
            described.append(description | facts)
    return described
