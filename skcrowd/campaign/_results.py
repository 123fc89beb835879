"""The decision on each item, and the reason for it."""

import numpy as np
import pandas as pd

from skcrowd.active import ActiveHybridClassifier
from skcrowd.campaign._assignment import has_human_no
from skcrowd.campaign._books import Books

_HOW = {
    "audit": "by the auditor",
    "adjudicator": "by the adjudicator",
    "votes": "by votes",
    "machine": "by the machine",
    "open": "still open",
}


def decide(model: ActiveHybridClassifier, books: Books, verdicts: pd.Series) -> pd.DataFrame:
    """Tabulate the classifier's decisions, under the campaign's rules and the auditor's word."""
    included, is_open = model.transduction_ == 1, model.undecided_
    probability = model.label_distributions_[:, 1].copy()
    if books.settings.require_human:
        held = ~included & ~has_human_no(books)
        included, is_open = included | held, is_open | held

    rows, weakest = np.arange(len(included)), model.predicate_proba_.argmin(axis=1)
    n_votes, has_gold = books.count(books.votes), books.count(books.gold) > 0
    said_no = books.count(books.votes[books.votes["label"] == 0]) > 0
    by_gold = np.where(included, has_gold.any(axis=1), has_gold[rows, weakest])
    by_votes = np.where(included, n_votes.any(axis=1), said_no[rows, weakest])
    decided_by = np.select(
        [is_open, by_gold, by_votes], ["open", "adjudicator", "votes"], "machine"
    )
    failed = np.array(books.settings.predicates, dtype=object)[weakest]

    audited, relevant = verdicts.index.to_numpy(), verdicts.to_numpy()
    failed[audited[included[audited]]] = ""  # the auditor does not say which predicate failed
    included[audited], probability[audited], decided_by[audited] = relevant, relevant, "audit"
    failed[included] = ""

    outcome = np.where(included, "included", np.where(failed == "", "excluded", "fails " + failed))
    return pd.DataFrame(
        {
            "item": books.ids,
            "included": included,
            "probability": probability,
            "n_votes": n_votes.sum(axis=1),
            "reason": [
                f"{what}, {_HOW[how]}" for what, how in zip(outcome, decided_by, strict=True)
            ],
            "failed": failed,
            "decided_by": decided_by,
        }
    )


def count_reasons(results: pd.DataFrame) -> pd.DataFrame:
    """Count the items by outcome and by who decided, as a PRISMA diagram needs them."""
    outcome = "excluded: " + results["failed"].replace("", "(unspecified)")
    table = pd.crosstab(outcome.mask(results["included"], "included"), results["decided_by"])
    table = table[[how for how in _HOW if how in table]].rename_axis(index=None, columns=None)
    return table.assign(total=table.sum(axis=1))
