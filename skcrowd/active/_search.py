"""A search toward a recall target: whose readings count, and what they read next."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._decision.goal import Goal
from skcrowd._decision.urn import Order, Readings, too_many_missed
from skcrowd._model import groups_of
from skcrowd._utils import Array
from skcrowd.active._run import Run
from skcrowd.active._state import State
from skcrowd.votes import MISSING

# At most this share of the readings is drawn by chance, since a whole topic may be ranked last.
CHANCE_SHARE = 0.7
# Crowds and models only order the reading, and get at most this share of a round.
HELPERS_SHARE = 0.5


class Reference:
    """The people whose inclusions a recall is relative to, were they to read everything.

    That is two screeners with their conflicts settled, or a lone one, or else a lead. With none of
    these it has no `name`, and nobody's readings count.
    """

    def __init__(self, run: Run) -> None:
        team, votes = run.ledger.team, run.ledger.votes
        self.is_lead = run.untrained.is_trusted
        others = {*votes.workers[pd.notna(groups_of(votes))], *team.names[self.is_lead]}
        screeners = [name for name in run.people if name not in others]
        # Without names for its workers, a run's requests go to whoever its keeper finds.
        self.is_screener = np.array([name in screeners or name is None for name in team.names])
        self.is_screener &= bool(screeners)
        self.n_readings = max(min(len(screeners), run.most_readings), 1)  # that an item needs
        self.name = None
        self.screeners = set()
        self.order = Order.none(len(votes))
        if screeners or self.is_lead.any():
            of_screeners = "one screener" if self.n_readings == 1 else "two screeners"
            self.name = of_screeners if screeners else "the lead"
            self.screeners = {*screeners, *run.past_people} - others
            self.order = run.order or run.ledger.answered_by(self.is_screener | self.is_lead)

    def readings(self, state: State) -> Readings:
        """Count how far they have got."""
        counts = np.zeros((2, *state.beliefs.trusted.shape), dtype=np.intp)
        for question, part in enumerate(state.questions.split(state.votes)):
            is_screener = [name in self.screeners for name in part.workers.tolist()]
            is_theirs = np.array([*is_screener, False])[part.worker_codes]
            np.add.at(counts, (part.label_codes[is_theirs], part.rows[is_theirs], question), 1)
        beliefs = state.beliefs
        return Readings.of(beliefs.rule, counts, beliefs.trusted, self.n_readings, self.order)


class Search:
    """Where the reading by a reference's people stands, and how it goes on."""

    def __init__(self, reference: Reference, state: State, goal: Goal) -> None:
        assert goal.target_recall is not None
        assert goal.confidence is not None
        self.target, self.confidence = goal.target_recall, goal.confidence
        self.reference = reference
        self.state = state
        self.readings = reference.readings(state)
        # The predicates of each item on which the screeners still owe an answer.
        self.is_lacking = self.readings.n_answers[:, : state.n_predicates] < reference.n_readings

    def is_over(self, included: Array | None = None) -> bool:
        """Return whether the test passes. Finds that are not `included` count as overruled."""
        readings = self.readings
        if included is not None:
            n_against = readings.n_against + readings.n_for * ~included
            readings = replace(readings, n_for=readings.n_for * included, n_against=n_against)
        return readings.p_value(self.target) < 1 - self.confidence

    def n_to_go(self) -> int:
        """Foresee the readings that the test will take."""
        return self.readings.n_to_go(self.state.beliefs.proba, self.target, self.confidence)

    def decisions(self, believed: Array) -> Array:
        """Include what people have found, and what is `believed` of items that they have left."""
        if self.is_over():
            believed = self.state.beliefs.proba >= 0.5
        return self.readings.is_found | (believed & (self.readings.n_left > 0))

    def requests(
        self, allocation: Allocation, by_value: Callable[..., Requests], rng: np.random.RandomState
    ) -> tuple[Requests, Requests]:
        """Return the next requests, and those among them that a lead gets by chance.

        People finish what they began, and read on until they may stop. ``by_value(allocation)``
        chooses the votes of everybody else.
        """
        reference, requests = self.reference, self._follow_ups(allocation)
        may_stop = self.readings.p_value(self.target, with_unfinished=False) < 1 - self.confidence
        if may_stop and (len(requests) or self.is_over()):
            return requests, Requests.none()
        is_helper = ~reference.is_screener & ~reference.is_lead
        if is_helper[allocation.available].any():
            rest = allocation.after(requests)
            size, money = np.ceil(HELPERS_SHARE * rest.size), HELPERS_SHARE * rest.money
            valued = by_value(replace(rest, size=size, money=money))
            requests += valued[is_helper[valued.worker]]
        likeliest, by_chance = self._further(allocation.after(requests), rng)
        return requests + likeliest + by_chance, by_chance[reference.is_lead[by_chance.worker]]

    def _follow_ups(self, allocation: Allocation) -> Requests:
        """Ask a lead to settle the conflicts, and the readers to finish what has been begun."""
        readings, leads = self.readings, allocation.only(self.reference.is_lead)
        is_unsettled = self.state.beliefs.trusted[:, : self.state.n_predicates] == MISSING
        settling = self._ask(np.flatnonzero(readings.is_disputed), leads, is_unsettled)
        begun = np.flatnonzero(readings.is_unfinished | (readings.is_found & (readings.n_left > 0)))
        return settling + self._ask(
            begun, self._readers(allocation.after(settling)), self.is_lacking
        )

    def _further(
        self, allocation: Allocation, rng: np.random.RandomState
    ) -> tuple[Requests, Requests]:
        """Return readings of the likeliest items, and others that are drawn by chance.

        The share drawn is ``min(CHANCE_SHARE, 2 (1 - (1 - confidence)^(1/m))) (1 - p)``, where `m`
        misses would be too many and `p` is the test's p-value. So it grows toward the stop, when
        the likeliest yield little. An item's chance is proportional to its rank.
        """
        readings, readers, beliefs = self.readings, self._readers(allocation), self.state.beliefs
        is_open = self.is_lacking & readers.open_predicates(self.state.n_predicates)
        is_unread = readings.is_open & is_open.any(axis=1)
        is_late = is_unread & readings.is_late
        if is_late.any() and readings.should_catch_up(beliefs.proba, self.target, self.confidence):
            is_unread = is_late
        n_too_many = too_many_missed(int(readings.is_found.sum()), self.target)
        share = min(CHANCE_SHARE, 2 * (1 - (1 - self.confidence) ** (1 / n_too_many)))
        share *= 1 - readings.p_value(self.target)
        unread = rng.permutation(np.flatnonzero(is_unread))
        ranked = unread[np.argsort(-beliefs.log_odds[unread], kind="stable")]
        size = np.zeros(len(is_unread))
        size[ranked] = 1 + np.arange(len(ranked))
        drawn, probability = draw_by_chance(size, share * readers.n_requests, rng)
        by_chance = self._ask(drawn, readers, self.is_lacking)
        # Twice as many as fit are offered, since a screener may have had some of them.
        offered = ranked[~np.isin(ranked, drawn)][: 2 * readers.n_requests]
        likeliest = self._ask(offered, self._readers(allocation.after(by_chance)), self.is_lacking)
        return likeliest, replace(by_chance, score=probability[by_chance.item])

    def _readers(self, allocation: Allocation) -> Allocation:
        """Keep the screeners, or the leads if no screener can be asked."""
        screeners = allocation.only(self.reference.is_screener)
        return screeners if len(screeners.available) else allocation.only(self.reference.is_lead)

    def _ask(self, items: Array, allocation: Allocation, is_wanted: Array) -> Requests:
        """Ask about each item, in order, the wanted predicate that is likeliest to exclude it."""
        beliefs = self.state.beliefs
        if not len(items) or not allocation.n_requests:
            return Requests.none()
        is_open = (is_wanted & allocation.open_predicates(self.state.n_predicates))[items]
        blame = beliefs.rule.blame_shares(beliefs.predicate_proba[items])
        predicate, can_ask = np.where(is_open, blame, -1).argmax(axis=1), is_open.any(axis=1)
        informativeness = self.state.questions.informativeness
        return allocation.fill(items[can_ask], predicate[can_ask], informativeness)


def draw_by_chance(size: Array, n_draws: float, rng: np.random.RandomState) -> tuple[Array, Array]:
    """Draw items in proportion to their size; return them, and every item's probability."""
    probability = inclusion_probabilities(size, n_draws)
    # Systematic sampling, in a random order, keeps those probabilities and fixes the number.
    order = rng.permutation(len(probability))
    marks = np.floor(np.cumsum(probability[order]) + rng.random_sample())
    return order[np.diff(marks, prepend=0) > 0], probability


def inclusion_probabilities(size: Array, n_draws: float) -> Array:
    """Share the draws in proportion to size, with no more than one for any item."""
    is_certain = np.zeros(len(size), dtype=bool)
    while True:
        rest = size * ~is_certain
        probability = is_certain + rest * (n_draws - is_certain.sum()) / max(rest.sum(), 1e-300)
        if (probability <= 1).all():
            return probability
        is_certain |= probability > 1
