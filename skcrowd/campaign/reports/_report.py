"""Gather what the report shows: one HTML page that needs no other file."""

from typing import Any

import pandas as pd

from skcrowd.campaign.asking._model import Snapshot
from skcrowd.campaign.reports import _charts
from skcrowd.campaign.reports._prisma import Flow
from skcrowd.campaign.reports._rendering import TEMPLATES
from skcrowd.campaign.reports._status import AGREEMENT, CAVEAT, CONFIDENCE, Status, cost_lines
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
        flow=flow,
        costs=cost_lines(status),
        pairs=_pairs(snapshot),
        calls=calls.to_dict("records"),
        progress=_progress(status, snapshot, results),
        histogram=flow
        and _charts.histogram(*(results[c].to_numpy() for c in ("probability", "included"))),
        notes={
            "agreement": AGREEMENT,
            "caveat": CAVEAT,
            "intervals": f"With {CONFIDENCE:.0%} intervals.",
        },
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


def _progress(status: Status, snapshot: Snapshot, results: pd.DataFrame) -> str:
    batches = snapshot.batches[snapshot.batches["total_votes"] > 0]
    now = status.expected_quality["estimate"]
    n_decided = (~results["decided_by"].isin(["open", "conflict"])).sum()
    shares = {
        name: [*batches[f"expected_{name}"], now[name]]
        for name in (["accuracy"] if status.classes else ["recall", "precision"])
    } | {
        "share decided": [n / status.n_items for n in (*batches["n_decided"], n_decided)],
    }
    votes = [*batches["total_votes"], len(snapshot.books.charges)]
    return _charts.progress(pd.DataFrame(shares, votes))
