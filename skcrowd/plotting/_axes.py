"""The drawing that displays have in common."""

from types import ModuleType
from typing import Any

from skcrowd._utils import Array
from skcrowd._utils.optional import require

# Ids and names are the user's: "$5 to $10" is not a formula.
PLAIN = {"parse_math": False, "usetex": False}


def pyplot() -> ModuleType:
    """Import matplotlib, or say how to install it."""
    return require("matplotlib.pyplot", "plot")


def axes(ax: Any) -> Any:
    """Return `ax`, or the axes of a new figure."""
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax


def legend(ax: Any) -> None:
    """Draw a legend in plain text, if anything has a name."""
    if ax.get_legend_handles_labels()[0]:
        for text in ax.legend().get_texts():
            text.set(**PLAIN)


def mean_and_band(ax: Any, x: Array, scores: Array, **style: Any) -> tuple[Any, Any]:
    """Draw the mean of each row of `scores`, in a band of one standard deviation."""
    mean, spread = scores.mean(axis=1), scores.std(axis=1)
    (line,) = ax.plot(x, mean, **{"marker": "o", **style})
    band = ax.fill_between(
        x, mean - spread, mean + spread, color=line.get_color(), alpha=0.15, linewidth=0
    )
    return line, band
