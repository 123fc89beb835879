"""True labels from votes alone."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_scalar
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from skcrowd._consensus import ConsensusMixin, one_or_list
from skcrowd._utils import Array
from skcrowd.votes import Votes
from skcrowd.votes._targets import check_votes
from skcrowd.workers import WorkerModel
from skcrowd.workers._model import start_worker_model

__all__ = ["VoteAggregator"]


class VoteAggregator(ConsensusMixin, BaseEstimator):
    """Infer true labels and the quality of workers from votes, without features.

    Parameters
    ----------
    worker_model : WorkerModel or str, optional
        A :class:`~skcrowd.workers.WorkerModel`, or its `kind`: ``"nominal"`` (the default),
        ``"ordinal"``, ``"majority"``, ``"one_coin"`` or ``"dawid_skene"``.
    max_iter : int, default=300
    tol : float, default=1e-4
        Stop when an EM step changes the log-likelihood per vote by less, and no class's frequency
        by more than 100 times this share.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    predicates_ : ndarray of shape (n_predicates,)
    worker_models_ : dict of WorkerModel
        By predicate. With one predicate, also `worker_model_`.
    n_iter_ : int

    Examples
    --------
    >>> import pandas as pd
    >>> from skcrowd import VoteAggregator, Votes
    >>> wide = pd.DataFrame(
    ...     {"ann": list("aabbab"), "bo": list("aabbab"), "cy": list("babaab")}
    ... )
    >>> votes = Votes.from_wide(wide)
    >>> model = VoteAggregator().fit(votes)
    >>> model.predict(votes).tolist()
    ['a', 'a', 'b', 'b', 'a', 'b']
    >>> model.worker_report()["accuracy"].idxmin()
    'cy'
    """

    # Here the votes are the data, in the place of X, and not metadata to be routed.
    __metadata_request__fit: ClassVar = {"votes": UNUSED}
    __metadata_request__predict: ClassVar = {"votes": UNUSED}
    __metadata_request__predict_proba: ClassVar = {"votes": UNUSED}
    __metadata_request__score: ClassVar = {"votes": UNUSED}

    def __init__(
        self,
        worker_model: WorkerModel | str | None = None,
        *,
        max_iter: int = 300,
        tol: float = 1e-4,
    ) -> None:
        self.worker_model = worker_model
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, votes: Votes, y: None = None) -> Self:
        """Learn the workers and the frequency of each class.

        Parameters
        ----------
        votes : Votes
        y : ignored

        Returns
        -------
        self
        """
        votes = check_votes(votes)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        if not votes.labelled.any():
            raise ValueError("There are no votes to learn from.")
        models, outcomes = {}, []
        for predicate in votes.predicates.tolist():
            model = models[predicate] = start_worker_model(self.worker_model, votes.classes)
            ballots = model._ballots(votes.select(predicate), enrol=True)
            model._guess_from_majority(ballots)
            outcomes.append(model._fit(ballots, self.max_iter, self.tol))
        self.classes_, self.predicates_, self.worker_models_ = (
            votes.classes,
            votes.predicates,
            models,
        )
        self.n_iter_ = max(n_iter for n_iter, _ in outcomes)
        if not all(converged for _, converged in outcomes):
            self._warn_unconverged(self.max_iter)
        return self

    def predict_proba(self, votes: Votes) -> Array | list[Array]:
        """Return the probability of each class, given each item's votes.

        Parameters
        ----------
        votes : Votes

        Returns
        -------
        ndarray of shape (n_items, n_classes), or a list with one per predicate
        """
        return one_or_list(self._posteriors(check_votes(votes), self._log_priors()))

    def predict(self, votes: Votes, *, costs: Any = None) -> Array:
        """Return the likeliest label. A tie goes to the first class; `item_report` marks it.

        Parameters
        ----------
        votes : Votes
        costs : array-like or DataFrame of shape (n_classes, n_classes), optional
            The cost of each decision (columns) by true class (rows), to be minimised instead.

        Returns
        -------
        ndarray of shape (n_items,) or (n_items, n_predicates)
        """
        return self._labels(self.predict_proba(votes), costs)

    def score(self, votes: Votes, y: None = None) -> float:
        """Return the log-likelihood per vote, which compares models on held-out items.

        Parameters
        ----------
        votes : Votes
        y : ignored

        Returns
        -------
        float
        """
        votes = check_votes(votes)
        return self._vote_log_likelihood(votes, self._log_priors(), np.ones(len(votes)))

    def item_report(self, votes: Votes) -> pd.DataFrame:
        """Say how sure each label is, and where another vote would help most.

        Parameters
        ----------
        votes : Votes

        Returns
        -------
        DataFrame
            By item, and by predicate if there are several: the `label`, its `probability`, whether
            it is a `tie`, `n_votes`, `difficulty` (how often voters guess) and `value_of_vote`
            (the bits that one more vote is expected to reveal).
        """
        return self._item_report(check_votes(votes), self._log_priors())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False  # its input is Votes
        return tags

    def _log_priors(self) -> list[Array]:
        check_is_fitted(self, "worker_models_")
        return [np.log(model.class_prior_) for model in self.worker_models_.values()]
