"""The one log-likelihood that every estimator climbs.

``sum_i weight_i log sum_z P(z | score_i) P(votes_i | z)``
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from skcrowd._inference._calibration import ClassPrior
from skcrowd._parameters import Parameters, Slope, total
from skcrowd._utils import Array, class_major
from skcrowd.votes import MISSING
from skcrowd.workers import Ballots, Panel, Tally

# Items are taken in chunks of this many states in all, which bounds the memory.
CHUNK_STATES = 2**18
# Beside a machine, the items that models have scored count as this many in all.
MODEL_ITEMS = 20


@dataclass(frozen=True)
class Sample:
    """The items that there is evidence on."""

    ballots: Ballots
    scores: Array  # (n_items or 1, n_classes), from a machine that never saw the item's votes
    weight: Array
    picked: Array  # whether the user chose the item for its class
    other: Array | None  # the log-likelihood of any evidence beside the ballots
    given: "Sample | None" = None  # a part of the evidence that is conditioned on

    def __getitem__(self, rows: slice | Array) -> Self:
        other = None if self.other is None else self.other[rows]
        scores = class_major(self.scores[rows]) if len(self.scores) > 1 else self.scores
        return type(self)(self.ballots[rows], scores, self.weight[rows], self.picked[rows], other)

    def tempered(self, is_scored: Array) -> Self:
        """Learn from ``P(people's labels | models' votes) P(models' votes) ** share``.

        The machine learns a model's errors from its votes, and would then bear them out. People
        are asked where the model is weak, so its votes there must not count in full either.
        """
        ballots = self.ballots
        n_scored = np.bincount(ballots.rows, is_scored, len(ballots))
        is_checked = (n_scored < ballots.n_votes) | (ballots.gold != MISSING)
        share = MODEL_ITEMS / max(int(np.count_nonzero(n_scored)), MODEL_ITEMS)
        given = replace(
            self, ballots=ballots.only(is_scored), weight=(1 - share) * self.weight, other=None
        )
        return replace(
            self,
            weight=self.weight * np.where(is_checked | (n_scored == 0), 1, share),
            given=given[is_checked & (n_scored > 0)],
        )

    @cached_property
    def chunks(self) -> list[Self]:
        """The items, a part at a time."""
        return [self[rows] for rows in chunks_of(self.ballots) or [slice(0)]]


def chunks_of(ballots: Ballots) -> list[slice]:
    """Split the items into parts that fit the cache, unless the table of rates is far larger."""
    size = max(CHUNK_STATES // (3 * ballots.n_classes), len(ballots.voter) // 10)
    return [slice(start, start + size) for start in range(0, len(ballots), size)]


def log_likelihood(parameters: Parameters, panel: Panel, sample: Sample) -> Slope:
    """Return the log-likelihood of the evidence, and its gradient."""
    tally, slopes = Tally(panel, parameters, sample.ballots), []
    for chunk in sample.chunks:
        prior = ClassPrior(parameters, panel.base_rates, chunk.scores, chunk.picked)
        evidence = tally.table.evidence(chunk.ballots, chunk.other)
        proba, log_marginal = evidence.posterior(np.log(prior.proba))
        proba *= chunk.weight[:, None]
        tally.add(chunk.ballots, evidence, proba)
        slopes += [
            Slope(float(chunk.weight @ log_marginal), {}, {}),
            prior.slope(proba, chunk.weight),
        ]
    whole = total([*slopes, tally.slope()])
    if sample.given is None:
        return whole
    given = log_likelihood(parameters, panel, sample.given)
    gradient = {name: whole.gradient[name] - given.gradient[name] for name in whole.gradient}
    return Slope(whole.value - given.value, gradient, whole.information)


def class_posterior(parameters: Parameters, panel: Panel, sample: Sample) -> Array:
    """Return ``P(class | score, votes)`` for each item."""
    table, parts = panel.rates(parameters).table(sample.ballots), []
    for chunk in sample.chunks:
        prior = ClassPrior(parameters, panel.base_rates, chunk.scores, chunk.picked)
        parts.append(table.evidence(chunk.ballots, chunk.other).posterior(np.log(prior.proba))[0])
    return np.concatenate(parts)
