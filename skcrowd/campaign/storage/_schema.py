"""The tables of a campaign file, and how those of an earlier version become today's."""

import sqlite3

FORMAT_VERSION = 2

_VOTES = """
CREATE TABLE votes (
    vote INTEGER PRIMARY KEY, delivery INTEGER NOT NULL REFERENCES deliveries,
    item INTEGER NOT NULL REFERENCES items, predicate INTEGER NOT NULL, worker TEXT,
    label INTEGER NOT NULL CHECK (label >= -1), gold INTEGER NOT NULL,
    request INTEGER REFERENCES requests, asked INTEGER NOT NULL,
    score REAL, reason TEXT, answer TEXT, time TEXT, first INTEGER, payee TEXT, cost REAL
)"""
_NEW_IN_2 = {
    "duplicates": """(
        position INTEGER PRIMARY KEY, item INTEGER NOT NULL REFERENCES items,
        id NOT NULL UNIQUE, text TEXT NOT NULL, record TEXT NOT NULL, source TEXT
    )""",
    "files": "(digest TEXT PRIMARY KEY)",
    "links": "(worker TEXT PRIMARY KEY, link TEXT NOT NULL UNIQUE, digest TEXT NOT NULL)",
}
_ADDED_IN_2 = {
    "items": ["source TEXT", "position INTEGER"],
    "batches": ["expected_accuracy REAL", "on_page INTEGER"],
    "deliveries": ["source TEXT"],
}
# The page looks up one worker's rows for every vote.
_INDEXES = [
    "CREATE INDEX requests_by_worker ON requests (worker, state)",
    "CREATE INDEX votes_by_worker ON votes (worker)",
]

TABLES = [
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE items (
        item INTEGER PRIMARY KEY, id NOT NULL UNIQUE, text TEXT NOT NULL, record TEXT NOT NULL,
        source TEXT, position INTEGER
    )""",
    "CREATE TABLE features (block INTEGER PRIMARY KEY, arrays BLOB NOT NULL)",
    """CREATE TABLE batches (
        batch INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, arm TEXT NOT NULL,
        learn_probability REAL, total_votes INTEGER, n_decided INTEGER, expected_precision REAL,
        expected_recall REAL, expected_f_beta REAL, machine_f_beta REAL, expected_cost REAL,
        expected_accuracy REAL, on_page INTEGER
    )""",
    """CREATE TABLE requests (
        request INTEGER PRIMARY KEY AUTOINCREMENT, batch INTEGER NOT NULL REFERENCES batches,
        item INTEGER NOT NULL REFERENCES items, predicate INTEGER NOT NULL, worker TEXT,
        state TEXT NOT NULL DEFAULT 'pending'
            CHECK (state IN ('pending', 'answered', 'cancelled', 'closed'))
    )""",
    """CREATE TABLE deliveries (
        delivery INTEGER PRIMARY KEY, time TEXT NOT NULL, digest TEXT NOT NULL, source TEXT
    )""",
    _VOTES,
    "CREATE TABLE retractions (worker TEXT PRIMARY KEY, refund INTEGER NOT NULL)",
    """CREATE TABLE audits (
        audit INTEGER PRIMARY KEY, time TEXT NOT NULL, confidence REAL NOT NULL,
        included TEXT NOT NULL
    )""",
    """CREATE TABLE samples (
        sample INTEGER PRIMARY KEY, audit INTEGER NOT NULL REFERENCES audits,
        item INTEGER NOT NULL REFERENCES items, label INTEGER CHECK (label IN (0, 1))
    )""",
    *(f"CREATE TABLE {name} {columns}" for name, columns in _NEW_IN_2.items()),
    *_INDEXES,
]

# Version 1 worked out anew, whenever it was read, which rows are one vote and what they cost. A
# vote was a pair's gold label, a worker's word on it, or the anonymous answer to a request, unless
# that request also came back signed. It was charged at its first yes or no, unless that was a
# model's and unasked.
_VOTES_OF_1 = """
WITH voiced AS (
    SELECT *, CASE
        WHEN gold THEN 'gold'
        WHEN worker IS NOT NULL THEN 'worker ' || worker
        WHEN request IS NULL THEN 'vote ' || vote
        WHEN request NOT IN (
            SELECT request FROM main.votes
            WHERE NOT gold AND worker IS NOT NULL AND request IS NOT NULL
        ) THEN 'request ' || request
    END AS voice FROM main.votes
), counted AS (
    SELECT *, MIN(vote) OVER voices AS first,
        MIN(CASE WHEN NOT gold AND label >= 0 THEN vote END) OVER voices AS paid,
        MAX(asked AND label >= 0) OVER voices AS ever_asked
    FROM voiced WINDOW voices AS (PARTITION BY item, predicate, voice)
)
SELECT vote, delivery, item, predicate, worker, label, gold, request, asked,
    NULL AS score, NULL AS reason, NULL AS answer, NULL AS time,
    CASE WHEN voice IS NOT NULL THEN first END AS first, NULL AS payee,
    CASE WHEN voice IS NOT NULL AND vote = paid THEN
        CASE WHEN NOT ever_asked AND worker IN (SELECT * FROM temp.models) THEN 0 ELSE :price END
    END AS cost
FROM counted
"""


def read_as_current(db: sqlite3.Connection, price: float, models: list[str]) -> None:
    """Show a version 1 file as a current one, through temporary tables that hide its own."""
    _convert_votes(db, "votes", price, models)
    for name, added in _ADDED_IN_2.items():
        blanks = ", ".join(f"NULL AS {column.split()[0]}" for column in added)
        db.execute(f"CREATE TEMP VIEW {name} AS SELECT *, {blanks} FROM main.{name}")
    for name, columns in _NEW_IN_2.items():
        db.execute(f"CREATE TEMP TABLE {name} {columns}")


def migrate(db: sqlite3.Connection, price: float, models: list[str]) -> None:
    """Make a version 1 file a current one, within the transaction that is open."""
    _convert_votes(db, "converted", price, models)
    db.execute("DROP TABLE votes")
    db.execute(_VOTES)
    db.execute("INSERT INTO votes SELECT * FROM converted")
    for name, added in _ADDED_IN_2.items():
        for column in added:
            db.execute(f"ALTER TABLE {name} ADD COLUMN {column}")
    for name, columns in _NEW_IN_2.items():
        db.execute(f"CREATE TABLE {name} {columns}")
    for statement in _INDEXES:
        db.execute(statement)
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _convert_votes(db: sqlite3.Connection, table: str, price: float, models: list[str]) -> None:
    db.execute("CREATE TEMP TABLE models (name TEXT)")
    db.executemany("INSERT INTO models VALUES (?)", [(name,) for name in models])
    db.execute(f"CREATE TEMP TABLE {table} AS {_VOTES_OF_1}", {"price": price})
