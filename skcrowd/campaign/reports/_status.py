"""Where a campaign stands."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._terms import money
from skcrowd.audit import RecallBound
from skcrowd.campaign.asking._model import Snapshot
from skcrowd.campaign.decisions._auditing import Audits, audit_text
from skcrowd.campaign.decisions._results import count_reasons
from skcrowd.campaign.storage._books import KNOWN, Books
from skcrowd.metrics import fleiss_kappa, krippendorff_alpha
from skcrowd.votes import Votes
from skcrowd.workers import describe_workers

CONFIDENCE = 0.9
CAVEAT = "The model cannot see mistakes that all voters share; only an audit can."
AGREEMENT = "Hard items get the most votes, so agreement on a random sample may be higher."


@dataclass(frozen=True, eq=False)
class Status:
    """The figures of `Campaign.status`, where they are described."""

    n_items: int
    n_duplicates: int
    budget: float
    spent: float
    pending: int
    overspent: float
    in_money: bool
    price: float | None
    dual_screening: int
    n_known: int
    n_adjudicated: int
    n_audited: int
    n_conflicts: int
    reasons: pd.DataFrame
    expected_quality: pd.DataFrame
    workers: pd.DataFrame
    spending: pd.DataFrame
    agreement: pd.DataFrame
    classes: list[Any]
    audit: RecallBound | None
    n_audits: int
    n_changed_since_audit: int
    reached: bool
    stage: str
    advice: str

    def __str__(self) -> str:
        costs = "\n".join(f"{name:16}{value}" for name, value in cost_lines(self).items())
        quality = self.expected_quality.to_string(float_format="{:.3f}".format)
        estimate = f"The model's estimate, with {CONFIDENCE:.0%} intervals\n{quality}"
        parts = [self.advice, costs]
        if len(self.spending):
            parts.append(self.spending.rename_axis(None).map(amount).to_string())
        parts.append(self.reasons.to_string())
        if len(self.agreement):
            table = self.agreement.rename_axis(None).to_string(float_format="{:.2f}".format)
            parts.append(
                f"Agreement among people, on items with several votes\n{table}\n{AGREEMENT}"
            )
        parts.append(estimate if self.classes else f"{estimate}\n{CAVEAT}\n\n{audit_text(self)}")
        return "\n\n".join(parts)


def take_stock(
    model: Any, snapshot: Snapshot, results: pd.DataFrame, audits: Audits, n_conflicts: int
) -> Status:
    """Gather the figures."""
    books, settings = snapshot.books, snapshot.books.settings
    if settings.classes:
        models = {settings.predicates[0]: model.worker_model_}
    else:
        models = model.hybrid_.worker_models_
    workers = pd.concat(
        {name: describe_workers(each, CONFIDENCE) for name, each in models.items()},
        names=["predicate"],
    )
    quality, n_known = (
        model.expected_quality(CONFIDENCE),
        int((books.gold["source"] == KNOWN).sum()),
    )
    spent, reached = books.accounts().spent, not settings.classes and model.target_reached_
    stage = "target" if reached else _stage(model, books, n_conflicts)
    return Status(
        n_items=len(books.ids),
        n_duplicates=len(books.aliases),
        budget=money(settings.limit),
        spent=money(spent),
        pending=len(books.pending),
        overspent=money(max(spent - settings.limit, 0)),
        in_money=bool(settings.workers),
        price=settings.price,
        dual_screening=2 * len(books.ids),
        n_known=n_known,
        n_adjudicated=len(books.gold) - n_known,
        n_audited=int(audits.samples["label"].count()),
        n_conflicts=n_conflicts,
        reasons=count_reasons(results),
        expected_quality=quality,
        workers=workers[workers["n_votes"] > 0],
        spending=spending(books),
        agreement=agreement(snapshot.as_votes(books.human[books.human["gold"] == 0])),
        classes=settings.classes,
        audit=audits.bound() if audits.number else None,
        n_audits=audits.number,
        n_changed_since_audit=audits.n_changed(np.asarray(results.get("included", []))),
        reached=reached,
        stage=stage,
        advice=advise(model, books, stage),
    )


def spending(books: Books) -> pd.DataFrame:
    """Tabulate what each screener or worker, past or present, was asked and what it cost."""
    settings, charges, asked = books.settings, books.charges, books.requests["worker"]
    payee = charges["payee"].fillna("") if settings.workers else charges["worker"]
    names = [*settings.screeners, *settings.workers, *asked.unique()]
    index = pd.Index([name for name in dict.fromkeys(names) if name], dtype=object, name="worker")
    counts = {
        "n_asked": asked.value_counts(),
        "n_votes": payee.value_counts(),
        "n_pending": books.pending["worker"].value_counts(),
        "cost": charges["coins"].groupby(payee).sum(),
    }
    table = pd.DataFrame({name: n.reindex(index, fill_value=0) for name, n in counts.items()})
    cost = [money(int(each)) * (settings.price or 1) for each in table["cost"]]
    prices = [getattr(settings.workers.get(name), "price", settings.price or 1) for name in index]
    return table.assign(price=prices, cost=cost)[["price", *counts]]


def agreement(votes: Votes) -> pd.DataFrame:
    """Measure agreement on each question where some item has two votes."""
    rows = {}
    for name in votes.predicates.tolist():
        part = votes.select(name)
        if n_items := int((np.diff(part.indptr) > 1).sum()):
            rows[name] = n_items, krippendorff_alpha(part), fleiss_kappa(part)
    columns = ["n_items", "krippendorff_alpha", "fleiss_kappa"]
    return pd.DataFrame(rows.values(), pd.Index(rows, name="predicate"), columns)


def amount(value: float) -> str:
    """Write money or a count in full, without trailing zeros."""
    return f"{value:,.6f}".rstrip("0").rstrip(".")


def _stage(model: Any, books: Books, n_conflicts: int) -> str:
    """Say what keeps the campaign going, or has ended it. This may start a round of `model`."""
    if len(books.pending):
        return "open"
    if books.available < books.settings.team.price.min():
        return "budget"
    if len(model.ask(1)):
        return "useful"
    return "conflicts" if n_conflicts else "done"


def advise(model: Any, books: Books, stage: str) -> str:
    """Say in plain words whether to go on."""
    settings, proba = books.settings, model.label_distributions_
    if settings.classes:
        outlook = f"The model expects {(1 - proba.max(axis=1)).sum():,.1f} wrong labels."
    else:
        missed = proba[model.transduction_ == 0, 1].sum()
        outlook = f"The model expects {missed:,.1f} relevant items among those now excluded."
    if stage == "target":
        return (
            f"You can stop: the model is {settings.confidence:.0%} sure that recall is at least "
            f"{settings.target_recall:g}. {outlook}"
        )
    shortfall = "" if settings.classes or not model.shortfall_ else f" {model.shortfall_}"
    verdicts = {
        "open": f"Go on: {len(books.pending):,} requests are still open.",
        "budget": "The budget is spent; raise it to go on.",
        "useful": "Go on: more votes are worth buying.",
        "conflicts": "What is left needs an adjudicator.",
        "done": "No further vote would help.",
    }
    return f"{verdicts[stage]}{shortfall} {outlook}"


def cost_lines(status: Status) -> dict[str, str]:
    """Describe the accounts, a line for each entry."""

    def votes(n: float) -> str:
        cost = "" if status.price is None else f", costing {n * status.price:,.2f}"
        return f"{n:,} vote{'s' * (n != 1)}{cost}"

    budgeted = amount if status.in_money else votes
    lines = {"Items": f"{status.n_items:,}"}
    if status.n_duplicates:
        lines["Duplicates"] = f"{status.n_duplicates:,} more, which share an item's decision"
    lines |= {
        "Budget": budgeted(status.budget),
        "Spent": budgeted(status.spent),
        "Pending": votes(status.pending),
    }
    if status.overspent:
        lines["Overspent"] = budgeted(status.overspent)
    if status.n_conflicts or status.n_adjudicated:
        lines["Conflicts"] = f"{status.n_conflicts:,} open, {status.n_adjudicated:,} adjudicated"
    if status.n_audited:
        lines["Audited"] = f"{status.n_audited:,} items"
    if n_expert := status.n_adjudicated + status.n_audited:
        total = (
            f"{amount(status.spent)}, plus {n_expert:,} unpriced answers"
            if status.in_money
            else votes(status.spent + n_expert)
        )
        lines["In all"] = f"{total}, with adjudication and audit"
    if not status.in_money and not status.classes:
        share, dual = (
            (status.spent + n_expert) / status.dual_screening,
            votes(status.dual_screening),
        )
        lines["Dual screening"] = f"at least {dual}; {share:.0%} of it is spent"
    if suspects := status.workers.query("likely_spammer").index.unique("worker").tolist():
        lines["Near chance"] = ", ".join(suspects)
    return lines
