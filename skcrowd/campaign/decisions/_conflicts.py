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
from skcrowd.campaign.storage._state import PAIR, CampaignState, is_maybe, pairs_where


def find_conflicts(
    model: Any,
    state: CampaignState,
    audits: Audits,
    decisions: pd.DataFrame,
    allocation: Allocation,
) -> pd.DataFrame:
    """List the pairs in conflict, with how many people gave each answer.

    Those are where the team disagrees, and where nobody is left to ask after a "maybe", or after a
    crowd's votes that settle nothing.
    """
    lead = leads_answers(state, audits)
    basis = decisions["basis"].to_numpy()[:, None]
    is_split = agreed(state, lead) == SPLIT
    # One answer to the whole rule also settles readings that contradict the predicates.
    is_split[:, -1] |= ~is_split.any(axis=1)
    is_split[:, :-1] &= ~is_split[:, -1:]

    is_idle = ~state.count(state.pending).any(axis=1, keepdims=True)
    people = of_people(state, allocation)
    can_pass_on = people.open_to_any(people.available) & (not state.is_finished)
    can_pass_on[:, :-1] |= can_pass_on[:, -1:]  # a reader takes the whole item
    is_stuck = unanswered_maybes(state) & ~can_pass_on & is_idle

    crowd = state.by_crowd
    is_unclear = state.count(crowd.drop_duplicates([*PAIR, "label"])) > 1
    is_unclear |= state.count(crowd, is_maybe(crowd)) > 0
    is_unclear &= exhausted(allocation) & is_idle & (state.count(lead) == 0)

    listed = is_split & (basis == "conflict")
    listed |= is_stuck & (basis == "waiting")
    listed |= is_unclear & np.isin(basis, BY_BELIEF) & model.undecided_[:, None]
    return _with_counts(state, pairs_where(listed))


def _with_counts(state: CampaignState, pairs: pd.DataFrame) -> pd.DataFrame:
    answers, classes = state.by_people, state.settings.classes
    place = pd.Index(state.pairs(pairs)).get_indexer(state.pairs(answers))
    counts = np.zeros((len(pairs), len(state.settings.labels) + 1), dtype=int)
    np.add.at(counts, (place[place >= 0], answers["label"][place >= 0]), 1)  # "maybe" comes last
    if not classes:
        return pairs.assign(yes=counts[:, 1], no=counts[:, 0], maybe=counts[:, 2])
    said = (zip([*classes, "maybe"], row, strict=True) for row in counts.tolist())
    return pairs.assign(votes=[", ".join(f"{name}: {n}" for name, n in row if n) for row in said])
