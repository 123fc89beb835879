"""`ReliabilityDisplay`: whether probabilities mean what they say."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.stats import binomtest
from sklearn.utils import check_scalar

from skcrowd._utils import preview
from skcrowd.active import ActiveHybridClassifier, relevant_items, true_classes
from skcrowd.plotting._display import Display, active_classifier
from skcrowd.votes import Votes

# The level of each bin's exact binomial interval.
CONFIDENCE = 0.9


@dataclass(eq=False, repr=False)
class ReliabilityDisplay(Display):
    """A calibration curve, with an exact 90% interval for each bin.

    Votes push most probabilities close to 0 or 1, and leave few items in between. The intervals
    show which departures from the diagonal are more than chance.

    Parameters
    ----------
    prob_pred : array-like of shape (n_bins,)
        The mean probability in each bin that has items.
    n_true, n_items : array-like of shape (n_bins,)
        How many of the bin's predictions came true, and how many it has.
    name : str, optional
        The curve's entry in the legend.

    Attributes
    ----------
    line_, intervals_ : matplotlib artists
    ax_, figure_ : matplotlib Axes and Figure

    See Also
    --------
    sklearn.calibration.CalibrationDisplay : The same curve, without intervals.

    Examples
    --------
    >>> from skcrowd.plotting import ReliabilityDisplay
    >>> display = ReliabilityDisplay.from_predictions([0, 0, 0, 1], [0.1, 0.3, 0.7, 0.9], n_bins=2)
    >>> display.line_.get_xydata().round(2).tolist()
    [[0.2, 0.0], [0.8, 0.5]]
    """

    prob_pred: Any
    n_true: Any
    n_items: Any
    _: KW_ONLY
    name: str | None = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, votes: Votes | None = None, **kwargs: Any
    ) -> Self:
        """Check ``predict_proba``: for the second of two classes, or the likeliest of more.

        For an active classifier this checks the machine alone; see :meth:`from_pool`.

        Parameters
        ----------
        estimator : classifier
            Fitted, and with one output.
        X : array-like of length n_items
            For a `VoteAggregator`, the votes.
        y : array-like of shape (n_items,)
            The true labels.
        votes : Votes, optional
            Passed on to ``predict_proba``.
        **kwargs
            Passed to :meth:`from_predictions`: the number of bins `n_bins`, the curve's `name` in
            the legend, the axes `ax` to draw on, and the style of the line.

        Returns
        -------
        ReliabilityDisplay
        """
        proba = estimator.predict_proba(X, **({} if votes is None else {"votes": votes}))
        if isinstance(proba, list):
            raise ValueError(
                "The estimator answers several predicates; give one of them to from_predictions."
            )
        y, classes = np.asarray(y), estimator.classes_
        if y.shape != (len(proba),) or not set(y.tolist()) <= set(classes.tolist()):
            raise ValueError(
                f"y needs one true label among {preview(classes)} for each of {len(proba)} items; "
                f"got the shape {y.shape}, starting with {preview(y.ravel()[:3])}. "
                "For an active classifier's own pool and answer key, use from_pool."
            )
        column = np.ones(len(y), dtype=int) if len(classes) == 2 else proba.argmax(axis=1)
        y_prob = proba[np.arange(len(y)), column]
        return cls.from_predictions(y == classes[column], y_prob, **kwargs)

    @classmethod
    def from_pool(cls, estimator: Any, y: Any, **kwargs: Any) -> Self:
        """Check a run's `label_distributions_`: that the rule holds, or that a label is right.

        Parameters
        ----------
        estimator : ActiveHybridClassifier or ActiveCrowdClassifier
            Or a Pipeline that ends in one. Fitted.
        y : array-like or Votes
            The true labels of its pool, with a column for each predicate of a screening.
        **kwargs
            Passed to :meth:`from_predictions`: the number of bins `n_bins`, the curve's `name` in
            the legend, the axes `ax` to draw on, and the style of the line.

        Returns
        -------
        ReliabilityDisplay
        """
        model = active_classifier(estimator)
        proba = model.label_distributions_
        if isinstance(model, ActiveHybridClassifier):
            y_true, y_prob = relevant_items(model, y), proba[:, 1]
        else:
            y_true, y_prob = true_classes(model, y) == proba.argmax(axis=1), proba.max(axis=1)
        return cls.from_predictions(y_true, y_prob, **kwargs)

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_prob: Any,
        *,
        n_bins: int = 10,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Check probabilities against what happened.

        Parameters
        ----------
        y_true : array-like of shape (n_items,)
            Whether each event happened, as 0 and 1 or booleans.
        y_prob : array-like of shape (n_items,)
            The probability that it was given.
        n_bins : int, default=10
            Bins of equal width. Empty ones are left out.
        name : str, optional
            The curve's entry in the legend.
        ax : matplotlib Axes, optional
            By default those of a new figure.
        **kwargs
            The style of the line.

        Returns
        -------
        ReliabilityDisplay
        """
        check_scalar(n_bins, "n_bins", Integral, min_val=1)
        y_true, y_prob = np.asarray(y_true), np.asarray(y_prob, dtype=float)
        if y_prob.ndim != 1 or y_true.shape != y_prob.shape or not y_prob.size:
            raise ValueError(
                "y_true and y_prob must have one value per item; "
                f"got the shapes {y_true.shape} and {y_prob.shape}."
            )
        if others := set(y_true.tolist()) - {0, 1}:
            raise ValueError(f"y_true must be 0 or 1; got {preview(others)}.")
        if len(outside := y_prob[~((y_prob >= 0) & (y_prob <= 1))]):
            raise ValueError(f"y_prob must lie between 0 and 1; got {preview(outside)}.")
        position = np.searchsorted(np.linspace(0, 1, n_bins + 1)[1:-1], y_prob)
        _, bins, n_items = np.unique(position, return_inverse=True, return_counts=True)
        n_true = np.bincount(bins, y_true.astype(float)).astype(int)
        display = cls(np.bincount(bins, y_prob) / n_items, n_true, n_items, name=name)
        return display.plot(ax, **kwargs)

    def _draw(self, ax: Any, **kwargs: Any) -> None:
        bins = [binomtest(k, n) for k, n in zip(self.n_true, self.n_items, strict=True)]
        lower, upper = np.transpose([test.proportion_ci(CONFIDENCE) for test in bins])
        if not any(line.get_gid() == "diagonal" for line in ax.lines):
            ax.plot([0, 1], [0, 1], ":", color="0.4", gid="diagonal")
        (self.line_,) = ax.plot(
            self.prob_pred,
            np.divide(self.n_true, self.n_items),
            **{"marker": "o", "label": self.name, **kwargs},
        )
        self.intervals_ = ax.vlines(
            self.prob_pred, lower, upper, color=self.line_.get_color(), alpha=0.5
        )
        ax.set(xlabel="Predicted probability", ylabel="Observed frequency")
