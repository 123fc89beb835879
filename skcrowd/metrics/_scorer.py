"""A scorer for searches, which judges by `evaluate`'s estimate."""

from collections.abc import Callable
from typing import Any

from sklearn import get_config
from sklearn.metrics import make_scorer

from skcrowd._utils import preview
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
        As for :func:`evaluate`.

    Returns
    -------
    callable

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
    scorer = make_scorer(estimated_score, metric=metric, positive=pos_label)
    is_routed = get_config()["enable_metadata_routing"]
    return MatchingScorer(scorer.set_score_request(votes=True) if is_routed else scorer)


class MatchingScorer:
    """A scorer that first puts the votes in the order of `X`, which a metric does not see."""

    def __init__(self, scorer: Any) -> None:
        self.scorer = scorer

    def __call__(self, estimator: Any, X: Any, y: Any, **params: Any) -> float:
        """Score the estimator's predictions."""
        params = {name: matched(X, value) for name, value in params.items()}
        return self.scorer(estimator, X, matched(X, y), **params)

    def get_metadata_routing(self) -> Any:
        """Ask for what the scorer asks for."""
        return self.scorer.get_metadata_routing()


def estimated_score(
    y: Any, y_pred: Any, *, metric: str, positive: Any, votes: Votes | None = None
) -> float:
    """Return one of `evaluate`'s estimates, from `votes` if given and else from `y`."""
    if votes is None and find_votes(y) is None:
        raise TypeError(
            "This scorer needs Votes. Give them as y; or enable metadata routing before the scorer "
            "is made, and pass them as votes=."
        )
    votes = check_votes(y if votes is None else votes)
    if metric == "accuracy" and len(votes.classes) == 2:
        positive = votes.classes[1]  # either gives the same accuracy
    elif metric != "accuracy" and positive is None and len(votes.classes) != 2:
        raise ValueError(f"{metric} needs a pos_label, one of {preview(votes.classes)}.")
    estimates = evaluate(votes, y_pred, pos_label=positive)["estimate"].fillna(0)
    return float(estimates[estimates.index.get_level_values("metric") == metric].mean())
