"""The models and beliefs that follow from the votes so far."""

from copy import deepcopy
from dataclasses import dataclass

from skcrowd._utils import Array
from skcrowd.hybrid._base import BaseHybrid
from skcrowd.hybrid._beliefs import Beliefs
from skcrowd.hybrid._machines import Rows
from skcrowd.votes import Votes

# Training takes most of the time, so it waits until the labels have grown by this factor.
RETRAIN_GROWTH = 1.2
# Beyond this growth the earlier fit is no useful start.
RESTART_GROWTH = 3.0
# EM steps per round on the calibration and the workers. They carry on from round to round.
EM_STEPS = 3


@dataclass(frozen=True)
class State:
    """A snapshot. Updating makes a new one, so the result cannot depend on how votes arrived."""

    hybrid: BaseHybrid
    votes: Votes
    scores: Array
    beliefs: Beliefs
    n_trained: int  # votes and gold labels at the last training

    @classmethod
    def learn(cls, hybrid: BaseHybrid, rows: Rows, votes: Votes) -> "State":
        """Fit a started hybrid to the votes, in place."""
        scores = hybrid._learn_afresh(rows, votes)
        return cls(
            hybrid,
            votes,
            scores,
            hybrid._beliefs(scores, hybrid._split(votes)),
            votes.n_labels.sum(),
        )

    def updated(self, rows: Rows, votes: Votes) -> "State":
        """Return the state after more votes."""
        hybrid, scores, n_trained = deepcopy(self.hybrid), self.scores, self.n_trained
        if votes.n_labels.sum() > RESTART_GROWTH * n_trained:
            return self.learn(hybrid, rows, votes)
        by_predicate = hybrid._split(votes)
        if votes.n_labels.sum() >= RETRAIN_GROWTH * n_trained:
            scores, n_trained = hybrid._train(rows, by_predicate), votes.n_labels.sum()
        hybrid._calibrate(scores, by_predicate, EM_STEPS)
        return State(hybrid, votes, scores, hybrid._beliefs(scores, by_predicate), n_trained)
