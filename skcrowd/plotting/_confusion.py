"""`WorkerConfusionDisplay`: which mistakes a worker makes."""

from dataclasses import KW_ONLY, dataclass
from math import ceil
from typing import Any, Self

import numpy as np

from skcrowd._utils import preview
from skcrowd.plotting._display import PLAIN, Display
from skcrowd.plotting._estimators import worker_model

# Beyond these many classes, values and names would overlap.
MAX_WRITTEN, MAX_TICKS = 12, 25


@dataclass(eq=False, repr=False)
class WorkerConfusionDisplay(Display):
    """The estimated ``P(label | true class)`` of one worker, or of the crowd.

    Colours always run from 0 to 1, so that several displays can be compared.

    Parameters
    ----------
    confusion : array-like of shape (n_classes, n_classes)
        True classes in rows.
    classes : array-like of shape (n_classes,)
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
        estimator : any fitted estimator of skcrowd, or a Pipeline that ends in one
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
        model = worker_model(estimator, predicate)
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
