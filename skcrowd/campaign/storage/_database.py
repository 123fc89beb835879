"""All-or-nothing access to the campaign file, and its log of events, which only grows."""

import json
import logging
import os
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from glob import escape
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from skcrowd import __version__
from skcrowd.campaign.storage._schema import CREATE, FORMAT_VERSION, migrate

Database: TypeAlias = sqlite3.Connection

APPLICATION_ID = int.from_bytes(b"skcr")
RELEASE = f"skcrowd {__version__}"
# Seconds to wait for another process: in all, before saying so, and at a time. SQLite does not
# hear Ctrl-C while it waits.
PATIENCE, SILENCE, NAP = 900, 1.0, 0.2
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_ERROR", "SQLITE_MISMATCH", "SQLITE_CONSTRAINT", "unknown")

# Entries of these kinds record what was found, and change nothing.
FINDINGS = ("reached", "ended")

_POSITION = f"""
SELECT IFNULL((SELECT MAX(event) FROM events WHERE kind NOT IN {FINDINGS}), 0),
    IFNULL((SELECT MAX(vote) FROM votes), 0)
"""
# A vote's subject is as `answers_of` and `rulings_on` give it.
_CHANGED = """
SELECT subject FROM events WHERE event > :event AND subject != ''
UNION SELECT IIF(gold, 'rulings on ' || item, 'answers of ' || worker) FROM votes WHERE vote > :vote
"""
_FINISHED = "SELECT kind FROM events WHERE kind IN ('finished', 'reopened') ORDER BY event DESC"


def refuse_to_overwrite(path: Path) -> None:
    """Fail before any long work, if there is a file already."""
    if path.exists():
        raise FileExistsError(f"{path} exists, and is never overwritten; choose another name.")


def is_campaign(path: Path) -> bool:
    """Return whether a file has a campaign's mark, which SQLite keeps at byte 68."""
    with path.open("rb") as file:
        return int.from_bytes(file.read(72)[68:]) == APPLICATION_ID


@contextmanager
def new_file(path: Path) -> Iterator[Database]:
    """Create a campaign file."""
    with _named_when_complete(path) as scratch, _connect(scratch, write=True) as db:
        for statement in CREATE.values():
            db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        write_settings(db, {"written_by": RELEASE})
        yield db


def back_up(path: Path, target: Path) -> None:
    """Copy a campaign through SQLite, which first takes back what a killed write has left."""
    refuse_to_overwrite(target)
    with (
        _named_when_complete(target) as scratch,
        _connect(path, write=False) as db,
        closing(sqlite3.connect(scratch)) as copy,
    ):
        db.backup(copy)


@contextmanager
def transaction(path: Path, write: bool = False, trial: bool = False) -> Iterator[Database]:
    """Open a campaign. Writers take turns, and what they write is kept whole or not at all.

    What a `trial` writes never leaves SQLite's cache, and is rolled back.
    """
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no campaign at {path}; check the name, or create one with 'skcrowd start'."
        )
    with _connect(path, write or trial, keep=not trial) as db, ExitStack() as stack:
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise _not_a_campaign(path)
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise ValueError(
                f"{path} has format version {version}, from {read_settings(db).get('written_by')}; "
                f"{RELEASE} reads up to version {FORMAT_VERSION}. Upgrade skcrowd to open it."
            )
        if version < FORMAT_VERSION:
            if not (write or trial):  # reading migrates no file
                copy = stack.enter_context(closing(sqlite3.connect("")))
                db.backup(copy)
                db = copy
            with decoding("tables"):
                migrate(db, version, read_settings(db))
            write_settings(db, {"written_by": RELEASE})
        yield db


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Take any failure to make sense of what is stored for damage to the file."""
    try:
        yield
    except (sqlite3.Error, MemoryError):
        raise
    except Exception as error:
        raise sqlite3.DatabaseError(f"its {what} cannot be read: {error}") from error


def read_settings(db: Database) -> dict[str, Any]:
    """Return the settings by name."""
    with decoding("settings"):
        return {name: json.loads(value) for name, value in db.execute("SELECT * FROM settings")}


def read_texts(db: Database, rows: Any) -> list[str]:
    """Return the texts of some records."""
    query = "SELECT text FROM items WHERE item = ?"
    with decoding("items"):
        return [str(db.execute(query, [int(row)]).fetchone()[0]) for row in rows]


def write_settings(db: Database, settings: dict[str, Any]) -> None:
    """Store settings by name."""
    rows = [(name, json.dumps(value)) for name, value in settings.items()]
    db.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)


def select(db: Database, query: str, **dtypes: Any) -> pd.DataFrame:
    """Run a query. Columns are integers unless `dtypes` says otherwise, even with no rows."""
    cursor = db.execute(query)
    names = [column[0] for column in cursor.description]
    cells = np.array(cursor.fetchall(), dtype=object).reshape(-1, len(names))
    index, columns = pd.RangeIndex(len(cells)), {}
    for name, column in zip(names, cells.T, strict=True):
        dtype = dtypes.get(name, np.int64)  # pandas would take a bare array of objects for strings
        columns[name] = pd.Series(column, index, dtype) if dtype is object else column.astype(dtype)
    return pd.DataFrame(columns, index)


def insert(db: Database, table: str, **columns: Any) -> None:
    """Append rows, which are given as an array or a Series for each column."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    db.executemany(_insertion(table, columns), rows)


def log(db: Database, table: str, **values: Any) -> int:
    """Append one row, stamped with the time, and return its number."""
    values["time"] = datetime.now(UTC).isoformat(timespec="seconds")
    return db.execute(_insertion(table, values), tuple(values.values())).lastrowid or 0


def set_state(db: Database, requests: Any, state: str) -> None:
    """Move requests to another state."""
    rows = [(state, int(request)) for request in requests]
    db.executemany("UPDATE requests SET state = ? WHERE request = ?", rows)


def _insertion(table: str, columns: Any) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


@contextmanager
def _named_when_complete(path: Path) -> Iterator[Path]:
    """Yield an empty file, which gets its name at the end unless that is taken."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.unfinished")
    try:
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        yield scratch
        try:
            os.link(scratch, path)  # unlike renaming, this never replaces a file
        except OSError:  # or the file system has no links
            refuse_to_overwrite(path)
            scratch.rename(path)
    finally:
        scratch.unlink(missing_ok=True)
    for remains in path.parent.glob(f".{escape(path.name)}.????????.unfinished*"):
        remains.unlink(missing_ok=True)  # of a process that was killed


@contextmanager
def _connect(path: Path, write: bool, keep: bool = True) -> Iterator[Database]:
    try:
        with closing(sqlite3.connect(path, timeout=NAP, isolation_level=None)) as db:
            db.execute("PRAGMA foreign_keys = ON")
            # Or a large write would wait for readers at every page, where nobody can say so.
            db.execute("PRAGMA cache_spill = OFF")
            _in_turn(db, "BEGIN IMMEDIATE" if write else "BEGIN", path)
            _in_turn(db, "SELECT COUNT(*) FROM sqlite_master", path)  # takes a reader's lock
            yield db
            _in_turn(db, "COMMIT" if keep else "ROLLBACK", path)
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        name = getattr(error, "sqlite_errorname", "unknown")
        if name == "SQLITE_NOTADB":
            raise _not_a_campaign(path) from error
        if name.startswith(_DAMAGE):
            raise OSError(
                f"{path} is damaged ({error}). Go back to a backup of it, and tell the later "
                "answers again."
            ) from error
        # A command may have completed other transactions, as a model's job does for each reply.
        raise OSError(
            f"Cannot use {path}: {error}. What was stored before this error is kept, and nothing "
            "is half written. Mend the cause, and try again."
        ) from error


def _in_turn(db: Database, statement: str, path: Path) -> None:
    """Run a statement that needs a lock, and say so if that takes a while."""
    start, is_silent = time.monotonic(), True
    while True:
        try:
            db.execute(statement).fetchall()
        except sqlite3.OperationalError as error:
            waited = time.monotonic() - start
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or waited > PATIENCE:
                raise
            if is_silent and waited >= SILENCE:
                is_silent = False
                message = "Waiting for another program that is using %s. Ctrl-C gives up."
                logging.getLogger("skcrowd").warning(message, path)
        else:
            return


def _not_a_campaign(path: Path) -> ValueError:
    return ValueError(
        f"{path} is not a campaign; expected a file such as review.db, which 'skcrowd start' or "
        "Campaign.create has written. In a command, it comes before the other files."
    )


class Position(NamedTuple):
    """A moment in a campaign's life: its last change, and its last vote."""

    event: int
    vote: int

    @classmethod
    def read(cls, db: Database) -> Self:
        """Return the present one."""
        return cls(*db.execute(_POSITION).fetchone())

    def __str__(self) -> str:
        return f"{self.event}.{self.vote}"


def note(db: Database, kind: str, text: str, subject: str = "", **facts: Any) -> None:
    """Log an event. Its `text` is a clause, and its `subject` is what it has changed."""
    entry = {"kind": kind, "subject": subject, "text": text, "facts": json.dumps(facts)}
    log(db, "events", after_vote=Position.read(db).vote, **entry)


def arrived(db: Database, records: Iterable[int]) -> dict[str, Any]:
    """Return the facts of an event that brings records to be read, which no request has offered."""
    (last,) = db.execute("SELECT IFNULL(MAX(request), 0) FROM requests").fetchone()
    return {"arrived": list(map(int, records)), "after_request": last}


def read_events(db: Database) -> pd.DataFrame:
    """Load the log, the oldest first."""
    texts = dict.fromkeys(["time", "kind", "subject", "text", "facts"], object)
    with decoding("events"):
        events = select(db, "SELECT * FROM events ORDER BY event", **texts)
        return events.assign(facts=events["facts"].map(json.loads))


def changed_since(db: Database, position: Position) -> set[str]:
    """Return the subjects of the events and votes that came after a position."""
    return {
        subject
        for (subject,) in db.execute(_CHANGED, {"event": position.event, "vote": position.vote})
    }


def answers_of(worker: str) -> str:
    """Return the subject that somebody's answers make."""
    return f"answers of {worker}"


def rulings_on(record: int) -> str:
    """Return the subject that the lead's answers on a record make."""
    return f"rulings on {record}"


def search_named(source: str) -> str:
    """Return the subject that a search makes."""
    return f"search {source}"


def person_named(name: str) -> str:
    """Return the subject that somebody's place in the team makes."""
    return f"person {name.strip().casefold()}"


def is_finished(db: Database) -> bool:
    """Return whether the lead has finished the screening, and not reopened it."""
    return db.execute(_FINISHED).fetchone() == ("finished",)
