"""Who can be asked and on what terms, and the money that they are paid in."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from skcrowd._utils import Array, check_whole, preview
from skcrowd.votes import READING

# Prices are whole multiples of this, so that money adds up exactly.
SMALLEST_COIN, MAX_PRICE = 1e-6, 1e6
MAX_WORKERS = 1000


@dataclass(frozen=True)
class Worker:
    """A person, a model or an open crowd, as an entry of an active classifier's ``workers``.

    Parameters
    ----------
    price : float, default=1.0
        What one request costs, in the unit of the budget, with up to six decimals. It may be 0
        only if the number of requests is bounded, as it is without `many`.
    accuracy : float, optional
        How often the worker is right, independently of all others. Learned unless stated. A worker
        of accuracy 1 is overruled only by a gold label.
    capacity : int, optional
        The most requests that the worker takes.
    many : bool, default=False
        The name stands for an open crowd, which can vote on one question any number of times.
    reads : bool, default=False
        The worker answers the whole rule at once, and not one predicate at a time.

    See Also
    --------
    skcrowd.llm.LanguageModel : A worker that answers for itself.

    Examples
    --------
    >>> from skcrowd.workers import Worker
    >>> workers = {"crowd": Worker(0.05, many=True), "expert": Worker(2, accuracy=1, capacity=100)}
    >>> workers["expert"].price
    2
    """

    price: float = 1.0
    _: KW_ONLY
    accuracy: float | None = None
    capacity: int | None = None
    many: bool = False
    reads: bool = False
    is_paid_by_token: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not isinstance(self.price, Real) or not 0 <= self.price <= MAX_PRICE:
            raise ValueError(f"price must be from 0 to {MAX_PRICE:,.0f}; got {self.price!r}.")
        if abs(self.price - round(self.price, 6)) > SMALLEST_COIN / 1000:
            raise ValueError(f"price has more than six decimals; round {self.price!r}.")
        if self.accuracy is not None and not 0 < self.accuracy <= 1:
            raise ValueError(f"accuracy must be above 0 and at most 1; got {self.accuracy!r}.")
        if self.capacity is not None:
            check_whole(self.capacity, "capacity", 0)
        if not self.price and self.many and self.capacity is None:
            raise ValueError(
                "A free crowd would be asked without end; give it a price or capacity."
            )


def coins(amount: Any) -> Any:
    """Return money as a whole number of the smallest coin."""
    return np.round(np.asarray(amount, dtype=float) / SMALLEST_COIN).astype(np.int64)


def money(n_coins: int) -> Any:
    """Return coins in the budget's unit, as an integer if they are whole."""
    whole, rest = divmod(n_coins, int(coins(1)))
    return n_coins / int(coins(1)) if rest else whole


@dataclass(frozen=True)
class Team:
    """The workers who can be asked, with an entry each in every array."""

    names: Array  # one None, if no workers are named
    price: Array  # in coins
    capacity: Array
    many: Array
    reads: Array
    by_token: Array  # whether the price only holds budget, and tokens are what is charged
    accuracy: dict[Any, float | None]

    @classmethod
    def of(cls, workers: Mapping[Any, Worker] | None) -> Self:
        """Validate the ``workers`` parameter. Without it, there is one anonymous crowd."""
        if workers is not None:
            if not isinstance(workers, Mapping) or not all(
                isinstance(worker, Worker) for worker in workers.values()
            ):
                raise TypeError(f"workers must be a dict of Worker by name; got {workers!r}.")
            if not 1 <= len(workers) <= MAX_WORKERS or {None, ""} & set(workers):
                raise ValueError(
                    f"workers must have 1 to {MAX_WORKERS:,} entries, each with a name; "
                    f"got {len(workers)}: [{preview(workers)}]."
                )
        terms = workers or {None: Worker(many=True)}
        return cls(
            np.fromiter(terms, dtype=object),
            coins([worker.price for worker in terms.values()]),
            np.array([np.inf if w.capacity is None else w.capacity for w in terms.values()]),
            np.array([worker.many for worker in terms.values()], dtype=bool),
            np.array([worker.reads for worker in terms.values()], dtype=bool),
            np.array([worker.is_paid_by_token for worker in terms.values()], dtype=bool),
            {name: worker.accuracy for name, worker in (workers or {}).items()},
        )

    def __len__(self) -> int:
        return len(self.names)

    def takes(self, questions: Any) -> Array:
        """Return whether each worker (columns) answers each question (rows)."""
        is_reading = np.array([question == READING for question in questions])
        return (is_reading[:, None] == self.reads) | (len(questions) == 1)

    @property
    def is_named(self) -> bool:
        """Whether requests name their worker."""
        return bool(self.accuracy)

    @cached_property
    def fee(self) -> Array:
        """The coins that a vote by each is charged."""
        return self.price * ~self.by_token

    @cached_property
    def cheapest_crowd(self) -> int:
        """The number of the cheapest open crowd, or -1 if there is none."""
        return int(min(np.flatnonzero(self.many), key=self.price.__getitem__, default=-1))

    @property
    def lowest_price(self) -> float:
        """The price of the cheapest worker who is not free, in the budget's unit."""
        return float(min(self.price[self.price > 0], default=coins(1)) * SMALLEST_COIN)

    @property
    def unit_price(self) -> Array:
        """The prices to divide gains by, in the budget's unit. Free workers come first."""
        return self.price.clip(1) * SMALLEST_COIN
