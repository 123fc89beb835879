"""What the hybrid classifiers share: everything but the choice of the next vote."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from skcrowd._consensus import WorkerReportMixin
from skcrowd._crossfit import deal_folds, fingerprint
from skcrowd._utils import Array, Matrix, Seed, per_predicate
from skcrowd.hybrid._beliefs import Beliefs, Goal, Pace, Ranking
from skcrowd.hybrid._machines import Rows, make_machine
from skcrowd.hybrid._predicate import PredicateModel
from skcrowd.hybrid._topics import Topics, with_topics
from skcrowd.votes import Votes
from skcrowd.votes._targets import (
    NO_YES,
    binary_target,
    check_votes,
    find_votes,
    no_votes,
    with_predicates,
)
from skcrowd.workers import WorkerModel
from skcrowd.workers._model import start_worker_model

MAX_PREDICATES = 20


class BaseHybrid(WorkerReportMixin, ClassifierMixin, BaseEstimator, ABC):
    """A machine and a worker model per predicate, and the posterior of their conjunction."""

    __metadata_request__fit: ClassVar = {"votes": True}
    __metadata_request__partial_fit: ClassVar = {"votes": True}
    __metadata_request__predict: ClassVar = {"votes": True}
    __metadata_request__predict_proba: ClassVar = {"votes": True}

    classes_: Array
    estimator: Any
    worker_model: WorkerModel | str | None
    accuracy: Any
    selectivity: Any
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
        X, y, votes
            As for :meth:`fit`.
        classes : array-like of shape (2,), optional
            The two plain labels, if they are not 0 and 1.

        Returns
        -------
        self
        """
        return self._fit(X, y, votes, classes, first=not hasattr(self, "_training"))

    def predict_proba(self, X: Matrix, votes: Votes | None = None) -> Array:
        """Return the probabilities that an item is out, and that all predicates hold.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
        votes : Votes, optional
            Without them, the machines answer alone.

        Returns
        -------
        ndarray of shape (n_items, 2)
        """
        proba = self._beliefs_about(X, votes).proba
        return np.column_stack([1 - proba, proba])

    def predict(self, X: Matrix, votes: Votes | None = None) -> Array:
        """Return the likelier class of each item.

        Parameters
        ----------
        X, votes
            As for :meth:`predict_proba`.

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
        sample_weight : array-like of shape (n_items,), optional

        Returns
        -------
        float
        """
        if find_votes(y) is not None:
            return self.vote_log_likelihood(X, y, sample_weight)
        included = self.predict(X) == self.classes_[1]
        truth, _ = binary_target(y, None, len(included), self.classes_)
        return float(np.average(included == truth.gold_codes.all(axis=1), weights=sample_weight))

    def vote_log_likelihood(self, X: Matrix, y: Any, sample_weight: Any = None) -> float:
        """Return how well the machines and the worker models predict votes, per vote.

        Parameters
        ----------
        X, y, sample_weight
            As for :meth:`score`.

        Returns
        -------
        float
        """
        scores = self._scores(X)
        votes, _ = binary_target(y, None, len(scores), self.classes_)
        if not votes.labelled.any():
            raise ValueError("There are no votes to score.")
        by_predicate = self._split(with_predicates(votes, self.predicates_))
        by_item = sum(
            model.evidence(part).posterior(model.log_prior(score))[1]
            for model, score, part in zip(self._models, scores.T, by_predicate, strict=True)
        )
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
        X, votes
            As for :meth:`predict_proba`.
        beta, target_recall
            The goal, as for :class:`~skcrowd.ActiveHybridClassifier`. Shortest Run has fixed
            thresholds instead.

        Returns
        -------
        DataFrame
            The item's row number, the predicate, and the score that the rule gave the pair.
        """
        beliefs = self._beliefs_about(X, votes)
        askable = np.ones(beliefs.prior.shape, dtype=bool)
        ranking = self._rank(beliefs, Goal(beta, target_recall), askable, Pace())
        predicate = self.predicates_[ranking.predicate]
        return pd.DataFrame({"item": ranking.item, "predicate": predicate, "score": ranking.score})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = False
        return tags

    @abstractmethod
    def _check_rule(self) -> None:
        """Validate the parameters of the ranking."""

    @abstractmethod
    def _rank(self, beliefs: Beliefs, goal: Goal, askable: Array, pace: Pace) -> Ranking:
        """Rank votes on `askable` pairs."""

    def _decide(self, beliefs: Beliefs, goal: Goal) -> Array:
        """Return which items to include if no more votes come."""
        return beliefs.proba >= goal.threshold(beliefs.proba)

    def _fit(self, X: Matrix, y: Any, votes: Votes | None, classes: Any, first: bool) -> Self:
        X = validate_data(self, X, accept_sparse="csr", dtype=[np.float64, np.float32], reset=first)
        votes, classes = binary_target(y, votes, X.shape[0], classes if first else self.classes_)
        if not first:
            earlier_X, earlier = self._training
            votes = Votes.concat([earlier, with_predicates(votes, self.predicates_)])
            stack = sp.vstack if sp.issparse(X) or sp.issparse(earlier_X) else np.vstack
            X = stack(
                [sp.csr_array(part) if stack is sp.vstack else part for part in (earlier_X, X)]
            )
        rows = self._start(X, votes)
        self.classes_ = classes
        self._learn_afresh(rows, votes)
        self._training: tuple[Matrix, Votes] = X[votes.labelled], votes[votes.labelled]
        return self

    # The methods below work on a fixed set of rows, whose scores the caller keeps.

    def _start(self, X: Matrix, votes: Votes) -> Rows:
        """Validate the parameters and set up untrained models."""
        predicates, fingerprints = votes.predicates, fingerprint(X)
        if not 1 <= len(predicates) <= MAX_PREDICATES:
            raise ValueError(f"Expected 1 to {MAX_PREDICATES} predicates, got {len(predicates)}.")
        self._check_rule()
        rng = check_random_state(self.random_state)
        estimators, accuracies, selectivities = (
            per_predicate(getattr(self, name), predicates, name)
            for name in ("estimator", "accuracy", "selectivity")
        )
        automatic = any(isinstance(estimator, str) for estimator in estimators)
        topics = Topics.of(X, fingerprints, rng) if automatic else None
        rows = Rows(X, with_topics(X, topics), fingerprints, deal_folds(fingerprints, votes.items))

        models = []
        settings = zip(estimators, accuracies, selectivities, strict=True)
        for estimator, accuracy, selectivity in settings:
            if selectivity is not None and not 0 < selectivity < 1:
                raise ValueError(f"selectivity must be between 0 and 1; got {selectivity}.")
            stated = None if accuracy is None else WorkerModel(accuracy=accuracy)
            setting = stated or self.worker_model or WorkerModel(difficulty=False, shared_error=0)
            machine, workers = (
                make_machine(estimator, rows, rng),
                start_worker_model(setting, NO_YES),
            )
            models.append(PredicateModel(machine, workers, selectivity))
        self._models, self._topics = models, topics
        self.worker_models_ = {
            name: m.workers for name, m in zip(predicates.tolist(), models, strict=True)
        }
        self.predicates_, self.classes_, self.n_features_in_ = predicates, NO_YES, X.shape[1]
        return rows

    def _learn_afresh(self, rows: Rows, votes: Votes) -> Array:
        """Alternate training and calibration from a cold start, and return the scores."""
        by_predicate = self._split(votes)
        scores = np.zeros((len(votes), len(self._models)))
        self._calibrate(scores, by_predicate, n_steps=10)
        for _ in range(3 if votes.labelled.any() else 0):
            scores = self._train(rows, by_predicate)
            self._calibrate(scores, by_predicate, n_steps=10)
        return scores

    def _split(self, votes: Votes) -> list[Votes]:
        return [votes.select(name) for name in self.predicates_.tolist()]

    def _train(self, rows: Rows, by_predicate: list[Votes]) -> Array:
        pairs = zip(self._models, by_predicate, strict=True)
        return np.column_stack([model.train(rows, votes) for model, votes in pairs])

    def _calibrate(self, scores: Array, by_predicate: list[Votes], n_steps: int) -> None:
        for model, score, votes in zip(self._models, scores.T, by_predicate, strict=True):
            model.calibrate(score, votes, n_steps)

    def _beliefs(self, scores: Array, by_predicate: list[Votes]) -> Beliefs:
        columns, forecasts = [], []
        for model, score, votes in zip(self._models, scores.T, by_predicate, strict=True):
            evidence = model.evidence(votes)
            if_no, if_yes = evidence.log_likelihood.T
            columns.append((model.log_odds(score), if_yes - if_no, np.diff(votes.indptr)))
            forecasts.append(evidence.forecast())
        prior, log_ratio, n_votes = map(np.column_stack, zip(*columns, strict=True))
        return Beliefs(prior, log_ratio, n_votes, forecasts)

    def _scores(self, X: Matrix) -> Array:
        check_is_fitted(self, "_models")
        X = validate_data(self, X, accept_sparse="csr", dtype=[np.float64, np.float32], reset=False)
        rows = Rows(X, with_topics(X, self._topics), fingerprint(X), folds=np.array([]))
        return np.column_stack([model.machine.score(rows) for model in self._models])

    def _beliefs_about(self, X: Matrix, votes: Votes | None) -> Beliefs:
        scores = self._scores(X)
        votes = (
            no_votes(len(scores), self.predicates_)
            if votes is None
            else check_votes(votes, len(scores))
        )
        votes, _ = binary_target(None, votes, len(scores), self.classes_)
        return self._beliefs(scores, self._split(with_predicates(votes, self.predicates_)))
