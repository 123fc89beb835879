"""`LatentClassModel`: the fit of one question's machine, consensus and recalibration."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from skcrowd._machine import Machine, Pool, SoftLabels
from skcrowd._model._consensus import (
    Objective,
    Sample,
    Summary,
    class_logits_of,
    class_softmax,
    picks_likelihood,
)
from skcrowd._model._design import Design, Voters
from skcrowd._model._emission import MAX_CLASSES_IN_FULL
from skcrowd._model._groups import error_correlation, find_copies, thinned
from skcrowd._model._optimize import Derivatives, Normal, Parameters, find_mode, starting_point
from skcrowd._model._posterior import PointEstimate, Posterior, Structure
from skcrowd._model._priors import WORKER_TERMS
from skcrowd._model._recalibration import PRIOR_CHECKS, Covariates, Recalibration
from skcrowd._model._schedule import AFRESH, Pass
from skcrowd._model._tally import Tally
from skcrowd._utils import Array
from skcrowd.votes import MISSING, Votes

# A rough pass fits the consensus to about this many votes, with this multiple of the tolerance.
SAMPLE_VOTES, ROUGH_SLACK = 50_000, 10
# A pass ends when two steps gain less than this in all, whatever the tolerance.
LEAST_GAIN = 0.05
# Averages over the pool are taken on about this many scores.
POOL_SAMPLE = 8000
# When the spread of a worker term is learned, its stated value counts as this many workers.
PRIOR_TERMS = 5.0
# These set how far the crowd's priors narrow with one vote per item. See `_narrow_crowd_priors`.
LONE_PRECISION, SMALL_TEAM, ENOUGH_REPEATS, LONE_SHARES = 10.0, 5, 100, 100
_NO_PICKS = np.zeros(0, dtype=int)


class LatentClassModel(PointEstimate):
    """Infers each item's true class from its score and its votes.

    Fitting replaces attributes and changes none in place. A shallow copy of the model and of its
    machine is therefore a snapshot, and `deepcopy` makes no more than that.
    """

    def __init__(self, structure: Structure, voters: Voters, machine: Machine | None) -> None:
        super().__init__(structure, voters, machine)
        self.learned_stds: dict[str, float] = {}
        self.expected_skill: dict[Any, float] = {}  # by worker id, from other questions
        self.added_precision: dict[str, float] = {}  # by the name of a prior
        self.derivatives: dict[str, Parameters] = {}  # of the log-likelihood, at the mode
        self.earlier: Summary | None = None  # of the items that were forgotten
        self.tally = self.forgotten = Tally.none(self.n_classes)
        self.paths: list[list[float]] = []  # the log-posterior along each pass of the last fit
        self.converged = True
        # A fit starts with hardly any hard items, or it could end with nothing but those.
        mean, std = structure.priors["log_ambiguity"]
        start = {"log_ambiguity": np.array(mean - 2 * std)}
        self.set_parameters(starting_point(self.priors(), start))

    def __deepcopy__(self, memo: Any) -> Self:
        twin = copy(self)
        twin.machine = copy(self.machine)
        return twin

    def priors(self) -> dict[str, Normal]:
        """Return the prior of each array of parameters."""
        structure, n_classes = self.structure, self.n_classes
        mean: dict[str, Any] = {name: mean for name, (mean, _) in structure.priors.items()}
        std: dict[str, Any] = {name: std for name, (_, std) in structure.priors.items()}
        std |= self.learned_stds
        for name, precision in self.added_precision.items():
            std[name] /= np.sqrt(1 + precision * std[name] ** 2)
        mean["intercept"] *= np.log(structure.guess) - np.log(structure.guess).mean()
        mean["confusion"] = np.full((n_classes, n_classes), mean["confusion"])
        if structure.selectivity is not None:
            stated = np.array([1 - structure.selectivity, structure.selectivity])
            mean["intercept"], std["intercept"] = self._intercept_for(stated, self.pool), 0

        is_named = np.arange(len(self.voters)) > 0
        mean["worker_skill"] += self.voters.by_voter(self.expected_skill, 0.0)
        for name, n_axes in zip(WORKER_TERMS, range(3), strict=True):
            has_term = np.broadcast_to(is_named, (*[n_classes] * n_axes, len(is_named)))
            if n_axes == 2 and n_classes > MAX_CLASSES_IN_FULL:
                del mean[name]
            else:
                std[name] = np.broadcast_to(std[name] * is_named, has_term.shape)
                mean[name] = np.broadcast_to(mean[name] * is_named, has_term.shape)
        return {name: Normal(mean[name], std[name]) for name in mean}

    def enrol(self, votes: Votes) -> None:
        """Start the workers who are new in these votes at their prior."""
        self.voters = self.voters.enrolled(votes)
        self.set_parameters(starting_point(self.priors(), self.parameters))

    def fit(
        self,
        votes: Votes,
        source: Pool | Array | None = None,
        passes: Sequence[Pass] = AFRESH,
        *,
        weight: Array | None = None,
        other: Array | None = None,
        max_iter: int = 300,
        tol: float = 1e-4,
    ) -> Array:
        """Go on from the current estimates, and return the scores.

        `source` is the pool that the machine learns from, or else scores from elsewhere. `other` is
        the log-likelihood of any evidence beside the votes, by class and item.
        """
        scores = source if isinstance(source, np.ndarray) else np.zeros((1, self.n_classes))
        weight = np.ones(len(votes)) if weight is None else weight
        labelled = votes.labelled if other is None else votes.labelled | other.any(axis=0)
        rows = np.flatnonzero(labelled & (weight > 0))
        if len(rows) < len(votes):
            votes, weight = votes[rows], weight[rows]
            other = None if other is None else other[:, rows]
        self.enrol(votes)
        design = self.voters.design(votes, other)
        # A sample of the items stands for all of them in the steps that may be rough.
        is_picked = self.structure.is_picked(votes)
        counted = np.flatnonzero(~is_picked)
        some = counted[_in_sample(len(counted), votes.n_votes)]
        self._narrow_crowd_priors(design[some], weight[some])
        if Pass.ROUGH in passes and self._group_copies(design[some]):
            design = self.voters.design(votes, other)

        # With nothing but trusted labels, the consensus is the truth already.
        is_checked = self.structure.is_checked(votes, design)
        checked = np.flatnonzero(is_checked & design.matrix.data.any())
        if Pass.ROUGH in passes and len(checked) >= PRIOR_CHECKS:
            # The first machine learns from the trusted labels alone. One that had learned from the
            # votes would repeat their errors, and hide them from the recalibration.
            self.recalibration = Recalibration(shrinkage=1.0)

        self.paths, self.converged = [], True
        for each in passes:
            if self.machine is not None and isinstance(source, Pool):
                labels = SoftLabels(rows, self.teaching(design), weight, self.base_rates)
                scores = self.machine.train(source, labels, is_rough=each == Pass.ROUGH)
            self.pool = np.ascontiguousarray(scores[:: scores.size // POOL_SAMPLE + 1].T)
            sample = Sample(design, weight, (scores[rows] if len(scores) > 1 else scores).T)
            if each == Pass.FINAL:
                self._fit_consensus(sample, design.trusted[is_picked], max_iter, tol, slack=1)
            elif len(some):
                self._start_from_votes(sample[some])
                self._fit_consensus(sample[some], _NO_PICKS, max_iter, tol, ROUGH_SLACK)
            # A new group has counted as one voter so far, lest its agreement be taken for skill.
            is_unknown = len(self.voters.correlation) < len(self.voters.encoder.group_names)
            if is_unknown and self.learn_correlations(sample[some]):
                design = self.voters.design(votes, other)
                sample = replace(sample, design=design)
            if len(checked):
                self.recalibrate(sample[checked], sample[some])
        self.tally = self.forgotten + self.count(sample)
        return scores

    def objective(self, sample: Sample) -> Objective:
        """Return the log-likelihood of some items, as a function of the parameters."""
        design = sample.design
        if self.voters.encoder.group_names or design.scores is not None:
            weight = thinned(
                design.row, self.voters.encoder.group[design.voter], design.matrix.data
            )
            sample = replace(sample, design=design.with_weights(weight))
        return Objective(sample, self.structure.closeness, self.structure.n_levels)

    def recalibrate(self, checked: Sample, typical: Sample) -> None:
        """Learn from the `checked` items how the truth differs from the consensus."""
        if not len(checked.design):
            return
        covariates = self.covariates(checked.design, checked.scores)
        recalibration = self.recalibration.fitted(
            covariates, checked.design.trusted, checked.weight
        )
        self.recalibration = Recalibration(recalibration.weights)
        design, scores = typical.design, typical.scores
        self.recalibration = recalibration.with_margins(
            Posterior(self, design, scores.T).proba.T,
            typical.weight,
            Covariates(class_logits_of(self.parameters, scores), {"machine": scores}),
            self._votes_alone(design),
            len(checked.design),
        )
        self.set_parameters(self.parameters)

    def learn_correlations(self, sample: Sample) -> bool:
        """Estimate each group's correlation, and return whether any group has several voters."""
        group, correlation = self.voters.encoder.group, dict(self.voters.correlation)
        groups = np.flatnonzero(np.bincount(group + 1)[1:] > 1)
        if not len(groups):
            return False
        posterior = Posterior(self, sample.design, sample.scores.T)
        states = posterior.states(np.arange(len(sample.design)))
        for each in groups.tolist():
            rates = np.exp(self.emission.log_rates(np.flatnonzero(group == each))).mean(axis=3)
            expected = np.einsum("zd,zdn->n", (rates**2).sum(axis=2), states)
            correlation[each] = error_correlation(sample.design.counts(group == each), expected)
        self.voters = replace(self.voters, correlation=correlation)
        return True

    def count(self, sample: Sample) -> Tally:
        """Count the workers' votes, and how they agree with the truth if labels tell of that."""
        if not self.recalibration.weights:
            return Tally.of(sample.design)
        return Tally.of(sample.design, Posterior(self, sample.design, sample.scores.T).proba.T)

    def forget_all_but(self, votes: Votes, scores: Array | None) -> None:
        """Replace the other items of the last fit by a `Summary`, which counts in later fits."""
        scores = np.zeros((1, self.n_classes)) if scores is None else scores
        sample = Sample(self.voters.design(votes), np.ones(len(votes)), scores.T)
        gradient, information = self.derivatives["gradient"], self.derivatives["information"]
        if len(votes):
            kept = self.objective(sample)(self.parameters)
            gradient = {name: gradient[name] - each for name, each in kept.gradient.items()}
            information = {
                name: np.maximum(information[name] - each, 0)
                for name, each in kept.information().items()
            }
        self.earlier = Summary(self.parameters, gradient, information)
        self.forgotten = self.tally - self.count(sample)

    @property
    def n_iter(self) -> int:
        """The steps of the longest pass."""
        return max(max((len(path) - 1 for path in self.paths), default=0), 1)

    def posterior(self, votes: Votes, scores: Array) -> Posterior:
        """Join the votes on some items with their scores."""
        return Posterior(self, self.voters.design(votes), scores)

    def _fit_consensus(
        self, sample: Sample, picks: Array, max_iter: int, tol: float, slack: float
    ) -> None:
        """Maximise the log-posterior, and then let the votes say how much workers differ.

        `picks` has the classes of those items of the sample that were picked for their class.
        """
        priors = self.priors()
        if slack > 1 and self.structure.is_guess_counted:
            # A rough pass fixes the classes' frequencies, or a class could vanish before the
            # workers who can tell it apart are known.
            priors["intercept"] = Normal(priors["intercept"].mean, 0)
        self.set_parameters(starting_point(priors, self.parameters))
        if len(picks) == len(sample.design):
            return
        objective = self.objective(sample)
        n_picked = np.bincount(picks, minlength=self.n_classes)

        def log_likelihood(parameters: Parameters) -> Derivatives:
            now = objective(parameters)
            if n_picked.any():
                now = now.plus(picks_likelihood(parameters, n_picked, self.pool))
            return now if self.earlier is None else now.plus(self.earlier(parameters))

        # The tolerance is per vote, and grows with the votes that each step has to go through.
        n_votes = sum(chunk.design.matrix.nnz for chunk in objective.chunks)
        least_gain = slack * max(tol * n_votes**2 / SAMPLE_VOTES, LEAST_GAIN * bool(tol))
        mode = find_mode(log_likelihood, priors, self.parameters, max_iter, least_gain)
        information = mode.derivatives.information()
        self.derivatives = {"gradient": mode.derivatives.gradient, "information": information}
        self.paths.append(mode.path)
        self.converged = mode.converged
        self.set_parameters(mode.parameters)
        if self.structure.selectivity is not None:
            self.set_parameters(starting_point(self.priors(), self.parameters))
        if self.structure.is_hierarchical:
            self.learned_stds = {
                name: _learned_std(mode.parameters[name], priors[name], information[name], std)
                for name, (_, std) in self.structure.priors.items()
                if name in WORKER_TERMS and name in priors and std
            }

    def _narrow_crowd_priors(self, design: Design, weight: Array) -> None:
        """Narrow the crowd's priors, unless enough items have more than one label.

        One vote per item says next to nothing of the crowd's skill. Yet its mode would fall with
        each named worker, since the workers' own terms then explain more. So each worker beyond a
        `SMALL_TEAM` adds ``LONE_PRECISION / (1 + n_repeats / ENOUGH_REPEATS)**2`` to the precision
        of those priors. Without features, `LONE_SHARES` times that is added for the intercept.
        """
        n_labels = design.matrix @ np.ones(design.matrix.shape[1], np.float32)
        n_repeats = weight @ (n_labels + (design.trusted != MISSING) - 1).clip(0)
        n_workers = np.count_nonzero(np.bincount(design.voter, design.matrix.data)[1:])
        precision = LONE_PRECISION / (1 + n_repeats / ENOUGH_REPEATS) ** 2
        of_crowd = precision * max(n_workers - SMALL_TEAM, 0)
        self.added_precision = dict.fromkeys(["log_ambiguity", "log_skill", "confusion"], of_crowd)
        if self.structure.is_guess_counted:
            self.added_precision["intercept"] = of_crowd + precision * LONE_SHARES

    def _group_copies(self, design: Design) -> bool:
        """Make a group of any workers who copy one another, and return whether there are some."""
        encoder = self.voters.encoder
        is_alone = (encoder.group == MISSING) & np.isnan(self.voters.stated_accuracy)
        is_alone[0] = False
        if not self.structure.is_hierarchical or is_alone.sum() < 2:
            return False
        for voters in (copies := find_copies(design.row, design.voter, design.label, is_alone)):
            encoder = encoder.grouped(voters)
        self.voters = replace(self.voters, encoder=encoder)
        return bool(copies)

    def _start_from_votes(self, sample: Sample) -> None:
        """Start the intercept where the prior gives each class the share that the labels give it.

        A run asks about unusual items. From the guess at the whole pool, its voters would seem to
        contradict the machine, and the fit could end with one class and voters who guess.
        """
        design = sample.design
        shares = design.by_label() / design.n_votes.clip(1)
        shares = np.where(
            design.trusted == MISSING, shares, np.c_[: self.n_classes] == design.trusted
        )
        totals = shares @ sample.weight + self.n_classes * self.structure.guess
        intercept = self._intercept_for(totals / totals.sum(), sample.scores, tol=0.05)
        self.set_parameters(self.parameters | {"intercept": intercept})

    def _intercept_for(self, shares: Array, scores: Array, tol: float = 0.0) -> Array:
        """Return the intercept at which the prior's mean over some scores is `shares`."""
        intercept, scores = np.log(shares), scores[:, :: scores.size // POOL_SAMPLE + 1]
        for _ in range(20 * scores.any()):
            logits = class_logits_of(self.parameters | {"intercept": intercept}, scores)
            intercept = intercept + (step := np.log(shares / class_softmax(logits).mean(axis=1)))
            if np.ptp(step) < tol:
                break
        return intercept - intercept.mean()


def _in_sample(n_items: int, n_votes: int) -> Array:
    """Mark items that have about `SAMPLE_VOTES` votes in all, or else all of them."""
    # Multiples of an irrational number fall evenly, and in step with no pattern of rows.
    position = np.arange(n_items) * np.sqrt(2)
    return (position - np.floor(position)) * n_votes < SAMPLE_VOTES


def _learned_std(terms: Array, prior: Normal, information: Array, stated: float) -> float:
    """Return ``sqrt(sum of squares / number of well-determined terms)``, by MacKay (1992)."""
    # Several terms explain the same vote, so each has only half the information in it.
    signal = information * prior.std**2 / 2
    squares, n_determined = np.sum((terms - prior.mean) ** 2), np.sum(signal / (1 + signal))
    return float(np.sqrt((squares + PRIOR_TERMS * stated**2) / (n_determined + PRIOR_TERMS)))
