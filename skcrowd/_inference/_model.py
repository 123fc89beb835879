"""`LatentClassModel`: one question's machine, calibration and workers, fitted together."""

from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import log_expit

from skcrowd._inference._calibration import Calibration, ClassPrior
from skcrowd._inference._features import sketch
from skcrowd._inference._folds import deal_folds
from skcrowd._inference._machines import Lesson, Machine
from skcrowd._inference._posterior import Sample, chunks_of, class_posterior, log_likelihood
from skcrowd._parameters import Normal, Parameters, Prior, climb, grown, laplace_draws, pick
from skcrowd._utils import Array, normalize
from skcrowd.votes import Votes
from skcrowd.workers import Evidence, FullConfusion, Panel, Rates

# Passes of a fit that starts from the prior. One that goes on from an earlier fit takes one.
N_PASSES = 3
# Draws of the parameters, over which an active run averages its beliefs and takes its intervals.
N_DRAWS = 64
# A climb ends when two steps gain less than this in all, whatever the tolerance per vote.
LEAST_GAIN = 0.005
# What a lone vote adds to the precision of the crowd's priors, and the checks that quarter it.
ANCHOR_PER_VOTE, ENOUGH_CHECKS = 0.2, 100
# Averages over the pool are taken on about this many rows.
POOL_SAMPLE = 4000
# The prior, averaged over draws, is a smooth function of the score, and is taken at these.
KNOTS = np.linspace(-3, 3, 121)
# The rates are nearly linear in the parameters, so a few mirrored draws give their mean.
RATE_DRAWS = 8


@dataclass(frozen=True)
class Pool:
    """Rows of features, with what cross-fitting needs to know of them."""

    X: Any
    folds: Array
    sketches: Array

    @classmethod
    def of(cls, X: Any, items: Array) -> Self:
        """Deal the rows into folds, and sketch them."""
        sketches = sketch(X)
        return cls(X, deal_folds(sketches, items, Machine.n_folds), sketches)


class LatentClassModel:
    """Infers each item's true class from its score and its votes.

    Fitting replaces attributes and changes none in place, so a shallow copy is a snapshot, once it
    has a copy of the machine.
    """

    def __init__(
        self,
        panel: Panel,
        calibration: Calibration,
        machine: Machine | None = None,
        *,
        selectivity: float | None = None,
        n_draws: int = 0,
        seed: int = 0,
    ) -> None:
        self.panel, self.calibration, self.machine = panel, calibration, machine
        self.selectivity, self.n_draws, self.seed = selectivity, n_draws, seed
        self.anchor = 0.0
        self.panel = replace(panel, parameters=self.prior(False).start(panel.parameters))
        self.information: Parameters = {}
        self.draws: Parameters = {}
        self.mean_log_odds: Array | None = None  # at the knots, for two classes
        self.rates: Rates = panel.rates(self.panel.parameters)
        self.paths: list[list[float]] = []  # the log-posterior along each climb of the last fit
        self.converged = True

    def __deepcopy__(self, memo: Any) -> Self:
        twin = copy(self)
        twin.machine = copy(self.machine)
        return twin

    @property
    def n_iter(self) -> int:
        """The steps of the longest climb."""
        return max(max((len(path) - 1 for path in self.paths), default=0), 1)

    def prior(self, any_picked: bool) -> Prior:
        """Return the prior of all parameters."""
        normals = self.calibration.priors(any_picked) | self.panel.priors
        # Beside scores, the intercept has to make up for whatever the slope does to their mean.
        anchored = ["log_skill", "crowd"] + ["intercept"] * (not self.calibration.slope.n_free)
        return Prior(normals | {name: normals[name].firmer(self.anchor) for name in anchored})

    def start_from_majority(self, votes: Votes, weight: Array | None = None) -> None:
        """Start from votes that are a fair sample of the pool, taken at face value.

        Lone votes cannot tell poor voters from a poor machine, or from skewed classes, so they must
        not move the crowd's parameters far. Their priors grow firmer with each such vote, unless
        enough others can be checked against a second vote or a gold label.
        """
        weight = np.ones(len(votes)) if weight is None else weight
        n_votes, n_checks = weight @ np.diff(votes.indptr), weight @ (votes.n_labels - 1).clip(0)
        self.anchor = ANCHOR_PER_VOTE * n_votes / (1 + n_checks / ENOUGH_CHECKS) ** 2
        panel = self.panel.enrolled(votes)
        started = panel.with_majority(panel.ballots(votes), weight)
        self.panel = replace(started, parameters=panel.parameters | started.parameters)

    def fit(
        self,
        votes: Votes,
        source: Pool | Array | None = None,
        *,
        weight: Array | None = None,
        picked: Array | None = None,
        other: Array | None = None,
        n_passes: int = 1,
        max_iter: int = 100,
        tol: float = 1e-6,
    ) -> Array:
        """Go on from the current estimates, and return the score of each row.

        Each pass trains the machine on the votes, and then climbs the log-posterior of the
        calibration and the workers, given the machine's held-out scores. `source` is the pool that
        the machine learns from, or else scores from elsewhere.
        """
        weight = np.ones(len(votes)) if weight is None else weight
        picked = np.zeros(len(votes), dtype=bool) if picked is None else picked
        labelled = votes.labelled if other is None else votes.labelled | other.any(axis=1)
        rows = np.flatnonzero(labelled & (weight > 0))
        scores = np.broadcast_to(0.0, (len(votes), len(votes.classes)))
        scores = source if isinstance(source, np.ndarray) else scores
        if len(rows) < len(votes):
            votes, other = votes[rows], None if other is None else other[rows]
        least_gain = max(tol * float(weight[rows] @ votes.n_labels), LEAST_GAIN * bool(tol))

        self.panel = self.panel.enrolled(votes)
        self.paths, self.converged = [], True
        self._hold_selectivity(scores)
        for _ in range(n_passes):
            prior = self.prior(bool(picked.any()))
            self.panel = replace(self.panel, parameters=prior.start(self.panel.parameters))
            ballots = self.panel.ballots(votes)
            if self.machine is not None and isinstance(source, Pool):
                evidence = self.panel.rates(self.panel.parameters).evidence(ballots, other)
                lesson = Lesson(rows, evidence.log_likelihood, weight[rows], self.panel.base_rates)
                scores = self.machine.train(source.X, source.folds, source.sketches, lesson)

            share_a_prior = source is None and not picked.any()
            of_rows = scores[:1] if share_a_prior else scores[rows]
            sample = Sample(ballots, of_rows, weight[rows], picked[rows], other)
            if votes.scores is not None and self.machine is not None:
                sample = sample.tempered(~np.isnan(votes.scores))
            likelihood = partial(log_likelihood, panel=self.panel, sample=sample)
            mode = climb(likelihood, prior, self.panel.parameters, max_iter, least_gain)
            self.information = mode.information
            self.converged &= mode.converged
            self.paths.append(mode.path)

            proba = class_posterior(mode.parameters, self.panel, sample)
            self.panel = replace(self.panel, parameters=mode.parameters)
            self._hold_selectivity(scores)
            self.panel = self.panel.observed(ballots, proba, weight[rows])
            self.panel = self.panel.with_base_rates(self._pool_mean(scores))
            self.panel = self.panel.with_learned_deviations(mode.information)

        self.rates = self.panel.rates(self.panel.parameters)
        if self.n_draws:
            self._average(laplace_draws(likelihood, prior, mode, self.n_draws, self.seed))
        return scores

    def score(self, X: Any, held_out: bool = True) -> Array:
        """Return the machine's scores. Rows that it trained on get those that were `held_out`."""
        if self.machine is None:
            return np.zeros((X.shape[0], len(self.panel.base_rates)))
        return self.machine.score(X, held_out)

    def log_prior(self, scores: Array, draw: int | None = None) -> Array:
        """Return ``log P(class | score)``: under one draw, or else with the doubt averaged in."""
        base_rates = self.panel.base_rates
        if draw is not None:
            return np.log(ClassPrior(pick(self.draws, draw), base_rates, scores).proba)
        if self.mean_log_odds is None:
            return np.log(ClassPrior(self.panel.parameters, base_rates, scores).proba)
        log_odds = np.interp(scores[:, 1], KNOTS, self.mean_log_odds)
        return np.column_stack([log_expit(-log_odds), log_expit(log_odds)])

    def drawn_rates(self, draw: int) -> Rates:
        """Return the workers' rates under one draw."""
        return self.panel.rates(pick(self.draws, draw))

    def rates_of(self, workers: Collection[Any]) -> tuple[Rates, Array]:
        """Return the rates to choose workers by, and their voter numbers, or the anonymous one.

        Each is taken to be a deviation better than estimated, to give the little known a chance.
        """
        if not workers:
            return self.rates, np.zeros(1, dtype=int)
        prior, parameters = self.panel.priors["worker_skill"], self.panel.parameters
        information = grown(self.information, {"worker_skill": 0 * prior.mean})["worker_skill"]
        doubt = prior.firmer(information).deviation
        rates = self.panel.rates(parameters | {"worker_skill": parameters["worker_skill"] + doubt})
        return rates, self.panel.roster.numbers(np.fromiter(workers, dtype=object))

    def evidence(self, votes: Votes, other: Array | None = None) -> Evidence:
        """Weigh votes, with the doubt about the workers averaged in."""
        return self.rates.evidence(self.panel.ballots(votes), other)

    def posterior(self, votes: Votes, log_prior: Array) -> tuple[Array, Array]:
        """Return ``P(class | votes)`` and each item's ``log P(votes)``, in bounded memory."""
        ballots = self.panel.ballots(votes)
        table, log_prior = self.rates.table(ballots), np.atleast_2d(log_prior)
        proba, log_marginal = np.empty((len(ballots), ballots.n_classes)), np.empty(len(ballots))
        for rows in chunks_of(ballots):
            of_rows = log_prior[rows] if len(log_prior) > 1 else log_prior
            proba[rows], log_marginal[rows] = table.evidence(ballots[rows], None).posterior(of_rows)
        return proba, log_marginal

    def _average(self, draws: Parameters) -> None:
        """Carry the doubt in the parameters into the rates and the prior."""
        self.draws, base_rates = draws, self.panel.base_rates
        self.rates = mean_rates(self.rates, [self.drawn_rates(i) for i in range(RATE_DRAWS)])
        if len(base_rates) == 2 and self.selectivity is None:
            stacked = {
                name: draws[name].reshape(self.n_draws, 1, -1) for name in vars(self.calibration)
            }
            no, yes = ClassPrior(stacked, base_rates, np.outer(KNOTS, [-1, 1])).proba.mean(axis=0).T
            self.mean_log_odds = np.log(yes / no)

    def _pool_mean(self, scores: Array) -> Array:
        some = scores[:: len(scores) // POOL_SAMPLE + 1]
        sighted = ClassPrior(self.panel.parameters, self.panel.base_rates, some).sighted
        return normalize(sighted.mean(axis=0) + 1e-9)

    def _hold_selectivity(self, scores: Array) -> None:
        """Set the intercept so that the prior's mean over the pool is the stated one."""
        if self.selectivity is None:
            return
        stated = np.array([1 - self.selectivity, self.selectivity])
        for _ in range(20):
            intercept = self.panel.parameters["intercept"] + np.log(
                stated / self._pool_mean(scores)
            )
            parameters = self.panel.parameters | {"intercept": intercept}
            self.panel = replace(self.panel, parameters=parameters)
        self.calibration = replace(self.calibration, intercept=Normal(intercept, 0))


def mean_rates(mode: Rates, draws: list[Rates]) -> Rates:
    """Average the rates of several draws. Scores and many classes keep those of the mode."""
    mean = replace(mode, state_prior=np.mean([rates.state_prior for rates in draws], axis=0))
    matrices = [r.confusion.matrices for r in draws if isinstance(r.confusion, FullConfusion)]
    return replace(mean, confusion=FullConfusion(np.mean(matrices, axis=0))) if matrices else mean
