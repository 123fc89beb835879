"""Hybrid Shortest Run (Krivosheev, Casati, Baez and Benatallah, 2018)."""

from typing import Any

import numpy as np
from scipy.special import expit

from skcrowd._utils import Array, Seed
from skcrowd.hybrid._base import BaseHybrid
from skcrowd.hybrid._beliefs import CONFIDENCE, Beliefs, Goal, Pace, Ranking
from skcrowd.workers import WorkerModel

# The constants of the authors' program.
LONGEST_RUN = 10
GIVE_UP_SCORE = 50
GIVE_UP_VOTES = 20
MACHINE_EXCLUDES_AT = 0.7


class HybridShortestRun(BaseHybrid):
    """Ask about the predicate that is likeliest to exclude an item in few votes.

    For each predicate of an open item, ``n`` is the shortest run of "no" votes that would exclude
    the item, and the score is ``n / P(that run)``. The lowest score gets the next vote. An item is
    given up, and stays in, once that score reaches 50 or it has had 20 votes.

    Parameters
    ----------
    estimator : classifier, "auto", None, or a list or dict of these, default="auto"
        The machine, for all predicates or for each. ``"auto"`` is
        :class:`~skcrowd.CrowdLogisticRegression` with a penalty to suit the features. None is the
        crowd alone. Scores are calibrated on the votes, so ``predict_proba`` is not needed.
    run_probability : {"prior", "posterior"}, default="prior"
        Whether the chance of a "no" ignores the votes in hand, as in the authors' program.
        ``"posterior"`` gives up sooner: it is cheaper and less precise.
    worker_model : WorkerModel or str, optional
        By default ``WorkerModel(difficulty=False, shared_error=0)``: a screening has too few votes
        per pair to tell hard items from poor voters.
    accuracy, selectivity : float, or a list or dict of floats, optional
        How often voters are right, and how often a predicate holds. Learned unless stated.
    random_state : int, RandomState or None, default=None
        Seeds the machines.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    predicates_ : ndarray of shape (n_predicates,)
    worker_models_ : dict of WorkerModel
    n_features_in_ : int

    References
    ----------
    E. Krivosheev, F. Casati and A. Bozzon, "Active Hybrid Classification".

    Examples
    --------
    >>> import numpy as np
    >>> from skcrowd import HybridShortestRun, Votes
    >>> X = np.zeros((3, 1))
    >>> votes = Votes.from_wide([[0, 0, 0], [1, 1, 1], [0, None, None]])
    >>> hybrid = HybridShortestRun(None, accuracy=0.9, selectivity=0.5).fit(X, votes)
    >>> hybrid.predict_proba(X, votes=votes)[:, 1].round(3).tolist()
    [0.001, 0.999, 0.1]
    >>> hybrid.rank_pairs(X, votes)["item"].tolist()
    [2]
    """

    def __init__(
        self,
        estimator: Any = "auto",
        *,
        run_probability: str = "prior",
        worker_model: WorkerModel | str | None = None,
        accuracy: Any = None,
        selectivity: Any = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.run_probability = run_probability
        self.worker_model = worker_model
        self.accuracy = accuracy
        self.selectivity = selectivity
        self.random_state = random_state

    def _check_rule(self) -> None:
        if self.run_probability not in ("prior", "posterior"):
            raise ValueError(
                f"run_probability must be 'prior' or 'posterior'; got {self.run_probability!r}."
            )

    def _rank(self, beliefs: Beliefs, goal: Goal, askable: Array, pace: Pace) -> Ranking:
        rows, scores = self._pursued(beliefs)
        scores[~askable[rows]] = np.inf
        predicate, score, n_votes = (
            scores.argmin(axis=1),
            scores.min(axis=1),
            beliefs.n_votes[rows].sum(axis=1),
        )
        # Every open item gets its turn before any gets another.
        order = np.lexsort((score, n_votes))
        order = order[score[order] < GIVE_UP_SCORE]
        return Ranking(rows[order], predicate[order], score[order])

    def _decide(self, beliefs: Beliefs, goal: Goal) -> Array:
        if goal.target_recall is not None:
            return super()._decide(beliefs, goal)
        included = beliefs.proba >= 1 - CONFIDENCE
        if self.estimator is not None:
            rows, _ = self._pursued(beliefs)
            included[rows] = 1 - beliefs.proba[rows] <= MACHINE_EXCLUDES_AT
        return included

    def _pursued(self, beliefs: Beliefs) -> tuple[Array, Array]:
        """Return the open items that are not given up, and their predicates' scores."""
        rows = np.flatnonzero(beliefs.undecided & (beliefs.n_votes.sum(axis=1) < GIVE_UP_VOTES))
        scores = run_scores(beliefs, rows, under_prior=self.run_probability == "prior")
        hopeful = scores.min(axis=1) < GIVE_UP_SCORE
        return rows[hopeful], scores[hopeful]


def run_scores(beliefs: Beliefs, rows: Array, under_prior: bool) -> Array:
    """Return ``n / P(n "no" votes)`` for the shortest excluding run on each predicate."""
    lengths, at = np.arange(1, LONGEST_RUN + 1), np.arange(len(rows))
    scores = np.empty((len(rows), len(beliefs.forecasts)))
    for j, forecast in enumerate(beliefs.forecasts):
        if_no, if_yes = forecast.outcomes(rows, lengths, np.zeros_like(lengths))
        holds = np.exp(beliefs.log_proba[rows, j, None])
        run = holds * if_yes + (1 - holds) * if_no
        excludes = beliefs.proba[rows, None] * if_yes < (1 - CONFIDENCE) * run
        excludes[:, -1] = True
        shortest = excludes.argmax(axis=1)
        if under_prior:
            no_if_no, no_if_yes = 1 - forecast.state_prior @ forecast.yes_rates
            prior = expit(beliefs.prior[rows, j])
            chance = (prior * no_if_yes + (1 - prior) * no_if_no) ** lengths[shortest]
        else:
            chance = run[at, shortest]
        scores[:, j] = lengths[shortest] / chance.clip(1e-300)
    return scores
