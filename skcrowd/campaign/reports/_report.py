"""Gather what the report shows: one HTML page that needs no other file."""

from typing import Any

import numpy as np
import pandas as pd

from skcrowd.campaign.asking._model import Snapshot
from skcrowd.campaign.reports import _charts
from skcrowd.campaign.reports._prisma import Flow
from skcrowd.campaign.reports._rendering import TEMPLATES
from skcrowd.campaign.reports._status import AGREEMENT, CAVEAT, CONFIDENCE, Status, cost_lines
from skcrowd.campaign.storage._books import Books
from skcrowd.metrics import cohen_kappa

N_CLOSE_CALLS, N_PAIRS = 15, 15


def render(
    template: str,
    name: str,
    snapshot: Snapshot,
    status: Status,
    results: pd.DataFrame,
    calls: pd.DataFrame,
    flow: Flow | None,
) -> str:
    """Fill in a template. A campaign of classes has no `flow`."""
    return TEMPLATES.get_template(template).render(
        name=name,
        settings=snapshot.books.settings,
        retracted=list(snapshot.books.retracted),
        status=status,
        log=status.log,
        flow=flow,
        costs=cost_lines(status),
        pairs=_pairs(snapshot),
        calls=calls.to_dict("records"),
        progress=_progress(status, snapshot),
        histogram=flow
        and _charts.histogram(*(results[c].to_numpy() for c in ("probability", "included"))),
        notes={
            "agreement": AGREEMENT,
            "caveat": CAVEAT,
            "intervals": f"With {CONFIDENCE:.0%} intervals.",
        },
    )


def curve_of_finds(books: Books, included: pd.Series, n_left: int) -> str:
    """Draw when people first spoke for each of the records that are included."""
    said = books.by_voters[books.is_favourable(books.by_voters)]
    first = said[included.to_numpy()[said["item"]]].groupby("item")["first"].min()
    return _charts.finds(
        np.searchsorted(books.answers, np.sort(first), "right"), len(books.answers), n_left
    )


def close_calls(results: pd.DataFrame) -> pd.DataFrame:
    """Select the excluded items that are likeliest to be relevant, or the least likely labels."""
    if "label" in results:
        return results.nsmallest(N_CLOSE_CALLS, "probability")
    return results[~results["included"]].nlargest(N_CLOSE_CALLS, "probability")


def _pairs(snapshot: Snapshot) -> list[tuple[str, Any]]:
    """Return the pairs of workers that share the most items, each with its predicate."""
    pairs = [
        (name, pair)
        for name in snapshot.votes.predicates.tolist()
        for pair in cohen_kappa(snapshot.votes.select(name))
        .nlargest(N_PAIRS, "n_items")
        .itertuples()
    ]
    return sorted(pairs, key=lambda each: -each[1].n_items)[:N_PAIRS]


def _progress(status: Status, snapshot: Snapshot) -> str:
    batches = snapshot.batches[snapshot.batches["total_votes"] > 0]
    now = status.expected_quality["estimate"]
    books = snapshot.books
    votes = [*batches["total_votes"], len(books.charges)]
    is_new = ~books.entries.loc[books.charges.index, "item"].duplicated().to_numpy()
    shares = {
        name: [*batches[f"expected_{name}"], now[name]]
        for name in (["accuracy"] if status.classes else ["recall", "precision"])
    } | {
        "share voted on": [min(is_new[:n].sum() / status.n_items, 1) for n in votes],
    }
    return _charts.progress(pd.DataFrame(shares, votes))
