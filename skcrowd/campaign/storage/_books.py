"""The stored ledger, read back: the votes that stand, the open requests and the money."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np
import pandas as pd

from skcrowd._decision.accounts import Accounts, Request
from skcrowd._decision.team import coins, money
from skcrowd._utils import Array
from skcrowd.campaign.answers._cells import MAYBE
from skcrowd.campaign.storage._database import Database, decoding, select
from skcrowd.campaign.storage._events import Position, is_finished, read_events
from skcrowd.campaign.storage._pool import Pool
from skcrowd.campaign.storage._settings import Settings
from skcrowd.votes import MISSING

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
class Books:
    """A snapshot of a campaign, in which items, predicates and labels are numbers.

    A missing worker is "" and a missing request is 0, so that both can be compared and grouped.
    """

    settings: Settings
    pool: Pool
    requests: pd.DataFrame  # about the items of the pool
    entries: pd.DataFrame  # every version of every vote, on removed records too
    retracted: dict[str, bool]  # whether each one's votes were refunded
    revoked: set[str]  # who has left the team; their votes count
    roles: dict[str, bool]  # whether each earlier voter was in the team, and not of a crowd
    usage: pd.DataFrame  # the language models' replies, tokens and coins, by kind of reply
    events: pd.DataFrame  # the log
    position: Position
    is_finished: bool  # by the lead

    @classmethod
    def read(cls, db: Database, by_record: bool = False) -> Self:
        """Load everything but the texts and the features.

        Answers are entered `by_record`, as if nothing were merged, so that merges can be undone.
        """
        settings, pool = Settings.read(db), Pool.read(db)
        pool = pool.unmerged() if by_record else pool
        texts = dict.fromkeys(["worker", "reason", "answer", "time", "source", "payee"], object)
        with decoding("requests or votes"):
            requests = select(db, _REQUESTS, worker=object, state=object)
            entries = select(db, _LOG, score=float, cost=float, **texts)
            for table in (requests, entries):
                numbers = table[["record", "predicate"]].to_numpy()
                if (
                    (numbers < 0) | (numbers >= (len(pool.records), len(settings.questions)))
                ).any():
                    raise ValueError("an item or a predicate is out of range")
                table["item"] = pool.item_of[table["record"]]
            if (entries["label"] >= len(settings.labels)).any():
                raise ValueError("a label is out of range")
        retracted = {name: bool(refund) for name, refund in db.execute("SELECT * FROM retractions")}
        roles = {name: bool(in_team) for name, in_team in db.execute("SELECT * FROM roles")}
        revoked = {name for (name,) in db.execute("SELECT worker FROM links WHERE digest = ''")}
        kinds = ["worker", "outcome", "served_by", "confidence_from"]
        return cls(
            settings,
            pool,
            requests[requests["item"] != MISSING],
            entries,
            retracted,
            revoked,
            roles,
            select(db, _USAGE, **dict.fromkeys(kinds, object)),
            read_events(db),
            Position.read(db),
            is_finished(db),
        )

    def is_current(self, db: Database) -> bool:
        """Return whether the file has had no vote and no event since this was read."""
        (n_events,) = db.execute("SELECT COUNT(*) FROM events").fetchone()
        return Position.read(db) == self.position and n_events == len(self.events)

    @cached_property
    def ids(self) -> Array:
        """The user's id of each item."""
        return self.pool.ids

    @cached_property
    def log(self) -> pd.DataFrame:
        """The entries about the items of the pool."""
        return self.entries[self.entries["item"] != MISSING]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of items and of questions."""
        return len(self.ids), len(self.settings.questions)

    @cached_property
    def standing(self) -> pd.DataFrame:
        """The last version of each vote, unless it was retracted."""
        last = self.log.drop_duplicates("first", keep="last")
        return last[(last["gold"] == 1) | ~last["worker"].isin(list(self.retracted))]

    @cached_property
    def votes(self) -> pd.DataFrame:
        """The votes that count."""
        return self.standing[(self.standing["gold"] == 0) & (self.standing["label"] != MAYBE)]

    @cached_property
    def gold(self) -> pd.DataFrame:
        """The lead's latest answer on each pair."""
        gold = self.standing[(self.standing["gold"] == 1) & (self.standing["label"] != MAYBE)]
        return gold.drop_duplicates(PAIR, keep="last")

    @cached_property
    def known(self) -> Array:
        """The items that were known to be relevant at the start."""
        return self.gold.loc[self.gold["source"] == KNOWN, "item"].unique()

    @cached_property
    def by_people(self) -> pd.DataFrame:
        """All that people have said, "maybe" too."""
        is_models = self.standing["worker"].isin(list(self.settings.model_voters))
        return self.standing[(self.standing["gold"] == 1) | ~is_models]

    @cached_property
    def by_voters(self) -> pd.DataFrame:
        """What people other than the lead have said, "maybe" too."""
        return self.by_people[self.by_people["gold"] == 0]

    @cached_property
    def human(self) -> pd.DataFrame:
        """The votes and gold labels that people gave."""
        return self.by_people[self.by_people["label"] != MAYBE]

    @cached_property
    def by_team(self) -> pd.DataFrame:
        """What the screeners and readers have said, past or present, and "maybe" too.

        Where there is no crowd, that is any newcomer who signs an answer without giving a score.
        """
        said, settings = self.by_voters, self.settings
        crowds = {name for name, worker in settings.workers.items() if worker.many}
        past = {name for name, in_team in self.roles.items() if in_team}
        is_team = said["worker"].isin({*settings.people, *past} - crowds)
        if not settings.has_crowd:
            is_team |= ~said["worker"].isin(["", *self.roles]) & said["score"].isna()
        return said[is_team]

    @cached_property
    def by_crowd(self) -> pd.DataFrame:
        """What people other than the team and the lead have said, "maybe" too."""
        return self.by_voters.drop(self.by_team.index)

    @cached_property
    def team_votes(self) -> pd.DataFrame:
        """What the team has said, without "maybe"."""
        return self.by_team[self.by_team["label"] != MAYBE]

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
        arrival = pd.Series(0, self.pool.records.index)
        for facts in self.events["facts"]:
            if "arrived" in facts:
                arrival.iloc[facts["arrived"]] = facts["after_request"] + 1
        listed = self.pool.listed
        return arrival[listed.index].groupby(listed["item"]).min().to_numpy()

    @cached_property
    def pending(self) -> pd.DataFrame:
        """The requests that are neither answered nor cancelled."""
        return self.requests[self.requests["state"] == "pending"]

    @cached_property
    def charges(self) -> pd.DataFrame:
        """A row per vote that was not refunded, with its `worker`, `member` paid and `coins`."""
        rows, team = self.entries.dropna(subset="cost"), self.settings.team
        worker = rows["first"].map(self.entries.groupby("first")["worker"].last())
        if team.is_named:
            member, cost = pd.Index(team.names).get_indexer(rows["payee"]), rows["cost"]
        else:  # the budget is then counted in votes
            member, cost = np.where(rows["cost"] > 0, 0, MISSING), rows["cost"] > 0
        charges = rows[["payee"]].assign(worker=worker, member=member, coins=coins(cost))
        return charges[~worker.isin([name for name, refund in self.retracted.items() if refund])]

    @property
    def token_charge(self) -> int:
        """What tokens take from the budget. One of votes at a price loses whole votes to them."""
        total, price = int(self.usage["coins"].sum()), self.settings.price
        if not self.settings.is_money:
            return 0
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
        places = pd.Index(list(team.accuracy), dtype=object).get_indexer(table["worker"])
        return np.where(places == MISSING, team.cheapest_crowd, places)

    @cached_property
    def available(self) -> int:
        """The coins that can still be promised; negative if more are promised than budgeted."""
        if self.settings.budget is None:  # a full dual screening is always left, to size batches by
            return int(coins(len(self.ids) * max(self.settings.min_readers, 2)))
        return self.settings.limit - self.accounts().committed

    @property
    def limit(self) -> int:
        """The coins that the classifier may plan with."""
        return self.available + self.accounts().committed

    def batch_size(self, n_rounds: int) -> int:
        """Return the requests in a round, if the budget or a full screening takes so many."""
        planned = self.available if self.settings.budget is None else self.limit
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
        found = pd.concat([self.requests["worker"], self.entries["worker"]]).unique()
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

    def count(self, table: pd.DataFrame) -> Array:
        """Count the rows of a table by pair, in an array of shape (n_items, n_questions)."""
        return np.bincount(self.pairs(table), minlength=np.prod(self.shape)).reshape(self.shape)

    def against(self, votes: pd.DataFrame) -> Array:
        """Return whether each pair has one of these votes that speaks against including it."""
        return self.count(votes[~self.is_favourable(votes) & (votes["label"] != MAYBE)]) > 0

    def with_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """Replace the predicates' numbers by their names, and a blank worker by None."""
        names = np.array(self.settings.questions, dtype=object)
        table = table.assign(predicate=names[table["predicate"].to_numpy(int)])
        if "worker" in table:
            table["worker"] = table["worker"].astype(object).where(table["worker"] != "", None)
        return table.reset_index(drop=True)

    def with_ids(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put a table in the user's terms."""
        return self.with_names(table.assign(item=self.ids[table["item"].to_numpy(int)]))

    def is_favourable(self, votes: pd.DataFrame) -> Array:
        """Return whether each answer is the one that speaks for including its item."""
        return votes["label"].to_numpy() == self.settings.wanted[votes["predicate"].to_numpy()]


def pairs_where(mask: Array) -> pd.DataFrame:
    """List the pairs that a mask of shape (n_items, n_questions) selects."""
    return pd.DataFrame(np.argwhere(mask), columns=PAIR)
