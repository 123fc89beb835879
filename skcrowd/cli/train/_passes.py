"""Go through a stream several times, even if it can be read only once."""

import pickle
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import TypeVar

T = TypeVar("T")


def repeated(stream: Iterable[T], n_times: int) -> Iterator[Iterator[T]]:
    """Yield `n_times` passes over a stream, each of which must be finished before the next.

    Later passes come from a nameless temporary file, so memory is constant and nothing is parsed
    twice. Only this process ever sees the file, which makes pickling safe.
    """
    if n_times == 1:
        yield iter(stream)
        return
    with TemporaryFile() as spool:

        def recording() -> Iterator[T]:
            for item in stream:
                pickle.dump(item, spool, pickle.HIGHEST_PROTOCOL)
                yield item

        def replaying() -> Iterator[T]:
            end = spool.tell()
            spool.seek(0)
            while spool.tell() < end:
                yield pickle.load(spool)

        yield recording()
        for _ in range(n_times - 1):
            yield replaying()
