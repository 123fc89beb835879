"""The models and beliefs that follow from the votes so far."""

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from skcrowd._decision import Market, Requests
from skcrowd._inference import Pool
from skcrowd._utils import Array
from skcrowd.votes import Votes

# Fitting takes most of the time, so it waits until the labels have grown by a share. That is this
# much for each label, and so next to nothing while they are few, up to a limit.
GROWTH_PER_LABEL, MAX_GROWTH = 1e-4, 0.15
# A few votes can lead a fit into a corner, such as that nothing is relevant and every yes an error.
# It starts afresh whenever the labels have grown by this factor.
RESTART_GROWTH = 2.0


class State(ABC):
    """A snapshot. Updating makes a new one, so the result cannot depend on how votes arrived."""

    n_predicates = 1

    def __init__(self, pool: Pool, votes: Votes) -> None:
        self.pool, self.votes = pool, votes
        self.n_fitted = self.n_restarted = int(votes.n_labels.sum())
        self._fit(afresh=True)

    def updated(self, votes: Votes) -> Self:
        """Return the state after more votes."""
        new = copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                del vars(new)[name]
        new.votes, n_labels = votes, int(votes.n_labels.sum())
        growth = min(GROWTH_PER_LABEL * self.n_fitted, MAX_GROWTH)
        new_question = len(votes.predicates) > len(self.votes.predicates)
        if n_labels >= (1 + growth) * self.n_fitted or new_question:
            new.n_fitted = n_labels
            if n_labels > RESTART_GROWTH * self.n_restarted:
                new.n_restarted = n_labels
            new._fit(afresh=new.n_restarted > self.n_restarted)
        return new

    @property
    def picked(self) -> Array:
        """Which items the user chose to label, as opposed to those that voters were asked about."""
        return self.votes.labelled & (np.diff(self.votes.indptr) == 0)

    @abstractmethod
    def _fit(self, afresh: bool) -> None:
        """Replace the models by fitted copies: of the untrained ones, or of the latest."""

    @property
    @abstractmethod
    def n_votes(self) -> Array:
        """The votes that bear on each predicate of each item."""

    @abstractmethod
    def machine_proba(self, predicate: int, X: Any = None) -> Array:
        """Return the probability of each class from features alone, by default for the pool."""

    @abstractmethod
    def merit(self) -> Array:
        """Return how much a vote by each of the team tells."""

    @abstractmethod
    def requests(self, goal: Any, market: Market) -> Requests:
        """Choose the votes that decide items best."""

    @abstractmethod
    def progress(self, goal: Any) -> dict[str, Any]:
        """Return the fields of a `Round` that describe the beliefs."""

    def relevance(self, predicate: int) -> Array:
        """Return the chance that each item's decision hinges on a predicate."""
        return np.ones(len(self.votes))

    def reaches(self, goal: Any) -> bool:
        """Return whether the run may stop with its goal met."""
        return False

    def worries(self, is_over: bool) -> list[str]:
        """Return what the user should be warned of."""
        return []
