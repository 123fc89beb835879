"""What is assumed of one question, and the posteriors that follow from its parameters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from skcrowd._machine import Machine
from skcrowd._model._consensus import (
    MARGINS,
    StatePrior,
    chunks_of,
    class_logits_of,
    class_softmax,
    consensus,
    known_log_likelihood,
    likelihood,
    take,
)
from skcrowd._model._design import Design, Voters
from skcrowd._model._emission import MAX_CLASSES_IN_FULL, Emission, closeness, emission_of
from skcrowd._model._groups import next_weight
from skcrowd._model._optimize import Parameters
from skcrowd._model._priors import ALL_EASY, Priors
from skcrowd._model._recalibration import Covariates, Recalibration
from skcrowd._utils import LOG_FLOOR, Array
from skcrowd.votes import MISSING, Votes

_DERIVED = ("emission", "typical", "base_rates")


@dataclass(frozen=True)
class Structure:
    """What is assumed of one question, before any vote."""

    priors: Priors
    guess: Array  # the classes' frequencies, on which the prior of the intercept is centred
    is_ordinal: bool = False
    is_hierarchical: bool = True  # whether the votes say how much workers differ, and who copies
    shared_error: float = 0.0
    selectivity: float | None = None  # a known frequency of the second of two classes
    is_guess_counted: bool = False  # whether `guess` is the labels' shares, with no scores
    has_picks: bool = False  # whether gold labels may have been chosen for their class

    @cached_property
    def closeness(self) -> Array:
        """How far each label counts as right for each class."""
        return closeness(len(self.guess), self.is_ordinal)

    @property
    def n_levels(self) -> int:
        """The number of levels of difficulty."""
        is_all_easy = ALL_EASY.items() <= self.priors.items()
        return 1 if is_all_easy or len(self.guess) > MAX_CLASSES_IN_FULL else len(MARGINS)

    def is_picked(self, votes: Votes) -> Array:
        """Return whether each item's gold label says nothing of how frequent its class is."""
        is_unvoted = (votes.gold_codes[:, 0] != MISSING) & (np.diff(votes.indptr) == 0)
        return self.has_picks & (is_unvoted | _is_example(votes))

    def is_checked(self, votes: Votes, design: Design) -> Array:
        """Return whether each item has a trusted label that the beliefs can be judged by."""
        return (design.trusted != MISSING) & ~_is_example(votes) & ~self.is_picked(votes)


class PointEstimate:
    """A value for each parameter of one question's model, and what follows from those values.

    Scores have a row per item, or one row for all.
    """

    parameters: Parameters

    def __init__(self, structure: Structure, voters: Voters, machine: Machine | None) -> None:
        self.structure, self.voters, self.machine = structure, voters, machine
        self.n_classes = len(structure.guess)
        self.pool = np.zeros((self.n_classes, 1))  # some of the pool's scores
        self.recalibration = Recalibration()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    def set_parameters(self, parameters: Parameters) -> None:
        """Take new values, and forget what followed from the old."""
        self.parameters = parameters
        for name in _DERIVED:
            vars(self).pop(name, None)

    def score(self, X: Any, held_out: bool = True) -> Array:
        """Return the machine's scores. Rows that it trained on get those that were `held_out`."""
        if self.machine is None:
            return np.zeros((X.shape[0], self.n_classes))
        return self.machine.score(X, held_out)

    def prior_logits(self, scores: Array) -> Array:
        """Return the logits of the true class from the scores alone, with the classes first."""
        covariates = Covariates(class_logits_of(self.parameters, scores.T), {"machine": scores.T})
        return covariates.logits(self.recalibration.of_scores)

    def state_prior(self, scores: Array) -> StatePrior:
        """Return ``P(class, level | score)``. These scores have the classes first."""
        return StatePrior(self.parameters, scores, self.structure.n_levels)

    def covariates(self, design: Design, scores: Array) -> Covariates:
        """Return what the recalibration weighs. These scores have the classes first."""
        prior = self.state_prior(scores)
        proba = consensus(design, prior.proba, self.emission, self.structure.shared_error)
        return Covariates.of(design, scores, proba, prior.classes)

    def teaching(self, design: Design) -> Array:
        """Return ``log P(evidence | class)`` by item, for the machine to learn from.

        The features are left out of it, or the machine would learn from its own predictions.
        """
        weights, covariates = self.recalibration.of_votes, self._votes_alone(design)
        logits = covariates.logits(weights) - (0 if weights else np.log(self.typical.sum(axis=1)))
        direct = 0 if design.direct is None else design.direct
        logits -= self.recalibration.shrinkage * (logits - direct)
        return with_trusted(logits, design.trusted).T

    def emission_with(self, parameters: Parameters) -> Emission:
        """Return the labels' probabilities if some parameters were replaced."""
        structure = self.structure
        return emission_of(self.parameters | parameters, structure.closeness, structure.n_levels)

    @cached_property
    def emission(self) -> Emission:
        """The labels' probabilities."""
        return self.emission_with({})

    @cached_property
    def typical(self) -> Array:
        """``P(class, level)`` of an item of the pool whose features are unknown."""
        return self.state_prior(self.pool).proba.mean(axis=2, keepdims=True)

    @cached_property
    def base_rates(self) -> Array:
        """The frequency of each true class in the pool."""
        return class_softmax(self.prior_logits(self.pool.T)).mean(axis=1)

    def _votes_alone(self, design: Design) -> Covariates:
        """Return what is known of items whose features are not.

        Each class is taken to be as hard as any other. A rare class is in fact harder. But split
        votes would then count for it, and the machine would learn from what is mostly noise.
        """
        classes, levels = self.typical.sum(axis=1), self.typical.sum(axis=0)
        proba = consensus(design, classes[:, None] * levels, self.emission, shared_error=0)
        return Covariates.of(design, None, proba, classes)


def with_trusted(logits: Array, trusted: Array) -> Array:
    """Return logits, with the classes first, in which a trusted label is certain."""
    if not len(known := np.flatnonzero(trusted != MISSING)):
        return logits
    logits = logits.copy()
    logits[:, known] = LOG_FLOOR
    logits[trusted[known], known] = 0
    return logits


def _is_example(votes: Votes) -> Array:
    """Mark the gold labels if they are all of one class. They are then examples, and no check."""
    gold = votes.gold_codes[:, 0]
    return (gold != MISSING) & (len(np.unique(gold[gold != MISSING])) == 1)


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
