"""`ActiveHybridClassifier`: screen a pool on a budget."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import fbeta_score
from sklearn.utils import Tags, check_scalar

from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._decision.goal import Goal
from skcrowd._decision.questions import Questions
from skcrowd._decision.readings import with_questions
from skcrowd._decision.team import Team
from skcrowd._machine import allows_nan, check_features
from skcrowd._model import groups_of
from skcrowd._utils import Array, Seed
from skcrowd._utils.estimators import seeded
from skcrowd.active._arms import Plan
from skcrowd.active._base import BaseActive, consensus
from skcrowd.active._intervals import screening_draws, screening_quality
from skcrowd.active._ledger import Ledger
from skcrowd.active._run import Progress
from skcrowd.active._search import Reference, Search
from skcrowd.active._state import State
from skcrowd.hybrid import (
    BaseHybrid,
    HybridShortestRun,
    HybridValueOfInformation,
    decisions_of,
    fitted_with,
    requests_of,
    untrained_questions,
)
from skcrowd.policies import Context, FixedSwitch
from skcrowd.votes import MISSING, READING, UNNAMED, Votes, decode, distinct
from skcrowd.votes.targets import (
    NO_YES,
    binary_target,
    check_votes,
    matched,
    no_votes,
    with_predicates,
)
from skcrowd.workers import Worker, WorkerModel

PAPER_OPENING_VOTES = 3
MEASURES = ["expected_precision", "expected_recall", "expected_f_beta"]


class ActiveHybridClassifier(BaseActive):
    """Find the items of a pool that satisfy a rule over yes/no questions, on a budget of votes.

    Votes are bought in rounds. They train a classifier, or *machine*, for each question, or
    *predicate*, and the next votes go where the machines and the earlier votes leave doubt.
    ``fit(X)`` opens a live run, which :meth:`ask` and :meth:`tell` drive. ``fit(X, y)`` rehearses
    the same loop against an answer key. Read more in :doc:`/screening`.

    Parameters
    ----------
    hybrid : HybridValueOfInformation or HybridShortestRun, optional
        Holds the machine, joins it with the votes, and ranks the next votes. By default the former.
    policy : Policy or callable, optional
        Gives the probability that a round *learns*, by buying votes that teach the machines, and
        does not *exploit*, by buying those that decide items. See :mod:`skcrowd.policies`. By
        default every round exploits; with a `query_strategy`, it is ``FixedSwitch(0.2)``.
    query_strategy : {"random", "uncertainty", "objective_aware"} or callable, optional
        How a learning round picks items; by default at random. ``"objective_aware"`` is uncertainty
        times the chance that the rule hinges on the predicate. A callable is called as modAL does,
        ``strategy(classifier, X, n_instances=n)``, and returns indices or ``(indices, scores)``.
    workers : dict of Worker, optional
        Who can be asked, by name. Each request then names one, and the budget is in the unit of
        their prices. By default anybody, at a price of 1. A :class:`~skcrowd.llm.LanguageModel`
        answers for itself.
    crowd : SimulatedCrowd, or a dict of them by worker, optional
        Answers from true labels in a rehearsal. By default voters have their stated accuracy, or
        else are flawless.
    predicates : list, optional
        The names of the 1 to 20 questions. By default those of `y` or `votes`, or one question.
    rule : str, optional
        When an item is in, such as ``"trial and (older or carers) and not animal"``. By default
        when all predicates hold. Quote a name that has a space.
    budget_per_item : float, default=2.0
        The budget is this times the size of the pool, for all predicates together. Requests never
        exceed it, but votes that are told unasked may. It may be raised during a run.
    beta : float, default=3.0
        The F-beta to aim for. A miss costs about ``beta**2`` false inclusions.
    target_recall : float, optional
        Aim instead for the fewest inclusions that are expected to reach this recall. It is a
        floor: an item that is more likely in than out is always included. One that its votes have
        rejected is never included just to meet it.
    confidence : float, optional
        Stop once `target_recall` is reached with this confidence. The people among the `workers`
        then read the likeliest items first, until their last readings have found too few for the
        target to be missed. With no such people, the interval for recall must reach it.
    max_rounds : int, default=80
        The most batches to wait for. Fewer are larger, and give somewhat lower quality.
    opening_votes : int, optional
        Open with a round of this many votes on each predicate of random items. By default that is
        the paper's 3 for Shortest Run, and otherwise none, since it seldom finds a rare item.
        With 1, it ends as soon as each predicate has a yes and a no, known or voted.
    learning_votes : int, default=1
        Votes per item and predicate in a learning round. The paper has 3; 1 teaches more.
    verbose : bool, default=False
        Show a progress bar during a rehearsal.
    random_state : int, RandomState or None, default=None
        Seeds the folds, the machines, the choice of requests and a simulated crowd.

    Attributes
    ----------
    transduction_ : ndarray of shape (n_items,)
        The decision on each item of the pool, were the run to stop now.
    label_distributions_ : ndarray of shape (n_items, 2)
        The probabilities that each item is out, and in.
    predicate_proba_ : ndarray of shape (n_items, n_predicates)
        The probability that each predicate holds.
    undecided_ : ndarray of shape (n_items,)
        True for items that are not 99% sure either way. Their decision is a best guess.
    reasons_ : ndarray of shape (n_items,)
        The predicate that does most to exclude each item, or None for an included one.
    threshold_ : float
        The probability from which :meth:`predict` includes a new item. It is the cut on the pool's
        held-out probabilities that is expected to serve `beta` or `target_recall` best.
    n_votes_, spent_ : int, float
        The votes received, and what they cost. Those given to `fit` are free.
    spending_ : DataFrame
        The same by worker.
    votes_ : Votes
        All votes on the pool.
    pending_ : DataFrame
        The requests that are neither answered nor cancelled.
    checks_ : DataFrame
        The requests to workers of accuracy 1 that were drawn by chance, with their `probability`.
    replies_ : DataFrame
        What any language models among the `workers` have replied, with their reasons.
    history_ : DataFrame
        One row per round, with the fields of :class:`~skcrowd.policies.Round`.
    stop_reason_ : {"budget", "max_rounds", "no_useful_vote", "target_recall", "waiting"} or None
        Why the last :meth:`ask` returned nothing.
    target_reached_ : bool
        Whether `target_recall` is reached with `confidence`.
    reference_ : {"two screeners", "one screener", "the lead"} or None
        With `confidence`, recall is relative to what these would include if they read everything.
        A screener is a worker who is one person, and a lead one of accuracy 1.
    shortfall_ : str or None
        Why `target_recall` is not met, and about how many more readings would meet it.
    hybrid_ : HybridValueOfInformation or HybridShortestRun
        A copy of `hybrid`, trained on the votes so far.
    worker_models_ : dict of WorkerModel
        The fitted model of the workers on each predicate.
    converged_ : bool
        Whether the fit of the workers levelled off.
    classes_, predicates_ : ndarray
        The labels for out and in, and the names of the questions.
    n_features_in_ : int

    See Also
    --------
    ActiveCrowdClassifier : Label every item, among any number of classes.
    Campaign : Keep a run in a file, for a team.

    References
    ----------
    E. Krivosheev, F. Casati and A. Bozzon, "Active Hybrid Classification".

    Examples
    --------
    >>> from skcrowd import ActiveHybridClassifier
    >>> from skcrowd.datasets import make_screening
    >>> X, truth = make_screening(300, random_state=0)  # truth stands in for the voters
    >>> model = ActiveHybridClassifier(predicates=[0, 1], max_rounds=6, random_state=0).fit(X)
    >>> while len(asked := model.ask()):
    ...     model = model.tell(asked.assign(label=truth[asked["item"], asked["predicate"]]))
    >>> bool(model.transduction_[truth.all(axis=1)].mean() > 0.9)
    True
    """

    _defaults: ClassVar = {"hybrid": HybridValueOfInformation, "policy": FixedSwitch}
    _figures: ClassVar = [*MEASURES, "machine_f_beta", "expected_cost"]

    def __init__(
        self,
        hybrid: BaseHybrid | None = None,
        policy: Callable[[Context], float] | None = None,
        *,
        query_strategy: str | Callable[..., Any] | None = None,
        workers: Mapping[Any, Worker] | None = None,
        crowd: Any = None,
        predicates: Any = None,
        rule: str | None = None,
        budget_per_item: float = 2.0,
        beta: float = 3.0,
        target_recall: float | None = None,
        confidence: float | None = None,
        max_rounds: int = 80,
        opening_votes: int | None = None,
        learning_votes: int = 1,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.hybrid = hybrid
        self.policy = policy
        self.query_strategy = query_strategy
        self.workers = workers
        self.crowd = crowd
        self.predicates = predicates
        self.rule = rule
        self.budget_per_item = budget_per_item
        self.beta = beta
        self.target_recall = target_recall
        self.confidence = confidence
        self.max_rounds = max_rounds
        self.opening_votes = opening_votes
        self.learning_votes = learning_votes
        self.verbose = verbose
        self.random_state = random_state

    def predict(self, X: Any) -> Array:
        """Include the new items to which the machines alone give a probability of `threshold_`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
            Items outside the pool. For the pool, whose votes count too, see `transduction_`.

        Returns
        -------
        ndarray of shape (n_items,)
        """
        is_included = self.predict_proba(X)[:, 1] >= self.threshold_
        return self.classes_[is_included.astype(int)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Screen `X` afresh with these settings, and return the F-beta of the result.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
        y : array-like or Votes
            The answer key. Recorded votes are scored by their gold labels, or else their consensus.
        sample_weight : array-like of shape (n_items,), optional

        Returns
        -------
        float
        """
        self._features(X)
        y = matched(X, y)
        fresh = clone(self).fit(X, y)
        included = fresh.transduction_ == fresh.classes_[1]
        relevant = relevant_items(fresh, y)
        return fbeta_score(
            relevant, included, beta=self.beta, sample_weight=sample_weight, zero_division=1.0
        )

    @property
    def threshold_(self) -> float:
        """The machines' probability from which `predict` includes an item."""
        return self._goal.threshold(self._state.beliefs.machine_proba)

    @property
    def predicate_proba_(self) -> Array:
        """The probability that each predicate holds for each item."""
        return self._state.beliefs.predicate_proba.copy()

    @property
    def reasons_(self) -> Array:
        """The predicate that does most to exclude each item, or None for an included one."""
        blamed = self._state.beliefs.rule.blame(self.predicate_proba_)
        return decode(np.where(self._decide(self._state), MISSING, blamed), self.predicates_)

    @property
    def target_reached_(self) -> bool:
        """Whether the run is as sure of `target_recall` as `confidence` asks, and so stops."""
        return self._reaches(self._state)

    @property
    def reference_(self) -> str | None:
        """Whose inclusions a recall reached with `confidence` is relative to, if anybody's."""
        return Reference(self._started).name

    @property
    def shortfall_(self) -> str | None:
        """Why `target_recall` is not met and what would meet it, in a sentence or two."""
        goal, state = self._goal, self._state
        if goal.target_recall is None or self._reaches(state):
            return None
        if goal.confidence is None:
            is_needed = state.beliefs.proba >= goal.threshold(state.beliefs.proba)
            n_readings = int(is_needed.sum() - self._decide(state).sum())
            if n_readings <= 0:
                return None
        else:
            n_readings = readings_to_go(self)
        who = self.reference_ if goal.confidence else None
        if not who and state.coin_flips:
            return "The recall target is not assured, since the votes are like coin flips."
        about = round(n_readings, 2 - len(str(n_readings)))  # to two digits
        return (
            f"The recall target is not assured. It would take about {about:,} more "
            f"reading{'s' * (about != 1)} by {who or 'a lead, who is a worker of accuracy 1'}."
        )

    @property
    def hybrid_(self) -> BaseHybrid:
        """The hybrid classifier, trained on the votes so far."""
        questions = self._state.questions
        return fitted_with(self._hybrid, questions)

    @property
    def worker_models_(self) -> dict[Any, WorkerModel]:  # type: ignore[override]
        """The model of the workers on each predicate, fitted to the votes so far."""
        return self.hybrid_.worker_models_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = allows_nan(getattr(self.hybrid, "estimator", None))
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def _goal(self) -> Goal:
        return Goal(self.beta, self.target_recall, self.confidence)

    def _check_settings(self, ledger: Ledger) -> int:
        if self.opening_votes is not None:
            check_scalar(self.opening_votes, "opening_votes", Integral, min_val=1)
        check_scalar(self.learning_votes, "learning_votes", Integral, min_val=1)
        return super()._check_settings(ledger)

    def _set_up(
        self, X: Any, y: Any, votes: Votes | None, classes: Any, rng: np.random.RandomState
    ) -> tuple[Any, Questions, Ledger]:
        hybrid = seeded(HybridValueOfInformation() if self.hybrid is None else self.hybrid, rng)
        if not isinstance(hybrid, BaseHybrid):
            raise TypeError(
                f"hybrid must be a hybrid classifier, got {hybrid!r}. "
                "Wrap a plain one: HybridValueOfInformation(estimator)."
            )
        Goal(self.beta, self.target_recall, self.confidence)  # which checks them
        X = check_features(self, X, hybrid.estimator, reset=True)
        key, self.classes_ = (None, NO_YES) if y is None else self._read(y, X.shape[0], classes)
        votes = None if votes is None else check_votes(votes, X.shape[0])
        self.predicates_ = predicates = self._predicates(key, votes)
        self._hybrid, self._estimator = hybrid, hybrid.estimator
        untrained = untrained_questions(hybrid, X, predicates, self.rule, Team.of(self.workers))
        assert untrained.rule is not None
        conform = partial(with_questions, predicates=predicates, rule=untrained.rule)
        with_reading = distinct([*predicates, READING], "predicate")
        questions = predicates if untrained.rule.is_plain else with_reading
        in_hand = no_votes(X.shape[0], predicates) if votes is None else conform(votes)
        return X, untrained, Ledger(in_hand, untrained.team, questions, conform)

    def _key(self, y: Any, n_items: int) -> Votes:
        key, _ = self._read(y, n_items, self.classes_)
        if key.n_votes:  # recorded votes may be readings, but the truth is by predicate
            return self._run.ledger.conform(key)
        return with_predicates(key, self.predicates_)

    def _plan(self) -> Plan:
        usual = PAPER_OPENING_VOTES if isinstance(self.hybrid, HybridShortestRun) else 0
        plan = Plan(self._best_requests, self.opening_votes or usual, self.learning_votes)
        if self._goal.confidence is None:
            return plan
        latest = self._run.latest
        if search := self._search(latest):
            return plan._replace(search=search, is_reached=search.is_over())
        # A claim that rests on beliefs must also hold of those that the run reports.
        return plan._replace(is_reached=self._reaches(latest) and self._reaches(self._state))

    def _best_requests(self, allocation: Allocation) -> Requests:
        state = self._run.latest
        return requests_of(self._hybrid, state.questions, state.beliefs, self._goal, allocation)

    def _decide(self, state: State) -> Array:
        believed = decisions_of(self._hybrid, state.questions, state.beliefs, self._goal)
        return search.decisions(believed) if (search := self._search(state)) else believed

    def _progress(self, state: State) -> Progress:
        goal, beliefs = self._goal, state.beliefs
        believed = decisions_of(self._hybrid, state.questions, beliefs, goal)
        figures = dict(zip(MEASURES, goal.expected(beliefs.proba, believed), strict=True))
        return Progress(
            figures | {"expected_cost": state.votes_to_decide},
            by_machine=beliefs.machine_proba >= goal.f_beta_threshold(beliefs.machine_proba),
            merit=lambda included: goal.expected(beliefs.proba, included)[2],
        )

    def _quality(self, state: State, decisions: Array, confidence: float) -> pd.DataFrame:
        return screening_quality(state, self._goal, decisions, confidence)

    def _warnings(self, state: State, is_over: bool) -> list[str]:
        messages = [
            f"The votes on {predicate!r} cannot be told from coin flips, so probabilities that "
            "rest on them are not to be trusted. Check the question and the voters."
            for predicate in self.predicates_[state.coin_flips].tolist()
        ]
        if is_over and state.beliefs.proba.max() < 0.5:
            messages.append(
                "The run is over without one item that is more likely in than out, so its "
                "decisions are guesses. Raise the budget, or give a known relevant item as gold."
            )
        if is_over and (shortfall := self.shortfall_):
            messages.append(shortfall)
        return messages

    def _search(self, state: State) -> Search | None:
        if self.confidence is None or not (reference := Reference(self._run)).name:
            return None
        return Search(reference, state, self._goal)

    def _reaches(self, state: State, included: Array | None = None) -> bool:
        """Return whether the target is met with confidence, by these decisions or the run's own.

        Without a reference, the lower end of the interval for recall must reach it. Only the
        inclusions that a person has voted for count then, or including everything would do.
        """
        goal, proba = self._goal, state.beliefs.proba
        if goal.target_recall is None or goal.confidence is None:
            return False
        if search := self._search(state):
            return search.is_over(included)
        included = self._decide(state) if included is None else included
        found = included & _is_read(state.votes) & (proba >= 0.5)
        if state.coin_flips or goal.expected(proba, found)[1] < goal.target_recall:
            return False
        _, recalls, _ = screening_draws(state, goal, found)
        return bool(np.mean(recalls >= goal.target_recall) >= goal.confidence)

    def _read(self, y: Any, n_items: int, classes: Any) -> tuple[Votes, Array]:
        if self.predicates is not None and isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = y[:, 0]  # one named predicate, so the column is no mistake to warn of
        return binary_target(y, None, n_items, classes)

    def _predicates(self, *sources: Votes | None) -> Array:
        """Return the stated predicates, or else those of the answer key or of the votes in hand."""
        if self.predicates is None:
            names: list[Any] = next(
                (each.predicates.tolist() for each in sources if each is not None), []
            )
            return distinct([name for name in names if name != READING] or [UNNAMED], "predicate")
        predicates = distinct(self.predicates, "predicate")
        if READING in predicates.tolist():
            raise ValueError(
                f"predicates includes {READING!r}, which stands for the whole rule; "
                "give that predicate another name."
            )
        return predicates


def _is_read(votes: Votes) -> Array:
    """Return whether each item has a label from outside any group, such as that of models."""
    is_person = np.append(pd.isna(groups_of(votes)), True)[votes.worker_codes]
    if votes.scores is not None:
        is_person &= np.isnan(votes.scores)
    has_gold = (votes.gold_codes != MISSING).any(axis=1)
    return has_gold | (np.bincount(votes.rows, is_person, len(votes)) > 0)


def reaches_target(model: ActiveHybridClassifier, included: Array) -> bool:
    """Return `target_reached_` for any decisions, not only the model's."""
    return model._reaches(model._state, included)


def readings_to_go(model: ActiveHybridClassifier) -> int:
    """Foresee the readings that would meet the target: the reference's, or else a lead's."""
    search = Search(Reference(model._started), model._state, model._goal)
    return 0 if model.target_reached_ else search.n_to_go()


def relevant_items(model: ActiveHybridClassifier, y: Any) -> Array:
    """Return where a fitted model's rule holds: by gold labels, or else by the votes' consensus."""
    key, _ = binary_target(y, None, len(model.votes_), model.classes_)
    rule = model._state.beliefs.rule
    key = with_questions(key, model.predicates_, rule)
    if READING in key.predicates.tolist():
        return consensus(key.select(READING))[:, 0] == 1
    return rule.holds(consensus(key))
