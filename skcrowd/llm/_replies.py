"""The replies that were paid for, in a table of an SQLite file: their own, or a campaign's."""

import hashlib
import json
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

# What became of a request. All but the first are abstentions.
ANSWERED, REFUSED, CUT_OFF, MALFORMED = "answered", "refused", "cut off", "malformed"
# The server would not take this text, or kept failing on it. A later job tries again.
REJECTED, FAILED = "rejected", "failed"
# It is in flight, or was when its job or its connection ended. It counts at its highest cost.
LOST = "lost"

APPLICATION_ID, FORMAT_VERSION = int.from_bytes(b"skcl"), 1
REPLIES = [
    """CREATE TABLE replies (
        reply INTEGER PRIMARY KEY, digest TEXT NOT NULL, worker TEXT NOT NULL, time TEXT NOT NULL,
        max_tokens INTEGER NOT NULL, outcome TEXT NOT NULL, label TEXT, confidence REAL,
        confidence_from TEXT, explanation TEXT, served_by TEXT, input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL, coins INTEGER NOT NULL
    )""",
    "CREATE INDEX replies_by_digest ON replies (digest)",
]
PATIENCE = 900  # seconds to wait for another process
RESUME = "The replies so far are stored, and running this again goes on from there."


class Reply(NamedTuple):
    """What came of one request."""

    outcome: str
    label: str | None = None
    confidence: float | None = None
    confidence_from: str | None = None
    explanation: str | None = None
    served_by: str | None = None  # the server's own name for the model
    input_tokens: int = 0
    output_tokens: int = 0
    coins: int = 0


class Replies:
    """A file of replies alone. A row is written before its request is sent, and filled in after."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def transaction(self, write: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        """Open the file. What is written is kept whole or not at all."""
        return _transaction(self.path, write)

    def left(self, db: sqlite3.Connection) -> float:
        """Return the coins that the owner of the file can still spend."""
        return inf

    def read(self, digests: list[str], judge: Callable[[str, Reply], Reply]) -> pd.DataFrame:
        """Return all rows on some requests, the oldest first, with what `judge` makes of each."""
        columns, rows = ["reply", "digest", "max_tokens", *Reply._fields], []
        query = f"""SELECT {", ".join(columns)} FROM replies
            WHERE digest IN (SELECT value FROM json_each(?)) ORDER BY reply"""
        if self.path.exists():
            with self.transaction() as db:
                rows = db.execute(query, [json.dumps(digests)]).fetchall()
        rows = [(n, digest, most, *judge(digest, Reply(*said))) for n, digest, most, *said in rows]
        numbers = dict.fromkeys(["max_tokens", "input_tokens", "output_tokens", "coins"], "int64")
        return pd.DataFrame(rows, columns=columns, dtype=object).astype(numbers)

    def has_answer_by(self, worker: str) -> bool:
        """Return whether a model of this name has ever answered."""
        query = "SELECT 1 FROM replies WHERE worker = ? AND outcome = ?"
        with self.transaction() as db:
            return db.execute(query, [worker, ANSWERED]).fetchone() is not None

    @contextmanager
    def reserved(self, name: str) -> Iterator[None]:
        """Keep out a second job of this name, which would buy the same replies."""
        lock = Path(tempfile.gettempdir(), f"skcrowd-{digest_of(str(self.path.resolve()), name)}")
        with closing(sqlite3.connect(lock, timeout=0)) as db:
            try:  # unlike a file that merely exists, this lock ends with a killed process
                db.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError:
                raise OSError(
                    f"Another process is asking this model the same question, for {self.path}. "
                    "Let it finish, and run this again; its replies are not bought twice."
                ) from None
            yield


def hold(db: sqlite3.Connection, digest: str, worker: str, max_tokens: int, coins: int) -> int:
    """Write the row of a request that is about to be sent, and return its number."""
    query = """INSERT INTO replies
        (digest, worker, time, max_tokens, outcome, input_tokens, output_tokens, coins)
        VALUES (?, ?, strftime('%Y-%m-%dT%H:%M:%S+00:00'), ?, ?, 0, 0, ?)"""
    return db.execute(query, [digest, worker, max_tokens, LOST, coins]).lastrowid or 0


def settle(db: sqlite3.Connection, number: int, reply: Reply | None) -> None:
    """Fill a row in, or drop it if its request came to nothing and cost nothing."""
    if reply is None:
        db.execute("DELETE FROM replies WHERE reply = ?", [number])
    else:
        columns = ", ".join(f"{name} = ?" for name in Reply._fields)
        db.execute(f"UPDATE replies SET {columns} WHERE reply = ?", [*reply, number])


def digest_of(*parts: Any) -> str:
    """Identify something by its content."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@contextmanager
def _transaction(path: Path, write: bool) -> Iterator[sqlite3.Connection]:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)  # a model's reasons may quote the texts
    try:
        with closing(sqlite3.connect(path, timeout=PATIENCE, isolation_level=None)) as db:
            is_new = not db.execute("SELECT COUNT(*) FROM sqlite_master").fetchone()[0]
            db.execute("BEGIN IMMEDIATE" if write or is_new else "BEGIN")
            _prepare(db, path)
            yield db
            db.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        raise OSError(f"Cannot keep replies in {path}: {error}.") from error


def _prepare(db: sqlite3.Connection, path: Path) -> None:
    """Lay out an empty file, and refuse one that is something else."""
    marks = {"application_id": APPLICATION_ID, "user_version": FORMAT_VERSION}
    if not db.execute("SELECT COUNT(*) FROM sqlite_master").fetchone()[0]:
        for statement in [*REPLIES, *(f"PRAGMA {name} = {n}" for name, n in marks.items())]:
            db.execute(statement)
    if any(db.execute(f"PRAGMA {name}").fetchone()[0] != n for name, n in marks.items()):
        raise ValueError(
            f"{path} is not a file of replies that this release can read; name another file."
        )
