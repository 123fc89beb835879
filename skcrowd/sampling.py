"""Resample items without parting them from their votes."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.validation import validate_data

from skcrowd._utils import Array, as_pandas, preview, take_rows
from skcrowd.votes import MISSING, Votes
from skcrowd.votes.targets import check_labelled, check_votes, find_votes, matched

__all__ = ["VotesSampler"]


class VotesSampler(MetaEstimatorMixin, BaseEstimator):
    """Let an imbalanced-learn sampler drop or repeat items together with their votes.

    The sampler sees each item's gold label, or else its most voted one; a tie goes to the rarer
    class. Those labels only choose the rows: the next step receives the votes themselves. Rows
    keep their order, and those without votes are kept once.

    As with any resampling, a classifier fitted to the result overstates the rare class. Rows are
    chosen by their votes, so its report on the workers is skewed too. For calibrated
    probabilities, put a plain sampler inside the `estimator` of a hybrid classifier instead.

    Parameters
    ----------
    sampler : imbalanced-learn sampler
        One that selects existing rows and lists them in ``sample_indices_``, such as
        ``RandomUnderSampler``, ``RandomOverSampler`` or ``TomekLinks``. SMOTE and its kin invent
        rows, on which nobody has voted, and are refused.

    Attributes
    ----------
    sampler_ : the fitted sampler
    sample_indices_ : ndarray of shape (n_resampled,)
        The row of the input that each row of the output is.
    n_features_in_ : int

    See Also
    --------
    skcrowd.model_selection.WithVotes : Takes plain samplers, where there are labels as `y`.

    Examples
    --------
    >>> from imblearn.under_sampling import RandomUnderSampler
    >>> from skcrowd import Votes
    >>> from skcrowd.sampling import VotesSampler
    >>> X = [[0], [1], [2], [3]]
    >>> votes = Votes.from_wide([[0, 0, 0], [0, 0, 0], [0, 0, 0], [1, 0, 1]])
    >>> X, votes = VotesSampler(RandomUnderSampler(random_state=0)).fit_resample(X, votes)
    >>> X[-1], votes.counts()[:, 0].tolist()
    ([3], [[3, 0], [1, 2]])
    """

    def __init__(self, sampler: Any) -> None:
        self.sampler = sampler

    def fit(self, X: Any, y: Votes) -> Self:
        """Choose the rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
        y : Votes
            On one predicate.

        Returns
        -------
        self
        """
        if not hasattr(self.sampler, "fit_resample"):
            raise TypeError(f"sampler must be an imbalanced-learn sampler; got {self.sampler!r}.")
        if y is None:
            raise ValueError("VotesSampler requires y to be passed, but the target y is None.")
        if find_votes(y) is None:
            raise TypeError(
                f"VotesSampler needs Votes as y, got {type(y).__name__}. A pipeline cannot "
                "resample votes=, so call fit(X, votes), or wrap it in model_selection.WithVotes."
            )
        (X,) = indexable(X)
        votes = check_votes(matched(X, y), X.shape[0] if hasattr(X, "shape") else len(X))
        if len(votes.predicates) > 1:
            raise ValueError(
                f"Cannot balance {preview(votes.predicates)} at once. Use votes.select(predicate), "
                "or put a plain sampler inside the estimator of a hybrid classifier."
            )
        check_labelled(votes, "resample by")
        labelled = np.flatnonzero(votes.labelled)

        sampler = clone(self.sampler)
        sampler.fit_resample(as_pandas(take_rows(X, labelled)), _leading_labels(votes[labelled]))
        # With shrinkage, RandomOverSampler lists the rows that it copied, but then moves them.
        if not hasattr(sampler, "sample_indices_") or getattr(sampler, "shrinkage", None):
            raise ValueError(
                f"{self.sampler!r} makes new rows, on which nobody has voted. Use a sampler that "
                "only selects rows and sets sample_indices_, such as RandomUnderSampler, or put "
                "this one inside the estimator of a hybrid classifier."
            )
        chosen = np.append(labelled[sampler.sample_indices_], np.flatnonzero(~votes.labelled))
        validate_data(self, X, skip_check_array=True)
        self.sampler_, self.sample_indices_ = sampler, np.sort(chosen)
        return self

    def fit_resample(self, X: Any, y: Votes) -> tuple[Any, Votes]:
        """Choose the rows, and return them with their votes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_items, n_features)
        y : Votes
            On one predicate.

        Returns
        -------
        X_resampled : {array-like, sparse matrix} of shape (n_resampled, n_features)
        votes_resampled : Votes
        """
        rows = self.fit(X, y).sample_indices_
        return take_rows(indexable(X)[0], rows), matched(X, y)[rows]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.sampler).input_tags  # only the sampler reads X
        tags.target_tags.required = True
        return tags


def _leading_labels(votes: Votes) -> Array:
    """Return each row's gold label, or else its most voted one, the rarer class if tied."""
    counts, gold = votes.counts()[:, 0], votes.gold_codes[:, 0]
    rarest_first = np.argsort(counts.sum(axis=0), kind="stable")
    most_voted = rarest_first[counts[:, rarest_first].argmax(axis=1)]
    return votes.classes[np.where(gold == MISSING, most_voted, gold)]
