"""Fit the models to a campaign once, and derive its results, status and reports from that fit."""

import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skcrowd.audit import AuditSize, audit_size
from skcrowd.campaign.asking._model import Classifier, Snapshot, template_for
from skcrowd.campaign.asking._planning import note_target
from skcrowd.campaign.asking._protocols import find_conflicts
from skcrowd.campaign.asking._requests import worksheet
from skcrowd.campaign.decisions._of_record import decide
from skcrowd.campaign.reports._course import ENDINGS, Course
from skcrowd.campaign.reports._prisma import Flow, write_methods
from skcrowd.campaign.reports._rendering import TEMPLATES, line_chart
from skcrowd.campaign.reports._results import for_every_record, tabulate, with_citations
from skcrowd.campaign.reports._status import AGREEMENT, CAVEAT, CONFIDENCE, Status, cost_lines
from skcrowd.campaign.storage._database import Database, read_texts, transaction
from skcrowd.campaign.storage._pool import Pool
from skcrowd.metrics import cohen_kappa

N_CLOSE_CALLS, N_PAIRS = 15, 15


class Assessment:
    """The decisions of record, and what is reported of them. `Campaign` describes each.

    With a `change`, they are what they would be after it. The file stays as it is.
    """

    def __init__(
        self, path: Path, model: Classifier | None, change: Callable[[Database], Any] | None = None
    ) -> None:
        with transaction(path, trial=change is not None) as db:
            if change is not None:
                with warnings.catch_warnings(action="ignore"):
                    change(db)
            self.snapshot = Snapshot.read(db)
        self.path, self.state, self.audits = path, self.snapshot.state, self.snapshot.audits
        self.model = self.snapshot.rebuild(template_for(model, self.state.settings))
        decisions = decide(self.model, self.state, self.audits)
        allocation = self.snapshot.allocation
        # The pairs that the lead must settle. An item that only she can answer is a conflict too.
        self.conflicts = find_conflicts(self.model, self.state, self.audits, decisions, allocation)
        is_hers = decisions.index.isin(self.conflicts["item"]) & (decisions["basis"] == "waiting")
        self.decisions = decisions.assign(basis=decisions["basis"].mask(is_hers, "conflict"))

    @cached_property
    def by_item(self) -> pd.DataFrame:
        """The decisions in words."""
        return tabulate(self.model, self.state, self.decisions)

    @cached_property
    def pool(self) -> Pool:
        """The pool that was assessed, with its texts. Those never change."""
        with transaction(self.path) as db:
            texts = Pool.read(db, whole=True).records[["text", "fields"]]
        return Pool(self.state.pool.records.join(texts))

    @property
    def results(self) -> pd.DataFrame:
        """The decisions in words, with a row for each duplicate too."""
        return for_every_record(self.by_item, self.pool)

    @cached_property
    def course(self) -> Course:
        """Whether screening goes on. It plans a batch, which leaves the model's beliefs alone."""
        return Course(self.model, self.snapshot, self.decisions, self.conflicts["item"].nunique())

    @cached_property
    def status(self) -> Status:
        """Where the campaign stands."""
        return Status(self.course, self.by_item)

    def note_course(self) -> None:
        """Log that the target is met or that screening has ended, unless the log has that."""
        state, ending = self.state, self.course.ending
        if self.course.reached:
            note_target(self.path, state, self.course.rule)
        is_logged = (state.since_last_answer["kind"] == "ended").any()
        if ending is not None and not is_logged and not state.is_finished:
            text = f"screening ended with {ENDINGS[ending['why']][0]}"
            state.note_finding(self.path, "ended", text, ending)

    @property
    def included(self) -> pd.Series:
        """Whether each item is included."""
        self._refuse_classes()
        return self.decisions["included"]

    def included_records(self) -> pd.DataFrame:
        """Return the decisions on the included items, with the columns that they came with."""
        results = self.by_item[self.included].drop(columns=["included", "failed"])
        return with_citations(results, self.pool)

    @cached_property
    def flow(self) -> Flow:
        """The counts for PRISMA."""
        self._refuse_classes()
        flow = Flow(self.course, self.by_item["screened_by"])
        flow.methods = write_methods(self.course, flow, self.status)
        return flow

    @property
    def expected_precision(self) -> float:
        """The share of the included items that the model expects to be relevant."""
        return self.decisions.loc[self.included, "probability"].sum() / max(self.included.sum(), 1)

    def audit_size(self, target_recall: float, n_misses: int, confidence: float) -> AuditSize:
        """Plan an audit."""
        included, precision = self.included, self.expected_precision
        return audit_size(
            included, target_recall, precision=precision, n_misses=n_misses, confidence=confidence
        )

    def conflict_sheet(self) -> pd.DataFrame:
        """Lay the conflicts out to be answered."""
        with transaction(self.path) as db:
            return worksheet(db, self.state, self.conflicts)

    def html(self, template: str = "report.html") -> str:
        """Return the report, or with "summary.html" only its sections."""
        calls = close_calls(self.by_item)
        with transaction(self.path) as db:
            calls = calls.assign(text=read_texts(db, self.state.pool.standing[calls.index]))
        return TEMPLATES.get_template(template).render(
            name=self.path.name,
            flow=None if self.state.settings.classes else self.flow,
            calls=calls.to_dict("records"),
            **sections(self.snapshot, self.status),
        )

    def _refuse_classes(self) -> None:
        if self.state.settings.classes:
            raise ValueError(
                "A campaign of classes excludes nothing, so it has no audit and no PRISMA flow."
            )


def effect_of(path: Path, model: Classifier | None, change: Callable[[Database], Any]) -> str:
    """Say how a change of settings would alter the included records, if at all.

    Why screening has ended, if it has, is logged first, since the change would hide that.
    """
    after, before = Assessment(path, model, change), Assessment(path, model)
    before.note_course()
    then, now = (set(np.flatnonzero(each.included)) for each in (before, after))
    if then == now:
        return ""
    return (
        f"This changes the included records from {len(then):,} to {len(now):,}: "
        f"{len(now - then):,} come in, and {len(then - now):,} go out."
    )


def sections(snapshot: Snapshot, status: Status) -> dict[str, Any]:
    """Return what the template needs beside the flow and the close calls."""
    return {
        "state": snapshot.state,
        "settings": snapshot.state.settings,
        "status": status,
        "costs": cost_lines(status),
        "pairs": _pairs(snapshot),
        "progress": _progress(status, snapshot),
        "notes": {"agreement": AGREEMENT, "caveat": CAVEAT, "confidence": CONFIDENCE},
    }


def close_calls(results: pd.DataFrame) -> pd.DataFrame:
    """Select the excluded items that are likeliest to be relevant, or the least likely labels."""
    if "label" in results:
        return results.nsmallest(N_CLOSE_CALLS, "probability")
    return results[~results["included"]].nlargest(N_CLOSE_CALLS, "probability")


def _pairs(snapshot: Snapshot) -> list[tuple[str, Any]]:
    """Return the pairs of workers that share the most items, each with its predicate."""
    pairs = []
    for name in snapshot.votes.predicates.tolist():
        table = cohen_kappa(snapshot.votes.select(name)).nlargest(N_PAIRS, "n_items")
        pairs += [(name, pair) for pair in table.itertuples()]
    return sorted(pairs, key=lambda each: -each[1].n_items)[:N_PAIRS]


def _progress(status: Status, snapshot: Snapshot) -> str:
    """Draw the model's estimates at each batch, against the votes so far."""
    state, batches = snapshot.state, snapshot.batches[snapshot.batches["total_votes"] > 0]
    votes, now = [*batches["total_votes"], len(state.charges)], status.expected_quality["estimate"]
    measures = ["accuracy"] if status.classes else ["recall", "precision"]
    shares = {name: [*batches[f"expected_{name}"], now[name]] for name in measures}
    is_new = ~state.entries.loc[state.charges.index, "item"].duplicated().to_numpy()
    shares["share voted on"] = [min(is_new[:n].sum() / status.n_items, 1) for n in votes]
    lines = {name: zip(votes, values, strict=True) for name, values in shares.items()}
    return line_chart(lines, "Votes", right=max(votes), top=1)
