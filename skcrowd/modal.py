"""modAL's active learner, taught with votes. Needs the ``modal`` extra."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import pandas as pd
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import has_fit_parameter

from skcrowd._utils import stack_rows
from skcrowd._utils.estimators import steps_of
from skcrowd._utils.optional import require
from skcrowd._utils.strategies import as_points, check_strategy, is_ranked_batch
from skcrowd.votes import Votes
from skcrowd.votes.targets import find_votes, matched, training_votes, with_classes, with_predicates

__all__ = ["ActiveLearner"]

_ModALLearner: Any = require("modAL.models", "modal").ActiveLearner


class ActiveLearner(_ModALLearner):
    """modAL's ``ActiveLearner``, with a `fit` and a `teach` that take votes or plain labels.

    modAL's own two methods fail on scikit-learn 1.8 and later; these work with any estimator.
    Everything else is modAL's, and its ``Committee`` takes a list of these learners as it is.

    Parameters
    ----------
    estimator : classifier
        To be taught votes, one that learns from them, such as
        :class:`~skcrowd.CrowdLogisticRegression`, or a pipeline that ends in one.
    query_strategy : callable, default=modAL.uncertainty.uncertainty_sampling
        Gets this learner and a pool, and chooses the rows to label.
    X_training : {array-like, sparse matrix} of length n_items, optional
        Rows to learn from at once.
    y_training : Votes or array-like of length n_items, optional
        Their votes or labels.
    bootstrap_init : bool, default=False
        Start from a bootstrap sample of those rows, drawn by NumPy's global generator.
    on_transformed : bool, default=False
        Let the strategy see the rows after a pipeline's transformers.
    **fit_kwargs
        Passed to the estimator's ``fit``.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from skcrowd import CrowdLogisticRegression
    >>> from skcrowd.crowds import SimulatedCrowd
    >>> from skcrowd.modal import ActiveLearner
    >>> X, y = make_classification(200, random_state=0)
    >>> votes = SimulatedCrowd(0.9).sample(y, n_votes=3, random_state=0)
    >>> learner = ActiveLearner(CrowdLogisticRegression()).fit(X[:20], votes[:20])
    >>> rows, X_asked = learner.query(X[20:], n_instances=10)
    >>> learner.teach(X_asked, votes[20:][rows])
    >>> learner.y_training.n_votes
    90
    """

    X_training: Any
    y_training: Any
    on_transformed: bool
    transform_without_estimating: Any
    bootstrap_init = False  # modAL does not store it, which breaks get_params, repr and clone

    def fit(self, X: Any, y: Any, bootstrap: bool = False, **fit_kwargs: Any) -> Self:
        """Forget what was taught, and learn from these rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of length n_items
        y : Votes or array-like of length n_items
        bootstrap : bool, default=False
            Train on a bootstrap sample.
        **fit_kwargs
            Passed to the estimator's ``fit``.

        Returns
        -------
        self
        """
        self._train_on(X, y, bootstrap, fit_kwargs)
        self.X_training, self.y_training = X, y
        return self

    def teach(
        self, X: Any, y: Any, bootstrap: bool = False, only_new: bool = False, **fit_kwargs: Any
    ) -> None:
        """Add new rows, and learn from all so far. If that fails, the new rows are not kept.

        Parameters
        ----------
        X : {array-like, sparse matrix} of length n_items
        y : Votes or array-like of length n_items
            Plain labels that are mixed with votes count as gold.
        bootstrap : bool, default=False
            Train on a bootstrap sample.
        only_new : bool, default=False
            Train on the new rows alone, and do not keep them.
        **fit_kwargs
            Passed to the estimator's ``fit``.
        """
        if only_new:
            self._train_on(X, y, bootstrap, fit_kwargs)
        else:
            self.fit(*self._known_and(X, y), bootstrap=bootstrap, **fit_kwargs)

    def query(self, X_pool: Any, *args: Any, **kwargs: Any) -> Any:
        """Choose rows to label. Strategies that cannot work with votes are refused.

        Parameters
        ----------
        X_pool : {array-like, sparse matrix} of length n_items
        *args, **kwargs
            Passed to the strategy, such as ``n_instances=10``.

        Returns
        -------
        rows : ndarray
        X_asked : {array-like, sparse matrix}
        """
        if has_fit_parameter(steps_of(self.estimator)[-1], "votes"):
            check_strategy(self.query_strategy)
        learner = copy(self)
        if is_ranked_batch(self.query_strategy) and not self.on_transformed:
            learner.on_transformed, learner.transform_without_estimating = True, as_points
        return _ModALLearner.query(learner, X_pool, *args, **kwargs)

    def _train_on(self, X: Any, y: Any, bootstrap: bool, fit_kwargs: dict[str, Any]) -> None:
        check_consistent_length(X, y)
        draft = copy(self)  # it shares the estimator, so a failure leaves the known rows alone
        draft.X_training, draft.y_training = X, y
        draft._fit_to_known(bootstrap=bootstrap, **fit_kwargs)

    def _add_training_data(self, X: Any, y: Any) -> None:
        # A Committee teaches its members through this.
        self.X_training, self.y_training = self._known_and(X, y)

    def _known_and(self, X: Any, y: Any) -> tuple[Any, Any]:
        check_consistent_length(X, y)
        if self.X_training is None:
            return X, y
        known, new = matched(self.X_training, self.y_training), matched(X, y)
        X, y = stack_rows(self.X_training, X), _stack_targets(known, new)
        is_mixed = isinstance(known, Votes) != isinstance(new, Votes)
        if is_mixed and isinstance(X, pd.DataFrame):  # the plain labels brought no ids
            y = replace(y, items=X.index.to_flat_index().to_numpy(copy=True))
        return X, y


def _stack_targets(known: Any, new: Any) -> Any:
    """Put new targets under known ones; if either holds votes, so does the result."""
    votes = [found for y in (known, new) if (found := find_votes(y)) is not None]
    if not votes:
        return stack_rows(known, new)
    if len(votes) == 1:
        (given,) = votes
        votes = [training_votes(y, None, len(y)) for y in (known, new)]
        votes = [with_predicates(part, given.predicates) for part in votes]
        if given.classes_given:  # their order must outlast the plain labels
            votes = [with_classes(part, given.classes) for part in votes]
            votes = [replace(part, classes_given=given.classes_given) for part in votes]
    return Votes.concat(votes)
