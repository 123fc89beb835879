"""Displays of the workers: whom to trust, and which mistakes they make."""

from dataclasses import KW_ONLY, dataclass
from math import ceil
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from skcrowd._utils import preview
from skcrowd._utils.estimators import steps_of
from skcrowd.active import ActiveCrowdClassifier
from skcrowd.plotting._display import PLAIN, Display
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
