"""`SwitchPointDisplay`: how much of a budget to spend on learning."""

from collections import defaultdict
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcrowd._utils import preview
from skcrowd.plotting._display import PLAIN, Display, mean_and_band


@dataclass(eq=False, repr=False)
class SwitchPointDisplay(Display):
    """The scores of a search over the switch point of :class:`~skcrowd.policies.FixedSwitch`.

    Candidates that differ in nothing else share a line: the mean over repeats, in a band of one
    standard deviation.

    Parameters
    ----------
    switch_points : array-like of shape (n_candidates,)
    scores : array-like of shape (n_candidates, n_repeats)
    names : list of str, optional
        The line that each candidate belongs to. By default there is one.
    score_name : str, default="Score"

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
            mean_and_band(ax, points[rows], scores[rows], **{"label": name, **kwargs})
            for name, rows in lines.items()
        ]
        self.lines_, self.bands_ = [line for line, _ in drawn], [band for _, band in drawn]
        ax.set_xlabel("Switch point (share spent on learning)")
        ax.set_ylabel(self.score_name, **PLAIN)
