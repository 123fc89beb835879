"""Where a campaign stands."""

from dataclasses import dataclass
from math import floor

import pandas as pd

from skcrowd.active import ActiveHybridClassifier
from skcrowd.audit import RecallBound
from skcrowd.campaign._assignment import find_conflicts
from skcrowd.campaign._auditing import Audits
from skcrowd.campaign._books import Books
from skcrowd.campaign._results import count_reasons
from skcrowd.workers._report import worker_table

CONFIDENCE = 0.9
CAVEAT = "The model cannot see mistakes that all voters share; only an audit can."


@dataclass(frozen=True, eq=False)
class Status:
    """The figures of `Campaign.status`, where they are described."""

    n_items: int
    budget: int
    spent: int
    pending: int
    overspent: int
    price: float | None
    dual_screening: int
    n_adjudicated: int
    n_conflicts: int
    reasons: pd.DataFrame
    expected_quality: pd.DataFrame
    workers: pd.DataFrame
    audit: RecallBound | None
    n_audits: int
    n_changed_since_audit: int

    def __str__(self) -> str:
        costs = "\n".join(f"{name:16}{value}" for name, value in cost_lines(self).items())
        quality = self.expected_quality.to_string(float_format="{:.3f}".format)
        estimate = f"The model's estimate, with {CONFIDENCE:.0%} intervals\n{quality}\n{CAVEAT}"
        return "\n\n".join([costs, self.reasons.to_string(), estimate, audit_text(self)])


def take_stock(
    model: ActiveHybridClassifier, books: Books, results: pd.DataFrame, audits: Audits
) -> Status:
    """Gather the figures."""
    models = model.hybrid_.worker_models_
    workers = pd.concat(
        {name: worker_table(each, CONFIDENCE) for name, each in models.items()}, names=["predicate"]
    )
    return Status(
        n_items=len(books.ids),
        budget=books.settings.max_votes,
        spent=books.spent,
        pending=len(books.pending),
        overspent=books.overspent,
        price=books.settings.price,
        dual_screening=2 * len(books.ids),
        n_adjudicated=len(books.gold),
        n_conflicts=len(find_conflicts(model, books)),
        reasons=count_reasons(results),
        expected_quality=model.expected_quality(CONFIDENCE),
        workers=workers[workers["n_votes"] > 0],
        audit=audits.bound() if audits.number else None,
        n_audits=audits.number,
        n_changed_since_audit=audits.n_changed(results["included"].to_numpy()),
    )


def cost_lines(status: Status) -> dict[str, str]:
    """Describe the accounts, a line for each entry."""

    def votes(n: int) -> str:
        money = "" if status.price is None else f", costing {n * status.price:,.2f}"
        return f"{n:,} vote{'s' * (n != 1)}{money}"

    share = status.spent / status.dual_screening
    lines = {
        "Items": f"{status.n_items:,}",
        "Budget": votes(status.budget),
        "Spent": votes(status.spent),
        "Pending": votes(status.pending),
    }
    if status.overspent:
        lines["Overspent"] = votes(status.overspent)
    lines["Dual screening"] = f"at least {votes(status.dual_screening)}; {share:.0%} of it is spent"
    if status.n_conflicts or status.n_adjudicated:
        lines["Conflicts"] = f"{status.n_conflicts:,} open, {status.n_adjudicated:,} adjudicated"
    if suspects := status.workers.query("likely_spammer").index.unique("worker").tolist():
        lines["Near chance"] = ", ".join(suspects)
    return lines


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
    """Put a bound in words, rounded down so that it still holds."""
    text = (
        f"Audit: recall is at least {floor(round(bound.lower * 1000, 6)) / 1000:.3f}, "
        f"with {bound.confidence * 100:g}% confidence. Items sampled: {bound.n_sampled:,}. "
        f"Wrongly excluded among them: {bound.n_misses:,}."
    )
    if bound.n_unanswered:
        text += f" Unanswered, and counted as errors until answered: {bound.n_unanswered:,}."
    return text
