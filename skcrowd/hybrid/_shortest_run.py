"""Hybrid Shortest Run (Krivosheev, Casati, Baez and Benatallah, 2018)."""

from dataclasses import replace
from typing import Any

import numpy as np

from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._decision.beliefs import RuleBeliefs, no_and_yes
from skcrowd._decision.goal import DECIDED, Goal
from skcrowd._decision.questions import Questions
from skcrowd._model import label_rates
from skcrowd._utils import Array, Seed
from skcrowd.hybrid._base import BaseHybrid
from skcrowd.workers import WorkerModel

# The constants of the authors' program.
LONGEST_RUN = 10
GIVE_UP_SCORE = 50
GIVE_UP_VOTES = 20
# A predicate is settled if its worse answer lowers the chance of inclusion by under this share.
SETTLED = 0.05


class HybridShortestRun(BaseHybrid):
    """Join machines with votes, and ask the predicate that is likeliest to exclude an item soon.

    For each predicate of an open item, ``n`` is the shortest run of "no" votes that would exclude
    the item, and the score is ``n / P(that run)``. The lowest score gets the next vote. An item is
    given up, and stays in, once that score reaches 50 or it has had 20 votes. As in the paper,
    its model has no shared error, unless `worker_model` states one. Items that are still open when
    a run ends are decided for that run's `beta`, where the authors' program cuts at 0.3.

    Under a `rule`, "no" is the answer that tells against inclusion. Where no predicate can exclude
    an item alone, ``n`` is the run that would settle the predicate.

    Parameters
    ----------
    estimator : classifier, "auto", None, or a list or dict of these, default="auto"
        The machine, for all predicates or for each. ``"auto"`` is a logistic regression that works
        from a single example. None is the crowd alone. Scores are calibrated on the votes, so
        ``predict_proba`` is not needed. A pipeline gets `X` as it is, which may be raw text.
    run_probability : {"prior", "posterior"}, default="prior"
        Whether the chance of a "no" ignores the votes in hand, as in the authors' program.
        ``"posterior"`` gives up sooner: it is cheaper and less precise.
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
    HybridValueOfInformation : The default, which needs fewer votes.
    ActiveHybridClassifier : Runs the rounds and keeps the budget.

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

    _shared_error = 0.0

    def __init__(
        self,
        estimator: Any = "auto",
        *,
        run_probability: str = "prior",
        worker_model: WorkerModel | str | None = None,
        accuracy: Any = None,
        selectivity: Any = None,
        rule: str | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.run_probability = run_probability
        self.worker_model = worker_model
        self.accuracy = accuracy
        self.selectivity = selectivity
        self.rule = rule
        self.random_state = random_state

    def _check_ranking(self) -> None:
        if self.run_probability not in ("prior", "posterior"):
            raise ValueError(
                f"run_probability must be 'prior' or 'posterior'; got {self.run_probability!r}."
            )

    def _requests(
        self, questions: Questions, beliefs: RuleBeliefs, goal: Goal, allocation: Allocation
    ) -> Requests:
        rows, scores = self._pursued(questions, beliefs)
        scores[~allocation.open_predicates(beliefs.rule.n_predicates)[rows]] = np.inf
        predicate, score = scores.argmin(axis=1), scores.min(axis=1)
        # Every open item gets its turn before any gets another.
        order = np.lexsort((score, beliefs.n_votes[rows].sum(axis=1)))
        order = order[score[order] < GIVE_UP_SCORE]
        chosen = allocation.fill(rows[order], predicate[order], questions.informativeness)
        return replace(chosen, score=score[np.searchsorted(rows, chosen.item)])

    def _decide(self, questions: Questions, beliefs: RuleBeliefs, goal: Goal) -> Array:
        if goal.target_recall is not None:
            return super()._decide(questions, beliefs, goal)
        included = beliefs.proba >= 1 - DECIDED
        rows, _ = self._pursued(questions, beliefs)
        included[rows] = beliefs.proba[rows] >= goal.threshold(beliefs.proba)
        return included

    def _pursued(self, questions: Questions, beliefs: RuleBeliefs) -> tuple[Array, Array]:
        """Return the open items that are not given up, and their predicates' scores."""
        n_votes = beliefs.n_votes.sum(axis=1)
        # Until something relevant is found, a low estimate of the prevalence excludes nothing.
        unexplored = (n_votes == 0) & (beliefs.proba.max() < 0.5)
        rows = np.flatnonzero((beliefs.undecided | unexplored) & (n_votes < GIVE_UP_VOTES))
        scores = run_scores(questions, beliefs, rows, under_prior=self.run_probability == "prior")
        hopeful = scores.min(axis=1) < GIVE_UP_SCORE
        return rows[hopeful], scores[hopeful]


def run_scores(questions: Questions, beliefs: RuleBeliefs, rows: Array, under_prior: bool) -> Array:
    """Return ``n / P(n "no" votes)`` for the shortest excluding run on each predicate."""
    lengths, at = np.arange(1, LONGEST_RUN + 1), np.arange(len(rows))
    scores = np.empty((len(rows), beliefs.rule.n_predicates))
    for j, wanted in enumerate(beliefs.rule.wanted):
        joint = beliefs.joint(j, rows)
        rates = label_rates(questions.models[j], np.array([0]))[..., 0]
        if_no, if_yes = joint[:, 1] / (joint.sum(axis=1) + 1e-300)
        by_answer = np.full((2, len(rows)), np.inf)
        for answer in (0, 1) if wanted < 0 else (1 - wanted,):
            unanimous = rates[..., answer] ** lengths[:, None, None]
            is_out, is_in = beliefs.after_votes(j, 0, rows, unanimous).transpose(1, 2, 0)
            run, floor = is_out + is_in, (if_yes if answer else if_no)[:, None]
            excludes = is_in < (np.where(floor < 1 - DECIDED, 0, floor) + 1 - DECIDED) * run
            excludes[:, -1] = True
            shortest = excludes.argmax(axis=1)
            chance = run[at, shortest]
            if under_prior:
                said = questions.crowd_confusion[j, :, answer]
                chance = (said @ no_and_yes(beliefs.prior[j][rows])) ** lengths[shortest]
            by_answer[answer] = lengths[shortest] / chance.clip(1e-300)
        # A predicate that can no longer move the item is not asked about.
        moves = beliefs.proba[rows] - np.minimum(if_no, if_yes) > SETTLED * beliefs.proba[rows]
        scores[:, j] = np.where(moves, by_answer.min(axis=0), np.inf)
    return scores
