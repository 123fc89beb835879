"""Reserve a few records for each screener who is online, and release those of any who has left.

Models are fitted in another process, so that no screener waits for the global interpreter lock.
"""

import logging
import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from skcrowd.campaign import WorkerQueue, give_back, top_up
from skcrowd.campaign.storage._database import Position, transaction

T = TypeVar("T")
# A short queue is chosen with fresher knowledge, but must not run out during a fit. Its length is
# SHORTEST + the answers of the last SECONDS_AHEAD + FITS_AHEAD * (seconds per fit), up to LONGEST.
SHORTEST, LONGEST, SECONDS_AHEAD, FITS_AHEAD = 4, 30, 5, 4
PROBLEM = "skcrowd.problem"  # the key in a request's environment that says why the last fit failed


class BackgroundProcess:
    """One process that does one job at a time. It ends with the server, however that ends."""

    def __init__(self) -> None:
        self._start()

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """Return the result of a function."""
        try:
            return self._pool.submit(function, *args).result()
        except BrokenProcessPool:
            self._start()
            raise OSError(
                "The models were stopped, perhaps for lack of memory. Try again."
            ) from None

    def close(self) -> None:
        """Finish the job in hand, and drop the others."""
        self._pool.shutdown(cancel_futures=True)

    def _start(self) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow_parent)


def _follow_parent() -> None:
    def end_with(parent: Any) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")  # the lead's page shows them
    threading.Thread(target=end_with, args=[multiprocessing.parent_process()], daemon=True).start()


def stamp(path: Path) -> tuple[int, int]:
    """Return a file's time of modification and its size, which show that it has changed."""
    status = path.stat()
    return status.st_mtime_ns, status.st_size


class Idle(NamedTuple):
    """Why the latest fit found no record for a screener, and what state of the file it saw."""

    phase: str
    stamp: tuple[int, int]
    position: Position


class Queues:
    """Tracks who is online, and refills their queues, which are their open requests in the file."""

    def __init__(self, path: Path, planner: BackgroundProcess, patience: float) -> None:
        self.path, self.planner, self.patience = path, planner, patience
        self.problem = ""  # why the last fit failed
        self._idle: dict[str, Idle] = {}
        self._started, self._fit_seconds = time.monotonic(), 0.0
        self._last_seen: dict[str, float] = {}
        self._answer_times: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=LONGEST))
        self._visitors: set[str] = set()
        self._wake, self._stop = threading.Event(), threading.Event()

    def visit(self, name: str, n_waiting: int) -> None:
        """Note that somebody has looked at their queue."""
        self._last_seen[name] = time.monotonic()
        idle = self._idle.get(name)
        if idle is None or idle.stamp != stamp(self.path):
            self._visitors.add(name)
            if n_waiting <= self._length(name) // 2:
                self._wake.set()

    def answered(self, name: str) -> None:
        """Note that somebody has answered, or taken an answer back."""
        self._answer_times[name].append(time.monotonic())
        self._idle.pop(name, None)

    def phase(self, name: str, now: Position) -> str:
        """Say why somebody has no record, as `top_up` does, or "choosing" until that is known."""
        idle = self._idle.get(name)
        if idle is None or idle.position.event != now.event:
            return "choosing"
        is_over = idle.phase in ("conflicts", "finished")  # otherwise further votes are no news
        return "choosing" if is_over and idle.position != now else idle.phase

    @contextmanager
    def running(self) -> Iterator[None]:
        """Tend the queues in the background, and give all their requests back at the end."""
        thread = threading.Thread(target=self._tend, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            self._wake.set()
            thread.join()
            give_back(self.path)

    def _length(self, name: str) -> int:
        since = time.monotonic() - SECONDS_AHEAD - FITS_AHEAD * self._fit_seconds
        n_recent = sum(moment > since for moment in list(self._answer_times[name]))
        return min(SHORTEST + n_recent, LONGEST)

    def _tend(self) -> None:
        while not self._stop.is_set():
            self._wake.clear()
            try:
                self._take_back()
                self._refill()
            except Exception as error:  # the thread must outlive it, and the page says why
                if str(error) != self.problem:
                    logging.getLogger("skcrowd").error("Cannot choose records: %s", error)
                self.problem = str(error)
            self._wake.wait(self.patience / 10)

    def _take_back(self) -> None:
        since = time.monotonic() - self.patience
        if self._started < since:  # after a restart, everybody has that long to come back
            give_back(
                self.path, [name for name, at in self._last_seen.copy().items() if at > since]
            )

    def _refill(self) -> None:
        # One fit serves everybody who has come since the last.
        visitors = {self._visitors.pop() for _ in range(len(self._visitors))}
        waiting = {name: len(WorkerQueue(self.path, name).waiting()) for name in sorted(visitors)}
        if all(n > self._length(name) // 2 for name, n in waiting.items()):
            return
        quota = {
            name: self._length(name) - n for name, n in waiting.items() if n < self._length(name)
        }
        before, start = stamp(self.path), time.monotonic()
        with transaction(self.path) as db:
            position = Position.read(db)
        phases = self.planner.call(top_up, self.path, quota)
        self._fit_seconds, self.problem = time.monotonic() - start, ""
        for name, phase in phases.items():
            # What a fit found says nothing of somebody who has answered since it began.
            if not any(moment > start for moment in list(self._answer_times[name])):
                self._idle[name] = Idle(phase, before, position)
