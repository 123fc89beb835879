"""`CostQualityDisplay`: what a larger budget buys."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import cross_validate

from skcrowd.active import ActiveHybridClassifier
from skcrowd.metrics import pool_accuracy, pool_fbeta, pool_votes_per_item
from skcrowd.model_selection import PoolRepeats
from skcrowd.plotting._axes import PLAIN, axes, legend, mean_and_band, pyplot
from skcrowd.plotting._estimators import active_classifier
from skcrowd.votes.targets import find_votes


class CostQualityDisplay:
    """The quality of a screening or a labelling against the votes, or the money, that it spent.

    The line is the mean over repeats, and the band one standard deviation. A run may stop short of
    its budget, so the points need not lie at the budgets.

    Parameters
    ----------
    votes_per_item, scores : array-like of shape (n_budgets, n_repeats)
    cost_per_item : array-like of shape (n_budgets, n_repeats), optional
        The money spent, which is then drawn in place of the votes.
    score_name : str, default="Score"
    name : str, optional
        The curve's entry in the legend.

    Attributes
    ----------
    line_, band_ : matplotlib artists
    ax_, figure_ : matplotlib Axes and Figure

    Examples
    --------
    >>> from skcrowd import ActiveHybridClassifier
    >>> from skcrowd.datasets import make_screening
    >>> from skcrowd.plotting import CostQualityDisplay
    >>> X, truth = make_screening(200, random_state=0)
    >>> model = ActiveHybridClassifier(max_rounds=5, random_state=0)
    >>> CostQualityDisplay.from_estimator(model, X, truth, budgets=[0.5, 1]).scores.shape
    (2, 3)
    """

    def __init__(
        self,
        votes_per_item: Any,
        scores: Any,
        *,
        cost_per_item: Any = None,
        score_name: str = "Score",
        name: str | None = None,
    ) -> None:
        self.votes_per_item = votes_per_item
        self.scores = scores
        self.cost_per_item = cost_per_item
        self.score_name = score_name
        self.name = name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        budgets: Any,
        scoring: Any = None,
        score_name: str | None = None,
        cv: PoolRepeats | None = None,
        n_jobs: int | None = None,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Rehearse at each budget, and draw the outcome.

        With `workers`, the cost is in the unit of their prices, so that the curves of several teams
        on one `ax` show which buys more for the same money.

        Parameters
        ----------
        estimator : ActiveHybridClassifier or ActiveCrowdClassifier
            Or a Pipeline that ends in one. It is cloned, and need not be fitted.
        X : array-like of length n_items
        y : array-like or Votes
            The answer key.
        budgets : array-like of shape (n_budgets,)
            The values of `budget_per_item`.
        scoring : callable, optional
            A pool scorer from :mod:`skcrowd.metrics`. By default `pool_fbeta` for a screening,
            and `pool_accuracy` for a labelling.
        score_name : str, optional
            By default the scorer's name.
        cv : PoolRepeats, optional
            By default three repeats, in the same orders at every call.
        n_jobs : int, optional
            Repeats to run in parallel.
        name : str, optional
            The curve's entry in the legend.
        ax, **kwargs
            As for :meth:`plot`.

        Returns
        -------
        CostQualityDisplay
        """
        pyplot()  # fail before the rehearsals, not after them
        if np.ndim(budgets) != 1 or not len(budgets):
            raise ValueError(f"budgets must be a list of amounts per item; got {budgets!r}.")
        if isinstance(scoring, str) and (find_votes(y) is not None or np.shape(y)[1:] > (1,)):
            raise ValueError(
                f"scoring={scoring!r} judges the machine alone, against one column of labels. Use "
                "a pool scorer from skcrowd.metrics; pool_fbeta is F1 if the estimator has beta=1."
            )
        estimator = clone(estimator)
        model = active_classifier(estimator)
        screens = isinstance(model, ActiveHybridClassifier)
        if scoring is None:
            scoring = pool_fbeta if screens else pool_accuracy
        if score_name is None:
            label = getattr(scoring, "__name__", "score").removeprefix("pool_").capitalize()
            score_name = f"F{model.beta:g}" if screens and scoring is pool_fbeta else label

        votes, costs, scores = [], [], []
        for budget in sorted(budgets):
            model.set_params(budget_per_item=budget)
            runs = cross_validate(
                estimator,
                X,
                y,
                scoring={"votes": pool_votes_per_item, "cost": _cost_per_item, "score": scoring},
                cv=PoolRepeats(3, random_state=0) if cv is None else cv,
                n_jobs=n_jobs,
                error_score="raise",
            )
            votes.append(runs["test_votes"])
            costs.append(runs["test_cost"])
            scores.append(runs["test_score"])
        display = cls(
            np.array(votes),
            np.array(scores),
            cost_per_item=None if model.workers is None else np.array(costs),
            score_name=score_name,
            name=name,
        )
        return display.plot(ax, **kwargs)

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw the curve.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default those of a new figure.
        **kwargs
            The style of the line.

        Returns
        -------
        self
        """
        priced = self.cost_per_item is not None
        spent = "cost_per_item" if priced else "votes_per_item"
        costs, scores = np.asarray(getattr(self, spent)), np.asarray(self.scores)
        if scores.ndim != 2 or costs.shape != scores.shape:
            raise ValueError(
                f"{spent} and scores must both have the shape (n_budgets, n_repeats); "
                f"got {costs.shape} and {scores.shape}."
            )
        ax = axes(ax)
        style = {"label": self.name, **kwargs}
        self.line_, self.band_ = mean_and_band(ax, costs.mean(axis=1), scores, **style)
        ax.set_xlabel("Cost per item" if priced else "Votes spent per item")
        ax.set_ylabel(self.score_name, **PLAIN)
        legend(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _cost_per_item(estimator: Any, X: Any, y: Any) -> float:
    model = active_classifier(estimator)
    return model.spent_ / len(model.votes_)
