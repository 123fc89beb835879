"""Scorers for searches: of held-out votes, and of the pool that a rehearsal has decided."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.metrics import accuracy_score, fbeta_score, precision_score, recall_score
from sklearn.utils.metadata_routing import MetadataRequest

from skcrowd._utils import Array, preview
from skcrowd._utils.estimators import steps_of
from skcrowd.active import (
    ActiveCrowdClassifier,
    ActiveHybridClassifier,
    is_pool_of,
    relevant_items,
    true_classes,
)
from skcrowd.metrics._figures import evaluate
from skcrowd.votes import Votes
from skcrowd.votes.targets import check_votes, find_votes, matched

METRICS = ("accuracy", "precision", "recall", "f1")


def make_vote_scorer(metric: str = "accuracy", *, pos_label: Any = None) -> Callable[..., float]:
    """Make a scorer that gives :func:`evaluate`'s estimate on the held-out votes.

    Give the search `Votes` as `y`, and wrap a plain classifier in :class:`~skcrowd.CrowdClassifier`
    so that it can learn from them. Or, with metadata routing enabled, train it on plain labels as
    `y`, and pass ``votes=`` to the search's ``fit`` for the scorer.

    Parameters
    ----------
    metric : {"accuracy", "precision", "recall", "f1"}, default="accuracy"
        With several predicates the score is its mean. A ratio of nothing scores 0.
    pos_label : label, optional
        The class to find. Of two, by default the one that says yes, such as 1 or "include".

    Returns
    -------
    callable

    See Also
    --------
    vote_log_likelihood : Scores a model by the votes themselves, with no need of gold labels.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from skcrowd import CrowdClassifier
    >>> from skcrowd.crowds import SimulatedCrowd
    >>> from skcrowd.metrics import make_vote_scorer
    >>> X, y = make_moons(400, noise=0.1, random_state=0)
    >>> votes = SimulatedCrowd(0.9).sample(y, random_state=0)
    >>> model = CrowdClassifier(DecisionTreeClassifier(), random_state=0)
    >>> grid = {"estimator__max_depth": [1, 5]}
    >>> GridSearchCV(model, grid, scoring=make_vote_scorer("f1"), cv=2).fit(X, votes).best_params_
    {'estimator__max_depth': 5}
    """
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {preview(METRICS)}; got {metric!r}.")
    return VoteScorer(metric, pos_label)


@dataclass(frozen=True)
class VoteScorer:
    """Scores predictions by one of `evaluate`'s estimates."""

    metric: str
    pos_label: Any

    def __call__(self, estimator: Any, X: Any, y: Any, votes: Votes | None = None) -> float:
        """Score by `votes` if they were routed here, and else by `y`."""
        if votes is None and find_votes(y) is None:
            raise TypeError(
                "This scorer needs Votes. Give them as y; or enable metadata routing, and pass "
                "them as votes=."
            )
        votes, positive = check_votes(matched(X, y if votes is None else votes)), self.pos_label
        if self.metric == "accuracy" and len(votes.classes) == 2:
            positive = votes.classes[1]  # either gives the same accuracy
        elif self.metric != "accuracy" and positive is None and len(votes.classes) != 2:
            raise ValueError(f"{self.metric} needs a pos_label, one of {preview(votes.classes)}.")
        estimates = evaluate(votes, estimator.predict(X), pos_label=positive)["estimate"].fillna(0)
        return float(estimates[estimates.index.get_level_values("metric") == self.metric].mean())

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for the votes."""
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="votes", alias=True)
        return request


def pool_accuracy(estimator: Any, X: Any, y: Any) -> float:
    """Return the share of the fitted pool's items that were labelled, or decided, rightly.

    Parameters
    ----------
    estimator : ActiveCrowdClassifier or ActiveHybridClassifier
        Or a Pipeline or fitted search that ends in one.
    X : array-like of length n_items
        The pool that it was fitted to, in the same order.
    y : array-like or Votes
        The answer key. Recorded votes are scored by their gold labels, or else their consensus.

    Returns
    -------
    float

    Examples
    --------
    >>> from skcrowd import ActiveCrowdClassifier, Votes
    >>> from skcrowd.metrics import pool_accuracy
    >>> X, votes = [[0], [1], [2], [3]], Votes.from_wide([[]] * 4, gold=list("abcc"))
    >>> pool_accuracy(ActiveCrowdClassifier().fit(X, votes=votes), X, list("abbc"))
    0.75
    """
    model, y = _active_of(estimator, X), matched(X, y)
    if isinstance(model, ActiveHybridClassifier):
        return float(accuracy_score(*_outcome(model, y)))
    return float((model.classes_[true_classes(model, y)] == model.transduction_).mean())


def pool_fbeta(estimator: Any, X: Any, y: Any) -> float:
    """Return the F-beta of the fitted pool's decisions, at the estimator's own `beta`.

    Parameters
    ----------
    estimator : ActiveHybridClassifier, or a Pipeline or fitted search that ends in one
    X : array-like of length n_items
        The pool that it was fitted to, in the same order.
    y : array-like or Votes
        The answer key. Recorded votes are scored by their gold labels, or else their consensus.

    Returns
    -------
    float

    See Also
    --------
    pool_precision, pool_recall, pool_accuracy : Other scores of the same decisions.
    pool_votes_per_item : What they cost.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from skcrowd import ActiveHybridClassifier
    >>> from skcrowd.datasets import make_screening
    >>> from skcrowd.metrics import pool_fbeta
    >>> from skcrowd.model_selection import PoolRepeats
    >>> X, truth = make_screening(200, random_state=0)
    >>> model = ActiveHybridClassifier(budget_per_item=3, max_rounds=10, random_state=0)
    >>> cv = PoolRepeats(2, random_state=0)
    >>> bool(cross_val_score(model, X, truth, scoring=pool_fbeta, cv=cv).mean() > 0.9)
    True
    """
    model = _active_of(estimator, X)
    return float(fbeta_score(*_outcome(model, matched(X, y)), beta=model.beta, zero_division=1.0))


def pool_recall(estimator: Any, X: Any, y: Any) -> float:
    """Return the share of the fitted pool's relevant items that were included; 1 if it has none.

    Parameters
    ----------
    estimator : ActiveHybridClassifier, or a Pipeline or fitted search that ends in one
    X : array-like of length n_items
        The pool that it was fitted to, in the same order.
    y : array-like or Votes
        The answer key. Recorded votes are scored by their gold labels, or else their consensus.

    Returns
    -------
    float

    Examples
    --------
    >>> from skcrowd import ActiveHybridClassifier, Votes
    >>> from skcrowd.metrics import pool_recall
    >>> X, votes = [[0], [1], [2]], Votes.from_wide([[], [], []], gold=[0, 0, 1])
    >>> pool_recall(ActiveHybridClassifier().fit(X, votes=votes), X, [0, 1, 1])
    0.5
    """
    outcome = _outcome(_active_of(estimator, X), matched(X, y))
    return float(recall_score(*outcome, zero_division=1.0))


def pool_precision(estimator: Any, X: Any, y: Any) -> float:
    """Return the share of the fitted pool's included items that are relevant; 1 if it has none.

    Parameters
    ----------
    estimator : ActiveHybridClassifier, or a Pipeline or fitted search that ends in one
    X : array-like of length n_items
        The pool that it was fitted to, in the same order.
    y : array-like or Votes
        The answer key. Recorded votes are scored by their gold labels, or else their consensus.

    Returns
    -------
    float

    Examples
    --------
    >>> from skcrowd import ActiveHybridClassifier, Votes
    >>> from skcrowd.metrics import pool_precision
    >>> X, votes = [[0], [1], [2]], Votes.from_wide([[], [], []], gold=[0, 1, 1])
    >>> pool_precision(ActiveHybridClassifier().fit(X, votes=votes), X, [0, 0, 1])
    0.5
    """
    outcome = _outcome(_active_of(estimator, X), matched(X, y))
    return float(precision_score(*outcome, zero_division=1.0))


def pool_votes_per_item(estimator: Any, X: Any, y: Any = None) -> float:
    """Return the votes spent on the fitted pool, per item.

    This is a cost, to report beside other scores. A search that refits on it picks the costliest.
    Every vote counts as one, whatever its price; the estimator's `spent_` has the money.

    Parameters
    ----------
    estimator : ActiveCrowdClassifier or ActiveHybridClassifier
        Or a Pipeline or fitted search that ends in one.
    X : array-like of length n_items
        The pool that it was fitted to, in the same order.
    y : ignored

    Returns
    -------
    float

    Examples
    --------
    >>> from skcrowd import ActiveHybridClassifier
    >>> from skcrowd.metrics import pool_votes_per_item
    >>> X = [[0], [1], [2], [3]]
    >>> model = ActiveHybridClassifier().fit(X).tell({"item": [0, 3], "label": [0, 1]})
    >>> pool_votes_per_item(model, X)
    0.5
    """
    model = _active_of(estimator, X)
    return model.n_votes_ / len(model.votes_)


def vote_log_likelihood(estimator: Any, X: Any, y: Any) -> float:
    """Return the log-likelihood per held-out vote, which compares models without true labels.

    Parameters
    ----------
    estimator : CrowdLogisticRegression, CrowdClassifier or a hybrid classifier
        Or a Pipeline or fitted search that ends in one.
    X : array-like of length n_items
    y : Votes

    Returns
    -------
    float

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skcrowd import CrowdLogisticRegression
    >>> from skcrowd.crowds import SimulatedCrowd
    >>> from skcrowd.datasets import make_screening
    >>> from skcrowd.metrics import vote_log_likelihood
    >>> X, truth = make_screening(300, n_predicates=1, n_features=5, random_state=0)
    >>> votes = SimulatedCrowd(0.8).sample(truth[:, 0], random_state=0)
    >>> grid = {"C": [1e-6, 1.0]}
    >>> search = GridSearchCV(CrowdLogisticRegression(), grid, scoring=vote_log_likelihood, cv=2)
    >>> search.fit(X, votes).best_params_
    {'C': 1.0}
    """
    final, X = _final_step(estimator, X)
    if not hasattr(final, "vote_log_likelihood"):
        raise TypeError(
            f"{type(final).__name__} cannot score votes. Use one of scikit-learn's scorers, with "
            "plain labels as y and the votes in skcrowd.model_selection.WithVotes."
        )
    return final.vote_log_likelihood(X, y)


def _final_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Return the estimator at the end of any pipelines and searches, and `X` as it gets there."""
    *steps, final = steps_of(estimator)
    for step in steps:
        if hasattr(step, "transform"):  # "passthrough" and resamplers have none
            X = step.transform(X)
    return final, X


def _active_of(estimator: Any, X: Any) -> Any:
    """Find the classifier, and insist that `X` is its pool."""
    model, X = _final_step(estimator, X)
    if not isinstance(model, ActiveCrowdClassifier | ActiveHybridClassifier):
        raise TypeError(
            "Pool scorers need an ActiveHybridClassifier or an ActiveCrowdClassifier, or a "
            f"Pipeline that ends in one; got {type(model).__name__}."
        )
    if not is_pool_of(model, X):
        raise ValueError(
            f"X is not the pool of {len(model.votes_)} items that was fitted, row for row. Use "
            "cv=PoolRepeats(...), or leave scoring unset to rehearse each test set afresh."
        )
    return model


def _outcome(model: Any, y: Any) -> tuple[Array, Array]:
    """Return which items are relevant, and which were included."""
    if not isinstance(model, ActiveHybridClassifier):
        raise TypeError(
            "Precision, recall and F-beta score the inclusions of an ActiveHybridClassifier; "
            f"got {type(model).__name__}. Use pool_accuracy."
        )
    return relevant_items(model, y), model.transduction_ == model.classes_[1]
