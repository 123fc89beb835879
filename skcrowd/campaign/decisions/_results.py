"""The decision on each item, and the reason for it."""

from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array
from skcrowd.campaign.asking._assignment import has_human_no
from skcrowd.campaign.storage._books import KNOWN, Books

_HOW = {
    "audit": "by the auditor",
    "adjudicator": "by the adjudicator",
    "votes": "by votes",
    "machine": "by the machine",
    "open": "still open",
}
# To fail the default question says no more than to be excluded.
_NO_REASON = ["", "include"]


def decide(model: Any, books: Books, verdicts: pd.Series) -> pd.DataFrame:
    """Tabulate the classifier's decisions, under the campaign's rules and the auditor's word."""
    if books.settings.classes:
        return _label(model, books)
    included, is_open = model.transduction_ == 1, model.undecided_
    probability = model.label_distributions_[:, 1].copy()
    if books.settings.require_human:
        held = ~included & ~has_human_no(books)
        included, is_open = included | held, is_open | held

    logic = books.settings.logic
    rows, weakest = np.arange(len(included)), logic.blame(model.predicate_proba_)
    votes, gold = (books.human[books.human["gold"] == is_gold] for is_gold in (0, 1))
    has_gold, said_no = books.count(gold) > 0, books.against(votes)
    # The last question is the whole rule.
    by_gold = np.where(included, has_gold.any(axis=1), has_gold[rows, weakest] | has_gold[:, -1])
    by_votes = np.where(
        included, books.count(votes).any(axis=1), said_no[rows, weakest] | said_no[:, -1]
    )
    decided_by = np.select(
        [is_open, by_gold, by_votes], ["open", "adjudicator", "votes"], "machine"
    )
    failed = np.array(books.settings.predicates, dtype=object)[weakest]

    audited, relevant = verdicts.index.to_numpy(), verdicts.to_numpy()
    failed[audited[included[audited]]] = ""  # the auditor does not say which predicate failed
    included[audited], probability[audited], decided_by[audited] = relevant, relevant, "audit"
    failed[included] = ""

    fails = np.where(logic.wanted[weakest] == 0, "excluded as ", "fails ").astype(object)
    outcome = np.where(
        included, "included", np.where(np.isin(failed, _NO_REASON), "excluded", fails + failed)
    )
    screened_by = _screened_by(books, audited)
    how = np.array([_HOW[each] for each in decided_by], dtype=object)
    how[(decided_by == "machine") & (screened_by == "model")] = "by a model's votes"
    how[(decided_by == "adjudicator") & books.count(gold[gold["source"] == KNOWN]).any(axis=1)] = (
        "known at the start"
    )
    return pd.DataFrame(
        {
            "item": books.ids,
            "included": included,
            "probability": probability,
            "n_votes": books.count(books.votes).sum(axis=1),
            "reason": (outcome + ", " + how).tolist(),
            "failed": failed,
            "decided_by": decided_by,
            "screened_by": screened_by,
        }
    )


def _screened_by(books: Books, audited: Array) -> Array:
    """Say who has answered about each item, whatever was decided. People come before models."""
    is_audited = np.isin(np.arange(len(books.ids)), audited)
    by_people, by_any = (
        books.count(rows).any(axis=1) for rows in (books.by_people, books.standing)
    )
    return np.select([by_people, is_audited, by_any], ["people", "auditor", "model"], "machine")


def _label(model: Any, books: Books) -> pd.DataFrame:
    labels, n_votes = model.transduction_, books.count(books.votes)[:, 0]
    chosen = pd.Index(model.classes_).get_indexer(labels)
    backed = books.count(books.human[books.human["label"] == chosen[books.human["item"]]])
    decided_by = np.select(
        [model.undecided_, books.count(books.gold)[:, 0] > 0, backed[:, 0] > 0],
        ["open", "adjudicator", "votes"],
        "machine",
    )
    probability = model.label_distributions_[np.arange(len(labels)), chosen]
    columns = {"label": labels, "probability": probability, "n_votes": n_votes}
    return pd.DataFrame({"item": books.ids, **columns, "decided_by": decided_by})


def with_duplicates(results: pd.DataFrame, records: pd.DataFrame) -> pd.DataFrame:
    """List all records. A duplicate has the decision on its item, and no votes of its own."""
    results, is_duplicate = (
        results.iloc[records["item"]].reset_index(drop=True),
        records["is_duplicate"],
    )
    if not is_duplicate.any():
        return results
    return results.assign(
        duplicate_of=results["item"].astype(object).where(is_duplicate, None),
        item=records["id"].infer_objects(),
        n_votes=results["n_votes"].mask(is_duplicate, 0),
    )


def count_reasons(results: pd.DataFrame) -> pd.DataFrame:
    """Count the items by outcome and by who decided."""
    if "label" in results:
        outcome = results["label"]
    else:
        outcome = "excluded: " + results["failed"].replace("", "(unspecified)")
        if set(results["failed"]) <= set(_NO_REASON):
            outcome[:] = "excluded"
        outcome = outcome.mask(results["included"], "included")
    table = pd.crosstab(outcome, results["decided_by"])
    table = table[[how for how in _HOW if how in table]].rename_axis(index=None, columns=None)
    return table.assign(total=table.sum(axis=1))
