"""What estimators that infer true labels from votes have in common."""

import warnings
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skcrowd._model import LatentClassModel, Posterior, item_table
from skcrowd._utils import Array, check_costs, preview
from skcrowd.votes import Votes
from skcrowd.votes.targets import (
    check_votes,
    check_weights,
    find_votes,
    matched,
    training_votes,
    with_classes,
    with_predicates,
)
from skcrowd.workers import WorkerModel, describe_workers, fitted_worker_model


class WorkerReportMixin:
    """For an estimator that has one worker model per predicate."""

    predicates_: Array
    worker_models_: dict[Any, WorkerModel]

    @property
    def worker_model_(self) -> WorkerModel:
        """The fitted worker model, when there is one predicate."""
        if len(self.worker_models_) > 1:
            raise AttributeError(
                f"There is a worker model for each of {preview(self.worker_models_)}; "
                "use worker_models_[predicate]."
            )
        return next(iter(self.worker_models_.values()))

    def worker_report(self, confidence: float = 0.9) -> pd.DataFrame:
        """Say how far each named worker can be trusted.

        With gold labels of several classes, or a worker of accuracy 1, the rates are a worker's
        agreement with the truth. Without, they are her agreement with the class that the voters
        would settle on, and cannot show mistakes that all of them make.

        Parameters
        ----------
        confidence : float, default=0.9
            The level of the intervals.

        Returns
        -------
        DataFrame
            By worker, and by predicate if there are several: `n_votes`; `accuracy` and a
            `rate_<class>` of right answers per true class, each with its `_lower` and `_upper`
            end; `spam_probability`, that the worker is hardly better than chance; and
            `likely_spammer`.
        """
        check_is_fitted(self, "predicates_")
        return self._stack([describe_workers(m, confidence) for m in self.worker_models_.values()])

    def _stack(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        if len(tables) == 1:
            return tables[0]
        return pd.concat(tables, keys=list(self.worker_models_), names=["predicate"])


class ConsensusMixin(WorkerReportMixin):
    """Posteriors over any number of classes, and reports on the items."""

    classes_: Array
    _models: dict[Any, LatentClassModel]

    def _publish_workers(self, settings: WorkerModel) -> None:
        self.worker_models_ = {
            predicate: fitted_worker_model(settings, self.classes_, model)
            for predicate, model in self._models.items()
        }
        self.converged_ = all(model.converged for model in self._models.values())

    def _like_training(self, votes: Votes) -> Votes:
        """Give the classes and the predicates the order that they had in `fit`."""
        return with_classes(with_predicates(votes, self.predicates_), self.classes_)

    def _posteriors(self, votes: Votes, scores: list[Array]) -> list[Posterior]:
        """Join the votes on each predicate with its scores."""
        votes = self._like_training(votes)
        pairs = zip(self._models.items(), scores, strict=True)
        return [model.posterior(votes.select(name), each) for (name, model), each in pairs]

    def _vote_log_likelihood(self, votes: Votes, scores: list[Array], weight: Array) -> float:
        n_labels = weight @ votes.n_labels
        if not n_labels:
            raise ValueError(
                f"There are no votes to score in these {len(votes)} rows. Give rows that have a "
                "vote or a gold label, and a weight above 0."
            )
        by_item = sum(each.log_marginal() for each in self._posteriors(votes, scores))
        return float(weight @ by_item / n_labels)

    def _item_report(self, votes: Votes, scores: list[Array]) -> pd.DataFrame:
        index = pd.Index(votes.items, name="item", tupleize_cols=False)
        tables = [item_table(self.classes_, each) for each in self._posteriors(votes, scores)]
        return self._stack([table.set_axis(index) for table in tables])

    def _labels(self, proba: Array | list[Array], costs: Any) -> Array:
        """Return the likeliest class, or the one of least expected cost."""
        proba = np.stack(proba, axis=1) if isinstance(proba, list) else proba
        if costs is None:
            return self.classes_[proba.argmax(axis=-1)]
        return self.classes_[(proba @ check_costs(costs, self.classes_)).argmin(axis=-1)]

    def _warn_unless_converged(self, max_iter: int) -> None:
        if not self.converged_:
            message = f"{type(self).__name__} did not converge in {max_iter} steps; raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)


class VoteClassifierMixin(ConsensusMixin, ClassifierMixin):
    """Labels, scores and reports, for a classifier that joins features with votes."""

    predict_proba: Callable[..., Any]
    # The machine's scores of some rows, by predicate. Those that it trained on get held-out ones.
    _scores: Callable[[Any], list[Array]]

    __metadata_request__fit: ClassVar = {"votes": True}
    __metadata_request__predict: ClassVar = {"votes": True}
    __metadata_request__predict_proba: ClassVar = {"votes": True}

    def predict(self, X: Any, votes: Votes | None = None, *, costs: Any = None) -> Array:
        """Return the likeliest class, or the one of least expected cost.

        Parameters
        ----------
        X : {array-like, sparse matrix} of length n_items
            The features.
        votes : Votes, optional
            Votes on these items. Without them, the features alone decide.
        costs : array-like or DataFrame of shape (n_classes, n_classes), optional
            The cost of each decision (columns) by true class (rows).

        Returns
        -------
        ndarray of shape (n_items,) or (n_items, n_predicates)
        """
        return self._labels(self.predict_proba(X, votes), costs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on plain labels, or :meth:`vote_log_likelihood` on votes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of length n_items
            The features.
        y : Votes or array-like of shape (n_items,)
            Votes, or true labels.
        sample_weight : array-like of shape (n_items,), optional
            How much each item counts.

        Returns
        -------
        float
        """
        if find_votes(y) is None:
            return super().score(X, y, sample_weight)
        return self.vote_log_likelihood(X, y, sample_weight)

    def vote_log_likelihood(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the mean log-probability of a vote. It compares models without true labels.

        Parameters
        ----------
        X : {array-like, sparse matrix} of length n_items
            The features, best of items that were held out from `fit`.
        y : Votes or array-like of shape (n_items,)
            Their votes. A plain label counts as one certain vote.
        sample_weight : array-like of shape (n_items,), optional
            How much each item counts.

        Returns
        -------
        float
        """
        scores = self._scores(X)
        votes = training_votes(matched(X, y), None, len(scores[0]))
        return self._vote_log_likelihood(votes, scores, check_weights(sample_weight, len(votes)))

    def item_report(self, X: Any, votes: Votes) -> pd.DataFrame:
        """Say how sure each label is, and where another vote would help most.

        Parameters
        ----------
        X : {array-like, sparse matrix} of length n_items
            The features.
        votes : Votes
            Votes on these items.

        Returns
        -------
        DataFrame
            By item, and by predicate if there are several: the `label`, its `probability`, whether
            it is a `tie`, `n_votes`, `difficulty` (the share of skill that a voter loses on it) and
            `value_of_vote` (the bits that one more vote is expected to reveal).
        """
        return self._item_report(*self._votes_and_scores(X, votes))

    def _votes_and_scores(self, X: Any, votes: Votes) -> tuple[Votes, list[Array]]:
        scores = self._scores(X)
        return check_votes(matched(X, votes), len(scores[0])), scores


def check_two_classes(votes: Votes) -> None:
    """Insist that there is more than one class to tell apart."""
    if len(votes.classes) < 2:
        raise ValueError(
            f"Need at least two classes, but the data has one class: {votes.classes.tolist()}. "
            "Add items of another class, or name them all with classes=."
        )


def one_or_list(arrays: list[Array]) -> Any:
    """Follow scikit-learn: one output is an array, several are a list."""
    return arrays[0] if len(arrays) == 1 else arrays
