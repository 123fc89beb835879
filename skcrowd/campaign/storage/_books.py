"""The stored ledger, read back: the votes that stand, the open requests and the money."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from skcrowd._accounting import Accounts, Request, spellings
from skcrowd._terms import coins
from skcrowd._utils import Array, preview
from skcrowd.campaign.answers._cells import MAYBE
from skcrowd.campaign.storage._database import Database, decoding, select
from skcrowd.campaign.storage._pool import read_aliases, read_ids
from skcrowd.campaign.storage._settings import Settings
from skcrowd.votes import MISSING

PAIR = ["item", "predicate"]
# A crowd is no longer asked about a pair once this many of its answers brought no new vote.
MAX_FRUITLESS = 3
# The sources of answers that came in no file.
KNOWN, PAGE = "(known)", "(page)"

_WORKER = "IFNULL(worker, '') AS worker"
_REQUESTS = f"""
SELECT request, batch, item, predicate, {_WORKER}, state, IFNULL(on_page, 0) AS on_page
FROM requests JOIN batches USING (batch) ORDER BY 1
"""
_LOG = f"""
SELECT vote, delivery, item, predicate, {_WORKER}, label, gold, IFNULL(request, 0) AS request,
    score, reason, answer, votes.time AS time, source, first, payee, cost
FROM votes JOIN deliveries USING (delivery) WHERE first IS NOT NULL ORDER BY vote
"""


@dataclass(frozen=True)
class Books:
    """A snapshot of a campaign, in which items, predicates and labels are numbers.

    A missing worker is "" and a missing request is 0, so that both can be compared and grouped.
    """

    settings: Settings
    ids: Array
    aliases: pd.DataFrame  # the `id` of each duplicate and the `item` it repeats
    requests: pd.DataFrame
    log: pd.DataFrame
    retracted: dict[str, bool]  # whether each one's votes were refunded
    quota: Mapping[str, float] | None = None  # if only these are to be asked, the most for each

    @classmethod
    def read(cls, db: Database) -> Self:
        """Load everything but the texts and the features."""
        texts = dict.fromkeys(["worker", "reason", "answer", "time", "source", "payee"], object)
        with decoding("requests or votes"):
            books = cls(
                Settings.read(db),
                read_ids(db),
                read_aliases(db),
                select(db, _REQUESTS, worker=object, state=object),
                select(db, _LOG, score=float, cost=float, **texts),
                {name: bool(refund) for name, refund in db.execute("SELECT * FROM retractions")},
            )
            pairs = np.vstack([books.requests[PAIR], books.log[PAIR]])
            is_outside = ((pairs < 0) | (pairs >= books.shape)).any()
            if is_outside or (books.log["label"] >= len(books.settings.labels)).any():
                raise ValueError("an item, a predicate or a label is out of range")
        return books

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of items and of questions."""
        return len(self.ids), len(self.settings.questions)

    @cached_property
    def standing(self) -> pd.DataFrame:
        """The last version of each vote, unless it was retracted."""
        last = self.log.drop_duplicates("first", keep="last")
        return last[~last["worker"].isin(list(self.retracted))]

    @cached_property
    def votes(self) -> pd.DataFrame:
        """The votes that count."""
        return self.standing[(self.standing["gold"] == 0) & (self.standing["label"] != MAYBE)]

    @cached_property
    def gold(self) -> pd.DataFrame:
        """The adjudicator's answers."""
        return self.standing[(self.standing["gold"] == 1) & (self.standing["label"] != MAYBE)]

    @cached_property
    def by_people(self) -> pd.DataFrame:
        """All that people have said, "maybe" too."""
        return self.standing[~self.standing["worker"].isin(list(self.settings.model_voters))]

    @cached_property
    def human(self) -> pd.DataFrame:
        """The votes and gold labels that people gave."""
        return self.by_people[self.by_people["label"] != MAYBE]

    @cached_property
    def pending(self) -> pd.DataFrame:
        """The requests that are neither answered nor cancelled."""
        return self.requests[self.requests["state"] == "pending"]

    @cached_property
    def charges(self) -> pd.DataFrame:
        """A row per vote that was not refunded, with its `worker`, `member` paid and `coins`."""
        rows, team = self.log.dropna(subset="cost"), self.settings.team
        worker = rows["first"].map(self.log.groupby("first")["worker"].last())
        if team.is_named:
            member, cost = pd.Index(team.names).get_indexer(rows["payee"]), rows["cost"]
        else:  # the budget is then counted in votes
            member, cost = np.where(rows["cost"] > 0, 0, MISSING), rows["cost"] > 0
        charges = rows[[*PAIR, "payee"]].assign(worker=worker, member=member, coins=coins(cost))
        return charges[~worker.isin([name for name, refund in self.retracted.items() if refund])]

    def reconfigured(self, changes: dict[str, Any]) -> Settings:
        """Return the settings with some changed, and with known names spelled as they are."""
        if changes.get("workers"):
            changes = {"screeners": [], "price": None} | changes
        new = replace(self.settings, **changes)
        spelled = spellings([*new.screeners, *new.workers, *new.model_voters], self.names)
        new = replace(
            new,
            screeners=[spelled.get(name, name) for name in new.screeners],
            workers={spelled.get(name, name): terms for name, terms in new.workers.items()},
            model_voters={spelled.get(name, name): v for name, v in new.model_voters.items()},
        )
        orphans = self.pending[replace(self, settings=new).members(self.pending) == MISSING]
        if len(orphans):
            names = preview(orphans["worker"].replace("", "anybody").unique())
            raise ValueError(
                f"Requests to {names} are open, and would have no price among these workers; "
                "have them answered or cancelled first."
            )
        return new

    def accounts(self) -> Accounts:
        """Return the balances and the open requests, to be carried on."""
        settings = self.settings
        accounts = Accounts(settings.team, settings.screeners, settings.model_voters)
        np.add.at(accounts.n_paid, self.charges["member"].to_numpy(), 1)
        accounts.spent = int(self.charges["coins"].sum())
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
        return self.settings.limit - self.accounts().committed

    @property
    def names(self) -> list[str]:
        """Everybody who is known by name."""
        settings = self.settings
        named = [*settings.screeners, *settings.workers, *settings.model_voters]
        found = pd.concat([self.requests["worker"], self.log["worker"]]).unique()
        return [name for name in dict.fromkeys([*named, *found]) if name]

    @property
    def team(self) -> list[str]:
        """The screeners or workers who can be given work."""
        named = self.settings.screeners or self.settings.workers
        return [name for name in named if name not in self.retracted]

    @cached_property
    def seen(self) -> pd.DataFrame:
        """The pairs that each single member of the team has been given, or has answered.

        A screener keeps the sheet of a cancelled request. A worker may be asked again, and so may
        anybody who was asked on the page.
        """
        given, workers = self.requests, self.settings.workers
        given = given[(given["state"] != "cancelled") | ((given["on_page"] == 0) & (not workers))]
        both = pd.concat([table[[*PAIR, "worker"]] for table in (given, self.log)])
        single = [name for name in self.team if not (workers and workers[name].many)]
        return both[both["worker"].isin(single)].drop_duplicates()

    @cached_property
    def room(self) -> dict[str, float]:
        """How many more requests each of the team takes."""
        accounts, team = self.accounts(), self.settings.team
        room = team.capacity - accounts.n_paid[:-1] - accounts.n_pending
        quota = dict.fromkeys(self.team, np.inf) if self.quota is None else self.quota
        return {
            name: min(room[accounts.places.get(name, 0)], quota.get(name, 0)) for name in self.team
        }

    @cached_property
    def exhausted(self) -> Array:
        """Whether nobody is left to ask about each pair."""
        settings, state = self.settings, self.requests["state"]
        fruitless = self.count(self.requests[state == "answered"])
        fruitless -= self.count(self.log.dropna(subset="cost"))
        free = [name for name in self.team if self.room[name] > 0]
        seen = self.seen[self.seen["worker"].isin(free)]
        n_single, has_crowd = np.zeros((2, self.shape[1]), dtype=int)
        for name in free if settings.screeners or settings.workers else [None]:
            is_crowd = name is None or (name in settings.workers and settings.workers[name].many)
            (has_crowd if is_crowd else n_single)[settings.questions_of(name)] += 1
        counts = np.zeros(self.shape, dtype=int)
        for name, rows in seen.groupby("worker"):
            counts += self.count(rows[rows["predicate"].isin(settings.questions_of(name))])
        is_open = (counts < n_single) | ((has_crowd > 0) & (fruitless < MAX_FRUITLESS))
        return ~is_open | (self.count(self.requests[state == "closed"]) > 0)

    def count(self, table: pd.DataFrame) -> Array:
        """Count the rows of a table by pair, in an array of shape (n_items, n_questions)."""
        return np.bincount(self.pairs(table), minlength=np.prod(self.shape)).reshape(self.shape)

    def against(self, votes: pd.DataFrame) -> Array:
        """Return whether each pair has one of these votes that speaks against including it."""
        wanted = np.append(self.settings.logic.wanted, 1)[votes["predicate"].to_numpy()]
        return self.count(votes[(votes["label"] != wanted) & (votes["label"] != MAYBE)]) > 0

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


def pairs_where(mask: Array) -> pd.DataFrame:
    """List the pairs that a mask of shape (n_items, n_questions) selects."""
    return pd.DataFrame(np.argwhere(mask), columns=PAIR)
