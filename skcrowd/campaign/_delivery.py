"""Take in a table of answers, so that each vote is stored exactly once."""

import hashlib
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from skcrowd._utils import Array
from skcrowd.campaign._books import PAIR, Books, latest, voices
from skcrowd.campaign._cells import (
    BLANK,
    MAYBE,
    as_text,
    column,
    labels_of,
    predicates_of,
    refuse,
    rows_of,
)
from skcrowd.campaign._storage import Database, insert, log, set_state


class Receipt(NamedTuple):
    """What became of each row of a table of answers, and the overspend afterwards."""

    new: int
    changed: int
    maybe: int
    repeated: int
    blank: int
    overspent: int


def receive(db: Database, table: pd.DataFrame, gold: bool, again: bool) -> Receipt:
    """Store the answers that are news, and close the requests that they answer."""
    books = Books.read(db)
    answers = parse(table, books, gold)
    blank, answers = len(table) - answers.index.nunique(), answers.reset_index(drop=True)
    told = latest(answers)
    digest = _digest(told)
    known = db.execute("SELECT 1 FROM deliveries WHERE digest = ?", [digest]).fetchone()
    if told.empty or (known and not again):
        return Receipt(0, 0, 0, len(answers), blank, books.overspent)

    before = _earlier_labels(told, books)
    news = told["label"].to_numpy() != before
    if not again:
        news &= ~_delivered_before(told, books)
    stored, before = told[news], before[news]
    answered, asked = _match(stored, books)
    # One worker may fill in two requests for a pair. That is one vote, but both are answered.
    quoted = books.pending["request"][books.pending["request"].isin(answers["request"])]
    set_state(db, {*answered, *quoted}, "answered")
    insert(
        db,
        "votes",
        stored.assign(
            delivery=log(db, "deliveries", digest=digest),
            worker=stored["worker"].where(stored["worker"] != ""),
            request=stored["request"].astype("Int64").where(stored["request"] > 0),
            asked=asked,
        ),
    )
    may_overspend = books.spent + len(stored) > books.settings.max_votes
    first, maybe = before == BLANK, stored["label"].to_numpy() == MAYBE
    return Receipt(
        new=int((first & ~maybe).sum()),
        changed=int((~first).sum()),
        maybe=int((first & maybe).sum()),
        repeated=len(answers) - len(stored),
        blank=blank,
        overspent=Books.read(db).overspent if may_overspend else 0,
    )


def parse(table: pd.DataFrame, books: Books, gold: bool) -> pd.DataFrame:
    """Validate the rows that have a label, and lay them out as the log does."""
    labels, trusted = labels_of(table), labels_of(table, "gold")
    filled = (labels != BLANK) | (trusted != BLANK)
    table, labels, trusted = table[filled], labels[filled], trusted[filled]
    quoted = column(table, "request")
    requests = books.requests.set_index(books.requests["request"].astype(str)).reindex(quoted)
    requests = requests.reset_index(drop=True)
    # A spreadsheet saves 007 as 7. The request shows which item was meant.
    typed = column(table, "item", required=True)
    meant = requests["item"].map(as_text(books.ids)).fillna("").astype(str)
    shortened = (typed != "") & (meant.str.replace(r"^0+(?=\d)", "", regex=True) == typed)
    table = table.assign(item=typed.mask(shortened, meant).to_numpy())

    worker = column(table, "worker")
    screeners = {name.casefold(): name for name in books.settings.screeners}
    answers = pd.DataFrame(
        {
            "item": rows_of(table, books.ids),
            "predicate": predicates_of(table, books.settings.predicates),
            "worker": worker.map(lambda name: screeners.get(name.casefold(), name)).astype(object),
            "label": labels,
            "gold": int(gold),
        }
    )

    refuse(
        table,
        (quoted != "") & (requests[PAIR] != answers[PAIR]).any(axis=1),
        lambda i: (
            f"quotes request {quoted[i]!r}, which this campaign did not make for that item and "
            "predicate; check that whole rows were sorted, or clear the cell."
        ),
    )
    answers["request"] = requests["request"].fillna(0).astype(int)
    if not gold:
        answers["worker"] = answers["worker"].where(worker != "", requests["worker"].fillna(""))

    unsigned = (answers["worker"] == "") & (answers["request"] > 0) & (labels != BLANK)
    first = answers["label"].groupby([unsigned, answers["request"]]).transform("first")
    refuse(
        table,
        unsigned & (answers["label"] != first),
        lambda i: f"contradicts another anonymous answer to request {quoted[i]}; name the workers.",
    )
    from_column = answers.assign(worker="", label=trusted, gold=1, request=0)
    return pd.concat([answers[labels != BLANK], from_column[trusted != BLANK]])


def _digest(answers: pd.DataFrame) -> str:
    """Identify a delivery by its content, whatever the order or the spelling."""
    rows = answers[[*PAIR, "worker", "label", "gold", "request"]]
    lines = sorted(" ".join(map(str, row)) for row in rows.itertuples(index=False, name=None))
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def _earlier_labels(answers: pd.DataFrame, books: Books) -> Array:
    """Return what each answer's voice said last about its pair, or `BLANK`."""
    said = latest(books.log)
    said = said[[*PAIR, "label"]].assign(voice=voices(said))
    keys = answers[PAIR].assign(voice=voices(answers))
    return keys.merge(said[said["voice"] != ""], how="left")["label"].fillna(BLANK).to_numpy()


def _delivered_before(answers: pd.DataFrame, books: Books) -> Array:
    """Find the votes with neither worker nor request that an export has carried before.

    A growing export holds all the rows of an earlier delivery. That could also be chance, so they
    are taken for repeats only if there are not enough open requests to explain them.
    """

    def keys(table: pd.DataFrame) -> list[tuple[int, int, int]]:
        return list(table[[*PAIR, "label"]].itertuples(index=False, name=None))

    nameless = (voices(answers) == "").to_numpy()
    told = keys(answers[nameless])
    fresh = Counter(told)
    surplus = books.count(answers[nameless]) - books.count(books.pending)
    for _, delivery in books.log[voices(books.log) == ""].groupby("delivery") if told else ():
        earlier, pairs = Counter(keys(delivery)), tuple(delivery[PAIR].to_numpy().T)
        if all(fresh[key] >= n for key, n in earlier.items()) and (surplus[pairs] > 0).any():
            fresh.subtract(earlier)
            np.subtract.at(surplus, pairs, 1)
    repeated = np.zeros(len(answers), dtype=bool)
    for position, key in zip(np.flatnonzero(nameless), told, strict=True):
        repeated[position] = fresh[key] <= 0
        fresh[key] -= 1
    return repeated


def _match(answers: pd.DataFrame, books: Books) -> tuple[list[int], Array]:
    """Return the requests that new answers settle, and whether each answer was asked for."""
    waiting = defaultdict(list)
    for request in books.pending[~books.pending["request"].isin(answers["request"])].itertuples():
        waiting[request.item, request.predicate].append(request)
    answered = answers.loc[answers["request"] > 0, "request"].tolist()
    asked = (answers["request"] > 0).to_numpy(copy=True)
    no_stand_ins = {*books.settings.screeners, *books.settings.model_voters}
    # Screeners go first, so that nobody stands in for one whose own answer is here.
    order = np.argsort(~answers["worker"].isin(books.settings.screeners).to_numpy(), kind="stable")
    for position, answer in zip(order, answers.iloc[order].itertuples(), strict=True):
        queue = [] if answer.gold else waiting[answer.item, answer.predicate]
        options = [request for request in queue if request.worker == answer.worker != ""]
        if not options and not answer.request:
            options = [r for r in queue if not r.worker or answer.worker not in no_stand_ins]
        if options:
            queue.remove(options[0])
            answered.append(options[0].request)
            asked[position] = True
    return answered, asked
