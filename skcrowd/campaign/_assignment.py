"""Turn the votes that the classifier wants into work for people."""

from collections import Counter

import numpy as np
import pandas as pd

from skcrowd._utils import Array
from skcrowd.active import ActiveHybridClassifier
from skcrowd.campaign._books import PAIR, Books, pairs_where
from skcrowd.campaign._cells import MAYBE
from skcrowd.campaign._pool import read_texts
from skcrowd.campaign._storage import Database
from skcrowd.hybrid._beliefs import CONFIDENCE

# The size of a batch of human checks, when neither the user nor the classifier gives one.
CHECKS_PER_BATCH = 200


def assign(wanted: pd.DataFrame, books: Books) -> pd.DataFrame:
    """Give each request to the least busy screener who is new to its pair, or else drop it."""
    if not books.settings.screeners:
        return wanted.assign(worker=None)
    team, seen = books.team, set(books.seen.itertuples(index=False, name=None))
    waiting, in_all = Counter(books.pending["worker"]), Counter(books.seen["worker"])
    workers = []
    for pair in wanted[PAIR].itertuples(index=False, name=None):
        free = [name for name in team if (*pair, name) not in seen]
        worker = min(free, key=lambda name: (waiting[name], in_all[name]), default=None)
        seen.add((*pair, worker))
        waiting[worker] += 1
        workers.append(worker)
    return wanted.assign(worker=workers).dropna(subset="worker")


def passed_on(model: ActiveHybridClassifier, books: Books) -> pd.DataFrame:
    """List the pairs that have had only "maybe", unless votes have ruled their item out."""
    doubted = books.count(books.standing[books.standing["label"] == MAYBE]) > 0
    taken_up = sum(map(books.count, (books.votes, books.gold, books.pending))) > 0
    ruled_out = books.count(books.standing[books.standing["label"] == 0]).any(axis=1)
    ruled_out &= model.label_distributions_[:, 1] < 1 - CONFIDENCE
    return pairs_where(doubted & ~taken_up & ~books.exhausted & ~np.c_[ruled_out])


def has_human_no(books: Books) -> Array:
    """Return whether a person has said no to some predicate of each item."""
    return books.count(books.human[books.human["label"] == 0]).sum(axis=1) > 0


def with_human_checks(
    wanted: pd.DataFrame, model: ActiveHybridClassifier, books: Books, n: int | None
) -> pd.DataFrame:
    """Hold back one vote for each item that no person has ruled on, and fill the batch with them.

    The predicate that is likeliest to fail is asked, and the likeliest items go first.
    """
    by_people = books.count(books.human) > 0
    unasked = ~by_people & ~books.exhausted
    owed = (model.transduction_ == 0) | ~by_people.any(axis=1)
    owed &= ~has_human_no(books) & unasked.any(axis=1) & ~books.count(books.pending).any(axis=1)

    size = min(n or len(wanted) or CHECKS_PER_BATCH, books.available)
    extra = wanted["item"].duplicated() | ~owed[wanted["item"]]
    wanted = wanted[~extra | (extra.cumsum() <= books.available - owed.sum())]
    owed[wanted["item"]] = False
    likeliest = np.argsort(-model.label_distributions_[:, 1], kind="stable")
    items = likeliest[owed[likeliest]][: size - len(wanted)]
    weakest = np.where(unasked, model.predicate_proba_, np.inf)[items].argmin(axis=1)
    return pd.concat([wanted, pd.DataFrame({"item": items, "predicate": weakest})])


def find_conflicts(model: ActiveHybridClassifier, books: Books) -> pd.DataFrame:
    """List the pairs that nobody is left to ask about, and that the answers do not settle."""
    yes, no, maybe = (
        books.count(books.standing[books.standing["label"] == label]) for label in (1, 0, MAYBE)
    )
    unanimous = ((yes > 0) != (no > 0)) & (maybe == 0)
    # A tie is listed even if the machines lean one way, unless another predicate fails anyway.
    fails = model.predicate_proba_ < 1 - CONFIDENCE
    tied = (yes == no) & (yes + maybe > 0) & (fails.sum(axis=1, keepdims=True) == fails)
    stuck = books.exhausted & (books.count(books.pending) + books.count(books.gold) == 0)
    listed = stuck & ~unanimous & (model.undecided_[:, None] | tied)
    return pairs_where(listed).assign(yes=yes[listed], no=no[listed], maybe=maybe[listed])


def worksheet(db: Database, books: Books, pairs: pd.DataFrame) -> pd.DataFrame:
    """Lay pairs out for someone to answer: ids, the text and an empty label."""
    sheet = books.with_ids(pairs.assign(text=read_texts(db, pairs["item"]), label=None))
    order = [*PAIR, "text", "worker", "label", "request", "yes", "no", "maybe"]
    return sheet[[name for name in order if name in sheet]]
