"""All that follows from one fit of the models to a campaign as it stands."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from skcrowd.audit import AuditSize, audit_size
from skcrowd.campaign.asking._assignment import find_conflicts, who_said_what, worksheet
from skcrowd.campaign.asking._model import Classifier, Snapshot, template_for
from skcrowd.campaign.decisions._auditing import Audits
from skcrowd.campaign.decisions._results import decide, with_duplicates
from skcrowd.campaign.reports._prisma import Flow, count_flow
from skcrowd.campaign.reports._report import close_calls, render
from skcrowd.campaign.reports._status import Status, take_stock
from skcrowd.campaign.storage._database import read_texts, transaction
from skcrowd.campaign.storage._pool import as_given, kept, read_records


class Assessment:
    """The decisions, and what is reported of them. `Campaign` describes each."""

    def __init__(self, path: Path, model: Classifier | None) -> None:
        with transaction(path) as db:
            self.snapshot, self.audits = Snapshot.read(db), Audits(db)
            self.records = read_records(db, whole=False)
        self.path, self.books = path, self.snapshot.books
        self.model = self.snapshot.rebuild(template_for(model, self.books.settings))
        self.decisions = decide(self.model, self.books, self.audits.verdicts())

    @property
    def results(self) -> pd.DataFrame:
        """The decisions, with a row for each duplicate too."""
        return with_duplicates(self.decisions, self.records)

    @cached_property
    def conflicts(self) -> pd.DataFrame:
        """The pairs for an adjudicator, by their numbers."""
        return find_conflicts(self.model, self.books)

    @cached_property
    def status(self) -> Status:
        """Where the campaign stands."""
        return take_stock(
            self.model, self.snapshot, self.decisions, self.audits, len(self.conflicts)
        )

    @property
    def included(self) -> pd.Series:
        """Whether each item is included."""
        self._refuse_classes()
        return self.decisions["included"]

    def included_records(self) -> pd.DataFrame:
        """Return the decisions on the included items, with the columns that they came with."""
        decisions = self.decisions[self.included].drop(columns=["included", "failed"])
        with transaction(self.path) as db:
            records = kept(read_records(db)).iloc[decisions.index]
        given = as_given(records).drop(columns="item", errors="ignore")
        given = given.rename(columns={name: f"{name}.1" for name in decisions})
        return decisions.reset_index(drop=True).join(given.loc[:, given.fillna("").ne("").any()])

    @cached_property
    def flow(self) -> Flow:
        """The counts for PRISMA."""
        self._refuse_classes()
        return count_flow(self.books, self.records, self.decisions, self.audits, self.status)

    def audit_size(self, target_recall: float, n_misses: int, confidence: float) -> AuditSize:
        """Plan an audit."""
        included = self.included
        precision = self.decisions.loc[included, "probability"].sum() / max(included.sum(), 1)
        return audit_size(
            included, target_recall, precision=precision, n_misses=n_misses, confidence=confidence
        )

    def conflict_sheet(self, with_answers: bool = False) -> pd.DataFrame:
        """Lay the conflicts out to be answered, and perhaps add the `answers` so far in words."""
        with transaction(self.path) as db:
            sheet = worksheet(db, self.books, self.conflicts)
        return (
            sheet.assign(answers=who_said_what(self.books, self.conflicts))
            if with_answers
            else sheet
        )

    def html(self, template: str = "report.html") -> str:
        """Return the report, or with "summary.html" only its sections."""
        calls = close_calls(self.decisions)
        with transaction(self.path) as db:
            calls = calls.assign(text=read_texts(db, calls.index))
        flow = None if self.books.settings.classes else self.flow
        return render(
            template, self.path.name, self.snapshot, self.status, self.decisions, calls, flow
        )

    def _refuse_classes(self) -> None:
        if self.books.settings.classes:
            raise ValueError(
                "A campaign of classes excludes nothing, so it has no audit and no PRISMA flow."
            )
