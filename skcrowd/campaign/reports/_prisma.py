"""The flow of records through title and abstract screening, as PRISMA 2020 asks for it."""

from dataclasses import dataclass, replace
from textwrap import fill

import numpy as np
import pandas as pd

from skcrowd._utils import Array
from skcrowd.campaign.decisions._auditing import Audits
from skcrowd.campaign.reports._charts import Box, flow_diagram
from skcrowd.campaign.reports._rendering import TEMPLATES
from skcrowd.campaign.reports._status import Status
from skcrowd.campaign.storage._books import Books

UNNAMED_SOURCE, NO_REASON = "Source not recorded", "No reason given"


@dataclass(frozen=True)
class Flow:
    """The figures of `Campaign.prisma`, where they are described."""

    sources: dict[str, int]
    duplicates: int
    excluded_by_model: int
    excluded_by_machine: int
    screened: int
    audited_only: int
    excluded_by_people: int
    reasons: dict[str, int]
    excluded_after_reading: int
    included: int
    included_unread: int
    methods: str = ""

    @property
    def identified(self) -> int:
        """All records, duplicates too."""
        return sum(self.sources.values())

    @property
    def excluded_unread(self) -> int:
        """The records that automation excluded, and that no person answered about."""
        return self.excluded_by_model + self.excluded_by_machine

    def table(self) -> pd.DataFrame:
        """Return a row per count: its `box` of the diagram, any `detail`, and the `records`."""
        boxes = [box for _, main, side in self._stages() for box in (main, *side)]
        rows = [
            (box.title, detail, n) for box in boxes for detail, n in [("", box.total), *box.details]
        ]
        return pd.DataFrame(rows, columns=["box", "detail", "records"])

    def diagram(self) -> str:
        """Return the flow diagram as SVG."""
        return flow_diagram(self._stages())

    def __str__(self) -> str:
        rows = self.table().itertuples(index=False)
        lines = [f"{n:>9,}  {'  ' + detail if detail else box}" for box, detail, n in rows]
        return "\n".join([*lines, "", fill(self.methods, 88)])

    def _stages(self) -> list[tuple[str, Box, list[Box]]]:
        """Return the stages from top to bottom, each with its box and what leaves it."""
        unread = {
            "On a model's votes": self.excluded_by_model,
            "By the classifier": self.excluded_by_machine,
        }
        removed = [
            Box("Duplicate records removed", self.duplicates),
            _box("Marked as ineligible by automation, unread", self.excluded_unread, unread),
        ]
        excluded = [_box("Records excluded by people", self.excluded_by_people, self.reasons)]
        if self.included_unread:
            removed.append(Box("Passed on by automation, unread", self.included_unread))
        if self.excluded_after_reading:
            excluded.append(Box("Read, but excluded by automation", self.excluded_after_reading))
        screened = {"Read only in an audit": self.audited_only}
        sought = {"Of which unread": self.included_unread}
        return [
            ("Identification", _box("Records identified", self.identified, self.sources), removed),
            ("Screening", _box("Records screened by people", self.screened, screened), excluded),
            (
                "Retrieval",
                _box("Included: reports sought for retrieval", self.included, sought),
                [],
            ),
        ]


def count_flow(
    books: Books, records: pd.DataFrame, decisions: pd.DataFrame, audits: Audits, status: Status
) -> Flow:
    """Count the records. A record is credited to people only for what people said of it."""
    included, screened_by = decisions["included"].to_numpy(), decisions["screened_by"].to_numpy()
    is_read = np.isin(screened_by, ["people", "auditor"])
    is_rejected, reasons = _rejections(books, decisions["failed"].to_numpy())
    is_rejected[audits.verdicts().index] = True  # if it is excluded, then the auditor said no
    is_rejected &= ~included
    named = pd.Series(reasons[is_rejected]).value_counts()
    flow = Flow(
        sources=records["source"].fillna(UNNAMED_SOURCE).value_counts(sort=False).to_dict(),
        duplicates=int(records["is_duplicate"].sum()),
        excluded_by_model=int((~included & (screened_by == "model")).sum()),
        excluded_by_machine=int((~included & (screened_by == "machine")).sum()),
        screened=int(is_read.sum()),
        audited_only=int((screened_by == "auditor").sum()),
        excluded_by_people=int(is_rejected.sum()),
        reasons=named.to_dict() if len(books.settings.questions) > 1 else {},
        excluded_after_reading=int((~included & is_read & ~is_rejected).sum()),
        included=int(included.sum()),
        included_unread=int((included & ~is_read).sum()),
    )
    votes = books.by_people[books.by_people["gold"] == 0]
    methods = TEMPLATES.get_template("methods.txt").render(
        flow=flow,
        status=status,
        settings=books.settings,
        n_people=votes.loc[votes["worker"] != "", "worker"].nunique(),
        n_answers=len(votes),
        n_unsigned=(votes["worker"] == "").sum(),
        n_twice=(books.count(votes).max(axis=1) > 1).sum(),
        models=sorted(set(books.votes["worker"]) & set(books.settings.model_voters)),
        retracted=len(books.retracted),
    )
    return replace(flow, methods=" ".join(methods.split()))


def _rejections(books: Books, failed: Array) -> tuple[Array, Array]:
    """Return where people's answers are enough to fail the rule, and the reason they gave most."""
    logic, predicates = books.settings.logic, books.settings.predicates
    answers = books.human[
        (books.human["gold"] == 1)
        | ~books.count(books.gold).flat[books.pairs(books.human)].astype(bool)
    ]
    n_no, n_yes = (books.count(answers[answers["label"] == label]) for label in (0, 1))
    # What people said of each predicate, at its least favourable, and 0.5 where they said nothing.
    worst = np.where(logic.wanted < 0, (n_yes > n_no)[:, : len(predicates)], 1 - logic.wanted)
    n_against = np.where(worst, n_yes[:, : len(predicates)], n_no[:, : len(predicates)])
    said = np.where(n_against > 0, worst, 0.5)
    fails = logic.proba([(1 - column, column) for column in said.T])[1] == 0

    readings = answers[answers["reason"].isin(predicates)]
    np.add.at(
        n_against, (readings["item"], pd.Index(predicates).get_indexer(readings["reason"])), 1
    )
    likeliest = (n_against + (failed[:, None] == np.array(predicates, dtype=object)) / 2).argmax(
        axis=1
    )
    worded = np.array(books.settings.reasons, dtype=object)[likeliest]
    return fails | n_no[:, len(predicates) :].any(axis=1), np.where(
        n_against.any(axis=1), worded, NO_REASON
    )


def _box(title: str, total: int, details: dict[str, int]) -> Box:
    return Box(title, total, tuple((name, n) for name, n in details.items() if n))
