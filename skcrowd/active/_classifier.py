"""`ActiveHybridClassifier`: screen a pool on a budget."""

from collections.abc import Callable
from copy import copy
from dataclasses import astuple, fields
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import fbeta_score
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm.auto import tqdm

from skcrowd._utils import Array, Matrix, Seed, preview, seeded
from skcrowd.active._learning import STRATEGIES
from skcrowd.active._quality import quality_table
from skcrowd.active._rehearsal import relevant_items, voters_for
from skcrowd.active._screening import Screening, Settings
from skcrowd.crowds import SimulatedCrowd, Voters
from skcrowd.hybrid import HybridValueOfInformation
from skcrowd.hybrid._base import BaseHybrid
from skcrowd.hybrid._beliefs import Goal
from skcrowd.policies import Context, FixedSwitch, Round
from skcrowd.votes import Votes
from skcrowd.votes._container import UNNAMED
from skcrowd.votes._targets import (
    NO_YES,
    binary_target,
    check_votes,
    no_votes,
    with_predicates,
    yes_no,
)

_DEFAULTS = {
    "hybrid": HybridValueOfInformation,
    "policy": FixedSwitch,
}


class ActiveHybridClassifier(ClassifierMixin, BaseEstimator):
    """Find the items of a pool that satisfy every predicate, on a budget of votes.

    Each round, the policy chooses an arm: *learn* buys votes that teach the machines, *exploit*
    buys votes that decide items. ``fit(X)`` opens a live run, driven by :meth:`ask`, :meth:`tell`
    and :meth:`cancel`. ``fit(X, y)`` rehearses the same loop against an answer key.

    Parameters
    ----------
    hybrid : HybridValueOfInformation or HybridShortestRun, optional
        Joins machines with votes and ranks the next votes. By default the former.
    policy : Policy or callable, optional
        See :mod:`skcrowd.policies`. By default ``FixedSwitch()``.
    query_strategy : {"random", "uncertainty", "objective_aware"} or callable, default="random"
        How the learning arm picks items. ``"objective_aware"`` is uncertainty times the chance
        that the other predicates hold. A callable is called as modAL does,
        ``strategy(classifier, X, n_instances=n)``, and returns indices or ``(indices, scores)``.
    crowd : SimulatedCrowd, optional
        Answers from true labels in a rehearsal. By default it is flawless.
    predicates : list, optional
        The names of the 1 to 20 questions. By default those of `y` or `votes`, or one question.
    budget_per_item : float, default=2.0
        Votes received and awaited never exceed this times the size of the pool, unless more are
        told than were asked for. It may be raised during a run.
    beta : float, default=3.0
        The F-beta to aim for. A miss costs about ``beta**2`` false inclusions.
    target_recall : float, optional
        Aim instead for the fewest inclusions that are expected to reach this recall.
    max_rounds : int, default=80
        Fewer rounds mean larger batches, and somewhat lower quality.
    opening_votes : int, default=3
        Votes per pair in the opening round, which is random and shows how often voters agree.
    learning_votes : int, default=1
        Votes per pair in the learning arm. The paper has 3; one each on more items teaches more.
    verbose : bool, default=False
        Show a progress bar during a rehearsal.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    transduction_ : ndarray of shape (n_items,)
        The decision on each item of the pool, were the run to stop now.
    label_distributions_ : ndarray of shape (n_items, 2)
        The probabilities that each item is out, and in.
    undecided_ : ndarray of shape (n_items,)
        True for items still open, that is, not 99% sure either way. Their decision is a best guess.
    predicate_proba_ : ndarray of shape (n_items, n_predicates)
    n_votes_ : int
        Votes received. Those given to `fit` are free.
    votes_ : Votes
    pending_ : DataFrame
        The requests that are neither answered nor cancelled.
    history_ : DataFrame
        One row per round, with the fields of :class:`~skcrowd.policies.Round`.
    stop_reason_ : {"budget", "max_rounds", "no_useful_vote", "waiting"} or None
        Why the last :meth:`ask` returned nothing.
    hybrid_ : the trained hybrid classifier
    classes_, predicates_, n_features_in_

    References
    ----------
    E. Krivosheev, F. Casati and A. Bozzon, "Active Hybrid Classification".

    Examples
    --------
    >>> from skcrowd import ActiveHybridClassifier
    >>> from skcrowd.crowds import SimulatedCrowd
    >>> from skcrowd.datasets import make_screening
    >>> X, truth = make_screening(1000, random_state=0)
    >>> model = ActiveHybridClassifier(crowd=SimulatedCrowd(0.9), random_state=0).fit(X, truth)
    >>> model.n_votes_ <= 2000
    True
    >>> bool(model.transduction_[truth.all(axis=1)].mean() > 0.9)
    True
    """

    __metadata_request__fit: ClassVar = {"votes": True}

    def __init__(
        self,
        hybrid: BaseHybrid | None = None,
        policy: Callable[[Context], float] | None = None,
        *,
        query_strategy: str | Callable[..., Any] = "random",
        crowd: SimulatedCrowd | None = None,
        predicates: Any = None,
        budget_per_item: float = 2.0,
        beta: float = 3.0,
        target_recall: float | None = None,
        max_rounds: int = 80,
        opening_votes: int = 3,
        learning_votes: int = 1,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.hybrid = hybrid
        self.policy = policy
        self.query_strategy = query_strategy
        self.crowd = crowd
        self.predicates = predicates
        self.budget_per_item = budget_per_item
        self.beta = beta
        self.target_recall = target_recall
        self.max_rounds = max_rounds
        self.opening_votes = opening_votes
        self.learning_votes = learning_votes
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Matrix, y: Any = None, *, votes: Votes | None = None) -> Self:
        """Open the pool and, if there is an answer key, rehearse the whole run.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
        y : array-like of shape (n_items,) or (n_items, n_predicates), or Votes, optional
            The truth, which `crowd` answers from, or recorded votes, which are replayed without
            replacement. No model sees it.
        votes : Votes, optional
            Votes and gold labels already in hand.

        Returns
        -------
        self
        """
        draft = copy(self)  # a failure must not cost a run in progress its votes
        draft._fit(X, y, votes)
        self.__dict__ = draft.__dict__
        return self

    def ask(self, n: int | None = None) -> pd.DataFrame:
        """Start a round: return the votes to buy next, and hold budget for them.

        Parameters
        ----------
        n : int, optional
            The most votes to ask for. Giving it sets the pace, so `max_rounds` does not apply.

        Returns
        -------
        DataFrame
            The row number `item` and the `predicate`, once per vote. Empty when the run is over.
        """
        if n is not None:
            check_scalar(n, "n", Integral, min_val=1)
        ledger = self._screening.ledger
        return ledger.table(*self._run.next_round(self._settings(*ledger.pending.shape), n))

    def tell(self, answers: pd.DataFrame, *, gold: Any = None, groups: Any = None) -> Self:
        """Hand in votes: any part of a batch, in any order, asked for or not.

        A named worker's vote on a pair counts and is charged once, however often it is told.
        Anonymous votes all count. An abstention frees its request.

        Parameters
        ----------
        answers : DataFrame
            A long table whose items are row numbers and whose labels are yes or no.
        gold, groups : optional
            As for :meth:`Votes.from_long`.

        Returns
        -------
        self
        """
        self._screening.ledger.record(pd.DataFrame(answers), gold, groups)
        return self

    def cancel(self, requests: pd.DataFrame | None = None, retry: bool = True) -> Self:
        """Withdraw requests and free their budget.

        Parameters
        ----------
        requests : DataFrame, optional
            Rows as from :meth:`ask`. By default all that are pending.
        retry : bool, default=True
            False says that no more votes exist for these pairs.

        Returns
        -------
        self
        """
        ledger = self._screening.ledger
        ledger.cancel(*ledger.locate(self.pending_ if requests is None else requests), retry)
        return self

    def reserve(self, requests: pd.DataFrame) -> Self:
        """Hold budget for requests made elsewhere, such as before a run was rebuilt from its votes.

        Parameters
        ----------
        requests : DataFrame
            Rows as from :meth:`ask`.

        Returns
        -------
        self
        """
        ledger = self._screening.ledger
        ledger.request(*ledger.locate(requests))
        return self

    def expected_quality(self, confidence: float = 0.9) -> pd.DataFrame:
        """Estimate the precision, recall and F-beta of the current decisions.

        The model cannot see mistakes that all voters share; only an audit can.

        Parameters
        ----------
        confidence : float, default=0.9

        Returns
        -------
        DataFrame
            A row per measure, with its `estimate` and the `lower` and `upper` ends of an interval.
        """
        run = self._screening
        run.warn_of_coin_flips()
        return quality_table(run.state, run.included(self._goal), self._goal, confidence, run.seed)

    def worker_report(self, confidence: float = 0.9) -> pd.DataFrame:
        """Say how far each named worker can be trusted.

        Parameters
        ----------
        confidence : float, default=0.9

        Returns
        -------
        DataFrame
            As from :meth:`VoteAggregator.worker_report`.
        """
        return self.hybrid_.worker_report(confidence)

    def predict_proba(self, X: Matrix) -> Array:
        """Return the probabilities of out and in from the trained machines alone.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)

        Returns
        -------
        ndarray of shape (n_items, 2)
        """
        return self.hybrid_.predict_proba(validate_data(self, X, accept_sparse="csr", reset=False))

    def predict(self, X: Matrix) -> Array:
        """Return the likelier class by the machines alone; `transduction_` has the pool's.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)

        Returns
        -------
        ndarray of shape (n_items,)
        """
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def score(self, X: Matrix, y: Any, sample_weight: Any = None) -> float:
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
        validate_data(self, X, accept_sparse="csr", reset=False)
        fresh = clone(self).fit(X, y)
        included = fresh.transduction_ == fresh.classes_[1]
        relevant = relevant_items(y, len(included), fresh.classes_)
        return fbeta_score(
            relevant, included, beta=self.beta, sample_weight=sample_weight, zero_division=1.0
        )

    def set_params(self, **params: Any) -> Self:
        """Set parameters; ``policy__*`` and ``hybrid__*`` reach the defaults too."""
        for name, default in _DEFAULTS.items():
            if params.get(name, getattr(self, name)) is None and any(
                key.startswith(f"{name}__") for key in params
            ):
                params[name] = default()
        return super().set_params(**params)

    @property
    def transduction_(self) -> Array:
        """The decision on each item of the pool."""
        included = self._screening.included(self._goal)
        return self.classes_[included.astype(int)]

    @property
    def label_distributions_(self) -> Array:
        """The probabilities that each item is out, and in."""
        proba = self._screening.state.beliefs.proba
        return np.column_stack([1 - proba, proba])

    @property
    def predicate_proba_(self) -> Array:
        """The probability that each predicate holds for each item."""
        return np.exp(self._screening.state.beliefs.log_proba)

    @property
    def undecided_(self) -> Array:
        """Whether each item is still open: not 99% sure either way, so decided by a best guess."""
        return self._screening.state.beliefs.undecided

    @property
    def n_votes_(self) -> int:
        """The number of votes received; those given to `fit` are free."""
        return self._screening.ledger.spent

    @property
    def votes_(self) -> Votes:
        """All votes on the pool."""
        return self._screening.ledger.votes

    @property
    def pending_(self) -> pd.DataFrame:
        """The requests that are neither answered nor cancelled."""
        return self._screening.ledger.pending_requests()

    @property
    def history_(self) -> pd.DataFrame:
        """One row per round."""
        rounds = map(astuple, self._screening.history(self._goal))
        return pd.DataFrame(rounds, columns=[field.name for field in fields(Round)]).rename_axis(
            "round"
        )

    @property
    def stop_reason_(self) -> str | None:
        """Why `ask` returned nothing: budget, max_rounds, no_useful_vote or waiting."""
        return self._screening.stop_reason

    @property
    def hybrid_(self) -> BaseHybrid:
        """The hybrid classifier, trained on the votes so far."""
        return self._screening.state.hybrid

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = False
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def _screening(self) -> Screening:
        check_is_fitted(self, "_run")
        return self._run

    @property
    def _goal(self) -> Goal:
        return Goal(self.beta, self.target_recall)

    def _fit(self, X: Matrix, y: Any, votes: Votes | None) -> None:
        pool = validate_data(self, X, accept_sparse="csr", dtype=[np.float64, np.float32])
        n_items = pool.shape[0]
        if self.predicates is not None and isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = y[:, 0]  # one named predicate, so the column is no mistake to warn of
        key, classes = (None, NO_YES) if y is None else binary_target(y, None, n_items)
        votes = None if votes is None else yes_no(check_votes(votes, n_items))
        named = (target.predicates for target in (key, votes) if target is not None)
        predicates = next(named, [UNNAMED]) if self.predicates is None else self.predicates
        in_hand = (
            no_votes(n_items, predicates) if votes is None else with_predicates(votes, predicates)
        )
        self._settings(n_items, len(in_hand.predicates))

        rng = check_random_state(self.random_state)
        hybrid = seeded(self._part("hybrid"), rng)
        if not isinstance(hybrid, BaseHybrid):
            raise TypeError(
                f"hybrid must be a hybrid classifier, got {hybrid!r}. "
                "Wrap a plain one: HybridValueOfInformation(estimator)."
            )
        run_rng, crowd_rng = map(np.random.RandomState, rng.randint(2**31 - 1, size=2))
        self._run = Screening(hybrid, pool, in_hand, run_rng)
        self.classes_, self.predicates_ = classes, in_hand.predicates
        if key is not None:
            self._rehearse(voters_for(with_predicates(key, predicates), self.crowd, crowd_rng))

    def _part(self, name: str) -> Any:
        return _DEFAULTS[name]() if getattr(self, name) is None else getattr(self, name)

    def _settings(self, n_items: int, n_predicates: int) -> Settings:
        if not 0 <= self.budget_per_item < np.inf:
            raise ValueError(
                f"budget_per_item must be a finite number of votes; got {self.budget_per_item}."
            )
        names = ("max_rounds", "opening_votes", "learning_votes")
        counts = [check_scalar(getattr(self, name), name, Integral, min_val=1) for name in names]
        if not callable(self.query_strategy) and self.query_strategy not in STRATEGIES:
            raise ValueError(
                f"query_strategy must be a function or one of {preview(STRATEGIES)}; "
                f"got {self.query_strategy!r}."
            )
        budget = int(round(self.budget_per_item * n_items, 6))  # 0.29 * 100 is 28.999...
        if budget < n_predicates:
            raise ValueError(
                f"A budget of {budget} votes ({self.budget_per_item} for each of {n_items} items) "
                f"cannot ask {n_predicates} predicates once; raise budget_per_item."
            )
        policy = self._part("policy")
        if not callable(policy):
            raise TypeError(f"policy must be from skcrowd.policies, or a function; got {policy!r}.")
        policy(Context(n_items, budget))  # a policy checks its parameters when called
        return Settings(budget, self._goal, policy, self.query_strategy, *counts)

    def _rehearse(self, voters: Voters) -> None:
        ledger = self._run.ledger
        groups = dict(zip(voters.key.workers.tolist(), voters.key.worker_groups, strict=True))
        budget = self._settings(*ledger.pending.shape).budget
        with tqdm(total=budget, unit="vote", disable=not self.verbose) as bar:
            while len(asked := self.ask()):
                answers = voters.answer(*ledger.locate(asked))
                given = answers["label"].notna()
                self.tell(answers[given], groups=groups)
                if not given.all():
                    self.cancel(asked[~given], retry=False)
                bar.update(self.n_votes_ - bar.n)
