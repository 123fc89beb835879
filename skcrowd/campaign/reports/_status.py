"""Where a campaign stands."""

from functools import cached_property
from textwrap import fill

import numpy as np
import pandas as pd

from skcrowd._decision.team import money
from skcrowd.active import quality_of, readings_to_go
from skcrowd.campaign.reports._advice import advise, list_warnings
from skcrowd.campaign.reports._course import Course, event_log
from skcrowd.campaign.reports._results import count_reasons
from skcrowd.campaign.storage._settings import amount
from skcrowd.llm import ANSWERED, LOST
from skcrowd.metrics import fleiss_kappa, krippendorff_alpha
from skcrowd.workers import describe_workers

CONFIDENCE = 0.9
N_EVENTS_SHOWN = 10
NO_AUDIT = "No audit yet, so recall is unverified."
CAVEAT = "The model cannot see mistakes that all voters share; only an audit can."
AGREEMENT = "Hard items get the most votes, so agreement on a random sample may be higher."


class Status:
    """The figures that `Campaign.status` describes. The slow ones are computed on first use."""

    def __init__(self, course: Course, results: pd.DataFrame) -> None:
        state, settings, audits = course.state, course.state.settings, course.snapshot.audits
        self._course, self._state, self._results = course, state, results
        self.classes, self.protocol = settings.classes, settings.protocol
        self.n_items = len(state.ids)
        self.n_duplicates = len(state.pool.listed) - self.n_items

        spent = state.accounts().spent
        self.budget = None if settings.budget is None else money(settings.limit)
        self.spent, self.overspent = money(spent), money(max(spent - settings.limit, 0))
        self.in_money, self.price = bool(settings.workers), settings.price
        self.pending = len(state.pending)
        self.dual_screening = 2 * self.n_items

        self.n_known, self.n_conflicts = len(state.known), course.n_conflicts
        self.n_adjudicated = len(state.gold) - self.n_known
        if self.classes:
            self._chosen = pd.Index(course.model.classes_).get_indexer(results["label"])
        else:
            self._chosen = results["included"].to_numpy()
        n_changed = audits.n_changed(self._chosen, course.decisions["basis"].to_numpy() == "audit")
        self.audit = audits.latest and audits.latest.bound
        self.n_audits, self.n_changed_since_audit = len(audits.all), n_changed
        self.n_audited = int(audits.samples["label"].count())
        self.audit_texts = [audits.in_words(each, n_changed) for each in audits.all] or [NO_AUDIT]

        self.phase, self.stage = course.phase, course.stage
        self.reached, self.reference = course.reached, course.rule["reference"]
        self.n_readings_left = _readings_left(course) if self.phase == "screening" else 0
        self.advice = advise(course, n_changed)
        events = event_log(state).reset_index(drop=True)
        self.log = events[["time", "n_answers"]].assign(event=events["text"])

    @cached_property
    def warnings(self) -> list[str]:
        """What the lead should know of the screeners and of the model."""
        return list_warnings(self._course)

    @cached_property
    def reasons(self) -> pd.DataFrame:
        """The items by outcome and by who decided."""
        return count_reasons(self._state, self._results)

    @cached_property
    def expected_quality(self) -> pd.DataFrame:
        """The model's estimate."""
        return quality_of(self._course.model, self._chosen, CONFIDENCE)

    @cached_property
    def workers(self) -> pd.DataFrame:
        """How accurate each voter is on each question."""
        model, first = self._course.model, self._state.settings.predicates[0]
        models = {first: model.worker_model_} if self.classes else model.hybrid_.worker_models_
        tables = {name: describe_workers(each, CONFIDENCE) for name, each in models.items()}
        workers = pd.concat(tables, names=["predicate"])
        return workers[workers["n_votes"] > 0]

    @cached_property
    def spending(self) -> pd.DataFrame:
        """What each screener or worker, past or present, was asked and what it cost."""
        state, settings = self._state, self._state.settings
        charges, asked, price = state.charges, state.requests["worker"], settings.price or 1
        payee = charges["payee"].fillna("") if settings.workers else charges["worker"]
        names = dict.fromkeys([*settings.screeners, *settings.workers, *asked.unique()])
        index = pd.Index([name for name in names if name], dtype=object, name="worker")
        counts = {
            "n_asked": asked.value_counts(),
            "n_votes": payee.value_counts(),
            "n_pending": state.pending["worker"].value_counts(),
            "cost": charges["coins"].groupby(payee).sum(),
        }
        if settings.workers and settings.is_money:
            tokens = state.usage.groupby("worker")["coins"].sum()
            counts["cost"] = counts["cost"].add(tokens, fill_value=0)
        table = pd.DataFrame({name: n.reindex(index, fill_value=0) for name, n in counts.items()})
        cost = [money(int(each)) * price for each in table["cost"]]
        prices = [getattr(settings.workers.get(name), "price", price) for name in index]
        return table.assign(price=prices, cost=cost)[["price", *counts]]

    @cached_property
    def usage(self) -> pd.DataFrame:
        """The replies of each language model, their tokens and what those cost."""
        rows = self._state.usage
        n_answers = rows["n_replies"] * (rows["outcome"] == ANSWERED)
        n_abstentions = rows["n_replies"] * ~rows["outcome"].isin([ANSWERED, LOST])
        sums = rows.assign(n_answers=n_answers, n_abstentions=n_abstentions).groupby("worker")
        table = sums[["n_answers", "n_abstentions", "input_tokens", "output_tokens"]].sum()
        return table.assign(cost=[money(int(each)) for each in sums["coins"].sum()])

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """People's agreement on each question where some item has two votes."""
        human, rows = self._state.human, {}
        votes = self._course.snapshot.as_votes(human[human["gold"] == 0])
        for name in votes.predicates.tolist():
            part = votes.select(name)
            if n_items := int((np.diff(part.indptr) > 1).sum()):
                rows[name] = n_items, krippendorff_alpha(part), fleiss_kappa(part)
        columns = ["n_items", "krippendorff_alpha", "fleiss_kappa"]
        return pd.DataFrame(rows.values(), pd.Index(rows, name="predicate"), columns)

    def __repr__(self) -> str:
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


def _readings_left(course: Course) -> int | None:
    """Foresee the readings that the protocol still needs, or None if it sets no end."""
    settings = course.state.settings
    basis, n_lacking = course.decisions["basis"], course.decisions["n_lacking"]
    n_owed = int(n_lacking[basis == "waiting"].sum())
    if settings.stops_by_rule and course.state.readers:
        return n_owed + settings.min_readers * readings_to_go(course.model)
    if settings.min_readers > 1:
        return int(n_lacking[basis != "conflict"].sum())
    return n_owed if settings.require_human else None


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
        share = (status.spent + n_expert) / status.dual_screening
        dual = votes(status.dual_screening)
        lines["Dual screening"] = f"at least {dual}; {share:.0%} of it is spent"
    if suspects := status.workers.query("likely_spammer").index.unique("worker").tolist():
        lines["Near chance"] = ", ".join(suspects)
    return lines
