"""The task of a screening: what to include, how good that is, and whether to go on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr, logit

from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._decision.bands import count_draws
from skcrowd._decision.goal import DECIDED, Goal, interval_table
from skcrowd._decision.questions import drift
from skcrowd._decision.urn import Order, Readings
from skcrowd._model import Posterior, groups_of
from skcrowd._utils import Array
from skcrowd.active._search import Reference
from skcrowd.active._state import State
from skcrowd.hybrid import BaseHybrid, decisions_of, requests_of
from skcrowd.votes import MISSING

MEASURES = ["precision", "recall", "f_beta"]
# Votes are like coin flips if this many repeat an earlier one, they split within this distance of
# evenly, and the model explains them better than a coin does by less than this many nats.
ENOUGH_REPEATS, EVEN_SPLIT, CHANCE_FIT = 300, 0.1, 6.0


@dataclass(frozen=True)
class Screening:
    """A goal, a hybrid classifier that ranks votes, and the `reference` of a confident target."""

    goal: Goal
    hybrid: BaseHybrid
    reference: Reference | None

    def decisions(self, state: State) -> Array:
        """Return which items to include, were the run to stop now.

        What the reference's people have found or finished with stands, and beliefs decide the rest.
        """
        believed = decisions_of(self.hybrid, state.questions, state.beliefs, self.goal)
        if self.reference is None:
            return believed
        readings = self.reference.readings(state)
        if self._passes(readings):
            believed = state.beliefs.proba >= 0.5
        return readings.is_found | (believed & (readings.n_left > 0))

    def undecided(self, state: State) -> Array:
        """Return whether each item is still open. Votes like coin flips close none."""
        undecided = state.beliefs.undecided
        for predicate in coin_flips(state):
            undecided = undecided | (state.beliefs.posteriors[predicate].design.trusted == MISSING)
        return undecided

    def quality(self, state: State, included: Array, confidence: float) -> pd.DataFrame:
        """Estimate the precision, recall and F-beta of any decisions, with intervals."""
        if len(coin_flips(state)) == state.n_predicates:
            return interval_table(
                MEASURES, np.full(3, np.nan), np.tile([0, 1.0], (3, 1)), confidence
            )
        estimate = np.array(self.goal.expected(state.beliefs.proba, included))
        return interval_table(MEASURES, estimate, self._draws(state, included), confidence)

    def reaches(self, state: State, included: Array | None = None) -> bool:
        """Return whether the target is met with confidence, by these decisions or the run's own.

        Without a reference, the lower end of the interval for recall must reach it. Only the
        inclusions that a person has voted for count then, or including everything would do.
        """
        target, confidence = self.goal.target_recall, self.goal.confidence
        if target is None or confidence is None:
            return False
        if self.reference is not None:
            readings = self.reference.readings(state)
            if included is not None:  # somebody else may have overruled the readers
                n_for, n_overruled = readings.n_for * included, readings.n_for * ~included
                readings = replace(
                    readings, n_for=n_for, n_against=readings.n_against + n_overruled
                )
            return self._passes(readings)
        included = self.decisions(state) if included is None else included
        found = included & _is_read(state) & (state.beliefs.proba >= 0.5)
        if coin_flips(state) or self.goal.expected(state.beliefs.proba, found)[1] < target:
            return False
        return bool(np.mean(self._draws(state, found)[1] >= target) >= confidence)

    def shortfall(self, state: State) -> str | None:
        """Say why a recall target is not met, and what would meet it."""
        goal, proba = self.goal, state.beliefs.proba
        if goal.target_recall is None or self.reaches(state):
            return None
        if goal.confidence is None:
            n_readings = int(np.sum(proba >= goal.threshold(proba)) - self.decisions(state).sum())
            if n_readings <= 0:
                return None
        else:
            n_readings = self.n_to_go(state)
        if self.reference is None and coin_flips(state):
            return "The recall target is not assured, since the votes are like coin flips."
        about = round(n_readings, 2 - len(str(n_readings)))
        who = self.reference or "a lead, who is a worker of accuracy 1"
        return (
            f"The recall target is not assured. It would take about {about:,} more "
            f"reading{'s' * (about != 1)} by {who}."
        )

    def n_to_go(self, state: State) -> int:
        """Foresee the readings that the test will take: the reference's, or else a lead's."""
        target, confidence = self.goal.target_recall, self.goal.confidence
        assert target is not None
        assert confidence is not None
        if self.reaches(state):
            return 0
        nobody = np.zeros(0, dtype=np.intp)
        reference = self.reference or Reference(
            nobody, 0, nobody, nobody, Order.none(len(state.votes))
        )
        return reference.readings(state).n_to_go(state.beliefs.proba, target, confidence)

    def requests(self, state: State, allocation: Allocation) -> Requests:
        """Choose the votes that decide items best."""
        return requests_of(self.hybrid, state.questions, state.beliefs, self.goal, allocation)

    def progress(self, state: State) -> dict[str, Any]:
        """Return the fields of a `Round` that describe the beliefs."""
        goal, beliefs = self.goal, state.beliefs
        included = decisions_of(self.hybrid, state.questions, beliefs, goal)
        precision, recall, f_beta = goal.expected(beliefs.proba, included)
        return {
            "n_decided": int((~self.undecided(state)).sum()),
            "expected_precision": precision,
            "expected_recall": recall,
            "expected_f_beta": f_beta,
            "machine_f_beta": self.merit(state, self.by_machine(state)),
            "expected_cost": _expected_cost(state),
        }

    def by_machine(self, state: State) -> Array:
        """Return which items the machines would include on their own."""
        proba = state.beliefs.machine_proba
        return proba >= self.goal.f_beta_threshold(proba)

    def merit(self, state: State, included: Array) -> float:
        """Return the expected F-beta of any decisions."""
        return self.goal.expected(state.beliefs.proba, included)[2]

    def warnings(self, state: State, is_over: bool) -> list[str]:
        """Return what the user should be warned of."""
        messages = [
            f"The votes on {predicate!r} cannot be told from coin flips, so probabilities that "
            "rest on them are not to be trusted. Check the question and the voters."
            for predicate in state.questions.predicates[coin_flips(state)].tolist()
        ]
        if is_over and state.beliefs.proba.max() < 0.5:
            messages.append(
                "The run is over without one item that is more likely in than out, so its "
                "decisions are guesses. Raise the budget, or give a known relevant item as gold."
            )
        if is_over and (shortfall := self.shortfall(state)):
            messages.append(shortfall)
        return messages

    def _passes(self, readings: Readings) -> bool:
        assert self.goal.target_recall is not None
        assert self.goal.confidence is not None
        return readings.p_value(self.goal.target_recall) < 1 - self.goal.confidence

    def _draws(self, state: State, included: Array) -> Array:
        """Draw the precision, recall and F-beta (rows) of some decisions."""
        beliefs, edge = state.beliefs, self.goal.f_beta_threshold(state.beliefs.proba)
        before = beliefs.logits(is_checked=False)[1]
        missed, found = count_draws(
            before,
            beliefs.log_odds,
            state.is_checked,
            included,
            state.cohort,
            state.is_unopposed,
            (edge,),
        )
        draws = self.goal.quality(found, found + missed, included.sum())
        draws[1, found + missed == 0] = 1  # nothing to miss
        return draws


def coin_flips(state: State) -> list[int]:
    """Return the predicates whose votes show no sign of being better than chance."""
    posteriors = state.beliefs.posteriors[: state.n_predicates]
    return [j for j, each in enumerate(posteriors) if _is_chance(each)]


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


def _is_read(state: State) -> Array:
    """Return whether each item has a label from outside any group, such as that of models."""
    votes = state.votes
    is_person = np.append(pd.isna(groups_of(votes)), True)[votes.worker_codes]
    if votes.scores is not None:
        is_person &= np.isnan(votes.scores)
    has_gold = (votes.gold_codes != MISSING).any(axis=1)
    return has_gold | (np.bincount(votes.rows, is_person, len(votes)) > 0)


def _expected_cost(state: State) -> float:
    """Estimate the votes needed to decide every open item, by Wald's approximation.

    A vote moves a predicate's log-odds toward the truth by a known amount on average.
    """
    beliefs, drifts = state.beliefs, drift(state.questions.crowd_confusion).clip(0.01)
    rows = np.flatnonzero(beliefs.undecided)
    log_odds = logit(beliefs.predicate_proba.take(rows, axis=0).clip(1e-12, 1 - 1e-12))
    votes = (logit(DECIDED) + np.array([log_odds, -log_odds])).clip(0) / drifts
    proba, cheapest = beliefs.proba[rows], beliefs.rule.cheapest
    return float(proba @ cheapest(votes, 1) + (1 - proba) @ cheapest(votes, 0))
