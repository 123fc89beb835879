"""`Goal`: what is wanted of a screening, and the decisions and the quality that follow."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from skcrowd._utils import Array, check_confidence

# An item is decided once it is this sure to be in, or out (Krivosheev et al.).
DECIDED = 0.99


@dataclass(frozen=True)
class Goal:
    """The best F-beta, or else the fewest inclusions that reach a recall."""

    beta: float
    target_recall: float | None = None
    confidence: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.beta, Real):
            raise TypeError(f"beta must be a number; got {self.beta!r}.")
        if not float(self.beta) > 0:
            raise ValueError(f"beta must be above 0; got {self.beta}.")
        if self.target_recall is not None and not 0 < self.target_recall <= 1:
            raise ValueError(f"target_recall must be in (0, 1]; got {self.target_recall}.")
        if self.confidence is not None:
            check_confidence(self.confidence)
            if self.target_recall is None:
                raise ValueError(
                    f"Got confidence={self.confidence} without a target_recall. It says how sure "
                    "to be of that recall, so give that too."
                )

    def included(self, proba: Array, rejected: Array) -> Array:
        """Return which items to include.

        An item that its votes have `rejected` is never included just to meet a recall target.
        """
        included = proba >= self.threshold(proba)
        if self.target_recall is None:
            return included
        return included & (~rejected | (proba >= max(self.f_beta_threshold(proba), 1 - DECIDED)))

    def threshold(self, proba: Array) -> float:
        """Return the probability from which items should be included.

        A recall target is a floor, so what is more likely in than out is always included.
        """
        if self.target_recall is None:
            return self.f_beta_threshold(proba)
        ranked = np.sort(proba)[::-1]
        found = np.cumsum(ranked)
        return min(float(ranked[np.searchsorted(found, self.target_recall * found[-1])]), 0.5)

    def f_beta_threshold(self, proba: Array) -> float:
        """Return the cut with the best expected F-beta.

        An item raises it if its probability exceeds ``F / (1 + beta^2)``. Iterating that
        (Dinkelbach's method) finds the best cut without sorting.
        """
        threshold, better = -1.0, 0.0
        while better > threshold:
            threshold = better
            better = self.expected(proba, proba >= threshold)[2] / (1 + self.beta**2)
        # If nothing at all seems relevant, the least irrelevant items are not worth including.
        return max(threshold, (1 - DECIDED) / (1 + self.beta**2))

    def miss_cost(self, proba: Array) -> float:
        """Return what a miss costs in false inclusions: the odds against the least included item.

        A run that stops by itself must find its target by reading, and not by including more.
        """
        threshold = (
            self.threshold(proba) if self.confidence is None else self.f_beta_threshold(proba)
        )
        return 1 / float(np.clip(threshold, 1e-4, DECIDED)) - 1

    def expected(self, proba: Array, included: Array) -> tuple[float, float, float]:
        """Return the expected precision, recall and F-beta of including these items."""
        precision, recall, f_beta = self.quality(proba @ included, proba.sum(), included.sum())
        return float(precision), float(recall), float(f_beta)

    def quality(self, found: Array, relevant: Array, n_included: int) -> Array:
        """Return precision, recall and F-beta from counts."""
        tiny, weight = 1e-300, self.beta**2
        f_beta = (1 + weight) * found / (weight * relevant + n_included + tiny)
        return np.array([found / (n_included + tiny), found / (relevant + tiny), f_beta])
