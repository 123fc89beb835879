"""Where a campaign stands, what its lead should know, and what to do next."""

from functools import cached_property
from textwrap import fill

import numpy as np
import pandas as pd

from skcrowd._decision.team import money
from skcrowd._utils import preview
from skcrowd.active import quality_of, readings_to_go, warnings_of
from skcrowd.campaign.decisions._drift import drift_warnings
from skcrowd.campaign.decisions._of_record import BY_BELIEF, BY_PEOPLE, count_reasons
from skcrowd.campaign.reports._course import ENDINGS, Course, event_log
from skcrowd.campaign.reports._rendering import counted
from skcrowd.campaign.storage._settings import amount
from skcrowd.llm import ANSWERED, LOST
from skcrowd.metrics import fleiss_kappa, krippendorff_alpha
from skcrowd.workers import describe_workers

CONFIDENCE = 0.9
N_EVENTS_SHOWN = 10
NO_AUDIT = "No audit yet, so recall is unverified."
CAVEAT = "The model cannot see mistakes that all voters share; only an audit can."
AGREEMENT = "Hard items get the most votes, so agreement on a random sample may be higher."
# A crowd with at most this many names is probably a team of screeners that was never declared.
SMALL_TEAM = 10


class Status:
    """The figures that `Campaign.status` describes. The slow ones are computed on first use."""

    def __init__(self, course: Course) -> None:
        state, settings, audits = course.state, course.state.settings, course.audits
        self._course, self._state = course, state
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
        self.audit = audits.latest and audits.latest.bound
        self.n_audits, self.n_changed_since_audit = len(audits.all), course.n_changed_since_audit
        self.n_audited = int(audits.samples["label"].count())
        self.audit_texts = list(audits.in_words(self.n_changed_since_audit).values()) or [NO_AUDIT]

        self.phase, self.stage = course.phase, course.stage
        self.reached, self.reference = course.reached, course.rule["reference"]
        self.n_readings_left = _readings_left(course) if self.phase == "screening" else 0
        self.advice = advise(course)
        events = event_log(state).reset_index(drop=True)
        self.log = events[["time", "n_answers"]].assign(event=events["text"])

    @cached_property
    def warnings(self) -> list[str]:
        """What the lead should know of the screeners and of the model."""
        course, state, settings = self._course, self._state, self._state.settings
        is_over = self.phase == "finished" and course.decisions["basis"].isin(BY_BELIEF).any()
        of_model = warnings_of(course.model, is_over)
        if is_over and not settings.has_crowd:  # for a team, the advice names the audit instead
            of_model = [m for m in of_model if m != getattr(course.model, "shortfall_", None)]
        of_people = drift_warnings(course.model, state)
        names = sorted(set(state.by_crowd["worker"]) - {""})
        if 0 < len(names) <= SMALL_TEAM and not (settings.screeners or settings.workers):
            of_people.append(
                f"The answers of {preview(names, SMALL_TEAM)} are weighed as a crowd's, so the "
                "model may overrule them. If they are the review's screeners, add them to the "
                "team (--screener)."
            )
        return [*of_people, *of_model]

    @cached_property
    def reasons(self) -> pd.DataFrame:
        """The items by outcome and by who decided."""
        return count_reasons(self._state, self._course.by_item)

    @cached_property
    def expected_quality(self) -> pd.DataFrame:
        """The model's estimate."""
        model, results = self._course.model, self._course.by_item
        if self.classes:
            chosen = pd.Index(model.classes_).get_indexer(results["label"])
        else:
            chosen = results["included"].to_numpy()
        return quality_of(model, chosen, CONFIDENCE)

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
        return counted(n, "vote") + cost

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


def advise(course: Course) -> str:
    """Say in plain words where the campaign is, and what to do next."""
    conflicts, of_audit = counted(course.n_conflicts, "conflict"), _of_audit(course)
    if course.phase == "screening":
        meanwhile = f"The lead can settle {conflicts} meanwhile." if course.n_conflicts else ""
        parts = ["Go on screening:", _whose_turn(course), meanwhile, _outlook(course), of_audit]
    elif course.phase == "conflicts":
        parts = [f"Conflicts to settle. Screening is over; next, the lead settles {conflicts}."]
        parts.append(of_audit)
    else:
        parts = [_how_it_ended(course), _outlook(course), _of_target(course), of_audit]
        parts.append(_next_step(course))
    return " ".join(filter(None, parts))


def _whose_turn(course: Course) -> str:
    state = course.state
    if len(state.pending):
        counts = state.pending["worker"].replace("", "anybody").value_counts()[:SMALL_TEAM]
        holders = ", ".join(f"{name}: {n:,}" for name, n in counts.items())
        requests = counted(len(state.pending), "request is", "requests are")
        turn = f"{requests} still open ({holders})."
        if course.reached and state.settings.stops_by_rule:
            turn += " The recall target is reached, so they may be cancelled."
    elif course.stage == "invite":
        needed = f"{state.settings.readers_text} screener{'s' * (state.settings.min_readers > 1)}"
        turn = f"the protocol needs {needed}, so invite more people."
    elif state.settings.has_crowd:
        turn = "more votes are worth buying."
    else:
        turn = f"more records are to be read, by {', '.join(course.awaited[:SMALL_TEAM])}."
    begun = set(state.by_team["worker"])
    absent = [name for name in state.readers if name not in begun]
    return f"{turn} Not begun yet: {', '.join(absent[:SMALL_TEAM])}." if begun and absent else turn


def _how_it_ended(course: Course) -> str:
    if course.decisions["basis"].isin(BY_PEOPLE).all():
        return "Finished. People have decided every record."
    if course.stage != "target" or _falls_short(course):
        return f"Finished. {ENDINGS[course.stage][1]}"
    confidence, target = f"{100 * course.rule['confidence']:g}%", course.rule["target"]
    claim = f"the model is {confidence} sure that recall is at least {target:g}"
    if reference := course.rule["reference"]:
        claim = (
            f"with {confidence} confidence, recall is at least {target:g} of what "
            f"{reference} would find by reading everything"
        )
    return f"You can stop: {claim}. The screening is finished."


def _outlook(course: Course) -> str:
    """Say how many of the decisions that rest on the model it expects to be wrong."""
    decisions = course.decisions
    if course.state.settings.classes:
        return f"The model expects {(1 - decisions['probability']).sum():,.1f} wrong labels."
    missed = decisions.loc[_is_left_out(decisions), "probability"]
    if missed.empty:
        return ""
    among = counted(len(missed), "record")
    return f"The model expects {missed.sum():,.1f} relevant among the {among} that it excludes."


def _of_target(course: Course) -> str:
    """Say that a target is not assured, and what may hide the missing records."""
    if course.rule["target"] is None or course.reached:
        return ""
    state, decisions = course.state, course.decisions
    is_lone = state.count(state.team_votes.drop_duplicates(["item", "worker"])).sum(axis=1) == 1
    n_lone = (is_lone & (decisions["basis"] == "people") & ~decisions["included"]).sum()
    if n_lone and course.rule["reference"] != "one screener":
        return (
            f"The recall target is not assured, since {n_lone:,} of the exclusions rest on one "
            "screener's answer, which may be wrong."
        )
    return "The recall target is not assured." if _is_left_out(decisions).any() else ""


def _of_audit(course: Course) -> str:
    """Say what the latest audit shows, whether that is enough, and what any later one found."""
    audits, target = course.audits, course.state.settings.target_recall
    first = audits.latest.number if audits.latest else 0
    texts = [
        text for n, text in audits.in_words(course.n_changed_since_audit).items() if n >= first
    ]
    if _falls_short(course):
        texts.insert(1, f"The bound is short of the target of {target:g}.")
    return " ".join(texts)


def _falls_short(course: Course) -> bool:
    """Return whether the latest audit is complete, and does not show the recall target."""
    latest, target = course.audits.latest, course.state.settings.target_recall or 0
    return latest is not None and not latest.bound.n_unanswered and latest.bound.lower < target


def _next_step(course: Course) -> str:
    state, audits, decisions = course.state, course.audits, course.decisions
    if n_waiting := (decisions["basis"] == "waiting").sum():
        lacking = "a further reader" if state.settings.min_readers > 1 else "a person's answer"
        return (
            f"Included for want of {lacking}: {n_waiting:,}. Next, go on until they have that, or "
            "report that the protocol was not completed."
        )
    if audits.latest is None:
        if not state.settings.classes and _is_left_out(decisions).any():
            return "Next, verify the recall with an audit, or report the results as they are."
        return "Next, report the results."
    if audits.latest.bound.n_unanswered:
        return "Next, finish the audit or cancel it."
    if course.n_changed_since_audit:
        return "Next, draw another audit, or report that bound for the decisions as they were."
    if not _falls_short(course):
        return "Next, report the results, with that bound."
    if audits.latest.bound.n_misses:
        return "Next, screen more under a stricter protocol, or report that bound as it is."
    return "Next, draw a larger audit, or report that bound as it is."


def _is_left_out(decisions: pd.DataFrame) -> pd.Series:
    """Return whether each item is excluded on the model's belief."""
    return decisions["basis"].isin(BY_BELIEF) & ~decisions["included"]
