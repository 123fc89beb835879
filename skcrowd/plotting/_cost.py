"""`CostQualityDisplay`: what a larger budget buys."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import cross_validate

from skcrowd.metrics import pool_fbeta, pool_votes_per_item
from skcrowd.model_selection import PoolRepeats
from skcrowd.plotting._axes import PLAIN, axes, legend, mean_and_band, pyplot
from skcrowd.plotting._estimators import screener


class CostQualityDisplay:
    """The quality of a screening against the votes that it spent.

    The line is the mean over repeats, and the band one standard deviation. A run may stop short of
    its budget, so the points need not lie at the budgets.

    Parameters
    ----------
    votes_per_item, scores : array-like of shape (n_budgets, n_repeats)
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
        score_name: str = "Score",
        name: str | None = None,
    ) -> None:
        self.votes_per_item = votes_per_item
        self.scores = scores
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

        Parameters
        ----------
        estimator : ActiveHybridClassifier, or a Pipeline that ends in one
            It is cloned, and need not be fitted.
        X : array-like of length n_items
        y : array-like or Votes
            The answer key.
        budgets : array-like of shape (n_budgets,)
            The values of `budget_per_item`.
        scoring : callable, optional
            A pool scorer from :mod:`skcrowd.metrics`. By default `pool_fbeta`.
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
            raise ValueError(f"budgets must be a list of votes per item; got {budgets!r}.")
        estimator = clone(estimator)
        model = screener(estimator)
        scoring = pool_fbeta if scoring is None else scoring
        if score_name is None:
            label = getattr(scoring, "__name__", "score").removeprefix("pool_").capitalize()
            score_name = f"F{model.beta:g}" if scoring is pool_fbeta else label

        costs, scores = [], []
        for budget in sorted(budgets):
            model.set_params(budget_per_item=budget)
            runs = cross_validate(
                estimator,
                X,
                y,
                scoring={"cost": pool_votes_per_item, "score": scoring},
                cv=PoolRepeats(3, random_state=0) if cv is None else cv,
                n_jobs=n_jobs,
                error_score="raise",
            )
            costs.append(runs["test_cost"])
            scores.append(runs["test_score"])
        display = cls(np.array(costs), np.array(scores), score_name=score_name, name=name)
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
        costs, scores = np.asarray(self.votes_per_item), np.asarray(self.scores)
        if scores.ndim != 2 or costs.shape != scores.shape:
            raise ValueError(
                "votes_per_item and scores must both have the shape (n_budgets, n_repeats); "
                f"got {costs.shape} and {scores.shape}."
            )
        ax = axes(ax)
        style = {"label": self.name, **kwargs}
        self.line_, self.band_ = mean_and_band(ax, costs.mean(axis=1), scores, **style)
        ax.set_xlabel("Votes spent per item")
        ax.set_ylabel(self.score_name, **PLAIN)
        legend(ax)
        self.ax_, self.figure_ = ax, ax.figure
        return self
