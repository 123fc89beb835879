"""Where a campaign stands."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._decision.team import money
from skcrowd.active import quality_of
from skcrowd.audit import RecallBound
from skcrowd.campaign.asking._model import Snapshot
from skcrowd.campaign.reports._advice import advise, list_warnings
from skcrowd.campaign.reports._course import PHASES, Course, chronicle, readings_left
from skcrowd.campaign.reports._results import count_reasons
from skcrowd.campaign.storage._books import Books
from skcrowd.campaign.storage._settings import amount
from skcrowd.llm import ANSWERED, LOST
from skcrowd.metrics import fleiss_kappa, krippendorff_alpha
from skcrowd.votes import Votes
from skcrowd.workers import describe_workers

CONFIDENCE = 0.9
N_EVENTS_SHOWN = 10
NO_AUDIT = "No audit yet, so recall is unverified."
CAVEAT = "The model cannot see mistakes that all voters share; only an audit can."
AGREEMENT = "Hard items get the most votes, so agreement on a random sample may be higher."


@dataclass(frozen=True, eq=False)
class Status:
    """The figures of `Campaign.status`, where they are described."""

    n_items: int
    n_duplicates: int
    budget: float | None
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
    workers: pd.DataFrame
    spending: pd.DataFrame
    usage: pd.DataFrame
    agreement: pd.DataFrame
    classes: list[Any]
    audit: RecallBound | None
    n_audits: int
    n_changed_since_audit: int
    audit_texts: list[str]
    reached: bool
    reference: str | None
    stage: str
    protocol: str
    n_readings_left: int | None
    log: pd.DataFrame
    advice: str
    warnings: list[str]
    _estimate_quality: Callable[[], pd.DataFrame] = field(repr=False)

    @cached_property
    def expected_quality(self) -> pd.DataFrame:
        """The model's estimate, which waits until it is read."""
        return self._estimate_quality()

    @property
    def phase(self) -> str:
        """Either "screening", "conflicts" or "finished"."""
        return PHASES[self.stage]

    def __str__(self) -> str:
        costs = "\n".join(f"{name:16}{value}" for name, value in cost_lines(self).items())
        quality = self.expected_quality.to_string(float_format="{:.3f}".format)
        estimate = f"The model's estimate, with {CONFIDENCE:.0%} intervals\n{quality}"
        parts = [self.advice, *(fill(f"Warning: {each}", 88) for each in self.warnings), costs]
        if len(self.spending):
            parts.append(self.spending.rename_axis(None).map(amount).to_string())
        parts.append(self.reasons.to_string())
        if len(self.agreement):
            table = self.agreement.rename_axis(None).to_string(float_format="{:.2f}".format)
            parts.append(
                f"Agreement among people, on items with several votes\n{table}\n{AGREEMENT}"
            )
        parts += [estimate] if self.classes else [f"{estimate}\n{CAVEAT}", *self.audit_texts]
        if events := self.log.tail(N_EVENTS_SHOWN).to_numpy().tolist():
            lines = (f"{time[:10]}, after {n:,} answers: {event}." for time, n, event in events)
            parts.append("\n".join(["The latest events", *lines]))
        return "\n\n".join(parts)


def take_stock(
    model: Any,
    snapshot: Snapshot,
    decisions: pd.DataFrame,
    results: pd.DataFrame,
    course: Course,
    n_conflicts: int,
) -> Status:
    """Gather the figures."""
    books, settings, audits = snapshot.books, snapshot.books.settings, snapshot.audits
    if settings.classes:
        models = {settings.predicates[0]: model.worker_model_}
    else:
        models = model.hybrid_.worker_models_
    workers = pd.concat(
        {name: describe_workers(each, CONFIDENCE) for name, each in models.items()},
        names=["predicate"],
    )
    if settings.classes:
        chosen = pd.Index(model.classes_).get_indexer(results["label"])
    else:
        chosen = decisions["included"].to_numpy()
    n_known, spent = len(books.known), books.accounts().spent
    n_changed = audits.n_changed(chosen, (decisions["basis"] == "audit").to_numpy())
    return Status(
        n_items=len(books.ids),
        n_duplicates=len(books.pool.listed) - len(books.ids),
        budget=None if settings.budget is None else money(settings.limit),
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
        reasons=count_reasons(books, results),
        workers=workers[workers["n_votes"] > 0],
        spending=spending(books),
        usage=usage(books),
        agreement=agreement(snapshot.as_votes(books.human[books.human["gold"] == 0])),
        classes=settings.classes,
        audit=audits.latest and audits.latest.bound,
        n_audits=len(audits.all),
        n_changed_since_audit=n_changed,
        audit_texts=[audits.in_words(each, n_changed) for each in audits.all] or [NO_AUDIT],
        reached=course.reached,
        reference=course.rule["reference"],
        stage=course.stage,
        protocol=settings.protocol,
        n_readings_left=readings_left(model, books, decisions)
        if course.phase == "screening"
        else 0,
        log=_log(books),
        advice=advise(books, audits, decisions, course, n_conflicts, n_changed),
        warnings=list_warnings(model, books, decisions, course),
        _estimate_quality=partial(quality_of, model, chosen, CONFIDENCE),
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
    if settings.workers and settings.is_money:
        tokens = books.usage.groupby("worker")["coins"].sum()
        counts["cost"] = counts["cost"].add(tokens, fill_value=0)
    table = pd.DataFrame({name: n.reindex(index, fill_value=0) for name, n in counts.items()})
    cost = [money(int(each)) * (settings.price or 1) for each in table["cost"]]
    prices = [getattr(settings.workers.get(name), "price", settings.price or 1) for name in index]
    return table.assign(price=prices, cost=cost)[["price", *counts]]


def usage(books: Books) -> pd.DataFrame:
    """Tabulate the replies of each language model, their tokens and what those cost."""
    rows = books.usage
    table = pd.DataFrame(
        {
            "n_answers": rows["n_replies"] * (rows["outcome"] == ANSWERED),
            "n_abstentions": rows["n_replies"] * ~rows["outcome"].isin([ANSWERED, LOST]),
            "input_tokens": rows["input_tokens"],
            "output_tokens": rows["output_tokens"],
            "cost": rows["coins"],
        }
    )
    table = table.groupby(rows["worker"]).sum()
    return table.assign(cost=[money(int(each)) for each in table["cost"]])


def agreement(votes: Votes) -> pd.DataFrame:
    """Measure agreement on each question where some item has two votes."""
    rows = {}
    for name in votes.predicates.tolist():
        part = votes.select(name)
        if n_items := int((np.diff(part.indptr) > 1).sum()):
            rows[name] = n_items, krippendorff_alpha(part), fleiss_kappa(part)
    columns = ["n_items", "krippendorff_alpha", "fleiss_kappa"]
    return pd.DataFrame(rows.values(), pd.Index(rows, name="predicate"), columns)


def _log(books: Books) -> pd.DataFrame:
    events = chronicle(books).reset_index(drop=True)
    return events[["time", "n_answers"]].assign(event=events["text"])


def cost_lines(status: Status) -> dict[str, str]:
    """Describe the accounts, a line for each entry."""

    def votes(n: float) -> str:
        cost = "" if status.price is None else f", costing {n * status.price:,.2f}"
        return f"{n:,} vote{'s' * (n != 1)}{cost}"

    budgeted = amount if status.in_money else votes
    lines = {} if status.classes else {"Protocol": status.protocol}
    lines["Items"] = f"{status.n_items:,}"
    if status.n_duplicates:
        lines["Duplicates"] = f"{status.n_duplicates:,} more, which share an item's decision"
    lines |= {
        "Budget": "no limit" if status.budget is None else budgeted(status.budget),
        "Spent": budgeted(status.spent),
        "Pending": votes(status.pending),
    }
    if status.n_readings_left:
        lines["Left to read"] = f"about {status.n_readings_left:,} readings"
    if status.overspent:
        lines["Overspent"] = budgeted(status.overspent)
    if len(status.usage):
        lines["Language models"] = "; ".join(
            f"{row.Index}: {row.n_answers:,} answered, {row.n_abstentions:,} abstained, "
            f"{row.input_tokens + row.output_tokens:,} tokens, costing {amount(row.cost)}"
            for row in status.usage.itertuples()
        )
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
