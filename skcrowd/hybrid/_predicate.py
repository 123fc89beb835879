"""Everything learned about one predicate: its machine, its calibration and its workers."""

from dataclasses import replace

import numpy as np
from scipy.special import entr, expit, logit

from skcrowd._crossfit import Calibration
from skcrowd._utils import Array, log_softmax
from skcrowd.hybrid._machines import Machine, Rows
from skcrowd.votes import Votes
from skcrowd.workers import WorkerModel
from skcrowd.workers._likelihood import Ballots, Evidence

# Gaussian priors, as (mean, deviation), on the log-odds: per standard deviation of the machine's
# score, and for each class's intercept.
SLOPE, INTERCEPT = (0.5, 1.5), (0.0, 1.5)

# Voters who miss more often than they raise false alarms tend to miss the same items. No vote can
# show that, so this share of the excess is assumed to be common to all of them.
SHARED_MISSES = 0.5

# Votes look like coin flips if there are this many, they split within this distance of evenly,
# and the model explains them better than a coin does by less than this, in log-likelihood.
ENOUGH_VOTES, EVEN_SPLIT, CHANCE_FIT = 300, 0.1, 6.0


class PredicateModel:
    """Turns a machine's scores into one predicate's prior, and its votes into evidence."""

    def __init__(self, machine: Machine, workers: WorkerModel, selectivity: float | None) -> None:
        self.machine, self.workers, self.selectivity = machine, workers, selectivity
        self.calibration = Calibration.prior(*np.array([SLOPE, INTERCEPT, INTERCEPT]).T)
        self.offset = 0.0
        self.looks_random = False

    def train(self, rows: Rows, votes: Votes) -> Array:
        """Retrain the machine, and return its score for every row."""
        labelled, ballots = self._ballots(votes)
        return self.machine.train(rows, labelled, self.workers._evidence(ballots).log_likelihood)

    def calibrate(self, scores: Array, votes: Votes, n_steps: int) -> None:
        """Fit the slope, the intercept and the workers together, by the votes' likelihood."""
        labelled, ballots = self._ballots(votes)
        by_class = scores[labelled, None, None] * np.array([-0.5, 0.5])[:, None]
        for _ in range(n_steps):
            evidence = self.workers._evidence(ballots)
            self.calibration = self.calibration.step(
                by_class, evidence.log_likelihood, ballots.weight
            )
            if self.selectivity is None:
                log_prior = log_softmax(self.calibration.logits(by_class))
            else:
                self._match_selectivity(scores, self.selectivity)
                log_prior = self.log_prior(scores[labelled])
            self.workers._update(evidence, evidence.posterior(log_prior)[0])
        self.looks_random = self._looks_random(votes, labelled, log_prior)

    def evidence(self, votes: Votes) -> Evidence:
        """Weigh the votes for decisions, allowing for relevant items that every voter misses."""
        evidence = self.workers._evidence(self.workers._ballots(votes))
        (_, false_alarms), (misses, _) = self.workers.crowd_confusion_
        unseen = SHARED_MISSES * max(misses - false_alarms, 0)
        mixed = np.array([[1, 0], [unseen, 1 - unseen]]) @ evidence.state_prior
        return replace(evidence, state_prior=mixed)

    def log_odds(self, scores: Array) -> Array:
        """Return the prior log-odds, moderated by the doubt in the calibration (MacKay, 1992)."""
        design = self._design(scores)
        variance = np.einsum("nj,nj->n", design @ self.calibration.covariance, design)
        return (
            design @ self.calibration.parameters / np.sqrt(1 + np.pi / 8 * variance) + self.offset
        )

    def log_prior(self, scores: Array) -> Array:
        """Return the log-probabilities of no and yes."""
        return log_softmax(self.log_odds(scores)[:, None] * [-0.5, 0.5])

    def draw_log_odds_error(self, scores: Array, rng: np.random.RandomState) -> Array:
        """Draw how far the prior log-odds may be off, all rows together."""
        covariance = self.calibration.covariance
        return (
            self._design(scores) @ np.linalg.cholesky(covariance) @ rng.normal(size=len(covariance))
        )

    @staticmethod
    def _design(scores: Array) -> Array:
        return np.column_stack([scores, np.broadcast_to([-1.0, 1.0], (len(scores), 2))])

    def _match_selectivity(self, scores: Array, selectivity: float) -> None:
        log_odds = self.log_odds(scores)
        for _ in range(10):
            shift = logit(selectivity) - logit(expit(log_odds).mean())
            log_odds, self.offset = log_odds + shift, self.offset + shift

    def _ballots(self, votes: Votes) -> tuple[Array, Ballots]:
        labelled = np.flatnonzero(votes.labelled)
        return labelled, self.workers._ballots(votes[labelled], enrol=True)

    def _looks_random(self, votes: Votes, labelled: Array, log_prior: Array) -> bool:
        if (
            votes.n_votes < ENOUGH_VOTES
            or abs((share := votes.label_codes.mean()) - 0.5) > EVEN_SPLIT
        ):
            return False
        # Without names, since a matrix per worker can fit noise. Gold labels are not votes.
        votes = votes[labelled]
        anonymous = replace(votes, worker_codes=np.full_like(votes.worker_codes, -1))
        fit = self.workers._evidence(self.workers._ballots(anonymous)).posterior(log_prior)[1].sum()
        gold = votes.gold_codes[:, 0]
        fit -= log_prior[gold >= 0, gold[gold >= 0]].sum()
        return bool(fit + votes.n_votes * (entr(share) + entr(1 - share)) < CHANCE_FIT)
