"""What a campaign is asked to do, and with what."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from math import inf
from numbers import Integral
from typing import Any, Self

from sklearn.utils import check_scalar

from skcrowd._utils import preview
from skcrowd.campaign._storage import Database, read_settings
from skcrowd.hybrid._base import MAX_PREDICATES
from skcrowd.hybrid._beliefs import Goal

MAX_VOTES = 10**9
ADJUSTABLE = ("budget", "beta", "target_recall", "screeners", "model_voters", "require_human")


@dataclass
class Settings:
    """The rows of the settings table, validated and in the types that JSON holds."""

    predicates: list[str]
    budget: float
    price: float | None
    beta: float
    target_recall: float | None
    screeners: list[str]
    model_voters: dict[str, str | None]
    require_human: bool
    random_state: int
    custom_features: bool
    custom_model: str | None

    def __post_init__(self) -> None:
        self.predicates = _names(self.predicates, "predicates")
        if not 1 <= len(self.predicates) <= MAX_PREDICATES:
            raise ValueError(
                f"Expected 1 to {MAX_PREDICATES} predicates, got {len(self.predicates)}."
            )
        self.screeners = _names(self.screeners, "screeners")
        names = _names(self.model_voters, "model_voters")
        groups = self.model_voters.values() if isinstance(self.model_voters, Mapping) else ()
        self.model_voters = dict.fromkeys(names) | dict(zip(names, groups, strict=False))
        if both := sorted(set(self.screeners) & set(names)):
            raise ValueError(f"{preview(both)} cannot be both a screener and a model voter.")

        self.budget, self.beta = float(self.budget), float(self.beta)
        if self.price is not None:
            self.price = float(self.price)
            if not 0 < self.price < inf:
                raise ValueError(f"price must be a number above 0; got {self.price:g}.")
        if not len(self.predicates) <= self._affordable <= MAX_VOTES:
            raise ValueError(
                f"A budget of {self.budget:g} buys {self._affordable:g} votes; expected from "
                f"{len(self.predicates)}, one for each predicate, to {MAX_VOTES:,}."
            )
        Goal(self.beta, self.target_recall)
        check_scalar(self.random_state, "random_state", Integral, min_val=0, max_val=2**31)
        self.random_state, self.require_human = int(self.random_state), bool(self.require_human)

    @classmethod
    def read(cls, db: Database) -> Self:
        """Load the settings of a campaign."""
        stored = read_settings(db)
        return cls(**{field.name: stored[field.name] for field in fields(cls)})

    @property
    def max_votes(self) -> int:
        """The budget, in votes."""
        return int(self._affordable)

    @property
    def _affordable(self) -> float:
        return round(self.budget / (self.price or 1), 6)  # 0.3 / 0.1 is 2.999...


def _names(values: Any, what: str) -> list[str]:
    if isinstance(values, str):
        raise ValueError(f"{what} must be a list; got the text {values!r}. Put it in a list.")
    names = [str(value).strip() for value in values]
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        raise ValueError(f"{what} must be distinct and not blank; got {preview(names, 20)}.")
    return names
