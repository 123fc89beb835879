"""What `Votes` turn into in an array, and the error for a tool that takes that for labels."""

from dataclasses import dataclass
from inspect import currentframe
from traceback import walk_stack
from typing import Any

NOT_LABELS = (
    "Votes are not class labels, and this tool or scorer needs one label per item. Give it "
    "skcrowd.model_selection.WithVotes(model, votes) as the estimator, and plain labels as y, such "
    "as VoteAggregator().fit(votes).predict(votes). To search on votes alone, leave scoring unset."
)


@dataclass(frozen=True, eq=False, slots=True)
class VoteRow:
    """One row of a `Votes` that has been converted to an array."""

    source: Any  # the Votes
    row: int

    def __lt__(self, other: object) -> bool:
        raise ValueError(NOT_LABELS)  # scikit-learn's encoders would replace a TypeError

    def __float__(self) -> float:
        raise ValueError(NOT_LABELS)

    def __getattr__(self, name: str) -> Any:
        # scikit-learn's `type_of_target` probes the first label, and says "unknown". That suits
        # `check_cv`, which falls back on plain folds. Any other caller would fail and not say why.
        frame = currentframe()
        caller = frame.f_back.f_code.co_name if frame and frame.f_back else None
        if caller == "type_of_target" and not is_called_by("sklearn.model_selection", "check_cv"):
            raise ValueError(NOT_LABELS)
        raise AttributeError(name)


def is_called_by(package: str, function: str | None = None) -> bool:
    """Say whether some function of a package, or the named one, is among the callers."""
    return any(
        frame.f_globals.get("__name__", "").startswith(package)
        and function in (None, frame.f_code.co_name)
        for frame, _ in walk_stack(currentframe())
    )
