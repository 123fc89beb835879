"""Send requests concurrently, within a budget and the server's limits, and store each reply."""

import json
import logging
import signal
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from sqlite3 import Connection
from threading import Thread, current_thread, main_thread

from tqdm.auto import tqdm

from skcrowd.llm._client import Client, RetryError
from skcrowd.llm._errors import BROKEN, BUSY, DROPPED, INVALID, UNREACHABLE
from skcrowd.llm._prompt import Prompt
from skcrowd.llm._replies import (
    ANSWERED,
    CUT_OFF,
    FAILED,
    LOST,
    REJECTED,
    RESUME,
    Replies,
    Reply,
    hold,
    settle,
)
from skcrowd.llm._settings import TEMPLATE_TOKENS, ModelSettings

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
