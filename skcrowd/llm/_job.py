"""A table of requests to one model: what is stored on them, and what the rest would cost."""

import json
import warnings
from contextlib import suppress
from math import ceil, inf
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from skcrowd._decision.team import coins, money
from skcrowd.llm._prompt import UNREADABLE
from skcrowd.llm._purchase import Purchase, Request
from skcrowd.llm._replies import (
    ANSWERED,
    CUT_OFF,
    LOST,
    MALFORMED,
    REFUSED,
    Replies,
    Reply,
    digest_of,
)
from skcrowd.llm._settings import BYTES_PER_TOKEN, USUAL_OUTPUT_TOKENS, ModelSettings
from skcrowd.llm._truncation import as_cut, is_too_few
from skcrowd.votes import UNNAMED

# The outcomes of requests that were not sent.
NO_TEXT, UNASKED = "no text", "not asked"

_OVER_BUDGET = (
    " Those not asked might have cost more than is left of the budget. To go on, raise it or "
    "lower max_tokens (--max-tokens)."
)


class Estimate(NamedTuple):
    """What the requests that have no stored reply would take."""

    n_requests: int
    n_stored: int
    input_tokens: int
    output_tokens: int
    cost: float
    at_most: float


class Job:
    """Requests to one model, with the `item`, `predicate` and `text` of each in a table."""

    def __init__(
        self, llm: ModelSettings, name: str, table: pd.DataFrame, replies: Replies
    ) -> None:
        self.llm, self.name, self.replies = llm, name, replies
        self.table = table.reset_index(drop=True)
        self.requests: dict[str, Request] = {}  # equal texts share one
        self.digests: list[str | None] = []
        self._stored: pd.DataFrame | None = None  # kept between purchases, as it is slow to judge
        for predicate, text in zip(table["predicate"], table["text"], strict=True):
            prompt = llm.prompts.get(predicate) or llm.prompts[None]
            digest = digest_of(llm.endpoint, llm.model, prompt.messages(text))
            self.digests.append(digest if text.strip() else None)
            if text.strip():
                self.requests[digest] = Request(llm, prompt, text, digest)

    def stored(self) -> pd.DataFrame:
        """Return the rows that this job or an earlier one has stored on these requests."""
        if self._stored is None:
            self._stored = self.replies.read(list(self.requests), self._judged_again)
        return self._stored

    def _judged_again(self, digest: str, reply: Reply) -> Reply:
        """Reject a stored reply to a cut prompt, and find any label in one that was malformed.

        It may be from a release that made less of it.
        """
        request = self.requests[digest]
        if is_too_few(reply.input_tokens, request.prompt, request.text):
            return as_cut(reply)
        if reply.outcome == MALFORMED:
            with suppress(*UNREADABLE):
                vote = request.prompt.read(_choice_in(reply.explanation or ""))
                if vote.outcome == ANSWERED:
                    bill = ["served_by", "input_tokens", "output_tokens", "coins"]
                    return vote._replace(**{name: getattr(reply, name) for name in bill})
        return reply

    def _missing(self) -> list[Request]:
        """Return the requests to send. One that was cut off is sent again if it has more room."""
        stored = self.stored()
        is_final = stored["outcome"].isin([ANSWERED, REFUSED, MALFORMED])
        is_final |= (stored["outcome"] == CUT_OFF) & (stored["max_tokens"] >= self.llm.max_tokens)
        final = set(stored.loc[is_final, "digest"])
        return [request for digest, request in self.requests.items() if digest not in final]

    def estimate(self) -> Estimate:
        """Guess the cost from the lengths of the texts, or from the replies so far if any."""
        stored = self.stored()
        missing, counted = self._missing(), stored[stored["input_tokens"] > 0]
        per_byte, n_out = 1 / BYTES_PER_TOKEN, float(min(USUAL_OUTPUT_TOKENS, self.llm.max_tokens))
        if len(counted):
            n_bytes = sum(self.requests[digest].n_bytes for digest in counted["digest"])
            per_byte = counted["input_tokens"].sum() / n_bytes
            n_out = counted["output_tokens"].mean()
        tokens = ceil(per_byte * sum(each.n_bytes for each in missing)), ceil(n_out * len(missing))
        return Estimate(
            len(missing),
            len(self.requests) - len(missing),
            *tokens,
            cost=money(self.llm.coins_for(*tokens)),
            at_most=money(sum(each.highest_cost for each in missing)),
        )

    def _buy(self, budget: float | None, verbose: bool) -> None:
        """Buy what is missing. The `budget` covers the stored replies to these requests too."""
        if budget is not None and not 0 <= budget < 1e12:
            raise ValueError(f"budget must be an amount of money from 0; got {budget!r}.")
        with self.replies.reserved(json.dumps(self.llm.description)):
            self._stored = None  # another job may have ended since
            stored, missing = self.stored(), self._missing()
            if not missing:
                return
            self._stored = None  # this one is about to add to it
            for digest in stored["digest"]:
                self.requests[digest].is_new = False
            left = inf if budget is None else int(coins(budget)) - int(stored["coins"].sum())
            n_all = len(self.requests)
            n_done = n_all - len(missing)
            with tqdm(desc=self.name, total=n_all, initial=n_done, disable=not verbose) as bar:
                Purchase(self.llm, self.name, self.replies, left, bar).run(missing)

    def latest(self, stored: pd.DataFrame) -> pd.DataFrame:
        """Return the latest reply, if any, for each row of the table."""
        latest = stored[stored["outcome"] != LOST].drop_duplicates("digest", keep="last")
        digests = pd.Index(self.digests, dtype=object)
        return latest.set_index("digest").reindex(digests).reset_index(drop=True)

    def answers(self) -> pd.DataFrame:
        """Return a row per request, from what is stored. Each cost stands in one row only."""
        stored, digests = self.stored(), pd.Series(self.digests, dtype=object)
        said = self.latest(stored)
        used = stored.groupby("digest")[["input_tokens", "output_tokens", "coins"]].sum()
        used = used.reindex(digests.mask(digests.duplicated()), fill_value=0).reset_index(drop=True)
        labels = [self.llm.labels.get(word) for word in said["label"]]
        confidence = said["confidence"].astype(float)
        table = self.table[["item", "predicate"]].assign(
            worker=self.name, label=pd.Series(labels, dtype=object).convert_dtypes()
        )
        if self.llm.classes is None:  # a score must not contradict its label
            sure = confidence.clip(lower=0.5)
            table["score"] = np.where(said["label"] == "yes", sure, 1 - sure)
        unsent = pd.Series(np.where(digests.isna(), NO_TEXT, UNASKED), dtype=object)
        return table.assign(
            confidence=confidence,
            confidence_from=said["confidence_from"],
            explanation=said["explanation"],
            outcome=said["outcome"].where(said["outcome"].notna(), unsent),
            input_tokens=used["input_tokens"],
            output_tokens=used["output_tokens"],
            cost=used["coins"] / coins(1),
        )

    def complete(self, budget: float | None, verbose: bool) -> pd.DataFrame:
        """Buy and return the answers. Unless all are votes, a warning counts the outcomes."""
        self._buy(budget, verbose)
        answers = self.answers()
        counts = answers["outcome"].value_counts()
        if counts.get(ANSWERED, 0) < len(answers):
            listed = ", ".join(f"{n:,} {outcome}" for outcome, n in counts.items())
            why = _OVER_BUDGET if UNASKED in counts else ""
            warnings.warn(f"Requests to {self.name}: {listed}.{why}", stacklevel=3)
        is_unnamed = answers["predicate"].eq(UNNAMED).all()
        return answers.drop(columns="predicate") if is_unnamed else answers


def _choice_in(explanation: str) -> dict[str, Any]:
    """Rebuild a malformed choice, which is stored whole or else as its message's content."""
    with suppress(*UNREADABLE):
        choice = dict(json.loads(explanation))
        if "message" in choice:
            return choice
    return {"message": {"content": explanation}}
