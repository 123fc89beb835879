"""A campaign's audits: the decisions as they stood, the sample, and the expert's answers."""

import json

import numpy as np
import pandas as pd

from skcrowd._utils import Array
from skcrowd.audit import RecallBound, recall_bound
from skcrowd.campaign._books import Books
from skcrowd.campaign._cells import BLANK, MAYBE, labels_of, refuse, rows_of
from skcrowd.campaign._pool import read_texts
from skcrowd.campaign._storage import Database, insert, log, select


class Audits:
    """A snapshot of the audits. Only the latest one gives a bound."""

    def __init__(self, db: Database) -> None:
        latest = "SELECT audit, confidence, included FROM audits ORDER BY audit DESC"
        row: tuple[int, float, str] = db.execute(latest).fetchone() or (0, 0.0, "[]")
        self.number, self.confidence, included = row
        self.included = np.array(json.loads(included), dtype=bool)
        self.samples = select(db, "SELECT * FROM samples ORDER BY sample", label=float)
        self.sample = self.samples[self.samples["audit"] == self.number]

    def bound(self) -> RecallBound:
        """Return what the latest audit shows so far."""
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


def start_audit(db: Database, included: Array, rows: Array, confidence: float) -> None:
    """Freeze the decisions and the sample."""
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
    question = "audit: " + " AND ".join(books.settings.predicates)
    return pd.DataFrame(
        {"item": books.ids[rows], "predicate": question, "text": read_texts(db, rows)}
    ).assign(label=None)


def record_verdicts(db: Database, books: Books, table: pd.DataFrame) -> RecallBound:
    """Store the expert's answers and return the bound. A "maybe" leaves its item unanswered."""
    audits = Audits(db)
    if not audits.number:
        raise ValueError("No audit has been drawn; draw its sample first.")
    labels = labels_of(table)
    table, labels = table[labels != BLANK], labels[labels != BLANK]
    rows = rows_of(table, books.ids)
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
    db.executemany(
        "UPDATE samples SET label = ? WHERE sample = ?",
        zip(
            [None if label == MAYBE else label for label in labels.tolist()],
            audits.sample.set_index("item").loc[rows, "sample"].tolist(),
            strict=True,
        ),
    )
    return Audits(db).bound()
