"""One question's votes as sparse matrices, with the workers numbered."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from skcrowd._utils import Array, Matrix, last_sum
from skcrowd.votes import MISSING, Votes, lookup


@dataclass(frozen=True)
class Roster:
    """Numbers workers from 1, in order of arrival. Anonymous and unseen voters are 0."""

    n_buckets: int | None = None
    ids: Array = field(default_factory=lambda: np.array([], dtype=object))
    group: Array = field(default_factory=lambda: np.array([MISSING]))  # of each voter
    group_names: tuple[Any, ...] = ()

    def __len__(self) -> int:
        return len(self.ids) + 1

    def numbers(self, ids: Array) -> Array:
        """Return the voter number of each worker id."""
        return lookup(self._keys(ids), self.ids) + 1

    def voters(self, votes: Votes) -> Array:
        """Return the voter number of each vote."""
        return np.append(self.numbers(votes.workers), 0)[votes.worker_codes]

    def enrolled(self, ids: Array, groups: Array) -> Self:
        """Return the roster with these workers on it."""
        keys = self._keys(ids)
        new = pd.unique(keys[lookup(keys, self.ids) == MISSING])
        known = self.ids
        if len(new):
            alike = known if known.dtype == new.dtype else known.astype(object)
            known = np.concatenate([alike, new]) if len(known) else new
        group = np.pad(self.group, (0, len(new)), constant_values=MISSING)
        grouped = pd.notna(groups)
        names = tuple(dict.fromkeys([*self.group_names, *groups[grouped]]))
        group[lookup(keys[grouped], known) + 1] = [names.index(name) for name in groups[grouped]]
        return replace(self, ids=known, group=group, group_names=names)

    def _keys(self, ids: Array) -> Array:
        if self.n_buckets is None:
            return ids
        hashes = pd.util.hash_array(ids.astype(str).astype(object), categorize=False)
        return (hashes % np.uint64(self.n_buckets)).astype(np.int64)


@dataclass(frozen=True)
class Ballots:
    """Votes with a row per item, and a column for each voter and label in use."""

    matrix: Matrix  # one entry per vote: its weight, which is 1 outside groups
    voter: Array  # of each column
    label: Array
    gold: Array  # the class of each item, or MISSING
    n_classes: int
    scores: Matrix | None = None  # like `matrix`, with a column per voter, label and level of score

    @classmethod
    def of(cls, votes: Votes, voter: Array, n_voters: int, weight: Array) -> Self:
        """Lay out votes, given the voter and the weight of each."""
        n_classes = len(votes.classes)
        cell = voter * n_classes + votes.label_codes
        used = np.bincount(cell, minlength=n_voters * n_classes) > 0
        column = (np.cumsum(used, dtype=np.int32) - 1)[cell]
        matrix = sp.csr_array((weight, column, votes.indptr), (len(votes), used.sum()))
        voters, labels = np.divmod(np.flatnonzero(used), n_classes)
        return cls(matrix, voters, labels, votes.gold_codes[:, 0], n_classes)

    def __len__(self) -> int:
        return len(self.gold)

    def __getitem__(self, rows: slice | Array) -> Self:
        scores = None if self.scores is None else self.scores[rows]
        return replace(self, matrix=self.matrix[rows], gold=self.gold[rows], scores=scores)

    def only(self, keep: Array) -> Self:
        """Return the ballots without gold labels, and with no weight on the votes not kept."""
        matrix = self.matrix.copy()
        matrix.data *= keep
        return replace(self, matrix=matrix, gold=np.full_like(self.gold, MISSING))

    @property
    def n_votes(self) -> Array:
        """The number of votes on each item."""
        return np.diff(self.matrix.indptr)

    @property
    def rows(self) -> Array:
        """The item of each vote."""
        return np.repeat(np.arange(len(self)), self.n_votes)

    def shares(self) -> Array:
        """Return each item's gold label, or else its share of votes per class, or else zeros."""
        cell = self.rows * self.n_classes + self.label[self.matrix.indices]
        counts = np.bincount(cell, self.matrix.data, len(self) * self.n_classes).astype(float)
        counts = counts.reshape(len(self), self.n_classes)
        known = self.gold != MISSING
        counts[known] = self.gold[known, None] == np.arange(self.n_classes)
        return counts / last_sum(counts).clip(1e-12)
