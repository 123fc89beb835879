"""The consensus: the class that the voters would settle on, and how hard an item is for them.

The machine's score gives each class a probability ``p``. An item is hard if its class wins by a
small margin, and a multinomial logit says how likely each margin is::

    P(class z, margin > m) = expit(logit(p[z]) - m)

An item's *state* is its class and its level of difficulty. Arrays have the items last.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from skcrowd._model._design import Design
from skcrowd._model._emission import LEAST_LOG, Emission, emission_of
from skcrowd._model._optimize import Derivatives, Parameters, add, grown
from skcrowd._utils import Array
from skcrowd.votes import MISSING

# The least margin of a hard, a middling and an easy item, in units of the ambiguity.
MARGINS = np.array([0.0, 1.0, 3.5])
# The slope is kept positive by a soft floor of this width.
FLOOR_WIDTH = 0.1
# For fitting, scores are rounded to this, so that many items become alike.
SCORE_STEP = 0.025
# Items are taken in chunks of about this many states in all, which bounds the memory.
CHUNK_STATES = 2**18


def class_softmax(logits: Array) -> Array:
    """Return the softmax over the first axis, kept above zero."""
    odds = logits - logits.max(axis=0)
    np.exp(np.maximum(odds, LEAST_LOG / 2, out=odds), out=odds)
    odds /= odds.sum(axis=0)
    return odds


def slope_of(parameters: Parameters) -> float:
    """Return the slope, kept above zero: held-out scores of noise would tell against the votes."""
    return float(FLOOR_WIDTH * np.logaddexp(0, parameters["slope"] / FLOOR_WIDTH))


def class_logits_of(parameters: Parameters, scores: Array) -> Array:
    """Return ``intercept + slope * scores``."""
    return slope_of(parameters) * scores + parameters["intercept"][:, None].astype(scores.dtype)


class StatePrior:
    """``P(class, level | score)`` of some items, as `proba`, and its derivatives."""

    def __init__(self, parameters: Parameters, scores: Array, n_levels: int) -> None:
        self.parameters, self.scores = parameters, scores
        self.classes = class_softmax(class_logits_of(parameters, scores))
        self.margins = np.exp(parameters["log_ambiguity"].clip(-12, 2)) * MARGINS[:n_levels]
        self.factors = np.exp(self.margins).astype(scores.dtype)[:, None]
        p = self.classes[:, None]
        self.q = np.maximum(1 - p, np.finfo(p.dtype).eps)
        self.inverse = 1 / (p + self.q * self.factors)
        self.at_least = p * self.inverse  # P(class, this level or an easier one)
        # These are the differences of `at_least`, in a form that rounding cannot cancel.
        self.proba = self.at_least.copy()
        self.proba[:, :-1] *= self.q * np.diff(self.factors, axis=0) * self.inverse[:, 1:]

    def derivatives(self, by_proba: Array, weight: Array) -> Derivatives:
        """Carry the gradient by `proba` on to the parameters. Each item has a `weight`."""
        if self.scores.shape[1] == 1:  # all items share a prior
            by_proba, weight = by_proba.sum(axis=2, keepdims=True), weight.sum(keepdims=True)
        by_at_least = by_proba.copy()
        by_at_least[:, 1:] -= by_proba[:, :-1]
        by_at_least *= self.at_least * self.inverse
        by_at_least *= self.factors  # now by the logit of `at_least`, and divided by q
        by_classes = by_at_least.sum(axis=1)
        by_logits = by_classes - self.classes * by_classes.sum(axis=0)
        by_margin = np.einsum("zdn,zn->d", by_at_least, self.q[:, 0])
        steepness = expit(self.parameters["slope"] / FLOOR_WIDTH)
        gradient = {
            "intercept": by_logits.sum(axis=1),
            "slope": steepness * np.vdot(by_logits, self.scores),
            "log_ambiguity": -by_margin @ self.margins,
        }

        def information() -> Parameters:
            # Votes leave the level in doubt, so they hold less than it would.
            variance = self.classes * self.q[:, 0] * weight
            of_margins = (self.at_least * (1 - self.at_least)).sum(axis=0) @ weight / 2
            return {
                "intercept": variance.sum(axis=1),
                "slope": np.vdot(variance, self.scores**2),
                "log_ambiguity": of_margins @ self.margins,
            }

        return Derivatives(0.0, gradient, information)


def likelihood(log_likelihood: Array) -> tuple[Array, Array]:
    """Return ``exp(log_likelihood - top)`` in its place, and each item's greatest entry `top`."""
    top = log_likelihood.max(axis=(0, 1))
    log_likelihood -= top
    np.maximum(log_likelihood, LEAST_LOG / 2, out=log_likelihood)
    return np.exp(log_likelihood, out=log_likelihood), top


def known_log_likelihood(design: Design) -> Array:
    """Return the log-likelihood of the trusted labels and the direct evidence, by class."""
    is_other = design.trusted != np.arange(design.n_classes)[:, None]
    of_trusted = np.where(is_other & (design.trusted != MISSING), -np.inf, 0)
    return of_trusted if design.direct is None else of_trusted + design.direct


def consensus(design: Design, prior: Array, emission: Emission, shared_error: float) -> Array:
    """Return ``P(class | votes)``, from the `prior` of each state.

    With probability `shared_error`, an item's votes are worth only one of them, by any voter.
    """
    joint = (likelihood(emission.log_likelihood(design))[0] * prior).sum(axis=1)
    proba = joint / joint.sum(axis=0)
    if not shared_error:
        return proba
    counts = design.by_label()
    n_votes = counts.sum(axis=0)
    rates = np.exp(emission.log_rates(np.array([0]))).reshape(-1, design.n_classes)
    of_labels = rates.T @ prior.reshape(len(rates), -1)
    of_one = rates @ (counts / (n_votes.clip(1) * of_labels))
    together = (of_one.reshape(*prior.shape[:2], -1) * prior).sum(axis=1)
    return proba + shared_error * (n_votes > 1.001) * (together - proba)


def chunks_of(design: Design, n_levels: int) -> list[slice]:
    """Split the items into parts that fit the cache, unless the table of rates is far larger."""
    size = max(CHUNK_STATES // (n_levels * design.n_classes), design.matrix.shape[1] // 2)
    return [slice(start, start + size) for start in range(0, len(design), size)]


def take(scores: Array, rows: slice | Array) -> Array:
    """Take some items, unless all of them share one entry."""
    if scores.shape[-1] == 1:
        return scores
    return scores[:, rows].copy() if isinstance(rows, slice) else scores.take(rows, axis=1)


def fingerprint(n_entries: int, salt: int) -> Array:
    """Return fixed numbers, whose product with a row all but identifies it."""
    return pd.util.hash_array(np.arange(1, n_entries + 1) + (salt << 32)) / 2.0**64


@dataclass(frozen=True)
class Sample:
    """Items that there is evidence on."""

    design: Design
    weight: Array
    scores: Array  # (n_classes, n_items or 1), from a machine that never saw the item's votes

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(self.design[rows], self.weight[rows], take(self.scores, rows))

    def merged(self) -> Self:
        """Round the scores, and let items that are then alike be one item of more weight."""
        design, scores = self.design, np.round(self.scores / SCORE_STEP) * SCORE_STEP
        keys = design.matrix @ fingerprint(design.matrix.shape[1], salt=1) + np.pi * design.trusted
        keys += fingerprint(design.n_classes, salt=2) @ scores
        if design.direct is not None:
            keys += fingerprint(design.n_classes, salt=3) @ design.direct
        which, distinct = pd.factorize(keys)
        if len(distinct) > 0.9 * len(keys):  # too few to be worth a copy
            return replace(self, scores=scores)
        example = np.empty(len(distinct), dtype=np.intp)
        example[which] = np.arange(len(keys))
        return type(self)(design[example], np.bincount(which, self.weight), take(scores, example))


class Objective:
    """``sum_i weight_i log sum_{z, d} P(z, d | score_i) P(evidence_i | z, d)``, by the parameters.

    It is computed in the precision `dtype`.
    """

    def __init__(
        self, sample: Sample, closeness: Array, n_levels: int, dtype: type = np.float32
    ) -> None:
        self.closeness, self.n_levels, self.dtype = closeness, n_levels, dtype
        sample = sample.merged()
        sample = Sample(sample.design, sample.weight.astype(dtype), sample.scores.astype(dtype))
        parts = chunks_of(sample.design, n_levels)
        self.chunks = [sample[rows] for rows in parts] if parts[1:] else [sample]
        self.known = [self._known(chunk.design) for chunk in self.chunks]

    def __call__(self, parameters: Parameters) -> Derivatives:
        """Return the log-likelihood and its derivatives."""
        emission = emission_of(parameters, self.closeness, self.n_levels, self.dtype)
        value, counts, parts = 0.0, {}, []  # type: ignore[var-annotated]
        for chunk, known in zip(self.chunks, self.known, strict=True):
            prior = StatePrior(parameters, chunk.scores, self.n_levels)
            logs = emission.log_likelihood(chunk.design)
            if known is not None:
                logs += known
            ratio, top = likelihood(logs)
            marginal = np.einsum("zdn,zdn->n", ratio, prior.proba)
            value += float(chunk.weight @ (np.log(marginal) + top).astype(float))
            ratio *= chunk.weight / marginal
            parts.append(prior.derivatives(ratio, chunk.weight))
            ratio *= prior.proba
            counts = add(counts, emission.counts(chunk.design, ratio))
            if len(self.chunks) > 1:  # or each chunk's prior would be kept
                information = parts[-1].information()
                parts[-1] = parts[-1]._replace(information=information.copy)
        parts.append(emission.derivatives(counts))
        gradient = add(*(part.gradient for part in parts))
        return Derivatives(value, gradient, lambda: add(*(part.information() for part in parts)))

    def _known(self, design: Design) -> Array | None:
        if design.direct is None and (design.trusted == MISSING).all():
            return None
        return known_log_likelihood(design)[:, None].astype(self.dtype)


def picks_likelihood(parameters: Parameters, n_picked: Array, pool: Array) -> Derivatives:
    """Return ``-n_picked . log P(class)``, over some scores of the pool.

    Added to the log-likelihood of items that were picked for their class, it leaves what their
    scores say, as in a case-control study, and takes out what their number would.
    """
    prior = StatePrior(parameters, pool, n_levels=1)
    totals = prior.proba.sum(axis=2, keepdims=True)
    by_proba = np.broadcast_to(-n_picked[:, None, None] / totals, prior.proba.shape)
    gradient = prior.derivatives(by_proba, np.zeros(pool.shape[1])).gradient
    return Derivatives(-float(n_picked @ np.log(totals.ravel())), gradient, dict)


@dataclass(frozen=True)
class Summary:
    """The log-likelihood of items that are no longer kept, to second order about a `centre`.

    ``gradient . step - information . step**2 / 2``, where ``step = parameters - centre``
    """

    centre: Parameters
    gradient: Parameters
    information: Parameters

    def __call__(self, parameters: Parameters) -> Derivatives:
        """Return the log-likelihood, but for a constant, and its derivatives."""
        value, gradient, information = 0.0, {}, {}
        for name in self.information:
            blank = np.zeros_like(parameters[name])
            centre, slope, curvature = (grown(each[name], blank) for each in vars(self).values())
            step = parameters[name] - centre
            gradient[name], information[name] = slope - curvature * step, curvature
            value += np.vdot(slope + gradient[name], step) / 2
        return Derivatives(value, gradient, information.copy)
