"""The campaign file: its schema, and all-or-nothing access to it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from skcrowd._version import __version__

Database: TypeAlias = sqlite3.Connection

APPLICATION_ID = int.from_bytes(b"skcr")
FORMAT_VERSION = 1
# Seconds to wait for another process. Planning a batch for a large pool can take minutes.
PATIENCE = 900

SCHEMA = """
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE items (
    item INTEGER PRIMARY KEY, id NOT NULL UNIQUE, text TEXT NOT NULL, record TEXT NOT NULL
);
CREATE TABLE features (block INTEGER PRIMARY KEY, arrays BLOB NOT NULL);
CREATE TABLE batches (
    batch INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, arm TEXT NOT NULL,
    learn_probability REAL, total_votes INTEGER, n_decided INTEGER, expected_precision REAL,
    expected_recall REAL, expected_f_beta REAL, machine_f_beta REAL, expected_cost REAL
);
CREATE TABLE requests (
    request INTEGER PRIMARY KEY AUTOINCREMENT, batch INTEGER NOT NULL REFERENCES batches,
    item INTEGER NOT NULL REFERENCES items, predicate INTEGER NOT NULL, worker TEXT,
    state TEXT NOT NULL DEFAULT 'pending'
        CHECK (state IN ('pending', 'answered', 'cancelled', 'closed'))
);
CREATE TABLE deliveries (delivery INTEGER PRIMARY KEY, time TEXT NOT NULL, digest TEXT NOT NULL);
CREATE TABLE votes (
    vote INTEGER PRIMARY KEY, delivery INTEGER NOT NULL REFERENCES deliveries,
    item INTEGER NOT NULL REFERENCES items, predicate INTEGER NOT NULL, worker TEXT,
    label INTEGER NOT NULL CHECK (label IN (-1, 0, 1)), gold INTEGER NOT NULL,
    request INTEGER REFERENCES requests, asked INTEGER NOT NULL
);
CREATE TABLE retractions (worker TEXT PRIMARY KEY, refund INTEGER NOT NULL);
CREATE TABLE audits (
    audit INTEGER PRIMARY KEY, time TEXT NOT NULL, confidence REAL NOT NULL, included TEXT NOT NULL
);
CREATE TABLE samples (
    sample INTEGER PRIMARY KEY, audit INTEGER NOT NULL REFERENCES audits,
    item INTEGER NOT NULL REFERENCES items, label INTEGER CHECK (label IN (0, 1))
)
"""


def refuse_to_overwrite(path: Path) -> None:
    """Fail before any long work, if there is a file already."""
    if path.exists():
        raise FileExistsError(f"{path} exists, and is never overwritten; choose another name.")


@contextmanager
def new_file(path: Path) -> Iterator[Database]:
    """Create a campaign file, and leave none behind on failure."""
    path.touch(exist_ok=False)
    try:
        with _connect(path, write=True) as db:
            for statement in SCHEMA.split(";"):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            write_settings(db, {"written_by": _release()})
            yield db
    except BaseException:
        path.unlink()
        raise


@contextmanager
def transaction(path: Path, write: bool = False) -> Iterator[Database]:
    """Open a campaign. Writers take turns, and what they write is kept whole or not at all."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no campaign at {path}; check the name, or start one.")
    with _connect(path, write) as db:
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise _not_a_campaign(path)
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise ValueError(
                f"{path} has format version {version}, from {read_settings(db)['written_by']}; "
                f"{_release()} reads up to version {FORMAT_VERSION}. "
                "Upgrade skcrowd to open it."
            )
        yield db


def read_settings(db: Database) -> dict[str, Any]:
    """Return the settings by name."""
    return {name: json.loads(value) for name, value in db.execute("SELECT * FROM settings")}


def write_settings(db: Database, settings: dict[str, Any]) -> None:
    """Store settings by name."""
    rows = [(name, json.dumps(value)) for name, value in settings.items()]
    db.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)


def select(db: Database, query: str, **dtypes: Any) -> pd.DataFrame:
    """Run a query. Columns are integers unless `dtypes` says otherwise, even with no rows."""
    cursor = db.execute(query)
    names = [column[0] for column in cursor.description]
    table = pd.DataFrame(cursor.fetchall(), columns=names, dtype=object)
    return table.astype(dict.fromkeys(names, "int64") | dtypes)


def insert(db: Database, table: str, rows: pd.DataFrame) -> None:
    """Append the rows of a frame whose columns are named as in the schema."""
    values = rows.astype(object).where(rows.notna(), None).itertuples(index=False, name=None)
    db.executemany(_insertion(table, rows.columns), values)


def log(db: Database, table: str, **values: Any) -> int:
    """Append one row, stamped with the time, and return its number."""
    values["time"] = datetime.now(UTC).isoformat(timespec="seconds")
    return db.execute(_insertion(table, values), tuple(values.values())).lastrowid or 0


def set_state(db: Database, requests: Any, state: str) -> None:
    """Move requests to another state."""
    rows = [(state, int(request)) for request in requests]
    db.executemany("UPDATE requests SET state = ? WHERE request = ?", rows)


def _release() -> str:
    return f"skcrowd {__version__}"


def _insertion(table: str, columns: Any) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


@contextmanager
def _connect(path: Path, write: bool) -> Iterator[Database]:
    try:
        with closing(sqlite3.connect(path, timeout=PATIENCE, isolation_level=None)) as db:
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield db
            db.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorname", None) == "SQLITE_NOTADB":
            raise _not_a_campaign(path) from error
        raise OSError(f"Cannot use {path}: {error}. Nothing was changed.") from error


def _not_a_campaign(path: Path) -> ValueError:
    return ValueError(f"{path} is not a campaign; expected the file that starting one created.")
