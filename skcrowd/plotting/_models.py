"""Displays of a fitted model: its workers, and whether its probabilities mean what they say."""

from dataclasses import KW_ONLY, dataclass
from math import ceil
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from skcrowd._utils import preview
from skcrowd._utils.estimators import steps_of
from skcrowd.active import (
    ActiveCrowdClassifier,
    ActiveHybridClassifier,
    relevant_items,
    true_classes,
)
from skcrowd.plotting._display import PLAIN, Display, active_classifier
from skcrowd.votes import Votes
from skcrowd.workers import WorkerModel, describe_workers

# Beyond these many classes, values and names would overlap.
MAX_WRITTEN, MAX_TICKS = 12, 25


@dataclass(eq=False, repr=False)
class WorkerQualityDisplay(Display):
    """Each worker's estimated accuracy and its interval, the least accurate at the top.

    Likely spammers are crossed out.

    Parameters
    ----------
    report : DataFrame
        One predicate's rows of :meth:`~skcrowd.VoteAggregator.worker_report`.
    max_workers : int or None, default=25
        Draw only this many, the least accurate. None draws all.

    Attributes
    ----------
    points_, intervals_, spammers_ : matplotlib artists
    ax_, figure_ : matplotlib Axes and Figure

    See Also
    --------
    WorkerConfusionDisplay : Which mistakes one worker makes.

    Examples
    --------
    >>> from skcrowd import VoteAggregator
    >>> from skcrowd.crowds import SimulatedCrowd
    >>> from skcrowd.plotting import WorkerQualityDisplay
    >>> crowd = SimulatedCrowd(0.9, n_workers=5, spammer_share=0.2)
    >>> model = VoteAggregator().fit(crowd.sample([0, 1] * 100, random_state=0))
    >>> WorkerQualityDisplay.from_estimator(model).ax_.get_yticklabels()[0].get_text()
    '0'
    """

    report: pd.DataFrame
    _: KW_ONLY
    max_workers: int | None = 25

    def __post_init__(self) -> None:
        if self.report.empty:
            raise ValueError("There are no named workers to draw; give the votes a worker column.")
        if self.max_workers is not None:
            check_scalar(self.max_workers, "max_workers", Integral, min_val=1)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        predicate: Any = None,
        confidence: float = 0.9,
        max_workers: int | None = 25,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the workers of a fitted estimator.

        Parameters
        ----------
        estimator : estimator
            Any of skcrowd's that was fitted to votes, or a Pipeline that ends in one.
        predicate : hashable, optional
            Needed if there are several.
        confidence : float, default=0.9
            The level of the intervals.
        max_workers : int or None, default=25
            Draw only this many, the least accurate. None draws all.
        ax : matplotlib Axes, optional
            By default those of a new figure.
        **kwargs
            The style of the points.

        Returns
        -------
        WorkerQualityDisplay
        """
        report = describe_workers(_worker_model(estimator, predicate), confidence)
        return cls(report, max_workers=max_workers).plot(ax, **kwargs)

    def _draw(self, ax: Any, **kwargs: Any) -> None:
        shown = self.report.sort_values("accuracy", kind="stable").iloc[: self.max_workers]
        rows, accuracy = np.arange(len(shown)), shown["accuracy"].to_numpy()
        spam = shown["likely_spammer"].to_numpy()

        (self.points_,) = ax.plot(accuracy, rows, **{"marker": "o", "linestyle": "", **kwargs})
        self.intervals_ = ax.hlines(
            rows, shown["accuracy_lower"], shown["accuracy_upper"], color=self.points_.get_color()
        )
        (self.spammers_,) = ax.plot(
            accuracy[spam],
            rows[spam],
            "x",
            color="tab:red",
            markersize=11,
            markeredgewidth=2,
            label="Likely spammer" if spam.any() else None,
        )
        ax.set_yticks(rows, [str(worker) for worker in shown.index], **PLAIN)
        part = f" (the {len(shown)} least accurate of {len(self.report)})"
        ax.set(
            xlabel="Estimated accuracy",
            ylabel="Worker" + (part if len(shown) < len(self.report) else ""),
            ylim=(len(shown) - 0.5, -0.5),
        )


@dataclass(eq=False, repr=False)
class WorkerConfusionDisplay(Display):
    """The estimated ``P(label | true class)`` of one worker, or of the crowd.

    Colours always run from 0 to 1, so that several displays can be compared.

    Parameters
    ----------
    confusion : array-like of shape (n_classes, n_classes)
        True classes in rows.
    classes : array-like of shape (n_classes,)
        The names of the rows and columns.
    name : str, optional
        The title.

    Attributes
    ----------
    im_ : matplotlib AxesImage
    text_ : ndarray of shape (n_classes, n_classes)
        The matplotlib Text in each cell, or None beyond 12 classes.
    ax_, figure_ : matplotlib Axes and Figure

    See Also
    --------
    WorkerQualityDisplay : The accuracy of every worker.

    Examples
    --------
    >>> from skcrowd import VoteAggregator, Votes
    >>> from skcrowd.plotting import WorkerConfusionDisplay
    >>> votes = Votes.from_wide({"ann": list("aabb"), "bo": list("aabb"), "cy": list("abbb")})
    >>> display = WorkerConfusionDisplay.from_estimator(VoteAggregator().fit(votes), worker="cy")
    >>> display.confusion.sum(axis=1).round(6).tolist()
    [1.0, 1.0]
    """

    confusion: Any
    classes: Any
    _: KW_ONLY
    name: str | None = None

    def __post_init__(self) -> None:
        if np.shape(self.confusion) != (len(self.classes),) * 2:
            raise ValueError(
                f"confusion needs a row and a column for each of {len(self.classes)} classes; "
                f"got the shape {np.shape(self.confusion)}."
            )

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        worker: Any = None,
        predicate: Any = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw a confusion matrix of a fitted estimator.

        Parameters
        ----------
        estimator : estimator
            Any of skcrowd's that was fitted to votes, or a Pipeline that ends in one.
        worker : hashable, optional
            By default the crowd, which stands for any unseen or anonymous worker.
        predicate : hashable, optional
            Needed if there are several.
        ax : matplotlib Axes, optional
            By default those of a new figure.
        **kwargs
            Passed to ``imshow``, such as `cmap`.

        Returns
        -------
        WorkerConfusionDisplay
        """
        model = _worker_model(estimator, predicate)
        workers = model.workers_.tolist()
        if worker is None:
            confusion, name = model.crowd_confusion_, "The crowd"
        elif worker in workers:
            confusion, name = model.confusion_[workers.index(worker)], f"Worker {worker}"
        else:
            raise ValueError(f"No worker {worker!r} among those known: {preview(workers)}.")
        return cls(confusion, model.classes_, name=name).plot(ax, **kwargs)

    def _draw(self, ax: Any, **kwargs: Any) -> None:
        confusion, names = np.asarray(self.confusion), [str(label) for label in self.classes]
        self.im_ = ax.imshow(confusion, **{"cmap": "Blues", "vmin": 0, "vmax": 1, **kwargs})
        dark = self.im_.to_rgba(confusion)[..., :3].mean(axis=2) < 0.5
        self.text_ = np.empty(confusion.shape, dtype=object)
        for (row, column), rate in np.ndenumerate(confusion) if len(names) <= MAX_WRITTEN else ():
            color = "white" if dark[row, column] else "black"
            self.text_[row, column] = ax.text(
                column, row, f"{rate:.2f}", ha="center", va="center", color=color
            )
        step = ceil(len(names) / MAX_TICKS)
        ticks, rotation = range(0, len(names), step), 90 if len(names) > MAX_WRITTEN else 0
        ax.set_xticks(ticks, names[::step], rotation=rotation, **PLAIN)
        ax.set_yticks(ticks, names[::step], **PLAIN)
        ax.set(xlabel="Label given", ylabel="True class")
        ax.set_title(self.name, **PLAIN)


def _worker_model(estimator: Any, predicate: Any) -> WorkerModel:
    """Return the fitted worker model of `predicate`, which may be None if there is only one."""
    model = steps_of(estimator)[-1]
    check_is_fitted(model)
    if isinstance(model, ActiveCrowdClassifier) and predicate is not None:
        raise ValueError(f"A labelling has no predicates; leave out predicate={predicate!r}.")
    if not hasattr(model, "worker_models_"):
        raise TypeError(
            f"{type(model).__name__} has no model of the workers; expected an estimator that was "
            "fitted to votes, such as VoteAggregator."
        )
    models = model.worker_models_
    if predicate is None and len(models) == 1:
        return next(iter(models.values()))
    if predicate not in models:
        raise ValueError(f"predicate must be one of {preview(models, 20)}; got {predicate!r}.")
    return models[predicate]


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
