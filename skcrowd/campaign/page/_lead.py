"""The lead's pages, on which she runs the whole review.

What they share comes first. Then each page is followed by its forms.
"""

import re
import warnings
from collections.abc import Callable
from io import BytesIO
from math import ceil
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from flask import Blueprint, Response, abort, g, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from skcrowd.campaign import KINDS, MAYBE, PROTOCOLS, assess, foresee
from skcrowd.campaign._steering import invited, revoke, store_settings, welcome
from skcrowd.campaign.answers import _page
from skcrowd.campaign.page._access import (
    StaleError,
    admit,
    notify,
    once,
    take_notices,
    with_notices,
)
from skcrowd.campaign.page._cards import Card, Catalogue, choices
from skcrowd.campaign.page._queues import PROBLEM, stamp
from skcrowd.campaign.records import _merging
from skcrowd.campaign.reports._rendering import line_chart
from skcrowd.campaign.storage._database import person_named, rulings_on, search_named, transaction
from skcrowd.campaign.storage._state import CampaignState, Pool
from skcrowd.io import read_items, write_results
from skcrowd.votes import MISSING

if TYPE_CHECKING:
    from skcrowd.campaign.reports._assessment import Assessment

T = TypeVar("T")
Form: TypeAlias = Callable[[], str]  # which returns the address of the page that follows
PER_PAGE = 25
N_EVENTS = 10  # on the overview; the report has them all
RECALL, CONFIDENCE = 0.9, 0.95  # unless the review has a recall target of its own
# The lists on offer, each with the rows of `decisions` that it selects.
_OF_ALL = {
    "All records": "is_read | ~is_read",
    "Decided by you": "basis in ['known', 'lead', 'audit']",
    "Not read": "~is_read",
}
_OF_SCREENING = {
    "Included": "included",
    "Excluded": "~included",
    "Included, but not read": "included & ~is_read",
    "Waiting for a reader": "basis == 'waiting'",
    "Worth a second look": "is_doubted",
}
LONGEST_FILE_NAME = 100  # characters
READING_OPTIONS = ("encoding", "sheet", "id", "text")  # of `read_items`

_CACHE: dict[str, tuple[object, Any]] = {}
pages = Blueprint("lead", __name__)
pages.before_request(lambda: admit(lead=True))


def form(rule: str, subject: str | Callable[[], str] = "") -> Callable[[Form], Form]:
    """Route a form, which is carried out once, and only if its `subject` has not changed."""

    def register(action: Form) -> Form:
        def carry_out() -> ResponseReturnValue:
            return with_notices(once(subject() if callable(subject) else subject, action))

        pages.add_url_rule(rule, action.__name__, carry_out, methods=["POST"])
        return action

    return register


def show(template: str, **values: Any) -> str:
    """Render a page, with the notices that the last change left."""
    return render_template(f"lead/{template}", notices=take_notices(), **values)


@pages.errorhandler(ValueError)
def refuse(error: ValueError) -> ResponseReturnValue:
    """Say what was wrong with a form, within reach of the other pages."""
    is_stale = isinstance(error, StaleError)
    return show("refusal.html", message=str(error), is_stale=is_stale), 409 if is_stale else 400


def confirm(effect: Callable[[], str], action: str, back: str) -> None:
    """Ask for confirmation before a form is carried out, unless its `effect` returns no text."""
    if "confirmed" not in request.form and (text := effect()):
        abort(Response(show("confirm.html", effect=text, action=action, back=back)))


def paged(rows: Any) -> tuple[Any, dict[str, int]]:
    """Return the rows of the page that was asked for, and where that is among all."""
    n_pages = max(ceil(len(rows) / PER_PAGE), 1)
    page = min(max(request.args.get("page", 1, type=int), 1), n_pages)
    place = {"page": page, "n_pages": n_pages, "n_rows": len(rows)}
    return rows[PER_PAGE * (page - 1) : PER_PAGE * page], place


def number(name: str, kind: Callable[[str], T]) -> T:
    try:
        return kind(request.form[name])
    except (ValueError, OverflowError):
        got = request.form[name][:40]
        raise ValueError(f"Expected a number for '{name}'; got {got!r}.") from None


def assessed() -> "Assessment":
    """Fit the models, once for each state of the file. Its stamp alone can miss a change."""
    if "assessment" not in g:  # a page shows one state, although screeners go on answering
        key = stamp(g.path), g.position
        g.assessment = _cached("assessment", key, lambda: assess(g.campaign))
    return g.assessment


def decisions() -> pd.DataFrame:
    """Return the decision on each item, by the number of the record that stands for it."""
    assessment = assessed()
    table = assessment.by_item.join(assessment.decisions[["basis", "is_read", "is_doubted"]])
    return table.set_axis(assessment.state.pool.standing)


def catalogue() -> Catalogue:
    """Return the citations of all records, to which more are only ever added."""
    n_records = len(Pool.load(g.path).records)
    return _cached("catalogue", n_records, lambda: Catalogue(Pool.load(g.path, whole=True)))


def pairs(pool: Pool) -> dict[str, list[_merging.Pair]]:
    """Return the "doubtful", the "merged" and the "different" pairs of records."""
    merges = pool.records[["merged_into", "removed"]].to_numpy(int).tobytes()
    doubts = _cached("doubts", merges, lambda: _merging.find_doubts(Pool.load(g.path, whole=True)))
    return _merging.sort_pairs(g.path, pool, doubts)


def _cached(name: str, key: object, compute: Callable[[], T]) -> T:
    """Return a slow result, which is computed again only when its `key` has changed."""
    if name not in _CACHE or _CACHE[name][0] != (g.path, key):
        _CACHE[name] = (g.path, key), compute()
    return _CACHE[name][1]


@pages.get("/overview")
def overview() -> str:
    """Show where the review stands, and the next step."""
    assessment, table = assessed(), decisions()
    assessment.note_course()
    is_included = table.get("included", False)  # a campaign of classes has no such column
    return show(
        "overview.html",
        status=assessment.status,
        state=assessment.state,
        log=assessment.status.log.tail(N_EVENTS),
        n=table.select_dtypes(bool).sum(),
        n_included_unread=(is_included & ~table["is_read"]).sum(),
        n_doubtful=len(pairs(assessment.state.pool)["doubtful"]),
        curve="" if g.settings.classes else _curve_of_finds(),
        downloads=downloads(),
        problem=request.environ[PROBLEM],
    )


def _curve_of_finds() -> str:
    """Plot the included records that have had a yes against the readings, past and foreseen."""
    assessment = assessed()
    state, n_answers = assessment.state, len(assessment.state.answers)
    said = state.by_voters[state.is_favourable(state.by_voters)]
    first = said[assessment.included.to_numpy()[said["item"]]].groupby("item")["first"].min()
    found_at = np.searchsorted(state.answers, np.sort(first), "right")
    steps = [(at, n + rise) for n, at in enumerate(found_at) for rise in (0, 1)]
    lines = {"included records found": [(0, 0), *steps, (n_answers, len(first))]}
    right = n_answers + (assessment.status.n_readings_left or 0)
    return line_chart(lines, "Readings", right, top=2 * (len(first) // 2 + 1))


@pages.get("/report")
def report() -> str:
    return show("report.html", summary=assessed().html("summary.html"))


@pages.get("/settings")
def settings() -> str:
    return show("settings.html")


@form("/settings", "settings")
def configure() -> str:
    """Change those settings that the form has, after saying what that does to the inclusions."""
    given = request.form
    budget = number("budget", float) if given["budget"].strip() else None
    changes: dict[str, Any] = {"budget": budget}
    if "protocol" in given:
        changes |= _protocol(given["protocol"])
    if "criteria" in given:
        changes["criteria"] = given["criteria"].replace("\r\n", "\n")
    if "keywords" in given:
        typed = map(str.strip, re.split(r"[\n,;]", given["keywords"]))
        changes["keywords"] = list({word.casefold(): word for word in typed if word}.values())
    confirm(lambda: foresee(g.campaign, changes), "Store the settings", ".settings")
    store_settings(g.path, changes)
    notify("The settings are stored.")
    return url_for(".settings")


@form("/finish", "screening")
def finish() -> str:
    g.campaign.finish()
    notify("The screening is finished. You can reopen it.")
    return url_for(".overview")


@form("/reopen", "screening")
def reopen() -> str:
    g.campaign.reopen()
    notify("The screening is open again.")
    return url_for(".overview")


@form("/cancel", "requests")
def cancel() -> str:
    notify(f"Requests cancelled: {g.campaign.cancel():,}.")
    return url_for(".overview")


def _protocol(name: str) -> dict[str, Any]:
    """Return the settings of the chosen protocol, with the stopping rule that was typed."""
    if name not in PROTOCOLS:
        raise ValueError("Choose one of the protocols.")
    terms, chosen = g.settings, dict(PROTOCOLS[name])
    if name == terms.protocol_name:  # then an empty field is meant to be empty
        chosen |= {"min_readers": terms.min_readers, "target_recall": None, "confidence": None}
    if name == "one-reader":  # a box that is not ticked is not sent
        chosen["require_human"] = "require_human" in request.form
    elif "require_human" in request.form and not chosen["require_human"]:
        raise ValueError(
            "A stopping rule leaves records unread, but the box says that a person reads them all. "
            "Clear the box, or choose two readers on every record."
        )
    for field, what in {"target_recall": "recall target", "confidence": "confidence"}.items():
        if request.form.get(field, "").strip():
            percent = number(field, float)
            if not 1 <= percent <= 100 or (percent == 100 and field == "confidence"):
                most = "100" if field == "target_recall" else "below 100"
                raise ValueError(f"Expected a {what} from 1 to {most} percent; got {percent:g}.")
            chosen[field] = percent / 100
    if chosen["confidence"] and not chosen["target_recall"]:
        raise ValueError("To stop by itself, a review needs a recall target. Fill that in too.")
    return chosen


@pages.get("/people")
def people() -> str:
    """List the team, past and present."""
    with transaction(g.path) as db:
        state = CampaignState.read(db)
        linked = invited(db)
    answered = state.log.loc[state.log["worker"].isin(list(state.retracted)), "worker"]
    names = dict.fromkeys([*state.settings.people, *state.by_team["worker"], *answered])
    return show("people.html", people=[_person(state, name, linked) for name in names])


@form("/people", lambda: person_named(request.form["name"]))
def change_person() -> str:
    """Do to one person what the button says."""
    name, campaign = request.form["name"], g.campaign
    match request.form["action"]:
        case "invite" | "link" as action:
            ((name, address),) = welcome(g.path, name, is_new=action == "invite").items()
            # Behind a proxy, only the browser knows the address that people use.
            link = (request.origin or request.host_url).rstrip("/") + address
            advice = f"Send this link to {name}, and to nobody else. It is shown only now."
            notify(advice, link=link)
        case "remove":
            revoke(g.path, [name])
            notify(f"{name} is removed. The answers so far still count, and others get the rest.")
        case "take back":
            n_cancelled = campaign.cancel(campaign.pending(worker=name))
            notify(f"Requests taken back from {name}: {n_cancelled:,}.")
        case "set aside":
            notify(f"The answers of {name} on {campaign.retract(name):,} records no longer count.")
        case "count":
            notify(f"The answers of {name} on {campaign.retract(name, undo=True):,} records count.")
        case _:
            abort(400)
    return url_for(".people")


def _person(state: CampaignState, name: str, linked: list[str]) -> dict[str, Any]:
    said = state.log[state.log["worker"] == name].drop_duplicates("first", keep="last")
    labels = said.loc[said["label"] != MAYBE, "label"]
    return {
        "name": name,
        "is_active": name in state.team,
        "is_retracted": name in state.retracted,
        "has_link": name in linked,
        "n_answers": len(said),
        "share_of_yes": (labels == 1).mean() if len(labels) else None,
        "n_open": int((state.pending["worker"] == name).sum()),
    }


@pages.get("/audits")
def audits() -> str:
    """Show every audit, and offer another."""
    assessment = assessed()
    recall, included = min(g.settings.target_recall or RECALL, 0.99), assessment.included
    return show(
        "audits.html",
        status=assessment.status,
        sizes=assessment.audit_size(recall, 0, CONFIDENCE),
        most={"excluded": (~included).sum(), "included": included.sum()},
        precision=assessment.expected_precision,
        recall=recall,
        confidence=CONFIDENCE,
    )


@form("/audit/draw", "audit")
def draw() -> str:
    size = number("excluded", int), number("included", int)
    g.campaign.ask_audit(size, confidence=CONFIDENCE)
    return url_for(".audit")


@form("/audit/cancel", "audit")
def cancel_audit() -> str:
    g.campaign.cancel_audit()
    notify("The audit is cancelled. It is still reported, and its answers stand.")
    return url_for(".audits")


@pages.get("/audit")
def audit() -> str:
    """Show the next record of the sample, with no hint of the decision on it."""
    items = g.campaign.ask_audit()["item"].tolist()
    card = Card(g.path, list(Pool.load(g.path).record_ids).index(items[0])) if items else None
    return show("sample.html", items=items, card=card, last=request.args.get("last"))


@form("/audit", "audit")
def audit_answer() -> str:
    """Store the expert's answer. A "maybe" takes it back."""
    item, label = request.form["item"], request.form["label"]
    g.campaign.tell_audit(pd.DataFrame({"item": [item], "label": label}))
    return url_for(".audit", last=None if label == "maybe" else item)


def downloads() -> dict[str, tuple[str, Callable[[], Any]]]:
    """Describe each file that there is, beside a function for its text, its table or its bytes."""
    of_screening: dict[str, tuple[str, Callable[[], Any]]] = {
        "included.ris": ("The included records, for a reference manager", _included),
        "included.xlsx": ("The included records, as a table", _included),
        "prisma.svg": ("The PRISMA flow diagram", lambda: assessed().flow.diagram()),
        "prisma.csv": ("Its counts", lambda: assessed().flow.table()),
        "methods.txt": ("A paragraph for the methods", lambda: assessed().flow.methods + "\n"),
        "audits.csv": ("Every audit's sample, with its answers", _samples),
    }
    return ({} if g.settings.classes else of_screening) | {
        "results.csv": ("The decision on every record, duplicates too", lambda: assessed().results),
        "votes.csv": ("Every answer that stands, other than in an audit", _votes),
        "duplicates.csv": ("Merged records, and doubtful pairs", g.campaign.duplicates),
        "report.html": ("The report", lambda: assessed().html()),
        "backup.db": ("A safe copy of the whole review", lambda: _bytes("b.db", g.campaign.backup)),
    }


@pages.get("/download/<name>")
def download(name: str) -> Response:
    _, make = downloads().get(name) or abort(404)
    content = make()
    if isinstance(content, str):
        content = content.encode()
    elif isinstance(content, pd.DataFrame):
        table = content.round({"probability": 6})
        content = _bytes(name, lambda file: write_results(table, file))
    return send_file(BytesIO(content), as_attachment=True, download_name=name)


def _bytes(name: str, write: Callable[[Path], Any]) -> bytes:
    with TemporaryDirectory() as folder:
        write(Path(folder, name))
        return Path(folder, name).read_bytes()


def _included() -> pd.DataFrame:
    return assessed().included_records()


def _votes() -> pd.DataFrame:
    votes = g.campaign.votes()
    return _cited(votes.assign(worker=votes["worker"].mask(votes["gold"].notna(), "the lead")))


def _samples() -> pd.DataFrame:
    assessment = assessed()
    ids = assessment.state.pool.record_ids
    rows = [
        (audit.number, ids[row.record], row.was_included, {0: False, 1: True}.get(row.label))
        for audit in assessment.audits.all
        for row in audit.sample.itertuples()
    ]
    columns = ["audit", "item", "was_included", "is_relevant"]
    return _cited(pd.DataFrame(rows, columns=columns, dtype=object))


def _cited(table: pd.DataFrame) -> pd.DataFrame:
    ids = Pool.load(g.path).record_ids
    cited = catalogue().citations[["title", "doi", "pmid"]][: len(ids)]
    cited = cited.loc[:, cited.ne("").any()].set_axis(ids).reindex(table["item"])
    return table.join(cited.set_axis(table.index))


@pages.get("/records")
def records() -> str:
    """List the records that a search finds."""
    asked = {name: request.args.get(name, "") for name in ("q", "list", "worker")}
    table, state = decisions(), assessed().state
    if asked["worker"]:  # the latest first
        theirs = state.standing[state.standing["worker"] == asked["worker"]]
        table = table.iloc[theirs["item"][::-1].unique()]
    else:
        table = table.sort_values("probability", ascending=bool(g.settings.classes))
    if query := asked["q"].strip():
        listed = state.pool.listed
        found = listed.loc[listed.index.isin(catalogue().find(query)), "item"]
        table = table[table.index.isin(state.pool.standing[found])]
    lists = _OF_ALL | ({} if g.settings.classes else _OF_SCREENING)
    if asked["list"] in lists:
        table = table.query(lists[asked["list"]], engine="python")
    rows, place = paged(table.join(catalogue().citations[["title", "authors", "year"]]))
    shown = rows.reset_index(names="record").to_dict("records")
    return show("records.html", rows=shown, place=place, asked=asked, lists=list(lists))


@pages.get("/records/<int:record>")
def record(record: int) -> str:
    """Show a record with its decision, its history and its duplicates."""
    pool = assessed().state.pool
    if record >= len(pool.records) or pool.item_of[record] == MISSING:
        abort(404, "That record is not in the review, or its search was removed.")
    item = pool.item_of[record]
    shown, twins = _described(decisions(), item), pool.listed[pool.listed["item"] == item]
    with transaction(g.path) as db:
        shown["events"] = sorted(shown["events"] + _page.merges(db, pool, shown["record"]))
    cards = [Card(g.path, each) for each in twins.index]
    return show("record.html", **shown, twins=twins.assign(card=cards).to_dict("records"))


@pages.get("/conflicts")
def conflicts() -> str:
    """Show the conflicts, with who said what."""
    table = decisions()
    items, place = paged(sorted(set(assessed().conflicts["item"])))
    shown = [_described(table, item) for item in items]
    return show("conflicts.html", conflicts=shown, place=place)


@form("/decide")
def decide() -> str:
    """Store the lead's answers. Each record is a subject of its own, so the others still count."""
    rulings = []
    for name, value in request.form.items():
        if name.startswith("verdict-"):
            if not (found := re.fullmatch(r"(\d{1,9}) (\d{1,4})(?: (\d{1,2}))?", value)):
                raise ValueError("That is no answer to this record. Nothing was stored.")
            reason = None if found[3] is None else int(found[3])
            rulings.append(_page.Ruling(int(found[1]), int(found[2]), reason))
    stale = _stale([each.record for each in rulings])
    _page.rule(g.path, [each for each in rulings if each.record not in stale])
    for record in stale:
        notify(
            f"Not stored: your answer on “{Card(g.path, record).name}” has changed since that "
            "page was shown, perhaps in another tab. Look the record up to change it again.",
            is_warning=True,
        )
    if not rulings:
        notify("Nothing was chosen, so nothing was stored.", is_warning=True)
    elif len(rulings) > len(stale):
        notify(f"Answers stored: {len(rulings) - len(stale):,}.")
    if "record" in request.form:
        return url_for(".record", record=number("record", int))
    return url_for(".conflicts")


@form("/undecide", "duplicates")
def undecide() -> str:
    """Take back the lead's latest answer on a record."""
    record = number("record", int)
    if _stale([record]):
        raise StaleError
    _page.take_back(g.path, record)
    notify("Your answer is taken back.")
    return url_for(".record", record=record)


def _stale(records: list[int]) -> list[int]:
    """Select the records on whose work the lead has ruled since the page was shown."""
    pool = Pool.load(g.path)
    return [
        record
        for record in records
        if g.changed.intersection(map(rulings_on, _page.records_of(pool, record)))
    ]


def _described(table: pd.DataFrame, item: int) -> dict[str, Any]:
    """Gather what is shown of an item."""
    pool, record = assessed().state.pool, int(table.index[item])
    twins = _page.records_of(pool, record)
    with transaction(g.path) as db:
        events, rulings = _page.history(db, g.settings, twins), _page.rulings(db, twins)
    return {
        "record": record,
        "card": Card(g.path, record),
        "decision": table.loc[record].to_dict(),
        "events": events,
        "ids": {each: pool.records.at[each, "id"] for each in twins},
        "has_ruling": bool(rulings),
        "verdicts": choices(g.settings, len(g.settings.questions) - 1)[:-1],  # without maybe
    }


@pages.get("/searches")
def searches() -> str:
    return show("searches.html", rows=g.campaign.searches().to_dict("records"), kinds=KINDS)


@form("/searches/add")
def add_search() -> str:
    """Add the records of an uploaded file."""
    upload, given = request.files["file"], request.form
    # Only the last part of the name is used, whichever way its slashes lean.
    name = PureWindowsPath(upload.filename or "").name[-LONGEST_FILE_NAME:]
    if not name.strip("."):
        raise ValueError("Choose the file that the database exported.")
    typed = {key: given.get(key, "").strip() for key in READING_OPTIONS}
    options: dict[str, Any] = {key: text for key, text in typed.items() if text}
    n_before = len(Pool.load(g.path).standing)
    with TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        upload.save(file := Path(folder, name))
        try:
            table = read_items(file, **options)
        except ValueError as error:  # which names the file by its scratch folder
            raise ValueError(str(error).replace(str(file), name)) from None
        table.attrs |= {"source": given["source"].strip() or name, "kind": given["kind"]}
        g.campaign.add(table)
    n_new = len(Pool.load(g.path).standing) - n_before
    said = f"Records added: {len(table):,}. New: {n_new:,}. Duplicates: {len(table) - n_new:,}."
    n_missing = table.attrs["missing_abstracts"]
    notify(f"{said} Without an abstract: {n_missing:,}." if n_missing else said)
    for warning in caught:
        if warning.category is UserWarning:
            notify(str(warning.message))
    return url_for(".searches")


@form("/searches/change", lambda: search_named(request.form["source"]))
def change_search() -> str:
    """Remove a search, put it back, or change its name and its kind."""
    source, action = request.form["source"], request.form["action"]
    if action == "store":
        g.campaign.change_search(source, kind=request.form["kind"], name=request.form["name"])
        notify("The search's name and kind are stored.")
    elif action == "remove":
        confirm(lambda: _effect_of_removal(source), "Remove it", ".searches")
        g.campaign.change_search(source, removed=True)
        notify(f"{source} is removed.")
    else:
        g.campaign.change_search(source, removed=False)
        notify(f"{source} is back in the review.")
    return url_for(".searches")


def _effect_of_removal(source: str) -> str:
    with transaction(g.path, trial=True) as db:
        before = CampaignState.read(db)
        _merging.change_search(db, source, kind=None, removed=True, name=None)
        after = CampaignState.read(db)
    is_leaving = after.pool.item_of[before.pool.standing] == MISSING
    counts = {
        "Records that no other search has found": is_leaving.sum(),
        "Answers on them": is_leaving[before.standing["item"]].sum(),
        "Known papers among them": is_leaving[before.known].sum(),
        "Open requests, which are cancelled": len(before.pending) - len(after.pending),
    }
    if not before.settings.classes:
        counts["Included records among them"] = assessed().included[is_leaving].sum()
    listed = " ".join(f"{what}: {n:,}." for what, n in counts.items())
    return f"If you remove {source}, these leave the review until you put it back. {listed}"


@pages.get("/duplicates")
def duplicates() -> str:
    """List the doubtful pairs, the merged ones, or those that were found to be different."""
    asked = {name: request.args.get(name, "") for name in ("q", "list")}
    pool = Pool.load(g.path)
    lists, cited = pairs(pool), pool.records[["id", "source"]].join(catalogue().citations)
    if query := asked["q"].strip():
        found = set(catalogue().find(query))
        lists = {name: [p for p in lists[name] if found & set(p[:2])] for name in lists}
    which = asked["list"] if asked["list"] in lists else "doubtful"
    shown, place = paged(lists[which])
    records = {
        each: cited.loc[each].to_dict() | {"number": each, "body": Card(g.path, each).body}
        for pair in shown
        for each in pair[:2]
    }
    cards = [{"records": (records[a], records[b]), "doubt": doubt} for a, b, doubt in shown]
    return show("duplicates.html", asked=asked, which=which, lists=lists, pairs=cards, place=place)


@form("/merge", "duplicates")
def merge() -> str:
    """Merge two works, and keep the fuller record. One may be `typed`, as a query that finds it."""
    pool, given = Pool.load(g.path, whole=True), request.form
    ids = pool.records["id"].astype(str)

    def one_work(name: str, records: Any) -> int:
        items = set(pool.item_of[records]) - {MISSING}
        if len(items) != 1:
            raise ValueError(
                f"“{name}” fits {len(items):,} records; expected one. Look it up under Records, "
                "and give its id as that list prints it."
            )
        return pool.standing[items.pop()]

    name = given.get("typed") or given["item"]
    first = one_work(name, catalogue().find(name) if given.get("typed") else ids == name)
    second = one_work(given["other"], ids == given["other"])
    item, other = pool.records["id"][list(_merging.fuller_last(pool, first, second))]
    g.campaign.merge(item, other)
    notify(f"Record {item} is merged into record {other}. The answers on both count for it.")
    return _back()


@form("/keep-apart", "duplicates")
def dismiss() -> str:
    """Take a pair off the list of doubtful ones, or "undo" that."""
    item, other, is_undone = request.form["item"], request.form["other"], "undo" in request.form
    with transaction(g.path, write=True) as db:
        _merging.keep_apart(db, item, other, undo=is_undone)
    fate = "are no longer marked as different" if is_undone else "are listed under “Different”"
    notify(f"Records {item} and {other} {fate}.")
    return _back()


@form("/unmerge", "duplicates")
def unmerge() -> str:
    g.campaign.unmerge([request.form["item"]])
    notify(f"Record {request.form['item']} stands on its own, with the answers given on it.")
    return _back()


def _back() -> str:
    if (record := request.form.get("record", type=int)) is not None:
        return url_for(".record", record=record)
    place: dict[str, Any] = {name: request.form.get(name) for name in ("q", "list", "page")}
    return url_for(".duplicates", **place)
