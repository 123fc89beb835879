"""Dual screening: every record that is read gets as many readers as the protocol asks for.

Records that have been begun are completed first, in the order in which they were begun. That order
tells the second reader nothing about what the first one said.
"""

from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._decision.allocation import Allocation
from skcrowd._utils import Array
from skcrowd.campaign.asking._assignment import as_wanted, assign, of_people
from skcrowd.campaign.asking._rules import favour, prices
from skcrowd.campaign.decisions._of_record import unanswered_maybes
from skcrowd.campaign.storage._state import CampaignState


class Readers:
    """What the readers owe, and how to ask them for it."""

    def __init__(
        self, model: Any, state: CampaignState, decisions: pd.DataFrame, allocation: Allocation
    ) -> None:
        self.model, self.state, self.people = model, state, of_people(state, allocation)
        self._held = state.count(state.pending, state.pending["worker"].isin(state.readers))
        self.n_owed = (decisions["n_lacking"].to_numpy() - self._held.sum(axis=1)).clip(0)
        self.is_begun = (state.count(state.by_team) + self._held).sum(axis=1) > 0

    @property
    def n_affordable(self) -> float:
        """The further records that the budget can have read, beside completing those begun."""
        state, paid = self.state, self._prices()
        if state.settings.budget is None or not paid.sum():
            return np.inf
        is_due = self.is_begun & ~unanswered_maybes(state).any(axis=1)  # those may go to the lead
        n_readings = state.available / paid.mean() - self.n_owed[is_due].sum()
        return max(n_readings // state.settings.min_readers, 0)

    def completing(self) -> pd.DataFrame:
        """Assign the readings that the begun records lack."""
        order = pd.unique(np.append(self.state.requests["item"], np.arange(len(self.n_owed))))
        return assign(self.requests(order[self.is_begun[order]]), self.state, self.people)

    def n_to_begin(self, planned: pd.DataFrame, size: int) -> int:
        """Return how many new records fill a batch that has some `planned` requests."""
        n_given = (planned["worker"].to_numpy()[:, None] == self.people.team.names).sum(axis=0)
        n_free = int((self.people.room > n_given).sum())
        at_once = min(n_free, self.state.settings.min_readers)
        return int(min(ceil((size - len(planned)) / at_once), self.n_affordable)) if n_free else 0

    def likeliest(self, n_items: int) -> Array:
        """Return the likeliest to be relevant of the records that can be begun."""
        is_open = self.people.open_to_any(self.people.available).any(axis=1)
        is_new = is_open & ~self.is_begun & (self.n_owed > 0)
        ranked = np.argsort(-self.model.label_distributions_[:, 1], kind="stable")
        return ranked[is_new[ranked]][:n_items]

    def requests(self, items: Array) -> pd.DataFrame:
        """Ask what some records lack, on the predicate that is likeliest to exclude each."""
        state, settings = self.state, self.state.settings
        n_predicates = len(settings.predicates)
        n_wanted = settings.min_readers - state.n_readers - self._held
        n_wanted[state.count(state.gold) > 0] = 0
        n_wanted = n_wanted[:, :n_predicates] * self.people.open_predicates(n_predicates)
        chance = np.where(n_wanted > 0, favour(self.model, state)[:, :n_predicates], np.inf)
        predicate = chance[items].argmin(axis=1)
        n = np.minimum(self.n_owed[items], n_wanted[items, predicate]).clip(0)
        return as_wanted(items.repeat(n), predicate.repeat(n))

    def _prices(self) -> Array:
        """Return what a record's readers cost: the cheapest who never run out, or the dearest."""
        state, settings = self.state, self.state.settings
        limited = {name for name, worker in settings.workers.items() if worker.capacity is not None}
        lasting = np.sort(prices(state, set(state.readers) - limited))
        if len(lasting) >= settings.min_readers:
            return lasting[: settings.min_readers]
        return np.sort(prices(state, state.readers))[-settings.min_readers :]
