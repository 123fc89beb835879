"""Buy the votes that are expected to improve the decisions most."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from skcrowd._utils import Array, Seed
from skcrowd.hybrid._base import BaseHybrid
from skcrowd.hybrid._beliefs import Beliefs, Goal, Ranking
from skcrowd.workers import WorkerModel

# One vote often cannot change a decision, so runs of these lengths are valued, per vote.
HORIZONS = np.array([1, 2, 3, 5, 8, 13])
_N_VOTES = np.repeat(HORIZONS, HORIZONS + 1)
_N_YES = np.concatenate([np.arange(n + 1) for n in HORIZONS])
_BY_HORIZON = (_N_VOTES[:, None] == HORIZONS).astype(float)

# The weight of doubt, sqrt(p (1 - p)), beside the decision loss. The model behind the decisions
# is itself uncertain, so a vote that reduces doubt has value even if it flips nothing today.
DOUBT = 0.3
_CHUNK = 4096  # rows valued at a time, so that the outcomes stay in the processor's cache


class HybridValueOfInformation(BaseHybrid):
    """Ask about the pairs where a vote is expected to improve the decisions most.

    A pair's value is the expected fall in decision loss per vote, over the best run of 1 to 13
    further votes. Items are included by the cut that maximises the expected F-beta.

    Parameters
    ----------
    estimator : classifier, "auto", None, or a list or dict of these, default="auto"
        As for :class:`HybridShortestRun`.
    price : float, default=0.002
        What a vote costs, counted in false inclusions. Votes worth less are not bought: the
        default would pay 500 votes to be rid of one false inclusion.
    worker_model, accuracy, selectivity, random_state
        As for :class:`HybridShortestRun`.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    predicates_ : ndarray of shape (n_predicates,)
    worker_models_ : dict of WorkerModel
    n_features_in_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from skcrowd import HybridValueOfInformation, Votes
    >>> X = np.zeros((3, 1))
    >>> votes = Votes.from_wide([[0, 0, None], [1, 0, None], [1, 1, 1]])
    >>> hybrid = HybridValueOfInformation(None, accuracy=0.9, selectivity=0.3).fit(X, votes)
    >>> hybrid.rank_pairs(X, votes)["item"].tolist()  # the split vote first
    [1, 0, 2]
    """

    def __init__(
        self,
        estimator: Any = "auto",
        *,
        price: float = 0.002,
        worker_model: WorkerModel | str | None = None,
        accuracy: Any = None,
        selectivity: Any = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.price = price
        self.worker_model = worker_model
        self.accuracy = accuracy
        self.selectivity = selectivity
        self.random_state = random_state

    def _check_rule(self) -> None:
        check_scalar(self.price, "price", Real, min_val=0)

    def _rank(self, beliefs: Beliefs, goal: Goal, askable: Array, depth: int) -> Ranking:
        threshold = float(np.clip(goal.threshold(beliefs.proba), 1e-4, 0.99))
        at_stake = loss(beliefs.proba, 1 - beliefs.proba, threshold)
        values = np.zeros((*askable.shape, depth))
        for j in range(askable.shape[1]):
            candidates = np.flatnonzero(askable[:, j] & (at_stake > self.price))
            for start in range(0, len(candidates), _CHUNK):
                rows = candidates[start : start + _CHUNK]
                gains = at_stake[rows, None] - expected_loss(beliefs, rows, j, threshold)
                values[rows, j] = value_per_vote(gains, depth)
        predicate = values[..., 0].argmax(axis=1)
        best = values[np.arange(len(values)), predicate]
        item, turn = np.nonzero(best > self.price)
        order = np.argsort(-best[item, turn], kind="stable")
        item, turn = item[order], turn[order]
        return Ranking(item, predicate[item], best[item, turn])


def loss(is_in: Array, is_out: Array, threshold: float) -> Array:
    """Return the loss of deciding now, counted in false inclusions.

    Including is right from `threshold` on, so a miss costs ``(1 - threshold) / threshold``. The
    loss scales with its arguments, which may therefore be joint probabilities with an outcome.
    """
    miss = is_in * ((1 - threshold) / threshold)
    return np.minimum(miss, is_out) + DOUBT * np.sqrt(miss * is_out)


def expected_loss(beliefs: Beliefs, rows: Array, predicate: int, threshold: float) -> Array:
    """Return the loss to expect after each of `HORIZONS` more votes on one predicate."""
    if_no, if_yes = beliefs.forecasts[predicate].outcomes(rows, _N_VOTES, _N_YES)
    holds, proba = np.exp(beliefs.log_proba[rows, predicate, None]), beliefs.proba[rows, None]
    is_out = (1 - holds) * if_no + (holds - proba).clip(0) * if_yes
    return loss(proba * if_yes, is_out, threshold) @ _BY_HORIZON


def value_per_vote(gains: Array, depth: int) -> Array:
    """Value a pair's next `depth` votes: each by the best run that it begins."""
    values = [(gains / HORIZONS).max(axis=1)]
    for bought in range(1, depth):
        further = (gains[:, bought:] - gains[:, bought - 1, None]) / (HORIZONS[bought:] - bought)
        values.append(np.minimum(values[-1], further.max(axis=1)))
    return np.column_stack(values)
