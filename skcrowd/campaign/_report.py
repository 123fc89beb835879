"""One HTML page that needs no other file. Everything that a user wrote is escaped."""

from collections.abc import Iterable
from html import escape
from typing import Any

import pandas as pd

from skcrowd.campaign import _charts
from skcrowd.campaign._books import Books
from skcrowd.campaign._status import CAVEAT, CONFIDENCE, Status, audit_text, cost_lines

N_CLOSE_CALLS = 15
EXCERPT_LENGTH = 220

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2328; max-width: 60rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: break-word }
h1 { margin-bottom: 0 } h2 { font-size: 1.1rem; margin: 1.8rem 0 .4rem }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(19rem, 1fr)); gap: 0 2.5rem }
.scroll { overflow-x: auto } .note { color: #59636e; margin: .4rem 0 }
.audit { border-left: 4px solid #0b6aa8; background: #f3f7fa; padding: .7rem 1rem; margin: 0 }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .3rem .8rem .3rem 0;
         border-bottom: 1px solid #e4e8ec }
svg { font-size: 12px; fill: #59636e } .interval { width: 7rem; margin-left: .4rem }
</style>"""


class Markup(str):
    """Text that is HTML already."""


def render(
    name: str,
    books: Books,
    status: Status,
    results: pd.DataFrame,
    batches: pd.DataFrame,
    calls: pd.DataFrame,
) -> str:
    """Return the report."""
    reasons = status.reasons.map("{:,}".format).rename_axis("").reset_index()
    measures = status.expected_quality.rename({"f_beta": f"F{books.settings.beta:g}"})
    quality = [(measure, _estimate(*row)) for measure, row in measures.iterrows()]
    histogram = _charts.histogram(results["probability"].to_numpy(), results["included"].to_numpy())
    parts = [
        _HEAD,
        f"<title>Screening report: {escape(name)}</title>",
        f"<h1>Screening report: {escape(name)}</h1>",
        _note(
            f"{results['included'].sum():,} of {status.n_items:,} items are included. "
            f"An item is relevant if it meets: {' AND '.join(books.settings.predicates)}."
        ),
        _pair(
            _section("Verified recall", f'<p class="audit">{escape(audit_text(status))}</p>'),
            _section(
                "The model's estimate",
                _table(quality),
                _note(f"With {CONFIDENCE:.0%} intervals. {CAVEAT}"),
            ),
        ),
        _section(
            "Decisions, and who made them",
            _table(reasons.to_numpy(), reasons.columns),
            _note("An open item is not 99% certain either way; its decision is a best guess."),
        ),
        _section("Cost", _table(cost_lines(status).items())),
        _pair(
            _section("Items by probability", histogram),
            _section(
                "Progress, by the model's estimate", _progress(status, books, batches, results)
            ),
        ),
        _section("Workers", *_workers(status, books)),
        _section("The exclusions most likely to be wrong", _close_calls(calls)),
        "</html>\n",
    ]
    return "\n".join(parts)


def close_calls(results: pd.DataFrame) -> pd.DataFrame:
    """Select the excluded items that are likeliest to be relevant."""
    return results[~results["included"]].nlargest(N_CLOSE_CALLS, "probability")


def _progress(status: Status, books: Books, batches: pd.DataFrame, results: pd.DataFrame) -> str:
    batches = batches[batches["total_votes"] > 0]
    now = status.expected_quality["estimate"]
    n_decided = (results["decided_by"] != "open").sum()
    shares = {
        "recall": [*batches["expected_recall"], now["recall"]],
        "precision": [*batches["expected_precision"], now["precision"]],
        "share decided": [n / status.n_items for n in (*batches["n_decided"], n_decided)],
    }
    return _charts.progress(pd.DataFrame(shares, [*batches["total_votes"], len(books.votes)]))


def _workers(status: Status, books: Books) -> list[str]:
    rows = [
        (
            worker + " (model)" * (worker in books.settings.model_voters),
            predicate,
            f"{row['n_votes']:,}",
            *(
                _estimate(row[rate], row[f"{rate}_lower"], row[f"{rate}_upper"])
                for rate in ("rate_1", "rate_0")
            ),
            "near chance" * row["likely_spammer"],
        )
        for (worker, predicate), row in status.workers.swaplevel().sort_index().iterrows()
    ]
    header = ["worker", "predicate", "votes", "sensitivity", "specificity", ""]
    parts = [_table(rows, header) if rows else _note("No named worker has voted.")]
    if books.retracted:
        parts.append(_note(f"Retracted: {', '.join(books.retracted)}."))
    return parts


def _close_calls(calls: pd.DataFrame) -> str:
    rows = [
        (call.item, f"{call.probability:.3f}", call.n_votes, call.reason, _excerpt(call.text))
        for call in calls.itertuples()
    ]
    header = ["item", "probability", "votes", "reason", "text"]
    return _table(rows, header) if rows else _note("No item is excluded.")


def _excerpt(text: str) -> str:
    return text[:EXCERPT_LENGTH] + "…" * (len(text) > EXCERPT_LENGTH)


def _estimate(estimate: float, lower: float, upper: float) -> Markup:
    chart = _charts.interval(lower, estimate, upper)
    return Markup(f"{estimate:.2f} ({lower:.2f} to {upper:.2f}){chart}")


def _table(rows: Iterable[Iterable[Any]], header: Iterable[str] = ()) -> str:
    def line(tag: str, cells: Iterable[Any]) -> str:
        safe = (cell if isinstance(cell, Markup) else escape(str(cell)) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in safe) + "</tr>\n"

    body = "".join(line("td", row) for row in rows)
    return f'<div class="scroll"><table>{line("th", header)}{body}</table></div>'


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def _section(title: str, *parts: str) -> str:
    return f"<section><h2>{title}</h2>{''.join(parts)}</section>"


def _pair(left: str, right: str) -> str:
    return f'<div class="pair">{left}{right}</div>'
