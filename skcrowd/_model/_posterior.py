"""What a fitted model believes of some items, and the votes that it expects next."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skcrowd._model._consensus import chunks_of, known_log_likelihood, likelihood, take
from skcrowd._model._design import Design
from skcrowd._model._estimate import PointEstimate, with_trusted
from skcrowd._model._groups import next_weight
from skcrowd._utils import Array
from skcrowd.votes import MISSING


def probabilities(logits: Array) -> Array:
    """Return the softmax of logits that have the classes first, with a row per item."""
    return softmax(logits, axis=0).T


class Outlook(NamedTuple):
    """How further votes would bear on the true class, for working out what they are worth.

    Fallible votes depend on the consensus alone, so no number of them reveals a truth that differs
    from it. The two are joined by the maximal coupling: they are equal as often as their own
    probabilities allow.
    """

    levels: Array  # P(level | class of the consensus)
    kept: Array  # P(the consensus is this class | it is the true one)
    otherwise: Array  # P(class of the consensus | it is not the true one)


class Posterior:
    """The posterior of each item's true class. Logits have the classes first, and the items last.

    `other` is the log-likelihood of any evidence beside the votes.
    """

    def __init__(
        self, model: PointEstimate, design: Design, scores: Array, other: Array | None = None
    ) -> None:
        self.model, self.design, self.other = model, design, other
        self.scores = np.ascontiguousarray(scores.T)

    @cached_property
    def prior(self) -> Array:
        """The logits from the scores alone."""
        logits = self.model.prior_logits(self.scores.T)
        return np.broadcast_to(logits, (self.design.n_classes, len(self.design)))

    @cached_property
    def unchecked(self) -> Array:
        """The logits from the scores and the fallible votes."""
        logits, model = np.array(self.prior, order="C"), self.model
        for rows, design, scores in self._chunks(self.design.n_votes > 0):
            of_votes = model.covariates(design, scores).logits(model.recalibration.weights)
            logits[:, rows] = of_votes
        return logits

    @cached_property
    def logits(self) -> Array:
        """The logits from everything."""
        logits = self.unchecked if self.other is None else self.unchecked + self.other
        return with_trusted(logits, self.design.trusted)

    @cached_property
    def proba(self) -> Array:
        """The probability of each class, with a row per item."""
        return probabilities(self.logits)

    def log_marginal(self) -> Array:
        """Return the log-probability of each item's labels, if its votes are independent."""
        result = np.zeros(len(self.design))
        for rows, design, scores in self._chunks(self.design.is_labelled):
            logs = self.model.emission.log_likelihood(design.with_weights(design.matrix.data > 0))
            ratio, top = likelihood(logs + known_log_likelihood(design)[:, None])
            prior = self.model.state_prior(scores).proba
            result[rows] = np.log(np.einsum("zdn,zdn->n", ratio, prior)) + top
        return result

    def states(self, rows: Array) -> Array:
        """Return ``P(class, level | votes)`` of some items' consensus, with the items last."""
        joint = self.model.state_prior(take(self.scores, rows)).proba
        joint = np.array(np.broadcast_to(joint, (*joint.shape[:2], len(rows))))
        if len(voted := np.flatnonzero(self.design.n_votes[rows])):
            design = self.design[rows[voted]]
            logs = self.model.emission.log_likelihood(design)
            logs = logs if design.direct is None else logs + design.direct[:, None]
            joint[..., voted] *= likelihood(logs)[0]
        joint /= joint.sum(axis=(0, 1))
        return joint

    def outlook(self, rows: Array, voter: int) -> Outlook:
        """Return what a voter's further votes on some items would follow."""
        states = self.states(rows)
        of_consensus = states.sum(axis=1)
        of_truth = probabilities(self.unchecked.take(rows, axis=1)).T + 1e-300
        if not np.isnan(self.model.voters.stated_accuracy[voter]):
            of_truth = of_consensus  # her votes follow the true class
        excess = (of_consensus - of_truth).clip(0) + 1e-300
        kept = np.minimum(of_consensus / of_truth, 1)
        return Outlook(states / of_consensus[:, None], kept, excess / excess.sum(axis=0))

    def next_weight(self, rows: Array, voter: int) -> Array | float:
        """Return what a voter's next vote on some items counts for, beside those of her group."""
        voters = self.model.voters
        if (group := voters.encoder.group[voter]) == MISSING:
            return 1.0
        is_member = (voters.encoder.group == group) & np.isnan(voters.stated_accuracy)
        if not is_member[voter]:
            return 1.0
        n_votes = self.design[rows].counts(is_member).sum(axis=0)
        return next_weight(n_votes, voters.group_correlation[group])

    def _chunks(self, wanted: Array) -> Iterator[tuple[Array | slice, Design, Array]]:
        """Yield the wanted items in parts, which bounds the memory: rows, design and scores."""
        is_all, rows = wanted.all(), np.flatnonzero(wanted)
        design = self.design if is_all else self.design[rows]
        parts = chunks_of(design, self.model.structure.n_levels)
        for part in parts:
            some = part if is_all else rows[part]
            yield some, design[part] if parts[1:] else design, take(self.scores, some)
