"""What follows from the log of requests and votes: which votes stand, and what they cost."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from skcrowd._utils import Array
from skcrowd.campaign._cells import MAYBE
from skcrowd.campaign._pool import read_ids
from skcrowd.campaign._settings import Settings
from skcrowd.campaign._storage import Database, select

PAIR = ["item", "predicate"]
# A crowd is no longer asked about a pair once this many of its answers brought no new vote.
MAX_FRUITLESS = 3


def voices(votes: pd.DataFrame) -> pd.Series:
    """Name whose say each vote is. Of one voice's votes on a pair, the latest stands.

    A pair has one gold voice, one per named worker and one per request answered anonymously.
    Any other anonymous vote is a voice of its own, and gets a blank name.
    """
    request = ("request " + votes["request"].astype(str)).where(votes["request"] > 0, "")
    voice = ("worker " + votes["worker"].astype(str)).where(votes["worker"] != "", request)
    return voice.where(votes["gold"] == 0, "gold")


def latest(votes: pd.DataFrame) -> pd.DataFrame:
    """Drop the votes that a later one replaces."""
    voice = voices(votes)
    return votes[(voice == "") | ~votes[PAIR].assign(voice=voice).duplicated(keep="last")]


@dataclass(frozen=True)
class Books:
    """A snapshot of a campaign, in which items and predicates are numbers.

    A missing worker is "" and a missing request is 0, so that both can be compared and grouped.
    """

    settings: Settings
    ids: Array
    requests: pd.DataFrame
    log: pd.DataFrame
    retracted: dict[str, bool]  # whether each one's votes were refunded

    @classmethod
    def read(cls, db: Database) -> Self:
        """Load everything but the texts and the features."""
        worker = "IFNULL(worker, '') AS worker"
        requests = f"SELECT request, batch, item, predicate, {worker}, state FROM requests"
        votes = (
            f"SELECT delivery, item, predicate, {worker}, label, gold, "
            "IFNULL(request, 0) AS request, asked FROM votes ORDER BY vote"
        )
        return cls(
            Settings.read(db),
            read_ids(db),
            select(db, f"{requests} ORDER BY request", worker=object, state=object),
            select(db, votes, worker=object),
            {name: bool(refund) for name, refund in db.execute("SELECT * FROM retractions")},
        )

    @cached_property
    def received(self) -> pd.DataFrame:
        """The log, without anonymous answers to requests that also came back with a name."""
        log = self.log
        signed = log.loc[(log["worker"] != "") & (log["request"] > 0) & (log["gold"] == 0)]
        unsigned = (log["worker"] == "") & (log["gold"] == 0)
        return log[~(unsigned & log["request"].isin(signed["request"]))]

    @cached_property
    def standing(self) -> pd.DataFrame:
        """Each voice's last word, unless it was retracted."""
        return latest(self.received[~self.received["worker"].isin(list(self.retracted))])

    @cached_property
    def votes(self) -> pd.DataFrame:
        """The yes and no votes that count."""
        return self.standing[(self.standing["gold"] == 0) & (self.standing["label"] != MAYBE)]

    @cached_property
    def gold(self) -> pd.DataFrame:
        """The adjudicator's answers."""
        return self.standing[(self.standing["gold"] == 1) & (self.standing["label"] != MAYBE)]

    @cached_property
    def human(self) -> pd.DataFrame:
        """The votes and gold labels that people gave."""
        both = pd.concat([self.votes, self.gold])
        return both[~both["worker"].isin(list(self.settings.model_voters))]

    @cached_property
    def pending(self) -> pd.DataFrame:
        """The requests that are neither answered nor cancelled."""
        return self.requests[self.requests["state"] == "pending"]

    @cached_property
    def bought(self) -> pd.DataFrame:
        """One row per voice that ever voted on a pair. A model's unasked votes are free."""
        log = self.received
        free = log["worker"].isin(list(self.settings.model_voters)) & (log["asked"] == 0)
        return latest(log[(log["gold"] == 0) & (log["label"] != MAYBE) & ~free])

    @property
    def spent(self) -> int:
        """The number of votes paid for."""
        refunded = [name for name, refund in self.retracted.items() if refund]
        return int((~self.bought["worker"].isin(refunded)).sum())

    @property
    def available(self) -> int:
        """The votes that can still be asked for; negative if more are promised than budgeted."""
        return self.settings.max_votes - self.spent - len(self.pending)

    @property
    def overspent(self) -> int:
        """The votes paid for beyond the budget."""
        return max(self.spent - self.settings.max_votes, 0)

    @property
    def team(self) -> list[str]:
        """The screeners who can be given work."""
        return [name for name in self.settings.screeners if name not in self.retracted]

    @cached_property
    def seen(self) -> pd.DataFrame:
        """The pairs that each member of the team has been given, or has answered."""
        both = pd.concat([table[[*PAIR, "worker"]] for table in (self.requests, self.log)])
        return both[both["worker"].isin(self.team)].drop_duplicates()

    @cached_property
    def exhausted(self) -> Array:
        """Whether nobody is left to ask about each pair."""
        state = self.requests["state"]
        closed = self.count(self.requests[state == "closed"]) > 0
        if self.settings.screeners:
            return closed | (self.count(self.seen) >= len(self.team))
        fruitless = self.count(self.requests[state == "answered"]) - self.count(self.bought)
        return closed | (fruitless >= MAX_FRUITLESS)

    def count(self, table: pd.DataFrame) -> Array:
        """Count the rows of a table by pair, in an array of shape (n_items, n_predicates)."""
        counts = np.zeros((len(self.ids), len(self.settings.predicates)), dtype=int)
        np.add.at(counts, (table["item"].to_numpy(), table["predicate"].to_numpy()), 1)
        return counts

    def with_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """Replace the predicates' numbers by their names, and a blank worker by None."""
        names = np.array(self.settings.predicates, dtype=object)
        table = table.assign(predicate=names[table["predicate"].to_numpy()])
        if "worker" in table:
            table["worker"] = table["worker"].astype(object).where(table["worker"] != "", None)
        return table.reset_index(drop=True)

    def with_ids(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put a table in the user's terms."""
        return self.with_names(table.assign(item=self.ids[table["item"].to_numpy()]))


def pairs_where(mask: Array) -> pd.DataFrame:
    """List the pairs that a mask of shape (n_items, n_predicates) selects."""
    return pd.DataFrame(np.argwhere(mask), columns=PAIR)
