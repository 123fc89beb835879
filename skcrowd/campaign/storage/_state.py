"""What a campaign file holds: the pool, the votes that stand, the open requests and the money.

A *record* is a row of some search, and keeps its number for good: requests and votes are stored
under it. An *item* is one work, which is all the records that are merged with one another.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, prod
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from skcrowd._decision.accounts import Accounts, Request
from skcrowd._decision.team import coins, money
from skcrowd._utils import Array, preview
from skcrowd.campaign.storage._database import (
    Database,
    Position,
    decoding,
    insert,
    is_finished,
    note,
    read_events,
    select,
    transaction,
)
from skcrowd.campaign.storage._settings import MAYBE, Settings
from skcrowd.votes import MISSING, lookup

# Where PRISMA says that records come from. The last is for citation searching and known papers.
KINDS = ("database", "register", "other")

# With the plus, SQLite reads the index that leaves the texts out, and sorts afterwards.
_RECORDS = f"""
SELECT id, source, position, IFNULL(merged_into, {MISSING}) AS merged_into,
    IFNULL(kind, 'database') AS kind, IFNULL(removed, 0) AS removed {{}}
FROM items LEFT JOIN searches USING (source) ORDER BY +item
"""

PAIR = ["item", "predicate"]
# The sources of answers that came in no file.
KNOWN, PAGE = "(known)", "(page)"
SMALLEST_BATCH = 20

_WORKER = "IFNULL(worker, '') AS worker"
_REQUESTS = f"""
SELECT request, batch, item AS record, predicate, {_WORKER}, state, IFNULL(on_page, 0) AS on_page
FROM requests JOIN batches USING (batch) ORDER BY 1
"""
_LOG = f"""
SELECT vote, delivery, item AS record, predicate, {_WORKER}, label, gold,
    IFNULL(request, 0) AS request, score, reason, answer, votes.time AS time, source, first,
    payee, cost
FROM votes JOIN deliveries USING (delivery) WHERE first IS NOT NULL ORDER BY vote
"""
_USAGE = """
SELECT worker, outcome, IFNULL(served_by, '') AS served_by, COUNT(*) AS n_replies,
    IFNULL(confidence_from, '') AS confidence_from, SUM(input_tokens) AS input_tokens,
    SUM(output_tokens) AS output_tokens, SUM(coins) AS coins
FROM replies GROUP BY worker, outcome, served_by, confidence_from
"""


@dataclass(frozen=True)
class Pool:
    """All records, by number, those of removed searches too."""

    records: pd.DataFrame

    @classmethod
    def read(cls, db: Database, whole: bool = False) -> Self:
        """Load the pool, and if `whole` also each record's `text` and its other `fields`."""
        query = _RECORDS.format(", text, record AS fields" if whole else "")
        texts = ["id", "source", "kind", *(["text", "fields"] if whole else [])]
        with decoding("items"):
            pool = cls(select(db, query, removed=bool, **dict.fromkeys(texts, object)))
            _ = pool.item_of  # which finds merges that lead nowhere
        return pool

    @classmethod
    def load(cls, path: Path, whole: bool = False) -> Self:
        """Read it in a transaction of its own."""
        with transaction(path) as db:
            return cls.read(db, whole)

    def write(self, db: Database) -> None:
        """Store the merges, and the records that the file does not have yet."""
        (n_stored,) = db.execute("SELECT COUNT(*) FROM items").fetchone()
        if len(new := self.records[n_stored:]):
            given = {name: new[name] for name in ("id", "text", "source", "position")}
            insert(db, "items", item=new.index, record=new["fields"], **given)
            searches = new[["source", "kind"]].dropna().drop_duplicates().to_numpy().tolist()
            db.executemany("INSERT OR IGNORE INTO searches (source, kind) VALUES (?, ?)", searches)
        db.execute("UPDATE items SET merged_into = NULL WHERE merged_into >= 0")
        merges = [(to, record) for record, to in self.records["merged_into"].items() if to >= 0]
        db.executemany("UPDATE items SET merged_into = ? WHERE item = ?", merges)

    @cached_property
    def _tree(self) -> tuple[Array, Array]:
        """The first record of each record's work, and the record's depth in the tree of merges.

        Each merge points from one record to another, so that it can be undone on its own.
        """
        parent = self.records["merged_into"].to_numpy()
        root, depth = np.arange(len(parent)), np.zeros(len(parent), dtype=int)
        while len(climbing := np.flatnonzero(parent[root] != MISSING)):
            root[climbing] = parent[root[climbing]]
            depth[climbing] += 1
            if depth.max() > len(parent):
                raise ValueError("records are merged in a circle")
        _, firsts, work = np.unique(root, return_index=True, return_inverse=True)
        return firsts[work], depth

    @property
    def work_of(self) -> Array:
        """The work of each record, as the number of the first record that describes it."""
        return self._tree[0]

    @cached_property
    def standing(self) -> Array:
        """The record that stands for each item: the one that the others were merged into."""
        first, depth = self._tree
        order = np.lexsort([depth, first])
        present = order[~self.records["removed"].to_numpy()[order]]
        _, shallowest = np.unique(first[present], return_index=True)
        return present[shallowest]

    @cached_property
    def item_of(self) -> Array:
        """The item of each record, or `MISSING` if only removed searches have found its work."""
        return pd.Index(self.work_of[self.standing]).get_indexer(self.work_of)

    @cached_property
    def record_ids(self) -> Array:
        """The user's id of each record."""
        return self.records["id"].infer_objects().to_numpy()

    @property
    def ids(self) -> Array:
        """The user's id of each item."""
        return self.record_ids[self.standing]

    @cached_property
    def listed(self) -> pd.DataFrame:
        """The records that count, in the order given, with their `item` and `is_duplicate`."""
        records = self.records.assign(
            item=self.item_of, is_duplicate=~self.records.index.isin(self.standing)
        )
        return records[~records["removed"]].sort_values("position")


def check_kind(kind: str) -> None:
    """Insist on one of the `KINDS` of search."""
    if kind not in KINDS:
        raise ValueError(f"A search's kind is one of {preview(KINDS)}; got {kind!r}.")


def as_given(records: pd.DataFrame) -> pd.DataFrame:
    """Return records with the columns that they came with."""
    rows = records[["id", "text", "fields"]].itertuples(index=False)
    return pd.DataFrame({"item": id_, "text": text, **json.loads(rest)} for id_, text, rest in rows)


@dataclass(frozen=True)
class CampaignState:
    """A campaign as it was read at one moment. Its items, predicates and labels are numbers.

    A missing worker is "" and a missing request is 0, so that both can be compared and grouped.
    """

    settings: Settings
    pool: Pool
    all_requests: pd.DataFrame  # about removed records too
    entries: pd.DataFrame  # every version of every vote, likewise
    retracted: dict[str, bool]  # whether each one's votes were refunded
    revoked: set[str]  # who has left the team; their votes count
    roles: dict[str, bool]  # whether each earlier voter was in the team, and not of a crowd
    usage: pd.DataFrame  # the language models' replies, tokens and coins, by kind of reply
    events: pd.DataFrame  # the log
    position: Position
    is_finished: bool  # by the lead

    @classmethod
    def read(cls, db: Database) -> Self:
        """Load everything but the texts and the features."""
        settings, pool = Settings.read(db), Pool.read(db)
        texts = dict.fromkeys(["worker", "reason", "answer", "time", "source", "payee"], object)
        with decoding("requests or votes"):
            requests = select(db, _REQUESTS, worker=object, state=object)
            entries = select(db, _LOG, score=float, cost=float, **texts)
            for table in (requests, entries):
                pairs = table["record"].to_numpy(), table["predicate"].to_numpy()
                # This raises if a record or a predicate is out of range.
                np.ravel_multi_index(pairs, (len(pool.records), len(settings.questions)))
                table["item"] = pool.item_of[pairs[0]]
            if entries["label"].max() >= len(settings.labels):
                raise ValueError("a label is out of range")
        kinds = ["worker", "outcome", "served_by", "confidence_from"]
        return cls(
            settings,
            pool,
            requests,
            entries,
            retracted=dict(db.execute("SELECT * FROM retractions")),
            revoked={name for (name,) in db.execute("SELECT worker FROM links WHERE digest = ''")},
            roles=dict(db.execute("SELECT * FROM roles")),
            usage=select(db, _USAGE, **dict.fromkeys(kinds, object)),
            events=read_events(db),
            position=Position.read(db),
            is_finished=is_finished(db),
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read it in a transaction of their own."""
        with transaction(path) as db:
            return cls.read(db)

    def unmerged(self) -> Self:
        """Return it as if every record were an item of its own."""
        requests, entries = (t.assign(item=t["record"]) for t in (self.all_requests, self.entries))
        pool = Pool(self.pool.records.assign(merged_into=MISSING, removed=False))
        return replace(self, pool=pool, all_requests=requests, entries=entries)

    def note_finding(self, path: Path, kind: str, text: str, facts: dict[str, Any]) -> None:
        """Log what follows from this state, unless the file has had a vote or an event since."""
        with transaction(path, write=True) as db:
            (n_events,) = db.execute("SELECT COUNT(*) FROM events").fetchone()
            if Position.read(db) == self.position and n_events == len(self.events):
                note(db, kind, text, **facts)

    @cached_property
    def ids(self) -> Array:
        """The user's id of each item."""
        return self.pool.ids

    @cached_property
    def requests(self) -> pd.DataFrame:
        """The requests about the items of the pool."""
        return rows_where(self.all_requests, self.all_requests["item"] != MISSING)

    @cached_property
    def log(self) -> pd.DataFrame:
        """The entries about the items of the pool."""
        return rows_where(self.entries, self.entries["item"] != MISSING)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of items and of questions."""
        return len(self.ids), len(self.settings.questions)

    @cached_property
    def standing(self) -> pd.DataFrame:
        """The last version of each vote, unless it was retracted."""
        is_last = ~self.log["first"].duplicated(keep="last").to_numpy()
        return rows_where(self.log, is_last & ~_is_by(self.log, self.retracted))

    @cached_property
    def votes(self) -> pd.DataFrame:
        """The votes that count."""
        return rows_where(self.standing, ~_is_gold(self.standing) & ~is_maybe(self.standing))

    @cached_property
    def gold(self) -> pd.DataFrame:
        """The lead's latest answer on each pair."""
        gold = rows_where(self.standing, _is_gold(self.standing) & ~is_maybe(self.standing))
        return gold.drop_duplicates(PAIR, keep="last")

    @cached_property
    def known(self) -> Array:
        """The items that were known to be relevant at the start."""
        return self.gold.loc[self.gold["source"] == KNOWN, "item"].unique()

    @cached_property
    def by_people(self) -> pd.DataFrame:
        """All that people have said, "maybe" too."""
        return rows_where(self.standing, ~_is_by(self.standing, self.settings.model_voters))

    @cached_property
    def by_voters(self) -> pd.DataFrame:
        """What people other than the lead have said, "maybe" too."""
        return rows_where(self.by_people, ~_is_gold(self.by_people))

    @cached_property
    def human(self) -> pd.DataFrame:
        """The votes and gold labels that people gave."""
        return rows_where(self.by_people, ~is_maybe(self.by_people))

    @cached_property
    def by_team(self) -> pd.DataFrame:
        """What the screeners and readers have said, past or present, and "maybe" too.

        Where there is no crowd, that is any newcomer who signs an answer without giving a score.
        """
        said, settings = self.by_voters, self.settings
        crowds = {name for name, worker in settings.workers.items() if worker.many}
        past = {name for name, in_team in self.roles.items() if in_team}
        is_team = _is_by(said, {*settings.people, *past} - crowds)
        if not settings.has_crowd:
            is_team |= ~_is_by(said, ["", *self.roles]) & np.isnan(said["score"].to_numpy())
        return rows_where(said, is_team)

    @cached_property
    def by_crowd(self) -> pd.DataFrame:
        """What people other than the team and the lead have said, "maybe" too."""
        return self.by_voters.drop(self.by_team.index)

    @cached_property
    def team_votes(self) -> pd.DataFrame:
        """What the team has said, without "maybe"."""
        return rows_where(self.by_team, ~is_maybe(self.by_team))

    @cached_property
    def n_readers(self) -> Array:
        """How many of the team have answered each pair, other than with "maybe"."""
        return self.count(self.team_votes, self.is_last_word(self.team_votes))

    @cached_property
    def answers(self) -> Array:
        """The number in the file of every answer that people gave, other than the lead's."""
        rows = self.entries[~self.entries["worker"].isin(list(self.settings.model_voters))]
        return np.unique(rows.loc[rows["gold"] == 0, "first"])

    @cached_property
    def since_last_answer(self) -> pd.DataFrame:
        """The events that came after the last vote other than the lead's, and the last undo."""
        last = self.entries.loc[self.entries["gold"] == 0, "vote"].to_numpy().max(initial=0)
        undos = self.events.loc[self.events["kind"] == "undo", "event"].to_numpy()
        is_later = (self.events["after_vote"] >= last) & (
            self.events["event"] > undos.max(initial=0)
        )
        return self.events[is_later]

    @cached_property
    def arrival(self) -> Array:
        """For each item, the first request since which it has been in the pool to be read."""
        by_record = np.zeros(len(self.pool.records), dtype=int)
        for facts in self.events["facts"]:
            if "arrived" in facts:
                by_record[facts["arrived"]] = facts["after_request"] + 1
        is_listed, arrival = ~self.pool.records["removed"].to_numpy(), by_record[self.pool.standing]
        np.minimum.at(arrival, self.pool.item_of[is_listed], by_record[is_listed])
        return arrival

    @cached_property
    def pending(self) -> pd.DataFrame:
        """The requests that are neither answered nor cancelled."""
        return rows_where(self.requests, self.requests["state"].to_numpy() == "pending")

    @cached_property
    def charges(self) -> pd.DataFrame:
        """A row per vote that was not refunded, with its `worker`, `member` paid and `coins`."""
        first, signed, payee, cost = (
            self.entries[name].to_numpy() for name in ("first", "worker", "payee", "cost")
        )
        latest = dict(zip(first, signed, strict=True))  # a vote may have been signed later
        worker = np.array([latest[vote] for vote in first], dtype=object)
        refunded = [name for name, refund in self.retracted.items() if refund]
        rows = ~np.isnan(cost) & ~np.isin(worker, refunded)
        if self.settings.team.is_named:
            member = lookup(payee, self.settings.team.names)
        else:  # the budget is then counted in votes
            member, cost = np.where(cost > 0, 0, MISSING), cost > 0
        return pd.DataFrame(
            {
                "payee": pd.Series(payee[rows], dtype=object),
                "worker": pd.Series(worker[rows], dtype=object),
                "member": member[rows],
                "coins": coins(cost[rows]),
            }
        )

    @property
    def token_charge(self) -> int:
        """What tokens take from the budget. One of votes at a price loses whole votes to them."""
        if not self.settings.is_money:
            return 0
        total, price = int(self.usage["coins"].sum()), self.settings.price
        return total if price is None else int(coins(ceil(round(money(total) / price, 6))))

    def accounts(self) -> Accounts:
        """Return the balances and the open requests, to be carried on."""
        settings = self.settings
        accounts = Accounts(
            settings.team, settings.screeners, settings.model_voters, settings.language_models
        )
        np.add.at(accounts.n_paid, self.charges["member"].to_numpy(), 1)
        accounts.spent = int(self.charges["coins"].sum()) + self.token_charge
        for request in self.as_requests(self.pending):
            accounts.open(request)
        return accounts

    def as_requests(self, rows: pd.DataFrame) -> list[Request]:
        """Put rows of the requests table in the ledger's terms."""
        workers = [name or None for name in rows["worker"]]
        columns = self.pairs(rows).tolist(), self.members(rows).tolist(), workers
        return list(map(Request, *columns, rows["request"].tolist()))

    def pairs(self, table: pd.DataFrame) -> Array:
        """Return the number of each row's pair."""
        return table["item"].to_numpy(int) * self.shape[1] + table["predicate"].to_numpy(int)

    def members(self, table: pd.DataFrame) -> Array:
        """Return the place in the team of each row's worker. A stranger is one of a crowd."""
        team = self.settings.team
        places = lookup(table["worker"].to_numpy(), team.names)
        return np.where(places == MISSING, team.cheapest_crowd, places)

    @cached_property
    def available(self) -> int:
        """The coins that can still be promised; negative if more are promised than budgeted."""
        if self.settings.budget is None:  # a full dual screening is always left, to size batches by
            return int(coins(len(self.ids) * max(self.settings.min_readers, 2)))
        return self.settings.limit - self.accounts().committed

    def batch_size(self, n_rounds: int) -> int:
        """Return the requests in a round, if the budget or a full screening takes so many."""
        planned = self.available if self.settings.budget is None else self.settings.limit
        n_requests = planned / coins(self.settings.team.lowest_price)
        return max(ceil(n_requests / n_rounds), SMALLEST_BATCH)

    @property
    def is_spent(self) -> bool:
        """Whether the budget can hold no further request."""
        prices = self.settings.team.price[~self.settings.is_priced_out]
        return not (prices <= self.available).any()

    @property
    def can_ask(self) -> bool:
        """Whether the budget and the lead allow a further request."""
        return not self.is_spent and not self.is_finished

    @property
    def names(self) -> list[str]:
        """Everybody who is known by name."""
        settings = self.settings
        named = [*settings.screeners, *settings.workers, *settings.model_voters]
        found = [*self.requests["worker"].unique(), *self.entries["worker"].unique()]
        return [name for name in dict.fromkeys([*named, *found]) if name]

    @property
    def team(self) -> list[str]:
        """The screeners or workers who can be given work."""
        named = self.settings.screeners or self.settings.workers
        return [name for name in named if name not in {*self.retracted, *self.revoked}]

    @property
    def readers(self) -> list[str]:
        """Those of the `team` who are one person each."""
        return [name for name in self.settings.people if name in self.team]

    def count(self, table: pd.DataFrame, where: Any = slice(None)) -> Array:
        """Count the rows of a table, or some, by pair, in an array of the `shape`."""
        pairs = self.pairs(table)[where]
        return np.bincount(pairs, minlength=prod(self.shape)).reshape(self.shape)

    def is_last_word(self, table: pd.DataFrame) -> Array:
        """Return whether each row is its worker's last on its pair."""
        worker, names = pd.factorize(table["worker"].to_numpy())
        return ~pd.Index(self.pairs(table) * len(names) + worker).duplicated(keep="last")

    def against(self, votes: pd.DataFrame) -> Array:
        """Return whether each pair has one of these votes that speaks against including it."""
        return self.count(votes, ~self.is_favourable(votes) & ~is_maybe(votes)) > 0

    def with_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """Replace the predicates' numbers by their names, and a blank worker by None."""
        names = np.array(self.settings.questions, dtype=object)
        table = table.assign(predicate=names[table["predicate"].to_numpy(int)])
        if "worker" in table:
            table["worker"] = table["worker"].astype(object).where(table["worker"] != "", None)
        return table.reset_index(drop=True)

    def is_favourable(self, votes: pd.DataFrame) -> Array:
        """Return whether each answer is the one that speaks for including its item."""
        return votes["label"].to_numpy() == self.settings.wanted[votes["predicate"].to_numpy()]


def pairs_where(mask: Array) -> pd.DataFrame:
    """List the pairs that a mask of shape (n_items, n_questions) selects."""
    return pd.DataFrame(np.argwhere(mask), columns=PAIR)


def rows_where(table: pd.DataFrame, mask: Any) -> pd.DataFrame:
    """Select rows. Most selections here keep them all, and then need no copy."""
    mask = np.asarray(mask)
    return table if mask.all() else table.take(np.flatnonzero(mask))


def is_maybe(answers: pd.DataFrame) -> Array:
    """Return whether each answer is a "maybe"."""
    return answers["label"].to_numpy() == MAYBE


def _is_gold(answers: pd.DataFrame) -> Array:
    return answers["gold"].to_numpy() == 1


def _is_by(answers: pd.DataFrame, names: Collection[str]) -> Array:
    """Return whether each answer is by one of these. The lead's is hers, whatever name it bears."""
    return answers["worker"].isin(list(names)).to_numpy() & ~_is_gold(answers)
