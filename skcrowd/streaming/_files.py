"""Files that are replaced whole or not at all, and a stream that can be read again."""

import os
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar
from uuid import uuid4

T = TypeVar("T")


@contextmanager
def replacing(path: Path, mode: str, **options: Any) -> Iterator[IO[Any]]:
    """Write beside `path`, and take its place only if the block ends without an error."""
    target = path.resolve()
    if not target.parent.is_dir() or (path.exists() and not path.is_file()):
        raise ValueError(f"Cannot write {path}; expected a plain file in a folder that exists.")
    draft = target.with_name(f".skcrowd-{uuid4().hex}.tmp")
    try:
        with draft.open(mode, **options) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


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
