"""What displays have in common."""

from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any, Self

from skcrowd._utils.estimators import steps_of
from skcrowd._utils.optional import require
from skcrowd.active import ActiveCrowdClassifier, ActiveHybridClassifier

# Ids and names are the user's: "$5 to $10" is not a formula.
PLAIN = {"parse_math": False, "usetex": False}


class Display(ABC):
    """Numbers that can be drawn, again and again."""

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default those of a new figure.
        **kwargs
            The style of the lines or points, such as `color`, or of a matrix, such as `cmap`.

        Returns
        -------
        self
        """
        self.ax_ = pyplot().subplots(layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        self._draw(self.ax_, **kwargs)
        if self.ax_.get_legend_handles_labels()[0]:
            for text in self.ax_.legend().get_texts():
                text.set(**PLAIN)
        return self

    @abstractmethod
    def _draw(self, ax: Any, **kwargs: Any) -> None:
        """Add the artists and name the axes."""


def pyplot() -> ModuleType:
    """Import matplotlib, or say how to install it."""
    return require("matplotlib.pyplot", "plot")


def active_classifier(estimator: Any) -> ActiveCrowdClassifier | ActiveHybridClassifier:
    """Return the classifier that buys the votes."""
    model = steps_of(estimator)[-1]
    if not isinstance(model, ActiveCrowdClassifier | ActiveHybridClassifier):
        raise TypeError(
            "Expected an ActiveHybridClassifier or an ActiveCrowdClassifier, or a Pipeline that "
            f"ends in one; got {type(model).__name__}."
        )
    return model
