"""Buy the votes that are expected to improve the decisions most."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from skcrowd._utils import Array, Seed
from skcrowd.hybrid._base import BaseHybrid
from skcrowd.hybrid._beliefs import Beliefs, Goal, Pace, Ranking
from skcrowd.workers import WorkerModel

# One vote often cannot change a decision, so runs of these lengths are valued, per vote.
HORIZONS = np.array([1, 2, 3, 5, 8, 13])
_N_VOTES = np.repeat(HORIZONS, HORIZONS + 1)
_N_YES = np.concatenate([np.arange(n + 1) for n in HORIZONS])
_BY_HORIZON = (_N_VOTES[:, None] == HORIZONS).astype(float)

# A pair's first vote also teaches the machine, the more so the more variance, p (1 - p), it
# removes. From a good crowd that is worth this much at first, and nothing once the budget is spent.
TEACHING = 5.0
_CHUNK = 4096  # rows valued at a time, so that the outcomes stay in the processor's cache


class HybridValueOfInformation(BaseHybrid):
    """Ask about the pairs where a vote is expected to improve the decisions most.

    A pair's value is the expected fall in decision loss per vote, over the best run of 1 to 13
    further votes, plus what a first vote teaches the machine. Items are included by the cut
    that maximises the expected F-beta.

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
    >>> hybrid.rank_pairs(X, votes)["item"].tolist()[0]  # the split vote comes first
    1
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

    def _rank(self, beliefs: Beliefs, goal: Goal, askable: Array, pace: Pace) -> Ranking:
        # Including is right from the threshold on, which sets the cost of a miss.
        miss_cost = 1 / float(np.clip(goal.threshold(beliefs.proba), 1e-4, 0.99)) - 1
        teaching = (
            TEACHING * pace.share_left * (beliefs.n_votes == 0) * (self.estimator is not None)
        )
        # Near chance, a pool's worth of votes would not teach a machine anything.
        teaching *= beliefs.drift.clip(0, 1) ** 2
        proba = beliefs.proba[:, None]
        at_stake = loss(proba, 1 - proba, miss_cost, teaching)
        values = np.zeros((*askable.shape, pace.depth))
        for j in range(askable.shape[1]):
            candidates = np.flatnonzero(askable[:, j] & (at_stake[:, j] > self.price))
            for start in range(0, len(candidates), _CHUNK):
                rows = candidates[start : start + _CHUNK]
                after = loss(*outcomes(beliefs, rows, j), miss_cost, teaching[rows, j, None])
                gains = at_stake[rows, j, None] - after @ _BY_HORIZON
                values[rows, j] = value_per_vote(gains, pace.depth)
        predicate = values[..., 0].argmax(axis=1)
        best = values[np.arange(len(values)), predicate]
        item, turn = np.nonzero(best > self.price)
        order = np.argsort(-best[item, turn], kind="stable")
        item, turn = item[order], turn[order]
        return Ranking(item, predicate[item], best[item, turn])


def loss(is_in: Array, is_out: Array, miss_cost: float, teaching: Array) -> Array:
    """Return the loss of deciding now, counted in false inclusions.

    It is proportional to its first two arguments, which may therefore be joint probabilities with
    an outcome; summing over outcomes then gives the expected loss.
    """
    miss = miss_cost * is_in
    return np.minimum(miss, is_out) + teaching * miss * is_out / (is_in + is_out + 1e-300)


def outcomes(beliefs: Beliefs, rows: Array, predicate: int) -> tuple[Array, Array]:
    """Return ``P(in, outcome)`` and ``P(out, outcome)`` for each outcome of each run of votes."""
    if_no, if_yes = beliefs.forecasts[predicate].outcomes(rows, _N_VOTES, _N_YES)
    holds, proba = np.exp(beliefs.log_proba[rows, predicate, None]), beliefs.proba[rows, None]
    return proba * if_yes, (1 - holds) * if_no + (holds - proba).clip(0) * if_yes


def value_per_vote(gains: Array, depth: int) -> Array:
    """Value a pair's next `depth` votes: each by the best run that it begins."""
    values = [(gains / HORIZONS).max(axis=1)]
    for bought in range(1, depth):
        further = (gains[:, bought:] - gains[:, bought - 1, None]) / (HORIZONS[bought:] - bought)
        values.append(np.minimum(values[-1], further.max(axis=1)))
    return np.column_stack(values)
