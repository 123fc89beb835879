"""The decisions of record, in the user's terms."""

from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array
from skcrowd.campaign.decisions._of_record import BY_BELIEF
from skcrowd.campaign.storage._settings import MAYBE
from skcrowd.campaign.storage._state import CampaignState, Pool, as_given
from skcrowd.io import citation_fields

# What a reference manager's user knows a record by.
CITED_BY = ["title", "year", "doi", "pmid"]
BLOCK = 1000
# For each basis of a decision: the column `decided_by`, and how the column `reason` ends.
_WORDING = {
    "audit": ("audit", "by the auditor"),
    "lead": ("adjudicator", "by the adjudicator"),
    "known": ("adjudicator", "known at the start"),
    "people": ("votes", "by votes"),
    "crowd": ("votes", "by votes"),
    "model": ("machine", "by a model's votes"),
    "classifier": ("machine", "by the machine"),
    "conflict": ("conflict", "in conflict"),
    "waiting": ("open", "still open"),
}


def tabulate(model: Any, state: CampaignState, decisions: pd.DataFrame) -> pd.DataFrame:
    """Return the table of `Campaign.results`, with a row per item."""
    settings, basis = state.settings, decisions["basis"]
    who = _who(state, decisions)
    if settings.has_crowd:  # whose votes, unlike a screener's, close an item only in numbers
        basis = basis.mask(basis.isin(BY_BELIEF) & model.undecided_, "waiting")
    decided_by, how = (basis.map({key: each[i] for key, each in _WORDING.items()}) for i in (0, 1))
    shared = {
        "probability": decisions["probability"],
        "n_votes": state.count(state.votes).sum(axis=1),
    }
    if settings.classes:
        label = np.array(settings.classes)[decisions["label"]]
        columns = {"label": label, **shared, "decided_by": decided_by}
        return pd.DataFrame({"item": state.ids, **columns, "who": who})

    failed = decisions["failed"].to_numpy()
    names = np.array([*settings.predicates, ""], dtype=object)[failed]
    verbs = np.where(settings.logic.wanted[failed] == 0, "excluded as ", "fails ").astype(object)
    # The default predicate is called "include", and "fails include" would add nothing.
    outcome = np.where(np.isin(names, ["", "include"]), "excluded", verbs + names)
    return pd.DataFrame(
        {
            "item": state.ids,
            "included": decisions["included"],
            **shared,
            "reason": np.where(decisions["included"], "included", outcome) + ", " + how,
            "failed": names,
            "decided_by": decided_by,
            "screened_by": _screened_by(state, decisions),
            "who": who,
        }
    )


def _who(state: CampaignState, decisions: pd.DataFrame) -> Array:
    """Name the people whose answers made each decision."""
    basis, said = decisions["basis"].to_numpy(), state.by_team
    if state.settings.classes:
        agrees = said["label"].to_numpy() == decisions["label"].to_numpy()[said["item"]]
    else:
        agrees = state.is_favourable(said) == decisions["included"].to_numpy()[said["item"]]
        agrees |= state.settings.wanted[said["predicate"]] < 0
    agrees &= said["label"].to_numpy() != MAYBE
    said = said[agrees | (basis[said["item"]] != "people")].drop_duplicates(["item", "worker"])
    names = (said["worker"] + ", ").groupby(said["item"]).sum().map(lambda text: text[:-2])
    names = names.reindex(decisions.index, fill_value="").to_numpy(object)
    others = {"known": "the lead", "lead": "the lead", "audit": "the auditor", "crowd": "the crowd"}
    others |= {"model": "automation", "classifier": "automation"}
    return decisions["basis"].map(others).astype(object).fillna(pd.Series(names)).to_numpy(object)


def _screened_by(state: CampaignState, decisions: pd.DataFrame) -> Array:
    """Say who has answered about each item, whatever was decided. People come before models."""
    votes = state.standing[state.standing["gold"] == 0]
    by_people = (state.count(state.by_voters) + state.count(state.gold)).any(axis=1)
    conditions = [by_people, decisions["is_read"], state.count(votes).any(axis=1)]
    return np.select(conditions, ["people", "auditor", "model"], "machine")


def for_every_record(results: pd.DataFrame, pool: Pool) -> pd.DataFrame:
    """List all records. A duplicate has the decision on its item, and no votes of its own."""
    records = pool.listed.reset_index(drop=True)
    results = results.iloc[records["item"]].reset_index(drop=True)
    if records["is_duplicate"].any():
        results = results.assign(
            duplicate_of=results["item"].astype(object).where(records["is_duplicate"], None),
            item=records["id"].infer_objects(),
            n_votes=results["n_votes"].mask(records["is_duplicate"], 0),
        )
    # Parsing copies every abstract, so only a block of records is parsed at a time.
    blocks = (records[start : start + BLOCK] for start in range(0, len(records), BLOCK))
    cited = pd.concat(citation_fields(as_given(block))[CITED_BY] for block in blocks)
    return results.join(_filled(_with_twins_ids(records, cited.reset_index(drop=True))))


def _with_twins_ids(records: pd.DataFrame, cited: pd.DataFrame) -> pd.DataFrame:
    """Give each citation that lacks a DOI or a PubMed id that of its duplicate."""
    ids = cited[["doi", "pmid"]].astype(object).mask(lambda cells: cells == "")
    shared = ids.where(ids.notna(), ids.groupby(records["item"]).transform("first"))
    return cited.assign(**shared.where(shared.notna(), ""))


def with_citations(results: pd.DataFrame, pool: Pool) -> pd.DataFrame:
    """Add the columns that some items came with, and the ids of the records merged into them."""
    records = pool.listed[pool.listed["item"].isin(results.index)]
    records = records.sort_values(["item", "is_duplicate"], kind="stable").reset_index(drop=True)
    if records.empty:
        return results.assign(text="")
    given, is_first = as_given(records), ~records["is_duplicate"]
    cited = _with_twins_ids(records, citation_fields(given))
    for name in ("doi", "pmid"):
        own = given[name].fillna("") if name in given else pd.Series("", given.index)
        given[name] = own.where(own != "", cited[name])
    given["other_ids"] = _other_ids(records, given).reindex(records["item"]).to_numpy()
    given = _filled(given[is_first].drop(columns="item"))
    given = given.rename(columns={name: f"{name}.1" for name in results})
    return results.reset_index(drop=True).join(given.reset_index(drop=True))


def _other_ids(records: pd.DataFrame, given: pd.DataFrame) -> pd.Series:
    """List, by item, what each of its duplicates is known by."""
    names = {"item": "record", "accession": "accession", "doi": "DOI", "pmid": "PMID"}
    twins = given.filter(names)[records["is_duplicate"]].fillna("")
    lines = [
        f"{source or 'duplicate'}: "
        + ", ".join(f"{names[k]} {v}" for k, v in row.items() if v != "")
        for source, row in zip(
            records["source"][twins.index], twins.to_dict("records"), strict=True
        )
    ]
    return pd.Series(lines, twins.index, dtype=object).groupby(records["item"]).agg("; ".join)


def _filled(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, table.fillna("").ne("").any()]


def count_reasons(state: CampaignState, results: pd.DataFrame) -> pd.DataFrame:
    """Count the items by outcome and by who decided."""
    if "label" in results:
        outcome = results["label"]
    else:
        outcome = "excluded: " + results["failed"].replace("", "(no reason given)")
        outcome = outcome.where(np.full(len(outcome), state.shape[1] > 1), "excluded")
        outcome = outcome.mask(results["included"], "included")
    table = pd.crosstab(outcome, results["decided_by"])
    order = dict.fromkeys(decided_by for decided_by, _ in _WORDING.values())
    table = table[[how for how in order if how in table]].rename_axis(index=None, columns=None)
    return table.assign(total=table.sum(axis=1))
