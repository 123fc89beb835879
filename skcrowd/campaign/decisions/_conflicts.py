"""What only the lead can settle."""

from typing import Any

import numpy as np
import pandas as pd

from skcrowd._decision.allocation import Allocation
from skcrowd.campaign.asking._assignment import exhausted, of_people
from skcrowd.campaign.decisions._auditing import Audits
from skcrowd.campaign.decisions._of_record import (
    BY_BELIEF,
    SPLIT,
    agreed,
    leads_answers,
    unanswered_maybes,
)
from skcrowd.campaign.storage._books import PAIR, Books, is_maybe, pairs_where


def find_conflicts(
    model: Any, books: Books, audits: Audits, decisions: pd.DataFrame, allocation: Allocation
) -> pd.DataFrame:
    """List the pairs in conflict, with how many people gave each answer.

    Those are where the team disagrees, and where nobody is left to ask after a "maybe", or after a
    crowd's votes that settle nothing.
    """
    lead = leads_answers(books, audits)
    basis = decisions["basis"].to_numpy()[:, None]
    is_split = agreed(books, lead) == SPLIT
    # One answer to the whole rule also settles readings that contradict the predicates.
    is_split[:, -1] |= ~is_split.any(axis=1)
    is_split[:, :-1] &= ~is_split[:, -1:]

    is_idle = ~books.count(books.pending).any(axis=1, keepdims=True)
    people = of_people(books, allocation)
    can_pass_on = people.open_to_any(people.available) & (not books.is_finished)
    can_pass_on[:, :-1] |= can_pass_on[:, -1:]  # a reader takes the whole item
    is_stuck = unanswered_maybes(books) & ~can_pass_on & is_idle

    crowd = books.by_crowd
    is_unclear = books.count(crowd.drop_duplicates([*PAIR, "label"])) > 1
    is_unclear |= books.count(crowd, is_maybe(crowd)) > 0
    is_unclear &= exhausted(allocation) & is_idle & (books.count(lead) == 0)

    listed = is_split & (basis == "conflict")
    listed |= is_stuck & (basis == "waiting")
    listed |= is_unclear & np.isin(basis, BY_BELIEF) & model.undecided_[:, None]
    return _with_counts(books, pairs_where(listed))


def _with_counts(books: Books, pairs: pd.DataFrame) -> pd.DataFrame:
    answers, classes = books.by_people, books.settings.classes
    place = pd.Index(books.pairs(pairs)).get_indexer(books.pairs(answers))
    counts = np.zeros((len(pairs), len(books.settings.labels) + 1), dtype=int)
    np.add.at(counts, (place[place >= 0], answers["label"][place >= 0]), 1)  # "maybe" comes last
    if not classes:
        return pairs.assign(yes=counts[:, 1], no=counts[:, 0], maybe=counts[:, 2])
    said = (zip([*classes, "maybe"], row, strict=True) for row in counts.tolist())
    return pairs.assign(votes=[", ".join(f"{name}: {n}" for name, n in row if n) for row in said])
