"""`Tally`: what each voter has said, and how it agrees with the truth."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from skcrowd._model._design import Design
from skcrowd._model._optimize import grown
from skcrowd._utils import Array
from skcrowd.votes import MISSING


@dataclass(frozen=True)
class Tally:
    """Counts of votes, with the voters on the last axis.

    All but the first count only the votes that were seen once there were trusted labels to judge
    by, and are by true class. Where an item has no such label, they are expected counts.
    """

    by_label: Array
    judged: Array
    right: Array
    checked: Array  # those on items with a trusted label
    n_checked_items: Array  # in one column

    @classmethod
    def none(cls, n_classes: int) -> Self:
        """Return the counts of no votes."""
        return cls(*np.zeros((5, n_classes, 1)))

    @classmethod
    def of(cls, design: Design, proba: Array | None = None) -> Self:
        """Count the votes. `proba` has the true class's posterior, with the classes first."""
        shape = design.n_classes, design.n_voters
        by_label = np.bincount(design.matrix.indices, minlength=np.prod(shape)).reshape(shape)
        if proba is None:
            return cls(by_label, *np.zeros((4, design.n_classes, 1)))
        ones, is_checked = np.ones(design.matrix.nnz), design.trusted != MISSING
        by_voter = sp.csr_array((ones, design.voter, design.matrix.indptr), (len(design), shape[1]))
        right = np.bincount(design.matrix.indices, proba[design.label, design.row], by_label.size)
        return cls(
            by_label,
            proba @ by_voter,
            right.reshape(shape),
            (proba * is_checked) @ by_voter,
            proba @ (is_checked & (design.n_votes > 0))[:, None],
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(_sum, vars(self).values(), vars(other).values()))

    def __sub__(self, other: Self) -> Self:
        return self + type(self)(*(-each for each in vars(other).values()))

    def padded(self, n_voters: int) -> Self:
        """Return the counts with a column for each of so many voters."""
        blank = np.zeros((len(self.by_label), n_voters))
        *by_voter, n_checked_items = vars(self).values()
        return type(self)(*(grown(each, blank) for each in by_voter), n_checked_items)  # type: ignore[call-arg]


def _sum(one: Array, other: Array) -> Array:
    narrow, wide = sorted([one, other], key=np.size)
    return grown(narrow, np.zeros(wide.shape)) + wide
