"""Requests to one model: what is stored, what the rest would cost, and how they are bought."""

import json
import logging
import signal
import time
import warnings
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, inf
from sqlite3 import Connection
from threading import Thread, current_thread, main_thread
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from skcrowd._decision.team import coins, money
from skcrowd.llm._client import BROKEN, BUSY, DROPPED, INVALID, UNREACHABLE, Client, RetryError
from skcrowd.llm._prompt import UNREADABLE, Prompt, as_cut, is_too_few
from skcrowd.llm._replies import (
    ANSWERED,
    CUT_OFF,
    FAILED,
    LOST,
    MALFORMED,
    REFUSED,
    REJECTED,
    RESUME,
    Replies,
    Reply,
    digest_of,
    hold,
    settle,
)
from skcrowd.llm._settings import (
    BYTES_PER_TOKEN,
    TEMPLATE_TOKENS,
    USUAL_OUTPUT_TOKENS,
    ModelSettings,
)
from skcrowd.votes import UNNAMED

# How often a request is sent, by what goes wrong. Pauses double from the first up to the longest.
ATTEMPTS = {BUSY: 10, UNREACHABLE: 3, BROKEN: 3, DROPPED: 3, INVALID: 1}
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0
# A server that asks for a longer wait than this has run out of a daily allowance.
LONGEST_WAIT = 900
# So many abstentions in a row mean that the job is at fault, and not its texts.
MOST_ABSTENTIONS = 20


@dataclass
class Request:
    """One question to a model about one text."""

    llm: ModelSettings
    prompt: Prompt
    text: str
    digest: str
    is_new: bool = True  # no earlier job has stored anything on it
    failures: Counter[str] = field(default_factory=Counter)  # by kind

    @cached_property
    def n_bytes(self) -> int:
        """The size of all that the model may get to read."""
        sent = [self.prompt.messages(self.text), self.prompt.response_format()]
        return len(json.dumps(sent, ensure_ascii=False).encode())

    @cached_property
    def highest_cost(self) -> int:
        """The coins that it cannot exceed, which are held while it is in flight."""
        return self.llm.coins_for(self.n_bytes + TEMPLATE_TOKENS, self.llm.max_tokens)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put a first Ctrl-C off, so that no request is stored but not sent, or sent but forgotten."""
    usual = signal.getsignal(signal.SIGINT)
    if current_thread() is not main_thread() or not callable(usual):
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, usual))
    try:
        yield
    finally:
        was_interrupted = signal.signal(signal.SIGINT, usual) is usual
    if was_interrupted:
        signal.raise_signal(signal.SIGINT)


class Purchase:
    """The loop of one job. Threads only wait for the server; all else happens in the caller's.

    The window of requests in flight starts at one, so that a wrong key costs one request. It grows
    with each reply and halves with each failure, which also pauses every request.
    """

    def __init__(
        self, llm: ModelSettings, name: str, replies: Replies, left: float, bar: tqdm
    ) -> None:
        self.llm, self.name, self.replies, self.left, self.bar = llm, name, replies, left, bar
        self.client = Client(llm.model, llm.endpoint, llm.key_variable, llm.max_tokens)
        self.queue: deque[Request] = deque()
        self.flying: dict[Future[Reply], tuple[int, Request]] = {}  # with its row in the replies
        self.window, self.not_before = 1, 0.0
        self.has_worked, self.has_failed = replies.has_answer_by(name), False
        self.n_abstentions = 0  # since the last answer
        self.outcomes: Counter[str] = Counter()
        self.error: BaseException | None = None

    def run(self, requests: list[Request]) -> None:
        """Go on until each request has a reply or does not fit the budget, or an error ends it."""
        self.queue.extend(requests)
        with closing(self.client):
            self.client.check_model()
            try:
                self._loop()
            except KeyboardInterrupt as interrupt:
                message = "Waiting for the replies in flight, which are paid for. Ctrl-C gives up."
                logging.getLogger("skcrowd").warning(message)
                self.error = interrupt
                self._loop()
        if self.error is not None:
            raise self.error

    def _loop(self) -> None:
        while self.flying or (self.queue and self.error is None):
            with _uninterrupted():
                pause = self._exchange()
            if self.flying:
                wait(self.flying, pause, return_when=FIRST_COMPLETED)
            elif pause:
                time.sleep(pause)

    def _exchange(self) -> float | None:
        """Store what has come and what goes next, and send that. Return any pause that is due."""
        done = [future for future in self.flying if future.done()]
        with self.replies.transaction(write=True) as db:
            for future in done:
                row, request = self.flying[future]
                reply = self._outcome(future, request)
                settle(db, row, reply)
                self.left += request.highest_cost - (reply.coins if reply else 0)
            flights, pause = self._hold(db, len(self.flying) - len(done))
        for future in done:  # only now, so that an interrupted transaction is done again
            del self.flying[future]
        for row, request in flights.items():
            self.flying[self._send(request)] = row, request
        return pause

    def _hold(self, db: Connection, n_flying: int) -> tuple[dict[int, Request], float | None]:
        """Set the highest cost of the next requests aside. Return them by row, and any pause."""
        flights: dict[int, Request] = {}
        left = max(min(self.left, self.replies.left(db)), 0)
        while self.queue and self.error is None and n_flying + len(flights) < self.window:
            if (pause := self.not_before - time.monotonic()) > 0:
                return flights, pause
            held = self.queue[0].highest_cost
            if held > left and (n_flying or flights):  # those will give some of theirs back
                break
            request = self.queue.popleft()
            if held > left:  # a shorter text may still fit
                continue
            flights[hold(db, request.digest, self.name, self.llm.max_tokens, held)] = request
            left -= held
            self.left -= held
            if self.llm.requests_per_minute is not None:
                self.not_before = time.monotonic() + 60 / self.llm.requests_per_minute
        return flights, None

    def _send(self, request: Request) -> Future[Reply]:
        future = Future[Reply]()

        def work() -> None:
            try:
                future.set_result(self.client.send(request.prompt, request.text))
            except Exception as error:
                future.set_exception(error)

        Thread(target=work, daemon=True).start()  # an executor's would outlast a second Ctrl-C
        return future

    def _outcome(self, future: Future[Reply], request: Request) -> Reply | None:
        """Return what to store of a finished request, if anything, and act on how it went."""
        error = future.exception()
        if isinstance(error, RetryError):
            return self._failure(error, request)
        if error is not None:
            self.error = self.error or error
            return None
        reply = future.result()
        self.window, self.has_worked = min(self.window + 1, self.llm.concurrency), True
        self._count(reply, request)
        if not reply.input_tokens and reply.outcome != REJECTED:  # the server does not count them
            return reply._replace(coins=request.highest_cost)
        return reply._replace(coins=self.llm.coins_for(reply.input_tokens, reply.output_tokens))

    def _failure(self, error: RetryError, request: Request) -> Reply | None:
        """Queue a request again, stop the job, or give its text up. Return what to store."""
        cost = request.highest_cost if error.kind == DROPPED else 0
        pause = error.delay or min(FIRST_PAUSE * 2 ** request.failures.total(), LONGEST_PAUSE)
        request.failures[error.kind] += 1
        self.window = max(self.window // 2, 1)
        if request.failures[error.kind] < ATTEMPTS[error.kind] and pause <= LONGEST_WAIT:
            self.not_before = max(self.not_before, time.monotonic() + pause)
            self.queue.appendleft(request)
        elif error.kind in (BUSY, UNREACHABLE) or (self.has_failed and not self.has_worked):
            self.error = self.error or ConnectionError(f"{error} {RESUME}")
        elif not self.has_worked:  # another text will show whether this one is to blame
            self.has_failed = True
            self.queue.append(request)
        else:
            outcome = REJECTED if error.kind == INVALID else FAILED
            reply = Reply(outcome, explanation=str(error), coins=cost)
            self._count(reply, request)
            return reply
        return Reply(LOST, coins=cost) if error.kind == DROPPED else None

    def _count(self, reply: Reply, request: Request) -> None:
        """Show the progress, and stop a job that gets nothing for its money."""
        self.outcomes[reply.outcome] += 1
        self.bar.set_postfix(self.outcomes, refresh=False)
        self.bar.update()
        # Those that were tried before do not count, or a few bad texts would stop every later job.
        self.n_abstentions += request.is_new
        if reply.outcome == ANSWERED:
            self.n_abstentions = 0
        if self.n_abstentions >= MOST_ABSTENTIONS:
            advice = "Check the question, or try another model."
            if reply.outcome == CUT_OFF:
                advice = "Raise max_tokens (--max-tokens)."
            self.error = self.error or ValueError(
                f"{MOST_ABSTENTIONS} requests in a row brought no answer. The last was "
                f"{reply.outcome}: {(reply.explanation or '')[:200]!r}. {advice} {RESUME}"
            )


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
