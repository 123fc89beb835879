"""Buy the votes that are expected to improve the decisions most."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._decision.beliefs import RuleBeliefs
from skcrowd._decision.goal import Goal
from skcrowd._decision.questions import Questions
from skcrowd._decision.value import best_gains, decision_loss, screening_gains
from skcrowd._utils import Array, Seed
from skcrowd.hybrid._base import BaseHybrid
from skcrowd.workers import WorkerModel

# A vote also teaches the models, so it earns a bonus for the variance, p (1 - p), that it removes.
# This is that bonus's weight for a good crowd. It falls to 0 in step with the budget that is left.
EXPLORATION = 2.0
# Each further vote on a pair teaches this share of what the last one did.
REPETITION = 0.7
# The bonus on a question with n votes so far is proportional to 1 / (n + PRIOR_VOTES).
PRIOR_VOTES = 20


class HybridValueOfInformation(BaseHybrid):
    """Join machines with votes, and ask where a vote is expected to improve the decisions most.

    Each yes/no question, or *predicate*, has a classifier, or *machine*, whose probability is the
    prior for an item's votes. A vote is worth the expected fall in the cost of errors, per vote of
    the best run of 1 to 8, plus what it teaches the machine. :doc:`/models` has the formula.

    Parameters
    ----------
    estimator : classifier, "auto", None, or a list or dict of these, default="auto"
        The machine, for all predicates or for each. ``"auto"`` is a logistic regression that works
        from a single example. None is the crowd alone. Scores are calibrated on the votes, so
        ``predict_proba`` is not needed. A pipeline gets `X` as it is, which may be raw text.
    price : float, default=0.002
        What a vote costs, counted in false inclusions. Votes worth less are not bought: the
        default would pay 500 votes to be rid of one false inclusion. It is the same for any
        worker, whose own price decides who is asked first. A run with a `confidence` ignores it.
    worker_model : WorkerModel or str, optional
        How workers err, or the `kind` of a :class:`~skcrowd.workers.WorkerModel`.
    accuracy, selectivity : float, or a list or dict of floats, optional
        How often voters are right, and how often a predicate holds. Learned unless stated.
    rule : str, optional
        When an item is in, such as ``"trial and (older or carers) and not animal"``. By default
        when all predicates hold.
    random_state : int, RandomState or None, default=None
        Deals the items into folds, and seeds the machines.

    Attributes
    ----------
    classes_, predicates_ : ndarray
        The labels for out and in, and the names of the questions.
    worker_models_ : dict of WorkerModel
        The fitted model of the workers on each predicate.
    converged_ : bool
        Whether the fit of the workers levelled off.
    n_features_in_ : int

    See Also
    --------
    HybridShortestRun : The ranking of the paper.
    ActiveHybridClassifier : Runs the rounds and keeps the budget.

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
        self, questions: Questions, beliefs: RuleBeliefs, goal: Goal, allocation: Allocation
    ) -> Requests:
        team, miss_cost = allocation.team, goal.miss_cost(beliefs.proba)
        costs = np.array([[0, 1], [miss_cost, 0]])
        least = self.price if goal.confidence is None else 0.0
        has_machine = any(model.machine for model in questions.models)
        bonus = EXPLORATION * has_machine * allocation.share_left * miss_cost / (1 + miss_cost)
        n_asked = np.array([each.design.matrix.nnz for each in beliefs.posteriors]) + PRIOR_VOTES
        of_questions = bonus * n_asked.mean() / n_asked
        # Near chance, a pool's worth of votes would not teach a machine anything.
        of_workers = questions.drifts.clip(0, 1) ** 2

        def worth(rows: Array, question: int, worker: int) -> Array:
            yes_rates = questions.rates(question, worker)[..., 1]
            posterior, voter = beliefs.posteriors[question], questions.hopes[question][1][worker]
            exploration = of_questions[question] * of_workers[question][worker]
            exploration *= REPETITION ** beliefs.n_votes[rows, question]
            joint = beliefs.joint(question, rows)
            if_known = decision_loss(joint, costs, exploration).sum(axis=0)
            at_stake = decision_loss(joint.sum(axis=0), costs, exploration) - if_known

            def gains(some: Array) -> Array:
                if_independent = screening_gains(
                    beliefs,
                    rows[some],
                    question,
                    voter,
                    yes_rates,
                    costs=costs,
                    exploration=exploration[some],
                    longest=np.inf if team.many.any() else len(team),
                    depth=allocation.depth,
                )
                return if_independent * np.c_[posterior.next_weight(rows[some], voter)]

            return best_gains(gains, at_stake, max(least, 1e-9), allocation.n_shortlisted)

        doubt = np.minimum(miss_cost * beliefs.proba, 1 - beliefs.proba)
        return allocation.best(worth, doubt, questions.informativeness, least)
