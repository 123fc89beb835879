"""`CrowdLogisticRegression`: a classifier and its workers, learned together."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from skcrowd._base import VoteClassifierMixin, check_two_classes, one_or_list
from skcrowd._machine import fold_seed
from skcrowd._model import LatentClassModel
from skcrowd._utils import Array, Matrix, Seed, softmax
from skcrowd.linear_model._joint import JointModel, class_weights
from skcrowd.linear_model._online import Schedule, online_pass
from skcrowd.votes import Votes, distinct
from skcrowd.votes.targets import (
    as_grades,
    check_labelled,
    check_same_classes,
    check_weights,
    matched,
    training_votes,
    with_classes,
)
from skcrowd.workers import WorkerModel, check_worker_model


class CrowdLogisticRegression(VoteClassifierMixin, BaseEstimator):
    """Logistic regression learned from noisy votes, jointly with a model of the workers.

    The classifier's output is the prior on each item's true label, and the votes are the evidence.
    Five copies each leave out a fifth of the items. The weights are their mean, rescaled so that
    the probabilities fit the held-out votes. On plain labels this is
    :class:`~sklearn.linear_model.LogisticRegression`. Several predicates are learned side by side,
    as scikit-learn's multi-output classifiers are.

    Parameters
    ----------
    C : float, default=1.0
        Inverse strength of the L2 penalty. Choose it by :meth:`vote_log_likelihood`.
    worker_model : WorkerModel or str, optional
        How workers turn true labels into votes: a :class:`~skcrowd.workers.WorkerModel`, or just
        its `kind`, such as ``"ordinal"``. By default each worker has a confusion matrix of her own.
    fit_intercept : bool, default=True
        Whether a constant is added to the logits.
    class_weight : dict or "balanced", optional
        Weights of the true classes. With votes, each multiplies the classifier's odds of its class.
        They never move the worker model, or the probabilities of items that have votes.
    max_iter : int, default=500
        The most steps in each search for the weights or for the workers.
    tol : float, default=1e-4
        The search for the weights stops when no entry of the mean gradient is larger than this.
        That for the workers stops when its steps gain less per vote; see `VoteAggregator`.
    warm_start : bool, default=False
        Start `fit` from the previous solution.
    learning_rate, initial_t, power_t : float, default=2.0, 10000.0, 0.1
        For `partial_fit`: after ``t`` rows, each feature's AdaGrad step is multiplied by
        ``learning_rate * (1 + t / initial_t) ** -power_t``.
    random_state : int, RandomState or None, default=None
        Deals the items into folds, by their ids. With None they are the same in every fit.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        Several predicates are stacked along the first axis.
    intercept_ : ndarray of shape (1,) or (n_classes,)
    predicates_ : ndarray of shape (n_predicates,)
    worker_models_ : dict of WorkerModel
        By predicate. With one predicate, also `worker_model_`.
    progressive_log_likelihood_, progressive_cross_entropy_ : float
        Set by `partial_fit`, and measured on each row before learning from it: the mean
        log-likelihood per vote, and the mean cross-entropy of the classifier to the posterior.
    n_iter_ : int
    converged_ : bool
        Whether `fit` levelled off within `max_iter` steps.
    n_features_in_ : int

    See Also
    --------
    CrowdClassifier : Learns any classifier from votes.
    VoteAggregator : The same model of workers, for votes without features.
    sklearn.linear_model.LogisticRegression : The same classifier, for labels that are all true.

    References
    ----------
    P. Mineiro, "Logistic Regression for Crowdsourced Data", Machined Learnings, 2011.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from skcrowd import CrowdLogisticRegression
    >>> from skcrowd.crowds import SimulatedCrowd
    >>> X, y = make_classification(1000, random_state=0)
    >>> votes = SimulatedCrowd(0.75, n_workers=10).sample(y, n_votes=1, random_state=0)
    >>> model = CrowdLogisticRegression().fit(X, votes)
    >>> bool(model.score(X, y) > 0.9)  # from votes that are 75% right
    True
    """

    __metadata_request__partial_fit: ClassVar = {"votes": True}
    __metadata_request__predict_log_proba: ClassVar = {"votes": True}

    def __init__(
        self,
        C: float = 1.0,
        *,
        worker_model: WorkerModel | str | None = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        max_iter: int = 500,
        tol: float = 1e-4,
        warm_start: bool = False,
        learning_rate: float = 2.0,
        initial_t: float = 10000.0,
        power_t: float = 0.1,
        random_state: Seed = None,
    ) -> None:
        self.C = C
        self.worker_model = worker_model
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.learning_rate = learning_rate
        self.initial_t = initial_t
        self.power_t = power_t
        self.random_state = random_state

    def fit(
        self, X: Matrix, y: Any = None, sample_weight: Any = None, *, votes: Votes | None = None
    ) -> Self:
        """Estimate the classifier and the workers.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
            The features. Rows without a vote or a label are left out.
        y : Votes or array-like of shape (n_items,)
            Votes, or trusted labels.
        sample_weight : array-like of shape (n_items,), optional
            How much each item counts, for the classifier and for the workers.
        votes : Votes, optional
            If given, these are learned from. `y` then only serves tools that need real labels,
            such as a stratified split.

        Returns
        -------
        self
        """
        resume = self.warm_start and hasattr(self, "_joint")
        X, votes, weight = self._prepare(X, y, votes, sample_weight, None, resume)
        options = {name: getattr(self, name) for name in ("C", "fit_intercept", "max_iter", "tol")}
        seed = fold_seed(self.random_state)
        outcomes = [
            model.fit(X, votes.select(predicate), weight, self.class_weight, seed, **options)
            for predicate, model in self._joint.items()
        ]
        self._publish_workers(check_worker_model(self.worker_model))
        self.n_iter_ = max(n_iter for n_iter, _ in outcomes)
        self.converged_ = all(converged for _, converged in outcomes)
        self._warn_unless_converged(self.max_iter)
        return self

    def partial_fit(
        self,
        X: Matrix,
        y: Any = None,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        votes: Votes | None = None,
    ) -> Self:
        """Make one online pass over new rows, in their order. New workers may appear at any time.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
            The features of the new rows.
        y : Votes or array-like of shape (n_items,)
            Their votes, or trusted labels.
        classes : array-like, optional
            Every class of the stream. Needed on the first call, unless that call has them all.
        sample_weight : array-like of shape (n_items,), optional
            How much each item counts.
        votes : Votes, optional
            If given, these are learned from and `y` is not.

        Returns
        -------
        self
        """
        if self.class_weight == "balanced":
            raise ValueError(
                "A stream has no class totals to balance; give class_weight as a dict."
            )
        X, votes, weight = self._prepare(
            X, y, votes, sample_weight, classes, hasattr(self, "_joint")
        )
        schedule = Schedule(
            self.learning_rate, self.initial_t, self.power_t, self.C, self.fit_intercept
        )
        for predicate, model in self._joint.items():
            model.class_weight = class_weights(self.class_weight, self.classes_, model.class_weight)
            self._progress += online_pass(model, X, votes.select(predicate), weight, schedule)
        self._publish_workers(check_worker_model(self.worker_model))
        means = self._progress[::2] / self._progress[1::2].clip(1)
        self.progressive_log_likelihood_, self.progressive_cross_entropy_ = means.tolist()
        return self

    def decision_function(self, X: Matrix) -> Array:
        """Return the logits from the features alone, ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_items,) or (n_items, n_classes)
        """
        logits = self._features(X) @ self.coef_.T + self.intercept_
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, X: Matrix, votes: Votes | None = None) -> Any:
        """Return the probability of each class, from the features and any votes.

        Votes on a training row meet the prior of a classifier that was fitted without that row,
        so that they are not counted twice.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
            The features.
        votes : Votes, optional
            Votes on these items. Without them, the features alone decide.

        Returns
        -------
        ndarray of shape (n_items, n_classes), or a list with one per predicate
        """
        features = self._features(X)
        proba = [softmax(model.logits(features)) for model in self._joint.values()]
        if votes is not None:
            posteriors = self._posteriors(*self._votes_and_scores(X, votes))
            for each, posterior in zip(proba, posteriors, strict=True):
                is_labelled = posterior.design.is_labelled
                each[is_labelled] = posterior.proba[is_labelled]
        return one_or_list(proba)

    def predict_log_proba(self, X: Matrix, votes: Votes | None = None) -> Any:
        """Return the logarithm of :meth:`predict_proba`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
            The features.
        votes : Votes, optional
            Votes on these items. Without them, the features alone decide.

        Returns
        -------
        ndarray of shape (n_items, n_classes), or a list with one per predicate
        """
        proba = self.predict_proba(X, votes)
        with np.errstate(divide="ignore"):
            return list(map(np.log, proba)) if isinstance(proba, list) else np.log(proba)

    @property
    def coef_(self) -> Array:
        """The weights of the features."""
        check_is_fitted(self, "_joint")
        return np.vstack([model.solution.coef[:, 0].T for model in self._joint.values()])

    @property
    def intercept_(self) -> Array:
        """The intercepts."""
        check_is_fitted(self, "_joint")
        return np.concatenate([model.solution.intercept[0] for model in self._joint.values()])

    @property
    def _models(self) -> dict[Any, LatentClassModel]:  # type: ignore[override]
        return {name: model.latent for name, model in self._joint.items()}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _features(self, X: Matrix) -> Matrix:
        check_is_fitted(self, "_joint")
        return validate_data(
            self, X, accept_sparse="csr", dtype=[np.float64, np.float32], reset=False
        )

    def _scores(self, X: Matrix) -> list[Array]:
        X = self._features(X)
        return [model.scores(X) for model in self._joint.values()]

    def _prepare(
        self, X: Matrix, y: Any, votes: Votes | None, sample_weight: Any, classes: Any, resume: bool
    ) -> tuple[Matrix, Votes, Array]:
        """Validate everything, and set up new models unless resuming."""
        for name in ("C", "learning_rate", "initial_t"):
            check_scalar(getattr(self, name), name, Real, min_val=0, include_boundaries="neither")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        check_scalar(self.power_t, "power_t", Real, min_val=0)
        y, votes = matched(X, y), matched(X, votes)
        features = check_array(
            X, accept_sparse="csr", dtype=np.float64, estimator=self, input_name="X"
        )
        votes = training_votes(y, votes, features.shape[0])
        weight = check_weights(sample_weight, len(votes))
        if resume:
            validate_data(self, X, skip_check_array=True, reset=False)
            check_same_classes(classes, self.classes_)
            return features, self._like_training(votes), weight

        if classes is not None:
            votes = with_classes(votes, distinct(classes, "label"))
        else:
            check_labelled(votes, "learn from")
        check_two_classes(votes)
        class_weights(self.class_weight, votes.classes, np.ones(len(votes.classes)))
        settings = check_worker_model(self.worker_model)
        if settings.kind == "ordinal" and classes is None:
            votes = as_grades(votes, y)
        self._joint = {
            name: JointModel.start(settings, votes[weight > 0].select(name), features.shape[1])
            for name in votes.predicates.tolist()
        }
        validate_data(self, X, skip_check_array=True)
        self.classes_, self.predicates_ = votes.classes, votes.predicates
        self._progress = np.zeros(4)
        self.n_features_in_ = features.shape[1]
        return features, votes, weight
