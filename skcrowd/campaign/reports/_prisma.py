"""The flow of records through title and abstract screening, as PRISMA 2020 asks for it."""

from dataclasses import dataclass
from textwrap import fill

import numpy as np
import pandas as pd

from skcrowd.campaign.decisions._of_record import BY_AUTOMATION, UNSETTLED
from skcrowd.campaign.reports._diagram import Count, Step, flow_diagram
from skcrowd.campaign.reports._results import reasons_in_words
from skcrowd.campaign.storage._books import Books

UNNAMED_SOURCE = "Source not recorded"
BY_SEARCHES = "Identification of studies via databases and registers"
BY_OTHER_METHODS = "Identification of studies via other methods"
TO_FILL_IN = "The empty counts are yours to fill in, once the full texts are read."
UNFINISHED = "Screening is not finished, so these counts may change."


@dataclass(frozen=True)
class Flow:
    """The figures of `Campaign.prisma`, where they are described."""

    databases: dict[str, int]
    registers: dict[str, int]
    screened: int
    read: int
    audited_only: int
    known: int
    excluded_by_people: int
    reasons: dict[str, int]
    excluded_by_model: int
    excluded_by_machine: int
    excluded_after_reading: int
    included_unread: int
    unsettled: int
    kept_unread: int
    other_sources: dict[str, int]
    other_excluded: int
    is_final: bool
    methods: str = ""

    @property
    def sources(self) -> dict[str, int]:
        """The records from each database and register."""
        return self.databases | self.registers

    @property
    def identified(self) -> int:
        """All records from databases and registers, duplicates too."""
        return sum(self.sources.values())

    @property
    def duplicates(self) -> int:
        """Those of them that repeat another."""
        return self.identified - self.screened

    @property
    def excluded_unread(self) -> int:
        """The records that automation excluded, and that no person answered about."""
        return self.excluded_by_model + self.excluded_by_machine

    @property
    def excluded(self) -> int:
        """The screened records that are out."""
        return self.excluded_by_people + self.excluded_unread + self.excluded_after_reading

    @property
    def sought(self) -> int:
        """The screened records that are in."""
        return self.screened - self.excluded

    @property
    def other_sought(self) -> int:
        """The records that are in, and that only other methods found."""
        return sum(self.other_sources.values()) - self.other_excluded

    @property
    def included(self) -> int:
        """All records that are in."""
        return self.sought + self.other_sought

    def table(self) -> pd.DataFrame:
        """Return a row per count: its `box` of the diagram, any `detail`, and the `records`."""
        rows = []
        for heading, steps in self._branches().items():
            suffix = " (other methods)" if heading == BY_OTHER_METHODS else ""
            for count in (count for step in steps for count in (*step.main, *step.side)):
                if count.total is not None:
                    lines = [("", count.total), *count.details]
                    rows += [(count.title + suffix, detail, n) for detail, n in lines]
        return pd.DataFrame(rows, columns=["box", "detail", "records"])

    def diagram(self) -> str:
        """Return the flow diagram as SVG."""
        note = TO_FILL_IN if self.is_final else f"{UNFINISHED} {TO_FILL_IN}"
        return flow_diagram(self._branches(), note)

    def __str__(self) -> str:
        rows = self.table().itertuples(index=False)
        lines = [f"{n:>9,}  {'  ' + detail if detail else box}" for box, detail, n in rows]
        return "\n".join([*lines, "", fill(self.methods, 88)])

    def _branches(self) -> dict[str, list[Step]]:
        not_retrieved = [Count("Reports not retrieved")]
        assessed = Step(
            [Count("Reports assessed for eligibility")], [Count("Reports excluded, by reason")]
        )
        sought = {
            "Known to be relevant beforehand": self.known,
            "Included unread": self.included_unread,
            "In conflict, or lacking an answer": self.unsettled,
        }
        branches = {
            BY_SEARCHES: [
                self._identification(),
                self._screening(),
                Step([_count("Reports sought for retrieval", self.sought, sought)], not_retrieved),
                assessed,
                Step(
                    [Count("Studies included in review"), Count("Reports of included studies")], []
                ),
            ]
        }
        if self.other_sources:
            identified = sum(self.other_sources.values())
            excluded = [Count("Records excluded", self.other_excluded)] * bool(self.other_excluded)
            branches[BY_OTHER_METHODS] = [
                Step([_count("Records identified", identified, self.other_sources)], excluded),
                Step([], []),
                Step([Count("Reports sought for retrieval", self.other_sought)], not_retrieved),
                assessed,
                Step([], []),
            ]
        return branches

    def _identification(self) -> Step:
        identified = [
            _count(f"Records identified from {kind}", sum(sources.values()), sources)
            for kind, sources in {"databases": self.databases, "registers": self.registers}.items()
        ]
        removed = [
            Count("Records removed before screening:"),
            Count("Duplicate records removed", self.duplicates, is_part=True),
            Count("Records marked as ineligible by automation tools", 0, is_part=True),
            Count("Records removed for other reasons", 0, is_part=True),
        ]
        return Step(identified, removed)

    def _screening(self) -> Step:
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
        excluded = [
            Count("Records excluded", self.excluded),
            _count("Excluded by people", self.excluded_by_people, self.reasons, is_part=True),
            _count(
                "Excluded by automation tools", sum(automated.values()), automated, is_part=True
            ),
        ]
        return Step([_count("Records screened", self.screened, screened)], excluded)


def count_flow(books: Books, decisions: pd.DataFrame, screened_by: pd.Series, phase: str) -> Flow:
    """Count the records. A work counts under other methods only if no search found it."""
    records = books.pool.listed.fillna({"source": UNNAMED_SOURCE})
    is_searched = np.zeros(len(decisions), dtype=bool)
    is_searched[records.loc[records["kind"] != "other", "item"]] = True
    others = records[~records["is_duplicate"] & ~is_searched[records["item"]]]

    items = decisions.assign(screened_by=screened_by)[is_searched]
    is_known, is_read = items.index.isin(books.known) & items["included"], items["is_read"]
    is_automated, is_out = items["basis"].isin(BY_AUTOMATION), ~items["included"]
    is_unsettled = items["basis"].isin(UNSETTLED)
    reasons = reasons_in_words(books, items.loc[is_out & ~is_automated, "failed"]).value_counts()
    return Flow(
        databases=_by_source(records[records["kind"] == "database"]),
        registers=_by_source(records[records["kind"] == "register"]),
        screened=len(items),
        read=int((is_read & ~is_known).sum()),
        audited_only=int((items["screened_by"] == "auditor").sum()),
        known=int(is_known.sum()),
        excluded_by_people=int((is_out & ~is_automated).sum()),
        reasons=reasons.to_dict() if books.shape[1] > 1 else {},
        excluded_by_model=int((is_out & (items["screened_by"] == "model")).sum()),
        excluded_by_machine=int((is_out & (items["screened_by"] == "machine")).sum()),
        excluded_after_reading=int((is_out & is_automated & is_read).sum()),
        included_unread=int((~is_out & ~is_read).sum()),
        unsettled=int((is_unsettled & is_read).sum()),
        kept_unread=int((is_unsettled & ~is_read).sum()),
        other_sources=_by_source(others),
        other_excluded=int((~decisions["included"][~is_searched]).sum()),
        is_final=phase == "finished",
    )


def _by_source(records: pd.DataFrame) -> dict[str, int]:
    return records["source"].value_counts(sort=False).to_dict()


def _count(title: str, total: int, details: dict[str, int], is_part: bool = False) -> Count:
    return Count(title, total, tuple((name, n) for name, n in details.items() if n), is_part)
