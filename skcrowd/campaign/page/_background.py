"""Fit models in another process, so that no screener waits for the global interpreter lock."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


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
