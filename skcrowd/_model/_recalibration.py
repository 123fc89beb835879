"""The truth: a logistic regression of the trusted labels, with the consensus as its offset.

Voters' agreement does not show that they are right, and only trusted labels can say how the truth
differs from their consensus. The regression's prior is centred on no difference, so without such
labels it changes nothing. Arrays have the classes first, and the items last.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import log_softmax

from skcrowd._model._consensus import class_softmax
from skcrowd._model._design import Design
from skcrowd._model._optimize import (
    Derivatives,
    Normal,
    Parameters,
    find_mode,
    grown,
    starting_point,
)
from skcrowd._utils import Array

# The prior of each weight. Those of the votes are wide enough to turn an inverted voter around.
PRIORS = {
    "intercept": (0.0, 1.5),
    "machine": (0.0, 1.5),  # of the machine's score
    "evidence": (0.0, 1.5),  # of the log of the consensus over its prior
    "score": (0.15, 0.5),  # of the voters' own scores, which count a little from the start
    "votes": (0.0, 1.5),  # of each voter's votes for each label
}
# By chance alone, the logits that are fitted to useless votes seldom have a variance above
# CHANCE_SPREAD * n_classes / (n_checked_items + PRIOR_CHECKS).
CHANCE_SPREAD, PRIOR_CHECKS = 4.0, 10
MAX_ITER, TOLERANCE = 200, 0.01


@dataclass(frozen=True)
class Covariates:
    """What is known of some items: an offset, arrays with a weight each, and perhaps the votes."""

    offset: Array
    arrays: dict[str, Array]
    design: Design | None = None

    @classmethod
    def of(cls, design: Design, scores: Array | None, consensus: Array, prior: Array) -> Self:
        """Gather them from the votes, the machine's scores, and the consensus and its prior."""
        offset = np.log(consensus + 1e-300)
        evidence = offset - np.log(prior)
        arrays = {"evidence": evidence - evidence.mean(axis=0)}
        if scores is not None:
            arrays["machine"] = scores
        if design.scores is not None:
            arrays["score"] = np.outer([-0.5, 0.5], design.scores)
        return cls(offset if design.direct is None else offset + design.direct, arrays, design)

    def logits(self, weights: Parameters) -> Array:
        """Return the logit of each class. A weight that is missing is at its prior's mean."""
        logits = self.offset + (weights["intercept"][:, None] if weights else 0.0)
        for name, values in self.arrays.items():
            if weight := weights.get(name, PRIORS[name][0]):
                logits += weight * values
        if self.design is not None and "votes" in weights:
            blank = np.zeros((self.design.n_classes, self.design.n_voters))
            logits += self.design.by_label(grown(weights["votes"], blank))
        return logits


def regress(covariates: Covariates, targets: Array, weight: Array, start: Parameters) -> Parameters:
    """Return the most probable weights, given each item's target probabilities and its weight."""
    design, n_classes = covariates.design, len(targets)
    shapes: dict[str, tuple[int, ...]] = {"intercept": (n_classes,)}
    shapes |= dict.fromkeys(covariates.arrays, ())
    if design is not None:
        shapes["votes"] = n_classes, design.n_voters
    priors = {
        name: Normal(np.full(shapes[name], PRIORS[name][0]), PRIORS[name][1]) for name in shapes
    }
    targets = targets * weight
    offset = np.broadcast_to(covariates.offset, targets.shape)
    covariates = replace(covariates, offset=offset)

    def by_weight(of_logits: Array, power: int) -> Parameters:
        totals = {"intercept": of_logits.sum(axis=1)}
        totals |= {name: np.sum(of_logits * x**power) for name, x in covariates.arrays.items()}
        return totals if design is None else totals | {"votes": design.by_column(of_logits)}

    def log_likelihood(weights: Parameters) -> Derivatives:
        logits = log_softmax(covariates.logits(weights), axis=0)
        proba = class_softmax(logits)
        return Derivatives(
            float(np.vdot(targets, logits)),
            by_weight(targets - proba * weight, power=1),
            lambda: by_weight(2 * proba * (1 - proba) * weight, power=2),
        )

    start = starting_point(priors, start)
    return find_mode(log_likelihood, priors, start, MAX_ITER, TOLERANCE).parameters


@dataclass(frozen=True)
class Recalibration:
    """The regression's weights, and what they imply where only the scores or the votes are known.

    Those two margins have regressions of their own, on the posteriors of some typical items. The
    full regression's weights would not do: the machine has learned from the votes, so the two are
    collinear, and the weight of either says little without the other.
    """

    weights: Parameters = field(default_factory=dict)
    of_scores: Parameters = field(default_factory=dict)  # for an item without votes
    of_votes: Parameters = field(default_factory=dict)  # for the machine to learn from
    shrinkage: float = 0.0  # the share of the votes' logits that is put down to chance

    def fitted(self, covariates: Covariates, trusted: Array, weight: Array) -> Self:
        """Fit the weights to trusted labels."""
        targets = trusted == np.arange(len(covariates.offset))[:, None]
        return replace(self, weights=regress(covariates, targets, weight, self.weights))

    def with_margins(
        self, proba: Array, weight: Array, scores: Covariates, votes: Covariates, n_checked: int
    ) -> Self:
        """Fit the margins to posteriors, which rest on so many checked items."""
        of_votes = regress(votes, proba, weight, {})
        of_votes["intercept"] = of_votes["intercept"] - np.log(proba @ weight + 1)
        # An error in the weights is the same on every item, so a machine would learn even a small
        # one. The votes' logits are therefore shrunk by James and Stein's rule, to the share
        # (min(variance, covariance with the full regression's logits) - chance) / variance.
        alone, beside = (_centred(votes.logits(each)) for each in (of_votes, self.weights))
        spread = np.vdot(alone, alone) / len(weight)
        by_chance = CHANCE_SPREAD * len(proba) / (n_checked + PRIOR_CHECKS)
        signal = min(spread, np.vdot(alone, beside) / len(weight)) - by_chance
        return replace(
            self,
            of_scores=regress(scores, proba, weight, self.of_scores),
            of_votes=of_votes,
            shrinkage=1 - max(signal, 0) / (spread + 1e-9),
        )


def _centred(logits: Array) -> Array:
    logits = logits - logits.mean(axis=0)
    return logits - logits.mean(axis=1, keepdims=True)
