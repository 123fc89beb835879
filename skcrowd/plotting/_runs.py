"""Displays of runs: how one went, what a budget buys, and how much to spend on learning."""

from collections import defaultdict
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import cross_validate
from sklearn.utils.validation import check_is_fitted

from skcrowd._utils import Array, preview
from skcrowd.active import ActiveHybridClassifier
from skcrowd.metrics import pool_accuracy, pool_fbeta, pool_votes_per_item
from skcrowd.model_selection import PoolRepeats
from skcrowd.plotting._display import PLAIN, Display, active_classifier, pyplot
from skcrowd.votes.targets import find_votes

MEASURES = {
    "expected_precision": "Precision",
    "expected_recall": "Recall",
    "expected_f_beta": "F-beta",
    "expected_accuracy": "Accuracy",
}


@dataclass(eq=False, repr=False)
class ProgressDisplay(Display):
    """The quality that the model expected after each round, against the votes or money spent.

    These are estimates, made without true labels. The opening and learning rounds are shaded.

    Parameters
    ----------
    history : DataFrame
        The `history_` of an :class:`~skcrowd.ActiveHybridClassifier` or an
        :class:`~skcrowd.ActiveCrowdClassifier`. If it has a `cost`, that is drawn.

    Attributes
    ----------
    lines_ : list of matplotlib artists
        Precision, recall and F-beta for a screening; accuracy for a labelling.
    spans_ : list of matplotlib artists
        One per shaded round.
    ax_, figure_ : matplotlib Axes and Figure

    See Also
    --------
    CostQualityDisplay : The true quality of whole runs, at several budgets.

    Examples
    --------
    >>> from skcrowd import ActiveHybridClassifier
    >>> from skcrowd.datasets import make_screening
    >>> from skcrowd.plotting import ProgressDisplay
    >>> X, truth = make_screening(200, random_state=0)
    >>> model = ActiveHybridClassifier(max_rounds=5, random_state=0).fit(X, truth)
    >>> [line.get_label() for line in ProgressDisplay.from_estimator(model).lines_]
    ['Precision', 'Recall', 'F-beta']
    """

    history: pd.DataFrame

    def __post_init__(self) -> None:
        if self.history.empty:
            raise ValueError("The run has no rounds to draw yet; ask() and tell() first.")

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None, **kwargs: Any) -> Self:
        """Draw a rehearsal, or a live run so far.

        Parameters
        ----------
        estimator : ActiveHybridClassifier or ActiveCrowdClassifier
            Or a Pipeline that ends in one. Fitted.
        ax : matplotlib Axes, optional
            By default those of a new figure.
        **kwargs
            The style of the lines.

        Returns
        -------
        ProgressDisplay
        """
        return cls(active_classifier(estimator).history_).plot(ax, **kwargs)

    def _draw(self, ax: Any, **kwargs: Any) -> None:
        history = self.history
        priced = "cost" in history
        amount = history["cost" if priced else "n_votes"]
        spent = amount.cumsum() if priced else history["total_votes"]
        self.lines_ = [
            ax.plot(spent, history[column], **{"marker": ".", "label": name, **kwargs})[0]
            for column, name in MEASURES.items()
            if column in history
        ]
        learning = history["arm"] != "exploit"
        self.spans_ = [
            ax.axvspan(end - size, end, color="0.9", linewidth=0, zorder=0)
            for end, size in zip(spent[learning], amount[learning], strict=True)
        ]
        if self.spans_:
            self.spans_[0].set_label("Learning")
        ax.set(
            xlabel="Cost" if priced else "Votes spent",
            ylabel="The model's estimate",
            ylim=(0, 1.02),
        )


@dataclass(eq=False, repr=False)
class CostQualityDisplay(Display):
    """The quality of a screening or a labelling against the votes, or the money, that it spent.

    The line is the mean over repeats, and the band one standard deviation. A run may stop short of
    its budget, so the points need not lie at the budgets.

    Parameters
    ----------
    votes_per_item, scores : array-like of shape (n_budgets, n_repeats)
        The votes that each run spent, and the quality that it reached.
    cost_per_item : array-like of shape (n_budgets, n_repeats), optional
        The money spent, which is then drawn in place of the votes.
    score_name : str, default="Score"
        The label of the vertical axis.
    name : str, optional
        The curve's entry in the legend.

    Attributes
    ----------
    line_, band_ : matplotlib artists
    ax_, figure_ : matplotlib Axes and Figure

    See Also
    --------
    SwitchPointDisplay : How much of one budget to spend on learning.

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

    votes_per_item: Any
    scores: Any
    _: KW_ONLY
    cost_per_item: Any = None
    score_name: str = "Score"
    name: str | None = None

    def __post_init__(self) -> None:
        if np.ndim(self.scores) != 2 or np.shape(self._spent) != np.shape(self.scores):
            raise ValueError(
                "The votes or costs and the scores must have the shape (n_budgets, n_repeats); "
                f"got {np.shape(self._spent)} and {np.shape(self.scores)}."
            )

    @property
    def _spent(self) -> Any:
        return self.votes_per_item if self.cost_per_item is None else self.cost_per_item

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
            The pool.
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
        ax : matplotlib Axes, optional
            By default those of a new figure.
        **kwargs
            The style of the line.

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

        scorers = {"votes": pool_votes_per_item, "cost": _cost_per_item, "score": scoring}
        cv = PoolRepeats(3, random_state=0) if cv is None else cv
        rehearse = partial(
            cross_validate, scoring=scorers, cv=cv, n_jobs=n_jobs, error_score="raise"
        )
        runs = []
        for budget in sorted(budgets):
            model.set_params(budget_per_item=budget)
            runs.append(rehearse(estimator, X, y))
        votes, cost, scores = (np.array([run[f"test_{key}"] for run in runs]) for key in scorers)
        priced = None if model.workers is None else cost
        display = cls(votes, scores, cost_per_item=priced, score_name=score_name, name=name)
        return display.plot(ax, **kwargs)

    def _draw(self, ax: Any, **kwargs: Any) -> None:
        x, style = np.mean(self._spent, axis=1), {"label": self.name, **kwargs}
        self.line_, self.band_ = _mean_and_band(ax, x, np.asarray(self.scores), **style)
        ax.set_xlabel("Votes spent per item" if self.cost_per_item is None else "Cost per item")
        ax.set_ylabel(self.score_name, **PLAIN)


def _cost_per_item(estimator: Any, X: Any, y: Any) -> float:
    model = active_classifier(estimator)
    return model.spent_ / len(model.votes_)


@dataclass(eq=False, repr=False)
class SwitchPointDisplay(Display):
    """The scores of a search over the switch point of :class:`~skcrowd.policies.FixedSwitch`.

    Candidates that differ in nothing else share a line: the mean over repeats, in a band of one
    standard deviation.

    Parameters
    ----------
    switch_points : array-like of shape (n_candidates,)
        The share of the budget that each candidate spends on learning.
    scores : array-like of shape (n_candidates, n_repeats)
        The quality of each of its runs.
    names : list of str, optional
        The line that each candidate belongs to. By default there is one.
    score_name : str, default="Score"
        The label of the vertical axis.

    Attributes
    ----------
    lines_, bands_ : list of matplotlib artists
    ax_, figure_ : matplotlib Axes and Figure

    See Also
    --------
    CostQualityDisplay : What a larger budget buys.

    Examples
    --------
    >>> from skcrowd.plotting import SwitchPointDisplay
    >>> display = SwitchPointDisplay([0.5, 0.1], [[0.7, 0.8], [0.8, 0.9]]).plot()
    >>> display.lines_[0].get_xydata().round(2).tolist()
    [[0.1, 0.85], [0.5, 0.75]]
    """

    switch_points: Any
    scores: Any
    _: KW_ONLY
    names: Any = None
    score_name: str = "Score"

    def __post_init__(self) -> None:
        n_points = len(self.switch_points)
        n_names = n_points if self.names is None else len(self.names)
        if np.ndim(self.scores) != 2 or not n_points == len(self.scores) == n_names:
            raise ValueError(
                f"Each of {n_points} switch points needs a row of scores and a name; "
                f"got scores of shape {np.shape(self.scores)} and {n_names} names."
            )

    @classmethod
    def from_search(
        cls,
        search: Any,
        *,
        metric: str | None = None,
        score_name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw a fitted search. Candidates that set no switch point are left out.

        Parameters
        ----------
        search : GridSearchCV or RandomizedSearchCV
            Fitted, with ``policy__switch_point`` among its parameters.
        metric : str, optional
            Which of several scorers to draw. By default the one that the search refits on.
        score_name : str, optional
            By default `metric`.
        ax : matplotlib Axes, optional
            By default those of a new figure.
        **kwargs
            The style of the lines.

        Returns
        -------
        SwitchPointDisplay
        """
        check_is_fitted(search, "cv_results_")
        results = search.cv_results_
        metrics = [key.removeprefix("mean_test_") for key in results if "mean_test_" in key]
        if metric is None:
            metric = metrics[0] if len(metrics) == 1 else search.refit
        if metric not in metrics:
            raise ValueError(f"metric must be one of {preview(metrics)}; got {metric!r}.")

        rows, switch_points, names = [], [], []
        for row, params in enumerate(results["params"]):
            settings = [(key.rpartition("__")[2], value) for key, value in params.items()]
            if "switch_point" in dict(settings):
                rows.append(row)
                switch_points.append(dict(settings)["switch_point"])
                names.append(", ".join(f"{k}={v}" for k, v in settings if k != "switch_point"))
        if not rows:
            raise ValueError(
                "The search varies no switch point; add 'policy__switch_point' to its parameters."
            )
        scores = np.column_stack(
            [results[f"split{split}_test_{metric}"] for split in range(search.n_splits_)]
        )
        score_name = metric[:1].upper() + metric[1:] if score_name is None else score_name
        display = cls(np.array(switch_points), scores[rows], names=names, score_name=score_name)
        return display.plot(ax, **kwargs)

    def _draw(self, ax: Any, **kwargs: Any) -> None:
        points, scores = np.asarray(self.switch_points), np.asarray(self.scores)
        names = [""] * len(points) if self.names is None else list(self.names)
        lines = defaultdict(list)
        for row in np.argsort(points, kind="stable"):
            lines[names[row]].append(row)

        drawn = [
            _mean_and_band(ax, points[rows], scores[rows], **{"label": name, **kwargs})
            for name, rows in lines.items()
        ]
        self.lines_, self.bands_ = [line for line, _ in drawn], [band for _, band in drawn]
        ax.set_xlabel("Switch point (share spent on learning)")
        ax.set_ylabel(self.score_name, **PLAIN)


def _mean_and_band(ax: Any, x: Array, scores: Array, **style: Any) -> tuple[Any, Any]:
    """Draw the mean of each row of `scores`, in a band of one standard deviation."""
    mean, spread = scores.mean(axis=1), scores.std(axis=1)
    (line,) = ax.plot(x, mean, **{"marker": "o", **style})
    band = ax.fill_between(
        x, mean - spread, mean + spread, color=line.get_color(), alpha=0.15, linewidth=0
    )
    return line, band
