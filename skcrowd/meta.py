"""Any classifier, learned from votes."""

import warnings
from typing import Any, Self

from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted

from skcrowd._base import VoteClassifierMixin, check_two_classes, one_or_list
from skcrowd._machine import (
    PlainMachine,
    Pool,
    allows_nan,
    check_classifier,
    check_features,
    fold_seed,
)
from skcrowd._model import probabilities
from skcrowd._utils import Array, Seed
from skcrowd._utils.estimators import seeded
from skcrowd.votes import Votes
from skcrowd.votes.targets import as_grades, check_labelled, matched, training_votes
from skcrowd.workers import WorkerModel, build_model, check_worker_model, label_shares

__all__ = ["CrowdClassifier"]


class CrowdClassifier(VoteClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Train any classifier on noisy votes, jointly with a model of the workers.

    Five copies of the classifier each leave out a fifth of the items. An item's prior comes from
    the copy that never saw its votes, so a classifier that memorises cannot confirm its own fit.
    New items get the mean of all five. Scores are calibrated on the votes.

    Parameters
    ----------
    estimator : classifier
        It needs neither ``sample_weight`` nor ``predict_proba``, but both are used if it has them.
        A pipeline gets `X` as it is, which may be raw text.
    worker_model : WorkerModel or str, optional
        How workers turn true labels into votes: a :class:`~skcrowd.workers.WorkerModel`, or just
        its `kind`, such as ``"ordinal"``. By default each worker has a confusion matrix of her own.
    random_state : int, RandomState or None, default=None
        Deals the items into folds, and seeds every ``random_state`` in the estimator that is None.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    predicates_ : ndarray of shape (n_predicates,)
    estimators_ : list of classifiers
        The five copies, for one predicate after another. They predict positions in `classes_`.
    worker_models_ : dict of WorkerModel
        By predicate. With one predicate, also `worker_model_`.
    converged_ : bool
        Whether the fit of the workers levelled off.
    n_features_in_ : int

    See Also
    --------
    CrowdLogisticRegression : A linear classifier, which is quicker and can learn online.
    VoteAggregator : The same model of workers, for votes without features.
    ActiveCrowdClassifier : Also chooses which votes to buy.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from skcrowd import CrowdClassifier
    >>> from skcrowd.crowds import SimulatedCrowd
    >>> X, y = make_moons(600, noise=0.15, random_state=0)
    >>> votes = SimulatedCrowd(0.8, n_workers=10).sample(y, n_votes=2, random_state=0)
    >>> forest = RandomForestClassifier(20, min_samples_leaf=5)
    >>> model = CrowdClassifier(forest, random_state=0).fit(X, votes)
    >>> bool((model.predict(X, votes=votes) == y).mean() > 0.95)
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        worker_model: WorkerModel | str | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.worker_model = worker_model
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, votes: Votes | None = None) -> Self:
        """Estimate the classifier and the workers.

        Parameters
        ----------
        X : array-like of length n_items
            The features, in the form that the estimator takes. Rows may lack votes.
        y : Votes or array-like of shape (n_items,)
            Votes, or trusted labels.
        votes : Votes, optional
            If given, these are learned from. `y` then only serves tools that need real labels,
            such as a stratified split.

        Returns
        -------
        self
        """
        estimator = seeded(check_classifier(self.estimator), check_random_state(self.random_state))
        settings = check_worker_model(self.worker_model)
        y, votes = matched(X, y), matched(X, votes)
        X = check_features(self, X, estimator, reset=True)
        votes = training_votes(y, votes, X.shape[0])
        if settings.kind == "ordinal":
            votes = as_grades(votes, y)
        check_labelled(votes, "learn from")
        check_two_classes(votes)

        pool = Pool.of(X, votes.items, fold_seed(self.random_state))
        models, estimators = {}, []
        for predicate in votes.predicates.tolist():
            part, machine = votes.select(predicate), PlainMachine(estimator, len(votes.classes))
            model = build_model(settings, label_shares(part), machine)
            model.fit(part, pool)
            if not machine.models:
                message = "There are too few labels to train the estimator, so X has no effect."
                warnings.warn(message, stacklevel=2)
            models[predicate] = model
            estimators += machine.models
        self.classes_, self.predicates_ = votes.classes, votes.predicates
        self._models, self.estimators_ = models, estimators
        self._publish_workers(settings)
        return self

    def predict_proba(self, X: Any, votes: Votes | None = None) -> Any:
        """Return the probability of each class, from the features and any votes.

        Parameters
        ----------
        X : array-like of length n_items
            The features, in the form that the estimator takes.
        votes : Votes, optional
            Votes on these items. Without them, the features alone decide.

        Returns
        -------
        ndarray of shape (n_items, n_classes), or a list with one per predicate
        """
        if votes is not None:
            posteriors = self._posteriors(*self._votes_and_scores(X, votes))
            return one_or_list([each.proba for each in posteriors])
        scores = self._scores(X, held_out=False)
        pairs = zip(self._models.values(), scores, strict=True)
        return one_or_list([probabilities(model.prior_logits(each)) for model, each in pairs])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        tags.input_tags.allow_nan = allows_nan(self.estimator)
        return tags

    def _scores(self, X: Any, held_out: bool = True) -> list[Array]:
        """Return the scores by predicate; for training rows, `held_out` ones if need be."""
        check_is_fitted(self, "_models")
        X = check_features(self, X, self.estimator, reset=False)
        return [model.score(X, held_out) for model in self._models.values()]
