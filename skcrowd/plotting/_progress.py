"""`ProgressDisplay`: a run, round by round."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from skcrowd.plotting._display import Display, active_classifier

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
