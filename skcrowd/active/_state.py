"""`State`: the models and the beliefs that follow from the votes so far."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import entr, logit

from skcrowd._decision.goal import DECIDED
from skcrowd._decision.questions import Questions, drift
from skcrowd._machine import Pool
from skcrowd._model import AFRESH, FURTHER, Posterior, is_refit_due, is_restart_due, probabilities
from skcrowd._utils import Array
from skcrowd.votes import MISSING, Votes

# Votes are like coin flips if this many repeat an earlier one, they split within this distance of
# evenly, and the model explains them better than a coin does by less than this many nats.
ENOUGH_REPEATS, EVEN_SPLIT, CHANCE_FIT = 300, 0.1, 6.0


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

    def updated(self, votes: Votes, must_learn: bool = False) -> Self:
        """Return nearly the same, after more votes. Few are not learned from, unless they must."""
        if not must_learn and not is_refit_due(self.fitted_to, votes):
            return replace(self, votes=votes)
        if is_restart_due(self.fitted_to.n_labels.sum(), votes.n_labels.sum()):
            return self.afresh(self.untrained, self.pool, self.cohort, votes)
        questions, scores = self.questions.fitted(self.pool, votes, FURTHER)
        return replace(self, votes=votes, questions=questions, scores=scores, fitted_to=votes)

    @cached_property
    def beliefs(self) -> Any:
        """The posterior of each item: `RuleBeliefs` in a screening, and else `ClassBeliefs`."""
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

    @cached_property
    def coin_flips(self) -> list[int]:
        """The predicates of a screening whose votes show no sign of being better than chance."""
        posteriors = self.beliefs.posteriors[: self.n_predicates] if self.questions.rule else []
        return [j for j, each in enumerate(posteriors) if _is_chance(each)]

    @property
    def undecided(self) -> Array:
        """Whether each item is still open. Votes like coin flips close none."""
        is_untrusted = self.beliefs.trusted[:, self.coin_flips] == MISSING
        return self.beliefs.undecided | is_untrusted.any(axis=1)

    @property
    def votes_to_decide(self) -> float:
        """About how many votes it would take to decide every open item.

        In a labelling, that is their entropy over the information in one vote. In a screening it is
        Wald's approximation: a vote moves a predicate's log-odds by its mean drift.
        """
        beliefs, confusion = self.beliefs, self.questions.crowd_confusion
        rows = np.flatnonzero(beliefs.undecided)
        if self.questions.rule is None:
            per_vote = entr(confusion[0].mean(axis=0)).sum() - entr(confusion[0]).sum(axis=1).mean()
            return float(entr(beliefs.classes[rows]).sum() / max(per_vote, 0.01))
        log_odds = logit(beliefs.predicate_proba.take(rows, axis=0).clip(1e-12, 1 - 1e-12))
        distance = (logit(DECIDED) + np.array([log_odds, -log_odds])).clip(0)
        votes = distance / drift(confusion).clip(0.01)
        proba, cheapest = beliefs.proba[rows], beliefs.rule.cheapest
        return float(proba @ cheapest(votes, 1) + (1 - proba) @ cheapest(votes, 0))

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


def _is_chance(posterior: Posterior) -> bool:
    """Return whether votes that could have shown some agreement fit a coin as well as the model."""
    design = posterior.design
    is_learned = design.matrix.data > 0
    yes_share = design.label[is_learned].mean() if is_learned.any() else 0.0
    if abs(yes_share - 0.5) > EVEN_SPLIT:
        return False
    if is_learned.sum() - np.count_nonzero(np.bincount(design.row, is_learned)) < ENOUGH_REPEATS:
        return False
    # Without names, since a matrix per worker can fit noise, and without the trusted labels.
    of_model = Posterior(posterior.model, design.anonymous(), posterior.scores.T).log_marginal()
    of_coin = -is_learned.sum() * (entr(yes_share) + entr(1 - yes_share))
    return bool(of_model.sum() - of_coin < CHANCE_FIT)
