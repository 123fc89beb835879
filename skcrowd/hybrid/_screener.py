"""`Screener`: a latent class model for each question, and the beliefs that they add up to."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from skcrowd._decision import Beliefs, drift, rule_log_odds
from skcrowd._machine import Pool, class_logits
from skcrowd._model import N_DRAWS, SKILL_CORRELATION, Design, Emission, LatentClassModel
from skcrowd._targets import no_votes
from skcrowd._terms import Rule, Team
from skcrowd._utils import Array
from skcrowd.hybrid._readings import reason_evidence
from skcrowd.votes import READING, Votes
from skcrowd.workers import WorkerModel

# Readings say little about each predicate, and a reason sets one irrelevant item against another.
# A machine for the whole rule then has this share in its log-odds, and the predicates' the rest.
RULE_SHARE = 0.75


@dataclass
class Screener:
    """The models of the predicates, and of the readers who answer the whole rule."""

    predicates: Array
    rule: Rule
    team: Team
    models: list[LatentClassModel]  # of each predicate, and then of the readings
    settings: list[WorkerModel]  # likewise
    has_rule_scores: bool = False  # whether a machine for the whole rule has been trained

    def split(self, votes: Votes) -> list[Votes]:
        """Return the votes on each question. Readings are one if there are or may be any."""
        parts = [votes.select(name) for name in votes.predicates.tolist()]
        if len(parts) == len(self.predicates) and self.team.reads.any() and not self.rule.is_plain:
            parts.append(no_votes(len(votes), [READING]))
        return parts

    def fit(self, pool: Pool, votes: Votes, n_passes: int, selected: Array | None = None) -> Array:
        """Go on from the current estimates, and return the scores by predicate, item and class."""
        parts, n_predicates = self.split(votes), len(self.predicates)
        scores = np.zeros((n_predicates, len(votes), 2))
        if len(parts) == n_predicates:
            for j, part in enumerate(parts):
                scores[j] = self._fit_one(j, part, pool, selected=selected, n_passes=n_passes)
            return scores

        # Readings tie the predicates together, so each is fitted in turn, given the others.
        scores = np.array([model.score(pool.X) for model in self.models])
        was_read = parts[-1].labelled[:, None]
        reasons = reason_evidence(parts[-1], self.predicates, self.rule)
        for _ in range(n_passes):
            for j in range(n_predicates):
                message = self.beliefs(scores[:-1], votes).message(j) * was_read
                scores[j] = self._fit_one(
                    j, parts[j], pool, selected=selected, other=reasons[j] + message
                )
            # A reason is no check on the reader who gave it, so only the predicates' votes count.
            designs, _ = self._designs(votes)
            apart = self._joined(self.models, scores[:-1], designs, [None] * len(designs))
            log_odds = apart.prior, apart.prior + np.transpose(apart.log_ratios[:-1])
            before, after = (rule_log_odds(self.rule, each) for each in log_odds)
            if self.models[-1].machine is None:
                self._fit_one(-1, parts[-1], class_logits(after[:, None]))
                continue
            other = np.outer(after - before, [0, 1]) * votes.labelled[:, None]
            scores[-1] = self._fit_one(-1, parts[-1], pool, selected=selected, other=other)
        self.has_rule_scores = self.models[-1].machine is not None
        return scores if self.has_rule_scores else scores[:-1]

    def score(self, X: Any) -> Array:
        """Return the machines' scores of any rows."""
        return np.array(
            [model.score(X) for model in self.models[: None if self.has_rule_scores else -1]]
        )

    def beliefs(self, scores: Array, votes: Votes) -> Beliefs:
        """Join scores and votes."""
        models = [model.moderated() for model in self.models]
        return self._joined(models, scores, *self._designs(votes))

    def possible_beliefs(self, scores: Array, votes: Votes) -> Iterator[Array]:
        """Yield each item's probability of being in, under each draw of the parameters."""
        designs, reasons = self._designs(votes)
        for draw in range(N_DRAWS):
            models = [model.draw(draw) for model in self.models[: len(designs)]]
            yield self._joined(models, scores, designs, reasons).proba

    def voters(self, question: int) -> tuple[Emission, Array]:
        """Return the emission to choose workers by, and the team's voter numbers in it."""
        return self.models[question].optimistic(self.team.accuracy)

    def drifts(self, question: int) -> Array:
        """Return how far a vote by each of the team moves the log-odds of a question."""
        emission, voters = self.voters(question)
        return drift(self.models[question].confusion(voters, emission))

    def informativeness(self) -> Array:
        """Return how much a vote by each of the team tells, on the questions that they answer."""
        drifts = np.array([self.drifts(j) for j in range(len(self.models))])
        of_readings = drifts[0 if self.rule.is_plain else -1]
        return np.where(self.team.reads, of_readings, drifts[:-1].mean(axis=0))

    def _designs(self, votes: Votes) -> tuple[list[Design], Any]:
        parts = self.split(votes)
        designs = [m.annotators.design(part) for m, part in zip(self.models, parts, strict=False)]
        return designs, self._reasons(parts)

    def _joined(
        self, models: list[LatentClassModel], scores: Array, designs: list[Design], reasons: Any
    ) -> Beliefs:
        n_predicates = len(self.predicates)
        priors = [model.item_prior(each) for model, each in zip(models, scores, strict=False)]
        log_odds = [np.log(prior.proba[1] / prior.proba[0]) for prior in priors]
        prior, offset = np.transpose(log_odds[:n_predicates]), np.zeros(1)
        if len(priors) > n_predicates:
            offset = RULE_SHARE * (log_odds[-1] - rule_log_odds(self.rule, prior))
        elif len(designs) > n_predicates:
            of_rule = rule_log_odds(self.rule, prior)
            priors.append(models[-1].item_prior(class_logits(of_rule[:, None])))
        parts = zip(models, designs, priors, reasons, strict=False)
        evidence = [
            model.evidence(design, each).for_decisions(why) for model, design, each, why in parts
        ]
        n_votes = np.column_stack([design.n_votes for design in designs])
        confusion = np.array([model.crowd_confusion for model in models[: len(designs)]])
        apparent = partial(self._apparent, models, scores, designs, reasons)
        return Beliefs(self.rule, prior, evidence, n_votes, offset, confusion, apparent)

    def _apparent(self, models: list[LatentClassModel], *items: Any) -> Beliefs:
        return self._joined([model.without_shared_error() for model in models], *items)

    def _reasons(self, parts: list[Votes]) -> Any:
        if len(parts) == len(self.predicates):
            return [None] * len(parts)
        return reason_evidence(parts[-1], self.predicates, self.rule)

    def _fit_one(self, j: int, votes: Votes, source: Any, **options: Any) -> Array:
        model = self.models[j]
        others = [other for other in self.models if other is not model]
        model.expect_skill(skill_elsewhere(others))
        return model.fit(votes, source, **options)


def skill_elsewhere(models: list[LatentClassModel]) -> dict[Any, float]:
    """Return the skill to expect of each worker, from the other questions that they answered."""
    skills, weights = dict[Any, float](), dict[Any, float]()
    for model in models:
        ids, n_seen = model.annotators.encoder.ids.tolist(), model.n_seen[1:].sum(axis=1)
        shown = zip(ids, model.parameters["worker_skill"][1:], n_seen, strict=True)
        for worker, skill, n_votes in shown:
            skills[worker] = skills.get(worker, 0) + n_votes * skill
            weights[worker] = weights.get(worker, 0) + n_votes
    return {w: SKILL_CORRELATION * skills[w] / weight for w, weight in weights.items() if weight}
