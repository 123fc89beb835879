"""The tables of a campaign file. The manual describes each column."""

from skcrowd.llm import REPLIES

FORMAT_VERSION = 5

VOTES = """
CREATE TABLE votes (
    vote INTEGER PRIMARY KEY, delivery INTEGER NOT NULL REFERENCES deliveries,
    item INTEGER NOT NULL REFERENCES items, predicate INTEGER NOT NULL, worker TEXT,
    label INTEGER NOT NULL CHECK (label >= -1), gold INTEGER NOT NULL,
    request INTEGER REFERENCES requests, asked INTEGER NOT NULL,
    score REAL, reason TEXT, answer TEXT, time TEXT, first INTEGER, payee TEXT, cost REAL
)"""
FILES = "CREATE TABLE files (digest TEXT PRIMARY KEY)"
LINKS = """
CREATE TABLE links (worker TEXT PRIMARY KEY, link TEXT NOT NULL UNIQUE, digest TEXT NOT NULL)"""
SEARCHES = """
CREATE TABLE searches (
    source TEXT PRIMARY KEY, kind TEXT NOT NULL CHECK (kind IN ('database', 'register', 'other')),
    removed INTEGER NOT NULL DEFAULT 0
)"""
ROLES = "CREATE TABLE roles (worker TEXT PRIMARY KEY, in_team INTEGER NOT NULL)"
KEPT_APART = "CREATE TABLE kept_apart (item INTEGER NOT NULL, other INTEGER NOT NULL)"
EVENTS = """
CREATE TABLE events (
    event INTEGER PRIMARY KEY, time TEXT NOT NULL, after_vote INTEGER NOT NULL, kind TEXT NOT NULL,
    subject TEXT NOT NULL, text TEXT NOT NULL, facts TEXT NOT NULL
)"""
# The page looks up one worker's rows for every vote.
BY_WORKER = [
    "CREATE INDEX requests_by_worker ON requests (worker, state)",
    "CREATE INDEX votes_by_worker ON votes (worker)",
]
# Most commands need all of the pool but its texts.
WITHOUT_TEXTS = "CREATE INDEX items_without_texts ON items (merged_into, source, position, id)"

TABLES = [
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE items (
        item INTEGER PRIMARY KEY, id NOT NULL UNIQUE, text TEXT NOT NULL, record TEXT NOT NULL,
        source TEXT, position INTEGER, merged_into INTEGER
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
    VOTES,
    "CREATE TABLE retractions (worker TEXT PRIMARY KEY, refund INTEGER NOT NULL)",
    """CREATE TABLE audits (
        audit INTEGER PRIMARY KEY, time TEXT NOT NULL, confidence REAL NOT NULL,
        included TEXT NOT NULL, cancelled INTEGER NOT NULL DEFAULT 0
    )""",
    """CREATE TABLE samples (
        sample INTEGER PRIMARY KEY, audit INTEGER NOT NULL REFERENCES audits,
        item INTEGER NOT NULL REFERENCES items, label INTEGER CHECK (label IN (0, 1)),
        after_vote INTEGER NOT NULL DEFAULT 0, turn INTEGER NOT NULL DEFAULT 0
    )""",
    FILES,
    LINKS,
    SEARCHES,
    ROLES,
    KEPT_APART,
    EVENTS,
    *BY_WORKER,
    WITHOUT_TEXTS,
    *REPLIES,
]
