"""Where a campaign stands."""

from dataclasses import dataclass
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._terms import interval_table, money
from skcrowd._utils import Array, preview
from skcrowd.active import possible_quality, warnings_of
from skcrowd.audit import RecallBound
from skcrowd.campaign.asking._assignment import exhausted
from skcrowd.campaign.asking._model import Snapshot
from skcrowd.campaign.asking._planning import plan_batch
from skcrowd.campaign.decisions._auditing import Audits, bound_text
from skcrowd.campaign.decisions._drift import drift_warnings
from skcrowd.campaign.decisions._of_record import BY_BELIEF, BY_PEOPLE
from skcrowd.campaign.reports._results import count_reasons
from skcrowd.campaign.storage._books import KNOWN, Books
from skcrowd.metrics import fleiss_kappa, krippendorff_alpha
from skcrowd.votes import Votes
from skcrowd.workers import describe_workers

# A review's life, by the `stage` that says what keeps it going or has ended it.
PHASES = {"open": "screening", "useful": "screening", "conflicts": "conflicts"}
PHASES |= dict.fromkeys(["target", "budget", "team", "done"], "finished")
# Up to this many names among a crowd's votes look like a team that nobody has named.
SMALL_TEAM = 10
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
    audit_texts: list[str]
    reached: bool
    stage: str
    advice: str
    warnings: list[str]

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
        return "\n\n".join(parts)


def take_stock(
    model: Any, snapshot: Snapshot, decisions: pd.DataFrame, results: pd.DataFrame, n_conflicts: int
) -> Status:
    """Gather the figures. This starts a round of the `model`, to see whether it would ask."""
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
        measures, chosen = (
            ["accuracy", "cost"],
            pd.Index(model.classes_).get_indexer(results["label"]),
        )
    else:
        measures, chosen = ["precision", "recall", "f_beta"], decisions["included"].to_numpy()
    draws = possible_quality(model, chosen)
    reached = not settings.classes and _is_reached(model, chosen, draws[1])
    stage = _stage(model, snapshot, decisions, n_conflicts, reached)
    n_known, spent = int((books.gold["source"] == KNOWN).sum()), books.accounts().spent
    n_changed = audits.n_changed(chosen, (decisions["basis"] == "audit").to_numpy())
    return Status(
        n_items=len(books.ids),
        n_duplicates=len(books.pool.listed) - len(books.ids),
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
        reasons=count_reasons(books, results),
        expected_quality=interval_table(measures, draws, CONFIDENCE),
        workers=workers[workers["n_votes"] > 0],
        spending=spending(books),
        agreement=agreement(snapshot.as_votes(books.human[books.human["gold"] == 0])),
        classes=settings.classes,
        audit=audits.latest and audits.latest.bound,
        n_audits=len(audits.all),
        n_changed_since_audit=n_changed,
        audit_texts=_audit_texts(audits, n_changed),
        reached=reached,
        stage=stage,
        advice=_advice(books, audits, decisions, stage, reached, n_conflicts),
        warnings=_warnings(model, books, decisions, stage),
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


def _is_reached(model: Any, included: Array, recall: Array) -> bool:
    """Return whether the recall target is assured, also where people have overruled the model."""
    if not model.target_reached_:
        return False
    is_overruled = (model.transduction_ == 1) & ~included
    return not is_overruled.any() or np.mean(recall >= model.target_recall) >= model.confidence


def _stage(
    model: Any, snapshot: Snapshot, decisions: pd.DataFrame, n_conflicts: int, reached: bool
) -> str:
    """Say what keeps the campaign going, or has ended it. This plans a batch as `ask` does."""
    books = snapshot.books
    if len(books.pending):
        return "open"
    if not books.is_spent and len(plan_batch(snapshot, model, decisions).requests):
        return "useful"
    if n_conflicts:
        return "conflicts"
    return "target" if reached else ending(snapshot, decisions)


def ending(snapshot: Snapshot, decisions: pd.DataFrame) -> str:
    """Say why there is nothing to ask, short of a target: the "budget", the "team", or "done"."""
    is_left = ~decisions["basis"].isin([*BY_PEOPLE, "conflict"]).to_numpy()
    if not is_left.any():
        return "done"
    if snapshot.books.is_spent:
        return "budget"
    return "team" if exhausted(snapshot.allocation)[is_left].all() else "done"


def _advice(
    books: Books,
    audits: Audits,
    decisions: pd.DataFrame,
    stage: str,
    reached: bool,
    n_conflicts: int,
) -> str:
    """Say in plain words where the campaign is, and what to do next."""
    conflicts = f"{n_conflicts:,} conflict{'s' * (n_conflicts != 1)}"
    if PHASES[stage] == "screening":
        meanwhile = f" The lead can settle {conflicts} meanwhile." if n_conflicts else ""
        return f"Screening. {_whose_turn(books, reached)}{meanwhile}{_outlook(books, decisions)}"
    if stage == "conflicts":
        return f"Conflicts to settle. Screening is over; next, the lead settles {conflicts}."

    settings = books.settings
    believed = decisions[decisions["basis"].isin(BY_BELIEF)]
    sentences = ["Finished."]
    if stage == "target":
        level = f"{settings.confidence:.0%} sure that recall is at least {settings.target_recall:g}"
        sentences.append(f"You can stop: the model is {level}.")
    elif decisions["basis"].isin(BY_PEOPLE).all():
        sentences.append("People have decided every record.")
    elif stage == "budget":
        sentences.append("The budget is spent; raise it to go on.")
    elif stage == "team":
        sentences.append("Nobody is left to ask; invite more people to go on.")
    else:
        sentences.append("No further answer is likely to change a decision.")
    sentences[-1] += _outlook(books, decisions)
    if n_waiting := (decisions["basis"] == "waiting").sum():
        sentences.append(f"Included for want of a person's answer: {n_waiting:,}.")
    is_trusting = not settings.classes and not believed["included"].all()
    if is_trusting and settings.target_recall is not None and stage != "target":
        sentences.append("The model cannot assure the recall target.")
    if audits.latest is not None and audits.latest.sample["label"].isna().any():
        sentences.append("Next, finish the audit or cancel it.")
    elif audits.latest is None and is_trusting:
        sentences.append(
            "Next, verify the recall with an audit, or report the results as they are."
        )
    else:
        sentences.append("Next, report the results.")
    return " ".join(sentences)


def _outlook(books: Books, decisions: pd.DataFrame) -> str:
    """Say how many of the decisions that rest on the model it expects to be wrong."""
    believed = decisions[decisions["basis"].isin(BY_BELIEF)]
    if books.settings.classes:
        return f" The model expects {(1 - decisions['probability']).sum():,.1f} wrong labels."
    missed = believed.loc[~believed["included"], "probability"]
    if missed.empty:
        return ""
    return f" The model expects {missed.sum():,.1f} relevant among the {len(missed):,} it excludes."


def _warnings(model: Any, books: Books, decisions: pd.DataFrame, stage: str) -> list[str]:
    is_over = PHASES[stage] == "finished" and decisions["basis"].isin(BY_BELIEF).any()
    messages = warnings_of(model, is_over)
    if is_over and not books.settings.has_crowd:  # for a team, the advice names the audit instead
        messages = [each for each in messages if each != getattr(model, "shortfall_", None)]
    return [*drift_warnings(model, books), *_unnamed_team(books), *messages]


def _whose_turn(books: Books, reached: bool) -> str:
    if books.pending.empty:
        if books.settings.has_crowd:
            return "Go on: more votes are worth buying."
        return f"Go on: more records are worth reading, by {', '.join(books.team[:SMALL_TEAM])}."
    counts = books.pending["worker"].replace("", "anybody").value_counts()[:SMALL_TEAM]
    holders = ", ".join(f"{name}: {n:,}" for name, n in counts.items())
    needless = " The recall target is reached, so they may be cancelled." if reached else ""
    return f"Go on: {len(books.pending):,} requests are still open ({holders}).{needless}"


def _unnamed_team(books: Books) -> list[str]:
    names = sorted(set(books.human["worker"]) - {""})
    if books.settings.screeners or books.settings.workers or not 0 < len(names) <= SMALL_TEAM:
        return []
    return [
        f"The answers of {preview(names, SMALL_TEAM)} are weighed as a crowd's, so the model may "
        "overrule them. If they are the review's screeners, add them to the team (--screener)."
    ]


def _audit_texts(audits: Audits, n_changed: int) -> list[str]:
    """Say what each audit shows, and what the latest no longer covers."""
    texts = []
    for audit in audits.all:
        name, bound = f"Audit {audit.number}" if len(audits.all) > 1 else "Audit", audit.bound
        if audit.is_cancelled:
            n_read = bound.n_sampled - bound.n_unanswered
            text = f"{name}: cancelled after {n_read:,} of {bound.n_sampled:,} items."
            text += f" Wrongly excluded among them: {bound.n_misses:,}." if n_read else ""
        else:
            text = bound_text(bound, name)
            if n_wrong := audit.n_wrong_inclusions:
                text += f" Wrongly included, which lowers the bound too: {n_wrong:,}."
        if audit is audits.latest and n_changed:
            text += (
                " The bound is for the decisions when the sample was drawn; "
                f"{n_changed:,} have changed since."
            )
        texts.append(text)
    return texts or ["No audit yet, so recall is unverified."]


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
