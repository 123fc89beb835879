"""A campaign's audits: the decisions as they stood, the sample, and the expert's answers."""

from __future__ import annotations

import json
from math import floor
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from skcrowd._utils import Array
from skcrowd.campaign.storage._database import (
    Database,
    decoding,
    insert,
    log,
    note,
    read_texts,
    select,
)
from skcrowd.campaign.storage._settings import Settings
from skcrowd.campaign.storage._state import Pool
from skcrowd.votes import MISSING

if TYPE_CHECKING:
    from skcrowd.audit import RecallBound

_SAMPLES = "SELECT sample, audit, item AS record, label, after_vote, turn FROM samples ORDER BY 1"


class Audit(NamedTuple):
    """One draw, and what has been answered of it."""

    number: int
    confidence: float
    is_cancelled: bool
    included: pd.Series  # the frozen decisions, by the record that stood for each item
    sample: pd.DataFrame  # with whether each record `was_included`

    @property
    def bound(self) -> RecallBound:
        """What it shows so far."""
        from skcrowd.audit import recall_bound

        rows = self.included.index.get_indexer(self.sample["record"])
        return recall_bound(self.included, rows, self.sample["label"], self.confidence)

    @property
    def n_wrong_inclusions(self) -> int:
        """The sampled inclusions that the expert rejected. They lower the bound too."""
        return int((self.sample["was_included"] & (self.sample["label"] == 0)).sum())

    def in_words(self, name: str) -> str:
        bound, n_wrong = self.bound, self.n_wrong_inclusions
        if self.is_cancelled:
            n_read = bound.n_sampled - bound.n_unanswered
            text = f"{name}: cancelled after {n_read:,} of {bound.n_sampled:,} items."
            return f"{text} Wrongly excluded among them: {bound.n_misses:,}." if n_read else text
        text = bound_text(bound, name)
        if n_wrong:
            text += f" Wrongly included, which lowers the bound too: {n_wrong:,}."
        return text


class Audits:
    """A snapshot of all the audits."""

    def __init__(self, db: Database, pool: Pool) -> None:
        self.pool, self.all = pool, list[Audit]()
        with decoding("audits"):
            self.samples = select(db, _SAMPLES, label=float)
            query = "SELECT audit, confidence, cancelled, included FROM audits ORDER BY audit"
            for number, confidence, cancelled, frozen in db.execute(query).fetchall():
                included = pd.Series(json.loads(frozen), dtype=float).dropna().astype(bool)
                sample = self.samples[self.samples["audit"] == number]
                sample = sample.assign(was_included=included.loc[sample["record"]].to_numpy())
                self.all.append(Audit(number, confidence, bool(cancelled), included, sample))

    @property
    def latest(self) -> Audit | None:
        """The last one that was not cancelled."""
        return next((audit for audit in reversed(self.all) if not audit.is_cancelled), None)

    @property
    def current(self) -> Audit:
        """The latest, which must exist."""
        if self.latest is None:
            raise ValueError(
                "No audit has been drawn. Draw its sample first. Off the lead's page, use "
                "'skcrowd audit' and -o sample.csv, or ask_audit(size)."
            )
        return self.latest

    @property
    def answers(self) -> pd.DataFrame:
        """The expert's answers on the `item` of the pool, those of cancelled audits too."""
        answers = self.samples.dropna().astype(int).sort_values("turn", kind="stable")
        answers = answers.assign(item=self.pool.item_of[answers["record"]])
        return answers[answers["item"] != MISSING]

    def in_words(self, n_changed: int) -> dict[int, str]:
        """Say, by its number, what each audit shows, and what the latest no longer covers."""
        texts = {
            audit.number: audit.in_words(f"Audit {audit.number}" if len(self.all) > 1 else "Audit")
            for audit in self.all
        }
        if n_changed:
            texts[self.current.number] += (
                " The bound is for the decisions when the sample was drawn; "
                f"{n_changed:,} have changed since."
            )
        return texts

    def n_changed(self, decisions: pd.DataFrame) -> int:
        """Count the items added, removed or decided otherwise since, except by the audit."""
        if self.latest is None:
            return 0
        frozen = self.latest.included
        items = self.pool.item_of[frozen.index]
        then = frozen.groupby(items).max().reindex(decisions.index)
        is_changed = (then != decisions["included"]) & (decisions["basis"] != "audit")
        return int(is_changed.sum() + (items == MISSING).sum())


def start_audit(
    db: Database, pool: Pool, included: Array, size: tuple[int, int], confidence: float
) -> None:
    """Freeze the decisions on the items of a pool, and draw a sample of them."""
    from skcrowd.audit import draw_audit

    # A stream of its own, so that the sample is unrelated to the items asked about.
    rng = np.random.RandomState([Settings.read(db).random_state, len(Audits(db, pool).all)])
    rows = draw_audit(included, size, rng)
    if not len(rows):
        raise ValueError("An audit of no items shows nothing; give sizes above 0.")
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be above 0 and below 1; got {confidence}.")
    frozen = np.full(len(pool.records), None)
    frozen[pool.standing] = included.astype(int).tolist()
    stored = json.dumps(frozen.tolist(), separators=(",", ":"))
    number = log(db, "audits", confidence=confidence, included=stored)
    insert(db, "samples", audit=np.full(len(rows), number), item=pool.standing[rows])
    note(db, "audit", f"audit {number} was drawn, of {len(rows):,} records", "audit")


def cancel_audit(db: Database) -> None:
    """Give the latest audit up. It stays on record, and so do its answers."""
    audit = Audits(db, Pool.read(db)).current
    if audit.sample["label"].notna().all():
        raise ValueError(
            f"Audit {audit.number} is complete, so it cannot be cancelled. You can draw another."
        )
    db.execute("UPDATE audits SET cancelled = 1 WHERE audit = ?", [audit.number])
    note(db, "audit", f"audit {audit.number} was cancelled", "audit")


def audit_sheet(db: Database) -> pd.DataFrame:
    """Lay out the unanswered part of the sample, with no hint of any decision."""
    pool = Pool.read(db)
    sample = Audits(db, pool).current.sample
    records = sample.loc[sample["label"].isna(), "record"].to_numpy()
    # No predicate has this name, so the sheet cannot be told as votes by mistake.
    question = "audit: " + Settings.read(db).rule_text
    return pd.DataFrame(
        {"item": pool.record_ids[records], "predicate": question, "text": read_texts(db, records)}
    ).assign(label=None)


def record_verdicts(db: Database, verdicts: dict[int, int | None]) -> RecallBound:
    """Store the expert's answers, with their place among the votes, and return the bound."""
    (last_vote,) = db.execute("SELECT IFNULL(MAX(vote), 0) FROM votes").fetchone()
    (turn,) = db.execute("SELECT MAX(turn) + 1 FROM samples").fetchone()
    rows = [(label, last_vote, turn, number) for number, label in verdicts.items()]
    db.executemany("UPDATE samples SET label = ?, after_vote = ?, turn = ? WHERE sample = ?", rows)
    audit = Audits(db, Pool.read(db)).current
    bound = audit.bound
    if verdicts:
        note(db, "audit answer", f"audit {audit.number} got answers", "audit", turn=turn)
    if verdicts and not bound.n_unanswered:
        shown = f"a recall of at least {rounded_down(bound.lower)}"
        note(db, "audit", f"audit {audit.number} was completed, and showed {shown}", "audit")
    return bound


def bound_text(bound: RecallBound, name: str = "Audit") -> str:
    n_read = bound.n_sampled - bound.n_unanswered
    if bound.lower:
        level = f"{bound.confidence * 100:g}%"
        shown = f"recall is at least {rounded_down(bound.lower)}, with {level} confidence"
    elif bound.n_unanswered:
        shown = "too few items are read to bound recall"
    else:
        shown = "no sampled inclusion was relevant, so recall may be as low as 0"
    text = f"{name}: {shown}. Items sampled: {bound.n_sampled:,}."
    if n_read:
        text += f" Wrongly excluded among them: {bound.n_misses:,}."
    if bound.n_unanswered:
        text += f" Unanswered, and counted as errors until answered: {bound.n_unanswered:,}."
    return text


def rounded_down(lower: float) -> str:
    """Write a lower bound so that it still holds."""
    return f"{floor(round(lower * 1000, 6)) / 1000:.3f}"
