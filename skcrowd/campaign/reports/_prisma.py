"""What a review publishes: the flow of records as PRISMA 2020 asks for it, and its methods."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from skcrowd.campaign.decisions._of_record import (
    BY_AUTOMATION,
    BY_BELIEF,
    SPLIT,
    UNANSWERED,
    UNSETTLED,
)
from skcrowd.campaign.reports._course import Course, event_log
from skcrowd.campaign.reports._rendering import TEMPLATES, Box, Line, flow_diagram
from skcrowd.campaign.reports._status import Status
from skcrowd.campaign.storage._settings import MAYBE
from skcrowd.campaign.storage._state import CampaignState
from skcrowd.votes import MISSING

UNNAMED_SOURCE, NO_REASON = "Source not recorded", "No reason given"
BY_SEARCHES = "Identification of studies via databases and registers"
BY_OTHER_METHODS = "Identification of studies via other methods"
TO_FILL_IN = "The empty counts are yours to fill in, once the full texts are read."
UNFINISHED = "Screening is not finished, so these counts may change."
# The events that a reader of the methods must know of, if they came after the first answer.
AMENDMENTS = ["protocol", "beta", "search"]


class Flow:
    """The counts that `Campaign.prisma` describes.

    A work counts under other methods only if no search found it.
    """

    def __init__(self, course: Course, status: Status) -> None:
        state, decisions, included = course.state, course.decisions, course.included
        records = state.pool.listed.fillna({"source": UNNAMED_SOURCE})
        is_searched = np.zeros(len(decisions), dtype=bool)
        is_searched[records.loc[records["kind"] != "other", "item"]] = True
        items, screened_by = decisions[is_searched], course.by_item["screened_by"][is_searched]

        self.databases = _by_source(records[records["kind"] == "database"])
        self.registers = _by_source(records[records["kind"] == "register"])
        self.sources = self.databases | self.registers
        self.identified, self.screened = sum(self.sources.values()), len(items)
        self.duplicates = self.identified - self.screened

        is_read, is_out = items["is_read"], ~items["included"]
        is_known = items.index.isin(state.known) & ~is_out
        self.read, self.known = int((is_read & ~is_known).sum()), int(is_known.sum())
        self.audited_only = int((screened_by == "auditor").sum())

        is_automated = items["basis"].isin(BY_AUTOMATION)
        words = dict(enumerate(state.settings.reasons)) | {MISSING: NO_REASON}
        reasons = items.loc[is_out & ~is_automated, "failed"].map(words)
        self.reasons = reasons.value_counts().to_dict() if state.shape[1] > 1 else {}
        self.excluded, self.excluded_by_people = int(is_out.sum()), len(reasons)
        self.excluded_by_model = int((is_out & (screened_by == "model")).sum())
        self.excluded_by_machine = int((is_out & (screened_by == "machine")).sum())
        self.excluded_unread = self.excluded_by_model + self.excluded_by_machine
        self.excluded_after_reading = int((is_out & is_automated & is_read).sum())

        is_unsettled = items["basis"].isin(UNSETTLED)
        self.sought = self.screened - self.excluded
        self.included_unread = int((~is_out & ~is_read).sum())
        self.unsettled = int((is_unsettled & is_read).sum())
        self.kept_unread = int((is_unsettled & ~is_read).sum())

        others = records[~records["is_duplicate"] & ~is_searched[records["item"]]]
        self.other_sources = _by_source(others)
        self.other_sought = int(included[~is_searched].sum())
        self.other_excluded = len(others) - self.other_sought
        self.included = self.sought + self.other_sought
        self.is_final = course.phase == "finished"
        self.methods = _methods(course, self, status)

    def table(self) -> pd.DataFrame:
        """Return a row per count: its `box` of the diagram, any `detail`, and the `records`."""
        rows = []
        for heading, steps in self._branches().items():
            suffix = " (other methods)" if heading == BY_OTHER_METHODS else ""
            lines = [line for main, side in steps for line in main + side if line.n is not None]
            rows += [(line.title + suffix, line.detail, line.n) for line in lines]
        return pd.DataFrame(rows, columns=["box", "detail", "records"])

    def diagram(self) -> str:
        """Return the flow diagram as SVG."""
        note = TO_FILL_IN if self.is_final else f"{UNFINISHED} {TO_FILL_IN}"
        return flow_diagram(self._branches(), note)

    def __repr__(self) -> str:
        rows = self.table().itertuples(index=False)
        lines = [f"{n:>9,}  {'  ' + detail if detail else box}" for box, detail, n in rows]
        return "\n".join([*lines, "", fill(self.methods, 88)])

    def _branches(self) -> dict[str, list[tuple[Box, Box]]]:
        """Return each branch's steps: a box, and beside it that of the records which leave."""
        sought = {
            "Known to be relevant beforehand": self.known,
            "Included unread": self.included_unread,
            "In conflict, or lacking an answer": self.unsettled,
        }
        lost = [Line("Reports not retrieved")]
        assessed = [Line("Reports assessed for eligibility")], [Line("Reports excluded, by reason")]
        branches = {
            BY_SEARCHES: [
                self._identification(),
                self._screening(),
                (_split("Reports sought for retrieval", sought, total=self.sought), lost),
                assessed,
                ([Line("Studies included in review"), Line("Reports of included studies")], []),
            ]
        }
        if self.other_sources:
            excluded = (
                [Line("Records excluded", self.other_excluded)] if self.other_excluded else []
            )
            branches[BY_OTHER_METHODS] = [
                (_split("Records identified", self.other_sources), excluded),
                ([], []),
                ([Line("Reports sought for retrieval", self.other_sought)], lost),
                assessed,
                ([], []),
            ]
        return branches

    def _identification(self) -> tuple[Box, Box]:
        identified = _split("Records identified from databases", self.databases)
        identified += _split("Records identified from registers", self.registers)
        return identified, [
            Line("Records removed before screening:"),
            Line("Duplicate records removed", self.duplicates, level=1),
            Line("Records marked as ineligible by automation tools", 0, level=1),
            Line("Records removed for other reasons", 0, level=1),
        ]

    def _screening(self) -> tuple[Box, Box]:
        screened = {
            "Read by people": self.read,
            "Known to be relevant beforehand": self.known,
            "By automation alone": self.screened - self.read - self.known - self.kept_unread,
            "Kept in, for want of a reader": self.kept_unread,
        }
        automated = {
            "Unread, by the classifier": self.excluded_by_machine,
            "Unread, with a model's votes": self.excluded_by_model,
            "Read, but not ruled out by people": self.excluded_after_reading,
        }
        return _split("Records screened", screened), [
            Line("Records excluded", self.excluded),
            *_split("Excluded by people", self.reasons, level=1, total=self.excluded_by_people),
            *_split("Excluded by automation tools", automated, level=1),
        ]


def _by_source(records: pd.DataFrame) -> dict[str, int]:
    return records["source"].value_counts(sort=False).to_dict()


def _split(title: str, parts: dict[str, int], level: int = 0, total: int | None = None) -> Box:
    """Return a count, which by default is the sum of its parts, and those that are not zero."""
    head = Line(title, sum(parts.values()) if total is None else total, level)
    return [head, *(Line(title, n, level + 1, detail) for detail, n in parts.items() if n)]


def _methods(course: Course, flow: Flow, status: Status) -> str:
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
        **_from_the_log(course),
        n_answers=len(state.answers),
        is_all_read=state.count(state.by_people).any(axis=1).all() and not is_waiting.any(),
        agreed=_shares_agreed(state),
        audits=course.audits.all,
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


def _from_the_log(course: Course) -> dict[str, Any]:
    """Return the protocol at the first answer, the amendments, and the instructions last used."""
    events = event_log(course.state).query("n_answers > 0")
    is_whole = not (events["kind"] == "upgraded").any()
    is_late = events.index.isin(course.state.since_last_answer.index) & (
        course.phase != "screening"
    )

    def before(name: str, among: pd.DataFrame) -> Any:
        earlier = [facts["before"] for facts in among.loc[among["kind"] == name, "facts"]]
        return earlier[0] if earlier else getattr(course.state.settings, name)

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
