"""The lead's pages: progress, conflicts, the audit and downloads."""

import io
import json
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd
from flask import (
    Blueprint,
    abort,
    current_app,
    g,
    redirect,
    render_template,
    request,
    send_file,
    url_for,
)
from flask.typing import ResponseReturnValue

from skcrowd.campaign import MAYBE, Campaign, read_terms
from skcrowd.campaign.page import _jobs
from skcrowd.campaign.page._access import admit
from skcrowd.campaign.page._cards import card_by_id
from skcrowd.campaign.page._choices import choices, is_whole_rule
from skcrowd.campaign.page._helpers import Helper
from skcrowd.campaign.page._queues import stamp

pages = Blueprint("lead", __name__)
pages.before_request(lambda: admit(lead=True))
_drawing = threading.Lock()


@pages.get("/overview")
def overview() -> ResponseReturnValue:
    """Show where the campaign stands."""
    settings, shown = read_terms(g.path), _overview()
    conflicts = [
        row
        | {
            "choices": _verdicts(settings, row),
            "is_whole_rule": is_whole_rule(settings, row["number"]),
        }
        for row in shown["conflicts"]
    ]
    return render_template(
        "overview.html",
        **shown | {"conflicts": conflicts},
        settings=settings,
        downloads=_jobs.downloads(settings),
        problem=current_app.config["QUEUES"].problem,
    )


@pages.post("/adjudicate")
def adjudicate() -> ResponseReturnValue:
    """Store final answers to conflicts."""
    rows = [json.loads(value) for name, value in request.form.items() if name.startswith("verdict")]
    if rows:
        answers = pd.DataFrame(rows, columns=["item", "predicate", "label", "reason"])
        Campaign(g.path).tell(answers, gold=True)
    return _back("conflicts")


@pages.post("/budget")
def budget() -> ResponseReturnValue:
    """Change the budget."""
    Campaign(g.path).configure(budget=float(request.form["budget"]))
    return _back(None)


@pages.post("/audit/draw")
def draw() -> ResponseReturnValue:
    """Draw the sample that the overview offered, once however often the form is sent."""
    with _drawing:
        if str(_overview()["n_audits"]) == request.form["n_audits"]:
            size = int(request.form["excluded"]), int(request.form["included"])
            current_app.config["REPORTER"].call(_jobs.draw_audit, g.path, size)
            _cached_overview.cache_clear()
    return redirect(url_for(".audit"), 303)


@pages.get("/audit")
def audit() -> ResponseReturnValue:
    """Show the next record of the audit's sample, with no hint of the decision on it."""
    sample, settings = Campaign(g.path).ask_audit(), read_terms(g.path)
    if sample.empty:
        return _back("audit")
    item = sample["item"].tolist()[0]
    shown = {"n_left": len(sample), "item": item, "card": card_by_id(g.path, item)}
    return render_template("audit.html", settings=settings, last=request.args.get("last"), **shown)


@pages.post("/audit")
def audit_answer() -> ResponseReturnValue:
    """Store the expert's answer. A "maybe" takes it back."""
    item, label = request.form["item"], request.form["label"]
    Campaign(g.path).tell_audit(pd.DataFrame({"item": [item], "label": label}))
    return redirect(url_for(".audit", last=None if label == "maybe" else item), 303)


@pages.get("/download/<name>")
def download(name: str) -> ResponseReturnValue:
    """Send a file."""
    if name not in _jobs.downloads(read_terms(g.path)):
        abort(404)
    content = current_app.config["REPORTER"].call(_jobs.download, g.path, name)
    return send_file(io.BytesIO(content), as_attachment=True, download_name=name)


def _verdicts(settings: Any, row: dict[str, Any]) -> list[tuple[str, str]]:
    """Return the wording of each final answer to a conflict, and its row for `tell`."""
    verdicts = []
    for text, _, label, reason in choices(settings, row["number"]):
        if label != MAYBE:
            named = None if reason is None else settings.predicates[reason]
            told = json.dumps([row["item"], row["predicate"], settings.labels[label], named])
            verdicts.append((text if named is None else f"Exclude. {text}", told))
    return verdicts


def _overview() -> dict[str, Any]:
    return _cached_overview(current_app.config["REPORTER"], g.path, stamp(g.path))


@lru_cache(maxsize=1)
def _cached_overview(reporter: Helper, path: Path, _: tuple[int, int]) -> dict[str, Any]:
    return reporter.call(_jobs.overview, path)


def _back(anchor: str | None) -> ResponseReturnValue:
    _cached_overview.cache_clear()
    return redirect(url_for(".overview", _anchor=anchor), 303)
