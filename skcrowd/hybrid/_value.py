"""Buy the votes that are expected to improve the decisions most."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from skcrowd._decision import Beliefs, Market, Requests, drift, loss, screening_gains
from skcrowd._terms import Goal
from skcrowd._utils import Array, Seed
from skcrowd.hybrid._base import BaseHybrid
from skcrowd.hybrid._screener import PRIOR_VOTES, Screener
from skcrowd.workers import WorkerModel

# A vote also teaches the models, the more so the more variance, p (1 - p), it removes. From a good
# crowd that is worth this much at first, and nothing once the budget is spent.
TEACHING = 2.0
# Each further vote on a pair teaches this share of what the last one did.
REPETITION = 0.7


class HybridValueOfInformation(BaseHybrid):
    """Ask about the pairs where a vote is expected to improve the decisions most.

    A pair's value is the expected fall in decision loss per vote, over the best run of 1 to 8
    further votes, plus what the vote teaches the models. Items are included by the cut
    that maximises the expected F-beta.

    Parameters
    ----------
    estimator : classifier, "auto", None, or a list or dict of these, default="auto"
        As for :class:`HybridShortestRun`.
    price : float, default=0.002
        What a vote costs, counted in false inclusions. Votes worth less are not bought: the
        default would pay 500 votes to be rid of one false inclusion. With `workers`, this is the
        cost of a vote by the cheapest that is not free. A run with a `confidence` ignores it.
    worker_model, accuracy, selectivity, rule, random_state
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
        rule: str | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.price = price
        self.worker_model = worker_model
        self.accuracy = accuracy
        self.selectivity = selectivity
        self.rule = rule
        self.random_state = random_state

    def _check_ranking(self) -> None:
        check_scalar(self.price, "price", Real, min_val=0)

    def _requests(
        self, screener: Screener, beliefs: Beliefs, goal: Goal, market: Market
    ) -> Requests:
        team, proba, miss_cost = market.team, beliefs.proba, goal.miss_cost(beliefs.proba)
        least = self.price / team.lowest_price if goal.confidence is None else 0.0
        voters = [screener.voters(question) for question in range(len(beliefs.evidence))]
        has_machine = any(model.machine for model in screener.models)
        n_asked = beliefs.n_votes.sum(axis=0) + PRIOR_VOTES
        of_questions = TEACHING * has_machine * market.share_left * n_asked.mean() / n_asked
        # Near chance, a pool's worth of votes would not teach a machine anything.
        of_workers = [
            drift(*each).clip(0, 1) ** 2 * screener.rarity(q) for q, each in enumerate(voters)
        ]

        def worth(rows: Array, question: int, worker: int) -> Array:
            rates, voter = voters[question]
            teaching = of_questions[question] * of_workers[question][worker]
            teaching *= REPETITION ** beliefs.n_votes[rows, question]
            at_stake = loss(1 - proba[rows], proba[rows], miss_cost, teaching)
            matters = at_stake > max(least * team.unit_price[worker], 1e-9)
            gains = np.zeros((len(rows), market.depth))
            gains[matters] = screening_gains(
                beliefs,
                rows[matters],
                question,
                rates,
                voter[worker],
                miss_cost=miss_cost,
                teaching=teaching[matters],
                longest=np.inf if team.many.any() else len(team),
                depth=market.depth,
            )
            return gains

        return market.best(worth, screener.merit(), least)
