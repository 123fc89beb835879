"""`Questions`: a latent class model for each question, and the beliefs that they add up to."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import logit

from skcrowd._decision.beliefs import ClassBeliefs, RuleBeliefs, rule_log_odds
from skcrowd._decision.readings import reason_evidence
from skcrowd._decision.rule import Rule
from skcrowd._decision.team import Team
from skcrowd._machine import Pool, class_logits
from skcrowd._model import (
    SKILL_CORRELATION,
    Emission,
    LatentClassModel,
    Pass,
    Posterior,
    confusion,
    label_rates,
    optimistic,
    right_answers,
)
from skcrowd._utils import Array
from skcrowd.votes import READING, Votes
from skcrowd.votes.targets import no_votes

# Readings say little about each predicate, and a reason sets one irrelevant item against another.
# A machine for the whole rule then has this share in its log-odds, and the predicates' the rest.
RULE_SHARE = 0.75


@dataclass(frozen=True)
class Questions:
    """The models of the predicates and, under a rule, of the readers who answer all of it.

    Without a rule there is one question, with any number of classes. Scores are in a list, with an
    array for each model that has been fitted.
    """

    predicates: Array
    rule: Rule | None
    team: Team
    models: list[LatentClassModel]
    has_readings: bool = False  # whether the last model has been fitted to any

    def fitted(self, pool: Pool, votes: Votes, passes: Sequence[Pass]) -> tuple[Self, list[Array]]:
        """Return a copy that has gone on from the current estimates, and the pool's scores."""
        parts = self.split(votes)
        has_readings = len(parts) > len(self.predicates) and bool(parts[-1].labelled.any())
        new = replace(self, models=deepcopy(self.models), has_readings=has_readings)
        if len(self.predicates) == 1 and not has_readings:
            return new, [new.models[0].fit(parts[0], pool, passes)]
        # Each model hears what the others said before the pass, so their order does not matter.
        scores = new.score(pool.X) if has_readings else []
        for each in passes:
            others: list[Any] = [None] * len(self.predicates)
            if has_readings:
                others = new._heard(scores, votes, parts)
            sources: list[Any] = [pool] * len(others)
            if has_readings and self.models[-1].machine is None:
                sources[-1], others[-1] = new._scores_of_rule(scores) + others[-1].T, None
            skills = [_skill_elsewhere(new.models, model) for model in new.models]
            scores = []
            for j, other in enumerate(others):
                new.models[j].expected_skill = skills[j]
                scores.append(new.models[j].fit(parts[j], sources[j], [each], other=other))
        return new, scores

    def split(self, votes: Votes) -> list[Votes]:
        """Return the votes on each question. Readings are one if there are or may be any."""
        parts = [votes.select(name) for name in votes.predicates.tolist()]
        may_be_read = self.team.reads.any() and self.rule is not None and not self.rule.is_plain
        if len(parts) == len(self.predicates) and may_be_read:
            parts.append(no_votes(len(votes), [READING]))
        return parts

    def score(self, X: Any) -> list[Array]:
        """Return the machines' scores of any rows."""
        return [model.score(X) for model in self.models[: len(self.predicates) + self.has_readings]]

    def beliefs(self, scores: list[Array], votes: Votes, with_reasons: bool = True) -> Any:
        """Join scores and votes, into `RuleBeliefs` under a rule and else into `ClassBeliefs`."""
        parts, n_predicates = self.split(votes), len(self.predicates)
        if self.rule is None:
            return ClassBeliefs([self.models[0].posterior(votes, scores[0])])
        offset, reasons = np.zeros(1), [None] * len(parts)
        if len(parts) > n_predicates and with_reasons:
            reasons = list(reason_evidence(parts[-1], self.predicates, self.rule))
        if self.has_readings and self.models[-1].machine is not None:
            own = self.models[-1].prior_logits(scores[-1])
            of_predicates = self._scores_of_rule(scores)
            offset = RULE_SHARE * (own[1] - own[0] - 2 * of_predicates[:, 1])
        elif len(parts) > n_predicates:
            is_own = self.models[-1].machine is not None
            scores = [*scores[:n_predicates], self._scores_of_rule(scores) * (not is_own)]
        posteriors = [
            Posterior(model, model.voters.design(part), each, other)
            for model, part, each, other in zip(self.models, parts, scores, reasons, strict=False)
        ]
        return RuleBeliefs(posteriors, self.rule, offset)

    @property
    def converged(self) -> bool:
        """Whether the last fit of every model levelled off."""
        return all(model.converged for model in self.models)

    @cached_property
    def is_trusted(self) -> Array:
        """Whether each of the team defines the truth, by being of accuracy 1."""
        everybody = all(model.voters.accuracy == 1 for model in self.models)
        stated = list(self.team.accuracy.values()) or [None]
        return np.array([everybody if each is None else each == 1 for each in stated])

    @cached_property
    def hopes(self) -> list[tuple[Emission, Array]]:
        """For each question, the emission to choose workers by, and the team's numbers in it."""
        return [optimistic(model, self.team.accuracy) for model in self.models]

    def rates(self, question: int, worker: int) -> Array:
        """Return ``P(label | class, level)`` for one of the team, at the best that is likely."""
        emission, voters = self.hopes[question]
        return label_rates(self.models[question], voters[[worker]], emission)[..., 0]

    @cached_property
    def drifts(self) -> Array:
        """How far a vote by each of the team (columns) moves the log-odds of each question."""
        pairs = zip(self.models, self.hopes, strict=True)
        return np.array([drift(confusion(model, voters, hope)) for model, (hope, voters) in pairs])

    @cached_property
    def crowd_confusion(self) -> Array:
        """An unseen voter's ``P(label | truth)`` on each predicate."""
        models = self.models[: len(self.predicates)]
        return np.array([confusion(model, np.array([0]))[0] for model in models])

    @cached_property
    def informativeness(self) -> Array:
        """How much a vote by each of the team tells, on the questions that they answer."""
        if self.rule is None:
            (model,), ((emission, voters),) = self.models, self.hopes
            accuracy = model.base_rates @ right_answers(model, emission)[:, voters]
            return (accuracy - 1 / model.n_classes).clip(0) ** 2
        of_readings = self.drifts[0 if self.rule.is_plain else -1]
        return np.where(self.team.reads, of_readings, self.drifts[:-1].mean(axis=0))

    def _scores_of_rule(self, scores: list[Array]) -> Array:
        """Return the logits of out and in that the predicates' machines give, a row per item."""
        assert self.rule is not None
        pairs = zip(self.models[: len(self.predicates)], scores, strict=False)
        log_odds = [np.diff(model.prior_logits(each), axis=0)[0] for model, each in pairs]
        return class_logits(rule_log_odds(self.rule, log_odds)[:, None])

    def _heard(self, scores: list[Array], votes: Votes, parts: list[Votes]) -> list[Any]:
        """Return the log-likelihood, for each question, of what was said of the others."""
        assert self.rule is not None
        beliefs, predicates = self.beliefs(scores, votes), range(len(self.predicates))
        reasons, was_read = [each.other for each in beliefs.posteriors], parts[-1].labelled
        heard = [reasons[j] + beliefs.message(j) * was_read for j in predicates]
        # A reason is no check on the reader who gave it, so only the predicates' votes count.
        apart = self.beliefs(scores, votes, with_reasons=False)
        before, after = (
            rule_log_odds(self.rule, each[:-1]) for each in (apart.prior, apart.by_question)
        )
        return [*heard, np.outer([0, 1], after - before)]


def drift(confusion: Array) -> Array:
    """Return how far a first vote moves the log-odds toward the truth, by each confusion matrix."""
    if_no, if_yes = confusion[:, :, 1].clip(1e-9, 1 - 1e-9).T
    return (if_yes - if_no) * (logit(if_yes) - logit(if_no)) / 2


def _skill_elsewhere(models: list[LatentClassModel], own: LatentClassModel) -> dict[Any, float]:
    """Return the skill to expect of each worker, from the other questions that she answered."""
    skills, weights = dict[Any, float](), dict[Any, float]()
    for model in (model for model in models if model is not own):
        ids, n_seen = model.voters.encoder.ids.tolist(), model.tally.by_label.sum(axis=0)[1:]
        shown = zip(ids, model.parameters["worker_skill"][1:], n_seen, strict=False)
        for worker, skill, n_votes in shown:
            skills[worker] = skills.get(worker, 0) + n_votes * skill
            weights[worker] = weights.get(worker, 0) + n_votes
    return {w: SKILL_CORRELATION * skills[w] / weight for w, weight in weights.items() if weight}
