"""A search toward a recall target: whose readings count, and what they read next."""

from dataclasses import dataclass, replace

import numpy as np

from skcrowd._decision.allocation import Allocation, Requests
from skcrowd._decision.urn import Order, Readings, too_many_missed
from skcrowd._utils import Array
from skcrowd.active._checks import draw_by_chance
from skcrowd.active._state import State

# At most this share of the readings is drawn by chance, since a whole topic may be ranked last.
CHANCE_SHARE = 0.7


@dataclass(frozen=True)
class Reference:
    """The people whose inclusions a recall is relative to, were they to read everything.

    That is two screeners with their conflicts settled, or a lone one, or else a lead.
    """

    screeners: Array  # the names whose answers count, beside trusted labels
    n_screeners: int  # who are to read each item: 0, 1 or 2
    is_screener: Array  # for each of the team
    is_lead: Array
    order: Order  # of the requests that they have answered

    def __str__(self) -> str:
        return ["the lead", "one screener", "two screeners"][self.n_screeners]

    def readings(self, state: State) -> Readings:
        """Count how far they have got."""
        parts, posteriors = state.questions.split(state.votes), state.beliefs.posteriors
        counts = np.zeros((2, len(state.votes), len(parts)), dtype=np.intp)
        for question, part in enumerate(parts if len(self.screeners) else ()):
            is_theirs = np.append(np.isin(part.workers, self.screeners), False)[part.worker_codes]
            np.add.at(counts, (part.label_codes[is_theirs], part.rows[is_theirs], question), 1)
        trusted = np.column_stack([each.design.trusted for each in posteriors])
        n_needed = max(self.n_screeners, 1)
        return Readings.of(state.beliefs.rule, counts, trusted, n_needed, self.order)


@dataclass(frozen=True)
class Search:
    """One round's choice of readings."""

    reference: Reference
    readings: Readings
    state: State

    def follow_ups(self, allocation: Allocation) -> Requests:
        """Ask a lead to settle the conflicts, and the readers to finish what has been begun."""
        readings, reference = self.readings, self.reference
        disputed = np.flatnonzero(readings.is_disputed)
        of_leads = allocation.only(reference.is_lead)
        settling = self._requests(disputed, of_leads, ~self._is_trusted())
        begun = np.flatnonzero(readings.is_unfinished | (readings.is_found & (readings.n_left > 0)))
        return settling + self._read(begun, allocation.after(settling))

    def further(
        self, allocation: Allocation, target: float, confidence: float, rng: np.random.RandomState
    ) -> tuple[Requests, Requests]:
        """Return readings of the likeliest items, and others that are drawn by chance.

        More are drawn the fewer misses would be too many, and the nearer the stop, when the
        likeliest yield little. An item's chance is proportional to its rank.
        """
        readings, readers = self.readings, self._readers(allocation)
        is_open = self._is_lacking() & readers.open_predicates(self.state.n_predicates)
        is_unread = readings.is_open & is_open.any(axis=1)
        is_late = is_unread & readings.is_late
        if is_late.any() and readings.should_catch_up(self.state.beliefs.proba, target, confidence):
            is_unread = is_late
        n_too_many = too_many_missed(int(readings.is_found.sum()), target)
        share = min(CHANCE_SHARE, 2 * (1 - (1 - confidence) ** (1 / n_too_many)))
        share *= 1 - readings.p_value(target)
        unread = rng.permutation(np.flatnonzero(is_unread))
        ranked = unread[np.argsort(-self.state.beliefs.log_odds[unread], kind="stable")]
        size = np.zeros(len(is_unread))
        size[ranked] = 1 + np.arange(len(ranked))
        drawn, probability = draw_by_chance(size, share * readers.n_requests, rng)
        by_chance = self._read(drawn, allocation)
        rest, likeliest = allocation.after(by_chance), ranked[~np.isin(ranked, drawn)]
        # Twice as many as fit are offered, since a screener may have had some of them.
        chosen = self._read(likeliest[: 2 * readers.n_requests], rest)
        return chosen, replace(by_chance, score=probability[by_chance.item])

    def _readers(self, allocation: Allocation) -> Allocation:
        """Keep the screeners, or the leads if no screener can be asked."""
        screeners = allocation.only(self.reference.is_screener)
        return screeners if len(screeners.available) else allocation.only(self.reference.is_lead)

    def _read(self, items: Array, allocation: Allocation) -> Requests:
        return self._requests(items, self._readers(allocation), self._is_lacking())

    def _is_lacking(self) -> Array:
        return self.readings.n_answers[:, : self.state.n_predicates] < self.readings.n_needed

    def _is_trusted(self) -> Array:
        posteriors = self.state.beliefs.posteriors[: self.state.n_predicates]
        return np.column_stack([each.design.trusted >= 0 for each in posteriors])

    def _requests(self, items: Array, allocation: Allocation, is_wanted: Array) -> Requests:
        """Ask about each item, in order, the wanted predicate that is likeliest to exclude it."""
        beliefs = self.state.beliefs
        if not len(items) or not allocation.n_requests:
            return Requests.none()
        is_open = (is_wanted & allocation.open_predicates(self.state.n_predicates))[items]
        blame = beliefs.rule.blame_shares(beliefs.predicate_proba[items])
        predicate, can_ask = np.where(is_open, blame, -1).argmax(axis=1), is_open.any(axis=1)
        informativeness = self.state.questions.informativeness
        return allocation.fill(items[can_ask], predicate[can_ask], informativeness)
