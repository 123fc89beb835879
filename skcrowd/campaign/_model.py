"""Rebuild the classifier from the stored votes, through its public methods."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import pandas as pd
from sklearn.base import clone

from skcrowd._utils import Matrix
from skcrowd.active import ActiveHybridClassifier
from skcrowd.campaign._books import Books, pairs_where
from skcrowd.campaign._storage import Database, select
from skcrowd.policies import Context, Round

# What is kept of each round of ``history_``: its choice, and where things stood when it began.
CHOICE = ["arm", "learn_probability"]
FIGURES = [
    "total_votes",
    "n_decided",
    "expected_precision",
    "expected_recall",
    "expected_f_beta",
    "machine_f_beta",
    "expected_cost",
]


def rebuild(
    template: ActiveHybridClassifier, X: Matrix, books: Books, turn: int = 0
) -> ActiveHybridClassifier:
    """Return a classifier that knows the votes, the open requests and the budget that is left.

    Each `turn` has its own random numbers, or a policy would toss the same coin in every round.
    """
    settings, n_voters = books.settings, len(books.team) or math.inf
    budget = len(books.votes) + len(books.pending) + max(books.available, 0)
    model = clone(template).set_params(
        predicates=settings.predicates,
        budget_per_item=max(budget, len(settings.predicates)) / len(books.ids),
        beta=settings.beta,
        target_recall=settings.target_recall,
        opening_votes=min(template.opening_votes, n_voters),
        learning_votes=min(template.learning_votes, n_voters),
        random_state=settings.random_state + turn,
    )
    model.fit(X)
    if len(books.votes) or len(books.gold):
        gold = books.with_names(books.gold) if len(books.gold) else None
        model.tell(books.with_names(books.votes), gold=gold, groups=settings.model_voters)
    if books.exhausted.any():  # before reserving, since cancelling would free a request
        model.cancel(books.with_names(pairs_where(books.exhausted)), retry=False)
    if len(books.pending):
        model.reserve(books.with_names(books.pending))
    return model


def read_batches(db: Database) -> pd.DataFrame:
    """Return the rounds in which the classifier chose the batch."""
    columns = ", ".join(["batch", *CHOICE, *FIGURES])
    real = dict.fromkeys(["learn_probability", *FIGURES[2:]], float)
    query = f"SELECT {columns} FROM batches WHERE total_votes IS NOT NULL ORDER BY batch"
    return select(db, query, arm=object, **real)


@dataclass(frozen=True)
class Reminded:
    """A policy that is told of the rounds before the classifier was rebuilt.

    A round's outcome is recorded when the next one begins, so the latest round is not among them.
    """

    policy: Callable[[Context], float]
    history: tuple[Round, ...]
    n_learned: int

    def __call__(self, context: Context) -> float:
        return self.policy(replace(context, history=self.history, n_learned=self.n_learned))


def remind(policy: Callable[[Context], float], batches: pd.DataFrame, books: Books) -> Reminded:
    """Give a policy the history of the campaign."""
    learning = books.requests["batch"].isin(batches.loc[batches["arm"] != "exploit", "batch"])
    picked_in = books.requests[learning].groupby("item")["batch"].min()
    history = tuple(
        Round(
            **{name: start[name] for name in CHOICE},
            **{name: end[name] for name in FIGURES},
            n_votes=end["total_votes"] - start["total_votes"],
            n_learned=int((picked_in <= start["batch"]).sum()),
        )
        for start, end in pairwise(batches.to_dict("records"))
    )
    return Reminded(policy, history, len(picked_in))
