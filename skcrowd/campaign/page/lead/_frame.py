"""What all the lead's pages share: admission, forms, notices, and the cache of slow results."""

import re
from collections.abc import Callable
from math import ceil
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from flask import Blueprint, abort, current_app, g, make_response, render_template, request
from flask.typing import ResponseReturnValue

from skcrowd._utils import Array
from skcrowd.campaign import assess
from skcrowd.campaign.answers._tables import as_text
from skcrowd.campaign.page._access import StaleError, admit, once, take_notices, with_notices
from skcrowd.campaign.page._queues import stamp
from skcrowd.campaign.records._merging import Pair, find_doubts, sort_pairs
from skcrowd.campaign.storage._state import Pool, as_given
from skcrowd.io import bare_doi, bare_pmid, citation_fields, plain_text, without_accents

if TYPE_CHECKING:
    from skcrowd.campaign.reports._assessment import Assessment

T = TypeVar("T")
Form: TypeAlias = Callable[[], str]  # which returns the address of the page that follows
PER_PAGE = 25
LONGEST_TITLE = 200  # characters of a text that stands in for one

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
        abort(make_response(show("confirm.html", effect=text, action=action, back=back)))


def paged(rows: Any) -> tuple[Any, dict[str, int]]:
    """Return the rows of the page that was asked for, and where that is among all."""
    n_pages = max(ceil(len(rows) / PER_PAGE), 1)
    page = min(max(request.args.get("page", 1, type=int), 1), n_pages)
    place = {"page": page, "n_pages": n_pages, "n_rows": len(rows)}
    return rows[PER_PAGE * (page - 1) : PER_PAGE * page], place


def number(name: str, kind: Callable[[str], T]) -> T:
    """Read a number from the form."""
    try:
        return kind(request.form[name])
    except (ValueError, OverflowError):
        got = request.form[name][:40]
        raise ValueError(f"Expected a number for '{name}'; got {got!r}.") from None


class Catalogue:
    """The citations of all records, by number."""

    def __init__(self, pool: Pool) -> None:
        texts, cited = pool.records["text"], citation_fields(as_given(pool.records))
        titles = (
            cited["title"].map(plain_text).where(cited["title"] != "", texts.str[:LONGEST_TITLE])
        )
        self.citations = cited.drop(columns="abstract").assign(title=titles)
        self._ids = as_text(pool.records["id"])
        fields = texts, cited["title"], cited["authors"], cited["journal"], cited["year"]
        self._texts = [
            without_accents(plain_text(" ".join(row))) for row in zip(*fields, strict=True)
        ]

    def find(self, query: str) -> Array:
        """Return the records that a query names or, if it names none, that have all its words."""
        query, cited = query.strip(), self.citations
        if (is_named := query.casefold() == "record " + self._ids.str.casefold()).any():
            return np.flatnonzero(is_named)  # as the lists print an id
        doi, pmid = bare_doi(query).lower(), bare_pmid(query)
        is_named = self._ids == query
        is_named |= (cited["doi"].str.lower() == doi) & bool(doi)
        is_named |= (cited["pmid"] == pmid) & bool(pmid)
        if is_named.any() or doi:
            return np.flatnonzero(is_named)
        wanted = re.findall(r"\w+", re.sub(r"\bet al\b", "", without_accents(query))) or [query]
        return np.flatnonzero([all(word in text for word in wanted) for text in self._texts])


def assessed() -> "Assessment":
    """Fit the models, once for each state of the file. Its stamp alone can miss a change."""
    if "assessment" not in g:  # a page shows one state, although screeners go on answering
        g.assessment = _cached(
            "assessment", (stamp(g.path), g.position), lambda: assess(g.campaign)
        )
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


def pairs(pool: Pool) -> dict[str, list[Pair]]:
    """Return the "doubtful", the "merged" and the "different" pairs of records."""
    merges = pool.records[["merged_into", "removed"]].to_numpy(int).tobytes()
    doubts = _cached("doubts", merges, lambda: find_doubts(Pool.load(g.path, whole=True)))
    return sort_pairs(g.path, pool, doubts)


def _cached(name: str, key: object, compute: Callable[[], T]) -> T:
    """Return a slow result, which is computed again only when its `key` has changed."""
    results = current_app.config["SLOW_RESULTS"]
    if name not in results or results[name][0] != key:
        results[name] = key, compute()
    return results[name][1]
