"""A campaign's audits: the decisions as they stood, the sample, and the expert's answers."""

from __future__ import annotations

import json
from math import floor
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from skcrowd._utils import Array
from skcrowd.campaign.answers._cells import BLANK, MAYBE, labels_of, refuse, rows_of
from skcrowd.campaign.answers._texts import check_texts
from skcrowd.campaign.storage._books import Books
from skcrowd.campaign.storage._database import Database, decoding, insert, log, read_texts, select
from skcrowd.campaign.storage._settings import Settings

if TYPE_CHECKING:
    from skcrowd.audit import RecallBound
    from skcrowd.campaign.reports._status import Status


class Audits:
    """A snapshot of the audits. Only the latest one gives a bound."""

    def __init__(self, db: Database) -> None:
        latest = "SELECT audit, confidence, included FROM audits ORDER BY audit DESC"
        row: tuple[int, float, str] = db.execute(latest).fetchone() or (0, 0.0, "[]")
        self.number, self.confidence, included = row
        with decoding("audits"):
            self.included = np.array(json.loads(included), dtype=bool)
            self.samples = select(db, "SELECT * FROM samples ORDER BY sample", label=float)
            if not self.samples["item"].between(0, len(self.included) - 1).all():
                raise ValueError("a sampled item is out of range")
        self.sample = self.samples[self.samples["audit"] == self.number]

    def bound(self) -> RecallBound:
        """Return what the latest audit shows so far."""
        from skcrowd.audit import recall_bound

        return recall_bound(
            self.included, self.sample["item"], self.sample["label"], self.confidence
        )

    def verdicts(self) -> pd.Series:
        """Return the expert's last word on each item that has one, by row number."""
        return self.samples.dropna().groupby("item")["label"].last().astype(bool)

    def n_changed(self, included: Array) -> int:
        """Count the items that were added or decided otherwise since, except by the expert."""
        if not self.number:
            return 0
        changed = included[: len(self.included)] != self.included
        changed[self.verdicts().index] = False
        return int(changed.sum()) + len(included) - len(self.included)


def start_audit(db: Database, included: Array, size: tuple[int, int], confidence: float) -> None:
    """Freeze the decisions, and draw a sample of them."""
    from skcrowd.audit import draw_audit

    # A stream of its own, so that the sample is unrelated to the items asked about.
    rng = np.random.RandomState([Settings.read(db).random_state, Audits(db).number])
    rows = draw_audit(included, size, rng)
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be above 0 and below 1; got {confidence}.")
    frozen = json.dumps(included.astype(int).tolist(), separators=(",", ":"))
    number = log(db, "audits", confidence=confidence, included=frozen)
    insert(db, "samples", pd.DataFrame({"audit": number, "item": rows}))


def audit_sheet(db: Database, books: Books) -> pd.DataFrame:
    """Lay out the unanswered part of the sample, with no hint of any decision."""
    sample = Audits(db).sample
    rows = sample.loc[sample["label"].isna(), "item"].to_numpy()
    # No predicate has this name, so the sheet cannot be told as votes by mistake.
    question = "audit: " + books.settings.rule_text
    return pd.DataFrame(
        {"item": books.ids[rows], "predicate": question, "text": read_texts(db, rows)}
    ).assign(label=None)


def read_verdicts(db: Database, books: Books, table: pd.DataFrame) -> dict[int, int | None]:
    """Validate the expert's answers, and return those that are news, by the sample's number.

    A "maybe" leaves its item unanswered.
    """
    audits = Audits(db)
    if not audits.number:
        raise ValueError("No audit has been drawn; draw its sample first.")
    labels = labels_of(table)
    table, labels = table[labels != BLANK], labels[labels != BLANK]
    rows = rows_of(table, books.ids, books.aliases)
    check_texts(db, table, books.ids, rows, np.zeros(len(rows), dtype=bool))
    refuse(
        table,
        ~np.isin(rows, audits.sample["item"]),
        lambda _: "has an item outside the audit's sample; only random items can bound recall.",
    )
    refuse(
        table,
        labels != pd.Series(labels).groupby(rows).transform("first"),
        lambda _: "contradicts an earlier row; expected one answer per item, on all predicates.",
    )
    sample = audits.sample.set_index("item").loc[rows].fillna(MAYBE)
    told = zip(sample["sample"].tolist(), sample["label"], labels.tolist(), strict=True)
    return {number: None if new == MAYBE else new for number, old, new in told if old != new}


def record_verdicts(db: Database, verdicts: dict[int, int | None]) -> RecallBound:
    """Store the expert's answers and return the bound."""
    rows = [(label, number) for number, label in verdicts.items()]
    db.executemany("UPDATE samples SET label = ? WHERE sample = ?", rows)
    return Audits(db).bound()


def audit_text(status: Status) -> str:
    """Say what the audit shows, and what it no longer covers."""
    if status.audit is None:
        return "No audit yet, so recall is unverified."
    text = bound_text(status.audit)
    if status.n_changed_since_audit:
        text += (
            f" The bound is for the decisions when the sample was drawn; "
            f"{status.n_changed_since_audit:,} have changed since."
        )
    if status.n_audits > 1:
        text += f" This is audit {status.n_audits}: report the earlier ones with it."
    return text


def bound_text(bound: RecallBound) -> str:
    """Put a bound in words."""
    text = (
        f"Audit: recall is at least {rounded_down(bound.lower)}, "
        f"with {bound.confidence * 100:g}% confidence. Items sampled: {bound.n_sampled:,}. "
        f"Wrongly excluded among them: {bound.n_misses:,}."
    )
    if bound.n_unanswered:
        text += f" Unanswered, and counted as errors until answered: {bound.n_unanswered:,}."
    return text


def rounded_down(lower: float) -> str:
    """Write a lower bound so that it still holds."""
    return f"{floor(round(lower * 1000, 6)) / 1000:.3f}"
