"""Turn the votes that the classifier wants into work for people."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from skcrowd._terms import DECIDED, coins
from skcrowd._utils import Array
from skcrowd.campaign.answers._cells import MAYBE
from skcrowd.campaign.storage._books import PAIR, Books, pairs_where
from skcrowd.campaign.storage._database import Database, read_texts
from skcrowd.votes import READING

# The size of a batch of human checks, when neither the user nor the classifier gives one.
CHECKS_PER_BATCH = 200


def assign(wanted: pd.DataFrame, books: Books) -> pd.DataFrame:
    """Give each request a worker, and drop those that nobody can take or the budget cannot hold.

    One that names no worker goes to a person who is new to its pair: the cheapest, and then the
    least busy. A reader gets the whole item in place of a predicate.
    """
    settings, left, room = books.settings, books.available, dict(books.room)
    if not settings.screeners and not settings.workers:
        return wanted.assign(worker="")[: max(left // coins(1), 0)]
    price = {name: int(price) for name, price in zip(room, _prices(books, room), strict=True)}
    takes = {name: settings.questions_of(name) for name in room}
    people = [name for name in room if name not in settings.model_voters]
    seen = set(books.seen.itertuples(index=False, name=None))
    waiting, in_all = Counter(books.pending["worker"]), Counter(books.seen["worker"])
    rows = []
    for item, question, chosen in wanted[[*PAIR, "worker"]].itertuples(index=False, name=None):
        offers = [
            (item, question if question in takes[name] else books.shape[1] - 1, name)
            for name in ([chosen] if chosen else people)
            if room.get(name, 0) > 0 and price[name] <= left
        ]
        offers = [offer for offer in offers if offer not in seen and offer[1] in takes[offer[2]]]
        if not offers:
            continue
        rows.append(min(offers, key=lambda o: (price[o[2]], waiting[o[2]], in_all[o[2]])))
        name = rows[-1][2]
        if not (settings.workers and settings.workers[name].many):
            seen.add(rows[-1])
        waiting[name] += 1
        room[name] -= 1
        left -= price[name]
    table = pd.DataFrame(rows, columns=[*PAIR, "worker"], dtype=object)
    return table.astype(dict.fromkeys(PAIR, int))


def passed_on(model: Any, books: Books) -> pd.DataFrame:
    """List the pairs that have had only "maybe", unless votes have ruled their item out."""
    doubted = books.count(books.standing[books.standing["label"] == MAYBE]) > 0
    taken_up = books.count(pd.concat([books.votes, books.gold, books.pending])) > 0
    doubted &= ~taken_up & ~taken_up[:, -1:] & ~books.exhausted
    if not books.settings.classes:
        ruled_out = books.against(books.standing).any(axis=1)
        doubted[ruled_out & (model.label_distributions_[:, 1] < 1 - DECIDED)] = False
    return pairs_where(doubted).assign(worker="")


def has_human_no(books: Books) -> Array:
    """Return whether a person has given some answer that speaks against each item."""
    return books.against(books.human).sum(axis=1) > 0


def favour(model: Any, books: Books) -> Array:
    """Return the chance that the answer to each question about each item favours including it."""
    proba, wanted = model.predicate_proba_, books.settings.logic.wanted
    chance = np.where(wanted == 0, 1 - proba, proba)
    chance = np.where(wanted < 0, np.maximum(proba, 1 - proba), chance)
    return np.column_stack([chance, model.label_distributions_[:, 1]])[:, : books.shape[1]]


def with_human_checks(
    wanted: pd.DataFrame, model: Any, books: Books, n: int | None
) -> pd.DataFrame:
    """Hold back one vote for each item that no person has ruled on, and fill the batch with them.

    The predicate that is likeliest to fail is asked, and the likeliest items go first.
    """
    models = list(books.settings.model_voters)
    by_people = books.count(books.human) > 0
    unasked = ~by_people & ~books.exhausted
    owed = (model.transduction_ == 0) | ~by_people.any(axis=1)
    owed &= ~has_human_no(books) & unasked.any(axis=1) & ~books.count(books.pending).any(axis=1)

    check = min(_prices(books, set(books.team) - set(models)), default=coins(1))
    size = n or len(wanted) or CHECKS_PER_BATCH
    by_model = wanted["worker"].isin(models)
    extra = wanted["item"].mask(by_model).duplicated() | ~owed[wanted["item"]] | by_model
    cost = np.cumsum(extra * _prices(books, wanted["worker"]))
    wanted = wanted[~extra | (cost <= books.available - check * owed.sum())]
    owed[wanted["item"]] = False
    likeliest = np.argsort(-model.label_distributions_[:, 1], kind="stable")
    items = likeliest[owed[likeliest]][: size - len(wanted)]
    weakest = np.where(unasked, favour(model, books), np.inf)[items].argmin(axis=1)
    return pd.concat([wanted, pd.DataFrame({"item": items, "predicate": weakest, "worker": ""})])


def find_conflicts(model: Any, books: Books) -> pd.DataFrame:
    """List the pairs that nobody is left to ask about, and that the answers do not settle."""
    classes, standing = books.settings.classes, books.standing
    stuck = books.exhausted & (books.count(books.pending) + books.count(books.gold) == 0)
    stuck &= ~books.count(books.gold)[:, -1:].astype(bool)
    standing = standing[stuck.flat[books.pairs(standing)]]
    # A model's vote is evidence, but no party to a conflict among people.
    has_person = books.count(books.by_people).flat[books.pairs(standing)] > 0
    standing = standing[standing.index.isin(books.by_people.index) | ~has_person]
    pairs, place = np.unique(books.pairs(standing), return_inverse=True)
    counts = np.zeros((len(pairs), len(books.settings.labels) + 1), dtype=int)
    np.add.at(counts, (place, standing["label"].to_numpy()), 1)  # "maybe" comes last
    item, question = np.divmod(pairs, books.shape[1])

    second, first = np.sort(counts[:, :-1])[:, -2:].T
    unanimous, tied = (second == 0) & (counts[:, -1] == 0), first == second
    if not classes:
        # A tie is listed even if the machines lean one way, unless another predicate fails anyway.
        fails = (favour(model, books) < 1 - DECIDED)[item]
        others = fails[:, : len(books.settings.predicates)].sum(axis=1)
        own = fails[np.arange(len(item)), question]
        is_out = model.label_distributions_[item, 1] < 1 - DECIDED
        tied &= (others <= own) | ~is_out
    listed = ~unanimous & (model.undecided_[item] | tied)
    table, counts = pd.DataFrame({"item": item, "predicate": question})[listed], counts[listed]
    if classes:
        names = [*classes, "maybe"]
        said = (zip(names, row, strict=True) for row in counts.tolist())
        return table.assign(votes=[", ".join(f"{k}: {n}" for k, n in row if n) for row in said])
    return table.assign(yes=counts[:, 1], no=counts[:, 0], maybe=counts[:, 2])


def who_said_what(books: Books, pairs: pd.DataFrame) -> list[list[str]]:
    """Put the answers on each pair into words."""
    settings, wanted = books.settings, books.pairs(pairs).tolist()
    labels = [*(settings.classes or ["no", "yes"]), "maybe"]
    reasons = dict(zip(settings.predicates, settings.reasons, strict=True))
    said: dict[int, list[str]] = {pair: [] for pair in wanted}
    answers = books.standing.assign(pair=books.pairs(books.standing))
    for row in answers[answers["pair"].isin(wanted)].itertuples():
        who = (row.worker or "somebody") + " (model)" * (row.worker in settings.model_voters)
        why = f" ({reasons[row.reason]})" if row.reason in reasons else ""
        said[row.pair].append(f"{who}: {labels[row.label]}{why}")
    return list(said.values())


def worksheet(db: Database, books: Books, pairs: pd.DataFrame) -> pd.DataFrame:
    """Lay pairs out for someone to answer: ids, the text and an empty label."""
    settings = books.settings
    sheet = books.with_ids(pairs.assign(text=read_texts(db, pairs["item"]), label=None))
    if settings.classes:
        sheet["question"] = "One of: " + ", ".join(map(str, settings.classes))
    elif (is_reading := sheet["predicate"] == READING).any():
        sheet["question"] = sheet["predicate"].mask(is_reading, settings.rule_text)
        sheet["reason"] = None
    sheet.attrs = {"classes": settings.classes, "reasons": settings.predicates}
    order = [*PAIR, "question", "text", "worker", "label", "reason", "request"]
    return sheet.filter([*order, "yes", "no", "maybe", "votes"])


def _prices(books: Books, names: Any) -> Array:
    """Return what a request to each of these costs, in coins."""
    workers = books.settings.workers
    return coins([workers[name].price if name in workers else 1 for name in names])
