"""`ActiveCrowdClassifier`: label a pool among any number of classes, on a budget."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags, check_scalar

from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._decision.questions import Questions
from skcrowd._decision.team import Team
from skcrowd._decision.value import labelling_gains
from skcrowd._machine import allows_nan, check_features, make_machine
from skcrowd._utils import MAX_CLASSES, Array, Seed, check_costs, last_max, preview
from skcrowd.active._arms import Plan
from skcrowd.active._base import BaseActive, consensus
from skcrowd.active._intervals import labelling_quality
from skcrowd.active._ledger import Ledger
from skcrowd.active._run import Progress
from skcrowd.active._state import State
from skcrowd.policies import Context
from skcrowd.votes import UNNAMED, Votes, distinct
from skcrowd.votes.targets import (
    as_grades,
    check_votes,
    matched,
    no_votes,
    training_votes,
    with_classes,
    with_predicates,
)
from skcrowd.workers import (
    Worker,
    WorkerModel,
    build_model,
    check_worker_model,
    fitted_worker_model,
)

# The weight of the uncertainty that a vote removes, beside the errors that it removes at once.
EXPLORATION = 5.0


class ActiveCrowdClassifier(BaseActive):
    """Give every item of a pool one of several classes, on a budget of votes.

    Each round buys the votes that are expected to lower the cost of errors most per unit of price,
    whether on a new item or an old one. They train a classifier, or *machine*, which labels the
    rest. ``fit(X)`` opens a live run, which :meth:`ask` and :meth:`tell` drive. ``fit(X, y)``
    rehearses the same loop against an answer key. Read more in :doc:`/labelling`.

    Parameters
    ----------
    estimator : classifier, "auto" or None, default="auto"
        The machine. ``"auto"`` is a logistic regression that needs no tuning, and None is the
        crowd alone. A pipeline gets `X` as it is, which may be raw text.
    policy : Policy or callable, optional
        Gives the probability that a round buys the votes that `query_strategy` picks. See
        :mod:`skcrowd.policies`. By default that is never, or ``FixedSwitch(0.2)`` with a strategy.
    classes : list, optional
        The 2 to 1,000 labels. By default those of `y` or `votes`.
    query_strategy : {"random", "uncertainty"} or callable, optional
        Picks items to teach the machine; by default at random. A callable is called as modAL does,
        ``strategy(classifier, X, n_instances=n)``, and returns indices or ``(indices, scores)``.
    workers : dict of Worker, optional
        Who can be asked, by name. Each request then names one, and the budget is in the unit of
        their prices. By default anybody, at a price of 1.
    crowd : SimulatedCrowd, or a dict of them by worker, optional
        Answers from true labels in a rehearsal. By default voters have their stated accuracy, or
        else are flawless.
    worker_model : WorkerModel or str, optional
        How workers err, or the `kind` of a :class:`~skcrowd.workers.WorkerModel`. With
        ``"ordinal"``, list `classes` in their order.
    costs : array-like or DataFrame of shape (n_classes, n_classes), optional
        The cost of each decision (columns) by true class (rows). By default every error costs 1.
    price : float, default=0.02
        The least that a vote must gain, in the unit of `costs`. The run stops when none would. A
        worker's own price only decides who is asked first.
    budget_per_item : float, default=2.0
        The budget is this times the size of the pool. It may be raised during a run.
    max_rounds : int, default=80
        The most batches to wait for. Fewer are larger, and give somewhat lower quality.
    verbose : bool, default=False
        Show a progress bar during a rehearsal.
    random_state : int, RandomState or None, default=None
        Seeds the folds, the machine, the choice of requests and a simulated crowd.

    Attributes
    ----------
    transduction_ : ndarray of shape (n_items,)
        The label of each item of the pool, were the run to stop now.
    label_distributions_ : ndarray of shape (n_items, n_classes)
        The probability of each of `classes_`.
    undecided_ : ndarray of shape (n_items,)
        True for items whose class is not 99% sure.
    n_votes_, spent_ : int, float
        The votes received, and what they cost. Those given to `fit` are free.
    spending_ : DataFrame
        The same by worker.
    votes_ : Votes
        All votes on the pool.
    pending_, checks_, replies_ : DataFrame
        The open requests, those that a trusted worker got by chance, and language models' replies.
    history_ : DataFrame
        One row per round, with the fields of :class:`~skcrowd.policies.Round`.
    stop_reason_ : {"budget", "max_rounds", "no_useful_vote", "waiting"} or None
        Why the last :meth:`ask` returned nothing.
    worker_model_ : WorkerModel
        Fitted to the votes so far. `converged_` says whether that fit levelled off.
    classes_ : ndarray of shape (n_classes,)
    n_features_in_ : int

    See Also
    --------
    ActiveHybridClassifier : Find the few items that pass yes/no questions.
    CrowdClassifier : Train any classifier on votes that you already have.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skcrowd import ActiveCrowdClassifier
    >>> X, y = make_blobs(300, centers=3, random_state=0)
    >>> model = ActiveCrowdClassifier(classes=[0, 1, 2], budget_per_item=0.5, random_state=0).fit(X)
    >>> while len(asked := model.ask()):
    ...     model = model.tell(asked.assign(label=y[asked["item"]]))
    >>> bool((model.transduction_ == y).mean() > 0.95)
    True
    """

    _figures: ClassVar = ["expected_accuracy"]

    def __init__(
        self,
        estimator: Any = "auto",
        policy: Callable[[Context], float] | None = None,
        *,
        classes: Any = None,
        query_strategy: str | Callable[..., Any] | None = None,
        workers: Mapping[Any, Worker] | None = None,
        crowd: Any = None,
        worker_model: WorkerModel | str | None = None,
        costs: Any = None,
        price: float = 0.02,
        budget_per_item: float = 2.0,
        max_rounds: int = 80,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.policy = policy
        self.classes = classes
        self.query_strategy = query_strategy
        self.workers = workers
        self.crowd = crowd
        self.worker_model = worker_model
        self.costs = costs
        self.price = price
        self.budget_per_item = budget_per_item
        self.max_rounds = max_rounds
        self.verbose = verbose
        self.random_state = random_state

    def predict(self, X: Any) -> Array:
        """Give new items the class of least expected cost, by the machine alone.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
            Items outside the pool. For the pool, whose votes count too, see `transduction_`.

        Returns
        -------
        ndarray of shape (n_items,)
        """
        expected_costs = self.predict_proba(X) @ self._costs
        return self.classes_[expected_costs.argmin(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Label `X` afresh with these settings, and return the accuracy of the result.

        Parameters
        ----------
        X : array-like of length n_items
        y : array-like or Votes
            The answer key. Recorded votes are scored by their gold labels, or else their consensus.
        sample_weight : array-like of shape (n_items,), optional

        Returns
        -------
        float
            With `costs`, minus the mean cost per item.
        """
        self._features(X)
        y = matched(X, y)
        fresh = clone(self).set_params(classes=self.classes_).fit(X, y)
        truth, decisions = true_classes(fresh, y), fresh._decide(fresh._state)
        merit = truth == decisions if self.costs is None else -fresh._costs[truth, decisions]
        return float(np.average(merit, weights=sample_weight))

    @property
    def worker_models_(self) -> dict[Any, WorkerModel]:  # type: ignore[override]
        """The worker model of the one question, fitted to the votes so far."""
        (model,), settings = self._state.questions.models, check_worker_model(self.worker_model)
        return {UNNAMED: fitted_worker_model(settings, self.classes_, model)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = allows_nan(self.estimator)
        return tags

    @property
    def _costs(self) -> Array:
        costs = 1 - np.eye(len(self.classes_)) if self.costs is None else self.costs
        return check_costs(costs, self.classes_)

    def _set_up(
        self, X: Any, y: Any, votes: Votes | None, classes: Any, rng: np.random.RandomState
    ) -> tuple[Any, Questions, Ledger]:
        check_scalar(self.price, "price", Real, min_val=0)
        X = check_features(self, X, self.estimator, reset=True)
        settings = check_worker_model(self.worker_model)
        n_items, team = X.shape[0], Team.of(self.workers)
        if team.reads.any():
            raise ValueError(
                f"Got reads=True for {preview(team.names[team.reads])}, but a labelling has no "
                "rule to read. Leave reads=True out of the workers."
            )
        key = None if y is None else training_votes(y, None, n_items)
        votes = None if votes is None else check_votes(votes, n_items)
        classes = classes if self.classes is None else self.classes
        if classes is None and settings.kind == "ordinal":
            if key is not None:
                key = as_grades(key, y)
            elif votes is not None:
                votes = as_grades(votes)
        self.classes_, self._estimator = _classes(classes, key, votes), self.estimator
        n_classes = len(self._costs)  # which checks them
        conform = partial(_with_labels, classes=self.classes_)
        in_hand = conform(no_votes(n_items, [UNNAMED]) if votes is None else votes)
        machine = make_machine(self.estimator, n_classes, rng)
        even = np.full(n_classes, 1 / n_classes)
        model = build_model(settings, even, machine, stated=team.accuracy, has_picks=True)
        self.predicates_ = in_hand.predicates
        untrained = Questions(in_hand.predicates, None, team, [model])
        return X, untrained, Ledger(in_hand, team, in_hand.predicates, conform)

    def _key(self, y: Any, n_items: int) -> Votes:
        return _with_labels(training_votes(y, None, n_items), self.classes_)

    def _plan(self) -> Plan:
        return Plan(by_value=self._best_requests)

    def _decide(self, state: State) -> Array:
        return (state.beliefs.classes @ self._costs).argmin(axis=1)

    def _progress(self, state: State) -> Progress:
        proba = state.beliefs.classes

        def accuracy(labels: Array) -> float:
            return float(proba[np.arange(len(labels)), labels].mean())

        figures = {
            "expected_accuracy": accuracy(self._decide(state)),
            "expected_cost": state.votes_to_decide,
        }
        return Progress(figures, by_machine=state.machine_proba(0).argmax(axis=1), merit=accuracy)

    def _quality(self, state: State, decisions: Array, confidence: float) -> pd.DataFrame:
        return labelling_quality(state, self._costs, decisions, confidence)

    def _best_requests(self, allocation: Allocation) -> Requests:
        state = self._run.latest
        price = check_scalar(self.price, "price", Real, min_val=0)
        (posterior,), questions, costs = state.beliefs.posteriors, state.questions, self._costs

        def worth(rows: Array, question: int, worker: int) -> Array:
            rates, voter = questions.rates(0, worker), questions.hopes[0][1][worker]
            gains = labelling_gains(posterior, rows, voter, rates, costs, EXPLORATION)
            gains *= posterior.next_weight(rows, voter)
            # The second of two votes at once is wasted about as often as not, and so on.
            return np.outer(gains, 0.5 ** np.arange(allocation.depth))

        doubt = -last_max(-posterior.proba @ costs)[:, 0]
        return allocation.best(worth, doubt, questions.informativeness, least=price)


def _classes(stated: Any, *sources: Votes | None) -> Array:
    """Return the stated classes, or else those of the answer key or of the votes in hand."""
    found = next((each.classes for each in sources if each is not None), None)
    if stated is None and found is None:
        raise ValueError("Name the labels with classes=, or give y or votes that have them.")
    classes = found if stated is None else distinct(stated, "label")
    assert classes is not None
    if not 2 <= len(classes) <= MAX_CLASSES:
        amount = "one class" if len(classes) == 1 else f"{len(classes)} classes"
        raise ValueError(
            f"Expected 2 to {MAX_CLASSES:,} classes; got {amount}: {preview(classes)}."
        )
    return classes


def true_classes(model: ActiveCrowdClassifier, y: Any) -> Array:
    """Return each item's place in ``classes_``: by gold labels, or else by the votes' consensus."""
    return consensus(model._key(y, len(model.votes_)))[:, 0]


def _with_labels(votes: Votes, classes: Array) -> Votes:
    if len(votes.predicates) > 1:
        raise ValueError(
            f"Expected votes on one question; got {preview(votes.predicates)}. "
            "Pass votes.select(predicate), or use ActiveHybridClassifier."
        )
    return with_classes(with_predicates(votes, [UNNAMED]), classes)
