"""What the active classifiers share: the loop of ask, tell and cancel, and its results."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from skcrowd._base import WorkerReportMixin
from skcrowd._decision.accounts import Accounts
from skcrowd._decision.allocation import Requests
from skcrowd._decision.questions import Questions
from skcrowd._decision.team import coins, money
from skcrowd._decision.urn import Order
from skcrowd._machine import check_features, fold_seed, sketch, tolerance
from skcrowd._utils import Array, Matrix, Seed, as_frame, preview
from skcrowd._utils.strategies import check_strategy
from skcrowd.active._arms import (
    STRATEGIES,
    Plan,
    exploiting_requests,
    learning_requests,
    opening_requests,
)
from skcrowd.active._intervals import class_shares
from skcrowd.active._language_models import LanguageModels
from skcrowd.active._ledger import Ledger
from skcrowd.active._run import Progress, Run
from skcrowd.active._state import State
from skcrowd.aggregation import VoteAggregator
from skcrowd.crowds import Replay, SimulatedCrowd, SimulatedTeam, Simulation, Voters, check_crowd
from skcrowd.policies import AlwaysExploit, Context, FixedSwitch, Round
from skcrowd.votes import MISSING, Votes
from skcrowd.votes.targets import (
    check_same_classes,
    check_votes,
    has_columns,
    matched,
    warn_of_plain_scorer,
)
from skcrowd.workers import Worker

MAX_BUDGET = 1e12
# The share of the budget that goes to a `query_strategy`, unless a policy says otherwise.
STRATEGY_SHARE = 0.2


class BaseActive(WorkerReportMixin, ClassifierMixin, BaseEstimator, ABC):
    """A pool, a budget, and rounds of requests. A subclass says what the run aims at."""

    __metadata_request__fit: ClassVar = {"votes": True, "texts": True}
    __metadata_request__partial_fit: ClassVar = {"votes": True, "texts": True}
    _defaults: ClassVar[dict[str, Any]] = {"policy": FixedSwitch}
    _figures: ClassVar[list[str]]  # the columns of `history_` that depend on the goal

    policy: Callable[[Context], float] | None
    query_strategy: str | Callable[..., Any] | None
    workers: Mapping[Any, Worker] | None
    crowd: Any
    budget_per_item: float
    max_rounds: int
    verbose: bool
    random_state: Seed
    classes_: Array
    _estimator: Any
    _y_has_columns: bool
    _run: Run
    _voters: Voters | None
    _language_models: LanguageModels

    def fit(self, X: Any, y: Any = None, *, votes: Votes | None = None, texts: Any = None) -> Self:
        """Open the pool and, if there is an answer key, rehearse the whole run.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
            The pool. If the machine is a pipeline, anything that it takes, such as raw texts.
        y : array-like of shape (n_items,) or (n_items, n_predicates), or Votes, optional
            The truth, which `crowd` answers from, or recorded votes, which are replayed without
            replacement. No model sees it. Without it, the run is live: go on with :meth:`ask`.
        votes : Votes, optional
            Votes and gold labels already in hand. They are free.
        texts : list of str, optional
            What a language model among the `workers` reads of each row, unless `X` holds texts.
            In a rehearsal it is simulated, and never called.

        Returns
        -------
        self
        """
        return self._open(X, y, votes, texts, classes=None)

    def fit_predict(
        self, X: Any, y: Any = None, *, votes: Votes | None = None, texts: Any = None
    ) -> Array:
        """Fit, and return the pool's decisions, which rest on the votes as well as the machines.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
        y : array-like or Votes, optional
            The answer key of a rehearsal. Without one, no vote is bought.
        votes : Votes, optional
            Votes and gold labels already in hand.
        texts : list of str, optional
            What a language model among the `workers` reads of each row.

        Returns
        -------
        ndarray of shape (n_items,)
            `transduction_`, which differs from ``fit(X, y).predict(X)``.
        """
        return self.fit(X, y, votes=votes, texts=texts).transduction_

    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        votes: Votes | None = None,
        *,
        classes: Any = None,
        texts: Any = None,
    ) -> Self:
        """Take more items, with their share of the budget, and go on with any rehearsal.

        The first call is :meth:`fit`. A later one without `y` is :meth:`add`. With `y`, the same
        voters answer until the run stops again, on earlier items too.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_new_items, n_features)
        y : array-like or Votes, optional
            The answer key of the new items. All earlier items must have had one.
        votes : Votes, optional
            Votes and gold labels in hand, with a row per new item.
        classes : array-like, optional
            Every class of the stream. Needed on the first call, unless that call has them all.
        texts : list of str, optional
            What a language model among the `workers` reads of each row.

        Returns
        -------
        self
        """
        if not hasattr(self, "_run"):
            return self._open(X, y, votes, texts, classes)
        check_same_classes(classes, self.classes_)
        if y is None:
            return self.add(X, votes=votes, texts=texts)
        if self._voters is None or self._voters.n_items != len(self.votes_):
            raise ValueError(
                "Got an answer key as y, but earlier items had none, so this run is live. Give "
                "votes in hand as votes=, or start a rehearsal afresh with fit."
            )
        voters = deepcopy(self._voters)  # a failure leaves the run as it was
        voters.add(self._key(matched(X, y), self._features(X).shape[0]))
        self.add(X, votes=votes)
        self._rehearse(voters)
        return self

    def add(self, X: Any, *, votes: Votes | None = None, texts: Any = None) -> Self:
        """Add items to the pool. They take the next row numbers.

        Votes, pending requests, accounts and history are kept, also if this fails. Each new item
        brings `budget_per_item` to the common budget, and `max_rounds` counts afresh.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_new_items, n_features)
        votes : Votes, optional
            Votes and gold labels in hand, with a row per new item. They are free.
        texts : list of str, optional
            What a language model among the `workers` reads of each new row.

        Returns
        -------
        self
        """
        run = self._started
        votes = matched(X, votes)
        rows = self._features(X)
        models = self._language_models.with_rows(X, rows, texts, votes)
        run.add(rows, None if votes is None else check_votes(votes, rows.shape[0]))
        self._language_models = models
        return self

    def ask(self, n: int | None = None) -> pd.DataFrame:
        """Start a round: return the votes to buy next, and hold budget for them.

        A language model among the `workers` answers its own at once, so they are not returned.
        Rounds then go on, each of up to `n` votes, until one has requests for people.

        Parameters
        ----------
        n : int, optional
            The most votes to ask for. Giving it sets the pace, so `max_rounds` does not apply.

        Returns
        -------
        DataFrame
            The row number `item`, the `predicate` in a screening, and the `worker` if there are
            `workers`, once per vote. Empty when the run is over.
        """
        if n is not None:
            check_scalar(n, "n", Integral, min_val=1)
        run, models = self._started, self._language_models
        budget = self._check_settings(run.ledger)
        while True:  # until a round has requests for people
            asked = run.ledger.table(self._next_round(budget, n))
            if not len(asked) or not models.by_name:
                return self._requests(asked)
            try:
                is_affordable = models.answer(run.ledger, budget, self.verbose)
            except BaseException:  # nobody will see this round
                self.cancel(asked)
                run.n_uncounted_rounds += 1
                raise
            for_people = asked[~asked["worker"].isin(list(models.by_name))]
            if not len(for_people) and not is_affordable:
                run.stop_reason = "waiting" if run.ledger.pending else "budget"
            if len(for_people) or not is_affordable:
                return self._requests(for_people.reset_index(drop=True))

    def tell(
        self,
        answers: pd.DataFrame,
        *,
        gold: Any = None,
        groups: Any = None,
        score: str | None = None,
    ) -> Self:
        """Hand in votes: any part of a batch, in any order, asked for or not.

        A named worker's vote on a pair counts and is charged once, however often it is told and
        whatever the case of the name. Anonymous votes all count. An abstention frees its request.

        With `workers`, an answer without a name takes the one on its request. One under another
        name is taken for a member of an open crowd and charged at its price: the crowd that was
        asked, or else the cheapest. If there is no open crowd, it is free.

        Parameters
        ----------
        answers : DataFrame
            A long table whose items are row numbers and whose labels are the run's. In a screening,
            a row with the predicate ``"*"``, or with none, is a reading of the whole rule, and its
            `reason` may name a predicate that failed.
        gold : dict, Series, DataFrame or str, optional
            Trusted labels by row number, or the name of the column of `answers` that has them.
        groups : dict or str, optional
            The group of each worker who errs together with others, or the column that has it.
        score : str, optional
            The column that has each voter's own probability of yes.

        Returns
        -------
        self
        """
        answers = as_frame(answers)
        self._started.ledger.record(answers, gold=gold, groups=groups, score=score)
        return self

    def cancel(self, requests: pd.DataFrame | None = None, retry: bool = True) -> Self:
        """Withdraw requests and free their budget.

        Parameters
        ----------
        requests : DataFrame, optional
            Rows that :meth:`ask` returned. By default all that are pending.
        retry : bool, default=True
            False says that no more votes exist for these pairs; with `workers`, from these ones.

        Returns
        -------
        self
        """
        ledger = self._started.ledger
        ledger.cancel(ledger.locate(self.pending_ if requests is None else requests), retry)
        return self

    def reserve(self, requests: pd.DataFrame) -> Self:
        """Hold budget for requests made elsewhere, such as before a run was rebuilt from its votes.

        Parameters
        ----------
        requests : DataFrame
            A row per vote, with the columns that :meth:`ask` returns.

        Returns
        -------
        self
        """
        ledger = self._started.ledger
        ledger.request(ledger.locate(requests))
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class from the trained machines alone.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
            Features like those of the pool.

        Returns
        -------
        ndarray of shape (n_items, n_classes)
            In the order of `classes_`. In a screening these are out and in.
        """
        questions, X = self._state.questions, self._features(X)
        warn_of_plain_scorer(self._y_has_columns)
        return questions.beliefs(questions.score(X), self._run.ledger.blank(X.shape[0])).classes

    def expected_quality(self, confidence: float = 0.9) -> pd.DataFrame:
        """Estimate how good the decisions in `transduction_` are, without knowing the truth.

        Votes cannot reveal the mistakes that all voters share. So the intervals are wide unless a
        worker of accuracy 1 or gold labels have measured those.

        Parameters
        ----------
        confidence : float, default=0.9
            The level of the intervals.

        Returns
        -------
        DataFrame
            The `estimate` and the `lower` and `upper` ends of an interval, for ``precision``,
            ``recall`` and ``f_beta`` in a screening, or ``accuracy`` and ``cost`` per item.
        """
        self._warn(self._warnings(self._state, is_over=False))
        return self._quality(self._state, self._decide(self._state), confidence)

    def class_shares(self, confidence: float = 0.9) -> pd.DataFrame:
        """Estimate the share of the pool that is truly in each class; in a screening, out and in.

        Items with a gold label or a trusted worker's answer count as they are. The model speaks for
        the rest, within a margin that only such labels on items of like probability narrow. They
        need not be a random sample; if they are one, use :func:`skcrowd.metrics.class_shares`.

        Parameters
        ----------
        confidence : float, default=0.9
            The level of the intervals.

        Returns
        -------
        DataFrame
            A row per class, with its `estimate` and the `lower` and `upper` ends of an interval.
        """
        return class_shares(self._state, confidence).set_axis(pd.Index(self.classes_, name="class"))

    def set_params(self, **params: Any) -> Self:
        """Set parameters; ``policy__*`` and ``hybrid__*`` reach the defaults too."""
        for name, default in self._defaults.items():
            if params.get(name, getattr(self, name)) is None and any(
                key.startswith(f"{name}__") for key in params
            ):
                params[name] = default()
        return super().set_params(**params)

    @property
    def transduction_(self) -> Array:
        """The decision on each item of the pool, were the run to stop now."""
        decisions = self._decide(self._state)
        return self.classes_[decisions.astype(int)]

    @property
    def undecided_(self) -> Array:
        """Whether each item is still open: not 99% sure, so decided by a best guess."""
        return self._state.undecided

    @property
    def label_distributions_(self) -> Array:
        """The probability of each class for each item of the pool."""
        return self._state.beliefs.classes.copy()

    @property
    def n_votes_(self) -> int:
        """The number of votes received; those given to `fit` are free."""
        return int(self._started.ledger.n_paid.sum())

    @property
    def spent_(self) -> float:
        """What the votes received have cost, in the unit of the budget."""
        return money(self._started.ledger.spent)

    @property
    def spending_(self) -> pd.DataFrame:
        """By worker: the `price`, `n_votes` received, their `cost`, and `n_pending`."""
        ledger, team = self._started.ledger, self._started.ledger.team
        columns = {
            "price": [money(price) for price in team.price.tolist()],
            "n_votes": ledger.n_paid[:-1],
            "cost": [money(cost) for cost in ledger.costs.tolist()],
            "n_pending": ledger.n_pending,
        }
        return pd.DataFrame(columns, index=pd.Index(team.names, name="worker", tupleize_cols=False))

    @property
    def replies_(self) -> pd.DataFrame:
        """Each reply of a language model, with its `label`, `explanation` and `outcome`."""
        check_is_fitted(self, "_run")
        if not self._language_models.replies:
            return pd.DataFrame(columns=["item", "worker", "label", "explanation", "outcome"])
        return self._requests(pd.concat(self._language_models.replies, ignore_index=True))

    @property
    def votes_(self) -> Votes:
        """All votes on the pool."""
        return self._started.ledger.votes

    @property
    def pending_(self) -> pd.DataFrame:
        """The requests that are neither answered nor cancelled."""
        return self._requests(self._started.ledger.pending_requests())

    @property
    def checks_(self) -> pd.DataFrame:
        """The requests to a trusted worker that were drawn by chance, with their `probability`."""
        checks = self._started.checks
        return self._requests(self._run.ledger.table(checks)).assign(probability=checks.score)

    @property
    def history_(self) -> pd.DataFrame:
        """One row per round."""
        rounds = map(vars, self._started.history(self._state, self._progress(self._state)))
        columns = ["arm", "learn_probability", "n_votes", "total_votes", "n_learned", "n_decided"]
        columns += self._figures
        if self._run.ledger.team.is_named:
            columns += ["cost", "votes_by_worker"]
        return pd.DataFrame(rounds, columns=columns).rename_axis("round")

    @property
    def stop_reason_(self) -> str | None:
        """Why the last `ask` returned nothing."""
        return self._started.stop_reason

    @property
    def converged_(self) -> bool:
        """Whether the fit of the workers to the votes so far levelled off."""
        return self._state.questions.converged

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = False
        return tags

    @abstractmethod
    def _set_up(
        self, X: Any, y: Any, votes: Votes | None, classes: Any, rng: np.random.RandomState
    ) -> tuple[Any, Questions, Ledger]:
        """Set `classes_` and `_estimator`; return the features, untrained models, and a ledger."""

    @abstractmethod
    def _key(self, y: Any, n_items: int) -> Votes:
        """Read an answer key in the terms of the run."""

    @abstractmethod
    def _plan(self) -> Plan:
        """Say what the next round should ask for. There may be none, so fit only if need be."""

    @abstractmethod
    def _decide(self, state: State) -> Array:
        """Return the number of the class of each item of the pool."""

    @abstractmethod
    def _progress(self, state: State) -> Progress:
        """Return what `history_` says of the decisions."""

    @abstractmethod
    def _quality(self, state: State, decisions: Array, confidence: float) -> pd.DataFrame:
        """Return `expected_quality` for any decisions."""

    def _warnings(self, state: State, is_over: bool) -> list[str]:
        return []

    @property
    def _started(self) -> Run:
        check_is_fitted(self, "_run")
        return self._run

    @property
    def _state(self) -> State:
        return self._started.state

    @property
    def _policy(self) -> Callable[[Context], float]:
        if self.policy is not None:
            return self.policy
        return AlwaysExploit() if self.query_strategy is None else FixedSwitch(STRATEGY_SHARE)

    def _features(self, X: Any) -> Any:
        check_is_fitted(self, "_run")
        return check_features(self, X, self._estimator, reset=False)

    def _requests(self, table: pd.DataFrame) -> pd.DataFrame:
        """Keep the columns of a table of requests that this kind of run has."""
        return table if self._run.untrained.rule else table.drop(columns="predicate")

    def _open(self, X: Any, y: Any, votes: Votes | None, texts: Any, classes: Any) -> Self:
        y = matched(X, y)
        votes = matched(X, votes)
        rng = check_random_state(self.random_state)
        draft = copy(self)  # a failure must not cost a run in progress its votes
        rows, untrained, ledger = draft._set_up(X, y, votes, classes, rng)
        draft._check_settings(ledger)
        draft._y_has_columns = has_columns(y)
        run_rng, crowd_rng = map(np.random.RandomState, rng.randint(2**31 - 1, size=2))
        draft._run = Run(untrained, rows, ledger, fold_seed(self.random_state), run_rng)
        if y is None:
            choices = [] if untrained.rule else draft.classes_.tolist()
            models = LanguageModels(self.workers, ledger.predicates.tolist(), choices)
            draft._language_models = models.with_rows(X, rows, texts, votes)
            draft._voters = None
        else:
            key = draft._key(y, rows.shape[0])
            draft._language_models = LanguageModels(None, [], [])
            draft._rehearse(draft._voters_for(key, crowd_rng))
        self.__dict__ = draft.__dict__
        return self

    def _check_settings(self, ledger: Ledger) -> int:
        """Validate the parameters that may change during a run; return the budget in coins."""
        n_items, n_predicates, team = len(ledger.votes), len(ledger.predicates), ledger.team
        if not 0 <= self.budget_per_item * n_items <= MAX_BUDGET:
            raise ValueError(
                f"budget_per_item must be a number from 0, and at most {MAX_BUDGET:g} for the "
                f"whole pool; got {self.budget_per_item}."
            )
        check_scalar(self.max_rounds, "max_rounds", Integral, min_val=1)
        if not callable(self.query_strategy) and self.query_strategy not in (None, *STRATEGIES):
            raise ValueError(
                f"query_strategy must be a function or one of {preview(STRATEGIES)}; "
                f"got {self.query_strategy!r}."
            )
        check_strategy(self.query_strategy)
        budget = int(coins(self.budget_per_item * n_items))
        if not team.is_named:
            budget -= budget % int(coins(1))
        if budget < (team.price * np.where(team.reads, 1, n_predicates)).min():
            raise ValueError(
                f"A budget of {money(budget)}{'' if team.is_named else ' votes'} "
                f"({self.budget_per_item} for each of {n_items} items) "
                f"cannot ask {n_predicates} predicates once; raise budget_per_item."
            )
        if not callable(policy := self._policy):
            raise TypeError(f"policy must be from skcrowd.policies, or a function; got {policy!r}.")
        policy(Context(n_items, money(budget) or 1))  # a policy checks its parameters when called
        return budget

    def _next_round(self, budget: int, size: int | None) -> Requests:
        """Choose an arm and its requests, and hold budget for them."""
        run, ledger = self._run, self._run.ledger
        plan = self._plan()
        rounds_left = self.max_rounds - len(run.rounds) + run.n_uncounted_rounds
        if ledger.committed + ledger.team.price.min() > budget:
            return self._stop("budget", plan)
        if size is None and rounds_left <= 0:
            return self._stop("max_rounds", plan)

        allocation = run.allocation(budget, rounds_left, size, is_search=plan.search is not None)
        progress = self._progress(run.latest)
        history = run.history(run.latest, progress)
        chance = 0.0 if plan.is_reached else self._learn_probability(budget, history)
        learn = run.rng.random_sample() < chance
        arm, requests = "open", Requests.none()
        if plan.opening_votes and not plan.is_reached:
            requests = opening_requests(run, allocation, plan.opening_votes, budget, fill=learn)
        if not len(requests) and learn:
            arm = "learn"
            requests = learning_requests(run, allocation, plan.learning_votes, self.query_strategy)
        if not len(requests) and (plan.search or not plan.is_reached):
            arm, requests = "exploit", exploiting_requests(run, allocation, plan)
        if not len(requests):
            is_affordable = len(allocation.available) == np.count_nonzero(allocation.room > 0)
            return self._stop("no_useful_vote" if is_affordable else "budget", plan)
        run.begin([*history, Round(arm, chance)], requests, progress.by_machine)
        return requests

    def _learn_probability(self, budget: int, history: list[Round]) -> float:
        learned, spent = self._run.learned, money(self._run.ledger.committed)
        context = Context(len(learned), money(budget), spent, int(learned.sum()), tuple(history))
        chance = float(self._policy(context))
        if not 0 <= chance <= 1:
            raise ValueError(
                f"The policy must return a probability of learning, from 0 to 1; got {chance}."
            )
        return chance

    def _stop(self, reason: str, plan: Plan) -> Requests:
        run = self._run
        if plan.is_reached or run.ledger.pending:
            run.stop_reason = "target_recall" if plan.is_reached else "waiting"
            return Requests.none()
        run.stop_reason = reason
        if isinstance(self.policy, AlwaysExploit) and self.query_strategy is not None:
            self._warn(["query_strategy was never used, since AlwaysExploit never learns."], 3)
        self._warn(self._warnings(run.state, is_over=not run.is_resumed), depth=3)
        return Requests.none()

    def _warn(self, messages: list[str], depth: int = 1) -> None:
        """Give each warning once, from `depth` calls below the user's."""
        for message in messages:
            if message not in self._run.warned:
                self._run.warned.add(message)
                warnings.warn(message, stacklevel=depth + 2)

    def _voters_for(self, key: Votes, rng: np.random.RandomState) -> Voters:
        """Replay recorded votes, or else let the crowd answer from the truth."""
        team = self._run.ledger.team
        if key.n_votes:
            return Replay(key, team, rng)
        if team.is_named:
            return SimulatedTeam(self.crowd, key, team, self._run.untrained.rule, rng)
        crowd = SimulatedCrowd(1.0) if self.crowd is None else check_crowd(self.crowd)
        return Simulation(crowd, key, rng)

    def _rehearse(self, voters: Voters) -> None:
        ledger, self._voters = self._run.ledger, voters
        # A simulated language model has no tokens, and is paid its usual price.
        ledger.team = replace(ledger.team, by_token=np.zeros_like(ledger.team.by_token))
        with tqdm(total=money(self._check_settings(ledger)), disable=not self.verbose) as bar:
            while len(asked := self.ask()):
                answers = voters.answer(ledger.locate(asked))
                given = answers["label"].notna()
                score = "score" if "score" in answers else None
                self.tell(answers[given], groups=voters.groups, score=score)
                if not given.all():
                    self.cancel(asked[~given], retry=False)
                bar.update(self.spent_ - bar.n)


def consensus(key: Votes) -> Array:
    """Return the code of each item's gold label on each predicate, or else of its likeliest."""
    if (key.gold_codes != MISSING).all():
        return key.gold_codes
    proba = VoteAggregator().fit(key).predict_proba(key)
    return np.reshape(np.argmax(proba, axis=-1), (-1, len(key))).T


def is_pool_of(model: BaseActive, X: Any) -> bool:
    """Return whether `X` is the pool that was fitted, row for row, but for rounding."""
    fitted, given = model._started.pool.sketches, sketch(X)
    return given.shape == fitted.shape and bool(np.abs(given - fitted).max() <= tolerance(fitted))


def resume(
    model: BaseActive,
    accounts: Accounts,
    barred: Matrix,
    order: Order,
    rounds: list[Round],
    paid_before: Array,
    learned: Array,
    *,
    people: list[Any],
    past_people: list[Any],
    by_record: bool,
    rng: np.random.RandomState,
) -> None:
    """Make a model that was fitted to a run's votes go on with that run's accounts and rounds.

    Recall is relative to the `people`, whose readings so far are in `order`.
    A search `by_record` has each item read once, and leaves further readings to the run's keeper.
    """
    run = model._started
    run.ledger.resume(accounts, barred)
    run.rng = rng
    run.people = people
    run.past_people = past_people
    run.order = order
    run.most_readings = 1 if by_record else run.most_readings
    run.rounds = rounds
    run.paid_before = paid_before
    run.learned = learned
    run.is_resumed = True
    of_last_round = (accounts.n_paid - paid_before)[:-1] @ run.ledger.team.fee
    run.spent_before = accounts.spent - int(of_last_round)


def quality_of(model: BaseActive, decisions: Array, confidence: float) -> pd.DataFrame:
    """Return `expected_quality` for any decisions, not only the model's."""
    return model._quality(model._state, decisions, confidence)


def warnings_of(model: BaseActive, is_over: bool) -> list[str]:
    """Return what the user of a run should be warned of."""
    return model._warnings(model._state, is_over)


def machine_proba(model: BaseActive, question: int) -> Array:
    """Return the probability of each answer about each item, from a machine that saw none on it."""
    return model._state.machine_proba(question)


def latest_round(model: BaseActive) -> Round:
    """Return the round that the last `ask` began."""
    state = model._started.latest
    return model._run.history(state, model._progress(state))[-1]
