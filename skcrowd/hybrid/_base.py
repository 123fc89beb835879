"""What the hybrid classifiers share: everything but the choice of the next vote."""

import warnings
from abc import ABC, abstractmethod
from copy import copy
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from skcrowd._base import WorkerReportMixin
from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._decision.beliefs import RuleBeliefs
from skcrowd._decision.goal import Goal
from skcrowd._decision.questions import Questions
from skcrowd._decision.readings import with_questions
from skcrowd._decision.rule import Rule
from skcrowd._decision.team import Team
from skcrowd._machine import (
    LogisticMachine,
    Machine,
    Pool,
    allows_nan,
    check_features,
    fold_seed,
    make_machine,
)
from skcrowd._model import AFRESH, KNOWN_PRIOR, PREVALENCE, SHARED_ERROR_IN_SCREENING
from skcrowd._utils import Array, Matrix, Seed, per_predicate, preview, stack_rows, take_rows
from skcrowd.linear_model import CrowdLogisticRegression
from skcrowd.votes import READING, Votes
from skcrowd.votes.targets import (
    NO_YES,
    binary_target,
    check_labelled,
    check_votes,
    find_votes,
    has_columns,
    matched,
    no_votes,
    warn_of_plain_scorer,
)
from skcrowd.workers import WorkerModel, build_model, check_worker_model, fitted_worker_model


class BaseHybrid(WorkerReportMixin, ClassifierMixin, BaseEstimator, ABC):
    """A machine and a worker model per predicate, and the posterior of the rule."""

    __metadata_request__fit: ClassVar = {"votes": True}
    __metadata_request__partial_fit: ClassVar = {"votes": True}
    __metadata_request__predict: ClassVar = {"votes": True}
    __metadata_request__predict_proba: ClassVar = {"votes": True}

    _shared_error: ClassVar = SHARED_ERROR_IN_SCREENING
    _y_has_columns = False

    classes_: Array
    estimator: Any
    worker_model: WorkerModel | str | None
    accuracy: Any
    selectivity: Any
    rule: str | None
    random_state: Seed

    def fit(self, X: Matrix, y: Any = None, *, votes: Votes | None = None) -> Self:
        """Train the machines and the worker models.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
            Rows without votes are welcome.
        y : Votes or array-like of shape (n_items,) or (n_items, n_predicates)
            Yes/no votes, or trusted labels.
        votes : Votes, optional
            If given, these are learned from and `y` is not.

        Returns
        -------
        self
        """
        return self._fit(X, y, votes, classes=None, first=True)

    def partial_fit(
        self, X: Matrix, y: Any = None, classes: Any = None, *, votes: Votes | None = None
    ) -> Self:
        """Learn from new rows as well. Labelled rows are kept, so that any machine can be used.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
        y : Votes or array-like of shape (n_items,) or (n_items, n_predicates)
            Yes/no votes on the new rows, or trusted labels.
        classes : array-like of shape (2,), optional
            The two plain labels, if they are not 0 and 1.
        votes : Votes, optional
            If given, these are learned from and `y` is not.

        Returns
        -------
        self
        """
        return self._fit(X, y, votes, classes, first=not hasattr(self, "_training"))

    def predict_proba(self, X: Matrix, votes: Votes | None = None) -> Array:
        """Return the probabilities that an item is out, and that it is in.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
        votes : Votes, optional
            The votes on these items. Without them, the machines answer alone.

        Returns
        -------
        ndarray of shape (n_items, 2)
        """
        proba = self._beliefs_about(X, votes).proba
        warn_of_plain_scorer(self._y_has_columns)
        return np.column_stack([1 - proba, proba])

    def predict(self, X: Matrix, votes: Votes | None = None) -> Array:
        """Return the likelier class of each item.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
        votes : Votes, optional
            The votes on these items. Without them, the machines answer alone.

        Returns
        -------
        ndarray of shape (n_items,)
        """
        likelier = self.predict_proba(X, votes).argmax(axis=1)
        return self.classes_[likelier]

    def score(self, X: Matrix, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on plain labels, or :meth:`vote_log_likelihood` on votes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
        y : Votes or array-like of shape (n_items,) or (n_items, n_predicates)
            With several predicates, a single column says whether each item is in.
        sample_weight : array-like of shape (n_items,), optional

        Returns
        -------
        float
        """
        if find_votes(y) is not None:
            return self.vote_log_likelihood(X, y, sample_weight)
        included = self.predict(X) == self.classes_[1]
        truth, _ = binary_target(y, None, len(included), self.classes_)
        gold = with_questions(truth, self.predicates_, self._rule).gold_codes
        has_rule = gold.shape[1] > len(self.predicates_)
        relevant = gold[:, -1] == 1 if has_rule else self._rule.holds(gold)
        return float(np.average(included == relevant, weights=sample_weight))

    def vote_log_likelihood(self, X: Matrix, y: Any, sample_weight: Any = None) -> float:
        """Return the log-probability per vote that the machines and the worker models give.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
        y : Votes
            Votes that were not learned from.
        sample_weight : array-like of shape (n_items,), optional

        Returns
        -------
        float
        """
        y = matched(X, y)
        scores = self._scores(X)
        votes, _ = binary_target(y, None, len(scores[0]), self.classes_)
        check_labelled(votes, "score")
        votes = with_questions(votes, self.predicates_, self._rule)
        by_item = self._questions.beliefs(scores, votes).log_marginal()
        return float(
            np.average(by_item, weights=sample_weight)
            / np.average(votes.n_labels, weights=sample_weight)
        )

    def rank_pairs(
        self,
        X: Matrix,
        votes: Votes | None = None,
        *,
        beta: float = 3.0,
        target_recall: float | None = None,
    ) -> pd.DataFrame:
        """List the pairs that are worth a vote, best first, one per item at most.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
        votes : Votes, optional
            The votes so far on these items.
        beta : float, default=3.0
            The F-beta to aim for. Shortest Run ranks without regard to the goal.
        target_recall : float, optional
            Aim instead for the fewest inclusions that are expected to reach this recall.

        Returns
        -------
        DataFrame
            The item's row number, the predicate, and the score that the rule gave the pair.
        """
        beliefs = self._beliefs_about(X, votes)
        allocation = Allocation.unlimited(beliefs.n_votes.shape, len(self.predicates_))
        best = self._requests(self._questions, beliefs, Goal(beta, target_recall), allocation)
        predicate = self.predicates_[best.question]
        return pd.DataFrame({"item": best.item, "predicate": predicate, "score": best.score})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = allows_nan(self.estimator)
        tags.classifier_tags.multi_class = False
        return tags

    @abstractmethod
    def _check_ranking(self) -> None:
        """Validate the parameters of the ranking."""

    @abstractmethod
    def _requests(
        self, questions: Questions, beliefs: RuleBeliefs, goal: Goal, allocation: Allocation
    ) -> Requests:
        """Choose the votes to buy."""

    def _decide(self, questions: Questions, beliefs: RuleBeliefs, goal: Goal) -> Array:
        """Return which items to include if no more votes come."""
        return goal.included(beliefs.proba, beliefs.rejected)

    def _fit(self, X: Any, y: Any, votes: Votes | None, classes: Any, first: bool) -> Self:
        y, votes = matched(X, y), matched(X, votes)
        X = check_features(self, X, self.estimator, reset=first)
        votes, classes = binary_target(y, votes, X.shape[0], classes if first else self.classes_)
        if not first:
            earlier_X, earlier = self._training
            later = with_questions(votes, self.predicates_, self._rule)
            X, votes = stack_rows(earlier_X, X), Votes.concat([earlier, later])
        names = votes.predicates
        predicates = names[names != READING] if len(names) > 1 else names
        predicates = predicates if first else self.predicates_
        questions = self._untrained(predicates, Team.of(None), has_picks=False)
        votes = with_questions(votes, predicates, self._rule)
        pool = Pool.of(X, votes.items, fold_seed(self.random_state))
        self._adopt(questions.fitted(pool, votes, AFRESH)[0], classes)
        self._y_has_columns = has_columns(y)
        labelled = np.flatnonzero(votes.labelled)
        self._training: tuple[Any, Votes] = take_rows(X, labelled), votes[labelled]
        return self

    def _untrained(self, predicates: Array, team: Team, has_picks: bool) -> Questions:
        """Validate the parameters and set up untrained models."""
        self._rule = rule = Rule(self.rule, predicates.tolist())
        self._check_ranking()
        estimators, accuracies, selectivities = (
            per_predicate(getattr(self, name), predicates, name)
            for name in ("estimator", "accuracy", "selectivity")
        )
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        models = []
        self._settings = list[WorkerModel]()
        build = partial(
            build_model, stated=team.accuracy, shared_error=self._shared_error, has_picks=has_picks
        )
        for estimator, accuracy, selectivity, guess in zip(
            estimators, accuracies, selectivities, _likely_selectivities(rule), strict=True
        ):
            if selectivity is not None and not 0 < selectivity < 1:
                raise ValueError(f"selectivity must be between 0 and 1; got {selectivity}.")
            settings = _worker_settings(self.worker_model, estimator, accuracy)
            machine = _machine(estimator, seed, alone=len(predicates) == 1)
            shares = np.array([1 - guess, guess])
            models.append(build(settings, shares, machine, selectivity=selectivity))
            self._settings.append(settings)

        # Readings have a model too, with a machine unless the predicates were set up one by one.
        is_uniform = all(each is estimators[0] for each in estimators) and not any(selectivities)
        has_machine = is_uniform and not rule.is_plain
        machine = _machine(estimators[0], seed, alone=True) if has_machine else None
        accuracy = accuracies[0] if len(set(accuracies)) == 1 else None
        settings = _worker_settings(self.worker_model, None, accuracy)
        shares = np.array([1 - PREVALENCE, PREVALENCE])
        models.append(build(settings, shares, machine, source=None if machine else KNOWN_PRIOR))
        self._settings.append(settings)
        return Questions(predicates, rule, team, models)

    def _adopt(self, questions: Questions, classes: Array) -> None:
        names = questions.predicates.tolist()
        if questions.models[-1].tally.by_label.any():
            names.append(READING)
        self.worker_models_ = {
            name: fitted_worker_model(settings, NO_YES, model)
            for name, settings, model in zip(names, self._settings, questions.models, strict=False)
        }
        self._questions, self.predicates_, self.classes_ = questions, questions.predicates, classes
        self.converged_ = questions.converged

    def _scores(self, X: Any) -> list[Array]:
        check_is_fitted(self, "_questions")
        return self._questions.score(check_features(self, X, self.estimator, reset=False))

    def _beliefs_about(self, X: Any, votes: Votes | None) -> RuleBeliefs:
        votes = matched(X, votes)
        scores = self._scores(X)
        n_items = len(scores[0])
        if votes is None:
            return self._questions.beliefs(scores, no_votes(n_items, self.predicates_))
        votes, _ = binary_target(None, check_votes(votes, n_items), n_items, self.classes_)
        return self._questions.beliefs(scores, with_questions(votes, self.predicates_, self._rule))


def _likely_selectivities(rule: Rule) -> Array:
    """Guess how often each predicate holds: all go the wanted way alike, to give `PREVALENCE`."""
    wanted = np.linspace(0.01, 0.99, 99)
    holds = np.where(np.c_[rule.wanted] < 0, 0.5, np.where(np.c_[rule.wanted], wanted, 1 - wanted))
    prevalence = rule.proba([(1 - each, each) for each in holds])[1]
    return holds[:, np.abs(prevalence - PREVALENCE).argmin()]


def _worker_settings(setting: Any, estimator: Any, accuracy: float | None) -> WorkerModel:
    if isinstance(estimator, CrowdLogisticRegression) and estimator.worker_model is not None:
        if setting is not None and repr(setting) != repr(estimator.worker_model):
            raise ValueError("The hybrid and its estimator each have a worker_model; keep one.")
        setting = estimator.worker_model
    settings = check_worker_model(setting)
    return settings if accuracy is None else clone(settings).set_params(accuracy=accuracy)


def _machine(estimator: Any, seed: int, alone: bool) -> Machine | None:
    rng = np.random.RandomState(seed)
    if type(estimator) is not CrowdLogisticRegression:
        return make_machine(estimator, 2, rng, alone)
    given, usual = estimator.get_params(), CrowdLogisticRegression().get_params()
    if online := [k for k in ("learning_rate", "initial_t", "power_t") if given[k] != usual[k]]:
        message = f"A hybrid's machine learns in batch, so {preview(online)} will have no effect."
        warnings.warn(message, stacklevel=2)
    if estimator.class_weight is not None:  # weights need labels, where the likelihood has none
        return make_machine(estimator, 2, rng)
    options = {name: given[name] for name in ("C", "fit_intercept", "max_iter", "tol")}
    return LogisticMachine(2, **options)


# An active run keeps the fitted models itself, and uses a hybrid through these functions.


def untrained_questions(
    hybrid: BaseHybrid, X: Any, predicates: Array, rule: str | None, team: Team
) -> Questions:
    """Set a hybrid up for a run on a pool. The rule may be given here or to the hybrid."""
    if None not in (rule, hybrid.rule) and rule != hybrid.rule:
        raise ValueError(f"Got two rules, {rule!r} and the hybrid's {hybrid.rule!r}; keep one.")
    hybrid.rule = hybrid.rule if rule is None else rule
    check_features(hybrid, X, hybrid.estimator, reset=True)
    return hybrid._untrained(predicates, team, has_picks=True)


def requests_of(
    hybrid: BaseHybrid,
    questions: Questions,
    beliefs: RuleBeliefs,
    goal: Goal,
    allocation: Allocation,
) -> Requests:
    """Choose the votes to buy."""
    return hybrid._requests(questions, beliefs, goal, allocation)


def decisions_of(
    hybrid: BaseHybrid, questions: Questions, beliefs: RuleBeliefs, goal: Goal
) -> Array:
    """Return which items to include if no more votes come."""
    return hybrid._decide(questions, beliefs, goal)


def fitted_with(hybrid: BaseHybrid, questions: Questions) -> BaseHybrid:
    """Return a copy of a hybrid, as if it had fitted these models itself."""
    hybrid = copy(hybrid)
    hybrid._adopt(questions, NO_YES)
    return hybrid
