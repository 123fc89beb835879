"""What a machine's score `s` says of an item: how it appears to voters, and what it truly is.

``P(apparent class | s) = (1 - sum(e)) softmax(slope s + intercept) + e``

A share of each class, its contamination rate, is invisible to the features and spread evenly over
the pool, so ``e = rate * base_rate``. Without it, a machine's surest mistakes would be blamed on
the voters, and nobody would look for what it cannot see.

The true class is the apparent one after a lean. Votes do not depend on that step, so they cannot
narrow its parameters: only trusted labels can. Arrays have the items along their last axis.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from skcrowd._model._lean import HIDDEN, Lean, class_softmax, take
from skcrowd._model._optimize import Derivatives, LogGamma, Normal, Parameters, contrasts
from skcrowd._model._priors import Priors
from skcrowd._utils import Array

# The slope is kept positive by a soft floor of this width.
FLOOR_WIDTH = 0.1
# For fitting, scores are rounded to this, so that many items become alike.
SCORE_STEP = 0.025
# Averages over the pool are taken on about this many rows, times two over the number of classes.
POOL_SAMPLE = 8000


def calibration_priors(priors: Priors, n_classes: int) -> dict[str, Normal]:
    """Return the prior of each array of parameters here, but for the intercept and the unit."""
    scalars = ("slope", "looks_slope", "pull", "base_pull", "truth_pull")
    normals = {name: Normal(*priors[name]) for name in scalars}
    by_class: dict[str, Callable[[Array, float], Normal]] = {
        "selection": contrasts,
        "looks_intercept": contrasts,
        "truth_slope": Normal,
        "contamination": LogGamma,
        "shared": LogGamma,
    }
    for name, kind in by_class.items():
        mean, std = priors[name]
        normals[name] = kind(np.full(n_classes, mean), std)
    return normals


def rounded(scores: Array) -> Array:
    """Round scores for fitting."""
    return np.round(scores / SCORE_STEP) * SCORE_STEP


def fingerprint(n_entries: int, salt: int) -> Array:
    """Return fixed numbers, whose product with a row all but identifies it."""
    return pd.util.hash_array(np.arange(1, n_entries + 1) + (salt << 32)) / 2.0**64


def merge_alike(keys: Array, weight: Array) -> tuple[Array, Array]:
    """Return one row of each key, and the total weight of that key."""
    which, distinct = pd.factorize(keys)
    example = np.empty(len(distinct), dtype=np.intp)
    example[which] = np.arange(len(keys))
    return example, np.bincount(which, weight)


@dataclass(frozen=True)
class ScoreDistribution:
    """The scores of a pool in brief: some rows, and the share of the pool that each stands for."""

    scores: Array
    shares: Array

    @classmethod
    def of(cls, scores: Array) -> Self:
        """Sum up the rows of `scores`."""
        some = rounded(scores[:: scores.size // (2 * POOL_SAMPLE) + 1])
        keys = some @ fingerprint(some.shape[1], salt=0)
        examples, shares = merge_alike(keys, np.full(len(some), 1 / len(some)))
        return cls(np.asfortranarray(some[examples]), shares)


@dataclass(frozen=True)
class ItemPrior:
    """What is known of items before their votes. In each array, one entry may serve all items."""

    apparent: Array  # the probability of each apparent class
    odds: Array  # of the lean from there to the true class
    truth_looks: Array  # the probabilities of what that lean draws from
    looks: Array  # the logits of what voters lean to
    given: Array | None = None  # probabilities of the true class, to take in place of its own

    def __getitem__(self, rows: slice | Array) -> Self:
        arrays = self.apparent, self.odds, self.truth_looks, self.looks
        given = None if self.given is None else take(self.given, rows)
        apparent, odds, truth_looks, looks = (take(each, rows) for each in arrays)
        return type(self)(apparent, odds, truth_looks, looks, given)

    @cached_property
    def truth(self) -> Lean:
        """The step from the apparent class to the true one."""
        return Lean.at_odds(self.odds, self.truth_looks)

    @cached_property
    def reversed(self) -> tuple[Array, Lean]:
        """The probability of each true class, and the step from it to the apparent class."""
        return self.truth.reversed(self.apparent)

    @property
    def proba(self) -> Array:
        """The probability of each true class."""
        return self.reversed[0] if self.given is None else self.given

    @property
    def appearance(self) -> Lean:
        """The step from the true class to the apparent one."""
        return self.reversed[1]

    def with_proba(self, proba: Array) -> Self:
        """Take the probabilities of the true class from elsewhere, with a row per item."""
        return replace(self, given=proba.T.clip(1e-300))

    def averaged(self, shares: Array) -> Self:
        """Return the prior of an item that is one of these, each with a share of the chance."""
        dropped = self.apparent * self.truth.rate + 1e-300
        apparent, drawn = self.apparent @ shares, (self.truth_looks * dropped.sum(axis=0)) @ shares
        rate, truth_looks = dropped @ shares / apparent, drawn / drawn.sum()
        odds = len(drawn) * truth_looks * rate / (1 - rate).clip(1e-12)
        looks = np.log(class_softmax(self.looks) @ shares)
        return type(self)(apparent[:, None], odds[:, None], truth_looks[:, None], looks[:, None])


@dataclass(frozen=True)
class PriorGradient:
    """The gradient of the log-likelihood by the logs of the arrays of an `ItemPrior`."""

    apparent: Array  # which is the expected count of each apparent class
    odds: Array
    truth_looks: Array
    looks: Array


class Calibration:
    """The prior of any items, under fixed parameters."""

    def __init__(self, parameters: Parameters, pool: ScoreDistribution) -> None:
        self.parameters, self.pool = parameters, pool
        self.slope = FLOOR_WIDTH * np.logaddexp(0, parameters["slope"] / FLOOR_WIDTH)
        self.of_pool = class_softmax(self.logits(pool.scores.T))
        self.contamination = expit(parameters["contamination"])
        self.invisible = self.contamination * (self.of_pool @ pool.shares)

    def logits(self, scores: Array) -> Array:
        """Return those of the apparent class, on an item that the machine can see."""
        return self.slope * scores + self.parameters["intercept"][:, None]

    def prior(self, scores: Array) -> ItemPrior:
        """Return the prior of items whose scores are in rows."""
        return Calibrated(self, scores).prior

    def shared_unit(self, error_rate: float) -> Array:
        """Return the odds at which all voters are misled about as often as one of them errs.

        The number of items that falsely appear as a class is then in proportion to ``p (1 - p)``,
        where `p` is its frequency, so that a rare class is not swamped.
        """
        items = Calibrated(self, self.pool.scores)
        apparent, looks = items.apparent, items.prior.truth_looks
        per_odds = (apparent * (1 - looks) / (len(looks) * looks)) @ self.pool.shares
        frequency = apparent @ self.pool.shares
        wanted = error_rate * frequency * (1 - frequency) * len(looks) / max(len(looks) - 1, 1)
        return wanted / per_odds.clip(1e-300)


class Calibrated:
    """The prior of some items, and its derivatives. Those `selected` have their own offset."""

    def __init__(
        self, calibration: Calibration, scores: Array, selected: Array | None = None
    ) -> None:
        self.calibration, self.selected = calibration, selected
        self.scores, parameters = np.ascontiguousarray(scores.T), calibration.parameters
        self.logits = calibration.logits(self.scores)
        offset = 0 if selected is None else np.outer(parameters["selection"], selected)
        self.visible = class_softmax(self.logits + offset)
        invisible = calibration.invisible[:, None]
        self.apparent = (1 - invisible.sum()) * self.visible + invisible

        log_odds = parameters["shared"][:, None] - parameters["truth_slope"][:, None] * self.scores
        odds = parameters["shared_unit"][:, None] * np.exp(log_odds)
        truth_looks = class_softmax(parameters["truth_pull"] * self.logits)
        slope = parameters["pull"] * calibration.slope + parameters["looks_slope"]
        intercept = (
            parameters["base_pull"] * parameters["intercept"] + parameters["looks_intercept"]
        )
        looks = slope * self.scores + intercept[:, None]
        self.prior = ItemPrior(self.apparent, odds, truth_looks, looks)

    def derivatives(self, by: PriorGradient) -> Derivatives:
        """Differentiate the expected log-likelihood."""
        calibration, scores, visible = self.calibration, self.scores, self.visible
        parameters, pool, invisible = (
            calibration.parameters,
            calibration.pool,
            calibration.invisible,
        )
        if scores.shape[1] == 1:
            by = PriorGradient(*(a.sum(axis=1, keepdims=True) for a in vars(by).values()))
        by_odds, by_truth = by.odds, by.truth_looks
        by_apparent = by.apparent / self.apparent
        by_apparent -= (visible * by_apparent).sum(axis=0)
        by_visible = (1 - invisible.sum()) * visible * by_apparent
        by_logits = by_visible + parameters["truth_pull"] * by_truth
        by_base_rates = by_apparent.sum(axis=1) * calibration.contamination
        by_pool = by_base_rates[:, None] - by_base_rates @ calibration.of_pool
        by_pool *= calibration.of_pool * pool.shares

        by_looks_slope, by_looks = np.vdot(by.looks, scores), by.looks.sum(axis=1)
        by_slope = np.vdot(by_logits, scores) + np.vdot(by_pool, pool.scores.T)
        steepness = expit(parameters["slope"] / FLOOR_WIDTH)
        by_contamination = by_apparent * (invisible * (1 - calibration.contamination))[:, None]
        by_intercept = by_logits.sum(axis=1) + by_pool.sum(axis=1)
        gradient = {
            "slope": steepness * (by_slope + parameters["pull"] * by_looks_slope),
            "intercept": by_intercept + parameters["base_pull"] * by_looks,
            "contamination": by_contamination.sum(axis=1),
            "shared": by_odds.sum(axis=1),
            "truth_slope": -(by_odds * scores).sum(axis=1),
            "looks_slope": by_looks_slope,
            "looks_intercept": by_looks,
        }
        # The class is hidden, so an item holds about half the information that it would.
        weight = by.apparent.sum(axis=0).clip(1e-12)
        variance = visible * (1 - visible) * weight / 2
        of_slope, of_intercept = 2 * np.vdot(variance, scores**2), variance.sum(axis=1)
        information = {
            "slope": steepness**2 * of_slope,
            "intercept": of_intercept,
            "contamination": by_contamination**2 @ (1 / weight),
            "shared": by_odds**2 @ (1 / weight),
            "truth_slope": (by_odds * scores) ** 2 @ (1 / weight),
            "looks_slope": HIDDEN * of_slope,
            "looks_intercept": HIDDEN * of_intercept,
        }
        if self.selected is not None:
            gradient["selection"] = by_visible @ self.selected
            information["selection"] = 2 * variance @ self.selected
        return Derivatives(0.0, gradient, information)
