"""The accounts of a screening: votes received, requests awaited and pairs that have run dry."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._utils import Array
from skcrowd.votes import Votes
from skcrowd.votes._encoding import MISSING, encode
from skcrowd.votes._targets import yes_no


class Ledger:
    """Keeps the books. Each method validates in full before it changes anything."""

    def __init__(self, in_hand: Votes) -> None:
        self.votes = replace(in_hand, items=np.arange(len(in_hand)))
        self.n_votes = in_hand.counts().sum(axis=2)
        self.spent = 0
        self.pending = np.zeros(self.n_votes.shape, dtype=np.int32)
        self.awaited = np.zeros(self.n_votes.shape, dtype=bool)
        self.exhausted = np.zeros(self.n_votes.shape, dtype=bool)
        self.abstentions: set[tuple[Any, ...]] = set()

    @property
    def committed(self) -> int:
        """Votes received or still awaited."""
        return self.spent + int(self.pending.sum())

    @property
    def askable(self) -> Array:
        """Which pairs may be requested. An item waits for its answers before it is asked again."""
        settled = self.exhausted | (self.votes.gold_codes != MISSING)
        return ~settled & ~self.awaited.any(axis=1, keepdims=True)

    def request(self, item: Array, predicate: Array) -> None:
        """Hold budget for one vote per entry."""
        np.add.at(self.pending, (item, predicate), 1)
        self.awaited[item, predicate] = True

    def record(self, answers: pd.DataFrame, gold: Any, groups: Any) -> None:
        """Store answers. A new vote is charged; a new vote or abstention settles one request."""
        names: dict[str, Any] = {"items": self.votes.items, "predicates": self.votes.predicates}
        told = yes_no(Votes.from_long(answers, gold=gold, groups=groups, **names))
        votes = self.votes.add(told)
        n_votes = votes.counts().sum(axis=2)
        settled = n_votes - self.n_votes
        self.spent += int(settled.sum())
        # An answer seen before may be a second delivery, or a worker who was asked twice. Its
        # request keeps its budget in case it is the former, but the item stops waiting.
        repeated = told.counts().sum(axis=2) > settled

        if told.n_votes < len(answers):
            self._count_abstentions(
                answers[encode(answers["label"], "label")[0] == MISSING], settled
            )

        if not _same_votes(votes, self.votes):  # or a second delivery would retrain the models
            self.votes, self.n_votes = votes, n_votes
        self._release(settled)
        self.awaited &= ~repeated

    def cancel(self, item: Array, predicate: Array, retry: bool) -> None:
        """Free the budget of one request per entry."""
        cancelled = np.zeros_like(self.pending)
        np.add.at(cancelled, (item, predicate), 1)
        self._release(cancelled)
        self.exhausted[item, predicate] |= not retry

    def locate(self, pairs: pd.DataFrame) -> tuple[Array, Array]:
        """Return the row and predicate numbers of a table of pairs."""
        predicates = self.votes.predicates
        if "predicate" not in pairs and len(predicates) == 1:
            pairs = pairs.assign(predicate=[predicates[0]] * len(pairs))
        if {"item", "predicate"} <= set(pairs):
            item, _ = encode(pairs["item"], "item", self.votes.items)
            predicate, _ = encode(pairs["predicate"], "predicate", predicates)
            if MISSING not in item and MISSING not in predicate:
                return item.astype(np.intp), predicate.astype(np.intp)
        raise ValueError("Every request needs an 'item' and a 'predicate', as ask() gives them.")

    def table(self, item: Array, predicate: Array) -> pd.DataFrame:
        """Invert `locate`."""
        return pd.DataFrame({"item": item, "predicate": self.votes.predicates[predicate]})

    def pending_requests(self) -> pd.DataFrame:
        """List the open requests, once per vote."""
        pairs = np.nonzero(self.pending)
        return self.table(*(np.repeat(axis, self.pending[pairs]) for axis in pairs))

    def _count_abstentions(self, blank: pd.DataFrame, settled: Array) -> None:
        """Add to `settled` each abstention that has not been seen before."""
        if not len(blank):
            return
        workers = blank["worker"] if "worker" in blank else [None] * len(blank)
        for item, predicate, worker in zip(*self.locate(blank), workers, strict=True):
            settled[item, predicate] += (item, predicate, worker) not in self.abstentions
            if not pd.isna(worker):
                self.abstentions.add((item, predicate, worker))

    def _release(self, counts: Array) -> None:
        self.pending = (self.pending - counts).clip(0)
        self.awaited &= self.pending > 0


def _same_votes(new: Votes, old: Votes) -> bool:
    """Whether adding to `old` changed nothing, given that nothing is ever taken away."""
    changing = ("label_codes", "gold_codes", "worker_groups")
    return all(np.array_equal(getattr(new, name), getattr(old, name)) for name in changing)
