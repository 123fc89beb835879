"""`WorkerQualityDisplay`: whom to trust."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from skcrowd.plotting._display import PLAIN, Display
from skcrowd.plotting._estimators import worker_model
from skcrowd.workers import describe_workers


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
        estimator : any fitted estimator of skcrowd, or a Pipeline that ends in one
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
        report = describe_workers(worker_model(estimator, predicate), confidence)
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
