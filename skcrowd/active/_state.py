"""`State`: the models and the beliefs that follow from the votes so far."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from skcrowd._decision.questions import Questions
from skcrowd._machine import Pool
from skcrowd._model import AFRESH, FURTHER, is_refit_due, is_restart_due, probabilities
from skcrowd._utils import Array
from skcrowd.votes import MISSING, Votes


@dataclass(frozen=True)
class State:
    """A snapshot of a screening or a labelling.

    One that is fitted `afresh` is a function of the pool and the votes alone, and is what a run
    reports. One that is `updated` goes on from earlier fits, which is quicker, and only chooses
    requests.
    """

    untrained: Questions
    pool: Pool
    cohort: Array  # how many times items had been added to the pool when each one came
    votes: Votes
    questions: Questions
    scores: list[Array]
    fitted_to: Votes

    @classmethod
    def afresh(cls, untrained: Questions, pool: Pool, cohort: Array, votes: Votes) -> Self:
        """Return the state that these votes give, whatever came before."""
        questions, scores = untrained.fitted(pool, votes, AFRESH)
        return cls(untrained, pool, cohort, votes, questions, scores, votes)

    def refitted(self, votes: Votes) -> Self:
        """Return the state that other votes give on the same pool."""
        return self.afresh(self.untrained, self.pool, self.cohort, votes)

    def updated(self, votes: Votes, must_learn: bool = False) -> Self:
        """Return nearly the same, after more votes. Few are not learned from, unless they must."""
        if not must_learn and not is_refit_due(self.fitted_to, votes):
            return replace(self, votes=votes)
        if is_restart_due(self.fitted_to.n_labels.sum(), votes.n_labels.sum()):
            return self.refitted(votes)
        questions, scores = self.questions.fitted(self.pool, votes, FURTHER)
        return replace(self, votes=votes, questions=questions, scores=scores, fitted_to=votes)

    @cached_property
    def beliefs(self) -> Any:
        """The posterior of each item: `Beliefs` in a screening, and else `ClassBeliefs`."""
        return self.questions.beliefs(self.scores, self.votes)

    @cached_property
    def is_checked(self) -> Array:
        """Whether each item has a trusted label that the beliefs can be judged by."""
        pairs = zip(self.questions.split(self.votes), self.beliefs.posteriors, strict=True)
        marks = [each.model.structure.is_checked(part, each.design) for part, each in pairs]
        return np.any(marks, axis=0)

    @cached_property
    def is_unopposed(self) -> bool:
        """Whether one named voter, or one group, gave all the fallible votes on some question."""
        for each in self.beliefs.posteriors:
            voters = np.flatnonzero(np.bincount(each.design.voter, each.design.matrix.data))
            group = each.model.voters.encoder.group[voters]
            sources = np.unique(np.where(group == MISSING, voters, -1 - group))
            if len(sources) == 1 and sources[0] != 0:
                return True
        return False

    @property
    def n_predicates(self) -> int:
        """The number of questions other than the whole rule."""
        return len(self.questions.predicates)

    @property
    def n_votes(self) -> Array:
        """The votes on each predicate of each item, and the readings of that item."""
        votes, readings = np.hsplit(self.beliefs.n_votes, [self.n_predicates])
        return votes + readings.sum(axis=1, keepdims=True)

    def machine_proba(self, predicate: int, X: Any = None) -> Array:
        """Return the probability of each class from features alone, by default for the pool."""
        if X is None:
            return probabilities(self.beliefs.posteriors[predicate].prior)
        model = self.questions.models[predicate]
        return probabilities(model.prior_logits(model.score(X)))
