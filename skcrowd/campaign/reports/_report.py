"""Gather what the report shows: one HTML page that needs no other file."""

from typing import Any

import pandas as pd

from skcrowd.campaign.asking._model import Snapshot
from skcrowd.campaign.reports._charts import line_chart
from skcrowd.campaign.reports._status import AGREEMENT, CAVEAT, CONFIDENCE, Status, cost_lines
from skcrowd.metrics import cohen_kappa

N_CLOSE_CALLS, N_PAIRS = 15, 15


def sections(snapshot: Snapshot, status: Status) -> dict[str, Any]:
    """Return what the template needs beside the flow and the close calls."""
    return {
        "state": snapshot.state,
        "settings": snapshot.state.settings,
        "status": status,
        "costs": cost_lines(status),
        "pairs": _pairs(snapshot),
        "progress": _progress(status, snapshot),
        "notes": {"agreement": AGREEMENT, "caveat": CAVEAT, "confidence": CONFIDENCE},
    }


def close_calls(results: pd.DataFrame) -> pd.DataFrame:
    """Select the excluded items that are likeliest to be relevant, or the least likely labels."""
    if "label" in results:
        return results.nsmallest(N_CLOSE_CALLS, "probability")
    return results[~results["included"]].nlargest(N_CLOSE_CALLS, "probability")


def _pairs(snapshot: Snapshot) -> list[tuple[str, Any]]:
    """Return the pairs of workers that share the most items, each with its predicate."""
    pairs = []
    for name in snapshot.votes.predicates.tolist():
        table = cohen_kappa(snapshot.votes.select(name)).nlargest(N_PAIRS, "n_items")
        pairs += [(name, pair) for pair in table.itertuples()]
    return sorted(pairs, key=lambda each: -each[1].n_items)[:N_PAIRS]


def _progress(status: Status, snapshot: Snapshot) -> str:
    """Draw the model's estimates at each batch, against the votes so far."""
    state, batches = snapshot.state, snapshot.batches[snapshot.batches["total_votes"] > 0]
    votes, now = [*batches["total_votes"], len(state.charges)], status.expected_quality["estimate"]
    measures = ["accuracy"] if status.classes else ["recall", "precision"]
    shares = {name: [*batches[f"expected_{name}"], now[name]] for name in measures}
    is_new = ~state.entries.loc[state.charges.index, "item"].duplicated().to_numpy()
    shares["share voted on"] = [min(is_new[:n].sum() / status.n_items, 1) for n in votes]
    lines = {name: zip(votes, values, strict=True) for name, values in shares.items()}
    return line_chart(lines, "Votes", right=max(votes), top=1)
