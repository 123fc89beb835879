"""The latest items of a stream, whose votes are kept so that later ones can join them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skcrowd._utils import Array
from skcrowd.votes import MISSING, Votes, join_by_item


@dataclass(frozen=True)
class Window:
    """One predicate's votes, and any scores of their items. The latest item is in the last row."""

    votes: Votes
    scores: Array | None

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.votes[rows], None if self.scores is None else self.scores[rows])

    @property
    def size(self) -> int:
        """The number of votes and gold labels."""
        return int(self.votes.n_labels.sum())

    def joined(self, later: Self) -> Self:
        """Add later votes, to the item of the same id if there is one. Later scores stand."""
        votes, latest = join_by_item([self.votes, later.votes])
        if self.scores is None or later.scores is None:
            return type(self)(votes, None)
        return type(self)(votes, np.vstack([self.scores, later.scores])[latest])

    def latest(self, size: float) -> Self:
        """Keep the last items that have labels, with at most `size` of those in all.

        As many again are kept of the items with a gold label, which the recalibration needs.
        """
        n_labels, is_gold = self.votes.n_labels, self.votes.gold_codes[:, 0] != MISSING
        is_kept = np.zeros(len(n_labels), dtype=bool)
        for counts in (n_labels, n_labels * is_gold):
            is_kept |= (counts > 0) & (np.cumsum(counts[::-1])[::-1] <= size)
        return self[np.flatnonzero(is_kept)]
