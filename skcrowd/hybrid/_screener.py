"""`Screener`: a latent class model for each question, and the beliefs that they add up to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import entr

from skcrowd._decision import Beliefs, drift, rule_log_odds
from skcrowd._inference import LatentClassModel, Pool, class_logits
from skcrowd._targets import no_votes
from skcrowd._terms import Rule, Team
from skcrowd._utils import Array
from skcrowd.hybrid._readings import reason_evidence
from skcrowd.votes import MISSING, READING, Votes
from skcrowd.workers import Evidence, Rates, WorkerModel

# What a vote teaches falls with the votes of its kind so far, counted from this many.
PRIOR_VOTES = 20
# One vote teaches at most this many times as much as another.
MAX_RARITY = 10
# Readings say little about each predicate, and a reason sets one irrelevant item against another.
# A machine for the whole rule then has this share in its log-odds, and the predicates' the rest.
RULE_SHARE = 0.75
# The correlation of a worker's skill between two questions.
SKILL_CORRELATION = 0.7
# Votes look like coin flips if there are this many, they split within this distance of evenly,
# and the model explains them better than a coin does by less than this, in log-likelihood.
ENOUGH_VOTES, EVEN_SPLIT, CHANCE_FIT = 300, 0.1, 6.0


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

    def fit(self, pool: Pool, votes: Votes, n_passes: int, picked: Array | None = None) -> Array:
        """Go on from the current estimates, and return the scores by predicate, item and class."""
        parts, n_predicates = self.split(votes), len(self.predicates)
        scores = np.zeros((n_predicates, len(votes), 2))
        if len(parts) == n_predicates:
            for j, part in enumerate(parts):
                scores[j] = self._fit_one(j, part, pool, picked=picked, n_passes=n_passes)
            return scores

        # Readings tie the predicates together, so each is fitted in turn, given the others.
        scores = np.array([model.score(pool.X) for model in self.models])
        was_read = parts[-1].labelled[:, None]
        reasons = reason_evidence(parts[-1], self.predicates, self.rule)
        for _ in range(n_passes):
            for j in range(n_predicates):
                message = self.beliefs(scores[:-1], votes).message(j) * was_read
                scores[j] = self._fit_one(
                    j, parts[j], pool, picked=picked, other=reasons[j] + message
                )
            apart = self.beliefs(scores[:-1], votes)
            log_odds = apart.prior, apart.prior + np.transpose(apart.log_ratios[:-1])
            before, after = (rule_log_odds(self.rule, each) for each in log_odds)
            if self.models[-1].machine is None:
                self._fit_one(-1, parts[-1], class_logits(after[:, None]), other=reasons[-1])
                continue
            other = reasons[-1] + np.outer(after - before, [0, 1]) * votes.labelled[:, None]
            scores[-1] = self._fit_one(-1, parts[-1], pool, picked=picked, other=other)
        self.has_rule_scores = self.models[-1].machine is not None
        return scores if self.has_rule_scores else scores[:-1]

    def score(self, X: Any) -> Array:
        """Return the machines' scores of any rows."""
        return np.array(
            [model.score(X) for model in self.models[: None if self.has_rule_scores else -1]]
        )

    def beliefs(self, scores: Array, votes: Votes) -> Beliefs:
        """Join scores and votes, with the doubt in all parameters averaged in."""
        parts = self.split(votes)
        evidence = [
            model.evidence(part, other)
            for model, part, other in zip(self.models, parts, self._reasons(parts), strict=False)
        ]
        n_votes = np.column_stack([np.diff(part.indptr) for part in parts])
        return self._joined(scores, evidence, n_votes)

    def possible_beliefs(self, scores: Array, votes: Votes) -> Iterator[Array]:
        """Yield each item's probability of being in, under each draw of the parameters."""
        parts, n_votes = self.split(votes), np.zeros((len(votes), 0))
        asked = list(zip(self.models, parts, self._reasons(parts), strict=False))
        ballots = [model.panel.ballots(part) for model, part, _ in asked]
        for draw in range(self.models[0].n_draws):
            evidence = [
                model.drawn_rates(draw).evidence(each, other)
                for (model, _, other), each in zip(asked, ballots, strict=True)
            ]
            yield self._joined(scores, evidence, n_votes, draw).proba

    def voters(self, question: int) -> tuple[Rates, Array]:
        """Return the rates to choose workers by, and the team's voter numbers in them."""
        return self.models[question].rates_of(self.team.accuracy)

    def rarity(self, question: int) -> Array:
        """Return how much more a vote by each of the team teaches, for being of a rare kind.

        Only answers of stated accuracy can show which errors all the other voters share. Those of
        a group are taken to be shared already.
        """
        panel = self.models[question].panel
        n_votes, is_stated = panel.seen.sum(axis=1), ~np.isnan(panel.stated_accuracy)
        n_unchecked = n_votes[~is_stated & (panel.roster.group == MISSING)].sum()
        rarity = 1 + n_unchecked / (n_votes[is_stated].sum() + PRIOR_VOTES)
        return np.where(is_stated[self.voters(question)[1]], min(rarity, MAX_RARITY), 1.0)

    def merit(self) -> Array:
        """Return how much a vote by each of the team tells, on the questions that they answer."""
        drifts = np.array([drift(*self.voters(j)) for j in range(len(self.models))])
        of_readings = drifts[0 if self.rule.is_plain else -1]
        return np.where(self.team.reads, of_readings, drifts[:-1].mean(axis=0))

    def looks_random(self, j: int, scores: Array, votes: Votes) -> bool:
        """Return whether the votes on a predicate show no sign of being better than chance."""
        model, votes = self.models[j], votes.select(self.predicates[j])
        if (
            votes.n_votes < ENOUGH_VOTES
            or abs((share := votes.label_codes.mean()) - 0.5) > EVEN_SPLIT
        ):
            return False
        # Without names, since a matrix per worker can fit noise. Gold labels are not votes.
        anonymous = replace(votes, worker_codes=np.full_like(votes.worker_codes, -1))
        log_prior, gold = model.log_prior(scores[j]), votes.gold_codes[:, 0]
        fit = (
            model.posterior(anonymous, log_prior)[1].sum()
            - log_prior[gold >= 0, gold[gold >= 0]].sum()
        )
        learned = bool(np.isnan(model.panel.stated_accuracy).all())
        return learned and fit + votes.n_votes * (entr(share) + entr(1 - share)) < CHANCE_FIT

    def _joined(
        self, scores: Array, evidence: list[Evidence], n_votes: Array, draw: int | None = None
    ) -> Beliefs:
        log_priors = [m.log_prior(s, draw) for m, s in zip(self.models, scores, strict=False)]
        prior, of_rule = np.hsplit(np.diff(log_priors)[..., 0].T, [len(self.predicates)])
        tilt = (
            RULE_SHARE * (of_rule[:, 0] - rule_log_odds(self.rule, prior))
            if of_rule.size
            else np.zeros(1)
        )
        return Beliefs(self.rule, prior, evidence, n_votes, tilt)

    def _reasons(self, parts: list[Votes]) -> Any:
        if len(parts) == len(self.predicates):
            return [None] * len(parts)
        return reason_evidence(parts[-1], self.predicates, self.rule)

    def _fit_one(self, j: int, votes: Votes, source: Any, **options: Any) -> Array:
        model = self.models[j]
        others = [other for other in self.models if other is not model]
        model.panel = replace(model.panel, reputation=reputations(others))
        return model.fit(votes, source, **options)


def reputations(models: list[LatentClassModel]) -> dict[Any, float]:
    """Return the skill to expect of each worker, from the other questions that they answered."""
    skills, weights = dict[Any, float](), dict[Any, float]()
    for model in models:
        panel = model.panel
        shown = zip(panel.parameters["worker_skill"][1:], panel.seen[1:].sum(axis=1), strict=True)
        for worker, (skill, n_votes) in zip(panel.roster.ids.tolist(), shown, strict=True):
            skills[worker] = skills.get(worker, 0) + n_votes * skill
            weights[worker] = weights.get(worker, 0) + n_votes
    return {w: SKILL_CORRELATION * skills[w] / weight for w, weight in weights.items() if weight}
