"""Policies that split a budget between teaching the machines and deciding items.

A policy maps a read-only `Context` to the probability that the next round learns. All are from
Krivosheev, Casati and Bozzon, "Active Hybrid Classification".
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

__all__ = [
    "Adaptive",
    "AlwaysExploit",
    "AlwaysLearn",
    "Context",
    "Exp3",
    "FixedSwitch",
    "Policy",
    "Round",
    "Stochastic",
]


@dataclass(frozen=True)
class Round:
    """One finished round: a row of an active classifier's ``history_``.

    Attributes
    ----------
    arm : {"open", "learn", "exploit"}
        An opening round, if `opening_votes` asks for one, is random whatever the policy.
    learn_probability : float
        What the policy said.
    n_votes, total_votes : int
        Votes received in this round, and up to its end.
    n_learned, n_decided : int
        Items picked for learning so far, and items that are 99% sure either way.
    expected_precision, expected_recall, expected_f_beta : float
        The model's estimate for the pool, were the run to stop here.
    machine_f_beta : float
        The same for the machines alone. After a learning round it is estimated again for the
        earlier learning rounds, from all the votes so far, which makes it a learning curve.
    expected_cost : float
        About how many votes it would take to decide every open item.
    expected_accuracy : float
        In place of precision, recall and F-beta, for :class:`~skcrowd.ActiveCrowdClassifier`. Its
        `machine_f_beta` is the machine's expected accuracy.
    cost : float
        What the votes of this round cost.
    votes_by_worker : dict
        How many of them each of the `workers` gave.

    Examples
    --------
    >>> from skcrowd.policies import Round
    >>> Round("learn", n_votes=300).arm
    'learn'
    """

    arm: str
    learn_probability: float = 1.0
    n_votes: int = 0
    total_votes: int = 0
    n_learned: int = 0
    n_decided: int = 0
    expected_precision: float = 0.0
    expected_recall: float = 0.0
    expected_f_beta: float = 0.0
    machine_f_beta: float = 0.0
    expected_cost: float = 0.0
    expected_accuracy: float = 0.0
    cost: float = 0.0
    votes_by_worker: dict[Any, int] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Context:
    """What a policy may know before a round.

    Attributes
    ----------
    n_items : int
        The size of the pool.
    budget, spent : float
        What may be spent in all, and what is paid or promised: in votes, or in the workers' prices.
    n_learned : int
        Items picked for learning so far.
    history : tuple of Round
        The rounds so far, oldest first.

    Examples
    --------
    >>> from skcrowd.policies import Context
    >>> Context(n_items=100, budget=300, spent=60).history
    ()
    """

    n_items: int
    budget: float
    spent: float = 0
    n_learned: int = 0
    history: tuple[Round, ...] = ()


class Policy(BaseEstimator, ABC):
    """Base class of policies. A plain function of the context works too, but cannot be searched.

    See Also
    --------
    Context : What a policy is told.

    Examples
    --------
    >>> from skcrowd.policies import Context, Policy
    >>> class Fading(Policy):
    ...     def __call__(self, context):
    ...         return 1 - context.spent / context.budget
    >>> Fading()(Context(n_items=100, budget=200, spent=50))
    0.75
    """

    @abstractmethod
    def __call__(self, context: Context) -> float:
        """Return the probability that the next round learns."""


class AlwaysLearn(Policy):
    """Spend everything on teaching the machines, going over the pool again if votes are left.

    Examples
    --------
    >>> from skcrowd.policies import AlwaysLearn, Context
    >>> AlwaysLearn()(Context(n_items=100, budget=200))
    1.0
    """

    def __call__(self, context: Context) -> float:
        """Return one."""
        return 1.0


class AlwaysExploit(Policy):
    """Spend everything on deciding items.

    Examples
    --------
    >>> from skcrowd.policies import AlwaysExploit, Context
    >>> AlwaysExploit()(Context(n_items=100, budget=200))
    0.0
    """

    def __call__(self, context: Context) -> float:
        """Return zero."""
        return 0.0


class FixedSwitch(Policy):
    """Learn first, then exploit.

    Parameters
    ----------
    switch_point : float, default=0.03
        The share to spend on learning. See :doc:`/paper` for when it matters.
    share_of : {"budget", "items"}, default="budget"
        Whether that is a share of the money spent, or of the pool that learning has picked.

    See Also
    --------
    Adaptive : Find the switch point during the run.

    Examples
    --------
    >>> from skcrowd.policies import Context, FixedSwitch
    >>> [FixedSwitch(0.2)(Context(n_items=100, budget=200, spent=n)) for n in (39, 40)]
    [1.0, 0.0]
    """

    def __init__(self, switch_point: float = 0.03, *, share_of: str = "budget") -> None:
        self.switch_point = switch_point
        self.share_of = share_of

    def __call__(self, context: Context) -> float:
        """Return one before the switch point and zero from it on."""
        if not 0 <= self.switch_point <= 1:
            raise ValueError(
                f"switch_point must be between 0 and 1; got {self.switch_point}. For 20%, give 0.2."
            )
        shares = {
            "budget": context.spent / context.budget,
            "items": context.n_learned / context.n_items,
        }
        if self.share_of not in shares:
            raise ValueError(f"share_of must be 'budget' or 'items'; got {self.share_of!r}.")
        return float(shares[self.share_of] < self.switch_point)


class Stochastic(Policy):
    """Learn with the same probability in every round.

    Parameters
    ----------
    learn_probability : float, default=0.2
        The chance that a round learns, from 0 to 1.

    See Also
    --------
    Exp3 : Learn that probability during the run.

    Examples
    --------
    >>> from skcrowd.policies import Context, Stochastic
    >>> Stochastic(0.3)(Context(n_items=100, budget=200))
    0.3
    """

    def __init__(self, learn_probability: float = 0.2) -> None:
        self.learn_probability = learn_probability

    def __call__(self, context: Context) -> float:
        """Return the fixed probability."""
        return check_scalar(self.learn_probability, "learn_probability", Real, min_val=0, max_val=1)


class Adaptive(Policy):
    """Learn while the machines keep improving, and the budget has votes to spare.

    The trend is the relative gain in the machines' estimated F-beta per learning round, with the
    earlier and the later machines judged by the same, latest beliefs. The paper's 2% rule is
    ``Adaptive(window=1, min_items=500)``.

    Votes that decide items train the machines too. So learning also ends, whatever the trend, once
    the rest of the budget is less than the expected cost of deciding the open items.

    Parameters
    ----------
    min_gain : float, default=0.02
        The trend below which learning no longer pays.
    window : int, default=3
        The number of learning rounds that the trend is averaged over.
    min_items : int, default=0
        Learn from this many items, or from the whole of a smaller pool, whatever the trend.
    mapping : {"step", "logistic"} or callable, default="step"
        Turns the trend into a probability. Both named ones are centred on `min_gain`.

    See Also
    --------
    FixedSwitch : Learn for a share of the budget that is set beforehand.

    Examples
    --------
    >>> from skcrowd.policies import Adaptive, Context, Round
    >>> history = tuple(Round("learn", machine_f_beta=f) for f in (0.5, 0.6, 0.606))
    >>> [Adaptive(window=1)(Context(100, 200, history=history[:n])) for n in (2, 3)]
    [1.0, 0.0]
    """

    def __init__(
        self,
        min_gain: float = 0.02,
        *,
        window: int = 3,
        min_items: int = 0,
        mapping: str | Callable[[float], float] = "step",
    ) -> None:
        self.min_gain = min_gain
        self.window = window
        self.min_items = min_items
        self.mapping = mapping

    def __call__(self, context: Context) -> float:
        """Map the smoothed trend to a probability."""
        check_scalar(self.window, "window", Integral, min_val=1)
        if not self.min_gain > 0:
            raise ValueError(f"min_gain must be above 0; got {self.min_gain}.")
        if not callable(self.mapping) and self.mapping not in ("step", "logistic"):
            raise ValueError(
                f"mapping must be 'step', 'logistic' or a function; got {self.mapping!r}."
            )
        if context.n_learned < min(self.min_items, context.n_items):
            return 1.0
        if not _has_votes_to_spare(context):
            return 0.0
        gains = [
            after.machine_f_beta / max(before.machine_f_beta, 1e-12) - 1
            for before, after in pairwise(context.history)
            if after.arm == "learn"
        ]
        if len(gains) < self.window:
            return 1.0
        trend = float(np.mean(gains[-self.window :]))
        if callable(self.mapping):
            return self.mapping(trend)
        if self.mapping == "step":
            return float(trend >= self.min_gain)
        return float(expit(2 * (trend / self.min_gain - 1)))


def _has_votes_to_spare(context: Context) -> bool:
    """Say whether the rest of the budget buys the votes that were needed when learning ended."""
    taught = [each for each in context.history if each.arm != "exploit"]
    if not taught or not context.history[-1].total_votes:
        return True
    price = context.spent / context.history[-1].total_votes
    return taught[-1].expected_cost * price <= context.budget - context.spent


class Exp3(Policy):
    """Treat the two arms as an adversarial bandit (Auer et al., 2002).

    An arm's reward is the share of the expected cost of classifying the pool that its round took
    away, divided by the share of the budget that the round used, and clipped to [0, 1].

    Parameters
    ----------
    gamma : float, default=0.2
        The probability of choosing an arm at random, whatever the weights.

    See Also
    --------
    Stochastic : Learn with a fixed probability.

    Examples
    --------
    >>> from skcrowd.policies import Context, Exp3, Round
    >>> history = (Round("open", expected_cost=400), Round("learn", 0.5, 20, expected_cost=300))
    >>> round(Exp3(0.2)(Context(n_items=100, budget=200, history=history)), 3)
    0.54
    """

    def __init__(self, gamma: float = 0.2) -> None:
        self.gamma = gamma

    def __call__(self, context: Context) -> float:
        """Return ``(1 - gamma) w_learn / (w_learn + w_exploit) + gamma / 2``."""
        check_scalar(self.gamma, "gamma", Real, min_val=0, max_val=1, include_boundaries="right")
        lead = 0.0  # log(w_learn / w_exploit)
        for before, after in pairwise(context.history):
            fall = 1 - after.expected_cost / max(before.expected_cost, 1e-12)
            reward = np.clip(fall * context.budget / max(after.n_votes, 1), 0, 1)
            chance = (
                after.learn_probability if after.arm == "learn" else after.learn_probability - 1
            )
            if after.arm != "open" and chance:  # zero if there was nothing left to learn
                lead += 0.5 * self.gamma * reward / chance
        return float((1 - self.gamma) * expit(lead) + self.gamma / 2)
